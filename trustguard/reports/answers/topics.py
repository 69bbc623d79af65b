"""Which part of a case's record a question asks about."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trustguard.retrieval.search.encoders import Encoders, encoders
from trustguard.retrieval.search.vocabulary import Vocabulary, terms

LIBRARY = "library"
_MIN_LIKENESS, _MIN_SHARED_WORDS = 0.5, 0.45
_FEW_TERMS, _MIN_LIKENESS_OF_MORE = 3, 0.62
"""The more that a question says, the likelier it is to be about a rule and not about the record."""


def topic_of(question: str) -> str:
    """That of the nearest example in `topics.toml`. A question like none of them is for the library."""
    topics, examples = zip(*_examples(), strict=True)
    if models := encoders():
        likeness = _vectors(models) @ models.embed([Vocabulary().spelt_out(question)])[0]
        enough = _MIN_LIKENESS if len(terms(question)) <= _FEW_TERMS else _MIN_LIKENESS_OF_MORE
    else:
        words = set(terms(question))
        shares = [len(words & own) / max(len(words | own), 1) for own in map(set, map(terms, examples))]
        likeness, enough = np.array(shares, np.float32), _MIN_SHARED_WORDS
    return topics[likeness.argmax()] if likeness.max() >= enough else LIBRARY


@cache
def _examples() -> list[tuple[str, str]]:
    listed = tomllib.loads(Path(__file__).with_name("topics.toml").read_text("utf-8"))
    return [(topic, example) for topic, examples in listed.items() for example in examples]


@cache
def _vectors(models: Encoders) -> NDArray[np.float32]:
    return models.embed([Vocabulary().spelt_out(example) for _, example in _examples()])
