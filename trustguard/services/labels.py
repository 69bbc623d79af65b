"""Labels coming back: confirmed frauds from a file or the API, conflicts, and the history as a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import IO

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import LABEL, TIME
from trustguard.data.fraud_lists import columns_understood
from trustguard.data.reading import read_table
from trustguard.data.schema import Schema
from trustguard.desk import feedback
from trustguard.desk.chargebacks import read_reports, schema_for_list
from trustguard.desk.feedback import Labelled
from trustguard.desk.tables import alerts
from trustguard.errors import InputError
from trustguard.ledger import labels, uploads
from trustguard.ledger.labels import CONFLICT, DATED, ORIGIN, LabelSource
from trustguard.ledger.records import KEY, new_key, rows_of
from trustguard.ledger.snapshot import STANDING
from trustguard.ledger.uploads import Upload
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import admitted, check_room, size_of
from trustguard.services.desk.queue import desk_policy
from trustguard.services.history import history_of, keeps_records
from trustguard.services.modelling.datasets import free_name
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.side_tables import tables_of
from trustguard.workspace import datasets, products
from trustguard.workspace.database import now, rows_where_in
from trustguard.workspace.datasets import Dataset

EMPTY = "No transactions are stored for this model yet. Score a file on the Batch page, or ingest one."
CASE, DECISION = "alert case", "alert decision"


@dataclass(frozen=True, kw_only=True)
class Imported:
    added: int
    legitimate: int
    """Those of the added labels that say so."""
    repeated: int
    conflicts: int
    """Transactions in the file whose labels now disagree."""
    unmatched: pl.DataFrame
    dated_by: str | None
    """The column that dated the labels. Without one they are dated today."""


def has_history(context: Context, scorer: Scorer) -> bool:
    context.require(Clearance.ANALYST)
    schema = scorer.bundle.schema
    return keeps_records(context, schema) and bool(history_of(context, scorer.product, schema).parts)


def history_state(context: Context, scorer: Scorer) -> object:
    """A cache key that changes whenever the product's transactions or labels may have."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return products.get(connection, scorer.product).revision, desk_policy(context).version, date.today()


def labelled_history(context: Context, scorer: Scorer) -> Labelled:
    days = desk_policy(context).presume_after_days
    history = history_of(context, scorer.product, scorer.bundle.schema)
    found = has_history(context, scorer) and feedback.labelled(history, after_days=days, at=now())
    if not found:
        raise InputError(EMPTY)
    # Transactions from before the product had a side table are looked up in it now.
    sides = tables_of(context, scorer.product, scorer.bundle.schema)
    return replace(found, frame=sides.completed(found.frame))


def history_dataset(context: Context, scorer: Scorer) -> Dataset:
    """The history as it is now, kept as a dataset so that a model's training rows never change."""
    context.require(Clearance.SCIENTIST)
    check_room(context.actor)
    table = labelled_history(context, scorer)
    name = free_name(context, f"History of {scorer.product[:50]}, {date.today()}")
    dataset = datasets.write(context.workspace, name, table.frame, table.schema, product=scorer.product)
    counts = {origin: rows for origin, rows, _ in table.counts()}
    with context.changing(
        Clearance.SCIENTIST, "dataset made from history", name, labels=counts
    ) as connection:
        datasets.add(connection, dataset)
    return dataset


def scorer_for_list(scorers: Sequence[Scorer], file: pl.DataFrame) -> Scorer | None:
    """That of the product whose columns name the listed transactions, if there is one."""
    fits = [columns_understood(file, schema_for_list(file, scorer.bundle.schema)) for scorer in scorers]
    best = [scorer for scorer, fit in zip(scorers, fits, strict=True) if fit and fit == max(fits)]
    if len(best) > 1:
        choices = " or ".join(f"'{scorer.product}'" for scorer in best)
        raise InputError(f"The file could name transactions of {choices}. Say which with --product.")
    return best[0] if best else None


