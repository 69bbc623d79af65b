"""What a search finds, and what a profile says of an entity beside its transactions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import ACCOUNT, INCOMING, TIME
from trustguard.desk import tables
from trustguard.desk.cases import Case, State
from trustguard.desk.details import Details, details_in, table_details
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.ledger.activity import OPPOSITE, PART, ROW, Activity, when
from trustguard.ledger.lookup import Lookup
from trustguard.ledger.records import KEY
from trustguard.ledger.search import Query, matches, occurrences
from trustguard.ledger.snapshot import STANDING
from trustguard.workspace import side_tables
from trustguard.workspace.database import rows_where_in
from trustguard.workspace.folder import Workspace

MAX_HITS, MAX_CANDIDATES, MAX_CASES = 50, 1_000, 50
_FEW_KEYS = 2_000
_CASE_NUMBER = re.compile(r"(?i)(case)?\s*(#|no\.?)?\s*([0-9]{1,9})")
_ONE_HOLDER = (EntityKind.ACCOUNT, EntityKind.CARD, EntityKind.CUSTOMER)
_OF_A_PERSON = (EntityKind.CNIC, EntityKind.NAME, EntityKind.PHONE, EntityKind.EMAIL, EntityKind.ADDRESS)


@dataclass(frozen=True)
class Hit:
    name: EntityName
    exact: bool
    products: list[str]
    last_seen: str | None
    cases: int
    open_cases: int


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    """Whole matches first, then names, then those with an open case, then the latest seen."""
    more: bool
    cases: list[Case]
    """Those with the text as their own number or their complaint's."""

    @property
    def count(self) -> int:
        return len(self.hits) + len(self.cases)


@dataclass(frozen=True)
class PastCase:
    case: Case
    paid: bool
    received: bool
    """Whether the entity did so in one of the case's transactions."""


@dataclass(frozen=True, eq=False)
class Profile:
    name: EntityName
    activity: Activity

    @cached_property
    def details(self) -> Details:
        """Those of its latest transaction that describe it. A phone that customers share describes none."""
        lookup, kind, rows = self.activity.lookup, self.name.kind, self.activity.rows
        if rows.is_empty():
            owners = lookup.owners(self.name)
            return table_details(owners[0][0], owners[0][1]) if len(owners) == 1 else Details()
        own = rows.filter(~pl.col(OPPOSITE)) if rows[OPPOSITE].any() else rows
        rows = own if own.height else rows
        latest = rows.row(rows[TIME].arg_max() or 0, named=True)
        part = lookup.parts[latest[PART]]
        stored = side_tables.of_product(lookup.workspace, part.product)
        found = details_in(part.history.labelled(part.record(latest[ROW])), part.part.schema, stored)
        if kind == EntityKind.REFERENCE:
            return found
        if kind in _ONE_HOLDER or (kind in _OF_A_PERSON and self.holders == 1):
            return Details(customer=found.counterparty if latest[OPPOSITE] else found.customer)
        return Details(
            others=[each for each in (*found.counterparty, *found.others) if each.about == self.name]
        )

    @cached_property
    def cases(self) -> tuple[list[PastCase], int]:
        """The open ones first, then the newest, and how many there are in all."""
        workspace, stored = self.activity.lookup.workspace, self.activity.stored
        filed = _cases_with(workspace, self.activity.keys()).join(stored.select(KEY, INCOMING), KEY)
        each = filed.group_by("case", "open").agg(
            paid=(~pl.col(INCOMING)).any(), received=pl.col(INCOMING).any()
        )
        listed = each.sort("open", "case", descending=True).head(MAX_CASES)
        query = tables.cases.select().where(tables.cases.c.number.in_(listed["case"].to_list()))
        read = {row["number"]: Case.of(row) for row in workspace.rows(query)}
        return [PastCase(read[number], *sides) for number, _, *sides in listed.rows()], each.height

    @cached_property
    def holders(self) -> int:
        """How many customers have this name, phone or the like. For any other entity it is 1."""
        if self.name.kind not in _OF_A_PERSON:
            return 1
        if owners := self.activity.names - {self.name}:
            return len(owners)
        if self.name.kind == EntityKind.CNIC:
            return 1
        linked = self.activity.linked(self.name, 1)
        return next(
            (linked[k].total for k in (EntityKind.CUSTOMER, EntityKind.CNIC, ACCOUNT) if k in linked), 1
        )


