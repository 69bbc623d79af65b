"""The ledger: the transactions and labels of each named source, which live models draw history from.

Rows go in and come out conformed to a schema. They are stored under their roles, so that two exports of
one source need not name their columns alike.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

import polars as pl
import sqlalchemy as sa
from filelock import FileLock

from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.values import identifier_text
from trustguard.workspace import labels
from trustguard.workspace.database import insertion, new_id, now
from trustguard.workspace.folder import Workspace
from trustguard.workspace.overlap import ENTRY, IDENTITY, stored_entries
from trustguard.workspace.segments import PARTIES, Segment, buckets_of, folder_of, table

LABELS = (Role.LABEL.value, Role.LABEL_DATE.value)
SECONDS_FOR_READERS = 600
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
        yield _addition(workspace, source, _stored_form(rows, schema), clock_of(schema))


def history(workspace: Workspace, source: str, rows: pl.DataFrame, schema: Schema) -> pl.DataFrame | None:
    """Every transaction made by one of the rows' accounts, or paid to any of their parties."""
    segments = _segments(workspace, source, clock_of(schema))
    if not segments:
        return None
    accounts, counterparties = (_parties(rows, schema, role) for role in PARTIES)
    wanted = {Role.ACCOUNT: accounts, Role.COUNTERPARTY: pl.concat([accounts, counterparties])}
    buckets = {role: buckets_of(names).unique() for role, names in wanted.items()}
    found = [
        segment.scan(workspace, role, buckets[role]).filter(pl.col(role.value).is_in(names.implode()))
        for segment in segments
        for role, names in wanted.items()
    ]
    stored = _latest(found).sort(Role.TIME.value, ENTRY).collect()
    told = labels.given(workspace, source, clock_of(schema), wanted[Role.COUNTERPARTY])
    stored = labels.laid_over(stored, told) if told.height else stored
    return stored.select(_restored(stored, column) for column in _kept(schema))


def everything(
    workspace: Workspace, source: str, schema: Schema, *, since: float | None = None
) -> pl.DataFrame | None:
    """The source in time order, or its part after `since`, with the ORIGIN of each later label."""
    rows = _whole(workspace, source, schema)
    if rows is None:
        return None
    time = pl.col(Role.TIME.value)
    stored = (rows if since is None else rows.filter(time.to_physical() > since)).sort(time, ENTRY).collect()
    stored = labels.laid_over(stored, labels.given(workspace, source, clock_of(schema)))
    return stored.select(*(_restored(stored, column) for column in _kept(schema)), labels.ORIGIN)


def latest_time(workspace: Workspace, source: str, schema: Schema) -> float | None:
    """A date's microseconds, or ticks."""
    latest = pl.col(Role.TIME.value).max().to_physical()
    segments = _segments(workspace, source, clock_of(schema))
    times = [segment.scan(workspace, Role.ACCOUNT).select(latest).collect().item() for segment in segments]
    return max(times, default=None)


def _whole(workspace: Workspace, source: str, schema: Schema) -> pl.LazyFrame | None:
    segments = _segments(workspace, source, clock_of(schema))
    return _latest([segment.scan(workspace, Role.ACCOUNT) for segment in segments]) if segments else None


def sources(workspace: Workspace) -> list[Source]:
    query = sa.select(
        table.c.source.label("name"),
        sa.cast(sa.func.sum(table.c.transactions), sa.BigInteger).label("transactions"),
        sa.func.max(table.c.written_at).label("updated_at"),
    )
    return [Source(**row) for row in workspace.rows(query.group_by(table.c.source).order_by(table.c.source))]


@contextmanager
def forgetting(workspace: Workspace, source: str) -> Iterator[sa.Delete]:
    """Commit the statement inside the block; the source's files are then deleted."""
    with sole_writer(workspace):
        yield table.delete().where(table.c.source == source)
        _sweep(workspace, older_than=0)


@contextmanager
def sole_writer(workspace: Workspace) -> Iterator[None]:
    with FileLock(workspace.folder / "ledger.lock"):
        _sweep(workspace, older_than=SECONDS_FOR_READERS)
        yield


def _sweep(workspace: Workspace, *, older_than: float) -> None:
    """Delete files that no row points to: those that were merged, and those of a writer that died."""
    kept = {row["id"] for row in workspace.rows(sa.select(table.c.id))}
    for path in folder_of(workspace).glob("*"):
        if path.name.partition(".")[0] not in kept and time.time() - path.stat().st_mtime >= older_than:
            path.unlink()


