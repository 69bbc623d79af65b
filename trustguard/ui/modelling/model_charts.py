"""Figures of how a model learnt and how it does. Each is drawn from aggregates, never from all the rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from trustguard.balancing.methods import Stage
from trustguard.data.display import clipped
from trustguard.data.score_kinds import ScoreKind
from trustguard.models.evaluation.curves import Curve
from trustguard.models.evaluation.metrics import Metrics
from trustguard.models.thresholds import Tradeoff
from trustguard.models.variants import VariantResult
from trustguard.scoring.importance import Influence
from trustguard.ui.components.theme import ACCENT, FRAUD, LEGITIMATE, NEUTRAL, chart_text, translucent

_SHARE_AXIS = {"tickformat": ".0%", "range": [-0.02, 1.03]}
_LOG_SHARE_AXIS = {"type": "log", "tickformat": ".1~p", "dtick": 1}
_LEGEND_BELOW = {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"}
_MAX_LABEL_LENGTH = 46


def loss_chart(points: Sequence[dict[str, Any]], title: str) -> go.Figure:
    figure = titled_figure(title, {"title": "Trees or epochs"}, {"title": "Log loss", "rangemode": "tozero"})
    for key, name, colour in (("loss", "Training", NEUTRAL), ("validation_loss", "Validation", ACCENT)):
        known = [point for point in points if key in point]
        x, y = [point["step"] for point in known], [point[key] for point in known]
        figure.add_scatter(x=x, y=y, name=name, line_color=colour, mode="lines+markers", marker_size=4)
    return figure


def stages_chart(stages: Sequence[Stage]) -> go.Figure:
    figure = titled_figure("Fraud rate after each stage", {"visible": False}, {"autorange": "reversed"})
    figure.add_bar(
        y=[stage.name for stage in stages],
        x=[stage.fraud_rate for stage in stages],
        text=[f"{stage.fraud_rate:.2%} of {stage.rows:,} rows" for stage in stages],
        orientation="h",
        marker_color=FRAUD,
        textposition="outside",
        width=0.5,
        hoverinfo="skip",
    )
    return figure.update_xaxes(range=[0, 1.9 * max(stage.fraud_rate for stage in stages)])


def precision_recall_chart(curve: Curve, figures: Metrics, baseline: Metrics | None) -> go.Figure:
    figure = titled_figure(
        "Precision against recall",
        {"title": "Frauds caught", **_SHARE_AXIS},
        {"title": "Alerts that are fraud", **_SHARE_AXIS},
    )
    _add_curve(figure, curve.recall, curve.precision, curve.thresholds, "vh")
    return _marked(figure, figures, baseline, lambda at: (at.recall, at.precision))


def roc_chart(curve: Curve, figures: Metrics, baseline: Metrics | None) -> go.Figure:
    """On a plain axis, every rate of false alerts that a team could afford would lie on the left edge."""
    least = 0.5 / (figures.rows - figures.frauds)
    figure = titled_figure(
        "ROC curve",
        {"title": "Legitimate rows alerted (log scale)", **_LOG_SHARE_AXIS},
        {"title": "Frauds caught", **_SHARE_AXIS},
    )
    rates = np.append(np.maximum(curve.false_alert_rate, least), 1)
    _add_curve(figure, rates, np.append(curve.recall, 1), np.append(curve.thresholds, 0), "hv")
    chance = np.geomspace(least, 1, 40)
    _add_guide(figure, chance, "Chance")
    return _marked(
        figure,
        figures,
        baseline,
        lambda at: (max(least, at.false_alerts / (at.false_alerts + at.passed)), at.recall),
    )


def confusion_chart(figures: Metrics) -> go.Figure:
    cells: list[list[tuple[float, str]]] = [
        [(figures.caught, "caught"), (figures.missed, "missed")],
        [(figures.false_alerts, "false alerts"), (figures.passed, "rightly passed")],
    ]
    figure = titled_figure("Confusion matrix", {"side": "top"}, {"autorange": "reversed"})
    figure.add_heatmap(
        x=["Alert", "No alert"],
        y=["Fraud", "Legitimate"],
        z=[[1, 0], [0, 1]],
        text=[[f"<b>{count:,.0f}</b><br>{name}" for count, name in row] for row in cells],
        texttemplate="%{text}",
        textfont={"size": 16, "color": "white"},
        colorscale=[[0, translucent(NEUTRAL, 0.95)], [1, ACCENT]],
        showscale=False,
        xgap=4,
        ygap=4,
        hoverinfo="skip",
    )
    return figure.update_layout(margin={"l": 8, "r": 8, "t": 70, "b": 8}, title_y=0.96)


def calibration_chart(bands: pl.DataFrame) -> go.Figure:
    figure = titled_figure(
        "Calibration",
        {"title": "Probability given", **_SHARE_AXIS},
        {"title": "Share that was fraud", **_SHARE_AXIS},
    )
    _add_guide(figure, np.array([0, 1]), "Perfect")
    above, below = bands["high"] - bands["observed"], bands["observed"] - bands["low"]
    return figure.add_scatter(
        x=bands["predicted"].to_list(),
        y=bands["observed"].to_list(),
        error_y={"array": above.to_list(), "arrayminus": below.to_list(), "width": 0, "thickness": 1},
        customdata=bands["rows"].to_list(),
        hovertemplate="Given %{x:.2%}, fraud %{y:.2%}<br>%{customdata:,} rows<extra></extra>",
        name="Bands, with 95% intervals",
        mode="markers",
        marker={"color": ACCENT, "size": 9},
    )


def importance_chart(features: Sequence[Influence]) -> go.Figure:
    figure = titled_figure("Importance", {"title": "Mean |SHAP|"}, _feature_axis(features))
    for name, colour, sizes in (
        ("On frauds", FRAUD, [feature.on_frauds for feature in features]),
        ("On legitimate rows", LEGITIMATE, [feature.on_legitimate for feature in features]),
    ):
        figure.add_bar(x=sizes, name=name, orientation="h", marker_color=colour, hovertemplate="%{x:.3f}")
    return figure


def beeswarm_chart(features: Sequence[Influence], scale: str) -> go.Figure:
    """Rows line up with those of the importance chart."""
    effects = np.array([feature.effects for feature in features])
    margin = 0.05 * np.ptp(effects) or 1.0
    ends = [effects.min() - margin, effects.max() + margin]
    figure = titled_figure(
        "Effect on each transaction",
        {"title": f"SHAP value ({scale})", "zeroline": True, "range": ends},
        _feature_axis(features) | {"ticklabelposition": "inside top", "tickfont_size": 10},
    )
    heights = np.array([row + _swarmed(line, np.ptp(effects)) for row, line in enumerate(effects)]).ravel()
    ranks = np.array([feature.ranks for feature in features], float).ravel()
    texts = np.array([chart_text(f"{f.label}: {value}") for f in features for value in f.values])
    # Colours of their own: blue and vermilion mean legitimate and fraud.
    low, high = "#8B6BD9", "#D9A21B"
    for kept, colour in ((np.isnan(ranks), NEUTRAL), (~np.isnan(ranks), ranks[~np.isnan(ranks)])):
        figure.add_scatter(
            x=effects.ravel()[kept],
            y=heights[kept].round(3),
            text=texts[kept],
            mode="markers",
            marker={"size": 4, "opacity": 0.75, "color": colour, "colorscale": [low, high]},
            hovertemplate="%{text}<br>SHAP %{x:+.3f}<extra></extra>",
            showlegend=False,
        )
    for name, colour in (("Low value", low), ("High value", high), ("Category or none", NEUTRAL)):
        figure.add_scatter(x=[None], y=[None], name=name, mode="markers", marker_color=colour)
    return figure


def tradeoff_chart(tradeoff: Tradeoff, chosen: float, kind: ScoreKind) -> go.Figure:
    scale = _SHARE_AXIS if kind is ScoreKind.PROBABILITY else {"range": [0, 1]}
    figure = titled_figure("What each threshold gives", {"title": "Threshold", **scale}, _SHARE_AXIS)
    shown = (tradeoff.thresholds > 0) & (tradeoff.alerts > 0)
    lines = [
        ("Frauds caught", tradeoff.recall[shown], FRAUD, "solid"),
        ("Alerts that are fraud", tradeoff.caught[shown] / tradeoff.alerts[shown], ACCENT, "solid"),
    ]
    if (value := tradeoff.value_caught) is not None and value[-1]:
        lines.append(("Fraud value caught", value[shown] / value[-1], FRAUD, "dot"))
    for name, shares, colour, dash in lines:
        line = {"color": colour, "dash": dash}
        figure.add_scatter(x=tradeoff.thresholds[shown], y=shares, name=name, line=line, yhoverformat=".1%")
    return figure.add_vline(chosen, line={"color": NEUTRAL, "width": 2}).update_layout(hovermode="x unified")


def gains_chart(outcomes: Sequence[VariantResult]) -> go.Figure:
    figure = titled_figure(
        "Change in AP, with its 95% paired interval",
        {"zeroline": True, "zerolinewidth": 2, "zerolinecolor": NEUTRAL, "tickformat": ".4~f"},
        {"autorange": "reversed"},
    )
    for name, colour, gains in (
        ("Validation rows", ACCENT, [outcome.validation_gain for outcome in outcomes]),
        ("Test rows", NEUTRAL, [outcome.test_gain for outcome in outcomes]),
    ):
        above, below = [g.interval[1] - g.ap for g in gains], [g.ap - g.interval[0] for g in gains]
        figure.add_scatter(
            x=[gain.ap for gain in gains],
            y=[outcome.name for outcome in outcomes],
            error_x={"array": above, "arrayminus": below, "width": 0},
            name=name,
            mode="markers",
            orientation="h",
            marker={"color": colour, "size": 8},
        )
    return figure.update_layout(scattermode="group", scattergap=0.5)


def titled_figure(title: str, x: dict[str, Any], y: dict[str, Any]) -> go.Figure:
    heading = {"text": chart_text(title), "font_size": 15}
    return go.Figure().update_layout(title=heading, xaxis=x, yaxis=y, legend=_LEGEND_BELOW)


def _add_curve(figure: go.Figure, x: np.ndarray, y: np.ndarray, thresholds: np.ndarray, steps: str) -> None:
    figure.add_scatter(
        x=x,
        y=y,
        customdata=thresholds,
        mode="lines",
        line={"color": ACCENT, "shape": steps},
        hovertemplate="From %{customdata:.2%}: %{x:.2%}, %{y:.1%}<extra></extra>",
        showlegend=False,
    )


def _add_guide(figure: go.Figure, diagonal: np.ndarray, name: str) -> None:
    line = {"color": NEUTRAL, "dash": "dot", "width": 1}
    figure.add_scatter(x=diagonal, y=diagonal, name=name, mode="lines", line=line, hoverinfo="skip")


def _marked(
    figure: go.Figure,
    figures: Metrics,
    baseline: Metrics | None,
    place: Callable[[Metrics], tuple[float, float]],
) -> go.Figure:
    for name, at, colour, symbol in (
        ("Threshold", figures, ACCENT, "circle"),
        ("One rule", baseline, NEUTRAL, "diamond"),
    ):
        if at:
            x, y = place(at)
            marker = {"color": colour, "size": 11, "symbol": symbol}
            figure.add_scatter(x=[x], y=[y], name=name, mode="markers", marker=marker)
    return figure


def _feature_axis(features: Sequence[Influence]) -> dict[str, Any]:
    labels = [clipped(feature.label, _MAX_LABEL_LENGTH) for feature in features]
    return {
        "tickvals": list(range(len(features))),
        "ticktext": [chart_text(label) for label in labels],
        "range": [len(features) - 0.5, -0.5],
        "zeroline": False,
    }


def _swarmed(effects: np.ndarray, span: float) -> np.ndarray:
    """Vertical offsets that spread points as widely as they are crowded."""
    _, place, crowd = np.unique((80 * effects / (span or 1)).round(), return_inverse=True, return_counts=True)
    return np.random.default_rng(0).uniform(-0.4, 0.4, len(effects)) * np.sqrt(crowd[place] / crowd.max())
