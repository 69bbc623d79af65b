"""The ledger's files. A segment never changes, and holds its rows twice: by account and by counterparty.

Each copy is a Parquet file ordered by a short hash of the party, so that finding one party's rows reads
one small row group however many millions there are.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from trustguard.data.schema import Role
from trustguard.errors import Unavailable
from trustguard.files import replacing
from trustguard.workspace.database import Moment, metadata
from trustguard.workspace.folder import Workspace

PARTIES = (Role.ACCOUNT, Role.COUNTERPARTY)
BUCKET = "bucket"
BUCKETS = 65_521
ROW_GROUP = 16_384
_ROWS_AT_ONCE = 16 * ROW_GROUP

table = sa.Table(
    "ledger_segments",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("clock", sa.Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("transactions", sa.BigInteger, nullable=False),
    sa.Column("written_at", Moment, nullable=False),
)
_OF_SOURCE = (
    table.select()
    .where(table.c.source == sa.bindparam("source"), table.c.clock == sa.bindparam("clock"))
    .order_by(table.c.position)
)


@dataclass(frozen=True)
class Segment:
    id: str
    source: str
    clock: str
    """How its times are counted. Rows on different clocks cannot be one another's history."""
    position: int
    """Where a transaction is in several segments, the highest position has its latest label."""
    transactions: int
    """Those that no earlier segment holds."""
    written_at: datetime

    def path(self, workspace: Workspace, party: Role) -> Path:
        return folder_of(workspace) / f"{self.id}.{party}.parquet"

    def write(self, workspace: Workspace, rows: pl.DataFrame) -> None:
        rows = rows.rechunk()  # Or putting them in order takes seven times as long.
        for party in PARTIES:
            buckets = buckets_of(rows[party.value])
            order = np.argsort(buckets.to_numpy(), kind="stable")
            with replacing(self.path(workspace, party)) as scratch:
                ordered = _gathered(rows.with_columns(buckets), order)
                ordered.sink_parquet(scratch, compression="lz4", row_group_size=ROW_GROUP)

    def scan(self, workspace: Workspace, party: Role, buckets: pl.Series | None = None) -> pl.LazyFrame:
        """Every row, or those whose party falls into one of `buckets`."""
        rows = pl.scan_parquet(self.path(workspace, party), glob=False)
        return (rows if buckets is None else rows.filter(pl.col(BUCKET).is_in(buckets.implode()))).drop(
            BUCKET
        )

    def scans_for(self, workspace: Workspace, parties: Sequence[pl.Series]) -> list[pl.LazyFrame]:
        """The rows of some payers, and those of some payees."""
        if len(parties[0]) * ROW_GROUP > self.transactions:
            # Nearly every row group would be read, so one copy will do for both.
            return [self.scan(workspace, Role.ACCOUNT).filter(involves_any(parties))]
        return [
            self.scan(workspace, role, buckets_of(names).unique()).filter(involves(role, names))
            for role, names in zip(PARTIES, parties, strict=True)
        ]


def _gathered(rows: pl.DataFrame, order: NDArray[np.intp]) -> pl.LazyFrame:
    """A part at a time, so that the rows are never in memory twice."""
    parts = np.split(order, range(_ROWS_AT_ONCE, len(order), _ROWS_AT_ONCE))
    return pl.concat(
        [pl.defer(partial(rows.__getitem__, part), schema=rows.schema) for part in parts], parallel=False
    )


def segments_of(connection: sa.Connection, source: str, clock: str) -> list[Segment]:
    """Oldest first."""
    return [Segment(*row) for row in connection.execute(_OF_SOURCE, {"source": source, "clock": clock})]


def files_of(workspace: Workspace) -> list[tuple[Segment, Path]]:
    """Every file that a row points to, with its segment."""
    stored = [Segment(**row) for row in workspace.rows(table.select())]
    return [(segment, segment.path(workspace, party)) for segment in stored for party in PARTIES]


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


def involves(party: Role, names: pl.Series) -> pl.Expr:
    return pl.col(party.value).is_in(names.implode())


def involves_any(parties: Sequence[pl.Series]) -> pl.Expr:
    return pl.any_horizontal(map(involves, PARTIES, parties))


def folder_of(workspace: Workspace) -> Path:
    return workspace.folder / "ledger"


def buckets_of(parties: pl.Series) -> pl.Series:
    """A hash of each name's first and last eight bytes. Polars' own may change between its versions.

    >>> buckets_of(pl.Series(["C1231006815", "7", None])).to_list()
    [12409, 11179, 54005]
    """
    spelling = pl.first().fill_null("").str.pad_start(8).cast(pl.Binary)
    head, tail = (spelling.bin.slice(start, 8).bin.reinterpret(dtype=pl.UInt64) for start in (0, -8))
    bucket = (head % BUCKETS * 31 + tail % BUCKETS) % BUCKETS
    return parties.to_frame().lazy().select(bucket.cast(pl.UInt16).alias(BUCKET)).collect().to_series()
