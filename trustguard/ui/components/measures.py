"""How well a model did, as a row of figures that each say what they mean."""

import streamlit as st

from trustguard.models.card import ModelCard
from trustguard.models.evaluation.metrics import Metrics
from trustguard.ui.components.widgets import plain


def show_figures(figures: Metrics, *, baseline: Metrics | None = None, at_threshold: bool = True) -> None:
    """Of figures from another threshold than the model's, only those that hold for any are shown."""
    low, high = figures.ap_interval
    rival = f" One rule alone gets {baseline.ap:.3f}." if baseline else ""
    tiles = [
        ("Average precision", f"{figures.ap:.3f}", f"95% interval {low:.2f} to {high:.2f}.{rival}"),
        (
            "Frauds caught",
            f"{figures.recall:.1%}",
            f"{figures.caught:,} of {figures.frauds:,} raised an alert.",
        ),
        ("Alerts that were fraud", f"{figures.precision:.1%}", f"False alerts: {figures.false_alerts:,.0f}."),
    ]
    if figures.value_caught is not None:
        tiles.append(("Fraud value caught", f"{figures.value_caught:.1%}", "Of the money at stake."))
    if not at_threshold:
        unknown = "Not measured at this threshold."
        tiles[1:] = [(name, "–", unknown) for name, *_ in tiles[1:]]
    tiles.append(("ROC AUC", f"{figures.auc:.4f}", "Guessing gets 0.5."))
    show_tiles(tiles)


def show_volume(card: ModelCard, threshold: float) -> None:
    """What can be said of an anomaly model that no labels have measured."""
    assert card.volume
    a_day, share = card.volume.a_day_at(threshold), card.volume.share_at(threshold)
    tiles = [("Alerts a day", f"{a_day:,.1f}", "On the latest rows that it was made from.")] if a_day else []
    start = card.recipe.score_kind.shown(threshold)
    tiles.append(("Transactions alerted", f"{share:.2%}", plain(f"From an anomaly score of {start}.")))
    tiles.append(("Frauds caught", "Unknown", "Decide its cases, or import confirmed frauds, to find out."))
    show_tiles(tiles)


def show_warnings(card: ModelCard) -> None:
    """Why a card's figures should not be relied on. It comes before them."""
    for warning in card.warnings:
        st.warning(plain(warning), icon=":material/warning:")


def show_tiles(tiles: list[tuple[str, str, str]]) -> None:
    """Each a name, a value and what it means."""
    for place, (name, value, meaning) in zip(st.columns(len(tiles)), tiles, strict=True):
        with place.container(gap="xxsmall"):
            st.metric(name, value)
            st.caption(meaning)
