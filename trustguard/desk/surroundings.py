"""What lies around a case in the ledger: its account's own past, and who it deals with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from trustguard.data.schema import Role, Schema
from trustguard.desk.cases import Alert
from trustguard.desk.feedback import identities_of
from trustguard.workspace import labels, ledger
from trustguard.workspace.folder import Workspace
from trustguard.workspace.overlap import ENTRY, stored_entries

MOST_POINTS = 400
FIRST_HOP, SECOND_HOP = 10, 4
FEWEST_FOR_A_NORM = 3
PAYEE_MARK = "\u200b"
"""Keeps a payee apart from a payer of the same name, where they are not one party."""


@dataclass(frozen=True)
class Norm:
    """The amounts that the account paid before the case's first transaction."""

    median: float
    low: float
    high: float
    """Eight in ten lie from `low` to here."""
    payments: int


@dataclass(frozen=True)
class Timeline:
    rows: pl.DataFrame
    """time, amount, party, incoming, fraud, in_case."""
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
class Network:
    parties: list[Party]
    links: list[Link]
    left_out: int


@dataclass(frozen=True)
class Surroundings:
    timeline: Timeline
    network: Network


def around(
    workspace: Workspace, schema: Schema, alerts: Sequence[Alert], *, shared_ids: bool
) -> Surroundings | None:
    """Without `shared_ids`, customer 5 is not terminal 5. None if the ledger lacks the account."""
    account, source = alerts[0].account, alerts[0].source
    if account is None or not schema.has(Role.TIME):
        return None

    def dealings(payers: list[str], payees: list[str]) -> pl.DataFrame:
        rows = ledger.history(workspace, source, _asking(schema, payers, payees), schema)
        return _described(rows, schema, alerts, shared_ids) if rows is not None else pl.DataFrame()

    own = dealings([account], [])
    own = own.filter((pl.col("payer") == account) | (pl.col("payee") == account)) if own.height else own
    return (
        Surroundings(_timeline(own, account), _network(own, account, dealings, shared_ids))
        if own.height
        else None
    )


def _asking(schema: Schema, payers: list[str], payees: list[str]) -> pl.DataFrame:
    asked = {Role.ACCOUNT: payers, Role.COUNTERPARTY: payees}
    columns = [
        pl.Series(schema[role], names, pl.String).to_frame()
        for role, names in asked.items()
        if schema.has(role)
    ]
    return pl.concat(columns, how="diagonal")


def _described(rows: pl.DataFrame, schema: Schema, alerts: Sequence[Alert], shared_ids: bool) -> pl.DataFrame:
    known = labels.identities(rows, schema).with_row_index(ENTRY)
    entries = stored_entries(identities_of(alerts), known).drop_nulls()
    in_case = pl.col(ENTRY).is_in(entries.implode())
    return known.select(
        time=rows[schema[Role.TIME]],
        amount=pl.col("amount").abs(),
        payer="account",
        payee=pl.col("counterparty") + ("" if shared_ids else PAYEE_MARK),
        in_case=in_case,
        fraud=pl.lit(rows[schema[Role.LABEL]]).eq_missing(1) & ~in_case,
    )


def _timeline(own: pl.DataFrame, account: str) -> Timeline:
    incoming = pl.col("payer").ne_missing(account)
    rows = own.with_columns(incoming=incoming, party=pl.when(incoming).then("payer").otherwise("payee"))
    start = pl.col("time").filter("in_case").min().fill_null(pl.col("time").max())
    before = rows.filter(~incoming, ~pl.col("fraud"), pl.col("time") < start)["amount"].drop_nulls()
    norm = None
    if len(before) >= FEWEST_FOR_A_NORM:
        median, low, high = (float(before.quantile(share, "linear") or 0) for share in (0.5, 0.1, 0.9))
        norm = Norm(median, low, high, len(before))
    distance = (pl.col("time").to_physical() - start.to_physical()).abs()
    nearest = rows.sort(~pl.col("in_case"), distance).head(MOST_POINTS).sort("time")
    return Timeline(nearest.drop("payer", "payee"), norm)


def _network(
    own: pl.DataFrame,
    account: str,
    dealings: Callable[[list[str], list[str]], pl.DataFrame],
    shared_ids: bool,
) -> Network:
    first = _neighbours(own, account)
    near = first[:FIRST_HOP]
    names = [name.removesuffix(PAYEE_MARK) for name in near]
    wider = dealings([account, *names] if shared_ids else [account], names) if near else own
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
    return Network(parties, [Link(*row) for row in links.rows()], len(seen) - len(reached))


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