def _addition(workspace: Workspace, source: str, rows: pl.DataFrame, clock: str) -> Addition:
    segments = _segments(workspace, source, clock)
    fresh, relabelled = _news(workspace, segments, rows) if segments else (rows, rows.clear())
    if fresh.is_empty() and relabelled.is_empty():
        return Addition()
    known = sum(segment.transactions for segment in segments)
    fresh = fresh.with_columns(pl.int_range(known, known + pl.len()).alias(ENTRY))
    merged, transactions = _worth_merging(segments, fresh.height)
    carried = [old.scan(workspace, Role.ACCOUNT) for old in merged]
    if relabelled.height:
        carried.append(relabelled.lazy())
    contents = pl.concat([_latest(carried).collect(), fresh], how="diagonal_relaxed") if carried else fresh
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
    stored = _latest([part.select(ENTRY, *IDENTITY, *LABELS) for part in nearby]).collect()
    rows = rows.with_columns(stored_entries(rows, stored))

    label, date = (pl.col(name) for name in LABELS)
    told = rows.filter(pl.col(ENTRY).is_not_null(), label.is_not_null()).select(ENTRY, *LABELS)
    compared = told.join(stored.select(ENTRY, was=label, was_dated=date), on=ENTRY)
    redated = date.is_not_null() & date.cast(pl.String).ne_missing(pl.col("was_dated").cast(pl.String))
    changes = compared.filter(label.ne_missing(pl.col("was")) | redated).select(ENTRY, *LABELS)
    changed = _latest([part.filter(pl.col(ENTRY).is_in(changes[ENTRY].implode())) for part in nearby])
    relabelled = changed.drop(LABELS).collect().join(changes, on=ENTRY) if changes.height else rows.clear()
    return rows.filter(pl.col(ENTRY).is_null()), relabelled


def _worth_merging(segments: list[Segment], transactions: int) -> tuple[list[Segment], int]:
    """Each segment is kept over twice the size of the next, so that a look-up opens few files."""
    merged: list[Segment] = []
    for segment in reversed(segments):
        if segment.transactions > 2 * transactions:
            break
        merged.insert(0, segment)
        transactions += segment.transactions
    return merged, transactions


def _latest(parts: list[pl.LazyFrame]) -> pl.LazyFrame:
    """Each transaction once, as the last part that holds it has it."""
    if len(parts) == 1:
        return parts[0]
    return pl.concat(parts, how="diagonal_relaxed").filter(pl.col(ENTRY).is_last_distinct())


def _segments(workspace: Workspace, source: str, clock: str) -> list[Segment]:
    query = table.select().where(table.c.source == source, table.c.clock == clock).order_by(table.c.position)
    return [Segment(**row) for row in workspace.rows(query)]


def clock_of(schema: Schema) -> str:
    return "dates" if labels.has_dates(schema) else f"ticks of {schema.seconds_per_tick:g} s"


def _kept(schema: Schema) -> list[Column]:
    # Conforming has folded a time of day into the time.
    return [column for column in schema.columns if column.role not in (Role.IGNORED, Role.TIME_OF_DAY)]


def _stored_name(column: Column) -> str:
    return f"input {column.name}" if column.role is Role.INPUT else column.role.value


def _parties(rows: pl.DataFrame, schema: Schema, role: Role) -> pl.Series:
    names = rows[schema[role]].drop_nulls().unique() if schema.has(role) else pl.Series(dtype=pl.String)
    return identifier_text(names)


def _stored_form(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    def cells(column: Column) -> pl.Series:
        given = rows[column.name]
        return given.cast(DTYPES[column.kind]) if column.kind in DTYPES else identifier_text(given)

    stored = pl.DataFrame({_stored_name(column): cells(column) for column in _kept(schema)})
    blanks = {Role.AMOUNT.value: pl.Float64(), Role.LABEL.value: pl.Int8(), Role.LABEL_DATE.value: pl.Null()}
    absent = [name for name in (*IDENTITY, *LABELS) if name not in stored]
    stored = stored.with_columns(pl.lit(None, blanks.get(name, pl.String())).alias(name) for name in absent)
    stored = stored.filter(pl.col(Role.TIME.value).is_not_null())
    if not schema.has(Role.ID):
        return stored
    repeated = (
        pl.col(Role.ID.value).is_not_null() & ~pl.struct(Role.ID.value, Role.ACCOUNT.value).is_last_distinct()
    )
    return stored.filter(~repeated)


def _restored(stored: pl.DataFrame, column: Column) -> pl.Expr:
    name = _stored_name(column)
    cells = pl.col(name) if name in stored else pl.repeat(None, pl.len())
    return cells.cast(DTYPES.get(column.kind, pl.String()), strict=False).alias(column.name)
