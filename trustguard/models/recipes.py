"""Everything that decides how a model is trained, and the published systems by name."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from trustguard.balancing.methods import Balance, Balancing
from trustguard.data.score_kinds import ScoreKind
from trustguard.errors import InputError
from trustguard.features.choice import FeatureChoice
from trustguard.models.classifiers.families import FAMILIES


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str = "default"
    model: str = "xgboost"
    balancing: Balancing = field(default_factory=Balancing)
    features: FeatureChoice = field(default_factory=FeatureChoice)
    split: Literal["time", "random"] = "time"
    """Data with no time column is split at random."""
    hyperparameters: dict[str, float] = field(default_factory=dict)
    folds: int = 0
    """Cross-validation folds; 0 for none."""
    search_seconds: float = 0
    """How long to try other hyperparameters on the validation rows; 0 for no search."""
    protocol: Literal["as given", "balanced"] | None = None
    """The test rows of a published recipe, which also alerts at 0.5 of its uncalibrated score."""
    refit: bool = True
    """Once it is measured, fit the model again on all the rows. A published recipe never does."""
    blend: bool = True
    """With few frauds, let the anomaly model or a blend replace the default trees if it validates better."""
    alerts_a_day: float | None = None
    """What the anomaly model's threshold is set for."""
    seed: int = 0

    @property
    def score_kind(self) -> ScoreKind:
        return FAMILIES[self.model].score_kind

    @property
    def needs_labels(self) -> bool:
        return self.score_kind is ScoreKind.PROBABILITY

    def __post_init__(self) -> None:
        if self.model not in FAMILIES:
            raise InputError(f"There is no model '{self.model}'. Choose from: {', '.join(FAMILIES)}.")
        FAMILIES[self.model].settings(self.hyperparameters)
        if self.protocol and not self.needs_labels:
            raise InputError("A published recipe learns from labels. Use the default with an anomaly model.")
        if self.alerts_a_day is not None and (self.needs_labels or not self.alerts_a_day > 0):
            raise InputError(
                "Alerts a day are a number above 0, and set the threshold of --model anomaly only."
            )
        ratios = (self.balancing.smote_ratio, self.balancing.undersample_ratio)
        if not all(0 < ratio <= 1 for ratio in ratios):
            raise InputError("A ratio of frauds to legitimate rows lies above 0 and at most at 1.")
        if self.folds == 1 or not 0 <= self.folds <= 20:
            raise InputError("Cross-validation takes 2 to 20 folds, or 0 for none.")
        if not 0 <= self.seed < 2**31:
            raise InputError(f"The seed is a whole number from 0 to {2**31 - 1:,}.")
        if self.features.label_delay_days < 0:
            raise InputError("The label delay cannot be negative: a label is never known before its payment.")

    def changed(self, **changes: Any) -> "Recipe":
        """A checked copy. Name settings of `features` and `balancing` directly; `balance` is the method.

        >>> Recipe().changed(balance="smote", smote_ratio=0.5, history=False).balancing.smote_ratio
        0.5
        """
        settings = _ADAPTER.dump_python(self)
        if changes.get("model", self.model) != self.model:
            settings["hyperparameters"] = _PUBLISHED_SETTINGS.get((self.name, changes["model"]), {})
        for name, value in changes.items():
            name = "method" if name == "balance" else name
            part = next(
                (part for part in (settings, settings["features"], settings["balancing"]) if name in part),
                None,
            )
            if part is None:
                known = [item.name for kind in (Recipe, FeatureChoice, Balancing) for item in fields(kind)]
                raise InputError(f"There is no training setting '{name}'. There are: {', '.join(known)}.")
            part[name] = value
        return recipe_from(settings)


def recipe_from(settings: dict[str, Any]) -> Recipe:
    """A recipe from plain values, such as those of `dataclasses.asdict`."""
    try:
        return _ADAPTER.validate_python(settings)
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        setting = " ".join(map(str, first["loc"]))
        raise InputError(f"'{first['input']}' is no {setting}. {first['msg']}.") from None


def recipe_named(name: str = "default", /, **changes: Any) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"There is no recipe '{name}'. Choose from: {', '.join(RECIPES)}.")
    recipe = RECIPES[name]
    return replace(recipe, hyperparameters=_PUBLISHED_SETTINGS.get((name, recipe.model), {})).changed(
        **changes
    )


_ADAPTER = TypeAdapter(Recipe)
_PUBLISHED_NETWORK = {"epochs": 70, "batch": 192, "learning_rate": 1e-4, "patience": 0, "log_scale": 0}
_PUBLISHED_SETTINGS: dict[tuple[str, str], dict[str, float]] = {
    ("trustguard-ai", "xgboost"): {
        "trees": 300,
        "depth": 6,
        "learning_rate": 0.05,
        "column_share": 1,
        "row_share": 1,
        "leaf_weight": 1,
        "penalty": 1,
        "patience": 0,
    },
    ("trustguard-ai", "random-forest"): {"trees": 30, "depth": 12, "leaf_rows": 1},
    ("trustguard-ai", "logistic"): {"log_scale": 0},
    ("trustguard-ai", "ann"): {"log_scale": 0},
    ("sparkov-ann", "ann"): _PUBLISHED_NETWORK,
}
RECIPES = {
    "default": Recipe(),
    "trustguard-ai": Recipe(
        name="trustguard-ai",
        balancing=Balancing(method=Balance.DRAIN_SMOTE),
        features=FeatureChoice(kind="twelve", history=False),
        split="random",
        folds=5,
        protocol="as given",
    ),
    "sparkov-ann": Recipe(
        name="sparkov-ann",
        model="ann",
        balancing=Balancing(method=Balance.UNDERSAMPLE, undersample_ratio=1),
        features=FeatureChoice(kind="numeric", history=False),
        split="random",
        protocol="balanced",
    ),
}
