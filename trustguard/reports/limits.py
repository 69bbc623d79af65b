"""Wallet caps and the institution's cash threshold. Only rupees are ever held against them."""

import math
import re
from dataclasses import dataclass
from datetime import date

from trustguard.data.display import money
from trustguard.data.schema import Role
from trustguard.reports.figures import figures_in
from trustguard.reports.notes import sentences
from trustguard.reports.payment import ScoredTransaction


@dataclass(frozen=True)
class WalletCaps:
    day: float
    month: float
    year: float | None = None
    balance: float | None = None
    exempts: bool = False
    """Whether salary credits and payments to trusted merchants are outside the daily limit."""


WALLET_CAPS = {
    0: WalletCaps(25_000, 50_000, year=200_000, balance=200_000),
    1: WalletCaps(50_000, 200_000, exempts=True),
}
"""By level, from 4.3 of the 2019 Branchless Banking Regulations."""
REPORTED_CASH_THRESHOLD = 2_000_000.0
"""In rupees, known only at second hand. No duty rests on it."""

_DAYS = {"day": 1, "week": 7, "fortnight": 14, "month": 31, "quarter": 93, "year": 372}
"""A month at its longest, and a year as twelve of them."""
_CLAUSE_BREAK = re.compile(r", |\b(?:and|but|then|while)\b")
_NOT_SENT = re.compile(r"(?<!not )(?<!never )\b(?:declined|rejected|reversed)\b")
_EXEMPT = re.compile(r"\b(?:salar\w+|payroll|wages?|employer|school|hospital|trusted merchant)")
_MOVES = re.compile(r"\b(?:sen[dt]|receiv|got|gets|credit|paid|pays|transfer|mov|deposit|withdr|came)")
_NO_PAYMENT = re.compile(r"\b(?:salary|income|earn\w*|(?:limit|cap) (?:of|is))\b")


@dataclass(frozen=True)
class CashThreshold:
    """The amount for a currency transaction report. No document gives it: the institution sets it."""

    rupees: float
    as_of: date


def wallet_level_in(note: str) -> int | None:
    match = re.search(r"\b(?:level[ -]?(0|1|zero|one)|l(0|1)(?= (?:wallet|account)))\b", note, re.IGNORECASE)
    return int((match[1] or match[2]).lower() in ("1", "one")) if match else None


def payment_over_caps(payment: ScoredTransaction, level: int) -> str | None:
    """Settled payments and settled receipts are each held against the limits, and never added together."""
    if not payment.in_rupees or not payment.settled:
        return None
    caps, amount = WALLET_CAPS[level], payment.amount
    totals = [("The amount is", amount, 1)]
    if not payment.incoming:
        # Where the data has no direction, the totals include receipts, so they are only a reason to check.
        for window in ("day", "month"):
            total = amount + (payment.feature(f"account_amount_{window}") or 0)
            totals.append((f"The last {window}'s transactions come to", total, _DAYS[window]))
    elif not caps.exempts:  # Otherwise the day's receipts may hold a salary, which cannot be taken out.
        total = amount + (payment.feature("account_received_day") or 0)
        totals.append(("The last day's receipts come to", total, 1))
    exempt = payment.incoming and payment.salary
    breaches = (_over_in(subject, total, days, level, exempt=exempt) for subject, total, days in totals)
    return next(filter(None, breaches), None) or _over(
        "The balance is", payment.number(Role.BALANCE_AFTER) or 0, caps.balance, "the balance limit", level
    )


def note_over_caps(note: str, level: int) -> str | None:
    """Each amount is held against the limits for the period that it is said to cover, or else for a day."""
    if re.search(r"\b(within|under|below|inside) (\S+ ){0,4}(limit|cap)", note.lower()):
        return None
    for sentence in sentences(note.lower()):
        for clause in () if _NOT_SENT.search(sentence) else _CLAUSE_BREAK.split(sentence):
            rupees = max((float(f.value) for f in figures_in(clause) if f.unit == "PKR"), default=0)
            if re.search(r"\bbalance (of|is|was|reached|stands)\b|\bholds\b", clause):
                cap = WALLET_CAPS[level].balance
                breach = _over("The note names", rupees, cap, "the balance limit", level)
            elif _NO_PAYMENT.search(clause) and not _MOVES.search(clause):
                continue
            else:
                days = _days_in(clause) or _days_in(sentence) or _days_in(note.lower()) or 1
                breach = _over_in(
                    "The note names", rupees, days, level, exempt=bool(_EXEMPT.search(sentence))
                )
            if breach:
                return breach
    return None


def _days_in(text: str) -> int | None:
    """The period that a text speaks of, in days.

    >>> _days_in("over three weeks"), _days_in("today, as it did last year"), _days_in("opened a year ago")
    (21, 1, None)
    """
    text = re.sub(r"\w+[ -]\w+[ -](?:ago|old)\b|\bopened (?:last|this|in) \w+", "", text)
    if re.search(r"\b(?:today|yesterday|tonight|daily|(?:a|per|one|each|every|single) day)\b", text):
        return 1
    counted = [math.ceil(f.value) * _DAYS[f.unit] for f in figures_in(text) if f.unit in _DAYS]
    text = re.sub(r"\bannual(?:ly)?|\bannum|\b(?:in|during) 20\d\d\b", "year", text)
    named = [days for unit, days in _DAYS.items() if days > 1 and re.search(rf"\b{unit}(?:ly|s)?\b", text)]
    return min(counted or named, default=None)


def cash_over_threshold(payment: ScoredTransaction, threshold: CashThreshold) -> str | None:
    """Cash paid in counts as well as cash drawn."""
    if not (payment.in_rupees and payment.cash and payment.settled and payment.amount > threshold.rupees):
        return None
    return (
        f"The cash {'paid in' if payment.incoming else 'drawn'} is above {money(threshold.rupees, 'PKR')}, "
        f"the threshold that the institution set as of {threshold.as_of.isoformat()}."
    )


def cash_unchecked(payment: ScoredTransaction, threshold: CashThreshold | None) -> str:
    """Why settled cash could not be compared with the threshold, if it could not."""
    if not (payment.cash and payment.settled) or (threshold and payment.in_rupees):
        return ""
    why = (
        "the amount is not known to be in rupees"
        if threshold
        else "no cash threshold is set (TRUSTGUARD_CTR_THRESHOLD), and the catalogue does not give one"
    )
    return f"The duty to report large cash transactions could not be checked, because {why}."


def _over_in(subject: str, rupees: float, days: int, level: int, *, exempt: bool) -> str | None:
    """A total for several days is over a daily limit only if it is over that many times the limit."""
    caps = WALLET_CAPS[level]
    limits = [
        (math.ceil(days / _DAYS[unit]), unit, kind, cap)
        for unit, kind, cap in (
            ("day", "daily", None if exempt and caps.exempts else caps.day),
            ("month", "monthly", caps.month),
            ("year", "yearly", caps.year),
        )
        if cap
    ]
    for count, unit, kind, cap in sorted(limits, key=lambda limit: limit[0]):
        if rupees > count * cap:
            name = f"the {kind} limit" if count == 1 else f"{count} {unit}s at the {kind} limit"
            return _over(subject, rupees, cap, name, level)
    return None


def _over(subject: str, rupees: float, cap: float | None, name: str, level: int) -> str | None:
    if cap is None or rupees <= cap:
        return None
    return (
        f"{subject} {money(rupees, 'PKR')}, above {name} of {money(cap, 'PKR')} "
        f"that the 2019 edition sets for Level {level}."
    )
