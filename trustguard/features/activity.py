"""Each party's payments, credits, declines and known outcomes, as timelines that take a change cheaply."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data import events
from trustguard.data.events import Status
from trustguard.data.facts import AMOUNT, INCOMING, KNOWN, LABEL, STATUS, TIME
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError
from trustguard.features.history import DAY, ENTITIES, WINDOWS, HistoryRules, end_of_day
from trustguard.features.timeline import MANY_ROWS, NONE, Events, Ints, Numbering, Timeline

CENTS = 100
_NOBODY = -1
_PAID, _RECEIVED, _REVERSAL, _KINDS = 0, 1, 2, 4
_NO_EVENTS = Timeline()

Result = TypeVar("Result")
Mask = NDArray[np.bool_]
Named = Iterator[tuple[str, Events]]


@dataclass(frozen=True)
class _Rows:
    """Facts as numbers. A row that has no time belongs to nobody."""

    parties: dict[Role, Ints]
    time: Ints
    cents: Ints
    counts: Mask
    """False for a row that is only asked about, such as one that a later row corrects."""
    paid: Mask
    """Settled and going out. `received` is settled and coming in."""
    received: Mask
    declined: Mask
    reversal: Mask


class Activity:
    """It never changes: `changed` gives another, which shares most of its memory."""

    def __init__(self, schema: Schema, rules: HistoryRules, max_rows: int, *, threads: bool = True) -> None:
        """It starts empty. Go without `threads` where each core has a task already."""
        self._schema, self._rules, self._threads = schema, rules, threads
        self._roles = [role for role in ENTITIES if schema.has(role)]
        self._has_direction, self._has_status = events.has_direction(schema), events.has_status(schema)
        self._span = 2**62 // (2 * max_rows + 2)
        self._origin: float | None = None
        self._parties, self._pairs, self._twins = Numbering(), Numbering(), Numbering()
        self._timelines: dict[str, Timeline] = {}
        self._rows = _Rows({}, NONE, NONE, *np.empty((5, 0), bool))
        self._pair = self._reversed_at_once = NONE

    def changed(
        self, added: pl.DataFrame, removed: pl.DataFrame | None = None, counts: Mask | None = None
    ) -> Self:
        """Another history, with rows added and removed. Only added rows that `counts` marks are events."""
        new = copy(self)
        new._timelines = dict(self._timelines)
        tables = [added] if removed is None or removed.is_empty() else [added, removed]
        rows = [new._numbered(table, None if n else counts) for n, table in enumerate(tables)]
        new._rows, new._reversed_at_once = rows[0], NONE
        steps = [partial(new._change, *map(new._party_events, tables, rows))]
        steps += [partial(new._change_pairs, rows)] if len(self._roles) == len(ENTITIES) else []
        side_by_side(lambda step: step(), steps, added.height if self._threads else 0)
        if self._has_status:
            new._change_reversals(rows)
        return new

    def __getitem__(self, name: str) -> Timeline:
        return self._timelines.get(name, _NO_EVENTS)

    @property
    def _has_kinds(self) -> bool:
        return self._has_direction or self._has_status

    def _numbered(self, facts: pl.DataFrame, counts: Mask | None) -> _Rows:
        seconds = np.floor(facts[TIME].to_numpy())
        dated = ~np.isnan(seconds)
        room = self._span // _KINDS - 2 * WINDOWS["month"]
        if self._origin is None and dated.any():
            self._origin = seconds[dated].min() - min(room // 4, 2**40)
        seconds -= self._origin or 0
        seconds[~dated] = WINDOWS["month"]
        if len(seconds) and not WINDOWS["month"] <= seconds.min() <= seconds.max() < room:
            name = self._schema[Role.TIME]
            raise InputError(f"The times in '{name}' span too long a period. Check their unit.")
        ids = [facts[role.value] for role in self._roles]
        numbers = self._parties.of(np.concatenate([column.hash().to_numpy() for column in ids]))
        parties = dict(zip(self._roles, np.split(numbers, len(ids)), strict=True))
        for party, column in zip(parties.values(), ids, strict=True):
            party[~dated | column.is_null().to_numpy() if column.has_nulls() else ~dated] = _NOBODY
        cents = np.abs(facts[AMOUNT].to_numpy()) * CENTS
        cents[~(cents < 2**63)] = 0
        counts = dated if counts is None else dated & counts
        status = facts[STATUS].to_numpy() if self._has_status else np.int8(Status.SETTLED)
        incoming = facts[INCOMING].to_numpy()
        settled = counts & (status == Status.SETTLED)
        return _Rows(
            parties,
            seconds.astype(np.int64),
            np.rint(cents, out=cents).astype(np.int64),
            counts,
            paid=settled & ~incoming,
            received=settled & incoming,
            declined=counts & (status == Status.DECLINED) & ~incoming,
            reversal=counts & (status == Status.REVERSED),
        )

    def _party_events(self, facts: pl.DataFrame, rows: _Rows) -> Named:
        labels = (
            np.full(facts.height, -1) if facts[LABEL].count() == 0 else facts[LABEL].fill_null(-1).to_numpy()
        )
        known = self._label_times(facts, rows.time)
        for role, party in rows.parties.items():
            yield f"{role} paid", self._events(party, rows.time, rows.paid, rows.cents)
            yield f"{role} frauds", self._events(party, known, rows.counts & (labels == 1))
            yield f"{role} goods", self._events(party, known, rows.counts & (labels == 0))
            if self._has_status:
                yield f"{role} declined", self._events(party, rows.time, rows.declined)
        if self._has_kinds:
            yield "all", self._events(rows.parties[self._roles[0]], rows.time, rows.counts)
        if self._has_direction and Role.ACCOUNT in self._roles:
            account = rows.parties[Role.ACCOUNT]
            yield "account received", self._events(account, rows.time, rows.received, rows.cents)

    def _label_times(self, facts: pl.DataFrame, time: Ints) -> Ints:
        """The second from which each label may be used."""
        known = time + min(round(self._rules.label_delay_days * DAY), self._span)
        if self._schema.has(Role.LABEL_DATE) and facts[KNOWN].count():
            given = pl.col(KNOWN)
            if self._rules.whole_days:
                given = pl.when(end_of_day(given) > pl.col(TIME)).then(end_of_day(given))
            dates = facts.select(given.floor() - (self._origin or 0)).to_series().to_numpy()
            known = np.where(np.isnan(dates), known, np.clip(dates, time, self._span // 2)).astype(np.int64)
        return np.minimum(known, self._span - 1)

    def _change_pairs(self, tables: list[_Rows]) -> None:
        """A payment counts its sender for a week, or until that sender pays again. A blank never counts."""
        pairs = [self._pair_numbers(*(rows.parties[role] for role in ENTITIES)) for rows in tables]
        self._pair, before = pairs[0], self["pairs"]
        changes = [self._events(pair, r.time, r.paid) for pair, r in zip(pairs, tables, strict=True)]
        after = self._timelines["pairs"] = before.changed(*changes)
        payee_of = np.empty(self._pairs.count + 1, np.int64)
        for pair, rows in zip(pairs, tables, strict=True):
            payee_of[pair] = rows.parties[Role.COUNTERPARTY]

        if len(before):  # A change also moves the end of the pair's payment before it.
            ends = np.concatenate([change.stamps for change in changes])
            previous = before.nth(before.before(ends) - 1)
            starts = np.where(previous // self._span == ends // self._span, previous, ends)
            ranks = [timeline.between(starts, ends + 1) for timeline in (after, before)]
        else:
            ranks = [np.arange(len(after)), NONE]
        gone = []
        for timeline, places in zip((after, before), ranks, strict=True):
            pair, time = np.divmod(
                np.minimum(timeline.nth(places) + WINDOWS["week"], timeline.nth(places + 1)), self._span
            )
            gone.append([self._stamps(payee_of[pair], time)])
        for stamps, pair, rows in zip(gone, pairs, tables, strict=False):
            stamps.append(
                self._events(rows.parties[Role.COUNTERPARTY], rows.time, rows.paid & (pair < 0)).stamps
            )
        self._change(*(iter([("senders gone", Events(np.concatenate(stamps)))]) for stamps in gone))

    def _pair_numbers(self, payer: Ints, payee: Ints) -> Ints:
        numbers = self._pairs.of((payer * 2**31 + payee).view(np.uint64))
        numbers[(payer == _NOBODY) | (payee == _NOBODY)] = _NOBODY
        return numbers

    def _change_reversals(self, tables: list[_Rows]) -> None:
        """A reversal undoes the latest of its twins: the settled events with its parties and its amount."""
        traits = [np.stack([*rows.parties.values(), rows.cents]) for rows in tables]
        twins = [self._twins.of(_mixed(each)) for each in traits]
        changes, reversals = [], []
        for twin, rows in zip(twins, tables, strict=True):
            kind = rows.received * _RECEIVED + rows.reversal * _REVERSAL
            moves = rows.paid | rows.received | rows.reversal
            changes.append(self._events(twin, rows.time * _KINDS + kind, moves))
            reversals.append(self._events(twin, rows.time, rows.reversal))
        before, earlier_reversals = self["twins"], self["reversals"]
        after = self._timelines["twins"] = before.changed(*changes)
        self._timelines["reversals"] = earlier_reversals.changed(*reversals)

        numbers = np.concatenate(twins)
        touched = np.concatenate([rows.reversal for rows in tables])
        if len(earlier_reversals):
            starts = numbers * self._span
            touched |= earlier_reversals.before(starts + self._span) > earlier_reversals.before(starts)
        if not touched.any():
            return
        numbers, examples = np.unique(numbers[touched], return_index=True)
        described, starts = np.hstack(traits)[:, np.flatnonzero(touched)[examples]], numbers * self._span
        undone = [self._undone(t.nth(t.between(starts, starts + self._span))) for t in (after, before)]
        self._change(*(self._undone_events(*found, numbers, described) for found in undone))
        paid, reversed_at = undone[0]
        own = self._stamps(twins[0], tables[0].time * _KINDS)
        self._reversed_at_once = np.flatnonzero(np.isin(own, paid[reversed_at - paid < _KINDS]))

    def _undone(self, stamps: Ints) -> tuple[Ints, Ints]:
        """From twins in order, the stamps of each event reversed within a month, and of its reversal."""
        standing: list[int] = []
        found = []
        for stamp in stamps.tolist():
            if stamp % self._span % _KINDS != _REVERSAL:
                standing.append(stamp)
            elif standing and stamp - standing[-1] <= _KINDS * WINDOWS["month"]:
                found.append((standing.pop(), stamp))
        pairs = np.array(found, np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def _undone_events(self, settled: Ints, reversed_at: Ints, numbers: Ints, traits: Ints) -> Named:
        """An event is taken off a window's total from its reversal until it would have left the window."""
        *ids, cents = traits[:, numbers.searchsorted(settled // self._span)]
        time, kind = np.divmod(settled % self._span, _KINDS)
        undone_at = reversed_at % self._span // _KINDS
        sources = [
            (f"{role} paid", party, kind == _PAID) for role, party in zip(self._roles, ids, strict=True)
        ]
        if Role.ACCOUNT in self._roles:
            sources.append(("account received", ids[0], kind == _RECEIVED))
        for name, party, chosen in sources:
            yield f"{name} undone", self._events(party, undone_at, chosen, cents)
            for window, length in WINDOWS.items():
                over = np.maximum(undone_at, time + length)
                yield f"{name} undone, {window} over", self._events(party, over, chosen, cents)
        if len(ids) == len(ENTITIES):
            yield "pairs undone", self._events(self._pair_numbers(*ids), undone_at, kind == _PAID)

    def _change(self, added: Named, removed: Named | None = None) -> None:
        """Both name the same timelines in the same order."""
        for name, more in added:
            self._timelines[name] = self[name].changed(more, next(removed)[1] if removed else None)

    def _events(self, entity: Ints, time: Ints, chosen: Mask, cents: Ints | None = None) -> Events:
        chosen = chosen & (entity != _NOBODY)
        if chosen.all():
            return Events(self._stamps(entity, time), cents)
        return Events(self._stamps(entity[chosen], time[chosen]), None if cents is None else cents[chosen])

    def _stamps(self, entity: Ints, time: Ints) -> Ints:
        stamps = entity * self._span
        stamps += time
        return stamps


def side_by_side(work: Callable[[Any], Result], items: list[Any], rows: int) -> list[Result]:
    """NumPy sorts and searches without the interpreter's lock, so threads pay on many rows."""
    if rows < MANY_ROWS or len(items) == 1:
        return list(map(work, items))
    with ThreadPoolExecutor() as pool:
        return list(pool.map(work, items))


def _mixed(traits: Ints) -> NDArray[np.uint64]:
    return pl.DataFrame(traits, orient="col").hash_rows().to_numpy()
