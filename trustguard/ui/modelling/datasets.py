"""The Data page's controls: importing, choosing, correcting and deleting a dataset."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.display import clipped
from trustguard.data.reading import EXTENSIONS
from trustguard.data.schema import SHARED_ROLES, Kind, Role, Schema
from trustguard.data.values import as_text
from trustguard.errors import InputError
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.datasets import (
    Inspection,
    correct_dataset,
    delete_dataset,
    import_path,
    import_query,
    import_upload,
)
from trustguard.ui.components.actions import Action, close_dialog, dialog
from trustguard.ui.components.address import OWN, choose_subject, go
from trustguard.ui.components.fields import Widget, remembered
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain, progress_in, simulated_badge
from trustguard.ui.frame import switch_workspace, where_kept
from trustguard.ui.modelling.profile import first_rows
from trustguard.ui.modelling.questions import MAIN_ROLES, WEIGHT_HELP, correcting, time_units
from trustguard.workspace.datasets import Dataset

_SINGLE_ROLES = (
    *MAIN_ROLES,
    *(role for role in Role if role not in (*MAIN_ROLES, *SHARED_ROLES)),
)
_ROLE_TITLES = {
    Role.COUNTERPARTY_BALANCE_BEFORE: "Counterparty's old balance",
    Role.COUNTERPARTY_BALANCE_AFTER: "Counterparty's new balance",
    Role.ID: "Transaction ID",
    Role.CREDIT: "Credit (beside debits)",
    Role.DIRECTION: "Direction (Dr or Cr)",
    Role.CURRENCY: "Currency column",
}
_DAY_ORDERS = {None: "As the file shows", True: "Day first", False: "Month first"}
_DECIMAL_MARKS = {None: "As the file shows", True: "Decimal comma", False: "Decimal point"}


def offer_import(context: Context) -> None:
    """A file always goes to the user's own workspace, even when it is given in the demo."""
    action, state = Action(context, Clearance.SCIENTIST), session()
    widths = [5, 3.4, 1.7] if context.actor.owns_machine else [98, 1, 1]
    left, right, last = st.columns(widths, vertical_alignment="center")
    place = st.empty()

    def take(importer: Callable[..., Dataset], *source: object) -> None:
        dataset = importer(enter_workspace(context.actor, demo=False), *source, progress=progress_in(place))
        state.rounds["path"] += 1
        switch_workspace(context, OWN, dataset=dataset.id, data_tab=None)

    def take_path() -> None:
        if not path.strip():
            raise InputError("The path is empty. Type where the file is, or upload it.")
        take(import_path, path)

    with left:
        action.upload(
            "File to import",
            EXTENSIONS,
            lambda files: take(import_upload, files[0], files[0].name),
            label_visibility="collapsed",
        )
    if context.actor.owns_machine:
        with right.form(state.key("path"), border=False), st.container(horizontal=True, gap="xsmall"):
            path = st.text_input(
                "Path", placeholder="or a path on this machine", label_visibility="collapsed"
            )
            action.button("Import", take_path, submits=True)
        with last:
            action.opens(
                "From SQL", lambda: _ask_for_query(context), icon=":material/database:", width="stretch"
            )
    if context.workspace.demo:
        st.caption("A file that you import goes to your own workspace, which then opens.")


@dialog("Import from a database")
def _ask_for_query(context: Context) -> None:
    def take() -> None:
        dataset = import_query(
            enter_workspace(context.actor, demo=False), address, sql, progress=progress_in(place)
        )
        close_dialog()
        switch_workspace(context, OWN, dataset=dataset.id, data_tab=None)

    with st.form("query", border=False):
        example = "postgresql://user:password@host/name"
        address = st.text_input("Database address", type="password", autocomplete="off", placeholder=example)
        sql = st.text_area("Query", placeholder="SELECT * FROM payments")
        st.caption("The database is only read. Neither the address nor the query is kept.")
        place = st.empty()
        Action(context, Clearance.SCIENTIST).button("Run and import", take, submits=True, type="primary")


def show_needs(context: Context) -> None:
    with st.card("Import your first dataset", icon=":material/database:"):
        st.markdown(
            "- One transaction a row, as CSV or JSON (also in gzip or zip), Parquet or Excel, as exported.\n"
            "- If you have one, a column that marks fraud: 1 and 0, yes and no, or fraud and legit.\n"
            "- Time, amount, type, accounts and balances all help, and none is required. "
            "TrustGuard works out which column is which, and you can correct it.\n"
            f"- The file stays {where_kept(context)}."
        )


def choose_dataset(stored: list[Dataset]) -> Dataset:
    """One choice for every page that works on a dataset."""
    by_id = {dataset.id: dataset for dataset in stored}
    titles = {dataset.id: dataset.name for dataset in stored}
    current = by_id[choose_subject("dataset", "Dataset", titles, label_visibility="collapsed", width=340)]
    if current.schema.simulated:
        simulated_badge()
    return current


