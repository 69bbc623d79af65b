"""Decides whether the best passages answer a query, or are only the nearest that the library has."""

import math
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trustguard.retrieval.search.encoders import Encoders
from trustguard.retrieval.search.vocabulary import Query, phrase_key

# Chosen on benchmarks/tuning_questions.txt. Evidence is counted in the cross-encoder's logits.
_MIN_TO_ANSWER = 9.0
_MIN_TO_LIST = 8.0
_SURE = 2.0  # from this logit on, the cross-encoder is believed whatever the subject
_SIMILARITY_WEIGHT = 18.0
_LENGTH_WEIGHT = 5.0  # both models score long queries lower
_NO_DIGEST_BONUS = 2.0  # with no summary in plain words, even the right passage scores low
_UNKNOWN_NAME_PENALTY = 5.0
_ABSENT_SUBJECT_WEIGHT = 100.0
_ABSENT_SUBJECT_MARGIN = 0.125  # by this cosine, a passage should be nearer than any absent subject


@dataclass(frozen=True)
class Candidate:
    passage: int
    similarity: float
    fused: float  # the similarity and the keywords together
    logit: float
    has_digest: bool


class CutOff:
    """A near miss scores like a paraphrased answer, so queries are also compared with absent subjects."""

    def __init__(self, texts: Iterable[str]) -> None:
        said = "".join(map(phrase_key, texts))
        self._absent = np.array(
            [not any(phrase_key(word) in said for word in words) for words in _subjects().values()]
        )

    def kept(
        self, ranked: Sequence[Candidate], query: Query, vector: NDArray[np.float32], models: Encoders
    ) -> list[Candidate]:
        """None of the candidates if the best evidence is weak, or else those that are not far off."""
        if not ranked:
            return []
        logit, similarity = max(each.logit for each in ranked), max(each.similarity for each in ranked)
        evidence = _evidence(logit, similarity, query, ranked[0].has_digest)
        if logit < _SURE:
            elsewhere = (_subject_vectors(models)[self._absent] @ vector).max(initial=0.0)
            evidence -= _ABSENT_SUBJECT_WEIGHT * max(0.0, elsewhere + _ABSENT_SUBJECT_MARGIN - similarity)
            evidence -= _UNKNOWN_NAME_PENALTY * query.has_unknown_name
        if evidence < _MIN_TO_ANSWER:
            return []
        return [
            each
            for each in ranked
            if _evidence(each.logit, each.similarity, query, each.has_digest) >= _MIN_TO_LIST
        ]


def _evidence(logit: float, similarity: float, query: Query, has_digest: bool) -> float:
    length = math.log(min(max(query.length, 4), 12))
    bonus = 0.0 if has_digest else _NO_DIGEST_BONUS
    return logit + _SIMILARITY_WEIGHT * similarity + _LENGTH_WEIGHT * length + bonus


@cache
def _subjects() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_name("subjects.toml").read_text("utf-8"))


@cache
def _subject_vectors(models: Encoders) -> NDArray[np.float32]:
    return models.embed(list(_subjects()))
