"""Small pieces that every page uses."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from trustguard.errors import InputError
from trustguard.progress import Progress

TOKEN = "sandbox_token"
SERVER_PATH = re.compile(r"(?<![\w/.:])(?:/|[A-Z]:\\)(?:[^\s/\\]+[/\\])+[^\s'\"):,]*")
PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds links, emoji and arrows even in escaped text. An invisible joiner breaks them up.
STILL_ACTIVE = re.compile(r":(?=//|[\w/+-]+:(?!\d))|www(?=\.)|@(?=\w)|[<-](?=[->])|[<>~](?==)", re.IGNORECASE)


def plain(text: object) -> str:
    r"""A user's text for anywhere that Streamlit reads Markdown: labels, captions, messages, headings.

    >>> print(plain("*[a](b)* $5"))
    \*\[a\]\(b\)\* \$5
    """
    inert = STILL_ACTIVE.sub("\\g<0>\u2060", " ".join(str(text).split()))
    return PUNCTUATION.sub(r"\\\g<0>", inert)


def show_error(message: object) -> None:
    st.error(plain(without_paths(message)), icon=":material/error:")


def without_paths(message: object) -> str:
    """A visitor to the public demo is never told where the server keeps anything."""
    return SERVER_PATH.sub("…", str(message)) if st.session_state.get(TOKEN) else str(message)


@contextmanager
def input_errors() -> Iterator[None]:
    """Show an InputError as its one message, and end the page there."""
    try:
        yield
    except InputError as error:
        show_error(error)
        st.stop()


@contextmanager
def attempt() -> Iterator[None]:
    """Show an InputError as its one message, and go on with the page after the block."""
    try:
        yield
    except InputError as error:
        show_error(error)


def page_header(title: str, purpose: str = "") -> None:
    with st.container(gap=None):
        st.title(title, anchor=False)
        if purpose:
            st.caption(purpose)


@contextmanager
def title_bar(title: str) -> Iterator[None]:
    """A title with the block's widgets beside it, for a page that needs its height."""
    with st.container(horizontal=True, vertical_alignment="center", key="title_bar"):
        st.title(title, anchor=False, width="content")
        yield


def simulated_badge(label: str = "Simulated data") -> None:
    st.badge(
        label, icon=":material/science:", color="violet", help="No real customer or payment is behind it."
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for work that takes seconds and runs in the page. It is gone when the block ends."""
    place = st.empty()

    def advance(stage: str, fraction: float | None = None, /, **figures: float) -> None:
        place.progress(min(max(float(fraction or 0), 0.0), 1.0), text=plain(stage))

    try:
        yield advance
    finally:
        place.empty()
