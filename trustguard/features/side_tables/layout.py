"""What kind of table a side table is: one row for each key, dated versions of such rows, or events."""

import re
from dataclasses import replace

import polars as pl

from trustguard.data import personal
from trustguard.data.inference import headers
from trustguard.data.inference.entities import is_sensitive, noun_of
from trustguard.data.inference.headers import Naming, spoken
from trustguard.data.inference.shapes import Sampled, Shape, sampled
from trustguard.data.parsing import dates
from trustguard.data.schema import Join, Role, Schema
from trustguard.data.values import name_key
from trustguard.errors import InputError
from trustguard.features.side_tables.keys import key_of, shared_keys

EVENT_WORDS = r"event|log ?[io]n|sign ?in|chang|swap|reset|activit|session|attempt|\blogs?\b|alert"
SECURITY_WORDS = (
    r"\bsim\b|device|passw|\bpin\b|otp|benefic|payee|reset|fail|limit|phone|mobile|e ?mail|address|block"
)
_EVENT = Naming((EVENT_WORDS,), unless=r"\b(?:last|latest)\b")
_MASTER = Naming((r"customer|client|account|profile|master|kyc|merchant|holder|user",), unless=EVENT_WORDS)
_VERSION = Naming(
    (
        r"(?:valid|eff\w*) (?:from|start)|effective|\bas (?:of|at)\b|snapshot|version",
        r"updated|modified|^(?:start|from)\b",
    ),
    unless=r"\b(?:to|until|end)\b",
)
_LIFELONG = Naming(
    (r"birth|\bdob\b|open|sign ?up|joined|since|onboard|issue|expir|\b(?:to|until|end)\b|clos",)
)
_KIND = Naming(
    (
        rf"^(?:(?:{EVENT_WORDS})\w*|action|operation)(?: (?:type|kind|name|code|category|desc\w*))?$",
        r"^(?:type|kind)$",
    ),
    unless=r"\bid$",
)
_OUTCOME = Naming((r"status|result|outcome|success", r"type|kind|category"))
_MIN_FILLED, _MIN_REPEATS, _MAX_VERSIONS = 0.8, 0.02, 0.8
"""The last is the share of rows that repeat a key, beyond which they are hardly versions."""
_FEW_COLUMNS, _MAX_ROWS_OF_A_KEY = 2, 3


def layout_of(name: str, table: pl.DataFrame, payments: pl.DataFrame, schema: Schema) -> Join:
    """The keys, the clock and the kind of event. The join has no columns yet."""
    columns = [_sampled(cells) for cells in table]
    first, *further = shared_keys(payments, schema, columns, name)
    others = [column for column in columns if column.name != first[1] and column.shape is not Shape.EMPTY]
    key = key_of([table[first[1]]])
    orders = (dates.written_day_first(column.cells) for column in others if column.shape is Shape.DATE)
    join = Join(name, (first,), day_first=next((order for order in orders if order is not None), None))
    time = _time_column(others, key, schema)
    if time is None:
        return _with_further_keys(join, further, table)
    clock = next((c for c in others if c.shape is Shape.TIME_OF_DAY and time.shape is Shape.DATE), None)
    rest = [c for c in others if c is not time and c is not clock and not c.counts_rows and not c.constant]
    dated = replace(join, time=time.name, time_of_day=clock.name if clock else None)
    moments = pl.DataFrame({"key": key, "time": time.cells} | ({"clock": clock.cells} if clock else {}))
    repeats = moments.drop_nulls("key").n_unique() - key.drop_nulls().n_unique()
    if _holds_events(name, time, rest, key, repeats / max(key.count(), 1)):
        dated = replace(dated, events=True, kind=_kind_column(rest, key))
    elif not repeats or _LIFELONG.rank(time.name) is not None:
        return _with_further_keys(join, further, table)
    if not schema.has(Role.TIME) or schema.dated != (time.shape is Shape.DATE):
        raise InputError(
            f"'{name}' is dated by '{time.name}', but the payments have no such time to compare it with. "
            "Give both tables dates, or both the same count of steps."
        )
    return dated


def states_validity(join: Join) -> bool:
    """Whether its date says from when a row holds, and not only when somebody last touched it."""
    return _VERSION.rank(join.time or "") == 0


def _sampled(cells: pl.Series) -> Sampled:
    """Under a header such as `Login Time`, Unix times and Excel's day numbers are dates."""
    column = sampled(cells)
    if column.shape is Shape.NUMBER and re.search(r"time|\b(?:when|at|on|ts)$", spoken(cells.name)):
        return replace(column, shape=sampled(cells.alias("timestamp")).shape)
    return column


