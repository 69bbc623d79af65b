"""Dates and times as people, spreadsheets and databases write them."""

import re
from datetime import datetime

import polars as pl

from trustguard.data.parsing.numbers import parse_numbers, plain_digits
from trustguard.data.values import filled_text, spread
from trustguard.errors import InputError

MOMENT = pl.Datetime("us")
_DAY = 86_400_000_000
_EXCEL_DAYS_BEFORE_1970 = 25_569
_SUMMER_TIME_MINUTES = 60
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE_NAMES = {"z": "+00:00", "utc": "+00:00", "gmt": "+00:00", "pkt": "+05:00"}

_CLOCK = (
    r"(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?:(?:utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)|(?P<zone>z|utc|gmt|pkt))?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<between>[-/. ]+)"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<c>\d{4}|\d{1,2})"
    rf"(?:(?:t|,?\s+(?:at\s+)?|:){_CLOCK})?$"
)
_TWO_NUMBERS_THEN_YEAR = r"^\s*(\d{1,2})[-/. ](\d{1,2})[-/. ](\d{4}|\d\d)\b"
_ISO_FORMATS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}


class DayOrderNeeded(InputError):
    """Only the user knows whether a date such as `example` has its day or its month first."""

    QUESTION = "nothing in the file shows whether the day or the month comes first"

    def __init__(self, column: str, example: str) -> None:
        super().__init__(column, example)
        self.column, self.example = column, example

    def __str__(self) -> str:
        return (
            f"Column '{self.column}' has dates such as '{self.example}', and {self.QUESTION}. "
            "Say which (--day-first or --month-first on the command line, day_first in Python), "
            "or write them as 2024-03-31."
        )


class ZoneNeeded(InputError):
    """Times such as `example` say when something happened, but not what the local clock showed."""

    def __init__(self, column: str, example: object) -> None:
        super().__init__(column, example)
        self.column, self.example = column, example

    def __str__(self) -> str:
        return (
            f"Column '{self.column}' has UTC, offset or Unix times such as '{self.example}', but the model's "
            "data had local times of an unknown time zone. Give that zone (--time-zone Asia/Karachi on the "
            "command line, time_zone in Python, or File conventions on the Batch page), or send local times."
        )


def written_day_first(cells: pl.Series) -> bool | None:
    """Whether 03/04/2024 is the third of April, going by the dates that can be read one way only."""
    if (pairs := _leading_pairs(cells)) is None:
        return None
    days, months = (
        pairs.filter(pl.col(larger).is_between(13, 31), pl.col(smaller) <= 12).height
        for larger, smaller in ("12", "21")
    )
    if min(days, months) > 0.05 * max(days, months):
        raise InputError(
            f"Column '{cells.name}' mixes day-first and month-first dates, as a spreadsheet leaves them. "
            "Export it again with dates written as 2024-03-31."
        )
    return days > months if days or months else None


def likely_day_first(cells: pl.Series) -> bool | None:
    """Payments on the 1st, 2nd and 3rd of a month are likelier than on one day of three months running."""
    if (pairs := _leading_pairs(cells)) is None:
        return None
    for day_first, (day, month) in ((True, "12"), (False, "21")):
        days = pairs[day].unique().sort()
        if pairs.select(month, "3").n_unique() == 1 and len(days) >= 3 and days.diff().median() == 1:
            return day_first
    return None


def _leading_pairs(cells: pl.Series) -> pl.DataFrame | None:
    if cells.dtype != pl.String:
        return None
    if not any(re.match(_TWO_NUMBERS_THEN_YEAR, cell) for cell in spread(cells, 1000).to_list()):
        return None
    dates = cells.str.head(12).unique().str.extract_groups(_TWO_NUMBERS_THEN_YEAR)
    return dates.struct.unnest().cast(pl.Int32, strict=False).drop_nulls().unique()


def written_zone(cells: pl.Series) -> str | None:
    """The column's time zone, or the commonest offset in its cells."""
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dtype.time_zone
    if cells.dtype != pl.String:
        return None
    offsets = _parts(cells, _DATE).select(_offset_minutes()).to_series().drop_nulls()
    if offsets.is_empty():
        return None
    return offset_name(offsets.mode().sort()[0])


