"""Everything that is stored about one transaction: its source columns, and its parties' details."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trustguard.data.conform import conform
from trustguard.data.facts import CELL, ID
from trustguard.data.inference.entities import SENSITIVE
from trustguard.data.schema import Role, Schema
from trustguard.data.values import name_key
from trustguard.features.entity_names import EntityKind, EntityName, describes_counterparty, entity_columns
from trustguard.features.side_tables.keys import key_of
from trustguard.features.side_tables.tables import KEY, TIME
from trustguard.features.side_tables.wording import event_feature, event_noun
from trustguard.ledger.lookup import IndexedTable
from trustguard.ledger.records import records_of, rows_of
from trustguard.scoring.words import shown
from trustguard.workspace.side_tables import StoredTable

_PERSONAL_KINDS = (
    EntityKind.NAME,
    EntityKind.CNIC,
    EntityKind.CUSTOMER,
    EntityKind.ACCOUNT,
    EntityKind.CARD,
    EntityKind.PHONE,
    EntityKind.EMAIL,
    EntityKind.ADDRESS,
)


@dataclass(frozen=True)
class Detail:
    """One cell. Its value is whole, so whoever shows it masks it."""

    column: str
    value: Any
    entity: EntityName | None = None
    about: EntityName | None = None
    """For a side table's cell, the entity that is its row's key."""


@dataclass(frozen=True)
class LastEvent:
    """The last of one kind before the transaction, such as a SIM change."""

    name: str
    seconds: float
    duration: str


@dataclass(frozen=True)
class Details:
    columns: Sequence[Detail] = ()
    """The transaction's own cells in the order of its source, blank ones too."""
    customer: Sequence[Detail] = ()
    """Who holds the account: from those cells, and from the side tables as they are now."""
    counterparty: Sequence[Detail] = ()
    others: Sequence[Detail] = ()
    """What the side tables say of anything else, such as the device."""
    events: Sequence[LastEvent] = ()
    """The latest first."""

    def of_customer(self, kind: str) -> list[str]:
        """The customer's name, CNIC or the like, as written. A name may be in several columns."""
        return [each.entity.written for each in self.customer if each.entity and each.entity.kind == kind]


def details_in(record: pl.DataFrame, schema: Schema, tables: Sequence[StoredTable]) -> Details:
    """`record` is one stored record, and `tables` are its product's."""
    if record.is_empty():
        return Details()
    described = {CELL + column.name for column in schema.columns}
    stored = record.row(0, named=True)
    extra = {n.removeprefix(CELL): v for n, v in stored.items() if n.startswith(CELL) and n not in described}
    cells = rows_of(record, schema).row(0, named=True) | extra
    kinds: dict[str, list[str]] = {}
    for column in entity_columns(schema, tuple(extra)):
        kinds.setdefault(column.name, []).append(column.kind)

    def entity(name: str, value: Any) -> EntityName | None:
        return EntityName.of(kinds[name][0], value) if name in kinds else None

    def detail(name: str, value: Any) -> Detail:
        key = schema.joined[name][0].keys[0][0] if name in schema.joined else None
        return Detail(name, value, entity(name, value), entity(key, cells.get(key)) if key else None)

    derived = {column.name for column in schema.columns if column.derived}
    own = [detail(n, v) for n, v in cells.items() if n not in schema.joined and n not in derived]
    if stored[ID] and not schema.has(Role.ID):
        own.insert(0, Detail("Call ID", stored[ID], EntityName.of(EntityKind.REFERENCE, stored[ID])))
    traits = {c.name for c in schema.columns if c.role is Role.BIRTH_DATE or c.reason == SENSITIVE}
    personal = traits | {name for name, its in kinds.items() if its[0] in _PERSONAL_KINDS}
    personal |= {schema[role] for role in (Role.ACCOUNT, Role.COUNTERPARTY) if schema.has(role)}
    joined = {name: cells[name] for name, (join, _) in schema.joined.items() if not join.events}
    joined |= dict(_looked_up(cells, schema, tables))

    customer, counterparty, others = list[Detail](), list[Detail](), list[Detail]()
    for each in [*(d for d in own if d.column in personal), *(detail(*cell) for cell in joined.items())]:
        keys = schema.joined[each.column][0].keys if each.column in schema.joined else ()
        if each.value is None:
            continue
        if describes_counterparty(each.column, schema):
            counterparty.append(each)
        else:
            (others if keys and personal.isdisjoint(name for name, _ in keys) else customer).append(each)
    return Details(own, _in_order(customer), _in_order(counterparty), others, _events(cells, schema))


def table_details(table: IndexedTable, key: EntityName) -> Details:
    """For a customer who is in a side table, and has no transaction."""
    row = pl.DataFrame({table.index.columns[0].column.name: [key.written]})
    record = records_of(conform(row, table.schema, required=()).frame, table.schema, 0)
    return replace(details_in(record, table.schema, [table.table]), columns=())


def _looked_up(
    cells: Mapping[str, Any], schema: Schema, tables: Sequence[StoredTable]
) -> Iterator[tuple[str, Any]]:
    """The transaction's row of each table of attributes; of several versions, the latest."""
    by_key = {name_key(name): value for name, value in cells.items()}
    for table in (table for table in tables if not table.layout.events):
        parts = [by_key.get(name_key(name)) for name, _ in table.layout.keys]
        if None in parts:
            continue
        key, rows = key_of([pl.Series([part]) for part in parts])[0], pl.DataFrame()
        # A lost table stops scoring, which says so. It must not stop a case from being worked too.
        with suppress(OSError, pl.exceptions.PolarsError):
            rows = pl.scan_parquet(table.path, glob=False).filter(pl.col(KEY) == key).collect()
        if rows.height:
            row = (rows.sort(TIME) if table.layout.time else rows).row(-1, named=True)
            yield from ((column.name, row[column.header]) for column in table.layout.columns)


def _events(cells: Mapping[str, Any], schema: Schema) -> list[LastEvent]:
    found = [
        LastEvent(
            event_noun(join, column.event).removesuffix(" event").strip("“”"),
            cells[name],
            shown(event_feature(join, column, schema), cells[name], schema),
        )
        for name, (join, column) in schema.joined.items()
        if join.events and not column.window and cells.get(name) is not None
    ]
    return sorted(found, key=lambda event: event.seconds)


def _in_order(details: list[Detail]) -> list[Detail]:
    """The name first, then the other identifiers, then the rest as the source has them."""
    places = {str(kind): place for place, kind in enumerate(_PERSONAL_KINDS)}
    return sorted(details, key=lambda each: places.get(each.entity.kind if each.entity else "", len(places)))
