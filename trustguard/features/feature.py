"""One input of a model: how it is computed, and how it is named to a reader."""

from dataclasses import dataclass
from enum import Enum, auto

import polars as pl


class Unit(Enum):
    MONEY = auto()
    NUMBER = auto()
    SHARE = auto()
    TIMES = auto()
    SECONDS = auto()
    HOUR = auto()
    DECADE = auto()
    FLAG = auto()
    CATEGORY = auto()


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
