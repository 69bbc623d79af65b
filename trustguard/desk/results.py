"""Transactions, alerts and frauds added up by period or by category, for test rows and live traffic alike."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

import polars as pl
import sqlalchemy as sa

from trustguard.data.display import BLANK, clipped, readable
from trustguard.data.facts import CELL, KNOWN, LABEL, TIME
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.desk.screening import SEPARATOR
from trustguard.desk.tables import alerts, cases
from trustguard.desk.workload import LOSS, settled_value
from trustguard.features.entity_names import entity_columns
from trustguard.features.history import DAY
from trustguard.ledger import labels, uploads
from trustguard.ledger.records import KEY, STATE, UPLOAD, VERSION, RecordState
from trustguard.ledger.snapshot import Snapshot
from trustguard.ledger.store import reading_files
from trustguard.models.evaluation.metrics import average_precision

DAY_NUMBER, GROUP, WEIGHT, ALERT, SCORE, START = "day", "group", "weight", "alert", "score", "start"
SMALL = 10
"""A group with fewer frauds is marked as small."""
MAX_GROUPS = 30
MODEL, OTHERS = "The model", "All others"
_EPOCH = date(1970, 1, 1)
_FILED = {KEY: pl.Int64, "case": pl.Int64, "by_model": pl.Boolean, "raised_by": pl.String}


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    def start(self, days: pl.Expr, *, dated: bool) -> pl.Expr:
        """The number of each day's period's first day. On a clock that only counts, a month is 30 days."""
        if dated:
            every = {Period.DAY: "1d", Period.WEEK: "1w", Period.MONTH: "1mo"}[self]
            return days.cast(pl.Date).dt.truncate(every).cast(pl.Int64)
        return days // self.days * self.days

    @property
    def days(self) -> int:
        return {Period.DAY: 1, Period.WEEK: 7, Period.MONTH: 30}[self]

    def label(self, start: int | None, *, dated: bool = True) -> str:
        """
        >>> Period.MONTH.label(19_783), Period.WEEK.label(19_786), Period.WEEK.label(7, dated=False)
        ('Mar 2024', 'Week of 4 Mar 2024', 'Days 8 to 14')
        """
        if start is None:
            return "No time"
        if not dated:
            return f"Day {start + 1}" if self is Period.DAY else f"Days {start + 1} to {start + self.days}"
        day = _EPOCH + timedelta(start)
        if self is Period.MONTH:
            return f"{day:%b %Y}"
        return f"{'Week of ' if self is Period.WEEK else ''}{day.day} {day:%b %Y}"


SHOWN = {Period.DAY: 31, Period.WEEK: 26, Period.MONTH: 24}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Rows with a DAY_NUMBER, a LABEL, an ALERT, a LOSS, and the WEIGHT of transactions that each stands for.

    Test rows also have a SCORE. Live rows have their alert's case and causes.
    """

    rows: pl.DataFrame
    schema: Schema

    def between(self, first: int, stop: int) -> "Outcomes":
        return Outcomes(self.rows.filter(pl.col(DAY_NUMBER).is_between(first, stop, "left")), self.schema)

    def total(self) -> dict[str, float | None]:
        return self.rows.select(*_SUMS).with_columns(*_RATES).row(0, named=True)

    def by_period(self, period: Period, *, until: int | None = None) -> pl.DataFrame:
        """The oldest first, each with its START. `until` a day, only the latest, and the empty ones too."""
        table = _added_up(self._dated(period), START)
        if until is not None and table[START].count():
            days = pl.int_range(until - SHOWN[period] * (period.days + 1), until + 1)
            every = pl.select(period.start(days, dated=self.schema.dated).unique().sort().alias(START))
            every = every.filter(pl.col(START) >= table[START].min()).tail(SHOWN[period])
            zeros = pl.col(each.meta.output_name() for each in _SUMS).fill_null(0)
            table = every.join(table, START, "left").with_columns(zeros).with_columns(_RATES)
        table = table.sort(START, nulls_last=True)
        titles = [period.label(start, dated=self.schema.dated) for start in table[START]]
        return table.with_columns(pl.Series(GROUP, titles, pl.String))

    def by_category(self, name: str, *, brief: bool = False) -> pl.DataFrame:
        """Those with most fraud first. The rarest are taken together and, if `brief`, the uneventful too."""
        rows = self.rows.with_columns(pl.col(CELL + name).cast(pl.String).alias(GROUP))
        eventful = (_FRAUD | _ALERTED).any().alias("eventful")
        sizes = rows.group_by(GROUP).agg(pl.sum(WEIGHT), eventful).drop_nulls()
        sizes = sizes.filter(pl.col("eventful") | (not brief)).sort(
            "eventful", WEIGHT, GROUP, descending=True
        )
        shown = {value: clipped(readable(value), 40) for value in sizes[GROUP].head(MAX_GROUPS)}
        named = pl.col(GROUP).fill_null(BLANK).replace_strict(shown | {BLANK: "Blank"}, default=OTHERS)
        table = _added_up(rows.with_columns(named), GROUP)
        return table.sort(
            pl.col(GROUP) == OTHERS, "frauds", "transactions", GROUP, descending=[False, True, True, False]
        )

    def by_cause(self, period: Period | None = None) -> pl.DataFrame:
        """The alerts of the model and of each rule or list, whatever its version. One may have several."""
        rows = (self._dated(period) if period else self.rows).filter(ALERT)
        rules = pl.col("raised_by").str.replace_all(rf" \(v\d+\)({SEPARATOR}|$)", "$1").str.split(SEPARATOR)
        by_rules = rows.drop_nulls("raised_by").with_columns(rules.alias(GROUP)).explode(GROUP)
        caused = pl.concat([rows.filter("by_model").with_columns(pl.lit(MODEL).alias(GROUP)), by_rules])
        table = _added_up(caused, GROUP, *([START] if period else []))
        return table.sort("false_alerts", "alerts", GROUP, descending=[True, True, False])

    def case_days(self) -> pl.DataFrame:
        """Each case, with the day of its first transaction."""
        return self.rows.drop_nulls("case").group_by("case").agg(pl.min(DAY_NUMBER))

    def _dated(self, period: Period) -> pl.DataFrame:
        return self.rows.with_columns(period.start(pl.col(DAY_NUMBER), dated=self.schema.dated).alias(START))


