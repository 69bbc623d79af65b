"""The currency that a header, an amount or a currency column names."""

import re

import polars as pl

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


def currencies_in_cells(text: pl.Series) -> set[str]:
    marks = text.str.extract(f"({mark_pattern()})").drop_nulls().unique()
    return {_MARKS[mark.upper()][0] for mark in marks}
