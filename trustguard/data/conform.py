"""The one place where a table's cells become the typed columns that a schema describes."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from trustguard.data import dates, headers
from trustguard.data.cell_problems import cell_problems, joined
from trustguard.data.labels import FraudValueNeeded, fraud_value_question, read_labels
from trustguard.data.numbers import parse_numbers, uses_decimal_comma
from trustguard.data.origin import RowNames, excerpt
from trustguard.data.schema import BALANCES, CONTENT, Column, Kind, Role, Schema
from trustguard.data.values import (
    BLANKS,
    EXACT_IN_A_FLOAT,
    as_text,
    category_text,
    filled_text,
    identifier_text,
    name_key,
    nulls,
    spreadsheet_errors,
)
from trustguard.errors import InputError

_EMPTY = {
    Kind.NUMBER: pl.Float64(),
    Kind.CATEGORY: pl.String(),
    Kind.DATETIME: dates.MOMENT,
    Kind.TEXT: pl.String(),
    Kind.LABEL: pl.Int8(),
}
_NOT_FINITE = ("inf", "-inf", "+inf", "infinity", "-infinity")
_SWITCHES = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_ROUNDED_ID = r"^\d(?:[.,]\d+[eE]\+?|[eE]\+)\d\d$"
_TELLING_ROLES = (*CONTENT, Role.TIME_OF_DAY, Role.ID, Role.LABEL)
"""A spreadsheet's error is reported in these. In any other column it is just a blank."""


@dataclass(frozen=True)
class Conformed:
    frame: pl.DataFrame
    problems: pl.Series
    """What could not be read in each row; null where all is well."""
    unreadable: pl.Series
    names: RowNames = field(default_factory=RowNames)
    mistaken: pl.Series | None = None
    """As `problems`, without the lost cells."""
    lost: dict[str, int] = field(default_factory=dict)
    """How many cells of each column a spreadsheet has rounded or replaced by an error. They are null."""
    question: FraudValueNeeded | None = None

    @classmethod
    def of(cls, frame: pl.DataFrame, problems: pl.Series | None = None) -> Self:
        """Rows that are conformed already, with whatever was wrong with each."""
        told = nulls(pl.String(), frame.height) if problems is None else problems
        bad = pl.Series(np.zeros(frame.height, bool)) if problems is None else problems.is_not_null()
        return cls(frame, told.alias("problem"), bad.alias("unreadable"), mistaken=problems)

    def tolerant(self) -> Self:
        """A row with only lost cells counts as readable, and keeps its problem."""
        if not self.lost:
            return self
        return replace(self, unreadable=self.of(self.frame, self.mistaken).unreadable)

    def strict(self) -> pl.DataFrame:
        """The frame, provided that every cell could be read or is lost. Nobody can correct a lost cell."""
        if self.question:
            raise self.question
        if self.mistaken is None or not self.mistaken.count():
            return self.frame
        rows = self.mistaken.is_not_null().arg_true()
        others = f" {len(rows):,} rows have such a cell." if len(rows) > 1 else ""
        raise InputError(
            f"{self.names[rows[0]]}: {self.mistaken[rows[0]]}. Correct the cell or leave it blank.{others}"
        )


def conform(frame: pl.DataFrame, schema: Schema, *, required: Collection[str] | None = None) -> Conformed:
    """The same rows under the schema's names and types. A blank or unreadable cell becomes null.

    Only `required` columns (by default, all but the ignored) must be there and have their bad cells reported.
    """
    if required is None:
        required = [column.name for column in schema.columns if column.role is not Role.IGNORED]
    sources = match_columns(frame.columns, [column.name for column in schema.columns])
    sources |= _renamed_time(frame, schema, sources)
    _check_present(
        frame, [name for name in required if name not in (*sources, schema.name(Role.TIME_OF_DAY))]
    )
    reader = _Reader({name: frame[source] for name, source in sources.items()}, schema)
    columns: dict[str, pl.Series] = {}
    unread: dict[Column, pl.Series] = {}
    for column in schema.columns:
        cells = reader.cells.get(column.name)
        if column.role is Role.IGNORED:
            columns |= {} if cells is None else {column.name: cells}
        elif cells is None:
            columns[column.name] = nulls(_empty_type(column), frame.height)
        else:
            columns[column.name], bad = reader.read(column)
            if bad is not None and column.name in required and bad.any():
                unread[column] = bad
    spare = [frame[name] for name in frame.columns if name not in sources.values()]
    columns |= _with_time_of_day(columns, reader, spare, required)
    read = _with_problems(pl.DataFrame(columns), unread, reader)
    return replace(read, names=RowNames.of(frame, schema, sources))


def _with_problems(frame: pl.DataFrame, unread: dict[Column, pl.Series], reader: "_Reader") -> Conformed:
    if not unread:
        return Conformed.of(frame)
    problems, mistakes, lost, question = [], [], {}, None
    for column, bad in unread.items():
        cells = reader.cells[column.name]
        problems.append(cell_problems(column, cells, bad, reader.schema))
        gone = bad if column.kind is Kind.TEXT else bad & spreadsheet_errors(cells)
        if gone.any():
            lost[column.name] = int(gone.sum())
        if (bad & ~gone).any():
            mistakes.append(problems[-1].set(gone, None))
            if column.kind is Kind.LABEL:
                question = fraud_value_question(cells, reader.schema)
    read = Conformed.of(frame, joined(problems))
    return replace(read, mistaken=joined(mistakes) if mistakes else None, lost=lost, question=question)


