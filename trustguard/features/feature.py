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