def _time_column(columns: list[Sampled], key: pl.Series, schema: Schema) -> Sampled | None:
    """The date that best tells one key's rows apart."""

    def counts(column: Sampled) -> bool:
        named = name_key(column.name) == name_key(schema.name(Role.TIME) or "")
        is_clock = named or headers.CLOCK.rank(column.name) is not None
        return column.shape is Shape.NUMBER and not schema.dated and is_clock

    def rank(column: Sampled) -> tuple[bool, int, bool, int]:
        version = _VERSION.rank(column.name)
        rows = pl.DataFrame({"key": key, "time": column.cells}).n_unique()
        lifelong = _LIFELONG.rank(column.name) is not None
        return lifelong, version != 0, _EVENT.rank(column.name) is None, -rows

    clocks = [column for column in columns if column.shape is Shape.DATE or counts(column)]
    return min((c for c in clocks if c.cells.count() >= _MIN_FILLED * len(key)), key=rank, default=None)


def _holds_events(name: str, time: Sampled, rest: list[Sampled], key: pl.Series, repeats: float) -> bool:
    if _LIFELONG.rank(time.name) is not None or _VERSION.rank(time.name) == 0:
        return False
    has_kind = any(_KIND.rank(column.name) == 0 for column in rest if column.shape is not Shape.DATE)
    if _EVENT.rank(name) is not None or ((has_kind or not rest) and _MASTER.rank(name) is None):
        return True
    lifelong = any(c.shape is Shape.DATE and _LIFELONG.rank(c.name) is not None for c in rest)
    if repeats < _MIN_REPEATS:
        return _EVENT.rank(time.name) is not None and len(rest) <= _FEW_COLUMNS and not lifelong
    if has_kind or _EVENT.rank(time.name) is not None:
        return has_kind or not lifelong
    if lifelong or _VERSION.rank(time.name) is not None or _MASTER.rank(name) is not None:
        return False
    # A new version repeats most of the last one, and comes far less often than a login.
    steady = sum(_is_steady(column, key) for column in rest)
    return steady < _FEW_COLUMNS or 2 * steady < len(rest) or repeats > _MAX_VERSIONS


def _is_steady(column: Sampled, key: pl.Series) -> bool:
    """Whether a key's next row repeats its value far more often than chance would have it."""
    if column.cells.dtype.is_nested():
        return False
    rows = pl.DataFrame({"key": key, "value": column.cells}).drop_nulls()
    changed = rows.select(pl.col("value") != pl.col("value").shift().over("key")).to_series()
    by_chance = 1 - ((rows["value"].unique_counts() / rows.height) ** 2).sum()
    return int(changed.sum()) < by_chance * changed.count() / 2


def _kind_column(columns: list[Sampled], key: pl.Series) -> str | None:
    """By its header, or else a column whose values are words for events."""

    def rank(column: Sampled) -> int | None:
        if (named := _KIND.rank(column.name)) is not None:
            return named
        most = len(column.sample) / 5 if column.shape is Shape.TEXT else 2
        if column.distinct > most:
            return None
        if noun_of(column.name) or is_sensitive(column) or personal.personal_reason(column):
            return None
        if re.search(r"device|\bos\b|browser|agent|channel", spoken(column.name)) or _is_steady(column, key):
            return None
        outcome = _OUTCOME.rank(column.name)
        if outcome is not None:
            return 2 + outcome
        values = map(spoken, column.sample.unique().cast(pl.String))
        return 4 if any(re.search(f"{EVENT_WORDS}|{SECURITY_WORDS}", value) for value in values) else None

    ranks = {c.name: rank(c) for c in columns if c.shape is Shape.TEXT or c.whole}
    return min((name for name in ranks if ranks[name] is not None), key=lambda n: ranks[n] or 0, default=None)


def _with_further_keys(join: Join, further: list[tuple[str, str]], table: pl.DataFrame) -> Join:
    """An account number may name one row only together with its branch."""

    def repeated(keys: tuple[tuple[str, str], ...]) -> float:
        key = key_of([table[header] for _, header in keys])
        return 1 - key.drop_nulls().n_unique() / max(key.count(), 1)

    if repeated(join.keys) > 0.5:
        for pair in further:
            if repeated((*join.keys, pair)) < _MIN_REPEATS:
                return replace(join, keys=(*join.keys, pair))
        if table.n_unique() > _MAX_ROWS_OF_A_KEY * table[join.keys[0][1]].n_unique():
            raise InputError(
                f"'{join.name}' has many different rows for each '{join.keys[0][1]}', and no date that "
                "orders them. Add a column such as Event Time or Valid From, or keep one row for each."
            )
    return join