_FRAUD, _ALERTED, _WEIGHT = pl.col(LABEL).eq_missing(1), pl.col(ALERT), pl.col(WEIGHT)
_SUMS = [
    _WEIGHT.sum().alias("transactions"),
    _WEIGHT.filter(_ALERTED).sum().alias("alerts"),
    _FRAUD.sum().alias("frauds"),
    (_FRAUD & _ALERTED).sum().alias("caught"),
    _WEIGHT.filter(_ALERTED & pl.col(LABEL).eq_missing(0)).sum().alias("false_alerts"),
    (_ALERTED & pl.col(LABEL).is_null()).sum().alias("undecided"),
    pl.col(LOSS).filter(_FRAUD & _ALERTED).sum().alias("value_caught"),
    pl.col(LOSS).filter(_FRAUD & ~_ALERTED).sum().alias("value_missed"),
]
_RATES = [
    (pl.col("caught") / pl.col("frauds")).fill_nan(None).alias("recall"),
    (pl.col("caught") / (pl.col("caught") + pl.col("false_alerts"))).fill_nan(None).alias("precision"),
    (pl.col("frauds") < SMALL).alias("small"),
]


def categories_of(schema: Schema, *, stored: bool = False) -> list[Column]:
    """The columns to group by, of which none says who someone is. No unused joined column is `stored`."""
    personal = {column.name for column in entity_columns(schema)}
    return [
        column
        for column in schema.columns
        if column.kind is Kind.CATEGORY
        and column.name not in personal
        and not (stored and column.role is Role.IGNORED and column.name in schema.joined)
    ]


def main_categories(schema: Schema, *, stored: bool = False) -> list[Column]:
    """The few that a document has room for: the type, then the other inputs."""
    inputs = [c for c in categories_of(schema, stored=stored) if c.role in (Role.TYPE, Role.INPUT)]
    return sorted(inputs, key=lambda column: column.role is not Role.TYPE)[:3]


