"""Hybrid search: BM25 and embeddings select candidate passages, and a cross-encoder reranks them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trustguard.progress import Progress
from trustguard.retrieval.catalogue import Edition
from trustguard.retrieval.provisions import Document, Hit, ProvisionIndex
from trustguard.retrieval.search.cut_off import Candidate, CutOff
from trustguard.retrieval.search.encoders import Encoders, encoders
from trustguard.retrieval.search.index_entries import EntryKind, index_entries, source_of
from trustguard.retrieval.search.vectors import VectorIndex
from trustguard.retrieval.search.vocabulary import KeywordIndex, Query, Vocabulary, terms

_WORD = r"(?:section|sec|s|regulation|reg|rule|para|paragraph|question|annexure|annex|schedule|part)"
_LABEL = r"(?:[a-z]{1,2}-\d+|\d+[a-z]?|[ivx]+|[a-z]|\(\w\))(?!\w)"
_REFERENCE = re.compile(rf"(?i)(?:\b{_WORD}(?:[ .-]+|(?=\d)){_LABEL}[, ]*|\b\d+(?:\.\d+)+ ?)+(?:\(\w+\))*")
_DOTTED_NUMBER = re.compile(r"\d+(?:\.\d+)+")

Scores = NDArray[np.float64]

# Chosen on benchmarks/tuning_questions.txt.
_KEYWORD_WEIGHT = 0.27  # cosines that the best keyword match is worth
_FUSED_WEIGHT = 18.0  # logits that a cosine is worth
_SITUATION_PENALTY = 0.04  # any question resembles another
_NO_DIGEST_BONUS = 0.06  # a document with no digest has only its own wording to be found by
_MIN_KEYWORD_SHARE = 0.3
_NEIGHBOURS = 150
_CANDIDATES = 16
_FULLY_RERANKED = 6
_EXACT_MATCH_SCORE = 10.0  # the score of a provision asked for by number: about the cross-encoder's highest


def cited_provisions(query: str, documents: Iterable[Document]) -> Iterator[tuple[Document, str]]:
    """For a query such as "AML Act s.34(1)": each document that it may name, and the number it cites."""
    reference = _REFERENCE.search(query)
    if reference is None:
        return
    number = re.sub(r"(?i)\b(sec|s)\b|\bs(?=\d)", "section ", reference[0])
    number = re.sub(r"(?i)\bannex\b", "annexure", re.sub(r"(?i)\breg\b", "regulation", number))
    naming = set(terms(query.replace(reference[0], " "))) - {"say"}
    for document in documents:
        if naming <= set(terms(f"{document.title} {document.short_title} {document.issuer}")):
            yield document, number


class Searcher:
    def __init__(
        self, documents: Sequence[Document], catalogue: Sequence[Edition], index: Path | None
    ) -> None:
        self._passages, entries = index_entries(documents, catalogue)
        self._vocabulary = Vocabulary([entry.text for entry in entries])
        self._texts = [self._vocabulary.restated(entry.text) for entry in entries]
        self._passage_of = np.array([entry.passage for entry in entries])
        self._sources = np.array([entry.source for entry in entries])
        self._kinds = np.array([entry.kind for entry in entries])
        without_digest = ~np.isin(self._sources, self._sources[self._kinds != EntryKind.TEXT])
        self._digested = set(self._passage_of[~without_digest])
        # A digest says what its document covers. The full text also mentions things in passing.
        self._cut_off = CutOff(
            entry.text
            for entry, alone in zip(entries, without_digest, strict=True)
            if alone or entry.kind == EntryKind.SUMMARY
        )
        self._bias = _NO_DIGEST_BONUS * without_digest - _SITUATION_PENALTY * (
            self._kinds == EntryKind.SITUATION
        )
        cited = [self._passages[entry.passage].provision for entry in entries]
        titles = [" ".join([each.short_title, *_DOTTED_NUMBER.findall(each.provision)]) for each in cited]
        self._keywords = KeywordIndex(
            [terms(" ".join(pair)) for pair in zip(self._texts, titles, strict=True)]
        )
        self._vectors = VectorIndex(index, self._texts, [entry.source for entry in entries])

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
                vector = models.embed([query.text])[0]
                only = None if np.isfinite(keywords).all() else sources
                nearest = self._vectors.nearest(vector, _NEIGHBOURS, only, models, progress)
                ranked = self._ranked(query, keywords, nearest, max(_CANDIDATES, limit), models)
                found = [
                    (each.passage, each.logit) for each in self._cut_off.kept(ranked, query, vector, models)
                ]
            else:
                found = self._by_keywords(keywords)
        return [Hit(**vars(self._passages[at].provision), score=score) for at, score in found[:limit]]

    def _by_number(self, text: str, within: Sequence[Document]) -> list[tuple[int, float]]:
        wanted = {
            (document.name, document.official, found[0])
            for document, number in cited_provisions(text, within)
            if (found := ProvisionIndex(document).find(number))
        }
        return [
            (at, _EXACT_MATCH_SCORE)
            for at, passage in enumerate(self._passages if wanted else ())
            if any(
                (passage.provision.document, passage.provision.official, number) in wanted
                for clause in passage.clauses
                for number in clause.trail
            )
        ]

    def _by_keywords(self, keywords: Scores) -> list[tuple[int, float]]:
        best = self._by_passage(keywords)
        if best.max() < _MIN_KEYWORD_SHARE:
            return []
        return [
            (int(at), float(best[at]))
            for at in np.argsort(-best, kind="stable")
            if best[at] >= best.max() / 2
        ]

    def _by_passage(self, scores: Scores) -> Scores:
        best = np.full(len(self._passages), -np.inf)
        np.maximum.at(best, self._passage_of, scores)
        return best

    def _ranked(
        self, query: Query, keywords: Scores, nearest: dict[int, float], count: int, models: Encoders
    ) -> list[Candidate]:
        similarity = np.full(len(self._texts), min(nearest.values(), default=0.0))
        similarity[list(nearest)] = list(nearest.values())
        similarity += self._bias
        keywords = keywords / (keywords.max() or 1.0)  # or a wordy query's keywords would count for little
        meaning, wording = self._by_passage(similarity), self._by_passage(keywords)
        fused = meaning + _KEYWORD_WEIGHT * wording
        proposed = [int(at) for at in np.argsort(-fused, kind="stable")[:count] if np.isfinite(fused[at])]
        entry_scores = similarity + _KEYWORD_WEIGHT * keywords
        entries = [self._best_entries(at, entry_scores) for at in proposed]
        rows = [
            row for rank, best in enumerate(entries) for row in (best if rank < _FULLY_RERANKED else best[:1])
        ]
        logits = np.full(len(self._texts), -np.inf)
        logits[rows] = models.relevance(query.text, [self._texts[row] for row in rows])
        read = self._by_passage(logits)
        found = [
            Candidate(at, meaning[at], fused[at], float(read[at]), at in self._digested) for at in proposed
        ]
        return sorted(found, key=lambda each: -each.logit - _FUSED_WEIGHT * each.fused)

    def _best_entries(self, passage: int, scores: Scores) -> list[int]:
        """The likeliest entry of each kind, the likeliest of them first."""
        rows = np.flatnonzero(self._passage_of == passage)
        rows = rows[np.argsort(-scores[rows])]
        return [int(rows[first]) for first in sorted(np.unique(self._kinds[rows], return_index=True)[1])]
