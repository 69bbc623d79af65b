"""Answering a question about a case from its record, with the provisions that its duties rest on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from trustguard.data.display import money
from trustguard.data.masking import masked, masked_values
from trustguard.desk import complaints
from trustguard.desk.case_transactions import CaseTransaction, transactions_in
from trustguard.desk.cases import Alert
from trustguard.desk.casework import NOTED
from trustguard.desk.policy import Policy
from trustguard.features.entity_names import EntityKind
from trustguard.reports.answers.answering import asked, citing, from_library, is_among, not_reworded, reworded
from trustguard.reports.answers.results import Answer
from trustguard.reports.answers.selection import best_excerpts
from trustguard.reports.answers.topics import LIBRARY, topic_of
from trustguard.reports.outline import support
from trustguard.reports.results import Report
from trustguard.retrieval.library import Library
from trustguard.services.context import Clearance, Context
from trustguard.services.desk import cases, strs
from trustguard.services.desk.attachments import attachments_of
from trustguard.services.desk.cases import CaseFile
from trustguard.services.desk.details import details_of
from trustguard.services.desk.queue import desk_policy
from trustguard.services.regulations.library import library
from trustguard.services.regulations.reports import llm_writer, wants_llm
from trustguard.workspace.database import now

MAX_STEPS, MAX_LISTED = 5, 8
_EFT_ACT, _AML_ACT = "eft-act", "aml-act"
_GENERAL_RULE = "The case's report does not cite this rule. Check that it covers this kind of payment."
_NO_DISPUTE = "No dispute is recorded in this case, so no clock is running."
_OF_AN_STR = re.compile(r"(?i)\b(STRs?|SARs?|FMU|goAML|suspici\w+|tip\w*[ -]off|financial monitoring)\b")


@dataclass(frozen=True)
class _Record:
    file: CaseFile
    alert: Alert
    report: Report
    policy: Policy
    context: Context


@dataclass(frozen=True)
class _Reply:
    sentences: Sequence[str]
    cites: Sequence[tuple[str, str]] = ()
    """Each a document's key and a provision's number."""


def ask_about_case(
    context: Context,
    number: int,
    question: str,
    earlier: Sequence[str] = (),
    *,
    alert: Alert | None = None,
    llm: bool | None = None,
) -> Answer:
    """`alert` is the transaction that is meant, by default the one with the largest expected loss.

    A language model words only the provisions. It gets nothing of the case but the names of its findings.
    """
    context.require(Clearance.ANALYST)
    start, file, held = asked(question, earlier), cases.open_file(context, number), library(context)
    alert = alert or file.alerts[0]
    report = cases.report_on(context, file.case, alert)
    # A follow-up may turn to another part of the record: "and why was it flagged?"
    topic = LIBRARY if held.lacking(start.read_as, by_topic=False) else topic_of(start.question)
    if topic == LIBRARY:
        answer = _from_the_rules(start, held, report)
    else:
        reply = _TOPICS[topic](_Record(file, alert, report, desk_policy(context), context))
        answer = _from_record(replace(start, read_as=start.question, follows=""), held, reply)
    if topic in ("clocks", "steps"):
        keys = [each.key for each in report.findings if topic == "steps" or each.key == "disputed"]
        answer = replace(answer, missing=tuple(held.lacking(start.question, keys)))
    if not answer.excerpts or not wants_llm(context, llm):
        return answer
    # Even asking about an STR in a case could disclose one (AML Act, section 34).
    if _OF_AN_STR.search(f"{answer.read_as} {answer.text}"):
        return not_reworded(answer, "nothing about a case's STR leaves this machine")
    findings = [f.label for f in report.findings if not _OF_AN_STR.search(f"{f.key} {f.label}")]
    writer = llm_writer(context, llm, "an answer")
    return reworded(answer, writer, findings) if writer else answer


def _from_the_rules(start: Answer, held: Library, report: Report) -> Answer:
    cited = list(filter(None, (held.provision(c.document, c.provision) for c in report.citations)))
    answer = from_library(start, held, applying=cited)
    if all(is_among(excerpt.whole, cited) for excerpt in answer.excerpts):
        return answer
    return replace(answer, notices=(_GENERAL_RULE,))


def _from_record(start: Answer, held: Library, reply: _Reply) -> Answer:
    provisions = filter(None, (held.provision(*place) for place in dict.fromkeys(reply.cites)))
    excerpts = [best_excerpts(held, start.question, [provision])[0] for provision in provisions]
    return citing(replace(start, facts=masked_values(tuple(reply.sentences))), held, excerpts)


def _clocks(record: _Record) -> _Reply:
    case, running = record.file.case, record.file.deadlines
    if case.notice_on is None:
        return _Reply([_NO_DISPUTE], [(_EFT_ACT, "section 36(2)")])
    owed = [
        f"{d.duty} by {record.policy.shown(d.due)} ({d.basis}).{' This is overdue.' if d.at < now() else ''}"
        for d in running
    ]
    if case.by_cheque:
        owed.append("The EFT Act does not cover cheques, so its clocks do not run.")
    if refunded_on := case.complaint.refunded_on:
        owed.append(f"The customer was refunded on {record.policy.shown(refunded_on)}.")
    notice = f"The customer's notice came on {record.policy.shown(case.notice_on)}."
    cites = [(_EFT_ACT, deadline.provision) for deadline in running if deadline.provision]
    return _Reply([*(owed or ["No clock is still running."]), notice], cites)


def _complaint(record: _Record) -> _Reply:
    case = record.file.case
    if case.notice_on is None:
        return _Reply([_NO_DISPUTE])
    known = complaints.described(case.complaint, case.notice_on, record.policy, case.currency)
    return _Reply([*(f"{label}: {value}." for label, value in known.items()), "Nothing else is recorded."])


def _str(record: _Record) -> _Reply:
    """The stage, as far as the asker may know it. The grounds and the draft stay out."""
    case = record.file.case
    if not case.str_recommended_by:
        stage = "No STR has been recommended in this case."
    elif case.awaits_approval:
        stage = "An STR has been recommended in this case, and awaits approval."
    elif not strs.is_officer(record.context):
        stage = "An STR has been approved in this case. Only compliance officers see whether it was filed."
    elif filed_on := strs.recommendation(record.context, case).filed_on:
        stage = f"An STR in this case is recorded as filed on {record.policy.shown(filed_on)}."
    else:
        stage = "An STR has been approved in this case, and no filing is recorded."
    test = (
        "One must be filed promptly if you know, suspect or have reason to suspect one of the grounds in "
        "section 7(1). No amount or score decides that."
    )
    sentences = [stage, test, *_findings(record).sentences[:1], "Never tell the customer."]
    return _Reply(sentences, [(_AML_ACT, "section 7(1)")])


def _reasons(record: _Record) -> _Reply:
    score, raised_by = record.report.score, record.alert.raised_by
    sentences = [f"Raised by: {raised_by}."] if raised_by else []
    if score:
        kind = score.score_kind
        sentences.append(f"The model puts the {kind.noun} at {kind.spelt(score.probability)}.")
        sentences += [f"{reason[:1].upper()}{reason[1:].rstrip('.')}." for reason in score.reasons]
    return _Reply([*sentences, "A score is a reason to look, not a finding."])


def _findings(record: _Record) -> _Reply:
    found = record.report.findings
    if not found:
        return _Reply(["The case has no finding so far."])
    shown = [f"{support(finding).rstrip('.')}." for finding in found if finding.evidence]
    return _Reply([f"Findings so far: {'; '.join(finding.label for finding in found)}.", *shown])


def _steps(record: _Record) -> _Reply:
    report = record.report
    steps, rest = report.steps[:MAX_STEPS], len(report.steps) - MAX_STEPS
    sentences = [f"{step.text} ({step.deadline})" if step.deadline else step.text for step in steps]
    more = [f"The risk report has {rest} more."] if rest > 0 else []
    cites = [(cited.document, cited.provision) for cited in map(report.cited, steps) if cited]
    complaint = record.file.case.complaint
    done = {"the channels were blocked": complaint.blocked_at, "a dispute was raised": complaint.raised_at}
    more += [f"Already done: {what} on {record.policy.shown(at)}." for what, at in done.items() if at]
    return _Reply([*sentences, *more] or ["No duty beyond routine monitoring was identified."], cites)


def _summary(record: _Record) -> _Reply:
    case = record.file.case
    standing = f"closed as {case.outcome}" if case.closed and case.outcome else str(case.state)
    holder = f"assigned to {case.assignee}" if case.assignee else "not assigned"
    transactions = f"{case.alerts:,} {'transaction' if case.alerts == 1 else 'transactions'}"
    worth = f" of {money(case.amount, case.currency)} in all" if case.amount else ""
    opened = f"It was opened on {record.policy.shown(case.opened_at)}, and has {transactions}{worth}."
    return _Reply([f"{case.title} is {standing} and {holder}.", opened, *_findings(record).sentences[:1]])


def _transactions(record: _Record) -> _Reply:
    def told(each: CaseTransaction) -> str:
        alert = each.alert
        party = alert.counterparty and f"{'from' if each.incoming else 'to'} {masked(alert.counterparty)}"
        amount = "" if alert.amount is None else money(each.size, alert.currency)
        return f"{' · '.join(filter(None, (each.time, each.event, amount, party))) or each.name}."

    case = record.file.case
    listed = [e for e in transactions_in(record.context.workspace, case.number) if not e.alert.withdrawn_at]
    total = [f"{money(case.amount, case.currency)} moved in this case."] if case.amount else []
    return _Reply([*total, *_some([told(each) for each in listed], "No transaction still counts.")])


def _customer(record: _Record) -> _Reply:
    name = " ".join(dict.fromkeys(details_of(record.context, record.alert).of_customer(EntityKind.NAME)))
    holder = f"The account is held by {name}." if name else "The data does not name the account's holder."
    return _Reply([holder, "The account's profile has its earlier transactions, cases and confirmed frauds."])


def _notes(record: _Record) -> _Reply:
    notes = [event for event in record.file.history if event.action == NOTED]
    lines = [f"{each.actor}, {record.policy.shown(each.at)}: {each.text}" for each in notes]
    return _Reply(_some(lines, "Nobody has written a note."))


def _attachments(record: _Record) -> _Reply:
    files = attachments_of(record.context, record.file.case.number)
    lines = [f"{each.name}, attached by {each.added_by}." for each in files]
    return _Reply(_some(lines, "Nothing is attached."))


def _some(lines: Sequence[str], otherwise: str) -> list[str]:
    more = [f"There are {len(lines) - MAX_LISTED:,} more."] if len(lines) > MAX_LISTED else []
    return [*lines[:MAX_LISTED], *more] or [otherwise]


_TOPICS: dict[str, Callable[[_Record], _Reply]] = {
    "clocks": _clocks,
    "complaint": _complaint,
    "str": _str,
    "reasons": _reasons,
    "findings": _findings,
    "steps": _steps,
    "summary": _summary,
    "transactions": _transactions,
    "customer": _customer,
    "notes": _notes,
    "attachments": _attachments,
}
