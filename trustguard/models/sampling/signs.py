"""The marks that leaving out rows makes in a table: in its ids, balances, histories and calendar."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.data.schema import Role, Schema
from trustguard.features.history import DAY, PARTIES
from trustguard.models.evaluation.metrics import share_interval

MIN_FRAUDS = 20
"""Fewer can be one bad afternoon in a small file."""
MIN_WEIGHT = 1.7
"""Whole exports lack some rows too, such as fees and declined payments."""
_MIN_PAIRS = 30
_MIN_RUNS, _MIN_RUN_FRAUDS, _MIN_RUN_DAYS = 10, 5, 4
_MAX_PARTIES = 1000
_PERIODS = 200
_SIDES = (
    (Role.ACCOUNT, Role.BALANCE_BEFORE, Role.BALANCE_AFTER),
    (Role.COUNTERPARTY, Role.COUNTERPARTY_BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_AFTER),
)
_FRAUD = pl.col("fraud")


@dataclass(frozen=True)
class Sign:
    words: str
    weight: float | None = None
    favours_fraud: bool = True
    """False where it shows that rows are missing, but not that the frauds were spared."""


def gaps_in_ids(spacing: dict[str, float], rows: int, frauds: int, thinning: float) -> Iterator[Sign]:
    for name, step in spacing.items():
        weight = (step * rows - frauds) / max(1, rows - frauds) / thinning
        if weight >= MIN_WEIGHT:
            words = f"'{name}' counts up, and {1 - thinning / step:.0%} of its numbers are missing"
            yield Sign(words, weight, favours_fraud=False)
            return


def id_spacing(rows: pl.DataFrame, schema: Schema) -> dict[str, float]:
    """For each column of serial numbers, the mean step from one to the next: 5 if one row in five is kept."""
    spacing = {}
    for column in schema.columns:
        if column.role not in (Role.ID, Role.IGNORED) or column.name not in rows.columns:
            continue
        numbers = _serial_numbers(rows, schema, column.name)
        # A clock rises with time too, but gives some rows the same reading.
        if numbers is None or (column.role is Role.IGNORED and numbers.n_unique() < len(numbers)):
            continue
        steps = numbers.unique().sort().diff().drop_nulls().to_numpy()
        if (steps == 1).sum() < _MIN_PAIRS:
            continue
        # A few long jumps are a new day's or a new branch's numbers, and no missing rows.
        spacing[column.name] = float(steps[steps <= 20 / (steps == 1).mean()].mean())
    return spacing


def _serial_numbers(rows: pl.DataFrame, schema: Schema, name: str) -> pl.Series | None:
    """The numbers in ids such as 1041 or TX-001041, if they rise with time or down the file."""

    def numbers(cells: pl.Series) -> pl.Series:
        if cells.dtype.is_integer():
            return cells.cast(pl.Int64, strict=False)
        return cells.cast(pl.String).str.extract(r"^\D*([0-9]{1,18})$").cast(pl.Int64)

    if not (rows[name].dtype.is_integer() or rows[name].dtype == pl.String):
        return None
    some = rows.gather_every(rows.height // 1000 + 1)
    when = schema.seconds() if schema.has(Role.TIME) else pl.row_index()
    order = some.select(when=when, place=pl.row_index(), number=numbers(some[name])).drop_nulls()
    rising = order.select(pl.corr(by, "number", method="spearman").alias(by) for by in ("when", "place"))
    if order.height < 0.9 * some.height or not any((match or 0) > 0.9 for match in rising.row(0)):
        return None
    return numbers(rows[name]).drop_nulls()


def balances_that_follow_on(rows: pl.DataFrame, schema: Schema) -> tuple[float, float] | None:
    """How often a row starts from a balance that another row left: any row, and a fraud after a fraud."""
    sides = [side for side in _SIDES if schema.has(*side)]
    if not sides or not schema.has(Role.TIME):
        return None
    parties = pl.concat(_defrauded(rows, schema, side[0]).cast(pl.String) for side in sides).implode()
    legs = pl.concat(
        rows.filter(pl.col(schema[party]).cast(pl.String).is_in(parties)).select(
            party=pl.col(schema[party]).cast(pl.String),
            time=schema.seconds(),
            fraud=pl.col(schema[Role.LABEL]).eq_missing(1),
            before=pl.col(schema[before]).cast(pl.Float64, strict=False).round(2),
            after=pl.col(schema[after]).cast(pl.Float64, strict=False).round(2),
        )
        for party, before, after in sides
    )
    # Matching by value spares ordering the rows of one moment. An empty or unmoved balance matches by chance.
    left = pl.struct("party", balance="after").filter(pl.col("before") != pl.col("after"))
    judged = (
        legs.sort("party", "time", maintain_order=True)
        .with_columns(
            follows=pl.struct("party", balance="before").is_in(left.implode()),
            after_fraud=_FRAUD.shift().over("party"),
            party_rows=pl.len().over("party"),
        )
        .filter(pl.col("after_fraud").is_not_null(), pl.col("before") != 0)
    )
    # Two rows of a quiet party are often neighbours by luck, so the busier parties give the truer share.
    busy = pl.col("party_rows") >= pl.col("party_rows").median()
    ordinary = judged.filter(~pl.col("after_fraud")).filter(busy)["follows"]
    bursts = judged.filter("fraud", "after_fraud")["follows"]
    if ordinary.sum() < _MIN_PAIRS:
        return None
    in_bursts = share_interval(bursts.sum(), len(bursts))[0] if len(bursts) else 0.0
    return float(ordinary.sum()) / len(ordinary), in_bursts


def broken_balances(follow_on: tuple[float, float] | None, thinning: float) -> Iterator[Sign]:
    if follow_on:
        ordinary, in_bursts = follow_on[0] * thinning, follow_on[1]
        words = f"only {ordinary:.0%} of its balances follow on from an earlier legitimate row"
        yield Sign(words, 1 / ordinary, favours_fraud=in_bursts > (1 + ordinary) / 2)


def thinned_histories(rows: pl.DataFrame, schema: Schema, thinning: float) -> Iterator[Sign]:
    """Days on end of fraud, at the same multiple of each party's usual pace.

    A real attack is a burst, or has a pace of its own. A steady multiple is the rate of the sampling.
    """
    for role, events in _histories(rows, schema):
        span = pl.col("day").max() - pl.col("day").min()
        runs = (
            events.with_columns(run=pl.struct("party", "fraud").rle_id())
            .group_by("run")
            .agg(pl.first("party"), _FRAUD.first(), rows=pl.len(), days=span)
        )
        long = runs.filter(_FRAUD, pl.col("rows") >= _MIN_RUN_FRAUDS, pl.col("days") >= _MIN_RUN_DAYS)
        in_runs = long.group_by("party").agg(pl.sum("rows", "days"), gaps=(pl.col("rows") - 1).sum())
        overall = events.group_by("party").agg(all_rows=pl.len(), all_days=span)
        paces = in_runs.join(overall, "party").select(
            "gaps",
            "days",
            other_rows=(pl.col("all_rows") - pl.col("rows")) * thinning,
            other_days=pl.col("all_days") - pl.col("days"),
        )
        paces = paces.filter(pl.col("other_rows") > 0, pl.col("other_days") > 0)
        # If the long runs were only the luckier part of all runs, their pace would be high by selection.
        lasting = int(runs.filter(_FRAUD, pl.col("days") >= _MIN_RUN_DAYS)["rows"].sum())
        typical = long["rows"].sum() >= max(0.8 * lasting, 0.2 * int(events["fraud"].sum()))
        if paces.height < _MIN_RUNS or not typical:
            continue
        unthinned = (paces["gaps"] / paces["days"] * paces["other_days"]).sum()
        weight = float(unthinned) / float(paces["other_rows"].sum())
        if weight >= MIN_WEIGHT and _is_steady(paces, weight, thinning):
            yield Sign(
                f"each {role} has about {rounded(weight):g} times as many rows a day in its weeks of fraud "
                "as at other times",
                weight,
            )
            return


def _is_steady(paces: pl.DataFrame, weight: float, thinning: float) -> bool:
    """Whether one multiple fits every party but for chance. Thieves and mules keep a pace of their own."""
    in_runs, days, other_rows, other_days = paces.to_numpy().T
    rows = in_runs + other_rows / thinning
    share = weight * days / (weight * days + other_days / thinning)
    dispersion = np.mean((in_runs - rows * share) ** 2 / (rows * share * (1 - share)))
    return bool(dispersion < 1 + 3 * np.sqrt(2 / len(rows)))


def frauds_crowd(rows: pl.DataFrame, schema: Schema, thinning: float) -> bool:
    for _, events in _histories(rows, schema):
        pairs = events.with_columns(gap=pl.col("day").diff(), alike=_FRAUD.shift() == _FRAUD).filter(
            "alike", pl.col("party") == pl.col("party").shift()
        )
        frauds, others = pairs.filter(_FRAUD)["gap"].to_numpy(), pairs.filter(~_FRAUD)["gap"].to_numpy()
        enough = min(len(frauds), len(others)) >= _MIN_PAIRS
        if enough and 4 * thinning * np.median(frauds) < np.median(others):
            return True
    return False


def _histories(rows: pl.DataFrame, schema: Schema) -> Iterator[tuple[Role, pl.DataFrame]]:
    """For accounts and for counterparties, the rows of those that have a fraud, in order."""
    for role in PARTIES:
        if schema.has(role, Role.TIME):
            party, fraud = pl.col(schema[role]), pl.col(schema[Role.LABEL]).eq_missing(1)
            events = rows.lazy().select(party=party, day=schema.seconds() / DAY, fraud=fraud)
            events = events.filter(pl.col("party").is_in(_defrauded(rows, schema, role).implode()))
            yield role, events.drop_nulls().sort("party", "day", "fraud").collect()


def uncovered_time(rows: pl.DataFrame, schema: Schema) -> Iterator[Sign]:
    """Such as two years of frauds beside one month of legitimate rows."""
    if not schema.has(Role.TIME):
        return
    times = rows.select(time=schema.seconds(), fraud=pl.col(schema[Role.LABEL]).eq_missing(1)).drop_nulls()
    of_frauds = times.filter(_FRAUD)["time"]
    if len(of_frauds) < MIN_FRAUDS:
        return
    # Whole weeks at least, since frauds may have nights, weekends and holidays to themselves.
    length = max(7 * DAY, float(np.ptp(np.quantile(of_frauds, [0.01, 0.99]))) / _PERIODS)
    covered = (times.filter(~_FRAUD)["time"] // length).unique()
    alone = float((~(of_frauds // length).is_in(covered.implode())).sum()) / len(of_frauds)
    if alone > 0.2 and times.height - len(of_frauds) > 10 * len(covered):
        yield Sign(f"{alone:.0%} of its frauds are from weeks in which it has no legitimate row")


def _defrauded(rows: pl.DataFrame, schema: Schema, role: Role) -> pl.Series:
    """Some of the parties that have a fraud: enough to judge by, however large the table."""
    parties = rows[schema[role]].filter(rows[schema[Role.LABEL]].eq_missing(1)).drop_nulls().unique().sort()
    return parties.gather_every(len(parties) // _MAX_PARTIES + 1)


def rounded(weight: float) -> float:
    return float(f"{weight:.2g}")
