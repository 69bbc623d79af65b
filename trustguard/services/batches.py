"""Scoring a file as a job, and looking into its results afterwards."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from trustguard.data.origin import Origin, RowNames, origin_metadata, origin_of, stored_origin, with_origin
from trustguard.data.reading import as_frame, read_table
from trustguard.data.schema import RESULT_COLUMNS, Role
from trustguard.data.writing import table_bytes
from trustguard.desk.screening import Scored
from trustguard.errors import InputError
from trustguard.features.transactions import shares_a_party
from trustguard.files import stored
from trustguard.models.bundle import Bundle, load_bundle
from trustguard.models.evaluation import Figures, evaluate
from trustguard.models.sampling import Sample
from trustguard.models.tiers import Tier
from trustguard.scoring.batch import TAKEN_AS_UNLABELLED, read_for
from trustguard.scoring.batch import Batch as Prepared
from trustguard.scoring.explanations import explain
from trustguard.scoring.results import Explanation
from trustguard.scoring.scores import score_batch, with_results
from trustguard.services.alerts import file_alerts, files_alerts
from trustguard.services.context import Clearance, Context
from trustguard.services.date_order import bundle_for_files
from trustguard.services.history import history_for, record_transactions
from trustguard.services.jobs import Run, clearance_over, delete_job, start_job
from trustguard.services.scorers import Scorer, cached_bundle
from trustguard.services.scoring import NUMBER, examples, fitting_datasets, typical_row
from trustguard.services.traffic import sample_in, why_not_traffic
from trustguard.workspace.jobs import Job

# A batch keeps its model and the history that it saw, so that a row is explained later as it was scored.
UPLOAD, MODEL = "upload", "model.tgm"
RESULTS, ROWS, HISTORY = "results.parquet", "rows.parquet", "history.parquet"
RISKIEST, DOUBTFUL = "riskiest.parquet", "doubtful.parquet"
PROBABILITY = "fraud_probability"
LISTED_ROWS = 500
SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class Filed:
    """What became of a file's alerts, the rules' included."""

    new: int
    quietened: int
    repeated: int
    rules_not_applied: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    rows: int
    tiers: dict[Tier, int]
    alerted_amount: float | None
    unscored: int
    doubtful: int
    """Rows with a problem, whether or not they could be scored."""
    without_history: int
    labelled: int
    labelled_frauds: int
    added: int = 0
    """Transactions that were new to the ledger."""
    queue: Filed | None = None
    kept_out: str | None = None
    """Why the file was not taken for real traffic."""
    unread_labels: int = 0
    """Rows that count as unlabelled because their label could not be read."""
    sample: Sample | None = None
    """The evidence that the file's labelled rows are richer in fraud than real traffic."""
    kept_history: bool = False
    """Whether its folder has a HISTORY file, which a backup then insists on."""

    @property
    def alerts(self) -> int:
        return self.tiers[Tier.HIGH] + self.tiers[Tier.CRITICAL]


