"""A table made ready for one recipe: read, split, screened for leaks, and indexed for history."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from trustguard.balancing.methods import Labels, thinned
from trustguard.data.conform import conform
from trustguard.data.corrections import check_time_kept
from trustguard.data.labels import check_labelled, with_label_column
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.values import as_text
from trustguard.errors import InputError
from trustguard.features.choice import overruled, screened, without
from trustguard.features.copies import first_copies, telling_columns, unseen_test_rows
from trustguard.features.history import DAY, PARTIES, HistoryRules, supports_history
from trustguard.features.label_dates import with_believable_dates
from trustguard.features.row_features import amount_moved
from trustguard.features.side_tables.hindsight import hindsight_columns
from trustguard.features.timeline import Ints
from trustguard.features.transactions import Transactions
from trustguard.models.entity_selection import chosen_entities
from trustguard.models.evaluation.metrics import Floats
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.recipes import Recipe
from trustguard.models.sampling.weights import Weights, check_whole_test, weights_of
from trustguard.models.splits import Split, Splitter, check_classes
from trustguard.models.warning_signs import warning_entities
from trustguard.progress import Progress

_SCREENED_LEGITIMATE_ROWS = 200_000
_FINGERPRINT_ROWS = 5000
_DELAYS_IN_A_SHORT_TABLE = 7


@dataclass(frozen=True)
class Extract:
    """Says that a frame holds every fraud of a larger table and a sample of its other rows."""

    thinning: float
    rules: HistoryRules | None = None
    history: pl.DataFrame | None = None
    """Each row's history, from the whole table."""


@dataclass(frozen=True)
class TrainingData:
    schema: Schema
    """Its sampling weight is `weights.own`."""
    taken: tuple[str, ...]
    """Columns taken as inputs against the usual rules."""
    transactions: Transactions
    splitter: Splitter
    split: Split
    own_rows: int
    """Rows from here on belong to a separate test set."""
    fingerprint: str
    weights: Weights
    copies_by: tuple[str, ...]
    """The columns that showed some rows to be copies, for a random split."""
    lost: Counter[str]
    """By column, the identifiers that a spreadsheet has destroyed."""
    hastened: Transactions | None = None
    """The same rows with a shorter label delay, where the table is too short to show any known outcome."""

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        schema: Schema,
        recipe: Recipe,
        test: pl.DataFrame | None,
        progress: Progress,
        extract: Extract | None = None,
        indexed: Transactions | None = None,
        test_weight: float | None = None,
    ) -> Self:
        """`indexed` holds these very rows and at least these columns, and spares indexing them again."""
        if recipe.needs_labels:
            check_labelled(schema, frame)
        schema = with_label_column(schema)
        if test is not None and test.is_empty():
            raise InputError("The test data has no rows.")
        progress("Checking the rows")
        fingerprint, own_rows, given = data_fingerprint(frame), frame.height, schema
        schema, taken = overruled(schema, recipe.features, frame)
        check_time_kept(given, schema)
        used = [column.name for column in schema.columns if column.role is not Role.IGNORED]
        if not recipe.needs_labels:
            used.remove(schema[Role.LABEL])
        # A column that the recipe leaves out still shows which rows are copies, and which are missing.
        read_as = replace(given, columns=tuple(map(_in_use, schema.columns, given.columns)))
        reads = [conform(table, read_as, required=used) for table in (frame, test) if table is not None]
        tables, lost = [read.strict() for read in reads], sum((Counter(r.lost) for r in reads), Counter())
        kept = [column.name for column in read_as.columns if column.role is not Role.IGNORED]
        frame = pl.concat([table[kept] for table in tables], how="vertical_relaxed")

        labels = frame[schema[Role.LABEL]].fill_null(-1).to_numpy()
        thinning = extract.thinning if extract else 1.0
        try:
            check_classes(labels[:own_rows], schema[Role.LABEL])
            splitter, split, copies_by = _divided(frame, labels, own_rows, given, recipe)
        except InputError:
            if recipe.needs_labels or test is not None:
                raise
            # Too few labels to measure an anomaly model by, so no row is held out.
            rows, weight = np.arange(own_rows), given.legit_weight * thinning
            splitter, copies_by = Splitter(labels, _seconds(frame, schema), recipe.seed), ()
            split, weights = Split(rows, rows[:0], rows[:0]), Weights(weight, weight, None, None)
        else:
            weights = weights_of(tables, given, splitter, split, thinning, test_weight)
        whole = given.legit_weight <= 1 and not (weights.sample and weights.sample.partial_history)
        with_history = whole and recipe.features.history and schema.has(Role.TIME)
        if with_history and supports_history(replace(schema, legit_weight=1)) and test is not None:
            check_whole_test(tables[1][schema[Role.LABEL]], weights)
        schema = replace(schema, legit_weight=weights.own)

        progress("Screening for leaks")
        # A cell that was filled in after a later fraud would look innocent among the training rows alone.
        hindsight = hindsight_columns(tables[0], schema)
        schema = without(schema, {n: why for n, why in hindsight.items() if n not in recipe.features.include})
        rows, thinning = thinned(split.train, labels, _SCREENED_LEGITIMATE_ROWS, recipe.seed)
        sample = frame[rows]
        sample_schema = replace(schema, legit_weight=schema.legit_weight * thinning)
        if len(split.test):
            schema = replace(schema, columns=screened(sample_schema, recipe.features, sample).columns)

        rules, computed = (extract.rules, extract.history) if extract and whole else (None, None)
        if not rules:  # History that was worked out elsewhere has had its label dates judged there.
            schema = with_believable_dates(sample, schema, recipe.features)
        if with_history and not extract:
            rules = HistoryRules.of(sample, schema, recipe.features.label_delay_days)
            usable = np.sort(np.concatenate([split.train, split.validation]))
            needed = recipe.features.entities_in_formulas(schema, rules)
            if recipe.needs_labels or recipe.features.entities is not None:
                entities = chosen_entities(
                    frame, schema, rules, recipe.features.without_formulas, usable, recipe.seed, progress
                )
            else:
                entities = warning_entities(frame.head(own_rows), schema, own_rows)
            entities = (*entities, *needed)
            rules = rules.with_entities(entities) if entities or any(map(schema.has, PARTIES)) else None
        if indexed is None or indexed.rules != rules:
            if rules and computed is None:
                progress("Reading account history")
            indexed = (
                Transactions.of(frame, schema, rules)
                if computed is None
                else Transactions(frame, schema, rules, computed)
            )
        hastened = None if extract or not recipe.needs_labels else _hastened(frame, schema, rules, own_rows)
        return cls(
            schema, taken, indexed, splitter, split, own_rows, fingerprint, weights, copies_by, lost, hastened
        )

    @property
    def to_learn_from(self) -> Transactions:
        return self.hastened or self.transactions

    @property
    def labels(self) -> Labels:
        return self.splitter.labels

    @property
    def has_separate_test(self) -> bool:
        return self.own_rows < len(self.labels)

    def period(self, rows: Ints) -> tuple[float, float] | None:
        """The first and last moment among `rows`, in the schema's seconds."""
        if not self.schema.has(Role.TIME):
            return None
        if (seconds := self.splitter.seconds) is not None and len(rows):
            first, last = np.fmin.reduce(times := seconds[rows]), np.fmax.reduce(times)
            return None if np.isnan(first) else (float(first), float(last))
        ends = self.transactions.frame.select(self.schema[Role.TIME])[rows]
        first, last = ends.select(first=self.schema.seconds().min(), last=self.schema.seconds().max()).row(0)
        return None if first is None else (first, last)

    def scored(self, rows: Ints, probability: Floats, thinning: float = 1.0) -> ScoredRows:
        period, amounts = self.period(rows), None
        if self.schema.has(Role.AMOUNT):
            amounts = self.transactions.frame.select(amount_moved(self.schema)).to_series()[rows].to_numpy()
        separate = rows[0] >= self.own_rows
        days = period and (period[1] - period[0]) / DAY
        if days and self.splitter.seconds is None and not separate:
            # A random part spans the whole period but holds only its share of the traffic.
            days *= (self.labels[rows] == 1).sum() / (self.labels[: self.own_rows] == 1).sum()
        return ScoredRows(
            rows=rows - self.own_rows * separate,
            labels=self.labels[rows],
            probability=probability,
            amounts=amounts,
            legit_weight=(self.weights.test if separate else self.weights.own) * thinning,
            days=float(days) if days else None,
        )


