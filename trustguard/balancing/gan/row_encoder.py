"""Encodes transactions of any schema as numbers for the GAN, and decodes its output to valid transactions."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from trustguard.balancing.gan.formulas import formulas_in
from trustguard.balancing.gan.marginals import Floats, Marginal, rounded, step_of
from trustguard.balancing.gan.settlement import Cells, Settlement
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.errors import InputError
from trustguard.features.copies import first_copies, telling_columns
from trustguard.features.history import DAY
from trustguard.features.row_features import INPUT_ROLES, MONEY_ROLES
from trustguard.features.timeline import Ints

_LEARNT_ROLES = (*INPUT_ROLES, Role.DIRECTION, Role.STATUS, Role.TIME, Role.BIRTH_DATE, Role.LABEL_DATE)
_MAX_TYPES_IN_PATTERNS = 40
_COMBINATIONS_FOR_A_ROW = 20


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


def learnt_part(schema: Schema) -> Schema:
    """The columns that a generator learns. It never sees identifiers."""
    columns = tuple(column for column in schema.columns if column.role in _LEARNT_ROLES)
    if all(column.role in (Role.TIME, Role.STATUS, Role.CURRENCY) for column in columns):
        raise InputError("No column is left for a GAN to learn. Add inputs such as the amount or the type.")
    return replace(schema, columns=columns)


def distinct_frauds(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The frauds among conformed rows, each once, in the columns that a generator learns."""
    if not schema.has(Role.LABEL):
        raise InputError(
            "No label column was found, so there are no frauds to learn from. "
            "Name the column that says which rows are fraud (--label on the command line)."
        )
    names = [column.name for column in learnt_part(schema).columns]
    frauds = rows.filter(pl.col(schema[Role.LABEL]) == 1)
    if (firsts := first_copies(frauds.select(telling_columns(rows, schema)))) is not None:
        frauds = frauds[np.unique(firsts)]
    frauds = frauds.select(names).cast({pl.Categorical: pl.String})
    return frauds.unique(maintain_order=True) if _rows_are_unique(frauds) else frauds


def _rows_are_unique(rows: pl.DataFrame) -> bool:
    """False for a table of only a few categories, where two equal rows can be different payments."""
    combinations = math.prod(cells.n_unique() for cells in rows)
    return combinations > _COMBINATIONS_FOR_A_ROW * rows.height or 2 * rows.n_unique() >= rows.height


