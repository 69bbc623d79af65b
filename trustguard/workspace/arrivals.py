"""The ledger as a server uses it: the history of a few transactions at a time, and which of them are new."""

from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.schema import Schema
from trustguard.workspace import labels, ledger, recent
from trustguard.workspace.folder import Workspace
from trustguard.workspace.index import Index, facts, hashed
from trustguard.workspace.overlap import (
    ACCOUNT,
    AMOUNT,
    COUNTERPARTY,
    ENTRY,
    ID,
    IDENTITY,
    TIME,
    stored_entries,
)
from trustguard.workspace.segments import reading_files, segments_of


class Arrivals:
    """Conformed transactions, and what their source holds about their parties."""

    def __init__(
        self, workspace: Workspace, source: str, rows: pl.DataFrame, schema: Schema, index: Index
    ) -> None:
        self._source, self._schema, self._clock = source, schema, ledger.clock_of(schema)
        self._rows = ledger.stored_form(rows, schema)
        self._records = recent.records(self._rows, source, self._clock)
        self._stored = self._nearby(workspace, index)

    def history(self) -> pl.DataFrame | None:
        """What `ledger.history` gives, in only the columns that history features read."""
        if self._stored is None:
            return None
        stored = self._stored.to_dict()
        return pl.DataFrame(
            {c.name: stored[c.role.value] for c in self._schema.columns if c.role.value in stored}
        )

    def new_records(self, ids: list[str]) -> list[dict[str, Any]]:
        """For `recent.add`. Where the source has no ids, these keep two identical payments apart."""
        records = [record | {ID: record[ID] or name} for record, name in zip(self._records, ids, strict=True)]
        entries = self._entries(records)
        new = {(r[ID], r[ACCOUNT]): r for r, entry in zip(records, entries, strict=True) if entry is None}
        return [record for record in new.values() if record[TIME] is not None]

    def identities(self) -> list[dict[str, Any] | None]:
        """How a later label names each of them; None for one that has no time, and so no place here."""
        names = (*IDENTITY, "clock")
        return [None if r[TIME] is None else {name: r[name] for name in names} for r in self._records]

    def _entries(self, records: list[dict[str, Any]]) -> list[int | None]:
        """Pairing is dear, so first see whether any stored row has one of these ids or amounts."""
        stored, ids = self._stored, [record[ID] for record in records]
        if stored is None or not (_shares_amount(stored, self._rows) or {*ids} & {*stored[ID].to_list()}):
            return [None] * len(records)
        return stored_entries(self._rows.with_columns(pl.Series(ID, ids)), stored).to_list()

    @reading_files()
    def _nearby(self, workspace: Workspace, index: Index) -> pl.DataFrame | None:
        payers = list({*self._rows[ACCOUNT].to_list()} - {None})
        payees = list({*payers, *self._rows[COUNTERPARTY].to_list()} - {None})
        source, clock = self._source, self._clock
        with workspace.reading() as connection:
            segments = segments_of(connection, source, clock)
            newest = recent.read(connection, source, clock, (payers, payees), whole=False)
            told = labels.read(connection, source, clock, payees)
        parts, wanted = [], hashed(payers, payees)
        for segment in segments:
            if held := index.held.get(segment.id):
                parts.append(held.rows_of(wanted))
            else:
                parties = [pl.Series(names, dtype=pl.String) for names in (payers, payees)]
                parts.append(facts(ledger.latest(segment.scans_for(workspace, parties)), clock).collect())
        parts += [] if newest is None else [newest]
        if not parts:
            return None
        stored = reduce(pl.DataFrame.vstack, parts)
        # Only a segment that relabels a transaction repeats it.
        if len(segments) > 1 and stored[ENTRY].n_unique() < stored.height:
            stored = stored.filter(stored[ENTRY].is_last_distinct())
        return stored if told is None else labels.laid_over(stored, told)


def _shares_amount(stored: pl.DataFrame, rows: pl.DataFrame) -> bool:
    """At one time, to within a cent. A blank amount matches any."""
    ours, theirs = (table[TIME].cast(pl.Float64).to_numpy() for table in (rows, stored))
    amounts = stored[AMOUNT].to_numpy()
    pairs = zip(ours, rows[AMOUNT].to_numpy(), strict=True)
    return any(not (np.abs(amounts[theirs == time] - amount) > 0.02).all() for time, amount in pairs)
