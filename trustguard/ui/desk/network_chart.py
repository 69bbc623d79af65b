"""A network as a chart in which money runs from left to right."""

from collections import defaultdict
from statistics import fmean

import networkx as nx
import plotly.graph_objects as go

from trustguard.data.display import money
from trustguard.desk.rings.network import Link, Network, Node, Part
from trustguard.features.entity_names import kind_title
from trustguard.ui.components.theme import ACCENT, FRAUD, LEGITIMATE, NEUTRAL, chart_text, translucent
from trustguard.ui.desk.common import counted
from trustguard.ui.desk.timeline_chart import IN_CASE

Point = tuple[float, float]
SHARED = "#8B6BD9"
_LOOKS = {
    # The legend's words, the colour and the symbol.
    Part.SUBJECT: ("Looked at", ACCENT, "square"),
    Part.MEMBER: ("In the ring", FRAUD, "circle"),
    Part.OUTSIDE_MEMBER: ("In the ring, not our account", FRAUD, "circle-open-dot"),
    Part.PAYER: ("Paid into the ring", LEGITIMATE, "circle"),
    Part.PARTY: ("Other party", NEUTRAL, "circle"),
    Part.TIE: ("Shared device or contact", SHARED, "diamond"),
}
_AMOUNTS_SHOWN, _LABEL_LENGTH = 12, 14


def network_chart(network: Network, currency: str | None) -> go.Figure:
    """A node's `customdata` is its position in `network.nodes`."""
    places, figure = _places(network), go.Figure()
    x, y = (
        [end for use in network.uses for end in (*(places[n][axis] for n in use), None)] for axis in (0, 1)
    )
    line = {"color": translucent(SHARED, 0.7), "width": 1.2, "dash": "dot"}
    figure.add_scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip", showlegend=False)
    _add_links(figure, network, places, currency)
    for part, (name, colour, symbol) in _LOOKS.items():
        nodes = {position: node for position, node in enumerate(network.nodes) if node.part is part}
        figure.add_scatter(
            x=[places[node.number][0] for node in nodes.values()],
            y=[places[node.number][1] for node in nodes.values()],
            customdata=list(nodes),
            name=name,
            mode="markers+text",
            marker={
                "color": colour,
                "symbol": symbol,
                "size": 20 if part is Part.SUBJECT else 15,
                "line": {"color": FRAUD, "width": [3 if node.frauds else 0 for node in nodes.values()]}
                if part is Part.PARTY
                else {},
            },
            text=[chart_text(_short(node.name.label)) for node in nodes.values()],
            textposition="bottom center",
            textfont_size=11,
            hovertext=[_about(node) for node in nodes.values()],
            hoverinfo="text",
            cliponaxis=False,
        )
    hidden = {"visible": False, "fixedrange": True}
    return figure.update_layout(
        xaxis=hidden | {"range": [-0.07, 1.07]},
        yaxis=hidden,
        legend={"orientation": "h", "y": -0.02, "yanchor": "top", "x": 0},
        hovermode="closest",
        dragmode=False,
    )


def _add_links(figure: go.Figure, network: Network, places: dict[int, Point], currency: str | None) -> None:
    """An arrow for each pair, as thick as its money. The largest, and the case's own, show their amount."""
    links = sorted(network.links, key=lambda link: (link.in_case, link.amount), reverse=True)
    largest = max((link.amount for link in links), default=0) or 1
    labels = {node.number: node.name.label for node in network.nodes}
    named: set[str] = set()
    arrows: list[tuple[float, float, str]] = []
    for rank, link in reversed(list(enumerate(links))):
        name, colour = _kind(link)
        (x0, y0), (x1, y1) = places[link.payer], places[link.payee]
        # Arrows stand at different distances along their lines, so that crossing ones stay apart.
        along = 0.56 + 0.07 * (rank % 4)
        words = f"{labels[link.payer]} paid {labels[link.payee]}", _total(link, currency)
        x, y = x0 + along * (x1 - x0), y0 + along * (y1 - y0)
        arrows.append((x, y, "<br>".join(map(chart_text, words))))
        figure.add_scatter(
            x=[x0, x, x1],
            y=[y0, y, y1],
            name=name,
            legendgroup=name,
            showlegend=name not in named,
            legendrank=2000,
            mode="lines+markers+text",
            line={"color": colour, "width": 1 + 3 * (link.amount / largest) ** 0.5},
            marker={
                "symbol": "arrow",
                "angleref": "previous",
                "size": [0, 12, 0],
                "color": colour,
                "opacity": 1,
                "line_width": 0,
            },
            text=["", _compact(link.amount) if rank < _AMOUNTS_SHOWN else "", ""],
            textposition="top center",
            textfont_size=10,
            hoverinfo="skip",
        )
        named.add(name)
    # The lines take no pointer, since their ends would take the clicks that are meant for the nodes.
    xs, ys, texts = ([arrow[part] for arrow in arrows] for part in range(3))
    figure.add_scatter(
        x=xs, y=ys, hovertext=texts, hoverinfo="text", mode="markers", opacity=0, showlegend=False
    )


