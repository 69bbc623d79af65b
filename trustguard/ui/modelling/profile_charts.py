"""The figures of a dataset's profile."""

from datetime import datetime, timedelta

import plotly.graph_objects as go
import polars as pl
from plotly.subplots import make_subplots

from trustguard.data.display import column_label, readable
from trustguard.data.profiling.distributions import Distribution
from trustguard.data.profiling.profile import Profile
from trustguard.data.schema import Schema
from trustguard.ui.components.theme import FRAUD, LEGITIMATE, NEUTRAL, chart_text, translucent

_COLOURS = {"fraud": FRAUD, "legitimate": LEGITIMATE, "unlabelled": NEUTRAL}


def as_date(seconds: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=seconds)


def column_labels(schema: Schema) -> dict[str, str]:
    return {column.name: column_label(column) for column in schema.columns}


def volume_chart(profile: Profile, periods: pl.DataFrame, schema: Schema) -> go.Figure:
    """Frauds get an axis of their own, or they would be invisible beside the rest."""
    dated, labelled = schema.dated, profile.balance.frauds > 0
    times = [as_date(start) if dated else start / 86_400 + 1 for start in periods["group"]]
    figure = make_subplots(1 + labelled, 1, shared_xaxes=True, vertical_spacing=0.08)
    series = [("Transactions", "rows", LEGITIMATE), ("Frauds", "frauds", FRAUD)][: 1 + labelled]
    for row, (name, column, colour) in enumerate(series, 1):
        bars = go.Bar(
            x=times, y=periods[column].to_list(), name=name, marker_color=colour, hovertemplate="%{y:,}"
        )
        figure.add_trace(bars, row, 1)
    if not dated:
        figure.update_xaxes(tickprefix="day ", hoverformat=".4~g")
    return figure.update_layout(title=f"Volume per {profile.period}", hovermode="x unified", bargap=0.12)


def rate_chart(groups: pl.DataFrame, title: str, *, labelled: bool, across: bool = False) -> go.Figure:
    """The fraud rate of each group, or its number of rows where there are no frauds to show."""
    measured = "rate" if labelled else "rows"
    groups = groups.sort(measured, descending=True, nulls_last=True) if across else groups
    names = [chart_text(readable(group)) if isinstance(group, str) else group for group in groups["group"]]
    values = groups[measured].to_list()
    told = [
        f"{rate or 0:.2%} fraud: {frauds:,} in {rows:,} rows" if labelled else f"{rows:,} rows"
        for _, rows, frauds, rate in groups.rows()
    ]
    places = {"x": values, "y": names, "orientation": "h"} if across else {"x": names, "y": values}
    bars = go.Bar(**places, hovertext=told, hoverinfo="y+text" if across else "x+text")
    figure = go.Figure(bars.update(marker_color=FRAUD if labelled else LEGITIMATE))
    measure = {"tickformat": ".2~%" if labelled else "~s"}
    if across:
        figure.update_layout(xaxis=measure, yaxis={"type": "category", "autorange": "reversed", "dtick": 1})
    else:
        figure.update_layout(yaxis=measure, xaxis_type="category" if isinstance(names[0], str) else "linear")
    return figure.update_layout(title=f"{'Fraud rate' if labelled else 'Transactions'} by {title}")


def distribution_chart(
    distribution: Distribution, title: str, colours: dict[str, str] = _COLOURS
) -> go.Figure:
    """Each class adds up to 100%, so that the rare one can be seen."""
    figure = go.Figure()
    for name, shares in reversed(distribution.shares.items()):
        look = {"name": name.capitalize(), "hovertemplate": "%{y:.1%}"}
        colour = colours[name]
        if distribution.binned:
            steps = {
                "line": {"shape": "hv", "color": colour},
                "fill": "tozeroy",
                "fillcolor": translucent(colour, 0.25),
            }
            figure.add_scatter(x=distribution.bins, y=[*shares, shares[-1]], mode="lines", **steps, **look)
        else:
            values = [chart_text(readable(str(value))) for value in distribution.bins]
            figure.add_bar(x=values, y=shares, marker_color=colour, **look)
    scale = "log" if distribution.logarithmic else "linear" if distribution.binned else "category"
    figure.update_xaxes(type=scale, title=chart_text(title), hoverformat=",.3~r")
    if distribution.logarithmic:
        figure.update_xaxes(dtick=1, tickformat="~s")
    figure.update_yaxes(title="Share of the class", tickformat=".0%")
    return figure.update_layout(hovermode="x unified", showlegend=True)


def correlation_chart(matrix: pl.DataFrame, schema: Schema) -> go.Figure:
    labels = column_labels(schema)
    names = [chart_text(labels[name]) for name in matrix.columns]
    cells = go.Heatmap(
        z=[[round(value, 2) + 0 for value in row] for row in matrix.rows()],
        x=names,
        y=names,
        zmin=-1,
        zmax=1,
        colorscale=[
            [0, translucent(LEGITIMATE, 0.45)],
            [0.499, translucent(LEGITIMATE, 0.05)],
            [0.5, translucent(FRAUD, 0.05)],
            [1, translucent(FRAUD, 0.45)],
        ],
        textfont={"color": NEUTRAL, "weight": 700},
        texttemplate="%{z:.2f}",
        hovertemplate="%{y} and %{x}: %{z:.2f}<extra></extra>",
        showscale=False,
        xgap=2,
        ygap=2,
    )
    axis = {"type": "category", "dtick": 1, "showgrid": False}
    return go.Figure(cells).update_layout(
        title="Correlations", xaxis=axis, yaxis=axis | {"autorange": "reversed"}
    )
