"""Small pieces that every page uses."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trustguard.data.masking import masked_text
from trustguard.errors import InputError, Unavailable
from trustguard.progress import Progress
from trustguard.services.context import Clearance, Context
from trustguard.ui.components.fields import show_drafts

TOKEN = "sandbox_token"
SERVER_PATH = re.compile(r"(?<![\w/.:])(?:/|[A-Z]:\\)(?:[^\s/\\]+[/\\])+[^\s'\"):,]*")
PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds links, emoji and arrows even in escaped text. An empty span breaks them up, and
# leaves no hidden character in what is copied from the screen.
STILL_ACTIVE = re.compile(r":(?=//|[\w/+-]+:(?!\d))|www(?=\.)|@(?=\w)|[<-](?=[->])|[<>~](?==)", re.IGNORECASE)


class EndOfPage(Exception):
    """Unlike `st.stop`, this lets the frame finish the run."""


def end_page() -> NoReturn:
    raise EndOfPage


def plain(text: object) -> str:
    r"""A user's text for anywhere that Streamlit reads Markdown: labels, captions, messages, headings.

    Card numbers and CNICs in it are masked.

    >>> print(plain("*[a](b)* $5"))
    \*\[a\]\(b\)\* \$5
    """
    pieces = STILL_ACTIVE.sub("\\g<0>\n", " ".join(masked_text(str(text)).split())).split("\n")
    return ":gray[]".join(PUNCTUATION.sub(r"\\\g<0>", piece) for piece in pieces)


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
        if isinstance(error, Unavailable):
            show_drafts()
            st.button("Try again", icon=":material/refresh:")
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


def link_to_training(context: Context, label: str, *, icon: str = "model_training") -> None:
    """Nothing for a visitor whom the Train page would refuse."""
    if context.actor.clearance >= Clearance.SCIENTIST:
        st.page_link("pages/train.py", label=label, icon=f":material/{icon}:")


def progress_in(place: DeltaGenerator) -> Progress:
    """A bar for an action that takes seconds. The run after the action takes it away."""

    def advance(stage: str, fraction: float | None = None, /, **figures: float) -> None:
        place.progress(min(max(float(fraction or 0), 0.0), 1.0), text=plain(stage))

    return advance


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for work that drawing the page needs. It is gone when the block ends."""
    place = st.empty()
    try:
        yield progress_in(place)
    finally:
        place.empty()
