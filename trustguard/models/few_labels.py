"""With few known frauds: choosing between the trees, the anomaly model and a blend of the two."""

from dataclasses import replace

import numpy as np

from trustguard.features.listed_labels import presumption_mark
from trustguard.models.alert_volume import AlertVolume
from trustguard.models.classifiers.blend import SHARE, Blend
from trustguard.models.classifiers.boosting import Boosting
from trustguard.models.evaluation.metrics import Floats
from trustguard.models.fitting import Fit, fit
from trustguard.models.recipes import Recipe
from trustguard.models.training_data import TrainingData
from trustguard.progress import Progress, silent

FEW_FRAUDS = 100
_CHOICES = {0.0: "the trees alone", 0.5: "a blend of the two", 1.0: "the anomaly model alone"}


def best_for_few_labels(
    prepared: TrainingData, recipe: Recipe, progress: Progress
) -> tuple[Recipe, list[str]]:
    """The recipe to train, and what the card says about it. A recipe that the user has changed is kept."""
    frauds = _known_frauds(prepared)
    if frauds >= FEW_FRAUDS or recipe.protocol:
        return recipe, []
    notes = [f"Only {frauds} frauds are known, so its figures and probabilities are rough."]
    is_default = (recipe.model, recipe.balancing) == (Recipe().model, Recipe().balancing)
    if not (
        recipe.blend and is_default and Boosting.settings(recipe.hyperparameters) == Boosting.settings({})
    ):
        return recipe, notes
    progress("Trying the anomaly model beside the trees")
    both = fit(prepared, prepared.split, replace(recipe, model="blend", search_seconds=0), silent)
    blend, matrix = both.predictor.classifier, both.predictor.matrix(both.validation_rows)
    assert isinstance(blend, Blend)
    fraud = both.validation.labels == 1
    share = min(_CHOICES, key=lambda share: _depth(blend.with_share(share).output(matrix), fraud))
    notes.append(
        f"Trees, the anomaly model and a blend were tried, and it ranks with {_CHOICES[share]}, "
        f"which put the {fraud.sum()} validation frauds highest."
    )
    return (replace(recipe, model="blend", hyperparameters={SHARE: share}) if share else recipe), notes


def with_usable_threshold(fitted: Fit, prepared: TrainingData) -> tuple[Fit, list[str]]:
    """Frauds that a short list leaves out count as false alerts, so the best F1 may alert on nothing."""
    if presumption_mark(prepared.schema) is None or _known_frauds(prepared) >= FEW_FRAUDS:
        return fitted, []
    rows = fitted.validation
    weights = np.where(rows.labels == 1, 1.0, rows.legit_weight)
    volume = AlertVolume.of(rows.probability, weights, weights.sum() / rows.days if rows.days else None)
    threshold = min(fitted.threshold, volume.threshold_for(None))
    return replace(fitted, threshold=threshold), [f"Its threshold is set for {volume.words(threshold)}."]


def _known_frauds(prepared: TrainingData) -> int:
    return int((prepared.labels[: prepared.own_rows] == 1).sum())


def _depth(scores: Floats, fraud: np.ndarray) -> float:
    """The mean log of the legitimate rows that rank above a fraud. On few frauds it is steadier than AP."""
    legitimate = np.sort(scores[~fraud])
    return float(np.log1p(len(legitimate) - np.searchsorted(legitimate, scores[fraud])).mean())
