"""A transaction's facts: the few columns, named by role, that sameness, history and labels work on.

They are the same whatever a table calls its columns, and however it spells an identifier or a time.
"""

import re
import zlib
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data import events
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.values import FEW_CELLS, as_text, category_key, name_key, nulls

ID, ACCOUNT, COUNTERPARTY, TIME, AMOUNT, TYPE, LABEL = (
    role.value
    for role in (Role.ID, Role.ACCOUNT, Role.COUNTERPARTY, Role.TIME, Role.AMOUNT, Role.TYPE, Role.LABEL)
)
INCOMING, STATUS = "incoming", "status"
KNOWN = "known"
"""When the label became known. Like TIME, it is in local seconds."""
DIGEST = "digest"
"""Stands for all the other inputs, in a table that has no time or no party to tell its rows apart."""
TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys((ID, ACCOUNT, COUNTERPARTY, TYPE), pl.String()),
    **dict.fromkeys((TIME, AMOUNT, KNOWN), pl.Float64()),
    **dict.fromkeys((STATUS, LABEL), pl.Int8()),
    INCOMING: pl.Boolean(),
    DIGEST: pl.Int64(),
}
CELL = "cell:"
"""Before the name of a user's column that is kept beside the facts."""
_ALREADY_A_KEY = r"[A-Z][0-9A-Z_-]*|[1-9][0-9]*|0|[0-9]+(?:\.[0-9]+)+"
_UNDIGESTED = (Role.IGNORED, Role.ID, Role.TIME, Role.TIME_OF_DAY, Role.AMOUNT, Role.LABEL, Role.LABEL_DATE)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def facts_of(rows: pl.DataFrame, schema: Schema, carried: Collection[str] = ()) -> pl.DataFrame:
    """The facts of conformed rows, and their cells in the `carried` columns. A missing fact is null."""
    found: dict[str, pl.Series] = {
        role.value: identifier_key(rows[schema[role]])
        for role in (Role.ID, Role.ACCOUNT, Role.COUNTERPARTY)
        if schema.has(role)
    }
    found |= {r.value: rows[schema[r]] for r in (Role.AMOUNT, Role.TYPE, Role.LABEL) if schema.has(r)}
    clocks = {TIME: Role.TIME, KNOWN: Role.LABEL_DATE}
    found |= {
        name: seconds_of(rows[schema[role]], schema) for name, role in clocks.items() if schema.has(role)
    }
    found |= {INCOMING: events.incoming_of(rows, schema), STATUS: events.status_of(rows, schema)}
    if (types := schema.column(Role.TYPE)) and not events.has_status(schema):
        # Its model has never met a reversal, but one must not be taken for a correction of its payment.
        found[STATUS] = events.meaning_codes(types, rows[types.name], outcome=True)
    if columns := digested_columns(schema):
        found[DIGEST] = _digest(rows, columns)

    def typed(name: str) -> pl.Series:
        cells = found[name] if name in found else nulls(TYPES[name], rows.height)
        return cells if cells.dtype == TYPES[name] else cells.cast(TYPES[name])

    named = {column.name: column for column in schema.columns} if carried else {}
    cells = [as_cell(rows[name], named[name]) for name in dict.fromkeys(carried)]
    return pl.DataFrame([*(typed(name).alias(name) for name in TYPES), *cells])


def as_cell(cells: pl.Series, column: Column) -> pl.Series:
    kind = cell_type(column)
    if cells.dtype != kind:
        cells = as_text(cells) if kind == pl.String else cells.cast(kind)
    return cells.alias(CELL + column.name)


def cell_type(column: Column) -> pl.DataType:
    if column.role is Role.IGNORED or column.kind not in (Kind.NUMBER, Kind.DATETIME):
        return pl.String()
    if column.kind is Kind.NUMBER:
        return pl.Float64()
    return pl.Time() if column.role is Role.TIME_OF_DAY else pl.Datetime("us")


def identifier_key(cells: pl.Series) -> pl.Series:
    """One spelling for each identifier, whatever its spaces, letter case or leading zeros.

    >>> identifier_key(pl.Series(["4111 1111-1111 1111", "00596", "pk36 scbl 001", "T1-11", "0"])).to_list()
    ['4111111111111111', '596', 'PK36SCBL001', 'T1-11', '0']
    """
    text = cells if cells.dtype == pl.String else cells.cast(pl.String)
    if _are_keys(text):
        return text
    return text.to_frame().select(_COMPACT).select(_KEY).to_series()


def identifier_spelling(text: pl.Expr) -> pl.Expr:
    return _key(_compact(text))


def _compact(text: pl.Expr) -> pl.Expr:
    return text.str.to_uppercase().str.replace_all(r"\s+", "")


def _key(compact: pl.Expr) -> pl.Expr:
    # In a short identifier a hyphen may matter: 1-23 is not 12-3.
    long_number = compact.str.contains(r"^\+?(?:\d-?){10,}$")
    key = pl.when(long_number).then(compact.str.replace_all("[+-]", "")).otherwise(compact)
    return key.str.replace(r"^0+(\d+)$", "${1}")


_COMPACT, _KEY, _HASH = _compact(pl.first()), _key(pl.first()), pl.first().hash()


def quick_hashes(cells: pl.Series) -> NDArray[np.uint64]:
    """Never to be stored: they may change with Polars' version. `hash_rows` would wake another thread."""
    return cells.to_frame().select_seq(_HASH).to_series().to_numpy()


def digested_columns(schema: Schema) -> list[Column]:
    if schema.has(Role.TIME) and (schema.has(Role.ACCOUNT) or schema.has(Role.COUNTERPARTY)):
        return []
    own = (c for c in schema.columns if c.role not in _UNDIGESTED and c.name not in schema.joined)
    return sorted(own, key=lambda c: name_key(c.name))


def seconds_of(times: pl.Series, schema: Schema) -> pl.Series:
    """As `Schema.seconds`, without the cost of a query."""
    if times.dtype.is_temporal():
        return times.cast(pl.Datetime("us")).cast(pl.Int64).cast(pl.Float64) / 1e6
    return times.cast(pl.Float64) * schema.seconds_per_tick


def _are_keys(text: pl.Series) -> bool:
    if len(text) <= FEW_CELLS:
        return all(cell is None or re.fullmatch(_ALREADY_A_KEY, cell) for cell in text.to_list())
    query = text.to_frame().lazy().select(pl.first().str.contains(f"^(?:{_ALREADY_A_KEY})$").all())
    return query.collect(engine="streaming").item()


def _digest(rows: pl.DataFrame, columns: list[Column]) -> pl.Series:
    """It is stored, so it cannot be Polars' own hash, which may change between its versions."""
    digest = np.zeros(rows.height, np.uint64)
    for column in columns:
        cells = rows[column.name]
        if column.kind in (Kind.CATEGORY, Kind.TEXT):
            cells = identifier_key(cells) if column.kind is Kind.TEXT else cells.cast(pl.String)
            codes = {cell: zlib.crc32(category_key(cell).encode()) for cell in cells.unique().drop_nulls()}
            cells = cells.replace_strict(codes, default=None, return_dtype=pl.Int64)
        # Single precision, since a spreadsheet drops a number's last digits.
        numbers = cells.to_physical().cast(pl.Float32).to_numpy()
        bits = np.where(np.isnan(numbers), np.float32(np.inf), numbers + 0).view(np.uint32)
        digest = (digest ^ (digest >> np.uint64(31)) ^ bits) * _MIXER
    return pl.Series(digest.view(np.int64))
