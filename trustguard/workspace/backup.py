"""A whole workspace as one zip file, and back. The demo inside it is left out, since it rebuilds itself."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.sqlite import sqlite3
from trustguard.workspace import ledger
from trustguard.workspace.database import open_database
from trustguard.workspace.folder import DATABASE, Workspace
from trustguard.workspace.postgresql import PAIRING, copy_records

DEMO = "demo"


def back_up(workspace: Workspace, target: Path) -> int:
    """Safe while the app runs: files are written before their rows, so the database is copied first."""
    folder, target = workspace.folder, target.resolve()
    if target.is_relative_to(folder):
        raise InputError("A backup inside the workspace would be lost with it. Choose a path outside.")
    with (
        ledger.sole_writer(workspace),
        replacing(target) as scratch,
        zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive,
        tempfile.TemporaryDirectory(dir=target.parent) as temporary,
    ):
        scratch.chmod(0o600)
        snapshot = Path(temporary) / DATABASE
        _copy_database(workspace, snapshot)
        archive.write(snapshot, DATABASE, zipfile.ZIP_DEFLATED, compresslevel=1)
        for path in _files(folder):
            with suppress(FileNotFoundError):  # Someone deleted it meanwhile.
                archive.write(path, path.relative_to(folder))
        return len(archive.namelist())


def restore(source: Path, folder: Path) -> None:
    """`folder` gets the whole backup or nothing, and nothing in it is ever overwritten."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(
            f"{folder} is not empty. Set TRUSTGUARD_HOME to a new folder, or move this one away."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".restoring-", dir=folder.parent))
    try:
        with zipfile.ZipFile(source) as archive:
            archive.getinfo(DATABASE)
            if (size := sum(member.file_size for member in archive.infolist())) > shutil.disk_usage(
                scratch
            ).free:
                raise InputError(f"The backup unpacks to {size / 1e9:,.1f} GB, more than is free. Make room.")
            archive.extractall(scratch)
        # Into the folder and not over it, since it may be a mount point. The database comes last.
        folder.mkdir(mode=0o700, exist_ok=True)
        for path in sorted(scratch.iterdir(), key=lambda path: path.name == DATABASE):
            shutil.move(path, folder)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
        raise InputError(
            f"'{source.name}' is damaged or is not a TrustGuard backup. Use another copy."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _copy_database(workspace: Workspace, target: Path) -> None:
    """Always as SQLite, so that a backup opens anywhere and moves into PostgreSQL like any workspace."""
    if workspace.engine.dialect.name == "sqlite":
        file = workspace.folder / DATABASE
        with closing(sqlite3.connect(file)) as live, closing(sqlite3.connect(target)) as copy:
            live.backup(copy)
        return
    engine = open_database(target)
    with workspace.reading() as source, engine.begin() as snapshot:
        copy_records(source, snapshot)
    engine.dispose()


def _files(folder: Path) -> Iterator[Path]:
    for top in sorted(folder.iterdir()):
        if top.name not in (DEMO, PAIRING) and not top.name.startswith(DATABASE):
            found = sorted(top.rglob("*")) if top.is_dir() else [top]
            yield from (path for path in found if path.is_file() and path.suffix not in (".lock", ".partial"))
