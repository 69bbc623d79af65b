"""Account history: filling a source of the ledger, drawing on it, and forgetting it."""

import polars as pl

from trustguard.data.conform import conform
from trustguard.data.schema import CONTENT, Role, Schema
from trustguard.progress import Progress, silent
from trustguard.services.context import Clearance, Context
from trustguard.workspace import answers, labels, ledger, recent
from trustguard.workspace.folder import Workspace


def seed_source(
    context: Context, source: str, frame: pl.DataFrame, schema: Schema, *, progress: Progress = silent
) -> ledger.Addition:
    """Give a model's source the transactions and labels of a dataset. Doing it again adds nothing."""
    context.require(Clearance.SCIENTIST)
    if not schema.has(Role.TIME) or schema.legit_weight > 1:
        return ledger.Addition()
    progress("Keeping account history")
    return _add(Context(context.actor, keeper_of(context, schema)), source, frame, schema)


def record_transactions(
    context: Context, source: str, frame: pl.DataFrame, schema: Schema
) -> ledger.Addition:
    """Add scored traffic to its source."""
    context.require(Clearance.ANALYST)
    if not records(context, schema):
        return ledger.Addition()
    return _add(context, source, frame, schema)


def records(context: Context, schema: Schema) -> bool:
    """What a model of simulated data scores outside the demo may be real or not, so no ledger takes it."""
    return schema.has(Role.TIME) and keeper_of(context, schema) == context.workspace


def history_for(context: Context, source: str, frame: pl.DataFrame, schema: Schema) -> pl.DataFrame | None:
    """What the source knows about the parties of these rows, in the schema's columns."""
    context.require(Clearance.ANALYST)
    return ledger.history(
        keeper_of(context, schema), source, conform(frame, schema, required=()).frame, schema
    )


def forget_source(context: Context, source: str) -> None:
    context.require(Clearance.ADMIN)
    with (
        ledger.forgetting(context.workspace, source) as deletion,
        context.changing(Clearance.ADMIN, "history forgotten", source) as connection,
    ):
        connection.execute(deletion)
        for table in (labels.table, recent.table, answers.table):
            connection.execute(table.delete().where(table.c.source == source))


def keeper_of(context: Context, schema: Schema) -> Workspace:
    """Simulated transactions never enter a real ledger."""
    return (
        context.actor.demo_workspace()
        if schema.simulated and not context.workspace.demo
        else context.workspace
    )


def _add(context: Context, source: str, frame: pl.DataFrame, schema: Schema) -> ledger.Addition:
    # A row whose time, amount or party cannot be read is left out, or its corrected copy would count twice.
    essential = [schema[role] for role in CONTENT if schema.has(role)]
    conformed = conform(frame, schema, required=essential)
    rows = conformed.frame.filter(~conformed.unreadable)
    with ledger.adding(context.workspace, source, rows, schema) as addition:
        if addition.segment:
            counts = {"transactions": addition.transactions, "labels": addition.labels}
            with context.changing(Clearance.ANALYST, "history added", source, **counts) as connection:
                addition.commit(connection)
    return addition
