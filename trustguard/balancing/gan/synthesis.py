"""The GAN's two uses: more frauds for a training fold, and a table of made-up frauds for a user."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from trustguard.balancing.gan.fidelity import FidelityEvaluator
from trustguard.balancing.gan.generator import check_row_count
from trustguard.balancing.gan.recipes import GanRecipe, check_enough, gan_recipe
from trustguard.balancing.gan.row_encoder import distinct_frauds
from trustguard.balancing.gan.synthetic_ids import in_source_columns
from trustguard.balancing.gan.training import Checkpoint, train_gan
from trustguard.data.conform import conform
from trustguard.data.reading import as_frame
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role, Schema
from trustguard.progress import Progress, silent

USUAL_ROWS = 1000


@dataclass(frozen=True)
class Synthesis:
    rows: pl.DataFrame
    checkpoint: Checkpoint


def synthesise(
    table: Any,
    rows: int = USUAL_ROWS,
    *,
    label: str | None = None,
    schema: Schema | None = None,
    recipe: str = "default",
    epochs: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Synthesis:
    """Made-up frauds in the columns of a frame or file, learnt from every fraud in it."""
    chosen = gan_recipe(recipe, epochs=epochs)
    check_row_count(rows)
    progress("Reading")
    frame = as_frame(table)
    schema = schema or infer_schema(frame, label=label)
    frauds = distinct_frauds(conform(frame, schema).strict(), schema)
    best = train_gan(frauds, schema, chosen, seed=seed, progress=progress)
    progress("Generating")
    return Synthesis(
        in_source_columns(best.generator.rows(rows, seed=seed), frame.lazy(), schema, seed=seed), best
    )


def generated_frauds(
    rows: pl.DataFrame, schema: Schema, recipe: GanRecipe, *, seed: int, progress: Progress
) -> pl.DataFrame:
    """Rows to add to a training fold: as many as it has frauds, and at least the published 1,000.

    Each takes its history columns from the fold's real fraud that it is most like.
    """
    frauds = distinct_frauds(rows, schema)
    check_enough(frauds.height, "the training part")
    generator = train_gan(frauds, schema, recipe, seed=seed, progress=progress).generator
    made = generator.rows(USUAL_ROWS if recipe.published else max(USUAL_ROWS, frauds.height), seed=seed)
    real = rows.filter(pl.col(schema[Role.LABEL]) == 1)
    return real[FidelityEvaluator(real, schema).nearest(made)].with_columns(made)
