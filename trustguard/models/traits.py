"""Customer traits, such as a home town, that may only help a model memorise who was defrauded."""

from dataclasses import replace

import polars as pl

from trustguard.data.schema import Role
from trustguard.features.choice import without
from trustguard.features.formulas import Vocabulary
from trustguard.models.evaluation.metrics import paired_difference
from trustguard.models.fitting import fit
from trustguard.models.recipes import Recipe
from trustguard.models.training_data import TrainingData
from trustguard.progress import Progress, silent

_ROWS = 200_000
_MANY_VALUES = 10
_STANDARD_ERRORS_IN_INTERVAL = 3.92
_REASON = (
    "It is fixed for each customer and did not help on the validation rows: it only singles customers out."
)


def without_idle_traits(prepared: TrainingData, recipe: Recipe, progress: Progress) -> TrainingData:
    """Traits stay only if they raise validation AP by more than one standard error."""
    wanted = {*prepared.taken, *_read_by_formulas(prepared, recipe)}
    traits = [name for name in _traits(prepared) if name not in wanted]
    if not traits or recipe.features.kind != "all":
        return prepared
    progress("Weighing customer traits")
    lean = replace(prepared, schema=without(prepared.schema, dict.fromkeys(traits, _REASON)))
    quick = Recipe(features=recipe.features, seed=recipe.seed)
    rich_scores, lean_scores = (
        fit(each, prepared.split, quick, silent).validation for each in (prepared, lean)
    )
    gain = paired_difference(
        rich_scores.labels,
        rich_scores.probability,
        lean_scores.probability,
        legit_weight=rich_scores.legit_weight,
    )
    low, high = gain.interval
    return prepared if gain.ap > (high - low) / _STANDARD_ERRORS_IN_INTERVAL else lean


def _traits(prepared: TrainingData) -> list[str]:
    schema = prepared.schema
    inputs = [column.name for column in schema.columns if column.role is Role.INPUT]
    if not inputs or not schema.has(Role.ACCOUNT, Role.AMOUNT):
        return []
    rows = prepared.transactions.frame[prepared.split.train[:_ROWS]]
    regulars = rows.filter(pl.len().over(schema[Role.ACCOUNT]) > 1)
    if regulars.height < rows.height / 2:
        return []
    fixed = regulars.group_by(schema[Role.ACCOUNT]).agg(pl.col(inputs).n_unique() == 1)
    return [
        name
        for name in inputs
        if fixed[name].sum() > 0.98 * fixed.height and rows[name].n_unique() > _MANY_VALUES
    ]


def _read_by_formulas(prepared: TrainingData, recipe: Recipe) -> list[str]:
    if not recipe.features.formulas:
        return []
    vocabulary = Vocabulary(prepared.schema, prepared.transactions.rules)
    features = map(vocabulary.feature, vocabulary.formulas(recipe.features.formulas))
    return [name for feature in features for name in feature.formula.meta.root_names()]
