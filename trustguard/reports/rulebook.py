"""Which duties follow from which circumstances. The rules themselves are the TOML files in `rules/`."""

import re
import tomllib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from trustguard.reports.results import Finding, Source
from trustguard.retrieval.search.vocabulary import terms

RULES = Path(__file__).with_name("rules")
SUBJECTS_BY_URGENCY = ("sanctions", "disputes", "identity", "accounts", "reporting")
_EMPTY_FIELD = re.compile(r"\b((?:\w+ ){0,3}\w+) ?[:=?–-] ?(?:n|no|nil|none|n/?a)(?=[.,;]|$)", re.IGNORECASE)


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
    statements: Sequence[str] = ()
    """Short, plain ways of saying it. A note asserts the circumstance if it entails any one of them."""
    doubts: Sequence[str] = ()
    """Innocent readings. If a note entails one of them too, the circumstance is only suggested."""
    examples: Sequence[str] = ()
    """Sentences that tell of it. A note is checked for the circumstances whose examples it resembles."""
    keywords: Sequence[str] = ()
    """The trade's terms for it, as a policy or a terse note would have them."""

    def named_in(self, text: str) -> bool:
        """Whether the text has all the words of a keyword."""
        return any(stems(keyword) <= stems(text) for keyword in self.keywords)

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
    adverse: bool = False
    """Whether its step freezes, releases, refuses or reports a customer's money or business."""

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
    stories = _read("stories").get(circumstance.key, ())
    return [*circumstance.statements, *circumstance.keywords, *circumstance.examples, *stories]


def in_full(text: str) -> str:
    """An analyst's shorthand, and a form's empty field, as the models understand them.

    >>> in_full("Cust a/c is dormant, PEP: N")
    'customer account is dormant, no politically exposed person'
    >>> in_full("Mera card gum ho gaya"), in_full("He sells gum")
    ('my card lost', 'He sells gum')
    """
    if is_roman_urdu(text):
        text = " ".join(re.sub(r"\w+", lambda word: _urdu().get(word[0].lower(), word[0]), text).split())
    text = _EMPTY_FIELD.sub(r"no \1", text)
    return re.sub(r"\w+(?:/\w\b)?", lambda word: _read("shorthand").get(word[0].lower(), word[0]), text)


def is_roman_urdu(text: str) -> bool:
    return len(_urdu().keys() & re.findall(r"\w+", text.lower())) >= 2


@cache
def needs_confirmation(key: str) -> bool:
    """Whether an adverse step could follow from it. A note alone never establishes such a circumstance."""
    keys = {key, *circumstances()[key].implies}
    return any(duty.adverse and not keys.isdisjoint(duty.when) for duty in all_duties())


def implied(findings: Iterable[Finding]) -> set[str]:
    return {key for finding in findings for key in (finding.key, *circumstances()[finding.key].implies)}


def duties_for(findings: Iterable[Finding]) -> list[Duty]:
    keys = implied(findings)
    return [duty for duty in all_duties() if duty.applies(keys)]


@lru_cache(maxsize=8192)
def stems(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def _entries(kind: str) -> list[dict[str, Any]]:
    return [entry for subject in SUBJECTS_BY_URGENCY for entry in _read(subject)[kind]]


@cache
def _urdu() -> dict[str, str]:
    """Each spelling with its meaning, which is empty for a word of grammar."""
    meanings = {"": _read("urdu")["grammar"], **_read("urdu")["words"]}
    return {word: meaning for meaning, spellings in meanings.items() for word in spellings.split()}


@cache
def _read(subject: str) -> dict[str, Any]:
    return tomllib.loads((RULES / f"{subject}.toml").read_text(encoding="utf-8"))
