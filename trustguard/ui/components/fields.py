"""Widgets whose value is kept outside Streamlit, so that it outlives a reload and a visit to another page."""

import hashlib
import inspect
from collections.abc import Callable, Hashable, Iterable
from datetime import date
from functools import cache, partial
from typing import Any

import streamlit as st

from trustguard.ui.components.session import session, widget_value

Widget = Callable[..., Any]
ANY_DATE: dict[str, Any] = {"min_value": date.min, "max_value": date.max}
"""A date field drops a date outside its range without a word, so the service must refuse it instead."""


def field(
    widget: Widget,
    label: str,
    options: Iterable[Any] | None = None,
    *,
    name: Hashable,
    value: Any,
    on_change: Callable[[Any], object],
    **settings: Any,
) -> None:
    """Draw `widget` showing `value`. The caller stores each edit, and passes it as `value` on the next run.

    `on_change` runs before the page does, and may call nothing of Streamlit's.
    """
    state = session()
    stem = widget_name("field", (state.visitor, name))
    if _comparable(st.session_state.get(state.key(stem), value)) != _comparable(value):
        state.rounds[stem] += 1  # The value was changed from elsewhere, so a new widget shows it.
    key = state.key(stem)

    changed = on_edit(stem, value, on_change)
    choices = [] if options is None else [list(options)]
    start = _start_parameter(widget.__name__)
    if start == "index":
        value = choices[0].index(value) if value in choices[0] else None
    widget(label, *choices, key=key, on_change=changed, **{start: value}, **settings)


def on_edit(stem: str, shown: Any, on_change: Callable[[Any], object]) -> Callable[[], None]:
    """A widget's callback that reports only the user's edits.

    A late request may hold a widget that has left the page, which Streamlit takes for a change.
    """
    state = session()
    key = state.key(stem)

    def changed() -> None:
        nonlocal shown
        value = widget_value(key)
        if key == state.key(stem) and value != _comparable(shown):
            shown = value
            on_change(value)

    return changed


def remembered(
    widget: Widget,
    label: str,
    options: Iterable[Any] | None = None,
    *,
    name: Hashable,
    default: Any = None,
    **settings: Any,
) -> Any:
    """A setting or a draft that is not saved yet. `name` says which record it belongs to."""
    memory = session().memory
    value = memory.get(name, default)
    if options is not None:
        options = list(options)
        if isinstance(value, list):
            value = [choice for choice in value if choice in options]
        elif value != default and value not in options:
            session().displaced = f"What was chosen under “{label}” is no longer here, so that is reset."
            memory.put(name, value := default)
    field(widget, label, options, name=name, value=value, on_change=partial(memory.put, name), **settings)
    return value


def draft_text(label: str, *, name: Hashable, **settings: Any) -> str:
    """A box for a note or a reason. Forget `name` in the session's memory once the text is saved."""
    session().texts[name] = label
    return remembered(st.text_area, label, name=name, default="", **settings)


def show_drafts() -> None:
    """For a page that could not be drawn, so that what was typed into it stays in sight."""
    state = session()
    for name, label in state.texts.items():
        if text := state.memory.get(name):
            keep = partial(state.memory.put, name)
            field(
                st.text_area, f"{label} (not saved yet)", name=("unsaved", name), value=text, on_change=keep
            )


def widget_name(kind: str, identity: object) -> str:
    """Streamlit writes a key into the page, so it must not spell out what it stands for."""
    return f"{kind}_{hashlib.blake2b(repr(identity).encode(), digest_size=8).hexdigest()}"


@cache
def _start_parameter(widget: str) -> str:
    parameters = inspect.signature(getattr(st, widget)).parameters
    return next(name for name in ("value", "index", "default") if name in parameters)


def _comparable(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
