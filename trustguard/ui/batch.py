"""The Batch page's parts: giving a file, its totals, and its rows one by one."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath

import polars as pl
import streamlit as st

from trustguard.data.display import chance, masked, money
from trustguard.data.profile import SAMPLE_LIKE_RATE
from trustguard.data.reading import EXTENSIONS
from trustguard.data.schema import Role, Schema
from trustguard.data.writing import EXCEL_ROWS, table_bytes
from trustguard.models.tiers import Tier
from trustguard.services.alerts import files_alerts
from trustguard.services.batches import (
    PROBABILITY,
    Batch,
    Summary,
    file_as_traffic,
    sample_rows,
    start_batch,
    template,
)
from trustguard.services.context import Context
from trustguard.services.jobs import delete_job
from trustguard.services.scorers import Scorer
from trustguard.services.scoring import NUMBER
from trustguard.ui.current import mark_if_simulated, remember_transaction
from trustguard.ui.desk import counted
from trustguard.ui.intake import offer_case, show_filed
from trustguard.ui.measures import show_figures
from trustguard.ui.rows import pick_from, row_table
from trustguard.ui.theme import TIER_COLOURS
from trustguard.ui.verdict import show_verdict, show_waterfall
from trustguard.ui.widgets import attempt, plain
from trustguard.workspace.jobs import Job

UPLOADS = "batch_uploads"
DOWNLOAD = ":material/download:"


def offer_upload(context: Context, scorer: Scorer) -> None:
    """Scoring starts as soon as a file arrives."""
    bundle, count = scorer.bundle, st.session_state.setdefault(UPLOADS, 0)
    left, right = st.columns([3, 2], vertical_alignment="center")
    upload = left.file_uploader(
        "Transactions", EXTENSIONS, key=f"upload_{count}", label_visibility="collapsed"
    )
    with right.container(horizontal=True, gap="xsmall"):
        tried = st.button("Score a sample", icon=":material/play_arrow:")
        _offer(
            "Sample",
            "simulated-" * bundle.schema.simulated + "sample.csv",
            lambda: table_bytes(sample_rows(context, scorer), "csv"),
        )
        _offer("Template", "template.csv", lambda: table_bytes(template(bundle), "csv"))
        record = files_alerts(context, bundle) and st.checkbox(
            "File its alerts and add it to account history",
            value=True,
            help="Later scores then know these transactions and labels. Turn it off for trial rows.",
        )
    if upload:
        start_batch(context, scorer, upload.name, upload.getvalue(), record=record)
    elif tried:
        start_batch(
            context,
            scorer,
            "sample.parquet",
            table_bytes(sample_rows(context, scorer), "parquet"),
            record=record and context.workspace.demo,  # Elsewhere it is training data, not traffic.
        )
    if upload or tried:
        st.session_state[UPLOADS] += 1  # A new, empty uploader lets go of the file.
        st.rerun()


def show_needs(scorer: Scorer) -> None:
    schema = scorer.bundle.schema
    names = ", ".join(f"**{plain(column.name)}**" for column in scorer.bundle.inputs)
    with st.card("What the file needs", icon=":material/checklist:"):
        st.markdown(
            f"- One transaction a row, as CSV (also in gzip or zip), Parquet or Excel.\n"
            f"- The columns {names}, in any order. Other columns are carried through to the results.\n"
            f"- To see how the model did, **{plain(schema[Role.LABEL])}** too: 1 for fraud, 0 for legitimate."
        )


def choose_batch(context: Context, jobs: list[Job]) -> Job:
    """The newest by default, with its downloads."""
    by_id = {job.id: job for job in jobs}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        chosen = st.selectbox(
            "Scored file",
            by_id,
            format_func=lambda key: _described(by_id[key]),
            key=f"batch_{jobs[0].id}",
            persist_state="session",
            label_visibility="collapsed",
        )
        job = by_id[chosen]
        if job.result:
            _offer_results(Batch(job))
        st.button(
            "Delete",
            icon=":material/delete:",
            disabled=job.running,
            help="Deletes these results. What the file added to account history stays.",
            on_click=_delete,
            args=(context, job),
        )
    return job


def show_totals(context: Context, batch: Batch) -> None:
    summary, schema = batch.summary, batch.bundle.schema
    st.html(f'<div class="tg-tiers">{"".join(_tier_tile(summary, tier) for tier in reversed(Tier))}</div>')
    worth = f", worth {money(summary.alerted_amount, schema.currency)}," if summary.alerted_amount else ""
    notes = {
        "from accounts with no history": summary.without_history,
        "new to account history": summary.added,
    }
    extra = "".join(f" · {count:,} {note}" for note, count in notes.items() if count)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{counted(summary.alerts, 'alert')}**{plain(worth)} "
            f"in {counted(summary.rows, 'transaction')}:gray[{extra} ]"
        )
        mark_if_simulated(schema.simulated)
        if summary.queue:
            show_filed(summary.queue)
    if summary.kept_out:
        _show_kept_out(context, batch)
    if summary.doubtful:
        st.warning(_doubts(batch), icon=":material/warning:")


def show_rows(context: Context, batch: Batch, *, doubtful: bool = False) -> None:
    """A list on the left, and the chosen row explained on the right."""
    listed, key = batch.listed(doubtful=doubtful), f"{batch.job.id}_{doubtful}"
    left, right = st.columns([2, 3])
    with left:
        picked = pick_from(
            _table(listed, batch.bundle.schema, doubtful),
            key=f"rows_{key}",
            on_pick=lambda: st.session_state.update({f"number_{key}": None}),
            height=460,
        )
        typed = st.number_input(
            "Open any row by its number", 1, batch.summary.rows, None, key=f"number_{key}"
        )
    number = typed or picked or 1
    with right, attempt():
        explanation = batch.explain(number)
        remember_transaction(explanation)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**Row {number:,}**", width="stretch")
            offer_case(context, batch.job.arguments["source"], batch.bundle, explanation.transaction)
            st.page_link("pages/report.py", label="Read the risk report", icon=":material/description:")
        if parties := _parties(explanation.transaction, explanation.schema):
            st.caption(plain(f"Parties: {parties}"))
        show_verdict(explanation)
        show_waterfall(explanation, key="row_waterfall", height=340)


def show_outcome(batch: Batch) -> None:
    """How the model did against the file's labels."""
    labelled, frauds, weight = batch.summary.labelled, batch.summary.labelled_frauds, 1.0
    if frauds in (0, labelled):
        kind = "fraud" if frauds else "legitimate"
        st.info(f"All {labelled:,} labelled rows are {kind}. Measuring a model needs rows of both kinds.")
        return
    if frauds / labelled > SAMPLE_LIKE_RATE:
        weight = st.number_input(
            f"With {frauds / labelled:.0%} fraud this looks like a sample, which flatters precision. "
            "How many legitimate transactions does each one here stand for?",
            min_value=1.0,
            value=max(float(batch.bundle.schema.legit_weight), 1.0),
            step=1.0,
            key=f"weight_{batch.job.id}",
        )
    figures = batch.figures(legit_weight=weight)
    show_figures(figures)
    st.caption(
        f"On {labelled:,} labelled rows, at a fraud rate of {figures.fraud_rate:.2%}. "
        "Rows that the model was trained on flatter it."
    )


