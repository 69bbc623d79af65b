"""The Data page's controls: importing, choosing, correcting and deleting a dataset."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.display import clipped, readable
from trustguard.data.profile import ClassBalance
from trustguard.data.reading import EXTENSIONS
from trustguard.data.schema import Kind, Role, Schema
from trustguard.data.values import as_text
from trustguard.errors import InputError
from trustguard.services.context import Context
from trustguard.services.datasets import (
    Inspection,
    correct_dataset,
    delete_dataset,
    import_path,
    import_upload,
)
from trustguard.services.workspaces import enter_workspace
from trustguard.ui.frame import switch_workspace, where_kept
from trustguard.ui.profile import first_rows
from trustguard.ui.widgets import attempt, plain, progress_bar, simulated_badge
from trustguard.workspace.datasets import Dataset

CHOSEN = "dataset_id"
"""The session's key for the dataset being worked on, which other pages start from."""
_IMPORTS = "dataset_imports"
_MAIN_ROLES = (Role.LABEL, Role.TIME, Role.AMOUNT, Role.TYPE, Role.ACCOUNT, Role.COUNTERPARTY)
_SINGLE_ROLES = (
    *_MAIN_ROLES,
    *(role for role in Role if role not in (*_MAIN_ROLES, Role.INPUT, Role.IGNORED)),
)
_ROLE_TITLES = {
    Role.COUNTERPARTY_BALANCE_BEFORE: "Counterparty's old balance",
    Role.COUNTERPARTY_BALANCE_AFTER: "Counterparty's new balance",
    Role.ID: "Transaction ID",
}
_TICKS = {0.001: "Milliseconds", 1.0: "Seconds", 60.0: "Minutes", 3600.0: "Hours", 86_400.0: "Days"}
_DAY_ORDERS = {None: "As the file shows", True: "Day first", False: "Month first"}
_WEIGHT_HELP = "How many legitimate rows each one in the file stands for. Above 1, account history is off."


def offer_import(context: Context) -> None:
    """A file always goes to the user's own workspace, even when it is given in the demo."""
    round_ = st.session_state.setdefault(_IMPORTS, 0)
    left, right = st.columns([3, 2] if context.actor.owns_machine else [99, 1], vertical_alignment="center")
    upload = left.file_uploader(
        "File to import", EXTENSIONS, key=f"import_{round_}", label_visibility="collapsed"
    )
    if upload:
        _import(context, partial(import_upload, upload=upload, file_name=upload.name))
    if context.actor.owns_machine:
        with right.form(f"path_{round_}", border=False), st.container(horizontal=True, gap="xsmall"):
            path = st.text_input(
                "Path", placeholder="or a path on this machine", label_visibility="collapsed"
            )
            asked = st.form_submit_button("Import")
        if asked and path.strip():
            _import(context, partial(import_path, path=path))
    if context.workspace.demo:
        st.caption("A file that you import goes to your own workspace, which then opens.")


def _import(context: Context, importer: Callable[..., Dataset]) -> None:
    with attempt(), progress_bar() as progress:
        dataset = importer(enter_workspace(context.actor, demo=False), progress=progress)
        round_ = st.session_state[_IMPORTS]
        if context.workspace.demo:
            switch_workspace(context, demo=False)
        st.session_state.update({_IMPORTS: round_ + 1, CHOSEN: dataset.id})  # A new uploader frees the file.
        st.rerun()


def show_needs(context: Context) -> None:
    with st.card("Import your first dataset", icon=":material/database:"):
        st.markdown(
            "- One transaction a row, as CSV (also in gzip or zip), Parquet or Excel, as it was exported.\n"
            "- A column that marks fraud: 1 and 0, yes and no, or fraud and legit. A blank is unlabelled.\n"
            "- Time, amount, type, accounts and balances all help, and none is required. "
            "TrustGuard works out which column is which, and you can correct it.\n"
            f"- The file stays {where_kept(context)}."
        )


def choose_dataset(stored: list[Dataset]) -> Dataset:
    """One choice for every page that works on a dataset."""
    by_id = {dataset.id: dataset for dataset in stored}
    current = by_id.get(st.session_state.get(CHOSEN, ""), stored[0])
    key = f"choose_{current.id}_{current.name}"
    st.selectbox(
        "Dataset",
        by_id,
        list(by_id).index(current.id),
        format_func=lambda dataset_id: by_id[dataset_id].name,
        key=key,
        on_change=lambda: st.session_state.update({CHOSEN: st.session_state[key]}),
        label_visibility="collapsed",
        width=340,
    )
    if current.schema.simulated:
        simulated_badge()
    return current


def offer_deletion(context: Context, dataset: Dataset) -> None:
    with st.popover("Delete", icon=":material/delete:", key=f"delete_{dataset.id}"):
        st.markdown(f"Delete the {dataset.rows:,} rows of **{plain(dataset.name)}**?")
        st.caption("Your own file, the models trained on it and their account history stay.")
        if st.button("Delete for good", type="primary"):
            with attempt():
                delete_dataset(context, dataset.id)
                st.rerun()


def show_findings(context: Context, dataset: Dataset, inspection: Inspection) -> None:
    """What must be settled before training."""
    profile, schema = inspection.profile, dataset.schema
    if not schema.has(Role.LABEL):
        st.warning("No column looks like a fraud label. Choose it under Roles.", icon=":material/label:")
    elif not (profile.balance.frauds and profile.balance.legitimate):
        st.warning(
            "Training needs both frauds and legitimate rows. Check the label.", icon=":material/label:"
        )
    if profile.unreadable:
        row, problem = profile.problems.row(0)
        st.warning(
            f"**Rows that cannot be read: {profile.unreadable:,}.** Row {row:,}\\: {plain(problem)}. "
            "Correct the file and import it again, or change that column's role.",
            icon=":material/warning:",
        )
    if inspection.may_be_sample:
        _ask_about_sample(context, dataset, profile.balance)
    roles = [f"{readable(role)} **{plain(schema[role])}**" for role in _MAIN_ROLES if schema.has(role)]
    leaks = [f"Left out as a leak **{plain(', '.join(inspection.leaks))}**"] if inspection.leaks else []
    st.caption(" · ".join(roles + leaks))


