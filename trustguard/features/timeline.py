"""Events of many entities on one sorted axis, so that any window is two binary searches.

A stamp is `entity * span + second`: sorting stamps groups the events by entity and orders each group in time.
The cost is the same whether every account appears once or one merchant has most of the rows.
"""

import math
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.int64]
MANY_ROWS = 10_000
"""From here on, Polars' quicker searches and a second thread outweigh what it costs to call on them."""
NONE: Ints = np.empty(0, np.int64)
_FIRST, _LAST = -(2**62), 2**63 - 1
_OFTEN = 10


@dataclass(frozen=True)
class Events:
    stamps: Ints
    cents: Ints | None = None
    """Whole numbers, so that a window's total never depends on which other entities are present."""


@dataclass(frozen=True)
class _Run:
    """Sorted stamps, with the count and the cents that lie before each position."""

    stamps: Ints
    counts: Ints | None
    """None where each stamp counts once, so that a position is its own count."""
    cents: Ints | None

    def before(self, stamps: Ints) -> Ints:
        if len(stamps) < MANY_ROWS:
            return self.stamps.searchsorted(stamps)
        found = pl.Series(self.stamps).set_sorted().search_sorted(pl.Series(stamps), "left")
        return found.to_numpy().astype(np.int64)


_EMPTY = _Run(NONE, None, None)


@dataclass(frozen=True)
class Timeline:
    """It never changes. `changed` gives another that shares its large arrays, so a change costs little."""

    base: _Run = _EMPTY
    patch: _Run = _EMPTY
    """The latest changes. An event that was taken out counts minus one here."""

    def __len__(self) -> int:
        return len(self.base.stamps) + (0 if self.patch.counts is None else int(self.patch.counts[-1]))

    def changed(self, added: Events, removed: Events | None = None) -> Self:
        """`removed` must be among its events."""
        taken = removed is not None and len(removed.stamps) > 0
        if not taken and not len(added.stamps):
            return self
        if not taken and self.base is self.patch is _EMPTY:
            return replace(self, base=_sorted(added))
        patch = _patched(self.patch, added, 1)
        patch = _patched(patch, removed, -1) if removed and taken else patch
        if len(patch.stamps) > _patch_limit(len(self.base.stamps)):
            return replace(self, base=_merged(self.base, patch), patch=_EMPTY)
        return replace(self, patch=patch)

    def before(self, stamps: Ints) -> Ints:
        """How many events are strictly earlier than each stamp."""
        count = self.base.before(stamps)
        return count if self.patch.counts is None else count + self.patch.counts[self.patch.before(stamps)]

    def totals_before(self, stamps: Ints) -> Ints:
        """Two rows: the counts that `before` gives, and the cents of those events."""
        totals = np.zeros((2, len(stamps)), np.int64)
        for run in (self.base, self.patch):
            if run.cents is not None:
                place = run.before(stamps)
                totals[0] += place if run.counts is None else run.counts[place]
                totals[1] += run.cents[place]
        return totals

    def nth(self, ranks: Ints) -> Ints:
        """The stamps at these places in order. Beyond either end lies one that no entity has."""
        base, patch = self.base.stamps, self.patch
        if patch.counts is None:
            return _at(base, ranks)
        # Between two patched stamps lie only events of the base, which keep their order.
        passed = self._ranks_after_patch.searchsorted(ranks, "right")
        found = np.minimum(_at(base, ranks - patch.counts[passed]), _at(patch.stamps, passed))
        return np.where(ranks < 0, _FIRST, found)

    def between(self, starts: Ints, ends: Ints) -> Ints:
        """The ranks of the events from each start to just before its end, each once and in order."""
        order = np.argsort(starts)
        first, last = self.before(starts[order]), np.maximum.accumulate(self.before(ends[order]))
        first[1:] = np.maximum(first[1:], last[:-1])
        sizes = np.maximum(last - first, 0)
        return np.repeat(first - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())

    @cached_property
    def _ranks_after_patch(self) -> Ints:
        """How many events lie at or before each patched stamp."""
        return self.base.stamps.searchsorted(self.patch.stamps, "right") + cast(Ints, self.patch.counts)[1:]


