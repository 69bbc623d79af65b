"""What a column's cells look like, judged from a sample."""

from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from trustguard.data.inference import headers
from trustguard.data.parsing import dates
from trustguard.data.parsing.numbers import parse_numbers, uses_decimal_comma
from trustguard.data.values import filled_text, spread

SAMPLE_ROWS = 5_000
_MOSTLY = 0.8
"""A column with a few odd cells keeps its shape, so that those cells are reported."""


class Shape(Enum):
    EMPTY = auto()
    NUMBER = auto()
    DATE = auto()
    TIME_OF_DAY = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Sampled:
    cells: pl.Series
    sample: pl.Series
    """Filled cells; as floats if the shape is NUMBER."""
    shape: Shape

    @property
    def name(self) -> str:
        return self.cells.name

    @property
    def distinct(self) -> int:
        return self.sample.n_unique()

    @property
    def whole(self) -> bool:
        return self.shape is Shape.NUMBER and bool((self.sample == self.sample.round()).all())

    @property
    def constant(self) -> bool:
        """A flag that is set in one row of a million is not constant, so the whole column decides."""
        if self.distinct > 1 or len(self.cells) < 2 or self.cells.has_nulls():
            return False
        return not (self.cells != self.cells.head(1)).any()

    @property
    def counts_rows(self) -> bool:
        if not self.cells.dtype.is_integer() or len(self.cells) < 20 or self.distinct < len(self.sample):
            return False
        return bool((self.cells.head(SAMPLE_ROWS).diff() == 1).all())


def sampled(cells: pl.Series) -> Sampled:
    sample = spread(cells, SAMPLE_ROWS)
    if not (sample.dtype.is_numeric() or sample.dtype in (pl.Datetime, pl.Date, pl.Time)):
        sample = filled_text(sample).drop_nulls()
    if sample.is_empty():
        return Sampled(cells, sample, Shape.EMPTY)
    if dates.looks_like_times_of_day(sample):
        return Sampled(cells, sample, Shape.TIME_OF_DAY)
    if sample.dtype.is_temporal():
        return Sampled(cells, sample, Shape.DATE)
    numbers = parse_numbers(sample, decimal_comma=bool(uses_decimal_comma(sample))).drop_nulls()
    if len(numbers) >= _MOSTLY * len(sample):
        return Sampled(cells, numbers, Shape.DATE if _counts_dates(numbers) else Shape.NUMBER)
    if sample.dtype != pl.String:
        return Sampled(cells, numbers, Shape.NUMBER if len(numbers) else Shape.EMPTY)
    return Sampled(cells, sample, Shape.DATE if _mostly_dates(sample.head(300)) else Shape.TEXT)


def _counts_dates(numbers: pl.Series) -> bool:
    """Unix time under any clock's name; Excel's day numbers and 20240331 where the header says date."""
    if headers.DATE.rank(numbers.name) is not None:
        return _mostly_dates(numbers)
    if headers.CLOCK.rank(numbers.name) is None and headers.EVENT.rank(numbers.name) is None:
        return False
    excel_days = numbers.is_between(36_526, 55_000).all() and (numbers != numbers.round()).any()
    return bool(excel_days or (numbers > 3e8).all()) and _mostly_dates(numbers)


def _mostly_dates(sample: pl.Series) -> bool:
    if sample.dtype == pl.String and headers.DATE.rank(sample.name) is None:
        sample = sample.set(sample.str.contains(r"^[\d.]{1,7}$|^\d+$"), None)
    read = max(dates.parse_dates(sample, day_first=order).count() for order in (True, False))
    return read >= _MOSTLY * len(sample)
