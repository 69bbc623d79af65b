"""Whether the latest transactions look like the product's own earlier days, column by column.

Each measure is held against the range that it had on those days, so weekends and paydays are usual.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d

from trustguard.data.display import clipped, column_label, readable
from trustguard.data.schema import BALANCES, Column, Kind, Role, Schema
from trustguard.models.evaluation.metrics import Floats, share_interval

MIN_ROWS = 30
STANDARD_ERRORS = 4.0
AMOUNT_FACTOR, VOLUME_FACTOR, ALERT_FACTOR = 1.5, 1.5, 3.0
"""How far from the usual each must be, on top of what chance allows."""
BALANCE_FACTOR = 3.0
"""Balances wander, and one party's comes in many rows, so they must move further than amounts."""
MIN_ALERTS = 20
_SHARE_MARGIN, _WIDE_MARGIN = 0.25, 0.45
"""In Cohen's h, where 0.2 is a small difference between two shares and 0.5 a medium one."""
_MAX_CATEGORIES, _MAX_KINDS = 200, 30
_LOG_STEP, _REACH = 0.05, 300
"""Amounts are counted in bins 5% wide, so many on either side of the usual median."""
_MIN_EVIDENCE = 5.0
"""The log-likelihood by which a factor must fit better than no change."""
_UNCHECKED = (Role.IGNORED, Role.LABEL, Role.LABEL_DATE)
_MONEY = (Role.AMOUNT, *BALANCES)


@dataclass(frozen=True)
class Change:
    subject: str
    words: str
    size: float
    """How far it is beyond the usual range, where 1 is just enough to count."""


