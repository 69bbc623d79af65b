"""What each account and counterparty had done strictly before a transaction.

There is one pass for each entity key, and a pass reads only the rows of that key.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import Role, Schema
from trustguard.data.values import identifier_text
from trustguard.errors import InputError
from trustguard.features.timeline import MANY_ROWS, Ints, Timeline

HOUR = 3600
DAY = 24 * HOUR
WINDOWS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}
LABEL_WINDOWS = ("week", "month")
ENTITIES = (Role.ACCOUNT, Role.COUNTERPARTY)
PREFIX = "history:"
EARLIER_ROWS = f"{PREFIX}rows"
_NOBODY = -1
_CENTS = 100
_ASKED_AT_ONCE = 100_000
_OFTEN = 10

Result = TypeVar("Result")
Columns = Iterator[tuple[str, NDArray[np.number]]]


@dataclass(frozen=True)
class HistoryRules:
    label_delay_days: float = 7.0
    """How long after a transaction its label is known, where the label has no date."""
    accounts_receive: bool = False
    """Whether an id means the same party as an account and as a counterparty."""
    whole_days: bool = False
    """Whether a label date with no time counts from the end of its day, and one that is not after its
    payment counts as no date. Bundles of version 0.1.0 take every date as it stands."""

    @classmethod
    def of(cls, rows: pl.DataFrame, schema: Schema, label_delay_days: float) -> Self:
        """The rules for a new model of these conformed rows."""
        return cls(
            label_delay_days, accounts_receive(rows, schema), schema.dated and schema.has(Role.LABEL_DATE)
        )


def end_of_day(seconds: pl.Expr) -> pl.Expr:
    """Moves midnight, which is how a date with no time is read, to the last second of that day."""
    return pl.when(seconds % DAY == 0).then(seconds + DAY - 1).otherwise(seconds)


def supports_history(schema: Schema) -> bool:
    """A sample holds only part of each account's rows, and those are rich in fraud: history would leak."""
    return schema.has(Role.TIME) and any(map(schema.has, ENTITIES)) and schema.legit_weight <= 1


def accounts_receive(frame: pl.DataFrame, schema: Schema) -> bool:
    """Customer 5 is not terminal 5: ids are shared only if they overlap and are not mere counters."""
    if not schema.has(*ENTITIES, Role.AMOUNT):
        return False
    payers, payees = (identifier_text(frame[schema[role]].head(200_000)).drop_nulls() for role in ENTITIES)
    common = payees.filter(payees.is_in(payers.implode()))
    return not common.str.contains(r"^\d{1,6}$").all()


