"""Segments held in memory by a server, so that finding a party's rows opens no file."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import Role
from trustguard.workspace.folder import Workspace
from trustguard.workspace.recent import fact_types
from trustguard.workspace.segments import PARTIES, Segment, reading_files

MOST_ROWS = 10_000_000
"""About a gigabyte. Segments beyond it are read from their files."""


class Held:
    """The columns that history reads, and their positions in the order of each party's hash.

    A payee has more rows than a payer, so it is the payee's that lie together.
    """

    @reading_files()
    def __init__(self, workspace: Workspace, segment: Segment) -> None:
        self._rows = facts(segment.scan(workspace, Role.COUNTERPARTY), segment.clock).collect().rechunk()
        self._orders = []
        for party in PARTIES:
            hashes = self._rows[party.value].hash().to_numpy()
            order = np.argsort(hashes).astype(np.uint32)
            self._orders.append((hashes[order], order))

    def rows_of(self, wanted: Sequence[NDArray[np.uint64]]) -> pl.DataFrame:
        """From `hashed` parties. A clash would add a stranger's rows, which history ignores."""
        found = [np.empty(0, np.uint32)]
        for names, (hashes, order) in zip(wanted, self._orders, strict=True):
            starts, ends = hashes.searchsorted(names), hashes.searchsorted(names, "right")
            found += [order[start:end] for start, end in zip(starts, ends, strict=True)]
        return self._rows[pl.Series(np.concatenate(found)).unique()]


class Index:
    """One thread may refresh it while another reads."""

    def __init__(self) -> None:
        self.held: dict[str, Held] = {}

    def refresh(self, workspace: Workspace, segments: Sequence[Segment]) -> None:
        """Hold these and no others. A segment never changes, so what is held is never stale."""
        self.held = {segment.id: self.held[segment.id] for segment in segments if segment.id in self.held}
        room = MOST_ROWS
        for segment in reversed(segments):
            room -= segment.transactions
            if room >= 0 and segment.id not in self.held:
                self.held[segment.id] = Held(workspace, segment)


def hashed(payers: list[str], payees: list[str]) -> list[NDArray[np.uint64]]:
    return np.split(pl.Series([*payers, *payees], dtype=pl.String).hash().to_numpy(), [len(payers)])


def facts(rows: pl.LazyFrame, clock: str) -> pl.LazyFrame:
    return rows.select(pl.col(name).cast(kind, strict=False) for name, kind in fact_types(clock).items())
