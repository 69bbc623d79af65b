"""The ledger as a server uses it: the history of a few transactions at a time, and which of them are new."""

from typing import Any

import polars as pl

from trustguard.data.schema import Role, Schema
from trustguard.workspace import labels, ledger, recent
from trustguard.workspace.folder import Workspace
from trustguard.workspace.index import Index, facts
from trustguard.workspace.overlap import ACCOUNT, COUNTERPARTY, ID, IDENTITY, TIME, stored_entries
from trustguard.workspace.segments import segments_of


class Arrivals:
    """Conformed transactions, and what their source holds about their parties."""

    def __init__(
        self, workspace: Workspace, source: str, rows: pl.DataFrame, schema: Schema, index: Index
    ) -> None:
        self._source, self._schema, self._clock = source, schema, ledger.clock_of(schema)
        self._rows = ledger.stored_form(rows, schema)
        self._stored = self._nearby(workspace, index)

    def history(self) -> pl.DataFrame | None:
        """What `ledger.history` gives, in only the columns that history features read."""
        stored = self._stored
        if stored is None:
            return None
        read = (column for column in self._schema.columns if column.role.value in stored.schema)
        return pl.DataFrame({column.name: stored[column.role.value] for column in read})

    def new_records(self, ids: list[str]) -> list[dict[str, Any]]:
        """For `recent.add`. Where the source has no ids, these keep two identical payments apart."""
        rows = self._rows if self._schema.has(Role.ID) else self._rows.with_columns(pl.Series(ID, ids))
        records = recent.records(rows, self._source, self._clock)
        entries = self._entries(rows)
        new = {(r[ID], r[ACCOUNT]): r for r, entry in zip(records, entries, strict=True) if entry is None}
        return [record for record in new.values() if record[TIME] is not None]

    def identities(self) -> list[dict[str, Any] | None]:
        """How a later label names each of them; None for one that has no time, and so no place here."""
        rows = zip(*(self._rows[name].to_physical().to_list() for name in IDENTITY), strict=True)
        named = (dict(zip(IDENTITY, row, strict=True), clock=self._clock) for row in rows)
        return [None if identity[TIME] is None else identity for identity in named]

    def _entries(self, rows: pl.DataFrame) -> list[int | None]:
        if self._stored is not None:
            same = {
                name: pl.col(name).is_in(rows[name].implode(), nulls_equal=True)
                for name in (ID, ACCOUNT, TIME)
            }
            suspects = self._stored.filter(same[ACCOUNT], same[ID] | same[TIME])
            if suspects.height:
                return stored_entries(rows, suspects).to_list()
        return [None] * rows.height

    def _nearby(self, workspace: Workspace, index: Index) -> pl.DataFrame | None:
        payers = list({*self._rows[ACCOUNT].to_list()} - {None})
        payees = list({*payers, *self._rows[COUNTERPARTY].to_list()} - {None})
        source, clock = self._source, self._clock
        with workspace.reading() as connection:
            segments = segments_of(connection, source, clock)
            newest = recent.read(connection, source, clock, (payers, payees), whole=False)
            told = labels.read(connection, source, clock, payees)
        parties, parts = [pl.Series(names, dtype=pl.String) for names in (payers, payees)], []
        for segment in segments:
            if held := index.held.get(segment.id):
                parts.append(held.rows_of(parties))
            else:
                parts.append(facts(ledger.latest(segment.scans_for(workspace, parties)), clock).collect())
        parts += [] if newest is None else [newest]
        if not parts:
            return None
        stored = ledger.latest([part.lazy() for part in parts]).collect() if len(parts) > 1 else parts[0]
        return stored if told is None else labels.laid_over(stored, told)
