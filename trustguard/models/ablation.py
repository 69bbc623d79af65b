"""What each part of a recipe is worth: the recipe with one thing changed at a time, and the verdict."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from trustguard.balancing.methods import Balance
from trustguard.data.schema import BALANCES
from trustguard.features.history import PREFIX
from trustguard.models.bundle import Bundle
from trustguard.models.recipes import Recipe
from trustguard.models.variants import Experiment, Variant, VariantResult, gain_words

AS_TRAINED = "As trained"
_SMOTE_RATIOS = (0.3, 0.5)
_TREES = (100, 200, 300)
_WITHOUT_DRAIN = {Balance.DRAIN: Balance.NONE, Balance.DRAIN_SMOTE: Balance.SMOTE}
_WITHOUT_SMOTE = {Balance.SMOTE: Balance.NONE, Balance.DRAIN_SMOTE: Balance.DRAIN}


def ablation_variants(bundle: Bundle) -> list[Variant]:
    """The model's own recipe first. Train them with `bundle.schema`, which gives the model's own split."""
    recipe = replace(bundle.card.recipe, folds=0)
    changed = [*_balancing(recipe), *_trees(recipe, bundle.classifier.title), *_features(recipe, bundle)]
    return [
        Variant(AS_TRAINED, recipe),
        *(
            replace(variant, skipped="The model is trained this way already.")
            if variant.recipe == recipe and not variant.skipped
            else variant
            for variant in changed
        ),
    ]


def without_balances(bundle: Bundle) -> Variant | None:
    """Balances can make simulated fraud trivial to spot, so a model that reads them is shown without too."""
    if not bundle.card.recipe.needs_labels or not any(column.role in BALANCES for column in bundle.inputs):
        return None
    recipe = bundle.card.recipe
    method = _WITHOUT_DRAIN.get(recipe.balancing.method, recipe.balancing.method)
    balances = [column.name for column in bundle.inputs if column.role in BALANCES]
    formulas = _formulas_without(bundle, lambda name: name in balances)
    return Variant(
        "Without balances", recipe.changed(balances=False, balance=method, folds=0, formulas=formulas)
    )


def verdict(experiment: Experiment) -> list[str]:
    """A headline, then a sentence for each difference that exceeds the noise on the validation rows."""
    changed = sorted(experiment.outcomes[1:], key=lambda outcome: -outcome.validation_gain.ap)
    clear = [outcome for outcome in changed if outcome.validation_gain.exceeds_noise]
    unclear = [outcome.name for outcome in changed if outcome not in clear]
    if clear and clear[0].validation_gain.ap > 0:
        headline = f"One change is worth trying first: {clear[0].name}."
    else:
        headline = "Keep the recipe: no change beats it by more than the noise."
    within = [f"Within the noise: {'; '.join(unclear)}."] if unclear else []
    return [headline, *map(_sentence, clear), *within]


def _sentence(outcome: VariantResult) -> str:
    chosen, held = outcome.validation_gain, outcome.test_gain
    if not held.exceeds_noise:
        echo = "On the test rows it is within the noise"
    else:
        echo = "The test rows agree" if chosen.ap * held.ap > 0 else "The test rows say the opposite"
    return f"{outcome.name}: {'better' if chosen.ap > 0 else 'worse'} ({gain_words(chosen)}). {echo}."


def _balancing(recipe: Recipe) -> Iterator[Variant]:
    method = recipe.balancing.method
    drains, smotes = method in _WITHOUT_DRAIN, method in _WITHOUT_SMOTE
    if drains:
        yield Variant("No simulation", recipe.changed(balance=_WITHOUT_DRAIN[method]))
    else:
        yield Variant("No simulation", recipe, "The model uses none, so adding it is tried instead.")
        yield Variant(
            "Drain simulation", recipe.changed(balance=Balance.DRAIN_SMOTE if smotes else Balance.DRAIN)
        )
    if smotes:
        yield Variant("No SMOTE", recipe.changed(balance=_WITHOUT_SMOTE[method]))
    else:
        yield Variant("No SMOTE", recipe, "The model uses none, so adding it is tried instead.")
    if method in (Balance.AUTO, Balance.UNDERSAMPLE, Balance.WEIGHTS):
        # The others replace this method, so their effect shows only beside its absence.
        yield Variant("No balancing", recipe.changed(balance=Balance.NONE))
    oversampling = Balance.DRAIN_SMOTE if drains else Balance.SMOTE
    for ratio in _SMOTE_RATIOS:
        yield Variant(f"SMOTE {ratio}", recipe.changed(balance=oversampling, smote_ratio=ratio))
    if method is Balance.GAN:
        yield Variant("No GAN frauds", recipe.changed(balance=Balance.NONE))
    else:
        yield Variant("GAN frauds", recipe.changed(balance=Balance.GAN))


def _trees(recipe: Recipe, family: str) -> Iterator[Variant]:
    settings = recipe.hyperparameters
    if "trees" not in settings:
        yield Variant("100, 200 and 300 trees", recipe, f"{family} has no trees.")
        return
    # Stopping early would make the three the same model.
    to_the_end = {"patience": 0} if "patience" in settings else {}
    for trees in _TREES:
        yield Variant(
            f"{trees} trees", recipe.changed(hyperparameters=settings | to_the_end | {"trees": trees})
        )


def _features(recipe: Recipe, bundle: Bundle) -> Iterator[Variant]:
    derives = recipe.features.derived and recipe.features.kind != "numeric"
    yield Variant("No derived features", recipe.changed(derived=False), "" if derives else "It has none.")
    unused = "" if bundle.uses_history else "The model reads no account history."
    formulas = _formulas_without(bundle, lambda name: name.startswith(PREFIX))
    yield Variant("No history", recipe.changed(history=False, formulas=formulas), unused)
    if recipe.features.formulas:
        yield Variant("No formulas", recipe.changed(formulas={}))


def _formulas_without(bundle: Bundle, is_gone: Callable[[str], bool]) -> dict[str, str]:
    """The model's formulas that read none of the columns that a variant lacks."""
    written = zip(bundle.features.formulas, bundle.features.formula_features, strict=True)
    return {
        formula.name: formula.text
        for formula, feature in written
        if not any(map(is_gone, feature.formula.meta.root_names()))
    }
