"""The Report page's parts: what the analyst adds, the downloads, and the report itself."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from html import escape
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trustguard.reports.findings import MAX_NOTE_LENGTH, ReportRequest
from trustguard.reports.formats import report_bytes
from trustguard.reports.outline import provenance, step_row, support
from trustguard.reports.results import DISCLAIMER, SUMMARY_LABEL, Citation, Report, Source
from trustguard.reports.rulebook import circumstances
from trustguard.scoring.results import Explanation
from trustguard.services.context import Context
from trustguard.services.regulations.library import library
from trustguard.services.regulations.reports import may_use_llm, write_report
from trustguard.ui.components.actions import Action
from trustguard.ui.components.current import Shown
from trustguard.ui.components.fields import draft_text, field, remembered, widget_name
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain, progress_bar
from trustguard.ui.scoring.verdict import show_verdict, show_waterfall
from trustguard.workspace.settings import load_settings

STYLE = Path(__file__).with_name("report.css")
WRITTEN = "report_written"
FORMATS = {".pdf": "PDF", ".md": "Markdown", ".json": "JSON"}


def ask_for_case(shown: Shown | None) -> tuple[ReportRequest | None, DeltaGenerator]:
    """The request, if there is anything to report on, and the place under the note for its ticks."""
    form, memory = _form(shown), session().memory
    note = draft_text(
        "Note",
        name=(*form, "note"),
        placeholder="In your own words, such as: The customer says she never made this transfer.",
        max_chars=MAX_NOTE_LENGTH,
    )
    ticks = st.container()
    offered = offered_facts(memory.get((*form, "facts"), []))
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
    if shown is None and not facts and not note.strip():
        return None, ticks
    request = ReportRequest(
        explanation=shown.explanation if shown else None,
        edited_from=shown.edited_from if shown else {},
        note=note,
        facts=tuple(facts),
        cleared=memory.get((*form, "cleared"), ()),
        wallet_level=level,
    )
    return request, ticks


def offered_facts(stated: Collection[str]) -> dict[str, str]:
    return {key: entry.label for key, entry in circumstances().items() if entry.offered or key in stated}


def offer_page_ticks(report: Report, shown: Shown | None) -> None:
    form, memory = _form(shown), session().memory

    def answer(key: str, holds: bool) -> None:
        facts, cleared = (
            [k for k in memory.get((*form, name), ()) if k != key] for name in ("facts", "cleared")
        )
        (facts if holds else cleared).append(key)
        memory.put((*form, "facts"), facts)
        memory.put((*form, "cleared"), tuple(cleared))

    show_ticks(
        report,
        lambda key, label, ticked: field(
            st.checkbox, label, name=(*form, key), value=ticked, on_change=partial(answer, key)
        ),
        lambda key, **look: st.button(
            key=widget_name("clear", (*form, key)), on_click=answer, args=(key, False), **look
        ),
    )


def show_ticks(
    report: Report, tick: Callable[[str, str, bool], object], clear: Callable[..., object]
) -> None:
    """What was read from the notes, each with its sentence. `tick` and `clear` draw a key's controls."""
    states = {each: "Counted" for each in report.findings if each.source is Source.NOTE}
    states |= {each: "Confirmed" for each in report.findings if each.source is Source.CONFIRMED}
    states |= dict.fromkeys(report.suggested, "Suggested") | dict.fromkeys(report.cleared, "Cleared")
    if not states:
        return
    st.markdown(
        "**Read from the note**", help="Only what is ticked counts. Tick to confirm, and untick to clear."
    )
    # The order stays the same after a click, so that no row moves from under the pointer.
    for finding in sorted(states, key=lambda each: list(circumstances()).index(each.key)):
        with st.container(gap=None):
            tick(finding.key, finding.label, finding in report.findings)
            with st.container(horizontal=True, wrap=False, gap="xsmall"):
                words = f"<b>{states[finding]}.</b> {escape(finding.evidence)}"
                st.html(f'<p class="tg-read" dir="auto">{words}</p>')
                if finding in report.suggested:
                    clear(finding.key, label="Clear", type="tertiary")


def _form(shown: Shown | None) -> tuple[str, str | None]:
    """What was said of one transaction is not carried over to the next."""
    return "report", shown.reference if shown else None


def ask_for_llm(context: Context) -> bool:
    settings = load_settings()
    return may_use_llm(context) and remembered(
        st.toggle,
        "Reword with a language model",
        name=("report", "llm"),
        default=settings.llm_writer,
        help=plain(
            f"Sends amounts, findings and provisions to {settings.llm_model}. "
            + (
                "Your note is sent too."
                if settings.llm_notes
                else "Names, account and card numbers, and your note stay here."
            )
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
    st.html(STYLE)
    if report.subject:
        st.html(f'<p class="tg-subject" dir="auto">{escape(report.subject)}</p>')
    if explanation and verdict:
        show_verdict(explanation)
    st.html(f'<p class="tg-marking">{escape(report.marking)}</p><p>{escape(report.summary)}</p>')
    if report.findings:
        show_rows([(finding.label, support(finding)) for finding in report.findings])
    if report.steps:
        st.subheader("Next steps", anchor=False)
        show_rows([step_row(report, step) for step in report.steps], ("Step", "Deadline", "Basis"))
    for notice in report.notices:
        st.warning(plain(notice), icon=":material/info:")
    if report.duties:
        st.subheader("Duties that apply", anchor=False)
        st.html("".join(_duty(duty.text, cited) for duty in report.duties if (cited := report.cited(duty))))
    if explanation:
        st.subheader("The transaction and its score", anchor=False)
        show_rows([(fact.label, fact.value) for fact in report.facts])
        show_waterfall(explanation)
    st.subheader("About this report", anchor=False)
    show_rows(provenance(report))
    st.caption(DISCLAIMER)


def _duty(text: str, cited: Citation) -> str:
    source = (
        f"<blockquote>{escape(cited.quotation)}</blockquote>"
        if cited.official
        else f'<p class="tg-faint"><i>{SUMMARY_LABEL}:</i> {escape(cited.summary)}</p>'
    )
    heading = f"<b>[{cited.number}] {escape(cited.name)}</b>"
    return f'<section class="tg-duty">{heading}<p>{escape(text)}</p>{source}</section>'


def show_rows(rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> None:
    """A table whose sentences wrap. It masks nothing, and needs `STYLE` on the page."""
    head = "".join(f"<th>{name}</th>" for name in header)
    body = ("".join(f'<td dir="auto">{escape(cell)}</td>' for cell in row) for row in rows)
    lines = "".join(f"<tr>{line}</tr>" for line in filter(None, (head, *body)))
    st.html(f'<table class="tg-report {"tg-steps" if header else "tg-pairs"}">{lines}</table>')
