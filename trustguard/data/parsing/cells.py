"""Reading one column's cells as its kind, by the conventions of its file and its schema."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trustguard.data.events import meaning_codes, unexplained
from trustguard.data.inference.event_layouts import event_text, in_words
from trustguard.data.labels import read_labels
from trustguard.data.parsing import dates
from trustguard.data.parsing.numbers import parse_numbers, reads_either_way, uses_decimal_comma
from trustguard.data.schema import BALANCES, CONTENT, Column, Kind, Role, Schema
from trustguard.data.values import (
    BLANKS,
    EXACT_IN_A_FLOAT,
    category_text,
    filled_text,
    identifier_text,
    spreadsheet_errors,
)

_MONEY = (Role.AMOUNT, Role.CREDIT, *BALANCES)
_NOT_FINITE = ("inf", "-inf", "+inf", "infinity", "-infinity")
_SWITCHES = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_ROUNDED_ID = r"^\d(?:[.,]\d+[eE]\+?|[eE]\+)\d\d$"
_TELLING_ROLES = (*CONTENT, Role.CREDIT, Role.TIME_OF_DAY, Role.ID, Role.LABEL)
"""A spreadsheet's error is reported in these. In any other column it is just a blank."""


@dataclass(frozen=True)
class CellReader:
    """Reads each column by its own evidence, or else by the habits that the file's other columns show."""

    cells: dict[str, pl.Series]
    schema: Schema

    def read(self, column: Column) -> tuple[pl.Series, pl.Series | None]:
        """The typed cells, and which of them could not be read."""
        cells = self.cells[column.name]
        if column.kind is Kind.LABEL:
            return read_labels(cells, self.schema)
        if column.role in (Role.DIRECTION, Role.STATUS) and cells.name != column.name:
            cells = in_words(column.role, cells)
        if column.role is Role.DIRECTION:
            return _directions(column, cells)
        if column.kind is Kind.CATEGORY:
            return event_text(column.role, cells), None
        if column.kind is Kind.TEXT:
            return _identifiers(cells)
        typed = self._numbers(column) if column.kind is Kind.NUMBER else self._dates(column)
        if typed.null_count() == cells.null_count():
            return typed, None
        written = filled_text(cells, BLANKS + _NOT_FINITE).is_not_null()
        if column.role in _TELLING_ROLES:
            written |= spreadsheet_errors(cells)
        return typed, typed.is_null() & written

    def _numbers(self, column: Column) -> pl.Series:
        cells = self.cells[column.name]
        if cells.dtype == pl.Int64 and column.role is Role.TIME:
            return cells
        if cells.dtype == pl.String and column.role is Role.INPUT:
            cells = cells.str.to_lowercase().replace_strict(_SWITCHES, default=cells)
        currency = self.schema.currency if column.role in _MONEY else None
        if cells.dtype != pl.String:
            return parse_numbers(cells, currency=currency)
        comma = self._decimal_comma(column)
        numbers = parse_numbers(cells, decimal_comma=comma, currency=currency)
        if self.schema.decimal_mark_stated and comma != self.schema.decimal_comma:
            stated = parse_numbers(cells, decimal_comma=not comma, currency=currency)
            return stated.zip_with(reads_either_way(cells), numbers)
        return numbers

    def _decimal_comma(self, column: Column) -> bool:
        """The column's own cells decide, then the row's other money, the schema, and any other column."""
        evidence = self._decimal_commas
        money = (evidence.get(c.name) for c in self.schema.columns if c.role in _MONEY)
        verdicts = (evidence.get(column.name), *money, self.schema.decimal_comma, *evidence.values())
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _dates(self, column: Column) -> pl.Series:
        cells = self.cells[column.name]
        if column.role is Role.TIME_OF_DAY:
            return dates.parse_times_of_day(cells)
        stated = self.schema.day_order_stated
        day_first = self._days_first.get(column.name) if stated else _habit(self._days_first, column.name)
        if day_first is None:
            day_first = self.schema.day_first
        if day_first is None:
            day_first = _habit(self._evidence(Kind.DATETIME, dates.likely_day_first), column.name)
        births, zone = column.role is Role.BIRTH_DATE, self.schema.time_zone
        strict = self.schema.strict_zone and not births and (column.role is Role.TIME or zone is not None)
        return dates.parse_dates(
            cells, day_first=day_first, zone=zone, births=births, one_clock=not births, strict=strict
        )

    @cached_property
    def _decimal_commas(self) -> dict[str, bool]:
        return self._evidence(Kind.NUMBER, uses_decimal_comma)

    @cached_property
    def _days_first(self) -> dict[str, bool]:
        return self._evidence(Kind.DATETIME, dates.written_day_first)

    def _evidence(self, kind: Kind, judge: Callable[[pl.Series], bool | None]) -> dict[str, bool]:
        used = [c.name for c in self.schema.columns if c.kind is kind and c.role is not Role.IGNORED]
        texts = [name for name in used if name in self.cells and self.cells[name].dtype == pl.String]
        return {name: verdict for name in texts if (verdict := judge(self.cells[name])) is not None}


def _habit(evidence: dict[str, bool], name: str) -> bool | None:
    return evidence.get(name, next(iter(evidence.values()), None))


def _directions(column: Column, cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    text = category_text(cells)
    if meaning_codes(column, text).null_count() == text.null_count():
        return text, None
    unknown = unexplained(column, text)
    return text.cast(pl.String).set(unknown, None), unknown


def _identifiers(cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """A long number that went through a float has lost its last digits, and would merge accounts."""
    if cells.dtype.is_integer():
        return cells, None
    text = identifier_text(cells)
    if cells.dtype.is_float():
        rounded = (cells.fill_nan(None).abs() >= EXACT_IN_A_FLOAT).fill_null(False)
    elif text is cells:
        return text, None
    else:
        rounded = text.str.contains(_ROUNDED_ID).fill_null(False)
    lost = (rounded | spreadsheet_errors(cells)) if text.null_count() > cells.null_count() else rounded
    return text.set(rounded, None), lost
