"""Training on a file. From one too large for memory, a sample with its full history is fitted as usual."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.corrections import split_corrections
from trustguard.data.facts import facts_of
from trustguard.data.labels import check_labelled, with_label_column
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError
from trustguard.features.choice import overruled, screened
from trustguard.features.entities import PART_OF_DAY, Entity, parts_in, with_hashes
from trustguard.features.entity_history import hashes_of
from trustguard.features.history import PARTIES, HistoryRules
from trustguard.features.label_dates import with_believable_dates
from trustguard.features.side_tables.attaching import with_tables
from trustguard.features.side_tables.lookup import SideTables
from trustguard.files import replacing
from trustguard.models.bundle import Bundle
from trustguard.models.entity_selection import MAX_ROWS_FOR_HOURS_ALONE, TRIAL_ROWS, chosen_entities
from trustguard.models.recipes import Recipe
from trustguard.models.splits import HELD_SHARE
from trustguard.models.training import asked_recipe, run_training, train
from trustguard.models.training_data import Extract
from trustguard.models.warning_signs import warning_entities
from trustguard.progress import Progress, silent
from trustguard.scale.keyed_history import KeyedHistory
from trustguard.scale.parts import FilePart, needs_parts, parts_of
from trustguard.scale.runners import runner
from trustguard.scale.side_files import SideFiles

SAMPLED_ROWS = 3_000_000
_MAX_ROWS_OF_A_VALUE = 5_000_000
_GLIMPSES, _GLIMPSED_ROWS = 8, 200_000


def train_file(
    source: str | Path,
    *,
    spark: str | None = None,
    scratch: str | Path | None = None,
    label: str | None = None,
    legit_weight: float = 1.0,
    recipe: str = "default",
    join: Any = None,
    progress: Progress = silent,
    **settings: Any,
) -> Bundle:
    """As `train`, for Parquet of any size too. `scratch` is a folder that every task can reach."""
    if not (spark or needs_parts(Path(source))):
        return train(
            source,
            label=label,
            legit_weight=legit_weight,
            recipe=recipe,
            join=join,
            progress=progress,
            **settings,
        )
    if "test" in settings:
        raise InputError(
            "A Parquet folder or a very large file is tested on its own last fifth. Leave out --test."
        )
    if "frauds" in settings:
        raise InputError(
            "A list of frauds labels a file that fits in memory. Add a label column to this one."
        )
    corrections, settings = split_corrections(settings)
    chosen, parts = asked_recipe(recipe, settings), parts_of(Path(source))
    glimpsed = parts[:: -(-len(parts) // _GLIMPSES)]
    glimpse = pl.concat([part.read(_GLIMPSED_ROWS // len(glimpsed)) for part in glimpsed])
    schema = infer_schema(glimpse, label=label, legit_weight=legit_weight)
    glimpse, schema, sides = with_tables(glimpse, schema, join, corrections)
    if chosen.needs_labels:
        check_labelled(schema, glimpse)
    schema = with_label_column(schema)
    read_as, _ = overruled(schema, chosen.features, glimpse)
    glimpsed_rows = conform(glimpse, read_as).frame
    schema, read_as = (
        with_believable_dates(glimpsed_rows, each, chosen.features) for each in (schema, read_as)
    )
    share = min(1, SAMPLED_ROWS / sum(part.rows for part in parts))

    with TemporaryDirectory(prefix=".trustguard-", dir=scratch) as folder, runner(spark, progress) as run:
        keyed, files = None, SideFiles.written(sides, Path(folder).resolve())
        if rules := _history_rules(
            glimpsed, sides, glimpsed_rows, read_as, chosen, sum(p.rows for p in parts)
        ):
            keyed = KeyedHistory(Path(folder).resolve(), read_as, rules, tuple(parts), len(parts))
        sampling = _Sampling(parts, files, read_as, share, chosen.seed, keyed, Path(folder).resolve())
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


def _history_rules(
    parts: list[FilePart], sides: SideTables, glimpse: pl.DataFrame, schema: Schema, recipe: Recipe, rows: int
) -> HistoryRules | None:
    """Entities are chosen on the part that lies in the middle by time, and so before the test period."""
    if not (recipe.features.history and schema.has(Role.TIME)) or schema.legit_weight > 1:
        return None

    def start(part: FilePart) -> float:
        return (
            conform(part.read(1000), schema, required=()).frame.select(schema.seconds().median()).item() or 0
        )

    middle = sorted(parts, key=start)[(len(parts) - 1) // 2].read(TRIAL_ROWS)
    middle = conform(sides.beside(middle), schema).frame
    seconds = middle.select(schema.seconds()).to_series()
    early = middle[schema[Role.LABEL]].is_not_null() & (seconds <= seconds.quantile(1 - HELD_SHARE))
    usable = early.arg_true().cast(pl.Int64).to_numpy()
    rules = HistoryRules.of(glimpse, schema, recipe.features.label_delay_days)
    needed = recipe.features.entities_in_formulas(schema, rules)
    if not recipe.needs_labels:
        rules = rules.with_entities(_affordable(warning_entities(middle, schema, rows), middle, schema, rows))
    elif len(usable):
        schema = screened(schema, recipe.features, middle[usable])
        entities = chosen_entities(
            middle, schema, rules, recipe.features.without_formulas, usable, recipe.seed
        )
        rules = rules.with_entities(_affordable(entities, middle, schema, rows))
    rules = rules.with_entities(needed)
    return rules if rules.entities or any(map(schema.has, PARTIES)) else None


def _affordable(
    entities: tuple[Entity, ...], sample: pl.DataFrame, schema: Schema, rows: int
) -> list[Entity]:
    """All the rows of one value meet in one task's memory, which rules out a domain such as gmail.com."""
    carried = [name for entity in entities for name in entity.columns]
    facts = with_hashes(facts_of(sample, schema, carried), parts_in(entities))
    homes = hashes_of(facts, [[entity.home] for entity in entities])
    shares = [np.unique(home[home != 0], return_counts=True)[1].max(initial=0) / len(home) for home in homes]
    kept = [
        entity for entity, share in zip(entities, shares, strict=True) if share * rows <= _MAX_ROWS_OF_A_VALUE
    ]
    is_hours_alone = [entity.parts for entity in kept] == [(PART_OF_DAY,)]
    return [] if is_hours_alone and rows > MAX_ROWS_FOR_HOURS_ALONE else kept


@dataclass(frozen=True)
class _Sampling:
    parts: list[FilePart]
    sides: SideFiles
    schema: Schema
    share: float
    seed: int
    history: KeyedHistory | None
    folder: Path

    def sample(self, number: int) -> int:
        """Keep every fraud and a share of the other rows."""
        frame = self.sides.tables.beside(self.parts[number].read())
        conformed = conform(frame, self.schema).strict()
        fraud = conformed[self.schema[Role.LABEL]].eq_missing(1).to_numpy()
        wanted = fraud | (np.random.default_rng([self.seed, number]).random(frame.height) < self.share)
        if self.history:
            self.history.route(number, facts_of(conformed, self.schema, self.history.rules.columns), wanted)
        with replacing(self.output(number), durable=False) as scratch:
            frame.filter(wanted).write_parquet(scratch, compression_level=1)
        return int(wanted.sum())

    def output(self, number: int) -> Path:
        return self.folder / f"sample-{number}.parquet"