def _ask_about_sample(context: Context, dataset: Dataset, balance: ClassBalance) -> None:
    with st.card("Is this file a sample?", icon=":material/help:"):
        st.markdown(
            f"**{balance.rate_in_file:.1%} of its rows are fraud.** If legitimate rows were left out, "
            "give either figure; otherwise precision and probabilities will come out too high."
        )
        with (
            st.form(f"sample_{dataset.id}", border=False),
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            weight = st.number_input("Each legitimate row stands for", 1.0, value=None, help=_WEIGHT_HELP)
            percent = st.number_input(
                "or the true fraud rate, in %", 0.0001, 100 * balance.rate_in_file, None, format="%.4f"
            )
            sample = st.form_submit_button("It is a sample", type="primary")
            whole = st.form_submit_button("It is all the traffic")
        if whole:
            _correct(context, dataset, complete=True)
        elif sample and (weight or percent):
            _correct(
                context, dataset, legit_weight=weight or round(balance.weight_for((percent or 0) / 100), 2)
            )
        elif sample:
            st.error("Type one of the two figures first.")


def _correct(context: Context, dataset: Dataset, **changes: Any) -> None:
    with attempt():
        correct_dataset(context, dataset.id, **changes)
        st.rerun()


def edit_roles(context: Context, dataset: Dataset) -> None:
    schema = dataset.schema
    names = [column.name for column in schema.columns]
    key = f"{dataset.id}_{hash(schema)}"  # Fields start afresh from each saved schema.
    with st.form(f"roles_{key}"):
        places = [place for _ in range(0, len(_SINGLE_ROLES), 5) for place in st.columns(5)]
        chosen = {
            role: place.selectbox(
                _ROLE_TITLES.get(role, role.capitalize()),
                [None, *names],
                [None, *names].index(schema.name(role)),
                format_func=lambda name: "—" if name is None else name,
                key=f"{role}_{key}",
            )
            for role, place in zip(_SINGLE_ROLES, places, strict=False)
        }
        inputs = [column.name for column in schema.columns if column.role is Role.INPUT]
        inputs = st.multiselect("Other inputs", names, inputs, key=f"inputs_{key}", placeholder="None")
        settings = _settings(dataset, key)
        saved = st.form_submit_button("Save", type="primary")
    if saved:
        with attempt():
            _correct(context, dataset, roles=_roles(schema, chosen, inputs), **settings)


def _settings(dataset: Dataset, key: str) -> dict[str, Any]:
    schema, places = dataset.schema, st.columns(5)
    settings: dict[str, Any] = {
        "name": places[0].text_input("Name", dataset.name, key=f"name_{key}"),
        "currency": places[1].text_input(
            "Currency", schema.currency, placeholder="such as PKR", key=f"money_{key}"
        ),
        "legit_weight": places[2].number_input(
            "Sampling weight", 1.0, value=float(schema.legit_weight), help=_WEIGHT_HELP, key=f"weight_{key}"
        ),
    }
    time = schema.column(Role.TIME)
    if time and time.kind is Kind.NUMBER:
        ticks = {schema.seconds_per_tick: f"{schema.seconds_per_tick:g} seconds"} | _TICKS
        settings["seconds_per_tick"] = places[3].selectbox(
            "The time counts", ticks, format_func=ticks.__getitem__, key=f"tick_{key}"
        )
    elif any(column.kind is Kind.DATETIME for column in schema.columns):
        settings["time_zone"] = places[3].text_input(
            "Time zone",
            schema.time_zone,
            placeholder="such as Asia/Karachi",
            help="Times that carry an offset are moved to this zone.",
            key=f"zone_{key}",
        )
        settings["day_first"] = places[4].selectbox(
            "Dates like 03/04/2024",
            _DAY_ORDERS,
            list(_DAY_ORDERS).index(schema.day_first),
            format_func=_DAY_ORDERS.__getitem__,
            key=f"order_{key}",
        )
    return settings


def _roles(schema: Schema, chosen: dict[Role, str | None], inputs: list[str]) -> dict[str, Role]:
    single: dict[str, Role] = {}
    for role, name in chosen.items():
        if name and single.setdefault(name, role) is not role:
            raise InputError(
                f"'{name}' is set as both the {single[name]} and the {role}. Choose one of them."
            )
    return {
        column.name: Role.INPUT if column.name in inputs else Role.IGNORED for column in schema.columns
    } | single


def show_left_out(dataset: Dataset, inspection: Inspection) -> None:
    reasons, rows = inspection.left_out, first_rows(dataset)
    if not reasons:
        st.info("The model can learn from every column.")
        return
    names = sorted(reasons, key=lambda name: name not in inspection.leaks)
    examples = [
        clipped(", ".join(as_text(rows[name]).drop_nulls().unique(maintain_order=True).head(2)), 45)
        for name in names
    ]
    st.dataframe(
        pl.DataFrame(
            {"Column": names, "Why it is left out": [reasons[name] for name in names], "Examples": examples}
        ),
        hide_index=True,
        height="content",
    )
    st.caption(
        "Times still give the hour, and accounts their history. Training repeats the search for leaks on its "
        "own training rows. To learn from a column all the same, make it an input under Roles, or include it "
        "on the Train page."
    )
