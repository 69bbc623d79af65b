"""The Batch page's parts: giving a file, its totals, and its rows one by one."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import PurePath
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.display import moment, money
from trustguard.data.masking import masked, masked_values
from trustguard.data.parsing.names import given_name
from trustguard.data.reading import EXTENSIONS
from trustguard.data.schema import Role, Schema
from trustguard.data.writing import EXCEL_ROWS, table_bytes
from trustguard.desk.case_transactions import events_of
from trustguard.desk.filing import Filed
from trustguard.errors import InputError
from trustguard.ledger.uploads import Upload
from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.alert_rate import excess_alerts
from trustguard.models.tiers import Tier
from trustguard.services.context import Context
from trustguard.services.history import keeps_records
from trustguard.services.jobs.runs import clearance_over, delete_job
from trustguard.services.products import (
    has_several_products,
    needed_columns,
    scorer_for_file,
    set_conventions,
)
from trustguard.services.scoring.batches import (
    LISTED,
    PROBABILITY,
    BatchRun,
    BatchSummary,
    file_as_traffic,
    sample_rows,
    start_batch,
    template,
)
from trustguard.services.scoring.scorers import Scorer, list_scorers
from trustguard.services.scoring.what_if import NUMBER
from trustguard.services.uploads import list_uploads
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import choose_subject, go, show_subject, subject_number
from trustguard.ui.components.current import IN_BATCH, mark_if_simulated, remember_transaction
from trustguard.ui.components.fields import field, remembered
from trustguard.ui.components.jobs import show_job, started_at
from trustguard.ui.components.measures import show_figures
from trustguard.ui.components.products import ask_for_convention, asks_for_convention
from trustguard.ui.components.rows import pick_from, row_table
from trustguard.ui.components.session import session
from trustguard.ui.components.theme import TIER_COLOURS
from trustguard.ui.components.widgets import attempt, plain
from trustguard.ui.desk.common import counted
from trustguard.ui.desk.intake import offer_case, show_filed
from trustguard.ui.scoring.upload_list import counts_words, offer_withdrawal, show_withdrawal
from trustguard.ui.scoring.verdict import ACTION_COLOURS, show_verdict, show_waterfall
from trustguard.workspace.jobs import Job

ROW, ROW_TO_CHECK, HELD = "row", "row_to_check", "held_upload"
LIST_HEIGHT = 226  # The chosen row's verdict must begin on a laptop's first screen.
WRAPPED_ROW = 64  # Only rows this tall wrap their text.
_ALSO_READ = {
    Role.CREDIT: "for money coming in",
    Role.DIRECTION: "to tell money in from money out",
    Role.STATUS: "or else every row counts as settled",
    Role.ID: "so that corrections and confirmed frauds find their transaction",
}


def offer_upload(context: Context, scorer: Scorer) -> None:
    """Scoring starts as soon as a file arrives."""
    bundle, action = scorer.bundle, Action(context)

    def start(name: str, content: bytes, *, record: bool) -> None:
        fitting = scorer_for_file(context, scorer, name, content)
        _start(fitting, partial(start_batch, context, name=name, content=content, record=record))
        if fitting.product != scorer.product:
            go(product=fitting.product, model=None)

    def sample(suffix: str) -> bytes:
        return table_bytes(sample_rows(context, scorer), suffix)

    left, right = st.columns([3, 2], vertical_alignment="center")
    right = right.container(gap="xsmall")
    buttons = right.container(horizontal=True, gap="xsmall")
    with right:
        record = keeps_records(context, bundle.schema) and remembered(
            st.checkbox,
            "File its alerts and add it to transaction history",
            name=("batch", "record"),
            default=True,
            help="Later scores then know these transactions and labels. Turn it off for trial rows.",
        )
    with left:
        action.upload(
            "Transactions",
            EXTENSIONS,
            lambda files: start(files[0].name, files[0].getvalue(), record=record),
            label_visibility="collapsed",
        )
    with buttons:
        action.button(
            "Score a sample",
            # Outside the demo, the sample is training data and not traffic.
            lambda: start("sample.parquet", sample("parquet"), record=record and context.workspace.demo),
            icon=":material/play_arrow:",
        )
        name = "simulated-sample.csv" if bundle.schema.simulated else "sample.csv"
        action.download("Sample", name, partial(sample, "csv"))
        action.download("Template", "template.csv", lambda: table_bytes(template(bundle), "csv"))


def show_progress(context: Context, job: Job) -> None:
    """A file whose dates or times could be read in several ways is held until its question is answered."""
    held = session().results.get(HELD, {})

    def answer(**convention: object) -> None:
        scorer, scoring = held.get(job.id, (None, None))
        alike = (each for each in list_scorers(context) if each.product == job.arguments["product"])
        if not (scorer := scorer or next(alike, None)):
            raise InputError("The model that was to score this file has been deleted. Upload the file again.")
        scorer = set_conventions(context, scorer, **convention)
        delete_job(context, job.id)
        if not scoring:
            _turn_to(None)
            raise InputError("The answer is kept, but the file was not. Upload it again.")
        _start(scorer, scoring)

    if asks_for_convention(job.cause or ""):
        ask_for_convention(Action(context, clearance_over(context, job), on=job.id), job.cause or "", answer)
        return
    if not job.running:
        held.pop(job.id, None)
    show_job(context, job)


def show_needs(scorer: Scorer) -> None:
    schema = scorer.bundle.schema
    names = ", ".join(f"**{plain(given_name(name))}**" for name in needed_columns(scorer.bundle))
    helpful = [
        f"- **{plain(given_name(column.name))}**, {purpose}.\n"
        for role, purpose in _ALSO_READ.items()
        if (column := schema.column(role)) and not column.derived
    ]
    with st.card("What the file needs", icon=":material/checklist:"):
        st.markdown(
            f"- One transaction a row, as CSV or JSON (also in gzip or zip), Parquet or Excel.\n"
            f"- The columns {names}, in any order. Other columns are carried through to the results.\n"
            f"{''.join(helpful)}"
            f"- To see how the model did, **{plain(schema[Role.LABEL])}** too: 1 for fraud, 0 for legitimate."
        )


def choose_batch(context: Context, jobs: list[Job]) -> tuple[Job, Upload | None]:
    """The newest by default, with its downloads. It has an upload if it was recorded."""
    by_id, several = {job.id: job for job in jobs}, has_several_products(context)
    numbered = {upload.number: upload for upload in list_uploads(context)}
    uploads = {job.id: numbered.get((job.result or {}).get("upload", 0)) for job in jobs}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        titles = {job.id: _described(job, uploads[job.id], with_product=several) for job in jobs}
        job = by_id[
            choose_subject(
                "batch", "Scored file", titles, resets=[ROW, ROW_TO_CHECK], label_visibility="collapsed"
            )
        ]
        if job.result:
            _offer_results(context, BatchRun(context, job))
        if (upload := uploads[job.id]) and not upload.withdrawn_at:
            offer_withdrawal(context, upload)

        def delete() -> None:
            delete_job(context, job.id)
            _turn_to(None)

        Action(context, clearance_over(context, job), on=job.id).confirmed(
            "Delete",
            f"Delete the results of **{plain(titles[job.id])}**? This does not withdraw the file: "
            "its alerts, and what it added to transaction history, stay.",
            "Delete for good",
            delete,
            "Deleted.",
            icon=":material/delete:",
            disabled=job.running,
        )
    return job, upload


def show_totals(context: Context, batch: BatchRun, upload: Upload | None) -> None:
    summary, schema = batch.summary, batch.bundle.schema
    if upload:
        show_withdrawal(upload)
    st.html(f'<div class="tg-tiers">{"".join(_tier_tile(summary, tier) for tier in reversed(Tier))}</div>')
    worth = f", worth {money(summary.alerted_amount, schema.currency)}," if summary.alerted_amount else ""
    extra = f" · {summary.without_history:,} from accounts with no history" if summary.without_history else ""
    verdicts = "".join(
        f" :{ACTION_COLOURS[action]}-badge[{count:,} to {action}]"
        for action, count in reversed((summary.actions or {}).items())
        if count
    )
    if verdicts and sum((summary.actions or {}).values()) != summary.alerts:
        verdicts = f". With your rules and lists\\:{verdicts}"
    with st.container(gap=None):
        st.markdown(
            f"**{counted(summary.alerts, 'alert')}**{plain(worth)} "
            f"in {counted(summary.rows, 'transaction')}{verdicts}:gray[{extra} ]"
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            if summary.queue and not (upload and upload.withdrawn_at):
                _show_recorded(context, batch, summary.queue)
            mark_if_simulated(schema.simulated)
    if excess := excess_alerts(batch.bundle, summary.alerts, summary.rows - summary.unscored):
        st.warning(plain(excess), icon=":material/trending_up:")
    if skipped := batch.origin.skipped:
        st.info(plain(skipped), icon=":material/info:")
    if summary.unread_labels:
        unread = f"Labels that could not be read, and count as none: {summary.unread_labels:,}."
        st.warning(f"{unread} They are among the rows to check.", icon=":material/label:")
    if summary.kept_out:
        _show_kept_out(context, batch)
    if summary.doubtful:
        st.warning(_doubts(batch), icon=":material/warning:")


def show_rows(context: Context, batch: BatchRun, *, doubtful: bool = False) -> None:
    """A list, and the chosen row explained under it. Rows go by their place in the file."""
    listed, name = batch.listed(doubtful=doubtful), ROW_TO_CHECK if doubtful else ROW
    unit, lines = batch.origin.unit, batch.origin.numbers(listed[NUMBER].to_numpy() - 1)
    asked = subject_number(name)
    line = asked or next(iter(lines.tolist()), None)
    show_subject(name, asked)

    def open_row(line: int | None) -> None:
        go(**{name: line})

    table = _table(listed, batch.bundle, doubtful).drop("Row").insert_column(0, pl.Series(unit, lines))
    pick_from(
        table,
        lines.tolist(),
        name=(batch.job.id, name),
        chosen=line,
        on_pick=open_row,
        height=LIST_HEIGHT if table.height > 3 else "content",
        row_height=WRAPPED_ROW if doubtful else None,
    )
    heading = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    about = heading.container(horizontal=True, vertical_alignment="center", width="stretch")
    with heading:
        field(
            st.number_input,
            f"Open any {unit.lower()} by its number",
            name=(batch.job.id, name),
            value=asked,
            on_change=open_row,
            min_value=1,
            placeholder=f"Go to {unit.lower()}",
            label_visibility="collapsed",
            width=170,
        )
    with attempt():
        number = batch.number_at(line) if line else 1
        explanation = batch.explain(number)
        remember_transaction(IN_BATCH, batch.job.id, number)
        with about:
            st.markdown(f"**{plain(batch.row_name(number))}**", width="content")
            offer_case(context, batch.job.arguments["product"], batch.bundle, explanation.transaction)
            st.page_link("pages/report.py", label="Read the risk report", icon=":material/description:")
        left, right = st.columns([2, 3])
        with left:
            show_verdict(explanation)
            if told := _time_and_parties(explanation.transaction, explanation.schema):
                st.caption(plain(told))
        with right:
            show_waterfall(explanation)


def show_outcome(batch: BatchRun) -> None:
    """How the model did against the file's labels."""
    labelled, frauds, weight = batch.summary.labelled, batch.summary.labelled_frauds, 1.0
    if frauds in (0, labelled):
        kind = "fraud" if frauds else "legitimate"
        st.info(f"All {labelled:,} labelled rows are {kind}. Measuring a model needs rows of both kinds.")
        return
    if sample := batch.summary.sample:
        weight = remembered(
            st.number_input,
            f"This looks like a sample, because {plain(sample.evidence)}. That flatters precision. "
            "How many legitimate transactions does each labelled one stand for?",
            min_value=1.0,
            default=max(float(sample.weight or batch.bundle.schema.legit_weight), 1.0),
            step=1.0,
            name=("weight", batch.job.id),
        )
    figures = batch.figures(legit_weight=weight)
    show_figures(figures)
    st.caption(
        f"On {labelled:,} labelled rows, at a fraud rate of {figures.fraud_rate:.2%}. "
        "Rows that the model was trained on flatter it."
    )


