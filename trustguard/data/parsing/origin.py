"""Where a table's rows are in their file, so that a message can name a row as the user sees it."""

import base64
import json
import weakref
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.display import clipped
from trustguard.data.masking import masked
from trustguard.data.schema import Role, Schema
from trustguard.data.values import as_text

QUOTED_LENGTH = 40
"""A message shows at most this many characters of a cell or a header."""
_METADATA_KEY = "trustguard.origin"


@dataclass(frozen=True, eq=False)
class RowOrigin:
    """The default is that of a table with no lines of its own, whose rows are counted from 1."""

    unit: str = "Row"
    within: str = ""
    """The sheet or file, where the number alone would not find the row."""
    jumps: NDArray[np.int64] = field(default_factory=lambda: np.array([0]))
    """The index of each row that does not follow the row before it. Most files have only the first."""
    lines: NDArray[np.int64] = field(default_factory=lambda: np.array([1]))
    """The line of each of those rows."""
    skipped: str | None = None
    """A sentence on the lines that hold text but were not read as transactions."""

    def numbers(self, rows: Any) -> Any:
        """The line of a row, or of each in an array, given its index.

        >>> RowOrigin("Line", jumps=np.array([0, 1]), lines=np.array([2, 5])).numbers(np.arange(3)).tolist()
        [2, 5, 6]
        """
        jump = np.searchsorted(self.jumps, rows, side="right") - 1
        return self.lines[jump] + rows - self.jumps[jump]

    def after(self, rows: int) -> Self:
        """The origin of what is left without the first `rows` rows."""
        return replace(self, jumps=self.jumps - rows)

    def place(self, row: int) -> str:
        place = f"{self.unit} {self.numbers(row):,}"
        return f"{place} of {self.within}" if self.within else place


@dataclass(frozen=True)
class RowNames:
    """`names[index]` is a row's name at the start of a sentence, such as "Line 103 (Txn ID T1099)"."""

    origin: RowOrigin = field(default_factory=RowOrigin)
    ids: pl.Series | None = None

    @classmethod
    def of(cls, frame: pl.DataFrame, schema: Schema, headers: dict[str, str]) -> Self:
        """`frame` is the table as it was read, and `headers` has its header for each name in the schema."""
        header = headers.get(schema.name(Role.ID) or "")
        return cls(origin_of(frame), frame[header] if header else None)

    def __getitem__(self, row: int) -> str:
        place = self.origin.place(row)
        if self.ids is None or not (key := (as_text(self.ids[row : row + 1])[0] or "").strip()):
            return place
        return f"{place} ({excerpt(self.ids.name)} {excerpt(masked(key))})"


def excerpt(text: str) -> str:
    """As much of a user's text as a message may quote, on one line."""
    return clipped(" ".join(text[: 10 * QUOTED_LENGTH].split()), QUOTED_LENGTH)


# Polars frames carry no metadata, so each origin is kept here for as long as its frame lives.
_origins: dict[int, tuple[int, RowOrigin]] = {}


def with_origin(frame: pl.DataFrame, origin: RowOrigin) -> pl.DataFrame:
    """The same frame, now known to `origin_of`."""
    _origins[id(frame)] = (frame.height, origin)
    weakref.finalize(frame, _origins.pop, id(frame), None)
    return frame


def origin_of(frame: pl.DataFrame) -> RowOrigin:
    """Only the very frame that was read has lines: one made from it may have other rows, or another order."""
    height, origin = _origins.get(id(frame), (None, None))
    return origin if origin and height == frame.height else RowOrigin()


def origin_metadata(frame: pl.DataFrame) -> dict[str, str]:
    """Metadata for the Parquet file in which a workspace keeps a table, for `stored_origin` to read."""
    origin = origin_of(frame)
    steps = np.diff([origin.jumps, origin.lines], prepend=0).astype("<i8")
    packed = base64.b64encode(zlib.compress(steps.tobytes())).decode()
    fields = {"unit": origin.unit, "within": origin.within, "skipped": origin.skipped, "steps": packed}
    return {_METADATA_KEY: json.dumps(fields)}


def stored_origin(path: Path) -> RowOrigin:
    with path.open("rb") as stream:
        stored = pl.read_parquet_metadata(stream).get(_METADATA_KEY)
    if stored is None:
        return RowOrigin()
    fields = json.loads(stored)
    steps = np.frombuffer(zlib.decompress(base64.b64decode(fields.pop("steps"))), "<i8")
    jumps, lines = steps.reshape(2, -1).cumsum(axis=1)
    return RowOrigin(**fields, jumps=jumps, lines=lines)
