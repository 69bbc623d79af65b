"""The Rules page's Lists tab: finding entries, adding them by hand or from a file, and removing them."""

import re
from datetime import date
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.masking import masked_values
from trustguard.data.reading import EXTENSIONS
from trustguard.desk.lists import ListEntry, ListName, ListSearch
from trustguard.features.entity_names import EntityKind, kind_title
from trustguard.services.context import Context
from trustguard.services.desk import lists
from trustguard.services.desk.lists import PAGE, Added
from trustguard.ui.components.actions import Action, close_dialog, dialog
from trustguard.ui.components.fields import draft_text, remembered
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import choose_page, local, table_height
from trustguard.ui.desk.lists import COLOURS, ask_for_terms, clearance_for, offer_removal

LISTS = "Lists"
_ADDED, _FORM, _AS_THE_FILE_SAYS = "list entries added", "new list entries", "As the file says"
_DATES = {"As the dates show": None, "Day first": True, "Month first": False}


def show_lists(context: Context) -> None:
    tools, results = (
        st.container(horizontal=True, vertical_alignment="center", gap="xsmall"),
        session().results,
    )
    with tools:
        look = {"label_visibility": "collapsed"}
        name = remembered(
            st.segmented_control,
            "Show",
            list(ListName),
            name=("lists", "list"),
            format_func=str.capitalize,
            **look,
        )
        text = remembered(
            st.text_input,
            "Search the lists",
            name=("lists", "text"),
            default="",
            placeholder="Search by value or reason",
            icon=":material/search:",
            width=260,
            **look,
        )
        search = ListSearch(list_name=name, text=text)
        Action(context).download(
            "Export",
            "simulated-lists.csv" if context.workspace.demo else "lists.csv",
            partial(lists.export_entries, context, search),
            help="Card numbers and CNICs are masked.",
        )
        st.space("stretch")
        removal = st.container(width="content")
        Action(context).opens("Upload a file", partial(_ask_for_file, context), icon=":material/upload_file:")
        Action(context).opens("Add", partial(_ask_for_values, context), icon=":material/add:", type="primary")
    with st.container():
        if added := results.get(_ADDED):
            (st.warning if added.warning else st.success)(plain(f"{added.words} {added.warning or ''}"))
    key = f"lists_page_{hash(search)}"
    entries, total = lists.find_entries(context, search, st.session_state.get(key, 1))
    if total and not entries:
        st.session_state[key] = 1
        entries, total = lists.find_entries(context, search)
    if not entries:
        st.info(
            "No entry matches."
            if search != ListSearch()
            else "The lists are empty. Add entries here, or press **Block or watch** on a case."
        )
        return
    if ticked := _show_table(entries):
        with removal:
            offer_removal(context, ticked, icon=":material/delete:")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Entries: {total:,}, the latest first, for all products. Tick some to remove them.")
        choose_page(total, PAGE, key)


def _show_table(entries: list[ListEntry]) -> list[ListEntry]:
    """The ticked ones. Ticks are positions, so they go when the entries change."""
    rows = [
        {
            "List": [entry.list_name.capitalize() if entry.in_force(date.today()) else "Expired"],
            "Kind": kind_title(entry.entity.kind),
            "Value": entry.entity.label,
            "Reason": entry.reason,
            "Last day": str(entry.until or ""),
            "Added": f"{local(entry.added_at)} by {entry.added_by}" if entry.added_at else "",
        }
        for entry in entries
    ]
    colours = {name.capitalize(): colour for name, colour in COLOURS.items()} | {"Expired": "gray"}
    event = st.dataframe(
        pl.DataFrame(masked_values(rows)),
        key=f"list_entries_{hash(tuple(entry.number for entry in entries))}",
        on_select="rerun",
        selection_mode="multi-row",
        hide_index=True,
        height=table_height(len(rows), 12),
        column_config={
            "List": st.column_config.MultiselectColumn(
                options=colours, color=list(colours.values()), width=80
            )
        },
    )
    return [entries[row] for row in event["selection"]["rows"]]


def _kinds(context: Context) -> list[str]:
    known = dict.fromkeys([EntityKind.ACCOUNT.value, *lists.kinds_in_use(context), *map(str, EntityKind)])
    return [kind for kind in known if kind != EntityKind.REFERENCE]


def _done(added: Added) -> None:
    session().results[_ADDED] = added
    session().memory.forget(_FORM, "values")
    close_dialog()


@dialog("Add to a list", width="medium")
def _ask_for_values(context: Context) -> None:
    kind = remembered(
        st.selectbox, "Kind", _kinds(context), name=(_FORM, "kind"), default="account", format_func=kind_title
    )
    values = re.split(r"[\n,;]", draft_text("Values, one a line", name=(_FORM, "values"), max_chars=100_000))
    name, reason, until = ask_for_terms(_FORM)
    Action(context, clearance_for(name), on=name).button(
        f"Add to the {name} list",
        lambda: _done(lists.add_typed(context, name, kind, values, reason, until=until)),
        type="primary",
    )


@dialog("Upload a list", width="medium")
def _ask_for_file(context: Context) -> None:
    st.caption(
        "One column of values, or a table whose columns may also give each row's **Kind**, **Reason** and "
        "**Last day**. Entries that are on the list already stay there."
    )
    upload = st.file_uploader("File of entries", EXTENSIONS, label_visibility="collapsed")
    with st.container(horizontal=True):
        kinds = [_AS_THE_FILE_SAYS, *_kinds(context)]
        kind = remembered(
            st.selectbox, "Kind", kinds, name=(_FORM, "of file"), default=kinds[0], format_func=kind_title
        )
        dates = remembered(st.selectbox, "Dates", _DATES, name=(_FORM, "dates"), default=next(iter(_DATES)))
    name, reason, until = ask_for_terms(_FORM)

    def take() -> None:
        assert upload
        chosen = "" if kind == _AS_THE_FILE_SAYS else kind
        terms: dict[str, Any] = {"kind": chosen, "reason": reason, "until": until, "day_first": _DATES[dates]}
        _done(lists.import_entries(context, name, upload.name, upload.getvalue(), **terms))

    Action(context, clearance_for(name), on=(name, upload and upload.file_id)).button(
        f"Add to the {name} list", take, type="primary", disabled=upload is None
    )
