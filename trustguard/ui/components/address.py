"""What a page is about lives in its address, so that a reload, Back and a shared link all show the same.

A page reached from the navigation has a bare address, and takes up the subjects that it last had.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from trustguard.ui.components.fields import Widget, field
from trustguard.ui.components.session import session, widget_value

WORKSPACE, DEMO, OWN = "workspace", "demo", "own"
"""Every address names its workspace, since both have a case 1."""


def arrive(page: str) -> None:
    """Begin a run of the page with this name."""
    state, run = session(), get_script_run_ctx()
    if state.destination not in (None, page):
        # The query is rewritten on arrival. Changing it here would leave a stop in the browser's history.
        st.switch_page(f"pages/{state.destination}.py", query_params=st.query_params.to_dict())
    # Any other run may carry an address from before the last choice, if the user was quick.
    navigated = page != state.page or bool(run and run.is_history_navigation)
    if state.visitor is None or (navigated and not state.destination):
        state.asked = dict(st.query_params.to_dict())
        state.linked = WORKSPACE in state.asked
    if navigated:
        state.refusal, state.dialog, state.results, state.texts = None, None, {}, {}
    state.page, state.destination, state.shown = page, None, {}


def write_address() -> None:
    """End a run by putting what it showed into the address."""
    state = session()
    state.asked, state.linked = dict(state.shown), False
    address = {name: value for name, value in state.shown.items() if value is not None}
    if address != st.query_params.to_dict():
        st.query_params.from_dict(address)


def go(page: str | None = None, /, **subjects: object) -> None:
    """From an action or a callback: turn to other subjects, on this page or another. None is the default."""
    state = session()
    if page or WORKSPACE in subjects:
        state.asked, state.linked, state.dialog = {}, False, None
    state.destination, state.refusal = page or state.destination, None
    state.asked |= {name: None if value is None else str(value) for name, value in subjects.items()}


def subject(name: str) -> str | None:
    state = session()
    if name in state.asked or state.linked:
        return state.asked.get(name)
    return state.memory.get(name)


def subject_number(name: str) -> int | None:
    asked = subject(name) or ""
    return int(asked) if asked.isdecimal() and len(asked) < 10 else None


def show_subject(name: str, value: object) -> None:
    """Say what this run is about."""
    state = session()
    state.shown[name] = None if value is None else str(value)
    state.memory.put(name, state.shown[name])


def pick_subject(name: str, options: Mapping[str, object], *, default: str | None = None) -> str:
    """The option that is asked for, or else the first. Given a `default`, the address leaves that one out."""
    asked = subject(name)
    chosen = asked if asked in options else default or next(iter(options))
    assert chosen is not None
    if asked not in (None, chosen) and session().asked.get(name):
        session().displaced = f"The chosen {name.replace('_', ' ')} is no longer here. This is another."
    show_subject(name, None if chosen == default else chosen)
    return chosen


def choose_subject(
    name: str,
    label: str,
    titles: Mapping[str, str],
    *,
    widget: Widget = st.selectbox,
    default: str | None = None,
    resets: Sequence[str] = (),
    **settings: Any,
) -> str:
    """Offer a choice of what the page is about. `resets` are the subjects that belong to the chosen one."""
    chosen = pick_subject(name, titles, default=default)
    field(
        widget,
        label,
        titles,
        # A list keeps showing the words that its choice first had, so new words need a new list.
        name=(name, tuple(titles.items())) if widget == st.selectbox else name,
        value=chosen,
        on_change=lambda value: go(**{name: value}, **dict.fromkeys(resets)),
        format_func=titles.__getitem__,
        **settings,
    )
    return chosen


def show_tabs(views: Mapping[str, Callable[[], object]], *, default: str | None = None) -> None:
    """Only the open tab's view runs."""
    titles, name = list(views), f"{session().page}_tab"
    first, asked = default or titles[0], subject(name)
    chosen = asked if asked and asked in views else first
    show_subject(name, None if chosen == first else chosen)
    if st.session_state.get(name) != chosen:
        st.session_state[name] = chosen
    tabs = st.tabs(titles, key=name, on_change=lambda: go(**{name: widget_value(name)}))
    with tabs[titles.index(chosen)]:
        views[chosen]()
