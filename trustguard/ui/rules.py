"""The Rules page's parts: the list, a rule built from widgets, its trial and its versions."""

from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import streamlit as st

from trustguard.desk.fields import fields_of
from trustguard.desk.rules import (
    LONGEST_NAME,
    MOST_CONDITIONS,
    Condition,
    Effect,
    Fields,
    Rule,
)
from trustguard.desk.trial import Trial
from trustguard.services.context import Context
from trustguard.services.feedback import has_ledger
from trustguard.services.rules import list_rules, rule_versions, save_rule, try_on_past, unused_templates
from trustguard.services.scorers import Scorer
from trustguard.services.scoring import fitting_datasets
from trustguard.ui.conditions import ask_for_condition
from trustguard.ui.desk import counted, day, local, step
from trustguard.ui.measures import show_tiles
from trustguard.ui.widgets import attempt, plain
from trustguard.workspace.database import new_id
from trustguard.workspace.datasets import Dataset

EDITED, NEW = "rule_edited", "New rule"
EFFECTS = {Effect.RAISE: "Raise an alert", Effect.QUIETEN: "Quieten the model's alert"}


def choose_rule(context: Context, scorer: Scorer) -> Rule:
    """The one in the editor. It stays as it was read, so that a colleague's later version is noticed."""
    saved, fields = list_rules(context), fields_of(scorer.bundle)
    if EDITED not in st.session_state:
        _edit(saved[0] if saved else _blank(fields))
    st.button(NEW, icon=":material/add:", on_click=_edit, args=(_blank(fields),))
    for rule in saved:
        obstacle = rule.obstacle(fields, scorer.bundle.schema.currency)
        _entry(rule, fields, ":red-badge[Cannot apply]" if obstacle and rule.on else _badge(rule))
    if templates := unused_templates(context):
        with st.expander("Templates for statutory limits", expanded=not saved):
            for rule in templates:
                _entry(rule, fields, ":gray-badge[Unconfirmed]")
    return st.session_state[EDITED]


