"""The latest file and the latest day, each held against the product's earlier traffic."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from trustguard.data.facts import TIME
from trustguard.desk import feed_checks
from trustguard.desk.feed_checks import MIN_ROWS, Change
from trustguard.desk.results import ALERT, DAY_NUMBER, WEIGHT, Outcomes, day_number
from trustguard.features.history import DAY, HOUR
from trustguard.ledger.records import KEY, REVISION, UPLOAD, moment_of, rows_of
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.ledger.store import reading_files
from trustguard.ledger.uploads import Upload
from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.alert_rate import excess_alerts

USUAL_DAYS, RECENT_DAYS = 35, 7
"""The recent days are not taken as usual, so that a fault does not become its own standard overnight."""
MAX_ROWS, MAX_USUAL_ROWS = 5_000, 60_000
MAX_UNREADABLE = 0.05
_SLOT = 600
_SLOTS_A_DAY = DAY // _SLOT


@dataclass(frozen=True)
class Reading:
    """What stands out in some transactions."""

    rows: int
    compared: bool
    """False if they are too few, or nothing came before them."""
    changes: tuple[Change, ...] = ()
    surge: str | None = None
    """Says so if they raised far more alerts than is usual."""


@dataclass(frozen=True, eq=False)
class LatestTraffic:
    history: Snapshot
    bundle: Bundle
    outcomes: Outcomes

    @reading_files()
    def of_day(self) -> Reading | None:
        """The 24 hours up to the latest transaction."""
        latest = self.history.latest_time
        return None if latest is None else self._read(pl.col(TIME).is_between(latest - DAY, latest, "right"))

    @reading_files()
    def of_file(self, upload: Upload, earlier: list[Upload]) -> Reading:
        entries = [
            part.records.filter(pl.col(UPLOAD) == upload.id).select(KEY) for part in self.history.parts
        ]
        keys = pl.concat([pl.LazyFrame(schema={KEY: pl.Int64}), *entries]).collect()[KEY]
        reading = self._read(pl.col(KEY).is_in(keys.implode()))
        found = [self._unreadable(upload, earlier), self._cut_short(upload, earlier), *reading.changes]
        changes = tuple(change for change in found if change)
        return Reading(reading.rows, reading.compared or bool(changes), changes, reading.surge)

    def _read(self, chosen: pl.Expr) -> Reading:
        history = self.history
        facts = history.scan().filter(chosen).select(KEY, TIME, REVISION).collect()
        if facts.height < MIN_ROWS:
            return Reading(facts.height, compared=False)
        timed = facts[TIME].drop_nulls().to_numpy()
        volume, first_day = None, None
        if len(timed):
            # A few mistyped dates do not stretch the period.
            first, last = np.quantile(timed, [0.005, 0.995], method="nearest")
            first_day, usual = int(first // DAY), self._usual_records(first, last, chosen)
            days, volume = usual.select(day_number()).to_series(), self._volume(first, last)
        else:
            earlier = pl.col(REVISION) < facts[REVISION].min()
            usual = self._sample(earlier, history.count(STANDING & earlier), MAX_USUAL_ROWS).sort(
                REVISION, KEY
            )
            days = pl.Series(np.arange(usual.height) * 20 // max(usual.height, 1))
        rows = self._sample(chosen, facts.height, MAX_ROWS)
        schema = history.schema
        changes = feed_checks.column_changes(rows_of(rows, schema), rows_of(usual, schema), days, schema)
        found = tuple(change for change in (*changes, volume) if change)
        return Reading(facts.height, usual.height >= MIN_ROWS, found, self._surge(facts[KEY], first_day))

    @cached_property
    def _slots(self) -> pl.DataFrame:
        """The number of transactions in each ten minutes that had any."""
        slot = (pl.col(TIME) // _SLOT).cast(pl.Int64).alias("slot")
        return self.history.scan().group_by(slot).len().drop_nulls().sort("slot").collect(engine="streaming")

    def _usual_days(self, before: float) -> list[int]:
        """The latest days with traffic. What the model learnt from is usual, however recent."""
        days = (self._slots["slot"] // _SLOTS_A_DAY).unique().sort()
        days = days.filter(days < before // DAY)
        learnt = (self.bundle.card.refit or self.bundle.card).seen_until or -np.inf
        older = days.filter((days < before // DAY - RECENT_DAYS) | (days < learnt // DAY))
        return (
            older.tail(USUAL_DAYS) if len(older) >= 2 * RECENT_DAYS else days.head(2 * RECENT_DAYS)
        ).to_list()

    def _usual_records(self, first: float, last: float, chosen: pl.Expr) -> pl.DataFrame:
        """From the same hours of the usual days."""
        days = self._usual_days(first)
        span = max(last - first, 2 * HOUR)
        same_hours = (pl.col(TIME) - (first + last - span) / 2) % DAY <= span
        slots = self._slots.with_columns((pl.col("slot") * _SLOT).alias(TIME))
        period = pl.col(TIME).is_between(
            min(days, default=0) * DAY, (max(days, default=-1) + 1) * DAY, "left"
        )
        return self._sample(
            period & same_hours & ~chosen, int(slots.filter(period, same_hours)["len"].sum()), MAX_USUAL_ROWS
        )

    def _sample(self, where: pl.Expr, count: float, most: int) -> pl.DataFrame:
        """Keys run in steps of one, so every so many is an even sample, and the same each time."""
        return self.history.records(STANDING & where & (pl.col(KEY) % (int(count) // most + 1) == 0))

    def _volume(self, first: float, last: float) -> Change | None:
        """Of all the traffic in these hours, whichever way it came."""
        slots, totals = self._slots["slot"].to_numpy(), np.append(0, self._slots["len"].cum_sum())

        def count(days_back: int) -> int:
            start, end = (edge // _SLOT - days_back * _SLOTS_A_DAY for edge in (first, last))
            return int(totals[slots.searchsorted(end, "right")] - totals[slots.searchsorted(start)])

        if last - first < 2 * HOUR:
            return None
        shifts = [int(first // DAY) - day for day in self._usual_days(first)]
        usual = {back: count(back) for back in shifts if back * DAY > last - first and count(back)}
        return feed_checks.volume_change(
            count(0), list(usual.values()), [number for back, number in usual.items() if back % 7 == 0]
        )

    def _surge(self, keys: pl.Series, first_day: int | None) -> str | None:
        """Against earlier live days or, until there are three, against the model's card."""
        rows = self.outcomes.rows
        raised = rows.filter(ALERT, pl.col(KEY).is_in(keys.implode()))
        earlier = rows.filter(pl.col(DAY_NUMBER) < first_day if first_day is not None else False).group_by(
            DAY_NUMBER
        )
        daily = (
            earlier.agg(pl.sum(ALERT, WEIGHT))
            .filter(pl.col(WEIGHT) >= MIN_ROWS)
            .sort(DAY_NUMBER)
            .tail(USUAL_DAYS)
        )
        if daily.height >= 3:
            return feed_checks.alert_surge(raised.height, len(keys), (daily[ALERT] / daily[WEIGHT]).to_list())
        return excess_alerts(self.bundle, int(raised["by_model"].sum()), len(keys))

    def _unreadable(self, upload: Upload, earlier: list[Upload]) -> Change | None:
        share, *before = (each.counts.get("unreadable", 0) / max(each.rows, 1) for each in (upload, *earlier))
        if share <= MAX_UNREADABLE + (np.median(before) if before else 0):
            return None
        words = f"{upload.counts['unreadable']:,} of its {upload.rows:,} rows could not be read."
        return Change("Unreadable rows", words, share / MAX_UNREADABLE)

    def _cut_short(self, upload: Upload, earlier: list[Upload]) -> Change | None:
        def is_new(each: Upload) -> bool:
            return 2 * each.counts.get("added", 0) > each.rows

        ids = [each.id for each in (upload, *earlier) if is_new(each)]
        if self._slots.is_empty() or not is_new(upload):
            return None
        ends = pl.col(TIME).quantile(0.005).alias("first"), pl.col(TIME).quantile(0.995).alias("last")
        found = self.history.scan().filter(pl.col(UPLOAD).is_in(ids)).group_by(UPLOAD).agg(ends).collect()
        spans = {number: (first, last) for number, first, last in found.drop_nulls().rows()}
        by_slot = np.bincount(self._slots["slot"] % _SLOTS_A_DAY, self._slots["len"], _SLOTS_A_DAY).cumsum()

        def traffic_until(seconds: float) -> float:
            """In days of usual traffic, so that a quiet night counts for little."""
            return seconds // DAY + by_slot[int(seconds % DAY // _SLOT)] / by_slot[-1]

        covered = {
            number: traffic_until(last) - traffic_until(first) for number, (first, last) in spans.items()
        }
        own = covered.pop(upload.id, None)
        if own is None or not feed_checks.is_cut_short(own, list(covered.values())):
            return None
        first, last = (moment_of(at, self.history.schema) for at in spans[upload.id])
        share = own / float(np.median(list(covered.values())))
        words = f"It runs from about {first} to {last}, which is {share:.0%} of what a file usually covers."
        return Change("Period", words, 1 / max(share, 0.01))
