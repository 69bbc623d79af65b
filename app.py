"""The dashboard's entry point: `streamlit run app.py`, or `trustguard app`."""

import streamlit as st
from starlette.middleware import Middleware

from trustguard.services.demo.warmup import warm_up_demo
from trustguard.ui.auth.gate import Gate
from trustguard.ui.frame import ICON, framed
from trustguard.ui.lifespan import start_up


def dashboard() -> None:
    st.set_page_config("TrustGuard", ICON, layout="wide", initial_sidebar_state=224)

    sections = {
        "": [st.Page("pages/home.py", title="Home", icon=":material/home:", default=True)],
        "Investigate": [
            st.Page("pages/score.py", title="Score", icon=":material/bolt:"),
            st.Page("pages/batch.py", title="Batch", icon=":material/upload_file:"),
            st.Page("pages/report.py", title="Report", icon=":material/description:"),
            st.Page("pages/regulations.py", title="Regulations", icon=":material/gavel:"),
        ],
        "Desk": [
            st.Page("pages/queue.py", title="Queue", icon=":material/inbox:"),
            st.Page("pages/case.py", title="Case", icon=":material/work:"),
            st.Page("pages/profile.py", title="Profile", icon=":material/person_search:"),
            st.Page("pages/strs.py", title="STRs", icon=":material/flag:"),
            st.Page("pages/rules.py", title="Rules", icon=":material/rule:"),
            st.Page("pages/monitoring.py", title="Monitoring", icon=":material/monitoring:"),
            st.Page("pages/audit.py", title="Audit", icon=":material/receipt_long:"),
        ],
        "Build": [
            st.Page("pages/data.py", title="Data", icon=":material/database:"),
            st.Page("pages/train.py", title="Train", icon=":material/model_training:"),
            st.Page("pages/models.py", title="Models", icon=":material/leaderboard:"),
            st.Page("pages/gan.py", title="GAN", icon=":material/scatter_plot:"),
            st.Page("pages/admin.py", title="Admin", icon=":material/admin_panel_settings:"),
        ],
    }
    page = st.navigation(sections, expanded=True)
    with framed(page.url_path or "home") as context:
        page.run()
        warm_up_demo(context)


app = st.App(dashboard, middleware=[Middleware(Gate)], lifespan=start_up())
