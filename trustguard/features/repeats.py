"""Counting a transaction once when two tables both hold it."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import CONTENT, Role, Schema
from trustguard.data.values import identifier_text
from trustguard.features.history import ENTITIES
from trustguard.features.timeline import Ints

_LABELS = (Role.LABEL, Role.LABEL_DATE)


def merged(
    frame: pl.DataFrame, earlier: pl.DataFrame, schema: Schema, *, exact: bool = False
) -> pl.DataFrame:
    """The frame's rows, then the other earlier ones. A row in both counts once and keeps its label.

    Unless `exact`, repeats stay where the frame is a single moment, since no history feature can see them.
    """
    key = [schema[role] for role in CONTENT if schema.has(role)]
    labels = [schema[role] for role in _LABELS if schema.has(role)]
    if schema.has(Role.ID) and not any(table[schema[Role.ID]].has_nulls() for table in (frame, earlier)):
        key.append(schema[Role.ID])
    frame, earlier = (table[[*key, *labels]] for table in (frame, earlier))
    ids = {schema.name(role) for role in (*ENTITIES, Role.ID)}
    for name in key:
        if frame[name].dtype != earlier[name].dtype:
            frame, earlier = (
                table.with_columns(
                    identifier_text(table[name]) if name in ids else table[name].cast(pl.Float64)
                )
                for table in (frame, earlier)
            )
    # Only rows from the frame's own period can be repeats, and they are usually few.
    time = schema[Role.TIME]
    first, last = frame[time].min(), frame[time].max()
    if first == last and not exact:
        return frame.vstack(earlier)
    if not (overlaps := earlier[time].is_between(first, last).fill_null(False)).any():
        return frame.vstack(earlier)
    candidates = earlier.filter(overlaps)
    own, repeats = pairs(*(table[key].hash_rows().to_numpy() for table in (frame, candidates)))
    twins = pl.Series(dtype=pl.UInt32).extend_constant(None, frame.height).scatter(own, repeats)
    labelled = frame.with_columns(pl.coalesce(name, candidates[name].rechunk()[twins]) for name in labels)
    unrepeated = np.ones(candidates.height, np.bool_)
    unrepeated[repeats] = False
    return pl.concat([labelled, candidates.filter(unrepeated), earlier.filter(~overlaps)])


def pairs(left: NDArray[np.uint64], right: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """Positions that pair the nth occurrence of a hash on the left with its nth on the right."""
    left_order, right_order = np.argsort(left, kind="stable"), np.argsort(right, kind="stable")
    left, right = left[left_order], right[right_order]
    occurrence = np.arange(left.size) - np.searchsorted(left, left)
    place = np.searchsorted(right, left) + occurrence
    found = place < np.searchsorted(right, left, side="right")
    return left_order[found], right_order[place[found]]
