"""Who may upload. Streamlit itself keeps in memory whatever any open connection sends it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast
from weakref import WeakKeyDictionary

from streamlit import runtime
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx

from trustguard.services.context import Actor, NotAllowed
from trustguard.services.demo.quotas import check_uploads


@dataclass
class _Uploader:
    actor: Actor
    arriving: int = 0
    """Bytes of the uploads that are under way."""


_uploaders: WeakKeyDictionary[AppSession, _Uploader] = WeakKeyDictionary()
_lock = threading.Lock()


def allow_uploads(actor: Actor) -> None:
    """For a page that has let its visitor in."""
    run = get_script_run_ctx()
    if run and (session := runtime.get_instance().get_app_session(run.session_id)):
        with _lock:
            _uploaders.setdefault(session, _Uploader(actor)).actor = actor


def actor_of(session_id: str) -> Actor:
    return _uploader(session_id).actor


@contextmanager
def receiving(session_id: str, size: int) -> Iterator[None]:
    """Count an upload from its first byte, so that several at once cannot pass a cap together."""
    uploader = _uploader(session_id)
    with _lock:
        theirs = [each for each in _uploaders.items() if each[1].actor == uploader.actor]
        held = sum(_bytes_held(session) + other.arriving for session, other in theirs)
        check_uploads(uploader.actor, held + size)
        uploader.arriving += size
    try:
        yield
    finally:
        with _lock:
            uploader.arriving -= size


def _uploader(session_id: str) -> _Uploader:
    session = runtime.get_instance().get_app_session(session_id)
    if session is None or session not in _uploaders:
        raise NotAllowed("Only a visitor who has been let in may upload. Reload the page.")
    return _uploaders[session]


def _bytes_held(session: AppSession) -> int:
    uploads = cast(MemoryUploadedFileManager, runtime.get_instance().uploaded_file_mgr)
    return sum(len(file.data) for file in list(uploads.file_storage.get(session.id, {}).values()))