@reading_files()
def live_outcomes(history: Snapshot) -> Outcomes:
    """The transactions that a scored file or the API brought, with the cells that `history` carries.

    Those without an alert or a fraud label are added up by day, so that the table stays small.
    """
    product = history.product.name
    queued = alerts.c.product == product, alerts.c.withdrawn_at.is_(None), alerts.c.case_number.is_not(None)
    query = sa.select(*alerts.c["key", "case_number", "by_model", "raised_by"]).where(*queued)
    with history.workspace.reading() as connection:
        filed = pl.DataFrame(list(map(tuple, connection.execute(query))), _FILED, orient="row")
        told = labels.read(connection, product, revisions=range(history.product.revision + 1))
    cells = [CELL + name for name in history.carried]
    scan = history.scan().filter(is_live(history)).with_columns(day_number().alias(DAY_NUMBER))
    marked = _FRAUD | pl.col(KEY).is_in(pl.concat([filed[KEY], told[KEY]]).implode())
    known, others = pl.collect_all(
        [
            scan.filter(marked).select(
                KEY, TIME, LABEL, KNOWN, DAY_NUMBER, settled_value().alias(LOSS), *cells
            ),
            scan.filter(~marked).group_by(DAY_NUMBER, *cells).agg(pl.len().cast(pl.Float64).alias(WEIGHT)),
        ],
        engine="streaming",
    )
    known = labels.resolved(known, told).join(filed.unique(KEY), KEY, "left")
    rows = pl.concat([known.with_columns(pl.lit(1.0).alias(WEIGHT)), others], how="diagonal")
    # A fraud whose case an analyst opened by hand was missed.
    raised = pl.col("by_model").fill_null(False) | pl.col("raised_by").is_not_null()
    return Outcomes(rows.with_columns(raised.alias(ALERT)), history.schema)


def repayments(connection: sa.Connection, outcomes: Outcomes, period: Period) -> pl.DataFrame:
    """What complaints have `refunded` and `recovered`, by the period of each case's first transaction."""
    query = sa.select(cases.c.number, cases.c.complaint).where(cases.c.notice_on.is_not(None))
    found = [
        (n, told.get("refunded"), told.get("recovered")) for n, told in connection.execute(query) if told
    ]
    sums = pl.DataFrame(
        found, {"case": pl.Int64, "refunded": pl.Float64, "recovered": pl.Float64}, orient="row"
    )
    start = period.start(pl.col(DAY_NUMBER), dated=outcomes.schema.dated).alias(START)
    return sums.join(outcomes.case_days(), "case").group_by(start).agg(pl.sum("refunded", "recovered"))


def day_number() -> pl.Expr:
    return (pl.col(TIME) // DAY).cast(pl.Int64)


def is_live(history: Snapshot) -> pl.Expr:
    """False for transactions that were only added as history, and so were never scored."""
    with history.workspace.reading() as connection:
        own = uploads.table.c.product == history.product.name, uploads.table.c.kind == uploads.HISTORY
        filled = pl.col(UPLOAD).is_in(connection.scalars(sa.select(uploads.table.c.id).where(*own)).all())
    if not history.parts:
        return ~filled
    # A scored file may repeat a row of the history, and a history may bring a scored row's label.
    entries = pl.concat(part.records.select(KEY, VERSION, UPLOAD, STATE) for part in history.parts)
    relabelled = entries.filter(filled, pl.col(VERSION) > 0).collect()[KEY]
    also = (pl.col(STATE) == RecordState.REPEAT.value) | pl.col(KEY).is_in(relabelled.implode())
    return ~filled | pl.col(KEY).is_in(entries.filter(~filled, also).collect()[KEY].implode())


def _added_up(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    table = rows.group_by(keys).agg(_SUMS).with_columns(_RATES)
    if SCORE not in rows:
        return table
    ranked = [(*key, _average_precision(part)) for key, part in rows.group_by(keys)]
    precisions = pl.DataFrame(ranked, {**rows[list(keys)].schema, "ap": pl.Float64}, orient="row")
    return table.join(precisions, keys, "left", nulls_equal=True)


def _average_precision(rows: pl.DataFrame) -> float | None:
    legitimate = rows.filter(~_FRAUD)
    if rows.height - legitimate.height < SMALL or legitimate.is_empty():
        return None
    return average_precision(rows[LABEL], rows[SCORE], legit_weight=legitimate[WEIGHT][0])
