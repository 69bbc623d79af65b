"""What a workspace's folder holds, and so whether a folder is new, in use, or has lost its database."""

from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from trustguard.errors import Unavailable

DATABASE = "trustguard.db"
DEMO = "demo"
SEARCH_INDEX = "search-index"
RESTORING = ".restoring"
"""Present while a restore is unfinished."""

# These hold nothing of the user's: what TrustGuard makes again, and what systems put on any disk.
_REBUILT = (DEMO, SEARCH_INDEX, "regulations/index", "regulations/parsed", "shadow")
_INCIDENTAL = (".*", "*.lock", "lost+found", "Thumbs.db", "desktop.ini")
_SQLITE = tuple(f"{DATABASE}{suffix}" for suffix in ("", "-wal", "-shm", "-journal"))


class NoWorkspace(Unavailable):
    """The folder is missing or new, and the caller may not create a workspace."""


def stored_files(folder: Path, below: str = "") -> Iterator[Path]:
    """Every file that matters but the database, relative to `folder`. It may change meanwhile."""
    try:
        paths = sorted((folder / below).iterdir())
    except FileNotFoundError:
        return
    for path in paths:
        name = path.relative_to(folder).as_posix()
        if name in _REBUILT + _SQLITE or any(fnmatchcase(path.name, pattern) for pattern in _INCIDENTAL):
            continue
        if path.is_dir():
            yield from stored_files(folder, name)
        elif path.is_file():
            yield Path(name)


def sign_of_use(folder: Path) -> Path | None:
    """A file that a new workspace would not have.

    Files are written only once a database exists, so look for this first and for the database second.
    """
    log = Path(f"{DATABASE}-wal")
    if has_content(folder / log) and not has_content(folder / DATABASE):
        return log  # It holds the latest changes, and SQLite would delete it.
    return next(stored_files(folder), None)


def sweep_indexes(folder: Path) -> None:
    """Delete the search indexes of files that are gone. Each is named after its file's folder and stem."""
    for path in (folder / SEARCH_INDEX).glob("*.*.*.arrow"):
        place, name, *_ = path.name.split(".")
        if not (folder / place / f"{name}.parquet").exists():
            with suppress(OSError):
                path.unlink()


def has_content(path: Path) -> bool:
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def no_database(folder: Path) -> Unavailable:
    """The error for a folder whose database is missing or empty."""
    found = sign_of_use(folder)
    if found is None:
        return NoWorkspace(
            f"There is no workspace in {folder}. Set TRUSTGUARD_HOME to your workspace's folder."
        )
    remedy = f"Put {DATABASE} back, or set TRUSTGUARD_HOME to an empty folder to restore or start anew."
    if folder.name == DEMO:
        remedy = "If it is the demo, stop TrustGuard and delete the folder."
    return Unavailable(
        f"{folder} holds files, such as {found}, but its database is missing or empty. "
        f"The files were left as they are. {remedy}"
    )
