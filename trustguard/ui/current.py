"""The transaction that the visitor last opened, which the Report page is about."""

import streamlit as st

from trustguard.scoring.results import Explanation
from trustguard.services.context import Context

KEY = "current_transaction"


def remember_transaction(explanation: Explanation) -> None:
    st.session_state[KEY] = explanation


def current_transaction(context: Context) -> Explanation | None:
    return st.session_state.get(KEY)
