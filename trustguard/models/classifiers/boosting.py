"""Gradient-boosted trees, the default: the most accurate family here, with exact SHAP values."""

import json
import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.features.feature_set import Matrix
from trustguard.libraries import load_library
from trustguard.models.classifiers.base import (
    FITTING,
    Classifier,
    Floats,
    Hyperparameter,
    Settings,
    by_feature,
)
from trustguard.models.classifiers.shap_tables import ShapTables, shap_tables
from trustguard.progress import Progress

if TYPE_CHECKING:
    import xgboost

_ROUNDS_PER_POINT = 10
_MIN_TREES = (80, 300)
_CHEAP_ROW_PASSES = 3_000_000
_NEGLIGIBLE_SHARE = 2e-4
_MIN_TREES_TO_SEPARATE, _MIN_FRAUDS_TO_SEPARATE = 40, 300
_ROWS_WORTH_TABLES = 150
_MAX_CUTS = 65_536
"""In all columns together. Beyond this, a tree's histograms no longer fit the processor's cache."""
_QUICK_TREES = 60
_QUICK: dict[str, Any] = {
    "objective": "binary:logistic",
    "max_depth": 5,
    "eta": 0.2,
    "colsample_bynode": 0.3,
    "min_child_weight": 0.2,
    "lambda": 5,
    "max_bin": 64,
}


class Boosting(Classifier):
    title = "XGBoost"
    hyperparameters: ClassVar = {
        "trees": Hyperparameter("Most trees", 400, 1, 5000),
        "depth": Hyperparameter("Depth", 6, 1, 16, (3, 4, 5, 6, 8)),
        "learning_rate": Hyperparameter("Learning rate", 0.1, 0.001, 1, (0.03, 0.05, 0.1, 0.2)),
        "column_share": Hyperparameter(
            "Share of columns for a split", 0.5, 0.05, 1, (0.2, 0.35, 0.5, 0.8, 1)
        ),
        "row_share": Hyperparameter("Share of rows for a tree", 0.7, 0.05, 1, (0.5, 0.7, 1)),
        "leaf_weight": Hyperparameter("Least weight of a leaf", 0.2, 0, 1000, (0.2, 1, 3, 10)),
        "penalty": Hyperparameter("L2 penalty", 5.0, 0, 1000, (1, 5, 20, 50)),
        "patience": Hyperparameter("Stop after this many trees with no gain (0: never)", 30, 0, 5000),
    }
    for_wide_tables: ClassVar = {
        "depth": 7,
        "column_share": 0.25,
        "row_share": 0.9,
        "leaf_weight": 5,
        "penalty": 20,
    }

    @classmethod
    def fit(cls, train: Examples, held: Examples, settings: Settings, seed: int, progress: Progress) -> Self:
        xgboost = load_library("xgboost")
        # Finer cuts find sharp limits, but only many frauds can place them.
        bins = int(np.clip(min(train.labels.sum(), _MAX_CUTS / train.matrix.shape[1]), 256, 1024))
        learnt = xgboost.QuantileDMatrix(train.matrix, train.labels, max_bin=bins)
        watched = xgboost.QuantileDMatrix(
            held.matrix, held.labels, weight=held.weights, ref=learnt, max_bin=bins
        )
        parameters = {
            "objective": "binary:logistic",
            "max_depth": settings["depth"],
            "eta": settings["learning_rate"],
            "colsample_bynode": settings["column_share"],
            "subsample": settings["row_share"],
            "min_child_weight": settings["leaf_weight"],
            "lambda": settings["penalty"],
            "scale_pos_weight": train.fraud_weight,
            "max_bin": bins,
            "seed": seed,
        }
        booster = xgboost.Booster(parameters, [learnt, watched])
        trees, patience = int(settings["trees"]), settings["patience"]
        # The ranking still improves after the loss has settled, so go on while that is cheap.
        fewest = np.clip(_CHEAP_ROW_PASSES / len(train.labels), *_MIN_TREES)
        best_loss, best_size = np.inf, 0
        negligible = _NEGLIGIBLE_SHARE * _loss_of_guessing(held)
        for size in range(1, trees + 1):
            booster.update(learnt, size - 1)
            if size % _ROUNDS_PER_POINT and size < trees:
                continue
            loss, held_loss = (float(booster.eval(rows).rpartition(":")[2]) for rows in (learnt, watched))
            progress(FITTING, size / trees, step=size, loss=loss, validation_loss=held_loss)
            if patience and size >= _MIN_TREES_TO_SEPARATE and _separates(booster, watched, held):
                best_size = size
                break
            # A gain below half a percent is not worth the slower scoring, nor is any on a near-perfect fit.
            if not patience or size <= fewest or held_loss < min(0.995 * best_loss, best_loss - negligible):
                best_loss, best_size = held_loss, size
            elif size - best_size >= patience:
                break
        model = json.loads(booster[:best_size].save_raw("json"))
        _send_blanks_with_the_majority(model, never_blank=np.isnan(train.matrix).sum(axis=0) == 0)
        return cls({"booster": np.frombuffer(json.dumps(model, separators=(",", ":")).encode(), np.uint8)})

    @classmethod
    def quick(cls, train: Examples, seed: int) -> Self:
        """A rough model, for choosing between features."""
        xgboost = load_library("xgboost")
        rows = xgboost.QuantileDMatrix(train.matrix, train.labels, max_bin=_QUICK["max_bin"])
        booster = xgboost.train(_QUICK | {"seed": seed}, rows, _QUICK_TREES)
        return cls({"booster": np.frombuffer(booster.save_raw(), np.uint8)})

    def settings_to_refit(self, settings: Settings, steps: int, growth: float) -> Settings:
        if not settings["patience"]:
            return settings
        trees = self.booster.num_boosted_rounds()
        # More frauds can support more trees, unless the first fit had nothing left to learn.
        if steps > trees:
            trees = min(int(settings["trees"]), round(trees * growth**0.5))
        return {**settings, "trees": trees, "patience": 0}

    @cached_property
    def booster(self) -> "xgboost.Booster":
        xgboost = load_library("xgboost")
        return xgboost.Booster(model_file=bytearray(self.state["booster"].tobytes()))

    def output(self, matrix: Matrix) -> Floats:
        return self.booster.inplace_predict(matrix, predict_type="margin").astype(np.float64)

    def shap(self, matrix: Matrix, owners: NDArray[np.intp]) -> tuple[float, Floats]:
        xgboost = load_library("xgboost")
        tables = self._tables if len(matrix) >= _ROWS_WORTH_TABLES else None
        walked = self.booster.predict(xgboost.DMatrix(matrix[:1] if tables else matrix), pred_contribs=True)
        return float(walked[0, -1]), by_feature(tables.values(matrix) if tables else walked[:, :-1], owners)

    @cached_property
    def _tables(self) -> ShapTables | None:
        return shap_tables(_trees(json.loads(self.booster.save_raw("json"))), self.booster.num_features())


