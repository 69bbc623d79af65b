"""Trying one transaction against a model, and finding transactions worth trying. Nothing here writes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.conform import Conformed, conform, missing_columns
from trustguard.data.facts import facts_of
from trustguard.data.identity import Matching
from trustguard.data.labels import read_labels
from trustguard.data.schema import Role
from trustguard.data.score_kinds import ScoreKind
from trustguard.errors import InputError
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle
from trustguard.scoring.balances import settle
from trustguard.scoring.batch import Batch, own_inputs, read_for
from trustguard.scoring.explanations import explain_row, explain_values
from trustguard.scoring.results import Explanation
from trustguard.scoring.scores import score_batch
from trustguard.services.context import Clearance, Context
from trustguard.services.history import earlier_than, history_of
from trustguard.services.scoring.indexes import history_columns
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.scoring.verdicts import with_verdict
from trustguard.services.side_tables import tables_of
from trustguard.workspace import datasets
from trustguard.workspace.datasets import Dataset

Row = dict[str, Any]

NUMBER = "row:number"
BROWSED_ROWS = 100
RECENT_ROWS = 40_000
CANDIDATES = 200
_UNLABELLED_CANDIDATES = 1_000


@dataclass(frozen=True)
class Example:
    name: str
    row: Row
    origin: str
    """Where it comes from, in words."""
    reference: str
    """What `find_example` finds it by. It holds nothing of the transaction."""


def try_transaction(
    context: Context, scorer: Scorer, row: Row, *, instead_of: Row | None = None
) -> Explanation:
    """Explain a row with its history. An edit of a stored row must not find that row in its own past."""
    context.require(Clearance.ANALYST)
    bundle = scorer.bundle
    sides = tables_of(context, scorer.product, bundle.schema)
    read = read_for(bundle, pl.DataFrame([row]), sides)
    original = read_for(bundle, pl.DataFrame([instead_of]), sides).frame if instead_of else read.frame.clear()
    return with_verdict(context, scorer, _explained(context, scorer, read, original), read, original)


def _explained(context: Context, scorer: Scorer, read: Conformed, original: pl.DataFrame) -> Explanation:
    bundle = scorer.bundle
    rules = bundle.features.history
    if rules and rules.reaches_beyond_parties and not read.unreadable[0]:
        history = history_of(context, scorer.product, bundle.schema)
        if (columns := history_columns(history, rules, read.frame, original)) is not None:
            row_with_history = Transactions(read.frame, bundle.schema, rules, columns).rows(np.arange(1))
            values = bundle.features.values(row_with_history)
            return explain_values(
                bundle, row_with_history, values, read.frame.row(0, named=True), read.problems
            )
    earlier = earlier_than(context, scorer.product, bundle, read.frame)
    if earlier is not None and original.height:
        earlier = earlier.filter(
            Matching.of(facts_of(original, bundle.schema), earlier).unmatched(earlier.height)
        )
    return explain_row(bundle, read, 0, earlier)


def fitting_datasets(context: Context, scorer: Scorer) -> list[Dataset]:
    """Those with every column that the model needs, its own training data first."""
    context.require(Clearance.ANALYST)
    stored = datasets.listed(context.workspace)
    others = [dataset for dataset in stored if dataset != scorer.dataset and _fits(dataset, scorer.bundle)]
    return [scorer.dataset, *others] if scorer.dataset else others


def browse(dataset: Dataset, bundle: Bundle, *, first: int = 1, frauds_only: bool = False) -> pl.DataFrame:
    """Some rows from number `first` on, as the model reads them, each with its NUMBER."""
    rows = dataset.scan().with_row_index(NUMBER, offset=1).slice(first - 1)
    if frauds_only and (label := dataset.schema.name(Role.LABEL)):
        spellings = dataset.scan().select(pl.col(label).unique()).collect().to_series()
        rows = rows.filter(
            pl.col(label).is_in(spellings.filter(read_labels(spellings, dataset.schema)[0] == 1).implode())
        )
    found = rows.head(BROWSED_ROWS).collect()
    return as_model_reads(found, dataset, bundle).with_columns(found[NUMBER])


def dataset_row(dataset: Dataset, number: int, bundle: Bundle) -> Example:
    """Rows count from 1."""
    if not 1 <= number <= dataset.rows:
        raise InputError(f"There is no row {number:,}. Choose one from 1 to {dataset.rows:,}.")
    return _example(f"Row {number:,}", _rows(dataset, number - 1, 1, bundle), 0, dataset, number, bundle)


def find_example(context: Context, scorer: Scorer, reference: str) -> Example | None:
    """None if its dataset is gone, or does not fit this model."""
    dataset_id, _, number = reference.partition("-")
    for dataset in fitting_datasets(context, scorer):
        if dataset.id == dataset_id and number.isdecimal() and 1 <= int(number[:18]) <= dataset.rows:
            return dataset_row(dataset, int(number), scorer.bundle)
    return next((example for example in _made_up(scorer.bundle) if example.reference == reference), None)


def examples(context: Context, scorer: Scorer) -> list[Example]:
    """A fraud, a close call and an ordinary payment from a dataset's last rows, or else typical values."""
    context.require(Clearance.ANALYST)
    bundle, dataset = scorer.bundle, next(iter(fitting_datasets(context, scorer)), None)
    if dataset is None:
        return _made_up(bundle)
    start = max(dataset.rows - RECENT_ROWS, 0)
    recent = _rows(dataset, start, RECENT_ROWS, bundle)
    label = recent[bundle.schema[Role.LABEL]].fill_null(0)
    # With no fraud to point at one, it takes many more rows to come upon an alert.
    count = CANDIDATES if label.sum() else _UNLABELLED_CANDIDATES
    # Rows with few blanks are preferred, since their reasons say the most.
    blanks = recent.select(pl.sum_horizontal(pl.all().is_null())).to_series().to_numpy()
    order = np.argsort(-blanks.astype(int), kind="stable")
    positions = np.concatenate([order[label.to_numpy()[order] == outcome][-count:] for outcome in (1, 0)])
    candidates = tables_of(context, scorer.product, bundle.schema).completed(recent[positions])
    earlier = earlier_than(context, scorer.product, bundle, candidates)
    scores = score_batch(bundle, Batch.from_read(bundle, Conformed.of(candidates), earlier))
    picks = _telling(scores[bundle.score_kind].to_numpy(), bundle.threshold)
    if bundle.score_kind is ScoreKind.ANOMALY:
        picks = {"Unusual" if name == "Likely fraud" else name: pick for name, pick in picks.items()}
    return [
        _example(name, candidates, pick, dataset, start + int(positions[pick]) + 1, bundle)
        for name, pick in picks.items()
    ]


