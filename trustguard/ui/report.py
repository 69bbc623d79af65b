"""The Report page's parts: what the analyst adds, the downloads, and the report itself."""

from functools import partial
from html import escape
from pathlib import Path

import streamlit as st

from trustguard.reports.findings import LONGEST_NOTE, Case
from trustguard.reports.formats import MEDIA_TYPES, report_bytes
from trustguard.reports.outline import provenance, step_row, support
from trustguard.reports.results import DISCLAIMER, SUMMARY_LABEL, Citation, Report
from trustguard.reports.rulebook import circumstances
from trustguard.scoring.results import Explanation
from trustguard.services.context import Context
from trustguard.services.regulations import library
from trustguard.services.reports import may_use_llm, write_report
from trustguard.ui.verdict import show_verdict, show_waterfall
from trustguard.ui.widgets import plain, progress_bar
from trustguard.workspace.settings import load_settings

WRITTEN, SUBJECT, FORM = "report_written", "report_subject", "report_form"
FORMATS = {".pdf": "PDF", ".md": "Markdown", ".json": "JSON"}


def ask_for_case(explanation: Explanation | None) -> Case | None:
    """None if there is neither a transaction nor anything from the analyst."""
    form = _form_for(explanation)
    offered = {key: entry.label for key, entry in circumstances().items() if entry.offered}
    facts = st.pills(
        "What the data cannot show",
        list(offered),
        format_func=offered.__getitem__,
        selection_mode="multi",
        wrap=True,
        key=f"{form}_facts",
        persist_state="session",
    )
    level = None
    if "wallet" in facts:
        level = st.segmented_control(
            "Wallet level",
            [0, 1],
            format_func="Level {}".format,
            key=f"{form}_level",
            persist_state="session",
        )
    note = st.text_area(
        "Note",
        placeholder="In your own words, such as: The customer says she never made this transfer.",
        max_chars=LONGEST_NOTE,
        key=f"{form}_note",
        persist_state="session",
    )
    if explanation is None and not facts and not note.strip():
        return None
    return Case(explanation=explanation, note=note, facts=tuple(facts), wallet_level=level)


def ask_for_llm(context: Context) -> bool:
    settings = load_settings()
    return may_use_llm(context) and st.toggle(
        "Reword with a language model",
        value=settings.llm_writer,
        help=plain(
            f"Sends amounts, findings and provisions to {settings.llm_model}. "
            "Names, account and card numbers, and your note stay here."
        ),
    )


def report_on(context: Context, case: Case, *, llm: bool) -> Report:
    """Written again only when something has changed, so that a click costs no request to a language model."""
    inputs = (case, llm, library(context))
    if st.session_state.get(WRITTEN, (None,))[0] != inputs:
        with progress_bar() as progress:
            st.session_state[WRITTEN] = inputs, write_report(context, case, llm=llm, progress=progress)
    return st.session_state[WRITTEN][1]


def offer_downloads(report: Report) -> None:
    for suffix, name in FORMATS.items():
        st.download_button(
            name,
            partial(report_bytes, report, suffix),
            f"risk-report-{report.created_at:%Y%m%d-%H%M%S}{suffix}",
            MEDIA_TYPES[suffix],
            icon=":material/download:",
            type="primary" if suffix == ".pdf" else "secondary",
            on_click="ignore",
        )


def show_report(report: Report, explanation: Explanation | None, *, verdict: bool = True) -> None:
    st.html(Path(__file__).with_name("report.css"))
    if explanation and verdict:
        show_verdict(explanation)
    st.html(f'<p class="tg-marking">{escape(report.marking)}</p><p>{escape(report.summary)}</p>')
    for notice in report.notices:
        st.warning(plain(notice), icon=":material/info:")
    if report.findings:
        st.html(_table([(finding.label, support(finding)) for finding in report.findings]))
    if report.steps:
        st.subheader("Next steps", anchor=False)
        st.html(_table([step_row(report, step) for step in report.steps], ("Step", "Deadline", "Basis")))
    if report.duties:
        st.subheader("Duties that apply", anchor=False)
        st.html("".join(_duty(duty.text, cited) for duty in report.duties if (cited := report.cited(duty))))
    if explanation:
        st.subheader("The transaction and its score", anchor=False)
        st.html(_table([(fact.label, fact.value) for fact in report.facts]))
        show_waterfall(explanation, key="report_waterfall")
    st.subheader("About this report", anchor=False)
    st.html(_table(provenance(report)))
    st.caption(DISCLAIMER)


def _form_for(explanation: Explanation | None) -> str:
    """What was said of one transaction is not carried over to the next."""
    if explanation is None:
        return f"{FORM}_situation"
    if st.session_state.get(SUBJECT) != explanation.transaction:
        st.session_state[SUBJECT] = explanation.transaction
        st.session_state[FORM] = st.session_state.get(FORM, 0) + 1
    return f"{FORM}_{st.session_state[FORM]}"


def _duty(text: str, cited: Citation) -> str:
    source = (
        f"<blockquote>{escape(cited.quotation)}</blockquote>"
        if cited.official
        else f'<p class="tg-faint"><i>{SUMMARY_LABEL}:</i> {escape(cited.summary)}</p>'
    )
    heading = f"<b>[{cited.number}] {escape(cited.name)}</b>"
    return f'<section class="tg-duty">{heading}<p>{escape(text)}</p>{source}</section>'


def _table(rows: list[tuple[str, str]] | list[tuple[str, str, str]], header: tuple[str, ...] = ()) -> str:
    head = "".join(f"<th>{name}</th>" for name in header)
    body = ("".join(f'<td dir="auto">{escape(cell)}</td>' for cell in row) for row in rows)
    lines = "".join(f"<tr>{line}</tr>" for line in filter(None, (head, *body)))
    return f'<table class="tg-table {"tg-steps" if header else "tg-pairs"}">{lines}</table>'
