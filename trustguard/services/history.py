"""A product's transaction history: reading it, filling it from a dataset, and forgetting it."""

from dataclasses import asdict

import polars as pl
import sqlalchemy as sa

from trustguard.data.conform import conform
from trustguard.data.facts import ACCOUNT, COUNTERPARTY, TIME, facts_of
from trustguard.data.identity import may_match
from trustguard.data.schema import CONTENT, Schema
from trustguard.desk.fields import has_parties
from trustguard.desk.tables import alerts
from trustguard.errors import InputError
from trustguard.features.history import DAY
from trustguard.features.listed_labels import without_presumptions
from trustguard.ledger import labels, store, uploads
from trustguard.ledger.changes import Changes, Counts
from trustguard.ledger.records import KEY, filled_cells, new_key, records_of, reread, same_facts
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.ledger.uploads import Upload
from trustguard.models.bundle import Bundle
from trustguard.progress import Progress, silent
from trustguard.services.context import Clearance, Context
from trustguard.services.side_tables import tables_of
from trustguard.workspace import idempotency, products, side_tables
from trustguard.workspace.folder import Workspace

MIN_DAYS, MIN_SHARE = 7, 0.1
"""A history is too short if it has neither this many days nor this share of its model's training rows."""


def keeper_of(context: Context, schema: Schema) -> Workspace:
    """Simulated transactions never enter a real history."""
    return context.workspace if keeps_records(context, schema) else context.actor.demo_workspace()


def keeps_records(context: Context, schema: Schema) -> bool:
    """What a model of simulated data scores outside the demo may be real or not, so nothing records it."""
    return context.workspace.demo or not schema.simulated


def history_of(context: Context, product: str, schema: Schema) -> Snapshot:
    context.require(Clearance.ANALYST)
    return Snapshot.of(keeper_of(context, schema), product, schema)


def earlier_than(context: Context, product: str, bundle: Bundle, rows: pl.DataFrame) -> pl.DataFrame | None:
    """The facts that the model needs, from its product's history, to score these conformed rows."""
    context.require(Clearance.ANALYST)
    if (rules := bundle.features.history) is None:
        return None
    return history_of(context, product, bundle.schema).history_of(facts_of(rows, bundle.schema), rules)


def missing_history(context: Context, product: str, bundle: Bundle) -> str | None:
    """Says so if the model reads history and its product has next to none."""
    context.require(Clearance.ANALYST)
    if not bundle.uses_history:
        return None
    named = STANDING
    if has_parties(bundle.schema):
        named &= pl.col(ACCOUNT).is_not_null() | pl.col(COUNTERPARTY).is_not_null()
    history = history_of(context, product, bundle.schema)
    rows = history.count(named)
    if rows >= MIN_SHARE * sum(part.rows for part in bundle.card.parts.values()):
        return None
    if 2 * history.count(named & (pl.col(TIME) < (history.latest_time or 0) - MIN_DAYS * DAY)) > rows:
        return None
    has = f"only {rows:,} stored transaction{'' if rows == 1 else 's'}" if rows else "no stored transactions"
    return (
        f"This model reads each account's history, and finds {has}. Until the history is filled, "
        "every account looks new, and the model catches far less fraud than its card says."
    )


def fill_history(
    context: Context,
    product: str,
    name: str,
    frame: pl.DataFrame,
    schema: Schema,
    *,
    dataset_id: str | None = None,
    progress: Progress = silent,
) -> Counts:
    """Add past transactions and their labels, without scoring them or filing alerts.

    Doing it again adds nothing. They correct only what the same dataset brought under other settings.
    """
    context.require(Clearance.SCIENTIST)
    if schema.legit_weight > 1:
        raise InputError(
            f"'{name}' is a sample, which holds only part of each account's payments. Choose whole traffic."
        )
    progress("Keeping transaction history")
    frame, schema = without_presumptions(frame, schema)
    context = Context(context.actor, keeper_of(context, schema))
    workspace, first_key = context.workspace, int(dataset_id[:15], 16) + 1 if dataset_id else new_key()
    # A row whose time, amount or party cannot be read is left out, or its corrected copy would count twice.
    read = conform(frame, schema, required=[schema[role] for role in CONTENT if schema.has(role)]).tolerant()
    sides = tables_of(context, product, schema)
    sides.require(frame, [column.name for join in schema.joins for column in schema.used_from(join)])
    records = records_of(sides.completed(read.frame), schema, first_key, frame)
    with store.sole_writer(workspace, product):
        store.compact(workspace, product)
        history = Snapshot.of(workspace, product, schema)
        stored = history.facts(
            may_match(records) | pl.col(KEY).is_between(first_key, first_key + frame.height)
        )
        changes = Changes.of(history, records, stored, read.unreadable.to_numpy(), correcting=first_key)
        if not changes.changed.any():
            return changes.counts
        segment = store.write_segment(workspace, product, changes.to_store(first_key), schema)
        counts = asdict(changes.counts)
        upload = Upload(
            id=first_key,
            product=product,
            name=name,
            kind=uploads.HISTORY,
            actor=context.actor.name,
            rows=frame.height,
            counts=counts,
        )
        with workspace.writing() as connection:
            changes.require_current(connection, workspace, schema)
            store.add_segment(connection, segment, schema, products.advance(connection, product).revision)
            upload = uploads.add(connection, upload)
            context.record(connection, "history added", upload.title, product=product, **counts)
    return changes.counts


def align_history(context: Context, product: str, schema: Schema) -> None:
    """Store the history again as this schema reads it. That changes no result, and makes reading quicker."""
    context.require(Clearance.SCIENTIST)
    workspace = keeper_of(context, schema)
    with store.sole_writer(workspace, product):
        for part in Snapshot.of(workspace, product, schema).parts:
            if not same_facts(part.schema, schema):
                with store.reading_files():
                    stored = part.records.collect()
                records = reread(stored, part.schema, schema)
                if filled_cells(records) < filled_cells(stored):
                    continue  # This schema cannot read them all, and a later one may.
                new = store.rewritten(workspace, product, records, schema)
                with workspace.writing() as connection:
                    store.replace_parts(connection, workspace, product, [part], new)


def forget_history(context: Context, product: str) -> None:
    """Delete a product's transactions, labels and side tables.

    Alerts and decisions stay, and are not filed twice.
    """
    context.require(Clearance.ADMIN)
    workspace = context.workspace
    with store.sole_writer(workspace, product), side_tables.sole_writer(workspace):
        alerted = [
            row[KEY] for row in workspace.rows(sa.select(alerts.c.key).where(alerts.c.product == product))
        ]
        old = Snapshot.of(workspace, product, Schema(())).parts
        new = uploads.only_remembered(workspace, product, old, pl.Series(alerted, dtype=pl.Int64))
        with context.changing(Clearance.ADMIN, "history forgotten", product) as connection:
            for table in (store.buffer, idempotency.table, uploads.table, side_tables.table):
                connection.execute(table.delete().where(table.c.product == product))
            reports = labels.table.c.product == product, labels.table.c.origin.in_(labels.REPORTS)
            connection.execute(labels.table.delete().where(*reports))
            store.replace_parts(connection, workspace, product, old, new)
            products.advance(connection, product, rewritten=True)
        store.sweep(workspace, forgotten=product)
        side_tables.sweep(workspace, forgotten=product)
