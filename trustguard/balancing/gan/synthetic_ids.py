"""Made-up frauds in a file's own columns and types, with synthetic values in place of identifiers."""

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.events import incoming
from trustguard.data.inference.event_layouts import event_text
from trustguard.data.labels import read_labels
from trustguard.data.parsing.dates import all_at_midnight, parse_dates
from trustguard.data.schema import COORDINATES, Column, Kind, Meaning, Role, Schema
from trustguard.features.history import DAY, HOUR

_SAMPLE_ROWS = 5000
_MARK = "SYN"
_CLOCK_UNITS = (1e-9, 1e-6, 1e-3, 1, 60, HOUR, DAY)
_BIRTHDAY_TRIES = 30


def in_source_columns(
    made: pl.DataFrame, source: pl.LazyFrame, schema: Schema, *, seed: int = 0
) -> pl.DataFrame:
    """`made` is a generator's rows; `source` is the table, as it was read, that holds the real frauds."""
    writer = _Writer(made, source, schema, np.random.default_rng(seed))
    columns = (column for column in schema.columns if not column.derived)
    return pl.DataFrame([writer.cells(column).alias(column.name) for column in columns])


class _Writer:
    def __init__(
        self, made: pl.DataFrame, source: pl.LazyFrame, schema: Schema, random: np.random.Generator
    ) -> None:
        self._made, self._source, self._schema, self._random = made, source, schema, random
        rows = source.select(pl.len()).collect().item()
        self._sample = source.gather_every(1 + rows // _SAMPLE_ROWS).collect()

    def cells(self, column: Column) -> pl.Series:
        if column.role is Role.LABEL:
            spellings = self._real(column)
            return spellings.filter(read_labels(spellings, self._schema)[0] == 1).new_from_index(
                0, self._made.height
            )
        if column.role is Role.TIME_OF_DAY:
            clock = self._made[self._schema[Role.TIME]].dt.time()
            return clock if self._sample[column.name].dtype == pl.Time else clock.dt.to_string("%H:%M:%S")
        if column.role in (Role.AMOUNT, Role.CREDIT) and self._schema.has(Role.AMOUNT):
            return self._amounts(column)
        if column.name in self._made.columns:
            return self._learnt(column)
        unlearnt = column.role in (Role.IGNORED, Role.ENTITY, *COORDINATES)
        return self._ignored(column) if unlearnt else self._identifiers(column)

    def _real(self, column: Column) -> pl.Series:
        """Every distinct value in the whole table, legitimate rows included."""
        return self._source.select(pl.col(column.name).drop_nulls().unique().sort()).collect().to_series()

    def _amounts(self, column: Column) -> pl.Series:
        """In the source's layout: split into debits and credits, signed, or as they are."""
        schema, real = self._schema, self._sample[column.name]
        amount, comes_in = pl.col(schema[Role.AMOUNT]), incoming(schema)
        if schema.has(Role.CREDIT):
            filled = comes_in if column.role is Role.CREDIT else ~comes_in
            amount = pl.when(filled).then(amount).otherwise(None if real.has_nulls() else 0)
        elif schema.negative:
            negative = comes_in if schema.negative is Meaning.IN else ~comes_in
            amount = pl.when(negative).then(-amount).otherwise(amount)
        return _like(self._made.select(amount).to_series(), real.dtype)

    def _learnt(self, column: Column) -> pl.Series:
        cells, dtype = self._made[column.name], self._sample[column.name].dtype
        if column.kind is Kind.CATEGORY:
            real = self._real(column)
            spellings = dict(zip(event_text(column.role, real), real, strict=True)) | {None: None}
            return cells.replace_strict(spellings, default=None, return_dtype=dtype)
        if column.kind is not Kind.DATETIME:
            return _like(cells, dtype)
        if column.role is Role.BIRTH_DATE:
            cells = self._unused_birth_dates(cells, column)
        if column.role is Role.TIME and self._schema.has(Role.TIME_OF_DAY):
            cells = cells.dt.truncate("1d")
        if dtype.is_numeric():
            real = self._conformed(self._sample.select(column.name))[column.name]
            counted = _clock_reading(self._sample[column.name], _seconds(real), _seconds(cells))
            return self._dated(cells, pl.String()) if counted is None else _like(counted, dtype)
        return self._dated(cells, dtype)

    def _conformed(self, table: pl.DataFrame) -> pl.DataFrame:
        return conform(table, self._schema, required=()).frame

    def _unused_birth_dates(self, dates: pl.Series, column: Column) -> pl.Series:
        """Moves each date off real customers' birth dates. If all days are taken, none identifies anyone."""
        real = self._conformed(self._real(column).to_frame())[column.name].dt.date().implode()
        for _ in range(_BIRTHDAY_TRIES):
            taken = dates.dt.date().is_in(real).fill_null(False)
            dates = dates.dt.offset_by("-1d").zip_with(taken, dates)
        return dates

    def _dated(self, moments: pl.Series, dtype: pl.DataType) -> pl.Series:
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            zone = self._schema.time_zone or dtype.time_zone
            local = moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
            # An hour that the clocks skipped becomes the one after it.
            later = moments.dt.offset_by("1h").dt.replace_time_zone(
                zone, ambiguous="earliest", non_existent="null"
            )
            return local.fill_null(later).cast(dtype)
        if dtype.is_temporal():
            return moments.cast(dtype)
        return moments.dt.to_string("%Y-%m-%d" if all_at_midnight(moments) else "%Y-%m-%d %H:%M:%S")

    def _identifiers(self, column: Column) -> pl.Series:
        """Numbers start a digit above every real one; text bears a mark that no real value starts with."""
        serial = pl.int_range(1, self._made.height + 1, eager=True)
        dtype, cells = self._sample[column.name].dtype, pl.col(column.name)
        place = self._schema.columns.index(column) + 1
        if dtype.is_numeric():
            greatest = int(self._source.select(cells.filter(cells.is_finite()).max()).collect().item() or 0)
            # Counting on from the greatest would give that customer's card number away.
            first = 10 ** len(str(greatest))
            # Each column has its own stretch of numbers, so that no account pays itself.
            if column.role is not Role.IGNORED:
                first += (place - 1) * self._made.height
            if first + self._made.height < 2**63:
                return serial + first
        mark = _MARK
        while self._source.select(cells.cast(pl.String).str.starts_with(mark).any()).collect().item():
            mark += "X"
        return f"{mark}{place}-" + serial.cast(pl.String).str.zfill(7)

    def _ignored(self, column: Column) -> pl.Series:
        sample, count = self._sample[column.name], self._made.height
        known = sample.drop_nulls()
        if known.is_empty() or known.dtype.is_nested() or known.dtype in (pl.Time, pl.Binary, pl.Duration):
            return sample.clear(count)
        if _is_anonymous(known, self._schema):
            return known[self._random.integers(len(known), size=count)]
        dated = column.kind is Kind.DATETIME and not sample.dtype.is_numeric()
        numbers = _seconds(parse_dates(sample, day_first=self._schema.day_first)) if dated else sample
        if not numbers.dtype.is_numeric() or not numbers.is_finite().any():
            return self._identifiers(column)
        made = self._second_clock(numbers)
        if made is None and sample.dtype.is_integer():
            return self._identifiers(column)
        if made is None:
            made = self._anywhere_between(numbers)
        if dated:
            return self._dated(pl.from_epoch(made.cast(pl.Int64)), sample.dtype)
        return _like(made, sample.dtype)

    def _second_clock(self, numbers: pl.Series) -> pl.Series | None:
        if not self._schema.has(Role.TIME):
            return None
        tables = self._conformed(self._sample), self._made
        return _clock_reading(numbers, *(rows.select(self._schema.seconds()).to_series() for rows in tables))

    def _anywhere_between(self, numbers: pl.Series) -> pl.Series:
        """A coordinate, say: within the table's range, but tied to nobody."""
        finite = numbers.filter(numbers.is_finite()).to_numpy()
        low, high = finite.min(), finite.max()
        drawn = pl.Series(self._random.uniform(low, high, self._made.height))
        return drawn if low < high else drawn.clear(len(drawn))


def _is_anonymous(values: pl.Series, schema: Schema) -> bool:
    """A flag, a small code or the currency."""
    if values.dtype.is_numeric():
        return values.n_unique() <= 20 and bool(((values.abs() < 100) & (values % 1 == 0)).all())
    return values.dtype == pl.Boolean or values.cast(pl.String).unique().to_list() == [schema.currency]


def _clock_reading(readings: pl.Series, real_seconds: pl.Series, seconds: pl.Series) -> pl.Series | None:
    """What a column that counts time in some unit shows at these moments; None if it is no such column."""
    readings = readings.cast(pl.Float64).fill_nan(None)
    origins = {unit: (real_seconds - readings * unit).drop_nulls().to_numpy() for unit in _CLOCK_UNITS}
    if len(origins[1]) < 2:
        return None
    unit = min(origins, key=lambda unit: origins[unit].std())
    if not origins[unit].std() < real_seconds.drop_nulls().to_numpy().std() / 10:
        return None
    origin = origins[unit].min() // unit * unit if unit > 1 else np.median(origins[unit])
    return ((seconds - origin) / unit).floor()


def _seconds(moments: pl.Series) -> pl.Series:
    return moments.dt.epoch("us") / 1e6


def _like(numbers: pl.Series, dtype: pl.DataType) -> pl.Series:
    """In the source's type. Numbers that it wrote as text, with separators or a currency, stay numbers."""
    if dtype.is_integer():
        return numbers.round().cast(dtype)
    return numbers.cast(dtype) if dtype.is_float() or dtype == pl.Boolean else numbers
