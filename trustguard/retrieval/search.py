"""Hybrid search: keywords and meaning each propose passages, and the cross-encoder reads the best of them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from rank_bm25 import BM25Okapi

from trustguard.progress import Progress
from trustguard.retrieval.catalogue import Edition
from trustguard.retrieval.encoders import encoders
from trustguard.retrieval.provisions import Document, Hit
from trustguard.retrieval.vectors import VectorIndex
from trustguard.retrieval.views import source_of, views_of
from trustguard.retrieval.vocabulary import Vocabulary, terms


class Searcher:
    def __init__(
        self, documents: Sequence[Document], catalogue: Sequence[Edition], index: Path | None
    ) -> None:
        self.passages, self.views = views_of(documents, catalogue)
        self.vocabulary = Vocabulary(view.text for view in self.views)
        texts = [self.vocabulary.spelt_out(view.text) for view in self.views]
        self._keywords = BM25Okapi([terms(text) for text in texts])
        self._vectors = VectorIndex(
            index, [view.text for view in self.views], [view.source for view in self.views]
        )

    def prepare(self, progress: Progress) -> bool:
        if models := encoders(progress):
            self._vectors.update(models, progress)
        return models is not None

    def search(
        self, query: str, limit: int, *, within: Iterable[Document] | None, progress: Progress
    ) -> list[Hit]:
        sources = None if within is None else {source_of(document) for document in within}
        if sources == set() or not terms(query):
            return []
        query = self.vocabulary.spelt_out(query)
        scores = self._keywords.get_scores(terms(query))
        scores *= [sources is None or view.source in sources for view in self.views]
        rows = [int(row) for row in np.argsort(-scores)[:10] if scores[row] > 0]
        found = {row: float(scores[row]) for row in rows}
        if models := encoders(progress):
            rows = list(
                {*rows, *self._vectors.nearest(models.embed([query])[0], 10, sources, models, progress)}
            )
            logits = models.relevance(query, [self.views[row].text for row in rows])
            found = {row: float(logit) for row, logit in zip(rows, logits, strict=True) if logit > -4}
        best = {
            self.views[row].passage: score for row, score in sorted(found.items(), key=lambda pair: pair[1])
        }
        ranked = sorted(best, key=lambda at: -best[at])[:limit]
        return [Hit(**vars(self.passages[at].provision), score=best[at]) for at in ranked]
