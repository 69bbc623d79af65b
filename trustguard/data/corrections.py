"""A user's corrections to an inferred schema, checked against the table that it describes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack, cast

import polars as pl

from trustguard.data.conform import conform, match_columns
from trustguard.data.currencies import ZONES
from trustguard.data.inference.conventions import with_clock
from trustguard.data.inference.event_layouts import listed_values, with_directions, with_outcomes, with_sign
from trustguard.data.inference.event_words import meaning_in_use, value_key
from trustguard.data.inference.shapes import Shape, sampled
from trustguard.data.labels import Values, check_labelled, fraud_value_question, with_label_values
from trustguard.data.parsing.dates import is_zone
from trustguard.data.parsing.origin import excerpt
from trustguard.data.reading import as_frame
from trustguard.data.roles import check_weight, kind_for
from trustguard.data.schema import (
    COORDINATES,
    DIRECTIONS,
    MEANINGS,
    SHARED_ROLES,
    Column,
    Meaning,
    Role,
    Schema,
)
from trustguard.data.values import name_key
from trustguard.errors import InputError

_DIRECTION_ROLES = (Role.AMOUNT, Role.CREDIT, Role.DIRECTION, Role.TYPE)
_JOINED_ROLES = (*SHARED_ROLES, *COORDINATES, Role.BIRTH_DATE)
CONVENTIONS = ("day_first", "time_zone", "currency", "decimal_comma")
"""The fields of a schema that say how its source writes things."""
TIME_UNITS = {
    "millisecond": 0.001,
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
    "day": 86_400.0,
    "week": 604_800.0,
}


class Corrections(TypedDict, total=False):
    """What `train` accepts to overrule what was inferred. None leaves a thing as it is."""

    roles: Mapping[str, Role | str] | None
    fraud_value: Values | None
    legit_value: Values | None
    day_first: bool | None
    time_unit: str | None
    complete: bool | None
    meanings: Mapping[str, Meaning | str] | None
    negative: Meaning | str | None
    time_zone: str | None
    currency: str | None
    decimal_comma: bool | None


def split_corrections(settings: Mapping[str, Any]) -> tuple[Corrections, dict[str, Any]]:
    """Those of a call's keyword arguments that correct the schema, and the others."""
    corrections = {name: value for name, value in settings.items() if name in Corrections.__annotations__}
    others = {name: value for name, value in settings.items() if name not in corrections}
    return cast(Corrections, corrections), others


def corrected(schema: Schema, frame: pl.DataFrame, **given: Unpack[Corrections]) -> Schema:
    """The schema of `frame` with the user's corrections, each checked against the table."""
    if roles := given.get("roles"):
        schema = with_roles(schema, frame, roles)
    if (fraud := given.get("fraud_value")) is not None:
        check_labelled(schema, frame)
        schema = with_label_values(schema, frame, fraud, given.get("legit_value"))
    elif given.get("legit_value") is not None:
        raise InputError("Say which value of the label means fraud too (--fraud-value on the command line).")
    if given.get("complete"):
        schema = replace(schema, complete=True)
    if (unit := given.get("time_unit")) is not None:
        schema = with_time_unit(schema, unit)
    if (negative := given.get("negative")) is not None:
        schema = with_settings(schema, negative=negative)
    if meanings := given.get("meanings"):
        schema = with_meanings(schema, frame, meanings)
    new = with_conventions(schema, **{name: given.get(name) for name in CONVENTIONS})
    zone_follows_currency = schema.strict_zone and schema.time_zone == ZONES.get(schema.currency or "")
    if zone_follows_currency and given.get("time_zone") is None:
        return replace(new, time_zone=ZONES.get(new.currency or "", new.time_zone))
    return new


def columns_needed(schema: Schema, changed: Collection[str]) -> set[str]:
    """The columns that `corrected` may read, so that the others of a large table can stay on disk."""
    # An identifier is read only if another column takes its role.
    unread = (*SHARED_ROLES, *(() if changed else (Role.ID, Role.ACCOUNT, Role.COUNTERPARTY)))
    return {*changed, *(c.name for c in schema.columns if c.role not in unread and not c.derived)}


