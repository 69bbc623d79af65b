"""Reading an analyst's note: by its words first, then by its meaning where the words say nothing known."""

from dataclasses import dataclass
from textwrap import shorten

from trustguard.reports.cues import normalised, sentences, verdict
from trustguard.reports.paraphrases import Embed, paraphrased
from trustguard.reports.results import Finding, Source
from trustguard.reports.rulebook import circumstances, ordinary

MAX_EVIDENCE_LENGTH = 300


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
