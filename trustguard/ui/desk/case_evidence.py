"""The Case page's Evidence tab: the timeline, the waterfall, its links in brief and the notes."""

from html import escape

import streamlit as st

from trustguard.data.display import money
from trustguard.data.masking import masked_values
from trustguard.data.schema import Role, Schema
from trustguard.desk.timeline import AccountTimeline
from trustguard.scoring.results import Explanation
from trustguard.services.context import Context
from trustguard.services.desk import cases
from trustguard.services.desk.case_file import in_words
from trustguard.services.desk.cases import CaseFile
from trustguard.ui.components.theme import show_chart
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk import case_steps
from trustguard.ui.desk.common import (
    local,
)
from trustguard.ui.desk.rings import show_links_in_brief
from trustguard.ui.desk.timeline_chart import timeline_chart
from trustguard.ui.scoring.verdict import show_waterfall


def show_evidence(context: Context, file: CaseFile, explanation: Explanation) -> None:
    left, right = st.columns([5, 6])
    with left.container(gap="xsmall"):
        _show_timeline(cases.timeline_of(context, file), explanation.schema)
        _show_history(context, file)
    with right:
        show_waterfall(explanation)
        show_links_in_brief(context, file)


def _show_timeline(timeline: AccountTimeline | None, schema: Schema) -> None:
    st.markdown("**The account against its norm**")
    if timeline is None or not schema.has(Role.AMOUNT):
        st.caption("There is no timeline: it needs an account, a time and an amount in transaction history.")
        return
    show_chart(timeline_chart(timeline, schema), key="timeline", height=270)
    if norm := timeline.norm:
        low, median, high = (
            money(round(value), schema.currency) for value in (norm.low, norm.median, norm.high)
        )
        st.caption(plain(f"{norm.payments:,} earlier payments: median {median}, most from {low} to {high}."))
    else:
        st.caption("The account made too few payments before this case to have a norm.")


def _show_history(context: Context, file: CaseFile) -> None:
    st.markdown("**Notes and history**")
    case_steps.offer_note(context, file.case)
    lines = [(f"{local(event.at)} · {event.actor} {event.action}", in_words(event)) for event in file.history]
    lines.append((f"{local(file.case.opened_at)} · opened", ""))
    style = "white-space: pre-wrap; overflow-wrap: anywhere; margin-bottom: 0.5rem"
    entries = (
        f'<div class="tg-faint">{escape(head)}</div><div dir="auto" style="{style}">{escape(text)}</div>'
        for head, text in masked_values(lines)
    )
    st.html(f'<div style="max-height: 22rem; overflow-y: auto">{"".join(entries)}</div>')
