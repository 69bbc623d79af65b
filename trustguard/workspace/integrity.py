"""Whether a workspace is whole: its database, its audit log, and every file that a row points to.

A backup and a restore both ask this of their own copy of the database, which nothing else is changing.
"""

import hashlib
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from trustguard.errors import Unavailable
from trustguard.workspace import audit
from trustguard.workspace.database import disposing, open_database
from trustguard.workspace.folder import Workspace
from trustguard.workspace.postgresql import record_tables

MAX_LISTED = 20
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)
_FILE_DAMAGE = (*ZIP_DAMAGE, OSError, pa.ArrowException)
# A cell that was overwritten fails wherever it is first parsed, so the kind of error varies.
_RECORD_DAMAGE = (Unavailable, sa.exc.DatabaseError, ValueError, TypeError, KeyError)
_DATABASE_DAMAGED = "The database is damaged."


@dataclass(frozen=True)
class NeededFile:
    path: Path
    owner: str
    """What it belongs to, such as "the dataset 'March'"."""
    sha256: str | None = None


Inventory = Callable[[Workspace], Iterable[NeededFile]]
"""Lists the files that a workspace's rows point to."""


@contextmanager
def opened_copy(database: Path, folder: Path) -> Iterator[Workspace]:
    """A workspace made of a SQLite file and a folder, which need not hold it."""
    with disposing(open_database(database, create=False)) as engine:
        yield Workspace(folder, False, engine)


def file_fault(file: NeededFile) -> str | None:
    """None if the file can be read to its end."""
    try:
        return None if _is_sound(file) else "is damaged"
    except FileNotFoundError:
        return "is missing"
    except PermissionError:
        return "may not be read"
    except _FILE_DAMAGE:
        return "is damaged"


def find_faults(
    copy: Workspace, inventory: Inventory, check: Callable[[NeededFile], str | None] = file_fault
) -> list[str]:
    """A sentence for each thing that is wrong."""
    faults, needed = [], {}
    try:
        if not _records_are_sound(copy):
            faults.append(_DATABASE_DAMAGED)
        if broken := audit.first_break(copy):
            faults.append(f"Entry {broken} of the audit log was edited or removed.")
        needed = {file.path: file for file in inventory(copy)}
    except _RECORD_DAMAGE:
        faults = [_DATABASE_DAMAGED]
    for path, file in needed.items():
        if fault := check(file):
            faults.append(f"{path.relative_to(copy.folder)}, of {file.owner}, {fault}.")
    return faults


def listing(faults: Sequence[str]) -> str:
    lines = list(faults[:MAX_LISTED])
    if len(faults) > MAX_LISTED:
        lines.append(f"And {len(faults) - MAX_LISTED:,} more.")
    return "\n".join(f"  {line}" for line in lines)


def _records_are_sound(copy: Workspace) -> bool:
    with copy.reading() as connection:
        # SQLite checks its pages and indexes, but not what a cell holds. Reading a row parses its cells.
        for table in record_tables(connection):
            for _ in connection.execute(table.select()):
                pass
        return (
            connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok"
            and connection.exec_driver_sql("PRAGMA foreign_key_check").first() is None
        )


def _is_sound(file: NeededFile) -> bool:
    with file.path.open("rb") as content:
        if file.path.suffix == ".parquet":
            for batch in pq.ParquetFile(content).iter_batches():
                batch.validate(full=True)
            return True
        if file.path.suffix in (".tgm", ".zip", ".npz"):
            return zipfile.ZipFile(content).testzip() is None
        found = hashlib.file_digest(content, "sha256").hexdigest()
    return file.sha256 in (None, found)
