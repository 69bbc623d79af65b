"""The one way in which a page changes something or hands out a file.

A click is only noted when it arrives. Its action runs when the page next reaches that control, and so:

- it reads the inputs above it as they are now, whether or not Enter was pressed;
- it runs only if the control still stands for the record and version that were on screen (`on`);
- the role is checked at that moment;
- the control is then replaced, so a second click on it does nothing.

`browser.js` drops a double click's second half, which could land on whatever took the control's place.
"""

import secrets
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from mimetypes import guess_type
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trustguard.errors import InputError
from trustguard.services.context import Clearance, Context
from trustguard.ui.components import fields
from trustguard.ui.components.fields import Widget, widget_name
from trustguard.ui.components.session import Press, session
from trustguard.ui.components.widgets import input_errors, plain, show_error

CHANGE = "Your change"


@dataclass(frozen=True)
class Action:
    """Begin one with who may do it and to what, then draw it as a button, a download, an upload or a choice.

    Its work must call nothing of Streamlit's once it has made its change, or it could be run again.
    It leaves what the page should show next in the session, or calls `address.go`.
    """

    context: Context
    needs: Clearance = Clearance.ANALYST
    on: Hashable = None
    """The record that it acts on, with its version if a change to it should stop the action."""
    explain: Callable[[], object] | None = field(default=None, kw_only=True)
    """Raises an InputError that says how the record has changed."""

    def button(
        self, label: str, work: Callable[[], object], done: str = "", *, submits: bool = False, **look: Any
    ) -> None:
        """`submits` makes it the button of the form that it stands in."""
        name = self._name(label)
        if _press_on(name):
            self._perform(name, work, done)
            st.rerun()
        self._draw_button(st.form_submit_button if submits else st.button, label, look)

    def confirmed(
        self, label: str, question: str, answer: str, work: Callable[[], object], done: str, **look: Any
    ) -> None:
        """A step that cannot be undone. `question` is Markdown, and names what would be lost."""
        with self.popover(label, **look), st.container(width=360):
            st.markdown(question)
            self.button(answer, work, done, type="primary")

    @contextmanager
    def popover(self, label: str, *, about: Hashable = None, **look: Any) -> Iterator[None]:
        """For the inputs and buttons of a step. It closes once any step has worked, or `about` changes."""
        key = f"{widget_name('popover', (label, about or self.on))}_{session().rounds['done']}"
        with st.popover(label, key=key, **self.allowed(look)):
            yield

    def download(self, label: str, file_name: str, content: Callable[[], bytes], **look: Any) -> None:
        """The file is made when the button is pressed. A hidden button then hands it to the browser."""
        state, name = session(), self._name(label)
        self._draw_button(st.button, label, {"icon": ":material/download:"} | look)
        if _press_on(name):
            with st.spinner(""):
                made = self._perform(name, lambda: state.results.update({name: _File(file_name, content())}))
            if not made:
                st.rerun()
        if file := state.results.get(name):
            with st.container(key=f"ready_{file.mark}"):
                st.download_button(
                    "Save the file",
                    file.content,
                    file.name,
                    # Streamlit tells large files apart by samples of them, their name and their type.
                    f"{guess_type(file.name)[0] or 'application/octet-stream'}; file={file.mark}",
                    key=f"save_{file.mark}",
                    on_click=lambda: state.results.pop(name, None),
                )

    def upload(
        self, label: str, types: Sequence[str], work: Callable[[list[UploadedFile]], object], **look: Any
    ) -> None:
        """The work starts when files arrive. The box then lets go of them, and can take the same again."""
        name = self._name(label)
        given = st.file_uploader(label, types, key=session().key(name), **self.allowed(look))
        if given:
            self._perform(name, lambda: work(given if isinstance(given, list) else [given]))
            st.rerun()

    def choice(
        self,
        widget: Widget,
        label: str,
        options: Iterable[Any] | None,
        stored: Any,
        save: Callable[[Any], object],
        done: str,
        **look: Any,
    ) -> None:
        """A widget that shows a stored value, and saves each change unless a colleague's came first."""
        state, name = session(), self._name(label)

        def save_if_unchanged(seen: Any, value: Any) -> None:
            if seen != stored:
                raise InputError(_too_late(CHANGE))
            save(value)

        def pressed(value: Any) -> None:
            state.presses[name] = Press(CHANGE, self.explain, (stored, value))

        if press := _press_on(name):
            self._perform(name, lambda: save_if_unchanged(*press.value), done)
            st.rerun()
        fields.field(widget, label, options, name=name, value=stored, on_change=pressed, **self.allowed(look))

    def opens(self, label: str, show: Callable[[], None], **look: Any) -> None:
        """A button for a `dialog`, which stays open through reruns until it is closed."""
        state = session()

        def opened() -> None:
            state.dialog, state.refusal = label, None

        st.button(label, on_click=opened, **self.allowed(look))
        if state.dialog == label:
            show()

    def allowed(self, look: dict[str, Any] | None = None) -> dict[str, Any]:
        """A control's settings, disabled with the reason for a role that may not use it."""
        if self.context.actor.clearance >= self.needs:
            return look or {}
        return (look or {}) | {"disabled": True, "help": f"This needs the {self.needs.name.lower()} role."}

    def _name(self, label: str) -> str:
        return widget_name("action", (label, self.on))

    def _draw_button(self, button: Widget, label: str, look: dict[str, Any]) -> None:
        state, name = session(), self._name(label)
        key = state.key(name)

        def pressed() -> None:
            if key == state.key(name):
                state.presses[name] = Press(f"“{label}”", self.explain)

        button(label, key=key, on_click=pressed, **self.allowed(look))

    def _perform(self, name: str, work: Callable[[], object], done: str = "") -> bool:
        """Work that Streamlit abandons half way keeps its press, and is begun again by the next run."""
        state, refusal = session(), None
        try:
            self.context.require(self.needs)
            if state.displaced:
                raise InputError(f"Nothing was done. {state.displaced}")
            work()
        except InputError as error:
            refusal = str(error)
        state.presses.pop(name, None)
        state.rounds[name] += 1
        state.refusal = refusal
        if not refusal:
            state.rounds["done"] += 1
            state.toast = done
        return not refusal


