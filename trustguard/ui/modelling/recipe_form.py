"""The Train page's settings. Left alone, they give the default recipe."""

from collections.abc import Iterable, Mapping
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
from trustguard.services.modelling.training import usual_product
from trustguard.ui.components.fields import Widget, remembered
from trustguard.ui.components.products import choose_product
from trustguard.workspace.datasets import Dataset

RECIPE_TITLES = {
    "default": "Default",
    "trustguard-ai": "trustguard-ai (published, mobile money)",
    "sparkov-ann": "sparkov-ann (published, cards)",
}
GAN_TITLES = {"default": "Default", "ffd": "ffd (published)"}
MOMENTS = {"after": "After the payment settles", "before": "Before the payment settles"}
FOLDS = 5
MAX_SEED = 2**31 - 1
SETTINGS_IN_A_ROW = 4


@dataclass(frozen=True)
class TrainingRequest:
    recipes: list[Recipe]
    test_dataset_id: str | None
    product: str
    obstacle: str = ""
    """Why the run cannot start as the page stands."""


@dataclass(frozen=True)
class _Form:
    """Another scope starts from its own defaults. A reload or a visit to another page keeps the choices."""

    scope: tuple[str, ...]

    def ask(self, widget: Widget, label: str, options: Iterable[Any] | None = None, **settings: Any) -> Any:
        return remembered(widget, label, options, name=("train", *self.scope, label), **settings)

    def choose(self, label: str, titles: Mapping[Any, str], default: Any, **settings: Any) -> Any:
        return self.ask(
            st.selectbox, label, titles, default=default, format_func=titles.__getitem__, **settings
        )

    def within(self, part: str) -> "_Form":
        return _Form((*self.scope, part))


def choose_request(context: Context, dataset: Dataset, stored: list[Dataset]) -> TrainingRequest:
    """The test set and the product belong to the dataset, so another recipe keeps them."""
    about_data = _Form((dataset.id,))
    left, middle, right = st.columns(3, gap="medium")
    if not dataset.schema.has(Role.LABEL):
        with left:
            chosen = _features(Recipe(), dataset.schema, about_data.within("anomaly"))
        with middle:
            product = choose_product(context, usual_product(context, dataset), name=("train", dataset.id))
        return TrainingRequest([recipe_named(model="anomaly", **chosen)], None, product)
    with left:
        name = about_data.choose("Recipe", {key: RECIPE_TITLES.get(key, key) for key in RECIPES}, "default")
        preset, form = recipe_named(name), about_data.within(name)
        families = form.ask(
            st.pills,
            "Models",
            FAMILIES,
            selection_mode="multi",
            default=[preset.model],
            wrap=True,
            format_func=lambda family: FAMILIES[family].title,
        )
        changes = _balancing(preset, dataset.schema, form)
    with middle:
        changes |= _features(preset, dataset.schema, form)
    with right:
        changes |= _testing(preset, dataset.schema, form)
        others = {other.id: other.name for other in stored if other.id != dataset.id}
        test_dataset_id = about_data.choose("Test on", {"": "A fifth of this dataset"} | others, "")
        product = choose_product(context, usual_product(context, dataset), name=("train", dataset.id))
    recipes = [
        recipe_named(
            name,
            model=family,
            blend=len(families) == 1,
            hyperparameters=_hyperparameters(name, family, form.within(family)),
            **changes,
        )
        for family in families
    ]
    return TrainingRequest(recipes, test_dataset_id or None, product)


def _balancing(preset: Recipe, schema: Schema, form: _Form) -> dict[str, Any]:
    usual = preset.balancing
    can_drain = schema.has(Role.AMOUNT, Role.BALANCE_BEFORE)
    methods = [method for method in Balance if can_drain or "drain" not in method or method is usual.method]
    method = form.choose(
        "Balancing",
        {method: BALANCING[method] for method in methods},
        usual.method,
        help="Applied to the training rows only. No made-up row is ever validated or tested on.",
    )
    changes: dict[str, Any] = {"balance": method}
    label = "Frauds for each legitimate row"
    ratio: dict[str, Any] = {"max_value": 1.0, "step": 0.05}
    if "smote" in method:
        changes["smote_ratio"] = form.within("smote").ask(
            st.slider, label, default=usual.smote_ratio, min_value=0.05, **ratio
        )
    if method is Balance.GAN:
        changes["gan_recipe"] = form.choose("GAN", GAN_TITLES, "default")
    if method is Balance.UNDERSAMPLE:
        changes["undersample_ratio"] = form.ask(
            st.number_input,
            label,
            default=float(usual.undersample_ratio),
            min_value=0.001,
            format="%g",
            **ratio,
        )
    return changes


