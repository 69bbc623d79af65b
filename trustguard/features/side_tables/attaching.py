"""Attaching side tables to a model's training data: the columns that each gives, in what role."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from trustguard.data import personal
from trustguard.data.conform import conform, match_columns
from trustguard.data.corrections import Corrections, corrected
from trustguard.data.inference import headers
from trustguard.data.inference.entities import coordinate_roles
from trustguard.data.inference.other_dates import with_other_dates
from trustguard.data.inference.shapes import Shape, sampled
from trustguard.data.roles import CONSTANT, input_or_ignored, kind_for
from trustguard.data.schema import RESULT_COLUMNS, Column, Join, JoinedColumn, Kind, Role, Schema
from trustguard.data.values import as_text, category_key, category_text, name_key, parse_labels
from trustguard.errors import InputError
from trustguard.features.history import DAY
from trustguard.features.side_tables.keys import key_of
from trustguard.features.side_tables.layout import SECURITY_WORDS, layout_of, states_validity
from trustguard.features.side_tables.lookup import SideTables, TableIndex, keys_and_times
from trustguard.features.side_tables.tables import KEY, KIND, TIME, Named, merged, read_tables, tidy
from trustguard.features.side_tables.wording import WINDOWS, event_label, event_noun, owner_noun

MAX_KINDS = 12
MAX_TABLES = 10
_MAX_TRIED_KINDS, _MIN_KEYS_OF_A_KIND = 1000, 3
_TRIED_ROWS, _EARLY_SHARE = 20_000, 0.6
_CHI_SQUARE_ONE_IN_TEN_THOUSAND = 15.1
_MIN_SHARE_WITH_A_VERSION = 0.8
_MIN_SILENCE = 3 * DAY
_RESTATES_KEY = "It is another name for the key."
_SHOWS_THE_FUTURE = "It shows whether a later version of the row exists, which is known only afterwards."


def with_tables(
    frame: pl.DataFrame, schema: Schema, given: Any, corrections: Corrections
) -> tuple[pl.DataFrame, Schema, SideTables]:
    """The payments beside their joined columns, with the user's corrections to both."""
    if given is None or schema.joins:
        schema = corrected(schema, frame, **corrections)
        sides = SideTables.of(schema, given)
        return sides.beside(frame), schema, sides
    roles = dict(corrections.get("roles") or {})
    names = [column.name for column in schema.columns]
    own = {name: roles.pop(name) for name in list(roles) if match_columns(names, [name])}
    schema = corrected(schema, frame, **(corrections | {"roles": own}))
    tidied: dict[str, pl.DataFrame] = {}
    for name, files in combined(read_tables(given)):
        frame, schema, table = attached(frame, schema, name, files)
        tidied[schema.joins[-1].name] = table
    schema = corrected(schema, frame, roles=roles)
    return frame, schema, SideTables(schema, tidied)


def attached(
    frame: pl.DataFrame, schema: Schema, name: str, tables: Sequence[pl.DataFrame]
) -> tuple[pl.DataFrame, Schema, pl.DataFrame]:
    """The payments and their schema with one more table, and its tidy form. It may be in several files."""
    if len(schema.joins) >= MAX_TABLES:
        raise InputError(f"At most {MAX_TABLES} side tables can be joined. Combine some, or leave them out.")
    whole = pl.concat(tables, how="diagonal_relaxed")
    if whole.is_empty():
        raise InputError(f"The side table{name and f' {name!r}'} has no rows. Export it again.")
    join = layout_of(name or "side table", whole, frame, schema)
    join = replace(join, name=_unused(name or _default_name(join, schema), [j.name for j in schema.joins]))
    found = _joined_as(join, frame, schema, tables, whole)
    if join.time and not (join.events or states_validity(join)) and _lacks_early_versions(*found):
        found = _joined_as(replace(join, time=None, time_of_day=None), frame, schema, tables, whole)
    frame, join = found[0], found[1].joins[-1]
    if not any(frame[column.name].count() for column in join.columns if not column.window):
        raise InputError(
            f"No row of '{join.name}' is dated before a payment with its '{join.keys[0][0]}'. Check the "
            "period, the order of day and month, and the time zone."
        )
    return found


def _lacks_early_versions(frame: pl.DataFrame, schema: Schema, table: pl.DataFrame) -> bool:
    """Today's table with a few duplicates and a `Last Updated` says nothing about earlier payments."""
    join = schema.joins[-1]
    listed = key_of([frame[name] for name, _ in join.keys]).is_in(table[KEY].implode())
    found = max(frame[column.name].count() for column in join.columns)
    return found < _MIN_SHARE_WITH_A_VERSION * int(listed.sum())


