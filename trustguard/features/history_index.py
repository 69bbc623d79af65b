"""The one index that history is asked from: that of the two parties, and that of the other entities."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from trustguard.data.facts import ACCOUNT, COUNTERPARTY
from trustguard.data.schema import Schema
from trustguard.features.entity_history import EntityHistory, column_of
from trustguard.features.event_index import Mask
from trustguard.features.history import EARLIER_ROWS, PARTIES, HistoryRules
from trustguard.features.party_history import PartyHistory
from trustguard.features.timeline import Ints


@dataclass(frozen=True, eq=False)
class History:
    """It never changes, and answers for the rows that were added last, by their positions."""

    rules: HistoryRules
    parties: PartyHistory | None
    entities: EntityHistory | None

    @classmethod
    def empty(cls, schema: Schema, rules: HistoryRules, max_rows: int) -> Self:
        parties = PartyHistory(schema, rules, max_rows) if any(map(schema.has, PARTIES)) else None
        return cls(rules, parties, EntityHistory(schema, rules) if rules.entities else None)

    @classmethod
    def of(cls, schema: Schema, rules: HistoryRules, facts: pl.DataFrame, counts: Mask, asked: int) -> Self:
        """An index that answers for the first `asked` rows, and leaves out what they do not need."""
        index = cls.empty(schema, rules, facts.height)
        entities = index.entities and index.entities.changed(facts, counts=counts, asked=asked)
        if index.parties and 2 * asked < facts.height:
            related = facts.select(shares_a_party(facts.head(asked))).to_series().to_numpy(writable=True)
            related[:asked] = True
            facts, counts = facts.filter(related), counts[related]
        return cls(rules, index.parties and index.parties.changed(facts, counts=counts), entities)

    def changed(
        self, added: pl.DataFrame, removed: pl.DataFrame | None = None, counts: Mask | None = None
    ) -> Self:
        """With rows added and removed. Only added rows that `counts` marks are events."""
        return replace(
            self,
            parties=self.parties and self.parties.changed(added, removed, counts),
            entities=self.entities and self.entities.changed(added, removed, counts),
        )

    def columns(self, rows: Ints, wanted: Collection[str] | None = None) -> pl.DataFrame:
        found = [self.parties.columns(rows, wanted=wanted)] if self.parties else []
        found += [self.entities.columns(rows)] if self.entities else []
        return with_earlier_rows(pl.concat(found, how="horizontal"), self.rules)

    def limits(self, own: int, names: Collection[str]) -> Iterator[pl.Series]:
        return self.parties.limits(own, names) if self.parties else iter(())


def with_earlier_rows(columns: pl.DataFrame, rules: HistoryRules) -> pl.DataFrame:
    """In a table without parties, the count of earlier rows is that of its first entity."""
    if EARLIER_ROWS in columns:
        return columns
    return columns.hstack([columns[column_of(rules.entities[0], "count")].fill_null(0).alias(EARLIER_ROWS)])


def shares_a_party(facts: pl.DataFrame) -> pl.Expr:
    accounts = facts[ACCOUNT].drop_nulls().unique()
    parties = pl.concat([accounts, facts[COUNTERPARTY].drop_nulls().unique()])
    shared = pl.col(ACCOUNT).is_in(accounts.implode()) | pl.col(COUNTERPARTY).is_in(parties.implode())
    return shared.fill_null(False)


def related_to(facts: pl.DataFrame, rules: HistoryRules | None) -> pl.Expr:
    """True for at least the facts that the history of these rows depends on."""
    return pl.lit(True) if rules and rules.reaches_beyond_parties else shares_a_party(facts)
