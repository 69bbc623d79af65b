"""What is odd about a row that can still be scored: unusual blanks, unknown categories, impossible values."""

from collections.abc import Iterator
from typing import cast

import polars as pl

from trustguard.data import events
from trustguard.data.facts import seconds_of
from trustguard.data.parsing.cell_problems import is_misread, quoted
from trustguard.data.schema import BALANCES, Role
from trustguard.data.values import nulls
from trustguard.features.feature_set import MAX_CATEGORIES
from trustguard.features.row_features import YEAR
from trustguard.models.bundle import Bundle

SEPARATOR = "; "
USUAL_BLANK_SHARE = 0.01
"""A blank is no problem in a column that had this share of them, or more, in training."""
_MAY_BE_BLANK = (Role.TIME_OF_DAY, Role.CREDIT, Role.CURRENCY, Role.DIRECTION, Role.STATUS)
_OLDEST = 120
_CENT = 0.011


def problems(
    bundle: Bundle, rows: pl.DataFrame, misread: pl.Series | None = None, *, bookkeeping: bool = False
) -> pl.Series:
    """Each row's problems in one text, or null. What `conform` could not read, `misread`, comes first.

    `bookkeeping` adds balances that do not add up. That helps someone editing a row, but in a
    batch it would bury the real problems, since many exports leave balances at zero.
    """
    text = nulls(pl.String(), rows.height) if misread is None else misread
    checks = [
        *_blank_or_unknown(bundle, rows, text),
        *_unmatched(bundle, rows),
        *_unknown_outcomes(bundle, rows),
        *_impossible(bundle, rows),
    ]
    checks += _inconsistent(bundle) if bookkeeping else []
    if not checks:
        return text
    found = rows.select(condition.fill_null(False).alias(str(n)) for n, (condition, _) in enumerate(checks))
    messages = [
        pl.when(flags).then(message) for flags, (_, message) in zip(found, checks, strict=True) if flags.any()
    ]
    if not messages:
        return text
    told = pl.concat_str([pl.lit(text), *messages], separator=SEPARATOR, ignore_nulls=True)
    return rows.select(told.replace("", None)).to_series()


Check = tuple[pl.Expr, pl.Expr]


def _blank_or_unknown(bundle: Bundle, rows: pl.DataFrame, misread: pl.Series) -> Iterator[Check]:
    for column in bundle.inputs:
        may_be_blank = column.role in _MAY_BE_BLANK or column.name in bundle.schema.joined
        has_blanks = not may_be_blank and rows[column.name].has_nulls()
        if has_blanks and _usual_blanks(bundle, column.name) < USUAL_BLANK_SHARE:
            clock = column.role is Role.TIME and bundle.schema.name(Role.TIME_OF_DAY)
            names = f"'{column.name}' or '{clock}'" if clock else f"'{column.name}'"
            blank = rows[column.name].is_null() & ~is_misread(column, misread)
            yield (
                pl.lit(blank),
                pl.lit(f"{names} is blank, so it was scored as unknown"),
            )
        if column.name in bundle.categories and len(bundle.categories[column.name]) < MAX_CATEGORIES:
            values = rows[column.name]
            uncoded = bundle.features.codes(values) < 0
            if uncoded.sum() > values.null_count():
                unseen = pl.Series(uncoded) & values.is_not_null()
                shown = quoted(values.cast(pl.String).set(~unseen, None))
                yield pl.lit(unseen), pl.lit(f"'{column.name}' is " + shown + ", which the model never saw")


def _unmatched(bundle: Bundle, rows: pl.DataFrame) -> Iterator[Check]:
    """A payment that finds nothing in a side table, where nearly all did in training."""
    inputs = {column.name for column in bundle.inputs}
    for join in bundle.schema.joins:
        names = [column.name for column in join.columns if column.name in inputs]
        may_be = all(rows[name].has_nulls() for name in names)
        if may_be and any(_usual_blanks(bundle, name) < USUAL_BLANK_SHARE for name in names):
            told = f"the table '{join.name}' has nothing for its '{join.keys[0][0]}'"
            yield pl.all_horizontal(pl.col(name).is_null() for name in names), pl.lit(told)


def _unknown_outcomes(bundle: Bundle, rows: pl.DataFrame) -> Iterator[Check]:
    column = bundle.schema.column(Role.STATUS)
    if (
        column
        and column.name in rows.columns
        and (unknown := events.unexplained(column, rows[column.name])).any()
    ):
        shown = quoted(rows[column.name].cast(pl.String).set(~unknown, None))
        told = f"'{column.name}' is " + shown + ", which is no known outcome, so it was taken as settled"
        yield pl.lit(unknown), pl.lit(told)


def _usual_blanks(bundle: Bundle, name: str) -> float:
    """The share of blanks that the model met. An older bundle knows it only of its features."""
    reference = bundle.reference
    if name in reference.blanks or name not in bundle.features.columns:
        return reference.blanks.get(name, 0.0)
    # A category's first band holds its blanks.
    return reference.features[name].shares[0 if name in bundle.categories else -1]


def _impossible(bundle: Bundle, rows: pl.DataFrame) -> Iterator[Check]:
    """A negative value counts only where the training data had none to speak of."""
    schema = bundle.schema
    for column in bundle.inputs:
        usual = bundle.reference.features.get(column.name)
        negative = column.role in (Role.AMOUNT, *BALANCES) and cast(float, rows[column.name].min() or 0) < 0
        if negative and usual and min(usual.edges, default=0) >= 0:
            yield pl.col(column.name) < 0, pl.lit(f"'{column.name}' is negative")
    if "age" in bundle.features.computed:
        message = f"'{schema[Role.BIRTH_DATE]}' gives an impossible age"
        born, times = (seconds_of(rows[schema[r]], schema).to_numpy() for r in (Role.BIRTH_DATE, Role.TIME))
        if (impossible := (times < born) | (times - born > _OLDEST * YEAR)).any():
            yield pl.lit(pl.Series(impossible)), pl.lit(message)


def _inconsistent(bundle: Bundle) -> Iterator[Check]:
    schema = bundle.schema
    if not schema.has(Role.AMOUNT, Role.BALANCE_BEFORE, Role.BALANCE_AFTER):
        return
    amount, before, after = (
        pl.col(schema[role]) for role in (Role.AMOUNT, Role.BALANCE_BEFORE, Role.BALANCE_AFTER)
    )
    moved = events.status(schema) == events.Status.SETTLED.value
    overdrawn = (
        moved & ~events.incoming(schema) & (after <= before) & (after >= 0) & (amount.abs() > before + _CENT)
    )
    yield overdrawn, pl.lit("the amount is more than the account held")
    unexplained = ((before - after).abs() - amount.abs()).abs() > _CENT
    yield unexplained & moved & ~overdrawn, pl.lit("the sender's balance does not change by the amount")