def _fits(dataset: Dataset, bundle: Bundle) -> bool:
    header = pl.DataFrame(schema={column.name: pl.Null for column in dataset.schema.columns})
    try:
        return not missing_columns(header, bundle.schema, [column.name for column in own_inputs(bundle)])
    except InputError:
        return False


def _rows(dataset: Dataset, start: int, count: int, bundle: Bundle) -> pl.DataFrame:
    return as_model_reads(dataset.scan().slice(start, count).collect(), dataset, bundle)


def as_model_reads(rows: pl.DataFrame, dataset: Dataset, bundle: Bundle) -> pl.DataFrame:
    """The dataset's own schema goes first, since it knows how its dates and numbers are written."""
    stored = conform(rows, dataset.schema, required=()).frame
    if dataset.schema.has(Role.LABEL):
        stored = stored.with_columns(stored[dataset.schema[Role.LABEL]].alias(bundle.schema[Role.LABEL]))
    return conform(stored, bundle.schema, required=()).frame


def _example(
    name: str, rows: pl.DataFrame, position: int, dataset: Dataset, number: int, bundle: Bundle
) -> Example:
    row = rows.row(position, named=True)
    outcome = {1: ", labelled fraud", 0: ", labelled legitimate", None: ""}[
        row.pop(bundle.schema[Role.LABEL])
    ]
    row = {name: cell for name, cell in row.items() if name not in bundle.schema.joined}
    return Example(name, row, f"Row {number:,} of {dataset.name}{outcome}", f"{dataset.id}-{number}")


def _telling(probability: np.ndarray, threshold: float) -> dict[str, int]:
    """Which scores stand best for each kind. A kind that none stands for is left out."""
    order = np.argsort(probability, kind="stable")
    alerts, quiet = order[probability[order] >= threshold], order[probability[order] < threshold / 10]
    picks = {"Likely fraud": int(alerts[len(alerts) * 3 // 4])} if len(alerts) else {}
    close = int(np.abs(np.log(probability.clip(1e-12) / threshold)).argmin())
    if threshold / 10 <= probability[close] < 0.9 and close not in picks.values():
        picks["Close call"] = close
    if len(quiet) or not picks:
        picks["Ordinary"] = int(quiet[len(quiet) // 2] if len(quiet) else order[0])
    return picks


def typical_row(bundle: Bundle) -> Row:
    typical = pl.DataFrame([{column.name: bundle.typical.get(column.name) for column in own_inputs(bundle)}])
    row = conform(typical, bundle.schema, required=()).frame.select(typical.columns).row(0, named=True)
    named = {bundle.schema.name(Role.ACCOUNT): "A-1", bundle.schema.name(Role.COUNTERPARTY): "B-1"}
    return settle({name: named.get(name, value) for name, value in row.items()}, bundle)


def _made_up(bundle: Bundle) -> list[Example]:
    typical, origin = typical_row(bundle), "Typical values of the training data"
    made = [Example("Typical", typical, origin, "typical")]
    amount = bundle.schema.name(Role.AMOUNT)
    if amount and typical.get(amount):
        large = settle(typical | {amount: 20 * typical[amount]}, bundle)
        made.append(Example("Large amount", large, f"{origin}, at twenty times the amount", "large"))
    return made
