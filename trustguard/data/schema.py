"""What each column of a table means. Features, forms and reports all follow from the roles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import polars as pl


class Role(StrEnum):
    LABEL = "label"
    LABEL_DATE = "label date"
    TIME = "time"
    TIME_OF_DAY = "time of day"
    AMOUNT = "amount"
    CREDIT = "credit"
    DIRECTION = "direction"
    STATUS = "status"
    CURRENCY = "currency"
    TYPE = "type"
    ACCOUNT = "account"
    COUNTERPARTY = "counterparty"
    BALANCE_BEFORE = "balance before"
    BALANCE_AFTER = "balance after"
    COUNTERPARTY_BALANCE_BEFORE = "counterparty balance before"
    COUNTERPARTY_BALANCE_AFTER = "counterparty balance after"
    BIRTH_DATE = "birth date"
    LATITUDE = "latitude"
    LONGITUDE = "longitude"
    HOME_LATITUDE = "home latitude"
    HOME_LONGITUDE = "home longitude"
    ID = "id"
    ENTITY = "entity"
    INPUT = "input"
    IGNORED = "ignored"


SETTLED_BALANCES = (Role.BALANCE_AFTER, Role.COUNTERPARTY_BALANCE_AFTER)
BALANCES = (Role.BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_BEFORE, *SETTLED_BALANCES)
COORDINATES = (Role.LATITUDE, Role.LONGITUDE, Role.HOME_LATITUDE, Role.HOME_LONGITUDE)
SHARED_ROLES = (Role.ENTITY, Role.INPUT, Role.IGNORED)
"""Several columns may have one of these. An entity, such as a device, is used only through its history."""
CONTENT = (Role.TIME, Role.ACCOUNT, Role.COUNTERPARTY, Role.AMOUNT)
"""What tells one payment from another where there is no id."""
RESULT_COLUMNS = (
    "fraud_probability",
    "anomaly_score",
    "risk_tier",
    "alert",
    "reasons",
    "history_rows",
    "problem",
)
"""What scoring adds to a table. Of the first two, a model gives one."""


class Kind(StrEnum):
    """How a column's cells are read."""

    NUMBER = "number"
    CATEGORY = "category"
    DATETIME = "date"
    TEXT = "text"
    LABEL = "label"


class Meaning(StrEnum):
    """What a value of the type, direction or status column says about its row."""

    OUT = "out"
    IN = "in"
    SETTLED = "settled"
    DECLINED = "declined"
    REVERSED = "reversed"


DIRECTIONS = (Meaning.OUT, Meaning.IN)
MEANINGS = {
    Role.STATUS: (Meaning.SETTLED, Meaning.DECLINED, Meaning.REVERSED),
    Role.DIRECTION: DIRECTIONS,
    Role.TYPE: (*DIRECTIONS, Meaning.REVERSED),
}
"""What a value can mean in each of these columns."""


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    kind: Kind
    reason: str = ""
    """Why the column is no input to the model, where it is not."""
    meanings: tuple[tuple[str, Meaning | None], ...] = ()
    """The values of a type, direction or status column, each with its meaning, or None if nobody knows it."""
    derived: bool = False
    """The user's table does not have this column: `conform` works it out."""

    def __hash__(self) -> int:
        return hash(self.name)

    def says(self, meaning: Meaning) -> bool:
        return any(its is meaning for _, its in self.meanings)


@dataclass(frozen=True)
class LabelValues:
    """What a source writes in its label column, where the usual words such as 1 and 0 do not explain it."""

    fraud: tuple[str, ...]
    legitimate: tuple[str, ...]
    unlabelled: tuple[str, ...] = ()


@dataclass(frozen=True)
class JoinedColumn:
    """A column that a side table gives: one of its own, or the time since or the count of its events."""

    name: str
    header: str = ""
    kind: Kind | None = None
    """A date or a number, which the side table may write in its own way."""
    event: str | None = None
    """None stands for events of any kind."""
    window: int = 0
    """Events are counted in this many seconds before the payment. 0 asks for the time since the last."""


