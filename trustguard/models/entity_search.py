"""Finding entities among anonymous columns, such as `card1` and `addr1`.

An entity's frauds come together: where its earlier rows held more fraud than a model expected, so do its
later ones. A count or a score has no such memory once the model has read it.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.facts import CELL, facts_of
from trustguard.data.inference import headers
from trustguard.data.schema import Kind, Role, Schema
from trustguard.features.entities import THE_AMOUNT, Entity, EntityPart, with_hashes
from trustguard.features.entity_candidates import Side, entity_parts
from trustguard.features.entity_history import Hashes, mixed
from trustguard.features.event_index import Mask
from trustguard.models.evaluation.metrics import Floats

MAX_FOUND, MAX_PARTS, MAX_COLUMNS = 10, 4, 60
_MIN_VALUES, _JUDGED_ROWS = 30, 50_000
_GROUPS = 2**19
_PRIOR_FRAUDS = 0.5
_MIN_GAIN = 0.001
"""The share of the log loss that a further entity must remove."""
_STRENGTHS = (0.3, 0.7)

Singles = NDArray[np.float32]


def anonymous_parts(rows: pl.DataFrame, schema: Schema) -> list[EntityPart]:
    """Inputs that could be identifiers: many whole numbers or categories, each of which recurs."""
    return [
        part
        for part, cells in _recurring(rows, schema).items()
        if cells.n_unique() >= _MIN_VALUES and not (headers.is_measure(cells.name) or _is_a_count(cells))
    ]


def entities_by_evidence(
    rows: pl.DataFrame, schema: Schema, leads: list[EntityPart], expected: Floats, known: Mask, late: Mask
) -> list[Entity]:
    """One at a time, the entity that adds most to those before it. Each may grow by one more column.

    `expected` is each row's probability of fraud, and the `known` rows are asked to foretell the `late` ones.
    """
    leads = [*leads, *entity_parts(schema)][:MAX_COLUMNS]
    others = _recurring(rows, schema)
    further = [*leads, *([THE_AMOUNT] if schema.has(Role.AMOUNT) else [])]
    further += sorted(others.keys() - leads, key=lambda part: (-others[part].n_unique(), part.name))
    further = further[: MAX_COLUMNS + 1]
    hashed = with_hashes(facts_of(rows, schema, [part.column for part in further if part.column]), further)
    values = {part: hashed[part.hashed].fill_null(0).to_numpy() for part in further}
    memory = _Memory(rows[schema[Role.LABEL]].eq_missing(1).to_numpy(), expected, known, late)

    untried: dict[Side, Singles] = {(part,): memory.excess(values[part], values[part]) for part in leads}
    found: list[Side] = []
    while untried and len(found) < MAX_FOUND:
        gain, strength, side = max(
            ((memory.gain(s * excess), s, side) for side, excess in untried.items() for s in _STRENGTHS),
            key=lambda tried: tried[0],
        )
        if gain < _MIN_GAIN:
            break
        memory.learn(strength * untried.pop(side))
        found.append(side)
        hashes, met = values[side[0]], [set(other) for other in (*found, *untried)]
        for part in side[1:]:
            hashes = mixed(hashes, values[part])
        for part in further if len(side) < MAX_PARTS else ():
            if {*side, part} not in met:
                untried[(*side, part)] = memory.excess(mixed(hashes, values[part]), values[side[0]])
    return [Entity(side) for side in found]


class _Memory:
    """How well the late rows are foretold so far."""

    def __init__(self, fraud: Mask, expected: Floats, known: Mask, late: Mask) -> None:
        self._known, self._late = np.flatnonzero(known), np.flatnonzero(late)
        self._frauds, self._expected = fraud[known], expected[known]
        self._sign = np.where(fraud[late], -1, 1).astype(np.float32)
        self._margin = np.log(expected[late] / (1 - expected[late])).astype(np.float32)
        self._loss = self._loss_at(self._margin)

    def excess(self, hashes: Hashes, lead: Hashes) -> Singles:
        """For each late row, the log of its group's known frauds over those expected; 0 for a blank."""
        group = (hashes % np.uint64(_GROUPS)).astype(np.intp)
        earlier, later = group[self._known], group[self._late]
        seen, expected = (
            np.bincount(earlier, each, _GROUPS)[later] for each in (self._frauds, self._expected)
        )
        found = np.log((seen + _PRIOR_FRAUDS) / (expected + _PRIOR_FRAUDS))
        return np.where(lead[self._late] == 0, 0, found).astype(np.float32)

    def gain(self, excess: Singles) -> float:
        return 1 - self._loss_at(self._margin + excess) / self._loss

    def learn(self, excess: Singles) -> None:
        self._margin += excess
        self._loss = self._loss_at(self._margin)

    def _loss_at(self, margin: Singles) -> float:
        return float(np.log1p(np.exp(self._sign * margin)).sum())


def _recurring(rows: pl.DataFrame, schema: Schema) -> dict[EntityPart, pl.Series]:
    """The inputs that are whole numbers or categories, with some of their filled cells."""
    found = {}
    for column in sorted(schema.columns, key=lambda column: column.name.lower()):
        if column.role is Role.INPUT and column.kind is not Kind.DATETIME:
            cells = rows[column.name].tail(_JUDGED_ROWS).drop_nulls()
            whole = column.kind is not Kind.NUMBER or (cells % 1 == 0).all()
            if whole and 1 < cells.n_unique() <= len(cells) / 2:
                found[EntityPart(CELL + column.name)] = cells
    return found


def _is_a_count(cells: pl.Series) -> bool:
    """Counts crowd at their low end, and identifiers do not."""
    return cells.dtype.is_numeric() and 2 * (cells.abs() <= 10).sum() > len(cells)
