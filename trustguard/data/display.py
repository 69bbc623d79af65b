"""Amounts, names and times as a reader expects to see them."""

import math
import re
from datetime import date, datetime

from trustguard.data.currencies import CODES
from trustguard.data.masking import BLANK, masked_text
from trustguard.data.schema import Column, Role, Schema
from trustguard.data.values import words

_ROLE_LABELS = {
    Role.LABEL: "Fraud label",
    Role.TIME: "Time",
    Role.AMOUNT: "Amount",
    Role.ACCOUNT: "Account",
    Role.COUNTERPARTY: "Counterparty",
    Role.BALANCE_BEFORE: "Balance before",
    Role.BALANCE_AFTER: "Balance after",
    Role.COUNTERPARTY_BALANCE_BEFORE: "Counterparty's balance before",
    Role.COUNTERPARTY_BALANCE_AFTER: "Counterparty's balance after",
    Role.BIRTH_DATE: "Date of birth",
}
_SPELT_OUT = {
    **dict.fromkeys(("tx", "txn", "trx", "trans"), "transaction"),
    "amt": "amount",
    "acct": "account",
    "bal": "balance",
    "num": "number",
    "pop": "population",
    "merch": "merchant",
}
_CAPITALS = {
    *CODES,
    "ID",
    "ATM",
    "POS",
    "IBFT",
    "IBAN",
    "CNIC",
    "MCC",
    "USSD",
    "QR",
    "IP",
    "KYC",
    "OTP",
    "PIN",
    "SIM",
}
_CAPITALS -= {"TRY"}


def money(amount: float | None, currency: str | None) -> str:
    """
    >>> money(125000, "PKR"), money(-41.2, None)
    ('PKR 125,000', '-41.20')
    """
    if amount is None or not math.isfinite(amount):
        return BLANK
    figure = f"{round(amount, 2) + 0:,.2f}".removesuffix(".00")
    return f"{currency} {figure}" if currency else figure


def chance(probability: float) -> str:
    """A probability that never rounds to certainty.

    >>> [chance(value) for value in (0.00001, 0.0042, 0.256, 0.99999)]
    ['<0.01%', '0.42%', '25.6%', '>99.9%']
    """
    if not 0.0001 <= probability <= 0.999:
        return ">99.9%" if probability > 0.5 else "<0.01%"
    return f"{probability:.2%}" if probability < 0.01 else f"{probability:.1%}"


def readable(name: str) -> str:
    """
    >>> [readable(name) for name in ("CASH_OUT", "city_pop", "isFlaggedFraud", "atm withdrawal", "V14", "NY")]
    ['Cash out', 'City population', 'Is flagged fraud', 'ATM withdrawal', 'V14', 'NY']
    """
    if (len(name) <= 3 and name.isupper()) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_ ]*", name):
        return name
    parts = [
        word.upper() if word.upper() in _CAPITALS or re.search(r"\d", word) else word.lower()
        for word in words(name)
    ]
    text = " ".join(_SPELT_OUT.get(part, part) for part in parts)
    return text[0].upper() + text[1:]


def column_label(column: Column) -> str:
    return _ROLE_LABELS.get(column.role) or readable(column.name)


def moment(value: datetime | date | float | None, schema: Schema) -> str:
    """A date, or the day and hour of a clock that only counts.

    >>> moment(50, Schema((), seconds_per_tick=3600)), moment(datetime(2024, 3, 1, 14, 5), Schema(()))
    ('day 3, 02:00', '1 Mar 2024, 14:05')
    """
    if value is None:
        return BLANK
    if isinstance(value, date):
        return f"{value.day} {value:%b %Y}" + (f", {value:%H:%M}" if isinstance(value, datetime) else "")
    days, minutes = divmod(int(value * schema.seconds_per_tick // 60), 24 * 60)
    return f"day {days + 1}, {minutes // 60:02}:{minutes % 60:02}"


def clipped(text: str, length: int) -> str:
    """A cut is shown, so that a part of a name or a number is never taken for the whole.

    The text is masked first, since a card number that has lost its end can no longer be recognised.

    >>> clipped("PK36SCBL0000001123456702", 14), clipped("C1231", 14)
    ('PK36SCBL00000…', 'C1231')
    """
    text = masked_text(text)
    return text if len(text) <= length else f"{text[: length - 1]}…"
