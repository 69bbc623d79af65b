"""The whole of a case as one document, for an auditor."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.data.display import money
from trustguard.data.masking import masked, masked_text, masked_values
from trustguard.desk import attachments, cases, casework, strs, tables
from trustguard.desk.attachments import Attachment
from trustguard.desk.case_transactions import CaseTransaction, transactions_in
from trustguard.desk.cases import Alert, Case, Event
from trustguard.desk.complaints import described
from trustguard.desk.deadlines import clocks
from trustguard.desk.details import Details
from trustguard.desk.policy import Policy
from trustguard.desk.str_draft import MARKING as STR_MARKING
from trustguard.features.entity_names import EntityKind
from trustguard.reports.formats import document_bytes
from trustguard.reports.outline import SIMULATED, Block, CitedDuty, Document, Heading, Paragraph, Table
from trustguard.reports.results import DISCLAIMER, MARKING, Report
from trustguard.reports.rulebook import circumstances
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.cases import explanation_of, model_of, report_on
from trustguard.services.desk.details import details_of
from trustguard.services.desk.queue import desk_policy
from trustguard.services.desk.strs import recommendation, require_officer
from trustguard.workspace.database import now

MAX_FRESH_REPORTS = 10
"""A decided transaction has its report already. One is written for so many of the largest undecided ones."""
WITHOUT_STR = (
    "This copy leaves out whether an STR was considered. A compliance officer can make one that says."
)
_REPORT = TypeAdapter(Report)


def export_case(context: Context, number: int, *, with_str: bool = False, suffix: str = ".pdf") -> bytes:
    """Card numbers and CNICs are masked. The audit log keeps the file's SHA-256."""
    context.require(Clearance.ANALYST)
    if with_str:
        require_officer(context)
    decided = tables.decisions.join(tables.alerts)
    with context.workspace.reading() as connection:
        case, history = cases.get(connection, number), cases.history(connection, number)[::-1]
        files = attachments.listed(connection, tables.attachments.c.case_number == number)
        decisions = connection.execute(
            sa.select(*tables.decisions.c["alert_number", "outcome", "actor", "at", "report"])
            .select_from(decided)
            .where(tables.alerts.c.case_number == number)
            .order_by(tables.decisions.c.number)
        ).all()
    policy, transactions = desk_policy(context), transactions_in(context.workspace, number)
    if not with_str:
        case = replace(case, str_recommended_by=None, str_approved_by=None)
        history = [event for event in history if event.action not in strs.EVENTS]
    reports = _reports(context, case, transactions, {row.alert_number: row.report for row in decisions})
    about = [
        f"Made by {context.actor.name} on {policy.shown(now())}.",
        "Transactions' times are as their source gave them.",
        *([] if with_str else [WITHOUT_STR]),
        *([SIMULATED] if any(each.schema.simulated for each in transactions) else []),
    ]
    blocks: list[Block] = [
        Paragraph(" ".join(about), small=True),
        Table(_summary(case, details_of(context, transactions[-1].alert), policy)),
        *_complaint(case, policy),
        *(_str(context, case, policy) if with_str else ()),
        *_transactions(context, transactions, reports),
        *_decisions(decisions, policy),
        *_history(history, policy),
    ]
    # Hashes are not masked, since a run of digits in one could be taken for a card number.
    blocks = [*masked_values(blocks), *_attachments(files, policy), *masked_values(list(_duties(reports)))]
    document = Document(f"Case file: {case.title}", blocks, now(), STR_MARKING if with_str else MARKING)
    content = document_bytes(document, suffix)
    details = {"with_str": with_str, "sha256": hashlib.sha256(content).hexdigest()}
    with context.changing(Clearance.ANALYST, "case file exported", case.title, **details):
        return content


def in_words(event: Event) -> str:
    """Its text, with the names of circumstances where the history holds their keys."""
    if event.action not in (casework.CONFIRMED, casework.CLEARED, casework.STATED):
        return event.text
    return _labels(event.text.split(", "))


def _labels(keys: Sequence[str]) -> str:
    known = circumstances()
    return "; ".join(known[key].label if key in known else key for key in keys)


def _reports(
    context: Context, case: Case, transactions: Sequence[CaseTransaction], stored: dict[int, object]
) -> dict[int, Report]:
    largest = [each.alert for each in sorted(transactions, key=lambda each: -each.size)]
    undecided = [alert for alert in largest if not (alert.outcome or alert.withdrawn_at)]
    reports = {a.number: _REPORT.validate_python(stored[a.number]) for a in largest if a.outcome}
    return reports | {a.number: report_on(context, case, a) for a in undecided[:MAX_FRESH_REPORTS]}


def _summary(case: Case, holder: Details, policy: Policy) -> list[tuple[str, str]]:
    lines = {
        "Account": case.account and masked(case.account),
        "Held by": " ".join(dict.fromkeys(holder.of_customer(EntityKind.NAME))),
        "Product": case.product,
        "Status": f"Closed as {case.outcome}" if case.outcome else case.state.capitalize(),
        "Opened": policy.shown(case.opened_at),
        "Closed": case.closed_at and policy.shown(case.closed_at),
        "Assignee": case.assignee,
        "Transactions": f"{case.alerts:,}",
        "Amount": case.amount and money(case.amount, case.currency),
        "Facts stated": _labels(case.facts),
    }
    return [(label, str(text)) for label, text in lines.items() if text]