def _show_recorded(context: Context, batch: BatchRun, filed: Filed) -> None:
    if recorded := batch.summary.recorded:
        of = f" of {plain(batch.job.arguments['product'])}" if has_several_products(context) else ""
        st.markdown(f"Transaction history{of}\\: {counts_words(asdict(recorded))}")
    show_filed(filed, batch.summary.rules_not_applied)


def _show_kept_out(context: Context, batch: BatchRun) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info(
            f"Scored, but kept out of the queue and transaction history: {batch.summary.kept_out}.",
            icon=":material/filter_alt:",
        )
        Action(context, clearance_over(context, batch.job), on=batch.job.id).button(
            "File it as real traffic",
            lambda: _turn_to(file_as_traffic(context, batch)),
            icon=":material/inbox:",
        )


def _start(scorer: Scorer, scoring: Callable[[Scorer], Job]) -> None:
    job = scoring(scorer)
    session().results[HELD] = {job.id: (scorer, scoring)}
    _turn_to(job)


def _turn_to(job: Job | None) -> None:
    go(batch=job and job.id, row=None, row_to_check=None, batch_tab=None)


def _offer_results(context: Context, batch: BatchRun) -> None:
    stem = PurePath(batch.job.arguments["name"]).stem
    stem += "-scored-by-simulated-model" if batch.bundle.schema.simulated else "-scored"
    formats = {"CSV": "csv", "Parquet": "parquet"} | (
        {"Excel": "xlsx"} if batch.summary.rows <= EXCEL_ROWS else {}
    )
    for label, suffix in formats.items():
        Action(context, on=batch.job.id).download(label, f"{stem}.{suffix}", partial(batch.export, suffix))


