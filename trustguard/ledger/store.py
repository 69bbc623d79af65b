"""Where records lie: uploads in Parquet files, and the API's latest few in a table until they become a file.

A file is written whole before the row that points to it, and never changes. So whatever is recorded counts
from one commit, together with its alerts and its audit entry.
"""

import hashlib
import io
import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import polars as pl
import sqlalchemy as sa
from filelock import FileLock

from trustguard.data.facts import TIME
from trustguard.data.schema import Schema
from trustguard.errors import Unavailable
from trustguard.files import replacing
from trustguard.ledger.records import REVISION, STATE, VERSION, RecordState, record_types
from trustguard.ledger.search_index import records_index
from trustguard.workspace.contents import sweep_indexes
from trustguard.workspace.database import insertion, metadata, new_id
from trustguard.workspace.datasets import STORED_SCHEMA, version_of
from trustguard.workspace.folder import Workspace

SECONDS_FOR_READERS = 600
MAX_BUFFERED, MAX_BUFFERED_ROWS = 2_000, 8_000
"""A server moves the buffer into a file once it holds so many commits, or so many of that server's rows."""
FILES_MERGED, MAX_MERGED_ROWS = 8, 2_000_000
ROW_GROUP = 65_536
MIN_INDEXED_ROWS = 5_000
"""A smaller file gets its search index from the first search, if it has not been merged by then."""
MIN_ROWS_INDEXED_LATER = 1_000_000

