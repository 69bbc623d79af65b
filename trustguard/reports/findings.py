"""What holds in a case: the fraud patterns in the data, the analyst's facts, and what the note says."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from trustguard.data.events import has_direction
from trustguard.data.inference.headers import spoken
from trustguard.data.masking import masked_text
from trustguard.data.schema import Role
from trustguard.errors import InputError
from trustguard.features.history import DAY
from trustguard.features.side_tables.wording import event_feature
from trustguard.reports import limits
from trustguard.reports.facts import score_words
from trustguard.reports.notes import Mention, NoteReading, Strength, strongest
from trustguard.reports.payment import ScoredTransaction
from trustguard.reports.results import Finding, Source
from trustguard.reports.rulebook import circumstances, implied, needs_confirmation
from trustguard.scoring.results import Explanation
from trustguard.scoring.words import shown

NEARLY_ALL = 0.9
LARGE_SHARE = 0.5
FAR_ABOVE_NORM = 3
MANY_SENDERS = 4
PASSED_ON = (0.7, 1.1)
JUST_UNDER = 0.9
SOON_AFTER_A_CHANGE = 2 * DAY

MAX_NOTE_LENGTH = 5_000
_DOUBTS = {"unusual", "suspicion", "disputed", "card-stolen"}
_MEANS_OF_ACCESS = re.compile(r"\b(?:e?sim|device|phone|mobile|e ?mail|password|pwd|[mt]?pin)\b")
_CHANGED = re.compile(r"\b(?:chang|swap|reset|replac|regist|reissu|updat|enrol|new\b|add|bind|ported)")


def patterns_in(payment: ScoredTransaction) -> list[Finding]:
    return [
        circumstances()[key].found(Source.DATA, evidence)
        for key, test in _TESTS.items()
        if (evidence := test(payment))
    ]


def _access_changed(payment: ScoredTransaction) -> str | None:
    """Read from the side tables' events, by the names of their kinds."""
    schema, changes = payment.explanation.schema, []
    for join in schema.joins:
        for column in (each for each in join.columns if each.event and not each.window):
            kind, since = spoken(column.event or ""), payment.number_in(column.name)
            recent = since is not None and since <= SOON_AFTER_A_CHANGE
            if recent and _MEANS_OF_ACCESS.search(kind) and _CHANGED.search(kind):
                feature = event_feature(join, column, schema)
                changes.append((since, feature.phrase.format(shown(feature, since, schema))))
    if payment.incoming or not changes:
        return None
    told = "; ".join(words for _, words in sorted(changes, reverse=True))
    return f"{told[0].upper()}{told[1:]}."


def _drain(payment: ScoredTransaction) -> str | None:
    share = _share_of_balance(payment)
    if _passed_on(payment):
        return None
    if share >= NEARLY_ALL:
        return f"{_does(payment, 'payment', 'takes', 'taken')} {_of_balance(share)}."
    if share >= LARGE_SHARE and payment.feature("new_payee") and (habit := _against_habit(payment)):
        return (
            f"{_does(payment, 'payment', 'sends', 'sent')} {_of_balance(share)} to a new payee, and {habit}."
        )
    return None


def _cash_out(payment: ScoredTransaction) -> str | None:
    if not payment.cash:
        return None
    if passed_on := _passed_on(payment):
        return f"{_does(payment, 'withdrawal', 'takes', 'taken')} {passed_on}."
    share = _share_of_balance(payment)
    if share < NEARLY_ALL:
        return None
    return f"{_does(payment, 'withdrawal', 'turns', 'turned')} {_of_balance(share)} into cash."


def _mule(payment: ScoredTransaction) -> str | None:
    # Shops and agents are paid by many strangers too, so only transfers count.
    if not payment.transfer or payment.incoming:
        return None
    if passed_on := _passed_on(payment):
        return f"{_does(payment, 'transfer', 'passes', 'passed')} on {passed_on}."
    senders = payment.feature("senders_week") or 0
    if senders >= MANY_SENDERS and payment.feature("new_payee"):
        return f"The payee is new to this account, and was paid by {senders:,.0f} others in the last week."
    return None


