"""Wallet caps and the institution's cash threshold. Only rupees are ever held against them."""

import re
from dataclasses import dataclass
from datetime import date

from trustguard.data.display import money
from trustguard.data.schema import Role
from trustguard.reports.cues import sentences
from trustguard.reports.figures import figures_in
from trustguard.reports.payment import ScoredTransaction


@dataclass(frozen=True)
class WalletCaps:
    day: float
    month: float
    balance: float | None = None


WALLET_CAPS = {0: WalletCaps(25_000, 50_000, 200_000), 1: WalletCaps(50_000, 200_000)}
"""By level, from 4.3 of the 2019 Branchless Banking Regulations."""
_NOT_SENT = re.compile(r"(?<!not )(?<!never )\b(?:declined|rejected|reversed|salary)\b", re.IGNORECASE)


@dataclass(frozen=True)
class CashThreshold:
    """The amount for a currency transaction report. No document gives it: the institution sets it."""

    rupees: float
    as_of: date


def wallet_level_in(note: str) -> int | None:
    match = re.search(r"\b(?:level[ -]?(0|1|zero|one)|l(0|1)(?= (?:wallet|account)))\b", note, re.IGNORECASE)
    return int((match[1] or match[2]).lower() in ("1", "one")) if match else None


def payment_over_caps(payment: ScoredTransaction, level: int) -> str | None:
    """Only settled money going out is held against the limits."""
    if not payment.in_rupees or payment.incoming or not payment.settled:
        return None
    caps = WALLET_CAPS[level]
    # Where the data has no direction, the totals include receipts, so they are only a reason to check.
    day, month = (
        payment.amount + (payment.feature(f"account_amount_{window}") or 0) for window in ("day", "month")
    )
    return (
        _over("The amount is", payment.amount, caps.day, "daily", level)
        or _over("The last day's transactions come to", day, caps.day, "daily", level)
        or _over("The last month's transactions come to", month, caps.month, "monthly", level)
        or _over("The balance is", payment.number(Role.BALANCE_AFTER) or 0, caps.balance, "balance", level)
    )


def note_over_caps(note: str, level: int) -> str | None:
    caps, text = WALLET_CAPS[level], note.lower()
    if re.search(r"\b(within|under|below|inside) (\S+ ){0,4}(limit|cap)", text):
        return None
    moved = ". ".join(sentence for sentence in sentences(note) if not _NOT_SENT.search(sentence))
    largest = max((float(figure.value) for figure in figures_in(moved) if figure.unit == "PKR"), default=0)
    if re.search(r"\bbalance (of|is)\b", text) and not re.search(r"\b(day|today|month)\b", text):
        return _over("The note names", largest, caps.balance, "balance", level)
    if "month" in text and not re.search(r"\b(day|today)\b", text):
        return _over("The note names", largest, caps.month, "monthly", level)
    return _over("The note names", largest, caps.day, "daily", level)


def cash_over_threshold(payment: ScoredTransaction, threshold: CashThreshold) -> str | None:
    """Cash paid in counts as well as cash drawn."""
    if not (payment.in_rupees and payment.cash and payment.settled and payment.amount > threshold.rupees):
        return None
    return (
        f"The cash {'paid in' if payment.incoming else 'drawn'} is above {money(threshold.rupees, 'PKR')}, "
        f"the threshold that the institution set as of {threshold.as_of.isoformat()}."
    )


def _over(subject: str, rupees: float, cap: float | None, kind: str, level: int) -> str | None:
    if cap is None or rupees <= cap:
        return None
    return (
        f"{subject} {money(rupees, 'PKR')}, above the {kind} limit of {money(cap, 'PKR')} "
        f"that the 2019 edition sets for Level {level}."
    )
