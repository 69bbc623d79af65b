"""The Models page's Shadow tab: starting a challenger in shadow, its result, stopping and promoting it."""

import polars as pl
import streamlit as st

from trustguard.data.schema import Role
from trustguard.desk.replay import SCORE
from trustguard.desk.shadow import CHALLENGER, LIVE, ShadowResult
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.registry import Entry
from trustguard.services.modelling.shadow import (
    MAX_LISTED,
    SHADOW_RESULT,
    ShadowRun,
    compare_shadow,
    promote_shadow,
    running_shadow,
    start_shadow,
    stop_shadow,
)
from trustguard.services.scoring.what_if import NUMBER
from trustguard.ui.components.actions import Action
from trustguard.ui.components.current import follow_live_model
from trustguard.ui.components.rows import number_formats, row_table
from trustguard.ui.components.widgets import attempt, plain, progress_bar
from trustguard.ui.desk.common import counted, local, table_height
from trustguard.ui.modelling.leaderboard import select_model
from trustguard.workspace import shadows


def show_shadow(context: Context, entries: list[Entry], chosen: Entry) -> None:
    """`entries` are the models of the chosen one's product."""
    product, run = chosen.model.product, None
    shadow = running_shadow(context, product)
    challenger = next((entry for entry in entries if shadow and entry.model.id == shadow.model_id), None)
    if shadow and challenger:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"**{plain(challenger.title)}** is in shadow :gray[· since {local(shadow.started_at)}]",
                width="stretch",
            )
            _offer_ending(context, challenger)
        with attempt(), progress_bar() as progress:
            run = compare_shadow(context, product, progress)
    if run:
        _show_result(run.result, run.challenger)
        _show_disagreements(run)
    if challenger is not chosen:
        _offer_start(context, entries, chosen, challenger)
        _show_last_run(context, chosen)


def _offer_start(context: Context, entries: list[Entry], chosen: Entry, challenger: Entry | None) -> None:
    if not any(entry.live for entry in entries):
        st.info("A shadow is compared with the live model, and there is none. Promote a model first.")
    elif not chosen.live:
        st.markdown(
            "In shadow, a model scores the files and API calls that arrive from now on, and decides nothing. "
            "It is compared with the live model as labels come in."
        )
        instead = f" instead of v{challenger.model.number}" if challenger else ""
        Action(context, Clearance.SCIENTIST, on=chosen.model.id).button(
            f"Run v{chosen.model.number} in shadow{instead}",
            lambda: start_shadow(context, chosen.model.id),
            "It is in shadow.",
            type="secondary" if challenger else "primary",
            icon=":material/visibility:",
        )
    elif not challenger:
        st.info("This model is live. Choose another above, or train one, to try it in shadow.")


def _offer_ending(context: Context, challenger: Entry) -> None:
    def promote() -> None:
        promote_shadow(context, challenger.model.id)
        follow_live_model(challenger.model.product)
        select_model(challenger)

    action = Action(context, Clearance.SCIENTIST, on=challenger.model.id)
    question = f"Should **{plain(challenger.title)}** decide on live traffic from now on?"
    action.confirmed(
        "Promote the challenger",
        f"{plain(' '.join(challenger.card.warnings))}\n\n{question}",
        "Make it live",
        promote,
        "It is live.",
        icon=":material/publish:",
    )
    action.confirmed(
        "Stop the shadow",
        "The figures so far stay on record. A new shadow run starts from nothing.",
        "Stop it",
        lambda: stop_shadow(context, challenger.model.id),
        "Stopped.",
        icon=":material/stop:",
    )


def _show_result(result: ShadowResult, challenger: Entry) -> None:
    st.subheader(plain(result.verdict), anchor=False)
    if result.traffic.transactions:
        headings = [
            "Measure",
            f"Challenger, v{challenger.model.number}",
            f"Live, {result.against.split()[0]}",
        ]
        st.dataframe(pl.DataFrame(result.table(), headings, orient="row"), hide_index=True, height="content")
        st.caption(
            f"On the same {counted(result.traffic.transactions, 'transaction')}, each scored with what was "
            "known when it arrived. Rules are left out. Ranges are 95% intervals."
        )
    for caveat in result.caveats:
        st.caption(plain(caveat))


def _show_disagreements(run: ShadowRun) -> None:
    listed, schema = run.disagreements.with_row_index(NUMBER), run.live.bundle.schema
    if listed.is_empty():
        return
    roles = (Role.ID, Role.TIME, Role.ACCOUNT, Role.AMOUNT)
    table = row_table(listed, schema, [column for role in roles if (column := schema.column(role))]).drop(
        "Row"
    )
    ours, theirs = listed[f"{SCORE}:{CHALLENGER}"], listed[f"{SCORE}:{LIVE}"]
    told = {
        "Alerted by": ["Challenger" if score >= run.challenger.facts.threshold else "Live" for score in ours],
        "Challenger's score": list(map(run.challenger.score_kind.shown, ours)),
        "Live score": list(map(run.live.score_kind.shown, theirs)),
    }
    st.markdown("**Alerts that only one of them raised**")
    st.dataframe(
        pl.DataFrame(told).hstack(table),
        hide_index=True,
        placeholder="",
        height=table_height(listed.height, 8),
        column_config=number_formats(table),
    )
    if listed.height == MAX_LISTED:
        st.caption(f"The largest {MAX_LISTED} are listed.")


def _show_last_run(context: Context, entry: Entry) -> None:
    for shadow in shadows.listed(context.workspace, entry.model.product):
        if shadow.model_id == entry.model.id and shadow.ended_at and shadow.result:
            period = f"{local(shadow.started_at)} to {local(shadow.ended_at)}"
            st.markdown(f"**v{entry.model.number}** was in shadow :gray[· {period}]")
            _show_result(SHADOW_RESULT.validate_python(shadow.result), entry)
            return