def with_conventions(schema: Schema, **given: Any) -> Schema:
    """With the user's word on any of `CONVENTIONS`. None leaves one as it is."""
    stated = {name: value for name, value in given.items() if value is not None}
    schema = with_settings(schema, **stated) if stated else schema
    if "decimal_comma" in stated:
        schema = replace(schema, decimal_mark_stated=True)
    return schema.with_day_first(given.get("day_first"))


def with_meanings(schema: Schema, frame: pl.DataFrame, meanings: Mapping[str, Meaning | str]) -> Schema:
    """Say what values of the status, direction or type column mean, as in {"R5": "declined"}."""
    for value, typed in meanings.items():
        meaning, key = _meaning(typed, tuple(Meaning)), value_key(str(value).strip())
        roles = [role for role, possible in MEANINGS.items() if meaning in possible]
        columns = [c for role in roles if (c := schema.column(role)) and not c.derived]
        if not columns:
            raise InputError(
                f"The table has no {' or '.join(roles)} column in which a value could mean {meaning}. "
                f"Choose one, as in --role COLUMN={roles[0]}."
            )
        values = {column: listed_values(column.role, frame[column.name]) for column in columns}
        column = next((c for c in columns if key in map(value_key, values[c])), None)
        if column is None:
            known = ", ".join(excerpt(each) for c in columns for each in values[c][:15])
            raise InputError(
                f"'{columns[0].name}' has no value '{excerpt(str(value))}'. Choose one of: {known}."
            )
        listed = {v: meaning_in_use(column, v) for v in values[column]} | dict(column.meanings)
        said = tuple((v, meaning if value_key(v) == key else before) for v, before in listed.items())
        schema = schema.with_column(replace(column, meanings=said))
    return schema


def _meaning(typed: Meaning | str, allowed: tuple[Meaning, ...]) -> Meaning:
    if found := next((meaning for meaning in allowed if meaning == name_key(str(typed))), None):
        return found
    raise InputError(f"'{excerpt(str(typed))}' is not a meaning here. Choose one of: {', '.join(allowed)}.")


def with_roles(schema: Schema, frame: pl.DataFrame, roles: Mapping[str, Role | str]) -> Schema:
    """Give the named columns new roles. A column whose role another one takes is ignored from then on."""
    frame = as_frame(frame)
    wanted = {_column_name(name, schema): _role(role) for name, role in roles.items()}
    wanted = {name: role for name, role in wanted.items() if name in frame.columns}
    taken: dict[Role, str] = {}
    for name, role in wanted.items():
        if name in schema.joined and role not in _JOINED_ROLES:
            raise InputError(
                f"'{name}' comes from the side table '{schema.joined[name][0].name}', so it cannot be the "
                f"{role}. Choose one of the payments' own columns."
            )
        if role not in SHARED_ROLES and taken.setdefault(role, name) != name:
            raise InputError(f"Both '{taken[role]}' and '{name}' are set as the {role}. Choose one of them.")
    new = replace(
        schema,
        columns=tuple(
            _corrected(column, frame, wanted, taken, dated=schema.dated) for column in schema.columns
        ),
    )
    if new.name(Role.LABEL) != schema.name(Role.LABEL):
        new = replace(new, label_values=None)
    time = new.column(Role.TIME)
    if time and time.name != schema.name(Role.TIME):
        new = with_clock(new, sampled(frame[time.name]), frame)
    if new.has(Role.TIME_OF_DAY) and not new.dated:
        raise InputError(
            f"'{new[Role.TIME_OF_DAY]}' is the time of day, which needs a column of dates as the time. "
            "Choose one, or ignore this column."
        )
    check_time_kept(schema, new)
    changed = [column for column in new.columns if column not in schema.columns]
    for column in changed:
        if not column.derived:
            _check_readable(column, frame, new)
    if new.has(Role.CREDIT) and not new.has(Role.AMOUNT):
        raise InputError(
            f"'{new[Role.CREDIT]}' holds the credits, so choose the column of debits as the amount."
        )
    if any(new.name(role) != schema.name(role) for role in _DIRECTION_ROLES):
        new = with_directions(new, frame)
    return with_outcomes(new, frame) if new.name(Role.STATUS) != schema.name(Role.STATUS) else new


def check_time_kept(old: Schema, new: Schema) -> None:
    dated = next((join for join in new.joins if join.time), None)
    if dated and not (new.has(Role.TIME) and new.dated == old.dated):
        raise InputError(
            f"The side table '{dated.name}' is joined as of the time. Keep that, or leave the table out."
        )


