import polars as pl
import streamlit as st

from trustguard.services.desk.monitoring import (
    RECENT_DAYS,
    check_health,
    desk_figures,
    recent_drift,
    recent_results,
)
from trustguard.services.labels import has_history, label_conflicts
from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import choose_subject, show_tabs
from trustguard.ui.components.current import choose_scorer
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.desk.common import enter_desk, mark_demo
from trustguard.ui.desk.monitoring import (
    offer_management_report,
    show_conflicts,
    show_drift,
    show_health,
    show_volume,
    show_workload,
)
from trustguard.ui.desk.trends import show_causes, show_live_results, show_trends


def drift_tab() -> None:
    windows = {"1": "Last day", "3": "3 days", "7": "7 days", "14": "14 days"}
    window = choose_subject(
        "days",
        "Traffic to compare",
        windows,
        widget=st.segmented_control,
        default="7",
        required=True,
        label_visibility="collapsed",
    )
    show_drift(recent_drift(context, scorer, days=int(window)), scorer.bundle)


context = visit()
enter_desk(context)
with title_bar("Monitoring"):
    scorer = choose_scorer(context)
    mark_demo(context)
    st.space("stretch")
    offer_management_report(context, scorer)

with st.container(), st.spinner("Comparing recent traffic with what came before"):
    checks = check_health(context, scorer)
show_health(context, checks)
figures = desk_figures(context, scorer)
show_workload(figures, recent_results(context, scorer), RECENT_DAYS)
conflicts = label_conflicts(context, scorer) if has_history(context, scorer) else pl.DataFrame()
show_tabs(
    {
        "Trends": lambda: show_trends(context, scorer),
        "False alerts by rule": lambda: show_causes(context, scorer),
        "Breakdown": lambda: show_live_results(context, scorer),
        "Drift": drift_tab,
        "Volume and backlog": lambda: show_volume(figures),
        f"Label conflicts ({conflicts.height:,})": lambda: show_conflicts(conflicts, scorer.bundle.schema),
    }
)
