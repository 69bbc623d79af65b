"""A report and its parts. It is plain data, so that it can be stored as it was and shown in any format."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Self

from trustguard.data.score_kinds import ScoreKind
from trustguard.models.tiers import Tier
from trustguard.retrieval.provisions import Provision
from trustguard.scoring.verdicts import Verdict

MARKING = (
    "Internal. Do not share with the customer or outside the institution: "
    "that could tip off someone who may be reported."
)
DISCLAIMER = (
    "A score is a reason to look, not a finding of law. This report says which duties apply, in "
    "model-written words, and is not legal advice. Check that each edition is still in force."
)
WHAT_IF = "What-if: not a real payment."
AT_ONCE = "At once"
"""The only deadline that a step may have without a citation."""
SUMMARY_LABEL = "Model-written summary, not the official text"


class Source(StrEnum):
    DATA = "from the data"
    ANALYST = "stated by the analyst"
    NOTE = "read from the note"
    CONFIRMED = "read from the note and confirmed by the analyst"


@dataclass(frozen=True)
class Fact:
    label: str
    value: str


@dataclass(frozen=True)
class Finding:
    """A circumstance of the rulebook that holds in this case, and what shows it."""

    key: str
    label: str
    source: Source
    evidence: str = ""


@dataclass(frozen=True)
class ScoreEffect:
    """One bar of the waterfall."""

    label: str
    shown: str
    shap: float


@dataclass(frozen=True, kw_only=True)
class Score:
    probability: float
    tier: Tier
    alert: bool
    threshold: float
    model_version: str
    simulated: bool
    reasons: tuple[str, ...]
    reassurances: tuple[str, ...]
    problems: tuple[str, ...]
    base: float
    output: float
    scale: str
    effects: tuple[ScoreEffect, ...]
    score_kind: ScoreKind = ScoreKind.PROBABILITY
    verdict: Verdict | None = None
    """What the rules and lists made of it, where they were asked."""


@dataclass(frozen=True, kw_only=True)
class Citation:
    number: int
    document: str
    """The file's name."""
    title: str
    edition: str
    provision: str
    page: int
    place: str
    official: bool
    quote: str = ""
    """The official words. Empty where only the digest is present."""
    continues: bool = False
    """Whether the provision goes on after the quotation."""
    summary: str = ""
    """The digest's model-written words. Empty where the official text is present."""

    @classmethod
    def of(cls, number: int, provision: Provision, quote: str) -> Self:
        """`quote` is the provision's text, or its opening."""
        return cls(
            number=number,
            document=provision.document,
            title=provision.short_title,
            edition=provision.edition,
            provision=provision.provision,
            page=provision.page,
            place=provision.place,
            official=provision.official,
            quote=quote if provision.official else "",
            continues=provision.official and quote != provision.text,
            summary="" if provision.official else provision.text,
        )

    @property
    def quotation(self) -> str:
        return f"{self.quote} …" if self.continues else self.quote

    @property
    def name(self) -> str:
        edition = f" (edition of {self.edition})" if self.edition else ""
        return f"{self.title}{edition}, {self.place}"


@dataclass(frozen=True)
class Claim:
    """A duty or a next step. A step that cites nothing is good practice."""

    text: str
    citation: int | None = None
    deadline: str = ""


@dataclass(frozen=True, kw_only=True)
class ReportText:
    """What a writer hands to the checker."""

    summary: str
    duties: tuple[Claim, ...] = ()
    steps: tuple[Claim, ...] = ()
    citations: tuple[Citation, ...] = ()


@dataclass(frozen=True)
class Dropped:
    """Something that failed the checker. Its text is not kept, so nobody mistakes it for a finding."""

    part: str
    reason: str


@dataclass(frozen=True)
class CitedEdition:
    document: str
    title: str
    edition: str
    official: bool


@dataclass(frozen=True, kw_only=True)
class Report(ReportText):
    facts: tuple[Fact, ...]
    score: Score | None
    note: str
    findings: tuple[Finding, ...]
    """What the duties and steps follow from."""
    editions: tuple[CitedEdition, ...]
    writer: str
    dropped: tuple[Dropped, ...]
    notices: tuple[str, ...]
    created_at: datetime
    marking: str = MARKING
    subject: str = ""
    """The transaction that it is about, in one line."""
    what_if: bool = False
    """Whether the transaction was edited before it was scored."""
    suggested: tuple[Finding, ...] = ()
    """What the note may tell of. No step follows from it until the analyst confirms it."""
    cleared: tuple[Finding, ...] = ()
    """What was read from the note, and the analyst says is not so."""

    def cited(self, claim: Claim) -> Citation | None:
        return next((citation for citation in self.citations if citation.number == claim.citation), None)
