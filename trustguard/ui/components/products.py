"""What pages share about a product: naming one, how its files are read, and filling its history."""

from collections.abc import Callable, Hashable
from typing import Any

import streamlit as st

from trustguard.data.parsing.dates import DayOrderNeeded
from trustguard.errors import InputError
from trustguard.models.bundle import cached_bundle
from trustguard.services.context import Clearance, Context
from trustguard.services.jobs.runs import list_jobs
from trustguard.services.products import (
    MAX_NAME_LENGTH,
    datasets_to_fill_from,
    fill_job,
    history_warning,
    product_names,
    set_conventions,
    start_history_fill,
)
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.actions import Action
from trustguard.ui.components.fields import Widget, remembered
from trustguard.ui.components.jobs import show_job
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.modelling.questions import DAY_ORDERS, ask_day_order

_ZONE_QUESTION = "local times of an unknown time zone"
_ZONE_EXAMPLE = "such as Asia/Karachi"
_DECIMAL_MARKS = {True: "Decimal comma", False: "Decimal point"}


def choose_product(context: Context, usual: str, *, name: Hashable) -> str:
    """For a new model. An empty `usual` leaves the choice to the model's columns."""
    known, chosen = product_names(context), usual
    if len({*known, usual} - {""}) > 1:
        chosen = remembered(
            st.selectbox,
            "Product",
            dict.fromkeys([usual, *known]),
            name=(name, "product"),
            default=usual,
            format_func=lambda product: product or "The one with the same columns",
            help="The model reads this product's transaction history, and can become its live model.",
        )
    typed = remembered(
        st.text_input,
        "New product",
        name=(name, "new product"),
        default="",
        max_chars=MAX_NAME_LENGTH,
        placeholder="such as Wallet",
        help="Name one only for separate traffic, which needs its own live model, history and rules.",
    )
    return typed.strip() or chosen


def asks_for_convention(message: str) -> bool:
    """A failed job keeps only its error's message, so the question is recognised by its words."""
    return DayOrderNeeded.QUESTION in message or _ZONE_QUESTION in message


def ask_for_convention(action: Action, message: str, answer: Callable[..., object]) -> None:
    """`answer` gets `day_first` or `time_zone`."""
    if DayOrderNeeded.QUESTION in message:
        ask_day_order(action, message, lambda day_first: answer(day_first=day_first))
        return

    def use_zone() -> None:
        if not zone.strip():
            raise InputError(f"Type the time zone first, {_ZONE_EXAMPLE}.")
        answer(time_zone=zone)

    with st.card("In which time zone are your local times?", icon=":material/help:", height="content"):
        st.markdown(plain(message.partition(_ZONE_QUESTION)[0] + _ZONE_QUESTION + "."))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            look: dict[str, Any] = {"default": "", "placeholder": _ZONE_EXAMPLE, "width": 260}
            zone = remembered(st.text_input, "Local time zone", name=("zone", action.on), **look)
            action.button("Use this zone", use_zone)
            st.caption("The answer is remembered.")


def offer_conventions(context: Context, scorer: Scorer) -> None:
    """What is not stated here is read as the model's training data was."""
    trained, stated = cached_bundle(scorer.path).schema, dict(scorer.conventions)
    draft = ("conventions", scorer.product, scorer.conventions)
    anyone, scientist = Action(context, on=draft), Action(context, Clearance.SCIENTIST)
    changes: dict[str, Any] = {}

    def ask(widget: Widget, label: str, name: str, options: Any = None, **look: Any) -> None:
        before = stated.get(name, "")
        look = look if name == "day_first" else scientist.allowed(look)
        value = remembered(widget, label, options, name=(draft, name), default=before, **look)
        if value != before:
            changes[name] = None if value == "" else value

    def choose(label: str, name: str, titles: dict[bool, str]) -> None:
        usual = titles.get(getattr(trained, name), "As the file shows")
        options: dict[object, str] = {"": f"{usual} (default)", True: titles[True], False: titles[False]}
        ask(st.selectbox, label, name, options, format_func=options.__getitem__)

    def save() -> None:
        set_conventions(context, scorer, **changes)
        session().memory.forget(draft)

    with anyone.popover("File conventions", icon=":material/tune:"), st.container(width=340):
        if trained.dated:
            choose("Dates like 03/04/2026", "day_first", DAY_ORDERS)
            ask(st.text_input, "Time zone", "time_zone", placeholder=trained.time_zone or _ZONE_EXAMPLE)
        choose("Numbers like 12.500", "decimal_comma", _DECIMAL_MARKS)
        ask(st.text_input, "Currency", "currency", placeholder=trained.currency or "such as PKR")
        st.caption("For later files and API calls. An empty field keeps the training data's setting.")
        anyone.button("Save", save, "Saved.", type="primary")


def offer_history_fill(context: Context, scorer: Scorer) -> None:
    """Shown for as long as the model lacks the history that it reads."""
    if not (warning := history_warning(context, scorer)):
        return
    st.warning(plain(warning), icon=":material/history:")
    fills = (job for job in list_jobs(context, fill_job) if job.arguments["product"] == scorer.product)
    if job := next(fills, None):
        show_job(context, job)
        if job.running:
            return
    names = {dataset.id: dataset.name for dataset in datasets_to_fill_from(context, scorer)}
    if not names:
        label = "Import past transactions, then fill the history here"
        st.page_link("pages/data.py", label=label, icon=":material/upload_file:")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = remembered(
            st.selectbox,
            "Past transactions",
            names,
            name=("fill", scorer.product),
            default=next(iter(names)),
            format_func=names.__getitem__,
            width=340,
        )
        Action(context, Clearance.SCIENTIST, on=scorer.key).button(
            "Fill the history", lambda: start_history_fill(context, scorer, chosen), icon=":material/history:"
        )
        st.caption("Nothing is scored, and no alerts are filed.")
