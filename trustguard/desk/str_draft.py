"""The draft of a suspicious transaction report. It holds only the case's facts, and masks nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from trustguard.data.display import moment, money, readable
from trustguard.data.schema import Schema
from trustguard.desk.case_transactions import CaseTransaction
from trustguard.desk.cases import Case
from trustguard.desk.complaints import KINDS
from trustguard.desk.details import Detail, Details
from trustguard.desk.policy import Policy
from trustguard.features.entity_names import EntityKind
from trustguard.reports.outline import Block, Heading, Paragraph, Table
from trustguard.reports.results import Report, Source
from trustguard.reports.rulebook import circumstances

MARKING = "Confidential. Disclosing that a transaction has been reported is an offence (AML Act, section 34)."
NOT_A_FILING = (
    "A draft to enter in the FMU's own system. TrustGuard files nothing, and this is not a goAML file. "
    "The account holder may be the victim, not the suspect."
)
ACCOUNT_COLUMNS = ("Account", "Part", "Transactions", "Settled amount", "Details")
TRANSACTION_COLUMNS = ("Time", "Transaction id", "Event", "Amount", "Counterparty", "Decision")
_MODEL = "The model's reasons"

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
    reports: Sequence[tuple[CaseTransaction, Report]],
    policy: Policy,
) -> StrDraft:
    """`details` are those of one transaction with each counterparty, the largest first."""
    holder = next(iter(details.values()), Details())
    indicators = _indicators(case, transactions, reports)
    paragraphs = [
        " ".join(_activity(case, holder, transactions)),
        " ".join(f"{label}: {text}." for label, text in indicators if label != _MODEL),
        " ".join(_complaint(case, policy)),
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


def _indicators(
    case: Case, transactions: Sequence[CaseTransaction], reports: Sequence[tuple[CaseTransaction, Report]]
) -> Rows:
    """What the data shows is only a sign. The suspicion and the dispute are told in the narrative itself."""
    known, found = circumstances(), dict[str, str]()
    for transaction, report in reports:
        for finding in report.findings:
            if (
                finding.source is Source.DATA
                and finding.key != "unusual"
                and not known[finding.key].background
            ):
                label = f"Sign of {finding.label[:1].lower()}{finding.label[1:]}"
                found.setdefault(label, f"{finding.evidence.rstrip('.')} ({transaction.name})")
    stated = [
        known[fact].label for fact in case.facts if fact in known and fact not in ("suspicion", "disputed")
    ]
    rules = dict.fromkeys(name for each in transactions for name in (each.alert.raised_by or "").split("; "))
    found |= {
        "Stated by the analyst": "; ".join(stated),
        "Raised by rules or lists": "; ".join(filter(None, rules)),
    }
    for transaction, report in reports:
        if transaction.alert.by_model and report.score and report.score.reasons:
            found.setdefault(_MODEL, f"{'; '.join(report.score.reasons)} ({transaction.name})")
    return [[label, text] for label, text in found.items() if text]


def _activity(case: Case, holder: Details, transactions: Sequence[CaseTransaction]) -> Iterator[str]:
    def counted(some: Sequence[CaseTransaction]) -> str:
        total = _total(some)
        return (f"{total} in " if total else "") + f"{len(some):,} transaction{'' if len(some) == 1 else 's'}"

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
        (
            "Declined or reversed, so that no money moved:",
            [each for each in transactions if not each.settled],
        ),
    ):
        if some:
            yield f"{verb} {counted(some)}."
    largest = max(transactions, key=lambda each: (each.settled, each.size))
    if largest.settled and largest.size and largest.alert.counterparty:
        which = "It" if len(transactions) == 1 else f"The largest, {_total([largest])},"
        yield f"{which} {'came from' if largest.incoming else 'went to'} {largest.alert.counterparty}."
    yield "Only the transactions in this case are counted, not all of the account's."


def _complaint(case: Case, policy: Policy) -> Iterator[str]:
    if not case.notice_on:
        return
    told = case.complaint
    about = ", ".join(
        filter(None, [told.number and f"complaint {told.number}", told.kind and KINDS[told.kind]])
    )
    when = policy.shown(told.notice_at or case.notice_on)
    yield f"The customer complained on {when}{about and f' ({about})'}."
    if told.blocked_at:
        yield f"These channels were blocked on {policy.shown(told.blocked_at)}: {', '.join(told.channels)}."
    if told.raised_at:
        under = told.raised_reference and f", under reference {told.raised_reference}"
        yield f"A dispute was raised with the receiving bank on {policy.shown(told.raised_at)}{under}."
    for amount, what in ((told.refunded, "refunded"), (told.recovered, "recovered")):
        if amount:
            yield f"{money(amount, case.currency)} has been {what}."
