"""From a case to a checked report: findings, duties, provisions, a writer, the checker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from trustguard.data.masking import masked_values
from trustguard.progress import Progress, silent
from trustguard.reports.checker import check
from trustguard.reports.facts import score_of, score_words, subject_line, transaction_facts
from trustguard.reports.findings import ReportRequest, assess
from trustguard.reports.limits import REPORTED_CASH_THRESHOLD, WALLET_CAPS, CashThreshold, cash_unchecked
from trustguard.reports.llm import LlmWriter, WriterFailed
from trustguard.reports.llm_notes import second_opinion
from trustguard.reports.notes import read_notes
from trustguard.reports.passages import further_passages, uncatalogued
from trustguard.reports.payment import ScoredTransaction
from trustguard.reports.results import (
    MARKING,
    WHAT_IF,
    CitedEdition,
    Fact,
    Finding,
    Report,
    ReportText,
    Source,
)
from trustguard.reports.rulebook import duties_for, implied
from trustguard.reports.writer import IF_CONFIRMED, write
from trustguard.retrieval.library import Library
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
    llm_reads_notes: bool = False,
    progress: Progress = silent,
) -> Report:
    """The models load only for a note to read, or for documents outside the catalogue."""
    explanation, note = request.explanation, "\n\n".join(request.masked_notes)
    reading = read_notes(request.masked_notes, progress)
    if note and llm and llm_reads_notes:
        progress("Waiting for the language model")
        reading = second_opinion(llm, note, reading)
    assessed = assess(request, reading, cash_threshold)
    findings, certain = assessed.findings, duties_for(assessed.findings)
    owed = [*certain, *(duty for duty in duties_for([*findings, *assessed.likely]) if duty not in certain)]
    resolved = [(duty, library.provision(*duty.cites)) for duty in owed]
    duties = [(duty, provision) for duty, provision in resolved if provision and duty in certain]
    conditional = [(duty, provision) for duty, provision in resolved if provision and duty not in certain]
    notices = [
        f"{' '.join(duty.cites)} applies, but is not in the library."
        for duty, provision in resolved
        if not provision and duty in certain
    ]
    notices += reading.notices
    if request.note.strip() and not (reading.mentions or reading.routine or findings):
        notices.append(NOTHING_READ)

    passages = further_passages(library, findings, reading, progress)
    provisions = [provision for _, provision in (*duties, *conditional, *passages)]
    facts = transaction_facts(explanation, request.edited_from) if explanation else ()
    known = _known(explanation, facts, findings)
    payment, keys = explanation and ScoredTransaction(explanation), implied([*findings, *assessed.likely])
    unchecked = cash_unchecked(payment, cash_threshold) if payment and "large-cash" not in keys else ""
    if payment and unchecked and payment.in_rupees and payment.amount >= REPORTED_CASH_THRESHOLD:
        keys.add("large-cash")
    notices += [document.notice for document in library.lacking(note, keys, by_topic=note.endswith("?"))]
    text = write(
        explanation,
        findings,
        duties,
        passages,
        unchecked,
        suggested=assessed.suggested,
        conditional=conditional,
    )
    draft, dropped = check(text, provisions, known)

    writer = DETERMINISTIC
    if llm:
        progress("Waiting for the language model")
        try:
            reworded, rejected = check(llm.rewrite(_settled(draft), explanation, findings), provisions, known)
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
        score=score_of(explanation) if explanation else None,
        subject=subject_line(explanation, request.edited_from) if explanation else "",
        what_if=bool(request.edited_from),
        marking=f"{WHAT_IF} {MARKING}" if request.edited_from else MARKING,
        suggested=assessed.suggested,
        cleared=assessed.cleared,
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


def _settled(draft: ReportText) -> ReportText:
    """The part that a language model may reword: none that waits for the analyst's confirmation."""
    duties = tuple(claim for claim in draft.duties if not claim.text.startswith(IF_CONFIRMED))
    cited = {claim.citation for claim in duties}
    return replace(draft, duties=duties, citations=tuple(c for c in draft.citations if c.number in cited))


def _merged(plain: ReportText, reworded: ReportText) -> ReportText:
    """No duty is lost because the model left it out or had its words dropped."""
    settled = {claim.citation for claim in _settled(plain).duties}
    wording = {
        claim.citation: claim
        for claim in reversed(reworded.duties)
        if claim.text and claim.citation in settled
    }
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
