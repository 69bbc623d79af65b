"""A document as a run of blocks, so that Markdown and PDF say the same things. And a risk report as one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from trustguard.reports.results import DISCLAIMER, SUMMARY_LABEL, Citation, Claim, Finding, Report, Score

TITLE = "Risk report"
SIMULATED = "Scored by a model trained on simulated data."


@dataclass(frozen=True)
class Heading:
    text: str
    minor: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""
    """Bold words before the text."""
    small: bool = False


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[str]]
    widths: Sequence[int] = (28, 72)
    """The columns' shares of the page."""
    header: Sequence[str] = ()
    """Repeated on each page. A table without one is a list of labels and their values."""
    right: Sequence[int] = ()
    """The columns that hold figures, counted from 0."""


@dataclass(frozen=True)
class Chart:
    """Lines or bars over the same labels. Markdown shows it as a table."""

    title: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[float | None]]
    bars: bool = False
    number_format: str = ",.6g"


@dataclass(frozen=True)
class CitedDuty:
    text: str
    citation: Citation


Block = Heading | Paragraph | Table | Chart | CitedDuty | Score
"""A Score stands for its waterfall."""


@dataclass(frozen=True)
class Document:
    """What `formats.document_bytes` writes. Every text in it is shown as it is, and nothing is masked."""

    title: str
    blocks: Sequence[Block]
    created_at: datetime
    marking: str = ""
    """One line of warning at the top of every page."""


def report_document(report: Report) -> Document:
    return Document(TITLE, list(outline(report)), report.created_at, report.marking)


def outline(report: Report) -> Iterator[Block]:
    if report.subject:
        yield Paragraph(report.subject, "About:")
    yield Heading("Summary")
    yield Paragraph(report.summary)
    simulated = [SIMULATED] if report.score and report.score.simulated else []
    yield from (Paragraph(notice, "Note:") for notice in (*simulated, *report.notices))
    if report.steps:
        yield Heading("Next steps")
        yield Table(
            [step_row(report, step) for step in report.steps], (48, 25, 27), ("Step", "Deadline", "Basis")
        )
    if report.note:
        yield Heading("The analyst's note")
        yield from map(Paragraph, report.note.split("\n\n"))
    if report.findings:
        yield Heading("Patterns and circumstances")
        yield Table([(finding.label, support(finding)) for finding in report.findings], (28, 72))
    for title, read in (
        ("Suggested by the note, not confirmed", report.suggested),
        ("Cleared by the analyst", report.cleared),
    ):
        if read:
            yield Heading(title)
            yield Table([(finding.label, finding.evidence) for finding in read])
    if report.facts:
        yield Heading("The edited transaction" if report.what_if else "The transaction")
        yield Table([(fact.label, fact.value) for fact in report.facts], (28, 72))
    if report.score:
        yield from _score(report.score)
    if report.duties:
        yield Heading("Duties that apply")
        yield from (CitedDuty(duty.text, cited) for duty in report.duties if (cited := report.cited(duty)))
    yield Heading("About this report")
    yield Table(provenance(report), (28, 72))
    yield Paragraph(DISCLAIMER, small=True)


def step_row(report: Report, step: Claim) -> tuple[str, str, str]:
    cited = report.cited(step)
    basis = (
        f"[{cited.number}] {cited.title}, {cited.provision}" if cited else "Good practice; cites no provision"
    )
    return step.text, step.deadline or "–", basis


def support(finding: Finding) -> str:
    source = finding.source.capitalize()
    return f"{source}: {finding.evidence}" if finding.evidence else source


def provenance(report: Report) -> list[tuple[str, str]]:
    failures = "; ".join(dict.fromkeys(f"a {item.part}, because {item.reason}" for item in report.dropped))
    editions = [
        (
            held.title,
            f"{held.edition or 'Undated'}: {held.document if held.official else SUMMARY_LABEL.lower()}",
        )
        for held in report.editions
    ]
    return [
        ("Written", f"{report.created_at:%Y-%m-%d %H:%M} UTC"),
        *([("Model version", report.score.model_version)] if report.score else []),
        ("Writer", report.writer),
        ("Dropped by the checker", f"{len(report.dropped)} ({failures})" if failures else "0"),
        *editions,
    ]


def _score(score: Score) -> Iterator[Block]:
    yield Heading("Score and reasons")
    if score.verdict and score.verdict.raised_by:
        yield Paragraph(
            f"Raised by: {score.verdict.raised_by}. The model's own view follows.",
            f"{score.verdict.action.capitalize()}.",
        )
    yield Paragraph(
        f"The {score.score_kind.noun} is {score.score_kind.spelt(score.probability)}. "
        f"Alerts start at {score.score_kind.spelt(score.threshold)}.",
        f"{score.tier} risk.",
    )
    for lead, facts in (
        ("Raises the risk:", score.reasons),
        ("Lowers the risk:", score.reassurances),
        ("Check the values:", score.problems),
    ):
        if facts:
            yield Paragraph(f"{'; '.join(facts)}.", lead)
    yield score
