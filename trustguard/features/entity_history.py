"""What each device, network, card or pair had done strictly before a transaction.

All entities share one set of timelines, so a single payment costs little more with twelve than with one.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import Schema
from trustguard.features.entities import Entity, EntityPart, parts_in, with_hashes
from trustguard.features.event_index import (
    CENTS,
    NOBODY,
    EventIndex,
    Hashes,
    Mask,
    Named,
    TimedRows,
    frame_of,
    mixed,
    ratio,
    side_by_side,
)
from trustguard.features.history import DAY, HOUR, PREFIX, HistoryRules
from trustguard.features.timeline import MANY_ROWS, Events, Ints, Numbering, Timeline

Measures = dict[str, NDArray[np.number]]
_SPAN = 2**34
_OF_A_PAIR = ("count", "age", "idle", "count_day", "usual_amount", "fraud_rate")
"""The measures that a pair's features read."""


def column_of(entity: Entity, measure: str) -> str:
    return f"{PREFIX}{entity.name}: {measure}"


def hashes_of(facts: pl.DataFrame, groups: Sequence[Sequence[Sequence[EntityPart]]]) -> Hashes:
    """A row of hashes for each group of sides: 0 where a side's first part is blank."""
    used = {part.hashed for sides in groups for side in sides for part in side}
    values = {name: _filled(facts.get_column(name)) for name in used}
    found = np.zeros((len(groups), facts.height), np.uint64)
    # For a few rows each NumPy call costs more than its work, so groups of one shape are taken together.
    alike: dict[object, list[int]] = {}
    for place, sides in enumerate(groups):
        alike.setdefault(tuple(map(len, sides)) if facts.height < MANY_ROWS else place, []).append(place)
    for places in alike.values():
        hashes, filled = np.array(places, np.uint64)[:, None], True
        for sides in zip(*(groups[place] for place in places), strict=True):
            for turn, parts in enumerate(zip(*sides, strict=True)):
                more = np.array([values[part.hashed] for part in parts])
                hashes = mixed(hashes, more)
                filled = filled if turn else filled & (more != 0)
        found[places] = hashes * filled
    return found


def _filled(hashes: pl.Series) -> Hashes:
    if not hashes.has_nulls():
        return hashes.to_numpy()
    return hashes.fill_null(0).to_numpy() if hashes.count() else np.zeros(len(hashes), np.uint64)


