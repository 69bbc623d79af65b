"""The colours that carry meaning, and the look that every chart shares. Each reads well on light and dark."""

import html
from collections.abc import Callable

import plotly.graph_objects as go
import streamlit as st

from trustguard.data.masking import masked_text
from trustguard.models.tiers import Tier

# Vermilion against blue stays distinct under every common colour blindness.
FRAUD = "#E0552B"
LEGITIMATE = "#2F80D0"
ACCENT = "#12968A"
NEUTRAL = "#7C8BA1"
TIER_COLOURS = {Tier.LOW: LEGITIMATE, Tier.MEDIUM: "#B9860B", Tier.HIGH: FRAUD, Tier.CRITICAL: "#C42348"}


def translucent(colour: str, opacity: float) -> str:
    """
    >>> translucent("#FF8000", 0.5)
    'rgba(255, 128, 0, 0.5)'
    """
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red}, {green}, {blue}, {opacity})"


def chart_text(text: object) -> str:
    """A user's text for a chart, where Plotly would read tags as markup and `%{...}` as a template.

    >>> chart_text("<b>%{x}")
    '&lt;b&gt;&#37;{x}'
    """
    return html.escape(masked_text(str(text)), quote=False).replace("%{", "&#37;{")


def show_chart(
    figure: go.Figure,
    *,
    key: str | None = None,
    height: int | None = None,
    on_click: Callable[[], None] | None = None,
) -> None:
    """Draw a figure with tight margins and its legend on top, wherever it does not say otherwise."""
    layout = figure.layout
    if not layout.margin.to_plotly_json():
        layout.margin = {"l": 8, "r": 8, "t": 44 if layout.title.text else 12, "b": 8}
    if layout.legend.orientation is None:
        layout.legend.update(orientation="h", x=1, xanchor="right", y=1, yanchor="bottom")
    # Unless the figure holds its height too, it is first drawn 450 pixels tall, and clipped.
    layout.height = height or layout.height or 320
    st.plotly_chart(
        figure,
        key=key,
        height=layout.height,
        config={"displayModeBar": False},
        on_select=on_click or "ignore",
        selection_mode="points",
    )
