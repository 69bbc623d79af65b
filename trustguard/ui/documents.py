"""Managing the library's documents: add, fetch, replace and remove."""

from collections.abc import Sequence
from urllib.parse import urlsplit

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trustguard.retrieval.documents import MAX_BYTES, SUFFIXES
from trustguard.retrieval.provisions import Document
from trustguard.services.context import Context
from trustguard.services.regulations import Outcome, Shelf, add_documents, fetch_official, remove_document
from trustguard.ui.frame import where_kept
from trustguard.ui.regulations import edition_label
from trustguard.ui.widgets import attempt, plain, progress_bar, show_error, without_paths


def show_documents(context: Context, shelf: Shelf) -> None:
    _show_outcomes(st.session_state.pop("documents_outcomes", []))
    for problem in shelf.problems:
        st.warning(
            plain(f"Left out of the regulations folder: {without_paths(problem)}"), icon=":material/warning:"
        )
    listing, adding = st.columns([2, 1], gap="medium")
    with adding:
        _offer_upload(context)
        _offer_fetch(context, shelf)
    with listing, st.container(gap="xsmall"):
        for document in sorted(shelf.library.documents, key=lambda document: bool(document.key)):
            _show_document(context, shelf, document)


def _show_outcomes(outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.failed:
            show_error(outcome.message)
    done = [plain(outcome.message) for outcome in outcomes if not outcome.failed]
    if len(done) == 1:
        st.success(done[0], icon=":material/check:")
    elif done:
        with st.expander(f"These {len(done)} files are now in the library", icon=":material/check:"):
            st.markdown("\n".join(f"- {message}" for message in done))


def _offer_upload(context: Context) -> None:
    files = st.file_uploader(
        "Add a regulation, a circular or your own policy",
        SUFFIXES,
        accept_multiple_files=True,
        key=_fresh("upload"),
        max_upload_size=_megabytes(),
    )
    st.caption(f"Documents stay {where_kept(context)}, and serve both the demo and your own data.")
    if files:
        _add(context, files)


def _offer_fetch(context: Context, shelf: Shelf) -> None:
    addresses = [edition.address for edition in shelf.missing if edition.address]
    if not addresses:
        return
    pressed = st.button("Fetch official PDFs", icon=":material/cloud_download:")
    sites = ", ".join(sorted({urlsplit(address).netloc for address in addresses}))
    by_hand = len(shelf.missing) - len(addresses)
    rest = f" No address is known for the other {by_hand}: get them from the issuer." if by_hand else ""
    st.caption(plain(f"Downloads {len(addresses)} from {sites}.{rest}"))
    if pressed:
        with attempt(), progress_bar() as progress:
            _finish(fetch_official(context, progress=progress))


def _show_document(context: Context, shelf: Shelf, document: Document) -> None:
    origin = shelf.origin(document)
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            badge = ":green-badge[Full text]" if document.official else ":violet-badge[Summaries only]"
            st.markdown(f"**{plain(document.short_title)}** {badge}")
            source = document.name if document.official else document.issuer
            where = "from the regulations folder" if origin == "regulations folder" else ""
            facts = (edition_label(document.edition), source, where, document.notice)
            st.caption(plain(" · ".join(filter(None, facts))))
        if origin == "added":
            _offer_changes(context, document)


def _offer_changes(context: Context, document: Document) -> None:
    with st.popover("Replace", key=_fresh(f"replace {document.name}")):
        key = _fresh(f"new {document.name}")
        if file := st.file_uploader("The new version", SUFFIXES, key=key, max_upload_size=_megabytes()):
            _add(context, [file], replaces=document.name)
    with st.popover("Remove", key=_fresh(f"remove {document.name}")):
        st.write(plain(f"Searches and new reports will no longer cite {document.name}."))
        if st.button("Remove it", type="primary", key=_fresh(f"confirm {document.name}")):
            with attempt():
                _finish([remove_document(context, document.name)])


def _add(context: Context, files: Sequence[UploadedFile], replaces: str = "") -> None:
    with attempt(), progress_bar() as progress:
        given = [(file.name, file.getvalue) for file in files]
        _finish(add_documents(context, given, replaces=replaces, progress=progress))


def _megabytes() -> int:
    return min(MAX_BYTES // 1_000_000, st.get_option("server.maxUploadSize"))


def _fresh(name: str) -> str:
    """A widget key that changes with each change to the library, to empty uploaders and shut popovers."""
    return f"documents {st.session_state.get('documents_changes', 0)} {name}"


def _finish(outcomes: list[Outcome]) -> None:
    st.session_state["documents_outcomes"] = outcomes
    st.session_state["documents_changes"] = st.session_state.get("documents_changes", 0) + 1
    st.rerun()
