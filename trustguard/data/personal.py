"""Columns and values that say who someone is. A model learns nothing from them, and its bundle holds none.

A header alone is not enough: `name_email_similarity` is a score, and `Customer` may hold Retail and
Corporate. So each rule asks both what the header names and what the values look like.
"""

import re
import unicodedata
from functools import cache
from importlib.resources import files
from itertools import pairwise
from statistics import fmean

import numpy as np
import polars as pl

from trustguard.data.inference import headers
from trustguard.data.inference.shapes import Sampled, Shape
from trustguard.data.parsing.numbers import plain_digits
from trustguard.data.values import parse_labels, words

NAME = "A name says who it was, not what happened."
CONTACT = "It is an address or a contact detail."
IDENTIFIER = "It is an identifier."

FEW_VALUES = 20
_JUDGED_VALUES = 500
_MIN_LONG_NUMBER = 1e8
_IDENTIFIER_SHAPES = (
    r"[\w.+-]@\w",  # an e-mail or payment address
    r"\d{7}",  # a phone, card, account or national number
    r"(?:\d[\s().-]{0,2}){9}",  # the same, in groups
    r"\b[A-Za-z]{1,5}-?\d{6}",  # a passport or customer number
    r"\b(?:[A-Z]{5}\d{4}|[A-Z]{2}(?: ?\d\d){3} ?)[A-Z]\b",  # an Indian tax or British insurance number
    r"(?:[*xX•#]{3}|\.\.\.)[\s-]?\d{3}",  # a masked card or account
    r"(?:^|\s)\d{1,3}(?:\.\d{1,3}){3}$|(?i:(?:[\da-f]{1,4}::?){3,}[\da-f])",  # an IP or MAC address
    r"(?i:[\da-f]{16}|[\da-f]{8}-[\da-f]{4}-)",  # a hash or UUID
)
_CONTACT_SHAPE = r"(?i)[\d@,]|\b(?:road|rd|street|st|lane|avenue|ave|house|flat|block|colony|town)\b"
_OTHER_NUMBERS = (
    r"^\D*(?:(?:0|[1-9]\d{0,2}0{2,5}[01])\s?[-–]\s?)?[1-9]\d{0,2}(?:0{3,6}|9{3,6})\D*$"  # a sum, or a band
    r"|[A-Za-z]{3}[ /]\d+\.\d\.\d{4}[\d.]*"  # a version, such as Chrome 120.0.6099.109
    r"|(?:^|\s)\d\d:\d\d:\d\d(?:\s|$)"  # a time
)
# What a column such as `Customer` or `Verified By` holds when it does not hold names.
_ORDINARY_WORDS = {
    *("individual", "person", "personal", "private", "retail", "consumer", "business", "corporate", "sme"),
    *("company", "government", "customer", "client", "merchant", "agent", "staff", "employee", "admin"),
    *("new", "existing", "returning", "regular", "guest", "registered", "member", "known", "unknown"),
    *("self", "own", "other", "third", "family", "friend", "internal", "external", "domestic", "foreign"),
    *("local", "international", "male", "female", "m", "f", "student", "salaried", "primary", "joint"),
    *("basic", "standard", "premium", "silver", "gold", "platinum", "vip", "system", "manual", "auto"),
    *("bank", "branch", "wallet", "card", "cash", "cheque", "atm", "pos", "app", "web", "mobile", "api"),
    *("debit", "credit", "visa", "voucher", "cod", "transfer", "payment", "banking", "online", "present"),
    *("pin", "otp", "sms", "password", "signature", "biometric", "fingerprint", "chip", "none"),
    *("android", "ios", "windows", "desktop", "chrome", "firefox", "safari"),
}


def personal_reason(column: Sampled) -> str:
    """Why the column says who someone is, however few values it has; empty if it does not."""
    if column.shape is Shape.NUMBER:
        return _numbers_reason(column) if column.whole else ""
    if column.shape is not Shape.TEXT or not parse_labels(column.sample.unique())[1].any():
        return ""
    if _holds_contacts(column):
        return CONTACT
    if _holds_names(column):
        return NAME
    return IDENTIFIER if _holds_identifiers(column) else ""


