"""A random forest: scikit-learn grows it, and shap's tree code scores and explains the stored arrays."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.features.feature_set import Matrix
from trustguard.models.classifiers.base import (
    FITTING,
    Arrays,
    Classifier,
    Floats,
    Hyperparameter,
    Settings,
    by_feature,
)
from trustguard.progress import Progress

_TREES_PER_POINT = 10
_MIN_VOTE = 1e-6


class Forest(Classifier):
    title = "Random forest"
    scale = "share of the forest's vote for fraud"
    hyperparameters: ClassVar = {
        "trees": Hyperparameter("Trees", 60, 1, 1000),
        "depth": Hyperparameter("Depth", 12, 1, 30, (8, 10, 12, 16)),
        "leaf_rows": Hyperparameter("Fewest rows in a leaf", 2, 1, 1000, (1, 2, 5, 10)),
    }

    @classmethod
    def fit(cls, train: Examples, held: Examples, settings: Settings, seed: int, progress: Progress) -> Self:
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.metrics import log_loss

        forest = RandomForestClassifier(
            max_depth=settings["depth"],
            min_samples_leaf=settings["leaf_rows"],
            warm_start=True,
            random_state=seed,
            n_jobs=-1,
        )
        trees = int(settings["trees"])
        for size in (*range(_TREES_PER_POINT, trees, _TREES_PER_POINT), trees):
            forest.set_params(n_estimators=size).fit(train.matrix, train.labels, train.weights)
            votes = forest.predict_proba(held.matrix)[:, 1].clip(_MIN_VOTE, 1 - _MIN_VOTE)
            held_loss = log_loss(held.labels, votes, sample_weight=held.weights)
            progress(FITTING, size / trees, step=size, validation_loss=held_loss)
        grown = [_arrays(estimator.tree_, trees) for estimator in forest.estimators_]
        state = {name: np.concatenate([tree[name] for tree in grown]) for name in grown[0]}
        return cls({**state, "sizes": np.array([len(tree["values"]) for tree in grown])})

    @cached_property
    def _explainer(self) -> Any:
        import shap

        ends = np.cumsum(self.state["sizes"])[:-1]
        parts = {name: np.split(array, ends) for name, array in self.state.items() if name != "sizes"}
        trees = [dict(zip(parts, arrays, strict=True)) for arrays in zip(*parts.values(), strict=True)]
        if not all(map(_is_sound, trees)):
            raise ValueError("a tree's branches do not lead to its leaves")
        return shap.TreeExplainer({"trees": trees, "input_dtype": np.float32, "internal_dtype": np.float64})

    def output(self, matrix: Matrix) -> Floats:
        if self.state["features"].max() >= matrix.shape[1]:
            raise ValueError("a tree reads a column that is not there")
        return self._explainer.model.predict(matrix).reshape(len(matrix))

    def shap(self, matrix: Matrix, owners: NDArray[np.intp]) -> tuple[float, Floats]:
        values = self._explainer.shap_values(matrix, check_additivity=False)
        return float(np.ravel(self._explainer.expected_value)[0]), by_feature(values, owners)

    def log_odds(self, output: Floats) -> Floats:
        # The offset keeps unanimous votes finite without making ties.
        return np.log((output + _MIN_VOTE) / (1 - output + _MIN_VOTE))


def _arrays(tree: Any, trees: int) -> Arrays:
    """One tree under the names that shap reads."""
    return {
        "children_left": tree.children_left.astype(np.int32),
        "children_right": tree.children_right.astype(np.int32),
        "children_default": np.where(tree.missing_go_to_left, tree.children_left, tree.children_right),
        "features": tree.feature.astype(np.int32),
        "thresholds": tree.threshold,
        "values": tree.value[:, 0, 1:] / trees,
        "node_sample_weight": tree.weighted_n_node_samples,
    }


def _is_sound(tree: Arrays) -> bool:
    """shap's compiled code trusts these indices, and a bundle may come from anyone."""
    size = len(tree["values"])
    if any(len(array) != size for array in tree.values()):
        return False
    nodes = np.flatnonzero(tree["children_left"] >= 0)
    children = np.stack([tree[f"children_{side}"][nodes] for side in ("left", "right", "default")])
    return bool(((children > nodes) & (children < size)).all() and (tree["features"][nodes] >= 0).all())
