"""What the history of the two parties and that of other entities share: rows as events on named timelines."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data import events
from trustguard.data.events import Status
from trustguard.data.facts import AMOUNT, INCOMING, KNOWN, LABEL, STATUS, TIME
from trustguard.data.schema import Role, Schema
from trustguard.data.values import FEW_CELLS
from trustguard.errors import InputError
from trustguard.features.history import DAY, WINDOWS, HistoryRules, end_of_day
from trustguard.features.timeline import MANY_ROWS, Events, Ints, Timeline

CENTS = 100
NOBODY = -1
KINDS = 4
"""A stamp has room to tell this many kinds of event apart within one second."""
_NO_EVENTS = Timeline()
_MIXER = np.uint64(0x9E3779B97F4A7C15)

Result = TypeVar("Result")
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]
Named = Iterator[tuple[str, Events]]


@dataclass(frozen=True)
class TimedRows:
    """Facts as numbers. A row that has no time belongs to nobody."""

    time: Ints
    cents: Ints
    dated: Mask
    counts: Mask
    """False for a row that is only asked about, such as one that a later row corrects."""
    paid: Mask
    """Settled and going out. `received` is settled and coming in."""
    received: Mask
    declined: Mask
    reversal: Mask


class EventIndex:
    """It never changes: a subclass's `changed` gives another, which shares most of its memory."""

    def __init__(self, schema: Schema, rules: HistoryRules, span: int, *, threads: bool) -> None:
        """It starts empty. Go without `threads` where each core has a task already."""
        self._schema, self._rules, self._span, self._threads = schema, rules, span, threads
        self._has_status = events.has_status(schema)
        self._origin: float | None = None
        self._timelines: dict[str, Timeline] = {}

    def __getitem__(self, name: str) -> Timeline:
        return self._timelines.get(name, _NO_EVENTS)

    def _timed(self, facts: pl.DataFrame, counts: Mask | None) -> TimedRows:
        seconds = np.floor(facts[TIME].to_numpy())
        dated = ~np.isnan(seconds)
        room = self._span // KINDS - 2 * WINDOWS["month"]
        if self._origin is None and dated.any():
            self._origin = seconds[dated].min() - min(room // 4, 2**40)
        seconds -= self._origin or 0
        seconds[~dated] = WINDOWS["month"]
        if len(seconds) and not WINDOWS["month"] <= seconds.min() <= seconds.max() < room:
            name = self._schema[Role.TIME]
            raise InputError(f"The times in '{name}' span too long a period. Check their unit.")
        cents = np.abs(facts[AMOUNT].to_numpy()) * CENTS
        cents[~(cents < 2**63)] = 0
        counts = dated if counts is None else dated & counts
        status = facts[STATUS].to_numpy() if self._has_status else np.int8(Status.SETTLED)
        incoming = facts[INCOMING].to_numpy()
        settled = counts & (status == Status.SETTLED)
        return TimedRows(
            seconds.astype(np.int64),
            np.rint(cents, out=cents).astype(np.int64),
            dated,
            counts,
            paid=settled & ~incoming,
            received=settled & incoming,
            declined=counts & (status == Status.DECLINED) & ~incoming,
            reversal=counts & (status == Status.REVERSED),
        )

    def _labels(self, facts: pl.DataFrame, time: Ints) -> tuple[NDArray[np.integer], Ints]:
        """Each label, or -1, and the second from which it may be used."""
        labels = facts[LABEL].fill_null(-1).to_numpy() if facts[LABEL].count() else np.full(facts.height, -1)
        known = time + min(round(self._rules.label_delay_days * DAY), self._span)
        if self._schema.has(Role.LABEL_DATE) and facts[KNOWN].count():
            given = pl.col(KNOWN)
            if self._rules.whole_days:
                given = pl.when(end_of_day(given) > pl.col(TIME)).then(end_of_day(given))
            dates = facts.select(given.floor() - (self._origin or 0)).to_series().to_numpy()
            known = np.where(np.isnan(dates), known, np.clip(dates, time, self._span // 2)).astype(np.int64)
        return labels, np.minimum(known, self._span - 1)

    def _change(self, added: Named, removed: Named | None = None) -> None:
        """Both name the same timelines in the same order."""
        for name, more in added:
            self._timelines[name] = self[name].changed(more, next(removed)[1] if removed else None)

    def _stamps(self, entity: Ints, time: Ints) -> Ints:
        stamps = entity * self._span
        stamps += time
        return stamps

    def _since_last(self, name: str, now: Ints, end: Ints) -> NDArray[np.float64]:
        """Seconds since the entity's event just before rank `end`; NaN where it has none."""
        gap = now - self[name].nth(end - 1)
        return np.where(gap <= now % self._span, gap, np.nan)


def mixed(hashes: Hashes, more: Hashes) -> Hashes:
    """A hash of two hashes, which depends on their order."""
    found = (hashes * _MIXER ^ more) * _MIXER
    return found ^ (found >> np.uint64(32))


def ratio(part: NDArray[np.number], whole: Ints) -> NDArray[np.float64]:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)


def frame_of(columns: dict[str, NDArray[np.floating]]) -> pl.DataFrame:
    """With null for NaN. For a few rows, slicing one column is three times quicker than making each."""
    rows = len(next(iter(columns.values())))
    if rows > FEW_CELLS:
        return pl.DataFrame(columns, nan_to_null=True)
    whole = pl.Series(np.concatenate(list(columns.values()), dtype=np.float64), nan_to_null=True)
    by_size = {8: whole, 4: whole.cast(pl.Float32)}
    return pl.DataFrame(
        [
            by_size[cells.itemsize].slice(place * rows, rows).alias(name)
            for place, (name, cells) in enumerate(columns.items())
        ]
    )


def side_by_side(work: Callable[[Any], Result], items: list[Any], rows: int) -> list[Result]:
    """NumPy sorts and searches without the interpreter's lock, so threads pay on many rows."""
    if rows < MANY_ROWS or len(items) == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, items))
