"""Who pays whom and who shares what over half a year of a product's history, with its hubs and its rings."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from trustguard.data.schema import Schema
from trustguard.desk.rings.finding import Ring, find_rings
from trustguard.desk.rings.flows import has_flows, read_flows
from trustguard.desk.rings.patterns import PUBLIC_DEVICE
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.features.history import DAY
from trustguard.ledger.snapshot import Snapshot

SURVEYED_DAYS = 180
HUB_PAYERS, HUB_PAYEES = 20, 30
_FRAUD_SHARE = 0.1
"""A party with this much fraud among its receipts is worth seeing, however many pay it."""


@dataclass(frozen=True)
class Member:
    """An account or a device of a ring. Its sums are of all its surveyed transfers, without cash."""

    name: EntityName
    ours: bool
    received: float | None
    paid: float | None
    frauds: int

    @property
    def what(self) -> str:
        if self.name.kind != EntityKind.ACCOUNT:
            return self.name.kind
        return "our account" if self.ours else "outside account"


@dataclass(frozen=True, eq=False)
class Survey:
    """Accounts and devices are the numbers of `Flows`."""

    schema: Schema
    names: pl.DataFrame
    one_space: bool
    pairs: pl.DataFrame
    """payer, payee, payments, amount, frauds."""
    shares: pl.DataFrame
    """payer, tie, payments: each account on a device or the like that more than one customer has used."""
    hubs: frozenset[int]
    """Billers, shops and employers. They connect everyone, and so say nothing."""
    rings: list[Ring]

    def number_of(self, name: EntityName, *, payee: bool = False) -> int | None:
        """Where customer 5 is not payee 5, `payee` says which is meant."""
        same = self.names.filter(pl.col("value") == name.value).filter(pl.col("kind") == str(name.kind))
        if not self.one_space and payee:
            same = same.filter(~pl.col("ours"))
        return next(iter(same.sort("ours", descending=True)["id"]), None)

    def named(self, numbers: Iterable[int]) -> dict[int, EntityName]:
        found = self.names.filter(among("id", numbers))
        return {number: EntityName(kind, value, written) for number, kind, value, written, _ in found.rows()}

    def ours(self, numbers: Iterable[int]) -> set[int]:
        """Those that are accounts of this product, and not only their counterparties."""
        return set(self.names.filter(among("id", numbers), "ours")["id"])

    def members_of(self, rings: Iterable[Ring]) -> list[Member]:
        """Our own accounts first, and the one that received the most first among them."""
        nodes = {node for ring in rings for node in ring.nodes}
        table = self.names.filter(among("id", nodes))
        for side in ("payee", "payer"):
            totals = self.pairs.filter(among(side, nodes)).group_by(id=side)
            table = table.join(totals.agg(pl.sum("amount", "frauds").name.suffix(side)), "id", "left")
        table = table.sort("ours", "amountpayee", "value", descending=True, nulls_last=True)
        return [
            Member(EntityName(kind, value, written), ours, received, paid, (got or 0) + (sent or 0))
            for _, kind, value, written, ours, received, got, paid, sent in table.rows()
        ]

    def rings_around(self, account: int | None, others: Iterable[int] = ()) -> list[Ring]:
        """Those that the account or one of the `others` is in, or else those that the account has paid."""
        near = {account, *others}
        return [r for r in self.rings if near & r.nodes] or [r for r in self.rings if account in r.payers]


def among(column: str, numbers: Iterable[int]) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(list(numbers), dtype=pl.UInt64).implode())


def survey_of(history: Snapshot, until: float | None = None) -> Survey | None:
    """Up to `until`, or to the latest traffic. None if there is no payment to follow."""
    if not has_flows(history.schema) or (latest := history.latest_time) is None:
        return None
    start = (latest if until is None else until) - SURVEYED_DAYS * DAY
    flows = read_flows(history, start, float("inf") if until is None else until)
    if flows is None:
        return None
    rings = find_rings(flows)
    pairs = (
        flows.payments.drop_nulls(["payer", "payee"])
        .group_by("payer", "payee")
        .agg(payments=pl.len(), amount=pl.sum("amount"), frauds=pl.sum("fraud"))
    )
    paid = pairs.group_by("payee").agg(pl.len(), pl.sum("payments", "frauds"))
    paid = paid.filter(pl.col("len") >= HUB_PAYERS, pl.col("frauds") < _FRAUD_SHARE * pl.col("payments"))
    paying = pairs.filter(~among("payee", paid["payee"])).group_by("payer").len()
    hubs = {*paid["payee"], *paying.filter(pl.col("len") >= HUB_PAYEES)["payer"]}
    shared = flows.uses.filter(pl.col("customer").n_unique().over("tie").is_between(2, PUBLIC_DEVICE))
    shares = shared.group_by("payer", "tie").len("payments")
    members = {member for ring in rings for member in ring.members}
    return Survey(
        history.schema, flows.names, flows.one_space, pairs, shares, frozenset(hubs - members), rings
    )
