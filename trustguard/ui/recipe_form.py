"""The Train page's settings. Left alone, they give the default recipe."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from trustguard.balancing.methods import Balance
from trustguard.data.schema import BALANCES, SETTLED_BALANCES, Role, Schema
from trustguard.features.history import supports_history
from trustguard.models.classifiers.families import FAMILIES
from trustguard.models.recipe_words import BALANCING
from trustguard.models.recipes import RECIPES, Recipe, recipe_named
from trustguard.services.context import Context
from trustguard.services.training import usual_source
from trustguard.workspace import ledger
from trustguard.workspace.datasets import Dataset

RECIPE_TITLES = {
    "default": "Default",
    "trustguard-ai": "trustguard-ai (published, mobile money)",
    "sparkov-ann": "sparkov-ann (published, cards)",
}
GAN_TITLES = {"default": "Default", "ffd": "ffd (published)"}
MOMENTS = {"after": "After the payment settles", "before": "Before the payment settles"}
FOLDS = 5
SETTINGS_IN_A_ROW = 4


@dataclass(frozen=True)
class Request:
    recipes: list[Recipe]
    test_dataset_id: str | None
    source: str


@dataclass(frozen=True)
class _Keys:
    """Another dataset or recipe starts from its own defaults. Visiting another page keeps the choices."""

    scope: str

    def __call__(self, name: str) -> dict[str, Any]:
        return {"key": f"train_{self.scope}_{name}", "persist_state": "session"}


def choose_request(context: Context, dataset: Dataset, stored: list[Dataset]) -> Request:
    left, middle, right = st.columns(3, gap="medium")
    with left:
        name = st.selectbox(
            "Recipe",
            RECIPES,
            format_func=lambda key: RECIPE_TITLES.get(key, key),
            **_Keys(dataset.id)("recipe"),
        )
        preset, keyed = recipe_named(name), _Keys(f"{dataset.id}_{name}")
        families = st.pills(
            "Models",
            FAMILIES,
            selection_mode="multi",
            default=[preset.model],
            wrap=True,
            format_func=lambda family: FAMILIES[family].title,
            **keyed("models"),
        )
        changes = _balancing(preset, dataset.schema, keyed)
    with middle:
        changes |= _features(preset, dataset.schema, keyed)
    with right:
        changes |= _testing(preset, dataset.schema, keyed)
        others = {other.id: other.name for other in stored if other.id != dataset.id}
        test_dataset_id = st.selectbox(
            "Test on",
            ["", *others],
            format_func=lambda key: others.get(key, "A fifth of this dataset"),
            **keyed("test"),
        )
        source = _source(context, dataset, keyed) if changes["history"] else usual_source(context, dataset)
    recipes = [
        recipe_named(name, model=family, hyperparameters=_hyperparameters(name, family, keyed), **changes)
        for family in families
    ]
    return Request(recipes, test_dataset_id or None, source)


def _balancing(preset: Recipe, schema: Schema, keyed: _Keys) -> dict[str, Any]:
    usual = preset.balancing
    can_drain = schema.has(Role.AMOUNT, Role.BALANCE_BEFORE)
    methods = [method for method in Balance if can_drain or "drain" not in method or method is usual.method]
    method = st.selectbox(
        "Balancing",
        methods,
        methods.index(usual.method),
        format_func=BALANCING.__getitem__,
        help="Applied to the training rows only. No made-up row is ever validated or tested on.",
        **keyed("balance"),
    )
    changes: dict[str, Any] = {"balance": method}
    label = "Frauds for each legitimate row"
    if "smote" in method:
        changes["smote_ratio"] = st.slider(label, 0.05, 1.0, usual.smote_ratio, 0.05, **keyed("smote"))
    if method is Balance.GAN:
        changes["gan_recipe"] = st.selectbox(
            "GAN", GAN_TITLES, format_func=GAN_TITLES.__getitem__, **keyed("gan")
        )
    if method is Balance.UNDERSAMPLE:
        ratio = float(usual.undersample_ratio)
        changes["undersample_ratio"] = st.number_input(
            label, 0.001, 1.0, ratio, 0.05, format="%g", **keyed("undersample")
        )
    return changes


def _features(preset: Recipe, schema: Schema, keyed: _Keys) -> dict[str, Any]:
    usual = preset.features

    def switch(label: str, name: str, possible: bool, meaning: str) -> bool:
        default = getattr(usual, name)
        chosen = st.toggle(label, default and possible, help=meaning, disabled=not possible, **keyed(name))
        return chosen if possible else default

    settles = any(map(schema.has, SETTLED_BALANCES))
    columns = [column.name for column in schema.columns if column.role is not Role.LABEL]
    moment = st.selectbox(
        "Moment of scoring",
        MOMENTS if settles else ["after"],  # A list cannot tell apart two choices with the same words.
        format_func=lambda key: MOMENTS[key] if settles else "Either: there are no new balances",
        help="To stop a payment, score before it settles, when the new balances are not yet known.",
        disabled=not settles,
        **keyed("moment"),
    )
    return {
        "moment": moment,
        "derived": switch(
            "Derived features", "derived", True, "Such as the share of the balance, or the hour."
        ),
        "history": switch(
            "Account history",
            "history",
            supports_history(schema),
            "What each party did before. It needs times and accounts, and data that is no sample.",
        ),
        "balances": switch("Balances", "balances", any(map(schema.has, BALANCES)), "The balance columns."),
        "exclude": st.multiselect("Leave out", columns, placeholder="No further column", **keyed("exclude")),
        "include": st.multiselect(
            "Learn from anyway",
            columns,
            placeholder="No further column",
            help="Overrules the leak screen and the rule against identifiers and raw times.",
            **keyed("include"),
        ),
    }


def _testing(preset: Recipe, schema: Schema, keyed: _Keys) -> dict[str, Any]:
    splits = {"time": "By time: test on the latest rows", "random": "At random"}
    if not schema.has(Role.TIME):
        splits = {preset.split: "At random: there is no time column"}
    start = list(splits).index(preset.split)
    split = st.selectbox("Split", splits, start, format_func=splits.__getitem__, **keyed("split"))
    validated = st.toggle("Five-fold cross-validation", preset.folds > 0, **keyed("folds"))
    left, right = st.columns(2)
    search = left.number_input(
        "Search, seconds",
        0,
        3600,
        0,
        30,
        help="How long each model may try other hyperparameters on the validation rows.",
        **keyed("search"),
    )
    seed = right.number_input("Seed", 0, 2**31 - 1, preset.seed, **keyed("seed"))
    return {"split": split, "folds": FOLDS * validated, "search_seconds": search, "seed": seed}


def _source(context: Context, dataset: Dataset, keyed: _Keys) -> str:
    usual = usual_source(context, dataset)
    names = list(dict.fromkeys([usual, *(source.name for source in ledger.sources(context.workspace))]))
    if len(names) == 1 or not supports_history(dataset.schema):
        return usual
    return st.selectbox(
        "Account history joins",
        names,
        help="For newer data of the same traffic, choose the live model's source.",
        **keyed("source"),
    )


def _hyperparameters(recipe: str, family: str, keyed: _Keys) -> dict[str, float]:
    kind = FAMILIES[family]
    usual, chosen = kind.settings(recipe_named(recipe, model=family).hyperparameters), {}
    with st.expander(f"{kind.title}: hyperparameters", type="compact"):
        for position, (name, spec) in enumerate(kind.hyperparameters.items()):
            if not position % SETTINGS_IN_A_ROW:
                places = st.columns(SETTINGS_IN_A_ROW, vertical_alignment="bottom")
            place, key, number = (
                places[position % SETTINGS_IN_A_ROW],
                keyed(f"{family}_{name}"),
                type(spec.default),
            )
            if number is int and (spec.lowest, spec.highest) == (0, 1):
                label = spec.label.partition(" (1)")[0]
                chosen[name] = float(place.checkbox(label, bool(usual[name]), **key))
            else:
                bounds = number(spec.lowest), number(spec.highest)
                style = "%d" if number is int else "%g"
                chosen[name] = place.number_input(spec.label, *bounds, usual[name], format=style, **key)
    return chosen
