"""The form in which a transaction is stored: its key and version, its facts, and the user's own cells.

A stored row never changes. A correction is the next version under the same key, so it can be taken back.
"""

import secrets
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

import numpy as np
import polars as pl

from trustguard.data.conform import conform, match_columns
from trustguard.data.display import moment
from trustguard.data.events import has_direction, has_status
from trustguard.data.facts import (
    CELL,
    ID,
    KNOWN,
    LABEL,
    TYPES,
    as_cell,
    cell_type,
    digested_columns,
    facts_of,
)
from trustguard.data.inference.event_words import meaning_of
from trustguard.data.schema import RESULT_COLUMNS, SHARED_ROLES, Column, Role, Schema
from trustguard.data.values import as_text, name_key, nulls

KEY, VERSION, UPLOAD, REVISION, STATE = "key", "version", "upload", "revision", "state"
BOOKKEEPING = {
    KEY: pl.Int64(),
    VERSION: pl.Int32(),
    UPLOAD: pl.Int64(),
    REVISION: pl.Int64(),
    STATE: pl.Int8(),
}
FIXED = BOOKKEEPING | TYPES
NO_UPLOAD = 0
"""The upload of a row that came through the API."""
_FACT_ROLES = (
    Role.ID,
    Role.ACCOUNT,
    Role.COUNTERPARTY,
    Role.TIME,
    Role.AMOUNT,
    Role.TYPE,
    Role.DIRECTION,
    Role.STATUS,
)
_UNSTORED = (Role.LABEL, Role.LABEL_DATE)


class RecordState(IntEnum):
    STANDING = 0
    REPEAT = 1
    """Only a key and a version: another upload held this row too, and keeps it if the first is withdrawn."""
    WITHDRAWN = 2
    """No part of history. It is kept so that its decision or label finds it if it is sent again."""


def new_key() -> int:
    """The first of a run of keys. It is random, so that no writer has to wait for one."""
    return secrets.randbits(62) + 1