def profile_of(workspace: Workspace, name: EntityName) -> Profile:
    """A CNIC that only the customer table has, for example, gets its customer's transactions."""
    lookup = Lookup.of(workspace)
    return Profile(
        lookup.as_written(name), Activity.of(lookup, {name, *(each for _, each in lookup.owners(name))})
    )


def case_named(text: str, *, surely: bool = False) -> int | None:
    """A bare number may be a case's, but not `surely`.

    >>> case_named("Case #12"), case_named("12"), case_named("12", surely=True)
    (12, 12, None)
    """
    found = _CASE_NUMBER.fullmatch(text.strip())
    return int(found[3]) if found and (found[1] or found[2] or not surely) else None


def search(workspace: Workspace, text: str) -> Found:
    lookup = Lookup.of(workspace)
    matched = matches(lookup, Query(text))
    candidates = matched.head(MAX_CANDIDATES)
    records, in_tables = occurrences(lookup, candidates)
    keys = {
        str(product): rows[KEY] for (product,), rows in records.partition_by("product", as_dict=True).items()
    }
    cases = _cases_with(workspace, keys).join(records.select(KEY, "hash"), KEY).unique(["hash", "case"])
    seen = records.filter(STANDING).group_by("hash", "product").agg(pl.max(TIME)).cast({"product": pl.String})
    latest_first = seen.sort(TIME, descending=True, nulls_last=True)
    ranked = (
        candidates.join(latest_first.group_by("hash").agg("product", pl.first(TIME)), "hash", "left")
        .join(cases.group_by("hash").agg(cases=pl.len(), open=pl.sum("open")), "hash", "left")
        .filter(
            pl.col("product").is_not_null()
            | pl.col("cases").is_not_null()
            | pl.col("hash").is_in(in_tables.implode())
        )
        .with_columns(pl.col("cases", "open").fill_null(0))
        .sort(
            ~pl.col("exact"),
            pl.col("kind") != EntityKind.NAME.value,
            pl.col("open") == 0,
            -pl.col(TIME),
            "hash",
            nulls_last=True,
        )
    )
    schemas = {part.product: part.part.schema for part in lookup.parts}
    hits = []
    for each in ranked.head(MAX_HITS).iter_rows(named=True):
        products = each["product"] or []
        last = when(each[TIME], schemas[products[0]]) if products else None
        if name := EntityName.of(each["kind"], each["written"]):
            hits.append(Hit(name, each["exact"], products, last, each["cases"], each["open"]))
    return Found(
        _once_each(hits, lookup),
        ranked.height > MAX_HITS or matched.height > MAX_CANDIDATES,
        _cases_named(workspace, text),
    )


def _cases_named(workspace: Workspace, text: str) -> list[Case]:
    column = tables.cases.c
    complained = column.notice_on.is_not(None) & (
        sa.func.lower(column.complaint["number"].as_string()) == text.lower()
    )
    query = tables.cases.select().where((column.number == (case_named(text) or 0)) | complained)
    return (
        [Case.of(row) for row in workspace.rows(query.order_by(column.number).limit(MAX_HITS))]
        if text
        else []
    )


def _once_each(hits: list[Hit], lookup: Lookup) -> list[Hit]:
    """An account that is a card too is offered as a card only if some other column has cards."""
    own_kinds = {column.column.kind for part in lookup.parts for column in part.first_kinds}
    own_kinds |= {column.column.kind for table in lookup.tables for column in table.index.columns}
    return [hit for hit in hits if hit.name.kind in own_kinds]


def _cases_with(workspace: Workspace, keys: Mapping[str, pl.Series]) -> pl.DataFrame:
    """The key, `case` and `open` of the alerts on these transactions of each product, and perhaps more."""
    alerts, cases, rows = tables.alerts, tables.cases, list[sa.Row]()
    filed = sa.select(alerts.c.key, cases.c.number, cases.c.state != State.CLOSED).join_from(alerts, cases)
    with workspace.reading() as connection:
        for product, its in keys.items():
            query = filed.where(alerts.c.product == product)
            few = len(its) <= _FEW_KEYS
            rows += (
                rows_where_in(connection, query, alerts.c.key, its)
                if few
                else connection.execute(query).all()
            )
    return pl.DataFrame(
        list(map(tuple, rows)), {KEY: pl.Int64, "case": pl.Int64, "open": pl.Boolean}, orient="row"
    )
