"""Inferring how a source writes things: its currency, its decimal mark and its clock."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from trustguard.data.currencies import (
    ZONES,
    currencies_in_cells,
    currencies_named,
    currency_column,
    currency_in_header,
    is_amount,
)
from trustguard.data.inference import headers
from trustguard.data.inference.shapes import SAMPLE_ROWS, Sampled, Shape
from trustguard.data.parsing import dates
from trustguard.data.parsing.numbers import uses_decimal_comma
from trustguard.data.schema import BALANCES, Kind, Role, Schema
from trustguard.data.time_range import span_of
from trustguard.data.values import as_text, category_text, spread

MAIN_CURRENCY_SHARE = 0.9
"""A table is in one currency if this share of its rows are. The other rows' amounts are unknown."""
_MONEY = (Role.AMOUNT, Role.CREDIT, *BALANCES)
_UTC = ("UTC", "Etc/UTC", "+00:00")
_CLOCK_ROWS = 500


def with_money_columns(roles: dict[str, Role], columns: list[Sampled]) -> dict[str, Role]:
    """Add the amount's currency column. An amount in many currencies gives way to the billed one."""
    amount = next((name for name, role in roles.items() if role is Role.AMOUNT), None)
    by_name = {column.name: column for column in columns}
    named = amount and currency_column(amount, tuple(by_name))
    if not amount or not named or named in roles or not (counts := _currency_counts(by_name[named].cells)):
        return roles
    if unit := currency_in_header(amount):
        return roles | {named: Role.CURRENCY} if len(counts) == 1 and unit in counts else roles
    billed = [
        column.name
        for column in columns
        if column.name not in roles
        and column.shape is Shape.NUMBER
        and is_amount(column.name)
        and (headers.BILLED.rank(column.name) is not None or currency_in_header(column.name))
    ]
    if len(counts) > 1 and billed:
        others = {name: role for name, role in roles.items() if name != amount}
        own = currency_column(billed[0], tuple(by_name))
        return others | {billed[0]: Role.AMOUNT} | ({own: Role.CURRENCY} if own and own != named else {})
    return roles | {named: Role.CURRENCY}


def with_currency(schema: Schema, columns: list[Sampled]) -> Schema:
    """The currency that the amount's own currency column names, or else a header of money, or the cells."""
    cells = {column.name: column.cells for column in columns}
    if schema.has(Role.CURRENCY):
        counts = _currency_counts(cells[schema[Role.CURRENCY]])
        main = (code for code, rows in counts.items() if rows >= MAIN_CURRENCY_SHARE * counts.total())
        return replace(schema, currency=next(main, None))
    money = [cells[schema[role]] for role in _MONEY if schema.has(role)]
    if named := next(filter(None, (currency_in_header(column.name) for column in money)), None):
        return replace(schema, currency=named)
    telling = [column for name, column in cells.items() if headers.CURRENCY.rank(name) is not None][:1]
    texts = [as_text(spread(c, SAMPLE_ROWS)) for c in telling + money if not c.dtype.is_numeric()]
    currencies = {currency for text in texts for currency in currencies_in_cells(text)}
    if len(currencies) > 1 and telling and schema.has(Role.AMOUNT):
        currencies = _billing_currencies(money[0], telling[0], cells)
    return replace(schema, currency=currencies.pop() if len(currencies) == 1 else None)


def _billing_currencies(billed: pl.Series, currency: pl.Series, cells: dict[str, pl.Series]) -> set[str]:
    """The currency of the rows that were billed just what they cost."""
    for name, cost in cells.items():
        if name != billed.name and is_amount(name) and currency_column(name, tuple(cells)) == currency.name:
            counts = _currency_counts(currency.filter(as_text(cost) == as_text(billed)))
            return {
                code for code, rows in counts.items() if code and rows >= MAIN_CURRENCY_SHARE * counts.total()
            }
    return set()


def _currency_counts(cells: pl.Series) -> Counter[str | None]:
    """Rows by currency; under None, those whose cell names no known one. Empty if no cell names any."""
    counts: Counter[str | None] = Counter()
    text = category_text(spread(cells, 20 * SAMPLE_ROWS)).cast(pl.String).drop_nulls().rename("value")
    for cell, rows in text.value_counts().rows():
        counts[next(iter(currencies_named(cell)), None)] += rows
    return counts if any(counts) else Counter()


def with_decimal_mark(schema: Schema, frame: pl.DataFrame) -> Schema:
    """Money decides before other numbers."""
    numbers = [c for c in schema.columns if c.kind is Kind.NUMBER and c.role is not Role.IGNORED]
    verdicts = (
        uses_decimal_comma(frame[c.name]) for c in sorted(numbers, key=lambda c: c.role not in _MONEY)
    )
    return replace(schema, decimal_comma=next((each for each in verdicts if each is not None), None) or None)


def with_clock(schema: Schema, time: Sampled, frame: pl.DataFrame) -> Schema:
    """Note how the time column is written: its unit, its zone, its span, and whether days come first."""
    schema = replace(schema, time_span=None)
    if time.shape is Shape.NUMBER:
        header = headers.spoken(time.name)
        tick = next((seconds for unit, seconds in headers.TICKS.items() if re.search(unit, header)), 1.0)
        schema = replace(schema, seconds_per_tick=tick)
        return replace(schema, time_span=span_of(time.sample, schema))
    day_first = dates.written_day_first(time.cells)
    if day_first is None:
        day_first = dates.likely_day_first(time.cells)
    sample = spread(time.sample, _CLOCK_ROWS)
    span = span_of(dates.parse_dates(sample, day_first=day_first is not False), schema)
    schema = replace(schema, day_first=day_first, time_span=span, strict_zone=True)
    return replace(schema, time_zone=_zone(schema, sample, frame))


def _zone(schema: Schema, times: pl.Series, frame: pl.DataFrame) -> str | None:
    """UTC says nothing of where the customers live, so the currency's zone comes before it."""
    written = "UTC" if dates.are_unix_times(times) else dates.written_zone(times)
    local = ZONES.get(schema.currency or "")
    if written:
        return local if local and written in _UTC else written
    if re.search(r"\b(?:utc|gmt)\b", headers.spoken(times.name)):
        return "UTC"
    return _offset_from_second_clock(schema, frame.head(_CLOCK_ROWS)) or local


def _offset_from_second_clock(schema: Schema, rows: pl.DataFrame) -> str | None:
    """A column of Unix or UTC times that keeps one distance from the local times shows their offset."""
    local = dates.parse_dates(rows[schema[Role.TIME]], day_first=schema.day_first is not False)
    for cells in rows:
        if cells.name == local.name or headers.CLOCK.rank(cells.name) is None:
            continue
        if not (dates.are_unix_times(cells) or dates.written_zone(cells)):
            continue
        in_utc = dates.parse_dates(cells, day_first=schema.day_first is not False, zone="UTC")
        minutes = ((local - in_utc).dt.total_seconds() / 60).round().drop_nulls().unique()
        # A Unix time that equals the local one was more likely worked out from it.
        if len(minutes) == 1 and minutes[0] % 15 == 0 and 0 < abs(minutes[0]) <= 14 * 60:
            return dates.offset_name(int(minutes[0]))
    return None