def _described(job: Job, upload: Upload | None, *, with_product: bool) -> str:
    name = job.arguments["name"] + (" (withdrawn)" if upload and upload.withdrawn_at else "")
    product = [job.arguments["product"]] if with_product else []
    return "  ·  ".join([name, *product, job.arguments["model"], started_at(job)])


def _tier_tile(summary: BatchSummary, tier: Tier) -> str:
    count = summary.tiers[tier]
    share = f"{count / summary.rows:.1%}" if count * 1000 >= summary.rows or not count else "&lt;0.1%"
    figures = f'<b>{count:,}</b><span class="tg-faint">{share}</span>'
    return f'<div style="--tier: {TIER_COLOURS[tier]}">{tier}{figures}</div>'


def _doubts(batch: BatchRun) -> str:
    summary, first = batch.summary, batch.listed(doubtful=True).row(0, named=True)
    counts = {
        "Not scored": summary.unscored,
        "Scored, with values to check": summary.doubtful - summary.unscored,
    }
    told = " ".join(f"**{what}: {count:,}.**" for what, count in counts.items() if count)
    remedy = " Correct such cells and upload the file again." if summary.unscored else ""
    return f"{told} {plain(batch.row_name(first[NUMBER]))}\\: {plain(first['problem'])}.{remedy}"


