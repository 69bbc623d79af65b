"""Telling a sample from whole traffic, by the marks that leaving out legitimate rows makes.

A sample flatters a model twice. Its fraud rate is too high, and so are precision and every probability. And
the parties look busier around their frauds than elsewhere, so account history gives the label away.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.schema import Role, Schema
from trustguard.features.history import DAY, ENTITIES
from trustguard.models.evaluation import share_interval

MIN_FRAUDS = 20
"""Fewer can be one bad afternoon in a small file."""
MIN_WEIGHT = 1.7
"""Whole exports lack some rows too, such as fees and declined payments."""
ORDINARY_RATE, HIGH_RATE, IMPLAUSIBLE_RATE = 0.005, 0.03, 0.05
_MIN_PAIRS = 30
_MIN_LEAD = 6
_MIN_RUNS, _MIN_RUN_FRAUDS, _MIN_RUN_DAYS = 10, 5, 4
_MAX_ROWS = 20_000
_MAX_PARTIES = 1000
_PERIODS = 200
_SIDES = (
    (Role.ACCOUNT, Role.BALANCE_BEFORE, Role.BALANCE_AFTER),
    (Role.COUNTERPARTY, Role.COUNTERPARTY_BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_AFTER),
)
_FRAUD = pl.col("fraud")


@dataclass(frozen=True)
class Sample:
    """Why a table's labelled rows hold more fraud than the traffic that they came from."""

    evidence: str
    """A clause that can follow "because"."""
    weight: float | None = None
    """How many legitimate rows each labelled one stands for, where the evidence shows it."""
    partial_history: bool = True
    """Whether rows are known to be missing. Where only labels are, account history is sound."""

    @property
    def certain(self) -> bool:
        return self.partial_history or self.weight is not None


@dataclass(frozen=True)
class _Sign:
    words: str
    weight: float | None = None
    favours_fraud: bool = True
    """False where it shows that rows are missing, but not that the frauds were spared."""


def find_sample(
    rows: pl.DataFrame, schema: Schema, *, usual_rate: float = 0.0, thinning: float = 1.0
) -> Sample | None:
    """The evidence that conformed rows are a sample, or None if there is none.

    `usual_rate` is the fraud rate of this traffic, if it is known: up to twice that is no cause for doubt.
    `thinning` is the weight of a sample that the caller itself drew from the table in question.
    """
    if not schema.has(Role.LABEL) or (frauds := int(rows[schema[Role.LABEL]].sum())) < MIN_FRAUDS:
        return None
    others, least_rate = (rows.height - frauds) * thinning, max(ORDINARY_RATE, 2 * usual_rate)
    if frauds / (frauds + others) > least_rate and (
        sample := _missing_rows(rows, schema, frauds, usual_rate, thinning)
    ):
        return sample
    legitimate = (rows[schema[Role.LABEL]].count() - frauds) * thinning
    if legitimate and others >= MIN_WEIGHT * legitimate and frauds / (frauds + legitimate) > least_rate:
        return _missing_labels(rows, schema, thinning)
    return None


def undeclared_sample(
    rows: pl.DataFrame, schema: Schema, *, usual_rate: float = 0.0, thinning: float = 1.0
) -> Sample | None:
    """As `find_sample`, unless the user has given a sampling weight or has said that the table is whole."""
    if schema.legit_weight > 1 or schema.complete or schema.simulated:
        return None
    return find_sample(rows, schema, usual_rate=usual_rate, thinning=thinning)


def holds_partial_history(frame: pl.DataFrame, schema: Schema) -> bool:
    """Whether a table, as it was read, is a sample that lacks some of each account's payments."""
    if schema.legit_weight > 1:
        return True
    sample = undeclared_sample(conform(frame, schema, required=()).frame, schema)
    return sample is not None and sample.partial_history