class History:
    """An index over conformed transactions that answers for any of their rows."""

    def __init__(
        self, frame: pl.DataFrame, schema: Schema, rules: HistoryRules, *, threads: bool = True
    ) -> None:
        """Without `threads` where each core has a task already."""
        self._rules = rules
        seconds = np.floor(frame.select(schema.seconds()).to_series().to_numpy())
        dated = ~np.isnan(seconds)
        origin = (seconds[dated].min() if dated.any() else 0) - WINDOWS["month"]
        # Capped, so that an absurd time reaches the check below and not an overflow.
        seconds -= origin
        seconds[~dated] = 0
        self._time = np.minimum(seconds, 2**62, out=seconds).astype(np.int64)
        self._span = int(self._time.max(initial=0)) + WINDOWS["week"] + 2
        if 2 * frame.height * self._span >= 2**63:
            raise InputError(f"The times in '{schema[Role.TIME]}' span too long a period. Check their unit.")
        self._keys = _entity_keys(frame, schema)
        for key in self._keys.values():
            key[~dated] = _NOBODY

        self._payments: dict[Role, Timeline] = {}
        self._labels: dict[Role, list[Timeline]] = {}

        def index_parties() -> None:
            cents = _cents(frame, schema)
            known, fraud = self._known_labels(frame, schema, origin)
            for role, key in self._keys.items():
                self._payments[role] = self._timeline(key, self._time, cents)
                stamps = self._stamps(key, known)
                self._labels[role] = [Timeline(stamps[fraud == label], self._span) for label in (1, 0)]

        indexes = [index_parties, self._index_pairs] if schema.has(*ENTITIES) else [index_parties]
        _side_by_side(lambda index: index(), indexes, frame.height if threads else 0)

    def columns(self, rows: Ints, only: Role | None = None) -> pl.DataFrame:
        """The history of `rows`, or `only` one party's side of it; null where party or time is blank."""
        sides = _side_by_side(partial(self._side, rows), [only] if only else list(self._keys), len(rows))
        found = {PREFIX + name: values for side in sides for name, values in side.items()}
        return pl.DataFrame(found, nan_to_null=True)

    def _side(self, rows: Ints, role: Role) -> dict[str, NDArray[np.floating]]:
        stamps = self._stamps(self._keys[role][rows], self._time[rows])
        # Asking in order, a part at a time, keeps the searches and their results in the processor's cache.
        order = np.argsort(stamps)
        order = order[stamps[order] >= 0]
        found: dict[str, NDArray[np.floating]] = {}
        for start in range(0, len(order) or 1, _ASKED_AT_ONCE):
            asked = order[start : start + _ASKED_AT_ONCE]
            for name, values in self._entity_columns(role, stamps[asked]):
                if not start:
                    # Totals are quoted and held against limits, and 32 bits would lose their cents.
                    found[name] = np.full(len(rows), np.nan, np.float64 if "_amount_" in name else np.float32)
                found[name][asked] = values
        if role is next(iter(self._keys)):
            found["rows"] = np.nan_to_num(found[f"{role}_rows"])
        if role is Role.ACCOUNT and Role.COUNTERPARTY in self._keys:
            found["new_payee"] = self._new_payee[rows]
        return found

    def _entity_columns(self, role: Role, now: Ints) -> Columns:
        payments = self._payments[role]
        first, end = payments.start(now), payments.before(now)
        yield f"{role}_rows", end - first
        yield f"{role}_usual_amount", _ratio(payments.total(first, end) / _CENTS, end - first)
        yield f"{role}_idle", payments.since_last(now, end)
        for window, length in WINDOWS.items():
            start = payments.before(now - length)
            yield f"{role}_count_{window}", end - start
            yield f"{role}_amount_{window}", payments.total(start, end) / _CENTS
        yield from self._label_columns(role, now)
        if role is Role.ACCOUNT and self._rules.accounts_receive:
            received = self._payments[Role.COUNTERPARTY]
            yield "inflow_day", received.total(received.before(now - DAY), received.before(now)) / _CENTS
        if role is Role.COUNTERPARTY and Role.ACCOUNT in self._keys:
            yield "senders_week", end - self._senders_gone.before(now)

    def _label_columns(self, role: Role, now: Ints) -> Columns:
        frauds, goods = self._labels[role]
        fraud_end, good_end = frauds.before(now), goods.before(now)
        yield f"{role}_since_fraud", frauds.since_last(now, fraud_end)
        since_good = goods.since_last(now, good_end)
        yield f"{role}_since_good", since_good
        last_good = now - np.where(np.isnan(since_good), now % self._span, since_good).astype(np.int64)
        yield f"{role}_fraud_streak", fraud_end - frauds.before(last_good)
        for window in LABEL_WINDOWS:
            fraud_count = fraud_end - frauds.before(now - WINDOWS[window])
            good_count = good_end - goods.before(now - WINDOWS[window])
            yield f"{role}_fraud_rate_{window}", _ratio(fraud_count, fraud_count + good_count)

    def _index_pairs(self) -> None:
        payer, payee = (self._keys[role] for role in ENTITIES)
        rows = np.flatnonzero((payer != _NOBODY) & (payee != _NOBODY))
        pair = _dense(payer[rows] * (payee.max(initial=0) + 1) + payee[rows])
        order = np.argsort(self._stamps(pair, self._time[rows]))
        rows, pair = rows[order], pair[order]
        time = self._time[rows]
        opens = np.diff(pair, prepend=_NOBODY) != 0
        self._new_payee = np.full(len(payer), np.nan, np.float32)
        self._new_payee[rows] = time == time[opens][pair]
        # A payment stands for its sender for a week, or until that sender pays again; with no sender, never.
        ends = time + WINDOWS["week"]
        ends[:-1] = np.where(opens[1:], ends[:-1], np.minimum(ends[:-1], time[1:]))
        gone = self._time.copy()
        gone[rows] = ends
        self._senders_gone = self._timeline(payee, gone)

    def _known_labels(self, frame: pl.DataFrame, schema: Schema, origin: float) -> tuple[Ints, Ints]:
        """The second from which each label may be used, and the label (-1 where there is none)."""
        known = self._time + round(self._rules.label_delay_days * DAY)
        if schema.has(Role.LABEL_DATE):
            given = schema.seconds(Role.LABEL_DATE)
            if self._rules.whole_days:
                given = pl.when(end_of_day(given) > schema.seconds()).then(end_of_day(given))
            dates = frame.select(given.floor() - origin).to_series().to_numpy()
            known = np.where(np.isnan(dates), known, np.maximum(dates, self._time)).astype(np.int64)
        return np.minimum(known, self._span - 1), frame[schema[Role.LABEL]].fill_null(-1).to_numpy()

    def _timeline(self, key: Ints, time: Ints, values: Ints | None = None) -> Timeline:
        """Events of nobody have negative stamps, so they lie before every window."""
        return Timeline(self._stamps(key, time), self._span, values)

    def _stamps(self, key: Ints, time: Ints) -> Ints:
        stamps = key * self._span
        stamps += time
        return stamps


