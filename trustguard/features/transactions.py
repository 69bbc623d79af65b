"""The one path from conformed rows to rows with their history, for training, a batch and a single payment."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np
import polars as pl

from trustguard.data.schema import CONTENT, Role, Schema
from trustguard.data.values import identifier_text
from trustguard.features.history import ENTITIES, History, HistoryRules
from trustguard.features.timeline import Ints

Result = TypeVar("Result")
CHUNK_ROWS = 200_000
_BLOCK_ROWS = 7 * CHUNK_ROWS
"""History is much cheaper per row when many are asked for at once."""
_LABELS = (Role.LABEL, Role.LABEL_DATE)


class Transactions:
    def __init__(
        self,
        frame: pl.DataFrame,
        schema: Schema,
        rules: HistoryRules | None,
        earlier: pl.DataFrame | None = None,
        *,
        computed: pl.DataFrame | None = None,
    ) -> None:
        """`earlier` adds to the history that the frame's own rows give one another.

        `computed` is each row's history where that was worked out elsewhere, from more rows than these.
        """
        self.frame = frame[[column.name for column in schema.columns if column.role is not Role.IGNORED]]
        self.rules = rules
        self._computed = computed
        if rules and computed is None:
            known = self.frame if earlier is None or earlier.is_empty() else _merged(frame, earlier, schema)
            self._history = History(known, schema, rules)

    def rows(self, rows: Ints) -> pl.DataFrame:
        whole = len(rows) == self.frame.height and np.array_equal(rows, np.arange(len(rows)))
        picked = self.frame if whole else self.frame[rows]
        return picked.hstack(self.history_of(rows)) if self.rules else picked

    def history_of(self, rows: Ints, only: Role | None = None) -> pl.DataFrame:
        return self._history.columns(rows, only) if self._computed is None else self._computed[rows]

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


def _merged(frame: pl.DataFrame, earlier: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The frame's rows, then the other earlier ones. A row in both counts once and keeps its label."""
    key = [schema[role] for role in CONTENT if schema.has(role)]
    labels = [schema[role] for role in _LABELS if schema.has(role)]
    content = [*key, *labels]
    if schema.has(Role.ID) and not any(table[schema[Role.ID]].has_nulls() for table in (frame, earlier)):
        key.append(schema[Role.ID])
    frame, earlier = (table[[*key, *labels]] for table in (frame, earlier))
    ids = {schema.name(role) for role in (*ENTITIES, Role.ID)}
    for name in key:
        if frame[name].dtype != earlier[name].dtype:
            frame, earlier = (
                table.with_columns(
                    identifier_text(table[name]) if name in ids else table[name].cast(pl.Float64)
                )
                for table in (frame, earlier)
            )
    occurrence = "history:occurrence"
    # Only rows from the frame's own period can be repeats, and they are usually few.
    time = schema[Role.TIME]
    first, last = frame[time].min(), frame[time].max()
    # Rows of one moment are no part of one another's history, so a repeat among them changes nothing.
    if first == last or not (overlaps := earlier[time].is_between(first, last).fill_null(False)).any():
        return frame.vstack(earlier)
    frame, candidates = (
        table.with_columns(pl.int_range(pl.len()).over(key).alias(occurrence))
        for table in (frame, earlier.filter(overlaps))
    )
    on = [*key, occurrence]
    labelled = frame.join(candidates, on, "left", nulls_equal=True, maintain_order="left", suffix=":earlier")
    labelled = labelled.with_columns(pl.coalesce(name, f"{name}:earlier") for name in labels)
    others = candidates.join(frame, on, "anti", nulls_equal=True)
    return pl.concat([table.select(content) for table in (labelled, others, earlier.filter(~overlaps))])
