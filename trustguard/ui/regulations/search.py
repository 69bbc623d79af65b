"""Asking the regulations: a short answer, then the hits, with the chosen one on its printed page."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from trustguard.reports.answers.results import Answer
from trustguard.retrieval.provisions import Hit, Provision
from trustguard.retrieval.search import encoders
from trustguard.services.context import Context
from trustguard.services.regulations.answers import ask_library
from trustguard.services.regulations.library import StoredLibrary
from trustguard.ui.components.actions import Action
from trustguard.ui.components.widgets import plain, progress_bar
from trustguard.ui.regulations.conversation import Conversation, edition_label

EXAMPLES = (
    "When is a CTR due?",
    "A customer says she never made this transfer",
    "Level 0 wallet limits",
    "May we tell the customer about an STR?",
)
_ONLY_A_SUMMARY = (
    "A summary is not the regulation's own words. Check it against the page that it names, or add the "
    "official PDF under Documents to see the passage highlighted here."
)
_PREVIEW = 330  # characters of a hit that is not the chosen one


def show_search(context: Context, stored: StoredLibrary) -> None:
    conversation = Conversation("asked", "regulations")
    questions = conversation.ask(
        "Question", "Ask a question, describe a situation, or give a number such as “section 7D”"
    )
    if not questions:
        _show_start(stored, conversation)
        return
    has_models = _prepare(stored)
    answer = conversation.answer(
        context, questions, partial(ask_library, context), (stored.library, has_models)
    )
    if st.session_state.get("regulations_hits") != answer.hits:
        st.session_state.update(regulations_hits=answer.hits, regulations_chosen=0)
    if answer.hits:
        st.subheader("Provisions", anchor=False)
        _show_hits(context, stored, _quoted_first(answer))


def _quoted_first(answer: Answer) -> list[Hit]:
    """The page that is shown first is the one that the answer quotes."""
    quoted = [(each.whole.document, each.pieces[-1].text[-80:]) for each in answer.excerpts]

    def place(hit: Hit) -> int:
        held = (at for at, (name, words) in enumerate(quoted) if name == hit.document and words in hit.text)
        return next(held, len(quoted))

    return sorted(answer.hits, key=place)


def _show_start(stored: StoredLibrary, conversation: Conversation) -> None:
    conversation.offer(EXAMPLES)
    documents = stored.library.documents
    if stored.missing:
        st.caption(
            "Summaries are model-written. Add a document's official PDF under Documents to search and quote "
            "its full text."
        )
    for start in range(0, len(documents), 3):
        for column, document in zip(st.columns(3), documents[start : start + 3], strict=False):
            with column.container(border=True, gap=None, height="stretch"):
                st.markdown(f"**{plain(document.short_title)}**")
                held = "Full text" if document.official else f"{len(document.clauses)} summaries"
                st.caption(plain(f"{held} · {edition_label(document.edition)}"))


def _prepare(stored: StoredLibrary) -> bool:
    with progress_bar() as progress:
        has_models = stored.library.prepare(progress)
    if not has_models:
        st.warning(encoders.KEYWORDS_ONLY, icon=":material/cloud_off:")
        st.button("Try the download again", on_click=encoders.retry_download)
    return has_models


def _show_hits(context: Context, stored: StoredLibrary, hits: Sequence[Hit]) -> None:
    if not any(hit.official for hit in hits):
        for hit in hits:
            _show_hit(hit)
        st.caption(_ONLY_A_SUMMARY)
        return
    chosen = st.session_state["regulations_chosen"]
    listing, page = st.columns([1, 1], gap="medium")
    with listing.container(height=540, border=False):
        for position, hit in enumerate(hits):
            _show_hit(hit, position, is_chosen=position == chosen)
    with page:
        _show_source(context, stored, hits[chosen])


def _show_hit(hit: Hit, position: int | None = None, *, is_chosen: bool = True) -> None:
    card = st.container(border=True, gap="xsmall")
    top = card.container(horizontal=True, vertical_alignment="center")
    top.markdown(f"**{plain(hit.short_title)}** · {plain(hit.place)}", width="stretch")
    if position is not None:
        top.button(
            "Shown" if is_chosen else "Show",
            key=f"regulations_show_{position}",
            type="primary" if is_chosen else "secondary",
            on_click=st.session_state.update,
            kwargs={"regulations_chosen": position},
        )
    kind = ":green-badge[Official text]" if hit.key else ":blue-badge[Document's own text]"
    kind = kind if hit.official else ":violet-badge[Model-written summary]"
    topic = hit.heading.rpartition(" › ")[2]
    about = " · ".join(filter(None, (topic, edition_label(hit.edition))))
    card.markdown(f"{kind} :small[:gray[{plain(about)}]]")
    text = (
        hit.text if is_chosen or len(hit.text) <= _PREVIEW else f"{hit.text[:_PREVIEW].rpartition(' ')[0]} …"
    )
    card.markdown("  \n".join(plain(paragraph) for paragraph in text.splitlines()))


def _show_source(context: Context, stored: StoredLibrary, hit: Hit) -> None:
    path = stored.file_of(hit)
    if path is None:
        st.info(_ONLY_A_SUMMARY, icon=":material/summarize:")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(plain(hit.document), width="stretch")
        whole = hit.paged and st.toggle("Whole page")
        Action(context, on=path).download("File", hit.document, path.read_bytes)
    if not hit.paged:
        st.caption("This document has no pages to show. The passage is given in full on the left.")
        return
    with st.container(height=485, border=False):
        for number, png in _pictures(path, hit, close_up=not whole):
            st.image(png, caption=f"Page {number}", width="stretch")


@st.cache_data(max_entries=20, show_spinner=False)
def _pictures(path: Path, provision: Provision, *, close_up: bool) -> list[tuple[int, bytes]]:
    from trustguard.retrieval.highlight import highlighted_pages

    return [
        (marked.page, marked.png)
        for marked in highlighted_pages(path.read_bytes(), provision, close_up=close_up)
    ]