def offer_deletion(context: Context, dataset: Dataset) -> None:
    def delete() -> None:
        delete_dataset(context, dataset.id)
        go(dataset=None)

    Action(context, Clearance.SCIENTIST, on=dataset.id).confirmed(
        "Delete",
        f"Delete the {dataset.rows:,} rows of **{plain(dataset.name)}**? Your own file, the models and GANs "
        "trained on it, and transaction history stay.",
        "Delete for good",
        delete,
        "Deleted.",
        icon=":material/delete:",
    )


def edit_roles(context: Context, dataset: Dataset) -> None:
    schema, action = dataset.schema, correcting(context, dataset)
    names = [column.name for column in schema.columns if not column.derived]

    def ask(widget: Widget, label: str, options: Iterable[Any] | None = None, **settings: Any) -> Any:
        """Fields start afresh from each saved schema."""
        name = ("roles", dataset.id, dataset.version, label)
        return remembered(widget, label, options, name=name, **action.allowed(settings))

    def save() -> None:
        correct_dataset(context, dataset.id, roles=_roles(schema, chosen, inputs, entities), **settings)
        session().memory.forget("roles", dataset.id)

    with st.container(border=True):
        places = [place for _ in range(0, len(_SINGLE_ROLES), 5) for place in st.columns(5)]
        chosen = {
            role: ask(
                place.selectbox,
                _ROLE_TITLES.get(role, role.capitalize()),
                [None, *names],
                default=schema.name(role),
                format_func=lambda name: "—" if name is None else name,
            )
            for role, place in zip(_SINGLE_ROLES, places, strict=False)
        }
        inputs = [column.name for column in schema.columns if column.role is Role.INPUT]
        inputs = ask(st.multiselect, "Other inputs", names, default=inputs, placeholder="None")
        entities = ask(
            st.multiselect,
            "Entities",
            names,
            default=[column.name for column in schema.columns if column.role is Role.ENTITY],
            placeholder="None",
            help="Such as a device or an IP address. A model reads their history, and none of their values.",
        )
        settings = _settings(dataset, ask)
        action.button("Save", save, "Saved.", type="primary")


def _settings(dataset: Dataset, ask: Callable[..., Any]) -> dict[str, Any]:
    schema, places = dataset.schema, st.columns(5)
    settings: dict[str, Any] = {
        "name": ask(places[0].text_input, "Name", default=dataset.name),
        "currency": ask(
            places[1].text_input, "Currency", default=schema.currency or "", placeholder="such as PKR"
        ),
        "legit_weight": ask(
            places[2].number_input,
            "Sampling weight",
            default=float(schema.legit_weight),
            min_value=1.0,
            help=WEIGHT_HELP,
        ),
    }
    settings["decimal_comma"] = ask(
        places[1].selectbox,
        "Numbers like 12.500",
        _DECIMAL_MARKS,
        default=schema.decimal_comma,
        format_func=_DECIMAL_MARKS.__getitem__,
        placeholder=_DECIMAL_MARKS[None],
    )
    if schema.complete:
        settings["complete"] = ask(places[2].checkbox, "It is all the traffic, and no sample", default=True)
    time = schema.column(Role.TIME)
    if time and time.kind is Kind.NUMBER:
        ticks = time_units(schema)
        settings["seconds_per_tick"] = ask(
            places[3].selectbox,
            "The time counts",
            ticks,
            default=schema.seconds_per_tick,
            format_func=ticks.__getitem__,
        )
    elif any(column.kind is Kind.DATETIME for column in schema.columns):
        settings["time_zone"] = ask(
            places[3].text_input,
            "Time zone",
            default=schema.time_zone or "",
            placeholder="such as Asia/Karachi",
            help="The zone of the local times. UTC, offset and Unix times are moved to it.",
        )
        settings["day_first"] = ask(
            places[4].selectbox,
            "Dates like 03/04/2024",
            _DAY_ORDERS,
            default=schema.day_first,
            format_func=_DAY_ORDERS.__getitem__,
            placeholder=_DAY_ORDERS[None],
        )
    return settings


def _roles(
    schema: Schema, chosen: dict[Role, str | None], inputs: list[str], entities: list[str]
) -> dict[str, Role]:
    single: dict[str, Role] = {}
    for role, name in chosen.items():
        if name and single.setdefault(name, role) is not role:
            raise InputError(
                f"'{name}' is set as both the {single[name]} and the {role}. Choose one of them."
            )
    if both := [name for name in entities if name in inputs and name not in single]:
        raise InputError(f"'{both[0]}' is set as both an input and an entity. Choose one of them.")
    ignored = {column.name: Role.IGNORED for column in schema.columns if not column.derived}
    return ignored | dict.fromkeys(inputs, Role.INPUT) | dict.fromkeys(entities, Role.ENTITY) | single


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
        "own training rows. To learn from a column all the same, choose it under **Learn from anyway** on "
        "the Train page."
    )
