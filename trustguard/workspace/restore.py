"""Making a workspace from a backup: all of it, or nothing.

The backup is unpacked and checked in a hidden folder, and only then moved into place. Until the last step
the folder holds the file RESTORING, which keeps it from being opened and lists what has been moved in. So a
restore that fails takes its files back, and one that is killed leaves that to the next.
"""

import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from trustguard.errors import InputError, Unavailable
from trustguard.files import flush, replacing
from trustguard.workspace import audit, postgresql
from trustguard.workspace.contents import DATABASE, RESTORING, has_content, sign_of_use, stored_files
from trustguard.workspace.database import disposing, open_database, salvaging
from trustguard.workspace.integrity import ZIP_DAMAGE, Inventory, find_faults, listing, opened_copy
from trustguard.workspace.postgresql import PAIRING

_UNPACKED, _LOCK = ".unpacked", "restore.lock"


@dataclass(frozen=True)
class Restored:
    head: str
    """Of the audit log, if the workspace is whole and its log has an entry."""
    faults: list[str]
    """What is wrong with a salvaged workspace."""


def restore_backup(
    source: Path, folder: Path, inventory: Inventory, *, address: str | None, salvage: bool
) -> Restored:
    """`folder` must be new, and so must the PostgreSQL database at `address`, if there is one."""
    with _claimed(folder), _undone_on_failure(folder) as unpacked:
        _unpack(source, unpacked)
        restored = _inspect(source, unpacked, inventory)
        if restored.faults and not salvage:
            raise InputError(
                f"'{source.name}' is not whole, so nothing was restored.\n{listing(restored.faults)}\n"
                "Use another backup, or run `trustguard restore --salvage` to take what is left."
            )
        files = [name for name in stored_files(unpacked) if name != Path(PAIRING)]
        if address:
            with (
                disposing(open_database(unpacked / DATABASE, create=False)) as records,
                postgresql.restoring(address, records, folder),
            ):
                _move_in(files, unpacked, folder)
        else:
            (folder / PAIRING).unlink(missing_ok=True)  # That of a restore that was killed.
            _move_in([*files, Path(DATABASE)], unpacked, folder)
    return restored


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """The folder, which may be a mount point, for one restore at a time."""
    _require_new(folder)
    existed = folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another restore into {folder} is running. Wait for it.") from None
    try:
        with lock:
            _require_new(folder)
            yield
    except BaseException:
        if not existed:
            (folder / _LOCK).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
        raise


def _require_new(folder: Path) -> None:
    if not (folder / RESTORING).exists() and (sign_of_use(folder) or has_content(folder / DATABASE)):
        raise InputError(
            f"{folder} is not empty. Set TRUSTGUARD_HOME to a new folder, or move this one away."
        )


@contextmanager
def _undone_on_failure(folder: Path) -> Iterator[Path]:
    """Yields the folder to unpack into."""
    journal, unpacked = folder / RESTORING, folder / _UNPACKED
    follows_a_kill = journal.exists()
    if not follows_a_kill:
        _note(folder, [])
    try:
        _take_back(folder)
        unpacked.mkdir(mode=0o700)
        yield unpacked
    except BaseException:
        _take_back(folder)
        # A restore that was killed may have filled PostgreSQL, and the next needs these to replace that.
        if not follows_a_kill:
            (folder / PAIRING).unlink(missing_ok=True)
            journal.unlink()
        raise
    shutil.rmtree(unpacked, ignore_errors=True)
    journal.unlink()


def _note(folder: Path, moved_in: list[Path]) -> None:
    with replacing(folder / RESTORING) as scratch:
        scratch.write_text(json.dumps([str(name) for name in moved_in]))


def _take_back(folder: Path) -> None:
    for name in map(Path, json.loads((folder / RESTORING).read_text())):
        (folder / name).unlink(missing_ok=True)
        for parent in name.parents[:-1]:
            with suppress(OSError):  # It holds something else.
                (folder / parent).rmdir()
    shutil.rmtree(folder / _UNPACKED, ignore_errors=True)


def _move_in(files: list[Path], unpacked: Path, folder: Path) -> None:
    _note(folder, files)
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(unpacked / name, folder / name)
        flush(folder / name)


def _unpack(source: Path, unpacked: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            archive.getinfo(DATABASE)
            size = sum(member.file_size for member in archive.infolist())
            if size > shutil.disk_usage(unpacked).free:
                raise InputError(f"The backup unpacks to {size / 1e9:,.1f} GB, more than is free. Make room.")
            archive.extractall(unpacked)
    except (*ZIP_DAMAGE, KeyError) as error:
        raise _unusable(source) from error


def _inspect(source: Path, unpacked: Path, inventory: Inventory) -> Restored:
    try:
        # The faults name whatever file a migration has lacked.
        with salvaging(), opened_copy(unpacked / DATABASE, unpacked) as copy:
            faults = find_faults(copy, inventory)
            last = [] if faults else audit.latest(copy, 1)
    except Unavailable as error:
        raise _unusable(source) from error
    return Restored(f"{last[0].number}:{last[0].hash}" if last else "", faults)


def _unusable(source: Path) -> InputError:
    return InputError(f"'{source.name}' is damaged or is not a TrustGuard backup. Use another copy.")
