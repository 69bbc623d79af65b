"""A folder that exports are dropped into: each whole, new file is recorded once, the earliest first."""

import hashlib
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.conform import conform
from trustguard.data.reading import EXTENSIONS, NoRows, read_table
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError, Unavailable
from trustguard.features.side_tables.tables import joins_for, table_name
from trustguard.services.context import Context, NotAllowed
from trustguard.services.products import needed_columns
from trustguard.services.scoring.scorers import Scorer, serving_scorers
from trustguard.services.side_tables import Refreshed, refresh_tables
from trustguard.workspace import bookmarks
from trustguard.workspace.folder import Workspace

QUIET_SECONDS = 2.0
"""A file is read once it has not changed for this long."""
STALLED_SECONDS = 600
"""For this long, an empty file or one that ends inside a line is taken to be unfinished."""
MAX_FILES = 100_000
_NOT_DATA = re.compile(r"[.~_$]|(readme|licen[cs]e)\b", re.IGNORECASE)
_IN_LINES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")


Period = tuple[float, float, float]
"""A file's first, middle and last time."""


@dataclass(frozen=True)
class Dropped:
    """A file as it was when it was first looked at."""

    path: Path
    size: int
    changed_ns: int

    @classmethod
    def at(cls, path: Path) -> "Dropped":
        found = path.stat()
        return cls(path, found.st_size, found.st_mtime_ns)

    @property
    def age(self) -> float:
        return abs(time.time() - self.changed_ns / 1e9)  # Another machine's clock may be ahead.

    @property
    def bookmark(self) -> str:
        return bookmarks.named("file", str(self.path.resolve()))

    @cached_property
    def digest(self) -> str:
        with self.path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    @property
    def arrival(self) -> tuple[int, list[str]]:
        """By when it was written, then by name, with day-9 before day-10."""
        return self.changed_ns, [
            part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", self.path.name)
        ]

    def is_whole(self) -> bool:
        """Whether it is unchanged, and does not look as if a writer has only paused."""
        with suppress(PermissionError):  # Reading it will say so.
            return self.path.exists() and Dropped.at(self.path) == self and not self._looks_unfinished()
        return True

    def _looks_unfinished(self) -> bool:
        if self.age > STALLED_SECONDS:
            return False
        if not self.size or self.path.with_name(f"{self.path.name}.lock").exists():
            return True
        with self.path.open("rb") as content:
            content.seek(max(self.size - 2, 0))
            return self.path.suffix.lower() in _IN_LINES and content.read().rstrip(b"\0")[-1:] not in (
                b"\n",
                b"\r",
            )

    def is_known(self, workspace: Workspace) -> bool:
        """Without opening it."""
        mark = bookmarks.get(workspace, self.bookmark)
        return bool(mark) and (mark["size"], mark["changed"]) == (self.size, self.changed_ns)

    def is_copy(self, workspace: Workspace) -> bool:
        """Whether its bytes were recorded before. Recording them again would undo later corrections."""
        digest, mark = self.digest, bookmarks.get(workspace, self.bookmark)
        if mark:  # A file that is overwritten may well go back to what it once was.
            return mark["digest"] == digest
        return bool(bookmarks.get(workspace, bookmarks.named("content", digest)))

    def mark(self, connection: sa.Connection, *, transactions: bool = True) -> None:
        """A side table's content may return under a new name, and then counts."""
        bookmarks.put(
            connection, self.bookmark, {"size": self.size, "changed": self.changed_ns, "digest": self.digest}
        )
        if transactions:
            bookmarks.put(connection, bookmarks.named("content", self.digest), True)


def tables_in(folder: Path, pattern: str) -> list[Dropped]:
    """In the order of their arrival. Subfolders, hidden files and files of other types are left out."""
    found = []
    for path in folder.iterdir():
        is_table = path.suffix.lower().lstrip(".") in EXTENSIONS and not _NOT_DATA.match(path.name)
        if is_table and fnmatch(path.name, pattern) and path.is_file():
            with suppress(FileNotFoundError):
                found.append(Dropped.at(path))
        if len(found) > MAX_FILES:
            raise InputError(f"The folder has more than {MAX_FILES:,} tables. Move the old ones away.")
    return sorted(found, key=lambda file: file.arrival)


