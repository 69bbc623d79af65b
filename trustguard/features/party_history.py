"""What each account and counterparty had done strictly before a transaction.

Every column is a count, a total or the latest event of one timeline. So one index serves a file of millions
and a single payment alike.
"""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import Role
from trustguard.features.activity import STEPS_IN_A_DEGREE, Activity
from trustguard.features.event_index import CENTS, frame_of, ratio, side_by_side
from trustguard.features.history import DECLINE_WINDOWS, LABEL_WINDOWS, LIMIT_COLUMNS, PREFIX, WINDOWS
from trustguard.features.timeline import Ints

_ASKED_AT_ONCE = 100_000

Columns = Iterator[tuple[str, NDArray[np.number]]]


class PartyHistory(Activity):
    """It answers for the rows that were added last, by their positions."""

    def columns(
        self, rows: Ints, only: Role | None = None, wanted: Collection[str] | None = None
    ) -> pl.DataFrame:
        """The history of `rows`, or `only` one party's side of it; null where party or time is blank.

        Columns that are not among the `wanted` may be left out.
        """
        sides = side_by_side(partial(self._side, rows, wanted), [only] if only else self._roles, len(rows))
        found = {PREFIX + name: values for side in sides for name, values in side.items()}
        return frame_of(found)

    def limits(self, own: int, names: Collection[str]) -> Iterator[pl.Series]:
        """These LIMIT_COLUMNS for the first `own` rows.

        A model sees only strictly earlier payments. A limit also counts those of the same moment that came
        first, or payments that share an hour or a date would pass it unseen. The other rows came first.
        """
        rows = self._rows
        paid = rows.paid[:own].copy()
        paid[self._reversed_at_once[self._reversed_at_once < own]] = False
        for name in names:
            role, measure, window = LIMIT_COLUMNS[name]
            stamps = self._stamps(rows.parties[role][:own], rows.time[:own])
            order = np.argsort(stamps, kind="stable")
            now, values = stamps[order], (paid if measure == "count" else paid * rows.cents[:own])[order]
            running = np.append(0, values.cumsum())
            not_yet = running[now.searchsorted(now, "right")] - running[:-1]
            count, cents = self._window(f"{role} paid", now + 1, window)
            found = np.empty(own)
            found[order] = count - not_yet if measure == "count" else (cents - not_yet) / CENTS
            yield pl.Series(name, np.where(stamps < 0, np.nan, found), nan_to_null=True)

    def _side(
        self, rows: Ints, wanted: Collection[str] | None, role: Role
    ) -> dict[str, NDArray[np.floating]]:
        in_full = wanted is None or any(name.startswith(f"{PREFIX}{role}_") for name in wanted)
        stamps = self._stamps(self._rows.parties[role][rows], self._rows.time[rows])
        # Asking in order, a part at a time, keeps the searches and their results in the processor's cache.
        order = np.argsort(stamps)
        order = order[stamps[order] >= 0]
        found: dict[str, NDArray[np.floating]] = {}
        for start in range(0, len(order) or 1, _ASKED_AT_ONCE):
            asked = order[start : start + _ASKED_AT_ONCE]
            for name, values in self._entity_columns(role, stamps[asked], rows[asked], in_full):
                if not start:
                    # Totals are quoted and held against limits, and 32 bits would lose their cents.
                    is_total = "_amount_" in name or "_received_" in name
                    found[name] = np.full(len(rows), np.nan, np.float64 if is_total else np.float32)
                found[name][asked] = values
        if "rows" in found:
            found["rows"] = np.nan_to_num(found["rows"])
        return found

    def _entity_columns(self, role: Role, now: Ints, rows: Ints, in_full: bool) -> Columns:
        paid, beginning = f"{role} paid", now - now % self._span
        end = self[paid].totals_before(now)
        count, cents = self._ever(paid, now, end)
        if role is self._roles[0]:
            every = self["all"].before(now) - self["all"].before(beginning) if self._has_kinds else count
            yield "rows", every
        if role is Role.ACCOUNT and self._rules.entities:
            yield "account_count", count
        yield f"{role}_usual_amount", ratio(cents / CENTS, count)
        if in_full:
            yield from self._recent_columns(role, now, end)
        if role is Role.ACCOUNT:
            yield from self._account_columns(now, rows)
            yield from self._place_columns(now) if self._rules.places else ()
        elif Role.ACCOUNT in self._roles:
            yield "senders_week", end[0] - self["senders gone"].before(now)

    def _recent_columns(self, role: Role, now: Ints, end: Ints) -> Columns:
        yield f"{role}_idle", self._since_last(f"{role} paid", now, end[0])
        for window in WINDOWS:
            count, cents = self._window(f"{role} paid", now, window, end)
            yield f"{role}_count_{window}", count
            yield f"{role}_amount_{window}", cents / CENTS
        yield from self._label_columns(role, now)
        for window in DECLINE_WINDOWS[role] if self._has_status else ():
            declined = self[f"{role} declined"]
            yield f"{role}_declines_{window}", declined.before(now) - declined.before(now - WINDOWS[window])

    def _account_columns(self, now: Ints, rows: Ints) -> Columns:
        receipts, credited = self._window("account received", now, "day")
        paid_by_others = (
            self._window("counterparty paid", now, "day")[1] if self._rules.accounts_receive else 0
        )
        # A table may show both legs of a transfer, so adding the two would count it twice.
        inflow = np.maximum(credited, paid_by_others) / CENTS
        if self._rules.accounts_receive:
            yield "inflow_day", inflow
        if self._has_direction:
            yield "account_received_day", inflow
            yield "account_receipts_day", receipts
        if Role.COUNTERPARTY in self._roles:
            stamps = self._stamps(self._pair[rows], self._rows.time[rows])
            paid, undone = self["pairs"], self["pairs undone"]
            beginning = stamps - stamps % self._span
            earlier = paid.before(stamps) - paid.before(beginning)
            earlier -= undone.before(stamps) - undone.before(beginning) if len(undone) else 0
            yield "new_payee", np.where(stamps < 0, np.nan, earlier == 0)

    def _place_columns(self, now: Ints) -> Columns:
        """Degrees are added up as cents are. Payments of one second count as made at their middle."""
        since = self._since_last("latitudes", now, self["latitudes"].before(now))
        yield "since_last_place", since
        starts = {"last": now - np.nan_to_num(since).astype(np.int64), "usual": now - now % self._span}
        for axis in ("latitude", "longitude"):
            timeline = self[f"{axis}s"]
            end = timeline.totals_before(now)
            for which, start in starts.items():
                count, steps = end - timeline.totals_before(start)
                yield f"{which}_{axis}", ratio(steps / STEPS_IN_A_DEGREE, count)

    def _label_columns(self, role: Role, now: Ints) -> Columns:
        frauds, goods = self[f"{role} frauds"], self[f"{role} goods"]
        fraud_end, good_end = frauds.before(now), goods.before(now)
        yield f"{role}_since_fraud", self._since_last(f"{role} frauds", now, fraud_end)
        since_good = self._since_last(f"{role} goods", now, good_end)
        yield f"{role}_since_good", since_good
        last_good = now - np.where(np.isnan(since_good), now % self._span, since_good).astype(np.int64)
        yield f"{role}_fraud_streak", fraud_end - frauds.before(last_good)
        for window in LABEL_WINDOWS:
            fraud_count = fraud_end - frauds.before(now - WINDOWS[window])
            good_count = good_end - goods.before(now - WINDOWS[window])
            yield f"{role}_fraud_rate_{window}", ratio(fraud_count, fraud_count + good_count)

    def _ever(self, name: str, now: Ints, end: Ints) -> Ints:
        """The count and cents of an entity's events before `now`, without those that were reversed."""
        beginning, undone = now - now % self._span, self[f"{name} undone"]
        totals = end - self[name].totals_before(beginning)
        return totals - undone.totals_before(now) + undone.totals_before(beginning) if len(undone) else totals

    def _window(self, name: str, now: Ints, window: str, end: Ints | None = None) -> Ints:
        """The same for the last `window`."""
        timeline, undone = self[name], self[f"{name} undone"]
        totals = timeline.totals_before(now) if end is None else end
        totals = totals - timeline.totals_before(now - WINDOWS[window])
        if len(undone):
            totals -= undone.totals_before(now) - self[f"{name} undone, {window} over"].totals_before(now)
        return totals