def _places(network: Network) -> dict[int, Point]:
    """A column for each step that the money takes, and the shared devices in a row below."""
    flow = nx.DiGraph()
    flow.add_nodes_from(node.number for node in network.nodes if node.part is not Part.TIE)
    for link in sorted(network.links, key=lambda link: (link.in_case, link.amount), reverse=True):
        if not nx.has_path(flow, link.payee, link.payer):  # The smaller flow of a circle runs backwards.
            flow.add_edge(link.payer, link.payee)
    steps = {node: step for step, nodes in enumerate(nx.topological_generations(flow)) for node in nodes}
    for node in reversed(list(nx.topological_sort(flow))):
        if not flow.in_degree(node) and flow.out_degree(node):  # A payer stands just before its payee.
            steps[node] = min(steps[payee] for payee in flow[node]) - 1
    columns: dict[int, list[int]] = defaultdict(list)
    for node in flow:
        columns[steps[node]].append(node)
    heights: dict[int, float] = {}
    for _ in range(4):  # Each node moves towards its neighbours, which undoes most crossings.
        for step, column in sorted(columns.items()):
            near = {
                n: [heights[o] for o in nx.all_neighbors(flow, n) if o in heights] or [0.5] for n in column
            }
            column.sort(key=lambda node: fmean(near[node]))
            offset = 0.5 + (0.15 if step % 2 else -0.15)
            heights |= {node: (rank + offset) / len(column) for rank, node in enumerate(column)}
    last = max(columns, default=0)
    places = {node: (steps[node] / last if last else 0.5, 1 - heights[node]) for node in flow}
    ties = [node.number for node in network.nodes if node.part is Part.TIE]
    ties.sort(key=lambda tie: fmean([places[user][0] for user, used in network.uses if used == tie] or [0.5]))
    return places | {tie: ((rank + 0.6) / (len(ties) + 0.3), -0.1) for rank, tie in enumerate(ties)}


def _kind(link: Link) -> tuple[str, str]:
    if link.in_case:
        return "This case", IN_CASE
    return (
        ("With known fraud", translucent(FRAUD, 0.7))
        if link.frauds
        else ("Payments", translucent(NEUTRAL, 0.6))
    )


def _total(link: Link, currency: str | None) -> str:
    frauds = f", {counted(link.frauds, 'known fraud')}" if link.frauds else ""
    return f"{money(round(link.amount, 2), currency)} in {counted(link.payments, 'payment')}{frauds}"


def _about(node: Node) -> str:
    lines = [f"{kind_title(node.name.kind)} {node.name.label}"]
    if node.frauds:
        lines.append(counted(node.frauds, "known fraud"))
    return "<br>".join([*map(chart_text, lines), "Click to open its profile"])


def _short(label: str) -> str:
    """Account numbers differ at their end, and names at their start.

    >>> _short("PK36SCBL0000001123456702"), _short("Karachi Electric Supply")
    ('PK36…23456702', 'Karachi Elect…')
    """
    if len(label) <= _LABEL_LENGTH:
        return label
    return f"{label[:4]}…{label[-8:]}" if label[-1].isdigit() else f"{label[: _LABEL_LENGTH - 1]}…"


def _compact(amount: float) -> str:
    """
    >>> [_compact(amount) for amount in (950, 48_500, 999_900, 5_003_000)]
    ['950', '48.5k', '1M', '5M']
    """
    rounded = float(f"{amount:.3g}")
    size, suffix = next(
        (each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= each[0]), (1, "")
    )
    return f"{rounded / size:g}{suffix}"
