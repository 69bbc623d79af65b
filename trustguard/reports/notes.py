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
from trustguard.reports.rulebook import circumstances, in_full, ordinary
from trustguard.reports.shortlist import Shortlist, shortlist
from trustguard.retrieval.search.encoders import encoders

NOT_JUDGED = (
    "The models that read notes could not be downloaded from huggingface.co. The suggestions are only what "
    "the note's words resemble, even where it denies them."
)
# Likeness, from the shortlist.
FAINTLY_LIKE, SOMEWHAT_LIKE, LIKE, VERY_LIKE = 0.12, 0.18, 0.25, 0.5
# Probabilities, from the entailment model.
CONCEIVABLE, PROBABLE, VERY_PROBABLE, CERTAIN = 0.05, 0.5, 0.8, 0.95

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
_SUPPOSING = re.compile(
    r"\?|\b(?:if|whether|unless|in case|may(?! ?\d)|might|could(?! ?n)|should"
    r"|maybe|perhaps|possibl[ey]|probably)\b"
)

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
    judged = _likest(candidates) if model else []
    mentions = list(_judged(judged, model)) if model else []
    seen = {candidate.key for candidate in judged}
    mentions += [
        Mention.of(c.key, c.passage, Strength.POSSIBLE)
        for c in candidates
        if c.key not in seen and c.likeness >= LIKE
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
    likely = [c for c in candidates if _likely(c.likeness, said[c][best[c]])]
    in_context = entailed(
        {c: (c.context, [best[c], *circumstances()[c.key].doubts, *ordinary().doubts]) for c in likely}
    )
    for c in candidates:
        probability = said[c][best[c]]
        if c in likely:
            upheld = in_context[c].pop(best[c]) >= PROBABLE
            doubted = not upheld or max(in_context[c].values(), default=0) >= PROBABLE
            # A keyword alone gives a likeness of just LIKE, which is not enough here.
            plain = probability >= CERTAIN and c.likeness > LIKE and not _unsure(c, model)
            strength = Strength.POSSIBLE if doubted else Strength.ASSERTED if plain else Strength.LIKELY
            yield Mention.of(c.key, c.passage, strength)
        elif _worth_asking(c, probability, model):
            yield Mention.of(c.key, c.passage, Strength.POSSIBLE)


def _likely(likeness: float, probability: float) -> bool:
    return likeness >= LIKE and probability >= (PROBABLE if likeness >= VERY_LIKE else VERY_PROBABLE)


def _unsure(candidate: _Candidate, model: Deberta) -> bool:
    """Whether the model's word on the passage is not to be relied on."""
    words = re.findall(r"\b[a-z]+\b", in_full(candidate.passage))
    misspelt_or_foreign = sum(not model.knows(word) for word in words) > MAX_UNKNOWN_SHARE * len(words)
    too_long = len(candidate.context) > 2 * MAX_CONTEXT_LENGTH  # The model sees only its beginning.
    return (
        misspelt_or_foreign
        or too_long
        or bool(
            _SUPPOSING.search(candidate.passage.lower()) or _TAKING_BACK.search(candidate.context.lower())
        )
    )


def _worth_asking(candidate: _Candidate, probability: float, model: Deberta) -> bool:
    """The more a passage resembles a circumstance, the less the model need make of it."""
    if candidate.likeness >= LIKE:
        return probability >= CONCEIVABLE or _unsure(candidate, model)
    return probability >= (PROBABLE if candidate.likeness >= SOMEWHAT_LIKE else VERY_PROBABLE)
