"""Which times are implausible: a row dated 2062 or 1900, or a step with a digit too many.

A whole file that is some years ahead of today or of the training data, or long ago, is normal.
"""

import time

import numpy as np
import polars as pl

from trustguard.data.schema import Schema

_DAY = 86_400
_YEAR = 365.25 * _DAY
_DATE_MARGIN, _STEP_MARGIN = 10 * _YEAR, 6 * _YEAR
_EARLIEST_DATE = 2.0 * _DAY
"""Programs write a missing date as 1 January 1970, in some zone, or as an earlier day."""
_MIN_ROWS = 20
_STRAY_SHARE = 0.01
_STEP_GAP, _DATE_GAP = 90 * _DAY, 300 * _DAY
_SPANS_IN_A_GAP, _SPANS_AHEAD = 3, 10


def implausible_times(times: pl.Series, schema: Schema) -> pl.Series | None:
    """Which cells of a conformed time column cannot be right. None if all can."""
    dated = times.dtype == pl.Datetime
    ticks, seconds = (times.to_physical(), 1e-6) if dated else (times, schema.seconds_per_tick)
    if not (ticks.dtype.is_numeric() and ticks.count()):
        return None
    first, last = float(ticks.min()), float(ticks.max())  # type: ignore[arg-type]
    if dated:
        low, high = (end / seconds for end in _date_limits(schema))
        usual = max([time.time() + _DAY, *(schema.time_span or ())]) / seconds
    else:
        low, high = _step_limits(schema)
        usual = schema.time_span[1] if schema.time_span else first
    if last > usual:
        gap = (_DATE_GAP if dated else _STEP_GAP) / seconds
        high = min(
            high, max(usual, _last_before_gap(ticks, last - first, gap, 0 if dated else _SPANS_IN_A_GAP))
        )
    return _outside(ticks, low, high) if first < low or last > high else None


def span_of(times: pl.Series, schema: Schema) -> tuple[float, float] | None:
    """What to keep as `Schema.time_span`, from a sample of the conformed time column."""
    if not times.count():
        return None
    if times.dtype == pl.Datetime:
        seconds = times.drop_nulls().dt.epoch("s").to_numpy()
        low, high = _date_limits(schema)
        if low <= np.median(seconds) <= high and np.median(seconds) > _YEAR:
            return None
        return float(np.quantile(seconds, 0.05)), float(np.quantile(seconds, 0.95))
    values = times.drop_nulls().to_numpy()
    gap = _STEP_GAP / schema.seconds_per_tick
    last = _last_before_gap(times, float(np.ptp(values)), gap, _SPANS_IN_A_GAP)
    return float(values.min()), float(min(values.max(), last))


def _date_limits(schema: Schema) -> tuple[float, float]:
    low, high = _EARLIEST_DATE, time.time()
    if schema.dated and schema.time_span:
        first, last = schema.time_span
        low, high = min(low, first - _DATE_MARGIN), max(high, last)
    return low, high + _DATE_MARGIN


def _step_limits(schema: Schema) -> tuple[float, float]:
    if schema.time_span is None:
        return -np.inf, np.inf
    first, last = schema.time_span
    margin = max(_STEP_MARGIN / schema.seconds_per_tick, _SPANS_AHEAD * (last - first))
    return min(first, 0) - margin, last + margin


def _last_before_gap(ticks: pl.Series, extent: float, gap: float, spans: int) -> float:
    """The end of the traffic, where a few rows lie far beyond it. Otherwise infinity."""
    if extent <= gap or ticks.count() < _MIN_ROWS:
        return np.inf
    strays = max(3, int(_STRAY_SHARE * ticks.count()))
    tail = ticks.drop_nulls().top_k(strays + 1).sort().to_numpy()
    breaks = np.flatnonzero(np.diff(tail) > max(gap, spans * (tail[0] - ticks.min())))
    return tail[breaks[0]].item() if len(breaks) else np.inf


def _outside(ticks: pl.Series, low: float, high: float) -> pl.Series:
    numbers = ticks.cast(pl.Float64)
    return ((numbers < low) | (numbers > high)).fill_null(False)
