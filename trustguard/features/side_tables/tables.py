"""Reading side tables: naming them, telling which is which, and bringing each into one tidy form.

A tidy table has a KEY, a TIME if it is dated, and either a KIND of event or the joined headers.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import polars as pl

from trustguard.data.conform import match_columns
from trustguard.data.inference.headers import spoken
from trustguard.data.parsing import dates
from trustguard.data.parsing.cell_problems import CellFault, cell_problems, unreadable_as
from trustguard.data.parsing.cells import CellReader
from trustguard.data.parsing.origin import origin_of
from trustguard.data.reading import EXTENSIONS, as_frame
from trustguard.data.schema import Column, Join, Kind, Role, Schema
from trustguard.data.values import as_text, category_key, category_text
from trustguard.errors import InputError
from trustguard.features.history import DAY
from trustguard.features.side_tables.keys import key_of

KEY, TIME, KIND = "side:key", "side:time", "side:kind"
"""TIME is in local seconds, as a payment's is."""
Named = tuple[str, pl.DataFrame]
"""A table as it was read. Its name is empty if it came without one."""
_END_OF_DAY = DAY - 0.001
_MAX_UNREADABLE = 0.2
_MAX_NAME_LENGTH = 40
_PERIOD = r"(?i)\b(?:\d+|[qv]\d|jan|feb|mar|apr|may|june?|july?|aug|sept?|oct|nov|dec|new|latest|copy)\b"
_log = logging.getLogger(__name__)


def read_tables(given: Any) -> list[Named]:
    """From a path or a frame, a list of them, or a mapping of names to them."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [(table_name(str(name)), as_frame(table)) for name, table in given.items()]
    several = isinstance(given, list | tuple) and not any(isinstance(row, Mapping) for row in given)
    tables = given if several else [given]
    return [(table_name(Path(t).name) if isinstance(t, str | Path) else "", as_frame(t)) for t in tables]


def paths_among(given: Any) -> list[str | Path]:
    tables = (
        given.values()
        if isinstance(given, Mapping)
        else given
        if isinstance(given, list | tuple)
        else [given]
    )
    return [table for table in tables if isinstance(table, str | Path)]


def table_name(file_name: str) -> str:
    """The same for each day's file.

    >>> table_name("SIM_changes_2026-03-01.csv.gz"), table_name("customers (1).xlsx")
    ('sim changes', 'customers')
    """
    stem = re.sub(rf"(?i)(\.({'|'.join(EXTENSIONS)}))+$", "", file_name)
    return " ".join(re.sub(_PERIOD, "", spoken(stem)).split())[:_MAX_NAME_LENGTH]


def described(join: Join) -> str:
    """For a message that asks for the table."""
    kind = "event table" if join.events else "side table"
    return f"the {kind} '{join.name}', joined on " + " and ".join(f"'{name}'" for name, _ in join.keys)


def needed_headers(join: Join, schema: Schema) -> list[str]:
    used = [] if join.events else [column.header for column in schema.used_from(join)]
    return [*(header for _, header in join.keys), *filter(None, (join.time, join.kind)), *used]


def joins_for(name: str, table: pl.DataFrame, schema: Schema) -> list[Join]:
    """Those of the schema's joins that this table can serve, the likeliest first."""

    def lacking(join: Join) -> list[str]:
        found = _sources(table, join)
        return [header for header in needed_headers(join, schema) if header not in found]

    def likeness(join: Join) -> tuple[bool, int, float]:
        return join.name == name, len(_sources(table, join)), SequenceMatcher(None, join.name, name).ratio()

    called = f"'{name}'" if name else "A table that was given"
    if not schema.joins:
        raise InputError(
            f"This model was trained without side tables. Leave out {called.lower()}, or train with it."
        )
    if fitting := [join for join in schema.joins if not lacking(join)]:
        return sorted(fitting, key=likeness, reverse=True)
    nearest = max(schema.joins, key=likeness)
    raise InputError(
        f"{called} is none of the model's side tables. To be {described(nearest)}, it needs the "
        f"column{'s' if len(lacking(nearest)) > 1 else ''} {', '.join(map(repr, lacking(nearest)))}."
    )


def tidy_tables(tables: Sequence[Named], schema: Schema) -> dict[str, pl.DataFrame]:
    """The tidy table for each join that is served, by its name. Several files of one table add up."""
    found: dict[str, pl.DataFrame] = {}
    for name, table in tables:
        first, *others = joins_for(name, table, schema)
        twins = [join for join in others if len(_sources(table, join)) == len(_sources(table, first))]
        if twins and first.name != name:
            if name or len(tables) < len(twins) + 1:
                choices = " or ".join(f"'{join.name}'" for join in (first, *twins))
                raise InputError(f"'{name or 'A table'}' could be {choices}. Name it after one of them.")
            # Frames without names come in the order in which they were trained on.
            first = next((j for j in schema.joins if j in (first, *twins) and j.name not in found), first)
        new = tidy(table, first, schema)
        found[first.name] = merged(found[first.name], new, first) if first.name in found else new
    return found