def _side_by_side(work: Callable[[Any], Result], items: list[Any], rows: int) -> list[Result]:
    """NumPy sorts and searches without the interpreter's lock, so threads pay on many rows."""
    if rows < MANY_ROWS or len(items) == 1:
        return list(map(work, items))
    with ThreadPoolExecutor() as pool:
        return list(pool.map(work, items))


def _entity_keys(frame: pl.DataFrame, schema: Schema) -> dict[Role, Ints]:
    """Small whole numbers for the ids, the same for an id in either column."""
    ids = {role: frame[schema[role]] for role in ENTITIES if schema.has(role)}
    if len({column.dtype for column in ids.values()}) > 1:
        ids = {role: identifier_text(column) for role, column in ids.items()}
    keys = _dense(np.concatenate([column.hash().to_numpy() for column in ids.values()]))
    keys[np.concatenate([column.is_null().to_numpy() for column in ids.values()])] = _NOBODY
    return dict(zip(ids, np.split(keys, len(ids)), strict=True))


def _dense(values: NDArray[np.integer]) -> Ints:
    if len(values) < MANY_ROWS:
        return np.unique(values, return_inverse=True)[1]
    series = pl.Series(values)
    if _OFTEN * cast(int, series.approx_n_unique()) > len(series):
        return np.subtract(series.rank("dense").to_numpy(), 1, dtype=np.int64)
    # Looking up values that often recur is four times quicker than sorting them.
    distinct = series.unique().sort()
    return series.replace_strict(distinct, np.arange(len(distinct))).to_numpy(writable=True)


def _cents(frame: pl.DataFrame, schema: Schema) -> Ints:
    if not schema.has(Role.AMOUNT):
        return np.zeros(frame.height, np.int64)
    cents = np.abs(frame[schema[Role.AMOUNT]].cast(pl.Float64).to_numpy())
    cents[~(cents < 2**63 / _CENTS)] = 0
    cents *= _CENTS
    return np.rint(cents, out=cents).astype(np.int64)


def _ratio(part: NDArray[np.number], whole: Ints) -> NDArray[np.float64]:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
