"""A case's pictures: the account's payments against its norm, and the parties around it."""

import math
from typing import Any

import plotly.graph_objects as go
import polars as pl

from trustguard.data.display import clipped, money
from trustguard.data.events import Status
from trustguard.data.masking import masked
from trustguard.data.schema import Schema
from trustguard.desk.case_context import PAYEE_MARK, AccountTimeline, Link, Party, PartyGraph
from trustguard.features.history import DAY
from trustguard.ui.components.theme import ACCENT, FRAUD, LEGITIMATE, NEUTRAL, chart_text, translucent
from trustguard.ui.desk.common import counted

Point = tuple[float, float]
IN_CASE = "#B9860B"
_BELOW = {"orientation": "h", "y": -0.02, "yanchor": "top", "x": 0}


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


def network_chart(network: PartyGraph, schema: Schema) -> go.Figure:
    places, figure = _places(network.parties), go.Figure()
    for name, colour, width in (
        ("Payments", translucent(NEUTRAL, 0.5), 1),
        ("Fraud", FRAUD, 2),
        ("This case", IN_CASE, 3),
    ):
        links = [link for link in network.links if _kind(link) == name]
        x, y = (
            [end for link in links for end in (places[link.payer][axis], places[link.payee][axis], None)]
            for axis in (0, 1)
        )
        figure.add_scatter(
            x=x, y=y, name=name, mode="lines", line={"color": colour, "width": width}, hoverinfo="skip"
        )
    centre, *others = network.parties
    groups = {
        "The account": ([centre], ACCENT, "square"),
        "Party": ([party for party in others if not party.frauds], NEUTRAL, "circle"),
        "Has a known fraud": ([party for party in others if party.frauds], FRAUD, "x"),
    }
    for name, (parties, colour, symbol) in groups.items():
        figure.add_scatter(
            x=[places[party.name][0] for party in parties],
            y=[places[party.name][1] for party in parties],
            name=name,
            mode="markers+text",
            marker={
                "color": colour,
                "symbol": symbol,
                "size": [(18, 14, 9)[party.hop] for party in parties],
                "opacity": 1,
            },
            text=[chart_text(clipped(_name(party.name), 16)) if party.hop == 1 else "" for party in parties],
            textposition=[
                "top center" if places[party.name][1] >= 0 else "bottom center" for party in parties
            ],
            textfont_size=10,
            hovertext=[_about(party, network.links, schema) for party in parties],
            hoverinfo="text",
            showlegend=name != "Party",
        )
    hidden = {"visible": False, "range": [-2.2, 2.2]}
    return figure.update_layout(xaxis=hidden, yaxis=hidden, legend=_BELOW)


def _event_words(row: dict[str, Any], schema: Schema) -> str:
    words = [money(row["amount"], schema.currency), "received" if row["incoming"] else "paid"]
    if row["party"]:
        words += ["from" if row["incoming"] else "to", _name(row["party"])]
    if row["status"] != Status.SETTLED:
        words.append(f"({Status(row['status']).name.lower()})")
    return chart_text(" ".join(words))


def _places(parties: list[Party]) -> dict[str, Point]:
    """Two rings. Each party of the outer one stands behind the one that it was reached from."""
    near = [party.name for party in parties if party.hop == 1]
    sector, places = 2 * math.pi / max(len(near), 1), {parties[0].name: (0.0, 0.0)}
    for turn, name in enumerate(near):
        angle = (turn + 0.25) * sector
        places[name] = 1.2 * math.cos(angle), 1.2 * math.sin(angle)
        further = [party.name for party in parties if party.reached_from == name and party.hop == 2]
        for rank, other in enumerate(further):
            outer = angle + min(sector, 1.2) * 0.8 * ((rank + 0.5) / len(further) - 0.5)
            places[other] = 2 * math.cos(outer), 2 * math.sin(outer)
    return places


def _kind(link: Link) -> str:
    return "This case" if link.in_case else "Fraud" if link.frauds else "Payments"


def _about(party: Party, links: list[Link], schema: Schema) -> str:
    lines = [_name(party.name), counted(party.frauds, "known fraud")]
    lines += [
        f"{_name(link.payer)} to {_name(link.payee)}: {counted(link.payments, 'payment')}, "
        f"{money(link.amount, schema.currency)}"
        for link in links
        if {link.payer, link.payee} == {party.name, party.reached_from}
    ]
    return "<br>".join(map(chart_text, lines))


def _name(party: str) -> str:
    return masked(party.removesuffix(PAYEE_MARK))