def offset_name(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def parse_dates(
    cells: pl.Series,
    *,
    day_first: bool | None = None,
    zone: str | None = None,
    births: bool = False,
    one_clock: bool = False,
    strict: bool = False,
) -> pl.Series:
    """Local times without a zone, null where a cell is no date.

    A time with an offset is moved to `zone`; without a `zone` it stays as its own clock showed it.
    `one_clock` refuses that where the clocks are of several zones. `births` puts two-digit years in the past.
    `strict` moves Unix times to `zone` as well, and refuses both kinds where there is no zone.
    """
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        if strict and not zone and cells.count():
            raise ZoneNeeded(cells.name, cells.first(ignore_nulls=True))
        in_utc = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(MOMENT)
        return pl.select(_local(pl.lit(in_utc), zone or cells.dtype.time_zone)).to_series()
    if cells.dtype in (pl.Datetime, pl.Date, pl.Null):
        return cells.cast(MOMENT)
    if cells.dtype.is_numeric():
        return _counted_dates(cells.cast(pl.Float64), zone, strict)
    text = cells if cells.dtype == pl.String else filled_text(cells)
    dates = _iso_dates(text)
    if dates.null_count() == text.null_count():
        return dates
    rest = (dates.is_null() & text.is_not_null()).arg_true()
    others = text.gather(rest)
    if (
        strict
        and not zone
        and (offsets := _parts(others, _DATE).select(_offset_minutes()).to_series()).count()
    ):
        raise ZoneNeeded(cells.name, others.filter(offsets.is_not_null())[0].strip())
    written = _written_dates(others, day_first, zone, births, one_clock)
    if written.has_nulls():
        written = written.fill_null(_counted_dates(parse_numbers(others.str.replace(",", ".")), zone, strict))
    return dates.scatter(rest, written)


def _iso_dates(text: pl.Series) -> pl.Series:
    """The common case, many times faster than the general one."""
    first = str(text.first(ignore_nulls=True))
    if not re.match(r"\d{4}-", first) or len(first) not in _ISO_FORMATS:
        return pl.Series(text.name, dtype=MOMENT).extend_constant(None, len(text))
    layout = _ISO_FORMATS[len(first)].replace(" ", "T" if "T" in first else " ")
    dates = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    short_years = text.str.find("-", literal=True) != 4
    return dates.set(short_years.fill_null(False), None) if short_years.any() else dates


def _counted_dates(numbers: pl.Series, zone: str | None, strict: bool) -> pl.Series:
    """Each way of counting has its own range: Excel's days, 20240331, and Unix time in any unit."""
    number, table = pl.col(numbers.name), numbers.to_frame()
    digits = number.cast(pl.Int64, strict=False).cast(pl.String).str.pad_end(14, "0")
    packed = digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False).dt.epoch("us")
    micros = (
        pl.when(number.is_between(367, 80_000))
        .then(((number - _EXCEL_DAYS_BEFORE_1970) * 86_400).round() * 1e6)
        .when(number.is_between(19e6, 21e6) | number.is_between(19e12, 21e12))
        .then(packed)
    )
    unix = _unix_time(number)
    if strict and zone:
        unix = _local(unix, zone)
    elif strict and (found := table.filter(unix.is_not_null())).height:
        raise ZoneNeeded(numbers.name, f"{found.item(0, 0):.0f}")
    return table.select(
        micros.round().cast(pl.Int64).cast(MOMENT).fill_null(unix).alias(numbers.name)
    ).to_series()


def _unix_time(number: pl.Expr) -> pl.Expr:
    units = (1, 1e3, 1e6, 1e9)
    micros = (pl.when((number / unit).is_between(3e8, 4e9)).then(number * (1e6 / unit)) for unit in units)
    return pl.coalesce(micros).round().cast(pl.Int64).cast(MOMENT)


def are_unix_times(numbers: pl.Series) -> bool:
    if not numbers.dtype.is_numeric():
        return False
    return 2 * pl.select(_unix_time(pl.lit(numbers.cast(pl.Float64))).count()).item() > len(numbers)


def _parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    return plain_digits(text).str.strip_chars().str.to_lowercase().str.extract_groups(pattern).struct.unnest()


def _whole(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int32, strict=False)


