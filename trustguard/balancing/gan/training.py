"""Training a generator on real frauds, measuring it as it goes, and keeping its best checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trustguard.balancing.gan.fidelity import Fidelity, FidelityEvaluator
from trustguard.balancing.gan.generator import Generator, encoder_and_space, indicators
from trustguard.balancing.gan.marginals import Floats
from trustguard.balancing.gan.recipes import Architecture, GanRecipe, check_enough
from trustguard.data.schema import Schema
from trustguard.errors import InputError
from trustguard.libraries import load_library
from trustguard.progress import Progress, silent

Scatter = list[tuple[float, float]]
CHECKPOINTS = 10
_SCATTERED_ROWS = 300
_COMPARED_ROWS = 600
_MEASURED_ROWS = 1000
_MAX_EPOCHS_IN_A_CALL = 120
_DIVERGENCE_LIMIT = 1e4


class Diverged(InputError):
    """The networks' numbers ran away. Nothing of such a run is kept."""


@dataclass(frozen=True)
class RunInfo:
    """What stays the same throughout a run."""

    epochs: int
    learnt: int
    held: int
    architectures: tuple[Architecture, Architecture]
    parameters: tuple[int, int]
    real: Scatter
    """Real frauds on their first two principal components, the axes of every frame."""


@dataclass(frozen=True)
class Frame:
    epoch: int
    generator_loss: float
    discriminator_loss: float
    accuracy: float
    """The discriminator's; like the losses, a mean over the epochs since the last frame."""
    made: Scatter
    fidelity: Fidelity | None
    """Measured at checkpoints only."""

    @property
    def faults(self) -> list[str]:
        return self.fidelity.faults if self.fidelity else []


@dataclass(frozen=True)
class Checkpoint:
    generator: Generator
    epoch: int
    fidelity: Fidelity


def train_gan(
    frauds: pl.DataFrame,
    schema: Schema,
    recipe: GanRecipe,
    *,
    held: pl.DataFrame | None = None,
    seed: int = 0,
    watch: Callable[[RunInfo | Frame], None] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    progress: Progress = silent,
) -> Checkpoint:
    """Learn from `frauds`, as `row_encoder.distinct_frauds` gives them, and return the best checkpoint.

    Checkpoints are measured against the `held` frauds, or without any against the learnt ones.
    Once `should_stop` says so, the run ends at its next frame.
    """
    check_enough(frauds.height, "this data")
    progress("Loading TensorFlow")
    load_library("tensorflow")
    from trustguard.balancing.gan.trainers import PublishedTrainer, RegularisedTrainer

    progress("Building the networks")
    encoder, space = encoder_and_space(frauds, schema, recipe)
    points = space.points(np.random.default_rng(seed))
    groups = space.groups(points, seed)
    conditions = indicators(groups, int(groups.max()) + 1)
    architectures = recipe.architectures(points.shape[1], conditions.shape[1])
    trainer = (PublishedTrainer if recipe.published else RegularisedTrainer)(
        architectures, points, conditions, recipe.learning_rate, seed
    )
    generator = Generator(encoder, space, groups, architectures[0], trainer.weights())
    epochs, scatter = recipe.epochs_for(frauds.height), _projection(points)
    if watch:
        sizes = trainer.generator.model.count_params(), trainer.discriminator.model.count_params()
        real = scatter(np.random.default_rng(seed).permutation(points)[:_SCATTERED_ROWS])
        watch(RunInfo(epochs, frauds.height, 0 if held is None else held.height, architectures, sizes, real))

    evaluator, compared = FidelityEvaluator(frauds, schema), frauds if held is None else held
    compared = compared.sample(min(compared.height, _COMPARED_ROWS), seed=seed)
    stride, checkpoints = recipe.epochs_per_frame(epochs), []
    for start in range(0, epochs, stride):
        epoch = min(start + stride, epochs)
        generator_loss, discriminator_loss, accuracy = trainer.train(
            epoch - start, min(stride, _MAX_EPOCHS_IN_A_CALL)
        )
        generator, fidelity = replace(generator, weights=trainer.weights()), None
        if (
            not np.max(
                [generator_loss, discriminator_loss, *(np.abs(part).max() for part in generator.weights)]
            )
            < _DIVERGENCE_LIMIT
        ):
            raise Diverged(
                f"The GAN diverged by epoch {epoch:,}: its losses or weights ran away, so nothing was kept. "
                "Try another seed, fewer epochs or the default recipe."
            )
        ending = should_stop()
        if ending or epoch * CHECKPOINTS // epochs > start * CHECKPOINTS // epochs:
            made = generator.unchecked_rows(_MEASURED_ROWS, np.random.default_rng(seed))
            fidelity = evaluator.measure(made, compared, learnt=held is None)
            checkpoints.append(Checkpoint(generator, epoch, fidelity))
        if watch:
            # The same noise in every frame, so that each dot can be followed as it moves.
            shown = scatter(generator.points(_SCATTERED_ROWS, np.random.default_rng(seed))[0])
            watch(Frame(epoch, generator_loss, discriminator_loss, accuracy, shown, fidelity))
        progress("Training the GAN", epoch / epochs)
        if ending:
            break
    return min(checkpoints, key=lambda kept: (len(kept.fidelity.faults), kept.fidelity.shortfall))


def _projection(points: Floats) -> Callable[[Floats], Scatter]:
    centre = points.mean(axis=0)
    components = np.linalg.eigh((points - centre).T @ (points - centre))[1][:, ::-1][:, :2]
    axes = np.pad(components, [(0, 0), (0, 2 - components.shape[1])])
    return lambda shown: list(map(tuple, ((shown - centre) @ axes).round(2).tolist()))
