"""Finding where a table keeps direction and outcome.

Direction may be in debit and credit columns, a Dr/Cr column, the amount's sign, a trailing Dr or Cr, or the
type. A table without a column for it is given a derived one, unless its types say it all.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from trustguard.data.events import meaning_codes, types_tell_direction
from trustguard.data.inference import headers
from trustguard.data.inference.event_words import flag_meaning, usual_meaning
from trustguard.data.parsing.amounts import (
    IN,
    OUT,
    STATEMENT_SHARE,
    Money,
    Numbers,
    marked_rows,
    negative_share,
)
from trustguard.data.parsing.numbers import parse_numbers, uses_decimal_comma
from trustguard.data.personal import stray_personal_values
from trustguard.data.schema import Column, Kind, Meaning, Role, Schema
from trustguard.data.values import category_text, name_key, spread

MAX_LISTED_VALUES = 200
_SAMPLE_ROWS = 5_000
_KNOWN_SHARES = {Role.DIRECTION: 0.98, Role.STATUS: 0.7}


def event_text(role: Role, cells: pl.Series) -> pl.Series:
    """The cells as categories. A response code gets back the leading zero that a spreadsheet took."""
    text = category_text(cells)
    if role is Role.STATUS and headers.RESPONSE_CODE.rank(cells.name) is not None:
        return text.cast(pl.String).str.replace(r"^(\d)$", "0${1}")
    return text


def in_words(role: Role, cells: pl.Series) -> pl.Series:
    """A flag such as `Is Debit` without the need for its header, so that it can fill another column."""
    text = event_text(role, cells).cast(pl.String)
    meanings = {value: flag_meaning(role, cells.name, value) for value in text.unique().drop_nulls()}
    return text.replace({value: meaning.value for value, meaning in meanings.items() if meaning})


def tells(role: Role, cells: pl.Series) -> bool:
    """Whether a column holds directions or outcomes, going by its header and its values together."""
    rank = headers.EVENT_NAMINGS[role].rank(cells.name)
    if rank is None or cells.dtype.is_nested():
        return False
    counts = event_text(role, spread(cells, _SAMPLE_ROWS)).cast(pl.String).drop_nulls().rename("value")
    rows = dict.fromkeys([*Meaning, None], 0)
    for value, count in counts.value_counts(sort=True).head(MAX_LISTED_VALUES).rows():
        rows[_inferred(role, cells.name, value)] += count
    known = sum(rows.values()) - rows[None]
    if not known or known < _KNOWN_SHARES[role] * len(counts):
        return False
    if role is Role.DIRECTION:
        # A `Type` of Deposit and Withdrawal says more than the direction, and stays the type.
        bare = counts.str.contains(r"(?i)^(?:d[rb]?|cr?|debit|credit|in|out)$")
        return rank == 0 or int(bare.sum()) > 0.9 * len(counts)
    only_failures_are_filled = rows[Meaning.DECLINED] > 0 and cells.null_count() > len(cells) / 2
    return rows[Meaning.SETTLED] > 0.2 * known or only_failures_are_filled or len(cells) < 20


def _inferred(role: Role, header: str, value: str) -> Meaning | None:
    return flag_meaning(role, header, value) or usual_meaning(role, value)


def listed_values(role: Role, cells: pl.Series) -> list[str]:
    """A column's values as they are conformed, in alphabetical order. None of them identifies anybody."""
    values = event_text(role, cells.unique()).cast(pl.String).drop_nulls().unique().sort()
    values = values.head(MAX_LISTED_VALUES)
    sample = event_text(role, spread(cells, _SAMPLE_ROWS)).cast(pl.String)
    return values.filter(~values.is_in(stray_personal_values(pl.concat([values, sample])))).to_list()


def with_outcomes(schema: Schema, frame: pl.DataFrame) -> Schema:
    """Note what each value of the status column means."""
    column = schema.column(Role.STATUS)
    return schema.with_column(_explained(column, frame[column.name])) if column else schema


def with_directions(schema: Schema, frame: pl.DataFrame, *, by_type: bool = True) -> Schema:
    """Note how `frame` tells money in from money out. `by_type` is False where the types are no payment's."""
    schema = replace(schema, columns=tuple(c for c in schema.columns if not c.derived), negative=None)
    if (types := schema.column(Role.TYPE)) is not None:
        schema = schema.with_column(
            replace(types, meanings=_type_meanings(frame[types.name]) if by_type else ())
        )
    if (column := schema.column(Role.DIRECTION)) is not None:
        schema = schema.with_column(_explained(column, frame[column.name]))
    if not schema.has(Role.AMOUNT):
        return schema
    if column is None:
        schema = with_sign(schema, _negative_meaning(schema, frame))
    told_apart = schema.has(Role.DIRECTION) and schema.negative is not Meaning.IN
    if types and told_apart and not _types_agree(schema, frame):
        reversals = tuple(pair for pair in _type_meanings(frame[types.name]) if pair[1] is Meaning.REVERSED)
        schema = schema.with_column(replace(types, meanings=reversals))
    return schema


