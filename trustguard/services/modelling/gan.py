"""GAN runs as jobs: training one while a page watches, reopening it, generating from it, and its verdict."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from pydantic import TypeAdapter
from pydantic_core import to_json

from trustguard.balancing.gan.fidelity import Fidelity, FidelityEvaluator
from trustguard.balancing.gan.generator import Generator
from trustguard.balancing.gan.recipes import MIN_FRAUDS, check_enough, gan_recipe
from trustguard.balancing.gan.row_encoder import distinct_frauds
from trustguard.balancing.gan.synthetic_ids import in_source_columns
from trustguard.balancing.gan.training import Frame, RunInfo, train_gan
from trustguard.data.conform import conform
from trustguard.data.profiling.distributions import Distribution, distribution_of
from trustguard.data.schema import Schema
from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.models.evaluation.gan_verdict import GanVerdict, gan_verdict
from trustguard.models.recipes import recipe_named
from trustguard.models.splits import HELD_SHARE
from trustguard.models.training_data import TrainingData
from trustguard.progress import silent
from trustguard.services.context import Clearance, Context
from trustguard.services.jobs.runs import Run, clearance_over, list_jobs, start_job
from trustguard.workspace import datasets
from trustguard.workspace.jobs import Job

_HISTORY_FILE, _FINISH_FILE, _SAMPLE_FILE = "film.jsonl", "enough", "stand-ins.parquet"
_SAMPLE_ROWS = 20_000
_HOLD_ONE_IN = 4
_MIN_IN_TRAINING = MIN_FRAUDS * _HOLD_ONE_IN // (_HOLD_ONE_IN - 1)
_MIN_IN_A_DATASET = math.ceil(_MIN_IN_TRAINING / (1 - HELD_SHARE) ** 2)
_OVERLAID_ROWS = 5000
_RUN_INFO, _FRAME = TypeAdapter(RunInfo), TypeAdapter(Frame)


@dataclass(frozen=True)
class TrainingHistory:
    """The losses and samples that a run has recorded so far."""

    run_info: RunInfo
    frames: list[Frame]


@dataclass(frozen=True)
class GanResult:
    epoch: int
    fidelity: Fidelity
    distributions: dict[str, Distribution]
    schema: Schema
    """As it was when the run began; the dataset's may be corrected later."""


def start_gan(
    context: Context, dataset_id: str, recipe: str, *, epochs: int | None = None, seed: int = 0
) -> Job:
    context.require(Clearance.SCIENTIST)
    gan_recipe(recipe, epochs=epochs)
    title = f"GAN ({recipe}) on {datasets.get(context.workspace, dataset_id).name}"
    return start_job(context, gan_job, title, dataset_id=dataset_id, recipe=recipe, epochs=epochs, seed=seed)


