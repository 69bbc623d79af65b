"""Which circumstances a sentence resembles, by ridge regression on the rulebook's examples.

Sentences are alike by their embeddings, their words, and their runs of letters, which survive a typing error.
Likeness finds the topic but not what is said of it: "the card is safe" is very like "the card is gone".
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from trustguard.reports.rulebook import circumstances, examples_of, in_full, ordinary
from trustguard.retrieval.search.vocabulary import terms

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Texts in, unit vectors out."""

RIDGE = 0.6


class Shortlist:
    def __init__(self, embed: Embed | None) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_union

        entries = (*circumstances().values(), ordinary())
        taught, texts = zip(
            *((e.key, in_full(text)) for e in entries for text in examples_of(e)), strict=True
        )
        self._keys, self._embed = [entry.key for entry in entries], embed
        self._spelling = make_union(
            TfidfVectorizer(analyzer=terms), TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5))
        )
        self._spelt = self._spelling.fit_transform(texts)
        self._meant = self._meaning(texts)
        kernel = self._kernel(self._spelt, self._meant) + RIDGE * np.eye(len(texts))
        self._weights = np.linalg.solve(kernel, np.equal.outer(np.array(taught), np.array(self._keys)))

    def likeness(self, texts: Sequence[str]) -> list[dict[str, float]]:
        """For each text, a score of about 0 to 1 for every circumstance, and for `ordinary`."""
        texts = [in_full(text) for text in texts]
        scores = self._kernel(self._spelling.transform(texts), self._meaning(texts)) @ self._weights
        return [dict(zip(self._keys, row, strict=True)) for row in scores.tolist()]

    def _meaning(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(texts) if self._embed else np.zeros((len(texts), 1), np.float32)

    def _kernel(self, spelt: "csr_matrix", meant: NDArray[np.float32]) -> NDArray[np.float64]:
        return (spelt @ self._spelt.T).toarray() / 2 + meant @ self._meant.T


shortlist = lru_cache(maxsize=1)(Shortlist)
