"""The Report page's parts: what the analyst adds, the downloads, and the report itself."""

from collections.abc import Hashable
from functools import partial
from html import escape
from pathlib import Path

import streamlit as st

from trustguard.reports.findings import MAX_NOTE_LENGTH, ReportRequest
from trustguard.reports.formats import report_bytes
from trustguard.reports.outline import provenance, step_row, support
from trustguard.reports.results import DISCLAIMER, SUMMARY_LABEL, Citation, Report
from trustguard.reports.rulebook import circumstances
from trustguard.scoring.results import Explanation
from trustguard.services.context import Context
from trustguard.services.regulations.library import library
from trustguard.services.regulations.reports import may_use_llm, write_report
from trustguard.ui.components.actions import Action
from trustguard.ui.components.fields import draft_text, remembered
from trustguard.ui.components.widgets import plain, progress_bar
from trustguard.ui.scoring.verdict import show_verdict, show_waterfall
from trustguard.workspace.settings import load_settings

WRITTEN = "report_written"
FORMATS = {".pdf": "PDF", ".md": "Markdown", ".json": "JSON"}


def ask_for_case(explanation: Explanation | None, *, about: Hashable) -> ReportRequest | None:
    """None if there is neither a transaction nor anything from the analyst."""
    # What was said of one transaction is not carried over to the next.
    form = ("report", about)
    offered = {key: entry.label for key, entry in circumstances().items() if entry.offered}
    facts = remembered(
        st.pills,
        "What the data cannot show",
        offered,
        name=(*form, "facts"),
        default=[],
        format_func=offered.__getitem__,
        selection_mode="multi",
        wrap=True,
    )
    level = None
    if "wallet" in facts:
        level = remembered(
            st.segmented_control, "Wallet level", [0, 1], name=(*form, "level"), format_func="Level {}".format
        )
    note = draft_text(
        "Note",
        name=(*form, "note"),
        placeholder="In your own words, such as: The customer says she never made this transfer.",
        max_chars=MAX_NOTE_LENGTH,
    )
    if explanation is None and not facts and not note.strip():
        return None
    return ReportRequest(explanation=explanation, note=note, facts=tuple(facts), wallet_level=level)


def ask_for_llm(context: Context) -> bool:
    settings = load_settings()
    return may_use_llm(context) and remembered(
        st.toggle,
        "Reword with a language model",
        name=("report", "llm"),
        default=settings.llm_writer,
        help=plain(
            f"Sends amounts, findings and provisions to {settings.llm_model}. "
            "Names, account and card numbers, and your note stay here."
        ),
    )


def report_on(context: Context, case: ReportRequest, *, llm: bool) -> Report:
    """Written again only when something has changed, so that a click costs no request to a language model."""
    inputs = (case, llm, library(context))
    if st.session_state.get(WRITTEN, (None,))[0] != inputs:
        with progress_bar() as progress:
            st.session_state[WRITTEN] = inputs, write_report(context, case, llm=llm, progress=progress)
    return st.session_state[WRITTEN][1]


def offer_downloads(context: Context, report: Report, *, about: Hashable = None) -> None:
    for suffix, name in FORMATS.items():
        Action(context, on=about).download(
            name,
            f"risk-report-{report.created_at:%Y%m%d-%H%M%S}{suffix}",
            partial(report_bytes, report, suffix),
            type="primary" if suffix == ".pdf" else "secondary",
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
