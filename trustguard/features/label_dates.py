"""Whether a column of dates really says when each label became known.

A column such as `confirmed_at` may only say when the payment went through. Believed, it would tell a model
about each fraud the moment that it happens, which no live system knows.
"""

import polars as pl

from trustguard.data.schema import Role, Schema
from trustguard.features.choice import FeatureChoice, without
from trustguard.features.history import DAY, HOUR, end_of_day

_MAX_PROMPT_FRAUDS = 0.2
_MAX_ROWS = 100_000


def with_believable_dates(rows: pl.DataFrame, schema: Schema, choice: FeatureChoice) -> Schema:
    """The schema without its label date, if the conformed rows show that it is something else."""
    doubt = None if choice.trust_label_dates else doubt_about_dates(rows, schema)
    if doubt is None:
        return schema
    reason = (
        f"It cannot be when the labels became known: {doubt}. Each label counts from "
        f"{choice.label_delay_days:g} days after its payment instead (--trust-label-dates overrules this)."
    )
    return without(schema, {schema[Role.LABEL_DATE]: reason})


def doubt_about_dates(rows: pl.DataFrame, schema: Schema) -> str | None:
    """The evidence against the label dates, in words."""
    if not schema.has(Role.LABEL, Role.LABEL_DATE, Role.TIME):
        return None
    label, date = pl.col(schema[Role.LABEL]), schema.seconds(Role.LABEL_DATE)
    lag = (end_of_day(date) if schema.dated else date) - schema.seconds()
    prompt = rows.filter(label == 1).select((lag < HOUR).mean()).item()
    if prompt is not None and prompt > _MAX_PROMPT_FRAUDS:
        return f"it dates {prompt:.0%} of the frauds less than an hour after their payment"
    # A payment is known to be good only once there has been time to dispute it.
    legitimate = rows.gather_every(rows.height // _MAX_ROWS + 1).filter(label == 0)
    routine = legitimate.select((lag < DAY).fill_null(False).mean()).item()
    if routine is not None and routine > 0.5:
        return f"it dates {routine:.0%} of the legitimate rows less than a day after their payment"
    return None