def _structuring(payment: ScoredTransaction) -> str | None:
    # Receipts are compared with receipts, and payments with payments.
    received = payment.incoming and has_direction(payment.explanation.schema)
    count = payment.feature("account_receipts_day" if received else "account_count_day") or 0
    total = payment.feature("account_received_day" if received else "account_amount_day") or 0
    if not payment.amount or not (payment.cash or payment.transfer) or _share_of_balance(payment) == 1:
        return None
    ceiling = _next_round_figure(payment.amount)
    # An average above the round figure shows that the payer is not keeping under it.
    alike = count >= 2 and JUST_UNDER * payment.amount <= total / count <= ceiling
    if not alike or payment.amount < JUST_UNDER * ceiling:
        return None
    return (
        f"The amount is just under {payment.money(ceiling)}, and follows {count:,.0f} "
        f"{'receipts' if received else 'transactions'} in a day that came to {payment.money(total)}."
    )


def _card_misuse(payment: ScoredTransaction) -> str | None:
    if not payment.by_card or payment.incoming:
        return None
    subject = f"It is a {payment.called('card payment')}"
    if habit := _against_habit(payment):
        return f"{subject}, and {habit}."
    if (declines := payment.feature("account_declines_hour") or 0) >= 2:
        return f"The card was declined {declines:,.0f} times in the hour before."
    if (recent := payment.feature("account_count_hour") or 0) >= 2:
        return f"The card made {recent:,.0f} other payments in the hour before."
    if payment.feature("counterparty_fraud_rate_month"):
        return f"{subject} at a counterparty with known fraud in the last month."
    return f"{subject} that the model flags." if payment.explanation.alert else None


def _does(payment: ScoredTransaction, noun: str, present: str, participle: str) -> str:
    """A subject and its verb: "The payment takes", or "The declined payment would have taken"."""
    return f"The {payment.called(noun)} {present if payment.settled else f'would have {participle}'}"


def _share_of_balance(payment: ScoredTransaction) -> float:
    before, after = payment.number(Role.BALANCE_BEFORE) or 0, payment.number(Role.BALANCE_AFTER)
    if before <= 0 or payment.incoming:
        return 0
    # An amount beyond the balance is only an attempt, unless the balance really went.
    return 0 if payment.amount > before and after else min(payment.amount / before, 1)


def _of_balance(share: float) -> str:
    return "the whole balance" if share == 1 else f"{min(share, 0.99):.0%} of the balance"


def _passed_on(payment: ScoredTransaction) -> str | None:
    """Money reaches an account as other accounts' payments, or as its own credit rows."""
    credits = payment.feature("account_received_day")
    shares = (payment.feature("inflow_passed_on"), credits and payment.amount / credits)
    share = next((share for share in shares if share and PASSED_ON[0] <= share <= PASSED_ON[1]), None)
    # Whoever takes over an account spends what has just come in too, and its holder is no mule.
    if payment.incoming or share is None or _access_changed(payment):
        return None
    return f"{share:.0%} of what the account received in the last day"


def _against_habit(payment: ScoredTransaction) -> str | None:
    times = payment.feature("amount_vs_norm") or 0
    return f"the amount is {times:,.1f} times the account's usual" if times >= FAR_ABOVE_NORM else None


def _next_round_figure(amount: float) -> float:
    """Limits are round figures in any currency, so this needs no limit to be known.

    >>> _next_round_figure(24_900), _next_round_figure(50_000)
    (25000.0, 100000.0)
    """
    power = 10.0 ** math.floor(math.log10(amount))
    return next(step * power for step in (2, 2.5, 5, 10, 20) if step * power > amount)


_TESTS: dict[str, Callable[[ScoredTransaction], str | None]] = {
    "access-changed": _access_changed,
    "drain": _drain,
    "cash-out": _cash_out,
    "mule": _mule,
    "structuring": _structuring,
    "card-misuse": _card_misuse,
}


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    """What a report is about: a scored transaction, what the analyst knows, or both."""

    explanation: Explanation | None = None
    note: str = ""
    facts: Sequence[str] = ()
    """Keys of the rulebook's circumstances, such as "disputed" or "pep"."""
    wallet_level: int | None = None
    cleared: Sequence[str] = ()
    """Keys of the circumstances that are not to be taken from any note."""
    case_notes: Sequence[str] = ()
    """The notes on its case, oldest first."""
    edited_from: Mapping[str, object] = field(default_factory=dict)
    """For a what-if: each column that was edited, with its real value."""

    def __post_init__(self) -> None:
        if self.explanation is None and not self.note.strip() and not self.facts:
            raise InputError("There is nothing to report on. Give a transaction, or describe the situation.")
        if len(self.note) > MAX_NOTE_LENGTH:
            raise InputError(
                f"The note has {len(self.note):,} characters. Shorten it to {MAX_NOTE_LENGTH:,}."
            )
        if unknown := [fact for fact in (*self.facts, *self.cleared) if fact not in circumstances()]:
            raise InputError(
                f"'{unknown[0]}' is not a known fact. Choose from: {', '.join(circumstances())}."
            )
        if self.wallet_level not in (None, *limits.WALLET_CAPS):
            raise InputError(f"Wallet level {self.wallet_level} has no limits to compare with. Use 0 or 1.")

    @property
    def masked_notes(self) -> list[str]:
        return [masked_text(note.strip()) for note in (*self.case_notes, self.note) if note.strip()]

    @property
    def level(self) -> int | None:
        if self.wallet_level is not None or "wallet" in self.cleared:
            return self.wallet_level
        return limits.wallet_level_in("\n".join(self.masked_notes))