def with_sign(schema: Schema, negative: Meaning | None) -> Schema:
    """Say what a negative amount is, and add the column that will hold each row's direction."""
    columns = tuple(column for column in schema.columns if not column.derived)
    schema = replace(schema, columns=columns, negative=negative)
    if schema.has(Role.DIRECTION) or not (negative or schema.has(Role.CREDIT)):
        return schema
    name, taken = "Direction", {name_key(column.name) for column in columns}
    while name_key(name) in taken:
        name = f"Money {name.lower()}"
    return replace(schema, columns=(*columns, Column(name, Role.DIRECTION, Kind.CATEGORY, derived=True)))


def _explained(column: Column, cells: pl.Series) -> Column:
    meanings = ((v, _inferred(column.role, column.name, v)) for v in listed_values(column.role, cells))
    return replace(column, meanings=tuple(meanings))


def _type_meanings(cells: pl.Series) -> tuple[tuple[str, Meaning | None], ...]:
    """Empty if every type is money out. A "payment method" of Credit is a kind of card."""
    means = headers.MEANS_OF_PAYMENT.rank(cells.name)
    meanings = tuple(
        (
            value,
            Meaning.OUT if means == 1 and name_key(value) == "credit" else usual_meaning(Role.TYPE, value),
        )
        for value in listed_values(Role.TYPE, cells)
    )
    return meanings if means != 0 and any(meaning is not Meaning.OUT for _, meaning in meanings) else ()


def _numbers(cells: pl.Series) -> Numbers:
    return parse_numbers(cells, decimal_comma=bool(uses_decimal_comma(cells))).to_numpy()


def _negative_meaning(schema: Schema, frame: pl.DataFrame) -> Meaning | None:
    cells = frame[schema[Role.AMOUNT]]
    if cells.dtype == pl.String:
        cells = spread(cells, 20 * _SAMPLE_ROWS)
    share, marks = negative_share(_numbers(cells)), marked_rows(cells)
    if share >= STATEMENT_SHARE or OUT in marks:
        return Meaning.OUT
    if share and schema.has(Role.BALANCE_BEFORE, Role.BALANCE_AFTER):
        roles = (Role.AMOUNT, Role.BALANCE_BEFORE, Role.BALANCE_AFTER)
        amount, before, after = (_numbers(frame[schema[role]].head(_SAMPLE_ROWS)) for role in roles)
        change = (after - before) * amount
        if (change > 0).sum() > 2 * (change < 0).sum():
            return Meaning.OUT
    return Meaning.IN if share or IN in marks else None


def _types_agree(schema: Schema, frame: pl.DataFrame) -> bool:
    """Only then can a later file leave the direction to its types."""
    types, column = schema.column(Role.TYPE), schema.column(Role.DIRECTION)
    if types is None or column is None or not types.says(Meaning.IN):
        return False
    rows = frame.gather_every(1 + frame.height // (20 * _SAMPLE_ROWS))
    cells = {c.role: rows[c.name] for c in schema.columns if c.name in rows.columns}
    credit = _numbers(cells[Role.CREDIT]) if Role.CREDIT in cells else None
    if column.derived:
        ways = Money(cells[Role.AMOUNT], _numbers(cells[Role.AMOUNT]), credit).ways(schema)
    else:
        ways = meaning_codes(column, category_text(cells[Role.DIRECTION])).to_numpy()
    by_type = meaning_codes(types, category_text(cells[Role.TYPE])).to_numpy()
    return ways is not None and bool((ways == by_type).all())


def other_layout(schema: Schema, sources: Mapping[str, str], frame: pl.DataFrame) -> dict[Role, str]:
    """The headers that hold amounts, direction and outcome where a file's layout is not the schema's."""
    lacking = {column.role for column in schema.columns if column.name not in sources}
    spare = [name for name in frame.columns if name not in sources.values()]
    found: dict[Role, str | None] = {}
    if not spare:
        return {}
    if schema.has(Role.DIRECTION) or types_tell_direction(schema):
        if Role.AMOUNT in lacking:
            found[Role.AMOUNT] = _named(headers.DEBIT, spare) or _named(headers.PLAIN_AMOUNT, spare)
        debits = headers.DEBIT.rank(found.get(Role.AMOUNT) or schema.name(Role.AMOUNT) or "") is not None
        no_amount = Role.AMOUNT in lacking and not found[Role.AMOUNT]
        if (debits or no_amount) and schema.name(Role.CREDIT) not in sources:
            found[Role.CREDIT] = _named(headers.NAMINGS[Role.CREDIT], spare)
    for role in (Role.DIRECTION, Role.STATUS):
        if role in lacking:
            named = (name for name in spare if headers.EVENT_NAMINGS[role].rank(name) is not None)
            found[role] = next((name for name in named if tells(role, frame[name])), None)
    return {role: header for role, header in found.items() if header}


def _named(naming: headers.Naming, names: Iterable[str]) -> str | None:
    return next((name for name in names if naming.rank(name) is not None), None)
