"""What one visitor to the public demo may use. Nobody else is capped."""

import io
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from trustguard.data import limits
from trustguard.errors import InputError
from trustguard.progress import Progress
from trustguard.retrieval.provisions import Document
from trustguard.services.context import Actor
from trustguard.workspace.settings import load_settings

MEGABYTE = 2**20
RUNS_PER_VISITOR, RUNS_IN_LINE = 2, 12
READING_SECONDS, CHARACTERS = 60, 1_000_000
ELSEWHERE = "Run TrustGuard on your own machine to go further."
_CELLS_PER_ROW, _UNPACKED_PER_UPLOADED = 25, 5
_reading = threading.Lock()


def stated_caps() -> list[str]:
    settings = load_settings()
    return [
        f"A file may have {settings.demo_upload_mb:,} MB and {settings.demo_rows:,} rows.",
        f"The sandbox holds {settings.demo_disk_mb:,} MB, and documents of {CHARACTERS:,} characters.",
        f"A run may take {settings.demo_job_seconds:,g} seconds and {settings.demo_job_mb:,} MB of memory.",
        f"Runs take turns, {settings.demo_jobs} at a time. You may have {RUNS_PER_VISITOR} in line.",
        f"It is deleted after {settings.demo_minutes:g} minutes without use, and may be lost in a restart.",
    ]


def bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def size_of(upload: IO[bytes]) -> int:
    size = upload.seek(0, io.SEEK_END)
    upload.seek(0)
    return size


def check_room(actor: Actor, incoming: int = 0) -> None:
    """Refuse a file of `incoming` bytes that is too large, or anything new once the sandbox is full."""
    if not actor.sandbox:
        return
    settings = load_settings()
    if incoming > settings.demo_upload_mb * MEGABYTE:
        raise InputError(f"The demo takes files of up to {settings.demo_upload_mb:,} MB. {ELSEWHERE}")
    if bytes_in(actor.sandbox) + incoming > settings.demo_disk_mb * MEGABYTE:
        raise InputError(
            f"Your sandbox has reached its {settings.demo_disk_mb:,} MB. "
            "Delete a dataset, a model or a run, or start again."
        )


def check_uploads(actor: Actor, held: int) -> None:
    """An upload stays in the server's memory while its page is open. Refuse more than a sandbox holds."""
    if not actor.sandbox:
        return
    megabytes = load_settings().demo_disk_mb
    if held > megabytes * MEGABYTE:
        raise InputError(f"Your open pages may hold {megabytes:,} MB of uploads. Reload them, and try again.")


@contextmanager
def admitted(actor: Actor, incoming: int = 0) -> Iterator[None]:
    """For reading a visitor's file. Visitors take turns, so that they never fill the memory together."""
    if not actor.sandbox:
        yield
        return
    check_room(actor, incoming)
    with _reading, lowered_limits():
        yield


def with_deadline(actor: Actor, progress: Progress) -> Progress:
    """For reading a document, which happens in the server and holds up other visitors' files."""
    deadline = time.monotonic() + READING_SECONDS

    def watched(stage: str, fraction: float | None = None, /, **figures: float) -> None:
        if time.monotonic() > deadline:
            raise InputError(f"The demo reads a document for up to {READING_SECONDS} seconds. {ELSEWHERE}")
        progress(stage, fraction, **figures)

    return watched if actor.sandbox else progress


def check_text(actor: Actor, documents: Iterable[Document]) -> None:
    """Every passage is embedded by the server and kept in its memory."""
    characters = sum(len(clause.text) for document in documents for clause in document.clauses)
    if actor.sandbox and characters > CHARACTERS:
        raise InputError(f"Documents in the demo may have {CHARACTERS:,} characters together. {ELSEWHERE}")


def lowered_limits() -> AbstractContextManager[None]:
    settings = load_settings()
    unpacked = _UNPACKED_PER_UPLOADED * settings.demo_upload_mb * MEGABYTE
    return limits.lowered(settings.demo_rows, _CELLS_PER_ROW * settings.demo_rows, unpacked)
