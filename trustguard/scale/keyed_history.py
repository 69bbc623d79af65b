"""Account history for more rows than fit in memory.

Each row is sent to the bucket of its account and to that of its counterparty. A bucket then holds everything
about its own parties, so the ordinary history code gives their columns, which go back to the row's part.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import Kind, Role, Schema
from trustguard.features.history import EARLIER_ROWS, ENTITIES, HistoryRules
from trustguard.features.transactions import Transactions
from trustguard.scale.exchange import receive, send
from trustguard.scale.parts import Part

_IDS = (*ENTITIES, Role.ID)
_CLOCKS = (Role.TIME, Role.LABEL_DATE)
_PART, _POSITION = "exchange:part", "exchange:position"
_UNWANTED = -1


@dataclass(frozen=True)
class KeyedHistory:
    """Run `route` for every part, then `compute` for every bucket; then `columns` answers for a part."""

    folder: Path
    schema: Schema
    rules: HistoryRules
    parts: tuple[Part, ...]
    own_parts: int
    """The parts after these only add history."""

    @property
    def buckets(self) -> int:
        """As many as keep a bucket near the size of the largest part."""
        sizes = [part.rows for part in self.parts]
        return -(-sum(sizes) // max(sizes))

    def route(self, part: int, conformed: pl.DataFrame, wanted: NDArray[np.bool_]) -> None:
        """Only `wanted` rows get columns, but every row counts as history."""
        position = np.where(wanted, wanted.cumsum() - 1, _UNWANTED).astype(np.int32)
        log = self._log(conformed).with_columns(
            pl.lit(part, pl.Int32).alias(_PART), pl.Series(_POSITION, position)
        )
        homes = [self._homes(log, role) for role in self._roles]
        if len(homes) == len(ENTITIES):
            homes[1] = np.where(homes[1] == homes[0], _UNWANTED, homes[1])
        receivers = np.column_stack(homes).ravel()
        sent = np.flatnonzero(receivers != _UNWANTED)
        send(self.folder / f"log-{part}", log.rechunk()[sent // len(homes)], receivers[sent], self.buckets)

    def compute(self, bucket: int) -> None:
        log = receive((self.folder / f"log-{part}" for part in range(len(self.parts))), bucket)
        own, earlier = log.filter(pl.col(_PART) < self.own_parts), log.filter(pl.col(_PART) >= self.own_parts)
        transactions = Transactions(own, self._log_schema, self.rules, earlier, threads=False)
        for role in self._roles:
            rows = np.flatnonzero(
                (self._homes(own, role) == bucket) & (own[_POSITION] != _UNWANTED).to_numpy()
            )
            columns = transactions.history_of(rows, role).with_columns(own[_POSITION][rows])
            send(self.folder / f"{role}-{bucket}", columns, own[_PART].to_numpy()[rows], self.own_parts)

    def drop_logs(self) -> None:
        """Once every bucket is computed, to make room for what comes next."""
        for log in self.folder.glob("log-*"):
            log.unlink()

    def columns(self, part: int, wanted_rows: int) -> pl.DataFrame:
        found: dict[str, pl.Series] = {}
        for role in self._roles:
            received = receive((self.folder / f"{role}-{bucket}" for bucket in range(self.buckets)), part)
            source = np.full(wanted_rows, np.nan)
            source[received[_POSITION].to_numpy()] = np.arange(received.height)
            found |= received.drop(_POSITION)[pl.Series(source, nan_to_null=True).cast(pl.UInt32)].to_dict()
        return pl.DataFrame(found).with_columns(pl.col(EARLIER_ROWS).fill_null(0))

    @cached_property
    def _roles(self) -> list[Role]:
        return [role for role in ENTITIES if self.schema.has(role)]

    @cached_property
    def _log_schema(self) -> Schema:
        kept = [c for c in self.schema.columns if c.role in (*_IDS, *_CLOCKS, Role.AMOUNT, Role.LABEL)]
        columns = tuple(replace(c, kind=Kind.NUMBER) if c.role in _CLOCKS else c for c in kept)
        return Schema(columns)

    def _log(self, conformed: pl.DataFrame) -> pl.DataFrame:
        """What history reads, as numbers: ids as hashes and times as seconds."""

        def cells(role: Role, name: str) -> pl.Expr:
            if role in _IDS:
                return pl.when(pl.col(name).is_not_null()).then(pl.col(name).cast(pl.String).hash())
            if role in _CLOCKS:
                return self.schema.seconds(role)
            return pl.col(name).cast(pl.Float64 if role is Role.AMOUNT else pl.Int8)

        return conformed.select(cells(c.role, c.name).alias(c.name) for c in self._log_schema.columns)

    def _homes(self, log: pl.DataFrame, role: Role) -> NDArray[np.int64]:
        return (log[self.schema[role]] % self.buckets).cast(pl.Int64).fill_null(_UNWANTED).to_numpy()