def _time_and_parties(transaction: dict[str, Any], schema: Schema) -> str:
    incoming, _ = events_of([transaction], schema)[0]
    payer, payee = (Role.COUNTERPARTY, Role.ACCOUNT) if incoming else (Role.ACCOUNT, Role.COUNTERPARTY)
    names = {"From": schema.name(payer), "To": schema.name(payee)}
    parties = {side: transaction.get(name or "") for side, name in names.items()}
    told = [f"{side} {masked(party)}" for side, party in parties.items() if party is not None]
    time = transaction.get(schema.name(Role.TIME) or "")
    return " · ".join(told if time is None else [moment(time, schema), *told])


def _table(listed: pl.DataFrame, bundle: Bundle, doubtful: bool) -> pl.DataFrame:
    schema, kind = bundle.schema, bundle.score_kind
    if doubtful:
        ids = [column for column in (schema.column(Role.ID),) if column]
        return (
            row_table(listed, schema, ids).drop("Label", strict=False).with_columns(Problem=listed["problem"])
        )
    columns = [column for role in (Role.AMOUNT, Role.TYPE) if (column := schema.column(role))]
    causes = [listed.get_column(f"{LISTED}raised_by", default=pl.lit(None, pl.String)), "reasons"]
    why = listed.select(pl.concat_str(causes, separator="; ", ignore_nulls=True)).to_series()
    main = [text[:1].upper() + text[1:] for text in why.str.split("; ").list.first().fill_null("")]
    table = row_table(listed, schema, columns).with_columns(
        pl.Series("Main reason", masked_values(main), dtype=pl.String)
    )
    if f"{LISTED}action" in listed.columns:
        table.insert_column(1, listed[f"{LISTED}action"].str.to_titlecase().alias("Verdict"))
    risk = [
        f"{tier} {kind.shown(value)}" for tier, value in listed.select("risk_tier", PROBABILITY).iter_rows()
    ]
    return table.insert_column(1 + ("Verdict" in table.columns), pl.Series("Risk", risk, pl.String))
