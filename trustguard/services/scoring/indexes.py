"""An index of a product's history that the dashboard keeps between one edit of a transaction and the next.

A party's rows are quickly found in the stored files. A device's or a network's are not, so a model with such
entities would read the whole history for every edit.
"""

import threading

import numpy as np
import polars as pl

from trustguard.data.facts import facts_of
from trustguard.data.identity import Matching, may_match
from trustguard.features.history import HistoryRules
from trustguard.ledger.index import Index
from trustguard.ledger.records import KEY, history_facts
from trustguard.ledger.snapshot import STANDING, Snapshot

MAX_INDEXES = 2
_kept: dict[object, Index] = {}
_lock = threading.Lock()


def history_columns(
    history: Snapshot, rules: HistoryRules, row: pl.DataFrame, original: pl.DataFrame
) -> pl.DataFrame | None:
    """Those of one conformed row. Its past has no stored copy of it, or of the `original` that it edits.

    None if the history is too long to hold in memory.
    """
    index = _index(history, rules)
    if index is None or index.history is None:
        return None
    history = Snapshot.of(history.workspace, history.product.name, history.schema)
    history = history.as_of(index.product.revision).read_by(rules)
    own, before = (facts_of(rows, history.schema, rules.columns) for rows in (row, original))
    near = history.labelled(history.facts(STANDING & (may_match(own) | may_match(before))))
    near = history_facts(near, history.schema, rules.columns).drop(KEY)
    others = Matching.of(before, near).unmatched(near.height)
    edited, near = near.filter(~others), near.filter(others)
    matching = Matching.of(own, near)
    removed = edited.vstack(near.filter(~matching.unmatched(near.height)))
    asked = matching.completed(own, near)
    return index.history.changed(asked, removed, np.zeros(1, bool)).columns(np.arange(1))


def _index(history: Snapshot, rules: HistoryRules) -> Index | None:
    name = history.workspace, history.product.name, history.schema, rules
    with _lock:
        held = _kept.pop(name, None)
        is_behind = held and held.product.revision <= history.product.revision
        index = held.caught_up(history.workspace) if held and is_behind else None
        if index is None:
            del held
            while len(_kept) >= MAX_INDEXES:
                del _kept[next(iter(_kept))]
            index = Index.of(history, rules)
        if index:
            _kept[name] = index
        return index
