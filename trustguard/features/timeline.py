"""Events of many entities on one sorted axis, so that any window is two binary searches.

A stamp is `entity * span + second`: sorting stamps groups the events by entity and orders each group in time.
The cost is the same whether every account appears once or one merchant has most of the rows.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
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
_FEW, _STEP = 1_000, 16
"""A patch is merged into the one below once that is under `_STEP` times its size, or has few values."""
_SLOW_TO_MERGE = 10_000
_MERGER = ThreadPoolExecutor(1, "merging")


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
        if len(stamps) < 3 * MANY_ROWS:  # NumPy is quicker while they lie far apart.
            return self.stamps.searchsorted(stamps)
        found = pl.Series(self.stamps).set_sorted().search_sorted(pl.Series(stamps), "left")
        return found.to_numpy().astype(np.int64)


_EMPTY = _Run(NONE, None, None)


@dataclass(frozen=True)
class _Changes:
    """Stamps in any order, with the count and the cents that each adds."""

    stamps: Ints
    counts: Ints
    cents: Ints | None

    @classmethod
    def of(cls, events: Events, sign: int) -> Self:
        cents = None if events.cents is None else sign * events.cents
        return cls(events.stamps, np.full(len(events.stamps), sign), cents)

    @classmethod
    def in_run(cls, patch: _Run) -> Self:
        counts, cents = cast(Ints, patch.counts), patch.cents
        return cls(patch.stamps, counts[1:] - counts[:-1], None if cents is None else cents[1:] - cents[:-1])

    def __add__(self, other: Self) -> "_Changes":
        cents = None if self.cents is None else np.concatenate([self.cents, cast(Ints, other.cents)])
        return _Changes(
            np.concatenate([self.stamps, other.stamps]), np.concatenate([self.counts, other.counts]), cents
        )

    def as_run(self) -> _Run:
        """A patch holds each stamp once."""
        order = self.stamps.argsort(kind="stable")
        stamps = self.stamps[order]
        is_edge = np.ones(len(stamps) + 1, bool)
        is_edge[1:-1] = stamps[1:] != stamps[:-1]
        cents = None if self.cents is None else _running(self.cents[order])[is_edge]
        return _Run(stamps[is_edge[:-1]], _running(self.counts[order])[is_edge], cents)


@dataclass(frozen=True)
class Timeline:
    """It never changes. `changed` gives another that shares its large arrays, so a change costs little."""

    run: _Run = _EMPTY
    below: "Timeline | None" = None
    """If there is one, `run` is a patch on it, in which an event that was taken out counts minus one.

    Each patch is far smaller than the one below, so an event is copied a few times however many are held.
    """
    merging: "Future[Timeline] | None" = None
    """The same events in fewer patches, which another thread is working out."""
    _ranks: list[Ints] = field(default_factory=list)

    def __len__(self) -> int:
        if self.below is None:
            return len(self.run.stamps)
        return len(self.below) + int(cast(Ints, self.run.counts)[-1])

    def changed(self, added: Events, removed: Events | None = None) -> "Timeline":
        """`removed` must be among its events."""
        taken = removed is not None and len(removed.stamps) > 0
        if not taken and not len(added.stamps):
            return self
        if not taken and self.run is _EMPTY:
            return Timeline(_sorted(added))
        patch = _Changes.of(added, 1)
        if removed and taken:
            patch = patch + _Changes.of(removed, -1)
        return self._as_merged()._patched(patch, defer_merge=len(patch.stamps) < _FEW)

    def before(self, stamps: Ints) -> Ints:
        """How many events are strictly earlier than each stamp."""
        place = self.run.before(stamps)
        return place if self.below is None else self.below.before(stamps) + self._counts[place]

    def totals_before(self, stamps: Ints) -> Ints:
        """Two rows: the counts that `before` gives, and the cents of those events."""
        totals = (
            np.zeros((2, len(stamps)), np.int64) if self.below is None else self.below.totals_before(stamps)
        )
        if self.run.cents is not None:
            place = self.run.before(stamps)
            totals[0] += place if self.below is None else self._counts[place]
            totals[1] += self.run.cents[place]
        return totals

    def nth(self, ranks: Ints) -> Ints:
        """The stamps at these places in order. Beyond either end lies one that no entity has."""
        if self.below is None:
            return _at(self.run.stamps, ranks)
        # Between two patched stamps lie only events from below, which keep their order.
        passed = self._ranks_after_patch().searchsorted(ranks, "right")
        found = np.minimum(self.below.nth(ranks - self._counts[passed]), self._stamps_and_end[passed])
        found[ranks < 0] = _FIRST
        return found

    def between(self, starts: Ints, ends: Ints) -> Ints:
        """The ranks of the events from each start to just before its end, each once and in order."""
        order = np.argsort(starts)
        first, last = self.before(starts[order]), np.maximum.accumulate(self.before(ends[order]))
        first[1:] = np.maximum(first[1:], last[:-1])
        sizes = np.maximum(last - first, 0)
        return np.repeat(first - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())

    def _patched(self, patch: _Changes, *, defer_merge: bool) -> "Timeline":
        """With `defer_merge`, a long merge is left to another thread, so that a payment does not wait."""
        size, new = len(self.run.stamps), len(patch.stamps)
        is_due = _STEP * new > size + _FEW if self.below is None else _is_due(new, size)
        if not is_due or (defer_merge and self.merging):
            return Timeline(patch.as_run(), self)
        if defer_merge and size > _SLOW_TO_MERGE:
            return Timeline(patch.as_run(), self, _MERGER.submit(self._patched_and_ready, patch))
        if self.below is None:
            return Timeline(_merged(self.run, patch.as_run()))
        merged = self.below._patched(_Changes.in_run(self.run) + patch, defer_merge=defer_merge)
        if self._ranks and merged.below is self.below:  # Only the new stamps need looking for below.
            stamps, lower = merged.run.stamps, np.empty_like(merged.run.stamps)
            lower[stamps.searchsorted(self.run.stamps)] = self._ranks[0] - self._counts[1:]
            lower[stamps.searchsorted(patch.stamps)] = self.below.before(patch.stamps + 1)
            merged._ranks.append(lower + merged._counts[1:])
        return merged

    def _patched_and_ready(self, patch: _Changes) -> "Timeline":
        timeline = self._patched(patch, defer_merge=False)
        timeline.nth(NONE)
        return timeline

    def _as_merged(self) -> "Timeline":
        """With whatever the other thread has finished."""
        if self.merging and self.merging.done():
            return Timeline(self.run, self.below) if self.merging.exception() else self.merging.result()
        below = None if self.below is None else self.below._as_merged()
        return self if below is self.below else Timeline(self.run, below)

    def _ranks_after_patch(self) -> Ints:
        """How many events lie at or before each patched stamp.

        In Python 3.11 a `cached_property` would make every other timeline wait while it is worked out.
        """
        if not self._ranks:
            self._ranks.append(cast(Timeline, self.below).before(self.run.stamps + 1) + self._counts[1:])
        return self._ranks[0]

    @cached_property
    def _stamps_and_end(self) -> Ints:
        return np.append(self.run.stamps, _LAST)

    @cached_property
    def _counts(self) -> Ints:
        return cast(Ints, self.run.counts)


class Numbering:
    """Gives each distinct value a small whole number, which it keeps. Threads may share it."""

    def __init__(self) -> None:
        self._levels: list[tuple[NDArray[np.uint64], Ints]] = []
        """Sorted values with their numbers: nearly all of them, then ever fewer and later ones."""
        self._lock = threading.Lock()
        self.count = 0

    def of(self, values: NDArray[np.uint64]) -> Ints:
        with self._lock:
            if not self._levels:
                return self._added(values) if len(values) else NONE.copy()
            # Asking in order keeps the searches in the processor's cache.
            numbers, left = np.empty(len(values), np.int64), values.argsort()
            for known, given in self._levels:
                place = known.searchsorted(sought := values[left])
                numbers[left] = given.take(place, mode="clip")
                left = left[known.take(place, mode="clip") != sought]
                if not len(left):
                    return numbers
            numbers[left] = self._added(values[left])
            return numbers

    def _added(self, values: NDArray[np.uint64]) -> Ints:
        ranks = _dense(values)
        distinct = np.empty(ranks.max() + 1, np.uint64)
        distinct[ranks] = values
        levels = self._levels
        levels.append((distinct, np.arange(self.count, self.count + len(distinct))))
        while len(levels) > 1 and _is_due(len(levels[-1][0]), len(levels[-2][0])):
            known, given = map(np.concatenate, zip(*levels[-2:], strict=True))
            order = known.argsort(kind="stable")  # It finds the two sorted runs, and merges them.
            levels[-2:] = [(known[order], given[order])]
        ranks += self.count
        self.count += len(distinct)
        return ranks


def _is_due(newer: int, older: int) -> bool:
    return older < max(_STEP * newer, _FEW)


def _at(stamps: Ints, places: Ints) -> Ints:
    if not len(stamps):
        return np.where(places < 0, _FIRST, _LAST)
    found = stamps.take(places, mode="clip")
    found[places < 0], found[places >= len(stamps)] = _FIRST, _LAST
    return found


def _running(values: Ints) -> Ints:
    totals = np.zeros(len(values) + 1, np.int64)
    values.cumsum(out=totals[1:])
    return totals


def _sorted(events: Events) -> _Run:
    if events.cents is None:
        return _Run(np.sort(events.stamps), None, None)
    order = np.argsort(events.stamps)
    return _Run(events.stamps[order], None, _running(events.cents[order]))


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
    if len(values) == 1:
        return np.zeros(1, np.int64)
    if len(values) < MANY_ROWS:
        return np.unique(values, return_inverse=True)[1]
    series = pl.Series(values)
    if _OFTEN * cast(int, series.approx_n_unique()) > len(series):
        return np.subtract(series.rank("dense").to_numpy(), 1, dtype=np.int64)
    # Looking up values that often recur is four times quicker than sorting them.
    distinct = series.unique().sort()
    return series.replace_strict(distinct, np.arange(len(distinct))).to_numpy(writable=True)
