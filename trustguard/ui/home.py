"""The Home page's parts: the day's work, what to do next, the live models, and what the workspace holds."""

from collections.abc import Callable
from concurrent.futures import Future
from html import escape
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trustguard.data.masking import masked
from trustguard.desk.health import Check, Level
from trustguard.desk.queue import View
from trustguard.errors import InputError
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.seeding import needs_seeding
from trustguard.services.history import forget_history
from trustguard.services.home import DaysWork, days_work, health_of
from trustguard.services.products import has_several_products, list_products
from trustguard.services.regulations.library import library
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import DEMO, OWN, WORKSPACE
from trustguard.ui.components.link_tables import Html, show_table
from trustguard.ui.components.measures import show_warnings
from trustguard.ui.components.products import offer_history_fill
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import input_errors, plain, without_paths
from trustguard.ui.desk.common import NO_ACCOUNT, age, counted, due_words, is_urgent, rounded
from trustguard.ui.desk.profile_links import case_link
from trustguard.ui.frame import switch_workspace, where_kept
from trustguard.ui.modelling.first_steps import show_label_supply
from trustguard.workspace import datasets, registry

LISTED = 4
SECONDS_BETWEEN_LOOKS = 1
STEPS = {
    "data": ("Import transactions", "database", "CSV, Parquet or Excel, with fraud labels or without."),
    "train": ("Train a model", "model_training", "One button, with good defaults."),
    "models": ("Compare and promote", "leaderboard", "Choose the model that goes live."),
    "batch": ("Score a file", "upload_file", "Its alerts become cases in the queue."),
    "score": ("Score a transaction", "bolt", "See the verdict and why, then change a value."),
    "report": ("Read a risk report", "description", "The duties that apply, cited by document and page."),
}
_HEALTH = {
    Level.PROBLEM: ":red[:material/error:]",
    Level.WATCH: ":orange[:material/visibility:]",
    Level.FINE: ":green[:material/check_circle:]",
    Level.UNKNOWN: ":gray[:material/help:]",
}
_WORST_FIRST = Level.PROBLEM, Level.WATCH, Level.FINE, Level.UNKNOWN


def show_purpose(context: Context) -> None:
    if context.workspace.demo:
        st.caption(
            "A place to try things, with simulated transactions. Nothing done here reaches **My data**: "
            f"your own datasets, models and history, kept {where_kept(context)}."
        )


def show_day(context: Context, scorers: list[Scorer]) -> None:
    """Nothing, in a workspace that has neither a live model nor a case to work."""
    if needs_seeding(context.workspace):
        with st.container(border=True, height=275, vertical_alignment="center"):
            _await("Simulating the last days at the desk…", lambda: not needs_seeding(context.workspace))
        return
    work, live = days_work(context), [scorer for scorer in scorers if scorer.live]
    if not (live or any(work.counts.values())):
        return
    st.html(Path(__file__).with_suffix(".css"))
    counts, due = work.counts, work.first_due
    with st.container(horizontal=True, gap="small"):
        with _card(context, "Open cases", "inbox", "queue", view=View.OPEN):
            others = {"yours": View.MINE, "escalated": View.ESCALATED, "to approve": View.APPROVAL}
            parts = [f"{counts[view]:,} {word}" for word, view in others.items() if counts[view]]
            _show_figure(f"{counts[View.OPEN]:,}", " · ".join(parts) or "None is escalated or yours.")
        with _card(context, "Money at risk", "payments", "queue", view=View.OPEN):
            first, *rest = [rounded(stake, unit) for unit, stake in work.at_stake.items()] or ["0"]
            more = f"And {plain(', '.join(rest))}. " if rest else ""
            _show_figure(first, f"{more}At stake in open and escalated cases.")
        with _card(context, "Due", "timer", "queue", view=View.DUE):
            note = "No dispute is waiting."
            if due and due.due_at:
                note = f"The first is {due_words(due.due_at)}."
                note = f":red[{note}]" if is_urgent(due.due_at) else note
            _show_figure(counted(counts[View.DUE], "dispute"), note)
        _show_health(context, live)
    _show_first_cases(context, work)


def _card(context: Context, title: str, icon: str, page: str, **subjects: str) -> DeltaGenerator:
    """Its title leads to the page."""
    card = st.container(border=True, gap=None, height="stretch", key=f"day_{icon}")
    address = {WORKSPACE: DEMO if context.workspace.demo else OWN} | subjects
    card.page_link(
        f"pages/{page}.py", label=f":primary[**{title}**]", icon=f":material/{icon}:", query_params=address
    )
    return card


