"""Looking payments up in side tables. A payment sees only what is dated strictly before it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.conform import Conformed, conform
from trustguard.data.facts import quick_hashes, seconds_of
from trustguard.data.parsing.cell_problems import joined
from trustguard.data.parsing.origin import origin_of, with_origin
from trustguard.data.schema import Join, Role, Schema
from trustguard.data.values import FEW_CELLS, category_key
from trustguard.errors import InputError
from trustguard.features.side_tables.keys import key_of
from trustguard.features.side_tables.tables import KEY, KIND, TIME, described, read_tables, tidy_tables
from trustguard.features.timeline import Events, Ints, Timeline

Floats = NDArray[np.float64]
_NOWHERE = -1


def table_needed(joins: list[Join], remedy: str) -> InputError:
    return InputError(f"The model needs {', and '.join(map(described, joins))}. {remedy}")


class TableIndex:
    """One tidy table, ready for any number of payments. Threads may share it.

    A row's stamp is its key's place, then the rank of its time. So a time of any precision compares exactly.
    """

    def __init__(self, table: pl.DataFrame, join: Join, schema: Schema) -> None:
        self.join, self._schema = join, schema
        self._keys = np.unique(quick_hashes(table[KEY]))
        self._times: Floats = np.unique(table[TIME].to_numpy()) if join.time else np.zeros(1)
        self._span = len(self._times) + 1
        ranks = self._times.searchsorted(table[TIME].to_numpy()) if join.time else 0
        stamps = self._places(table[KEY]) * self._span + ranks
        if join.events:
            self._timelines = {
                kind: Timeline().changed(Events(stamps[_are_of(kind, table)]))
                for kind in {column.event for column in join.columns}
            }
        else:
            order = np.argsort(stamps)
            self._timelines = {None: Timeline().changed(Events(stamps[order]))}
            self._cells = _as_columns(table[order], join, schema)

    def columns(self, rows: pl.DataFrame, seconds: Floats | None = None) -> list[pl.Series]:
        """The joined cells of conformed rows. `seconds` spares working out their times again."""
        places, seconds, known = self._asked(rows, seconds)
        start = places * self._span
        if self.join.events:
            return list(self._event_columns(start, seconds, known))
        timeline = self._timelines[None]
        last = timeline.before(start + (self._times.searchsorted(seconds) if self.join.time else 1)) - 1
        found = known & (timeline.nth(last) >= start) & (places != _NOWHERE)
        chosen = pl.Series(np.where(found, last, self._cells.height - 1).astype(np.uint32))
        if len(chosen) <= FEW_CELLS:  # Taking rows of a table would wake another thread.
            return [cells[chosen] for cells in self._cells.get_columns()]
        return self._cells[chosen].get_columns()

    def too_late(self, seconds: Floats) -> NDArray[np.bool_]:
        """Which payments come so long after the last event that the table must be out of date."""
        return seconds > self._times[-1] + self.join.silence

    def _asked(self, rows: pl.DataFrame, seconds: Floats | None) -> tuple[Ints, Floats, NDArray[np.bool_]]:
        key = key_of([rows.get_column(name) for name, _ in self.join.keys])
        if not self.join.time:
            seconds = np.zeros(rows.height)
        elif seconds is None:
            seconds = _seconds(rows, self._schema)
        known = ~np.isnan(seconds)
        return self._places(key), seconds, known & key.is_not_null().to_numpy() if key.has_nulls() else known

    def _places(self, key: pl.Series) -> Ints:
        hashes = quick_hashes(key)
        places = self._keys.searchsorted(hashes)
        return np.where(self._keys.take(places, mode="clip") == hashes, places, _NOWHERE)

    def _event_columns(self, start: Ints, seconds: Floats, known: NDArray[np.bool_]) -> Iterator[pl.Series]:
        windows = {0, *(column.window for column in self.join.columns)}
        edges = {window: start + self._times.searchsorted(seconds - window) for window in windows}
        earlier = {kind: timeline.before(edges[0]) for kind, timeline in self._timelines.items()}
        for column in self.join.columns:
            timeline, before = self._timelines[column.event], earlier[column.event]
            if column.window:
                values = np.where(known, before - timeline.before(edges[column.window]), np.nan)
            else:
                last = timeline.nth(before - 1)
                since = seconds - self._times.take(last - start, mode="clip")
                values = np.where(known & (last >= start), since.round(3), np.nan)
            yield pl.Series(column.name, values, nan_to_null=True)


@dataclass(frozen=True, eq=False)
class SideTables:
    """The tables that are at hand for one schema, each in tidy form under its join's name."""

    schema: Schema
    tables: Mapping[str, pl.DataFrame]
    remedy: str = "Give each with --join FILE, or with join= in Python."
    """What to do about one that is missing."""

    @classmethod
    def of(cls, schema: Schema, given: Any) -> Self:
        """`given` is what `join=` takes."""
        return given if isinstance(given, cls) else cls(schema, tidy_tables(read_tables(given), schema))

    @cached_property
    def indexes(self) -> list[TableIndex]:
        served = (join for join in self.schema.joins if join.name in self.tables)
        return [TableIndex(self.tables[join.name], join, self.schema) for join in served]

    @cached_property
    def missing(self) -> list[Join]:
        return [j for j in self.schema.joins if j.name not in self.tables and self.schema.used_from(j)]

    def require(self, frame: pl.DataFrame, required: Collection[str]) -> None:
        """A frame that holds a table's cells already can do without the table."""
        absent = set(required) - set(frame.columns)
        if lacking := [
            join for join in self.missing if any(column.name in absent for column in join.columns)
        ]:
            raise table_needed(lacking, self.remedy)

    def read(self, frame: pl.DataFrame, required: list[str]) -> Conformed:
        """As `conform`, with the joined cells."""
        schema = self.schema
        if not schema.joins:
            return conform(frame, schema, required=required)
        self.require(frame, required)
        served = [join for join in schema.joins if join.name in self.tables]
        read = conform(frame, schema, required=schema.own_columns(required, served))
        return self.joined(read)

    def joined(self, read: Conformed) -> Conformed:
        """Rows that come well after the end of an event table have that among their problems."""
        if not self.tables:
            return read
        rows, problems = read.frame, [read.problems]
        indexes = [index for index in self.indexes if all(name in rows for name, _ in index.join.keys)]
        seconds = _seconds(rows, self.schema) if self.schema.has(Role.TIME) else np.zeros(rows.height)
        for index in indexes:
            if index.join.silence and (late := index.too_late(seconds)).any():
                told = f"the table '{index.join.name}' ends well before this payment, so it may lack events"
                problems.append(pl.select(pl.when(pl.Series(late)).then(pl.lit(told))).to_series())
        cells = [
            cells for index in indexes for cells in index.columns(rows, seconds) if cells.name in self._used
        ]
        names = {each.name for each in cells}
        kept = (own for own in rows.get_columns() if own.name not in names)
        told_all = joined(problems).alias(read.problems.name) if len(problems) > 1 else read.problems
        return replace(read, frame=pl.DataFrame([*kept, *cells]), problems=told_all)

    def completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Conformed rows, of which those that have no cell from a table are looked up in it."""
        for index in self.indexes:
            if all(name in rows for name, _ in index.join.keys):
                found = [cells for cells in index.columns(rows) if cells.name in self._used]
                blank = pl.all_horizontal(True, *(pl.col(cells.name).is_null() for cells in found))
                rows = rows.with_columns(
                    pl.when(blank).then(c).otherwise(c.name).alias(c.name) for c in found
                )
        return rows

    def beside(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A table as it was read, with all the joined columns after its own."""
        if not self.tables:
            return frame
        rows = keys_and_times(frame, self.schema)
        cells = [cells for index in self.indexes for cells in index.columns(rows)]
        whole = frame.drop((each.name for each in cells), strict=False).hstack(cells)
        return with_origin(whole, origin_of(frame))

    @cached_property
    def _used(self) -> set[str]:
        return {column.name for join in self.schema.joins for column in self.schema.used_from(join)}