def gan_job(run: Run, *, dataset_id: str, recipe: str, epochs: int | None, seed: int) -> GanResult:
    """Learn from the training part's frauds, less a quarter that the checkpoints are measured against."""
    run.progress("Reading the frauds")
    dataset = datasets.get(run.context.workspace, dataset_id)
    frauds, schema = _training_frauds(dataset, seed), dataset.schema
    check_enough(frauds.height, "the training part", _MIN_IN_TRAINING)
    held, learnt = frauds[: frauds.height // _HOLD_ONE_IN], frauds[frauds.height // _HOLD_ONE_IN :]
    with (run.folder / _HISTORY_FILE).open("wb", buffering=0) as history:

        def record(moment: RunInfo | Frame) -> None:
            history.write(to_json(moment) + b"\n")

        chosen = gan_recipe(recipe, epochs=epochs)
        best = train_gan(
            learnt,
            schema,
            chosen,
            held=held,
            seed=seed,
            watch=record,
            should_stop=(run.folder / _FINISH_FILE).exists,
            progress=run.progress,
        )
    run.progress("Keeping the best checkpoint")
    best.generator.save(run.folder)
    evaluator = FidelityEvaluator(learnt, schema)
    real, made = evaluator.values(frauds), evaluator.values(best.generator.rows(_OVERLAID_ROWS, seed=seed))
    overlays = {name: distribution_of({"real": real[name], "generated": made[name]}) for name in real.columns}
    return GanResult(
        best.epoch, best.fidelity, {name: both for name, both in overlays.items() if both}, schema
    )


def finish_early(context: Context, job: Job) -> None:
    """Unlike stopping, this keeps the best checkpoint so far."""
    context.require(Clearance.ANALYST)
    with (
        context.changing(clearance_over(context, job), "job finished early", job.title, job=job.id),
        suppress(FileNotFoundError),
    ):
        (job.folder / _FINISH_FILE).touch()


def history_of(job: Job) -> TrainingHistory | None:
    """None before the first frame, and once a run is stopped. A line that is still being written is left."""
    try:
        *lines, _ = (job.folder / _HISTORY_FILE).read_bytes().split(b"\n")
    except FileNotFoundError:
        return None
    if len(lines) < 2:
        return None
    return TrainingHistory(
        _RUN_INFO.validate_json(lines[0]), [_FRAME.validate_json(line) for line in lines[1:]]
    )


@dataclass(frozen=True)
class GanRun:
    """A run that ended well."""

    context: Context
    job: Job

    @cached_property
    def kept(self) -> GanResult:
        return TypeAdapter(GanResult).validate_python(self.job.result)

    @cached_property
    def dataset(self) -> datasets.Dataset | None:
        """None once it has been deleted."""
        return datasets.find(self.context.workspace, self.job.arguments["dataset_id"])

    @property
    def outdated(self) -> bool:
        """Whether a role or a setting of its dataset has been corrected since."""
        return self.dataset is not None and self.dataset.schema != self.kept.schema

    def generate(self, count: int) -> pl.DataFrame:
        """Made-up frauds in the dataset's own columns."""
        self.context.require(Clearance.SCIENTIST)
        asked, schema = self.job.arguments, self.kept.schema
        dataset, sample = self.dataset, self.job.folder / _SAMPLE_FILE
        if not (dataset or sample.exists()):
            raise InputError("This run's dataset has been deleted. Import it again, and start a new run.")
        source = dataset.scan() if dataset else pl.scan_parquet(sample, glob=False)
        made = Generator.load(self.job.folder, schema, gan_recipe(asked["recipe"])).rows(
            count, seed=asked["seed"]
        )
        return in_source_columns(made, source, schema, seed=asked["seed"])

    def start_verdict(self) -> Job:
        if self.outdated or self.dataset is None:
            raise InputError("A verdict needs this run's dataset as it was. Start a new run, and ask there.")
        return start_job(self.context, verdict_job, f"Verdict: {self.job.title}", **self._question)

    def latest_verdict(self) -> Job | None:
        """Runs of one dataset, recipe and seed share their verdict, if its roles were the same."""
        asked = list_jobs(self.context, verdict_job, limit=None)
        return next((job for job in asked if self._is_answered_by(job)), None)

    def _is_answered_by(self, job: Job) -> bool:
        if "dataset_version" in job.arguments:
            return job.arguments == self._question
        # Version 0.1.0 stored no roles with a verdict. It counts for a run from before it, if none changed.
        same = job.arguments.items() <= self._question.items()
        return same and job.started_at > self.job.started_at and not self.outdated

    @property
    def _question(self) -> dict[str, Any]:
        asked = {name: self.job.arguments[name] for name in ("dataset_id", "recipe", "seed")}
        return asked | {"dataset_version": datasets.version_of(self.kept.schema)}


def release_dataset(context: Context, dataset: datasets.Dataset) -> None:
    """Before a dataset is deleted: its runs keep made-up rows that show how its columns are written."""
    context.require(Clearance.SCIENTIST)
    for job in list_jobs(context, gan_job, limit=None):
        if job.arguments["dataset_id"] != dataset.id:
            continue
        if job.running:
            raise InputError(f"'{job.title}' is still learning from it. Wait for the run to end, or stop it.")
        if job.result:
            with replacing(job.folder / _SAMPLE_FILE) as scratch:
                GanRun(context, job).generate(_SAMPLE_ROWS).write_parquet(scratch)


def verdict_job(run: Run, *, dataset_id: str, recipe: str, seed: int, dataset_version: str) -> GanVerdict:
    """`dataset_version` is kept with the job, so that runs on other roles do not take its verdict."""
    run.progress("Reading")
    dataset = datasets.get(run.context.workspace, dataset_id)
    return gan_verdict(dataset.read(), dataset.schema, gan_recipe=recipe, seed=seed, progress=run.progress)


def verdict_of(job: Job) -> GanVerdict:
    return TypeAdapter(GanVerdict).validate_python(job.result)


def _training_frauds(dataset: datasets.Dataset, seed: int) -> pl.DataFrame:
    """In random order, from the part that the default recipe trains on."""
    rows, schema = conform(dataset.read(), dataset.schema).strict(), dataset.schema
    check_enough(distinct_frauds(rows, schema).height, "this dataset", _MIN_IN_A_DATASET)
    prepared = TrainingData.of(rows, schema, recipe_named(history=False, seed=seed), None, silent)
    training = prepared.split.train[prepared.labels[prepared.split.train] == 1]
    return distinct_frauds(rows[training], schema).sample(fraction=1, shuffle=True, seed=seed)
