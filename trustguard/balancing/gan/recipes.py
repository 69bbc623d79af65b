"""The two generators by name, and their layers as plain data that a page can draw without TensorFlow."""

from dataclasses import dataclass, replace
from typing import Literal

from trustguard.errors import InputError

MIN_FRAUDS = 30
LEAK = 0.2
"""The slope of a leaky ReLU below zero."""
_FRAMES = 100


@dataclass(frozen=True)
class Layer:
    units: int
    activation: Literal["relu", "leaky relu", "linear", "sigmoid"]
    normalised: bool = False
    """Whether batch normalisation follows."""
    initializer: str = "glorot_uniform"


@dataclass(frozen=True)
class Architecture:
    inputs: int
    layers: tuple[Layer, ...]


@dataclass(frozen=True, kw_only=True)
class GanRecipe:
    name: Literal["default", "ffd"]
    learning_rate: float
    max_epochs: int
    epochs: int | None = None
    """An epoch is one step of each network. None suits the count to the number of frauds."""

    @property
    def published(self) -> bool:
        return self.name == "ffd"

    def epochs_for(self, frauds: int) -> int:
        """Few frauds are soon learnt by heart, so they get a shorter run."""
        return self.epochs or min(max(round(20 * frauds, -2), 1000), 12_000)

    def epochs_per_frame(self, epochs: int) -> int:
        return min(10, epochs) if self.published else max(1, epochs // _FRAMES)

    def architectures(self, width: int, groups: int) -> tuple[Architecture, Architecture]:
        """The generator and the discriminator, for rows of `width` numbers in `groups` groups."""
        if self.published:
            first = Layer(32, "relu", initializer="he_uniform")
            generator = [
                replace(layer, normalised=True) for layer in (first, Layer(64, "relu"), Layer(128, "relu"))
            ]
            discriminator = [first, *(Layer(units, "relu") for units in (64, 32, 32, 16))]
            noise = width
        else:
            generator = discriminator = [Layer(128, "leaky relu", initializer="lecun_normal")] * 2
            noise = max(32, width)
        return (
            Architecture(noise + groups, (*generator, Layer(width, "linear"))),
            Architecture(width + groups, (*discriminator, Layer(1, "sigmoid"))),
        )


GAN_RECIPES = {
    "default": GanRecipe(name="default", learning_rate=2e-3, max_epochs=200_000),
    "ffd": GanRecipe(name="ffd", learning_rate=1e-3, max_epochs=10_000, epochs=1000),
}


def gan_recipe(name: str = "default", *, epochs: int | None = None) -> GanRecipe:
    if name not in GAN_RECIPES:
        raise InputError(f"There is no GAN recipe '{name}'. Choose from: {', '.join(GAN_RECIPES)}.")
    recipe = GAN_RECIPES[name]
    if epochs is not None and not 1 <= epochs <= recipe.max_epochs:
        raise InputError(f"The {name} GAN trains for 1 to {recipe.max_epochs:,} epochs, not {epochs:,}.")
    return replace(recipe, epochs=epochs or recipe.epochs)


def check_enough(frauds: int, where: str, needed: int = MIN_FRAUDS) -> None:
    if frauds < needed:
        raise InputError(
            f"Too few frauds for a GAN: it needs at least {needed} distinct frauds, and {where} has "
            f"{frauds}. Add a longer period of labelled transactions, or balance with class weights."
        )
