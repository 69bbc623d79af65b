"""An entity's transactions in every product, as payer or payee: its statement, totals and connections."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.display import moment
from trustguard.data.events import Status
from trustguard.data.facts import (
    ACCOUNT,
    AMOUNT,
    COUNTERPARTY,
    ID,
    INCOMING,
    KNOWN,
    LABEL,
    STATUS,
    TIME,
    TYPE,
)
from trustguard.data.schema import Schema
from trustguard.data.values import as_text
from trustguard.features.entity_names import EntityKind, EntityName, names_of, spelt
from trustguard.ledger.lookup import IndexedPart, Lookup, hashes_by_kind
from trustguard.ledger.records import KEY, STATE, on_clock
from trustguard.ledger.search_index import BLANK, IndexedColumn
from trustguard.ledger.snapshot import STANDING

PART, ROW, OPPOSITE, PARTY = "part", "row", "opposite", "party"
"""OPPOSITE is true where the entity is the row's counterparty. PARTY is the hash of the one it dealt with."""
CLOCK = "clock"
LEG_SECONDS = 300
"""The debit and the credit of one transfer are booked within this time."""
_FACTS = {TIME: pl.Float64, AMOUNT: pl.Float64, INCOMING: pl.Boolean, STATUS: pl.Int8, LABEL: pl.Int8}
_TYPES = {
    KEY: pl.Int64,
    STATE: pl.Int8,
    **_FACTS,
    ROW: pl.Int64,
    OPPOSITE: pl.Boolean,
    PARTY: pl.UInt64,
    PART: pl.Int32,
}
_EPOCH = datetime(1970, 1, 1)
_SETTLED = pl.col(STATUS) == Status.SETTLED.value
_MONEY = {
    "received": pl.when(_SETTLED & pl.col(INCOMING)).then(AMOUNT),
    "paid": pl.when(_SETTLED & ~pl.col(INCOMING)).then(AMOUNT),
}


@dataclass(frozen=True)
class Totals:
    """Money is settled money. Amounts in different currencies are never added."""

    transactions: int
    declined: int
    reversed: int
    frauds: int
    received: dict[str | None, float]
    paid: dict[str | None, float]
    first: str | None
    last: str | None


@dataclass(frozen=True)
class Connection:
    """A counterparty, or an entity that is seen in the same transactions, such as a device."""

    name: EntityName
    transactions: int
    frauds: int
    received: float
    paid: float
    currency: str | None
    first: str | None
    last: str | None


@dataclass(frozen=True)
class Connections:
    listed: list[Connection]
    total: int