def records_of(
    rows: pl.DataFrame, schema: Schema, first_key: int, given: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Conformed rows as new records. `given` is the table as it came, whose other columns travel along."""
    columns = [pl.Series(KEY, np.arange(first_key, first_key + rows.height)), *facts_of(rows, schema)]
    columns += [
        as_cell(rows[c.name], c) for c in schema.columns if c.role not in _UNSTORED and c.name in rows
    ]
    if given is not None:
        known = {*match_columns(given.columns, [c.name for c in schema.columns]).values(), *RESULT_COLUMNS}
        columns += [as_text(cells).alias(CELL + cells.name) for cells in given if cells.name not in known]
    return pl.DataFrame(columns)


def rows_of(records: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Records that were read for this schema, as conformed rows."""

    def cells(column: Column) -> pl.Series:
        if column.role is Role.LABEL:
            return records[LABEL]
        if column.role is Role.LABEL_DATE:
            return on_clock(records[KNOWN], schema)
        return records.get_column(CELL + column.name, default=nulls(cell_type(column), records.height))

    return pl.DataFrame({column.name: cells(column) for column in schema.columns})


def on_clock(seconds: pl.Series, schema: Schema) -> pl.Series:
    if schema.dated:
        return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return seconds / schema.seconds_per_tick


def moment_of(seconds: float, schema: Schema) -> str:
    """A stored time in words."""
    return moment(on_clock(pl.Series([seconds]), schema).item(), schema)


@lru_cache(maxsize=32)
def record_types(schema: Schema) -> dict[str, pl.DataType]:
    return FIXED | {CELL + c.name: cell_type(c) for c in schema.columns if c.role not in _UNSTORED}


@lru_cache(maxsize=64)
def same_facts(written: Schema, wanted: Schema) -> bool:
    """Whether the facts that were stored under one schema are those that the other would find."""
    names = _names(written, wanted)
    for role in _FACT_ROLES:
        old, new = written.column(role), wanted.column(role)
        if (old and old.name) != (new and names.get(new.name, "")):
            return False
        if (
            old
            and new
            and any(meaning_of(old, v) != meaning_of(new, v) for v, _ in (*old.meanings, *new.meanings))
        ):
            return False
    digested = ([(name_key(c.name), c.kind) for c in digested_columns(each)] for each in (written, wanted))
    return (
        (written.dated, written.seconds_per_tick) == (wanted.dated, wanted.seconds_per_tick)
        and (has_direction(written), has_status(written)) == (has_direction(wanted), has_status(wanted))
        and next(digested) == next(digested)
    )


def reread(records: pl.DataFrame, written: Schema, wanted: Schema) -> pl.DataFrame:
    """Records as they would be had they come in under another schema, such as one with a role corrected."""
    if written == wanted:
        return records
    renamed = {CELL + old: CELL + new for new, old in _names(written, wanted).items()}
    records = records.drop({*renamed.values()} - {*renamed}, strict=False).rename(renamed, strict=False)
    cells = pl.DataFrame(
        {name.removeprefix(CELL): records[name] for name in records.columns if name not in FIXED}
    )
    if same_facts(written, wanted):
        # Only a column that has become an input, or has ceased to be one, is of the wrong type.
        retyped = [c for c in wanted.columns if c.name in cells and cells[c.name].dtype != cell_type(c)]
        narrow = Schema(tuple(retyped), day_first=wanted.day_first, decimal_comma=wanted.decimal_comma)
        rows = conform(cells[[c.name for c in retyped]], narrow, required=()).frame if retyped else cells
        return records.with_columns(as_cell(rows[column.name], column) for column in retyped)
    used = {column.name for column in written.columns if column.role is not Role.IGNORED}
    used |= {*match_columns(cells.columns, [column.name for column in wanted.columns]).values()}
    rows = conform(cells[[name for name in cells.columns if name in used]], wanted, required=()).frame
    fresh = records_of(rows, wanted, 0).drop(KEY, LABEL, KNOWN)
    if not written.has(Role.ID):  # The API's own ids are in no cell.
        fresh = fresh.with_columns(pl.col(ID).fill_null(records[ID]))
    return records.with_columns(fresh)


def with_cells(records: pl.LazyFrame, written: Schema, wanted: Schema, names: Sequence[str]) -> pl.LazyFrame:
    """The FIXED columns and these cells, as `reread` gives them. Nothing is read yet if nothing changes."""
    types = record_types(wanted)
    kept = [*FIXED, *(CELL + name for name in names)]
    stored = records.collect_schema() if names else {}
    if same_facts(written, wanted):
        sources = {CELL + name: CELL + _names(written, wanted).get(name, name) for name in names}
        if all(stored.get(source) == types[name] for name, source in sources.items()):
            return records.select(*FIXED, **sources)
        records = records.select(*FIXED, *(source for source in sources.values() if source in stored))
    found = reread(records.collect(), written, wanted)
    return found.lazy().select(
        name if name in found else pl.lit(None, types[name]).alias(name) for name in kept
    )


def history_facts(records: pl.DataFrame, schema: Schema, names: Sequence[str]) -> pl.DataFrame:
    """The key, the facts and these cells."""
    types = record_types(schema)
    cells = (records.get_column(CELL + n, default=nulls(types[CELL + n], records.height)) for n in names)
    return records[[KEY, *TYPES]].hstack([each.alias(CELL + n) for n, each in zip(names, cells, strict=True)])


def filled_cells(records: pl.DataFrame) -> int:
    return sum(cells.count() for cells in records if cells.name not in FIXED)


@lru_cache(maxsize=64)
def _names(written: Schema, wanted: Schema) -> dict[str, str]:
    """The stored column behind each wanted one: that of its name, or else that of its role."""
    stored = [column.name for column in written.columns if column.role not in _UNSTORED]
    columns = [column for column in wanted.columns if column.role not in _UNSTORED]
    names = match_columns(stored, [column.name for column in columns])
    for column in columns:
        other = None if column.role in SHARED_ROLES else written.column(column.role)
        if other and other.kind is column.kind and other.name not in names.values():
            names.setdefault(column.name, other.name)
    return names
