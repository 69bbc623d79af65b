"""Transactions made ready for one model: read by its schema, checked, and joined with their history."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from trustguard.data.conform import Conformed, conform
from trustguard.data.reading import as_frame
from trustguard.data.schema import Role
from trustguard.errors import InputError
from trustguard.features.history import ENTITIES
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle


@dataclass(frozen=True)
class Batch:
    read: Conformed
    transactions: Transactions

    @classmethod
    def of(cls, bundle: Bundle, frame: pl.DataFrame, history: Any = None) -> Self:
        return cls.from_read(bundle, read_for(bundle, frame), history)

    @classmethod
    def from_read(cls, bundle: Bundle, read: Conformed, history: Any) -> Self:
        earlier = read_history(bundle, history)
        return cls(read, Transactions(read.frame, bundle.schema, bundle.features.history, earlier))


def read_for(bundle: Bundle, frame: pl.DataFrame) -> Conformed:
    return conform(frame, bundle.schema, required=[column.name for column in bundle.inputs])


def read_history(bundle: Bundle, history: Any) -> pl.DataFrame | None:
    if (
        history is None
        or not bundle.uses_history
        or (isinstance(history, pl.DataFrame) and history.is_empty())
    ):
        return None
    roles = (Role.TIME, Role.TIME_OF_DAY, Role.AMOUNT, *ENTITIES)
    required = [column.name for column in bundle.inputs if column.role in roles]
    try:
        return conform(as_frame(history), bundle.schema, required=required).strict()
    except InputError as error:
        raise InputError(f"In the history: {error}") from error
