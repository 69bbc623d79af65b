import polars as pl
import streamlit as st

from trustguard.desk.retraining import statement
from trustguard.services.desk.monitoring import desk_figures, recent_drift
from trustguard.services.labels import has_history, label_conflicts
from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import choose_subject
from trustguard.ui.components.current import choose_scorer
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.desk.common import enter_desk, mark_demo
from trustguard.ui.desk.monitoring import (
    show_conflicts,
    show_drift,
    show_statement,
    show_volume,
    show_workload,
)

DAYS = 30

context = visit()
enter_desk(context)
with title_bar("Monitoring"):
    scorer = choose_scorer(context)
    mark_demo(context)
    st.space("stretch")
    windows = {"1": "Drift: last day", "3": "3 days", "7": "7 days", "14": "14 days"}
    window = choose_subject(
        "days",
        "Traffic to compare",
        windows,
        widget=st.segmented_control,
        default="7",
        required=True,
        label_visibility="collapsed",
    )

verdict = st.container()
figures = desk_figures(context, scorer, days=DAYS)
show_workload(figures, DAYS)
conflicts = label_conflicts(context, scorer) if has_history(context, scorer) else pl.DataFrame()
traffic, desk, labels = st.tabs(["Drift", "Volume and backlog", f"Label conflicts ({conflicts.height:,})"])
with labels:
    show_conflicts(conflicts, scorer.bundle.schema)
with desk:
    show_volume(figures)
with verdict:
    with st.spinner("Comparing recent traffic with the model's reference"):
        drift = recent_drift(context, scorer, days=int(window))
    tested = scorer.bundle.card.test
    show_statement(statement(drift, figures.model_verdicts, tested.precision if tested else None))
with traffic:
    show_drift(drift, scorer.bundle)