def _separates(booster: "xgboost.Booster", watched: "xgboost.DMatrix", held: Examples) -> bool:
    """Whether many frauds all score above every other row, so that more trees cannot improve the ranking."""
    frauds = held.labels == 1
    if frauds.sum() < _MIN_FRAUDS_TO_SEPARATE:
        return False
    margins = booster.predict(watched, output_margin=True)
    return bool(margins[frauds].min() > margins[~frauds].max())


def _loss_of_guessing(examples: Examples) -> float:
    rate = float(np.clip(np.average(examples.labels, weights=examples.weights), 1e-9, 1 - 1e-9))
    return -rate * math.log(rate) - (1 - rate) * math.log(1 - rate)


def _trees(model: dict[str, Any]) -> list[dict[str, Any]]:
    return model["learner"]["gradient_booster"]["model"]["trees"]


def _send_blanks_with_the_majority(model: dict[str, Any], never_blank: NDArray[np.bool_]) -> None:
    """Having seen no blank in a column, XGBoost would send one down the side of the extreme values."""
    for tree in _trees(model):
        cover = tree["sum_hessian"]
        for node, (left, right) in enumerate(zip(tree["left_children"], tree["right_children"], strict=True)):
            if left >= 0 and never_blank[tree["split_indices"][node]]:
                tree["default_left"][node] = int(cover[left] >= cover[right])
