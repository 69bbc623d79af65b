from functools import partial

import streamlit as st

from trustguard.services.desk.cases import explanation_of
from trustguard.services.desk.details import details_of
from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import show_tabs
from trustguard.ui.components.widgets import end_page, page_header, title_bar
from trustguard.ui.desk import case as parts
from trustguard.ui.desk.case_controls import show_controls
from trustguard.ui.desk.case_evidence import show_evidence
from trustguard.ui.desk.case_questions import show_case_questions
from trustguard.ui.desk.case_report import show_case_report
from trustguard.ui.desk.case_steps import offer_decision
from trustguard.ui.desk.common import enter_desk, mark_demo, offer_next
from trustguard.ui.desk.complaint import show_complaint, show_deadlines
from trustguard.ui.desk.details import show_customer, show_details, show_in_brief
from trustguard.ui.desk.papers import show_papers
from trustguard.ui.desk.rings import NETWORK, show_case_network
from trustguard.ui.desk.statement import show_case_statement
from trustguard.ui.scoring.verdict import show_verdict

context = visit()
enter_desk(context)
file = parts.chosen_case(context)
if file is None:
    page_header("Case")
    st.info("There is no case yet. Scoring a file puts its alerts into cases, one for each account.")
    st.page_link("pages/batch.py", label="Score a file", icon=":material/upload_file:")
    end_page()

case = file.case
with title_bar(case.title):
    mark_demo(context)
    with st.container(horizontal=True, horizontal_alignment="right", gap="xsmall"):
        parts.offer_steps(context, case)
        offer_next(context, primary=case.closed)
with st.container():
    parts.show_badges(context, file)
    customer = st.empty()
    show_deadlines(file)

verdict, transactions = st.columns([7, 8])
with transactions.container(gap="xsmall"):
    alert = parts.choose_alert(context, file)
    explanation, details = explanation_of(context, alert), details_of(context, alert)
    parts.show_origin(context, file, alert)
    show_in_brief(context, details, explanation.schema)
with transactions:
    show_controls(context, file, alert, details)
with customer:
    show_customer(context, details)
with verdict.container(gap="xsmall"):
    show_verdict(explanation)
    if not case.closed and case.alerts > 1 and not alert.withdrawn_at:
        offer_decision(context, case, alert)

show_tabs(
    {
        "Evidence": partial(show_evidence, context, file, explanation),
        "Details": partial(show_details, context, details),
        "Statement": partial(show_case_statement, context, file),
        NETWORK: partial(show_case_network, context, file),
        "Risk report": partial(show_case_report, context, case, alert, explanation),
        "Ask": partial(show_case_questions, context, file, alert),
        **({"Complaint": partial(show_complaint, context, case)} if case.notice_on else {}),
        "Papers": partial(show_papers, context, case),
    }
)
