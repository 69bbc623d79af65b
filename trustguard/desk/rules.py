"""Rules beside the model: what one says, whether it holds, and every version that it has had."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from enum import StrEnum
from functools import lru_cache, reduce

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.data.display import money, readable
from trustguard.data.facts import identifier_key
from trustguard.data.identity import Mask
from trustguard.data.masking import masked_labels
from trustguard.data.values import category_key, identifier_text
from trustguard.desk.fields import is_identifier
from trustguard.desk.tables import rules as table
from trustguard.errors import InputError
from trustguard.features.feature import Calculator, Feature, Unit
from trustguard.features.history import HOUR
from trustguard.workspace.database import new_id
from trustguard.workspace.folder import Workspace

Fields = Mapping[str, Feature]
MAX_NAME_LENGTH, MAX_CONDITIONS, MAX_PRIORITY = 80, 8, 100
COMPARISONS: dict[str, Callable[[np.ndarray, float], Mask]] = {
    ">": operator.gt,
    "≥": operator.ge,
    "<": operator.lt,
    "≤": operator.le,
    "=": operator.eq,
}
MEMBERSHIPS = ("is", "is not")
TYPED_IN = {
    Unit.SHARE: (0.01, "%"),
    Unit.SECONDS: (HOUR, " hours"),
    Unit.TIMES: (1, "×"),
    Unit.KM: (1, " km"),
    Unit.SPEED: (1, " km/h"),
}
"""The unit in which a person states a limit, where it is not the field's own."""


class Effect(StrEnum):
    """A rule's action."""

    REVIEW = "review"
    HOLD = "hold"
    DECLINE = "decline"
    SUPPRESS = "suppress"

    @classmethod
    def _missing_(cls, value: object) -> "Effect | None":
        """Rules of version 0.1.0 could only raise an alert, and are stored with that word."""
        return cls.REVIEW if value == "raise" else None


@dataclass(frozen=True)
class Condition:
    field: str
    test: str
    value: bool | float | tuple[str, ...]
    """A flag's state, a limit, or the categories or ids to look for."""

    def holds(self, cells: pl.Series) -> Mask:
        """A blank meets no condition."""
        if not isinstance(self.value, tuple):
            numbers = cells.cast(pl.Float64).to_numpy()
            if isinstance(self.value, bool):
                return np.abs(numbers) > 0 if self.value else numbers == 0
            return COMPARISONS[self.test](numbers, self.value)
        cells = identifier_text(cells)
        if is_identifier(self.field):
            typed = identifier_text(pl.Series(self.value, dtype=pl.String))
            cells, wanted = identifier_key(cells), identifier_key(typed).drop_nulls().to_list()
        else:
            keys = set(map(category_key, self.value))
            wanted = [cell for cell in cells.unique().drop_nulls() if category_key(cell) in keys]
        return (cells.is_in(wanted) == (self.test == "is")).fill_null(False).to_numpy()

    def fits(self, fields: Fields) -> bool:
        if self.field not in fields:
            return False
        unit = fields[self.field].unit
        if unit is Unit.FLAG or isinstance(self.value, bool):
            return unit is Unit.FLAG and isinstance(self.value, bool) and self.test == "is"
        if isinstance(self.value, tuple):
            return unit is Unit.CATEGORY and self.test in MEMBERSHIPS and bool(self.value)
        return unit is not Unit.CATEGORY and self.test in COMPARISONS and math.isfinite(self.value)

    def words(self, fields: Fields, currency: str | None) -> str:
        known = fields.get(self.field)
        label, unit = (known.label, known.unit) if known else (readable(self.field), Unit.NUMBER)
        label = label[0].lower() + label[1:] if label[1:2].islower() else label
        if isinstance(self.value, bool):
            return label if self.value else f"not {label}"
        if isinstance(self.value, tuple):
            return f"{label} {self.test} {' or '.join(masked_labels(self.value).values())}"
        size, suffix = TYPED_IN.get(unit, (1, ""))
        limit = money(self.value, currency) if unit is Unit.MONEY else f"{self.value / size:,.10g}{suffix}"
        return f"{label} {self.test} {limit}"