def _complaint(case: Case, policy: Policy) -> Iterator[Block]:
    if not case.notice_on:
        return
    facts = described(case.complaint, case.notice_on, policy, case.currency)
    if case.determined_on:
        facts["Finding"] = (
            f"{'An' if case.error_found else 'No'} error, on {policy.shown(case.determined_on)}"
        )
    yield from (Heading("The complaint"), Table(list(facts.items())))
    rows = [
        (
            clock.duty,
            policy.shown(clock.due),
            f"{policy.shown(clock.met_at)}{', late' if clock.met_late else ''}"
            if clock.met_at
            else "Not recorded",
            clock.basis,
        )
        for clock in clocks(case, policy)
    ]
    if rows:
        yield Table(rows, (31, 23, 25, 21), ("Clock", "Due", "Done", "Basis"))
        yield Paragraph("Dates follow the desk's calendar and periods as they are set today.", small=True)


def _str(context: Context, case: Case, policy: Policy) -> Iterator[Block]:
    yield Heading("Suspicious transaction report")
    if case.str_recommended_by:
        record = recommendation(context, case)
        yield Table([*record.described(policy).items(), ("Grounds", record.grounds)])
    else:
        yield Paragraph("None stands recommended.")


def _transactions(
    context: Context, transactions: Sequence[CaseTransaction], reports: dict[int, Report]
) -> Iterator[Block]:
    def score(alert: Alert) -> str:
        return f"{model_of(context, alert).score_kind.shown(alert.probability)}\n{alert.model_version}"

    def reasons(alert: Alert) -> str:
        report = reports.get(alert.number)
        if report and report.score:
            return "; ".join(report.score.reasons)
        if alert.raised_by and not alert.by_model:
            return "None: the model did not raise it"
        # A headline holds the model's reasons, unless a rule or an analyst raised the alert.
        if alert.by_model and alert.headline and not alert.raised_by:
            return alert.headline
        return "; ".join(explanation_of(context, alert).reasons)

    yield Heading("Transactions")
    yield Table(
        [
            (
                str(each.alert.number),
                each.time,
                each.alert.transaction_id or "",
                each.event,
                "" if each.alert.amount is None else money(each.alert.amount, each.alert.currency),
                masked(each.alert.counterparty or ""),
                "Withdrawn" if each.alert.withdrawn_at else (each.alert.outcome or "").capitalize(),
            )
            for each in transactions
        ],
        (7, 17, 16, 14, 14, 21, 12),
        ("Alert", "Time", "Transaction id", "Event", "Amount", "Counterparty", "Decision"),
        right=[4],
    )
    yield Heading("Why each was raised")
    yield Table(
        [
            (
                str(alert.number),
                score(alert),
                "; ".join(filter(None, ["The model" if alert.by_model else "", alert.raised_by]))
                or "An analyst",
                reasons(alert),
            )
            for alert in (each.alert for each in transactions)
        ],
        (7, 17, 18, 58),
        ("Alert", "Score, model", "Raised by", "The model's reasons"),
    )


def _decisions(decisions: Sequence[sa.Row], policy: Policy) -> Iterator[Block]:
    """Those that one person made at one moment share a line."""
    together: dict[tuple[str, str, str], list[str]] = {}
    for row in decisions:
        key = (policy.shown(row.at), row.actor, row.outcome.capitalize())
        together.setdefault(key, []).append(str(row.alert_number))
    if together:
        rows = [(*key, ", ".join(numbers)) for key, numbers in together.items()]
        yield from (
            Heading("Decisions"),
            Table(rows, (24, 26, 14, 36), ("When", "Who", "Decision", "Alerts")),
        )


def _history(history: Sequence[Event], policy: Policy) -> Iterator[Block]:
    rows = [(policy.shown(event.at), f"{event.actor} {event.action}", in_words(event)) for event in history]
    if rows:
        yield from (
            Heading("Notes and history"),
            Table(rows, (24, 28, 48), ("When", "Step", "Note or reason")),
        )


def _attachments(files: Sequence[Attachment], policy: Policy) -> Iterator[Block]:
    if files:
        yield Heading("Attachments")
    for file in files:
        added = f"{file.size:,} bytes, attached by {file.added_by} on {policy.shown(file.added_at)}"
        removed = (
            f". Removed by {file.removed_by} on {policy.shown(file.removed_at)}" if file.removed_at else ""
        )
        yield Table([(masked_text(file.name), f"{added}{removed}\nSHA-256 {file.sha256}")], (22, 78))


def _duties(reports: dict[int, Report]) -> Iterator[Block]:
    cited = {
        (citation.name, duty.text): citation
        for report in reports.values()
        for duty in report.duties
        if (citation := report.cited(duty))
    }
    if cited:
        yield Heading("Duties cited")
        yield Paragraph(
            "From the report on which each transaction was decided, and from today's report on the "
            f"undecided ones, of which the {MAX_FRESH_REPORTS} largest are read. {DISCLAIMER}",
            small=True,
        )
    for number, ((_, text), citation) in enumerate(cited.items(), start=1):
        yield CitedDuty(text, replace(citation, number=number))