def with_settings(schema: Schema, **settings: Any) -> Schema:
    """Change fields of the schema other than its columns. A blank currency or zone means "not known"."""
    if settings.get("day_first", schema.day_first) != schema.day_first:
        schema = replace(schema, day_order_stated=settings["day_first"] is not None)
    if settings.get("decimal_comma", schema.decimal_comma) != schema.decimal_comma:
        schema = replace(schema, decimal_mark_stated=settings["decimal_comma"] is not None)
    if settings.get("time_zone") and settings["time_zone"] != schema.time_zone:
        schema = replace(schema, strict_zone=True)
    if (negative := settings.pop("negative", schema.negative)) != schema.negative:
        if negative and not schema.has(Role.AMOUNT):
            raise InputError("The table has no amount that could be negative. Choose its column first.")
        schema = with_sign(schema, _meaning(negative, DIRECTIONS) if negative else None)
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


def with_time_unit(schema: Schema, unit: str) -> Schema:
    """Say how long one step of a clock that only counts is, as in "day" or "15 minutes"."""
    if schema.dated or not schema.has(Role.TIME):
        raise InputError(
            "A time unit is for a time column that only counts, such as a step, and this table has none. "
            "Leave it out."
        )
    written = re.fullmatch(rf"(\d+(?:\.\d+)?)?\s*({'|'.join(TIME_UNITS)})s?", str(unit).strip().lower())
    if not written:
        raise InputError(
            f"'{unit}' is not a time unit. Choose one of {', '.join(TIME_UNITS)}, "
            "or several of one, as in '15 minutes'."
        )
    return with_settings(schema, seconds_per_tick=float(written[1] or 1) * TIME_UNITS[written[2]])


def _column_name(typed: str, schema: Schema) -> str:
    names = [column.name for column in schema.columns]
    if found := match_columns(names, [typed]):
        return found[typed]
    raise InputError(f"There is no column '{typed}'. Choose one of: {', '.join(map(excerpt, names))}.")


def _role(typed: Role | str) -> Role:
    if found := next((role for role in Role if name_key(role) == name_key(typed)), None):
        return found
    raise InputError(f"'{typed}' is not a role. Choose one of: {', '.join(Role)}.")


def _corrected(
    column: Column, frame: pl.DataFrame, wanted: dict[str, Role], taken: dict[Role, str], *, dated: bool
) -> Column:
    if column.name not in wanted and column.role in taken:
        return replace(
            column,
            role=Role.IGNORED,
            reason=f"{taken[column.role]} is the {column.role} instead.",
            meanings=(),
        )
    role = wanted.get(column.name, column.role)
    if role is column.role:
        return column
    if role is Role.IGNORED:
        return replace(column, role=role, reason="You left it out.", meanings=())
    cells = sampled(frame[column.name])
    if role is Role.TIME and cells.shape not in (Shape.DATE, Shape.NUMBER):
        raise InputError(
            f"'{column.name}' cannot be the time: it holds neither dates nor numbers. Choose another."
        )
    if role is Role.INPUT and (cells.shape is Shape.TIME_OF_DAY or (cells.shape is Shape.DATE and not dated)):
        raise InputError(
            f"'{column.name}' holds dates or times, which a model can take only as the time since that date. "
            "Give the payments a date, or ignore this column."
        )
    return Column(column.name, role, kind_for(role, cells))


def _check_readable(column: Column, frame: pl.DataFrame, schema: Schema) -> None:
    """A few bad cells are the file's fault, and are reported later. Many mean that the role is wrong."""
    cells = frame.select(column.name).drop_nulls().head(2_000)
    read = conform(
        cells, replace(schema, columns=(column,), day_first=schema.day_first is not False, strict_zone=False)
    )
    # A direction in its own words is explained afterwards.
    if read.mistaken is None or column.role in (Role.IGNORED, Role.DIRECTION):
        return
    # A label in its own words is asked about later.
    if column.role is Role.LABEL and fraud_value_question(frame[column.name], schema):
        return
    if read.mistaken.count() > 0.2 * cells.height:
        problem = read.mistaken.drop_nulls()[0]
        raise InputError(f"'{column.name}' cannot be the {column.role}: {problem}. Choose another column.")
