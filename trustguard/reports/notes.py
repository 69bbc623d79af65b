"""Reading an analyst's note for the rulebook's circumstances, and saying how surely it tells of each.

A shortlist picks the circumstances that a sentence resembles. An entailment model then judges whether the
sentence says so, and whether the sentences around it give a reason for doubt.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import lru_cache
from textwrap import shorten

from trustguard.progress import Progress, silent
from trustguard.reports.entailment import Deberta, entailment_model
from trustguard.reports.results import Finding, Source
from trustguard.reports.rulebook import circumstances, in_full, is_roman_urdu, ordinary
from trustguard.reports.shortlist import Shortlist, shortlist
from trustguard.retrieval.search.encoders import encoders

NOT_JUDGED = (
    "The models that read notes could not be downloaded from huggingface.co. The suggestions are only what "
    "the note's words resemble, even where it denies them."
)
# Likeness, from the shortlist.
FAINTLY_LIKE, SOMEWHAT_LIKE, LIKE, CLEARLY_LIKE, VERY_LIKE = 0.12, 0.18, 0.25, 0.3, 0.5
# Probabilities, from the entailment model.
CONCEIVABLE, UNLIKELY, PROBABLE, VERY_PROBABLE, CERTAIN, BEYOND_DOUBT = 0.05, 0.25, 0.5, 0.8, 0.95, 0.98

MAX_UNKNOWN_SHARE = 0.2
MAX_PER_PASSAGE = 4
MAX_PER_CIRCUMSTANCE = 3
MAX_JUDGED = 24
MAX_CONTEXT_LENGTH = 500
MAX_EVIDENCE_LENGTH = 300

_SENTENCE_END = re.compile(
    r"(?<!\brs)(?<!\bmr)(?<!\bmrs)(?<!\b[ap]\.m)(?<!\bno(?=\. \d))"
    r"(?:[.!]|(?<=\?))\s+(?!(?:no|none)\b[,.])|[;\n]+",
    re.IGNORECASE,
)
# The model takes a question, a supposition or a first belief for a statement. These words only hold one back.
_HEDGING = re.compile(r"\?|\b(?:may(?! ?\d)|might|could(?! ?n)|maybe|perhaps|possibl[ey]|probably)\b")
_SUPPOSING = re.compile(r"\b(?:if|whether|unless|in case|should|heard|rumou?r\w*|thinks)\b")
_TAKING_BACK = re.compile(r"\b(?:at first|initially|thought|turned out|but then)\b|\. later\b")


class Strength(IntEnum):
    POSSIBLE = auto()
    LIKELY = auto()
    ASSERTED = auto()


@dataclass(frozen=True)
class Mention:
    finding: Finding
    strength: Strength

    @classmethod
    def of(cls, key: str, words: str, strength: Strength) -> "Mention":
        evidence = shorten(words, MAX_EVIDENCE_LENGTH, placeholder=" …")
        return cls(circumstances()[key].found(Source.NOTE, evidence), strength)


@dataclass(frozen=True)
class NoteReading:
    mentions: tuple[Mention, ...] = ()
    unread: tuple[str, ...] = ()
    """The sentences that resemble no circumstance."""
    routine: bool = True
    """Whether each of those resembles an ordinary sentence."""
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Candidate:
    key: str
    passage: str
    """A sentence, or the whole of its context."""
    context: str
    likeness: float


def sentences(text: str) -> list[str]:
    """
    >>> sentences("Rs. 500 left at 3 a.m. today. She disputes it; no PEP.")
    ['Rs. 500 left at 3 a.m. today', 'She disputes it', 'no PEP.']
    """
    return [" ".join(part.split()) for part in _SENTENCE_END.split(text) if re.search(r"\w", part)]


def strongest(mentions: Sequence[Mention]) -> dict[str, Mention]:
    """For each circumstance, the first of its strongest mentions."""
    ranked = sorted(mentions, key=lambda each: -each.strength)
    return {each.finding.key: each for each in reversed(ranked)}


def read_notes(notes: Sequence[str], progress: Progress = silent) -> NoteReading:
    """Each note is read by itself. Without the models nothing is more than possible."""
    notes = [note for note in notes if sentences(note)]
    if not notes:
        return NoteReading()
    models = encoders(progress)
    progress("Reading the note")
    readings = [
        _read(note, shortlist(models.embed if models else None), online=bool(models)) for note in notes
    ]
    return NoteReading(
        tuple(strongest([each for reading in readings for each in reading.mentions]).values()),
        tuple(sentence for reading in readings for sentence in reading.unread),
        all(reading.routine for reading in readings),
        tuple({notice for reading in readings for notice in reading.notices}),
    )


@lru_cache(maxsize=512)
def _read(note: str, alike: Shortlist, *, online: bool) -> NoteReading:
    contexts = dict(_passages(note))
    likeness = dict(zip(contexts, alike.likeness(list(contexts)), strict=True))
    usual = {passage: scores.pop(ordinary().key) for passage, scores in likeness.items()}
    candidates = [
        _Candidate(key, passage, contexts[passage], score)
        for passage, scores in likeness.items()
        for key, score in _shortlisted(passage, scores).items()
    ]
    model = entailment_model() if online and candidates else None
    # The model misreads Roman Urdu, and most of all its denials, so only likeness counts there.
    judged = _likest([c for c in candidates if not is_roman_urdu(c.passage)]) if model else []
    mentions = list(_judged(judged, model)) if model else []
    seen = {candidate.key for candidate in judged}
    mentions += [
        Mention.of(c.key, c.passage, Strength.POSSIBLE)
        for c in candidates
        if c.likeness >= LIKE and (c.key not in seen or is_roman_urdu(c.passage))
    ]
    found = strongest(mentions)
    unread = [each for each in sentences(note) if max(likeness[each].values()) < LIKE]
    return NoteReading(
        tuple(_beside(mention, found) for mention in found.values()),
        tuple(unread),
        all(usual[each] >= VERY_LIKE for each in unread),
        (NOT_JUDGED,) if not online or (candidates and not model) else (),
    )


def _shortlisted(passage: str, likeness: dict[str, float]) -> dict[str, float]:
    """A sentence on several things resembles each only a little, so a keyword also gets one judged."""
    likest = {
        key: score for key, score in Counter(likeness).most_common(MAX_PER_PASSAGE) if score >= FAINTLY_LIKE
    }
    named = {
        key: max(likeness[key], LIKE) for key, entry in circumstances().items() if entry.named_in(passage)
    }
    return likest | named


def _beside(mention: Mention, found: dict[str, Mention]) -> Mention:
    """A circumstance gives way to a more particular one that the note tells of as surely."""
    rivals = [found[key] for key in circumstances()[mention.finding.key].unless if key in found]
    gives_way = any(rival.strength >= mention.strength for rival in rivals)
    return replace(mention, strength=Strength.POSSIBLE) if gives_way else mention


def _passages(note: str) -> Iterator[tuple[str, str]]:
    """Each sentence with its context. A context is a passage too, since a story often spans sentences."""
    groups: list[list[str]] = []
    for sentence in sentences(note):
        if not groups or sum(map(len, groups[-1])) + len(sentence) > MAX_CONTEXT_LENGTH:
            groups.append([])
        groups[-1].append(sentence)
    for group in groups:
        context = ". ".join(group).replace("?.", "?")
        yield from ((passage, context) for passage in (*group, context))


def _likest(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """As many as can be judged quickly. Every circumstance gets one passage before any gets two."""
    turns: Counter[str] = Counter()
    ranked = []
    for candidate in sorted(candidates, key=lambda each: -each.likeness):
        turns[candidate.key] += 1
        if turns[candidate.key] <= MAX_PER_CIRCUMSTANCE:
            ranked.append((candidate.likeness / turns[candidate.key], candidate))
    chosen = [candidate for _, candidate in sorted(ranked, key=lambda pair: -pair[0])[:MAX_JUDGED]]
    # Of two passages that tell of the same, the shorter is the better evidence.
    return sorted(chosen, key=lambda each: len(each.passage))


def _judged(candidates: Sequence[_Candidate], model: Deberta) -> Iterator[Mention]:
    def entailed(asked: dict[_Candidate, tuple[str, Sequence[str]]]) -> dict[_Candidate, dict[str, float]]:
        pairs = list({(text, claim): None for text, claims in asked.values() for claim in claims})
        spelt_out = [(in_full(text) + ("." if text[-1].isalnum() else ""), claim) for text, claim in pairs]
        answers = dict(zip(pairs, model.entailment(spelt_out), strict=True))
        return {c: {claim: answers[text, claim] for claim in claims} for c, (text, claims) in asked.items()}

    said = entailed({c: (c.passage, circumstances()[c.key].statements) for c in candidates})
    best = {c: max(said[c], key=said[c].__getitem__) for c in candidates}
    chance = {c: said[c][best[c]] for c in candidates}
    kept = [c for c in candidates if _worth_asking(c, chance[c], model)]
    likely = [c for c in kept if _likely(c.likeness, chance[c])]
    upheld = entailed({c: (c.context, [best[c]]) for c in likely})
    doubts = entailed({c: (c.context, [*circumstances()[c.key].doubts, *ordinary().doubts]) for c in kept})
    for c in kept:
        doubt, in_context = max(doubts[c].values()), upheld[c][best[c]] if c in likely else 0
        if in_context >= PROBABLE and doubt < PROBABLE:
            undoubted = in_context >= VERY_PROBABLE and doubt < UNLIKELY
            plain = (
                undoubted and _sure(c.likeness, chance[c]) and not (_tentative(c) or _unreadable(c, model))
            )
            yield Mention.of(c.key, c.passage, Strength.ASSERTED if plain else Strength.LIKELY)
        elif c in likely or not _explained_away(c, doubt):
            yield Mention.of(c.key, c.passage, Strength.POSSIBLE)


def _likely(likeness: float, probability: float) -> bool:
    return likeness >= LIKE and probability >= (PROBABLE if likeness >= VERY_LIKE else VERY_PROBABLE)


def _sure(likeness: float, probability: float) -> bool:
    return likeness >= CLEARLY_LIKE and probability >= (CERTAIN if likeness >= VERY_LIKE else BEYOND_DOUBT)


def _explained_away(candidate: _Candidate, doubt: float) -> bool:
    """Whether an innocent reading removes a weak suggestion. The fainter the likeness, the less it takes."""
    return doubt >= (CERTAIN if candidate.likeness >= LIKE else VERY_PROBABLE)


def _unreadable(candidate: _Candidate, model: Deberta) -> bool:
    """Whether the passage is too misspelt, foreign or long for the model's word to be relied on."""
    words = re.findall(r"\b[a-z]+\b", in_full(candidate.passage))
    misspelt_or_foreign = sum(not model.knows(word) for word in words) > MAX_UNKNOWN_SHARE * len(words)
    too_long = len(candidate.context) > 2 * MAX_CONTEXT_LENGTH  # The model sees only its beginning.
    return misspelt_or_foreign or too_long


def _tentative(candidate: _Candidate) -> bool:
    passage, context = candidate.passage.lower(), candidate.context.lower()
    return bool(_HEDGING.search(passage) or _SUPPOSING.search(passage) or _TAKING_BACK.search(context))


def _worth_asking(candidate: _Candidate, probability: float, model: Deberta) -> bool:
    """The more a passage resembles a circumstance, the less the model need make of it."""
    if candidate.likeness >= LIKE:
        hedged = bool(_HEDGING.search(candidate.passage.lower()))
        return probability >= CONCEIVABLE or hedged or _unreadable(candidate, model)
    return probability >= (PROBABLE if candidate.likeness >= SOMEWHAT_LIKE else VERY_PROBABLE)
