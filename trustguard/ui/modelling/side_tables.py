"""Side tables on the pages: attaching them to a dataset, and refreshing those that a product keeps."""

from datetime import datetime, timedelta
from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trustguard.data.display import moment
from trustguard.data.inference.assumptions import join_words
from trustguard.data.reading import EXTENSIONS
from trustguard.data.schema import Join, Schema
from trustguard.features.side_tables.lookup import table_needed
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.dataset_tables import attach_tables, detach_table, matched_shares
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.side_tables import refresh_tables, stored_tables
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.side_tables import StoredTable

_REFRESHED = "side tables refreshed"


def show_side_tables(context: Context, dataset: Dataset) -> None:
    action, schema = Action(context, Clearance.SCIENTIST, on=dataset.id), dataset.schema

    def attach(files: list[UploadedFile]) -> None:
        go(dataset=attach_tables(context, dataset.id, [(file.name, file) for file in files]).id)

    def detach(join: Join) -> None:
        go(dataset=detach_table(context, dataset.id, join.name).id)

    shares = matched_shares(dataset)
    for join in schema.joins:
        with st.container(border=True, gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center"):
                icon = ":material/schedule:" if join.events else ":material/badge:"
                found = "have an earlier event in it" if join.events else "find their row in it"
                st.markdown(
                    f"{icon} **{plain(join.name)}** · {shares[join.name]:.1%} of payments {found}",
                    width="stretch",
                )
                Action(context, Clearance.SCIENTIST, on=(dataset.id, join.name)).button(
                    "Detach", partial(detach, join), "Detached.", icon=":material/link_off:"
                )
            st.markdown(plain(join_words(join)))
            st.caption(plain(_columns_words(join, schema)))
    if not schema.joins:
        st.markdown(
            "A **customer table** adds what you know of each customer, such as their age and home. A "
            "**table of events**, such as logins and SIM changes, adds the time since each kind "
            "and how many there were."
        )
    if context.workspace.demo:
        st.caption("Import your own payments first. Side tables are attached in your own workspace.")
        return
    action.upload("Side tables to attach", EXTENSIONS, attach, accept_multiple_files=True)
    st.caption(
        "Each table needs a column that the payments have too, such as the customer or the account. "
        "A payment sees only earlier events. Once a model is trained, refresh its tables on the Batch page."
    )


def offer_refresh(context: Context, scorer: Scorer) -> None:
    """Shown for a model that reads side tables."""
    schema = scorer.bundle.schema
    if not (stored := stored_tables(context, scorer.product, schema)):
        return

    def refresh(files: list[UploadedFile]) -> None:
        results = refresh_tables(context, scorer.product, schema, [(file.name, file) for file in files])
        told = {each.table: f"{each.added:,} added, {each.replaced:,} replaced" for each in results}
        session().results[_REFRESHED] = told

    if missing := [join for join, table in stored.items() if table is None]:
        st.warning(plain(str(table_needed(missing, "Add each below."))), icon=":material/table:")
    told = session().results.get(_REFRESHED, {})
    with st.expander("Side tables", expanded=bool(missing or told), icon=":material/table:", type="compact"):
        lines = (
            f"- **{plain(join.name)}**: {_state_words(table, schema)}"
            + (f" Last file: {told[join.name]}." if join.name in told else "")
            for join, table in stored.items()
        )
        st.markdown("\n".join(lines))
        Action(context, on=scorer.key).upload(
            "Newer side tables", EXTENSIONS, refresh, accept_multiple_files=True
        )
        st.caption(
            "New events add to the old ones, and a changed row replaces the old. The API sees them at once."
        )


def _columns_words(join: Join, schema: Schema) -> str:
    used = [column.name for column in schema.used_from(join)]
    if join.events:
        return (
            f"It gives {len(used)} columns: the time since each kind, and its counts in 24 hours and 30 days."
        )
    others = [column.name for column in join.columns if column.name not in used]
    return f"Read: {', '.join(used) or 'nothing'}." + (f" Left out: {', '.join(others)}." if others else "")


def _state_words(table: StoredTable | None, schema: Schema) -> str:
    if table is None:
        return "missing."
    size = f"{table.rows:,} {'event' if table.layout.events else 'row'}{'' if table.rows == 1 else 's'}"
    if table.latest is None:
        return f"{size}, changed on {moment(table.stored_at.date(), schema)}."
    latest = (
        datetime(1970, 1, 1) + timedelta(seconds=table.latest)
        if schema.dated
        else table.latest / schema.seconds_per_tick
    )
    return f"{size}, up to {moment(latest, schema)}."
