import streamlit as st

from trustguard.ui.auth.access import visit
from trustguard.ui.components.current import choose_scorer, current_draft, mark_if_simulated
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.scoring.form import choose_start, show_form
from trustguard.ui.scoring.verdict import show_verdict, show_waterfall

context = visit()
with title_bar("Score a transaction"):
    scorer = choose_scorer(context)
    mark_if_simulated(scorer.bundle.schema.simulated)

draft = current_draft(context, scorer)
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    choose_start(context, draft)
    st.space("stretch")
    st.page_link("pages/report.py", label="Read the risk report", icon=":material/description:")

inputs, outcome = st.container(key="what_if").columns([1, 2])
with inputs:
    show_form(draft)
with outcome:
    explanation = draft.explained(context)
    show_verdict(explanation, before=draft.before)
    show_waterfall(explanation, bars=10 if explanation.problems else 12)
