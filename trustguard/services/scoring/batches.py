"""Scoring a file as a job, and looking into its results afterwards."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.data.facts import facts_of, identifier_key
from trustguard.data.parsing.origin import (
    RowNames,
    RowOrigin,
    origin_metadata,
    origin_of,
    stored_origin,
    with_origin,
)
from trustguard.data.reading import as_frame, read_table
from trustguard.data.schema import RESULT_COLUMNS, Role
from trustguard.data.writing import table_bytes
from trustguard.desk.evidence import keep_model, kept_model
from trustguard.desk.filing import Filed
from trustguard.desk.screening import verdict_of
from trustguard.errors import InputError
from trustguard.features.history import PARTIES
from trustguard.features.history_index import related_to
from trustguard.features.row_features import amount_moved
from trustguard.files import stored
from trustguard.ledger.changes import Counts
from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.metrics import Metrics, evaluate
from trustguard.models.sampling.detection import Sample
from trustguard.models.tiers import Tier
from trustguard.scoring.batch import TAKEN_AS_UNLABELLED, read_for, read_history
from trustguard.scoring.explanations import explain, explain_row
from trustguard.scoring.results import Explanation
from trustguard.scoring.scores import with_results
from trustguard.scoring.verdicts import Recommendation, Verdict
from trustguard.services.context import Clearance, Context
from trustguard.services.history import history_of, keeps_records
from trustguard.services.ingestion import Arrival, Assessment, Receipt, ingest
from trustguard.services.jobs.runs import Run, clearance_over, delete_job, start_job
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.scoring.traffic import sample_in, why_not_traffic
from trustguard.services.scoring.what_if import NUMBER, examples, fitting_datasets, typical_row
from trustguard.services.side_tables import read_with_tables
from trustguard.workspace import jobs
from trustguard.workspace.jobs import Job

# A batch keeps its model and the revision of the history that it saw, so
# that a row is explained later as it was scored.
UPLOAD = "upload"
RESULTS, ROWS, HISTORY = "results.parquet", "rows.parquet", "history.parquet"
VERDICTS = "verdicts.parquet"
"""A row for each alert, suppressed or not."""
_VERDICT_COLUMNS = ("action", "raised_by", "suppressed_by")
RISKIEST, DOUBTFUL = "riskiest.parquet", "doubtful.parquet"
PROBABILITY = "fraud_probability"
"""The score's column in a batch's working files, whatever its kind. Only RESULTS is shown as it is."""
LISTED = "verdict:"
"""Before the names of a verdict's columns among the riskiest rows."""
LISTED_ROWS = 500
SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class BatchSummary:
    rows: int
    tiers: dict[Tier, int]
    alerted_amount: float | None
    unscored: int
    doubtful: int
    """Rows with a problem, whether or not they could be scored."""
    without_history: int
    labelled: int
    labelled_frauds: int
    recorded: Counts | None = None
    """What its rows changed in the product's history, if it was recorded."""
    queue: Filed | None = None
    rules_not_applied: tuple[str, ...] = ()
    upload: int | None = None
    """The number under which it can be withdrawn."""
    revision: int = 0
    kept_out: str | None = None
    """Why the file was not taken for real traffic."""
    unread_labels: int = 0
    """Rows that count as unlabelled because their label could not be read."""
    sample: Sample | None = None
    """The evidence that the file's labelled rows are richer in fraud than real traffic."""
    kept_history: bool = False
    """Whether its folder has a HISTORY file in place of a revision, as the batches of version 0.1.0 do."""
    actions: dict[Recommendation, int] | None = None
    """The rows to review, hold and decline. A batch of version 0.1.0 has none, and no VERDICTS file."""

    @property
    def alerts(self) -> int:
        return self.tiers[Tier.HIGH] + self.tiers[Tier.CRITICAL]


