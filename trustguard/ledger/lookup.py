"""Finding entities in the history and side tables of every product, through their search indexes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.facts import TYPE
from trustguard.data.schema import Schema
from trustguard.features.entity_names import EntityName, entity_columns, names_of
from trustguard.features.side_tables.tables import KEY as TABLE_KEY
from trustguard.ledger.records import KEY, STATE, VERSION
from trustguard.ledger.search_index import (
    BLANK,
    IndexedColumn,
    Positions,
    SearchIndex,
    hashes_of,
    records_index,
)
from trustguard.ledger.snapshot import Snapshot
from trustguard.ledger.store import HistoryPart, reading_files
from trustguard.workspace import products, side_tables
from trustguard.workspace.folder import Workspace
from trustguard.workspace.side_tables import StoredTable


@dataclass(frozen=True, eq=False)
class IndexedPart:
    history: Snapshot
    part: HistoryPart
    index: SearchIndex

    @property
    def product(self) -> str:
        return self.history.product.name

    @cached_property
    def columns(self) -> list[IndexedColumn]:
        """Those that name an entity."""
        return [each for each in self.index.columns if each.column.source != TYPE]

    @cached_property
    def first_kinds(self) -> list[IndexedColumn]:
        """A column of two kinds comes only with its first."""
        return [each for each in self.columns if self.column(each.column.source) is each]

    def column(self, fact: str) -> IndexedColumn | None:
        return next((each for each in self.index.columns if each.column.source == fact), None)

    def current(self, rows: Positions, facts: Sequence[str], **beside: np.ndarray) -> pl.DataFrame:
        """Of these rows, those that are their transaction's latest version. Withdrawn ones are among them."""
        found = self.index.facts(rows, [KEY, VERSION, STATE, *facts]).hstack(
            pl.DataFrame({"row": rows} | beside)
        )
        return self.history.current(found.lazy()).drop(VERSION).collect()

    @reading_files()
    def record(self, row: int) -> pl.DataFrame:
        return self.part.records.slice(row, 1).collect()


@dataclass(frozen=True, eq=False)
class IndexedTable:
    """A side table of attributes. Its first column is its key."""

    schema: Schema
    table: StoredTable
    index: SearchIndex

    def keys_of(self, column: IndexedColumn, entries: Positions) -> tuple[Positions, Positions]:
        """The rows that have these entries, and their keys' entries."""
        rows = column.rows_with(entries)
        return rows, self.index.columns[0].entries_in(rows)


@dataclass(frozen=True, eq=False)
class Lookup:
    """A workspace's history at one moment. It holds no transaction in memory but the API's latest."""

    workspace: Workspace
    parts: Sequence[IndexedPart]
    tables: Sequence[IndexedTable]

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        """Builds the indexes that are missing."""
        with workspace.reading() as connection:
            histories = [
                Snapshot.of(workspace, product.name, Schema(()), connection=connection)
                for product in products.listed(connection)
            ]
        parts = [IndexedPart(h, part, _index_of(workspace, part)) for h in histories for part in h.parts]
        tables = [
            indexed
            for history in histories
            for table in side_tables.of_product(workspace, history.product.name)
            if (indexed := indexed_table(workspace, table, [part.schema for part in history.parts]))
        ]
        return cls(workspace, parts, tables)

    @property
    def columns(self) -> Iterator[IndexedColumn]:
        yield from (column for part in self.parts for column in part.columns)
        yield from (column for table in self.tables for column in table.index.columns)

    def owners(self, name: EntityName) -> list[tuple[IndexedTable, EntityName]]:
        """Those of whom a side table says that they have this name, such as the customer with a CNIC."""
        hashes, found = hashes_of([name], name.kind), list[tuple[IndexedTable, EntityName]]()
        for table in self.tables:
            key = table.index.columns[0]
            for column in (each for each in table.index.columns if each.column.kind == name.kind):
                _, entries = table.keys_of(column, column.entries_of(hashes))
                written = key.written(entries[key.hashes(entries) != BLANK])
                kinds = pl.repeat(str(key.column.kind), len(written), eager=True)
                found += [(table, owner) for owner in names_of(kinds, written)]
        return list(dict.fromkeys(found))

    def written(self, name: EntityName) -> str:
        """The spelling of a file that has it, if one has."""
        hashes = hashes_of([name], name.kind)
        for column in self.columns:
            if column.column.kind == name.kind and len(entries := column.entries_of(hashes)):
                return column.written(entries[:1])[0].strip()
        return ""


def hashes_by_kind(names: Collection[EntityName]) -> dict[str, np.ndarray]:
    return {kind: hashes_of(names, kind) for kind in {name.kind for name in names}}


@reading_files()
def _index_of(workspace: Workspace, part: HistoryPart) -> SearchIndex:
    file = part.segment.path(workspace) if part.segment else None
    return records_index(workspace.folder, file, part.records, part.schema)


def indexed_table(workspace: Workspace, table: StoredTable, schemas: Sequence[Schema]) -> IndexedTable | None:
    """By the last schema that joins it. None unless its key is one entity column of the payments."""
    layout, headers = table.layout, {column.name: column.header for column in table.layout.columns}
    schema = next((each for each in reversed(schemas) if not headers.keys().isdisjoint(each.joined)), None)
    if layout.events or len(layout.keys) > 1 or schema is None:
        return None
    named = entity_columns(schema)
    key = next((each for each in named if each.name == layout.keys[0][0]), None)
    if key is None:
        return None
    own = [replace(each, source=headers[each.name]) for each in named if each.name in headers]
    columns = [replace(key, source=TABLE_KEY), *own]
    index = SearchIndex.of(workspace.folder, table.path, columns, lambda: table.read().lazy())
    return IndexedTable(schema, table, index)
