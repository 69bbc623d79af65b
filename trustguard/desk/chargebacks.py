"""Finding the stored transactions that a list of confirmed frauds names."""

from dataclasses import dataclass

import polars as pl

from trustguard.data.facts import ID, KNOWN, LABEL
from trustguard.data.fraud_lists import FraudList
from trustguard.data.identity import NOWHERE, may_match
from trustguard.data.schema import Role
from trustguard.ledger.labels import DATED
from trustguard.ledger.records import KEY
from trustguard.ledger.snapshot import STANDING, Snapshot


@dataclass(frozen=True)
class Reports:
    found: pl.DataFrame
    """A KEY and a LABEL for each row that names a transaction, DATED unless the file gives no date."""
    unmatched: pl.DataFrame
    """The file's rows that name no stored transaction, or do not say which of several."""
    dated_by: str | None


def read_reports(file: pl.DataFrame, history: Snapshot, now: float) -> Reports:
    listed = FraudList.read(file, history.schema, max(now, history.latest_time or now))
    told = listed.facts
    near = pl.col(ID).is_in(told[ID].drop_nulls().implode()) if Role.ID in listed.roles else may_match(told)
    stored = history.facts(STANDING & near)
    places = listed.places_in(stored)
    named = places != NOWHERE
    found = told.filter(named).select(stored[KEY][places[named]], LABEL, **{DATED: KNOWN})
    return Reports(found, file.filter(~named), listed.dated_by)
