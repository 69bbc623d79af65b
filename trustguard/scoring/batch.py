"""Transactions made ready for one model: read by its schema, checked, and joined with their history."""

from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from trustguard.data.conform import Conformed, conform, match_columns
from trustguard.data.facts import facts_of
from trustguard.data.parsing.cell_problems import joined
from trustguard.data.reading import as_frame
from trustguard.data.schema import Column, Role, Schema
from trustguard.errors import InputError
from trustguard.features.history import PARTIES
from trustguard.features.side_tables.lookup import SideTables
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle

TAKEN_AS_UNLABELLED = ", so the row counts as unlabelled"


@dataclass(frozen=True)
class Batch:
    read: Conformed
    transactions: Transactions

    @classmethod
    def of(cls, bundle: Bundle, frame: pl.DataFrame, history: Any = None, join: Any = None) -> Self:
        sides = SideTables.of(bundle.schema, join)
        return cls.from_read(bundle, read_for(bundle, frame, sides), read_history(bundle, history, sides))

    @classmethod
    def from_read(cls, bundle: Bundle, read: Conformed, earlier: pl.DataFrame | None) -> Self:
        """`earlier` holds facts. A row that cannot be read is no part of any other's history."""
        rules, skipped = bundle.features.history, read.unreadable.to_numpy()
        return cls(read, Transactions.of(read.frame, bundle.schema, rules, earlier, skipped))


def read_for(bundle: Bundle, frame: pl.DataFrame, sides: SideTables | None = None) -> Conformed:
    """A row whose label cannot be read is still scored, and has that among its problems."""
    sides = sides or SideTables(bundle.schema, {})
    read = sides.read(frame, [column.name for column in bundle.inputs]).tolerant()
    return _with_label_problems(read, frame, bundle.schema)


def own_inputs(bundle: Bundle) -> tuple[Column, ...]:
    """The columns that a payment must bring itself. Its side tables give the model's other inputs."""
    names = bundle.schema.own_columns(column.name for column in bundle.inputs)
    return tuple(column for column in bundle.schema.columns if column.name in names)


def _with_label_problems(read: Conformed, frame: pl.DataFrame, schema: Schema) -> Conformed:
    label = schema.column(Role.LABEL)
    if label is None or not read.frame[label.name].has_nulls():
        return read
    header = match_columns(frame.columns, [column.name for column in schema.columns]).get(label.name)
    if header is None or frame[header].null_count() == read.frame[label.name].null_count():
        return read
    alone = conform(frame[header].alias(label.name).to_frame(), replace(schema, columns=(label,)))
    told, labels = alone.problems, read.frame[label.name]
    if alone.question and alone.question.in_codes:
        doubt = f"column '{label.name}' has other codes than 1 and 0, and any of them could mean fraud"
        told = told.scatter((labels.is_not_null() | alone.unreadable).arg_true(), doubt)
        read = replace(read, frame=read.frame.with_columns(labels.clear(len(labels))))
    return replace(read, problems=joined([read.problems, told + TAKEN_AS_UNLABELLED]))


def read_history(bundle: Bundle, history: Any, sides: SideTables | None = None) -> pl.DataFrame | None:
    """The facts of a user's table of earlier transactions."""
    rules = bundle.features.history
    if history is None or rules is None or (isinstance(history, pl.DataFrame) and history.is_empty()):
        return None
    roles = (Role.TIME, Role.TIME_OF_DAY, Role.AMOUNT, *PARTIES)
    required = [column.name for column in bundle.inputs if column.role in roles]
    required += rules.columns
    try:
        frame = as_frame(history)
        read = (sides or SideTables(bundle.schema, {})).read(frame, required)
        rows = _with_label_problems(read, frame, bundle.schema).strict()
        return facts_of(rows, bundle.schema, rules.columns)
    except InputError as error:
        raise InputError(f"In the history: {error}") from error
