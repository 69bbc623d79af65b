"""One input of a model: how it is computed, and how it is named to a reader."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import polars as pl

from trustguard.data.values import FEW_CELLS


class Unit(Enum):
    MONEY = auto()
    NUMBER = auto()
    SHARE = auto()
    TIMES = auto()
    SECONDS = auto()
    HOUR = auto()
    DECADE = auto()
    KM = auto()
    SPEED = auto()
    FLAG = auto()
    CATEGORY = auto()


@dataclass(frozen=True)
class Absence:
    """Tells a blank entity from a new one, since both have no age and no usual amount."""

    count: str
    """The feature that is 0 for a new entity, and blank only for a blank one."""
    phrase: str


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    label: str
    unit: Unit
    formula: pl.Expr
    phrase: str = ""
    """The fact in words, with `{}` for the value and `(s)` for a plural; for a flag, the fact when set."""
    otherwise: str = ""
    """The fact when the value is missing for want of history, or when a flag is not set."""
    absence: Absence | None = None
    topic: str = ""
    """Features with the same topic give one reason between them."""

    @cached_property
    def columns(self) -> list[str]:
        """Those that its formula reads."""
        return self.formula.meta.root_names()


class Calculator:
    """Works out named formulas together. A query's cost for a few rows is in its steps and its columns."""

    def __init__(self, formulas: Mapping[str, pl.Expr]) -> None:
        self._names = list(formulas)
        self._copied = {f.meta.output_name(): name for name, f in formulas.items() if f.meta.is_column()}
        self._worked = {
            name: f.alias(name) for name, f in formulas.items() if name not in self._copied.values()
        }
        self._read = list(dict.fromkeys(name for f in self._worked.values() for name in f.meta.root_names()))

    def table(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A column for each formula. One that only names a column is copied, which takes no query."""
        found = []
        if self._copied:
            found.append(rows[list(self._copied)])
            found[0].columns = list(self._copied.values())
        if self._worked:
            read = rows[self._read or rows.columns[:1]]
            # Handing a few cells to other threads takes longer than working them out.
            add = read.with_columns_seq if rows.height <= FEW_CELLS else read.with_columns
            found.append(add(self._worked.values())[list(self._worked)])
        return pl.concat(found, how="horizontal")[self._names]
