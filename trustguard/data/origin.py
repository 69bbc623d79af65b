"""Where a table's rows are in their file, so that a message can name a row as the user sees it."""

import base64
import json
import weakref
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.display import clipped, masked
from trustguard.data.schema import Role, Schema
from trustguard.data.values import as_text

QUOTED_LENGTH = 40
"""A message shows at most this many characters of a cell or a header."""
_METADATA_KEY = "trustguard.origin"


@dataclass(frozen=True, eq=False)
class Origin:
    """The default is that of a table with no lines of its own, whose rows are counted from 1."""

    unit: str = "Row"
    within: str = ""
    """The sheet or file, where the number alone would not find the row."""
    start: int = 1
    gaps: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """For each later line that starts no row, the index of the next row. Most files have none."""
    skipped: str | None = None
    """A sentence on the lines that hold text but were not read as transactions."""

    def numbers(self, rows: Any) -> Any:
        """The line of a row, or of each in an array, given its index.

        >>> Origin("Line", start=2, gaps=np.array([1, 1])).numbers(np.arange(3)).tolist()
        [2, 5, 6]
        """
        return self.start + rows + np.searchsorted(self.gaps, rows, side="right")

    def place(self, row: int) -> str:
        place = f"{self.unit} {self.numbers(row):,}"
        return f"{place} of {self.within}" if self.within else place


@dataclass(frozen=True)
class RowNames:
    """`names[index]` is a row's name at the start of a sentence, such as "Line 103 (Txn ID T1099)"."""

    origin: Origin = field(default_factory=Origin)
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
_origins: dict[int, tuple[int, Origin]] = {}


def with_origin(frame: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    """The same frame, now known to `origin_of`."""
    _origins[id(frame)] = (frame.height, origin)
    weakref.finalize(frame, _origins.pop, id(frame), None)
    return frame


def origin_of(frame: pl.DataFrame) -> Origin:
    """Only the very frame that was read has lines: one made from it may have other rows, or another order."""
    height, origin = _origins.get(id(frame), (None, None))
    return origin if origin and height == frame.height else Origin()


def origin_metadata(frame: pl.DataFrame) -> dict[str, str]:
    """Metadata for the Parquet file in which a workspace keeps a table, for `stored_origin` to read."""
    origin = origin_of(frame)
    steps = np.diff(origin.gaps, prepend=0).astype("<u4")
    packed = base64.b64encode(zlib.compress(steps.tobytes())).decode()
    return {_METADATA_KEY: json.dumps(vars(origin) | {"gaps": packed})}


def stored_origin(path: Path) -> Origin:
    with path.open("rb") as stream:
        stored = pl.read_parquet_metadata(stream).get(_METADATA_KEY)
    if stored is None:
        return Origin()
    fields = json.loads(stored)
    steps = np.frombuffer(zlib.decompress(base64.b64decode(fields["gaps"])), "<u4")
    return Origin(**fields | {"gaps": steps.cumsum(dtype=np.int64)})