def _show_figure(figure: str, note: str) -> None:
    st.html(f'<div class="tg-day">{escape(figure)}</div>')
    st.caption(note)


def _show_health(context: Context, live: list[Scorer]) -> None:
    """That of the product which is doing worst."""
    # Asked for once on each visit. Under live traffic, every run of the page would otherwise start again.
    asked = session().results.setdefault("health", {})
    asked |= {scorer.key: health_of(context, scorer) for scorer in live if scorer.key not in asked}
    checking = {scorer.product: asked[scorer.key] for scorer in live}

    def is_checked() -> bool:
        return all(each.done() for each in checking.values())

    if not (live and is_checked()):
        with _card(context, "Model health", "monitoring", "monitoring"):
            if live:
                _await("Checking recent traffic…", is_checked)
            else:
                st.caption("No model is live.")
        return
    worst = {product: _worst_of(checks) for product, checks in checking.items()}
    product = min(worst, key=lambda product: _WORST_FIRST.index(worst[product].level))
    check = worst[product]
    with _card(context, "Model health", "monitoring", "monitoring", product=product):
        with st.container(height="stretch", vertical_alignment="center"):
            st.markdown(f"{_HEALTH[check.level]} **{plain(check.headline)}.**")
        st.caption(plain(f"{check.title}, {product}" if len(live) > 1 else check.title))


def _worst_of(checks: Future[list[Check]]) -> Check:
    try:
        return checks.result()[0]
    except InputError as error:
        return Check("", without_paths(error), Level.PROBLEM, "The check failed")


def _await(words: str, is_ready: Callable[[], bool]) -> None:
    """The rest of the page can be used meanwhile."""

    @st.fragment(run_every=SECONDS_BETWEEN_LOOKS)
    def look() -> None:
        with input_errors():
            if is_ready():
                st.rerun()
        st.caption(words)

    look()


def _show_first_cases(context: Context, work: DaysWork) -> None:
    rows = [
        {
            "First in the queue": Html(case_link(context, case)),
            "At stake": rounded(case.stake, case.currency),
            "Why": case.headline[:1].upper() + case.headline[1:].partition(";")[0],
            "Account": masked(case.account or NO_ACCOUNT),
            "Age": age(case.opened_at),
        }
        for case in work.first_open
    ]
    if rows:
        show_table(rows, figures=["At stake"])


def show_steps(context: Context) -> None:
    """What is worth doing next, given what the workspace has and what the visitor's role may do."""
    workspace = context.workspace
    if registry.live(workspace):
        steps = ["batch", "score", "report"]
    elif context.actor.clearance < Clearance.SCIENTIST:
        st.info("No model is live yet. A data scientist must train one and promote it before cases can open.")
        steps = ["score", "report"]
    else:
        done = 2 if registry.listed(workspace) else 1 if datasets.listed(workspace) else 0
        _show_set_up(done)
        return
    for place, page in zip(st.columns(len(steps), border=True), steps, strict=True):
        with place:
            _show_step(page)


def _show_set_up(done: int) -> None:
    steps = ["data", "train", "models", "batch"]
    st.markdown(f"Four steps lead to your first cases. **Next: {STEPS[steps[done]][0].lower()}.**")
    for number, (place, page) in enumerate(zip(st.columns(len(steps), border=True), steps, strict=True)):
        with place:
            _show_step(page, icon="check_circle" if number < done else f"counter_{number + 1}")


def _show_step(page: str, *, icon: str | None = None) -> None:
    title, usual_icon, purpose = STEPS[page]
    with st.container(gap="xsmall"):
        st.page_link(
            f"pages/{page}.py", label=f":primary[**{title}**]", icon=f":material/{icon or usual_icon}:"
        )
        st.caption(purpose)


def show_models(context: Context, scorers: list[Scorer]) -> None:
    """Each live model, with whatever it needs from its team."""
    several = has_several_products(context)
    for scorer in [scorer for scorer in scorers if scorer.live] or scorers[:1]:
        of = f" of {plain(scorer.product)}" if several else ""
        standing = f"Live model{of}:" if scorer.live else "No model is live yet. Scoring uses"
        st.caption(f":material/verified_user: {standing} **{plain(scorer.name)}**")
        show_warnings(scorer.bundle.card)
        offer_history_fill(context, scorer)
        show_label_supply(context, scorer)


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