class Numbering:
    """Gives each distinct value a small whole number, which it keeps. Threads may share it."""

    def __init__(self) -> None:
        self._levels: list[tuple[NDArray[np.uint64], Ints]] = []
        """Sorted values with their numbers: nearly all of them, then the latest few."""
        self._lock = threading.Lock()
        self.count = 0

    def of(self, values: NDArray[np.uint64]) -> Ints:
        with self._lock:
            numbers = np.full(len(values), -1)
            for known, given in self._levels:
                place = np.minimum(known.searchsorted(values), len(known) - 1)
                numbers = np.where(known[place] == values, given[place], numbers)
            if not self._levels:
                return self._added(values) if len(values) else numbers
            if (new := numbers < 0).any():
                numbers[new] = self._added(values[new])
            return numbers

    def _added(self, values: NDArray[np.uint64]) -> Ints:
        ranks = _dense(values)
        distinct = np.empty(ranks.max() + 1, np.uint64)
        distinct[ranks] = values
        levels = self._levels
        levels.append((distinct, np.arange(self.count, self.count + len(distinct))))
        while len(levels) > 2 or (len(levels) == 2 and len(levels[1][0]) > _patch_limit(len(levels[0][0]))):
            (known, given), (more, numbers) = levels[-2:]
            place = known.searchsorted(more)
            levels[-2:] = [(np.insert(known, place, more), np.insert(given, place, numbers))]
        ranks += self.count
        self.count += len(distinct)
        return ranks


def _patch_limit(size: int) -> float:
    """Each change copies the patch, and each merge the base. This balances the two."""
    return 2 * math.sqrt(size) + 64


def _at(stamps: Ints, places: Ints) -> Ints:
    if not len(stamps):
        return np.where(places < 0, _FIRST, _LAST)
    found = stamps.take(places, mode="clip")
    found[places < 0], found[places >= len(stamps)] = _FIRST, _LAST
    return found


def _running(values: Ints) -> Ints:
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=totals[1:])
    return totals


def _sorted(events: Events) -> _Run:
    if events.cents is None:
        return _Run(np.sort(events.stamps), None, None)
    order = np.argsort(events.stamps)
    return _Run(events.stamps[order], None, _running(events.cents[order]))


def _patched(patch: _Run, events: Events, sign: int) -> _Run:
    """A patch holds each stamp once."""
    if not len(events.stamps):
        return patch
    stamps = np.concatenate([patch.stamps, events.stamps])
    order = np.argsort(stamps, kind="stable")
    stamps = stamps[order]
    edges = np.flatnonzero(np.concatenate([[True], stamps[1:] != stamps[:-1], [True]]))

    def totals(running: Ints | None, values: Ints) -> Ints:
        earlier = NONE if running is None else running[1:] - running[:-1]
        return _running(np.concatenate([earlier, sign * values])[order])[edges]

    cents = None if events.cents is None else totals(patch.cents, events.cents)
    return _Run(stamps[edges[:-1]], totals(patch.counts, np.ones_like(events.stamps)), cents)


def _merged(base: _Run, patch: _Run) -> _Run:
    """Totals are read only between stamps, so any one of a stamp's events may carry all its cents."""
    change = np.diff(cast(Ints, patch.counts))
    first, added, removed = base.before(patch.stamps), np.maximum(change, 0), np.maximum(-change, 0)
    gone = np.repeat(first - removed.cumsum() + removed, removed) + np.arange(removed.sum())
    places = np.repeat(first - removed.cumsum() + removed, added)
    stamps = np.insert(np.delete(base.stamps, gone), places, np.repeat(patch.stamps, added))
    if patch.cents is None:
        return _Run(stamps, None, None)
    own = NONE if base.cents is None else np.diff(base.cents)
    cents, owed = np.insert(np.delete(own, gone), places, 0), np.diff(patch.cents)
    np.add.at(owed, np.repeat(np.arange(len(owed)), removed), own[gone])
    carriers = owed != 0
    cents[stamps.searchsorted(patch.stamps[carriers])] += owed[carriers]
    return _Run(stamps, None, _running(cents))


def _dense(values: NDArray[np.uint64]) -> Ints:
    if len(values) < MANY_ROWS:
        return np.unique(values, return_inverse=True)[1]
    series = pl.Series(values)
    if _OFTEN * cast(int, series.approx_n_unique()) > len(series):
        return np.subtract(series.rank("dense").to_numpy(), 1, dtype=np.int64)
    # Looking up values that often recur is four times quicker than sorting them.
    distinct = series.unique().sort()
    return series.replace_strict(distinct, np.arange(len(distinct))).to_numpy(writable=True)
