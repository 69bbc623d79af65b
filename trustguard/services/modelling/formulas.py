"""Checking a formula against a dataset, and trying it on the dataset's first rows."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.schema import Role, Schema
from trustguard.features.choice import FeatureChoice, overruled, screened
from trustguard.features.entities import Entity
from trustguard.features.feature import Feature, Unit
from trustguard.features.formulas import Formula, Vocabulary, check_names
from trustguard.features.history import PARTIES, HistoryRules, supports_history
from trustguard.features.label_dates import with_believable_dates
from trustguard.features.transactions import Transactions
from trustguard.models.splits import HELD_SHARE
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.registry import list_models
from trustguard.workspace.datasets import Dataset

PREVIEW_ROWS, EXAMPLES = 50_000, 6


@dataclass(frozen=True)
class Preview:
    features: tuple[Feature, ...]
    """What the formula reads, and then the formula."""
    examples: pl.DataFrame
    """Some frauds and some other rows: `row`, `fraud`, and a column for each feature, by its position."""
    rows: int
    blank_share: float
    usual: dict[int, float | None]
    """By label: the median, or for a flag the share of yes."""


@dataclass(frozen=True, eq=False)
class FormulaBench:
    """The first rows of a dataset, read as training would read them."""

    rows: pl.DataFrame
    schema: Schema
    rules: HistoryRules | None
    vocabulary: Vocabulary

    def preview(self, name: str, text: str) -> Preview:
        """Raises a FormulaError for a fault in the text."""
        formula = self.vocabulary.formula(name, text)
        check_names({name: text})
        return _preview(self, formula)


def formula_bench(context: Context, dataset: Dataset, choice: FeatureChoice) -> FormulaBench:
    context.require(Clearance.ANALYST)
    return _bench(dataset, tuple((name, v) for name, v in vars(choice).items() if name != "formulas"))


def live_formulas(context: Context, product: str) -> dict[str, str]:
    """A challenger starts with these, since rules may read them."""
    live = (entry for entry in list_models(context) if entry.live and entry.model.product == product)
    return next((entry.card.recipe.features.formulas for entry in live), {})


@lru_cache(maxsize=2)
def _bench(dataset: Dataset, settings: tuple[tuple[str, object], ...]) -> FormulaBench:
    choice = FeatureChoice(**dict(settings))  # type: ignore[arg-type]
    frame = dataset.scan().head(min(PREVIEW_ROWS, max(1, int(dataset.rows * (1 - HELD_SHARE))))).collect()
    schema, _ = overruled(dataset.schema, choice, frame)
    rows = conform(frame, schema).tolerant().frame
    if schema.has(Role.LABEL):
        schema = with_believable_dates(rows, screened(schema, choice, rows), choice)
    with_history = choice.history and supports_history(schema)
    rules = HistoryRules.of(rows, schema, choice.label_delay_days) if with_history else None
    return FormulaBench(rows, schema, rules, Vocabulary.on_offer(schema, rules, choice.entities))


@lru_cache(maxsize=2)
def _with_history(bench: FormulaBench, entities: tuple[Entity, ...]) -> pl.DataFrame:
    rules = bench.rules and bench.rules.with_entities(entities)
    if rules and not (entities or any(map(bench.schema.has, PARTIES))):
        rules = None
    return Transactions.of(bench.rows, bench.schema, rules).rows(np.arange(bench.rows.height))


@lru_cache(maxsize=64)
def _preview(bench: FormulaBench, formula: Formula) -> Preview:
    read, result = bench.vocabulary.read_by(formula), bench.vocabulary.feature(formula)
    features = (*(field.feature for field in read), result)
    rows = _with_history(bench, tuple(dict.fromkeys(field.entity for field in read if field.entity)))
    label = pl.col(bench.schema[Role.LABEL]) if bench.schema.has(Role.LABEL) else pl.lit(None, pl.Int8)
    table = rows.select(
        *(feature.formula.alias(str(position)) for position, feature in enumerate(features)), fraud=label
    ).with_row_index("row", 1)
    value = pl.col(str(len(read)))
    middle = value.mean() if result.unit is Unit.FLAG else value.median()
    latest = table.filter(
        pl.int_range(pl.len()).reverse().over(pl.col("fraud").eq_missing(1)) < EXAMPLES // 2
    )
    return Preview(
        features,
        latest.sort("fraud", descending=True, nulls_last=True, maintain_order=True),
        table.height,
        table.select(value.is_null().mean()).item(),
        dict(table.drop_nulls("fraud").group_by("fraud").agg(middle).rows()),
    )