def _written_dates(
    text: pl.Series, day_first: bool | None, zone: str | None, births: bool, one_clock: bool
) -> pl.Series:
    parts = _parts(text, _DATE)
    a, b, c = map(_whole, "abc")
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    either_way = ~year_first & (a <= 12) & (b <= 12) & (a != b) & (pl.col("between") != ".")
    if day_first is None and (doubtful := parts.select(either_way).to_series()).any():
        raise DayOrderNeeded(text.name, text.filter(doubtful)[0].strip())
    month_first = a.is_null() | (
        b.is_not_null() & (pl.lit(day_first is False) | ((b > 12) & (day_first is None)))
    )
    month = pl.when(~year_first & month_first).then("a").otherwise("b")
    numbers = {name: number for number, name in enumerate(_MONTHS, 1)}
    month = month.cast(pl.Int32, strict=False).fill_null(
        month.str.head(3).replace_strict(numbers, default=None)
    )
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    last_year = datetime.now().year % 100 if births else 68
    year = (
        pl.when(year_first)
        .then(a)
        .when(c > 99)
        .then(c)
        .when(c > last_year)
        .then(c + 1900)
        .otherwise(c + 2000)
    )
    packed = (year * 10_000 + month * 100 + day).cast(pl.String)
    midnight = pl.when(day <= 31).then(packed).str.to_date("%Y%m%d", strict=False).cast(MOMENT).dt.epoch("us")
    clock = midnight + pl.when(pl.col("hour").is_null()).then(0).otherwise(_micros_of_day())
    moment = clock.cast(MOMENT)
    if zone:
        in_utc = (clock - _offset_minutes() * 60_000_000).cast(MOMENT)
        moment = _local(in_utc, zone).fill_null(moment)
    elif (
        one_clock
        and (parts.select(_offset_minutes().max() - _offset_minutes().min()).item() or 0)
        > _SUMMER_TIME_MINUTES
    ):
        raise InputError(
            f"Column '{text.name}' has times in several zones, and no zone is set to move them to. "
            "Write them all in local time, or set the dataset's time zone and train again."
        )
    return parts.lazy().select(moment.alias(text.name)).collect().to_series()


def _micros_of_day() -> pl.Expr:
    hour, minute, half = _whole("hour"), _whole("minute"), pl.col("half")
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    hour = (
        pl.when(half.is_null() | (hour > 12))
        .then(hour)
        .otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int32))
    )
    micros = ((hour * 3600 + minute * 60 + second) * 1e6).round().cast(pl.Int64)
    return pl.when(hour < 24, minute < 60, second < 61).then(micros)


def _offset_minutes() -> pl.Expr:
    offset = pl.col("offset").fill_null(pl.col("zone").replace(_ZONE_NAMES))
    signed = offset.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False)
    return signed.sign() * (signed.abs() // 100 * 60 + signed.abs() % 100)


def _local(in_utc: pl.Expr, zone: str) -> pl.Expr:
    if fixed := re.fullmatch(r"([+-])(\d\d):(\d\d)", zone):
        sign, hours, minutes = fixed.groups()
        return in_utc.dt.offset_by(f"{sign.strip('+')}{hours}h{minutes}m")
    return in_utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)


def is_zone(zone: str) -> bool:
    """A name such as Asia/Karachi, or an offset such as +05:00."""
    try:
        pl.select(_local(pl.lit(datetime(2000, 1, 1)), zone))
    except pl.exceptions.PolarsError:
        return False
    return True


def parse_times_of_day(cells: pl.Series) -> pl.Series:
    """Reads 14:05, 2:05:30 PM, 140530 and Excel's fraction of a day."""
    if cells.dtype in (pl.Time, pl.Datetime):
        return cells if cells.dtype == pl.Time else cells.dt.time()
    text = filled_text(cells)
    number = pl.lit(text).cast(pl.Float64, strict=False)
    fraction = pl.when(number >= 0, number < 1).then(
        (number * 86_400).round().cast(pl.Int64, strict=False) * 10**6
    )
    width = 4 if (text.str.len_bytes() == 4).all() else 6
    packed = text.str.zfill(width).str.replace(r"^(\d\d)(\d\d)(\d\d)?$", "$1:$2:$3").str.strip_suffix(":")
    clock = text.zip_with(text.str.contains(r"\D").fill_null(True), packed)
    micros = fraction.fill_null(_micros_of_day()) % _DAY
    parts = _parts(clock, rf"^(?:\d{{4}}-\d\d-\d\d[ t])?{_CLOCK}$")
    return parts.select((micros * 1000).cast(pl.Time).alias(cells.name)).to_series()


def looks_like_times_of_day(cells: pl.Series) -> bool:
    sample = spread(cells, 200)
    if sample.is_empty() or sample.dtype not in (pl.String, pl.Datetime):
        return cells.dtype == pl.Time
    if sample.dtype == pl.Datetime:
        return bool(sample.dt.year().is_in([1899, 1900, 1904]).all())  # Excel's day zero
    clocks = sample.str.contains(r"^\s*(1899-12-3\d )?\d{1,2}:\d\d")
    return clocks.sum() >= 0.8 * len(sample)


def at_time_of_day(dates: pl.Series, times: pl.Series) -> pl.Series:
    """A blank time is not midnight: the moment is then unknown, unless the date has hours of its own."""
    midnight = dates.dt.epoch("us") // _DAY * _DAY
    with_hours = dates.set((dates.dt.epoch("us") == midnight).fill_null(False), None)
    return (midnight + times.cast(pl.Int64) // 1000).cast(MOMENT).fill_null(with_hours)


def all_at_midnight(dates: pl.Series) -> bool:
    return bool((spread(dates, 1000).dt.epoch("us") % _DAY == 0).all())
