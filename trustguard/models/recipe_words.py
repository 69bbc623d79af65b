"""A recipe in a few words, so that two models of one dataset can be told apart."""

from trustguard.models.classifiers.families import FAMILIES
from trustguard.models.recipes import Recipe, recipe_named

BALANCING = {
    "auto": "Automatic balancing",
    "undersample": "Undersampling",
    "none": "No balancing",
    "weights": "Class weights",
    "smote": "SMOTE",
    "drain": "Drain simulation",
    "drain-smote": "Drain simulation and SMOTE",
    "gan": "GAN frauds",
}


def recipe_words(recipe: Recipe) -> str:
    """The family, and whatever departs from the named recipe.

    >>> recipe_words(Recipe()), recipe_words(Recipe().changed(balance="smote", history=False, seed=2))
    ('XGBoost', 'XGBoost (SMOTE 0.3, no history, seed 2)')
    """
    family, usual = FAMILIES[recipe.model], recipe_named(recipe.name, model=recipe.model)
    features, balancing = recipe.features, recipe.balancing
    ratios = {"smote": balancing.smote_ratio, "undersample": balancing.undersample_ratio}
    ratio = ratios.get(balancing.method.removeprefix("drain-"))
    defaults = [family.settings({**start, **usual.hyperparameters}) for start in ({}, family.for_wide_tables)]
    retuned = family.settings(recipe.hyperparameters) not in defaults
    departures = {
        recipe.name: recipe.name != "default",
        BALANCING[balancing.method] + (f" {ratio:g}" if ratio else ""): balancing != usual.balancing,
        f"{balancing.gan_recipe} GAN": balancing.gan_recipe != usual.balancing.gan_recipe,
        "no derived features": usual.features.derived and not features.derived,
        "history" if features.history else "no history": features.history != usual.features.history,
        "no balances": not features.balances,
        "before settling": features.moment == "before",
        "formulas": features.formulas,
        "no refit": not (recipe.refit or recipe.protocol),
        "chosen columns": features.include or features.exclude,
        f"{recipe.split} split": recipe.split != usual.split,
        "tuned": retuned or recipe.search_seconds,
        f"seed {recipe.seed}": recipe.seed != usual.seed,
    }
    said = ", ".join(words for words, applies in departures.items() if applies)
    return f"{family.title} ({said})" if said else family.title
