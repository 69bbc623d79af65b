"""What a table holds, summed up into frames that are small enough to plot."""

from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from trustguard.data.conform import Conformed
from trustguard.data.profiling.distributions import Distribution, correlations, distributions
from trustguard.data.schema import Role, Schema
from trustguard.data.values import category_key, spread

_PERIODS = {"minute": 60, "hour": 3600, "day": 86_400, "week": 7 * 86_400, "30 days": 30 * 86_400}
_MAX_PERIODS = 200
_MAX_TYPES = 15
_PROBLEMS_SHOWN = 100


@dataclass(frozen=True)
class ClassBalance:
    frauds: int
    legitimate: int
    unlabelled: int
    legit_weight: float

    @property
    def rate_in_file(self) -> float:
        return self.frauds / max(1, self.frauds + self.legitimate)

    @property
    def fraud_rate(self) -> float:
        """In the traffic that the file stands for."""
        return self.frauds / max(1, self.frauds + self.legitimate * self.legit_weight)

    @property
    def always_legitimate_accuracy(self) -> float:
        """What a model that never alerts would score, and the reason why accuracy says nothing here."""
        return 1 - self.fraud_rate

    def weight_for(self, true_rate: float) -> float:
        """The sampling weight at which the file has the fraud rate of the whole traffic."""
        return self.frauds * (1 - true_rate) / true_rate / max(1, self.legitimate)


@dataclass(frozen=True)
class Profile:
    """The `by_` frames have a `group` with its `rows`, `frauds` and weighted fraud `rate`, or are None."""

    rows: int
    balance: ClassBalance
    by_type: pl.DataFrame | None
    by_hour: pl.DataFrame | None
    by_amount: pl.DataFrame | None
    by_period: pl.DataFrame | None
    period: str
    span: tuple[float, float] | None
    """The first and the last time, in the schema's local seconds."""
    distributions: dict[str, Distribution]
    correlations: pl.DataFrame | None
    blanks: dict[str, int]
    """Cells that are blank or cannot be read."""
    duplicates: int
    unreadable: int
    problems: pl.DataFrame
    """The first unreadable rows: `row`, counted from 1, and `problem`."""


def profile(table: Conformed, schema: Schema) -> Profile:
    frame = table.frame
    label = (
        frame[schema[Role.LABEL]] if schema.has(Role.LABEL) else pl.Series(dtype=pl.Int8).clear(frame.height)
    )
    frauds, weight = int(label.sum()), schema.legit_weight
    seconds = (
        frame.select(schema.seconds()).to_series() if schema.has(Role.TIME) else pl.Series(dtype=pl.Float64)
    )
    span = (seconds.min(), seconds.max()) if seconds.count() else None
    period = _period(seconds)
    bad_rows = table.unreadable.arg_true()
    shown = bad_rows.head(_PROBLEMS_SHOWN)
    return Profile(
        rows=frame.height,
        balance=ClassBalance(frauds, label.count() - frauds, label.null_count(), weight),
        by_type=_by_type(frame[schema[Role.TYPE]], label, weight) if schema.has(Role.TYPE) else None,
        by_hour=_by_hour(seconds, label, weight) if span else None,
        by_amount=_by_amount(frame[schema[Role.AMOUNT]], label, weight) if schema.has(Role.AMOUNT) else None,
        by_period=_rates(_floored(seconds, _PERIODS[period]), label, weight) if span else None,
        period=period,
        span=span,  # type: ignore[arg-type]
        distributions=distributions(frame, schema, label),
        correlations=correlations(frame, schema, label),
        blanks={cells.name: cells.null_count() for cells in frame},
        duplicates=frame.height - frame.select(pl.exclude(pl.Object)).hash_rows().n_unique(),
        unreadable=len(bad_rows),
        problems=pl.DataFrame({"row": shown + 1, "problem": table.problems.gather(shown)}),
    )


def _counts(groups: pl.Series, label: pl.Series) -> pl.DataFrame:
    rows = pl.LazyFrame({"group": groups, "label": label}).drop_nulls("group").group_by("group")
    return rows.agg(rows=pl.len(), frauds=pl.col("label").sum(), labelled=pl.col("label").count()).collect()


def _with_rate(counts: pl.DataFrame, weight: float) -> pl.DataFrame:
    frauds = pl.col("frauds")
    rate = frauds / (frauds + (pl.col("labelled") - frauds) * weight)
    return counts.select("group", "rows", "frauds", rate=rate.fill_nan(None))


def _rates(groups: pl.Series, label: pl.Series, weight: float) -> pl.DataFrame:
    return _with_rate(_counts(groups, label), weight).sort("group")


def _floored(seconds: pl.Series, step: int) -> pl.Series:
    return (seconds / step).floor().cast(pl.Int64, strict=False) * step


def _period(seconds: pl.Series) -> str:
    """The finest period that gives a readable chart, and is no finer than the clock itself."""
    times = spread(seconds, 20_000).unique().sort()
    if len(times) < 2:
        return "day"
    finest = max((times[-1] - times[0]) / _MAX_PERIODS, times.diff().drop_nulls().sort()[0])
    return next((name for name, length in _PERIODS.items() if length >= finest), "30 days")


def _by_hour(seconds: pl.Series, label: pl.Series, weight: float) -> pl.DataFrame | None:
    rates = _rates(_floored(seconds, 3600) // 3600 % 24, label, weight)
    return rates if rates.height > 1 else None


def _by_type(types: pl.Series, label: pl.Series, weight: float) -> pl.DataFrame:
    """Spellings of one type count together, under the commonest; rare types count as "Other"."""
    counts = (
        _counts(types, label).cast({"group": pl.String}).sort(["rows", "group"], descending=[True, False])
    )
    totals = pl.col("rows", "frauds", "labelled").sum()
    keys = pl.Series("key", [category_key(name) for name in counts["group"]], pl.String)
    merged = counts.with_columns(keys).group_by("key", maintain_order=True).agg(pl.first("group"), totals)
    name = pl.when(pl.int_range(pl.len()) < _MAX_TYPES).then("group").otherwise(pl.lit("Other"))
    return _with_rate(merged.group_by(name.alias("group"), maintain_order=True).agg(totals), weight)


def _by_amount(amounts: pl.Series, label: pl.Series, weight: float) -> pl.DataFrame | None:
    """Bands between round figures, by size whatever the sign."""
    sizes = amounts.abs()
    sample = spread(sizes, 50_000)
    if sample.is_empty():
        return None
    low, high = sample.quantile(0.02) or 0, sample.quantile(0.999) or 0
    steps = (1, 3) if high < 3_000 * max(low, 1) else (1,)
    edges = [edge for power in range(16) for step in steps if low < (edge := step * 10**power) <= high]
    if not edges:
        return None
    short = [_short(edge) for edge in edges]
    names = [f"< {short[0]}", *(f"{a}–{b}" for a, b in pairwise(short)), f"{short[-1]}+"]
    bands = pl.Series(edges, dtype=sizes.dtype).search_sorted(sizes, side="right")
    rates = _rates(bands.set(sizes.is_null(), None), label, weight)
    return rates.with_columns(group=pl.Series(names).gather(rates["group"]))


def _short(figure: int) -> str:
    """
    >>> _short(300), _short(30_000), _short(10**6)
    ('300', '30k', '1M')
    """
    thousands = min(4, (len(str(figure)) - 1) // 3)
    return f"{figure // 1000**thousands}{' kMBT'[thousands]}".strip()
