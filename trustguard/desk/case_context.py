"""What lies around a case in its product's history: its account's own past, and who it deals with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from trustguard.data.events import Status
from trustguard.data.facts import (
    ACCOUNT,
    AMOUNT,
    CELL,
    COUNTERPARTY,
    INCOMING,
    LABEL,
    STATUS,
    TIME,
    identifier_key,
)
from trustguard.data.schema import Role
from trustguard.desk.cases import Alert, gathering_key
from trustguard.ledger.records import KEY, on_clock
from trustguard.ledger.snapshot import STANDING, Snapshot

MAX_POINTS = 400
FIRST_HOP, SECOND_HOP = 10, 4
MIN_FOR_A_NORM = 3
PAYEE_MARK = "\u200b"
"""Keeps a payee apart from a payer of the same name, where they are not one party."""
_SETTLED = pl.col(STATUS) == Status.SETTLED.value


@dataclass(frozen=True)
class Norm:
    """The amounts that the account paid before the case's first transaction."""

    median: float
    low: float
    high: float
    """Eight in ten lie from `low` to here."""
    payments: int


@dataclass(frozen=True)
class AccountTimeline:
    rows: pl.DataFrame
    """time, amount, party, incoming, status, fraud, in_case."""
    norm: Norm | None


@dataclass(frozen=True)
class Party:
    name: str
    hop: int
    reached_from: str | None
    frauds: int
    """Known frauds that it paid or received, outside this case."""


@dataclass(frozen=True)
class Link:
    payer: str
    payee: str
    payments: int
    amount: float
    frauds: int
    in_case: bool


@dataclass(frozen=True)
class PartyGraph:
    parties: list[Party]
    links: list[Link]
    left_out: int


@dataclass(frozen=True)
class CaseContext:
    timeline: AccountTimeline
    network: PartyGraph


def around(history: Snapshot, alerts: Sequence[Alert], *, shared_ids: bool) -> CaseContext | None:
    """Without `shared_ids`, customer 5 is not terminal 5. None if the history lacks the account."""
    account, schema = alerts[0].account, history.schema
    if account is None or not schema.has(Role.TIME):
        return None
    spellings = {gathering_key(account): account}

    def spelt(records: pl.DataFrame, role: Role) -> pl.Series:
        """Each party as it was first met, however other rows spell it."""
        keys = records[role.value]
        if schema.has(role) and records.height:
            spellings.update(dict(zip(keys, records[CELL + schema[role]], strict=True)) | spellings)
        return keys.replace_strict(spellings, default=None, return_dtype=pl.String)

    def dealings(payers: list[str], payees: list[str]) -> pl.DataFrame:
        own, others = (
            identifier_key(pl.Series(names, dtype=pl.String)) for names in (payers, [*payers, *payees])
        )
        named = pl.col(ACCOUNT).is_in(own.implode()) | pl.col(COUNTERPARTY).is_in(others.implode())
        in_case = pl.col(KEY).is_in([alert.key for alert in alerts])
        records = history.labelled(history.records(STANDING & named & pl.col(TIME).is_not_null()))
        holder = pl.lit(spelt(records, Role.ACCOUNT))
        other = pl.lit(spelt(records, Role.COUNTERPARTY)) + ("" if shared_ids else PAYEE_MARK)
        return records.select(
            time=on_clock(records[TIME], schema),
            amount=pl.col(AMOUNT).abs(),
            status=STATUS,
            payer=pl.when(INCOMING).then(other).otherwise(holder),
            payee=pl.when(INCOMING).then(holder).otherwise(other),
            in_case=in_case,
            fraud=pl.col(LABEL).eq_missing(1) & ~in_case,
        ).sort("time")

    own = dealings([account], []).filter((pl.col("payer") == account) | (pl.col("payee") == account))
    return (
        CaseContext(_timeline(own, account), _network(own, account, dealings, shared_ids))
        if own.height
        else None
    )


def _timeline(own: pl.DataFrame, account: str) -> AccountTimeline:
    incoming = pl.col("payer").ne_missing(account)
    rows = own.with_columns(incoming=incoming, party=pl.when(incoming).then("payer").otherwise("payee"))
    start = pl.col("time").filter("in_case").min().fill_null(pl.col("time").max())
    before = rows.filter(~incoming, _SETTLED, ~pl.col("fraud"), pl.col("time") < start)["amount"].drop_nulls()
    norm = None
    if len(before) >= MIN_FOR_A_NORM:
        median, low, high = (float(before.quantile(share, "linear") or 0) for share in (0.5, 0.1, 0.9))
        norm = Norm(median, low, high, len(before))
    distance = (pl.col("time").to_physical() - start.to_physical()).abs()
    nearest = rows.sort(~pl.col("in_case"), distance).head(MAX_POINTS).sort("time")
    return AccountTimeline(nearest.drop("payer", "payee"), norm)


def _network(
    own: pl.DataFrame,
    account: str,
    dealings: Callable[[list[str], list[str]], pl.DataFrame],
    shared_ids: bool,
) -> PartyGraph:
    moved = _SETTLED | pl.col("in_case")
    own = own.filter(moved)
    first = _neighbours(own, account)
    near = first[:FIRST_HOP]
    names = [name.removesuffix(PAYEE_MARK) for name in near]
    wider = dealings([account, *names] if shared_ids else [account], names).filter(moved) if near else own
    reached: dict[str, tuple[int, str | None]] = {account: (0, None)} | dict.fromkeys(near, (1, account))
    seen = {account, *first}
    for name in near:
        further = [other for other in _neighbours(wider, name) if other not in seen]
        seen.update(further)
        reached |= dict.fromkeys(further[:SECOND_HOP], (2, name))
    frauds = wider.filter("fraud")
    counts = dict(pl.concat([frauds["payer"], frauds["payee"]]).value_counts().rows())
    shown = wider.filter(pl.col("payer").is_in(list(reached)), pl.col("payee").is_in(list(reached)))
    links = shown.group_by("payer", "payee", maintain_order=True).agg(
        pl.len(), pl.col("amount").sum(), pl.col("fraud").sum(), pl.col("in_case").any()
    )
    parties = [Party(name, *place, counts.get(name, 0)) for name, place in reached.items()]
    return PartyGraph(parties, [Link(*row) for row in links.rows()], len(seen) - len(reached))


def _neighbours(rows: pl.DataFrame, name: str) -> list[str]:
    """Those in the case first, then those with known frauds, then by the money moved."""
    pays = pl.col("payer") == name
    dealt = rows.filter(pays | (pl.col("payee") == name))
    totals = dealt.group_by(other=pl.when(pays).then("payee").otherwise("payer")).agg(
        pl.col("in_case").any(), pl.col("fraud").sum(), pl.col("amount").sum()
    )
    ranked = totals.filter(pl.col("other") != name).sort(
        "in_case", "fraud", "amount", "other", descending=True
    )
    return ranked["other"].to_list()
