"""Decisions as dated labels, and a source's ledger as a table to train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
import sqlalchemy as sa

from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.desk.cases import Alert, Outcome
from trustguard.desk.tables import alerts
from trustguard.features.history import DAY
from trustguard.features.label_dates import doubt_about_dates
from trustguard.workspace import labels, ledger
from trustguard.workspace.folder import Workspace
from trustguard.workspace.labels import IDENTITY_TYPES, ORIGIN, Origin
from trustguard.workspace.overlap import ENTRY, stored_entries

LABEL_DATE = "label date"
_LABELS = {Outcome.FRAUD: 1, Outcome.LEGITIMATE: 0, Outcome.INCONCLUSIVE: None}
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
        return sorted(totals.rows(), key=lambda row: list(Origin).index(row[0]))


def day_length(schema: Schema) -> float:
    """On the source's clock."""
    return DAY * 1e6 if schema.dated else DAY / schema.seconds_per_tick


def present(workspace: Workspace, source: str, schema: Schema, at: datetime) -> float:
    """Now, on the source's clock. A clock that only counts stands at its latest transaction."""
    if not schema.dated:
        return ledger.latest_time(workspace, source, schema) or 0.0
    local = at.astimezone(ZoneInfo(schema.time_zone) if schema.time_zone else None).replace(tzinfo=None)
    return (local - datetime(1970, 1, 1)).total_seconds() * 1e6


def label_of(alert: Alert, outcome: Outcome, schema: Schema, dated: float) -> dict[str, Any] | None:
    if alert.time is None:
        return None
    told = {name: getattr(alert, name) for name in ("source", "account", "counterparty", "time", "amount")}
    return told | {
        "clock": ledger.clock_of(schema),
        "id": alert.transaction_id,
        "copy": 0 if alert.transaction_id else alert.copy,
        "label": _LABELS[outcome],
        "dated": max(dated, alert.time),
        "origin": Origin.INCONCLUSIVE if outcome is Outcome.INCONCLUSIVE else Origin.DECISION,
        "alert_number": alert.number,
    }


def imported_chargebacks(
    workspace: Workspace, source: str, schema: Schema, account: str | None = None
) -> pl.DataFrame:
    """The latest for each transaction, whatever analysts have decided since."""
    column, key = labels.table.c, IDENTITY_TYPES | {"copy": pl.Int64}
    wanted = [
        column.source == source,
        column.clock == ledger.clock_of(schema),
        column.origin == Origin.CHARGEBACK,
    ]
    wanted += [column.account == account] if account else []
    rows = workspace.rows(sa.select(*column[*key], column.label).where(*wanted).order_by(column.number))
    return pl.DataFrame(rows, key | {"label": pl.Int8}).unique(list(key), keep="last", maintain_order=True)


def charged_back(workspace: Workspace, filed: Sequence[Alert], schema: Schema) -> set[int]:
    """The numbers of those alerts of one case whose transactions a chargeback calls fraud."""
    told = imported_chargebacks(workspace, filed[0].source, schema, filed[0].account)
    stored = identities_of(filed).with_columns(pl.Series(ENTRY, [alert.number for alert in filed]))
    return set(stored_entries(told.filter(label=1), stored).drop_nulls())


def identities_of(filed: Sequence[Alert]) -> pl.DataFrame:
    rows = [(a.transaction_id, a.account, a.counterparty, a.time, a.amount) for a in filed]
    return pl.DataFrame(rows, IDENTITY_TYPES, orient="row")


def with_label_dates(schema: Schema) -> Schema:
    """The columns in use, and one for the date of each label."""
    kept = [column for column in schema.columns if column.role is not Role.IGNORED]
    if not schema.has(Role.LABEL_DATE):
        kept.append(Column(LABEL_DATE, Role.LABEL_DATE, Kind.DATETIME if schema.dated else Kind.NUMBER))
    return replace(schema, columns=tuple(kept), legit_weight=1.0)


def labelled(
    workspace: Workspace, source: str, schema: Schema, *, after_days: int, at: datetime
) -> Labelled | None:
    """The whole source. What nobody flagged or looked at is presumed legitimate after `after_days`."""
    schema = with_label_dates(schema)
    rows = ledger.everything(workspace, source, schema)
    if rows is None:
        return None
    label, date, time = (schema[role] for role in (Role.LABEL, Role.LABEL_DATE, Role.TIME))
    if clock := schema.name(Role.TIME_OF_DAY):
        # The ledger folds it into the time, but the next model must go on reading the source's two columns.
        rows = rows.with_columns(pl.col(time).dt.time().alias(clock))
    # Training trusts a ledger's label dates, so those that came with files are judged here.
    from_file = pl.col(ORIGIN).is_null()
    if doubt_about_dates(rows.select(label, date, time, ORIGIN).filter(from_file), schema):
        rows = rows.with_columns(pl.when(~from_file).then(date).alias(date))
    now = present(workspace, source, schema, at)
    origin = pl.coalesce(
        ORIGIN,
        pl.when(pl.col(label).is_not_null())
        .then(pl.lit(Origin.FILE.value))
        .when(_waiting(workspace, source, rows, schema))
        .then(pl.lit(Origin.WAITING.value))
        .when(pl.col(time).to_physical() <= now - after_days * day_length(schema))
        .then(pl.lit(Origin.PRESUMED.value))
        .otherwise(pl.lit(Origin.RECENT.value)),
    )
    # A presumption is dated today: scoring never sees one, so training must not find it in an account's past.
    presumed, today = origin == Origin.PRESUMED.value, labels.on_clock(pl.Series([now]), rows[date].dtype)[0]
    frame = rows.with_columns(
        origin,
        pl.when(presumed).then(pl.lit(0, pl.Int8)).otherwise(label).alias(label),
        pl.when(presumed).then(pl.lit(today)).otherwise(date).alias(date),
    )
    # A ledger holds whole traffic, even where its model learnt from a sample.
    return Labelled(frame, replace(schema, columns=(*schema.columns, _ORIGIN_COLUMN), legit_weight=1.0))


def _waiting(workspace: Workspace, source: str, rows: pl.DataFrame, schema: Schema) -> pl.Series:
    column = alerts.c
    query = sa.select(column.transaction_id, column.account, column.counterparty, column.time, column.amount)
    undecided = column.source == source, column.outcome.is_(None), column.case_number.is_not(None)
    with workspace.reading() as connection:
        found = [tuple(row) for row in connection.execute(query.where(*undecided))]
    stored = labels.identities(rows, schema).with_row_index(ENTRY)
    entries = stored_entries(pl.DataFrame(found, IDENTITY_TYPES, orient="row"), stored).drop_nulls()
    return stored[ENTRY].is_in(entries.implode())