def data_fingerprint(frame: pl.DataFrame) -> str:
    """Tells data sets apart by shape, evenly spaced rows and column totals, without hashing every cell."""
    sample = frame.gather_every(max(1, frame.height // _FINGERPRINT_ROWS))
    spaced = pl.DataFrame(
        [cells.cast(pl.String) if cells.dtype.is_float() else as_text(cells) for cells in sample]
    )
    totals = frame.select(pl.selectors.numeric().cast(pl.Float64).sum()).rows()
    content = (
        frame.height,
        frame.columns,
        spaced.rows(),
        [f"{total:.11g}" for row in totals for total in row],
    )
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def _divided(
    frame: pl.DataFrame, labels: Labels, own_rows: int, schema: Schema, recipe: Recipe
) -> tuple[Splitter, Split, tuple[str, ...]]:
    """The split, with no copy of a row on two sides; and the columns that showed copies, if any did."""
    schema = without(schema, dict.fromkeys(recipe.features.exclude, ""))
    own, separate = frame.head(own_rows), frame.slice(own_rows)
    seconds = _seconds(frame, schema) if recipe.split == "time" else None
    telling = telling_columns(own, schema)
    copies = first_copies(own.select(telling)) if seconds is None else None
    splitter = Splitter(labels, seconds, recipe.seed, copies)
    labelled, test = np.flatnonzero(labels[:own_rows] >= 0), None
    if separate.height:
        in_both = frame.select(name for name in telling if separate[name].count())
        test = unseen_test_rows(in_both, labelled, own_rows + np.flatnonzero(labels[own_rows:] >= 0))
    return splitter, splitter.split(labelled, test), () if copies is None else telling


def _hastened(
    frame: pl.DataFrame, schema: Schema, rules: HistoryRules | None, own_rows: int
) -> Transactions | None:
    """A model that never saw a known fraud in a party's past would ignore those that it meets when live."""
    if rules is None or schema.has(Role.LABEL_DATE) or not schema.has(Role.LABEL):
        return None
    days = (frame.head(own_rows).select(schema.seconds().max() - schema.seconds().min()).item() or 0) / DAY
    if not 0 < days < 2 * rules.label_delay_days:
        return None
    return Transactions.of(frame, schema, replace(rules, label_delay_days=days / _DELAYS_IN_A_SHORT_TABLE))


def _in_use(chosen: Column, given: Column) -> Column:
    return given if chosen.role is Role.IGNORED else chosen


def _seconds(frame: pl.DataFrame, schema: Schema) -> Floats | None:
    time = schema.column(Role.TIME)
    if time is None or time.kind not in (Kind.NUMBER, Kind.DATETIME):
        return None
    seconds = frame.select(schema.seconds()).to_series()
    return None if seconds.min() == seconds.max() else seconds.to_numpy()