def _missing_rows(
    rows: pl.DataFrame, schema: Schema, frauds: int, usual_rate: float, thinning: float
) -> Sample | None:
    total = frauds + (rows.height - frauds) * thinning
    follow_on = _balances_that_follow_on(rows, schema)
    rate, lowest_rate = frauds / total, share_interval(frauds, total)[0]
    uncovered = [*_uncovered_time(rows, schema)]
    if follow_on and follow_on[0] * thinning * MIN_WEIGHT > 1 and not uncovered:
        # Balances that add up leave no room for missing rows, though whole accounts may be missing.
        return Sample(_too_rich(rate), partial_history=False) if lowest_rate > IMPLAUSIBLE_RATE else None
    signs = [
        *_broken_balances(follow_on, thinning),
        *_thinned_histories(rows, schema, thinning),
        *uncovered,
    ]
    if lowest_rate > IMPLAUSIBLE_RATE:
        signs.append(_Sign(_too_rich(rate)))
    favours_fraud = any(sign.favours_fraud for sign in signs)
    if not (favours_fraud or usual_rate or lowest_rate > HIGH_RATE):
        return None
    ids = _id_spacing(rows, schema)
    # The surest estimate of the weight comes first.
    signs = [*_gaps_in_ids(ids, rows.height, frauds, thinning), *signs]
    weight = next((_rounded(sign.weight) for sign in signs if sign.weight), None)
    evidence, high = "; ".join(sign.words for sign in signs), f"{rate:.1%} of it is fraud"
    if favours_fraud:
        return Sample(evidence, weight)
    if weight and usual_rate / 2 < rate / weight < 2 * usual_rate:
        return Sample(f"{evidence}; {high}, against {usual_rate:.1%} as a rule", weight)
    if lowest_rate <= HIGH_RATE:
        return None
    if signs:
        return Sample(f"{evidence}; {high}")
    # Real attacks come in bursts too, so this is a reason to ask and no more. Unbroken ids answer it.
    if not ids and _frauds_crowd(rows, schema, thinning):
        words = f"{high}, and frauds follow one another far more closely than legitimate rows do"
        return Sample(words, partial_history=False)
    return None


def _too_rich(rate: float) -> str:
    return f"{rate:.0%} of it is fraud, far more than in whole traffic"


def _gaps_in_ids(spacing: dict[str, float], rows: int, frauds: int, thinning: float) -> Iterator[_Sign]:
    for name, step in spacing.items():
        weight = (step * rows - frauds) / max(1, rows - frauds) / thinning
        if weight >= MIN_WEIGHT:
            words = f"'{name}' counts up, and {1 - thinning / step:.0%} of its numbers are missing"
            yield _Sign(words, weight, favours_fraud=False)
            return


def _id_spacing(rows: pl.DataFrame, schema: Schema) -> dict[str, float]:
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


def _balances_that_follow_on(rows: pl.DataFrame, schema: Schema) -> tuple[float, float] | None:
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


def _broken_balances(follow_on: tuple[float, float] | None, thinning: float) -> Iterator[_Sign]:
    if follow_on:
        ordinary, in_bursts = follow_on[0] * thinning, follow_on[1]
        words = f"only {ordinary:.0%} of its balances follow on from an earlier legitimate row"
        yield _Sign(words, 1 / ordinary, favours_fraud=in_bursts > (1 + ordinary) / 2)


def _thinned_histories(rows: pl.DataFrame, schema: Schema, thinning: float) -> Iterator[_Sign]:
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
            "rows",
            during=pl.col("gaps") / pl.col("days"),
            other_rows=(pl.col("all_rows") - pl.col("rows")) * thinning,
            other_days=pl.col("all_days") - pl.col("days"),
        )
        paces = paces.filter(pl.col("other_rows") > 0, pl.col("other_days") > 0)
        # If the long runs were only the luckier part of all runs, their pace would be high by selection.
        lasting = int(runs.filter(_FRAUD, pl.col("days") >= _MIN_RUN_DAYS)["rows"].sum())
        typical = long["rows"].sum() >= max(0.8 * lasting, 0.2 * int(events["fraud"].sum()))
        if paces.height < _MIN_RUNS or not typical:
            continue
        expected = paces["during"] * paces["other_days"]
        low, high = np.quantile(expected / paces["other_rows"], [0.25, 0.75])
        weight = float(expected.sum()) / float(paces["other_rows"].sum())
        if weight >= MIN_WEIGHT and low > 1 and high < 3 * low:
            yield _Sign(
                f"each {role} has about {_rounded(weight):g} times as many rows a day in its weeks of fraud "
                "as at other times",
                weight,
            )
            return


def _frauds_crowd(rows: pl.DataFrame, schema: Schema, thinning: float) -> bool:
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
    for role in ENTITIES:
        if schema.has(role, Role.TIME):
            party, fraud = pl.col(schema[role]), pl.col(schema[Role.LABEL]).eq_missing(1)
            events = rows.lazy().select(party=party, day=schema.seconds() / DAY, fraud=fraud)
            events = events.filter(pl.col("party").is_in(_defrauded(rows, schema, role).implode()))
            yield role, events.drop_nulls().sort("party", "day", "fraud").collect()


