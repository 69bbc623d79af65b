"""Writing a whole workspace as one zip file, while it is in use. The demo and the caches are left out."""

import tempfile
import zipfile
from contextlib import closing, suppress
from pathlib import Path

from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.sqlite import sqlite3
from trustguard.workspace import audit
from trustguard.workspace.contents import DATABASE, has_content, stored_files
from trustguard.workspace.database import disposing, new_id, open_database
from trustguard.workspace.folder import Workspace
from trustguard.workspace.integrity import (
    ZIP_DAMAGE,
    Inventory,
    NeededFile,
    file_fault,
    find_faults,
    listing,
    opened_copy,
)
from trustguard.workspace.postgresql import PAIRING, copy_records

MAX_ATTEMPTS = 10


def check_target(workspace: Workspace, target: Path, *, salvage: bool) -> None:
    """A backup replaces only one that it continues, so a wrong TRUSTGUARD_HOME costs no good backup."""
    if target.resolve().is_relative_to(workspace.folder):
        raise InputError("A backup inside the workspace would be lost with it. Choose a path outside.")
    if target.is_dir():
        raise InputError(f"{target} is a folder. Name a file, such as {target / 'workspace.zip'}.")
    if not target.exists():
        return
    if salvage:
        raise InputError(f"{target} exists, and --salvage never replaces a file. Choose a new name.")
    head = _last_entry(target)
    # Any other file was probably named as the thing to back up. A zip may be a backup that was damaged.
    if not head and has_content(target) and target.suffix.lower() != ".zip":
        raise InputError(
            f"{target} exists and is not a backup. Name the file to write, such as workspace.zip."
        )
    if head and audit.hash_of(workspace, head[0]) != head[1]:
        raise InputError(
            f"{target} is a backup with changes that the workspace in {workspace.folder} does not have. "
            "Check TRUSTGUARD_HOME, or choose another name."
        )


def write_backup(workspace: Workspace, target: Path, inventory: Inventory, *, salvage: bool) -> list[str]:
    """Unless `salvage`, a workspace that is not whole is refused, and `target` stays as it was.

    Returns what is wrong with a salvaged workspace.
    """
    target = target.resolve()
    with (
        replacing(target) as scratch,
        zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive,
        tempfile.TemporaryDirectory(dir=target.parent) as temporary,
    ):
        scratch.chmod(0o600)
        packer = _Packer(workspace, archive)
        faults = packer.add_records(inventory, Path(temporary))
        if faults and not salvage:
            raise InputError(
                f"The workspace in {workspace.folder} is not whole, so no backup was written.\n"
                f"{listing(faults)}\nTo save what is left, run `trustguard backup --salvage` with a new name."
            )
        packer.add_other_files()
        return faults


class _Packer:
    def __init__(self, workspace: Workspace, archive: zipfile.ZipFile) -> None:
        self._workspace, self._archive = workspace, archive
        self._added: set[Path] = set()

    def add_records(self, inventory: Inventory, temporary: Path) -> list[str]:
        """A snapshot of the database, and the files that it points to. Returns what is wrong with them.

        A file is written before its row and deleted after it. So one that someone deletes meanwhile is no
        longer needed by the next snapshot, and a fault that two snapshots share is real.
        """
        earlier: set[str] = set()
        for _ in range(MAX_ATTEMPTS):
            snapshot = temporary / f"{new_id()}.db"
            _copy_database(self._workspace, snapshot)
            with opened_copy(snapshot, self._workspace.folder) as copy:
                faults = find_faults(copy, inventory, self._add_if_sound)
            if earlier.issuperset(faults):
                self._archive.write(snapshot, DATABASE, zipfile.ZIP_DEFLATED, compresslevel=1)
                return faults
            earlier = set(faults)
            snapshot.unlink()
        raise InputError("Files kept being deleted while the backup was written. Run it again.")

    def add_other_files(self) -> None:
        """Such as logs, and what can still be read of a damaged workspace."""
        for name in stored_files(self._workspace.folder):
            path = self._workspace.folder / name
            if (
                path not in self._added
                and not str(name).startswith((PAIRING, DATABASE))
                and _is_readable(path)
            ):
                with suppress(FileNotFoundError):
                    self._add(path)

    def _add_if_sound(self, file: NeededFile) -> str | None:
        if file.path in self._added:
            return None
        if fault := file_fault(file):
            return fault
        try:
            self._add(file.path)
        except FileNotFoundError:
            return "is missing"
        return None

    def _add(self, path: Path) -> None:
        self._archive.write(path, path.relative_to(self._workspace.folder))
        self._added.add(path)


def _is_readable(path: Path) -> bool:
    """A failing disk must not stop a salvage halfway through a file."""
    with suppress(OSError), path.open("rb") as content:
        while content.read(2**20):
            pass
        return True
    return False


def _copy_database(workspace: Workspace, target: Path) -> None:
    """Always as SQLite, so that a backup opens anywhere and moves into PostgreSQL like any workspace."""
    if workspace.engine.dialect.name == "sqlite":
        file = workspace.folder / DATABASE
        try:
            with (
                workspace.reading(),
                closing(sqlite3.connect(file)) as live,
                closing(sqlite3.connect(target)) as copy,
            ):
                live.backup(copy)
        except sqlite3.Error as error:
            raise InputError(f"The database cannot be copied ({error}). Check both disks.") from error
        return
    with (
        disposing(open_database(target)) as engine,
        workspace.reading() as source,
        engine.begin() as snapshot,
    ):
        copy_records(source, snapshot)


def _last_entry(backup: Path) -> tuple[int, str] | None:
    """The number and hash that end a backup's audit log. None if the file is no usable backup."""
    with (
        suppress(*ZIP_DAMAGE, KeyError, sqlite3.Error),
        zipfile.ZipFile(backup) as archive,
        tempfile.TemporaryDirectory(dir=backup.parent) as temporary,
        closing(sqlite3.connect(archive.extract(DATABASE, temporary))) as database,
    ):
        return database.execute("SELECT number, hash FROM audit ORDER BY number DESC LIMIT 1").fetchone()
    return None
