"""The dashboard's entry point: `streamlit run app.py`, or `trustguard app`."""

import streamlit as st
from starlette.middleware import Middleware

from trustguard.services.demo.warmup import warm_up_demo
from trustguard.ui.auth.gate import Gate
from trustguard.ui.frame import ICON, framed
from trustguard.ui.lifespan import start_up
from trustguard.ui.navigation import choose_page


def dashboard() -> None:
    st.set_page_config("TrustGuard", ICON, layout="wide", initial_sidebar_state=224)
    page = choose_page()
    with framed(page.url_path or "home") as context:
        page.run()
        warm_up_demo(context)


app = st.App(dashboard, middleware=[Middleware(Gate)], lifespan=start_up())
