"""The one path from conformed rows to rows with their history, for training, a batch and a single payment."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np
import polars as pl

from trustguard.data.schema import Role, Schema
from trustguard.features.history import ENTITIES, History, HistoryRules
from trustguard.features.repeats import merged
from trustguard.features.timeline import MANY_ROWS, Ints

Result = TypeVar("Result")
CHUNK_ROWS = 200_000
_BLOCK_ROWS = 7 * CHUNK_ROWS
"""History is much cheaper per row when many are asked for at once."""


class Transactions:
    def __init__(
        self,
        frame: pl.DataFrame,
        schema: Schema,
        rules: HistoryRules | None,
        earlier: pl.DataFrame | None = None,
        *,
        computed: pl.DataFrame | None = None,
        threads: bool = True,
    ) -> None:
        """`earlier` adds to the history that the frame's own rows give one another.

        `computed` is each row's history where that was worked out elsewhere, from more rows than these.
        """
        self.frame = _used(frame, schema)
        self.rules = rules
        self._computed = computed
        if rules and computed is None:
            self._history = History(_known(self.frame, earlier, schema), schema, rules, threads=threads)

    def rows(self, rows: Ints) -> pl.DataFrame:
        picked = _picked(self.frame, rows)
        return picked.hstack(self.history_of(rows)) if self.rules else picked

    def history_of(self, rows: Ints, only: Role | None = None) -> pl.DataFrame:
        return self._history.columns(rows, only) if self._computed is None else _picked(self._computed, rows)

    def in_chunks(
        self,
        work: Callable[[Ints, pl.DataFrame], Result],
        advance: Callable[[float], None],
        rows: Ints | None = None,
    ) -> list[Result]:
        """`work` on each chunk, two at a time: one's single-threaded steps run beside the other's trees."""
        count = self.frame.height if rows is None else len(rows)
        advance(0)
        if count <= CHUNK_ROWS:
            return [work(*chunk) for chunk in self.chunks(rows)]
        started: list[Future[Result]] = []
        with ThreadPoolExecutor(2) as pool:
            for chunk in self.chunks(rows):
                advance(len(started) * CHUNK_ROWS / count)
                started.append(pool.submit(work, *chunk))
                wait(started[-3:-2])
        return [future.result() for future in started]

    def chunks(self, rows: Ints | None = None) -> Iterator[tuple[Ints, pl.DataFrame]]:
        """The rows a part at a time, so that memory does not grow with the number of features."""
        rows = np.arange(self.frame.height) if rows is None else rows
        size = _BLOCK_ROWS if self.rules else CHUNK_ROWS
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            found = self.rows(block)
            for offset in range(0, len(block), CHUNK_ROWS):
                yield block[offset : offset + CHUNK_ROWS], found.slice(offset, CHUNK_ROWS)


def lone_row(
    frame: pl.DataFrame, index: int, schema: Schema, rules: HistoryRules | None, earlier: pl.DataFrame | None
) -> pl.DataFrame:
    """What `Transactions.rows` gives for one row, without indexing everyone else's history."""
    row = _used(frame, schema).slice(index, 1)
    if not rules:
        return row
    known = _known(frame, earlier, schema)
    if known.height >= MANY_ROWS:
        related = known.select(shares_a_party(row, schema)).to_series().scatter(index, True)
        known, index = known.filter(related), int(related.head(index).sum())
    return row.hstack(History(known, schema, rules).columns(np.array([index])))


def shares_a_party(row: pl.DataFrame, schema: Schema) -> pl.Expr:
    """True for all rows that the history of `row` can depend on."""
    columns = [pl.col(schema[role]).cast(pl.String) for role in ENTITIES if schema.has(role)]
    parties = [party for party in row.select(columns).row(0) if party is not None]
    return pl.any_horizontal(column.is_in(parties) for column in columns).fill_null(False)


def _used(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    return frame[[column.name for column in schema.columns if column.role is not Role.IGNORED]]


def _known(frame: pl.DataFrame, earlier: pl.DataFrame | None, schema: Schema) -> pl.DataFrame:
    return frame if earlier is None or earlier.is_empty() else merged(frame, earlier, schema)


def _picked(table: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """A run of neighbours needs no copy."""
    run = len(rows) > 0 and (np.diff(rows) == 1).all()
    return table.slice(int(rows[0]), len(rows)) if run else table[rows]
