"""Transactions as callers of the API send them, read as a batch reads a file."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.conform import conform, match_columns, missing_columns
from trustguard.data.reading import as_frame
from trustguard.data.schema import CONTENT, Column, Kind, Role, Schema
from trustguard.errors import InputError
from trustguard.models.bundle import Bundle
from trustguard.scoring.batch import own_inputs

PROBLEM = "submission:problem"
MAX_AMOUNT = 1e15
MAX_SECONDS = 1e11
_CHECKED = (*CONTENT, Role.LABEL, Role.LABEL_DATE)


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


@dataclass(frozen=True)
class Submission:
    id: str
    transaction: Mapping[str, Any]

    @cached_property
    def digest(self) -> str:
        """The same whatever the order of the fields, and for 1500 and 1500.0."""
        cells = {name: _whole(cell) for name, cell in self.transaction.items()}
        return hashlib.blake2b(json.dumps(cells, sort_keys=True).encode(), digest_size=16).hexdigest()


def read_submissions(bundle: Bundle, submissions: Mapping[int, Submission]) -> pl.DataFrame:
    """A conformed row for each, by its position in the call, with any PROBLEM that it is scored despite.

    A field may be null, but not absent.
    """
    groups = _alike(submissions)
    frames = [_read(bundle, {position: submissions[position] for position in group}) for group in groups]
    if len(frames) == 1:
        return frames[0]
    return pl.concat(frames, how="diagonal_relaxed")[np.argsort(np.concatenate(groups))]


def _alike(submissions: Mapping[int, Submission]) -> list[list[int]]:
    """Positions that can share a table: they have the same fields, and none mixes text with numbers."""
    if len(submissions) == 1:
        return [list(submissions)]
    kinds = {(name, type(cell)) for one in submissions.values() for name, cell in one.transaction.items()}
    mixed = [name for name, kind in kinds if kind is str and {(name, int), (name, float)} & kinds]
    groups: dict[object, list[int]] = {}
    for position, one in submissions.items():
        texts = tuple(isinstance(one.transaction.get(name), str) for name in mixed)
        groups.setdefault((tuple(one.transaction), texts), []).append(position)
    return list(groups.values())


def _read(bundle: Bundle, submissions: Mapping[int, Submission]) -> pl.DataFrame:
    schema, positions = bundle.schema, list(submissions)
    needed = [column.name for column in own_inputs(bundle)]
    try:
        fields = _fields(tuple(submissions[positions[0]].transaction), schema)
        frame = as_frame([_row(one, fields, schema, position) for position, one in submissions.items()])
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


def _row(
    submission: Submission, fields: Mapping[str, Column], schema: Schema, position: int
) -> dict[str, Any]:
    """With the types that make rows of different callers alike."""
    row = {}
    for name, cell in submission.transaction.items():
        column = fields.get(name)
        if (
            column
            and isinstance(cell, bool)
            and column.role not in (Role.INPUT, Role.LABEL, Role.IGNORED, Role.STATUS, Role.DIRECTION)
        ):
            message = f"'{column.name}' cannot be true or false. Correct it, or send null."
            raise Refusal(message, position, "transaction", column.name)
        is_text = column and (column.kind is Kind.TEXT or column.role is Role.IGNORED)
        if isinstance(cell, int) and (is_text or abs(cell) >= 2**63):
            cell = str(cell)
        elif isinstance(cell, int) and column and column.kind is Kind.NUMBER:
            cell = float(cell)
        row[name] = cell
    own_id = next((name for name, column in fields.items() if column.role is Role.ID), schema.name(Role.ID))
    if own_id and not str(row.get(own_id) or "").strip():
        row[own_id] = submission.id
    return row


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


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
