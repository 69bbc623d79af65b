"""Hybrid search: keywords and meaning together propose passages, and the cross-encoder reads the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trustguard.progress import Progress
from trustguard.retrieval.catalogue import Edition
from trustguard.retrieval.encoders import Encoders, encoders
from trustguard.retrieval.keywords import KeywordIndex
from trustguard.retrieval.lookup import Numbers
from trustguard.retrieval.provisions import Document, Hit
from trustguard.retrieval.references import referred_to
from trustguard.retrieval.vectors import VectorIndex
from trustguard.retrieval.views import Kind, source_of, views_of
from trustguard.retrieval.vocabulary import Query, Vocabulary, terms

Scores = NDArray[np.float64]

# Chosen on benchmarks/tuning_questions.txt.
_KEYWORD_WEIGHT = 0.45  # cosines that a full keyword match is worth
_PROPOSAL_WEIGHT = 18.0  # logits that a cosine is worth
_SITUATION_HANDICAP = 0.04  # any question resembles another
_UNAIDED_CREDIT = 0.06  # a document with no digest has only its own wording to be found by
_ENOUGH_EVIDENCE = 14.8
_WORTH_LISTING = 10.0
_ENOUGH_KEYWORDS = 0.3
_NEIGHBOURS = 150
_CANDIDATES = 14
_READ_IN_FULL = 6
_EXACT = 10.0  # the score of a provision asked for by number: about the cross-encoder's highest


@dataclass(frozen=True)
class Candidate:
    passage: int
    similarity: float
    keywords: float
    logit: float

    @property
    def merit(self) -> float:
        return self.logit + _PROPOSAL_WEIGHT * (self.similarity + _KEYWORD_WEIGHT * self.keywords)


class Searcher:
    def __init__(
        self, documents: Sequence[Document], catalogue: Sequence[Edition], index: Path | None
    ) -> None:
        self._passages, views = views_of(documents, catalogue)
        self._vocabulary = Vocabulary(view.text for view in views)
        self._texts = [self._vocabulary.restated(view.text) for view in views]
        self._owners = np.array([view.passage for view in views])
        self._sources = np.array([view.source for view in views])
        self._kinds = np.array([view.kind for view in views])
        unaided = ~np.isin(self._sources, self._sources[self._kinds != Kind.TEXT])
        self._allowance = _UNAIDED_CREDIT * unaided - _SITUATION_HANDICAP * (self._kinds == Kind.SITUATION)
        titles = [self._passages[view.passage].provision.short_title for view in views]
        self._keywords = KeywordIndex(
            [terms(" ".join(pair)) for pair in zip(self._texts, titles, strict=True)]
        )
        self._vectors = VectorIndex(index, self._texts, [view.source for view in views])

    def prepare(self, progress: Progress) -> bool:
        if models := encoders(progress):
            self._vectors.update(models, progress)
        return models is not None

    def search(self, text: str, limit: int, within: Sequence[Document], progress: Progress) -> list[Hit]:
        query = self._vocabulary.read(text)
        found = self._by_number(text, within)
        if not found and query.weights:
            sources = {source_of(document) for document in within}
            keywords = self._keywords.shares(query.weights)
            keywords[~np.isin(self._sources, list(sources))] = -np.inf
            if models := encoders(progress):
                candidates = self._candidates(
                    query, keywords, sources, max(_CANDIDATES, limit), models, progress
                )
                found = _answers(candidates, query)
            else:
                found = self._by_keywords(keywords)
        return [Hit(**vars(self._passages[at].provision), score=score) for at, score in found[:limit]]

    def _by_number(self, text: str, within: Sequence[Document]) -> list[tuple[int, float]]:
        wanted = {
            (document.name, document.official, found[0])
            for document, number in referred_to(text, within)
            if (found := Numbers(document).find(number))
        }
        return [
            (at, _EXACT)
            for at, passage in enumerate(self._passages if wanted else ())
            if any(
                (passage.provision.document, passage.provision.official, number) in wanted
                for clause in passage.clauses
                for number in clause.trail
            )
        ]

    def _by_keywords(self, keywords: Scores) -> list[tuple[int, float]]:
        best = self._by_passage(keywords)
        if best.max() < _ENOUGH_KEYWORDS:
            return []
        return [
            (int(at), float(best[at]))
            for at in np.argsort(-best, kind="stable")
            if best[at] >= best.max() / 2
        ]

    def _by_passage(self, scores: Scores) -> Scores:
        best = np.full(len(self._passages), -np.inf)
        np.maximum.at(best, self._owners, scores)
        return best

    def _candidates(
        self,
        query: Query,
        keywords: Scores,
        sources: set[str],
        count: int,
        models: Encoders,
        progress: Progress,
    ) -> list[Candidate]:
        only = None if np.isfinite(keywords).all() else sources
        nearest = self._vectors.nearest(models.embed([query.text])[0], _NEIGHBOURS, only, models, progress)
        similarity = np.full(len(self._texts), min(nearest.values(), default=0.0))
        similarity[list(nearest)] = list(nearest.values())
        similarity += self._allowance
        meaning, wording = self._by_passage(similarity), self._by_passage(keywords)
        fused = meaning + _KEYWORD_WEIGHT * wording
        proposed = [int(at) for at in np.argsort(-fused, kind="stable")[:count] if np.isfinite(fused[at])]
        likeliness = similarity + _KEYWORD_WEIGHT * keywords
        views = [self._best_views(at, likeliness) for at in proposed]
        rows = [
            row for rank, best in enumerate(views) for row in (best if rank < _READ_IN_FULL else best[:1])
        ]
        logits = np.full(len(self._texts), -np.inf)
        logits[rows] = models.relevance(query.text, [self._texts[row] for row in rows])
        read = self._by_passage(logits)
        return [Candidate(at, meaning[at], wording[at], float(read[at])) for at in proposed]

    def _best_views(self, passage: int, scores: Scores) -> list[int]:
        """The likeliest view of each kind, the likeliest of them first."""
        rows = np.flatnonzero(self._owners == passage)
        rows = rows[np.argsort(-scores[rows])]
        return [int(rows[first]) for first in sorted(np.unique(self._kinds[rows], return_index=True)[1])]


def _answers(candidates: list[Candidate], query: Query) -> list[tuple[int, float]]:
    if not candidates:
        return []
    logit, similarity = max(each.logit for each in candidates), max(each.similarity for each in candidates)
    if _evidence(logit, similarity, query) < _ENOUGH_EVIDENCE:
        return []
    ranked = sorted(candidates, key=lambda each: -each.merit)
    return [
        (each.passage, each.logit)
        for each in ranked
        if _evidence(each.logit, each.similarity, query) >= _WORTH_LISTING
    ]


def _evidence(logit: float, similarity: float, query: Query) -> float:
    """Both models rate a situation told at length lower than a short question with the same answer."""
    words = min(max(query.length, 4), 12)
    return logit + _PROPOSAL_WEIGHT * similarity + 5 * math.log(words)
