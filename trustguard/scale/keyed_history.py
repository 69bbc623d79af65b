"""Account history for more rows than fit in memory.

Each row is sent to the bucket of its account, of its counterparty and of each other entity. A bucket then
holds all about its own, so the ordinary history code gives their columns, which go back to the row's part.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from trustguard.data.facts import ACCOUNT, CELL, COUNTERPARTY, DIGEST, ID, KNOWN, TYPE, TYPES
from trustguard.data.identity import Mask
from trustguard.data.schema import Role, Schema
from trustguard.data.values import nulls
from trustguard.features.entities import EntityPart, parts_in, with_hashes
from trustguard.features.entity_history import EntityHistory, hashes_of
from trustguard.features.history import EARLIER_ROWS, PARTIES, HistoryRules
from trustguard.features.history_index import with_earlier_rows
from trustguard.features.party_history import PartyHistory
from trustguard.features.timeline import Ints
from trustguard.features.transactions import together
from trustguard.scale.exchange import receive, send
from trustguard.scale.parts import FilePart

_NAMES = (ID, ACCOUNT, COUNTERPARTY, TYPE)
"""These facts travel as hashes."""
_PART, _POSITION = "exchange:part", "exchange:position"
_UNWANTED = -1

Side = Role | tuple[EntityPart, ...]
"""A party, or the parts that all the rows in the history of some entities share."""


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
        log = with_hashes(facts, parts_in(self.rules.entities)).drop(self._unsent)
        log = log.with_columns(log[TYPE].str.to_uppercase()) if TYPE in log else log
        hashes = (pl.when(pl.col(n).is_not_null()).then(pl.col(n).hash()) for n in _NAMES if n in log)
        log = log.with_columns(*hashes, pl.lit(part, pl.Int32).alias(_PART), pl.Series(_POSITION, position))
        homes: list[Ints] = []
        for side in self._sides:
            home = self._homes(log, side)
            unsent = np.logical_or.reduce([home == other for other in homes], initial=False)
            homes.append(np.where(unsent if skipped is None else unsent | skipped, _UNWANTED, home))
        receivers = np.column_stack(homes).ravel()
        sent = np.flatnonzero(receivers != _UNWANTED)
        send(self.folder / f"log-{part}", log.rechunk()[sent // len(homes)], receivers[sent], self.buckets)

    def compute(self, bucket: int) -> None:
        log = receive((self.folder / f"log-{part}" for part in range(len(self.parts))), bucket)
        log = log.with_columns(
            nulls(TYPES[name], log.height).alias(name) for name in self._unsent if name in TYPES
        )
        own, earlier = log.filter(pl.col(_PART) < self.own_parts), log.filter(pl.col(_PART) >= self.own_parts)
        facts, counts = together(own, earlier)
        here = {side: self._homes(facts, side) == bucket for side in self._sides}
        wanted = (own[_POSITION] != _UNWANTED).to_numpy()

        def answer(side: Side, held: Mask, columns: Callable[[Ints], pl.DataFrame]) -> None:
            """`columns` answers by position among the `held` rows."""
            rows = np.flatnonzero(here[side][: own.height] & wanted)
            found = columns(held.cumsum()[rows] - 1).with_columns(own[_POSITION][rows])
            send(self._answers(side, bucket), found, own[_PART].to_numpy()[rows], self.own_parts)

        if roles := [side for side in self._sides if isinstance(side, Role)]:
            held = np.logical_or.reduce([here[role] for role in roles])
            parties = PartyHistory(self.schema, self.rules, facts.height, threads=False)
            parties = parties.changed(facts.filter(held), counts=counts[held])
            for role in roles:
                answer(role, held, partial(parties.columns, only=role))
        for side in (side for side in self._sides if not isinstance(side, Role)):
            rules = replace(self.rules, entities=tuple(e for e in self.rules.entities if e.home == side))
            index, held = EntityHistory(self.schema, rules, threads=False), here[side]
            answer(side, held, index.changed(facts.filter(held), counts=counts[held]).columns)

    def drop_logs(self) -> None:
        """Once every bucket is computed, to make room for what comes next."""
        for log in self.folder.glob("log-*"):
            log.unlink()

    def columns(self, part: int, wanted_rows: int) -> pl.DataFrame:
        found: dict[str, pl.Series] = {}
        for side in self._sides:
            received = receive((self._answers(side, bucket) for bucket in range(self.buckets)), part)
            source = np.full(wanted_rows, np.nan)
            source[received[_POSITION].to_numpy()] = np.arange(received.height)
            found |= received.drop(_POSITION)[pl.Series(source, nan_to_null=True).cast(pl.UInt32)].to_dict()
        return with_earlier_rows(pl.DataFrame(found), self.rules).with_columns(
            pl.col(EARLIER_ROWS).fill_null(0)
        )

    @cached_property
    def _sides(self) -> list[Side]:
        homes = dict.fromkeys(entity.home for entity in self.rules.entities)
        return [*(role for role in PARTIES if self.schema.has(role)), *homes]

    def _answers(self, side: Side, bucket: int) -> Path:
        return self.folder / f"side-{self._sides.index(side)}-{bucket}"

    @cached_property
    def _unsent(self) -> list[str]:
        """The facts that are blank, and the type where no two rows can be one transaction."""
        roles = {ID: Role.ID, ACCOUNT: Role.ACCOUNT, COUNTERPARTY: Role.COUNTERPARTY, KNOWN: Role.LABEL_DATE}
        unsent = [DIGEST, *(name for name, role in roles.items() if not self.schema.has(role))]
        unsent += [CELL + name for name in self.rules.columns if name not in (self.rules.places or ())]
        return unsent if self.schema.has(Role.ID) or len(self.parts) > self.own_parts else [*unsent, TYPE]

    def _homes(self, log: pl.DataFrame, side: Side) -> Ints:
        if isinstance(side, Role):
            return (log[side.value] % self.buckets).cast(pl.Int64).fill_null(_UNWANTED).to_numpy()
        (hashes,) = hashes_of(log, [[side]])
        return np.where(hashes == 0, _UNWANTED, (hashes % np.uint64(self.buckets)).astype(np.int64))