def column_changes(rows: pl.DataFrame, usual: pl.DataFrame, days: pl.Series, schema: Schema) -> list[Change]:
    """The largest first. Both tables are conformed rows, and `days` gives the day of each usual one."""
    if min(rows.height, usual.height) < MIN_ROWS:
        return []
    # Thin days are pooled, so that each has rows enough to measure.
    parts = max(1, min(days.n_unique(), usual.height // (4 * MIN_ROWS)))
    day = (days.rank("dense").to_numpy() - 1) * parts // days.n_unique()
    found = (
        max(_changes(column, rows, usual, day, schema), key=_rank, default=None)
        for column in schema.columns
        if column.role not in _UNCHECKED
    )
    return sorted((change for change in found if change and change.size >= 1), key=_rank, reverse=True)


def volume_change(count: int, usual: list[int], same_weekday: list[int]) -> Change | None:
    """The others are the counts in the same hours of earlier days."""
    if len(usual) < 3:
        return None
    typical = float(np.median(same_weekday if len(same_weekday) >= 3 else usual))
    low = typical if len(same_weekday) >= 3 else _range(np.array(usual, float))[0]
    least, most = low / VOLUME_FACTOR, max(usual) * VOLUME_FACTOR
    if least - 2 * math.sqrt(least) <= count <= most + STANDARD_ERRORS * math.sqrt(most):
        return None
    words = f"There are {count:,} transactions, where these hours usually have {typical:,.0f}."
    return Change("Volume", words, max(least / max(count, 1), count / most))


def is_cut_short(covered: float, earlier: list[float]) -> bool:
    """Whether a file spans less of the day's traffic than files that all spanned about the same."""
    regular = len(earlier) >= 2 and min(earlier) >= 0.8 * max(earlier)
    return regular and covered < 0.7 * min(earlier)


def alert_surge(alerts: int, count: int, usual_rates: list[float]) -> str | None:
    highest = _range(np.array(usual_rates))[1]
    if alerts < MIN_ALERTS or share_interval(alerts, count)[0] <= ALERT_FACTOR * highest:
        return None
    return f"There are {alerts:,} alerts, against a usual {np.median(usual_rates) * count:,.0f}."


def _rank(change: Change) -> float:
    return change.size


def _changes(
    column: Column, rows: pl.DataFrame, earlier: pl.DataFrame, day: np.ndarray, schema: Schema
) -> Iterator[Change]:
    label, seen, usual = column_label(column), rows[column.name], earlier[column.name]

    def share(ours: pl.Series, theirs: pl.Series, words: str, margin: float) -> Change:
        """A null is left out of the share."""
        size, now, then = _share_change(ours, theirs, day, margin)
        return Change(label, f"{label} {words} in {now:.0%} of rows, against a usual {then:.0%}.", size)

    blanks = share(seen.is_null(), usual.is_null(), "is blank", _WIDE_MARGIN)
    yield blanks
    if blanks.size >= 1 or min(seen.count(), usual.count()) < MIN_ROWS:
        return
    source = schema.joined.get(column.name)
    if column.role in _MONEY and (level := _level_change(column, rows, earlier, day, schema.name(Role.TYPE))):
        yield level
        if level.size >= 1:
            return
    if column.kind is Kind.CATEGORY and usual.n_unique() <= _MAX_CATEGORIES:
        seen, usual = seen.cast(pl.String), usual.cast(pl.String)
        new = ~seen.is_in(usual.drop_nulls().unique().implode())
        if new.any():
            # On an earlier day, a value was new if no other day had it.
            lone = pl.DataFrame({"value": usual, "day": day}).select(pl.n_unique("day").over("value") == 1)
            was_new = usual.is_not_null() & lone.to_series() & bool(day.max())
            example = clipped(seen.filter(new).mode().sort()[0], 30)
            yield (novel := share(new, was_new, f"has a new value, such as '{example}',", _SHARE_MARGIN))
            if novel.size >= 1:
                return
        for value in usual.drop_nulls().value_counts(sort=True, name="").to_series().head(12):
            margin = _WIDE_MARGIN if (seen == value).any() else _SHARE_MARGIN
            yield share(seen == value, usual == value, f"is '{clipped(readable(value), 30)}'", margin)
    elif column.kind is Kind.NUMBER and column.role is not Role.TIME and not (source and source[0].events):
        for edge in np.unique(np.quantile(usual.drop_nulls(), [0.02, 0.5, 0.98], method="lower")):
            shown = f"{edge:,.0f}" if abs(edge) >= 100 else f"{edge:.3g}"
            yield share(seen > edge, usual > edge, f"is over {shown}", 2 * _SHARE_MARGIN + 0.1)
            yield share(seen < edge, usual < edge, f"is under {shown}", 2 * _SHARE_MARGIN + 0.1)


def _share_change(
    seen: pl.Series, usual: pl.Series, day: np.ndarray, margin: float
) -> tuple[float, float, float]:
    """Its size, the share, and the usual share. On the arcsine scale, chance depends only on the count."""
    now, shares = (
        float(np.mean(seen.drop_nulls().to_numpy())),
        _by_day(usual.cast(pl.Float64).to_numpy(), day),
    )
    beyond = _beyond(2 * math.asin(math.sqrt(now)), 2 * np.arcsin(np.sqrt(shares)))
    return beyond / (margin + STANDARD_ERRORS / math.sqrt(seen.count())), now, float(np.median(shares))


def _level_change(
    column: Column, rows: pl.DataFrame, usual: pl.DataFrame, day: np.ndarray, kind: str | None
) -> Change | None:
    """The factor by which the usual amounts must be multiplied to look most like these.

    Each amount is held against those of its `kind`, so that a day with many salaries is no change.
    The whole shape of the amounts shows a doubling in far fewer rows than their mean does.
    """
    log = pl.col(column.name).cast(pl.Float64).abs().replace(0.0, None).log()
    group = pl.col(kind).cast(pl.String).fill_null("") if kind else pl.lit("")
    cells = {"bin": (log / _LOG_STEP).floor().cast(pl.Int64, strict=False), "group": group}
    seen = rows.select(**cells).drop_nulls()
    before = usual.select(**cells).with_columns(day=day).drop_nulls()
    groups = before["group"].value_counts().sort("count", "group", descending=True)["group"].head(_MAX_KINDS)
    number = pl.col("group").replace_strict(groups, range(len(groups)), default=None, return_dtype=pl.Int64)
    seen, before = (table.with_columns(number).drop_nulls() for table in (seen, before))
    if min(seen.height, before.height) < MIN_ROWS:
        return None
    both = pl.concat([seen.with_columns(day=-1), before], how="vertical_relaxed")
    shifts, fits = _fits(both.select(pl.col("day").rank("dense") - 1, "group", "bin"))
    shift, *earlier = shifts[fits.argmax(axis=1)]
    evidence = fits[0].max() - fits[0][shifts == 0].item()
    if evidence < _MIN_EVIDENCE or _beyond(shift, np.array(earlier)) < 2 * _LOG_STEP:
        return None
    label, ratio = column_label(column), math.exp(shift)
    words = f"{label} is {ratio:{',.0f' if ratio >= 10 else '.2g'}} times the usual."
    least = AMOUNT_FACTOR if column.role is Role.AMOUNT else BALANCE_FACTOR
    return Change(label, words, abs(shift) / math.log(least))


def _fits(amounts: pl.DataFrame) -> tuple[Floats, Floats]:
    """The logarithms of the factors that are tried, and each day's log-likelihood for each of them.

    Day 0 is the one in question. The others give each group's smoothed histogram.
    """
    day, group, place = amounts.to_numpy().T
    centre = int(np.median(place[day > 0]))
    counts = np.zeros((day.max() + 1, group.max() + 1, 2 * _REACH + 1))
    np.add.at(counts, (day, group, np.clip(place - centre, -_REACH, _REACH) + _REACH), 1)
    usual = counts[1:].sum(axis=0)
    # A broad copy, worth twenty rows, keeps one odd amount from deciding the matter.
    broad = 20 * gaussian_filter1d(usual, 20) / usual.sum(axis=1, keepdims=True)
    density = np.log1p((gaussian_filter1d(usual, 3) + broad) * 1e4)
    shifts = np.arange(-2 * _REACH, 2 * _REACH + 1, dtype=np.float64) * _LOG_STEP
    spectrum = np.fft.rfft(counts, len(shifts)) * np.fft.rfft(density[:, ::-1], len(shifts))
    return shifts, np.fft.irfft(spectrum.sum(axis=1), len(shifts))


def _by_day(values: Floats, day: np.ndarray) -> Floats:
    known = ~np.isnan(values)
    counts, sums = np.bincount(day[known]), np.bincount(day[known], values[known])
    return sums[counts > 0] / counts[counts > 0]


def _range(values: Floats) -> tuple[float, float]:
    """Of ten or more, without the lowest and the highest, since an earlier day may have been broken too."""
    ordered = np.sort(values)[1:-1] if len(values) >= 10 else np.sort(values)
    return float(ordered[0]), float(ordered[-1])


def _beyond(value: float, usual: Floats) -> float:
    low, high = _range(usual)
    return max(low - value, value - high, 0.0)