@dataclass(frozen=True, eq=False)
class EntityActivity:
    lookup: Lookup
    names: frozenset[EntityName]
    stored: pl.DataFrame
    """Every record that names the entity, withdrawn ones too. INCOMING is as the entity sees it."""

    @classmethod
    def of(cls, lookup: Lookup, names: Collection[EntityName]) -> Self:
        """The transactions of any of these names."""
        hashes = hashes_by_kind(names)
        found = (_rows_of(part, hashes, number) for number, part in enumerate(lookup.parts))
        stored = pl.concat([pl.DataFrame(schema=_TYPES), *(rows for rows in found if rows is not None)])
        return cls(lookup, frozenset(names), stored)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Those that stand, with their labels as they stand, and each transfer once."""
        labelled = [
            self.lookup.parts[rows[PART][0]]
            .history.labelled(rows.with_columns(pl.lit(0.0).alias(KNOWN)))
            .drop(KNOWN)
            for rows in self._by_product(self.stored.filter(STANDING)).values()
        ]
        return _one_leg_each(pl.concat([self.stored.clear(), *labelled]))

    def keys(self) -> dict[str, pl.Series]:
        """Those of `stored`, for each product."""
        return {product: rows[KEY] for product, rows in self._by_product(self.stored).items()}

    def totals(self) -> Totals:
        rows = self.rows
        sums = rows.group_by(PART).agg(**{name: amounts.sum() for name, amounts in _MONEY.items()})
        money: dict[str, dict[str | None, float]] = {name: {} for name in _MONEY}
        for each in sums.sort(PART).iter_rows(named=True):
            currency = self.schema_of(each[PART]).currency
            for name, held in money.items():
                held[currency] = held.get(currency, 0) + each[name]
        ends = (rows[TIME].arg_min(), rows[TIME].arg_max())
        first, last = (
            None if row is None else when(rows[TIME][row], self.schema_of(rows[PART][row])) for row in ends
        )
        declined, reversals = (
            int((rows[STATUS] == s.value).sum()) for s in (Status.DECLINED, Status.REVERSED)
        )
        frauds = int(rows[LABEL].sum())
        return Totals(rows.height, declined, reversals, frauds, money["received"], money["paid"], first, last)

    def statement(self, start: int, count: int, where: pl.Expr | None = None) -> pl.DataFrame:
        """Newest first. Beside `rows`' columns it has CLOCK, `product` and `currency`.

        It also has ID, TYPE, ACCOUNT (the entity's side) and COUNTERPARTY (the other) as they are written,
        each with its "kind" and "value" in columns such as "account kind".
        """
        rows = self.rows if where is None else self.rows.filter(where)
        newest = rows.top_k(start + count, by=[TIME, PART, ROW])
        page = newest.sort(TIME, PART, ROW, descending=True, nulls_last=True).slice(start)
        described = [self._described(each) for each in page.with_row_index("place").partition_by(PART)]
        return pl.concat(described).sort("place").drop("place") if described else page

    def counterparties(self, limit: int) -> Connections:
        """Those with known frauds first, then by the money moved."""
        currencies = pl.Series([part.part.schema.currency for part in self.lookup.parts], dtype=pl.String)
        codes = currencies.fill_null("").rank("dense")
        rows = self.rows.filter(pl.col(PARTY) != BLANK)
        summed = _summed(rows.with_columns(currency=codes.gather(rows[PART])), PARTY, "currency")
        largest = summed.sort("frauds", pl.col("received") + pl.col("paid"), PARTY, descending=True).head(
            limit
        )
        sides = largest.select(PART, OPPOSITE).rows()
        columns = [
            self.lookup.parts[part].column(ACCOUNT if opposite else COUNTERPARTY) for part, opposite in sides
        ]
        listed = self._connections(largest, [column for column in columns if column])
        return Connections(listed, summed[PARTY].n_unique())

    def linked(self, name: EntityName, limit: int, only: Collection[str] = ()) -> dict[str, Connections]:
        """By kind, the other entities on its own side of its transactions, the latest first."""
        kinds: dict[str, list[pl.DataFrame]] = {}
        for column, place, rows in self._own_sides():
            if only and column.column.kind not in only:
                continue
            hashes = column.hashes_in(rows[ROW].to_numpy())
            kinds.setdefault(column.column.kind, []).append(
                rows.with_columns(pl.Series(PARTY, hashes), place=place)
            )
        found = {}
        for kind, tables in kinds.items():
            left_out = [BLANK, *hashes_by_kind([name]).get(kind, ())]
            rows = pl.concat(tables).filter(
                ~pl.col(PARTY).is_in(pl.Series(left_out, dtype=pl.UInt64).implode())
            )
            summed = _summed(rows, PARTY, money=False)
            latest = summed.sort("last", PARTY, descending=True, nulls_last=True).head(limit)
            columns = [
                self.lookup.parts[part].first_kinds[n] for part, n in latest.select(PART, "place").rows()
            ]
            if columns:
                found[kind] = Connections(self._connections(latest, columns), summed.height)
        return found

    def schema_of(self, part: int) -> Schema:
        return self.lookup.parts[part].part.schema

    def _by_product(self, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
        numbers: dict[str, list[int]] = {}
        for number in rows[PART].unique():
            numbers.setdefault(self.lookup.parts[number].product, []).append(number)
        if len(numbers) == 1:
            return dict.fromkeys(numbers, rows)
        return {product: rows.filter(pl.col(PART).is_in(its)) for product, its in numbers.items()}

    def _own_sides(self) -> Iterator[tuple[IndexedColumn, int, pl.DataFrame]]:
        """A payer's device is no device of its payee."""
        narrow = self.rows.select(PART, ROW, OPPOSITE, TIME, LABEL)
        for (number, opposite), rows in narrow.partition_by(PART, OPPOSITE, as_dict=True).items():
            for place, each in enumerate(self.lookup.parts[number].first_kinds):
                if each.column.of_counterparty == opposite and each.column.kind != EntityKind.REFERENCE:
                    yield each, place, rows

    def _connections(self, summed: pl.DataFrame, columns: list[IndexedColumn]) -> list[Connection]:
        """Each row of `summed` has its name in the column beside it."""
        places = zip(columns, summed[ROW].to_numpy()[:, None], strict=True)
        written = [column.written(column.entries_in(row))[0] for column, row in places]
        kinds = [str(column.column.kind) for column in columns]
        names, found = names_of(pl.Series(kinds, dtype=pl.String), pl.Series(written, dtype=pl.String)), []
        for name, each in zip(names, summed.to_dicts(), strict=True):
            schema = self.schema_of(each[PART])
            money = each.get("received", 0), each.get("paid", 0), schema.currency
            times = when(each["first"], schema), when(each["last"], schema)
            found.append(Connection(name, each["transactions"], each["frauds"], *money, *times))
        return found

    def _described(self, rows: pl.DataFrame) -> pl.DataFrame:
        part, cells = self.lookup.parts[rows[PART][0]], {}
        for fact in (ID, TYPE, ACCOUNT, COUNTERPARTY):
            written, kind, value = None, None, None
            if column := part.column(fact):
                kind, written = (
                    str(column.column.kind),
                    column.written(column.entries_in(rows[ROW].to_numpy())),
                )
                value = spelt(kind, written)
                written = written.set(value.is_null(), None)
            for name, each in ((fact, written), (f"{fact} kind", kind), (f"{fact} value", value)):
                cells[name] = pl.lit(each, pl.String)
        swapped = {
            name + suffix: pl.when(OPPOSITE).then(cells[other + suffix]).otherwise(cells[name + suffix])
            for name, other in ((ACCOUNT, COUNTERPARTY), (COUNTERPARTY, ACCOUNT))
            for suffix in ("", " kind", " value")
        }
        schema = part.part.schema
        clock = on_clock(rows[TIME], schema)
        return rows.with_columns(
            (clock.dt.to_string("%Y-%m-%d %H:%M:%S") if schema.dated else as_text(clock)).alias(CLOCK),
            **cells | swapped,
            product=pl.lit(part.product),
            currency=pl.lit(schema.currency, pl.String),
        )


def when(seconds: float | None, schema: Schema) -> str | None:
    """A stored time, as a reader expects it."""
    if seconds is None:
        return None
    return moment(
        _EPOCH + timedelta(seconds=seconds) if schema.dated else seconds / schema.seconds_per_tick, schema
    )


def _rows_of(part: IndexedPart, hashes: dict[str, np.ndarray], number: int) -> pl.DataFrame | None:
    sides: dict[bool, list[np.ndarray]] = {False: [], True: []}
    for each in part.columns:
        if each.column.kind in hashes and len(entries := each.entries_of(hashes[each.column.kind])):
            sides[each.column.of_counterparty].append(each.rows_with(entries))
    if not (sides[False] or sides[True]):
        return None
    # A row that names the entity on both sides counts once, as the account's.
    side = np.full(part.part.rows, -1, np.int8)
    for is_opposite in (True, False):
        for found in sides[is_opposite]:
            side[found] = is_opposite
    rows = np.flatnonzero(side >= 0)
    opposite, party = side[rows] == 1, np.full(len(rows), BLANK, np.uint64)
    for fact, chosen in ((ACCOUNT, opposite), (COUNTERPARTY, ~opposite)):
        if column := part.column(fact):
            party[chosen] = column.hashes_in(rows[chosen])
    return part.current(rows, list(_FACTS), opposite=opposite, party=party).with_columns(
        pl.col(AMOUNT).abs(), pl.col(INCOMING) ^ pl.col(OPPOSITE), pl.lit(number, pl.Int32).alias(PART)
    )


def _one_leg_each(rows: pl.DataFrame) -> pl.DataFrame:
    """A transfer within the bank is two rows. The entity's own stays, and is a fraud if either is."""
    if rows[OPPOSITE].all() or not rows[OPPOSITE].any():
        return rows
    same, opposite = [PARTY, AMOUNT, INCOMING, STATUS], pl.col(OPPOSITE)
    rows = rows.with_row_index("place")
    fewer = rows.filter(opposite == (2 * rows[OPPOSITE].sum() < rows.height))
    alike = rows.filter(pl.col(PARTY) != BLANK).join(fewer, same, "semi").sort(*same, TIME)
    another = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in same)
    alike = alike.with_columns(run=(another | (pl.col(TIME).diff() > LEG_SECONDS).fill_null(False)).cum_sum())
    pair = ["run", "turn"]
    legs = alike.with_columns(turn=pl.int_range(pl.len()).over("run", OPPOSITE)).filter(
        pl.len().over(pair) == 2
    )
    frauds = legs.filter(pl.col(LABEL).max().over(pair) == 1)["place"]
    return (
        rows.filter(~pl.col("place").is_in(legs.filter(opposite)["place"].implode()))
        .with_columns(
            pl.when(pl.col("place").is_in(frauds.implode()))
            .then(1)
            .otherwise(LABEL)
            .cast(pl.Int8)
            .alias(LABEL)
        )
        .drop("place")
    )


def _summed(rows: pl.DataFrame, *by: str, money: bool = True) -> pl.DataFrame:
    """Each group keeps one of its rows' places, from which its name can be read."""
    amounts = _MONEY if money else {}
    return (
        rows.with_columns(**amounts)
        .group_by(by)
        .agg(
            pl.col(name for name in (PART, ROW, OPPOSITE, "place") if name in rows).first(),
            *(pl.col(name).sum() for name in amounts),
            transactions=pl.len(),
            frauds=pl.col(LABEL).sum(),
            first=pl.min(TIME),
            last=pl.max(TIME),
        )
    )
