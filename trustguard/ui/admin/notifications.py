"""The Admin page's notifications: the channels, and what was delivered to them."""

import polars as pl
import streamlit as st

from trustguard.services.admin import notifications
from trustguard.services.admin.notifications import ChannelState
from trustguard.services.context import Clearance, Context
from trustguard.ui.components.actions import Action
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import input_errors, plain
from trustguard.ui.desk.common import local
from trustguard.workspace.outbox import Topic

REFRESH_SECONDS = 3
SECRETS = "signing secrets"
TOPICS = {
    Topic.ALERTS.value: "Critical alerts",
    Topic.DECISIONS.value: "Decisions",
    Topic.DEADLINES.value: "Deadlines",
    Topic.FAILURES.value: "Failed runs and feeds",
}
PURPOSE = (
    "Tell a webhook, a mailbox or a chat what happens in your own workspace. Account numbers are masked."
)
ADDRESSES = (
    "A webhook: `https://…`. E-mail: `mailtos://user:password@mail.bank.example?to=fraud@bank.example`. "
    "Slack, Teams and others: [an Apprise address](https://github.com/caronc/apprise). It is not shown again."
)


def show_notifications(context: Context) -> None:
    with st.card("Notifications", icon=":material/notifications:", height="content"):
        st.caption(PURPOSE)
        _offer_channel(context)
        for name, secret in session().results.get(SECRETS, {}).items():
            st.success(f"Copy the signing secret now. It cannot be shown again. For **{plain(name)}**:")
            st.code(secret, language=None)
        if notifications.list_channels(context):
            _show_channels(context)


@st.fragment(run_every=REFRESH_SECONDS)
def _show_channels(context: Context) -> None:
    with input_errors():
        channels = notifications.list_channels(context)
        for each in channels:
            _show_channel(context, each)
        _show_deliveries(context, {each.channel.id: each.channel.name for each in channels})


def _offer_channel(context: Context) -> None:
    state = session()

    def add() -> None:
        if secret := notifications.add_channel(context, name, address, topics):
            state.results.setdefault(SECRETS, {})[" ".join(name.split())] = secret
        state.rounds["channel"] += 1

    with st.form(state.key("channel"), border=False):
        with st.container(horizontal=True):
            name = st.text_input("Channel name", placeholder="Fraud desk", width=240)
            address = st.text_input(
                "Channel address", type="password", autocomplete="off", placeholder="https://…"
            )
        st.caption(ADDRESSES)
        with st.container(horizontal=True, vertical_alignment="center"):
            topics = [topic for topic, title in TOPICS.items() if st.checkbox(title, value=True)]
            Action(context, Clearance.ADMIN).button("Switch on", add, "Channel added", submits=True)


def _show_channel(context: Context, state: ChannelState) -> None:
    channel, action = state.channel, Action(context, Clearance.ADMIN, on=state.channel.id)

    def remove() -> None:
        notifications.remove_channel(context, channel.name)
        session().results.get(SECRETS, {}).pop(channel.name, None)

    story = f"{channel.service} · {', '.join(TOPICS[topic] for topic in channel.topics).capitalize()}"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(channel.name)}** :gray[· {plain(story)}]", width="stretch")
        if state.failed or (state.problem and state.waiting):
            action.button(
                "Retry now", lambda: notifications.send_again(context, channel.name), "Queued again"
            )
        action.button("Send a test", lambda: notifications.send_test(context, channel.name), "Test queued")
        action.confirmed(
            "Switch off",
            f"Switch **{plain(channel.name)}** off? Its address and its unsent messages are deleted.",
            "Switch it off",
            remove,
            "Channel removed",
        )
    if state.problem or state.failed:
        counts = (("Waiting", state.waiting), ("Given up", state.failed))
        st.warning(" ".join([plain(state.problem or ""), *(f"{what}: {n:,}." for what, n in counts if n)]))


def _show_deliveries(context: Context, names: dict[str, str]) -> None:
    rows = [
        {
            "When": local(each.created_at),
            "Channel": names.get(each.channel_id),
            "State": each.state.capitalize(),
            "Tries": each.attempts,
            "Message": each.text,
            "Problem": each.problem or "",
        }
        for each in notifications.list_deliveries(context)
    ]
    if rows:
        st.markdown("**Latest deliveries**")
        st.dataframe(pl.DataFrame(rows), hide_index=True, height="content" if len(rows) < 10 else 360)