@dataclass(frozen=True)
class _File:
    name: str
    content: bytes
    mark: str = field(default_factory=lambda: secrets.token_hex(16))


def show_outcome() -> None:
    """What became of the last action. A refusal stays in view until the next action or subject."""
    state = session()
    if state.refusal:
        show_error(state.refusal)
    if state.toast:
        st.toast(plain(state.toast), icon=":material/check:")
        state.toast = None


def refuse_stale_presses() -> bool:
    """At the end of a run: a press that is left over is one whose control has gone or changed."""
    state = session()
    stale, state.presses = state.presses, {}
    for name, press in stale.items():
        state.rounds[name] += 1
        state.refusal = _too_late(press.label)
        try:
            if press.explain:
                press.explain()
        except InputError as error:
            state.refusal = str(error)
    return bool(stale)


def dialog(title: str, **look: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """As `st.dialog`, with the outcome of its actions shown inside it."""

    def wrap(body: Callable[..., None]) -> Callable[..., None]:
        @st.dialog(title, on_dismiss=close_dialog, **look)
        def shown(*arguments: Any) -> None:
            with st.container():
                show_outcome()
            with input_errors():
                body(*arguments)

        return shown

    return wrap


def close_dialog() -> None:
    state = session()
    state.dialog = state.refusal = None


def _press_on(name: str) -> Press | None:
    """A fragment or a dialog holds the records that the page last read, so the page is read again first."""
    press, run = session().presses.get(name), get_script_run_ctx()
    if press and run and run.fragment_ids_this_run:
        st.rerun()
    return press


def _too_late(step: str) -> str:
    return f"{step} was not carried out, because the page had changed. Look at it again, then repeat it."