def tidy(table: pl.DataFrame, join: Join, schema: Schema) -> pl.DataFrame:
    """Dates and numbers are read by the table's own habits. Of two rows for one key, the later counts."""
    sources = _sources(table, join)
    typed = _typed(table, sources, join, schema)
    columns = [key_of([table[sources[header]] for _, header in join.keys]).alias(KEY)]
    if join.time:
        clock = table[sources[join.time_of_day]] if join.time_of_day in sources else None
        columns.append(_seconds(typed[join.time], table[sources[join.time]], clock, schema).alias(TIME))
    if join.kind:
        columns.append(kind_keys(table[sources[join.kind]]).alias(KIND))
    for header in (column.header for column in join.columns if column.header in sources):
        columns.append((typed[header] if header in typed else as_text(table[sources[header]])).alias(header))
    rows = pl.DataFrame(columns)
    placed = rows.drop_nulls([KEY, TIME] if join.time else KEY)
    if placed.is_empty():
        raise InputError(
            f"No row of '{join.name}' has a key{' and a time' if join.time else ''}. Export it again."
        )
    if left_out := rows.height - placed.height:
        _log.warning("%s: rows with no key or no time were left out: %s.", join.name, f"{left_out:,}")
    if join.events:
        return placed
    latest = placed.unique(_identity(join), keep="last", maintain_order=True)
    if latest.height < placed.height and (differing := placed.n_unique() - latest.height):
        _log.warning("%s: rows that a later row with the same key replaced: %s.", join.name, f"{differing:,}")
    return latest


def merged(old: pl.DataFrame, new: pl.DataFrame, join: Join) -> pl.DataFrame:
    """New events add to the old ones, and a new row takes the place of the old one with its key.

    Two equal events in one file are two events. An event that both files hold is one.
    """
    same = _identity(join)
    if join.events:
        copy = pl.int_range(pl.len()).over(same).alias("side:copy")
        fresh = new.with_columns(copy).join(
            old.with_columns(copy), [*same, copy.meta.output_name()], "anti", nulls_equal=True
        )
        return old.vstack(fresh.select(old.columns))
    kept = [name for name in old.columns if name not in new.columns]
    new = new.join(old.select(*same, *kept), same, "left") if kept else new
    return pl.concat([old.join(new, same, "anti"), new], how="diagonal_relaxed")


def kind_keys(cells: pl.Series) -> pl.Series:
    text = category_text(cells).cast(pl.String)
    keys = {spelling: category_key(spelling) for spelling in text.unique().drop_nulls()}
    return text.replace_strict(keys, default=None, return_dtype=pl.String)


def _identity(join: Join) -> list[str]:
    return [KEY, *([TIME] if join.time else []), *([KIND] if join.kind else [])]


def _sources(table: pl.DataFrame, join: Join) -> dict[str, str]:
    """The table's own header for each that the join names. A key may also have the payments' name for it."""
    wanted = [*(header for _, header in join.keys), *filter(None, (join.time, join.time_of_day, join.kind))]
    found = match_columns(table.columns, [*wanted, *(c.header for c in join.columns if c.header)])
    spare = [name for name in table.columns if name not in found.values()]
    renamed = match_columns(spare, [name for name, header in join.keys if header not in found])
    return found | {header: renamed[name] for name, header in join.keys if name in renamed}


def _seconds(moments: pl.Series, cells: pl.Series, clock: pl.Series | None, schema: Schema) -> pl.Series:
    """A row with only a day may have come after that day's payments, so it counts from the day's end."""
    if not schema.dated:
        return moments.cast(pl.Float64) * schema.seconds_per_tick
    if clock is not None:
        moments = dates.at_time_of_day(moments, dates.parse_times_of_day(clock)).fill_null(moments)
    midnight = (moments.dt.epoch("us") % (DAY * 10**6) == 0).fill_null(False)
    only_day = midnight & (midnight.sum() == moments.count())
    if clock is not None or cells.dtype == pl.String:
        only_day |= midnight & (~cells.str.contains(":") if clock is None else clock.is_null())
    in_utc = re.search(r"\b(?:utc|gmt)\b", spoken(cells.name)) and not dates.are_unix_times(cells)
    if in_utc and not dates.written_zone(cells.drop_nulls().head(500)):
        moments = dates.parse_dates(moments.dt.replace_time_zone("UTC"), zone=schema.time_zone, strict=True)
    return moments.dt.epoch("us").cast(pl.Float64) / 1e6 + _END_OF_DAY * only_day.cast(pl.Float64)


def _typed(table: pl.DataFrame, sources: dict[str, str], join: Join, schema: Schema) -> dict[str, pl.Series]:
    """The dates and numbers. A few cells that cannot be read are blank; many mean that the file is wrong."""
    birth = schema.name(Role.BIRTH_DATE)
    columns = [
        Column(column.header, Role.BIRTH_DATE if column.name == birth else Role.INPUT, column.kind)
        for column in join.columns
        if column.kind and column.header in sources
    ]
    if join.time:
        columns.append(Column(join.time, Role.TIME, Kind.DATETIME if schema.dated else Kind.NUMBER))
    day_first = schema.day_first if join.day_first is None else join.day_first
    habits = replace(schema, columns=tuple(columns), day_first=day_first, day_order_stated=False)
    reader, typed = CellReader({c.name: table[sources[c.name]] for c in columns}, habits), {}
    for column in columns:
        typed[column.name], bad = reader.read(column)
        if bad is not None and bad.any():
            cells, row = reader.cells[column.name], bad.arg_true()[0]
            fault = cell_problems(CellFault(column, cells, bad, unreadable_as(column, schema)))[row]
            told = f"{join.name}: {origin_of(table).place(row)}: {fault}. Such cells: {bad.sum():,}."
            if bad.sum() > _MAX_UNREADABLE * cells.count():
                raise InputError(f"{told} Correct them, or leave them blank.")
            _log.warning("%s They are taken as blank.", told)
    return typed
