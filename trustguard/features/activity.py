"""Each party's payments, credits, declines and known outcomes, as timelines that take a change cheaply."""

from copy import copy
from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np
import polars as pl

from trustguard.data import events
from trustguard.data.facts import CELL, quick_hashes
from trustguard.data.schema import Role, Schema
from trustguard.features.event_index import (
    KINDS,
    NOBODY,
    EventIndex,
    Mask,
    Named,
    TimedRows,
    mixed,
    side_by_side,
)
from trustguard.features.history import PARTIES, WINDOWS, HistoryRules
from trustguard.features.places import is_on_the_globe
from trustguard.features.timeline import NONE, Events, Ints, Numbering

STEPS_IN_A_DEGREE = 10_000
_PAID, _RECEIVED, _REVERSAL = 0, 1, 2


@dataclass(frozen=True)
class _Rows(TimedRows):
    parties: dict[Role, Ints]


class Activity(EventIndex):
    def __init__(self, schema: Schema, rules: HistoryRules, max_rows: int, *, threads: bool = True) -> None:
        super().__init__(schema, rules, 2**62 // (2 * max_rows + 2), threads=threads)
        self._roles = [role for role in PARTIES if schema.has(role)]
        self._has_direction = events.has_direction(schema)
        self._parties, self._pairs, self._twins = Numbering(), Numbering(), Numbering()
        self._rows = _Rows(NONE, NONE, *np.empty((6, 0), bool), parties={})  # type: ignore[misc]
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
        steps += [partial(new._change_pairs, rows)] if len(self._roles) == len(PARTIES) else []
        side_by_side(lambda step: step(), steps, added.height if self._threads else 0)
        if self._has_status:
            new._change_reversals(rows)
        return new

    @property
    def _has_kinds(self) -> bool:
        return self._has_direction or self._has_status

    def _numbered(self, facts: pl.DataFrame, counts: Mask | None) -> _Rows:
        rows = self._timed(facts, counts)
        ids = [facts[role.value] for role in self._roles]
        numbers = self._parties.of(np.concatenate([quick_hashes(column) for column in ids]))
        parties = dict(zip(self._roles, numbers.reshape(len(ids), facts.height), strict=True))
        for party, column in zip(parties.values(), ids, strict=True):
            party[~rows.dated | column.is_null().to_numpy() if column.has_nulls() else ~rows.dated] = NOBODY
        return _Rows(**vars(rows), parties=parties)

    def _party_events(self, facts: pl.DataFrame, rows: _Rows) -> Named:
        labels, known = self._labels(facts, rows.time)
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
        if self._rules.places:
            place = [facts[CELL + name].to_numpy() for name in self._rules.places]
            placed = rows.paid & is_on_the_globe(*place)
            for name, degrees in zip(("latitudes", "longitudes"), place, strict=True):
                steps = np.rint(np.where(placed, degrees, 0) * STEPS_IN_A_DEGREE).astype(np.int64)
                yield name, self._events(rows.parties[Role.ACCOUNT], rows.time, placed, steps)

    def _change_pairs(self, tables: list[_Rows]) -> None:
        """A payment counts its sender for a week, or until that sender pays again. A blank never counts."""
        pairs = [self._pair_numbers(*(rows.parties[role] for role in PARTIES)) for rows in tables]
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
        numbers[(payer == NOBODY) | (payee == NOBODY)] = NOBODY
        return numbers

    def _change_reversals(self, tables: list[_Rows]) -> None:
        """A reversal undoes the latest of its twins: the settled events with its parties and its amount."""
        traits = [np.stack([*rows.parties.values(), rows.cents]) for rows in tables]
        twins = [self._twins.of(reduce(mixed, each.view(np.uint64))) for each in traits]
        changes, reversals = [], []
        for twin, rows in zip(twins, tables, strict=True):
            kind = rows.received * _RECEIVED + rows.reversal * _REVERSAL
            moves = rows.paid | rows.received | rows.reversal
            changes.append(self._events(twin, rows.time * KINDS + kind, moves))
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
        own = self._stamps(twins[0], tables[0].time * KINDS)
        self._reversed_at_once = np.flatnonzero(np.isin(own, paid[reversed_at - paid < KINDS]))

    def _undone(self, stamps: Ints) -> tuple[Ints, Ints]:
        """From twins in order, the stamps of each event reversed within a month, and of its reversal."""
        standing: list[int] = []
        found = []
        for stamp in stamps.tolist():
            if stamp % self._span % KINDS != _REVERSAL:
                standing.append(stamp)
            elif standing and stamp - standing[-1] <= KINDS * WINDOWS["month"]:
                found.append((standing.pop(), stamp))
        pairs = np.array(found, np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def _undone_events(self, settled: Ints, reversed_at: Ints, numbers: Ints, traits: Ints) -> Named:
        """An event is taken off a window's total from its reversal until it would have left the window."""
        *ids, cents = traits[:, numbers.searchsorted(settled // self._span)]
        time, kind = np.divmod(settled % self._span, KINDS)
        undone_at = reversed_at % self._span // KINDS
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
        if len(ids) == len(PARTIES):
            yield "pairs undone", self._events(self._pair_numbers(*ids), undone_at, kind == _PAID)

    def _events(self, entity: Ints, time: Ints, chosen: Mask, cents: Ints | None = None) -> Events:
        chosen = chosen & (entity != NOBODY)
        if chosen.all():
            return Events(self._stamps(entity, time), cents)
        return Events(self._stamps(entity[chosen], time[chosen]), None if cents is None else cents[chosen])
