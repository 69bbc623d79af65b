"""Column names that are only names, and columns that hold no columns of their own.

Polars takes the name `*`, and any name between `^` and `$`, for a pattern, even in the methods of a Series.
So such a column gets a space after its name where a table comes in, and loses it where the table goes out.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from trustguard.data import limits
from trustguard.data.parsing.origin import excerpt
from trustguard.errors import InputError


def literal_name(name: str) -> str:
    """
    >>> [literal_name(name) for name in ("*", "^re.*$", "a*b")]
    ['* ', '^re.*$ ', 'a*b']
    """
    return f"{name} " if _is_pattern(name) else name


def given_name(name: str) -> str:
    """The name as the user wrote it."""
    bare = name.removesuffix(" ")
    return bare if _is_pattern(bare) else name


def _is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def with_given_names(frame: pl.DataFrame) -> pl.DataFrame:
    given = frame.clone()
    given.columns = [given_name(name) for name in frame.columns]
    return given


def plain_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """With literal names, and a column such as `device.os` for each field of a struct.

    A frame that needs neither is returned itself.
    """
    if not any(_is_pattern(name) or dtype == pl.Struct for name, dtype in frame.schema.items()):
        return frame
    columns = [field for cells in frame for field in _fields(cells, cells.name)]
    limits.check_shape(frame.height, len(columns))
    check_distinct([cells.name for cells in columns])
    return pl.DataFrame(columns)


def _fields(cells: pl.Series, name: str) -> Iterator[pl.Series]:
    if cells.dtype != pl.Struct:
        yield cells.alias(literal_name(name))
        return
    for field in cells.struct.unnest():
        yield from _fields(field, f"{name}.{field.name}")


def as_json(lists: pl.Series) -> pl.Series:
    """Nested cells as text that holds every item.

    >>> as_json(pl.Series([["a", "b"], None])).to_list()
    ['["a", "b"]', None]
    """
    texts = [
        None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)
        for cell in lists.to_list()
    ]
    return pl.Series(lists.name, texts, pl.String)


def check_distinct(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named '{excerpt(name)}'. Give each its own name.")