@dataclass(frozen=True)
class Batch:
    """A batch job that has ended well."""

    job: Job

    @property
    def summary(self) -> Summary:
        return _SUMMARY.validate_python(self.job.result)

    @property
    def bundle(self) -> Bundle:
        return cached_bundle(self.job.folder / MODEL)

    @cached_property
    def origin(self) -> Origin:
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

    def figures(self, *, legit_weight: float = 1.0) -> Figures:
        """How the model did on the labelled rows."""
        schema = self.bundle.schema
        amount = schema.name(Role.AMOUNT)
        wanted = self._scan(ROWS).select(PROBABILITY, label=schema[Role.LABEL], amount=amount or pl.lit(None))
        rows = wanted.drop_nulls([PROBABILITY, "label"]).collect()
        amounts, threshold = rows["amount"] if amount else None, self.bundle.threshold
        return evaluate(
            rows["label"], rows[PROBABILITY], threshold, amounts=amounts, legit_weight=legit_weight
        )

    def scored_rows(self) -> pl.DataFrame:
        """Conformed, without those that could not be read."""
        return self._scan(ROWS).drop_nulls(PROBABILITY).drop(NUMBER, *RESULT_COLUMNS).collect()

    def export(self, suffix: str) -> bytes:
        return table_bytes(self._scan(RESULTS).collect(), suffix, schema=self.bundle.schema)

    def explain(self, number: int) -> Explanation:
        bundle, rows = self.bundle, self._scan(ROWS)
        row = rows.slice(number - 1, 1).collect() if number >= 1 else pl.DataFrame()
        if row.is_empty():
            raise InputError(f"There is no row {number:,}. Choose one from 1 to {self.summary.rows:,}.")
        if row[PROBABILITY][0] is None:
            raise InputError(
                f"{self.row_name(number)} was not scored: {row['problem'][0]}. Correct it and upload again."
            )
        if not bundle.uses_history:
            return explain(bundle, row.drop(NUMBER, *RESULT_COLUMNS))
        shared = shares_a_party(row, bundle.schema)
        related = rows.filter(shared | (pl.col(NUMBER) == number)).collect()
        history = (
            self._scan(HISTORY).filter(shared).collect() if (self.job.folder / HISTORY).exists() else None
        )
        position = int((related[NUMBER] <= number).sum())
        return explain(bundle, related.drop(NUMBER, *RESULT_COLUMNS), row=position, history=history)

    def _scan(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(stored(self.job.folder / name), glob=False)


_SUMMARY = TypeAdapter(Summary)


def start_batch(context: Context, scorer: Scorer, name: str, content: bytes, *, record: bool = True) -> Job:
    """With `record`, a file of real traffic joins the history of the model's source, and is filed."""
    context.require(Clearance.ANALYST)
    files = {UPLOAD: content, MODEL: bundle_for_files(context, scorer).to_bytes()}
    settings = {"name": name, "model": scorer.name, "source": scorer.source, "record": record}
    return start_job(
        context, batch_job, f"Scoring {name}", clearance=Clearance.ANALYST, files=files, **settings
    )


def file_as_traffic(context: Context, batch: Batch) -> Job:
    """Score a file that was kept out again, on the user's word that it is real and whole."""
    context.require(Clearance.ANALYST)
    job = batch.job
    context.require(clearance_over(context, job))
    files = {name: (job.folder / name).read_bytes() for name in (RESULTS, MODEL)}
    settings = job.arguments | {"vouched": True}
    again = start_job(context, batch_job, job.title, clearance=Clearance.ANALYST, files=files, **settings)
    delete_job(context, job.id)
    return again


def batch_job(
    run: Run, *, name: str, model: str, source: str, record: bool, vouched: bool = False
) -> Summary:
    """`model` is the model's name, kept with the job for the list of batches."""
    run.progress("Opening the file")
    bundle, frame = load_bundle(run.folder / MODEL), _given_table(run.folder, name)
    scored, summary = _scored(run, bundle, frame, source)
    if not (record and files_alerts(run.context, bundle)):
        return summary
    if not vouched and (reason := why_not_traffic(run.context, scored)):
        return replace(summary, kept_out=reason)
    run.progress("Adding to account history")
    added = record_transactions(run.context, source, frame, bundle.schema).transactions
    run.progress("Filing the alerts")
    filing = file_alerts(run.context, scored)
    filed = Filed(filing.filed, filing.quietened, filing.repeated, filing.not_applied)
    return replace(summary, added=added, queue=filed)


def sample_rows(context: Context, scorer: Scorer) -> pl.DataFrame:
    """Something to try: the last rows of a dataset that fits the model, or else its examples."""
    dataset = next(iter(fitting_datasets(context, scorer)), None)
    if dataset is None:
        return pl.DataFrame([example.row for example in examples(context, scorer)])
    return dataset.scan().tail(SAMPLE_ROWS).collect()


def template(bundle: Bundle) -> pl.DataFrame:
    """The columns that the model needs, with one row of typical values to overwrite."""
    return pl.DataFrame([typical_row(bundle)])


def _given_table(folder: Path, name: str) -> pl.DataFrame:
    """The upload, or an earlier batch's results, which know the lines of the file that they came from."""
    if not (folder / UPLOAD).exists():
        return with_origin(
            as_frame(pl.read_parquet(folder / RESULTS, glob=False)), stored_origin(folder / RESULTS)
        )
    frame = read_table(folder / UPLOAD, name=name)
    (folder / UPLOAD).unlink()
    return frame


def _scored(run: Run, bundle: Bundle, frame: pl.DataFrame, source: str) -> tuple[Scored, Summary]:
    schema, history = bundle.schema, None
    rows = (read := read_for(bundle, frame)).frame
    if bundle.uses_history:
        run.progress("Finding account history")
        history = history_for(run.context, source, rows, schema)
    run.progress("Reading")
    prepared = Prepared.from_read(bundle, read, history)
    results = score_batch(bundle, prepared, run.progress)

    run.progress("Saving the results")
    kept = rows.select(column.name for column in schema.columns if column.role is not Role.IGNORED)
    scored = with_results(kept, results).with_row_index(NUMBER, offset=1)
    _save(run.folder, with_origin(with_results(frame, results), origin_of(frame)), scored, history)
    summary = replace(_summary(scored, bundle), kept_history=history is not None)
    return Scored(source, bundle, prepared, results), summary


def _save(folder: Path, results: pl.DataFrame, scored: pl.DataFrame, history: pl.DataFrame | None) -> None:
    probability = scored.select(NUMBER, PROBABILITY).drop_nulls()
    top = probability.sort(PROBABILITY, descending=True, maintain_order=True).head(LISTED_ROWS)
    results.write_parquet(folder / RESULTS, compression="lz4", metadata=origin_metadata(results))
    tables = {
        ROWS: scored,
        HISTORY: history,
        RISKIEST: scored[top[NUMBER] - 1],
        DOUBTFUL: scored.filter(pl.col("problem").is_not_null())
        .sort(pl.col(PROBABILITY).is_not_null(), NUMBER)
        .head(LISTED_ROWS),
    }
    for name, table in tables.items():
        if table is not None:
            table.write_parquet(folder / name, compression="lz4")


def _summary(scored: pl.DataFrame, bundle: Bundle) -> Summary:
    label, amount = bundle.schema[Role.LABEL], bundle.schema.name(Role.AMOUNT)
    labels = scored[label].filter(scored[PROBABILITY].is_not_null())
    return Summary(
        rows=scored.height,
        tiers={tier: int((scored["risk_tier"] == tier.value).sum()) for tier in Tier},
        alerted_amount=float(scored[amount].filter(scored["alert"]).abs().sum()) if amount else None,
        unscored=scored[PROBABILITY].null_count(),
        doubtful=scored["problem"].count(),
        without_history=int((scored["history_rows"] == 0).sum()) if bundle.uses_history else 0,
        labelled=labels.count(),
        labelled_frauds=int(labels.sum()),
        unread_labels=int(scored["problem"].str.contains(TAKEN_AS_UNLABELLED, literal=True).sum()),
        sample=sample_in(bundle, scored),
    )
