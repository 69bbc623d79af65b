"""Which dates besides the payment's own are inputs, such as when the account was opened."""

from dataclasses import replace

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.errors import InputError

_JUDGED_ROWS = 5_000
_HOUR, _DAY = 3600, 86_400
_STRAY_SHARE = 0.002
_LATER = "It is often later than the payment, so it would not be known in time."


def with_other_dates(schema: Schema, frame: pl.DataFrame, names: list[str]) -> Schema:
    """Each of these date columns becomes an input if it lies before the payment, by a time that varies."""
    for column in [column for column in schema.columns if column.name in names and schema.dated]:
        as_input = Column(column.name, Role.INPUT, Kind.DATETIME)
        filled = frame.filter(pl.col(column.name).is_not_null())
        gaps = _gaps(filled.gather_every(filled.height // _JUDGED_ROWS + 1), schema, as_input)
        if gaps is None or _is_a_second_clock(gaps):
            continue
        if (gaps < 0).mean() > _STRAY_SHARE:
            schema = schema.with_column(replace(column, reason=_LATER))
        elif filled.height <= _JUDGED_ROWS or _gaps(filled, schema, as_input) is not None:
            schema = schema.with_column(as_input)
    return schema


def _gaps(frame: pl.DataFrame, schema: Schema, date: Column) -> np.ndarray | None:
    """Seconds from the date to the payment. None if a cell is no date, which would stop training."""
    clock = [column for column in schema.columns if column.role in (Role.TIME, Role.TIME_OF_DAY)]
    narrow = replace(schema, columns=(*clock, date))
    try:
        rows = conform(
            frame[[column.name for column in narrow.columns]], narrow, required=[date.name]
        ).strict()
    except InputError:
        return None
    gaps = rows.select(narrow.seconds() - pl.col(date.name).dt.epoch("s")).to_series().drop_nulls()
    return gaps.to_numpy() if len(gaps) else None


def _is_a_second_clock(gaps: np.ndarray) -> bool:
    """The same moment in another zone or calendar, or the day on which the payment was booked."""
    low, high = np.quantile(gaps, [0.05, 0.95])
    few_offsets = len(np.unique(gaps // 60)) <= min(6, len(gaps) / 4)
    return bool(few_offsets or high - low < 2 * _HOUR or (-4 * _DAY < low < _HOUR * 12 and high < _DAY))