@dataclass(frozen=True)
class Rule:
    name: str
    conditions: tuple[Condition, ...]
    """All of them must hold."""
    effect: Effect = Effect.REVIEW
    on: bool = False
    until: date | None = None
    """Its last day."""
    currency: str | None = None
    """That of its amounts. It is not applied to traffic in another."""
    basis: str = ""
    """Where a template's figure comes from. Such a rule stays off until it has `confirmed_on`."""
    confirmed_on: date | None = None
    product: str | None = None
    """The product that it is for. None stands for all."""
    id: str = field(default_factory=new_id)
    version: int = 0
    saved_by: str = ""
    saved_at: datetime | None = None
    priority: int = 0
    """A rule suppresses those of a lower priority, and a higher one puts its cases earlier in the queue."""

    @property
    def title(self) -> str:
        return f"{self.name} (v{self.version})"

    def in_force(self, today: date) -> bool:
        return self.on and (self.until is None or today <= self.until)

    def covers(self, product: str) -> bool:
        return self.product in (None, product)

    def words(self, fields: Fields) -> str:
        return " and ".join(condition.words(fields, self.currency) for condition in self.conditions)

    def obstacle(self, fields: Fields, currency: str | None) -> str | None:
        """Why it cannot be applied to traffic with these fields."""
        for condition in self.conditions:
            if condition.field not in fields:
                return f"this data has no '{readable(condition.field)}'"
            if not condition.fits(fields):
                return f"'{fields[condition.field].label}' needs a test and a value of its own kind"
            if fields[condition.field].unit is Unit.MONEY and self.currency not in (None, currency):
                return f"its amounts are in {self.currency}, not {currency or 'an unstated currency'}"
        return None

    def holds(self, rows: pl.DataFrame, fields: Fields) -> pl.Series:
        return pl.Series(where_each_holds([self], rows, fields)[0])


def where_each_holds(rules: Sequence[Rule], rows: pl.DataFrame, fields: Fields) -> list[Mask]:
    """A field that several rules test is worked out once."""
    cells = _calculator(fields_read_by(rules, fields)).table(rows)
    return [reduce(operator.and_, (c.holds(cells[c.field]) for c in rule.conditions)) for rule in rules]


def fields_read_by(rules: Sequence[Rule], fields: Fields) -> frozenset[Feature]:
    return frozenset(fields[condition.field] for rule in rules for condition in rule.conditions)


@lru_cache(maxsize=32)
def _calculator(read: frozenset[Feature]) -> Calculator:
    return Calculator({field.name: field.formula for field in read})


_STORED = TypeAdapter(Rule)
_LATEST = sa.select(table.c.definition).where(table.c.latest)
REVISION = sa.select(sa.func.count()).select_from(table)
"""Every save adds a row, and none is ever deleted."""


def check(rule: Rule, today: date) -> None:
    if not 0 < len(rule.name.strip()) <= MAX_NAME_LENGTH:
        raise InputError(f"A rule needs a name of at most {MAX_NAME_LENGTH} characters. Type one.")
    if not 0 < len(rule.conditions) <= MAX_CONDITIONS:
        raise InputError(f"A rule needs from 1 to {MAX_CONDITIONS} conditions. Add or remove one.")
    if not 0 <= rule.priority <= MAX_PRIORITY:
        raise InputError(f"A rule's priority is from 0 to {MAX_PRIORITY}. Choose another.")
    if rule.effect is Effect.SUPPRESS and rule.until is None:
        raise InputError("A rule suppresses alerts only until a date. Choose its last day.")
    if rule.on and not rule.in_force(today):
        raise InputError(f"The rule's last day, {rule.until}, has passed. Choose a later one.")
    if rule.on and rule.basis and not (rule.confirmed_on and rule.confirmed_on <= today):
        raise InputError("A template stays off until its figure is confirmed. Give the date on which it was.")


def save(connection: sa.Connection, rule: Rule, *, actor: str, at: datetime) -> Rule:
    """Keep `rule` as the version after its own, which must still be the latest."""
    same = table.c.id == rule.id
    if (connection.scalar(sa.select(sa.func.max(table.c.version)).where(same)) or 0) != rule.version:
        raise InputError("Someone changed this rule while you had it open. Look at it again, then save.")
    saved = replace(
        rule, name=" ".join(rule.name.split()), version=rule.version + 1, saved_by=actor, saved_at=at
    )
    connection.execute(table.update().where(same).values(latest=False))
    connection.execute(
        table.insert().values(id=rule.id, version=saved.version, latest=True, definition=saved)
    )
    return saved


def latest(connection: sa.Connection) -> list[Rule]:
    """The latest version of each, by name."""
    saved = (_STORED.validate_python(definition) for definition in connection.scalars(_LATEST))
    return sorted(saved, key=lambda rule: rule.name.casefold())


def versions(workspace: Workspace, rule_id: str) -> list[Rule]:
    """Newest first."""
    query = sa.select(table.c.definition).where(table.c.id == rule_id).order_by(table.c.version.desc())
    return [_STORED.validate_python(row["definition"]) for row in workspace.rows(query)]
