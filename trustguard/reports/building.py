"""From a case to a checked report: findings, duties, provisions, a writer, the checker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from trustguard.data.masking import masked_values
from trustguard.progress import Progress, silent
from trustguard.reports.checker import check
from trustguard.reports.facts import score_of, score_words, transaction_facts
from trustguard.reports.findings import ReportRequest, findings_of
from trustguard.reports.limits import REPORTED_CASH_THRESHOLD, WALLET_CAPS, CashThreshold, cash_unchecked
from trustguard.reports.llm import LlmWriter, WriterFailed
from trustguard.reports.notes import read_note
from trustguard.reports.passages import further_passages, uncatalogued
from trustguard.reports.payment import ScoredTransaction
from trustguard.reports.results import CitedEdition, Fact, Finding, Report, ReportText, Source
from trustguard.reports.rulebook import duties_for, implied
from trustguard.reports.writer import write
from trustguard.retrieval.library import Library
from trustguard.retrieval.search.encoders import encoders
from trustguard.scoring.results import Explanation

DETERMINISTIC = "deterministic"
NOTHING_READ = (
    "Nothing in the note was recognised as calling for a duty. If it describes a problem, name the problem "
    "plainly or state it as a fact."
)


def build_report(
    request: ReportRequest,
    library: Library,
    *,
    cash_threshold: CashThreshold | None = None,
    llm: LlmWriter | None = None,
    progress: Progress = silent,
) -> Report:
    """The search models load only for a note to read, or for documents outside the catalogue."""
    explanation, note = request.explanation, request.masked_note
    models = encoders(progress) if note else None
    reading = read_note(note, models.embed if models else None)
    findings = findings_of(request, reading, cash_threshold)
    resolved = [(duty, library.provision(*duty.cites)) for duty in duties_for(findings)]
    duties = [(duty, provision) for duty, provision in resolved if provision]
    notices = [
        f"{' '.join(duty.cites)} applies, but is not in the library." for duty, found in resolved if not found
    ]
    if note and not models:
        notices.append("The search models are not available, so the note was read by its keywords only.")
    if reading.unread and not duties_for(reading.findings):
        notices.append(NOTHING_READ)

    passages = further_passages(library, findings, reading, progress)
    provisions = [provision for _, provision in (*duties, *passages)]
    facts, score = (transaction_facts(explanation), score_of(explanation)) if explanation else ((), None)
    known = _known(explanation, facts, findings)
    payment, keys = explanation and ScoredTransaction(explanation), implied(findings)
    unchecked = cash_unchecked(payment, cash_threshold) if payment and "large-cash" not in keys else ""
    if payment and unchecked and payment.in_rupees and payment.amount >= REPORTED_CASH_THRESHOLD:
        keys.add("large-cash")
    notices += [document.notice for document in library.lacking(note, keys, by_topic=note.endswith("?"))]
    draft, dropped = check(write(explanation, findings, duties, passages, unchecked), provisions, known)

    writer = DETERMINISTIC
    if llm:
        progress("Waiting for the language model")
        try:
            reworded, rejected = check(llm.rewrite(draft, explanation, findings), provisions, known)
            draft, dropped, writer = _merged(draft, reworded), dropped + rejected, llm.model
            if unchecked not in draft.summary:
                notices.append(unchecked)
        except WriterFailed as failure:
            notices.append(
                f"The LLM writer was not used, because {failure}. This is the deterministic report."
            )
    report = Report(
        **vars(draft),
        facts=facts,
        score=score,
        note=note,
        findings=findings,
        editions=tuple(
            dict.fromkeys(CitedEdition(c.document, c.title, c.edition, c.official) for c in draft.citations)
        ),
        writer=writer,
        dropped=dropped,
        notices=(*notices, *_cautions(request, library, draft)),
        created_at=datetime.now(UTC).replace(microsecond=0),
    )
    return masked_values(report)


def _known(explanation: Explanation | None, facts: Sequence[Fact], findings: Sequence[Finding]) -> str:
    """The facts whose figures a writer may use."""
    lines = [fact.value for fact in facts]
    lines += [finding.evidence for finding in findings if finding.source is not Source.NOTE]
    if explanation:
        lines += [score_words(explanation), *(part.sentence for part in explanation.contributions)]
    return "; ".join(lines)


def _merged(plain: ReportText, reworded: ReportText) -> ReportText:
    """No duty is lost because the model left it out or had its words dropped."""
    wording = {claim.citation: claim for claim in reversed(reworded.duties) if claim.text}
    duties = tuple(wording.get(claim.citation, claim) for claim in plain.duties)
    return replace(plain, summary=reworded.summary or plain.summary, duties=duties)


def _cautions(request: ReportRequest, library: Library, draft: ReportText) -> Iterator[str]:
    if (
        request.explanation
        and request.level is not None
        and not ScoredTransaction(request.explanation).in_rupees
    ):
        currency = request.explanation.schema.currency or "an unknown currency"
        yield f"The amount is in {currency}, so it was not compared with the rupee limits on wallets."
    elif request.explanation and request.level is not None and WALLET_CAPS[request.level].year:
        yield f"Level {request.level}'s yearly limit was not checked: the totals reach back only 30 days."
    cited = {citation.document for citation in draft.citations}
    for known in (document for document in library.documents if document.key and document.name in cited):
        for other in (held for held in uncatalogued(library) if held.short_title == known.short_title):
            yield f"Duties cite {known.short_title} of {known.edition}. Check them against {other.name} too."
