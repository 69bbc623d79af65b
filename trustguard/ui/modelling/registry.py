"""The registry as the Models page shows it: versions, what is live, and moving bundles in and out."""

from typing import Any

import polars as pl
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trustguard.models.bundle import SUFFIX
from trustguard.models.classifiers.families import FAMILIES
from trustguard.models.recipe_words import BALANCING
from trustguard.reports.formats import document_bytes
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.registry import (
    Entry,
    delete_model,
    export_model,
    import_model,
    promote_model,
    roll_back_model,
)
from trustguard.services.modelling.validation import validation_document
from trustguard.services.products import has_several_products, history_warning, retire_product
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import DEMO, go
from trustguard.ui.components.current import follow_live_model
from trustguard.ui.components.products import choose_product
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import link_to_training, plain, simulated_badge
from trustguard.ui.desk.common import local
from trustguard.ui.frame import switch_workspace
from trustguard.ui.modelling.leaderboard import SPLITS, select_model
from trustguard.ui.modelling.recipe_form import MOMENTS
from trustguard.workspace import registry

PROMOTIONS_SHOWN = 8


def show_no_model(context: Context) -> None:
    with st.card("No model has been trained here yet", icon=":material/leaderboard:"):
        st.markdown("Train one, or import a bundle. This page then compares them and makes one live.")
        with st.container(horizontal=True, vertical_alignment="center"):
            link_to_training(context, "Train a model")
            st.button("See it in the demo", on_click=switch_workspace, args=(context, DEMO))
    offer_import(context)


def show_live_models(entries: list[Entry]) -> None:
    live = {entry.model.product: f"v{entry.model.number}" for entry in entries if entry.live}
    products = sorted({entry.model.product for entry in entries})
    st.caption(
        "Live: " + " · ".join(f"{plain(name)} **{live.get(name, 'none')}**" for name in products),
        width="content",
    )


def show_standing(context: Context, entry: Entry, scorer: Scorer) -> None:
    """Beside the page's title: whether the model is live, or the button that makes it so."""
    if entry.live:
        st.badge("Live", icon=":material/check_circle:", color="green")
        st.button(
            "Score with it",
            icon=":material/bolt:",
            type="tertiary",
            on_click=lambda: go("score", product=scorer.product, model=None, payment=None),
        )
        st.button(
            "Score a file",
            icon=":material/upload_file:",
            type="tertiary",
            on_click=lambda: go("batch", product=scorer.product, model=None),
        )
    else:
        _offer_promotion(context, entry, history_warning(context, scorer))
    if entry.card.simulated:
        simulated_badge("Trained on simulated data")
    if entry.card.legit_weight > 1:
        st.badge("Sample", color="gray", help=f"Each legitimate row stands for {entry.card.legit_weight:g}.")


def offer_validation_document(context: Context, entry: Entry) -> None:
    Action(context, on=entry.model.id).download(
        "Validation document",
        f"validation-v{entry.model.number}-{entry.facts.version}.pdf",
        lambda: document_bytes(validation_document(context, entry.model.id), ".pdf"),
        type="tertiary",
        help="A PDF for model risk: data, method, results, calibration, stability, limits and approvals.",
    )


def _offer_promotion(context: Context, entry: Entry, lacks_history: str | None) -> None:
    def promote() -> None:
        promote_model(context, entry.model.id)
        follow_live_model(entry.model.product)

    action = Action(context, Clearance.SCIENTIST, on=entry.model.id)
    look: dict[str, Any] = {"type": "primary", "icon": ":material/publish:"}
    if warnings := [*entry.card.warnings, *filter(None, [lacks_history])]:
        question = (
            f"{plain(' '.join(warnings))}\n\nShould **{plain(entry.title)}** score live traffic all the same?"
        )
        action.confirmed("Promote", question, "Promote it anyway", promote, "", **look)
    else:
        action.button("Promote", promote, help="Make it the live model.", **look)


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
            _show_promotions(context, chosen.model.product, live=any(entry.live for entry in entries))
        offer_import(context)


