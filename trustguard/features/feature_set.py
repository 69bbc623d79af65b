"""The fitted features of one model: rows to readable values, and values to the matrix that it reads."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.events import incoming, status
from trustguard.data.personal import stray_personal_values
from trustguard.data.schema import Column, Role, Schema
from trustguard.data.values import FEW_CELLS, category_key, name_key
from trustguard.errors import InputError
from trustguard.features.choice import FeatureChoice
from trustguard.features.entities import THE_TYPE, parts_in
from trustguard.features.feature import Calculator, Feature, Unit
from trustguard.features.formulas import Formula, Vocabulary
from trustguard.features.history import PARTIES, PREFIX, HistoryRules
from trustguard.features.history_features import history_features
from trustguard.features.places import idle_distances
from trustguard.features.row_features import (
    INPUT_ROLES,
    USUAL_FOR_TYPE,
    current_features,
    derived_features,
    input_feature,
)

Matrix = NDArray[np.float32]
MAX_CATEGORIES = 200
_MAX_INDICATORS = 64
_PUBLISHED_DERIVED = ("balanceDiff", "amount_ratio")
_FLOAT32_LIMIT = 1e30


@dataclass(frozen=True)
class FeatureSet:
    schema: Schema
    columns: tuple[str, ...]
    """Columns that are features as they stand."""
    computed: tuple[str, ...]
    history: HistoryRules | None
    categories: dict[str, tuple[str, ...]]
    """The values seen in training, most common first."""
    usual_amounts: tuple[float | None, ...]
    """The median legitimate amount of each type, in the order of its categories."""
    drop_first: bool = False
    formulas: tuple[Formula, ...] = ()

    @classmethod
    def fit(
        cls,
        rows: pl.DataFrame,
        schema: Schema,
        choice: FeatureChoice,
        taken: tuple[str, ...],
        history: HistoryRules | None,
    ) -> Self:
        """Learn categories and norms from training rows, and keep the features that vary in them."""
        columns = tuple(
            column.name
            for column in sorted(schema.columns, key=_standing)
            if column.role in INPUT_ROLES or (column.name in taken and column.role is not Role.IGNORED)
        )
        computed = _derived_names(schema, choice)
        computed += [feature.name for feature in history_features(schema, history)] if history else []
        formulas = Vocabulary(schema, history).formulas(choice.formulas) if choice.formulas else ()
        draft = cls(schema, columns, tuple(computed), history, {}, (), choice.kind == "twelve", formulas)
        categories = {
            feature.name: _common_values(rows[feature.name])
            for feature in draft.features
            if feature.unit is Unit.CATEGORY
        }
        draft = replace(draft, categories=categories)
        draft = replace(draft, usual_amounts=draft._median_amounts(rows))
        values = draft.values(rows)
        for formula in formulas:
            if not values[draft._unclashed(formula.feature_name)].count():
                raise InputError(f"The formula '{formula.name}' is blank in every training row. Correct it.")
        idle = {name for name in values.columns if values[name].eq_missing(values[name].head(1)).all()}
        labels = rows.get_column(schema.name(Role.LABEL) or "", default=None)
        idle |= idle_distances(draft.features, values, labels)
        if len(idle) == values.width:
            raise InputError("No column is left to learn from. Add inputs such as the amount, type or time.")
        return replace(
            draft,
            columns=tuple(name for name in columns if name not in idle),
            computed=tuple(name for name in computed if draft._unclashed(name) not in idle),
        )

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        known = [*derived_features(self.schema)]
        known += history_features(self.schema, self.history) if self.history else []
        by_name = {feature.name: feature for feature in known}
        columns = {column.name: column for column in self.schema.columns}
        return (
            *(input_feature(columns[name], self.schema) for name in self.columns),
            *(replace(by_name[name], name=self._unclashed(name)) for name in self.computed),
            *(replace(feature, name=self._unclashed(feature.name)) for feature in self.formula_features),
        )

    @cached_property
    def formula_features(self) -> tuple[Feature, ...]:
        if not self.formulas:
            return ()
        return tuple(map(Vocabulary(self.schema, self.history).feature, self.formulas))

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that scoring needs."""
        needed = set(self.columns_read)
        if USUAL_FOR_TYPE in needed:
            needed.add(self.schema[Role.TYPE])
        if self.history:
            needed.update(self.schema[role] for role in (Role.TIME, *PARTIES) if self.schema.has(role))
            needed.update(self.history.columns)
            if THE_TYPE in parts_in(self.history.entities):
                needed.add(self.schema[Role.TYPE])
        if self.history or self.schema.name(Role.AMOUNT) in needed:
            needed.update(incoming(self.schema).meta.root_names(), status(self.schema).meta.root_names())
        if self.schema.name(Role.TIME) in needed and self.schema.has(Role.TIME_OF_DAY):
            needed.add(self.schema[Role.TIME_OF_DAY])
        return tuple(column for column in self.schema.columns if column.name in needed)

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """For each matrix column, the position of its feature."""
        widths = [len(self.indicators(f.name)) if f.unit is Unit.CATEGORY else 1 for f in self.features]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def discrete(self) -> NDArray[np.bool_]:
        """Which matrix columns hold only 0 or 1."""
        return np.array([f.unit in (Unit.CATEGORY, Unit.FLAG) for f in self.features])[self.owners]

    @cached_property
    def columns_read(self) -> frozenset[str]:
        """The columns, of the row and of its history, that the features are worked out from."""
        return frozenset(name for feature in self.features for name in feature.columns)

    def indicators(self, name: str) -> range:
        """Which of a column's categories have a matrix column of their own."""
        count = min(len(self.categories[name]), _MAX_INDICATORS)
        return range(int(self.drop_first and count > 1), count)

    def values(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One column for each feature, of text or of 64-bit numbers; null where it cannot be known."""
        values = self.compact_values(rows)
        return values.with_columns_seq(pl.col(pl.Float32).cast(pl.Float64))

    def compact_values(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The same, but history that is kept in 32 bits stays so. That is all that a matrix needs."""
        if "amount_vs_type" in self.computed:
            usual = np.array([*self.usual_amounts, None], np.float64)[
                self.codes(rows[self.schema[Role.TYPE]])
            ]
            rows = rows.hstack([pl.Series(USUAL_FOR_TYPE, usual, nan_to_null=True)])
        values = self._calculator.table(rows)
        if values.height <= FEW_CELLS and _all_fit(values[self._numeric]):
            return values
        unfit = [_finite(cells) for cells in values.get_columns() if _overflows(cells)]
        return values.with_columns(unfit) if unfit else values

    def matrix(self, values: pl.DataFrame) -> Matrix:
        matrix = np.empty((len(self.owners), values.height), np.float32)
        if self._numeric and values.height <= FEW_CELLS:
            matrix[self._numeric_places] = _few_numbers(values[self._numeric]).T
        else:
            for name in self._numeric:
                matrix[self._places[name]] = values.get_column(name).to_numpy()
        for name, codes in self._indicated.items():
            start = self._places[name]
            matrix[start : start + len(codes)] = self.codes(values.get_column(name)) == codes[:, None]
        return np.ascontiguousarray(matrix.T)

    def codes(self, cells: pl.Series) -> NDArray[np.int32]:
        """Each cell's position among the known categories, whatever its spelling; -1 if blank or unknown."""
        known, cells = self._known[cells.name], cells.cast(pl.String)

        def coded(spellings: pl.Series) -> NDArray[np.int32]:
            keys = (None if value is None else category_key(value) for value in spellings.to_list())
            return np.array([known.get(key, -1) for key in keys], np.int32)

        if len(cells) <= FEW_CELLS:
            return coded(cells)
        spellings = cells.unique().drop_nulls()
        codes = pl.Series(coded(spellings))
        return cells.replace_strict(spellings, codes, default=-1, return_dtype=pl.Int32).to_numpy()

    @cached_property
    def _known(self) -> dict[str, dict[str | None, int]]:
        return {
            name: {category_key(value): code for code, value in enumerate(values)}
            for name, values in self.categories.items()
        }

    @cached_property
    def _numeric(self) -> list[str]:
        return [feature.name for feature in self.features if feature.unit is not Unit.CATEGORY]

    @cached_property
    def _calculator(self) -> Calculator:
        def typed(feature: Feature) -> pl.Expr:
            is_history = feature.formula.meta.is_column() and feature.columns[0].startswith(PREFIX)
            as_it_is = is_history or feature.unit is Unit.CATEGORY
            return feature.formula if as_it_is else feature.formula.cast(pl.Float64)

        return Calculator({feature.name: typed(feature) for feature in self.features})

    @cached_property
    def _places(self) -> dict[str, int]:
        """Each feature's first matrix column."""
        starts = np.searchsorted(self.owners, range(len(self.features))).tolist()
        return {feature.name: start for feature, start in zip(self.features, starts, strict=True)}

    @cached_property
    def _numeric_places(self) -> NDArray[np.intp]:
        return np.array([self._places[name] for name in self._numeric], np.intp)

    @cached_property
    def _indicated(self) -> dict[str, NDArray[np.intp]]:
        """For each category feature, the codes that have a matrix column."""
        return {f.name: np.array(self.indicators(f.name)) for f in self.features if f.unit is Unit.CATEGORY}

    def _unclashed(self, name: str) -> str:
        """A file may have its own column called `hour` or `age`."""
        return f"{name} (computed)" if any(column.name == name for column in self.schema.columns) else name

    def _median_amounts(self, rows: pl.DataFrame) -> tuple[float | None, ...]:
        if "amount_vs_type" not in self.computed:
            return ()
        legitimate = rows.filter(pl.col(self.schema[Role.LABEL]) == 0)
        types = legitimate[self.schema[Role.TYPE]]
        amounts = pl.DataFrame({"code": self.codes(types), "amount": legitimate[self.schema[Role.AMOUNT]]})
        medians = dict(amounts.group_by("code").agg(pl.col("amount").median().round_sig_figs(3)).rows())
        return tuple(medians.get(code) or None for code in range(len(self.categories[types.name])))


def _derived_names(schema: Schema, choice: FeatureChoice) -> list[str]:
    if not choice.derived or choice.kind == "numeric":
        return []
    if choice.kind == "twelve":
        return [feature.name for feature in derived_features(schema) if feature.name in _PUBLISHED_DERIVED]
    names = [feature.name for feature in current_features(schema)]
    if schema.name(Role.DIRECTION) in choice.exclude:
        names.remove("incoming")
    return names


def _standing(column: Column) -> tuple[int, str]:
    """Trees draw columns at random, so the order that a file has them in must not reach the model."""
    return list(Role).index(column.role), name_key(column.name)


def _common_values(cells: pl.Series) -> tuple[str, ...]:
    counts = cells.cast(pl.String).drop_nulls().alias("value").value_counts()
    counts = counts.filter(~pl.col("value").is_in(stray_personal_values(cells)))
    spellings: dict[str, str] = {}
    for value in counts.sort("count", "value", descending=[True, False])["value"].head(MAX_CATEGORIES):
        spellings.setdefault(category_key(value), value)
    return tuple(spellings.values())


def _few_numbers(numbers: pl.DataFrame) -> NDArray[np.float64]:
    """With NaN for a blank. `to_numpy` would wake another thread."""
    return np.array(numbers.rows(), np.float64).reshape(numbers.shape)


def _all_fit(numbers: pl.DataFrame) -> bool:
    """As `_overflows`, for a few rows of every column."""
    return all(cell is None or abs(cell) <= _FLOAT32_LIMIT for row in numbers.rows() for cell in row)


def _overflows(cells: pl.Series) -> bool:
    """A NaN or an infinity spoils the sum. Looking costs far less than repairing every column."""
    if cells.dtype != pl.Float64:
        return False
    low, high = cast(float, cells.min() or 0), cast(float, cells.max() or 0)
    return not math.isfinite(cells.sum()) or max(-low, high) > _FLOAT32_LIMIT


def _finite(cells: pl.Series) -> pl.Series:
    return cells.fill_nan(None).clip(-_FLOAT32_LIMIT, _FLOAT32_LIMIT)
