"""Reading an analyst's note: by its words first, then by its meaning where the words say nothing known."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from trustguard.reports.cues import NEGATOR, normalised, sentences, verdict
from trustguard.reports.results import Finding, Source
from trustguard.reports.rulebook import circumstances, ordinary_examples

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Texts in, unit vectors out."""

SIMILAR_ENOUGH = 0.55
AHEAD_OF_ORDINARY = 0.04
_ORDINARY = ""


def read_note(note: str, embed: Embed | None = None) -> list[Finding]:
    """The circumstances that a note affirms, each with the sentence that does so.

    >>> [finding.key for finding in read_note("Not a PEP, but her card was stolen.")]
    ['card-stolen']
    """
    found: dict[str, str] = {}
    denied: set[str] = set()
    unread = []
    for sentence in sentences(note):
        verdicts = _verdicts(sentence)
        found = {key: sentence for key, affirmed in verdicts.items() if affirmed} | found
        denied |= {key for key, affirmed in verdicts.items() if not affirmed}
        if all(circumstances()[key].background for key in verdicts):
            unread.append(sentence)
    if embed and unread:
        found = {key: sentence for key, sentence in _by_meaning(unread, embed) if key not in denied} | found
    return [
        circumstance.found(Source.NOTE, found[key])
        for key, circumstance in circumstances().items()
        if key in found and not found.keys() & circumstance.unless
    ]


def _verdicts(sentence: str) -> dict[str, bool]:
    text = normalised(sentence)
    verdicts = {key: verdict(circumstance, text) for key, circumstance in circumstances().items()}
    return {key: affirmed for key, affirmed in verdicts.items() if affirmed is not None}


def _by_meaning(texts: list[str], embed: Embed) -> Iterator[tuple[str, str]]:
    keys, negative, vectors = _examples(embed)
    for text, similarity in zip(texts, embed(texts) @ vectors.T, strict=True):
        ordinary = similarity[keys == _ORDINARY].max()
        # An embedding hardly sees "not", so a sentence with a denial may only match an example with one.
        similarity[_is_negative(text) & ~negative] = 0
        nearest = similarity.argmax()
        if similarity[nearest] >= max(SIMILAR_ENOUGH, ordinary + AHEAD_OF_ORDINARY):
            yield str(keys[nearest]), text


@lru_cache(maxsize=1)
def _examples(embed: Embed) -> tuple[NDArray[np.str_], NDArray[np.bool_], NDArray[np.float32]]:
    pairs = [(key, text) for key, circumstance in circumstances().items() for text in circumstance.examples]
    keys, texts = zip(*pairs, *((_ORDINARY, text) for text in ordinary_examples()), strict=True)
    return np.array(keys), np.array([_is_negative(text) for text in texts]), embed(list(texts))


def _is_negative(text: str) -> bool:
    return bool(re.search(rf"\b{NEGATOR}\b", normalised(text)))
