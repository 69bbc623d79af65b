"""Runs of rows, each with its line in the file, and how they are put together as one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.currencies import mark_pattern
from trustguard.data.parsing import layout
from trustguard.data.parsing.origin import RowOrigin, with_origin
from trustguard.data.parsing.skipping import TITLE, skipped_rows

_RULER = rf"^[\s`=_*+-]*$|^[(\[]?{mark_pattern()}\.?[)\]]?$"
_LISTED_RUNS = 10

Head = Sequence[tuple[int, layout.Row]]
"""The rows down to the header, each with its line."""
Narrow = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class Block:
    cells: pl.DataFrame
    lines: NDArray[np.int64]
    """The line on which each row starts."""

    def without_blank_rows(self) -> Self:
        """Drop rows that are empty, or only rule a line or name the currency."""
        if any(cells.dtype != pl.String and not cells.has_nulls() for cells in self.cells):
            return self
        blank = pl.repeat(True, self.cells.height, eager=True)
        for cells in self.cells:
            text = cells.dtype == pl.String
            blank &= cells.str.contains(_RULER).fill_null(True) if text else cells.is_null()
            if not blank.any():
                return self
        return self.without(blank.to_numpy())

    def without(self, dropped: NDArray[np.bool_]) -> Self:
        return replace(self, cells=self.cells.filter(~dropped), lines=self.lines[~dropped])

    def narrowed(self, narrow: Narrow = layout.narrowed) -> Self:
        return replace(self, cells=pl.DataFrame([narrow(cells) for cells in self.cells]))


def table_of(
    blocks: list[Block], head: Head, origin: RowOrigin, narrow: Narrow = layout.narrowed
) -> pl.DataFrame:
    """The transactions among narrowed blocks. `narrow` types a block again once it has lost other rows."""
    *titles, (_, header) = head
    reasons = skipped_rows([block.cells for block in blocks], header, [row for _, row in titles])
    skipped = {line: TITLE for line, row in titles if layout.filled_cells(row)}
    rows, kept, start = np.array(sorted(reasons), np.int64), [], 0
    for block in blocks:
        end = start + block.cells.height
        own = rows[(start <= rows) & (rows < end)]
        if len(own):
            skipped |= {int(block.lines[row - start]): reasons[row] for row in own}
            block = block.without(np.isin(np.arange(start, end), own)).narrowed(narrow)
        kept.append(block)
        start = end
    frame = layout.without_empty_margins(layout.stacked([block.cells for block in kept]))
    return with_origin(frame, located(replace(origin, skipped=_sentence(skipped, origin)), kept))


def located(origin: RowOrigin, blocks: list[Block]) -> RowOrigin:
    """`origin` with the lines of the blocks' rows."""
    jumps, lines, start = [np.array([0])], [np.array([1])], 0
    for block in blocks:
        rows = len(block.lines)
        unbroken = rows and block.lines[-1] - block.lines[0] == rows - 1
        own = np.array([0]) if unbroken else np.flatnonzero(np.diff(block.lines, prepend=-1) != 1)
        jumps.append(start + own)
        lines.append(block.lines[own])
        start += rows
    return replace(origin, jumps=np.concatenate(jumps), lines=np.concatenate(lines))


def _sentence(skipped: dict[int, str], origin: RowOrigin) -> str | None:
    """
    >>> _sentence({1: "above the header", 2: "above the header", 9: "a total"}, RowOrigin("Line"))
    'Skipped lines 1 to 2 (above the header) and line 9 (a total).'
    """
    runs: list[list[int]] = []
    for line, reason in skipped.items():
        if skipped.get(line - 1) != reason:
            runs.append([])
        runs[-1].append(line)
    if not runs:
        return None
    unit, listed = origin.unit.lower(), []
    for run in runs[:_LISTED_RUNS]:
        lines = f"{unit}s {run[0]:,} to {run[-1]:,}" if len(run) > 1 else f"{unit} {run[0]:,}"
        listed.append(f"{lines} ({skipped[run[0]]})")
    if rest := sum(map(len, runs[_LISTED_RUNS:])):
        listed.append(f"{rest:,} more, down to {unit} {runs[-1][-1]:,}")
    text = f"{', '.join(listed[:-1])} and {listed[-1]}" if len(listed) > 1 else listed[0]
    return f"In {origin.within}, skipped {text}." if origin.within else f"Skipped {text}."
