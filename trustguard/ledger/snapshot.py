"""Reading a product's history as it stood at one moment, by the schema of the model that asks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import CELL, KNOWN, LABEL, TIME
from trustguard.data.schema import Schema
from trustguard.features.history import DAY, HistoryRules
from trustguard.features.history_index import related_to
from trustguard.ledger import labels
from trustguard.ledger.records import (
    FIXED,
    KEY,
    REVISION,
    STATE,
    VERSION,
    RecordState,
    history_facts,
    record_types,
    reread,
    same_facts,
    with_cells,
)
from trustguard.ledger.store import HistoryPart, parts_of, reading_files
from trustguard.workspace import products
from trustguard.workspace.folder import Workspace
from trustguard.workspace.products import Product

STANDING = pl.col(STATE) == RecordState.STANDING.value
_STRAY_ROWS, _STRAY_GAP = 10, 2 * DAY


@dataclass(frozen=True, eq=False)
class Snapshot:
    workspace: Workspace
    product: Product
    schema: Schema
    parts: Sequence[HistoryPart]
    carried: Sequence[str] = ()
    """The columns whose cells come with the facts."""

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        product: str,
        schema: Schema,
        *,
        after: int = -1,
        connection: sa.Connection | None = None,
    ) -> Self:
        """With `after`, it holds little more than the records of later revisions."""
        if connection is None:
            with workspace.reading() as connection:
                return cls.of(workspace, product, schema, after=after, connection=connection)
        state = products.get(connection, product)
        parts = parts_of(workspace, connection, product, after) if state.revision > after else []
        return cls(workspace, state, schema, parts)

    def read_by(self, rules: HistoryRules | None) -> Self:
        """Its facts then carry the cells that this kind of history needs."""
        return replace(self, carried=rules.columns) if rules and rules.columns else self

    def as_of(self, revision: int) -> Self:
        """The history as an earlier revision had it, but for what has been withdrawn since."""
        parts = [
            replace(part, records=part.records.filter(pl.col(REVISION) <= revision)) for part in self.parts
        ]
        return replace(self, product=replace(self.product, revision=revision), parts=parts)

    def facts(self, where: pl.Expr = STANDING) -> pl.DataFrame:
        """The latest version of each transaction, without its cells, and with the label that it came with."""
        return self._collected([self._facts_of(part).filter(where) for part in self.parts])

    def scan(self) -> pl.LazyFrame:
        """The facts that stand, to aggregate without holding them. Collect it inside `reading_files`."""
        return pl.concat([self._collected([]).lazy(), *map(self._facts_of, self.parts)]).filter(STANDING)

    def facts_in_turn(self, max_rows: int) -> Iterator[pl.DataFrame]:
        """All that stand, in tables of about `max_rows`."""
        scans, rows = [], 0
        for part in self.parts:
            scans.append(self._facts_of(part).filter(STANDING))
            rows += part.rows
            if rows >= max_rows or part is self.parts[-1]:
                yield self._collected(scans)
                scans, rows = [], 0

    @reading_files()
    def records(self, where: pl.Expr = STANDING) -> pl.DataFrame:
        """The same as `facts`, with the cells."""
        tables = []
        for part in self.parts:
            current = self.current(part.records)
            quick = same_facts(part.schema, self.schema)
            table = (current.filter(where) if quick else current).collect()
            if table.height:
                tables.append(reread(table, part.schema, self.schema).filter(where))
        return pl.concat([pl.DataFrame(schema=FIXED), *tables], how="diagonal")

    def labelled(self, records: pl.DataFrame, *, explained: bool = False) -> pl.DataFrame:
        """The records with the labels that stand."""
        with self.workspace.reading() as connection:
            told = labels.read(connection, self.product.name, records[KEY], range(self.product.revision + 1))
        return labels.resolved(records, told, explained=explained)

    def outcomes(self, keys: pl.Series) -> pl.DataFrame:
        """These transactions' labels as they stand, explained. A withdrawn one keeps its decision."""
        stored = self.facts(pl.col(KEY).is_in(keys.implode())).select(KEY, TIME, LABEL, KNOWN)
        return self.labelled(keys.to_frame(KEY).join(stored, KEY, "left"), explained=True)

    def history_of(self, facts: pl.DataFrame, rules: HistoryRules) -> pl.DataFrame:
        """The labelled facts of all that these rows have in their history, their stored selves included."""
        related = self.read_by(rules).facts(STANDING & related_to(facts, rules))
        return history_facts(self.labelled(related), self.schema, rules.columns).drop(KEY)

    @reading_files()
    def count(self, where: pl.Expr = STANDING) -> int:
        counts = pl.collect_all(self._facts_of(part).filter(where).select(pl.len()) for part in self.parts)
        return sum(count.item() for count in counts)

    @reading_files()
    def size(self) -> int:
        """How many transactions stand. Any schema will do for this and for `versions`."""
        counts = pl.collect_all(
            self.current(part.records).filter(STANDING).select(pl.len()) for part in self.parts
        )
        return sum(count.item() for count in counts)

    @reading_files()
    def versions(self, where: pl.Expr) -> pl.DataFrame:
        """The key and the latest version of some transactions."""
        scans = [self.current(part.records).filter(where).select(KEY, VERSION) for part in self.parts]
        return pl.concat(scans).collect() if scans else pl.DataFrame(schema=FIXED).select(KEY, VERSION)

    @cached_property
    @reading_files()
    def latest_time(self) -> float | None:
        """The time up to which the traffic has come. A few rows far beyond the rest do not set it."""
        tails = (
            self._facts_of(p).filter(STANDING).select(pl.col(TIME).top_k(2 * _STRAY_ROWS)) for p in self.parts
        )
        times = pl.concat([pl.DataFrame(schema={TIME: pl.Float64}), *pl.collect_all(tails)])[TIME]
        latest = times.drop_nulls().sort(descending=True).to_list()
        if not latest:
            return None
        sure = min(_STRAY_ROWS, len(latest) // 2)
        while sure and latest[sure - 1] - latest[sure] <= _STRAY_GAP:
            sure -= 1
        return latest[sure]

    def present(self, at: datetime) -> float:
        """Now, in the product's seconds. A clock that only counts stands at its latest traffic."""
        if not self.schema.dated:
            return self.latest_time or 0.0
        zone = self.schema.time_zone
        offset = datetime.strptime(zone, "%z").tzinfo if zone and zone[0] in "+-" else zone and ZoneInfo(zone)
        return (at.astimezone(offset or None).replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()

    @reading_files()
    def _facts_of(self, part: HistoryPart) -> pl.LazyFrame:
        return with_cells(self.current(part.records), part.schema, self.schema, self.carried)

    def current(self, records: pl.LazyFrame) -> pl.LazyFrame:
        """Those of some records that are their transaction's latest version."""
        records = records.filter(pl.col(STATE) != RecordState.REPEAT.value)
        if self._newest.is_empty():
            return records
        newest = pl.col(KEY).replace_strict(self._newest[KEY], self._newest[VERSION], default=0)
        return records.filter(pl.col(VERSION) == newest)

    @cached_property
    @reading_files()
    def _newest(self) -> pl.DataFrame:
        """The latest version of each transaction that has more than one."""
        is_later = (pl.col(VERSION) > 0) & (pl.col(STATE) != RecordState.REPEAT.value)
        scans = [
            part.records.filter(is_later).select(KEY, VERSION) for part in self.parts if part.corrections
        ]
        return pl.concat(scans).group_by(KEY).max().collect() if scans else pl.DataFrame()

    @reading_files()
    def _collected(self, scans: list[pl.LazyFrame]) -> pl.DataFrame:
        if scans:
            return pl.concat(scans).collect().rechunk()
        types = record_types(self.schema)
        return pl.DataFrame(schema=FIXED | {CELL + name: types[CELL + name] for name in self.carried})
