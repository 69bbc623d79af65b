"""Joined columns that were filled in after the fraud, such as a status of Blocked in today's customer table.

Such a cell sits beside the victim's honest payments too, so it does not stand out among the rows. It does
among the customers.
"""

import re

import numpy as np
import polars as pl

from trustguard.data.inference.headers import spoken
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.features.side_tables.keys import key_of
from trustguard.features.side_tables.wording import owner_noun

_VERDICT_NAME = r"fraud|charge ?back|\bcbk\b|scam|disput|victim|compromis|black ?list|\bmule|\blabel\b"
_MIN_SHARE_DEFRAUDED, _MIN_LIFT, _MIN_SHARE_OF_VICTIMS = 0.5, 4, 0.1
_MIN_LOG_LIKELIHOOD = 12


def hindsight_columns(frame: pl.DataFrame, schema: Schema) -> dict[str, str]:
    """The reason for each. Events and dated versions are safe, since a payment sees only earlier ones."""
    reasons = {}
    for join in schema.joins if schema.has(Role.LABEL) else ():
        if join.time or not all(name in frame.columns for name, _ in join.keys):
            continue
        used = {column.name for column in schema.used_from(join)}
        columns = [c for c in schema.columns if c.name in used and c.role in (Role.INPUT, Role.ENTITY)]
        keys = key_of([frame[name] for name, _ in join.keys])
        label, noun = pl.col(schema[Role.LABEL]), owner_noun(join, schema)
        owners = frame.group_by(keys.alias("side:key")).agg(label.max(), *(pl.last(c.name) for c in columns))
        owners = owners.drop_nulls(["side:key", schema[Role.LABEL]])
        for column in columns:
            if re.search(_VERDICT_NAME, spoken(column.name)):
                reasons[column.name] = (
                    "Its name says that it records fraud, and its table does not say since when."
                )
            elif found := _marked(owners[column.name], column, owners[schema[Role.LABEL]]):
                reasons[column.name] = (
                    f"It looks filled in after the fact: {found[0]:,} of the {found[1]:,} {noun}s that it "
                    "marks had a fraud. Date each version of a row to use it."
                )
    return reasons


def _marked(cells: pl.Series, column: Column, victims: pl.Series) -> tuple[int, int] | None:
    """The victims and all keys in the group, if some value, blank or end of a range holds mostly victims."""
    by_value = column.role is Role.INPUT and column.kind is not Kind.DATETIME
    rows = pl.DataFrame({"value": cells if by_value else cells.is_null(), "victim": victims.cast(pl.Int64)})
    groups = rows.group_by("value").agg(pl.sum("victim"), pl.len().cast(pl.Int64)).sort("value")
    counts = groups.select("victim", "len").to_numpy()
    candidates = [counts]
    if by_value and column.kind is Kind.NUMBER:
        filled = counts[groups["value"].is_not_null().to_numpy()]
        candidates += [filled.cumsum(axis=0), filled[::-1].cumsum(axis=0)]
    hit, size = np.concatenate(candidates).T
    total, keys = counts.sum(axis=0)
    share, elsewhere = hit / size, (total - hit + 1) / (keys - size + 1)
    telling = (share >= _MIN_SHARE_DEFRAUDED) & (share >= _MIN_LIFT * elsewhere)
    with np.errstate(divide="ignore", invalid="ignore"):
        likelihood = hit * np.log(share * keys / total) - hit + size * total / keys
    telling &= (hit >= _MIN_SHARE_OF_VICTIMS * total) & (likelihood >= _MIN_LOG_LIKELIHOOD)
    best = np.where(telling, likelihood, 0).argmax() if telling.any() else None
    return None if best is None else (int(hit[best]), int(size[best]))