def _joined_as(
    join: Join, frame: pl.DataFrame, schema: Schema, tables: Sequence[pl.DataFrame], whole: pl.DataFrame
) -> tuple[pl.DataFrame, Schema, pl.DataFrame]:
    roles = {} if join.events else _roles(whole, join, schema)
    join = replace(join, columns=tuple(_cells(whole, join, schema, roles)))
    schema = _with_join(schema, join, [replace(roles[c.header], name=c.name) for c in join.columns])
    table = tidy(tables[0], join, schema)
    for later in tables[1:]:
        table = merged(table, tidy(later, join, schema), join)
    if join.events:
        join = _with_events(join, table, _kinds(join, table, whole, frame, schema), schema)
        schema = _with_join(schema, join, [Column(c.name, Role.INPUT, Kind.NUMBER) for c in join.columns])
    elif not join.columns:
        raise InputError(f"'{join.name}' has no column besides its key. Add what is known about each key.")
    frame = SideTables(schema, {join.name: table}).beside(frame)
    return frame, schema if join.events else _judged(schema, join, frame, table), table


def combined(tables: list[Named]) -> list[tuple[str, list[pl.DataFrame]]]:
    """Files with one name and the same headers, such as each month's logins, are one table."""
    groups: dict[object, tuple[str, list[pl.DataFrame]]] = {}
    for number, (name, table) in enumerate(tables):
        groups.setdefault((name or number, frozenset(table.columns)), (name, []))[1].append(table)
    return list(groups.values())


def _default_name(join: Join, schema: Schema) -> str:
    noun = event_noun(replace(join, name=""), None) if join.events else owner_noun(join, schema)
    return re.sub(r"(?<![aeiou])y$", "ie", noun) + "s"


def _unused(name: str, taken: Sequence[str]) -> str:
    keys = set(map(name_key, taken))
    return next(free for n in count(1) if name_key(free := name if n == 1 else f"{name} {n}") not in keys)


def _with_join(schema: Schema, join: Join, columns: list[Column]) -> Schema:
    others = (other for other in schema.joins if other.name != join.name)
    return replace(schema, joins=(*others, join), columns=(*schema.columns, *columns))


def _roles(table: pl.DataFrame, join: Join, schema: Schema) -> dict[str, Column]:
    """By header. A joined column can be a birth date or a home, but has no other role of the payment's."""
    own = {*(header for _, header in join.keys), join.time, join.time_of_day, KEY, TIME, KIND}
    columns = [sampled(cells) for cells in table if cells.name not in own]
    births = (c for c in columns if headers.NAMINGS[Role.BIRTH_DATE].rank(c.name) is not None)
    roles = {c.name: Role.BIRTH_DATE for c in [c for c in births if c.shape is Shape.DATE][:1]}
    owner, places = owner_noun(join, schema), coordinate_roles(columns)
    if owner in ("customer", "account", "card"):
        home = {Role.LATITUDE: Role.HOME_LATITUDE, Role.LONGITUDE: Role.HOME_LONGITUDE}
        if Role.HOME_LATITUDE not in places.values():
            places = {name: home[role] for name, role in places.items()}
        roles |= {name: role for name, role in places.items() if role not in home}
    else:  # A terminal's or a merchant's place is where the payment was made.
        roles = {n: role for n, role in places.items() if role in (Role.LATITUDE, Role.LONGITUDE)}
    roles = {name: role for name, role in roles.items() if not schema.has(role)}
    return {
        c.name: Column(c.name, roles[c.name], kind_for(roles[c.name], c))
        if c.name in roles
        else input_or_ignored(c, schema.name(Role.TIME))
        for c in columns
    }


def _cells(
    table: pl.DataFrame, join: Join, schema: Schema, roles: dict[str, Column]
) -> Iterator[JoinedColumn]:
    """A header that the payments have too gets the key's noun before it, as in `Customer City`."""
    taken = [*(column.name for column in schema.columns), *RESULT_COLUMNS]
    for header, column in roles.items():
        clashes = any(match_columns([name], [header]) for name in taken)
        name = _unused(f"{owner_noun(join, schema).capitalize()} {header}" if clashes else header, taken)
        taken.append(name)
        is_date = column.kind is Kind.DATETIME and sampled(table[header]).shape is Shape.DATE
        is_measure = column.kind is Kind.NUMBER and column.role is not Role.IGNORED
        yield JoinedColumn(name, header, column.kind if is_date or is_measure else None)


def _judged(schema: Schema, join: Join, frame: pl.DataFrame, table: pl.DataFrame) -> Schema:
    """With what the joined rows show: which dates lie before the payments, and which cells add nothing."""
    by_name = {column.name: column for column in schema.columns}
    dates = [c.name for c in join.columns if c.kind is Kind.DATETIME and by_name[c.name].role is Role.IGNORED]
    schema = with_other_dates(schema, frame, dates)
    by_name = {column.name: column for column in schema.columns}
    for joined in join.columns:
        column, cells, reason = by_name[joined.name], table[joined.header], ""
        if column.reason == CONSTANT and _is_flag(cells, frame[column.name]):
            # On a watch list, being there is what counts.
            schema = schema.with_column(Column(column.name, Role.INPUT, column.kind))
        elif joined.header in frame and joined.header != column.name and _repeats(frame, joined):
            reason = f"It repeats the payments' own '{joined.header}'."
        elif column.role is Role.ENTITY and _restates_key(cells, table[KEY]):
            reason = _RESTATES_KEY
        elif join.time and column.role is Role.INPUT and _marks_last_version(cells, table):
            reason = _SHOWS_THE_FUTURE
        elif column.role is Role.INPUT and frame[column.name].count() == 0:
            reason = "It is blank for every payment."
        if reason:
            schema = schema.with_column(replace(column, role=Role.IGNORED, reason=reason))
    return schema


