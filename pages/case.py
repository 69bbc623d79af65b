import streamlit as st

from trustguard.services.cases import explanation_of, surroundings_of
from trustguard.ui import case as parts
from trustguard.ui.access import visit
from trustguard.ui.case_steps import offer_decision
from trustguard.ui.desk import enter_desk, mark_demo, offer_next, show_refusal
from trustguard.ui.verdict import show_verdict, show_waterfall
from trustguard.ui.widgets import page_header, title_bar

context = visit()
enter_desk(context)
file = parts.chosen_case(context)
if file is None:
    page_header("Case")
    st.info("There is no case yet. Scoring a file puts its alerts into cases, one for each account.")
    st.page_link("pages/batch.py", label="Score a file", icon=":material/upload_file:")
    st.stop()

case = file.case
with title_bar(case.title):
    mark_demo(context)
    with st.container(horizontal=True, horizontal_alignment="right", gap="xsmall"):
        parts.offer_steps(context, case)
        offer_next(context, primary=case.closed)
show_refusal()
with st.container():
    parts.show_badges(file)
    parts.show_deadlines(file)

left, right = st.columns([5, 6])
with left.container(gap="xsmall"):
    alert = parts.choose_alert(context, file)
    parts.show_origin(alert)
explanation = explanation_of(context, alert)
with right.container(gap="xsmall"):
    show_verdict(explanation)
    if not case.closed and case.alerts > 1:
        offer_decision(context, case, alert)

evidence, report = st.tabs(["Evidence", "Risk report"], key=f"case_view_{case.number}", on_change="rerun")
if report.open:
    with report:
        parts.show_case_report(context, case, alert, explanation)
else:
    around = surroundings_of(context, file)
    left, right = evidence.columns([5, 6])
    with right:
        show_waterfall(explanation, key="case_waterfall", height=340)
        parts.show_network(around, explanation.schema)
    with left.container(gap="xsmall"):
        parts.show_timeline(around, explanation.schema)
        parts.show_history(context, file)