@dataclass(frozen=True)
class Assessment:
    findings: tuple[Finding, ...]
    suggested: tuple[Finding, ...]
    likely: tuple[Finding, ...]
    """The suggestions that are strong enough for their duties to be cited, though not acted on."""
    cleared: tuple[Finding, ...]


def assess(request: ReportRequest, reading: NoteReading, cash: limits.CashThreshold | None) -> Assessment:
    """Where two sources agree, the data's evidence is the one kept, and then the analyst's word."""
    payment = request.explanation and ScoredTransaction(request.explanation)
    mentions = strongest([*_over_limits(request, reading), *reading.mentions])
    read = {key: mention.finding for key, mention in mentions.items()}
    if payment and (payment.transfer or payment.by_card):
        read.pop("cheque", None)  # A cheque that the note mentions is not this payment.
    cleared = [read.pop(key) for key in set(request.cleared) - set(request.facts) if key in read]
    asserted = [read[key] for key in read if mentions[key].strength is Strength.ASSERTED]
    told = [*_stated(request, read), *(each for each in asserted if not needs_confirmation(each.key))]
    findings = _in_order([*(_shown(payment, request.level, told, cash) if payment else ()), *told])
    known = implied(findings)
    suggested = _in_order([finding for finding in read.values() if finding.key not in known])
    likely = tuple(each for each in suggested if mentions[each.key].strength >= Strength.LIKELY)
    return Assessment(findings, suggested, likely, _in_order(cleared))


def _in_order(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The first finding of each circumstance, with patterns before the rest."""
    first = {finding.key: finding for finding in reversed(findings)}
    ordered = sorted(circumstances().values(), key=lambda entry: (not entry.pattern, entry.background))
    return tuple(first[entry.key] for entry in ordered if entry.key in first)


def _over_limits(request: ReportRequest, reading: NoteReading) -> Iterator[Mention]:
    """A note's amounts break a limit for certain only if it is plainly about a wallet."""
    if (level := request.level) is None:
        return
    wallet = strongest(reading.mentions).get("wallet")
    strength = max(wallet.strength, Strength.LIKELY) if wallet and not reading.notices else Strength.POSSIBLE
    if request.wallet_level is not None or "wallet" in request.facts:
        strength = Strength.ASSERTED
    for evidence in filter(None, (limits.note_over_caps(note, level) for note in request.masked_notes)):
        yield Mention.of("limit-breach", evidence, strength)


def _stated(request: ReportRequest, read: Mapping[str, Finding]) -> Iterator[Finding]:
    for key in request.facts:
        yield (
            replace(read[key], source=Source.CONFIRMED)
            if key in read
            else circumstances()[key].found(Source.ANALYST)
        )
    if request.wallet_level is not None:
        yield circumstances()["wallet"].found(Source.ANALYST, f"Level {request.wallet_level}.")


def _shown(
    payment: ScoredTransaction, level: int | None, told: list[Finding], cash: limits.CashThreshold | None
) -> Iterator[Finding]:
    explanation = payment.explanation
    # Honest customers empty their accounts too: a pattern is named only where something else raises a doubt.
    in_doubt = explanation.alert or bool(implied(told) & _DOUBTS)
    if in_doubt:
        yield from patterns_in(payment)
    flagged = f"The model {score_words(explanation)}, which is an alert."
    evidence = {
        "unusual": explanation.alert and flagged,
        "limit-breach": level is not None and limits.payment_over_caps(payment, level),
        "large-cash": cash and limits.cash_over_threshold(payment, cash),
        "cheque": bool(told) and payment.on_paper and "The payment's type is a paper instrument.",
        "wallet": in_doubt and payment.from_wallet and "The payment's type or account is that of a wallet.",
    }
    yield from (circumstances()[key].found(Source.DATA, text) for key, text in evidence.items() if text)
