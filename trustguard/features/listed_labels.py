"""Labelling a table from a separate list of confirmed frauds."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.conform import conform, match_columns
from trustguard.data.facts import KNOWN, LABEL, TIME, facts_of, identifier_key
from trustguard.data.fraud_lists import FraudList
from trustguard.data.identity import NOWHERE
from trustguard.data.labels import unused_column, with_label_column
from trustguard.data.parsing.origin import origin_of, with_origin
from trustguard.data.reading import as_frame
from trustguard.data.roles import infer_schema
from trustguard.data.schema import CONTENT, Column, Kind, Role, Schema
from trustguard.data.values import identifier_text
from trustguard.errors import InputError
from trustguard.features.history import DAY, HOUR

_PRESUMED = "It says which rows were only presumed legitimate."
_MAX_RECENT_SHARE = 0.2
"""However short a table's period, no more of it than this is too recent to presume about."""


@dataclass(frozen=True)
class ListedLabels:
    frame: pl.DataFrame
    schema: Schema
    frauds: int
    presumed: int
    recent: int
    unmatched: int

    @property
    def words(self) -> str:
        parts = {
            f"Frauds named by the list: {self.frauds:,}.": True,
            f"Rows presumed legitimate: {self.presumed:,}. Any fraud among them makes precision and "
            "probabilities come out too low.": self.presumed,
            f"Rows too recent to presume about: {self.recent:,}.": self.recent,
            f"Rows of the list that name no single transaction: {self.unmatched:,}.": self.unmatched,
        }
        return " ".join(part for part, applies in parts.items() if applies)


def labelled_by_list(frame: pl.DataFrame, schema: Schema, frauds: Any, delay_days: float) -> ListedLabels:
    """`frauds` is a table, a file or a list of ids. It outranks the table's own labels.

    A row that neither labels is presumed legitimate once `delay_days` have passed, by the last day that
    the table or the list shows.
    """
    schema = with_label_column(schema)
    required = [schema[role] for role in (Role.ID, *CONTENT) if schema.has(role)]
    read = conform(frame, schema, required=required)
    facts = facts_of(read.strict(), schema)
    first, last = facts.select(first=pl.min(TIME), last=pl.max(TIME)).row(0)
    file = _with_own_headers(_as_table(frauds, schema), facts, schema)
    try:
        listed = FraudList.read(file, schema, max(time.time(), last or 0))
    except InputError as error:
        raise InputError(f"In the list of frauds: {error}") from error
    places = listed.places_in(facts)
    told = listed.facts.with_columns(place=places).filter(places != NOWHERE).unique("place", keep="first")
    if not told[LABEL].sum():
        names = ", ".join(f"'{schema[role]}'" for role in listed.roles)
        raise InputError(
            f"The list names no fraud among these transactions, going by {names}. "
            "Check that it covers the same period and writes them in the same way."
        )
    label, known = (facts[name].clone().scatter(told["place"], told[name]) for name in (LABEL, KNOWN))
    presumed, columns = label.is_null(), list(schema.columns)
    if last is not None:
        # A date that is the payment's own says nothing about when the fraud was found.
        known = known.set((known - facts[TIME] < HOUR).fill_null(False), None)
        today = max(last, known.to_frame().max().item() or last)
        settled = max(today - delay_days * DAY, last - _MAX_RECENT_SHARE * (last - first))
        presumed &= (facts[TIME] <= settled).fill_null(False)
        # Scoring never sees a presumption, so training must not find one in an account's past.
        known = known.set(presumed, today + DAY)
    cells = {schema[Role.LABEL]: label.set(presumed, 0).cast(pl.Int8)}
    if last is not None:
        name = schema.name(Role.LABEL_DATE) or unused_column(schema, "label date")
        dates = (known * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
        cells[name] = dates if schema.dated else known / schema.seconds_per_tick
        columns = [column for column in columns if column.name != name]
        columns.append(Column(name, Role.LABEL_DATE, Kind.DATETIME if schema.dated else Kind.NUMBER))
    mark = presumption_mark(schema) or unused_column(schema, "presumed legitimate")
    columns = [column for column in columns if column.name != mark]
    columns.append(Column(mark, Role.IGNORED, Kind.CATEGORY, _PRESUMED))
    cells[mark] = presumed | frame.get_column(mark, default=False)
    return ListedLabels(
        with_origin(frame.with_columns(**cells), origin_of(frame)),
        replace(schema, columns=tuple(columns), label_values=None),
        frauds=int(told[LABEL].sum()),
        presumed=int(presumed.sum()),
        recent=int(label.null_count() - presumed.sum()),
        unmatched=int(np.sum(places == NOWHERE)),
    )


def without_presumptions(frame: pl.DataFrame, schema: Schema) -> tuple[pl.DataFrame, Schema]:
    """For a history, which keeps only facts."""
    if (mark := presumption_mark(schema)) is None:
        return frame, schema
    presumed = [schema[role] for role in (Role.LABEL, Role.LABEL_DATE) if schema.has(role)]
    frame = frame.with_columns(pl.when(~pl.col(mark)).then(name).alias(name) for name in presumed).drop(mark)
    return frame, replace(schema, columns=tuple(column for column in schema.columns if column.name != mark))


def presumption_mark(schema: Schema) -> str | None:
    """The column that tells presumed labels from known ones, in a table that a list has labelled."""
    return next((column.name for column in schema.columns if column.reason == _PRESUMED), None)


def _as_table(frauds: Any, schema: Schema) -> pl.DataFrame:
    ids = isinstance(frauds, list | tuple | set | pl.Series) and not any(isinstance(f, dict) for f in frauds)
    return (
        pl.DataFrame({schema.name(Role.ID) or "id": list(frauds)}, strict=False) if ids else as_frame(frauds)
    )


def _with_own_headers(file: pl.DataFrame, facts: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """A list from another system has other headers, or none. Its ids and accounts show by their values."""
    present = match_columns(file.columns, [column.name for column in schema.columns])
    free = [
        name for name in file.columns if name not in present.values() and not file[name].dtype.is_nested()
    ]

    def found(cells: pl.Series, role: Role) -> int:
        return int(identifier_key(identifier_text(cells)).is_in(facts[role.value].implode()).sum())

    for role in (Role.ID, Role.ACCOUNT):
        if free and schema.has(role) and schema[role] not in present:
            name = max(free, key=lambda name: found(file[name], role))
            if file.width == 1 and found(pl.Series([name]), role):
                return pl.DataFrame({schema[role]: [name, *identifier_text(file[name])]})
            if 2 * found(file[name], role) > file[name].count() or (file.width == 1 and role is Role.ID):
                file = file.rename({free.pop(free.index(name)): schema[role]})
                present[schema[role]] = schema[role]
    wants_time = schema.has(Role.TIME) and not {schema.name(Role.ID), schema[Role.TIME]} & set(present)
    if free and wants_time and (name := infer_schema(file.select(free)).name(Role.TIME) or ""):
        file = file.rename({name: schema[Role.TIME]})
    return file
