"""Columns that a file computed from its other columns, found so that made-up rows compute them too."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.balancing.gan.marginals import CENT, Floats, rounded, step_of
from trustguard.data.schema import SETTLED_BALANCES, Kind, Role, Schema
from trustguard.features.feature import Feature
from trustguard.features.row_features import MONEY_ROLES, USUAL_FOR_TYPE, current_features

_EXAMINED_ROWS = 2000
_MAX_TERMS = 100


@dataclass(frozen=True, eq=False)
class Formula:
    name: str
    total: pl.Expr
    step: float | None

    def values(self, rows: pl.DataFrame) -> pl.Series:
        totals = rows.select(self.total).to_series().to_numpy()
        return pl.Series(self.name, rounded(totals, self.step), nan_to_null=True)


def own_features(schema: Schema) -> list[Feature]:
    """The derived features that need nothing but the row."""
    return [f for f in current_features(schema) if USUAL_FOR_TYPE not in f.formula.meta.root_names()]


def formulas_in(frauds: pl.DataFrame, schema: Schema) -> list[Formula]:
    """In the order in which to compute them: a balance that a fee enters, then sums, hours and the like."""
    rows = frauds.gather_every(1 + frauds.height // _EXAMINED_ROWS)
    inputs = [c.name for c in schema.columns if c.role is Role.INPUT and c.kind is Kind.NUMBER]
    money = [schema[role] for role in MONEY_ROLES if schema.has(role)]
    settled = [schema[role] for role in SETTLED_BALANCES if schema.has(role)]
    unsettled = [pl.col(name) for name in money if name not in settled]
    found: list[Formula] = []
    charges: set[str] = set()
    for name in settled:
        if _fitted(rows, name, unsettled):
            continue
        with_one = (_fitted(rows, name, [*unsettled, pl.col(charge)]) for charge in inputs)
        if formula := next(filter(None, with_one), None):
            found.append(formula)
            charges.update(formula.total.meta.root_names())
    terms = [*map(pl.col, money), *(feature.formula for feature in own_features(schema)), *_calendar(schema)]
    for name in inputs:
        if name not in charges and (formula := _fitted(rows, name, terms)):
            found.append(formula)
        else:
            terms.append(pl.col(name))
    return found


def _calendar(schema: Schema) -> list[pl.Expr]:
    if not schema.dated:
        return []
    moment = pl.col(schema[Role.TIME]).dt
    return [moment.weekday(), moment.day(), moment.month(), moment.year()]


def _fitted(rows: pl.DataFrame, name: str, terms: list[pl.Expr]) -> Formula | None:
    """The column as a weighted sum of terms, if it is one in every row."""
    if not 0 < len(terms) <= min(_MAX_TERMS, rows.height / 2):
        return None
    terms = [term.cast(pl.Float64).alias(str(place)) for place, term in enumerate(terms)]
    target, known = rows[name].cast(pl.Float64).to_numpy(), rows.select(terms).to_numpy()
    usable = np.isfinite(known).all(axis=0) & _varies(known)
    if not (usable.any() and np.isfinite(target).all() and _varies(target)):
        return None
    known = known[:, usable]
    centre, spread = known.mean(axis=0), known.std(axis=0)
    effects = np.linalg.lstsq((known - centre) / spread, target - target.mean(), rcond=1e-9)[0]
    weights = effects / spread
    constant = target.mean() - centre @ weights
    if np.abs(known @ weights + constant - target).max() > min(CENT, target.std() / 100):
        return None
    parts = (terms[place] * weight for place, weight in zip(np.flatnonzero(usable), weights, strict=True))
    return Formula(name, sum(parts, pl.lit(constant)), step_of(target))


def _varies(values: Floats) -> Floats:
    """In more than a few rows, since any handful of rows can be fitted by chance."""
    return (values != np.median(values, axis=0)).sum(axis=0) >= 5
