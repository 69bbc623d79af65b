"""Exact SHAP values of shallow boosted trees, looked up instead of worked out for each row.

What a leaf gives to the columns on its path depends only on which of those columns' tests a row fails.
Depth six has 64 such patterns, so each is worked out once.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trustguard.features.feature_set import Matrix
from trustguard.features.timeline import Ints
from trustguard.models.classifiers.base import Floats

_DEEPEST = 8
"""A pattern is one byte."""
_MAX_ENTRIES = 30_000_000
_ROWS_AT_ONCE = 256
_UNUSED = -1


@dataclass(frozen=True)
class _Level:
    """The nodes of all trees at one depth. The next level holds the left children, then the right ones."""

    splits: NDArray[np.bool_]
    readings: Ints
    """The column that each split reads, in the second copy of the matrix if blanks go right."""
    thresholds: NDArray[np.float32]
    bits: NDArray[np.uint8]


@dataclass(frozen=True)
class ShapTables:
    levels: list[_Level]
    leaves: list[Ints]
    """For each column, the leaves whose path tests it."""
    gifts: list[NDArray[np.float32]]
    """For each column, what each of those leaves gives it under each pattern."""

    def values(self, matrix: Matrix) -> Floats:
        values = np.empty(matrix.shape)
        for start in range(0, len(matrix), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            failed = self._failed(matrix[rows])
            for column, (leaves, gifts) in enumerate(zip(self.leaves, self.gifts, strict=True)):
                entries = failed[leaves] + np.arange(0, gifts.size, gifts.shape[1])[:, None]
                values[rows, column] = gifts.take(entries).sum(axis=0, dtype=np.float64)
        return values

    def _failed(self, matrix: Matrix) -> NDArray[np.uint8]:
        """Each row's pattern at each leaf."""
        cells = np.vstack([np.where(np.isnan(matrix), blank, matrix).T for blank in (-np.inf, np.inf)])
        failed, at_leaves = np.zeros((len(self.levels[0].splits), len(matrix)), np.uint8), []
        for level in self.levels:
            at_leaves.append(failed[~level.splits])
            so_far, turned_left = (
                failed[level.splits],
                (cells[level.readings] < level.thresholds) * level.bits,
            )
            failed = np.vstack([so_far | (turned_left ^ level.bits), so_far | turned_left])
        return np.vstack(at_leaves)


def shap_tables(trees: list[dict[str, Any]], width: int) -> ShapTables | None:
    """From trees in XGBoost's JSON form that read `width` columns; None if the tables would be too large."""

    def joined(name: str, dtype: type) -> NDArray[Any]:
        return np.concatenate([np.array(tree[name], dtype) for tree in trees])

    sizes = [len(tree["left_children"]) for tree in trees]
    nodes = np.array([0, *accumulate(sizes)][:-1])
    left, right = (joined(f"{side}_children", np.int64) for side in ("left", "right"))
    roots, cover = np.repeat(nodes, sizes), joined("sum_hessian", np.float64)
    column, blanks_left = joined("split_indices", np.int64), joined("default_left", np.bool_)
    number = joined("split_conditions", np.float32)  # A split's threshold, or a leaf's value.

    # A path has a slot for each column that it tests, with the share of the training weight that passes.
    tested, shares = np.full((len(nodes), _DEEPEST), _UNUSED), np.ones((len(nodes), _DEEPEST))
    levels: list[_Level] = []
    ends = []
    while len(nodes):
        splits = left[nodes] >= 0
        if len(levels) == _DEEPEST and splits.any():
            return None
        ends.append((number[nodes[~splits]], tested[~splits], shares[~splits]))
        parents, tested, shares = nodes[splits], tested[splits], shares[splits]
        slots = ((tested == column[parents, None]) | (tested == _UNUSED)).argmax(axis=1)
        tested[np.arange(len(parents)), slots] = column[parents]
        readings = column[parents] + width * ~blanks_left[parents]
        levels.append(_Level(splits, readings, number[parents, None], (1 << slots[:, None]).astype(np.uint8)))
        nodes = np.concatenate([side[parents] + roots[parents] for side in (left, right)])
        tested, shares = np.tile(tested, (2, 1)), np.tile(shares, (2, 1))
        shares[np.arange(len(nodes)), np.tile(slots, 2)] *= cover[nodes] / np.tile(cover[parents], 2)

    depth = max(len(levels) - 1, 1)
    worth, tested, shares = map(np.concatenate, zip(*ends, strict=True))
    if len(worth) * depth << depth > _MAX_ENTRIES or not (shares > 0).all():
        return None
    gifts = _gifts(worth, shares[:, :depth])
    places = [np.nonzero(tested == each) for each in range(width)]
    return ShapTables(levels, [leaves for leaves, _ in places], [gifts[place] for place in places])


def _gifts(worth: NDArray[np.float32], shares: Floats) -> NDArray[np.float32]:
    """By leaf, slot and pattern.

    A leaf is a game whose payoff is its worth times a factor for each slot: `share` while that column is
    unknown, and 1 or 0 once it is known to pass or fail. A slot's Shapley value is then the integral of a
    polynomial, as all factors move from unknown to known, which Gauss-Legendre points give exactly.
    """
    leaves, depth = shares.shape
    points, weights = np.polynomial.legendre.leggauss(-(-depth // 2))
    steps = np.array([1, 0]) - shares[:, :, None]
    factors = shares[:, :, None, None] + steps[..., None] * (points + 1) / 2
    payoffs = worth[:, None, None] * weights / 2
    for slot in range(depth):
        payoffs = np.hstack([payoffs * factors[:, slot, None, fails] for fails in (0, 1)])
    slopes = steps[..., None] / factors
    gifts = np.empty((leaves, depth, 2**depth), np.float32)
    for slot in range(depth):
        if_passed, if_failed = np.moveaxis(payoffs @ slopes[:, slot].mT, 2, 0)
        gifts[:, slot] = np.where(np.arange(2**depth) >> slot & 1, if_failed, if_passed)
    return gifts
