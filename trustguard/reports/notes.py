"""Reading an analyst's note: by its words first, then by its meaning where the words say nothing known."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from textwrap import shorten

import numpy as np
from numpy.typing import NDArray

from trustguard.reports.cues import cue_verdict, normalised, sentences, verdict
from trustguard.reports.results import Finding, Source
from trustguard.reports.rulebook import Circumstance, circumstances, examples_of, ordinary
from trustguard.retrieval.search.vocabulary import terms

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Texts in, unit vectors out."""

RIDGE = 0.2
SOMEWHAT_LIKE = 0.1
CLEARLY_LIKE = 0.3
WELL_AHEAD = 0.15
CANDIDATES = 3

MAX_EVIDENCE_LENGTH = 300


# Recognising a circumstance told in other words, by ridge regression on the rulebook's example sentences.
#
# Two sentences are alike by their embeddings and by their rarer words, in equal parts. Regression does better
# than the nearest example, because it learns to discount what all of them share ("the customer", "account").


def paraphrased(text: str, embed: Embed, *, needs_hint: bool) -> str | None:
    """The key of the circumstance that a text tells of, if any.

    Likeness finds the topic more surely than the problem: "the card is safe" is very like "the card is gone".
    So it takes the circumstance's hint as well, or else a clear lead over the ordinary examples.
    """
    reader, words = _reader(embed), normalised(text)
    scores = dict(zip(reader.keys, reader.scores([text])[0], strict=True))
    likeliest = sorted(scores, key=lambda key: -scores[key])[:CANDIDATES]
    harmless = scores.pop(ordinary().key)
    for rank, key in enumerate(likeliest):
        if scores.get(key, 0) < max(SOMEWHAT_LIKE, harmless / 4):
            continue
        hint, is_pattern = circumstances()[key].hint, circumstances()[key].pattern
        hinted = hint and cue_verdict(hint, words, words) and (key != "unusual" or scores[key] > harmless)
        leads = rank == 0 and scores[key] >= max(CLEARLY_LIKE, harmless + WELL_AHEAD)
        if hinted or (leads and not needs_hint and not is_pattern):
            return key
    return None


class _Reader:
    def __init__(self, embed: Embed) -> None:
        entries = (*circumstances().values(), ordinary())
        taught, texts = zip(*((_taught(e), text) for e in entries for text in examples_of(e)), strict=True)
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
    """Similar wording is too weak to name a fraud pattern, so patterns' examples count as "unusual"."""
    return "unusual" if entry.pattern and "unusual" in entry.implies else entry.key


@dataclass(frozen=True)
class NoteReading:
    findings: list[Finding]
    unread: list[str]
    """Sentences that neither affirm nor deny anything known, and do not say that all is routine."""
    reassures: bool
    """Whether any sentence denies a circumstance, or says that all is routine."""


def read_note(note: str, embed: Embed | None = None) -> NoteReading:
    """The circumstances that a note affirms, each with the sentence that does so.

    >>> [finding.key for finding in read_note("Not a PEP, but her card was stolen.").findings]
    ['card-stolen']
    """
    found: dict[str, str] = {}
    denied: set[str] = set()
    unread, routine, whole = [], False, normalised(note)
    for sentence in sentences(note):
        text = normalised(sentence)
        verdicts = _verdicts(text, whole)
        found = {key: sentence for key, affirmed in verdicts.items() if affirmed} | found
        denied |= {key for key, affirmed in verdicts.items() if not affirmed}
        if verdict(ordinary(), text, whole):
            routine = True
        elif all(circumstances()[key].background for key in verdicts):
            unread.append(sentence)
    if embed and unread:
        # A story often spans sentences, so what is left is read as one. It takes a hint to overrule a
        # reassurance, or to add to what the words have already shown.
        rest = ". ".join(unread)
        told = any(not circumstances()[key].background for key in found)
        guess = paraphrased(rest, embed, needs_hint=told or routine)
        if guess and guess not in denied:
            found.setdefault(guess, rest)
    findings = [
        circumstance.found(Source.NOTE, shorten(found[key], MAX_EVIDENCE_LENGTH, placeholder=" …"))
        for key, circumstance in circumstances().items()
        if key in found and not found.keys() & circumstance.unless
    ]
    return NoteReading(findings, unread, routine or bool(denied))


def _verdicts(sentence: str, note: str) -> dict[str, bool]:
    verdicts = {key: verdict(circumstance, sentence, note) for key, circumstance in circumstances().items()}
    return {key: affirmed for key, affirmed in verdicts.items() if affirmed is not None}
