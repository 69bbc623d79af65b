"""A product's side tables: reading them to score, refreshing them, and taking them over from a dataset."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import IO

import polars as pl
import sqlalchemy as sa

from trustguard.data.conform import Conformed, match_columns
from trustguard.data.reading import read_table
from trustguard.data.schema import Join, Schema
from trustguard.data.values import name_key
from trustguard.errors import InputError
from trustguard.features.side_tables.lookup import SideTables
from trustguard.features.side_tables.tables import (
    TIME,
    merged,
    table_name,
    tidy,
    tidy_tables,
)
from trustguard.ledger.lookup import indexed_table
from trustguard.models.bundle import Bundle
from trustguard.scoring.batch import read_for
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import admitted, size_of
from trustguard.workspace import side_tables
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.folder import Workspace
from trustguard.workspace.side_tables import StoredTable

Source = Path | IO[bytes]
REMEDY = "Add each under Side tables on the Batch page, or with `trustguard tables refresh FILE`."


@dataclass(frozen=True)
class Refreshed:
    table: str
    added: int
    replaced: int
    """Rows that differ from the stored row with their key."""
    rows: int
    """How many the table has now."""


def tables_of(
    context: Context, product: str, schema: Schema, connection: sa.Connection | None = None
) -> SideTables:
    """As they are now. They are read and indexed once for each refresh."""
    context.require(Clearance.ANALYST)
    if not schema.joins:
        return SideTables(schema, {})
    with nullcontext(connection) if connection else context.workspace.reading() as reading:
        state = side_tables.state_of(reading, product)
    held = _held(context.workspace, product, schema)
    found = held.get(state)
    if found is None:
        stored = stored_tables(context, product, schema)
        tables = {join.name: _as_read_by(join, each) for join, each in stored.items() if each}
        held.clear()
        found = held[state] = SideTables(schema, tables, REMEDY)
    return found


def read_with_tables(context: Context, product: str, bundle: Bundle, frame: pl.DataFrame) -> Conformed:
    """Payments as the model reads them, joined with its product's tables."""
    context.require(Clearance.ANALYST)
    return read_for(bundle, frame, tables_of(context, product, bundle.schema))


def stored_tables(context: Context, product: str, schema: Schema) -> dict[Join, StoredTable | None]:
    """Each table that the schema reads, with what the product keeps for it."""
    context.require(Clearance.ANALYST)
    kept = side_tables.of_product(context.workspace, product) if schema.joins else []
    found = {join: _kept_for(join, kept, schema) for join in schema.joins if schema.used_from(join)}
    return {join: each if each and _serves(each, join, schema) else None for join, each in found.items()}


def missing_tables(context: Context, product: str, schema: Schema) -> list[Join]:
    return [join for join, stored in stored_tables(context, product, schema).items() if stored is None]


def refresh_tables(
    context: Context, product: str, schema: Schema, files: Sequence[tuple[str, Source]]
) -> list[Refreshed]:
    """Take in all the named files or none. Giving the same file again changes nothing."""
    context.require(Clearance.ANALYST)
    if context.workspace.demo:
        raise InputError("The demo holds simulated data only. Open your own workspace to add a table.")
    incoming = sum(size_of(source) for _, source in files if not isinstance(source, Path))
    with admitted(context.actor, incoming):
        given = [(table_name(name), read_table(source, name=name)) for name, source in files]
        tables = tidy_tables(given, schema)
    return _store(context, product, schema, tables, [name for name, _ in files], overruling=True)


def _tidy_tables(context: Context, dataset: Dataset) -> dict[str, pl.DataFrame]:
    joins, kept = (
        {j.name: j for j in dataset.schema.joins},
        side_tables.of_dataset(context.workspace, dataset.id),
    )
    return {each.layout.name: tidy(each.read(), joins[each.layout.name], dataset.schema) for each in kept}


def beside_tables_of(context: Context, dataset: Dataset, frame: pl.DataFrame) -> pl.DataFrame:
    """Other payments with the dataset's joined columns, unless they have them already."""
    context.require(Clearance.ANALYST)
    if all(name in frame.columns for name in dataset.schema.joined):
        return frame
    return SideTables(dataset.schema, _tidy_tables(context, dataset)).beside(frame)


def adopt_tables(context: Context, product: str, dataset: Dataset) -> None:
    """Give the product what the dataset's tables know and its own do not. Its own may well be newer."""
    context.require(Clearance.SCIENTIST)
    if tables := _tidy_tables(context, dataset):
        _store(context, product, dataset.schema, tables, [dataset.name], overruling=False)


