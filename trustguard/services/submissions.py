"""Transactions as callers of the API send them, read as a batch reads a file."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import polars as pl

from trustguard.data.conform import conform, match_columns
from trustguard.data.reading import as_frame
from trustguard.data.schema import CONTENT, Kind, Role, Schema
from trustguard.errors import InputError
from trustguard.models.bundle import Bundle

LARGEST_AMOUNT = 1e15
LARGEST_SECONDS = 1e11


class Refusal(InputError):
    """Something is wrong with `field` of the item at `position`, so none of the call was carried out."""

    def __init__(self, message: str, position: int, *field: str) -> None:
        super().__init__(message)
        self.position, self.field = position, field


class Conflict(Refusal):
    """The id already stands for another transaction."""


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
    """A conformed row for each, by its position in the call. A field may be null, but not absent."""
    schema, positions = bundle.schema, list(submissions)
    rows = [_row(bundle, submission, position) for position, submission in submissions.items()]
    frame = as_frame(rows)
    checked = {*CONTENT, Role.LABEL, Role.LABEL_DATE}
    given = set(frame.columns)
    required = [c.name for c in bundle.inputs] + [
        c.name for c in schema.columns if c.role in checked and c.name in given
    ]
    try:
        read = conform(frame, schema, required=required)
    except InputError as error:
        raise Refusal(str(error), positions[0], "transaction") from error
    if read.unreadable.any():
        row = read.unreadable.arg_true()[0]
        name = next(name for name in required if f"column '{name}' holds" in read.problems[row])
        message = f"{read.problems[row].replace('column', 'Field', 1)}. Correct it, or send null."
        raise Refusal(message, positions[row], "transaction", name)
    _check_sizes(read.frame, schema, positions)
    return read.frame


def _row(bundle: Bundle, submission: Submission, position: int) -> dict[str, Any]:
    """Under the schema's names, with the types that make rows of different callers alike."""
    schema, row = bundle.schema, dict(submission.transaction)
    try:
        sources = _sources(tuple(row), tuple(column.name for column in schema.columns))
    except InputError as error:
        raise Refusal(str(error), position, "transaction") from error
    for column in bundle.inputs:
        if column.name not in sources and column.role is not Role.TIME_OF_DAY:
            message = f"The model needs '{column.name}'. Add it, as null if it is unknown."
            raise Refusal(message, position, "transaction", column.name)
    for column in schema.columns:
        cell = row.pop(sources[column.name]) if column.name in sources else None
        if column.role is Role.ID and cell is None:
            row[column.name] = submission.id
        elif column.role is not Role.IGNORED and column.name in sources:
            if isinstance(cell, bool) and column.role not in (Role.INPUT, Role.LABEL):
                message = f"'{column.name}' cannot be true or false. Correct it, or send null."
                raise Refusal(message, position, "transaction", column.name)
            row[column.name] = _typed(cell, column.kind)
    return row


def _typed(cell: Any, kind: Kind) -> Any:
    if not isinstance(cell, int):
        return cell
    if kind is Kind.TEXT or abs(cell) >= 2**63:
        return str(cell)
    return float(cell) if kind is Kind.NUMBER else cell


def _check_sizes(rows: pl.DataFrame, schema: Schema, positions: list[int]) -> None:
    """One absurd time or amount would spoil the history of its parties for good."""
    for role in (Role.TIME, Role.AMOUNT):
        if not schema.has(role):
            continue
        cells = rows[schema[role]]
        per_second = 1e6 if cells.dtype.is_temporal() else 1 / schema.seconds_per_tick
        largest = LARGEST_AMOUNT if role is Role.AMOUNT else LARGEST_SECONDS * per_second
        for position, cell in zip(positions, cells.cast(pl.Float64).to_list(), strict=True):
            if abs(cell or 0) > largest:
                raise Refusal(
                    f"'{cells.name}' is out of range. Check its unit.", position, "transaction", cells.name
                )


@lru_cache(maxsize=32)
def _sources(present: tuple[str, ...], wanted: tuple[str, ...]) -> dict[str, str]:
    return match_columns(list(present), list(wanted))


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
