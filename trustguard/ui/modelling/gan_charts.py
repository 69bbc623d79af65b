"""The figures of a GAN run. Axes are fixed from the start, so that what moves is the generator."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from trustguard.balancing.gan.fidelity import COPYING_BELOW, Fidelity
from trustguard.balancing.gan.training import Frame, RunInfo
from trustguard.models.evaluation.gan_verdict import GanVerdict
from trustguard.services.modelling.gan import TrainingHistory
from trustguard.ui.components.theme import ACCENT, FRAUD, NEUTRAL, chart_text, translucent
from trustguard.ui.modelling.model_charts import titled_figure

COLOURS = {"real": FRAUD, "generated": ACCENT}
_MAX_FEATURES = 10
_PLAYED_FRAMES = 50
_LEGEND_ABOVE = {"x": 1, "xanchor": "right", "y": 1, "yref": "paper"}
_MEASURES = {
    "detection": ("Detection AUC", 0.5, "ideal"),
    "mean_ks": ("Mean KS", 0, ""),
    "correlation_error": ("Correlation error", 0, ""),
    "distance": ("Distance to training rows", COPYING_BELOW, "copying below"),
}


def scatter_chart(run_info: RunInfo, frame: Frame) -> go.Figure:
    real = np.array(run_info.real)
    margin = 0.15 * np.ptp(real, axis=0) + 0.1
    axes = [
        {"title": f"Principal component {place + 1}", "range": ends, "zeroline": False, "fixedrange": True}
        for place, ends in enumerate(zip(real.min(axis=0) - margin, real.max(axis=0) + margin, strict=True))
    ]
    figure = titled_figure(_scatter_title(frame), *axes)
    for (name, colour), points, symbol in zip(
        COLOURS.items(), (run_info.real, frame.made), ("circle", "diamond"), strict=True
    ):
        x, y = zip(*points, strict=True)
        marker = {"color": translucent(colour, 0.6), "size": 6, "symbol": symbol}
        figure.add_scatter(x=x, y=y, name=name.capitalize(), mode="markers", marker=marker, hoverinfo="skip")
    return figure.update_layout(legend=_LEGEND_ABOVE)


def playable(scatter: go.Figure, history: TrainingHistory) -> go.Figure:
    """A run takes seconds, so the browser can play it again at leisure."""
    scatter.frames = [
        {
            "data": [dict(zip("xy", np.array(frame.made, np.float32).T, strict=True))],
            "traces": [1],
            "layout": {"title": {"text": _scatter_title(frame)}},
        }
        for frame in history.frames[:: math.ceil(len(history.frames) / _PLAYED_FRAMES)]
    ]
    pace = {
        "frame": {"duration": 160},
        "transition": {"duration": 150, "easing": "linear"},
        "mode": "immediate",
    }
    button = {"label": "▶ Play", "method": "animate", "args": [None, pace]}
    place = {
        "x": 0,
        "xanchor": "left",
        "y": 1,
        "showactive": False,
        "bordercolor": NEUTRAL,
        "font_color": ACCENT,
    }
    return scatter.update_layout(updatemenus=[{"type": "buttons", "buttons": [button], **place}])


def losses_chart(history: TrainingHistory, epoch: int) -> go.Figure:
    figure = _over_epochs("Losses", history, epoch, {})
    _add_line(figure, history.frames, [f.generator_loss for f in history.frames], "Generator", ACCENT)
    _add_line(
        figure, history.frames, [f.discriminator_loss for f in history.frames], "Discriminator", NEUTRAL
    )
    return figure.update_layout(legend=_LEGEND_ABOVE)


def accuracy_chart(history: TrainingHistory, epoch: int) -> go.Figure:
    scale = {"range": [0, 1.02], "tickformat": ".0%", "dtick": 0.5}
    figure = _over_epochs("Discriminator's accuracy (50% is guessing)", history, epoch, scale)
    _add_line(figure, history.frames, [frame.accuracy for frame in history.frames], "Accuracy", NEUTRAL)
    return figure


def fidelity_charts(history: TrainingHistory, epoch: int) -> list[go.Figure]:
    """One for each measure, with the level to compare it with."""
    checkpoints, figures = [frame for frame in history.frames if frame.fidelity], []
    for name, (title, level, meaning) in _MEASURES.items():
        values = [getattr(frame.fidelity, name) for frame in checkpoints]
        low, high = min([level, *values]), max([level + 0.1, *values])
        scale = {"range": [low - 0.15 * (high - low) * bool(level), high + 0.1 * (high - low)]}
        figure = _over_epochs(title, history, epoch, scale)
        _add_line(figure, checkpoints, values, title, ACCENT, mode="lines+markers")
        if meaning:
            guide = {"color": NEUTRAL, "dash": "dash", "width": 1}
            label = {"text": meaning, "textposition": "start", "yanchor": "top", "font_size": 11}
            figure.add_shape(
                type="line", x0=0, x1=1, xref="paper", y0=level, y1=level, line=guide, label=label
            )
        figures.append(figure)
    return figures


def ks_chart(fidelity: Fidelity) -> go.Figure:
    names = sorted(fidelity.ks, key=lambda name: -fidelity.ks[name])[:_MAX_FEATURES]
    gaps = [fidelity.ks[name] for name in names]
    scale = {"range": [0, max(0.3, 1.05 * gaps[0])]}
    features = {"type": "category", "dtick": 1, "autorange": "reversed"}
    figure = titled_figure("Largest KS gaps (0 is ideal)", scale, features)
    bars = {"marker_color": ACCENT, "hovertemplate": "%{y}: %{x:.3f}<extra></extra>"}
    return figure.add_bar(x=gaps, y=[chart_text(name) for name in names], orientation="h", **bars)


def verdict_chart(verdict: GanVerdict) -> go.Figure:
    scale = {"zeroline": True, "zerolinewidth": 2, "zerolinecolor": NEUTRAL, "tickformat": "+.4~f"}
    figure = titled_figure(
        "The GAN's lead in AP, with its 95% paired interval",
        scale | {"rangemode": "tozero"},
        {"autorange": "reversed"},
    )
    leads = [rival.gan_lead for rival in verdict.rivals]
    above, below = [g.interval[1] - g.ap for g in leads], [g.ap - g.interval[0] for g in leads]
    return figure.add_scatter(
        x=[lead.ap for lead in leads],
        y=[rival.name for rival in verdict.rivals],
        error_x={"array": above, "arrayminus": below, "width": 0},
        mode="markers",
        marker={"color": ACCENT, "size": 9},
        hovertemplate="%{x:+.4f}<extra></extra>",
    )


def _scatter_title(frame: Frame) -> str:
    return f"Frauds at epoch {frame.epoch:,}"


def _over_epochs(title: str, history: TrainingHistory, epoch: int, scale: dict[str, Any]) -> go.Figure:
    figure = titled_figure(title, {"range": [0, history.run_info.epochs * 1.03], "tickformat": "~s"}, scale)
    # Unmarked while it follows a run, a chart is drawn again only when it has something new.
    if epoch == history.frames[-1].epoch:
        return figure
    mark = {"color": translucent(NEUTRAL, 0.7), "width": 1, "dash": "dot"}
    return figure.add_shape(type="line", x0=epoch, x1=epoch, y0=0, y1=1, yref="paper", line=mark)


def _add_line(
    figure: go.Figure,
    frames: Sequence[Frame],
    values: list[float],
    name: str,
    colour: str,
    mode: str = "lines",
) -> None:
    told = "Epoch %{x:,}: %{y:.3f}<extra></extra>"
    epochs = [frame.epoch for frame in frames]
    figure.add_scatter(x=epochs, y=values, name=name, line_color=colour, mode=mode, hovertemplate=told)
