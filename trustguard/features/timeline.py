"""Events of many entities on one sorted axis, so that any window is two binary searches.

A stamp is `entity * span + second`: sorting stamps groups the events by entity and orders each group in time.
The cost is the same whether every account appears once or one merchant has most of the rows.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.int64]
MANY_ROWS = 10_000
"""From here on, Polars' quicker searches and a second thread outweigh what it costs to call on them."""


class Timeline:
    def __init__(self, stamps: Ints, span: int, values: Ints | None = None) -> None:
        """Takes `stamps` over: with millions of rows, every copy costs as much as the sort."""
        self._span = span
        if values is None:
            stamps.sort()
            self._stamps = stamps
            return
        order = np.argsort(stamps)
        self._stamps = stamps[order]
        # Whole numbers, so that a window's total never depends on which other entities are present.
        self._running = np.zeros(len(stamps) + 1, np.int64)
        np.cumsum(values[order], out=self._running[1:])

    def before(self, stamps: Ints) -> Ints:
        """The position just after the last event that is strictly earlier than each stamp."""
        if len(stamps) < MANY_ROWS:
            return np.searchsorted(self._stamps, stamps)
        return (
            pl.Series(self._stamps)
            .set_sorted()
            .search_sorted(pl.Series(stamps), "left")
            .to_numpy()
            .astype(np.int64)
        )

    def start(self, stamps: Ints) -> Ints:
        """The position of the first event of each stamp's entity."""
        return self.before(stamps - stamps % self._span)

    def total(self, start: Ints, end: Ints) -> Ints:
        return self._running[end] - self._running[start]

    def since_last(self, stamps: Ints, end: Ints) -> NDArray[np.float64]:
        """Seconds since the entity's event just before position `end`; NaN where it has none."""
        if not len(self._stamps):
            return np.full(len(stamps), np.nan)
        gap = stamps - self._stamps[end - 1]
        return np.where((end > 0) & (gap <= stamps % self._span), gap, np.nan)
