"""The Monitoring page's trends: traffic, alerts, precision, losses, drift, and each rule's false alerts."""

import plotly.graph_objects as go
import polars as pl
import streamlit as st

from trustguard.data.display import clipped
from trustguard.data.schema import Role, Schema
from trustguard.desk.drift import DRIFTED, MIN_ROWS, Drift
from trustguard.desk.results import GROUP, START, Period, categories_of
from trustguard.services.context import Context
from trustguard.services.desk.monitoring import drift_trend, outcomes_of, trend
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.address import choose_subject
from trustguard.ui.components.results import choose_results, show_results
from trustguard.ui.components.theme import ACCENT, FRAUD, LEGITIMATE, NEUTRAL, chart_text, show_chart
from trustguard.ui.modelling.model_charts import titled_figure

MAX_CAUSES = 6
_HEIGHT = 250
_LATE_LABELS = "Frauds are counted on the day of the transaction, so recent figures rise as labels arrive."
_NOTHING = "No traffic has been scored yet. Score a file on the Batch page."


def show_trends(context: Context, scorer: Scorer) -> None:
    schema = scorer.bundle.schema
    period, outcomes = _choose_period(schema), outcomes_of(context, scorer)
    table = trend(context, scorer, outcomes, period)
    if table.is_empty():
        st.info(_NOTHING)
        return
    if not schema.has(Role.TIME):
        show_results(table, "Period")
        st.caption("This data has no time column, so it has totals and no trend.")
        return
    alerts = {
        "caught": ("Fraud", FRAUD),
        "false_alerts": ("False", LEGITIMATE),
        "undecided": ("No label", NEUTRAL),
    }
    figures = [
        _bars(table, "Transactions", {"transactions": ("Transactions", ACCENT)}),
        _bars(table, "Alerts", alerts),
        _rates(table),
    ]
    if schema.has(Role.AMOUNT):
        figures.append(_losses(table, schema.currency))
    places = [*st.columns(2), *st.columns(2)]
    for number, (place, figure) in enumerate(zip(places, figures, strict=False)):
        with place:
            show_chart(figure, key=f"trend_{number}", height=_HEIGHT)
    st.caption(f"{_LATE_LABELS} Precision leaves out the alerts that have no label.")
    with st.spinner("Measuring drift in each period"):
        drifts = drift_trend(context, scorer, period, table[START].to_list())
    if drifts:
        show_chart(_drift(table, drifts), key="trend_drift", height=_HEIGHT)
    else:
        st.caption(f"A trend of drift needs {MIN_ROWS} transactions in a {period}.")


def show_causes(context: Context, scorer: Scorer) -> None:
    period, outcomes = _choose_period(scorer.bundle.schema), outcomes_of(context, scorer)
    table = trend(context, scorer, outcomes, period)
    if table[START].count():
        outcomes = outcomes.between(table[START][0], table[START][-1] + period.days + 1)
    causes = outcomes.by_cause()
    if causes.is_empty():
        st.info("No alert has been filed in these periods.")
        return
    each, figure = outcomes.by_cause(period), _over(table, "False alerts")
    for cause in causes[GROUP].head(MAX_CAUSES):
        own = table.select(START).join(
            each.filter(pl.col(GROUP) == cause), START, "left", nulls_equal=True, maintain_order="left"
        )
        name, counts = chart_text(clipped(cause, 32)), own["false_alerts"].fill_null(0)
        figure.add_scatter(x=table[GROUP], y=counts, name=name, mode="lines+markers", showlegend=True)
    if causes["false_alerts"].sum():
        show_chart(figure, key="causes", height=_HEIGHT + 30)
    else:
        st.caption("No alert is known to be false yet. Cases closed as legitimate will show here.")
    named = causes.with_columns(pl.Series(GROUP, [clipped(cause, 80) for cause in causes[GROUP]]))
    show_results(named, "Raised by", without=("transactions", "frauds", "recall", "value_missed", "small"))
    st.caption(f"{table[GROUP][0]} to {table[GROUP][-1]}. An alert with several causes counts for each.")