def import_labels(
    context: Context, scorer: Scorer, source: Path | IO[bytes] | pl.DataFrame, name: str
) -> Imported:
    """A list of confirmed frauds. Importing it again adds nothing."""
    if not has_history(context, scorer):
        raise InputError(EMPTY)
    with admitted(context.actor, 0 if isinstance(source, Path | pl.DataFrame) else size_of(source)):
        file = source if isinstance(source, pl.DataFrame) else read_table(source, name=name)
    product, history = scorer.product, history_of(context, scorer.product, scorer.bundle.schema)
    present = history.present(now())
    reports, upload_id = read_reports(file, history, present), new_key()
    with context.workspace.writing() as connection:
        new = _news(connection, product, reports.found, LabelSource.CHARGEBACK, present)
        labels.add(connection, product, new, upload_id)
        counts = {
            "added": len(new),
            "repeated": reports.found.height - len(new),
            "unmatched": reports.unmatched.height,
        }
        if new:
            upload = Upload(
                id=upload_id,
                product=product,
                name=name,
                kind=uploads.LABELS,
                actor=context.actor.name,
                rows=file.height,
                counts=counts,
            )
            name = uploads.add(connection, upload).title
        context.record(connection, "confirmed frauds imported", name, product=product, **counts)
    conflicts = label_conflicts(context, scorer)
    return Imported(
        added=len(new),
        legitimate=sum(not label for _, _, label, _ in new),
        repeated=counts["repeated"],
        conflicts=int(conflicts[KEY].is_in(reports.found[KEY].implode()).sum()),
        unmatched=reports.unmatched,
        dated_by=reports.dated_by,
    )


def take_labels(context: Context, told: dict[tuple[str, Schema], list[tuple[int, bool]]]) -> int:
    """Labels sent to the API, by key for each product. Returns how many say something new."""
    context.require(Clearance.ANALYST)
    present = {place: history_of(context, *place).present(now()) for place in told}
    with context.workspace.writing() as connection:
        added = 0
        for (product, schema), said in told.items():
            found = pl.DataFrame(said, {KEY: pl.Int64, LABEL: pl.Int8}, orient="row").unique(KEY, keep="last")
            found = found.with_columns(pl.lit(None, pl.Float64).alias(DATED))
            if new := _news(connection, product, found, LabelSource.API, present[product, schema]):
                labels.add(connection, product, new)
                context.record(connection, "labels sent", product, labels=len(new))
                added += len(new)
    return added


def label_conflicts(context: Context, scorer: Scorer) -> pl.DataFrame:
    """The transactions on which sources disagree, newest first, as conformed rows with the standing label.

    Each also has that label's ORIGIN, its KEY, and its CASE and the analyst's DECISION if it has an alert.
    """
    context.require(Clearance.ANALYST)
    schema = scorer.bundle.schema
    history = history_of(context, scorer.product, schema)
    with history.workspace.reading() as connection:
        told = pl.col(KEY).is_in(labels.read(connection, scorer.product)[KEY].implode())
        facts = history.labelled(history.facts(STANDING & told), explained=True).filter(CONFLICT)
        query = sa.select(alerts.c.key, alerts.c.case_number, alerts.c.outcome).where(
            alerts.c.withdrawn_at.is_(None)
        )
        found = rows_where_in(
            connection, query.where(alerts.c.product == scorer.product), alerts.c.key, facts[KEY]
        )
    decided = pl.DataFrame(
        list(map(tuple, found)), {KEY: pl.Int64, CASE: pl.Int64, DECISION: pl.String}, orient="row"
    )
    records = history.records(pl.col(KEY).is_in(facts[KEY].implode())).sort(TIME, descending=True)
    records = history.labelled(records, explained=True).join(
        decided.unique(KEY), KEY, "left", maintain_order="left"
    )
    used = rows_of(records, schema)
    return used.with_columns(records[[KEY, ORIGIN, CASE, DECISION]])


def _news(
    connection: sa.Connection, product: str, found: pl.DataFrame, origin: LabelSource, present: float
) -> list[labels.Label]:
    """A dated report is not new if it was made before. An undated one is not if it was the last one made."""
    earlier = labels.read(connection, product, found[KEY]).filter(origin=origin.value)
    undated = earlier.unique(KEY, keep="last").select(KEY, LABEL, pl.lit(None, pl.Float64).alias(DATED))
    said = pl.concat([earlier.select(KEY, LABEL, DATED), undated])
    new = found.unique(maintain_order=True).join(
        said, said.columns, "anti", nulls_equal=True, maintain_order="left"
    )
    return [(key, origin, label, present if dated is None else dated) for key, label, dated in new.rows()]
