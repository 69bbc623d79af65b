"""What the search box finds: entities in history, in side tables and on lists, and cases by their numbers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import TIME
from trustguard.desk import lists, tables
from trustguard.desk.cases import Case, State
from trustguard.desk.lists import ListEntry
from trustguard.features.entity_names import EntityKind, EntityName, names_of
from trustguard.ledger.activity import when
from trustguard.ledger.lookup import Lookup
from trustguard.ledger.matching import Query, matches, occurrences
from trustguard.ledger.records import KEY
from trustguard.ledger.snapshot import STANDING
from trustguard.workspace.database import rows_where_in
from trustguard.workspace.folder import Workspace

MAX_HITS, MAX_CANDIDATES = 50, 1_000
_FEW_KEYS = 10_000
_CASE_NUMBER = re.compile(r"(?i)(case)?\s*(#|no\.?)?\s*([0-9]{1,9})")


@dataclass(frozen=True)
class Hit:
    name: EntityName
    products: tuple[str, ...] = ()
    last_seen: str | None = None
    cases: int = 0
    open_cases: int = 0
    entries: tuple[ListEntry, ...] = ()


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


def search(workspace: Workspace, text: str) -> Found:
    if not text:
        return Found([], False, [])
    lookup = Lookup.of(workspace)
    matched = matches(lookup, Query(text))
    ranked = _ranked(lookup, matched.head(MAX_CANDIDATES))
    shown, schemas = ranked.head(MAX_HITS), {part.product: part.part.schema for part in lookup.parts}
    hits = []
    for name, each in zip(names_of(shown["kind"], shown["written"]), shown.to_dicts(), strict=True):
        products = tuple(each["product"] or ())
        last = when(each[TIME], schemas[products[0]]) if products else None
        hits.append(Hit(name, products, last, each["cases"], each["open"]))
    more = ranked.height > MAX_HITS or matched.height > MAX_CANDIDATES
    with workspace.reading() as connection:
        return Found(_with_lists(connection, hits, text), more, _cases_named(connection, text))


def case_named(text: str, *, surely: bool = False) -> int | None:
    """A bare number may be a case's, but not `surely`.

    >>> case_named("Case #12"), case_named("12"), case_named("12", surely=True)
    (12, 12, None)
    """
    found = _CASE_NUMBER.fullmatch(text.strip())
    return int(found[3]) if found and (found[1] or found[2] or not surely) else None


def cases_with(workspace: Workspace, keys: Mapping[str, pl.Series]) -> pl.DataFrame:
    """The key, `case` and `open` of the alerts on these transactions of each product."""
    alerts, cases, rows = tables.alerts, tables.cases, list[sa.Row]()
    filed = sa.select(alerts.c.key, cases.c.number, cases.c.state != State.CLOSED).join_from(alerts, cases)
    with workspace.reading() as connection:
        for product, its in keys.items():
            if (
                len(its) > _FEW_KEYS
            ):  # Few transactions have an alert, and the alerts' keys are quick to read.
                alerted = pl.Series(connection.scalars(sa.select(alerts.c.key)).all(), dtype=pl.Int64)
                its = its.filter(its.is_in(alerted.implode()))
            rows += rows_where_in(connection, filed.where(alerts.c.product == product), alerts.c.key, its)
    types = {KEY: pl.Int64, "case": pl.Int64, "open": pl.Boolean}
    return pl.DataFrame(list(map(tuple, rows)), types, orient="row")


def _ranked(lookup: Lookup, candidates: pl.DataFrame) -> pl.DataFrame:
    """One that only a withdrawn or corrected row had is left out, unless it has a case."""
    records, in_tables = occurrences(lookup, candidates)
    by_product = records.select("product", KEY).partition_by("product", as_dict=True)
    filed = cases_with(lookup.workspace, {str(product): rows[KEY] for (product,), rows in by_product.items()})
    cases = filed.join(records.select(KEY, "hash"), KEY).unique(["hash", "case"])
    seen = records.filter(STANDING).group_by("hash", "product").agg(pl.max(TIME)).cast({"product": pl.String})
    latest_first = seen.sort(TIME, descending=True, nulls_last=True)
    is_known = pl.col("product").is_not_null() | pl.col("cases").is_not_null()
    order = ~pl.col("exact"), pl.col("kind") != EntityKind.NAME.value, pl.col("open") == 0, -pl.col(TIME)
    return (
        candidates.join(latest_first.group_by("hash").agg("product", pl.first(TIME)), "hash", "left")
        .join(cases.group_by("hash").agg(cases=pl.len(), open=pl.sum("open")), "hash", "left")
        .filter(is_known | pl.col("hash").is_in(in_tables.implode()))
        .with_columns(pl.col("cases", "open").fill_null(0))
        .sort(*order, "hash", nulls_last=True)
    )


def _with_lists(connection: sa.Connection, hits: list[Hit], text: str) -> list[Hit]:
    """Each hit with its list entries, after any entity that is on a list and in no transaction."""
    typed = [EntityName(kind, text) for kind in EntityKind]
    entries = lists.entries_of(connection, [*typed, *(hit.name for hit in hits)])

    def key_of(name: EntityName) -> str:
        return lists.match_key(name.kind, name.value)

    known = {key_of(hit.name) for hit in hits}
    unseen = dict.fromkeys(entry.entity for entry in entries if key_of(entry.entity) not in known)
    return [
        replace(hit, entries=tuple(entry for entry in entries if key_of(entry.entity) == key_of(hit.name)))
        for hit in (*map(Hit, unseen), *hits)
    ]


def _cases_named(connection: sa.Connection, text: str) -> list[Case]:
    column = tables.cases.c
    complaint = sa.func.lower(column.complaint["number"].as_string()) == text.lower()
    named = (column.number == (case_named(text) or 0)) | (column.notice_on.is_not(None) & complaint)
    query = tables.cases.select().where(named).order_by(column.number).limit(MAX_HITS)
    return [Case.of(row) for row in connection.execute(query).mappings()]
