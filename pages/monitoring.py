import streamlit as st

from trustguard.desk.retraining import statement
from trustguard.services.monitoring import desk_figures, recent_drift
from trustguard.ui.access import visit
from trustguard.ui.current import choose_scorer
from trustguard.ui.desk import enter_desk, mark_demo
from trustguard.ui.monitoring import show_drift, show_statement, show_volume, show_workload
from trustguard.ui.widgets import title_bar

DAYS = 30

context = visit()
enter_desk(context)
with title_bar("Monitoring"):
    scorer = choose_scorer(context)
    mark_demo(context)
    st.space("stretch")
    window = st.segmented_control(
        "Traffic to compare",
        [1, 3, 7, 14],
        default=7,
        required=True,
        format_func=lambda days: "Drift: last day" if days == 1 else f"{days} days",
        label_visibility="collapsed",
    )
verdict = st.container()
figures = desk_figures(context, scorer, days=DAYS)
show_workload(figures, DAYS)
traffic, desk = st.tabs(["Drift", "Volume and backlog"])
with desk:
    show_volume(figures)
with verdict:
    with st.spinner("Comparing recent traffic with the model's reference"):
        drift = recent_drift(context, scorer, days=window)
    show_statement(statement(drift, figures.model_verdicts, scorer.bundle.card.test.precision))
with traffic:
    show_drift(drift, scorer.bundle)
