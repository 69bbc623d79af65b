"""The entities that a table's headers and values suggest. Training keeps those that help."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from trustguard.data.facts import CELL, facts_of
from trustguard.data.inference.entities import noun_of
from trustguard.data.schema import Kind, Role, Schema
from trustguard.features.entities import (
    PART_OF_DAY,
    THE_ACCOUNT,
    THE_AMOUNT,
    THE_COUNTERPARTY,
    THE_TYPE,
    Entity,
    EntityPart,
    Within,
    with_hashes,
)
from trustguard.features.evidence import differs_by_band

Side = tuple[EntityPart, ...]
_JUDGED_ROWS, _GLIMPSED_ROWS = 100_000, 500
_MIN_CATEGORIES = 6
_MIN_REPEATS = 0.02
"""The share of rows whose value has come before, below which history would be nearly all blank."""
_PLACES = ("city", "country")
_WHO = ("customer", "card", "e-mail address", "phone number")


def named_entities(schema: Schema) -> list[Entity]:
    """Each entity column alone, and paired with the account both ways."""
    found = []
    for part in entity_parts(schema):
        found.append(Entity((part,)))
        if schema.has(Role.ACCOUNT):
            found += [Entity((part,), (THE_ACCOUNT,)), Entity((THE_ACCOUNT,), (part,))]
    return found


def suggested_entities(rows: pl.DataFrame, schema: Schema, owner: Side = ()) -> list[Entity]:
    """For conformed rows in order of time, the likeliest to help first. `owner` stands in for an account."""
    named, categories = entity_parts(schema), list(_categories(rows, schema))
    parties = [part for part in (THE_ACCOUNT, THE_COUNTERPARTY) if schema.has(Role(part.source))]
    carried = [part.column for part in (*named, *categories, *owner) if part.column]
    glimpse = facts_of(rows.gather_every(rows.height // _GLIMPSED_ROWS + 1), schema, carried)
    inner = [part for whole in (*named, *parties) for part in _parts_within(whole, glimpse)]
    if not (named or categories or inner or owner):
        return []
    facts = facts_of(rows.tail(_JUDGED_ROWS), schema, carried)
    amount = [THE_AMOUNT] if schema.has(Role.AMOUNT) else []
    values = _Values(with_hashes(facts, (*parties, *named, *inner, *categories, *amount, *owner)))
    owner = (THE_ACCOUNT,) if schema.has(Role.ACCOUNT) else owner or _likeliest_owner(named, values)

    alone: list[EntityPart] = []
    for part in (*named, *inner):
        if values.recur((part,)) and not any(values.agree(part, other) for other in (*parties, *alone)):
            alone.append(part)
    found = [Entity((part,)) for part in alone]
    if owner and values.recur(owner):
        others = [part for part in (*alone, *categories, *parties[1:], *amount) if part not in owner]
        found += [Entity((part,), owner) for part in others if not values.settles(owner, (part,))]
        if owner == (THE_ACCOUNT,):
            found += [Entity(owner, (part,)) for part in alone if not values.settles((part,), owner)]
    found.sort(key=lambda entity: any(part.within for part in (*entity.parts, *entity.owner)))
    return found


def usual_hours(rows: pl.DataFrame, schema: Schema) -> list[Entity]:
    """An account's own hours, where accounts return and fraud keeps other hours than honest traffic."""
    if not schema.has(Role.ACCOUNT):
        return []
    rows = rows.tail(2 * _JUDGED_ROWS)
    if rows.height < 5 * rows[schema[Role.ACCOUNT]].n_unique():
        return []
    clock = with_hashes(rows.select(schema.seconds().alias(PART_OF_DAY.source)), [PART_OF_DAY])
    bands = clock[PART_OF_DAY.hashed].rank("dense").fill_null(0).to_numpy()
    fraud = rows[schema[Role.LABEL]].eq_missing(1).to_numpy() if schema.has(Role.LABEL) else np.zeros(0, bool)
    telling = len(np.unique(bands)) > 2 and (not fraud.any() or differs_by_band(bands, fraud))
    return [Entity((PART_OF_DAY,), (THE_ACCOUNT,))] if telling else []


class _Values:
    """How the values of some parts recur and go together."""

    def __init__(self, hashes: pl.DataFrame) -> None:
        self._hashes = hashes

    def recur(self, side: Side) -> bool:
        filled = self._filled(side[:1])
        return 1 < self._distinct(filled, side) <= (1 - _MIN_REPEATS) * filled.height

    def settles(self, side: Side, other: Side) -> bool:
        """Whether one value of `side` always goes with the same value of `other`."""
        filled = self._filled((side[0], other[0]))
        return self._distinct(filled, (*side, *other)) == self._distinct(filled, side)

    def agree(self, one: EntityPart, other: EntityPart) -> bool:
        """Whether they name the same thing, as a customer's number and CNIC do."""
        as_filled = self._hashes[one.hashed].count() <= self._hashes[other.hashed].count()
        together = self._filled((one, other)).height == self._hashes[one.hashed].count()
        return as_filled and together and self.settles((one,), (other,)) and self.settles((other,), (one,))

    def _filled(self, parts: Side) -> pl.DataFrame:
        hashes = self._hashes.select(pl.selectors.starts_with("hash:"))
        return hashes.drop_nulls([part.hashed for part in parts])

    def _distinct(self, rows: pl.DataFrame, parts: Side) -> int:
        return rows.select(*dict.fromkeys(part.hashed for part in parts)).hash_rows().n_unique()


def entity_parts(schema: Schema) -> list[EntityPart]:
    """Those whose header names something familiar come first, and the file's order does not matter."""
    parts = [EntityPart(CELL + column.name) for column in schema.columns if column.role is Role.ENTITY]
    return sorted(parts, key=lambda part: (noun_of(part.column or "") is None, part.name))


def _categories(rows: pl.DataFrame, schema: Schema) -> Iterator[EntityPart]:
    """Those of which a value can be new for an account. Of two or three values, none stays new for long."""
    for column in sorted(schema.columns, key=lambda column: column.name.lower()):
        if column.kind is Kind.CATEGORY and column.role in (Role.TYPE, Role.INPUT):
            fewest = 2 if noun_of(column.name) in _PLACES else _MIN_CATEGORIES
            if rows[column.name].tail(_JUDGED_ROWS).drop_nulls().n_unique() >= fewest:
                yield THE_TYPE if column.role is Role.TYPE else EntityPart(CELL + column.name)


def _parts_within(whole: EntityPart, glimpse: pl.DataFrame) -> list[EntityPart]:
    parts = [EntityPart(whole.source, within) for within in Within]
    hashes = with_hashes(glimpse, parts)
    return [part for part in parts if 2 * hashes[part.hashed].count() > glimpse[whole.source].count()]


def _likeliest_owner(named: list[EntityPart], values: _Values) -> Side:
    who = [part for noun in _WHO for part in named if noun_of(part.column or "") == noun]
    return next(((part,) for part in who if values.recur((part,))), ())