class RowEncoder:
    """A row is a pattern (type, direction, status and each money cell's rule) and some free numbers.

    `numbers` and `patterns` hold the real frauds in this form; a number that a row has no use for is NaN.
    """

    def __init__(self, frauds: pl.DataFrame, schema: Schema, *, time_of_day: bool) -> None:
        """Without `time_of_day`, a made-up fraud takes the hour of a real one."""
        self.frauds, self.schema = frauds, learnt_part(schema)
        self._clock = Clock(frauds, self.schema)
        self._formulas = formulas_in(frauds, self.schema)
        computed = {formula.name for formula in self._formulas}
        self._columns = [c for c in self.schema.columns if c.role is not Role.TIME and c.name not in computed]
        self._categories = {c.name: self._ordered(c) for c in self._columns if c.kind is Kind.CATEGORY}
        cells = {column.name: self._numbers(column) for column in self._columns}
        self._settlement = Settlement(cells, self.schema)
        rules, numbers = self._settlement.split(cells)
        for name in map(self.schema.name, (Role.TYPE, Role.DIRECTION, Role.STATUS)):
            if name and name in self._categories and len(self._categories[name]) <= _MAX_TYPES_IN_PATTERNS:
                rules[name] = frauds[name]
        self._columns = [column for column in self._columns if column.name not in rules]
        for column in self._columns:
            numbers[column.name] = cells[column.name]
            if (blank := np.isnan(cells[column.name])).any():
                numbers[_blank_key(column)] = blank.astype(np.float64)
        if self._clock.column and time_of_day:
            numbers[self._clock.column.name] = self._clock.seconds % DAY
        numbers = {key: values for key, values in numbers.items() if not np.isnan(values).all()}
        # A network needs one output even where the pattern says everything.
        numbers = numbers or {"": np.zeros(frauds.height)}
        self._keys, self.numbers = list(numbers), np.column_stack(list(numbers.values()))
        self.marginals = [Marginal.of(values) for values in numbers.values()]
        self._rules, self.patterns = _patterns(pl.DataFrame(rules), frauds.height)

    @property
    def pattern_count(self) -> int:
        return int(self.patterns.max()) + 1

    def rows(self, numbers: Floats, patterns: Ints, random: np.random.Generator) -> pl.DataFrame:
        """Conformed transactions. Each cell is valid by itself; `acceptable` checks those that are sums."""
        made: Cells = {
            key: marginal.allowed(values)
            for key, marginal, values in zip(self._keys, self.marginals, numbers.T, strict=True)
        }
        rules = self._rules[patterns] if self._rules.width else self._rules
        cells = {series.name: series for series in rules}
        for name, values in self._settlement.joined(rules, made).items():
            cells[name] = pl.Series(name, values, nan_to_null=True)
        seconds = random.choice(self._clock.seconds, len(numbers))
        if time := self._clock.column:
            seconds += made[time.name] - seconds % DAY if time.name in made else 0
            cells[time.name] = self._clock.times(seconds)
        for column in self._columns:
            values = made.get(column.name, np.zeros(len(numbers)))
            cells[column.name] = self._cells(
                column, np.where(made.get(_blank_key(column), 0), np.nan, values), seconds
            )
        rows = pl.DataFrame(cells)
        for formula in self._formulas:
            rows = rows.with_columns(formula.values(rows))
        return rows.select(self.frauds.columns).cast(self.frauds.schema)

    def acceptable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Without the rows that leave the real frauds' range, or repeat one of them in all but the day."""
        names = [c.name for c in self.schema.columns if c.role in (*MONEY_ROLES, Role.TIME)]
        names += [formula.name for formula in self._formulas]
        bounds = {name: (self.frauds[name].min(), self.frauds[name].max()) for name in names}
        checks = [pl.col(name).is_between(*ends) for name, ends in bounds.items() if ends[0] is not None]
        keep = pl.all_horizontal(True, *checks).fill_null(True)
        real = self._without_day(self.frauds)
        if _rows_are_unique(real):
            keep &= ~self._without_day(rows).hash_rows().is_in(real.hash_rows().implode())
        return rows.filter(keep)

    def _without_day(self, rows: pl.DataFrame) -> pl.DataFrame:
        time = self._clock.column
        return rows.with_columns((self.schema.seconds() % DAY).alias(time.name)) if time else rows

    def _ordered(self, column: Column) -> pl.Series:
        """Categories with like amounts become neighbours, which a network finds easier to learn."""
        amount = self.schema.name(Role.AMOUNT)
        place = (pl.col(amount).median() if amount else pl.len()).alias("\0place")
        placed = self.frauds.drop_nulls(column.name).group_by(column.name).agg(place)
        return placed.sort("\0place", column.name)[column.name]

    def _numbers(self, column: Column) -> Floats:
        cells = self.frauds[column.name]
        if column.kind is Kind.DATETIME:
            return self._clock.distances(column)
        if column.kind is Kind.CATEGORY:
            known = self._categories[column.name]
            cells = cells.replace_strict(known, range(len(known)), default=None, return_dtype=pl.Int64)
        return cells.cast(pl.Float64).to_numpy()

    def _cells(self, column: Column, values: Floats, seconds: Floats) -> pl.Series:
        if column.kind is Kind.DATETIME:
            return self._clock.dates(column, seconds, values)
        cells = pl.Series(column.name, values, nan_to_null=True)
        return self._categories[column.name][cells.cast(pl.UInt32)] if column.kind is Kind.CATEGORY else cells


def _blank_key(column: Column) -> str:
    return f"{column.name}\0blank"


def _patterns(rules: pl.DataFrame, count: int) -> tuple[pl.DataFrame, Ints]:
    """The distinct rows of rules, and each row's position among them."""
    if not rules.width:
        return rules, np.zeros(count, np.int64)
    positions: dict[tuple[object, ...], int] = {}
    patterns = np.array([positions.setdefault(row, len(positions)) for row in rules.iter_rows()])
    return rules[np.unique(patterns, return_index=True)[1]], patterns
