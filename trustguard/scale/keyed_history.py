"""Account history for more rows than fit in memory.

Each row is sent to the bucket of its account and to that of its counterparty. A bucket then holds everything
about its own parties, so the ordinary history code gives their columns, which go back to the row's part.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.facts import ACCOUNT, COUNTERPARTY, DIGEST, ID, KNOWN, TYPE, TYPES
from trustguard.data.identity import Mask
from trustguard.data.schema import Role, Schema
from trustguard.data.values import nulls
from trustguard.features.history import EARLIER_ROWS, ENTITIES, HistoryRules
from trustguard.features.history_columns import History
from trustguard.features.transactions import together
from trustguard.scale.exchange import receive, send
from trustguard.scale.parts import FilePart

_NAMES = (ID, ACCOUNT, COUNTERPARTY, TYPE)
"""These facts travel as hashes."""
_PART, _POSITION = "exchange:part", "exchange:position"
_UNWANTED = -1


@dataclass(frozen=True)
class KeyedHistory:
    """Run `route` for every part, then `compute` for every bucket; then `columns` answers for a part."""

    folder: Path
    schema: Schema
    rules: HistoryRules
    parts: tuple[FilePart, ...]
    own_parts: int
    """The parts after these only add history."""

    @property
    def buckets(self) -> int:
        """As many as keep a bucket near the size of the largest part."""
        sizes = [part.rows for part in self.parts]
        return -(-sum(sizes) // max(sizes))

    def route(self, part: int, facts: pl.DataFrame, wanted: Mask, skipped: Mask | None = None) -> None:
        """Only `wanted` rows get columns, but every row that is not `skipped` counts as history."""
        position = np.where(wanted, wanted.cumsum() - 1, _UNWANTED).astype(np.int32)
        log = facts.drop(self._unsent)
        log = log.with_columns(log[TYPE].str.to_uppercase()) if TYPE in log else log
        hashes = (pl.when(pl.col(n).is_not_null()).then(pl.col(n).hash()) for n in _NAMES if n in log)
        log = log.with_columns(*hashes, pl.lit(part, pl.Int32).alias(_PART), pl.Series(_POSITION, position))
        homes = [self._homes(log, role) for role in self._roles]
        if skipped is not None:
            homes = [np.where(skipped, _UNWANTED, home) for home in homes]
        if len(homes) == len(ENTITIES):
            homes[1] = np.where(homes[1] == homes[0], _UNWANTED, homes[1])
        receivers = np.column_stack(homes).ravel()
        sent = np.flatnonzero(receivers != _UNWANTED)
        send(self.folder / f"log-{part}", log.rechunk()[sent // len(homes)], receivers[sent], self.buckets)

    def compute(self, bucket: int) -> None:
        log = receive((self.folder / f"log-{part}" for part in range(len(self.parts))), bucket)
        log = log.with_columns(nulls(TYPES[name], log.height).alias(name) for name in self._unsent)
        own, earlier = log.filter(pl.col(_PART) < self.own_parts), log.filter(pl.col(_PART) >= self.own_parts)
        facts, counts = together(own, earlier)
        history = History(self.schema, self.rules, facts.height, threads=False).changed(facts, counts=counts)
        for role in self._roles:
            rows = np.flatnonzero(
                (self._homes(own, role) == bucket) & (own[_POSITION] != _UNWANTED).to_numpy()
            )
            columns = history.columns(rows, role).with_columns(own[_POSITION][rows])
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
    def _unsent(self) -> list[str]:
        """The facts that are blank, and the type where no two rows can be one transaction."""
        roles = {ID: Role.ID, ACCOUNT: Role.ACCOUNT, COUNTERPARTY: Role.COUNTERPARTY, KNOWN: Role.LABEL_DATE}
        unsent = [DIGEST, *(name for name, role in roles.items() if not self.schema.has(role))]
        return unsent if self.schema.has(Role.ID) or len(self.parts) > self.own_parts else [*unsent, TYPE]

    def _homes(self, log: pl.DataFrame, role: Role) -> NDArray[np.int64]:
        return (log[role.value] % self.buckets).cast(pl.Int64).fill_null(_UNWANTED).to_numpy()
