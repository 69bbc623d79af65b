"""Columns that give the label away: they look perfect in training and are not there when it counts."""

import re

import numpy as np
import polars as pl

from trustguard.data.events import Status, has_status, status
from trustguard.data.schema import BALANCES, Role, Schema
from trustguard.features.row_features import input_feature
from trustguard.features.side_tables.hindsight import hindsight_columns

_LEGITIMATE_ROWS = 200_000
_MIN_FRAUDS = 5
_MIN_UNSETTLED = 10
_FEW_VALUES = 50
_VERDICT_NAME = re.compile(r"flagged|chargeback_?(flag|status|reason|code)?$", re.IGNORECASE)


def leaking_columns(frame: pl.DataFrame, schema: Schema) -> dict[str, str]:
    """The reason for each input of a conformed, labelled frame that should not be learnt from."""
    names = [column.name for column in schema.columns if column.role in (Role.INPUT, Role.TYPE, Role.ENTITY)]
    entities = {column.name for column in schema.columns if column.role is Role.ENTITY}
    label = frame[schema[Role.LABEL]]
    legitimate_rows = (label == 0).arg_true()
    stride = max(1, len(legitimate_rows) // _LEGITIMATE_ROWS)
    fraud_rows, legitimate_rows = (label == 1).arg_true(), legitimate_rows.gather_every(stride)
    if len(fraud_rows) < _MIN_FRAUDS or legitimate_rows.is_empty():
        return {}
    reasons = {
        name: _evidence(
            frame[name][fraud_rows],
            frame[name][legitimate_rows],
            stride * schema.legit_weight,
            by_value=name not in entities,
        )
        or (_VERDICT_NAME.search(name) and "Its name says that it is another system's verdict.")
        for name in names
    }
    found = {name: reason for name, reason in reasons.items() if reason}
    return _restating_status(frame, schema) | found | hindsight_columns(frame, schema)


def _restating_status(frame: pl.DataFrame, schema: Schema) -> dict[str, str]:
    """Inputs such as a decline reason, or an approval code or a balance that declined rows lack."""
    if not has_status(schema):
        return {}
    rows = frame.gather_every(frame.height // _LEGITIMATE_ROWS + 1)
    statuses = rows.select(status(schema)).to_series()
    reason = "It shows whether the payment went through, which is known only afterwards."
    columns = [column for column in schema.columns if column.role in (Role.INPUT, *BALANCES)]
    inputs = rows.select(input_feature(column, schema).formula.alias(column.name) for column in columns)
    blanks = rows.select(pl.col(c.name).is_null() for c in schema.columns if c.role is Role.ENTITY)
    return {cells.name: reason for cells in (*inputs, *blanks) if _tells_status(cells, statuses)}


def _tells_status(cells: pl.Series, statuses: pl.Series) -> bool:
    """Whether nearly all declines, or nearly all reversals, have values that settled rows do not have."""
    if cells.n_unique() > _FEW_VALUES:  # Then only a blank or a zero can tell.
        cells = cells == 0 if cells.dtype.is_numeric() else cells.is_null()
    rows = pl.DataFrame({"value": cells, "status": statuses})
    unsettled = pl.col("status") != Status.SETTLED
    telling = unsettled.mean().over("value") >= 0.98
    by_status = rows.with_columns(telling=telling).filter(unsettled).group_by("status")
    found = by_status.agg(share=pl.col("telling").mean(), rows=pl.len())
    return not found.filter(pl.col("share") >= 0.9, pl.col("rows") >= _MIN_UNSETTLED).is_empty()


def _evidence(frauds: pl.Series, legitimate: pl.Series, weight: float, *, by_value: bool) -> str:
    """Frauds may well share devices that nobody else has, so an entity is not judged `by_value`."""
    if abs(frauds.null_count() / len(frauds) - legitimate.null_count() / len(legitimate)) > 0.98:
        return "It gives the label away: whether it is blank tells fraud from legitimate."
    usual = legitimate.mode().head(1)
    unusual_frauds, unusual_legitimate = (int(rows.ne_missing(usual).sum()) for rows in (frauds, legitimate))
    if unusual_frauds >= _MIN_FRAUDS and unusual_legitimate * weight <= unusual_frauds / 50:
        return f"It gives the label away: it is set on {unusual_frauds:,} frauds and on next to nothing else."
    if not by_value:
        return ""
    if frauds.n_unique() <= min(_FEW_VALUES, len(frauds) / 5):
        only_in_frauds = ~frauds.is_in(legitimate.unique().implode(), nulls_equal=True)
        if only_in_frauds.sum() >= 0.95 * len(frauds):
            return "It gives the label away: frauds have values that no legitimate row has."
    elif frauds.dtype.is_numeric() and _separated(frauds, legitimate):
        return "It gives the label away: one cut on it tells fraud from legitimate almost without error."
    return ""


def _separated(frauds: pl.Series, legitimate: pl.Series) -> bool:
    fraud_values, values = frauds.drop_nulls().to_numpy(), legitimate.drop_nulls().to_numpy()
    if not len(values):
        return False
    low, high = np.quantile(values, [0.001, 0.999])
    return bool(max((fraud_values < low).sum(), (fraud_values > high).sum()) >= 0.99 * len(frauds))
