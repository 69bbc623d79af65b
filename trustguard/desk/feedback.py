"""A product's history as a table to train on, with the label that stands for each transaction."""

from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import KNOWN, LABEL, TIME
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.desk.tables import alerts
from trustguard.features.history import DAY
from trustguard.features.label_dates import doubt_about_dates
from trustguard.ledger.labels import ORIGIN, LabelSource
from trustguard.ledger.records import KEY, rows_of
from trustguard.ledger.snapshot import Snapshot

LABEL_DATE = "label date"
_ORIGIN_COLUMN = Column(ORIGIN, Role.IGNORED, Kind.CATEGORY, "It says where each label came from.")


@dataclass(frozen=True)
class Labelled:
    frame: pl.DataFrame
    schema: Schema

    def counts(self) -> list[tuple[str, int, int]]:
        """For each origin, its transactions and how many of them are fraud."""
        totals = self.frame.group_by(ORIGIN).agg(
            pl.len(), pl.col(self.schema[Role.LABEL]).cast(pl.Int64).sum()
        )
        return sorted(totals.rows(), key=lambda row: list(LabelSource).index(row[0]))


def labelled(history: Snapshot, *, after_days: int, at: datetime) -> Labelled | None:
    """What nobody flagged or looked at is presumed legitimate after `after_days`."""
    records, schema = history.records(), _for_training(history.schema)
    if records.is_empty():
        return None
    records = history.labelled(records.sort(TIME, maintain_order=True), explained=True)
    # Training trusts these label dates, so those that came with files are judged here.
    from_file = pl.col(ORIGIN).eq_missing(LabelSource.FILE.value)
    if doubt_about_dates(rows_of(records.filter(from_file), schema), schema):
        records = records.with_columns(pl.when(~from_file).then(KNOWN).alias(KNOWN))
    undecided = alerts.c.outcome.is_(None), alerts.c.withdrawn_at.is_(None), alerts.c.case_number.is_not(None)
    query = sa.select(alerts.c.key).where(alerts.c.product == history.product.name, *undecided)
    waiting, now = [row[KEY] for row in history.workspace.rows(query)], history.present(at)
    origin = pl.coalesce(
        ORIGIN,
        pl.when(pl.col(KEY).is_in(waiting))
        .then(pl.lit(LabelSource.WAITING.value))
        .when(pl.col(TIME) <= now - after_days * DAY)
        .then(pl.lit(LabelSource.PRESUMED.value))
        .otherwise(pl.lit(LabelSource.RECENT.value)),
    )
    # A presumption is dated today: scoring never sees one, so training must not find it in an account's past.
    presumed = origin == LabelSource.PRESUMED.value
    records = records.with_columns(
        origin,
        pl.when(presumed).then(pl.lit(0, pl.Int8)).otherwise(LABEL).alias(LABEL),
        pl.when(presumed).then(now).otherwise(KNOWN).alias(KNOWN),
    )
    frame = rows_of(records, schema).with_columns(records[ORIGIN])
    return Labelled(frame, replace(schema, columns=(*schema.columns, _ORIGIN_COLUMN)))


def _for_training(schema: Schema) -> Schema:
    """With a column for each label's date. A history is never a sample, whatever its model learnt from."""
    columns = [column for column in schema.columns if column.name != ORIGIN]
    if schema.has(Role.TIME) and not schema.has(Role.LABEL_DATE):
        columns = [column for column in columns if column.name != LABEL_DATE]
        columns.append(Column(LABEL_DATE, Role.LABEL_DATE, Kind.DATETIME if schema.dated else Kind.NUMBER))
    return replace(schema, columns=tuple(columns), legit_weight=1.0, label_values=None)