layouts = sa.Table(
    "ledger_layouts",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("schema", sa.Text, nullable=False),
)
segments = sa.Table(
    "ledger_segments",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("product", sa.Text, nullable=False),
    sa.Column("layout", sa.String(32), nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("corrections", sa.BigInteger, nullable=False),
)
buffer = sa.Table(
    "ledger_buffer",
    metadata,
    sa.Column("product", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("layout", sa.String(32), nullable=False),
    sa.Column("records", sa.Text, nullable=False),
)
_HAS_LAYOUT = sa.select(layouts.c.id).where(layouts.c.id == sa.bindparam("id"))
_BUFFER = buffer.insert()


@dataclass(frozen=True)
class Segment:
    """One file of records."""

    id: str
    product: str
    layout: str
    """Names the schema that its records were read by."""
    revision: int
    """That of its newest record."""
    rows: int
    corrections: int
    """Its records that take the place of an earlier version."""

    def path(self, workspace: Workspace) -> Path:
        return workspace.folder / "ledger" / f"{self.id}.parquet"


@dataclass(frozen=True, eq=False)
class HistoryPart:
    """Records that were read by one schema: a segment, or those in the buffer."""

    schema: Schema
    records: pl.LazyFrame
    rows: int
    corrections: int
    segment: Segment | None = None

    @classmethod
    def of(cls, workspace: Workspace, segment: Segment, schema: Schema) -> "HistoryPart":
        # An upload's file is written before its revision is known.
        scan = pl.scan_parquet(segment.path(workspace), glob=False)
        records = scan.with_columns(pl.col(REVISION).fill_null(segment.revision))
        return cls(schema, records, segment.rows, segment.corrections, segment)


def parts_of(
    workspace: Workspace, connection: sa.Connection, product: str, after: int = -1
) -> list[HistoryPart]:
    """At least the records of the revisions after `after`, oldest first."""

    def rows_of(table: sa.Table) -> sa.CursorResult:
        query = table.select().where(table.c.product == product, table.c.revision > after)
        return connection.execute(query.order_by(table.c.revision))

    files, buffered = rows_of(segments).all(), []
    for layout, rows in groupby(rows_of(buffer), lambda row: row.layout):
        # A line at a time, since Python's own text of a full buffer would be several times its size.
        (lines := io.BytesIO()).writelines(row.records.encode() for row in rows)
        buffered.append((layout, lines.getvalue()))
    named = {row.layout for row in files} | {layout for layout, _ in buffered}
    used = layouts.select().where(layouts.c.id.in_(named))
    schemas = {name: _parsed(text) for name, text in connection.execute(used)}
    parts = [HistoryPart.of(workspace, Segment(*row), schemas[row.layout]) for row in files]
    for layout, text in buffered:
        records = _from_json(text, schemas[layout])
        parts.append(HistoryPart(schemas[layout], records.lazy(), records.height, _corrections(records)))
    return parts


def write_segment(workspace: Workspace, product: str, records: pl.DataFrame, schema: Schema) -> Segment:
    """The file alone. It counts once `add_segment` has committed."""
    newest = records.select(pl.max(REVISION)).item() or 0
    segment = Segment(
        f"{_mark(product)}-{new_id()}",
        product,
        _layout_of(schema),
        newest,
        records.height,
        _corrections(records),
    )
    # In time order, a look at one period reads only that part of the file.
    if not records[TIME].is_sorted():
        records = records.sort(TIME, maintain_order=True)
    with replacing(segment.path(workspace)) as scratch:
        records.write_parquet(scratch, compression="lz4", row_group_size=ROW_GROUP)

    def index() -> None:
        records_index(workspace.folder, segment.path(workspace), records.lazy(), schema)
        if not segment.path(workspace).exists():  # Its history was forgotten meanwhile.
            sweep_indexes(workspace.folder)

    if records.height >= MIN_ROWS_INDEXED_LATER:
        # The search index is a cache that takes seconds here, so the commit does not wait for it.
        threading.Thread(target=index, name="search index", daemon=False).start()
    elif records.height >= MIN_INDEXED_ROWS:
        index()
    return segment


def add_segment(connection: sa.Connection, segment: Segment, schema: Schema, revision: int = 0) -> None:
    _keep_layout(connection, schema)
    connection.execute(insertion(segments, replace(segment, revision=revision or segment.revision)))


def add_to_buffer(
    connection: sa.Connection, product: str, records: pl.DataFrame, schema: Schema, revision: int
) -> None:
    revisions = pl.Series(REVISION, [revision] * records.height, pl.Int64)
    stamped = records.clone().replace_column(records.get_column_index(REVISION), revisions)
    lines = "\n".join([*stamped.to_struct().struct.json_encode().to_list(), ""])
    layout = _keep_layout(connection, schema)
    connection.execute(
        _BUFFER, {"product": product, "revision": revision, "layout": layout, "records": lines}
    )


def replace_parts(
    connection: sa.Connection,
    workspace: Workspace,
    product: str,
    old: Sequence[HistoryPart],
    new: Sequence[HistoryPart],
) -> None:
    """The old files stay for a while, so that a reader who has their names can finish."""
    for part in old:
        if part.segment:
            connection.execute(segments.delete().where(segments.c.id == part.segment.id))
            with suppress(FileNotFoundError):
                os.utime(part.segment.path(workspace))
        else:
            first, last = part.records.select(a=pl.min(REVISION), b=pl.max(REVISION)).collect().row(0)
            connection.execute(
                buffer.delete().where(buffer.c.product == product, buffer.c.revision.between(first, last))
            )
    for part in new:
        if part.segment:
            add_segment(connection, part.segment, part.schema)


def rewritten(workspace: Workspace, product: str, records: pl.DataFrame, schema: Schema) -> list[HistoryPart]:
    """These records as a new file, for `replace_parts`. No records make no file."""
    if records.is_empty():
        return []
    return [HistoryPart.of(workspace, write_segment(workspace, product, records, schema), schema)]


def sole_writer(workspace: Workspace, product: str, timeout: float = -1) -> FileLock:
    """Held by whoever writes a product's files. The API's calls write none, and do not wait for it."""
    return FileLock(workspace.folder / f"ledger-{_mark(product)}.lock", timeout=timeout)


def crowded_buffers(connection: sa.Connection) -> Sequence[str]:
    crowded = sa.select(buffer.c.product).group_by(buffer.c.product).having(sa.func.count() >= MAX_BUFFERED)
    return connection.scalars(crowded).all()


def compact(workspace: Workspace, product: str) -> None:
    """Move the buffer into a file, and merge files of one size, so that a reader opens few. Hold the lock."""
    while True:
        with workspace.reading() as connection:
            parts = parts_of(workspace, connection, product)
        due = _due_for_merging(parts)
        if not due:
            return sweep(workspace)
        with reading_files():
            records = pl.concat([part.records for part in due], how="diagonal").collect()
        merged = rewritten(workspace, product, records, due[0].schema)
        with workspace.writing() as connection:
            replace_parts(connection, workspace, product, due, merged)
        # Under steady traffic the buffer is never empty again.
        if due[0].segment is None and not _due_for_merging([*(p for p in parts if p.segment), *merged]):
            return sweep(workspace)


def sweep(workspace: Workspace, forgotten: str | None = None) -> None:
    """Delete files that no row points to: merged ones, a dead writer's, and a `forgotten` product's."""
    kept, folder = (
        {segment.path(workspace) for segment in all_segments(workspace)},
        workspace.folder / "ledger",
    )
    for path in {*folder.glob(f"{_mark(forgotten)}-*.parquet")} - kept if forgotten else ():
        path.unlink(missing_ok=True)
    # A row without its file may mean an older database, whose history lives on in files that it never knew.
    if all(path.exists() for path in kept):
        for path in {*folder.glob("*.parquet")} - kept:
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime >= SECONDS_FOR_READERS:
                    path.unlink()
    sweep_indexes(workspace.folder)


def all_segments(workspace: Workspace) -> list[Segment]:
    return [Segment(**row) for row in workspace.rows(segments.select())]


@contextmanager
def reading_files() -> Iterator[None]:
    """For code that collects a segment's scan, which is when a missing or damaged file shows."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(
            f"A file of the transaction history cannot be used ({cause}). "
            "`trustguard backup` names every file that is missing or damaged."
        ) from error


def _due_for_merging(parts: list[HistoryPart]) -> list[HistoryPart]:
    """A row is rewritten once for each eightfold growth of its file."""
    alike: dict[tuple[str, int], list[HistoryPart]] = {}
    for part in parts:
        if part.segment:
            size = int(math.log(max(part.rows / 100, 1), FILES_MERGED))
            alike.setdefault((part.segment.layout, size), []).append(part)
    groups = (group[:FILES_MERGED] for group in alike.values() if len(group) >= FILES_MERGED)
    small = (group for group in groups if sum(part.rows for part in group) <= MAX_MERGED_ROWS)
    return next(small, None) or [part for part in parts if not part.segment][:1]


def _from_json(lines: bytes, schema: Schema) -> pl.DataFrame:
    """Polars reads no time of day from JSON, so those are read as text first."""
    types = record_types(schema)
    clocks = [name for name, kind in types.items() if kind == pl.Time]
    records = pl.read_ndjson(lines, schema=types | dict.fromkeys(clocks, pl.String))
    return records.with_columns(pl.col(name).str.to_time("%H:%M:%S%.f") for name in clocks)


def _mark(product: str) -> str:
    """Stands for a product in the names of its files."""
    return hashlib.sha256(product.encode()).hexdigest()[:16]


def _corrections(records: pl.DataFrame) -> int:
    return int(((records[VERSION] > 0) & (records[STATE] != RecordState.REPEAT.value)).sum())


def _keep_layout(connection: sa.Connection, schema: Schema) -> str:
    name = _layout_of(schema)
    if not connection.scalar(_HAS_LAYOUT, {"id": name}):
        connection.execute(layouts.insert().values(id=name, schema=STORED_SCHEMA.dump_json(schema).decode()))
    return name


_layout_of = lru_cache(maxsize=32)(version_of)
_parsed = lru_cache(maxsize=32)(STORED_SCHEMA.validate_json)
