"""The currency that a header, an amount or a currency column names."""

import re
from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from trustguard.data.inference import headers
from trustguard.data.schema import Role
from trustguard.data.values import words

CODES = (
    *("PKR", "USD", "EUR", "GBP", "INR", "AED", "SAR", "QAR", "KWD", "OMR", "BHD", "BDT", "LKR", "NPR"),
    *("AFN", "CNY", "JPY", "KRW", "HKD", "SGD", "MYR", "IDR", "THB", "PHP", "VND", "AUD", "NZD", "CAD"),
    *("CHF", "SEK", "NOK", "DKK", "PLN", "CZK", "TRY", "RUB", "BRL", "MXN", "ZAR", "NGN", "KES", "TZS"),
    *("UGX", "GHS", "EGP", "XOF"),
)
_RUPEES = ("PKR", "INR", "LKR", "NPR")
_SIGNS = {
    "RS": _RUPEES,
    "₨": _RUPEES,
    "RUPEES": _RUPEES,
    "روپے": _RUPEES,
    "₹": ("INR",),
    "US$": ("USD",),
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"),
    "€": ("EUR",),
    "£": ("GBP", "EGP"),
    "¥": ("JPY", "CNY"),
}
"""The currencies that a sign can stand for, the likeliest first."""
_MARKS = {code: (code,) for code in CODES} | _SIGNS
_NAMES = {
    "PKR": r"586|pak\w* (?:rupees?|rs)|pk rs",
    "INR": r"356|indian rupees?",
    "USD": r"840|(?:u ?s |united states )?dollars?",
    "EUR": r"978|euros?",
    "GBP": r"826|(?:uk |british )?pounds?(?: sterling)?|sterling",
    "AED": r"784|(?:uae )?dirhams?",
    "SAR": r"682|saudi riyals?",
    "CNY": r"156|yuan|renminbi|rmb",
}
"""ISO 4217 numbers, as card switches send them, and names."""
ZONES = {
    "PKR": "Asia/Karachi",
    "INR": "Asia/Kolkata",
    "BDT": "Asia/Dhaka",
    "LKR": "Asia/Colombo",
    "NPR": "Asia/Kathmandu",
    "AFN": "Asia/Kabul",
    "AED": "Asia/Dubai",
    "SAR": "Asia/Riyadh",
    "QAR": "Asia/Qatar",
    "KWD": "Asia/Kuwait",
    "OMR": "Asia/Muscat",
    "BHD": "Asia/Bahrain",
    "CNY": "Asia/Shanghai",
    "JPY": "Asia/Tokyo",
    "KRW": "Asia/Seoul",
    "HKD": "Asia/Hong_Kong",
    "SGD": "Asia/Singapore",
    "MYR": "Asia/Kuala_Lumpur",
    "THB": "Asia/Bangkok",
    "PHP": "Asia/Manila",
    "VND": "Asia/Ho_Chi_Minh",
    "GBP": "Europe/London",
    "CHF": "Europe/Zurich",
    "SEK": "Europe/Stockholm",
    "NOK": "Europe/Oslo",
    "DKK": "Europe/Copenhagen",
    "PLN": "Europe/Warsaw",
    "CZK": "Europe/Prague",
    "TRY": "Europe/Istanbul",
    "ZAR": "Africa/Johannesburg",
    "NGN": "Africa/Lagos",
    "GHS": "Africa/Accra",
    "KES": "Africa/Nairobi",
    "TZS": "Africa/Dar_es_Salaam",
    "UGX": "Africa/Kampala",
    "EGP": "Africa/Cairo",
}
"""The currencies whose country has one time zone."""
_UNQUALIFYING = re.compile(
    r"amount|amt|value|currency|ccy|curr?|code|iso|in|of|debit|dr|withdrawals?|paid|out|money"
)
_TRANSACTION = re.compile(r"transactions?|trans?|txn|trx?n?|tx|payment")


