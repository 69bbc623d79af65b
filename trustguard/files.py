"""Stored files: a reader finds the old one or the whole new one, never a part, and is told of a lost one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trustguard.errors import Unavailable


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        if durable:
            flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until the file's content is on the disk."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())


def stored(path: Path) -> Path:
    """The path of a file that a workspace's record points to, or a clear error if it has been lost."""
    if not path.exists():
        raise Unavailable(
            f"The stored file {path.parent.name}/{path.name} is missing. Restore a backup, or delete what it "
            "belonged to. `trustguard backup` names every file that is missing or damaged."
        )
    return path
