import streamlit as st

from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import choose_subject
from trustguard.ui.components.current import current_transaction, mark_if_simulated
from trustguard.ui.components.widgets import end_page, title_bar
from trustguard.ui.regulations.report import (
    ask_for_case,
    ask_for_llm,
    offer_downloads,
    offer_page_ticks,
    report_on,
    show_report,
)

SUBJECTS = {"transaction": "This transaction", "situation": "A situation"}

context = visit()
with title_bar("Risk report"):
    top = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
inputs, outcome = st.columns([3, 7], gap="medium")
with inputs:
    on = choose_subject(
        "on", "Report on", SUBJECTS, widget=st.segmented_control, default="transaction", required=True
    )
    shown = current_transaction(context) if on == "transaction" else None
    explanation = shown.explanation if shown else None
    if shown and shown.edited_from:
        st.caption("With your edits from the Score page. A link to this page does not carry them.")
    case, ticks = ask_for_case(shown)
    llm = ask_for_llm(context)

with outcome:
    if case is None:
        st.info("Tick what you know, or describe the situation in the note, to see which duties apply.")
        end_page()
    report = report_on(context, case, llm=llm)
    show_report(report, explanation)
with ticks:
    offer_page_ticks(report, shown)
with top:
    mark_if_simulated(bool(explanation and explanation.schema.simulated))
    st.space("stretch")
    offer_downloads(context, report)
    st.space("xsmall")
if not all(citation.official for citation in report.citations):
    with inputs:
        st.page_link(
            "pages/regulations.py", label="Add the official PDFs to quote them", icon=":material/gavel:"
        )