def build_rule(start: Rule, scorer: Scorer) -> Rule:
    fields, key = fields_of(scorer.bundle), f"{start.id}_{start.version}"
    name = st.text_input("Name", start.name, LONGEST_NAME, key=f"name_{key}")
    if start.basis:
        st.info(plain(start.basis), icon=":material/gavel:")
    slots = st.session_state.setdefault(
        f"slots_{key}", {new_id(): condition for condition in start.conditions}
    )
    with st.container(gap="xsmall"):
        st.markdown("**When all of these hold**")
        conditions = tuple(ask_for_condition(slots, slot, scorer) for slot in list(slots))
        more = {new_id(): _first_condition(fields)}
        st.button(
            "Add a condition",
            icon=":material/add:",
            type="tertiary",
            on_click=slots.update,
            args=(more,),
            disabled=len(slots) >= MOST_CONDITIONS,
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        raises = (
            st.radio(
                "Then",
                EFFECTS.values(),
                list(EFFECTS).index(start.effect),
                key=f"effect_{key}",
                horizontal=True,
            )
            == EFFECTS[Effect.RAISE]
        )
        effect = Effect.RAISE if raises else Effect.QUIETEN
        usual = start.until or (date.today() + timedelta(30) if effect is Effect.QUIETEN else None)
        until = st.date_input("Until", usual, key=f"until_{key}_{effect}", width=140)
        confirmed = None
        if start.basis:
            confirmed = st.date_input(
                "Figure confirmed on",
                start.confirmed_on,
                max_value=date.today(),
                key=f"confirmed_{key}",
                width=160,
            )
    currency = start.currency if start.basis else scorer.bundle.schema.currency
    return replace(
        start,
        name=name,
        conditions=conditions,
        effect=effect,
        until=until,
        confirmed_on=confirmed,
        currency=currency,
    )


def offer_saving(context: Context, scorer: Scorer, rule: Rule) -> None:
    def offer(label: str, *, on: bool) -> None:
        def save() -> None:
            _edit(save_rule(context, scorer, replace(rule, on=on)))

        st.button(
            label,
            type="primary" if on else "secondary",
            on_click=step(save, f"Saved, and {'on' if on else 'off'}."),
        )

    offer("Save" if rule.on else "Save and switch on", on=True)
    offer("Switch off" if rule.on else "Save, switched off", on=False)


def offer_trial(context: Context, scorer: Scorer, rule: Rule) -> None:
    places: dict[str, Dataset | None] = {"The ledger": None} if has_ledger(context, scorer) else {}
    places |= {f"Dataset: {dataset.name}": dataset for dataset in fitting_datasets(context, scorer)}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        asked = st.button("Try it on past data", icon=":material/history:", disabled=not places)
        place = st.selectbox(
            "Past data", places, label_visibility="collapsed", width=190, placeholder="No past data"
        )
        st.space("stretch")
        offer_saving(context, scorer, rule)
    if asked and place:
        with attempt(), st.spinner("Scoring the past"):
            _show_trial(try_on_past(context, scorer, rule, places[place]), rule)


def show_versions(context: Context, scorer: Scorer, rule: Rule) -> None:
    rows = [
        {
            "Version": version.version,
            "Saved": local(version.saved_at) if version.saved_at else "",
            "By": version.saved_by,
            "State": "On" if version.on else "Off",
            "Rule": f"{EFFECTS[version.effect]} when {version.words(fields_of(scorer.bundle))}"
            + (f", until {day(version.until)}" if version.until else ""),
        }
        for version in rule_versions(context, rule.id)
    ]
    if rows:
        with st.expander(counted(len(rows), "version")):
            st.dataframe(pl.DataFrame(rows), hide_index=True)


def _edit(rule: Rule) -> None:
    st.session_state[EDITED] = rule


def _blank(fields: Fields) -> Rule:
    return Rule("", (_first_condition(fields),))


def _first_condition(fields: Fields) -> Condition:
    return Condition("amount", ">", 25_000.0) if "amount" in fields else Condition("score", ">", 0.1)


def _badge(rule: Rule) -> str:
    if not rule.in_force(date.today()):
        return f":gray-badge[{'Ended' if rule.on else 'Off'}]"
    until = f" until {day(rule.until)}" if rule.until else ""
    return (
        f":green-badge[Raises{until}]" if rule.effect is Effect.RAISE else f":orange-badge[Quietens{until}]"
    )


def _entry(rule: Rule, fields: Fields, badge: str) -> None:
    with st.container(gap=None, border=bool(rule.version)):
        icon = ":material/edit:" if st.session_state[EDITED].name == rule.name else None
        st.button(
            f"**{plain(rule.name)}**",
            key=f"edit_{rule.name}",
            type="tertiary",
            icon=icon,
            on_click=_edit,
            args=(rule,),
        )
        st.caption(f"{plain(rule.words(fields))}  \n{badge}")


def _show_trial(trial: Trial, rule: Rule) -> None:
    raises = rule.effect is Effect.RAISE
    noun = "Alerts" if raises else "Quietened"
    beyond = f", {trial.beyond_model:,.0f} beyond the model's" * raises
    tiles = [
        (
            f"{noun} a day" if trial.days else noun,
            f"{trial.a_day or trial.matches:,.1f}",
            f"{trial.matches:,.0f} in all{beyond}.",
        ),
        (
            "Precision",
            "–" if trial.precision is None else f"{trial.precision:.1%}",
            f"{counted(trial.frauds, 'fraud')} in {trial.labelled:,.0f} with a label.",
        ),
        (
            "Frauds that the model missed",
            f"{trial.frauds_beyond_model:,}",
            f"The rule finds these, of the model's {trial.model_missed:,} misses.",
        )
        if raises
        else ("Frauds silenced", f"{trial.frauds:,}", "The model caught them, and nobody would look."),
    ]
    show_tiles(tiles)
    period = f" over {trial.days:,.0f} days" if trial.days else ""
    st.caption(
        f"On the latest {trial.transactions:,} transactions{period}. "
        "The model misses less on rows that it was trained on."
    )
