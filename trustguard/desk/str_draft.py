"""The draft of a suspicious transaction report. It holds only the case's facts, and masks nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from trustguard.data.display import moment, money, readable
from trustguard.data.schema import Schema
from trustguard.desk.case_transactions import CaseTransaction
from trustguard.desk.cases import Case
from trustguard.desk.complaints import described
from trustguard.desk.details import Detail, Details
from trustguard.desk.policy import Policy
from trustguard.features.entity_names import EntityKind
from trustguard.reports.outline import Block, Heading, Paragraph, Table
from trustguard.reports.results import Report
from trustguard.reports.rulebook import circumstances

MARKING = "Confidential. Disclosing that a transaction has been reported is an offence (AML Act, section 34)."
NOT_A_FILING = (
    "A draft to enter in the FMU's own system. TrustGuard files nothing, and this is not a goAML file. "
    "The account holder may be the victim, not the suspect."
)
ACCOUNT_COLUMNS = ("Account", "Part in the case", "Transactions", "Settled amount", "Known of it")
TRANSACTION_COLUMNS = ("Time", "Transaction id", "Event", "Amount", "Counterparty", "Decision")
MAX_REASONS = 6

Rows = list[list[str]]


@dataclass(frozen=True, kw_only=True)
class StrDraft:
    """Plain text, so that what was approved reads the same whatever is deleted or corrected later."""

    subject: Rows
    accounts: Rows
    transactions: Rows
    indicators: Rows
    narrative: str

    def blocks(self) -> Iterator[Block]:
        yield Heading("Account holder")
        yield (
            Table(self.subject) if self.subject else Paragraph("The data does not say who holds the account.")
        )
        yield Heading("Narrative")
        yield Paragraph(self.narrative)
        if self.indicators:
            yield from (Heading("Indicators"), Table(self.indicators))
        if self.accounts:
            yield Heading("Accounts")
            yield Table(self.accounts, (26, 13, 13, 17, 31), ACCOUNT_COLUMNS, right=[2, 3])
        yield Heading("Transactions")
        yield Table(self.transactions, (17, 17, 15, 15, 25, 11), TRANSACTION_COLUMNS, right=[3])


def draft_of(
    case: Case,
    grounds: str,
    transactions: Sequence[CaseTransaction],
    details: Mapping[str | None, Details],
    reports: Sequence[Report],
    policy: Policy,
) -> StrDraft:
    """`details` are those of one transaction with each counterparty, the largest first."""
    holder = next(iter(details.values()), Details())
    indicators = _indicators(transactions, reports)
    paragraphs = [
        " ".join(_activity(case, holder, transactions)),
        " ".join(f"{label}: {text}." for label, text in indicators),
        _complaint(case, policy),
        case.outcome and f"The case was closed as {case.outcome}.",
        grounds and f"Grounds for suspicion, in the analyst's words: {grounds}",
    ]
    return StrDraft(
        subject=_labelled(holder.customer),
        accounts=list(_accounts(case, transactions, details)),
        transactions=[
            [
                each.time,
                each.alert.transaction_id or "",
                each.event,
                "" if each.alert.amount is None else money(each.size, each.alert.currency),
                each.alert.counterparty or "",
                (each.alert.outcome or "").capitalize(),
            ]
            for each in transactions
        ],
        indicators=indicators,
        narrative="\n\n".join(filter(None, paragraphs)),
    )


def _labelled(details: Iterable[Detail]) -> Rows:
    def text(value: object) -> str:
        if isinstance(value, date):
            return moment(value, Schema(())).removesuffix(", 00:00")
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

    return [[readable(each.column), text(each.value)] for each in details]


def _total(transactions: Iterable[CaseTransaction]) -> str:
    """Currencies are never added to one another."""
    sums: dict[str | None, float] = defaultdict(float)
    for each in transactions:
        if each.alert.amount is not None:
            sums[each.alert.currency] += each.size
    return " and ".join(money(amount, currency) for currency, amount in sums.items())


def _accounts(
    case: Case, transactions: Sequence[CaseTransaction], details: Mapping[str | None, Details]
) -> Iterator[list[str]]:
    groups = defaultdict(list)
    for each in transactions:
        groups[case.account, "Holder's, money in" if each.incoming else "Holder's, money out"].append(each)
    for each in sorted(transactions, key=lambda each: -each.size):
        groups[each.alert.counterparty, "Payer" if each.incoming else "Payee"].append(each)
    for (account, part), own in groups.items():
        if account:
            known = _labelled(details[account].counterparty) if account in details else []
            others = "; ".join(f"{label}: {text}" for label, text in known if text != account)
            yield [account, part, f"{len(own):,}", _total(each for each in own if each.settled), others]


def _indicators(transactions: Sequence[CaseTransaction], reports: Sequence[Report]) -> Rows:
    # The suspicion and the dispute are told in the narrative itself.
    background = {key for key, entry in circumstances().items() if entry.background}
    found = {
        finding.label: finding.evidence or finding.source
        for report in reversed(reports)
        for finding in report.findings
        if finding.key not in {"suspicion", "disputed", *background}
    }
    rules = dict.fromkeys(name for each in transactions for name in (each.alert.raised_by or "").split("; "))
    scores = [report.score for report in reports if report.score and report.score.alert]
    found["Rules that fired"] = "; ".join(filter(None, rules))
    if scores:
        found["The model's reasons, on one transaction"] = "; ".join(scores[0].reasons[:MAX_REASONS])
    return [[label, text.rstrip(".")] for label, text in found.items() if text]


def _activity(case: Case, holder: Details, transactions: Sequence[CaseTransaction]) -> Iterator[str]:
    def counted(some: Sequence[CaseTransaction]) -> str:
        total = _total(some)
        return f"{len(some):,} transaction{'' if len(some) == 1 else 's'}" + (f" of {total}" if total else "")

    account = f"account {case.account}" if case.account else "an account that the data does not name"
    name, cnic = (
        " ".join(dict.fromkeys(holder.of_customer(kind))) for kind in (EntityKind.NAME, EntityKind.CNIC)
    )
    held = f", held by {name or 'a customer'}{f' (CNIC {cnic})' if cnic else ''}" if name or cnic else ""
    yield f"This report concerns {account}{held}."
    if not transactions:
        return
    if times := [each.time for each in transactions if each.time]:
        span = f"on {times[0]}" if times[0] == times[-1] else f"from {times[0]} to {times[-1]}"
        yield f"The activity took place {span}."
    for verb, some in (
        ("The account received", [each for each in transactions if each.settled and each.incoming]),
        ("The account paid out", [each for each in transactions if each.settled and not each.incoming]),
        ("No money moved in", [each for each in transactions if not each.settled]),
    ):
        if some:
            yield f"{verb} {counted(some)}{' in all' if len(some) > 1 and _total(some) else ''}."
    largest = max(transactions, key=lambda each: (each.settled, each.size))
    if largest.settled and largest.size and largest.alert.counterparty:
        which = "It" if len(transactions) == 1 else f"The largest, {_total([largest])},"
        yield f"{which} {'came from' if largest.incoming else 'went to'} {largest.alert.counterparty}."
    yield "Only the transactions in this case are counted, not all of the account's."


def _complaint(case: Case, policy: Policy) -> str:
    if not case.notice_on:
        return ""
    facts = described(case.complaint, case.notice_on, policy, case.currency)
    facts.pop("Not needed", None)
    return " ".join(["The customer complained.", *(f"{label}: {text}." for label, text in facts.items())])