def stray_personal_values(cells: pl.Series) -> list[str]:
    """The identifiers and full names among a column's real categories, such as a phone number in a memo.

    Where they are most of the column, inference has left it out, so it is here because the user chose it.
    """
    counts = cells.cast(pl.String).drop_nulls().alias("value").value_counts()
    counts = counts.top_k(_JUDGED_VALUES, by=["count", "value"], reverse=[False, True])
    personal = are_identifiers(counts["value"])
    if headers.THING.rank(cells.name) is None:
        personal |= pl.Series([_has_full_name(value) for value in counts["value"]], dtype=pl.Boolean)
    strays = counts.filter(personal)
    mostly = strays["count"].to_numpy().sum() > 0.75 * counts["count"].to_numpy().sum()
    return [] if mostly else strays["value"].to_list()


def _numbers_reason(column: Sampled) -> str:
    """A phone number or a postcode has a set length, which a count or a distance does not."""
    numbers = column.sample
    low, high = np.quantile(numbers.to_numpy(), [0.05, 0.95], method="nearest")
    set_length = low >= 100 and high < 100 * low
    # `uniq_ip` counts something, but `Salary Account` does not.
    if headers.MEASURE.rank(column.name) is not None and not (
        set_length and _names_an_identifier(column.name)
    ):
        return ""
    if set_length and headers.CONTACT.rank(column.name) is not None:
        return CONTACT
    if headers.PARTY_NUMBER.rank(column.name) == 0 and not numbers.is_between(-1, 1).all():
        return IDENTIFIER
    round_sums = (numbers % 1000 == 0).sum() > len(numbers) / 2
    few = column.distinct <= FEW_VALUES
    long = low >= _MIN_LONG_NUMBER and (few or high < 10 * low)
    named = set_length and few and _names_an_identifier(column.name)
    return IDENTIFIER if (long or named) and not round_sums else ""


def _holds_contacts(column: Sampled) -> bool:
    """`Shipping Address` may hold only "same as billing" and "different"."""
    if headers.CONTACT.rank(column.name) is None:
        return False
    return column.distinct > FEW_VALUES or column.sample.str.contains(_CONTACT_SHAPE).any()


def _holds_identifiers(column: Sampled) -> bool:
    values = column.sample
    if are_identifiers(values).sum() > len(values) / 2:
        return True
    if headers.PARTY_NUMBER.rank(column.name) == 0:
        return values.str.contains(r"\d").sum() > len(values) / 2
    return _names_an_identifier(column.name) and values.str.contains(r"\d{3}").sum() > len(values) / 2


def _names_an_identifier(header: str) -> bool:
    namings = (headers.IDENTIFIER, headers.PARTY_NUMBER, headers.PERSON)
    return headers.THING.rank(header) is None and any(naming.rank(header) is not None for naming in namings)


def are_identifiers(values: pl.Series) -> pl.Series:
    return plain_digits(values).str.replace_all(_OTHER_NUMBERS, "").str.contains("|".join(_IDENTIFIER_SHAPES))


def _holds_names(column: Sampled) -> bool:
    if headers.THING.rank(column.name) is not None:
        return False
    header_rank = headers.PERSON.rank(column.name)
    if header_rank == 0:
        return True
    values = column.sample.unique(maintain_order=True).head(_JUDGED_VALUES)
    spelt = [set(_words(value)) for value in values]
    named = fmean(bool(parts & _common_names()) for parts in spelt)
    several_words = fmean(values.str.contains(r"^[^\d\s]+(?:\s+[^\d\s]+){1,5}$"))
    if named > 0.5 or (named >= 0.15 and several_words >= 0.8):
        return True
    if header_rank is None or fmean(bool(parts & _ORDINARY_WORDS) for parts in spelt) >= 0.5:
        return False
    if header_rank == 2:
        return several_words >= 0.8
    return values.str.contains(r"\d{3}").sum() <= len(values) / 2


def _has_full_name(value: str) -> bool:
    known = [word in _common_names() for word in _words(value)]
    return any(map(all, pairwise(known)))


def _words(value: str) -> list[str]:
    """
    >>> _words("GARCÍA, José"), _words("ali.khan"), _words("AliKhan")
    (['garcia', 'jose'], ['ali', 'khan'], ['ali', 'khan'])
    """
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", value))
    return [word.lower() for word in words(unicodedata.normalize("NFC", unaccented))]


@cache
def _common_names() -> frozenset[str]:
    lines = files(__package__).joinpath("common_names.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(name for line in lines if not line.startswith("#") for name in line.split())