class EntityHistory(EventIndex):
    """It answers for the rows that were added last, by their positions."""

    def __init__(self, schema: Schema, rules: HistoryRules, *, threads: bool = True) -> None:
        super().__init__(schema, rules, _SPAN, threads=threads)
        self._entities = entities = rules.entities
        self._pairs = np.array([place for place, entity in enumerate(entities) if entity.owner], np.intp)
        self._groups = [[side for side in (e.owner, e.parts) if side] for e in entities]
        self._groups += [[entity.owner] for entity in entities if entity.owner]
        self._parts, self._numbering = parts_in(entities), Numbering()
        self._numbers, self._time = np.empty((0, 0), np.int64), np.empty(0, np.int64)
        """A row of numbers for each entity, and then one for the owner of each pair."""

    def changed(
        self,
        added: pl.DataFrame,
        removed: pl.DataFrame | None = None,
        counts: Mask | None = None,
        asked: int | None = None,
    ) -> Self:
        """With `asked`, it keeps only what that many of the first rows need."""
        new = copy(self)
        new._timelines = dict(self._timelines)
        tables = [added] if removed is None or removed.is_empty() else [added, removed]
        events, touched = [], []
        for facts in tables:
            rows = new._timed(facts, counts if facts is added else None)
            numbers = new._numbered(facts, rows.dated, asked)
            own = numbers[: len(self._entities)]
            events.append(new._entity_events(own, facts, rows))
            touched.append(numbers[:, rows.paid])
            if facts is added:
                new._numbers, new._time = numbers[:, :asked], rows.time[:asked]
        new._change(*events)
        if len(self._pairs):
            new._change_firsts(np.hstack(touched), self["paid"])
        return new

    def columns(self, rows: Ints) -> pl.DataFrame:
        """Null where the entity or the time is blank."""
        places = np.arange(len(self._entities))
        batches = [places] if len(rows) < MANY_ROWS else list(places[:, None])
        found = side_by_side(partial(self._columns, rows), batches, len(rows) if self._threads else 0)
        return frame_of({name: cells for each in found for name, cells in each.items()})

    def _numbered(self, facts: pl.DataFrame, dated: Mask, asked: int | None) -> Ints:
        hashes = hashes_of(with_hashes(facts, self._parts), self._groups)
        used = (hashes != 0) & dated
        if asked is not None and 2 * asked < facts.height:
            homes = np.arange(len(hashes))
            homes[self._pairs] = homes[len(self._entities) :]
            for home in np.unique(homes):
                shared = pl.Series(hashes[home]).is_in(pl.Series(hashes[home, :asked]).implode()).to_numpy()
                used[homes == home] &= shared
        numbers = np.full(hashes.shape, NOBODY)
        numbers[used] = self._numbering.of(hashes[used])
        return numbers

    def _entity_events(self, numbers: Ints, facts: pl.DataFrame, rows: TimedRows) -> Named:
        labels, known = self._labels(facts, rows.time)

        def events(time: Ints, chosen: Mask, cents: Ints | None = None) -> Events:
            entity, row = np.nonzero(chosen & (numbers != NOBODY))
            return Events(
                self._stamps(numbers[entity, row], time[row]), None if cents is None else cents[row]
            )

        yield "paid", events(rows.time, rows.paid, rows.cents)
        yield "frauds", events(known, rows.counts & (labels == 1))
        yield "goods", events(known, rows.counts & (labels == 0))

    def _change_firsts(self, numbers: Ints, before: Timeline) -> None:
        """A pair's first payment is an event of its owner, so counting those counts the owner's pairs."""
        pairs, owners = numbers[self._pairs].ravel(), numbers[len(self._entities) :].ravel()
        owners, pairs = owners[pairs != NOBODY], pairs[pairs != NOBODY]
        if len(pairs) < MANY_ROWS:
            pairs, examples = np.unique(pairs, return_index=True)
            owners = owners[examples]
        else:  # The numbers are small and close together, so no sort is needed.
            owner_of = np.full(self._numbering.count, NOBODY)
            owner_of[pairs] = owners
            pairs = np.flatnonzero(owner_of != NOBODY)
            owners = owner_of[pairs]
        now, was = (each.nth(each.before(pairs * _SPAN)) for each in (self["paid"], before))
        moved = [
            Events(self._stamps(owners[chosen], first[chosen] % _SPAN))
            for first in (now, was)
            for chosen in [(now != was) & (first // _SPAN == pairs)]
        ]
        self._timelines["firsts"] = self["firsts"].changed(*moved)

    def _columns(self, rows: Ints, places: Ints) -> dict[str, NDArray[np.floating]]:
        time = self._time[rows]
        measures = self._in_order(self._numbers[np.ix_(places, rows)], time, self._measures)
        found = {
            column_of(self._entities[place], measure): values[row]
            for measure, values in measures.items()
            for row, place in enumerate(places.tolist())
            if measure in _OF_A_PAIR or not self._entities[place].owner
        }
        paired = np.flatnonzero((self._pairs[:, None] == places).any(axis=1))
        if len(paired):
            owners = self._numbers[np.ix_(len(self._entities) + paired, rows)]
            pairs = self._in_order(owners, time, self._pair_count)["pairs"]
            for place, count in zip(self._pairs[paired], pairs, strict=True):
                entity = self._entities[place]
                found[column_of(entity, "others")] = count - np.minimum(found[column_of(entity, "count")], 1)
        return found

    def _in_order(
        self, numbers: Ints, time: Ints, ask: Callable[[Ints], Measures]
    ) -> dict[str, NDArray[np.floating]]:
        """Asking in order keeps the searches in the processor's cache."""
        stamps = self._stamps(numbers, time).ravel()
        order = np.argsort(stamps)
        order = order[stamps[order] >= 0]
        found: dict[str, NDArray[Any]] = {}
        for measure, values in ask(stamps[order]).items():
            # Totals are quoted and held against limits, and 32 bits would lose their cents.
            cells = np.full(len(stamps), np.nan, np.float64 if measure == "amount_day" else np.float32)
            cells[order] = values
            found[measure] = cells.reshape(numbers.shape)
        return found

    def _measures(self, now: Ints) -> Measures:
        paid, frauds, goods = self["paid"], self["frauds"], self["goods"]
        beginning = now - now % _SPAN
        end, start = paid.totals_before(now), paid.totals_before(beginning)
        (count, cents), (count_day, cents_day) = end - start, end - paid.totals_before(now - DAY)
        fraud_end = frauds.before(now)
        known_frauds = fraud_end - frauds.before(beginning)
        labelled = known_frauds + goods.before(now) - goods.before(beginning)
        return {
            "count": count,
            "age": np.where(count > 0, now - paid.nth(start[0]), np.nan),
            "idle": self._since_last("paid", now, end[0]),
            "count_hour": end[0] - paid.before(now - HOUR),
            "count_day": count_day,
            "count_week": end[0] - paid.before(now - 7 * DAY),
            "amount_day": cents_day / CENTS,
            "usual_amount": ratio(cents / CENTS, count),
            "frauds": known_frauds,
            "fraud_rate": ratio(known_frauds, labelled),
            "since_fraud": self._since_last("frauds", now, fraud_end),
        }

    def _pair_count(self, now: Ints) -> Measures:
        return {"pairs": self["firsts"].before(now) - self["firsts"].before(now - now % _SPAN)}