@dataclass(frozen=True)
class Join:
    """How a side table meets the payments. It holds headers and kinds of event, and no row."""

    name: str
    keys: tuple[tuple[str, str], ...]
    """A column of the payments, with the table's header for it."""
    events: bool = False
    time: str | None = None
    """The header of an event's time, or of the date from which a version of a row holds."""
    time_of_day: str | None = None
    kind: str | None = None
    """The header of an event's kind."""
    day_first: bool | None = None
    columns: tuple[JoinedColumn, ...] = ()
    silence: float = 0.0
    """So many seconds after its last event, the table is taken to be out of date."""


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    currency: str | None = None
    time_zone: str | None = None
    legit_weight: float = 1.0
    """How many legitimate rows each one in a sampled extract stands for."""
    seconds_per_tick: float = 1.0
    """The unit of a time column that holds numbers: 3600 where it counts hours."""
    simulated: bool = False
    day_first: bool | None = None
    """How this source writes 03/04/2024, for a later file that is too short to show it."""
    day_order_stated: bool = False
    """The user gave `day_first`, so it outranks what a file's other columns suggest."""
    complete: bool = False
    """The user has said that, however much fraud it holds, the table is no sample."""
    label_values: LabelValues | None = None
    negative: Meaning | None = None
    """Whether a negative amount is money out, as on a statement, or in, as a card's refund is."""
    decimal_comma: bool | None = None
    """How this source writes 12.500, for a later file or a call that is too short to show it."""
    decimal_mark_stated: bool = False
    """The user gave `decimal_comma`, so it outranks what a file suggests."""
    strict_zone: bool = False
    """Unix times are moved to `time_zone` too, and without a zone no time with an offset is accepted.

    It is False in a schema from version 0.1.0, whose model learnt from times as they were written."""
    time_span: tuple[float, float] | None = None
    """The steps that the table covers. For dates, their seconds, and only if they are far from our time."""
    joins: tuple[Join, ...] = ()

    def __hash__(self) -> int:
        """Many caches look a schema up for each API call, and hashing every column would slow them."""
        return hash((len(self.columns), self.columns[:1], self.currency))

    @cached_property
    def joined(self) -> dict[str, tuple[Join, JoinedColumn]]:
        """Where each column comes from that the payments themselves do not have."""
        return {column.name: (join, column) for join in self.joins for column in join.columns}

    def used_from(self, join: Join) -> list[JoinedColumn]:
        used = {column.name for column in self.columns if column.role is not Role.IGNORED}
        return [column for column in join.columns if column.name in used]

    def own_columns(self, names: Iterable[str], joins: Iterable[Join] | None = None) -> list[str]:
        """What a payment must hold to have these columns: keys and a time in place of the joined ones."""
        wanted = dict.fromkeys(names)
        for join in self.joins if joins is None else joins:
            if self.used_from(join):
                clock = [self[role] for role in (Role.TIME, Role.TIME_OF_DAY) if join.time and self.has(role)]
                wanted |= dict.fromkeys([*(name for name, _ in join.keys), *clock])
            for column in join.columns:
                wanted.pop(column.name, None)
        return list(wanted)

    def with_column(self, column: Column) -> "Schema":
        """With this column in place of the one that has its name."""
        return replace(self, columns=tuple(column if c.name == column.name else c for c in self.columns))

    def with_day_first(self, day_first: bool | None) -> "Schema":
        """With the user's word on how dates are written. None leaves it as it is."""
        return self if day_first is None else replace(self, day_first=day_first, day_order_stated=True)

    def column(self, role: Role) -> Column | None:
        return self._by_role.get(role)

    @cached_property
    def _by_role(self) -> dict[Role, Column]:
        return {column.role: column for column in reversed(self.columns)}

    def name(self, role: Role) -> str | None:
        column = self.column(role)
        return column.name if column else None

    def has(self, *roles: Role) -> bool:
        return all(map(self._by_role.__contains__, roles))

    @property
    def dated(self) -> bool:
        """Whether the time is a date, and not a clock that only counts."""
        time = self.column(Role.TIME)
        return time is not None and time.kind is Kind.DATETIME

    def __getitem__(self, role: Role) -> str:
        """The name of a column that the caller knows to be there."""
        name = self.name(role)
        if name is None:
            raise KeyError(role)
        return name

    def seconds(self, role: Role = Role.TIME) -> pl.Expr:
        """A conformed time column as local seconds, so that `% 86400` is the time of day."""
        if any(column.role is role and column.kind is Kind.DATETIME for column in self.columns):
            return pl.col(self[role]).dt.epoch("us") / 1e6
        return pl.col(self[role]).cast(pl.Float64) * self.seconds_per_tick
