"""The ledger: the transactions and labels of each named source, which live models draw history from.

Rows go in and come out conformed to a schema. They are stored under their roles, so that two exports of
one source need not name their columns alike.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl
import sqlalchemy as sa
from filelock import FileLock

from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.values import identifier_text, nulls
from trustguard.workspace import labels, recent
from trustguard.workspace.database import insertion, new_id, now
from trustguard.workspace.folder import Workspace
from trustguard.workspace.overlap import ENTRY, IDENTITY, may_repeat, stored_entries
from trustguard.workspace.recent import LABELS
from trustguard.workspace.segments import (
    PARTIES,
    Segment,
    buckets_of,
    files_of,
    folder_of,
    involves_any,
    reading_files,
    segments_of,
    table,
)

SECONDS_FOR_READERS = 600
MOST_MERGED = 5_000_000
"""Merging is done in memory, and a small upload may set it off."""
DTYPES = {Kind.NUMBER: pl.Float64(), Kind.DATETIME: pl.Datetime("us"), Kind.LABEL: pl.Int8()}


@dataclass(frozen=True)
class Source:
    name: str
    transactions: int
    updated_at: datetime


@dataclass(frozen=True)
class Addition:
    """What some rows add to a source. Its files are written, and count once it is committed."""

    transactions: int = 0
    labels: int = 0
    """Labels given to, or changed on, transactions that the source already had."""
    segment: Segment | None = None
    merged: Sequence[Segment] = ()

    def commit(self, connection: sa.Connection) -> None:
        if self.segment:
            connection.execute(table.delete().where(table.c.id.in_([old.id for old in self.merged])))
            connection.execute(insertion(table, self.segment))


@contextmanager
def adding(workspace: Workspace, source: str, rows: pl.DataFrame, schema: Schema) -> Iterator[Addition]:
    """Prepare the rows that the source lacks. Commit inside the block, while other writers wait."""
    with sole_writer(workspace):
        _compact(workspace, source, clock_of(schema))
        yield _addition(workspace, source, _keepable(stored_form(rows, schema)), clock_of(schema))


def compact(workspace: Workspace, source: str, clock: str) -> None:
    """Make a segment of the source's recent rows. Readers see no difference."""
    with sole_writer(workspace):
        _compact(workspace, source, clock)


@reading_files()
def history(workspace: Workspace, source: str, rows: pl.DataFrame, schema: Schema) -> pl.DataFrame | None:
    """Every transaction made by one of the rows' accounts, or paid to any of their parties."""
    accounts, counterparties = (_parties(rows, schema, role) for role in PARTIES)
    parties, clock = (accounts, pl.concat([accounts, counterparties])), clock_of(schema)
    with workspace.reading() as connection:
        segments = segments_of(connection, source, clock)
        newest = recent.read(connection, source, clock, (parties[0].to_list(), parties[1].to_list()))
        told = labels.read(connection, source, clock, parties[1].to_list())
    found = [part for segment in segments for part in segment.scans_for(workspace, parties)]
    if newest is not None:
        found.append(newest.lazy().filter(involves_any(parties)))
    if not found:
        return None
    stored = _in_order(latest(found))
    stored = stored if told is None else labels.laid_over(stored, told)
    return stored.select(_restored(stored, column) for column in _kept(schema))


@reading_files()
def everything(
    workspace: Workspace, source: str, schema: Schema, *, since: float | None = None
) -> pl.DataFrame | None:
    """The source in time order, or its part after `since`, with the ORIGIN of each later label."""
    with workspace.reading() as connection:
        parts = _parts(workspace, connection, source, clock_of(schema))
        told = labels.read(connection, source, clock_of(schema))
    if not parts:
        return None
    rows, time = latest(parts), pl.col(Role.TIME.value)
    stored = _in_order(rows if since is None else rows.filter(time.to_physical() > since))
    stored = labels.laid_over(stored, told)
    return stored.select(*(_restored(stored, column) for column in _kept(schema)), labels.ORIGIN)


@reading_files()
def some_accounts(workspace: Workspace, source: str, schema: Schema, rows: int) -> pl.Series:
    """Those of a few of the source's oldest rows."""
    with workspace.reading() as connection:
        parts = _parts(workspace, connection, source, clock_of(schema))
    return parts[0].select(Role.ACCOUNT.value).head(rows).collect().to_series() if parts else pl.Series()