def keys_and_times(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """As much of the conformed rows as a look-up needs. Their bad cells are reported when all are read."""
    keys = {name for join in schema.joins for name, _ in join.keys}
    wanted = (c for c in schema.columns if c.name in keys or c.role in (Role.TIME, Role.TIME_OF_DAY))
    narrow = replace(schema, columns=tuple(wanted))
    return conform(frame, narrow, required=keys).frame


def _seconds(rows: pl.DataFrame, schema: Schema) -> Floats:
    return seconds_of(rows.get_column(schema[Role.TIME]), schema).to_numpy()


def _are_of(kind: str | None, table: pl.DataFrame) -> NDArray[np.bool_] | slice:
    return slice(None) if kind is None else table[KIND].eq_missing(category_key(kind)).to_numpy()


def _as_columns(table: pl.DataFrame, join: Join, schema: Schema) -> pl.DataFrame:
    """Under the schema's names and types, and with a blank row at the end for a key that is not there."""
    cells = table.select(pl.col(c.header).alias(c.name) for c in join.columns if c.header in table.columns)
    columns = tuple(column for column in schema.columns if column.name in cells.columns)
    typed = conform(cells, replace(schema, columns=columns), required=()).frame if columns else cells
    return pl.concat([typed, typed.clear(1)], rechunk=True)
