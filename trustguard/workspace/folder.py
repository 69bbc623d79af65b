"""A workspace: one folder that holds a database and the files that its rows point to."""

import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from platformdirs import user_cache_path

from trustguard.errors import Unavailable
from trustguard.sqlite import sqlite3
from trustguard.workspace.contents import DATABASE, DEMO, RESTORING, NoWorkspace, has_content, sign_of_use
from trustguard.workspace.database import latest_revision, open_database
from trustguard.workspace.postgresql import is_paired, open_postgresql, require_unpaired
from trustguard.workspace.settings import load_settings

ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Workspace:
    """Each of its methods raises `Unavailable` while the database is stopped, locked, damaged or gone."""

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


class Blank(Workspace):
    """Stands in for the own workspace until there is one. It has no records, and keeps caches elsewhere."""

    def writing(self) -> AbstractContextManager[sa.Connection]:
        """A change belongs in the real workspace, and so creates it."""
        return own_workspace().writing()


_open: dict[tuple[Path, bool, bool], Workspace] = {}


def open_workspace(folder: Path, *, demo: bool = False, create: bool = True) -> Workspace:
    """The workspace in `folder`. Any number of processes may open it at once.

    With `create`, a new folder becomes a workspace. One with files and no database never does. Without it,
    nothing is created, moved to PostgreSQL or deleted, and a new folder raises `NoWorkspace`.
    """
    key = folder, demo, create
    if key not in _open:
        _open.setdefault(key, _opened(folder, demo=demo, create=create))
    return _open[key]


def close_workspaces(inside: Path) -> None:
    """Let go of the databases in a folder that is being moved or deleted."""
    for key in [key for key in list(_open) if key[0].is_relative_to(inside)]:
        _open.pop(key).engine.dispose()


def _opened(folder: Path, *, demo: bool, create: bool) -> Workspace:
    try:
        if (folder / RESTORING).exists():
            raise Unavailable(f"A restore into {folder} has not finished. Wait for it, or run it again.")
        workspace = Workspace(folder, demo, _database(folder, demo=demo, create=create))
        if create:
            _discard_partial_files(folder)
        return workspace
    except (OSError, sqlite3.Error, sa.exc.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        raise Unavailable(
            f"The workspace in {folder} cannot be opened ({cause}). "
            "Set TRUSTGUARD_HOME to a folder that you can write to, or restore this one from a copy."
        ) from error


def _database(folder: Path, *, demo: bool, create: bool) -> sa.Engine:
    """The demo and visitors' sandboxes have other folders, so they never reach PostgreSQL."""
    settings, file = load_settings(), folder / DATABASE
    new = create and not sign_of_use(folder)
    if new:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    address = settings.database_url if folder.resolve() == settings.home and not demo else None
    if address and (new or (create and has_content(file)) or is_paired(folder)):
        return open_postgresql(address.get_secret_value(), folder, new=new)
    require_unpaired(folder)
    return open_database(file, create=new)


def _discard_partial_files(folder: Path) -> None:
    """Those of a process that was killed while it wrote. A young one may still be in use."""
    for path in folder.glob("*/.*.partial"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                path.unlink()


def own_workspace(*, create: bool = True) -> Workspace:
    return open_workspace(load_settings().home, create=create)


def own_or_blank_workspace() -> Workspace:
    """For what only reads, and has an answer on a first run too, such as a search of the regulations."""
    try:
        return own_workspace(create=False)
    except NoWorkspace:
        cache = open_workspace(user_cache_path("trustguard", appauthor=False) / f"blank-{latest_revision()}")
        return Blank(cache.folder, cache.demo, cache.engine)


def demo_workspace(own: Workspace | None = None) -> Workspace:
    return open_workspace((own or own_workspace()).folder / DEMO, demo=True)
