"""A month's report for management. It holds totals only, and nothing about any STR."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from statistics import median
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.display import column_label, moment, money
from trustguard.data.masking import masked_for_good, masked_values
from trustguard.data.schema import Role, Schema
from trustguard.desk.cases import Case, Outcome
from trustguard.desk.deadlines import clocks, deadlines
from trustguard.desk.result_blocks import NONE, drift_table, figure, results_table
from trustguard.desk.results import ALERT, DAY_NUMBER, GROUP, START, Outcomes, Period, main_categories
from trustguard.desk.tables import alerts, cases
from trustguard.errors import InputError
from trustguard.ledger.records import KEY
from trustguard.reports.outline import Block, Chart, Document, Heading, Paragraph, Table
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.monitoring import drift_trend, outcomes_of, trend
from trustguard.services.desk.queue import desk_policy
from trustguard.services.labels import history_state
from trustguard.services.modelling.registry import list_models
from trustguard.services.scoring.scorers import Scorer
from trustguard.workspace import registry
from trustguard.workspace.database import now, rows_where_in

_BY_GROUP = "transactions alerts frauds caught recall precision"
_MONTHS_SHOWN, _CAUSES_SHOWN = 12, 20
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Month:
    """A calendar month, 30 days of a clock that only counts, or all the traffic where there is no time."""

    name: str
    """Such as 2026-03. On a counter it is a number from 1."""
    title: str
    days: range | None
    over: bool
    """Whether the traffic has reached its last day."""


def report_months(context: Context, scorer: Scorer) -> list[Month]:
    """Those with scored traffic, the newest first."""
    context.require(Clearance.ANALYST)
    return _months(context, scorer, history_state(context, scorer))


def usual_month(months: list[Month]) -> Month:
    return next((month for month in months if month.over), months[0])


def management_document(context: Context, scorer: Scorer, month: str | None = None) -> Document:
    months = report_months(context, scorer)
    if not months:
        raise InputError(
            f"'{scorer.product}' has no scored traffic to report on. Score or ingest a file first."
        )
    chosen = next((each for each in months if each.name == month), None) if month else usual_month(months)
    if chosen is None:
        names = ", ".join(each.name for each in months)
        raise InputError(f"There is no scored traffic in month '{month}'. Choose one of: {names}.")
    schema, days = scorer.bundle.schema, chosen.days
    categories = main_categories(schema, stored=True)
    every = outcomes_of(context, scorer, *(column.name for column in categories))
    outcomes = every.between(days.start, days.stop) if days else every
    table = trend(context, scorer, every, Period.MONTH)
    table = (table.filter(pl.col(START) <= days.start) if days else table).tail(_MONTHS_SHOWN)

    blocks = [Heading("Summary"), *_summary(scorer, chosen, outcomes, table)]
    if days:
        blocks += [Heading("Day by day"), *_daily(outcomes)]
    if table.height > 1:
        blocks += [Heading("Month by month"), *results_table(table, "Month", _BY_GROUP + _values(schema))]
    blocks += [Heading("Where the fraud was")] if categories else []
    for column in categories:
        blocks += results_table(
            outcomes.by_category(column.name, brief=True), column_label(column), _BY_GROUP + _values(schema)
        )
    blocks += [Heading("The model, rules and lists"), *_causes(outcomes)]
    blocks += [Heading("Casework"), *_casework(context, outcomes)]
    blocks += [Heading("Models and drift"), *_models(context, scorer, chosen, outcomes)]
    blocks += [Heading("How to read this report"), *_notes()]
    marking = "Simulated data: no figure here describes real customers." if schema.simulated else ""
    title = f"Fraud report: {scorer.product}, {chosen.title}"
    with context.changing(Clearance.ANALYST, "management report written", scorer.product, month=chosen.title):
        return masked_values(Document(title, blocks, now(), marking))


@lru_cache(maxsize=8)
def _months(context: Context, scorer: Scorer, _state: object) -> list[Month]:
    outcomes, dated = outcomes_of(context, scorer), scorer.bundle.schema.dated
    table = trend(context, scorer, outcomes, Period.MONTH).filter(pl.col("transactions") > 0)
    months: list[Month] = []
    for start, title in table[[START, GROUP]].reverse().rows():
        if start is None:
            return [Month("all", "all scored traffic", None, over=True)]
        stop = pl.select(Period.MONTH.start(pl.lit(start + 31, pl.Int64), dated=dated)).item()
        name = f"{_EPOCH + timedelta(start):%Y-%m}" if dated else str(start // Period.MONTH.days + 1)
        over = bool(months) or bool((outcomes.rows[DAY_NUMBER] == stop - 1).any())
        months.append(Month(name, title, range(start, stop), over))
    return months


def _values(schema: Schema) -> str:
    return " value_missed" if schema.has(Role.AMOUNT) else ""


def _summary(scorer: Scorer, month: Month, outcomes: Outcomes, table: pl.DataFrame) -> Iterator[Block]:
    schema, rows = scorer.bundle.schema, table.tail(2).reverse().to_dicts()
    this = rows[0]

    def amount(value: float) -> str:
        return money(round(value), schema.currency)

    told = (
        f"{this['transactions']:,.0f} transactions were scored, and {this['alerts']:,.0f} raised an alert. "
    )
    if this["frauds"]:
        told += f"Of {this['frauds']:,} known frauds, {this['caught']:,} raised one ({this['recall']:.0%})."
        if schema.has(Role.AMOUNT):
            caught, missed = amount(this["value_caught"]), amount(this["value_missed"])
            told += f" Fraud worth {caught} was alerted, and {missed} was not."
    else:
        told += "No fraud is known among them so far."
    yield Paragraph(told)
    if this["undecided"]:
        yield Paragraph(
            f"Alerts that have no label yet: {this['undecided']:,}. Precision leaves them out. If all of "
            f"them prove false, it falls to {this['caught'] / this['alerts']:.0%}."
        )
    if month.days and (active := outcomes.rows[DAY_NUMBER].n_unique()) < len(month.days):
        yield Paragraph(
            f"Only {active} of its {len(month.days)} days have scored traffic.", lead="Part of a month."
        )
    if not schema.dated:
        clock = (
            "a counter for its time, so a month is 30 days of it"
            if month.days
            else "no time, so it has no months"
        )
        yield Paragraph(f"This product's data has {clock}.")

    def cells(row: dict[str, Any]) -> dict[str, str]:
        counts = {
            "Transactions scored": "transactions",
            "Alerts": "alerts",
            "False alerts": "false_alerts",
            "Known frauds": "frauds",
        }
        values = {
            "Fraud value alerted": "value_caught",
            "Fraud value missed": "value_missed",
            "Refunded to customers": "refunded",
            "Recovered": "recovered",
        }
        return {
            **{title: f"{row[name]:,.0f}" for title, name in counts.items()},
            "Frauds that raised an alert (recall)": figure(row["recall"], ".0%"),
            "Labelled alerts that were fraud (precision)": figure(row["precision"], ".0%"),
            **{title: amount(row[name]) for title, name in values.items() if schema.has(Role.AMOUNT)},
        }

    columns = list(map(cells, rows))
    header = ["Measure", *(row[GROUP] if month.days else "All" for row in rows)]
    lines = [[name, *(column[name] for column in columns)] for name in columns[0]]
    yield Table(lines, [50, *[25] * len(rows)], header, range(1, len(header)))


def _daily(outcomes: Outcomes) -> Iterator[Block]:
    days = outcomes.by_period(Period.DAY, until=outcomes.rows.select(pl.max(DAY_NUMBER)).item())
    labels = [title.rsplit(" ", 1)[0] if outcomes.schema.dated else title for title in days[GROUP]]
    yield Chart(
        "Transactions scored",
        labels,
        {"Transactions": days["transactions"].to_list()},
        bars=True,
        number_format=",.0f",
    )
    series = {"Alerts": "alerts", "Known frauds": "frauds", "Frauds caught": "caught"}
    yield Chart("Alerts and frauds", labels, {title: days[name].to_list() for title, name in series.items()})


def _causes(outcomes: Outcomes) -> Iterator[Block]:
    causes = outcomes.by_cause()
    if causes.is_empty():
        yield Paragraph("No alert was raised.")
        return
    yield from results_table(
        causes.head(_CAUSES_SHOWN), "Raised by", "alerts caught false_alerts undecided precision"
    )
    cut = (
        f" Of {causes.height} causes, the first {_CAUSES_SHOWN} are shown."
        if causes.height > _CAUSES_SHOWN
        else ""
    )
    yield Paragraph(
        f"Most false alerts first. An alert with several causes counts for each.{cut}", small=True
    )


def _casework(context: Context, outcomes: Outcomes) -> Iterator[Block]:
    with context.workspace.reading() as connection:
        rows = rows_where_in(
            connection, cases.select(), cases.c.number, outcomes.case_days()["case"].to_list()
        )
    found, policy = [Case.of(row._mapping) for row in rows], desk_policy(context)
    decided = Counter(case.outcome for case in found if case.closed)
    hours = [(c.closed_at - c.opened_at) / timedelta(hours=1) for c in found if c.closed_at and c.outcome]
    late = sum(
        any(clock.met_late for clock in clocks(case, policy))
        or any(d.at < now() for d in deadlines(case, policy))
        for case in found
    )
    yield Table(
        [
            ("Cases on these transactions", f"{len(found):,}"),
            *((f"Closed as {outcome}", f"{decided[outcome]:,}") for outcome in Outcome),
            ("Not closed yet", f"{len(found) - decided.total():,}"),
            ("Median time from opening to decision", f"{median(hours):,.1f} hours" if hours else NONE),
            ("With a customer's complaint", f"{sum(case.notice_on is not None for case in found):,}"),
            ("Complaints with a missed deadline", f"{late:,}"),
        ],
        (50, 25),
        ("As they stand today", "Figure"),
        (1,),
    )


def _models(context: Context, scorer: Scorer, month: Month, outcomes: Outcomes) -> Iterator[Block]:
    query = sa.select(alerts.c.key, alerts.c.model_version).where(
        alerts.c.product == scorer.product, alerts.c.withdrawn_at.is_(None), alerts.c.by_model
    )
    with context.workspace.reading() as connection:
        raised = rows_where_in(connection, query, alerts.c.key, outcomes.rows.filter(ALERT)[KEY].to_list())
    names = {
        entry.facts.version: masked_for_good(entry.title)
        for entry in reversed(list_models(context))
        if entry.model.product == scorer.product
    }
    used = Counter(version for _, version in raised).most_common()
    if used:
        rows = [(names.get(version, "Not in the registry"), version, f"{count:,}") for version, count in used]
        yield Table(rows, (60, 22, 18), ("Model", "Checksum", "Alerts"), (2,))
    if month.days is None:
        return
    if scorer.bundle.schema.dated:
        changes = [
            f"v{each.model_number} by {each.promoted_by} on {moment(each.promoted_at.date(), Schema(()))}"
            + (", since rolled back" if each.rolled_back_at else "")
            for each in reversed(registry.history(context.workspace, scorer.product))
            if (each.promoted_at.date() - _EPOCH).days in month.days
        ]
        yield Paragraph(f"{'; '.join(changes) or 'None'}.", lead="Promotions in this month.")
    if drifts := drift_trend(context, scorer, Period.MONTH, [month.days.start]):
        yield Paragraph(f"Drift is measured for {masked_for_good(scorer.name)}.")
        yield from drift_table({month.title: drifts[month.days.start]})
    else:
        yield Paragraph("Drift is not available: it needs 500 transactions.")


def _notes() -> Iterator[Block]:
    for note in (
        "Everything counts in the month of its transaction, with the labels known today. Frauds are often "
        "reported weeks late, so a recent month's recall is too high and its losses too low.",
        "A fraud is caught if the model, a rule or a list alerted on it, whether or not the money was then "
        "stopped. A fraud that nobody reported is in no figure. Suppressed alerts and cases opened by hand "
        "do not count as alerts.",
        "Fraud value counts settled transactions only. Refunds and recoveries are those on complaints.",
    ):
        yield Paragraph(note, small=True)
