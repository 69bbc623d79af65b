"""The one place where a table's cells become the typed columns that a schema describes."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.inference import headers
from trustguard.data.inference.event_layouts import other_layout
from trustguard.data.labels import ADDED_LABEL, FraudValueNeeded, fraud_value_question
from trustguard.data.parsing import dates
from trustguard.data.parsing.amounts import doubtful_signs, drop_foreign_amounts, fold_directions
from trustguard.data.parsing.cell_problems import CellFault, cell_problems, joined, unreadable_as
from trustguard.data.parsing.cells import CellReader
from trustguard.data.parsing.origin import RowNames, excerpt
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.time_range import implausible_times
from trustguard.data.values import as_text, name_key, nulls, spreadsheet_errors
from trustguard.errors import InputError

_EMPTY = {
    Kind.NUMBER: pl.Float64(),
    Kind.CATEGORY: pl.String(),
    Kind.DATETIME: dates.MOMENT,
    Kind.TEXT: pl.String(),
    Kind.LABEL: pl.Int8(),
}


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
    """How many cells of each column are null although training goes on: those that a spreadsheet has rounded
    or replaced by an error, implausible times, and amounts in another currency."""
    question: FraudValueNeeded | None = None
    foreign: pl.Series | None = None
    """The rows in another currency, which cannot be scored."""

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
        unreadable = self.of(self.frame, self.mistaken).unreadable
        return replace(self, unreadable=unreadable if self.foreign is None else unreadable | self.foreign)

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
    Amounts, direction and status may come in another layout than the schema's: see `event_layouts`.
    """
    if required is None:
        required = [c.name for c in schema.columns if c.role is not Role.IGNORED and c.reason != ADDED_LABEL]
    sources, extra = _sources(frame, schema)
    _check_present(frame, _missing(schema, sources, extra, required))
    reading = replace(schema, columns=(*schema.columns, extra)) if extra else schema
    reader = CellReader({name: frame[source] for name, source in sources.items()}, reading)
    columns: dict[str, pl.Series] = {}
    faults: list[CellFault] = []
    for column in reading.columns:
        cells = reader.cells.get(column.name)
        if column.role is Role.IGNORED:
            columns |= {} if cells is None else {column.name: cells}
        elif cells is None:
            columns[column.name] = nulls(_empty_type(column), frame.height)
        else:
            columns[column.name], bad = reader.read(column)
            if bad is not None and bad.any():
                faults.append(CellFault(column, cells, bad, unreadable_as(column, schema)))
    spare = [frame[name] for name in frame.columns if name not in sources.values()]
    columns |= _with_time_of_day(columns, reader, spare, required)
    faults += _drop_implausible_times(columns, reader)
    doubt = doubtful_signs(columns, schema)
    faults += fold_directions(columns, reader.cells, reading, required)
    foreign = drop_foreign_amounts(columns, frame, sources, reading)
    if extra:
        del columns[extra.name]
    if schema.name(Role.AMOUNT) in required:
        required = [*required, *(c.name for c in reading.columns if c.role in (Role.CREDIT, Role.DIRECTION))]
    faults = [fault for fault in (*faults, foreign) if fault and fault.column.name in required]
    read = _with_problems(pl.DataFrame(columns), faults, schema)
    if doubt is not None:
        read = replace(read, problems=joined([read.problems, doubt]).alias(read.problems.name))
    if foreign and schema[Role.AMOUNT] in required:
        read = replace(read, foreign=foreign.rows)
    return replace(read, names=RowNames.of(frame, schema, sources))


def missing_columns(frame: pl.DataFrame, schema: Schema, required: Collection[str]) -> list[str]:
    """Those of `required` that `conform` would not find, in any layout."""
    return _missing(schema, *_sources(frame, schema), required)


def _sources(frame: pl.DataFrame, schema: Schema) -> tuple[dict[str, str], Column | None]:
    """The file's header for each column; and a column of credits, if only the file has one."""
    sources = match_columns(frame.columns, [column.name for column in schema.columns])
    sources |= _renamed_time(frame, schema, sources)
    extra = None
    for role, header in other_layout(schema, sources, frame).items():
        if not schema.has(role):
            extra = Column(header, role, Kind.NUMBER, derived=True)
        sources[schema.name(role) or header] = header
    return sources, extra


def _missing(
    schema: Schema, sources: dict[str, str], extra: Column | None, required: Collection[str]
) -> list[str]:
    optional = [Role.TIME_OF_DAY, Role.CREDIT, Role.DIRECTION, Role.STATUS, Role.CURRENCY]
    if extra or schema.name(Role.CREDIT) in sources:
        optional.append(Role.AMOUNT)
    return [name for name in required if name not in sources and name not in map(schema.name, optional)]


def _drop_implausible_times(columns: dict[str, pl.Series], reader: CellReader) -> list[CellFault]:
    time = reader.schema.column(Role.TIME)
    if time is None or (rows := implausible_times(columns[time.name], reader.schema)) is None:
        return []
    columns[time.name] = columns[time.name].set(rows, None)
    complaint = "an implausible time, far from all others"
    return [CellFault(time, reader.cells[time.name], rows, complaint, lost=True)]


def _with_problems(frame: pl.DataFrame, faults: list[CellFault], schema: Schema) -> Conformed:
    if not faults:
        return Conformed.of(frame)
    problems, mistakes, question = [], [], None
    lost: dict[str, int] = {}
    for fault in faults:
        column, bad = fault.column, fault.rows
        problems.append(cell_problems(fault))
        gone = bad if fault.lost or column.kind is Kind.TEXT else bad & spreadsheet_errors(fault.cells)
        if gone.any():
            lost[column.name] = lost.get(column.name, 0) + int(gone.sum())
        if (bad & ~gone).any():
            mistakes.append(problems[-1].set(gone, None))
            if column.kind is Kind.LABEL:
                question = fraud_value_question(fault.cells, schema)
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


def _with_time_of_day(
    columns: dict[str, pl.Series], reader: CellReader, spare: list[pl.Series], required: Collection[str]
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
