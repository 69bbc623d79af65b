"""A workspace: one folder that holds a database and the files that its rows point to."""

import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from trustguard.errors import InputError
from trustguard.workspace.database import open_database
from trustguard.workspace.postgresql import open_postgresql, require_unpaired
from trustguard.workspace.settings import load_settings

DATABASE = "trustguard.db"
ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Workspace:
    folder: Path
    demo: bool
    engine: sa.Engine = field(compare=False, repr=False)

    def reading(self) -> sa.Connection:
        """A consistent view, for a `with` block. It never waits for a writer."""
        return self.engine.connect()

    def writing(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that commits when its `with` block ends. Writers take turns, so keep it short."""
        return self._writer.begin()

    @cached_property
    def _writer(self) -> sa.Engine:
        return self.engine.execution_options(writes=True)

    def rows(self, query: sa.Executable) -> list[dict[str, Any]]:
        with self.reading() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]


_open: dict[tuple[Path, bool], Workspace] = {}


def open_workspace(folder: Path, *, demo: bool = False) -> Workspace:
    """The workspace in `folder`, created if it is new. Any number of processes may open it at once."""
    if (folder, demo) not in _open:
        _open.setdefault((folder, demo), _opened(folder, demo))
    return _open[folder, demo]


def close_workspaces(inside: Path) -> None:
    """Let go of the databases in a folder that is being moved or deleted."""
    for key in [key for key in list(_open) if key[0].is_relative_to(inside)]:
        _open.pop(key).engine.dispose()


def _opened(folder: Path, demo: bool) -> Workspace:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _discard_partial_files(folder)
        return Workspace(folder, demo, _database(folder, demo=demo))
    except (OSError, sa.exc.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        raise InputError(
            f"The workspace in {folder} cannot be opened ({cause}). "
            "Set TRUSTGUARD_HOME to a folder that you can write to, or restore this one from a copy."
        ) from error


def _database(folder: Path, *, demo: bool) -> sa.Engine:
    """The demo and visitors' sandboxes have other folders, so they never reach PostgreSQL."""
    settings, file = load_settings(), folder / DATABASE
    if settings.database_url and folder.resolve() == settings.home and not demo:
        return open_postgresql(settings.database_url.get_secret_value(), file)
    require_unpaired(file)
    return open_database(file)


def _discard_partial_files(folder: Path) -> None:
    """Those of a process that was killed while it wrote. A young one may still be in use."""
    for path in folder.glob("*/.*.partial"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                path.unlink()


def own_workspace() -> Workspace:
    return open_workspace(load_settings().home, demo=False)


def demo_workspace(own: Workspace | None = None) -> Workspace:
    return open_workspace((own or own_workspace()).folder / "demo", demo=True)
