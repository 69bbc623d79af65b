"""What history can be kept for besides the two parties: a device, an IP's network, an account's city.

An entity is made of columns, and its value in a row is a hash. So a model names entities and holds none.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

import polars as pl

from trustguard.data.facts import ACCOUNT, AMOUNT, CELL, COUNTERPARTY, TIME, TYPE, identifier_spelling
from trustguard.data.inference.entities import noun_of
from trustguard.data.values import name_key

HOURS_IN_BAND = 4
_DISTINCT_FIRST_ROWS = 2_000
_PHONE_DIGITS = 10
PLACEHOLDERS = [
    "UNKNOWN",
    "UNDEFINED",
    "NOTAVAILABLE",
    "0.0.0.0",
    "::",
    "00000000-0000-0000-0000-000000000000",
]
"""Systems write these for a device or an address that they do not know."""


class Within(StrEnum):
    """Something that is written inside a value."""

    NETWORK = "network"
    DOMAIN = "domain"
    BIN = "BIN"
    BANK = "bank"


PATTERNS = {
    Within.NETWORK: r"^((?:\d{1,3}\.){2}\d{1,3})\.\d{1,3}$|^([\dA-F]{1,4}(?::[\dA-F]{0,4}){2}):[\dA-F:]*$",
    Within.DOMAIN: r"^[^@]+@([^@]+)$",
    Within.BIN: r"^([2-6]\d{3}-?\d\d)[\dX*•-]{9,16}$",
    Within.BANK: r"^([A-Z]{2})\d\d([A-Z\d]{4})[A-Z\d]{7,26}$",
}
"""They are matched against an identifier's one spelling. Their groups together are the part."""


@dataclass(frozen=True)
class EntityPart:
    source: str
    """A fact, or CELL and the name of a column. TIME stands for the part of the day."""
    within: Within | None = None

    @cached_property
    def column(self) -> str | None:
        return self.source.removeprefix(CELL) if self.source.startswith(CELL) else None

    @cached_property
    def name(self) -> str:
        whole = f"column {name_key(self.column)}" if self.column else self.source
        return f"{whole} {self.within}" if self.within else whole

    @cached_property
    def hashed(self) -> str:
        """The column that `with_hashes` adds."""
        return f"hash:{self.name}"


THE_ACCOUNT, THE_COUNTERPARTY = EntityPart(ACCOUNT), EntityPart(COUNTERPARTY)
THE_TYPE, THE_AMOUNT, PART_OF_DAY = EntityPart(TYPE), EntityPart(AMOUNT), EntityPart(TIME)


@dataclass(frozen=True)
class Entity:
    parts: tuple[EntityPart, ...]
    """Several, where only together they tell a card or a customer. Only the first must be filled."""
    owner: tuple[EntityPart, ...] = ()
    """With an owner the entity is a pair, such as this device in the hands of this account."""

    @cached_property
    def name(self) -> str:
        sides = (" + ".join(part.name for part in side) for side in (self.parts, self.owner) if side)
        return " of ".join(sides)

    @property
    def home(self) -> tuple[EntityPart, ...]:
        """All the rows in one row's history of this entity share these parts with it."""
        return self.owner or self.parts

    @property
    def columns(self) -> list[str]:
        return [part.column for part in (*self.owner, *self.parts) if part.column]


def parts_in(entities: Iterable[Entity]) -> tuple[EntityPart, ...]:
    return tuple(dict.fromkeys(part for entity in entities for part in (*entity.owner, *entity.parts)))


def with_hashes(facts: pl.DataFrame, parts: Iterable[EntityPart]) -> pl.DataFrame:
    """With a column for each part that has none yet: null for a blank, and the same for every spelling."""
    present, types = set(facts.columns), facts.schema
    wanted = {part: types[part.source].is_numeric() for part in parts if part.hashed not in present}
    if facts.height < _DISTINCT_FIRST_ROWS:
        return facts.with_columns_seq(_hash(*each) for each in wanted.items())
    found: list[pl.Series] = []
    for source in dict.fromkeys(part.source for part in wanted):
        formulas = [_hash(part, numeric) for part, numeric in wanted.items() if part.source == source]
        cells = facts.select(source)
        if types[source] == pl.String:  # Spelling each value once is several times quicker.
            distinct = cells.unique().lazy().with_columns(formulas)
            found.extend(
                cells.lazy().join(distinct, source, "left", maintain_order="left").drop(source).collect()
            )
        else:
            found.extend(cells.select(formulas))
    return facts.hstack(found)


@lru_cache(maxsize=256)
def _hash(part: EntityPart, numeric: bool) -> pl.Expr:
    cells = pl.col(part.source)
    if part == PART_OF_DAY:
        value = cells // (HOURS_IN_BAND * 3600) % (24 // HOURS_IN_BAND)
    elif numeric or part.source in (ACCOUNT, COUNTERPARTY):
        value = cells
    else:
        value = identifier_spelling(cells)
        if part.column and noun_of(part.column):
            value = pl.when(~value.is_in(PLACEHOLDERS)).then(value)
    if part.within:
        groups = value.str.extract_groups(PATTERNS[part.within]).struct.unnest()
        value = pl.concat_str(groups, ignore_nulls=True).replace("", None)
    elif part.column and not numeric and noun_of(part.column) == "phone number":
        value = phone_spelling(value)
    return pl.when(value.is_not_null()).then(value.hash()).alias(part.hashed)


def phone_spelling(value: pl.Expr) -> pl.Expr:
    """Without punctuation or the country's code. Other text, such as a handset's model, stays whole."""
    digits = value.str.replace_all(r"\D", "").str.strip_chars_start("0").str.tail(_PHONE_DIGITS)
    return pl.when(value.str.contains(r"^[\d+().-]+$")).then(digits).otherwise(value)
