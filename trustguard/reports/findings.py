"""Everything that holds in a case: what the data shows, what the analyst states and what the note says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trustguard.data.masking import masked_text
from trustguard.errors import InputError
from trustguard.reports import limits
from trustguard.reports.facts import percent
from trustguard.reports.notes import NoteReading
from trustguard.reports.patterns import patterns_in
from trustguard.reports.payment import ScoredTransaction
from trustguard.reports.results import Finding, Source
from trustguard.reports.rulebook import circumstances, implied
from trustguard.scoring.results import Explanation

MAX_NOTE_LENGTH = 5_000
_DOUBTS = {"unusual", "suspicion", "disputed", "card-stolen"}


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    """What a report is about: a scored transaction, what the analyst knows, or both."""

    explanation: Explanation | None = None
    note: str = ""
    facts: Sequence[str] = ()
    """Keys of the rulebook's circumstances, such as "disputed" or "pep"."""
    wallet_level: int | None = None

    def __post_init__(self) -> None:
        if self.explanation is None and not self.note.strip() and not self.facts:
            raise InputError("There is nothing to report on. Give a transaction, or describe the situation.")
        if len(self.note) > MAX_NOTE_LENGTH:
            raise InputError(
                f"The note has {len(self.note):,} characters. Shorten it to {MAX_NOTE_LENGTH:,}."
            )
        if unknown := [fact for fact in self.facts if fact not in circumstances()]:
            raise InputError(
                f"'{unknown[0]}' is not a known fact. Choose from: {', '.join(circumstances())}."
            )
        if self.wallet_level not in (None, *limits.WALLET_CAPS):
            raise InputError(f"Wallet level {self.wallet_level} has no limits to compare with. Use 0 or 1.")

    @property
    def masked_note(self) -> str:
        return masked_text(self.note.strip())

    @property
    def level(self) -> int | None:
        return limits.wallet_level_in(self.note) if self.wallet_level is None else self.wallet_level


def findings_of(
    request: ReportRequest, reading: NoteReading, cash: limits.CashThreshold | None
) -> tuple[Finding, ...]:
    """Patterns first. Where two sources agree, the data's evidence is the one kept."""
    told = [*_stated(request), *reading.findings]
    shown = (
        list(_shown(ScoredTransaction(request.explanation), request.level, told, cash))
        if request.explanation
        else []
    )
    first = {finding.key: finding for finding in reversed([*shown, *told])}
    ordered = sorted(circumstances().values(), key=lambda entry: (not entry.pattern, entry.background))
    return tuple(first[entry.key] for entry in ordered if entry.key in first)


def _stated(request: ReportRequest) -> Iterator[Finding]:
    yield from (circumstances()[key].found(Source.ANALYST) for key in request.facts)
    if request.wallet_level is not None:
        yield circumstances()["wallet"].found(Source.ANALYST, f"Level {request.wallet_level}.")
    if request.level is not None and (evidence := limits.note_over_caps(request.note, request.level)):
        yield circumstances()["limit-breach"].found(Source.NOTE, evidence)


def _shown(
    payment: ScoredTransaction, level: int | None, told: list[Finding], cash: limits.CashThreshold | None
) -> Iterator[Finding]:
    explanation = payment.explanation
    # Honest customers empty their accounts too: a pattern is named only where something else raises a doubt.
    in_doubt = explanation.alert or bool(implied(told) & _DOUBTS)
    if in_doubt:
        yield from patterns_in(payment)
    flagged = (
        f"The model puts the probability of fraud at {percent(explanation.probability)}, which is an alert."
    )
    evidence = {
        "unusual": explanation.alert and flagged,
        "limit-breach": level is not None and limits.payment_over_caps(payment, level),
        "large-cash": cash and limits.cash_over_threshold(payment, cash),
        "wallet": in_doubt and payment.from_wallet and "The payment's type or account is that of a wallet.",
    }
    yield from (circumstances()[key].found(Source.DATA, text) for key, text in evidence.items() if text)
