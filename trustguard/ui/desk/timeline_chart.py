"""An account's payments against its norm, as a chart."""

from typing import Any

import plotly.graph_objects as go
import polars as pl

from trustguard.data.display import money
from trustguard.data.events import Status
from trustguard.data.masking import masked
from trustguard.data.schema import Schema
from trustguard.desk.timeline import AccountTimeline
from trustguard.features.history import DAY
from trustguard.ui.components.theme import FRAUD, LEGITIMATE, NEUTRAL, chart_text, translucent

IN_CASE = "#B9860B"


def timeline_chart(timeline: AccountTimeline, schema: Schema) -> go.Figure:
    rows, dated, figure = timeline.rows, schema.dated, go.Figure()
    ordinary = ~pl.col("in_case") & ~pl.col("fraud")
    settled, declined, reversal = (ordinary & (pl.col("status") == status.value) for status in Status)
    kinds = {
        "Paid": (settled & ~pl.col("incoming"), LEGITIMATE, "circle", 7),
        "Received": (settled & pl.col("incoming"), NEUTRAL, "circle-open", 7),
        "Declined": (declined, NEUTRAL, "square-open", 7),
        "Reversed": (reversal, NEUTRAL, "triangle-left-open", 9),
        "Known fraud": (pl.col("fraud"), FRAUD, "x", 9),
        "This case": (pl.col("in_case"), IN_CASE, "diamond", 12),
    }
    for name, (condition, colour, symbol, size) in kinds.items():
        part = rows.filter(condition)
        times = part["time"] if dated else part["time"] * schema.seconds_per_tick / DAY + 1
        figure.add_scatter(
            x=times.to_list(),
            y=part["amount"].to_list(),
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": size},
            text=[_event_words(row, schema) for row in part.to_dicts()],
            hoverinfo="text+x",
        )
    if norm := timeline.norm:
        figure.add_hrect(
            norm.low, norm.high, fillcolor=translucent(LEGITIMATE, 0.12), line_width=0, layer="below"
        )
        figure.add_hline(norm.median, line={"color": LEGITIMATE, "dash": "dot", "width": 1})
    return figure.update_layout(
        xaxis={"tickprefix": "" if dated else "day "}, yaxis={"rangemode": "tozero"}, showlegend=True
    )


def _event_words(row: dict[str, Any], schema: Schema) -> str:
    words = [money(row["amount"], schema.currency), "received" if row["incoming"] else "paid"]
    if row["party"]:
        words += ["from" if row["incoming"] else "to", masked(row["party"])]
    if row["status"] != Status.SETTLED:
        words.append(f"({Status(row['status']).name.lower()})")
    return chart_text(" ".join(words))