def _features(preset: Recipe, schema: Schema, form: _Form) -> dict[str, Any]:
    usual = preset.features

    def switch(label: str, name: str, possible: bool, meaning: str) -> bool:
        default = getattr(usual, name)
        chosen = form.ask(st.toggle, label, default=default and possible, help=meaning, disabled=not possible)
        return chosen if possible else default

    settles = any(map(schema.has, SETTLED_BALANCES))
    columns = [column.name for column in schema.columns if column.role is not Role.LABEL]
    moment = form.choose(
        "Moment of scoring",
        MOMENTS if settles else {"after": "Either: there are no new balances"},
        "after",
        help="To stop a payment, score before it settles, when the new balances are not yet known.",
        disabled=not settles,
    )
    return {
        "moment": moment,
        "derived": switch(
            "Derived features", "derived", True, "Such as the share of the balance, or the hour."
        ),
        "history": switch(
            "Transaction history",
            "history",
            supports_history(schema),
            "What each party did before. It needs times and accounts, and data that is no sample.",
        ),
        "entities": None if _with_entities(schema, form) else (),
        "balances": switch("Balances", "balances", any(map(schema.has, BALANCES)), "The balance columns."),
        "trust_label_dates": schema.has(Role.LABEL_DATE)
        and form.ask(
            st.toggle,
            "Believe the label dates",
            default=False,
            help="Even if they follow their payments too closely to be when a fraud became known.",
        ),
        "exclude": form.ask(
            st.multiselect, "Leave out", columns, default=[], placeholder="No further column"
        ),
        "include": form.ask(
            st.multiselect,
            "Learn from anyway",
            columns,
            default=[],
            placeholder="No further column",
            help="Overrules the leak screen and the rule against identifiers and raw times.",
        ),
    }


def _with_entities(schema: Schema, form: _Form) -> bool:
    return not schema.has(Role.TIME) or form.ask(
        st.toggle,
        "Entities",
        default=True,
        help="History for devices, IP addresses and the like too. Training keeps those that help.",
    )


def _testing(preset: Recipe, schema: Schema, form: _Form) -> dict[str, Any]:
    splits = {"time": "By time: test on the latest rows", "random": "At random"}
    if not schema.has(Role.TIME):
        splits = {preset.split: "At random: there is no time column"}
    split = form.choose("Split", splits, preset.split)
    validated = form.ask(st.toggle, "Five-fold cross-validation", default=preset.folds > 0)
    refit = form.ask(
        st.toggle,
        "Refit on all the rows",
        default=not preset.protocol,
        disabled=bool(preset.protocol),
        help="Once the model is measured, it learns again from every row, the latest included.",
    )
    left, right = st.columns(2)
    search = form.ask(
        left.number_input,
        "Search, seconds",
        default=0,
        min_value=0,
        max_value=3600,
        step=30,
        help="How long each model may try other hyperparameters on the validation rows.",
    )
    seed = form.ask(right.number_input, "Seed", default=preset.seed, min_value=0, max_value=MAX_SEED)
    folds = FOLDS if validated else 0
    return {"split": split, "folds": folds, "refit": refit, "search_seconds": search, "seed": seed}


def _hyperparameters(recipe: str, family: str, form: _Form) -> dict[str, float]:
    kind = FAMILIES[family]
    if not kind.hyperparameters:
        return {}
    usual, chosen = kind.settings(recipe_named(recipe, model=family).hyperparameters), {}
    with st.expander(f"{kind.title}: hyperparameters", type="compact"):
        for position, (name, spec) in enumerate(kind.hyperparameters.items()):
            if not position % SETTINGS_IN_A_ROW:
                places = st.columns(SETTINGS_IN_A_ROW, vertical_alignment="bottom")
            place, number = places[position % SETTINGS_IN_A_ROW], type(spec.default)
            if number is int and (spec.lowest, spec.highest) == (0, 1):
                label = spec.label.partition(" (1)")[0]
                chosen[name] = float(form.ask(place.checkbox, label, default=bool(usual[name])))
            else:
                chosen[name] = form.ask(
                    place.number_input,
                    spec.label,
                    default=usual[name],
                    min_value=number(spec.lowest),
                    max_value=number(spec.highest),
                    format="%d" if number is int else "%g",
                )
    return {name: value for name, value in chosen.items() if value != kind.hyperparameters[name].default}
