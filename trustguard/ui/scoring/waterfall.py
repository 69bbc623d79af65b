"""The SHAP waterfall: from the model's average output, fact by fact, to this transaction's."""

from itertools import accumulate

import plotly.graph_objects as go

from trustguard.data.display import clipped
from trustguard.scoring.results import Contribution, Explanation
from trustguard.ui.components.theme import FRAUD, LEGITIMATE, NEUTRAL, chart_text

LABEL_LENGTH = 46
VALUE_LENGTH = 24


def waterfall(explanation: Explanation, *, bars: int = 10) -> go.Figure:
    """The largest effects, and one bar for all the rest, so that the bars always add up to the output."""
    named = explanation.contributions
    if len(named) > bars:
        named = named[: bars - 1]
    steps = [(_label(part), part.shap, part.sentence) for part in named]
    if rest := explanation.contributions[len(named) :]:
        steps.append((f"{len(rest)} other facts", sum(part.shap for part in rest), "each too small to draw"))
    labels, effects, sentences = zip(*steps, strict=True)

    edges = list(accumulate(effects, initial=explanation.base))
    span = max(edges) - min(edges) or 1.0
    digits = 2 if span > 0.5 else 3
    bar = go.Waterfall(
        orientation="h",
        base=explanation.base,
        x=effects,
        y=list(range(len(steps))),
        text=[_signed(effect, digits) for effect in effects],
        textposition="outside",
        cliponaxis=False,
        hovertext=[chart_text(sentence) for sentence in sentences],
        hovertemplate="%{hovertext}<extra></extra>",
        increasing={"marker": {"color": FRAUD}},
        decreasing={"marker": {"color": LEGITIMATE}},
        connector={"line": {"color": NEUTRAL, "width": 1}},
    )
    layout = {
        "margin": {"l": 8, "r": 8, "t": 0, "b": 8},
        "xaxis": {
            "title": {
                "text": f"← safer  ·  SHAP, in {explanation.scale}  ·  riskier →",
                "font": {"size": 12},
                "standoff": 6,
            },
            "range": [min(edges) - 0.16 * span, max(edges) + 0.16 * span],
            "zeroline": False,
            "fixedrange": True,
        },
        "yaxis": {
            "tickvals": bar.y,
            "ticktext": labels,
            "range": [len(steps) + 0.3, -1.3],
            "tickfont": {"size": 13},
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        },
        "annotations": [
            _mark(f"Average {explanation.base:.{digits}f}", explanation.base, -0.9),
            _mark(f"<b>This one {explanation.output:.{digits}f}</b>", explanation.output, len(steps) - 0.1),
        ],
    }
    return go.Figure(bar, layout)


def _label(part: Contribution) -> str:
    name, value = clipped(part.label, LABEL_LENGTH), clipped(part.shown, VALUE_LENGTH)
    return f"{chart_text(name)}  <b>{chart_text(value)}</b> "


def _signed(effect: float, digits: int) -> str:
    return f"{effect:+.{digits}f}".replace("-", "−")


def _mark(text: str, x: float, y: float) -> dict[str, object]:
    return {"text": text.replace("-", "−"), "x": x, "y": y, "showarrow": False, "font": {"size": 12}}
