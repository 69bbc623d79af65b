"""The registry as the Models page shows it: versions, what is live, and moving bundles in and out."""

import polars as pl
import streamlit as st

from trustguard.data.display import chance
from trustguard.models.bundle import SUFFIX
from trustguard.models.classifiers.families import FAMILIES
from trustguard.models.recipe_words import BALANCING
from trustguard.services.context import Clearance, Context
from trustguard.services.registry import (
    Entry,
    delete_model,
    export_model,
    import_model,
    promote_model,
    roll_back_model,
)
from trustguard.ui.desk import local
from trustguard.ui.frame import switch_workspace
from trustguard.ui.leaderboard import SPLITS, select_model
from trustguard.ui.recipe_form import MOMENTS
from trustguard.ui.widgets import attempt, plain, simulated_badge
from trustguard.workspace import registry

IMPORTS = "model_imports"
PROMOTIONS_SHOWN = 8


def show_no_model(context: Context) -> None:
    with st.card("No model has been trained here yet", icon=":material/leaderboard:"):
        st.markdown("Train one, or import a bundle. This page then compares them and makes one live.")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.page_link("pages/train.py", label="Train a model", icon=":material/model_training:")
            st.button("See it in the demo", on_click=switch_workspace, kwargs={"demo": True})
    offer_import(context)


def show_standing(context: Context, entry: Entry) -> None:
    """Beside the page's title: whether the model is live, or the button that makes it so."""
    if entry.live:
        st.badge("Live", icon=":material/check_circle:", color="green")
        st.page_link("pages/score.py", label="Score with it", icon=":material/bolt:")
    elif st.button("Promote", type="primary", icon=":material/publish:", help="Make it the live model."):
        with attempt():
            promote_model(context, entry.model.id)
            st.rerun()
    if entry.card.simulated:
        simulated_badge("Trained on simulated data")
    if entry.card.legit_weight > 1:
        st.badge("Sample", color="gray", help=f"Each legitimate row stands for {entry.card.legit_weight:g}.")


def show_registry(context: Context, entries: list[Entry], chosen: Entry) -> None:
    st.dataframe(pl.DataFrame(map(_version_row, entries)), hide_index=True)
    left, right = st.columns([3, 2], gap="medium")
    with left.card(f"Settings of v{chosen.model.number}", icon=":material/tune:", height="content"):
        st.markdown(
            "  \n".join(f":gray[{name}:] {plain(value)}" for name, value in _settings(chosen).items())
        )
        st.caption("The same data, settings and seed give the same checksum.")
        _offer_export_and_deletion(context, chosen)
    with right:
        with st.card("Promotions", icon=":material/history:", height="content"):
            _show_promotions(context, entries)
        offer_import(context)


def offer_import(context: Context) -> None:
    count = st.session_state.setdefault(IMPORTS, 0)
    upload = st.file_uploader("Import a model bundle", [SUFFIX], key=f"bundle_{count}")
    if upload:
        with attempt():
            select_model(import_model(context, upload.name, upload.getvalue()))
            st.session_state[IMPORTS] += 1  # A new, empty uploader lets go of the file.
            st.rerun()


def _offer_export_and_deletion(context: Context, entry: Entry) -> None:
    number = entry.model.number
    with st.container(horizontal=True):
        st.download_button(
            "Export",
            lambda: export_model(context, entry.model.id),
            f"model-v{number}-{entry.facts.version}{SUFFIX}",
            icon=":material/download:",
            help="The bundle holds no transactions and no identifiers.",
            on_click="ignore",
            disabled=context.actor.clearance < Clearance.SCIENTIST,
        )
        with st.popover("Delete", icon=":material/delete:", disabled=entry.live, key=f"delete_{number}"):
            st.markdown(f"Delete **{plain(entry.title)}** and its results?")
            if st.button("Delete for good", type="primary"):
                with attempt():
                    delete_model(context, entry.model.id)
                    st.rerun()


def _show_promotions(context: Context, entries: list[Entry]) -> None:
    numbers = {entry.model.id: entry.model.number for entry in entries}
    promotions = registry.history(context.workspace)
    lines = [
        f"**v{promotion.model_number}** :gray[· {local(promotion.promoted_at)} · "
        f"{plain(promotion.promoted_by)}{' · rolled back' * bool(promotion.rolled_back_at)}]"
        for promotion in promotions[:PROMOTIONS_SHOWN]
    ]
    st.markdown("  \n".join(lines) or ":gray[No model is live yet.]")
    standing = list(
        dict.fromkeys(p.model_id for p in promotions if not (p.rolled_back_at or p.model_deleted))
    )
    if len(standing) > 1 and st.button(f"Roll back to v{numbers[standing[1]]}", icon=":material/undo:"):
        with attempt():
            select_model(roll_back_model(context))
            st.rerun()


def _version_row(entry: Entry) -> dict[str, object]:
    card = entry.card
    return {
        "Version": entry.title + " (live)" * entry.live,
        "Alerts from": chance(entry.facts.threshold),
        "Trained": local(card.trained_at),
        "Data": "simulated" if card.simulated else "sample" if card.legit_weight > 1 else "whole",
        "Data fingerprint": card.data_fingerprint,
        "Seed": card.recipe.seed,
        "Checksum": entry.facts.version,
    }


def _settings(entry: Entry) -> dict[str, str]:
    card, recipe = entry.card, entry.card.recipe
    stages = " → ".join(f"{stage.fraud_rate:.2%}" for stage in card.stages)
    switches = [name for name in ("derived", "history", "balances") if not getattr(recipe.features, name)]
    settings = {
        "Recipe": f"{recipe.name}, {FAMILIES[recipe.model].title}, seed {recipe.seed}",
        "Hyperparameters": ", ".join(f"{name} {value:g}" for name, value in recipe.hyperparameters.items())
        + f" (the best of {card.search_trials + 1} tried)" * bool(card.search_trials),
        "Balancing": f"{BALANCING[recipe.balancing.method]}; fraud rate {stages}",
        "Features": f"{len(card.features)}" + f"; turned off: {', '.join(switches)}" * bool(switches),
        "Scores": MOMENTS[card.moment].lower(),
        "Tested": SPLITS[card.split] + ", with a separate test dataset" * card.separate_test,
        "Rows": ", ".join(
            f"{name} {part.rows:,} ({part.frauds:,} frauds)" for name, part in card.parts.items()
        ),
        "Left out": ", ".join(card.left_out),
        "Account history from": entry.model.source if entry.facts.uses_history else "",
    }
    return {name: value for name, value in settings.items() if value}
