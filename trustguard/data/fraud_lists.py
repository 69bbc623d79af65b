"""Reading a list of confirmed frauds, such as chargebacks, that names transactions of another table."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.conform import conform, match_columns
from trustguard.data.events import has_direction
from trustguard.data.facts import AMOUNT, KNOWN, LABEL, TIME, facts_of
from trustguard.data.identity import named_by
from trustguard.data.inference import headers
from trustguard.data.inference.shapes import Shape, sampled
from trustguard.data.schema import CONTENT, Column, Kind, Role, Schema
from trustguard.errors import InputError

_DAY = 86_400


@dataclass(frozen=True)
class FraudList:
    facts: pl.DataFrame
    """Row for row. Each is a fraud, unless the file has the label column and that says otherwise."""
    roles: list[Role]
    """What it names transactions by."""
    dated_by: str | None
    has_dates: bool
    """Whether its times are dates, and not those of a clock that only counts."""
    has_labels: bool
    """Whether any row says for itself what it is."""

    @classmethod
    def read(cls, file: pl.DataFrame, schema: Schema, now: float) -> Self:
        """`schema` is that of the transactions, and `now` is in its seconds."""
        schema = _with_listed_amount(schema, file)
        present = _headers(file, schema)
        roles, dated_by = _identifying_roles(schema, present), _date_column(file, schema, present)
        if not roles:
            raise InputError(
                f"The file does not say which transactions it means. Give it {_choices(schema)}."
            )
        wanted = [*roles, Role.LABEL, *([Role.TIME_OF_DAY] if Role.TIME in roles else [])]
        wanted += [Role.CREDIT] if schema.name(Role.CREDIT) in present else []
        columns = [column for column in schema.columns if column.role in wanted]
        if dated_by:
            columns.append(Column(dated_by, Role.LABEL_DATE, Kind.DATETIME if schema.dated else Kind.NUMBER))
        narrow = replace(schema, columns=tuple(columns), negative=None)
        read = conform(file, narrow, required=[c.name for c in columns if c.name in (*present, dated_by)])
        stated = facts_of(read.strict(), narrow)
        told = stated.with_columns(pl.col(LABEL).fill_null(1))
        if has_direction(schema):
            told = told.with_columns(pl.col(AMOUNT).abs())
        if schema.dated and len(ahead := (told[KNOWN] > now + 2 * _DAY).arg_true()):
            raise InputError(
                f"{read.names[ahead[0]]}: '{dated_by}' is {read.frame[dated_by or ''][ahead[0]]:%Y-%m-%d}, "
                "which is in the future. Correct the cell or leave it blank."
            )
        return cls(told, roles, dated_by, schema.dated, bool(stated[LABEL].count()))

    def places_in(self, stored: pl.DataFrame) -> NDArray[np.int64]:
        """Each row's position among the facts of some transactions, or NOWHERE."""
        compared = _equally_precise(self.facts, stored) if self.has_dates else (self.facts, stored)
        return named_by(*compared, [role.value for role in self.roles])


def columns_understood(file: pl.DataFrame, schema: Schema) -> int:
    """How many of the schema's columns the list has, or 0 if they name no transaction."""
    schema = _with_listed_amount(schema, file)
    present = _headers(file, schema)
    return len(present) if _identifying_roles(schema, present) else 0


def _headers(file: pl.DataFrame, schema: Schema) -> dict[str, str]:
    return match_columns(file.columns, [column.name for column in schema.columns])


def _with_listed_amount(schema: Schema, file: pl.DataFrame) -> Schema:
    """A list seldom has a statement's `Debit`. Its `Amount` or `Disputed Amount` takes that place."""
    present, naming = _headers(file, schema), headers.NAMINGS[Role.AMOUNT]
    if not schema.has(Role.AMOUNT) or schema[Role.AMOUNT] in present:
        return schema
    spare = (cells for cells in file if cells.name not in present.values())
    found = [c.name for c in spare if naming.rank(c.name) is not None and sampled(c).shape is Shape.NUMBER]
    if len(found) != 1:
        return schema
    columns = (replace(c, name=found[0]) if c.role is Role.AMOUNT else c for c in schema.columns)
    return replace(schema, columns=tuple(columns))


def _equally_precise(told: pl.DataFrame, stored: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Where one side gives only days or minutes, the other's times are cut to match."""
    for unit in (_DAY, 60):
        if any(table[TIME].count() and (table[TIME] % unit == 0).all() for table in (told, stored)):
            cut = pl.col(TIME) // unit * unit
            return told.with_columns(cut), stored.with_columns(cut)
    return told, stored


def _identifying_roles(schema: Schema, present: Collection[str]) -> list[Role]:
    """Empty if the columns are too few to name a transaction."""
    given, needed = [role for role in (Role.ID, *CONTENT) if schema.name(role) in present], _needed(schema)
    return given if Role.ID in given or (needed and set(needed) <= set(given)) else []


def _needed(schema: Schema) -> list[Role]:
    if schema.has(Role.TIME, Role.ACCOUNT):
        return [Role.TIME, Role.ACCOUNT]
    return [role for role in (Role.TIME, Role.ACCOUNT, Role.AMOUNT) if schema.has(role)]


def _choices(schema: Schema) -> str:
    choices = [f"the column '{schema[Role.ID]}'"] if schema.has(Role.ID) else []
    if needed := _needed(schema):
        choices.append("the columns " + ", ".join(f"'{schema[role]}'" for role in needed))
    return ", or ".join(choices)


def _date_column(file: pl.DataFrame, schema: Schema, present: dict[str, str]) -> str | None:
    """The likeliest date of the labels. A calendar date means nothing on a clock that only counts."""
    if own := present.get(schema.name(Role.LABEL_DATE) or ""):
        return own

    def holds_dates(name: str) -> bool:
        """Under a header that says so, a cell that is no date must be refused and not passed over."""
        says_so, shape = headers.DATE.rank(name) is not None, sampled(file[name]).shape
        return (says_so or shape is Shape.DATE) if schema.dated else (says_so and shape is Shape.NUMBER)

    ranks = {
        name: rank
        for name in file.columns
        if name not in present.values()
        and (rank := headers.NAMINGS[Role.LABEL_DATE].rank(name)) is not None
        and file[name].count()
        and holds_dates(name)
    }
    return min(ranks, key=ranks.__getitem__, default=None) if schema.has(Role.TIME) else None
