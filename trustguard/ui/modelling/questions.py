"""What only a table's owner can settle: the label, the order of dates, a sample's weight."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from trustguard.data.corrections import TIME_UNITS
from trustguard.data.display import clipped, readable
from trustguard.data.inference.assumptions import time_unit
from trustguard.data.labels import FraudValueNeeded
from trustguard.data.parsing.dates import DayOrderNeeded
from trustguard.data.profiling.profile import ClassBalance
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError
from trustguard.models.sampling.detection import Sample
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.datasets import Inspection, correct_dataset
from trustguard.ui.components.actions import Action
from trustguard.ui.components.fields import remembered
from trustguard.ui.components.widgets import plain
from trustguard.ui.modelling.profile import unreadable_rows
from trustguard.workspace.datasets import Dataset

MAIN_ROLES = (Role.LABEL, Role.TIME, Role.AMOUNT, Role.TYPE, Role.ACCOUNT, Role.COUNTERPARTY)
WEIGHT_HELP = "How many legitimate rows each one in the file stands for. Above 1, transaction history is off."
DAY_ORDERS = {True: "Day first", False: "Month first"}
MAX_CANDIDATES = 4


def correcting(context: Context, dataset: Dataset) -> Action:
    return Action(context, Clearance.SCIENTIST, on=(dataset.id, dataset.name, dataset.version))


def time_units(schema: Schema) -> dict[float, str]:
    """The usual units of a clock that only counts, and the schema's own."""
    sizes = sorted({*map(float, TIME_UNITS.values()), schema.seconds_per_tick})
    return {size: time_unit(replace(schema, seconds_per_tick=size)) for size in sizes}


def ask_day_order(action: Action, doubt: str, answer: Callable[[bool], object]) -> None:
    """`doubt` is the error's message, which goes on to a remedy for the command line."""
    with st.card("Does the day or the month come first?", icon=":material/help:", height="content"):
        st.markdown(plain(doubt.partition(DayOrderNeeded.QUESTION)[0] + DayOrderNeeded.QUESTION + "."))
        with st.container(horizontal=True, vertical_alignment="center"):
            for day_first, title in DAY_ORDERS.items():
                action.button(title, partial(answer, day_first))
            st.caption("The answer is remembered.")


def ask_dataset_day_order(context: Context, dataset: Dataset, doubt: DayOrderNeeded) -> None:
    def answer(day_first: bool) -> None:
        correct_dataset(context, dataset.id, day_first=day_first)

    ask_day_order(correcting(context, dataset), str(doubt), answer)


def show_findings(context: Context, dataset: Dataset, inspection: Inspection) -> None:
    """What must be settled before training, and how the table was understood."""
    schema = dataset.schema
    if inspection.fraud_value_question:
        _ask_for_fraud_value(context, dataset, inspection.fraud_value_question)
    else:
        _show_obstacles(dataset, inspection)
    for notice in filter(None, (dataset.origin.skipped, *inspection.lost_cells)):
        st.info(plain(notice), icon=":material/info:")
    if inspection.sample:
        _ask_about_sample(context, dataset, inspection.sample, inspection.profile.balance)
    roles = [f"{readable(role)} **{plain(schema[role])}**" for role in MAIN_ROLES if schema.has(role)]
    leaks = [f"Left out as a leak **{plain(', '.join(inspection.leaks))}**"] if inspection.leaks else []
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(" · ".join(roles + leaks))
        if schema.has(Role.TIME) and not (schema.dated or schema.simulated):
            _offer_time_unit(context, dataset)


def _show_obstacles(dataset: Dataset, inspection: Inspection) -> None:
    profile = inspection.profile
    if dataset.schema.has(Role.LABEL) and not (profile.balance.frauds and profile.balance.legitimate):
        st.warning(
            "Training needs both frauds and legitimate rows. Check the label.", icon=":material/label:"
        )
    if profile.unreadable:
        line, problem = unreadable_rows(profile, dataset).row(0)
        st.warning(
            f"**Rows that cannot be read: {profile.unreadable:,}.** "
            f"{dataset.origin.unit} {line:,}\\: {plain(problem)}. "
            "Correct the file and import it again, or change that column's role.",
            icon=":material/warning:",
        )