def offer_import(context: Context) -> None:
    def take(files: list[UploadedFile]) -> None:
        select_model(import_model(context, files[0].name, files[0].getvalue(), product))
        session().memory.forget("import")

    with st.expander(
        "Import for a particular product", type="compact", expanded=has_several_products(context)
    ):
        product = choose_product(context, "", name="import")
    Action(context, Clearance.SCIENTIST).upload("Import a model bundle", [SUFFIX], take)


def _offer_export_and_deletion(context: Context, entry: Entry) -> None:
    def delete() -> None:
        delete_model(context, entry.model.id)
        go(version=None)

    action = Action(context, Clearance.SCIENTIST, on=entry.model.id)
    with st.container(horizontal=True):
        action.download(
            "Export",
            f"model-v{entry.model.number}-{entry.facts.version}{SUFFIX}",
            lambda: export_model(context, entry.model.id),
            help="The bundle holds no transactions and no identifiers.",
        )
        action.confirmed(
            "Delete",
            f"Delete **{plain(entry.title)}** and its results?",
            "Delete for good",
            delete,
            "Deleted.",
            icon=":material/delete:",
            disabled=entry.live,
        )


def _show_promotions(context: Context, product: str, *, live: bool) -> None:
    promotions = registry.history(context.workspace, product)
    st.markdown(
        "  \n".join(map(_promotion_line, promotions[:PROMOTIONS_SHOWN])) or ":gray[No model is live yet.]"
    )
    standing = list(
        dict.fromkeys(p.model_number for p in promotions if not (p.rolled_back_at or p.model_deleted))
    )

    def roll_back() -> None:
        select_model(roll_back_model(context, product))
        follow_live_model(product)

    if not live:
        if promotions:
            st.caption("Retired: no model is live until one is promoted.")
        return
    action = Action(context, Clearance.SCIENTIST, on=standing[0])
    with st.container(horizontal=True):
        if len(standing) > 1:
            action.button(f"Roll back to v{standing[1]}", roll_back, icon=":material/undo:")
        if has_several_products(context):
            action.confirmed(
                "Retire",
                f"Retire **{plain(product)}**? The API and `ingest` stop scoring it until a model is "
                "promoted again. Its history, rules and cases stay.",
                "Retire the product",
                lambda: retire_product(context, product),
                "Retired.",
                icon=":material/pause_circle:",
            )


def _promotion_line(promotion: registry.Promotion) -> str:
    facts = [local(promotion.promoted_at), plain(promotion.promoted_by)]
    if promotion.rolled_back_at:
        facts.append("rolled back")
    if promotion.model_deleted:
        facts.append("since deleted")
    return f"**v{promotion.model_number}** :gray[· {' · '.join(facts)}]"


def _version_row(entry: Entry) -> dict[str, object]:
    card = entry.card
    return {
        "Version": f"{entry.title} (live)" if entry.live else entry.title,
        "Alerts from": entry.score_kind.shown(entry.facts.threshold),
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
    tested = SPLITS[card.split] + (", with a separate test dataset" if card.separate_test else "")
    parts = [f"{name} {part.rows:,} ({part.frauds:,} frauds)" for name, part in card.parts.items()]
    read = {column.name for column in entry.bundle.inputs}
    settings = {
        "Recipe": f"{recipe.name}, {FAMILIES[recipe.model].title}, seed {recipe.seed}",
        "Hyperparameters": ", ".join(f"{name} {value:g}" for name, value in recipe.hyperparameters.items())
        + (f" (the best of {card.search_trials + 1} tried)" if card.search_trials else ""),
        "Balancing": f"{BALANCING[recipe.balancing.method]}; fraud rate {stages}" if stages else "",
        "Features": f"{len(card.features)}" + (f"; turned off: {', '.join(switches)}" if switches else ""),
        "Scores": MOMENTS[card.moment].lower(),
        "Tested": tested if card.test else "no, for want of labels",
        "Rows": ", ".join(parts) if card.test else f"{card.parts['train'].rows:,}",
        "Saved model": f"refitted on all {card.refit.rows:,} rows, after the test" if card.refit else "",
        "Entities": "; ".join(card.entities),
        "Formulas": "; ".join(f"{name} = {text}" for name, text in recipe.features.formulas.items()),
        "Left out": ", ".join(name for name in card.left_out if name not in read),
    }
    return {name: value for name, value in settings.items() if value}