def in_order(periods: Sequence[Period | None]) -> list[int]:
    """The order in which to record files, given each one's period in the order of arrival.

    They go by their middle time, so that each has the history before it. One that lies within the period of
    an earlier arrival, or covers it, may correct it, and follows it. Those with no time come last.

    >>> in_order([(20, 25, 29), (10, 15, 19), (12, 12, 13), None, (0, 5, 9), (0, 11, 19)])
    [4, 1, 2, 5, 0, 3]
    """
    places: list[float] = []
    for own in periods:
        nested = (place for place, other in zip(places, periods, strict=False) if _nested(own, other))
        places.append(max([own[1], *nested]) if own else math.inf)
    return sorted(range(len(periods)), key=places.__getitem__)


def _nested(one: Period | None, other: Period | None) -> bool:
    return bool(one and other and (one[0] - other[0]) * (one[2] - other[2]) <= 0)


@dataclass
class Sweep:
    """What became of a folder's files."""

    files: list[Any] = field(default_factory=list)
    """What `record` returned for each file of transactions."""
    tables: list[Refreshed] = field(default_factory=list)
    skipped: int = 0
    """Files that were recorded before, or have a header and no rows."""
    waiting: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """Why, for each file. It is tried again by the next run."""

    def skip(self, workspace: Workspace, file: Dropped) -> None:
        _pass_over(workspace, file)
        self.skipped += 1

    @contextmanager
    def surviving(self, workspace: Workspace, file: Dropped) -> Iterator[None]:
        """One file's trouble is noted, and stops no other."""
        name = file.path.name
        try:
            yield
        except Unavailable:
            raise
        except (InputError, OSError) as error:
            if not file.is_whole():
                self.waiting.append(name)
            elif isinstance(error.__cause__, NoRows):
                self.skip(workspace, file)
            else:
                self.refused.append(str(error) if name in str(error) else f"{name}: {error}")


def sweep(
    context: Context,
    folder: Path,
    pattern: str,
    scorer_of: Callable[[pl.DataFrame], Scorer],
    record: Callable[[Dropped, pl.DataFrame], Any],
) -> Sweep:
    """Refresh the side tables among the new files, then `record` the others, which must `mark` each."""
    if not context.actor.owns_machine:
        raise NotAllowed("Only the owner of this machine can name a folder on it.")
    workspace, done, read = context.workspace, Sweep(), lru_cache(maxsize=1)(_read_whole)
    with bookmarks.sole_run(workspace, bookmarks.named("folder", str(folder.resolve()))):
        files = tables_in(folder, pattern)
        new = [file for file in files if not file.is_known(workspace)]
        done.skipped = len(files) - len(new)
        time.sleep(max([0.0, *(QUIET_SECONDS - file.age for file in new)]))
        payments, periods = [], []
        for file in new:
            with done.surviving(workspace, file):
                if file.is_copy(workspace):
                    done.skip(workspace, file)
                elif refreshed := _as_side_table(
                    context, file, frame := read(file), scorer := scorer_of(frame)
                ):
                    _pass_over(workspace, file)
                    done.tables += refreshed
                else:
                    periods.append(_period(frame, scorer.bundle.schema))
                    payments.append(file)
        for file in (payments[position] for position in in_order(periods)):
            with done.surviving(workspace, file):
                if file.is_copy(workspace):
                    done.skip(workspace, file)
                else:
                    done.files.append(record(file, read(file)))
    return done


def _read_whole(file: Dropped) -> pl.DataFrame:
    frame = read_table(file.path) if file.is_whole() else None
    if frame is None or not file.is_whole():
        raise InputError("It is still being written.")
    return frame


def _pass_over(workspace: Workspace, file: Dropped) -> None:
    with workspace.writing() as connection:
        file.mark(connection, transactions=False)


def _as_side_table(context: Context, file: Dropped, frame: pl.DataFrame, nearest: Scorer) -> list[Refreshed]:
    """Refresh it for every product that reads it, unless it has a product's transactions."""
    refreshed: list[Refreshed] = []
    for scorer in serving_scorers(context) if needed_columns(nearest.bundle, frame) else ():
        schema = (nearest if scorer.product == nearest.product else scorer).bundle.schema
        try:
            joins_for(table_name(file.path.name), frame, schema)
        except InputError:
            continue
        refreshed += refresh_tables(context, scorer.product, schema, [(file.path.name, file.path)])
    return refreshed


def _period(frame: pl.DataFrame, schema: Schema) -> Period | None:
    if not schema.has(Role.TIME):
        return None
    rows = conform(frame, schema, required=[schema[Role.TIME]]).frame
    seconds = rows.select(schema.seconds()).to_series().drop_nulls().sort()
    return (seconds[0], seconds[len(seconds) // 2], seconds[-1]) if len(seconds) else None
