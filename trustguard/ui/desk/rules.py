"""The Rules page's parts: the list, a rule built from widgets, its backtest and its versions."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.masking import masked_values
from trustguard.desk.backtest import Backtest
from trustguard.desk.fields import fields_of
from trustguard.desk.rules import (
    MAX_CONDITIONS,
    MAX_NAME_LENGTH,
    MAX_PRIORITY,
    Condition,
    Effect,
    Fields,
    Rule,
)
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.rules import list_rules, rule_versions, save_rule, try_on_past, unused_templates
from trustguard.services.labels import has_history
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.scoring.what_if import fitting_datasets
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go, pick_subject
from trustguard.ui.components.fields import ANY_DATE, Widget, field, widget_name
from trustguard.ui.components.measures import show_tiles
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import counted, day, local
from trustguard.ui.desk.conditions import ask_for_condition
from trustguard.workspace.datasets import Dataset

NEW, USUAL_DAYS = "new", 30
EFFECTS = {effect: effect.capitalize() for effect in Effect}
_BADGES = {
    Effect.REVIEW: ("green", "Reviews"),
    Effect.HOLD: ("orange", "Holds"),
    Effect.DECLINE: ("red", "Declines"),
    Effect.SUPPRESS: ("blue", "Suppresses"),
}
_EFFECTS_HELP = (
    "Review lets the payment through and files an alert. Hold stops it until an analyst releases it. "
    "Decline refuses it. Suppress keeps the model's alert, and those of lower rules, out of the queue."
)
_PRIORITY_HELP = "A higher priority comes earlier in the queue, and a rule can suppress only lower ones."


@dataclass(frozen=True)
class Editor:
    """A rule as it is saved, and the changes to it that are not. Those outlast a visit to another page."""

    key: str
    saved: Rule

    @property
    def rule(self) -> Rule:
        """Changes keep the version that they began from, so that a colleague's later one is noticed."""
        return session().memory.get(("rule", self.key), self.saved)

    def change(self, **values: Any) -> None:
        session().memory.put(("rule", self.key), replace(self.rule, **values))

    def change_condition(self, position: int, change: Callable[[Condition], Condition | None]) -> None:
        """None removes it."""
        changed = (change(c) if at == position else c for at, c in enumerate(self.rule.conditions))
        self.change(conditions=tuple(filter(None, changed)))

    def discard(self) -> None:
        session().memory.forget("rule", self.key)


def choose_rule(context: Context, scorer: Scorer) -> Editor:
    saved, fields = list_rules(context, scorer.product), fields_of(scorer.bundle)
    templates = {
        re.sub(r"\W+", "-", rule.name.lower()): rule for rule in unused_templates(context, scorer.product)
    }
    rules = {rule.id: rule for rule in saved} | {NEW: Rule("", (_first_condition(fields),))} | templates
    chosen = pick_subject("rule", rules)
    st.button("New rule", icon=":material/add:", on_click=go, kwargs={"rule": NEW})
    for rule in saved:
        obstacle = rule.obstacle(fields, scorer.bundle.schema.currency)
        badge = ":red-badge[Cannot apply]" if obstacle and rule.on else _badge(rule)
        _entry(rule.id, rule, fields, badge, chosen)
    if templates:
        with st.expander("Templates for statutory limits", expanded=not saved):
            for key, rule in templates.items():
                _entry(key, rule, fields, ":gray-badge[Unconfirmed]", chosen)
    return Editor(chosen, rules[chosen])


