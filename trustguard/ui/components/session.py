"""What the dashboard remembers about one open tab between the runs of its page.

Streamlit may abandon a run at any `st` call when the next click or edit arrives, and looking up
`st.session_state[key]` counts as one. Nothing here does, so a change and its bookkeeping are never split.
"""

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import streamlit as st

KEY = "trustguard_session"
MAX_BROWSERS, MAX_REMEMBERED = 1_000, 2_000
_thread = threading.local()


@dataclass(frozen=True)
class Press:
    """A click that has arrived, and whose action has not run yet."""

    label: str
    explain: Callable[[], object] | None = None
    """Raises an InputError that says what has changed, if the action's record has."""
    value: Any = None


class Memory:
    """Subjects and unsaved work. A reload starts from what this browser's tabs last remembered."""

    def __init__(self, owner: Hashable = None) -> None:
        self._browser = _remembered_by(owner) if owner else {}
        self._tab = dict(self._browser)

    def get(self, name: Hashable, default: Any = None) -> Any:
        return self._tab.get(name, default)

    def put(self, name: Hashable, value: Any) -> None:
        for values in (self._tab, self._browser):
            values.pop(name, None)
            values[name] = value
            if len(values) > MAX_REMEMBERED:
                values.pop(next(iter(values)), None)

    def forget(self, *start: Hashable) -> None:
        """Everything whose name is a tuple that starts so."""
        for values in (self._tab, self._browser):
            for name in list(values):
                if isinstance(name, tuple) and name[: len(start)] == start:
                    values.pop(name, None)


@dataclass
class Session:
    browser: str = ""
    """A random name for the browser, which finds its memory again after a reload."""
    visitor: Hashable = None
    """Who is visiting, and in which workspace."""
    memory: Memory = field(default_factory=Memory)
    results: dict[str, Any] = field(default_factory=dict)
    """What actions left for their page to show, until the visitor leaves that page."""
    dialog: str | None = None

    page: str | None = None
    destination: str | None = None
    asked: dict[str, str | None] = field(default_factory=dict)
    """The subjects that the address or a choice has named."""
    linked: bool = False
    """The address is one that a page wrote, so a subject that it leaves out has its default."""
    shown: dict[str, str | None] = field(default_factory=dict)
    """The subjects that this run has drawn."""

    presses: dict[str, Press] = field(default_factory=dict)
    rounds: Counter[str] = field(default_factory=Counter)
    """Part of a widget's key. Raising it replaces the widget, and ends what the old one can do."""
    displaced: str | None = None
    """Why this run shows something else than the user chose. Nothing is carried out on it."""
    refusal: str | None = None
    toast: str | None = None
    texts: dict[Hashable, str] = field(default_factory=dict)
    """The label of each box on this page that holds a draft."""

    def key(self, name: str) -> str:
        return f"{name}_{self.rounds[name]}"


def session() -> Session:
    """Each tab's page runs in threads of its own."""
    if not hasattr(_thread, "session"):
        _thread.session = widget_value(KEY) or st.session_state.setdefault(KEY, Session())
    return _thread.session


def widget_value(key: str) -> Any:
    """For callbacks, which would be lost if they were abandoned."""
    return st.session_state.to_dict().get(key)


@lru_cache(maxsize=MAX_BROWSERS)
def _remembered_by(_owner: Hashable) -> dict[Hashable, Any]:
    return {}