def match_columns(present: list[str], wanted: list[str]) -> dict[str, str]:
    """The file's header for each wanted name, whatever its case and spacing, with or without a unit."""
    matches = {name: name for name in wanted if name in present}
    if len(matches) == len(present):
        return matches
    for agree in (_same_name, _same_but_for_unit):
        for name in wanted:
            if name in matches:
                continue
            found = [header for header in present if header not in matches.values() and agree(name, header)]
            if len(found) > 1:
                raise InputError(
                    f"Both '{found[0]}' and '{found[1]}' could be '{name}'. Rename or remove one."
                )
            matches |= dict.fromkeys([name], found[0]) if found else {}
    return matches


def _renamed_time(frame: pl.DataFrame, schema: Schema, sources: dict[str, str]) -> dict[str, str]:
    """Splitting `timestamp` into `Date` and `Time`, or joining those two, changes the header too."""
    if not schema.dated or schema[Role.TIME] in sources:
        return {}
    spare = [cells for cells in frame if cells.name not in sources.values()]
    clocks = [cells.name for cells in spare if dates.looks_like_times_of_day(cells)]
    named = [cells.name for cells in spare if headers.NAMINGS[Role.TIME].rank(cells.name) == 0]
    found = [name for name in named if name not in clocks]
    split_or_joined = len(clocks) == 1 or schema.has(Role.TIME_OF_DAY)
    return {schema[Role.TIME]: found[0]} if len(found) == 1 and split_or_joined else {}


def _same_name(one: str, other: str) -> bool:
    return name_key(one) == name_key(other)


def _same_but_for_unit(one: str, other: str) -> bool:
    unit = r"\s*[(\[][^()]*[)\]]\s*$"
    return _same_name(re.sub(unit, "", one), other) or _same_name(one, re.sub(unit, "", other))


@dataclass(frozen=True)
class _Reader:
    """Reads each column by its own evidence, or else by the habits that the file's other columns show."""

    cells: dict[str, pl.Series]
    schema: Schema

    def read(self, column: Column) -> tuple[pl.Series, pl.Series | None]:
        """The typed cells, and which of them could not be read."""
        cells = self.cells[column.name]
        if column.kind is Kind.LABEL:
            return read_labels(cells, self.schema)
        if column.kind is Kind.CATEGORY:
            return category_text(cells), None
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
        return parse_numbers(
            cells,
            decimal_comma=bool(_habit(self._decimal_commas, column.name)),
            currency=self.schema.currency if column.role in (Role.AMOUNT, *BALANCES) else None,
        )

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
        births = column.role is Role.BIRTH_DATE
        return dates.parse_dates(
            cells, day_first=day_first, zone=self.schema.time_zone, births=births, one_clock=not births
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


def _with_time_of_day(
    columns: dict[str, pl.Series], reader: _Reader, spare: list[pl.Series], required: Collection[str]
) -> dict[str, pl.Series]:
    """A file may split date and time in two columns, or join them, whichever way the schema has them."""
    time, clock = reader.schema.name(Role.TIME), reader.schema.name(Role.TIME_OF_DAY)
    if time is None or time not in reader.cells or columns[time].dtype != pl.Datetime or not (clock or spare):
        return {}
    moments = columns[time]
    if clock and clock in reader.cells:
        return {time: dates.at_time_of_day(moments, columns[clock])}
    if not _days_only(reader.cells[time], moments):
        return {clock: moments.dt.time()} if clock else {}
    clocks = [cells for cells in spare if dates.looks_like_times_of_day(cells)]
    if len(clocks) == 1:
        times = dates.parse_times_of_day(clocks[0])
        return {time: dates.at_time_of_day(moments, times)} | ({clock: times} if clock else {})
    if clock in required:
        raise InputError(f"Missing column '{clock}'. Add it, or give '{time}' its hours and minutes.")
    return {}


def _days_only(cells: pl.Series, moments: pl.Series) -> bool:
    """One or two payments may really have been made at midnight, if their cells say so."""
    if not (moments.count() and dates.all_at_midnight(moments)):
        return False
    return moments.count() > 2 or not as_text(cells).str.contains(":").any()


def _check_present(frame: pl.DataFrame, missing: list[str]) -> None:
    if missing:
        shown = ", ".join(map(excerpt, frame.columns[:15])) + (", …" if frame.width > 15 else "")
        names = ", ".join(f"'{name}'" for name in missing)
        what, them = ("columns", "them") if len(missing) > 1 else ("column", "it")
        raise InputError(f"Missing {what} {names}. Add {them}, or correct the header. The file has: {shown}.")


def _empty_type(column: Column) -> pl.DataType:
    return pl.Time() if column.role is Role.TIME_OF_DAY else _EMPTY[column.kind]
