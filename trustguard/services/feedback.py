"""Labels coming back: importing chargebacks, and offering a source's ledger as a dataset."""

from datetime import date
from typing import IO

import sqlalchemy as sa

from trustguard.data.reading import read_table
from trustguard.data.schema import Role
from trustguard.desk import chargebacks, feedback
from trustguard.desk.chargebacks import Matching
from trustguard.desk.feedback import Labelled
from trustguard.errors import InputError
from trustguard.services.alerts import files_alerts
from trustguard.services.caps import admitted, check_room, size_of
from trustguard.services.context import Clearance, Context
from trustguard.services.datasets import free_name
from trustguard.services.date_order import bundle_for_files
from trustguard.services.queue import desk_policy
from trustguard.services.scorers import Scorer
from trustguard.workspace import datasets, labels, ledger
from trustguard.workspace.database import now
from trustguard.workspace.datasets import Dataset

EMPTY = (
    "The ledger holds nothing for this model yet. Score a file with a time column on the Batch page first."
)


def has_ledger(context: Context, scorer: Scorer) -> bool:
    context.require(Clearance.ANALYST)
    known = scorer.source in {source.name for source in ledger.sources(context.workspace)}
    return known and files_alerts(context, scorer.bundle) and scorer.bundle.schema.has(Role.TIME)


def ledger_state(context: Context, scorer: Scorer) -> object:
    """A cache key that changes whenever the ledger's transactions or labels may have."""
    column = labels.table.c
    given = context.workspace.rows(
        sa.select(sa.func.count(), sa.func.max(column.number), sa.func.sum(column.label))
    )
    sources = [source for source in ledger.sources(context.workspace) if source.name == scorer.source]
    return *sources, *given[0].values(), desk_policy(context), date.today()


def labelled_ledger(context: Context, scorer: Scorer) -> Labelled:
    days, schema = desk_policy(context).presume_after_days, scorer.bundle.schema
    found = has_ledger(context, scorer) and feedback.labelled(
        context.workspace, scorer.source, schema, after_days=days, at=now()
    )
    if not found:
        raise InputError(EMPTY)
    return found


def ledger_dataset(context: Context, scorer: Scorer) -> Dataset:
    """The ledger as it is now, kept as a dataset so that a model's training rows never change."""
    context.require(Clearance.SCIENTIST)
    check_room(context.actor)
    table = labelled_ledger(context, scorer)
    name = free_name(context, f"Ledger of {scorer.source[:50]}, {date.today()}")
    dataset = datasets.write(context.workspace, name, table.frame, table.schema, source=scorer.source)
    counts = {origin: rows for origin, rows, _ in table.counts()}
    with context.changing(
        Clearance.SCIENTIST, "dataset made from the ledger", name, labels=counts
    ) as connection:
        datasets.add(connection, dataset)
    return dataset


def import_chargebacks(context: Context, scorer: Scorer, upload: IO[bytes], name: str) -> Matching:
    """Importing a file again adds nothing."""
    context.require(Clearance.ANALYST)
    workspace, source, schema = context.workspace, scorer.source, bundle_for_files(context, scorer).schema
    with admitted(context.actor, size_of(upload)):
        file = read_table(upload, name=name)
    stored = ledger.everything(workspace, source, schema) if has_ledger(context, scorer) else None
    if stored is None:
        raise InputError(EMPTY)
    earlier = feedback.imported_chargebacks(workspace, source, schema)
    today = feedback.present(workspace, source, schema, now())
    found = chargebacks.match(file, stored, earlier, schema, source=source, now=today)
    counts = {"labels": len(found.labels), "repeated": found.repeated, "unmatched": found.unmatched.height}
    with context.changing(
        Clearance.ANALYST, "chargebacks imported", name, source=source, **counts
    ) as connection:
        labels.add(connection, found.labels)
    return found
