"""The one place where a table's cells become the typed columns that a schema describes."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from trustguard.data import dates, headers
from trustguard.data.numbers import parse_numbers, uses_decimal_comma
from trustguard.data.schema import BALANCES, Column, Kind, Role, Schema
from trustguard.data.values import (
    BLANKS,
    EXACT_IN_A_FLOAT,
    as_text,
    category_text,
    filled_text,
    identifier_text,
    name_key,
    nulls,
    parse_labels,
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
_ROUNDED_ID = r"^\d(\.\d+)?[eE]\+\d\d$"


@dataclass(frozen=True)
class Conformed:
    frame: pl.DataFrame
    problems: pl.Series
    """What could not be read in each row; null where all is well."""
    unreadable: pl.Series

    @classmethod
    def of(cls, frame: pl.DataFrame, problems: pl.Series | None = None) -> Self:
        """Rows that are conformed already, with whatever was wrong with each."""
        told = nulls(pl.String(), frame.height) if problems is None else problems
        bad = pl.Series(np.zeros(frame.height, bool)) if problems is None else problems.is_not_null()
        return cls(frame, told.alias("problem"), bad.alias("unreadable"))

    def strict(self) -> pl.DataFrame:
        """The frame, provided that every cell could be read."""
        if not self.unreadable.any():
            return self.frame
        rows = self.unreadable.arg_true()
        others = f" {len(rows):,} rows have such a cell." if len(rows) > 1 else ""
        raise InputError(
            f"Row {rows[0] + 1:,}: {self.problems[rows[0]]}. Correct the cell or leave it blank.{others}"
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
    problems = []
    for column in schema.columns:
        cells = reader.cells.get(column.name)
        if column.role is Role.IGNORED:
            columns |= {} if cells is None else {column.name: cells}
        elif cells is None:
            columns[column.name] = nulls(_empty_type(column), frame.height)
        else:
            columns[column.name], bad = reader.read(column)
            if bad is not None and column.name in required and bad.any():
                problems.append(_problems(column, cells, bad, schema))
    spare = [frame[name] for name in frame.columns if name not in sources.values()]
    columns |= _with_time_of_day(columns, reader, spare, required)
    return Conformed.of(pl.DataFrame(columns), _joined(problems) if problems else None)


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
            return parse_labels(cells)
        if column.kind is Kind.CATEGORY:
            return category_text(cells), None
        if column.kind is Kind.TEXT:
            return _identifiers(cells)
        typed = self._numbers(column) if column.kind is Kind.NUMBER else self._dates(column)
        if typed.null_count() == cells.null_count():
            return typed, None
        return typed, typed.is_null() & filled_text(cells, BLANKS + _NOT_FINITE).is_not_null()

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
        day_first = _habit(self._days_first, column.name)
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
    return text.set(rounded, None), rounded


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
        shown = ", ".join(frame.columns[:15]) + (", …" if frame.width > 15 else "")
        names = ", ".join(f"'{name}'" for name in missing)
        what, them = ("columns", "them") if len(missing) > 1 else ("column", "it")
        raise InputError(f"Missing {what} {names}. Add {them}, or correct the header. The file has: {shown}.")


def _empty_type(column: Column) -> pl.DataType:
    return pl.Time() if column.role is Role.TIME_OF_DAY else _EMPTY[column.kind]


def _problems(column: Column, cells: pl.Series, bad: pl.Series, schema: Schema) -> pl.Series:
    rows = bad.arg_true()
    values = as_text(cells.gather(rows)).str.strip_chars().str.head(60)
    told = f"column '{column.name}' holds '" + values + f"', which is {_complaint(column, schema)}"
    return nulls(pl.String(), len(cells)).scatter(rows, told)


def _complaint(column: Column, schema: Schema) -> str:
    if column.role is Role.TIME_OF_DAY:
        return "not a time such as 14:05"
    if column.role in (Role.AMOUNT, *BALANCES) and schema.currency:
        return f"not a number in {schema.currency}"
    return {
        Kind.NUMBER: "not a number",
        Kind.DATETIME: "not a date such as 2024-03-31 14:05",
        Kind.LABEL: "not a label such as 1 or 0, yes or no, fraud or legit",
        Kind.TEXT: "an identifier that a spreadsheet has rounded (export the column as text)",
    }[column.kind]


def _joined(problems: list[pl.Series]) -> pl.Series:
    told = pl.concat_str([pl.lit(series) for series in problems], separator="; ", ignore_nulls=True)
    return pl.select(pl.when(told != "").then(told)).to_series()
