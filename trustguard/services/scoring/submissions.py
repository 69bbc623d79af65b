"""Transactions as callers of the API send them, read as a batch reads a file."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.conform import conform, match_columns, missing_columns
from trustguard.data.reading import from_columns
from trustguard.data.schema import CONTENT, Column, Kind, Role, Schema
from trustguard.errors import InputError
from trustguard.models.bundle import Bundle
from trustguard.scoring.batch import own_inputs

PROBLEM = "submission:problem"
MAX_AMOUNT = 1e15
MAX_SECONDS = 1e11
_CHECKED = (*CONTENT, Role.LABEL, Role.LABEL_DATE)
_MAY_BE_BOOLEAN = (Role.INPUT, Role.LABEL, Role.IGNORED, Role.STATUS, Role.DIRECTION)
_SORTED_JSON = json.JSONEncoder(sort_keys=True, check_circular=False)
_MAX_TOGETHER = 16
"""From about twenty rows on, `conform` judges a time or a sign by the other rows."""
_YEAR_FIRST = re.compile(r"\d{4}-\d\d-\d\d")


class Refusal(InputError):
    """Something is wrong with `field` of the item at `position`, so none of the call was carried out."""

    def __init__(self, message: str, position: int | None, *field: str) -> None:
        super().__init__(message)
        self.position, self.field = position, field


class Conflict(Refusal):
    """The id already stands for another transaction."""


class Unknown(Refusal):
    """The call names a transaction or a product that is not here."""


class Unready(Refusal):
    """The product lacks a side table that its model reads. The same call will pass once it has it."""


@dataclass(frozen=True, eq=False)
class Submission:
    id: str
    transaction: Mapping[str, Any]

    @cached_property
    def digest(self) -> str:
        """The same whatever the order of the fields, and for 1500 and 1500.0."""
        cells = {
            name: int(cell) if type(cell) is float and cell.is_integer() else cell
            for name, cell in self.transaction.items()
        }
        return hashlib.blake2b(_SORTED_JSON.encode(cells).encode(), digest_size=16).hexdigest()


def read_submissions(bundle: Bundle, submissions: Mapping[int, Submission]) -> pl.DataFrame:
    """A conformed row for each, by its position in the call, with any PROBLEM that it is scored despite.

    A field may be null, but not absent.
    """
    groups = _alike(submissions)
    frames = [_read(bundle, {position: submissions[position] for position in group}) for group in groups]
    if len(frames) == 1:
        return frames[0]
    return pl.concat(frames, how="diagonal_relaxed")[np.argsort(np.concatenate(groups))]


def read_together(bundle: Bundle, lone: Sequence[Submission]) -> dict[Submission, tuple[pl.DataFrame, int]]:
    """A table and a row for each of those calls that can share one. It costs little more than one row does.

    `conform` learns from a table's other rows how it writes dates and numbers. One call must never sway
    another, so only those are taken that leave nothing to learn. The rest are left for `read_submissions`.
    """
    plain = [one for one in lone if _is_plain(one, bundle.schema)] if len(lone) > 1 else []
    found: dict[Submission, tuple[pl.DataFrame, int]] = {}
    for start in range(0, len(plain), _MAX_TOGETHER):
        group = plain[start : start + _MAX_TOGETHER]
        with suppress(Refusal):
            rows = read_submissions(bundle, dict(enumerate(group)))
            found |= {one: (rows, place) for place, one in enumerate(group)}
    return found


def _is_plain(submission: Submission, schema: Schema) -> bool:
    try:
        fields = _fields(tuple(submission.transaction), schema)
    except InputError:
        return False
    if len(fields) < len(submission.transaction) or schema.has(Role.TIME_OF_DAY):
        return False
    return all(
        cell is None or _reads_one_way(cell, fields[name]) for name, cell in submission.transaction.items()
    )


def _reads_one_way(cell: Any, column: Column) -> bool:
    if column.kind is Kind.NUMBER:
        return type(cell) in (int, float) and (cell >= 0 or column.role not in (Role.AMOUNT, Role.CREDIT))
    if column.kind is Kind.DATETIME:
        return type(cell) is str and bool(_YEAR_FIRST.match(cell))
    if column.kind is Kind.TEXT:
        return type(cell) in (str, int)
    return column.kind is Kind.CATEGORY and type(cell) is str


def _alike(submissions: Mapping[int, Submission]) -> list[list[int]]:
    """Positions that can share a table: they have the same fields, and none mixes text with numbers."""
    if len(submissions) == 1:
        return [list(submissions)]
    layouts = {
        position: (tuple(one.transaction), tuple(map(type, one.transaction.values())))
        for position, one in submissions.items()
    }
    kinds = {kind for layout in set(layouts.values()) for kind in zip(*layout, strict=True)}
    mixed = [name for name, kind in kinds if kind is str and {(name, int), (name, float)} & kinds]
    groups: dict[object, list[int]] = {}
    for position, one in submissions.items():
        texts = tuple(isinstance(one.transaction.get(name), str) for name in mixed) if mixed else ()
        groups.setdefault((layouts[position][0], texts), []).append(position)
    return list(groups.values())


def _read(bundle: Bundle, submissions: Mapping[int, Submission]) -> pl.DataFrame:
    schema, positions = bundle.schema, list(submissions)
    needed = [column.name for column in own_inputs(bundle)]
    try:
        fields = _fields(tuple(submissions[positions[0]].transaction), schema)
        frame = _table(submissions, fields, schema)
        if absent := missing_columns(frame, schema, needed):
            message = f"The model needs '{absent[0]}'. Add it, as null if it is unknown."
            raise Refusal(message, positions[0], "transaction", absent[0])
        required = needed + [column.name for column in fields.values() if column.role in _CHECKED]
        read = conform(frame, schema, required=required)
    except Refusal:
        raise
    except InputError as error:
        raise Refusal(str(error), positions[0], "transaction") from error
    if read.unreadable.any():
        row = read.unreadable.arg_true()[0]
        named = [c.name for c in schema.columns if f"column '{c.name}' " in read.problems[row]]
        message = f"{read.problems[row].replace('column', 'Field', 1)}. Correct it, or send null."
        raise Refusal(message, positions[row], "transaction", *named[:1])
    _check_sizes(read.frame, schema, positions)
    return read.frame.hstack([read.problems.alias(PROBLEM)])


def _table(
    submissions: Mapping[int, Submission], fields: Mapping[str, Column], schema: Schema
) -> pl.DataFrame:
    """They all have the same fields, in the same order."""
    sent, positions = list(submissions.values()), list(submissions)
    by_field = zip(
        sent[0].transaction, zip(*(one.transaction.values() for one in sent), strict=True), strict=True
    )
    columns = {name: _cells(cells, fields.get(name), positions) for name, cells in by_field}
    own_id = next((name for name, column in fields.items() if column.role is Role.ID), schema.name(Role.ID))
    if own_id:
        given = zip(columns.get(own_id, [None] * len(sent)), sent, strict=True)
        columns[own_id] = [cell if str(cell or "").strip() else one.id for cell, one in given]
    return from_columns(columns)


def _cells(cells: Sequence[Any], column: Column | None, positions: list[int]) -> Sequence[Any]:
    """With the types that make rows of different callers alike."""
    kinds = list(map(type, cells))
    if column and bool in kinds and column.role not in _MAY_BE_BOOLEAN:
        message = f"'{column.name}' cannot be true or false. Correct it, or send null."
        raise Refusal(message, positions[kinds.index(bool)], "transaction", column.name)
    if int not in kinds and bool not in kinds:
        return cells
    is_text = column and (column.kind is Kind.TEXT or column.role is Role.IGNORED)

    def whole(cell: int) -> Any:
        if is_text or abs(cell) >= 2**63:
            return str(cell)
        return float(cell) if column and column.kind is Kind.NUMBER else cell

    return [whole(cell) if isinstance(cell, int) else cell for cell in cells]


def _check_sizes(rows: pl.DataFrame, schema: Schema, positions: list[int]) -> None:
    """One absurd time or amount would spoil the history of its parties for good."""
    for role in (Role.TIME, Role.AMOUNT):
        if not schema.has(role):
            continue
        cells = rows[schema[role]]
        per_second = 1e6 if cells.dtype.is_temporal() else 1 / schema.seconds_per_tick
        largest = MAX_AMOUNT if role is Role.AMOUNT else MAX_SECONDS * per_second
        for position, cell in zip(positions, cells.cast(pl.Float64).to_list(), strict=True):
            if abs(cell or 0) > largest:
                raise Refusal(
                    f"'{cells.name}' is out of range. Check its unit.", position, "transaction", cells.name
                )


@lru_cache(maxsize=32)
def _fields(sent: tuple[str, ...], schema: Schema) -> dict[str, Column]:
    """The column that each field stands for."""
    sources = match_columns(list(sent), [column.name for column in schema.columns])
    return {sources[column.name]: column for column in schema.columns if column.name in sources}