@reading_files()
def latest_time(workspace: Workspace, source: str, schema: Schema) -> float | None:
    """A date's microseconds, or ticks."""
    with workspace.reading() as connection:
        parts = _parts(workspace, connection, source, clock_of(schema))
    last = pl.col(Role.TIME.value).max().to_physical()
    return max((part.select(last).collect().item() for part in parts), default=None)


def _in_order(rows: pl.LazyFrame) -> pl.DataFrame:
    return rows.collect().rechunk().sort(Role.TIME.value, ENTRY)


def _parts(workspace: Workspace, connection: sa.Connection, source: str, clock: str) -> list[pl.LazyFrame]:
    """Read on one connection, so that a compaction meanwhile neither hides nor doubles a row."""
    parts = [segment.scan(workspace, Role.ACCOUNT) for segment in segments_of(connection, source, clock)]
    newest = recent.read(connection, source, clock)
    return parts if newest is None else [*parts, newest.lazy()]


def sources(workspace: Workspace) -> list[Source]:
    parts = sa.union_all(
        sa.select(table.c.source, table.c.transactions, table.c.written_at),
        sa.select(recent.table.c.source, sa.literal(1), recent.table.c.written_at),
    ).subquery()
    query = sa.select(
        parts.c.source.label("name"),
        sa.cast(sa.func.sum(parts.c.transactions), sa.BigInteger).label("transactions"),
        sa.func.max(parts.c.written_at).label("updated_at"),
    )
    return [Source(**row) for row in workspace.rows(query.group_by(parts.c.source).order_by(parts.c.source))]


@contextmanager
def forgetting(workspace: Workspace, source: str) -> Iterator[sa.Delete]:
    """Commit the statement inside the block; the source's files are then deleted."""
    with sole_writer(workspace):
        yield table.delete().where(table.c.source == source)
        _sweep(workspace, older_than=0)


@contextmanager
def sole_writer(workspace: Workspace) -> Iterator[None]:
    with FileLock(workspace.folder / "ledger.lock"):
        # A row without its file may mean an older database, whose history lives on in files it never knew.
        if all(path.exists() for _, path in files_of(workspace)):
            _sweep(workspace, older_than=SECONDS_FOR_READERS)
        yield


def _sweep(workspace: Workspace, *, older_than: float) -> None:
    """Delete files that no row points to: those that were merged, and those of a writer that died."""
    kept = {row["id"] for row in workspace.rows(sa.select(table.c.id))}
    for path in filter(Path.is_file, folder_of(workspace).glob("*")):
        if path.name.partition(".")[0] not in kept and time.time() - path.stat().st_mtime >= older_than:
            path.unlink()


def _compact(workspace: Workspace, source: str, clock: str) -> None:
    with workspace.reading() as connection:
        rows = recent.read(connection, source, clock)
    if rows is not None:
        addition = _addition(workspace, source, _keepable(rows.drop(ENTRY)), clock)
        with workspace.writing() as connection:
            addition.commit(connection)
            connection.execute(recent.removal(source, clock, rows[ENTRY][-1]))


@reading_files()
def _addition(workspace: Workspace, source: str, rows: pl.DataFrame, clock: str) -> Addition:
    with workspace.reading() as connection:
        segments = segments_of(connection, source, clock)
    fresh, relabelled = _news(workspace, segments, rows) if segments else (rows, rows.clear())
    if fresh.is_empty() and relabelled.is_empty():
        return Addition()
    known = sum(segment.transactions for segment in segments)
    fresh = fresh.with_columns(pl.int_range(known, known + pl.len()).alias(ENTRY))
    merged, transactions = _worth_merging(segments, fresh.height)
    carried = [old.scan(workspace, Role.ACCOUNT) for old in merged]
    if relabelled.height:
        carried.append(relabelled.lazy())
    contents = pl.concat([latest(carried).collect(), fresh], how="diagonal_relaxed") if carried else fresh
    position = segments[-1].position + 1 if segments else 0
    segment = Segment(new_id(), source, clock, position, transactions, now())
    segment.write(workspace, contents)
    for old in merged:
        for party in PARTIES:
            old.path(workspace, party).touch()  # Readers that have its name get time to finish.
    return Addition(fresh.height, relabelled.height, segment, merged)