def _offer_time_unit(context: Context, dataset: Dataset) -> None:
    units, label = time_units(dataset.schema), f"Each **{plain(dataset.schema[Role.TIME])}** is taken for"
    st.caption(label, width="content")
    Action(context, Clearance.SCIENTIST, on=dataset.id).choice(
        st.selectbox,
        "Unit of time",
        units,
        dataset.schema.seconds_per_tick,
        lambda seconds: correct_dataset(context, dataset.id, seconds_per_tick=seconds),
        "Saved.",
        format_func=units.__getitem__,
        label_visibility="collapsed",
        width=150,
    )


def ask_for_label(context: Context, dataset: Dataset, inspection: Inspection) -> None:
    """For a dataset with no label. It comes before the ways to do without one."""
    told = "No column looks like a fraud label. If one is, choose it under Roles."
    if not inspection.label_candidates:
        st.caption(told)
        return
    with st.card("Does one of these columns mark fraud?", icon=":material/help:", height="content"):
        for name, counts in list(inspection.label_candidates.items())[:MAX_CANDIDATES]:
            with st.container(horizontal=True, vertical_alignment="center"):
                correcting(context, dataset).button(
                    f"Use {plain(name)}",
                    partial(correct_dataset, context, dataset.id, roles={name: Role.LABEL}),
                )
                st.caption(plain(", ".join(_counted(value, rows) for value, rows in counts.items())))


def _ask_for_fraud_value(context: Context, dataset: Dataset, question: FraudValueNeeded) -> None:
    def ask(label: str, values: list[str]) -> list[str]:
        return remembered(
            st.pills,
            label,
            values,
            name=("label", dataset.id, question.column, label),
            default=[],
            format_func=lambda value: plain(_counted(value, question.counts[value])),
            selection_mode="multi",
            wrap=True,
        )

    def save() -> None:
        if not fraud:
            raise InputError("Choose the value that means fraud first.")
        correct_dataset(context, dataset.id, fraud_value=fraud, legit_value=legitimate or None)

    values = list(question.counts)
    with st.card(
        f"Which value of {plain(question.column)} means fraud?", icon=":material/help:", height="content"
    ):
        fraud, legitimate = ask("Fraud", values), []
        if len(values) > 2:
            legitimate = ask("Legitimate (the rest stay unlabelled)", [v for v in values if v not in fraud])
        correcting(context, dataset).button("Use these values", save, type="primary")


def _counted(value: str, rows: int) -> str:
    return f"{clipped(value, 30)} ({rows:,} rows)"


def _ask_about_sample(context: Context, dataset: Dataset, sample: Sample, balance: ClassBalance) -> None:
    with st.card("Is this file a sample?", icon=":material/help:"):
        meanwhile = ["leaves transaction history out"] if sample.partial_history else []
        if sample.weight:
            meanwhile.append(f"takes each legitimate row to stand for {sample.weight:g}")
        st.markdown(
            f"It looks like one, because **{plain(sample.evidence)}**. If legitimate rows were left out, "
            "give either figure; otherwise precision and probabilities will come out too high."
            + (f" Until you answer, training {' and '.join(meanwhile)}." if meanwhile else "")
        )
        with (
            st.form(f"sample_{dataset.id}", border=False),
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            weight = st.number_input(
                "Each legitimate row stands for",
                1.0,
                value=None,
                placeholder=f"{sample.weight:g}" if sample.weight else None,
                help=WEIGHT_HELP,
            )
            percent = st.number_input(
                "or the true fraud rate, in %", 0.0001, 100 * balance.rate_in_file, None, format="%.4f"
            )

            def weigh() -> None:
                if not (weight or percent or sample.weight):
                    raise InputError("Type one of the two figures first.")
                from_rate = percent and round(balance.weight_for(percent / 100), 2)
                stands_for = weight or from_rate or sample.weight
                correct_dataset(context, dataset.id, legit_weight=stands_for)

            action = correcting(context, dataset)
            action.button("It is a sample", weigh, submits=True, type="primary")
            action.button(
                "It is all the traffic",
                lambda: correct_dataset(context, dataset.id, complete=True),
                submits=True,
            )
