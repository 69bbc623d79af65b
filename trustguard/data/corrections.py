"""A user's corrections to an inferred schema, checked against the table that it describes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from trustguard.data.conform import conform
from trustguard.data.dates import is_zone
from trustguard.data.roles import check_weight, kind_for, with_clock
from trustguard.data.schema import Column, Role, Schema
from trustguard.data.shapes import Shape, sampled
from trustguard.errors import InputError

_SHARED_ROLES = (Role.INPUT, Role.IGNORED)


def with_roles(schema: Schema, frame: pl.DataFrame, roles: Mapping[str, Role | str]) -> Schema:
    """Give the named columns new roles. A column whose role another one takes is ignored from then on."""
    wanted = {name: _role(name, role, schema) for name, role in roles.items()}
    taken: dict[Role, str] = {}
    for name, role in wanted.items():
        if role not in _SHARED_ROLES and taken.setdefault(role, name) != name:
            raise InputError(f"Both '{taken[role]}' and '{name}' are set as the {role}. Choose one of them.")
    corrected = replace(
        schema, columns=tuple(_corrected(column, frame, wanted, taken) for column in schema.columns)
    )
    time = corrected.column(Role.TIME)
    if time and time.name != schema.name(Role.TIME):
        corrected = with_clock(corrected, sampled(frame[time.name]))
    if corrected.has(Role.TIME_OF_DAY) and not corrected.dated:
        raise InputError(
            f"'{corrected[Role.TIME_OF_DAY]}' is the time of day, which needs a column of dates as the time. "
            "Choose one, or ignore this column."
        )
    changed = [column for column in corrected.columns if column not in schema.columns]
    for column in changed:
        _check_readable(column, frame, corrected)
    return corrected


def with_settings(schema: Schema, **settings: Any) -> Schema:
    """Change fields of the schema other than its columns. A blank currency or zone means "not known"."""
    schema = replace(schema, **settings)
    check_weight(schema.legit_weight)
    currency, time_zone = (schema.currency or "").strip().upper(), (schema.time_zone or "").strip()
    if currency and not re.fullmatch(r"[A-Z]{3}", currency):
        raise InputError(f"'{currency}' is not a currency code. Use three letters, such as PKR or USD.")
    if time_zone and not is_zone(time_zone):
        raise InputError(f"'{time_zone}' is not a time zone. Write it as Asia/Karachi or +05:00.")
    if not schema.seconds_per_tick > 0:
        raise InputError("One unit of the time column must last longer than 0 seconds.")
    return replace(schema, currency=currency or None, time_zone=time_zone or None)


def _role(name: str, role: Role | str, schema: Schema) -> Role:
    names = [column.name for column in schema.columns]
    if name not in names:
        raise InputError(f"There is no column '{name}'. Choose one of: {', '.join(names)}.")
    if role not in tuple(Role):
        raise InputError(f"'{role}' is not a role. Choose one of: {', '.join(Role)}.")
    return Role(role)


def _corrected(
    column: Column, frame: pl.DataFrame, wanted: dict[str, Role], taken: dict[Role, str]
) -> Column:
    if column.name not in wanted and column.role in taken:
        return replace(
            column, role=Role.IGNORED, reason=f"{taken[column.role]} is the {column.role} instead."
        )
    role = wanted.get(column.name, column.role)
    if role is column.role:
        return column
    if role is Role.IGNORED:
        return replace(column, role=role, reason="You left it out.")
    cells = sampled(frame[column.name])
    if role is Role.TIME and cells.shape not in (Shape.DATE, Shape.NUMBER):
        raise InputError(
            f"'{column.name}' cannot be the time: it holds neither dates nor numbers. Choose another."
        )
    if role is Role.INPUT and cells.shape in (Shape.DATE, Shape.TIME_OF_DAY):
        raise InputError(
            f"'{column.name}' holds dates or times, which a model cannot take as they are. "
            "Make it the time, the birth date or the label date, or ignore it."
        )
    return Column(column.name, role, kind_for(role, cells))


def _check_readable(column: Column, frame: pl.DataFrame, schema: Schema) -> None:
    """A few bad cells are the file's fault, and are reported later. Many mean that the role is wrong."""
    cells = frame.select(column.name).drop_nulls().head(2_000)
    read = conform(cells, replace(schema, columns=(column,), day_first=schema.day_first is not False))
    if read.unreadable.sum() > 0.2 * cells.height and column.role is not Role.IGNORED:
        problem = read.problems.drop_nulls()[0]
        raise InputError(f"'{column.name}' cannot be the {column.role}: {problem}. Choose another column.")
