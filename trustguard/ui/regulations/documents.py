"""Managing the library's documents: add, fetch, replace and remove."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trustguard.retrieval.documents import MAX_BYTES, SUFFIXES
from trustguard.retrieval.provisions import Document
from trustguard.services.context import Clearance, Context
from trustguard.services.regulations.library import (
    DocumentResult,
    NameClash,
    StoredLibrary,
    add_documents,
    fetch_official,
    remove_document,
    settle_clash,
)
from trustguard.ui.components.actions import Action
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain, progress_in, show_error, without_paths
from trustguard.ui.frame import where_kept
from trustguard.ui.regulations.search import edition_label

OUTCOMES = "documents"


def show_documents(context: Context, stored: StoredLibrary) -> None:
    _show_outcomes(context, session().results.get(OUTCOMES, []))
    for problem in stored.problems:
        st.warning(
            plain(f"Left out of the regulations folder: {without_paths(problem)}"), icon=":material/warning:"
        )
    listing, adding = st.columns([2, 1], gap="medium")
    with adding:
        _offer_upload(context)
        _offer_fetch(context, stored)
    with listing, st.container(gap="xsmall"):
        for document in sorted(stored.library.documents, key=lambda document: bool(document.key)):
            _show_document(context, stored, document)
        for missing in stored.library.missing:
            with st.container(border=True, gap=None):
                st.markdown(f"**{plain(missing.title)}** :orange-badge[Missing]")
                st.caption(plain(f"Get it from {missing.source}"))


def _show_outcomes(context: Context, outcomes: list[DocumentResult]) -> None:
    for outcome in outcomes:
        if outcome.clash:
            _ask_about(context, outcome.clash, [other for other in outcomes if other is not outcome])
        elif outcome.failed:
            show_error(outcome.message)
    done = [plain(outcome.message) for outcome in outcomes if not outcome.failed]
    if len(done) == 1:
        st.success(done[0], icon=":material/check:")
    elif done:
        with st.expander(f"These {len(done)} files are now in the library", icon=":material/check:"):
            st.markdown("\n".join(f"- {message}" for message in done))


def _ask_about(context: Context, clash: NameClash, others: list[DocumentResult]) -> None:
    def settle(*, keep_both: bool) -> None:
        _tell([*others, settle_clash(context, clash, keep_both=keep_both)])

    action = Action(context, Clearance.SCIENTIST, on=(clash.document.sha256, clash.held.sha256))
    with st.container(border=True):
        st.markdown(
            f":orange[:material/warning:] **A different document is already called {plain(clash.held.name)}**"
        )
        sides = {"In the library": clash.held, "Your file": clash.document}
        for column, (label, document) in zip(st.columns(2), sides.items(), strict=True):
            column.markdown(
                f":gray[{label}]  \n{plain(document.short_title)} · {plain(edition_label(document.edition))}"
            )
        with st.container(horizontal=True):
            action.button("Keep both", lambda: settle(keep_both=True), type="primary")
            action.button("Replace it", lambda: settle(keep_both=False))
            action.button("Cancel", lambda: _tell(others))


def _offer_upload(context: Context) -> None:
    _offer_files(
        Action(context, Clearance.SCIENTIST),
        "Add a regulation, a circular or your own policy",
        accept_multiple_files=True,
    )
    st.caption(f"Documents stay {where_kept(context)}, and serve both the demo and your own data.")


def _offer_fetch(context: Context, stored: StoredLibrary) -> None:
    addresses = [edition.address for edition in stored.missing if edition.address]
    if not addresses:
        return
    place = st.empty()
    Action(context, Clearance.SCIENTIST).button(
        "Fetch official PDFs",
        lambda: _tell(fetch_official(context, progress=progress_in(place))),
        icon=":material/cloud_download:",
    )
    sites = ", ".join(sorted({urlsplit(address).netloc for address in addresses}))
    by_hand = len(stored.missing) - len(addresses)
    rest = f" No address is known for the other {by_hand}: get them from the issuer." if by_hand else ""
    st.caption(plain(f"Downloads {len(addresses)} from {sites}.{rest}"))


def _show_document(context: Context, stored: StoredLibrary, document: Document) -> None:
    origin = stored.origin(document)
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
    action = Action(context, Clearance.SCIENTIST, on=(document.name, document.sha256))
    with action.popover("Replace"):
        _offer_files(action, "The new version", replaces=document.name)
    action.confirmed(
        "Remove",
        f"Remove **{plain(document.name)}**? Searches and new reports will no longer cite it.",
        "Remove it",
        lambda: _tell([remove_document(context, document.name)]),
        "",
    )


def _offer_files(action: Action, label: str, *, replaces: str = "", **look: Any) -> None:
    place = st.empty()

    def add(files: Sequence[UploadedFile]) -> None:
        given = [(file.name, file.getvalue) for file in files]
        _tell(add_documents(action.context, given, replaces=replaces, progress=progress_in(place)))

    megabytes = min(MAX_BYTES // 1_000_000, st.get_option("server.maxUploadSize"))
    action.upload(label, SUFFIXES, add, max_upload_size=megabytes, **look)


def _tell(outcomes: list[DocumentResult]) -> None:
    session().results[OUTCOMES] = outcomes
