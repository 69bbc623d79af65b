"""The Home page's parts: the model in use, where to go next, and what the workspace holds."""

import streamlit as st

from trustguard.services.context import Clearance, Context
from trustguard.services.history import forget_history
from trustguard.services.products import has_several_products, list_products
from trustguard.services.regulations.library import library
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import OWN
from trustguard.ui.components.measures import show_figures, show_volume, show_warnings
from trustguard.ui.components.products import offer_history_fill
from trustguard.ui.components.widgets import plain, simulated_badge
from trustguard.ui.desk.common import counted
from trustguard.ui.frame import switch_workspace
from trustguard.ui.modelling.first_steps import show_label_supply
from trustguard.workspace import datasets, registry

LISTED = 4
STEPS = {
    "score": ("Score a transaction", "bolt", "See the verdict and why, then change a value."),
    "batch": ("Score a file", "upload_file", "Find its riskiest rows and download the results."),
    "queue": ("Work the queue", "inbox", "Take the case with the most at stake."),
    "report": ("Read a risk report", "description", "The duties that apply, cited by document and page."),
    "data": ("Import transactions", "database", "CSV, Parquet or Excel, with fraud labels or without."),
    "train": ("Train a model", "model_training", "One button, with good defaults."),
    "models": ("Compare and promote", "leaderboard", "Choose the model that goes live."),
}


def show_model(context: Context, scorer: Scorer) -> None:
    bundle = scorer.bundle
    card = bundle.card
    of = f" of {plain(scorer.product)}" if has_several_products(context) else ""
    title = (
        f"Live model{of}: {plain(scorer.name)}"
        if scorer.live
        else f"No model is live yet. Scoring uses {plain(scorer.name)}"
    )
    with st.card(title, icon=":material/verified_user:", height="content") as panel:
        if card.simulated:
            with panel.header_extras:
                simulated_badge("Trained on simulated data")
        show_warnings(card)
        offer_history_fill(context, scorer)
        show_label_supply(context, scorer)
        if card.test is None:
            show_volume(card, bundle.threshold)
            return
        moved = bundle.threshold != card.threshold
        show_figures(card.test, baseline=card.baseline, at_threshold=not moved)
        rows = "later" if card.split == "time" else "held-out"
        weight, start = card.legit_weight, plain(bundle.score_kind.shown(bundle.threshold))
        sample = f" of a sample, each legitimate one standing for {weight:g}" if weight > 1 else ""
        st.caption(
            f"{bundle.classifier.title}, alerting from {start}, tested on "
            f"{card.test.rows:,} {rows} transactions{sample}, at a fraud rate of {card.test.fraud_rate:.2%}."
            f" The one rule: {plain(card.baseline_rule)}."
        )


def show_steps(context: Context) -> None:
    """What is worth doing next, given what the workspace has."""
    workspace = context.workspace
    if workspace.demo:
        steps = ["score", "batch", "report", "train"]
    elif registry.live(workspace):
        steps = ["score", "batch", "queue", "models"]
    else:
        steps = ["data", "train", "models", "score"]
    for place, page in zip(st.columns(len(steps), border=True), steps, strict=True):
        title, icon, purpose = STEPS[page]
        with place.container(gap="xsmall"):
            st.page_link(f"pages/{page}.py", label=f":primary[**{title}**]", icon=f":material/{icon}:")
            st.caption(purpose)


def show_contents(context: Context) -> None:
    workspace = context.workspace
    left, middle, right = st.columns(3)
    with left.card("Datasets", icon=":material/database:"):
        stored = datasets.listed(workspace)
        lines = [
            (dataset.name, f"{dataset.rows:,} rows" + (", simulated" if dataset.schema.simulated else ""))
            for dataset in stored
        ]
        _show_lines(lines, "None yet. Import one on the Data page.")
        if workspace.demo:
            st.button(
                "Work with my own data",
                icon=":material/arrow_forward:",
                on_click=switch_workspace,
                args=(context, OWN),
            )
    with middle.card("Transaction history", icon=":material/history:"):
        sizes = {each.product.name: each.transactions for each in list_products(context) if each.transactions}
        several = has_several_products(context)
        lines = [
            (name if several else "Stored", counted(size, "transaction")) for name, size in sizes.items()
        ]
        _show_lines(lines, "None yet. It fills from training data and scored files.")
        if sizes and not workspace.demo:
            _offer_forgetting(context, list(sizes), several=several)
    with right.card("Regulations", icon=":material/gavel:"):
        documents = library(context).documents
        official = sum(document.official for document in documents)
        lines = [
            ("Documents in full", f"{official}"),
            ("As a model-written digest", f"{len(documents) - official}"),
        ]
        _show_lines(lines)
        st.page_link(
            "pages/regulations.py", label="Search them, or add official PDFs", icon=":material/search:"
        )


def _show_lines(lines: list[tuple[str, str]], if_none: str = "") -> None:
    shown = [f"{plain(name)} :gray[· {plain(detail)}]" for name, detail in lines[:LISTED]]
    if len(lines) > LISTED:
        shown.append(f":gray[and {len(lines) - LISTED} more]")
    st.markdown("  \n".join(shown) or f":gray[{if_none}]")


def _offer_forgetting(context: Context, names: list[str], *, several: bool) -> None:
    with (
        Action(context, Clearance.ADMIN).popover("Forget the history", icon=":material/delete:"),
        st.container(width=360),
    ):
        name = st.selectbox("Product", names) if several else names[0]
        of = f" of **{plain(name)}**" if several else ""
        st.markdown(
            f"All stored transactions and labels{of} are deleted for good, and every account then looks new. "
            "To take back one file, withdraw it under Uploads on the Batch page."
        )
        action = Action(context, Clearance.ADMIN, on=name)
        action.button("Forget it", lambda: forget_history(context, name), "Forgotten.", type="primary")


def preload_charts() -> None:
    """Plotly's script takes the browser most of a second, which is better spent while Home is being read."""
    with st.container(key="preload"):
        st.plotly_chart({"data": [{"type": "bar"}]}, height=10)