def _uncovered_time(rows: pl.DataFrame, schema: Schema) -> Iterator[_Sign]:
    """Such as two years of frauds beside one month of legitimate rows."""
    if not schema.has(Role.TIME):
        return
    times = rows.select(time=schema.seconds(), fraud=pl.col(schema[Role.LABEL]).eq_missing(1)).drop_nulls()
    of_frauds = times.filter(_FRAUD)["time"]
    if len(of_frauds) < MIN_FRAUDS:
        return
    # Whole days at least, since frauds may well have the small hours to themselves.
    length = max(DAY, float(np.ptp(np.quantile(of_frauds, [0.01, 0.99]))) / _PERIODS)
    covered = (times.filter(~_FRAUD)["time"] // length).unique()
    alone = float((~(of_frauds // length).is_in(covered.implode())).sum()) / len(of_frauds)
    if alone > 0.2 and times.height - len(of_frauds) > 10 * len(covered):
        yield _Sign(f"{alone:.0%} of its frauds are from days on which it has no legitimate row")


def _missing_labels(rows: pl.DataFrame, schema: Schema, thinning: float) -> Sample | None:
    """Labels that are missing at random do no harm. Those that are missing only from legitimate rows do."""
    label = pl.col(schema[Role.LABEL])
    if schema.has(Role.TIME):
        # A period that has no labels at all, such as the latest weeks, is simply not used.
        labelled_times = schema.seconds().filter(label == 0)
        rows = rows.filter(
            schema.seconds().is_between(labelled_times.quantile(0.1), labelled_times.quantile(0.9))
        )
    kinds = rows.select(label.fill_null(2)).to_series().to_numpy()
    legitimate, frauds, blank = np.bincount(kinds, minlength=3)
    if frauds < MIN_FRAUDS or not legitimate or (weight := 1 + blank / legitimate) < MIN_WEIGHT:
        return None
    rate = frauds / (frauds + legitimate * thinning)
    words = f"{1 - 1 / weight:.0%} of its other rows have no label"
    hidden = _hidden_frauds(rows, schema, kinds)
    if hidden is None:
        words += f", and {rate:.1%} of the labelled ones are fraud"
        return Sample(words, partial_history=False) if rate > HIGH_RATE else None
    # Of our own sample's unlabelled rows, the frauds were thinned like the rest.
    weight /= 1 + hidden * thinning
    if weight < MIN_WEIGHT:
        return None
    return Sample(f"{words}, and those do not look like its frauds", _rounded(weight), partial_history=False)


def _hidden_frauds(rows: pl.DataFrame, schema: Schema, kinds: np.ndarray) -> float | None:
    """Unlabelled frauds for each labelled one, or None if the table cannot show it.

    Unlabelled rows are a mix of the two classes. Their share in a group that is rich in fraud gives the mix.
    `kinds` is 0 for a legitimate row, 1 for a fraud and 2 for an unlabelled row.
    """
    legitimate, frauds, blank = totals = np.bincount(kinds, minlength=3)
    shares = [np.bincount(kinds[group], minlength=3) / totals for group in _groups(rows, schema)]

    def lead(share: np.ndarray) -> float:
        """By how many standard errors the group holds more of the frauds than of the legitimate rows."""
        return (share[1] - share[0]) / np.sqrt(share[1] / frauds + share[0] / legitimate + 1e-12)

    if not shares or lead(richest := max(shares, key=lead)) < _MIN_LEAD:
        return None
    of_legitimate, of_frauds, of_blank = richest
    scale = blank / frauds / (of_frauds - of_legitimate)
    hidden = (of_blank - of_legitimate) * scale
    noise = 2 * np.sqrt(of_legitimate / legitimate + of_blank / blank) * scale
    if noise > blank / legitimate / 2:
        return None  # Too few rows to tell labels that are missing at random from the other kind.
    return float(hidden) if hidden > noise else 0.0


def _groups(rows: pl.DataFrame, schema: Schema) -> Iterator[np.ndarray]:
    """Sets of rows where fraud may gather: after a party's fraud, in a tail of a number, in a category."""
    for column in schema.columns:
        if column.role in ENTITIES and schema.has(Role.TIME):
            fraud = pl.col(schema[Role.LABEL]).eq_missing(1)
            follows = fraud.shift(fill_value=False).over(column.name, order_by=schema.seconds())
            yield rows.select(follows & pl.col(column.name).is_not_null()).to_series().to_numpy()
        elif column.role in (Role.AMOUNT, Role.TYPE, Role.INPUT):
            cells = rows[column.name]
            some = cells.gather_every(rows.height // _MAX_ROWS + 1).drop_nulls()
            if cells.dtype.is_numeric() and len(some):
                values, shares = cells.cast(pl.Float64).to_numpy(), np.array([0.002, 0.01, 0.05])
                yield from (values <= cut for cut in np.quantile(some, shares))
                yield from (values >= cut for cut in np.quantile(some, 1 - shares))
            else:
                yield from (cells.eq_missing(value).to_numpy() for value in some.unique().sort().head(20))


def _defrauded(rows: pl.DataFrame, schema: Schema, role: Role) -> pl.Series:
    """Some of the parties that have a fraud: enough to judge by, however large the table."""
    parties = rows[schema[role]].filter(rows[schema[Role.LABEL]].eq_missing(1)).drop_nulls().unique().sort()
    return parties.gather_every(len(parties) // _MAX_PARTIES + 1)


def _rounded(weight: float) -> float:
    return float(f"{weight:.2g}")