def remove_table(context: Context, product: str, name: str) -> None:
    """The way to take back a wrong file. A model that reads the table scores nothing until it is back."""
    context.require(Clearance.SCIENTIST)
    with side_tables.sole_writer(context.workspace):
        kept = side_tables.of_product(context.workspace, product)
        found = next((each for each in kept if name_key(each.layout.name) == name_key(name)), None)
        if found is None:
            names = ", ".join(f"'{each.layout.name}'" for each in kept) or "none"
            raise InputError(f"'{product}' has no side table '{name}'. It has: {names}.")
        told = {"product": product, "rows": found.rows}
        with context.changing(
            Clearance.SCIENTIST, "side table removed", found.layout.name, **told
        ) as connection:
            side_tables.remove(connection, found)
        side_tables.sweep(context.workspace, forgotten=product)


def _store(
    context: Context,
    product: str,
    schema: Schema,
    tables: dict[str, pl.DataFrame],
    origins: list[str],
    *,
    overruling: bool,
) -> list[Refreshed]:
    workspace, results, changes = context.workspace, [], []
    with side_tables.sole_writer(workspace):
        kept = side_tables.of_product(workspace, product)
        for join in (join for join in schema.joins if join.name in tables):
            stored, new = _kept_for(join, kept, schema), tables[join.name]
            old = _as_read_by(join, stored) if stored else new.clear()
            whole = merged(old, new, join) if overruling or join.events else merged(new, old, join)
            results.append(
                Refreshed(join.name, whole.height - old.height, _replaced(old, whole, join), whole.height)
            )
            if results[-1].added or results[-1].replaced or whole.width > old.width:
                latest = whole.select(pl.max(TIME)).item() if join.time else None
                layout = _layout(join, stored, whole)
                written = side_tables.write(workspace, whole, layout, product=product, latest=latest)
                indexed_table(workspace, written, [schema])
                changes.append((stored, written, results[-1]))
        with workspace.writing() as connection:
            for stored, written, result in changes:
                if stored:
                    side_tables.remove(connection, stored)
                side_tables.add(connection, written)
                told = {name: value for name, value in asdict(result).items() if name != "table"}
                context.record(
                    connection, "side table refreshed", result.table, product=product, sources=origins, **told
                )
        side_tables.sweep(workspace)
    return results


def _layout(join: Join, stored: StoredTable | None, whole: pl.DataFrame) -> Join:
    """Under the name by which every model of the product has known it."""
    columns = {c.header: c for c in (*(stored.layout.columns if stored else ()), *join.columns)}
    held = tuple(column for header, column in columns.items() if header in whole.columns)
    return replace(stored.layout if stored else join, columns=held)


def _replaced(old: pl.DataFrame, whole: pl.DataFrame, join: Join) -> int:
    if join.events or old.is_empty():
        return 0
    before = old.cast({name: whole[name].dtype for name in old.columns})
    return before.join(whole, old.columns, "anti", nulls_equal=True).height


def _kept_for(join: Join, kept: list[StoredTable], schema: Schema) -> StoredTable | None:
    """Two models of a product may call one table by different names, and read different columns of it."""

    def shape(each: Join) -> tuple[object, ...]:
        keys = [name_key(name) for name, _ in each.keys]
        return keys, each.events, bool(each.time), name_key(each.kind or "")

    alike = [each for each in kept if shape(each.layout) == shape(join)]
    if named := [each for each in alike if each.layout.name == join.name]:
        return named[0]
    # Without a kind, only its name says what a table's events are.
    spare = [each for each in alike if all(each.layout.name != other.name for other in schema.joins)]
    fitting = [each for each in spare if (join.kind if join.events else _serves(each, join, schema))]
    return fitting[0] if len(fitting) == 1 else None


def _serves(stored: StoredTable, join: Join, schema: Schema) -> bool:
    wanted = [column.header for column in schema.used_from(join) if column.header]
    return len(match_columns([column.header for column in stored.layout.columns], wanted)) == len(wanted)


def _as_read_by(join: Join, stored: StoredTable) -> pl.DataFrame:
    table = stored.read()
    headers = match_columns(table.columns, [column.header for column in join.columns if column.header])
    return table.rename({old: new for new, old in headers.items()})


@lru_cache(maxsize=8)
def _held(_workspace: Workspace, _product: str, _schema: Schema) -> dict[tuple[str, ...], SideTables]:
    """Holds one state of the tables, so that each refresh frees the one before."""
    return {}
