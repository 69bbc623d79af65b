"""A product's history in a server's memory, so that a call costs the same however long its parties' past."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import psutil

from trustguard.data.facts import ID, TIME
from trustguard.data.identity import Mask, traces_left, traces_sought
from trustguard.data.schema import Role, Schema
from trustguard.features.history import HistoryRules
from trustguard.features.history_index import History
from trustguard.features.timeline import Events, Timeline
from trustguard.ledger import labels
from trustguard.ledger.records import KEY, REVISION, STATE, VERSION, RecordState, same_facts
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.workspace.folder import Workspace
from trustguard.workspace.products import Product

BYTES_A_ROW, BYTES_AN_ENTITY = 150, 30
MAX_ROWS = min(2**27, psutil.virtual_memory().total // 2 // BYTES_A_ROW)
"""As many as fill half the machine's memory, without entities. A longer history is read from its files."""
_ROWS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Index:
    """It never changes, so one thread may bring it up to date while another reads."""

    product: Product
    schema: Schema
    rules: HistoryRules | None
    history: History | None
    traces: Timeline
    """Shows without opening a file that a call repeats no stored transaction, as nearly none does."""

    @classmethod
    def of(cls, snapshot: Snapshot, rules: HistoryRules | None) -> Self | None:
        width = BYTES_A_ROW + BYTES_AN_ENTITY * len(rules.entities if rules else ())
        if sum(part.rows for part in snapshot.parts) * width > MAX_ROWS * BYTES_A_ROW:
            return None
        snapshot = snapshot.read_by(rules)
        history = History.empty(snapshot.schema, rules, 2**27) if rules else None
        withdrawn = snapshot.facts(pl.col(STATE) == RecordState.WITHDRAWN.value)
        traces = Timeline().changed(Events(traces_left(withdrawn)))
        index = cls(snapshot.product, snapshot.schema, rules, history, traces)
        for facts in snapshot.facts_in_turn(_ROWS_AT_ONCE):
            index = index.changed(snapshot.labelled(facts) if rules else facts)
        return index

    def changed(
        self, added: pl.DataFrame, removed: pl.DataFrame | None = None, counts: Mask | None = None
    ) -> Self:
        history = self.history.changed(added, removed, counts) if self.history else None
        return replace(self, history=history, traces=self.traces.changed(Events(traces_left(added))))

    def serves(self, schema: Schema, rules: HistoryRules | None) -> bool:
        """Whether a model that reads history so would find its columns here."""
        alike = same_facts(self.schema, schema) and self.schema.has(Role.LABEL_DATE) == schema.has(
            Role.LABEL_DATE
        )
        return alike and (rules is None or (self.rules is not None and self.rules.covers(rules)))

    def may_hold(self, facts: pl.DataFrame) -> bool:
        """False only if none of these rows matches a stored one."""
        if facts[ID].has_nulls() or (self.schema.has(Role.TIME) and facts[TIME].has_nulls()):
            return True
        sought = np.sort(traces_sought(facts))
        return bool((self.traces.before(sought + 1) > self.traces.before(sought)).any())

    def caught_up(self, workspace: Workspace, max_rows: int = MAX_ROWS) -> Self | None:
        """With what other writers have stored since. None if that is too much, or something was taken out."""
        name, since = self.product.name, self.product.revision
        with workspace.reading() as connection:
            latest = Snapshot.of(workspace, name, self.schema, after=since, connection=connection)
            told = labels.read(connection, name, revisions=range(since + 1, latest.product.revision + 1))
        if latest.product.rewrites != self.product.rewrites:
            return None
        if latest.product.revision == since:
            return self
        if told.height + sum(part.rows for part in latest.parts) > max_rows:
            return None
        added, removed = latest.read_by(self.rules).facts(STANDING & (pl.col(REVISION) > since)), None
        if len(keys := pl.concat([added.filter(pl.col(VERSION) > 0)[KEY], told[KEY]])):
            whole, altered = Snapshot.of(workspace, name, self.schema), pl.col(KEY).is_in(keys.implode())
            if whole.product.rewrites != self.product.rewrites:
                return None
            then, now = (
                whole.read_by(self.rules).as_of(revision) for revision in (since, latest.product.revision)
            )
            removed, current = (each.labelled(each.facts(STANDING & altered)) for each in (then, now))
            added = added.filter(~altered).vstack(current)
        return replace(self.changed(added, removed), product=latest.product)