def mark_pattern(currency: str | None = None) -> str:
    """A regular expression for what may stand beside an amount in `currency`, or in any if it is None."""
    marks = [mark for mark, codes in _MARKS.items() if currency is None or currency in codes]
    return "(?i:" + "|".join(map(re.escape, [*marks, *filter(None, [currency])])) + ")"


def currency_in_header(header: str) -> str | None:
    """
    >>> currency_in_header("Amount (Rs.)"), currency_in_header("amt_usd"), currency_in_header("Amount")
    ('PKR', 'USD', None)
    """
    marks = [*(re.sub("^AM(OUN)?T", "", word.upper()) for word in words(header)), *header]
    return next((_MARKS[mark][0] for mark in marks if mark in _MARKS), None)


def header_is_foreign(header: str, currency: str) -> bool:
    """
    >>> [header_is_foreign(header, "INR") for header in ("Amount (USD)", "Amount (Rs)", "Amount")]
    [True, False, False]
    """
    return bool(currency_in_header(header)) and not re.search(mark_pattern(currency), header)


def currencies_in_cells(text: pl.Series) -> set[str]:
    marks = text.str.extract(f"({mark_pattern()})").drop_nulls().unique()
    return {_MARKS[mark.upper()][0] for mark in marks}


@lru_cache(maxsize=1024)
def currencies_named(cell: str) -> tuple[str, ...]:
    """What a cell of a currency column can stand for, the likeliest first.

    >>> [currencies_named(cell)[:1] for cell in ("usd", "586", "Rs.", "US Dollar", "PKR - Rupee", "n.k.")]
    [('USD',), ('PKR',), ('PKR',), ('USD',), ('PKR',), ()]
    """
    spoken, mark = " ".join(words(cell)).lower(), cell.strip(" .").upper()
    named = tuple(code for code, pattern in _NAMES.items() if re.fullmatch(pattern, spoken))
    coded = tuple(word for word in spoken.upper().split() if word in CODES)
    other = (mark,) if re.fullmatch("[A-Z]{3}", mark) and mark != "LCY" else ()
    return _MARKS.get(mark) or _MARKS.get(f"{mark}S") or named or coded or other


def is_foreign(cell: str, currency: str) -> bool:
    """A cell that names no known currency is foreign too, unless it says "local" or may be our number."""
    if named := currencies_named(cell):
        return currency not in named
    return cell.lower() not in ("local", "lcy", "domestic") and (currency in _NAMES or not cell.isdigit())


@lru_cache(maxsize=256)
def currency_column(amount: str, names: Sequence[str]) -> str | None:
    """The header that says which currency `amount` is in. A card file has others, about other amounts.

    >>> currency_column("Amount", ("Amount", "Txn Ccy")), currency_column("Billing Amount", ("Currency",))
    ('Txn Ccy', None)
    """
    currencies = [name for name in names if name != amount and headers.CURRENCY.rank(name) is not None]
    others = [name for name in names if name not in (amount, *currencies) and is_amount(name)]
    own = _qualifiers(amount)
    for name in sorted(currencies, key=lambda name: _qualifiers(name) != own):
        its = _qualifiers(name)
        if its != own and any(_qualifiers(other) == its for other in others):
            continue
        unclaimed = [o for o in others if all(_qualifiers(o) != _qualifiers(c) for c in currencies)]
        if its <= {"txn"} and any(headers.FOREIGN.rank(other) is not None for other in unclaimed):
            continue
        if its - {"txn"} == own - {"txn"} or (its == {"accou"} and own <= {"txn"} and len(currencies) == 1):
            return name
    return None


def is_amount(header: str) -> bool:
    return headers.NAMINGS[Role.AMOUNT].rank(header) in (0, 1)


def _qualifiers(header: str) -> set[str]:
    """The stems that tell `Billing Amount` from `Txn Amount`."""
    own = [word for word in headers.spoken(header).split() if word.upper() not in _MARKS]
    return {"txn" if _TRANSACTION.fullmatch(w) else w[:5] for w in own if not _UNQUALIFYING.fullmatch(w)}
