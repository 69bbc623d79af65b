"""A stretch of history as movements of money, each counted once, and the devices that ordered them."""

import zlib
from dataclasses import dataclass, replace

import polars as pl

from trustguard.data.events import Status
from trustguard.data.facts import ACCOUNT, AMOUNT, CELL, COUNTERPARTY, INCOMING, LABEL, STATUS, TIME
from trustguard.data.schema import Role, Schema
from trustguard.data.values import identifier_text, nulls
from trustguard.features.entity_names import EntityColumn, EntityKind, entity_columns, spelt
from trustguard.features.history import DAY, accounts_receive
from trustguard.ledger.snapshot import Snapshot

TIES = (EntityKind.DEVICE, EntityKind.PHONE, EntityKind.EMAIL)
"""What one person holds. An IP address is left out: a mobile network gives one to many strangers."""
_ROWS_AT_ONCE = 1_000_000
_NAMES = {"id": pl.UInt64, "kind": pl.String, "value": pl.String, "written": pl.String, "ours": pl.Boolean}
_USES = {"row": pl.UInt32, "payer": pl.UInt64, "customer": pl.UInt64, "tie": pl.UInt64}


@dataclass(frozen=True)
class Flows:
    """Accounts and devices are numbers here, which `names` turns back into text."""

    payments: pl.DataFrame
    """row, payer, payee, time, amount, fraud; in order of time. Cash has no payer, or no payee."""
    uses: pl.DataFrame
    """row, payer, customer, tie: a payment, and a device or the like with which it was made."""
    names: pl.DataFrame
    """id, kind, value, written, and `ours` for an account whose own transactions are in the history."""
    one_space: bool
    """Whether a counterparty is the account of the same name. Customer 5 is not terminal 5."""


def has_flows(schema: Schema) -> bool:
    return schema.has(Role.ACCOUNT, Role.TIME, Role.AMOUNT)


def party_columns(schema: Schema) -> dict[str, EntityColumn]:
    """The account's column and, if there is one, the counterparty's, by their facts."""
    return {c.source: c for c in reversed(entity_columns(schema)) if c.source in (ACCOUNT, COUNTERPARTY)}


def read_flows(history: Snapshot, start: float, end: float) -> Flows | None:
    """Those from `start` to `end`, in the product's seconds. None if no money moved."""
    schema = history.schema
    columns = party_columns(schema)
    own = [c for c in entity_columns(schema) if c.source.startswith(CELL) and not c.of_counterparty]
    ties = {column.source: column for column in own if column.kind in TIES}
    columns |= ties
    if customer := next((c for c in own if c.kind in (EntityKind.CUSTOMER, EntityKind.CNIC)), None):
        columns["customer"] = customer
    wanted = pl.col(TIME).is_between(start, end), pl.col(STATUS) == Status.SETTLED.value
    tables, names, one_space = [], [pl.DataFrame(schema=_NAMES)], None

    reading = replace(history, carried=[column.name for column in columns.values()])
    for facts in reading.facts_in_turn(_ROWS_AT_ONCE):
        facts = history.labelled(facts.filter(*wanted).drop_nulls([ACCOUNT, AMOUNT]))
        if facts.is_empty():
            continue
        if one_space is None:
            cells = facts.select(pl.col(CELL + c.name).alias(c.name) for c in party_columns(schema).values())
            same_kind = len({column.kind for column in party_columns(schema).values()}) == 1
            one_space = same_kind and accounts_receive(cells, schema)
        ids = {COUNTERPARTY: nulls(pl.UInt64(), facts.height)}
        for key, column in columns.items():
            space = key if key == COUNTERPARTY and not one_space else column.kind
            ids[key], named = _numbered(facts[CELL + column.name], column.kind, space)
            names.append(named.with_columns(ours=key == ACCOUNT))
        holder, other = pl.lit(ids[ACCOUNT]), pl.lit(ids[COUNTERPARTY])
        table = facts.select(
            INCOMING,
            *(ids[tie].alias(tie) for tie in ties),
            payer=pl.when(INCOMING).then(other).otherwise(holder),
            payee=pl.when(INCOMING).then(holder).otherwise(other),
            customer=pl.coalesce(pl.lit(ids.get("customer")), holder),
            time=TIME,
            amount=pl.col(AMOUNT).abs(),
            fraud=pl.col(LABEL).eq_missing(1),
        )
        tables.append(table.filter(pl.col("payer").ne_missing(pl.col("payee")), pl.col("amount") > 0))
    if not any(table.height for table in tables):
        return None

    rows = _once(pl.concat(tables).sort("time", maintain_order=True)).with_row_index("row")
    debits = rows.filter(~pl.col(INCOMING))
    uses = (debits.select("row", "payer", "customer", tie=tie).drop_nulls() for tie in ties)
    return Flows(
        rows.select("row", "payer", "payee", "time", "amount", "fraud"),
        pl.concat([pl.DataFrame(schema=_USES), *filter(_is_personal, uses)]),
        pl.concat(names).sort("ours", descending=True, maintain_order=True).unique("id", keep="first"),
        bool(one_space),
    )


def _numbered(cells: pl.Series, kind: str, space: str) -> tuple[pl.Series, pl.DataFrame]:
    """Each cell's number, and the names of those numbers. One value has the same number within a `space`."""
    distinct = cells.unique(maintain_order=True).drop_nulls()
    named = pl.DataFrame(
        {"cell": distinct, "value": spelt(kind, distinct), "written": identifier_text(distinct)}
    )
    named = named.drop_nulls().with_columns(
        id=pl.col("value").hash(zlib.crc32(space.encode())), kind=pl.lit(str(kind))
    )
    ids = cells.to_frame("cell").join(named.select("cell", "id"), "cell", "left", maintain_order="left")
    return ids["id"], named.select("id", "kind", "value", "written")


def _once(rows: pl.DataFrame) -> pl.DataFrame:
    """A transfer between two of the bank's accounts is a debit and a credit. The debit is kept."""
    debits = rows.filter(~pl.col(INCOMING))
    credits = rows.filter(INCOMING).with_columns(pl.col("payer").fill_null(0).alias("sender"))
    sent = debits.select("time", "payee", "amount", sender="payer", twice=True)
    # A credit that does not name its payer is matched with anyone's debit.
    for unnamed in (False, True):
        credits = credits.join_asof(
            sent.with_columns(sender=pl.lit(0, pl.UInt64)) if unnamed else sent,
            on="time",
            by=["payee", "sender", "amount"],
            strategy="nearest",
            tolerance=DAY,
            check_sortedness=False,
        )
        credits = credits.filter(pl.col("twice").is_null()).drop("twice")
    return debits.merge_sorted(credits.drop("sender"), "time")


def _is_personal(uses: pl.DataFrame) -> bool:
    """A column of handset models or browsers is shared by strangers as a rule, and ties nobody."""
    sharers = uses.group_by("tie").agg(pl.col("customer").n_unique(), pl.len())
    return 2 * sharers.filter(pl.col("customer") <= 2)["len"].sum() > uses.height
