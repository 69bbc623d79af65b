"""Training on a file. From one too large for memory, a sample with its full history is fitted as usual."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.corrections import corrected, split_corrections
from trustguard.data.facts import facts_of
from trustguard.data.labels import check_labelled
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError
from trustguard.features.choice import overruled
from trustguard.features.history import HistoryRules, supports_history
from trustguard.features.label_dates import with_believable_dates
from trustguard.files import replacing
from trustguard.models.bundle import Bundle
from trustguard.models.recipes import recipe_named
from trustguard.models.training import run_training, train
from trustguard.models.training_data import Extract
from trustguard.progress import Progress, silent
from trustguard.scale.keyed_history import KeyedHistory
from trustguard.scale.parts import FilePart, needs_parts, parts_of
from trustguard.scale.runners import runner

SAMPLED_ROWS = 3_000_000
_GLIMPSES, _GLIMPSED_ROWS = 8, 200_000


def train_file(
    source: str | Path,
    *,
    spark: str | None = None,
    scratch: str | Path | None = None,
    label: str | None = None,
    legit_weight: float = 1.0,
    recipe: str = "default",
    progress: Progress = silent,
    **settings: Any,
) -> Bundle:
    """As `train`, for Parquet of any size too. `scratch` is a folder that every task can reach."""
    if not (spark or needs_parts(Path(source))):
        return train(
            source, label=label, legit_weight=legit_weight, recipe=recipe, progress=progress, **settings
        )
    if "test" in settings:
        raise InputError(
            "A Parquet folder or a very large file is tested on its own last fifth. Leave out --test."
        )
    corrections, settings = split_corrections(settings)
    chosen, parts = recipe_named(recipe, **settings), parts_of(Path(source))
    glimpsed = parts[:: -(-len(parts) // _GLIMPSES)]
    glimpse = pl.concat([part.read(_GLIMPSED_ROWS // len(glimpsed)) for part in glimpsed])
    schema = corrected(infer_schema(glimpse, label=label, legit_weight=legit_weight), glimpse, **corrections)
    check_labelled(schema, glimpse)
    read_as, _ = overruled(schema, chosen.features, glimpse)
    glimpsed_rows = conform(glimpse, read_as).frame
    schema, read_as = (
        with_believable_dates(glimpsed_rows, each, chosen.features) for each in (schema, read_as)
    )
    share = min(1, SAMPLED_ROWS / sum(part.rows for part in parts))

    with TemporaryDirectory(prefix=".trustguard-", dir=scratch) as folder, runner(spark, progress) as run:
        keyed = None
        if chosen.features.history and supports_history(read_as):
            rules = HistoryRules.of(glimpsed_rows, read_as, chosen.features.label_delay_days)
            keyed = KeyedHistory(Path(folder).resolve(), read_as, rules, tuple(parts), len(parts))
        sampling = _Sampling(parts, read_as, share, chosen.seed, keyed, Path(folder).resolve())
        sizes = run("Sampling", sampling.sample, len(parts))
        frame = pl.read_parquet([sampling.output(number) for number in range(len(parts))], glob=False)
        extract = Extract(1 / share)
        if keyed:
            run("Reading account history", keyed.compute, keyed.buckets)
            columns = pl.concat(
                [keyed.columns(number, size) for number, size in enumerate(sizes)], rechunk=True
            )
            extract = Extract(1 / share, keyed.rules, columns)
    return run_training(frame, schema, chosen, extract=extract, progress=progress).bundle


@dataclass(frozen=True)
class _Sampling:
    parts: list[FilePart]
    schema: Schema
    share: float
    seed: int
    history: KeyedHistory | None
    folder: Path

    def sample(self, number: int) -> int:
        """Keep every fraud and a share of the other rows."""
        frame = self.parts[number].read()
        conformed = conform(frame, self.schema).strict()
        fraud = conformed[self.schema[Role.LABEL]].eq_missing(1).to_numpy()
        wanted = fraud | (np.random.default_rng([self.seed, number]).random(frame.height) < self.share)
        if self.history:
            self.history.route(number, facts_of(conformed, self.schema), wanted)
        with replacing(self.output(number), durable=False) as scratch:
            frame.filter(wanted).write_parquet(scratch, compression_level=1)
        return int(wanted.sum())

    def output(self, number: int) -> Path:
        return self.folder / f"sample-{number}.parquet"
