"""How an entity is named across columns and products: a kind, and a value in one spelling.

A model knows an entity by a hash (`entities.py`). Search, profiles, lists and rings know it by its name.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Self

import polars as pl

from trustguard.data import personal
from trustguard.data.facts import ACCOUNT, CELL, COUNTERPARTY, ID, identifier_key
from trustguard.data.inference import headers
from trustguard.data.inference.entities import noun_of
from trustguard.data.masking import masked, masked_text
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.values import identifier_text
from trustguard.features.entities import PLACEHOLDERS, phone_spelling


class EntityKind(StrEnum):
    """An entity column that is none of these has its header's words as its kind."""

    ACCOUNT = "account"
    CUSTOMER = "customer"
    CARD = "card"
    CNIC = "CNIC"
    """Or another country's national number."""
    PHONE = "phone number"
    EMAIL = "e-mail address"
    DEVICE = "device"
    IP = "IP address"
    MERCHANT = "merchant"
    TERMINAL = "terminal"
    NAME = "name"
    ADDRESS = "address"
    REFERENCE = "reference"
    """A transaction's id, or any other text that the model leaves out."""


_FACTS = {Role.ID: ID, Role.ACCOUNT: ACCOUNT, Role.COUNTERPARTY: COUNTERPARTY}
_SELLERS = (EntityKind.MERCHANT, EntityKind.TERMINAL)


@dataclass(frozen=True)
class EntityName:
    kind: str
    value: str
    """In the one spelling that `spelt` gives."""
    written: str = field(default="", compare=False)
    """As a file or a person wrote it, where that is known."""

    @classmethod
    def of(cls, kind: str, written: object) -> Self | None:
        """None for a blank, or for a placeholder such as "unknown".

        >>> EntityName.of("phone number", "+92 300 1234567") == EntityName.of("phone number", "0300-1234567")
        True
        """
        text = "" if written is None else str(written).strip()
        value = spelt(kind, pl.Series([text]))[0]
        return cls(kind, value, text) if value else None

    @property
    def label(self) -> str:
        """For a page or a message: masked, if it is a card number or a CNIC."""
        # An RRN or a phone number can be as long as a card's, and must stay readable.
        mask = masked_text if self.kind in (EntityKind.REFERENCE, EntityKind.PHONE) else masked
        return mask(self.written or self.value)

    @property
    def title(self) -> str:
        return f"{kind_title(self.kind)} {self.label}"


@dataclass(frozen=True)
class EntityColumn:
    name: str
    kind: str
    source: str
    """Where a stored record has it: a fact, or CELL and its name."""
    of_counterparty: bool
    """It is the other party, or says something of them, as `Beneficiary Name` does."""


def kind_title(kind: str) -> str:
    return kind[:1].upper() + kind[1:]


@lru_cache(maxsize=64)
def entity_columns(schema: Schema, extra: tuple[str, ...] = ()) -> tuple[EntityColumn, ...]:
    """The columns that name something. `extra` are headers that a file has and the schema lacks.

    An account is one entity as payer and as payee. If its header says that it is a card, a customer or a
    phone too, the column comes again with that kind.
    """
    columns = [*schema.columns, *(Column(name, Role.IGNORED, Kind.TEXT) for name in extra)]
    return tuple(
        EntityColumn(c.name, kind, _FACTS.get(c.role, CELL + c.name), describes_counterparty(c.name, schema))
        for c in columns
        for kind in _kinds_of(c)
    )


def describes_counterparty(name: str, schema: Schema) -> bool:
    """By its role or header, or for a side table's column, by those of the table's key."""
    names = [key for key, _ in schema.joined[name][0].keys] if name in schema.joined else [name]
    return any(
        each == schema.name(Role.COUNTERPARTY)
        or (each != schema.name(Role.ACCOUNT) and headers.RECEIVING.rank(each) is not None)
        for each in names
    )


def spelt(kind: str, cells: pl.Series) -> pl.Series:
    """The one spelling of each cell, and null for a blank. An account's is that of the facts."""
    keys = identifier_key(identifier_text(cells))
    if kind == EntityKind.PHONE:
        keys = keys.to_frame().select(phone_spelling(pl.first()).alias(keys.name)).to_series()
    return keys if kind == EntityKind.ACCOUNT else keys.set(keys.is_in(["", *PLACEHOLDERS]), None)


def names_of(kinds: pl.Series, written: pl.Series) -> list[EntityName]:
    """As `EntityName.of` for each filled cell, and much quicker."""
    values = written.clone()
    for kind in kinds.unique():
        places = (kinds == kind).arg_true()
        values.scatter(places, spelt(kind, written[places]))
    return [
        EntityName(kind, value, text.strip())
        for kind, value, text in zip(kinds, values, written, strict=True)
    ]


def _kinds_of(column: Column) -> list[str]:
    named = _named_kind(column)
    if column.role is Role.ID:
        return [EntityKind.REFERENCE]
    if column.role is Role.COUNTERPARTY and named in _SELLERS:
        return [named]  # Customer 5 is not terminal 5.
    if column.role in (Role.ACCOUNT, Role.COUNTERPARTY):
        return [EntityKind.ACCOUNT, *([named] if named and named != EntityKind.ACCOUNT else [])]
    if column.role is Role.ENTITY:
        return [named or headers.spoken(column.name) or column.name]
    if column.role is Role.INPUT:
        return [named] if named in _SELLERS and column.kind is Kind.CATEGORY else []
    if column.role is not Role.IGNORED or column.kind is Kind.DATETIME:
        return []
    identifies = column.reason in (personal.IDENTIFIER, personal.CONTACT)
    if column.kind is Kind.NUMBER and not identifies and headers.PARTY_NUMBER.rank(column.name) is None:
        return []
    return [named] if named else [EntityKind.REFERENCE] if identifies or column.kind is Kind.TEXT else []


def _named_kind(column: Column) -> str | None:
    name, noun = column.name, noun_of(column.name)
    if headers.NATIONAL_ID.rank(name) is not None:
        return EntityKind.CNIC
    if noun in _SELLERS:
        return noun
    if headers.PERSON.rank(name) == 0 or column.reason == personal.NAME:
        return EntityKind.NAME
    if headers.ACCOUNT_NUMBER.rank(name) is not None:
        return EntityKind.ACCOUNT
    return noun if noun in tuple(EntityKind) else None