def build_rule(editor: Editor, scorer: Scorer) -> Rule:
    """An analyst may edit a rule to try it, though not save it."""
    rule = editor.rule
    currency = rule.currency or scorer.bundle.schema.currency

    def ask(widget: Widget, label: str, part: str, options: Iterable[Any] | None = None, **look: Any) -> None:
        def store(value: Any) -> None:
            editor.change(**{part: value})

        field(
            widget,
            label,
            options,
            name=(editor.key, part),
            value=getattr(rule, part),
            on_change=store,
            **look,
        )

    ask(st.text_input, "Name", "name", max_chars=MAX_NAME_LENGTH)
    if rule.basis:
        st.info(plain(rule.basis), icon=":material/gavel:")
    _ask_for_conditions(editor, scorer, currency)
    usual = date.today() + timedelta(USUAL_DAYS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        field(
            st.radio,
            "Then",
            EFFECTS,
            name=(editor.key, "effect"),
            value=rule.effect,
            on_change=lambda effect: editor.change(
                effect=effect,
                until=editor.rule.until or usual if effect is Effect.SUPPRESS else editor.saved.until,
            ),
            format_func=EFFECTS.__getitem__,
            horizontal=True,
            help=_EFFECTS_HELP,
        )
        limits: dict[str, Any] = {"min_value": 0, "max_value": MAX_PRIORITY}
        ask(st.number_input, "Priority", "priority", width=90, help=_PRIORITY_HELP, **limits)
        field(
            st.checkbox,
            "Ends on a date",
            name=(editor.key, "ends"),
            value=rule.until is not None,
            on_change=lambda ends: editor.change(until=usual if ends else None),
            disabled=rule.effect is Effect.SUPPRESS,
        )
        if rule.until:
            ask(st.date_input, "Until", "until", width=140, **ANY_DATE)
        if rule.basis:
            ask(st.date_input, "Figure confirmed on", "confirmed_on", width=160, **ANY_DATE)
    return replace(rule, currency=currency)


def _ask_for_conditions(editor: Editor, scorer: Scorer, currency: str | None) -> None:
    conditions, another = editor.rule.conditions, _first_condition(fields_of(scorer.bundle))
    with st.container(gap="xsmall"):
        st.markdown("**When all of these hold**")
        for position, condition in enumerate(conditions):
            edit, name = partial(editor.change_condition, position), (editor.key, position)
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                ask_for_condition(condition, scorer, edit, name=name, currency=currency)
                st.button(
                    "",
                    icon=":material/close:",
                    type="tertiary",
                    key=widget_name("drop", (name, len(conditions))),
                    help="Remove",
                    on_click=edit,
                    args=(lambda _: None,),
                )
        st.button(
            "Add a condition",
            icon=":material/add:",
            type="tertiary",
            on_click=lambda: editor.change(conditions=(*editor.rule.conditions, another)),
            disabled=len(conditions) >= MAX_CONDITIONS,
        )


def offer_steps(context: Context, scorer: Scorer, editor: Editor, rule: Rule) -> None:
    """Trying the rule as it is in the editor, and saving it."""
    places: dict[str, Dataset | None] = {"Transaction history": None} if has_history(context, scorer) else {}
    places |= {f"Dataset: {dataset.name}": dataset for dataset in fitting_datasets(context, scorer)}
    results = session().results
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        trying = st.container(width="content")
        place = st.selectbox(
            "Past data", places, label_visibility="collapsed", width=190, placeholder="No past data"
        )
        # A backtest is shown only for as long as the editor says what was tried.
        tried = repr((scorer.key, place, rule.conditions, rule.effect))
        with trying:
            Action(context).button(
                "Try it on past data",
                lambda: results.update({tried: try_on_past(context, scorer, rule, places[place or ""])}),
                icon=":material/history:",
                disabled=not places,
            )
        st.space("stretch")
        _offer_saving(context, scorer, editor, rule)
    if editor.saved.version and editor.rule != editor.saved:
        _show_unsaved(editor)
    if backtest := results.get(tried):
        _show_backtest(backtest, rule)


def _offer_saving(context: Context, scorer: Scorer, editor: Editor, rule: Rule) -> None:
    def save(wanted: Rule) -> None:
        go(rule=save_rule(context, scorer, wanted).id)
        editor.discard()

    saved = editor.saved
    action = Action(context, Clearance.SCIENTIST, on=(editor.key, saved.version))
    label = "Save" if saved.on else "Save and switch on"
    action.button(label, partial(save, replace(rule, on=True)), "Saved, and on.", type="primary")
    if saved.on:
        action.button(
            "Switch off", partial(save, replace(saved, on=False)), "Switched off, as it was last saved."
        )
    else:
        action.button("Save, switched off", partial(save, replace(rule, on=False)), "Saved, and off.")


def _show_unsaved(editor: Editor) -> None:
    saved = editor.saved
    with st.container(horizontal=True, vertical_alignment="center"):
        if editor.rule.version == saved.version:
            st.caption("Your changes are not saved yet.", width="content")
        else:
            st.warning(
                plain(f"{saved.saved_by} saved version {saved.version} after you began. Start again from it.")
            )
        st.button("Discard changes", type="tertiary", icon=":material/undo:", on_click=editor.discard)


def show_versions(context: Context, scorer: Scorer, rule: Rule) -> None:
    rows = [
        {
            "Version": version.version,
            "Saved": local(version.saved_at) if version.saved_at else "",
            "By": version.saved_by,
            "Priority": version.priority,
            "State": "On" if version.on else "Off",
            "Rule": f"{EFFECTS[version.effect]} when {version.words(fields_of(scorer.bundle))}"
            + (f", until {day(version.until)}" if version.until else ""),
        }
        for version in rule_versions(context, rule.id)
    ]
    if rows:
        with st.expander(counted(len(rows), "version")):
            st.dataframe(pl.DataFrame(masked_values(rows)), hide_index=True)


def _first_condition(fields: Fields) -> Condition:
    if "amount" in fields:
        return Condition("amount", ">", 25_000.0)
    return Condition("score" if "score" in fields else "anomaly score", ">", 0.1)


def _badge(rule: Rule) -> str:
    if not rule.in_force(date.today()):
        return f":gray-badge[{'Ended' if rule.on else 'Off'}]"
    until = f" until {day(rule.until)}" if rule.until else ""
    colour, verb = _BADGES[rule.effect]
    return f":{colour}-badge[{verb}{until}]" + (
        f" :gray-badge[Priority {rule.priority}]" if rule.priority else ""
    )


def _entry(key: str, rule: Rule, fields: Fields, badge: str, chosen: str) -> None:
    with st.container(gap=None, border=bool(rule.version)):
        st.button(
            f"**{plain(rule.name)}**",
            key=f"edit_{key}",
            type="tertiary",
            icon=":material/edit:" if key == chosen else None,
            on_click=go,
            kwargs={"rule": key},
        )
        st.caption(f"{plain(rule.words(fields))}  \n{badge}")


def _show_backtest(backtest: Backtest, rule: Rule) -> None:
    raises = rule.effect is not Effect.SUPPRESS
    noun = "Alerts" if raises else "Suppressed"
    beyond = f", {backtest.beyond_model:,.0f} beyond the model's" if raises else ""
    tiles = [
        (
            f"{noun} a day" if backtest.days else noun,
            f"{backtest.a_day or backtest.matches:,.1f}",
            f"{backtest.matches:,.0f} in all{beyond}.",
        ),
        (
            "Precision",
            "–" if backtest.precision is None else f"{backtest.precision:.1%}",
            f"{counted(backtest.frauds, 'fraud')} in {backtest.labelled:,.0f} with a label.",
        ),
        (
            "Frauds that the model missed",
            f"{backtest.frauds_beyond_model:,}",
            f"The rule finds these, of the model's {backtest.model_missed:,} misses.",
        )
        if raises
        else ("Frauds suppressed", f"{backtest.frauds:,}", "The model caught them, and nobody would look."),
    ]
    show_tiles(tiles if backtest.known_frauds else tiles[:1])
    period = f" over {backtest.days:,.0f} days" if backtest.days else ""
    st.caption(
        f"On the latest {backtest.transactions:,} transactions{period}. "
        + (
            "The model misses less on rows that it was trained on."
            if backtest.known_frauds
            else "No fraud is known among them, so what the rule would catch is unknown."
        )
    )
