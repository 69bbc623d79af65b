"""What history can be kept for besides the two parties: a device, an IP's network, an account's city.

An entity is made of columns, and its value in a row is a hash. So a model names entities and holds none.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

import polars as pl

from trustguard.data.facts import ACCOUNT, AMOUNT, CELL, COUNTERPARTY, TIME, TYPE, identifier_key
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
_HASHED = pl.when(pl.all().is_not_null()).then(pl.all().hash())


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

    def __hash__(self) -> int:
        return hash(self.name)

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
    present, wanted = set(facts.columns), dict[str, list[EntityPart]]()
    for part in dict.fromkeys(parts):
        if part.hashed not in present:
            wanted.setdefault(part.source, []).append(part)
    sources = [facts.get_column(source) for source in wanted]
    if facts.height < _DISTINCT_FIRST_ROWS:
        return facts.hstack(_hashes(sources, wanted)) if wanted else facts
    found: list[pl.Series] = []
    for cells in sources:
        if cells.dtype == pl.String:  # Spelling each value once is several times quicker.
            distinct = cells.unique()
            hashed = _hashes([distinct], wanted).hstack([distinct]).lazy()
            joined = cells.to_frame().lazy().join(hashed, cells.name, "left", maintain_order="left")
            found.extend(joined.drop(cells.name).collect())
        else:
            found.extend(_hashes([cells], wanted))
    return facts.hstack(found)


def _hashes(sources: list[pl.Series], parts: dict[str, list[EntityPart]]) -> pl.DataFrame:
    """Of the parts that these columns give. It goes by steps, since a query works a shared step out twice."""
    spelt, values = [], list[pl.Expr]()
    for cells in sources:
        is_text = not cells.dtype.is_numeric()
        spelt.append(
            identifier_key(cells) if is_text and cells.name not in (ACCOUNT, COUNTERPARTY) else cells
        )
        values += (_value(part, is_text) for part in parts[cells.name])
    return pl.DataFrame(spelt).select_seq(values).select_seq(_HASHED)


@lru_cache(maxsize=256)
def _value(part: EntityPart, is_text: bool) -> pl.Expr:
    """From its column in one spelling."""
    value, noun = pl.col(part.source), is_text and part.column and noun_of(part.column)
    if part == PART_OF_DAY:
        value = value // (HOURS_IN_BAND * 3600) % (24 // HOURS_IN_BAND)
    elif part.within:
        pattern = PATTERNS[part.within]
        value = pl.when(value.str.contains(pattern)).then(value.str.replace(pattern, "${1}${2}"))
    elif noun == "phone number":
        value = phone_spelling(value)
    if noun:
        value = pl.when(~pl.col(part.source).is_in(PLACEHOLDERS)).then(value)
    return value.alias(part.hashed)


def phone_spelling(value: pl.Expr) -> pl.Expr:
    """Without punctuation or the country's code. Other text, such as a handset's model, stays whole."""
    digits = value.str.replace_all(r"\D", "").str.strip_chars_start("0").str.tail(_PHONE_DIGITS)
    return pl.when(value.str.contains(r"^[\d+().-]+$")).then(digits).otherwise(value)
