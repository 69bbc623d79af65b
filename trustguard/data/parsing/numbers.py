"""Numbers as people write them: "Rs. 1,25,000.00", "1.234,50", "(500)", "5,000/-"."""

import math
import re
from decimal import Decimal
from typing import Any

import polars as pl

from trustguard.data.currencies import mark_pattern
from trustguard.data.values import filled_text, spread

_EASTERN_DIGITS = {chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)}
_PLAIN_FORMS = _EASTERN_DIGITS | {"−": "-", "–": "-", "’": "'", "٫": ".", "٬": ","}
_POINT_GROUPS = r"^-?[1-9]\d{0,2}(\.\d{3})+$"
_EITHER_WAY = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
_MARKED_NUMBER = re.compile(r"\D{0,5}\d[\d ]*(?:[.,]\d{3})*(?:,\d+|\.\d{3})\D{0,5}")
_EXPONENT = r"\de-?\d+$"
_EVIDENCE_ROWS = 20_000


def plain_digits(text: pl.Series) -> pl.Series:
    """Urdu and full-width digits, typographic minus signs and hard spaces in their ASCII forms."""
    if text.str.len_bytes().sum() == text.str.len_chars().sum():
        return text
    return text.str.normalize("NFKC").str.replace_many(_PLAIN_FORMS)


def may_be_grouped_by_points(text: pl.Series) -> bool:
    """Whether every cell could be a whole number written as 12.500, so that more evidence is needed."""
    grouped = text.str.contains(_POINT_GROUPS)
    return bool(grouped.any() and (grouped | text.str.contains(r"^-?\d{1,3}$")).all())


def mixed_text(cells: list[Any]) -> list[str | None]:
    """Cells of several types as text. Where a decimal mark could mislead, a true number is given none.

    >>> mixed_text(["12.500", 12.345, 7]), mixed_text(["A1", 7])
    (['12.500', '12345e-3', '7e0'], ['A1', '7'])
    """
    texts = [None if cell is None else str(cell) for cell in cells]
    if not any(text and _MARKED_NUMBER.fullmatch(text) for text in texts):
        return texts
    for index, cell in enumerate(cells):
        if type(cell) is int or (type(cell) is float and math.isfinite(cell)):
            sign, digits, exponent = Decimal(repr(cell)).as_tuple()
            texts[index] = f"{'-' if sign else ''}{''.join(map(str, digits))}e{exponent}"
    return texts


def reads_either_way(cells: pl.Series) -> pl.Series:
    """Which text cells, such as 12.500, are a number with either decimal mark."""
    return plain_digits(cells).str.contains(_EITHER_WAY).fill_null(False)


def uses_decimal_comma(cells: pl.Series) -> bool | None:
    """None where the cells do not tell, as 1,234 does not."""
    if cells.dtype != pl.String:
        return None
    digits = plain_digits(spread(cells, _EVIDENCE_ROWS)).str.replace_all("[ ']", "")
    digits = digits.filter(~digits.str.contains(_EXPONENT)).str.extract(r"(\d[\d.,]*\d|\d)")
    comma, point = (
        int(digits.str.contains(_only_with_decimal_mark(mark, group)).sum())
        for mark, group in ((",", r"\."), (r"\.", ","))
    )
    if comma or point:
        # One slip such as 12,34 must not turn a column of 1,500s into 1.5s.
        return comma > max(point, digits.str.contains(r"^[1-9]\d{0,2},\d{3}$").sum() / 10)
    # No program writes 500 without decimals and 12.000 with three.
    padded = digits.str.contains(r"\.\d\d0$").any() and digits.str.contains(r"^\d+$").any()
    return True if padded else None


def _only_with_decimal_mark(mark: str, group: str) -> str:
    fraction_is_no_group = rf"{mark}(\d{{1,2}}|\d{{4,}})$"
    whole_is_no_group = rf"^(0|\d{{4,}}){mark}\d+$"
    return rf"{fraction_is_no_group}|{whole_is_no_group}|{group}\d{{3}}{mark}|{group}\d+{group}\d{{3}}$"


def parse_numbers(cells: pl.Series, *, decimal_comma: bool = False, currency: str | None = None) -> pl.Series:
    """Floats, null where a cell is blank, not finite, no number, or an amount in another currency.

    >>> parse_numbers(pl.Series(["Rs. 1,25,000.00", "(500)", "5,000/-", "12 apples"])).to_list()
    [125000.0, -500.0, 5000.0, None]
    """
    if cells.dtype.is_float():
        return _finite(cells)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    text = cells if cells.dtype == pl.String else filled_text(cells)
    if decimal_comma:
        return _finite(_written_numbers(text, ",", currency))
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        rest = (numbers.is_null() & text.is_not_null()).arg_true()
        numbers = numbers.scatter(rest, _written_numbers(text.gather(rest), ".", currency))
    return _finite(numbers)


def _finite(numbers: pl.Series) -> pl.Series:
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _written_numbers(cells: pl.Series, mark: str, currency: str | None) -> pl.Series:
    group = "[, ']" if mark == "." else "[. ']"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    text = pl.col("text")
    bare = text.str.replace(rf"\s*{mark_pattern(currency)}\.?\s*", "").str.replace(r"^'|\s*/[-=]$", "")
    # Excel's accounting format writes zero as a dash after the currency.
    bare = pl.when(bare == "-", text != "-").then(pl.lit("0")).otherwise(bare).alias("text")
    positive = text.str.contains(rf"^\+?\s*{digits}(?:\s*(?i:cr)\.?)?$")
    negative = text.str.contains(rf"^(?:-\s*{digits}|\(\s*{digits}\s*\)|{digits}\s*(?:-|(?i:dr)\.?))$")
    size = text.str.strip_chars("+-() CcDdRr").str.replace(r"(?i)\s*[cd]r\.$", "").str.replace_all(group, "")
    number = size.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
    return (
        plain_digits(cells)
        .str.strip_chars()
        .to_frame("text")
        .select(bare)
        .select((number * pl.when(positive).then(1).when(negative).then(-1)).alias(cells.name))
        .to_series()
    )
