"""Which duties follow from which circumstances. The rules themselves are the TOML files in `rules/`."""

import tomllib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from trustguard.reports.results import Finding, Source

RULES = Path(__file__).with_name("rules")
SUBJECTS_BY_URGENCY = ("sanctions", "disputes", "identity", "accounts", "reporting")


@dataclass(frozen=True, kw_only=True)
class Circumstance:
    key: str
    label: str
    question: str = ""
    """What to search for in documents that the rulebook does not know."""
    offered: bool = False
    """Whether the page offers it as a box to tick."""
    pattern: bool = False
    background: bool = False
    """It calls for nothing by itself, and only changes which duties follow from the others."""
    implies: Sequence[str] = ()
    unless: Sequence[str] = ()
    """More particular circumstances, which take its place when a note is read."""
    advice: str = ""
    advice_if_stopped: str = ""
    """Takes the place of `advice` where the data shows that the payment was declined or reversed."""
    first_steps: Sequence[str] = ()
    """Good practice that cannot wait, so it comes before the duties' steps."""
    advice_unless: Sequence[str] = ()
    """Circumstances in which its advice and first steps would be wrong or needless."""
    cues: Sequence[str] = ()
    """Any one of these is enough. See `cues`."""
    not_with: str = ""
    """Words that cancel the cues, wherever they stand in the note."""
    examples: Sequence[str] = ()
    hint: str = ""
    """A looser cue, which counts only in a sentence that is also like the examples."""

    def found(self, source: Source, evidence: str = "") -> Finding:
        return Finding(self.key, self.label, source, evidence)


@dataclass(frozen=True, kw_only=True)
class Duty:
    cites: Sequence[str]
    """The catalogue's key for the document, and the provision's number."""
    when: Sequence[str]
    also: Sequence[str] = ()
    unless: Sequence[str] = ()
    says: str
    step: str = ""
    deadline: str = ""

    def applies(self, keys: Collection[str]) -> bool:
        return (
            any(key in keys for key in self.when)
            and all(key in keys for key in self.also)
            and not any(key in keys for key in self.unless)
        )


@cache
def circumstances() -> dict[str, Circumstance]:
    return {entry["key"]: Circumstance(**entry) for entry in _entries("circumstance")}


@cache
def all_duties() -> tuple[Duty, ...]:
    return tuple(Duty(**entry) for entry in _entries("duty"))


def ordinary() -> Circumstance:
    """What a sentence looks like when it calls for nothing."""
    return Circumstance(key="ordinary", label="Ordinary", **_read("ordinary"))


def examples_of(circumstance: Circumstance) -> list[str]:
    return [*circumstance.examples, *_read("stories").get(circumstance.key, ())]


def word_families() -> dict[str, str]:
    return _read("words")


def implied(findings: Iterable[Finding]) -> set[str]:
    return {key for finding in findings for key in (finding.key, *circumstances()[finding.key].implies)}


def duties_for(findings: Iterable[Finding]) -> list[Duty]:
    keys = implied(findings)
    return [duty for duty in all_duties() if duty.applies(keys)]


def _entries(kind: str) -> list[dict[str, Any]]:
    return [entry for subject in SUBJECTS_BY_URGENCY for entry in _read(subject)[kind]]


@cache
def _read(subject: str) -> dict[str, Any]:
    return tomllib.loads((RULES / f"{subject}.toml").read_text(encoding="utf-8"))
