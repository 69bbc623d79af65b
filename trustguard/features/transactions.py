"""The one path from conformed rows to rows with their history, for training, a batch and a single payment."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self, TypeVar

import numpy as np
import polars as pl

from trustguard.data.facts import facts_of
from trustguard.data.identity import Mask, Matching
from trustguard.data.schema import Role, Schema
from trustguard.features.history import HistoryRules
from trustguard.features.history_index import History
from trustguard.features.timeline import Ints

Result = TypeVar("Result")
CHUNK_ROWS, _KEPT_ROWS = 200_000, 1_000
_BLOCK_ROWS = 7 * CHUNK_ROWS
"""History is much cheaper per row when many are asked for at once. Entities have too many columns."""


class Transactions:
    """Conformed rows, and the history of each: an index to ask, or columns that were worked out elsewhere."""

    def __init__(
        self,
        frame: pl.DataFrame,
        schema: Schema,
        rules: HistoryRules | None,
        past: History | pl.DataFrame | None,
    ) -> None:
        self.frame = _used(frame, schema)
        self.rules = rules
        self._past = past
        self._whole: pl.DataFrame | None = None
        """The model, the rules and the alerts all read a call's history, which is worked out once."""

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        schema: Schema,
        rules: HistoryRules | None,
        earlier: pl.DataFrame | None = None,
        skipped: Mask | None = None,
    ) -> Self:
        """The facts in `earlier` add to the history that the rows give one another, the `skipped` aside."""
        if rules is None:
            return cls(frame, schema, None, None)
        facts, counts = together(facts_of(frame, schema, rules.columns), earlier, skipped)
        return cls(frame, schema, rules, History.of(schema, rules, facts, counts, frame.height))

    def rows(self, rows: Ints, wanted: Collection[str] | None = None) -> pl.DataFrame:
        """History columns that are not among the `wanted` may be left out."""
        if self._whole is not None and len(rows):
            return _picked(self._whole, rows)
        picked, past = _picked(self.frame, rows), self._past
        if past is None:
            return picked
        history = past.columns(rows, wanted) if isinstance(past, History) else _picked(past, rows)
        return pl.concat([picked, history], how="horizontal")

    def limits(self, names: Collection[str]) -> list[pl.Series]:
        """Every row's counts and totals as a rule's limit sees them."""
        return list(self._past.limits(self.frame.height, names)) if isinstance(self._past, History) else []

    def in_chunks(
        self,
        work: Callable[[Ints, pl.DataFrame], Result],
        advance: Callable[[float], None],
        rows: Ints | None = None,
        wanted: Collection[str] | None = None,
    ) -> list[Result]:
        """`work` on each chunk, two at a time: one's single-threaded steps run beside the other's trees."""
        count = self.frame.height if rows is None else len(rows)
        advance(0)
        if count <= CHUNK_ROWS:
            return [work(*chunk) for chunk in self.chunks(rows, wanted)]
        started: list[Future[Result]] = []
        with ThreadPoolExecutor(2) as pool:
            for chunk in self.chunks(rows, wanted):
                advance(len(started) * CHUNK_ROWS / count)
                started.append(pool.submit(work, *chunk))
                wait(started[-3:-2])
        return [future.result() for future in started]

    def chunks(
        self, rows: Ints | None = None, wanted: Collection[str] | None = None
    ) -> Iterator[tuple[Ints, pl.DataFrame]]:
        """The rows a part at a time, so that memory does not grow with the number of features."""
        if rows is None and 0 < self.frame.height <= min(_KEPT_ROWS, CHUNK_ROWS):
            rows = np.arange(self.frame.height)
            if self._whole is None:
                self._whole = self.rows(rows)
            yield rows, self._whole
            return
        rows = np.arange(self.frame.height) if rows is None else rows
        size = _BLOCK_ROWS if self.rules and not self.rules.entities else CHUNK_ROWS
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            found = self.rows(block, wanted)
            for offset in range(0, len(block), CHUNK_ROWS):
                yield block[offset : offset + CHUNK_ROWS], found.slice(offset, CHUNK_ROWS)


def together(
    facts: pl.DataFrame, earlier: pl.DataFrame | None, skipped: Mask | None = None
) -> tuple[pl.DataFrame, Mask]:
    """The rows' facts, then the earlier ones, and which of them count: each transaction does once."""
    matching = Matching.of(facts, earlier, skipped=skipped)
    facts, counts = matching.completed(facts, earlier), matching.standing
    if earlier is None:
        return facts, counts
    return facts.vstack(earlier), np.append(counts, matching.unmatched(earlier.height))


def lone_row(
    frame: pl.DataFrame,
    index: int,
    schema: Schema,
    rules: HistoryRules | None,
    earlier: pl.DataFrame | None,
    skipped: Mask | None = None,
) -> pl.DataFrame:
    """What `Transactions.rows` gives for one row, without indexing everyone else's history."""
    row = _used(frame, schema).slice(index, 1)
    if not rules:
        return row
    facts, counts = together(facts_of(frame, schema, rules.columns), earlier, skipped)
    facts, counts = facts.slice(index, 1).vstack(facts), np.append(False, counts)
    return row.hstack(History.of(schema, rules, facts, counts, 1).columns(np.arange(1)))


def _used(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    return frame[[column.name for column in schema.columns if column.role is not Role.IGNORED]]


def _picked(table: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """A run of neighbours needs no copy."""
    run = len(rows) > 0 and (np.diff(rows) == 1).all()
    return table.slice(int(rows[0]), len(rows)) if run else table[rows]