def _show_kept_out(context: Context, batch: Batch) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info(
            f"Scored, but kept out of the queue and account history: {batch.summary.kept_out}.",
            icon=":material/filter_alt:",
        )
        asked = st.button("File it as real traffic", icon=":material/inbox:")
    if asked:
        with attempt():
            file_as_traffic(context, batch)
            st.rerun()


def _offer(label: str, name: str, content: Callable[[], bytes]) -> None:
    st.download_button(label, content, name, icon=DOWNLOAD, on_click="ignore")


def _offer_results(batch: Batch) -> None:
    stem = PurePath(batch.job.arguments["name"]).stem
    stem += "-scored-by-simulated-model" if batch.bundle.schema.simulated else "-scored"
    formats = {"CSV": "csv", "Parquet": "parquet"} | (
        {"Excel": "xlsx"} if batch.summary.rows <= EXCEL_ROWS else {}
    )
    for label, suffix in formats.items():
        _offer(label, f"{stem}.{suffix}", partial(batch.export, suffix))


def _delete(context: Context, job: Job) -> None:
    with attempt():
        delete_job(context, job.id)


def _described(job: Job) -> str:
    started = job.started_at.astimezone()
    return f"{job.arguments['name']}  ·  {job.arguments['model']}  ·  {started.day} {started:%b, %H:%M:%S}"


def _tier_tile(summary: Summary, tier: Tier) -> str:
    count = summary.tiers[tier]
    share = f"{count / summary.rows:.1%}" if count * 1000 >= summary.rows or not count else "&lt;0.1%"
    figures = f'<b>{count:,}</b><span class="tg-faint">{share}</span>'
    return f'<div style="--tier: {TIER_COLOURS[tier]}">{tier}{figures}</div>'


def _doubts(batch: Batch) -> str:
    summary, first = batch.summary, batch.listed(doubtful=True).row(0, named=True)
    counts = {
        "Not scored": summary.unscored,
        "Scored, with values to check": summary.doubtful - summary.unscored,
    }
    told = " ".join(f"**{what}: {count:,}.**" for what, count in counts.items() if count)
    remedy = " Correct such cells and upload the file again." if summary.unscored else ""
    return f"{told} Row {first[NUMBER]:,}\\: {plain(first['problem'])}.{remedy}"


def _parties(transaction: dict[str, object], schema: Schema) -> str:
    names = [schema[role] for role in (Role.ACCOUNT, Role.COUNTERPARTY) if schema.has(role)]
    return " to ".join(masked(transaction[name]) for name in names if transaction.get(name) is not None)


def _table(listed: pl.DataFrame, schema: Schema, doubtful: bool) -> pl.DataFrame:
    if doubtful:
        return listed.select(Row=NUMBER, Problem="problem")
    columns = [column for role in (Role.AMOUNT, Role.TYPE, Role.TIME) if (column := schema.column(role))]
    table = row_table(listed, schema, columns).with_columns(Reasons=listed["reasons"].fill_null(""))
    risk = [f"{tier} {chance(value)}" for tier, value in listed.select("risk_tier", PROBABILITY).iter_rows()]
    return table.insert_column(1, pl.Series("Risk", risk, pl.String))
