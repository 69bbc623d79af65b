"""The GANs' fidelity, speed and worth: `python -m benchmarks.gan [speed] [fidelity] [verdict]`.

Fidelity follows one protocol: distinct frauds, two thirds to learn from and one third held out. Neither
training nor the choice of checkpoint sees the held-out third.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import keras
import numpy as np
import polars as pl
import sklearn.ensemble  # noqa: F401  (imports are not timed)

from benchmarks.harness import shared, show, timed
from trustguard.balancing.gan import training
from trustguard.balancing.gan.fidelity import Fidelity, FidelityEvaluator
from trustguard.balancing.gan.recipes import gan_recipe
from trustguard.balancing.gan.row_encoder import distinct_frauds
from trustguard.data.conform import conform
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role, Schema
from trustguard.models.evaluation.gan_verdict import gan_verdict
from trustguard.models.variants import gain_words

SETS = {"ULB": ("ulb", 1.0), "PaySim sample": ("paysim", 59.95), "Sparkov sample": ("sparkov_train", 92.0)}
SEEDS = (0, 1, 2)
MAX_HELD = 1000


def load(name: str) -> tuple[pl.DataFrame, Schema]:
    file, weight = SETS[name]
    frame = pl.read_parquet(shared(f"data/{file}.parquet"))
    return frame, infer_schema(frame, legit_weight=weight)


def thirds(frame: pl.DataFrame, schema: Schema, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    frauds = distinct_frauds(conform(frame, schema).strict(), schema).sample(
        fraction=1, shuffle=True, seed=seed
    )
    cut = 2 * frauds.height // 3
    return frauds[:cut], frauds[cut:].head(MAX_HELD)


def plain_ffd(frauds: np.ndarray, epochs: int = 1000) -> np.ndarray:
    """The published GAN as Keras users write it: `predict` and `train_on_batch` in a Python loop."""
    width, dense, random = frauds.shape[1], keras.layers.Dense, np.random.default_rng(0)
    scaled = (frauds - frauds.mean(axis=0)) / frauds.std(axis=0)
    generator = keras.Sequential([keras.Input((width,))])
    for layer in (dense(32, "relu", kernel_initializer="he_uniform"), dense(64, "relu"), dense(128, "relu")):
        generator.add(layer)
        generator.add(keras.layers.BatchNormalization())
    generator.add(dense(width))
    discriminator = keras.Sequential(
        [
            keras.Input((width,)),
            dense(32, "relu", kernel_initializer="he_uniform"),
            *(dense(units, "relu") for units in (64, 32, 32, 16)),
            dense(1, "sigmoid"),
        ]
    )
    discriminator.compile("adam", "binary_crossentropy")
    both = keras.Sequential([generator, discriminator])
    both.compile("adam", "binary_crossentropy")
    for _ in range(epochs):
        made = generator.predict(random.normal(size=(32, width)), verbose=0)
        discriminator.trainable = True
        discriminator.train_on_batch(scaled[random.integers(len(scaled), size=32)], np.ones((32, 1)))
        discriminator.train_on_batch(made, np.zeros((32, 1)))
        discriminator.trainable = False
        both.train_on_batch(random.normal(size=(64, width)), np.ones((64, 1)))
    return generator.predict(random.normal(size=(1000, width)), verbose=0)


def speed(plain_epochs: int = 1000) -> None:
    frame, schema = load("ULB")
    learnt, _ = thirds(frame, schema, 0)

    def seconds(recipe: str, *, watched: bool, checkpoints: int) -> float:
        watch = [].append if watched else None
        with patch.object(training, "CHECKPOINTS", checkpoints):
            return timed(
                lambda: training.train_gan(learnt, schema, gan_recipe(recipe), watch=watch).generator.rows(
                    1000
                )
            )[1]

    # Ours goes first, so that it is the one to pay for TensorFlow's start.
    ours = {
        "ffd as shipped: losses, PCA frames, ten checkpoints": seconds("ffd", watched=True, checkpoints=10),
        "ffd, losses and PCA frames, one checkpoint": seconds("ffd", watched=True, checkpoints=1),
        "ffd, unwatched, one checkpoint": seconds("ffd", watched=False, checkpoints=1),
        "default as shipped": seconds("default", watched=True, checkpoints=10),
    }
    plain = timed(lambda: plain_ffd(learnt.drop(schema[Role.TIME]).to_numpy(), plain_epochs))[1]
    runs = {f"ffd, plain Keras loop, {plain_epochs:,} epochs": plain} | ours
    rows = [{"run": run, "seconds": taken, "times faster": plain / taken} for run, taken in runs.items()]
    show("GAN training on ULB, to 1,000 generated rows, compilation included", rows)
    _, watched, unwatched, _ = ours.values()
    print(f"\nLosses and PCA frames add {watched / unwatched - 1:.0%}.")


def fidelities(name: str, frame: pl.DataFrame, schema: Schema, seed: int) -> Iterator[tuple[str, Fidelity]]:
    learnt, held = thirds(frame, schema, seed)
    # ULB is measured on the published 29 features, which leave out its time.
    timeless = tuple(column for column in schema.columns if column.role is not Role.TIME)
    evaluator = FidelityEvaluator(learnt, replace(schema, columns=timeless) if name == "ULB" else schema)
    yield "real training rows", evaluator.measure(learnt.head(MAX_HELD), held, thorough=True)
    for recipe in ("ffd", "default"):
        made = training.train_gan(learnt, schema, gan_recipe(recipe), seed=seed).generator.rows(
            1000, seed=seed
        )
        yield recipe, evaluator.measure(made, held, thorough=True)


def fidelity() -> None:
    for name in SETS:
        frame, schema = load(name)
        rows = [
            {
                "generator": generator,
                "detection AUC": measured.detection,
                "mean KS": measured.mean_ks,
                "correlation error": measured.correlation_error,
                "distance, median": measured.distance,
                "distance, 5th percentile": measured.close_distance,
                "share of copies": measured.copies,
            }
            for seed in SEEDS
            for generator, measured in fidelities(name, frame, schema, seed)
        ]
        worst = pl.col("detection AUC").max().alias("worst seed's AUC")
        means = pl.DataFrame(rows).group_by("generator", maintain_order=True).agg(pl.all().mean(), worst)
        show(f"GAN fidelity on {name}, mean of {len(SEEDS)} seeds", means.to_dicts())


def verdict() -> None:
    for name in SETS:
        judged = gan_verdict(*load(name))
        rows: list[dict[str, object]] = [{"balancing": "GAN", "test AP": judged.gan.ap}]
        rows += [
            {"balancing": rival.name, "test AP": rival.test.ap, "the GAN's lead": gain_words(rival.gan_lead)}
            for rival in judged.rivals
        ]
        show(f"{name}. {judged.headline}", rows)


if __name__ == "__main__":
    parts = {"speed": speed, "fidelity": fidelity, "verdict": verdict}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"There is no part '{unknown.pop()}'. Choose from: {', '.join(parts)}.")
    for part in sys.argv[1:] or parts:
        parts[part]()
