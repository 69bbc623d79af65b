"""Recognising a circumstance told in other words, by ridge regression on the rulebook's example sentences.

Two sentences are alike by their embeddings and by their rarer words, in equal parts. Regression does better
than the nearest example, because it learns to discount what all of them share ("the customer", "account").
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from trustguard.reports.cues import NEGATOR, cue_verdict, normalised
from trustguard.reports.rulebook import Circumstance, circumstances, ordinary
from trustguard.retrieval.vocabulary import terms

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Texts in, unit vectors out."""

RIDGE = 0.2
SOMEWHAT_LIKE = 0.1
CLEARLY_UNUSUAL = 0.3
CANDIDATES = 3


def paraphrased(texts: Sequence[str], note: str, embed: Embed) -> Iterator[tuple[str, str]]:
    """The key of the circumstance that each sentence of the note tells of, if any, with the sentence.

    Likeness finds the topic but not the problem: "the card is safe" is very like "the card is gone".
    So the circumstance's hint must be there too.
    """
    reader, whole = _reader(embed), normalised(note)
    for text, scores in zip(texts, reader.scores(texts), strict=True):
        sentence = normalised(text)
        for rank, at in enumerate(np.argsort(-scores)[:CANDIDATES]):
            key = reader.keys[at]
            if key == ordinary().key or scores[at] < (CLEARLY_UNUSUAL if key == "unusual" else SOMEWHAT_LIKE):
                continue
            # Unusual activity takes too many forms for any hint, so being the likeliest is enough.
            evident = key == "unusual" and rank == 0 and not re.search(rf"\b{NEGATOR}\b", sentence)
            if evident or cue_verdict(circumstances()[key].hint, sentence, whole):
                yield key, text
                break


class _Reader:
    def __init__(self, embed: Embed) -> None:
        entries = (*circumstances().values(), ordinary())
        taught, texts = zip(*((_taught(e), text) for e in entries for text in e.examples), strict=True)
        self.keys: list[str] = sorted(set(taught))
        self._embed = embed
        counts = Counter(word for text in texts for word in set(terms(text)))
        self._rarity = {word: math.log(len(texts) / count) for word, count in sorted(counts.items())}
        self._unseen = math.log(len(texts))
        features = self._features(texts)
        wanted = np.equal.outer(np.array(taught), np.array(self.keys))
        self._weights = features.T @ np.linalg.solve(
            features @ features.T + RIDGE * np.eye(len(texts)), wanted
        )

    def scores(self, texts: Sequence[str]) -> NDArray[np.float64]:
        return np.asarray(self._features(texts) @ self._weights)

    def _features(self, texts: Sequence[str]) -> NDArray[np.float64]:
        return np.hstack([self._embed(texts), [self._words(set(terms(text))) for text in texts]]) / math.sqrt(
            2
        )

    def _words(self, words: set[str]) -> list[float]:
        length = math.hypot(*(self._rarity.get(word, self._unseen) for word in words)) or 1
        return [rarity / length if word in words else 0 for word, rarity in self._rarity.items()]


_reader = lru_cache(maxsize=1)(_Reader)


def _taught(entry: Circumstance) -> str:
    """A likeness is not evidence enough to name a pattern, so their examples all teach "unusual"."""
    return "unusual" if entry.pattern and "unusual" in entry.implies else entry.key