def _is_flag(cells: pl.Series, beside_payments: pl.Series) -> bool:
    return beside_payments.has_nulls() and bool((parse_labels(cells.head(1))[0] == 1).all(ignore_nulls=False))


def _repeats(frame: pl.DataFrame, column: JoinedColumn) -> bool:
    same = as_text(frame[column.name]) == as_text(frame[column.header])
    return 0 < same.count() == same.sum() and frame[column.name].count() == same.count()


def _restates_key(cells: pl.Series, keys: pl.Series) -> bool:
    pairs = pl.DataFrame({"cell": key_of([cells]), "key": keys}).drop_nulls()
    return pairs.n_unique() == pairs["cell"].n_unique() == pairs["key"].n_unique()


def _marks_last_version(cells: pl.Series, table: pl.DataFrame) -> bool:
    """As `Is Current` does, or a blank `Valid To`."""
    last = table.select(pl.col(TIME) == pl.col(TIME).max().over(KEY)).to_series()
    current = cells.filter(last).unique()
    return len(current) == 1 and not cells.filter(~last).is_in(current.implode(), nulls_equal=True).any()


def _with_events(join: Join, table: pl.DataFrame, kinds: Sequence[str | None], schema: Schema) -> Join:
    taken, columns = [column.name for column in schema.columns], []
    for kind in kinds:
        for window in (0, *WINDOWS):
            column = JoinedColumn("", event=kind, window=window)
            columns.append(replace(column, name=_unused(event_label(join, column), taken)))
            taken.append(columns[-1].name)
    times = np.unique(table[TIME].to_numpy())
    # The oldest events of an export are often few and far apart.
    longest = np.diff(times[len(times) // 2 :]).max(initial=0)
    return replace(join, columns=tuple(columns), silence=float(round(max(_MIN_SILENCE, 3 * longest))))


def _kinds(
    join: Join, table: pl.DataFrame, given: pl.DataFrame, frame: pl.DataFrame, schema: Schema
) -> list[str | None]:
    """The kinds that get columns of their own, in the table's spelling. None stands for all together."""
    if join.kind is None:
        return [None]
    cells = category_text(given[join.kind]).cast(pl.String)
    private, spellings = set(personal.stray_personal_values(cells)), dict[str, str]()
    counts = cells.drop_nulls().alias("kind").value_counts().sort("count", "kind", descending=[True, False])
    for spelling in counts["kind"].head(_MAX_TRIED_KINDS):
        if spelling not in private:
            spellings.setdefault(category_key(spelling), spelling)
    # A kind that only one or two customers have could name them, and teaches nothing.
    keys = dict(table.group_by(KIND).agg(pl.col(KEY).n_unique()).rows())
    kinds = [spelling for key, spelling in spellings.items() if keys.get(key, 0) >= _MIN_KEYS_OF_A_KIND]
    if 0 < len(kinds) <= MAX_KINDS:
        return [*sorted(kinds)]
    evidence = _evidence(join, table, kinds, frame, schema)

    def rank(kind: str) -> tuple[float, bool]:
        return -evidence.get(kind, 0), not re.search(SECURITY_WORDS, headers.spoken(kind))

    return [*sorted(sorted(kinds, key=rank)[: MAX_KINDS - 1]), None]


def _evidence(
    join: Join, table: pl.DataFrame, kinds: list[str], frame: pl.DataFrame, schema: Schema
) -> dict[str, float]:
    """The kinds that clearly come more often in the day before a fraud. Only the early payments are asked."""
    if not kinds or (label := schema.column(Role.LABEL)) is None:
        return {}
    labels = conform(frame[[label.name]], replace(schema, columns=(label,)), required=()).frame
    rows = keys_and_times(frame, schema).with_columns(labels[label.name])
    rows = rows.filter(schema.seconds() <= schema.seconds().quantile(_EARLY_SHARE))
    classes = [rows.filter(pl.col(label.name) == outcome) for outcome in (1, 0)]
    classes = [each.gather_every(each.height // _TRIED_ROWS + 1) for each in classes]
    if any(each.is_empty() for each in classes):
        return {}
    trial = replace(join, columns=tuple(JoinedColumn(kind, event=kind, window=DAY) for kind in kinds))
    index, found = TableIndex(table, trial, schema), dict[str, float]()
    keys = [key_of([each[name] for name, _ in join.keys]) for each in classes]
    for frauds, others in zip(*map(index.columns, classes), strict=True):
        # One victim's many payments are one piece of evidence.
        seen = keys[0].filter(frauds > 0).n_unique()
        expected = ((others > 0).sum() + 1) / len(others) * len(frauds)
        if seen > expected:
            ratio = 2 * (seen * np.log(seen / expected) - seen + expected)
            found |= {frauds.name: float(ratio)} if ratio > _CHI_SQUARE_ONE_IN_TEN_THOUSAND else {}
    return found