def show_live_results(context: Context, scorer: Scorer) -> None:
    schema = scorer.bundle.schema
    choose_results(
        "by",
        categories_of(schema, stored=True),
        lambda *names: outcomes_of(context, scorer, *names),
        timed=schema.has(Role.TIME),
    )
    st.caption(
        "All the product's scored traffic, with the alerts of whichever model was live, and of rules and "
        f"lists. {_LATE_LABELS}"
    )


def _choose_period(schema: Schema) -> Period:
    if not schema.has(Role.TIME):
        return Period.MONTH
    titles = {period.value: f"By {period}" for period in Period}
    look = {"widget": st.segmented_control, "required": True, "label_visibility": "collapsed"}
    return Period(choose_subject("period", "Period", titles, default=Period.DAY.value, **look))  # type: ignore[arg-type]


def _over(table: pl.DataFrame, title: str, **y_axis: object) -> go.Figure:
    """Every chart spans the same periods, whichever of them it has figures for."""
    ticks = table[GROUP].gather_every(-(-table.height // 5)).to_list()
    x_axis = {
        "type": "category",
        "categoryarray": table[GROUP].to_list(),
        "range": [-0.5, table.height - 0.5],
        "tickvals": ticks,
        "ticktext": [tick.removeprefix("Week of ") for tick in ticks],
    }
    return titled_figure(title, x_axis, {"rangemode": "tozero", **y_axis})


def _bars(table: pl.DataFrame, title: str, series: dict[str, tuple[str, str]]) -> go.Figure:
    figure = _over(table, title).update_layout(barmode="stack", legend_traceorder="normal")
    for column, (name, colour) in series.items():
        figure.add_bar(x=table[GROUP], y=table[column], name=name, marker_color=colour)
    return figure


def _rates(table: pl.DataFrame) -> go.Figure:
    figure = _over(table, "Precision and recall", tickformat=".0%", range=[0, 1.05])
    for column, colour in (("precision", ACCENT), ("recall", NEUTRAL)):
        figure.add_scatter(
            x=table[GROUP], y=table[column], name=column.capitalize(), mode="lines+markers", line_color=colour
        )
    return figure


def _losses(table: pl.DataFrame, currency: str | None) -> go.Figure:
    title = f"Fraud value ({chart_text(currency)})" if currency else "Fraud value"
    figure = _bars(table, title, {"value_caught": ("Caught", ACCENT), "value_missed": ("Missed", FRAUD)})
    for column, colour in (("refunded", NEUTRAL), ("recovered", LEGITIMATE)):
        if (paid := table.filter(pl.col(column) > 0)).height:
            marker = {"color": colour, "symbol": "diamond", "size": 9}
            figure.add_scatter(
                x=paid[GROUP], y=paid[column], name=column.capitalize(), mode="markers", marker=marker
            )
    return figure


def _drift(table: pl.DataFrame, drifts: dict[int, Drift]) -> go.Figure:
    figure = _over(table, "Drift since calibration (stability index)")
    found = [drifts.get(start) for start in table[START]]
    for name, colour, shifts in (
        ("Score", ACCENT, [drift and drift.scores for drift in found]),
        ("Most shifted steady feature", NEUTRAL, [drift and drift.most_shifted for drift in found]),
    ):
        figure.add_scatter(
            x=table[GROUP],
            y=[shift and shift.index for shift in shifts],
            text=[shift and chart_text(shift.label) for shift in shifts],
            name=name,
            mode="lines+markers",
            line_color=colour,
            hovertemplate="%{text}: %{y:.2f}<extra></extra>",
        )
    return figure.add_hline(DRIFTED, line={"color": FRAUD, "dash": "dot", "width": 1})
