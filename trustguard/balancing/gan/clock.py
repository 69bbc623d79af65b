"""Times and dates as numbers worth learning: the time of day, and each other date's distance from it."""

import numpy as np
import polars as pl

from trustguard.balancing.gan.marginals import Floats, rounded, step_of
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.features.history import DAY


class Clock:
    """A made-up fraud takes the date of a real one, because the date itself is not worth learning."""

    def __init__(self, frauds: pl.DataFrame, schema: Schema) -> None:
        self._schema, self.column = schema, schema.column(Role.TIME)
        self.seconds = np.zeros(frauds.height)
        if self.column:
            self.seconds = frauds.select(schema.seconds()).to_series().to_numpy()
            self._step = step_of(self.seconds / schema.seconds_per_tick)
        dates = [c.name for c in schema.columns if c.kind is Kind.DATETIME and c.name in frauds.columns]
        self._seconds_of = {name: frauds[name].dt.epoch("us").to_numpy() / 1e6 for name in dates}

    def times(self, seconds: Floats) -> pl.Series:
        """The time column that holds these moments."""
        assert self.column
        if self._schema.dated:
            return _dates(self.column.name, seconds)
        ticks = rounded(seconds / self._schema.seconds_per_tick, self._step)
        return pl.Series(self.column.name, ticks, nan_to_null=True)

    def distances(self, column: Column) -> Floats:
        """A birth date becomes an age, so that a made-up customer is of a likely age, yet nobody real."""
        return self._origins(column, self.seconds) - self._seconds_of[column.name]

    def dates(self, column: Column, seconds: Floats, distances: Floats) -> pl.Series:
        return _dates(column.name, self._origins(column, seconds) - distances)

    def _origins(self, column: Column, seconds: Floats) -> Floats:
        if not self._schema.dated:
            return np.zeros(len(seconds))
        whole_days = not np.nan_to_num(self._seconds_of[column.name] % DAY).any()
        return seconds - seconds % DAY if whole_days else seconds


def _dates(name: str, seconds: Floats) -> pl.Series:
    return pl.Series(name, np.rint(seconds * 1e6), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