@dataclass(frozen=True)
class BatchRun:
    """A batch job that has ended well."""

    context: Context
    job: Job

    @property
    def summary(self) -> BatchSummary:
        return _SUMMARY.validate_python(self.job.result)

    @property
    def bundle(self) -> Bundle:
        return kept_model(self.context.workspace, self.job.arguments["bundle"])

    @cached_property
    def origin(self) -> RowOrigin:
        """The rows' lines in the uploaded file, and the lines that were skipped."""
        return stored_origin(stored(self.job.folder / RESULTS))

    def row_name(self, number: int) -> str:
        """As the user finds the row in the file, such as "Line 103 (Txn ID T1099)"."""
        key = self.bundle.schema.name(Role.ID)
        ids = self._scan(ROWS).slice(number - 1, 1).select(key).collect().to_series() if key else None
        return RowNames(self.origin.after(number - 1), ids)[0]

    def number_at(self, line: int) -> int:
        """The number of the row that starts on a line of the file."""
        lines = self.origin.numbers(np.arange(self.summary.rows))
        index = int(lines.searchsorted(line))
        if index == len(lines) or lines[index] != line:
            unit = self.origin.unit.lower()
            raise InputError(
                f"No transaction starts on {unit} {line:,}. The first is on {unit} {lines[0]:,}, "
                f"and the last on {unit} {lines[-1]:,}."
            )
        return index + 1

    def listed(self, *, doubtful: bool = False) -> pl.DataFrame:
        """The riskiest rows, or the first with a problem: conformed, numbered from 1 and scored."""
        return self._scan(DOUBTFUL if doubtful else RISKIEST).collect()

    def figures(self, *, legit_weight: float = 1.0) -> Metrics:
        """How the model did on the labelled rows."""
        schema = self.bundle.schema
        amount = schema.name(Role.AMOUNT)
        wanted = self._scan(ROWS).select(
            PROBABILITY, label=schema[Role.LABEL], amount=amount_moved(schema) if amount else pl.lit(None)
        )
        rows = wanted.drop_nulls([PROBABILITY, "label"]).collect()
        amounts, threshold = rows["amount"] if amount else None, self.bundle.threshold
        return evaluate(
            rows["label"], rows[PROBABILITY], threshold, amounts=amounts, legit_weight=legit_weight
        )

    def export(self, suffix: str) -> bytes:
        results = self._scan(RESULTS).collect()
        if self.summary.actions is not None:
            numbered = results.select(self.bundle.score_kind.value).with_row_index(NUMBER, offset=1)
            verdicts = _with_verdicts(numbered, self._scan(VERDICTS).collect(), self.bundle.score_kind)
            results = _beside(results, verdicts.select(_VERDICT_COLUMNS))
        return table_bytes(results, suffix, schema=self.bundle.schema)

    def explain(self, number: int) -> Explanation:
        explanation = self._explained(number)
        if self.summary.actions is None:
            return explanation
        found = self._scan(VERDICTS).filter(pl.col(NUMBER) == number).collect()
        return replace(
            explanation, verdict=verdict_of(found.row(0, named=True)) if found.height else Verdict()
        )

    def _explained(self, number: int) -> Explanation:
        bundle, rows = self.bundle, self._scan(ROWS)
        row = rows.slice(number - 1, 1).collect() if number >= 1 else pl.DataFrame()
        if row.is_empty():
            raise InputError(f"There is no row {number:,}. Choose one from 1 to {self.summary.rows:,}.")
        if row[PROBABILITY][0] is None:
            raise InputError(
                f"{self.row_name(number)} was not scored: {row['problem'][0]}. Correct it and upload again."
            )
        if (rules := bundle.features.history) is None:
            return explain(bundle, row.drop(NUMBER, *RESULT_COLUMNS, strict=False))
        schema, own = bundle.schema, facts_of(row, bundle.schema)
        parties = rows.select(schema[role] for role in PARTIES if schema.has(role)).collect()
        keys = own.clear(parties.height).with_columns(
            identifier_key(parties[schema[role]]).alias(role.value) for role in PARTIES if schema.has(role)
        )
        shared = (
            keys.with_columns(shared=related_to(own, rules))["shared"].scatter(number - 1, True).arg_true()
            + 1
        )
        related = rows.filter(
            pl.col(NUMBER).is_in(shared.implode()), pl.col(PROBABILITY).is_not_null()
        ).collect()
        if (self.job.folder / HISTORY).exists():
            earlier = read_history(bundle, self._scan(HISTORY).collect())
        else:
            history = history_of(self.context, self.job.arguments["product"], schema).as_of(
                self.summary.revision
            )
            earlier = history.history_of(own, rules)
        read = read_for(bundle, related.drop(NUMBER, *RESULT_COLUMNS, strict=False))
        explanation = explain_row(bundle, read, int((related[NUMBER] < number).sum()), earlier)
        if math.isclose(explanation.probability, row[PROBABILITY][0], rel_tol=1e-6):
            return explanation
        then = bundle.score_kind.shown(row[PROBABILITY][0])
        changed = f"it scored {then} with history that has since been withdrawn"
        return replace(explanation, problems=(changed, *explanation.problems))

    def _scan(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(stored(self.job.folder / name), glob=False)


_SUMMARY = TypeAdapter(BatchSummary)


def start_batch(context: Context, scorer: Scorer, name: str, content: bytes, *, record: bool = True) -> Job:
    """With `record`, a file of real traffic joins the history of the model's product, and is filed."""
    context.require(Clearance.ANALYST)
    files = {UPLOAD: content}
    settings = {"name": name, "model": scorer.name, "product": scorer.product, "record": record}
    settings["bundle"] = keep_model(context.workspace, scorer.bundle)
    return start_job(
        context, batch_job, f"Scoring {name}", clearance=Clearance.ANALYST, files=files, **settings
    )


def file_as_traffic(context: Context, batch: BatchRun) -> Job:
    """Score a file that was kept out again, on the user's word that it is real and whole."""
    context.require(Clearance.ANALYST)
    job = batch.job
    context.require(clearance_over(context, job))
    files = {RESULTS: (job.folder / RESULTS).read_bytes()}
    settings = job.arguments | {"vouched": True}
    again = start_job(context, batch_job, job.title, clearance=Clearance.ANALYST, files=files, **settings)
    delete_job(context, job.id)
    return again


def batch_job(
    run: Run, *, name: str, model: str, bundle: str, product: str, record: bool, vouched: bool = False
) -> BatchSummary:
    """`model` is the model's name, for the list of batches, and `bundle` names the desk's copy of it."""
    run.progress("Opening the file")
    context, scoring, frame = (
        run.context,
        kept_model(run.context.workspace, bundle),
        _given_table(run.folder, name),
    )
    summaries: list[BatchSummary] = []

    def admit(assessment: Assessment) -> bool:
        wanted = record and keeps_records(context, scoring.schema)
        reason = why_not_traffic(context, assessment.scored) if wanted and not vouched else None
        run.progress("Saving the results")
        summaries.append(replace(_save(run.folder, frame, assessment), kept_out=reason))
        return wanted and not reason

    def finish(connection: sa.Connection, receipt: Receipt) -> None:
        """The run ends in the commit that records its rows, so a stopped one leaves nothing."""
        unfit = receipt.assessment.rules_not_applied if receipt.filed else ()
        upload = receipt.upload.number if receipt.upload else None
        summaries.append(
            replace(
                summaries[-1],
                recorded=receipt.counts,
                queue=receipt.filed,
                rules_not_applied=unfit,
                upload=upload,
            )
        )
        if not jobs.end(connection, run.id, jobs.JobState.DONE, result=summaries[-1]):
            raise InputError("The run was stopped.")

    arrival = Arrival(product, scoring, read_with_tables(context, product, scoring, frame), name, frame)
    ingest(context, arrival, admit=admit, finish=finish, progress=run.progress)
    return summaries[-1]


def sample_rows(context: Context, scorer: Scorer) -> pl.DataFrame:
    """Something to try: the last rows of a dataset that fits the model, or else its examples."""
    dataset = next(iter(fitting_datasets(context, scorer)), None)
    if dataset is None:
        return pl.DataFrame([example.row for example in examples(context, scorer)])
    return dataset.scan().tail(SAMPLE_ROWS).drop(*dataset.schema.joined).collect()


def template(bundle: Bundle) -> pl.DataFrame:
    """The columns that the model needs, with one row of typical values to overwrite."""
    schema, row = bundle.schema, typical_row(bundle)
    row |= {schema[Role.ID]: "T-1"} if schema.has(Role.ID) else {}
    return pl.DataFrame([{c.name: row[c.name] for c in schema.columns if c.name in row and not c.derived}])


def _given_table(folder: Path, name: str) -> pl.DataFrame:
    """The upload, or an earlier batch's results, which know the lines of the file that they came from."""
    if not (folder / UPLOAD).exists():
        return with_origin(
            as_frame(pl.read_parquet(folder / RESULTS, glob=False)), stored_origin(folder / RESULTS)
        )
    frame = read_table(folder / UPLOAD, name=name)
    (folder / UPLOAD).unlink()
    return frame


def _save(folder: Path, frame: pl.DataFrame, assessment: Assessment) -> BatchSummary:
    bundle, rows = assessment.scored.bundle, assessment.scored.batch.transactions.frame
    scored = with_results(rows, assessment.scored.results).rename({bundle.score_kind.value: PROBABILITY})
    scored = scored.with_row_index(NUMBER, offset=1)
    results = with_origin(with_results(frame, assessment.scored.results), origin_of(frame))
    verdicts = assessment.verdicts.with_columns((pl.col("row") + 1).cast(pl.UInt32).alias(NUMBER))
    ranked = _with_verdicts(scored.select(NUMBER, PROBABILITY).drop_nulls(), verdicts, PROBABILITY)
    severity = pl.col("action").cast(pl.Enum([action.value for action in Recommendation]))
    top = ranked.sort(severity, PROBABILITY, descending=True, maintain_order=True).head(LISTED_ROWS)
    results.write_parquet(folder / RESULTS, compression="lz4", metadata=origin_metadata(results))
    tables = {
        ROWS: scored,
        VERDICTS: verdicts.select(NUMBER, *_VERDICT_COLUMNS),
        RISKIEST: scored[top[NUMBER] - 1].with_columns(
            top[name].alias(LISTED + name) for name in _VERDICT_COLUMNS
        ),
        DOUBTFUL: scored.filter(pl.col("problem").is_not_null())
        .sort(pl.col(PROBABILITY).is_not_null(), NUMBER)
        .head(LISTED_ROWS),
    }
    for name, table in tables.items():
        table.write_parquet(folder / name, compression="lz4")
    actions = {action: int((verdicts["action"] == action.value).sum()) for action in list(Recommendation)[1:]}
    return replace(_summary(scored, bundle), revision=assessment.changes.product.revision, actions=actions)


def _with_verdicts(numbered: pl.DataFrame, verdicts: pl.DataFrame, score: str) -> pl.DataFrame:
    """A row with no score has no verdict."""
    rows = numbered.join(verdicts.select(NUMBER, *_VERDICT_COLUMNS), NUMBER, "left", maintain_order="left")
    action = pl.col("action").fill_null(Recommendation.ALLOW.value)
    return rows.with_columns(pl.when(pl.col(str(score)).is_not_null()).then(action))


def _beside(results: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """An earlier export's verdicts are replaced. A file's own `action` stays, as `action (input)`."""
    if set(verdicts.columns) <= set(results.columns):
        return results.drop(verdicts.columns).hstack(verdicts)
    own = {name: f"{name} (input)" for name in verdicts.columns if f"{name} (input)" not in results.columns}
    return results.rename(own, strict=False).drop(verdicts.columns, strict=False).hstack(verdicts)


def _summary(scored: pl.DataFrame, bundle: Bundle) -> BatchSummary:
    label, amount = bundle.schema[Role.LABEL], bundle.schema.name(Role.AMOUNT)
    labels = scored[label].filter(scored[PROBABILITY].is_not_null())
    return BatchSummary(
        rows=scored.height,
        tiers={tier: int((scored["risk_tier"] == tier.value).sum()) for tier in Tier},
        alerted_amount=float(scored.filter("alert").select(amount_moved(bundle.schema).abs().sum()).item())
        if amount
        else None,
        unscored=scored[PROBABILITY].null_count(),
        doubtful=scored["problem"].count(),
        without_history=int((scored["history_rows"] == 0).sum()) if bundle.uses_history else 0,
        labelled=labels.count(),
        labelled_frauds=int(labels.sum()),
        unread_labels=int(scored["problem"].str.contains(TAKEN_AS_UNLABELLED, literal=True).sum()),
        sample=sample_in(bundle, scored),
    )