def _news(
    workspace: Workspace, segments: list[Segment], rows: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that are not stored yet, and the stored rows whose label these change."""
    buckets = buckets_of(rows[Role.ACCOUNT.value]).unique()
    nearby = [segment.scan(workspace, Role.ACCOUNT, buckets) for segment in segments]
    possible = may_repeat(rows)
    stored = latest([part.select(ENTRY, *IDENTITY, *LABELS).filter(possible) for part in nearby]).collect()
    rows = rows.with_columns(stored_entries(rows, stored))

    label, date = (pl.col(name) for name in LABELS)
    told = rows.filter(pl.col(ENTRY).is_not_null(), label.is_not_null()).select(ENTRY, *LABELS)
    compared = told.join(stored.select(ENTRY, was=label, was_dated=date), on=ENTRY)
    redated = date.is_not_null() & date.cast(pl.String).ne_missing(pl.col("was_dated").cast(pl.String))
    changes = compared.filter(label.ne_missing(pl.col("was")) | redated).select(ENTRY, *LABELS)
    changed = latest([part.filter(pl.col(ENTRY).is_in(changes[ENTRY].implode())) for part in nearby])
    relabelled = changed.drop(LABELS).collect().join(changes, on=ENTRY) if changes.height else rows.clear()
    return rows.filter(pl.col(ENTRY).is_null()), relabelled


def _worth_merging(segments: list[Segment], transactions: int) -> tuple[list[Segment], int]:
    """A small segment is kept over twice the size of the next, so that a look-up opens few files."""
    merged: list[Segment] = []
    for segment in reversed(segments):
        if segment.transactions > min(2 * transactions, MOST_MERGED - transactions):
            break
        merged.insert(0, segment)
        transactions += segment.transactions
    return merged, transactions


def latest(parts: list[pl.LazyFrame]) -> pl.LazyFrame:
    """Each transaction once, as the last part that holds it has it."""
    if len(parts) == 1:
        return parts[0]
    return pl.concat(parts, how="diagonal_relaxed").filter(pl.col(ENTRY).is_last_distinct())


def clock_of(schema: Schema) -> str:
    return recent.DATES if schema.dated else f"ticks of {schema.seconds_per_tick:g} s"


def _kept(schema: Schema) -> list[Column]:
    # Conforming has folded a time of day into the time.
    return [column for column in schema.columns if column.role not in (Role.IGNORED, Role.TIME_OF_DAY)]


def _stored_name(column: Column) -> str:
    return f"input {column.name}" if column.role is Role.INPUT else column.role.value


def _parties(rows: pl.DataFrame, schema: Schema, role: Role) -> pl.Series:
    names = rows[schema[role]].drop_nulls().unique() if schema.has(role) else pl.Series(dtype=pl.String)
    return identifier_text(names)


def stored_form(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Conformed rows under their roles, row for row."""

    def cells(column: Column) -> pl.Series:
        given = rows[column.name]
        if column.kind in DTYPES:
            return given.cast(DTYPES[column.kind])
        return identifier_text(given) if column.role.value in IDENTITY else given.cast(pl.String)

    stored = {_stored_name(column): cells(column) for column in _kept(schema)}
    blanks = {Role.AMOUNT.value: pl.Float64(), Role.LABEL.value: pl.Int8(), Role.LABEL_DATE.value: pl.Null()}
    absent = [name for name in (*IDENTITY, *LABELS) if name not in stored]
    blank = {name: nulls(blanks.get(name, pl.String()), rows.height) for name in absent}
    return pl.DataFrame(stored | blank)


def _keepable(stored: pl.DataFrame) -> pl.DataFrame:
    """Those with a time, and of an account's rows with one id the last."""
    stored = stored.filter(pl.col(Role.TIME.value).is_not_null())
    if stored[Role.ID.value].null_count() == stored.height:
        return stored
    repeated = (
        pl.col(Role.ID.value).is_not_null() & ~pl.struct(Role.ID.value, Role.ACCOUNT.value).is_last_distinct()
    )
    return stored.filter(~repeated)


def _restored(stored: pl.DataFrame, column: Column) -> pl.Expr:
    name = _stored_name(column)
    cells = pl.col(name) if name in stored else pl.repeat(None, pl.len())
    return cells.cast(DTYPES.get(column.kind, pl.String()), strict=False).alias(column.name)
