"""Finding the stored transactions that a list of confirmed frauds names."""

from dataclasses import dataclass, replace

import polars as pl

from trustguard.data.conform import match_columns
from trustguard.data.facts import ID, KNOWN, LABEL, TIME
from trustguard.data.fraud_lists import FraudList, columns_understood
from trustguard.data.identity import NOWHERE, may_match
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError
from trustguard.features.entity_names import EntityKind, entity_columns
from trustguard.features.history import DAY
from trustguard.ledger.labels import DATED
from trustguard.ledger.records import KEY
from trustguard.ledger.snapshot import STANDING, Snapshot

MIN_MISTAKEN, MAX_FRAUD_SHARE = 50, 0.8


@dataclass(frozen=True)
class Reports:
    found: pl.DataFrame
    """A KEY and a LABEL for each row that names a transaction, DATED unless the file gives no date."""
    unmatched: pl.DataFrame
    """The file's rows that name no stored transaction, or do not say which of several."""
    dated_by: str | None


def read_reports(file: pl.DataFrame, history: Snapshot, now: float) -> Reports:
    history = replace(history, schema=schema_for_list(file, history.schema))
    listed = FraudList.read(file, history.schema, max(now, history.latest_time or now))
    told = listed.facts
    near = pl.col(ID).is_in(told[ID].drop_nulls().implode()) if Role.ID in listed.roles else may_match(told)
    stored = history.facts(STANDING & near)
    places = listed.places_in(stored)
    named = places != NOWHERE
    if not listed.has_labels:
        _refuse_whole_days(stored[places[named]], history)
    found = told.filter(named).select(stored[KEY][places[named]], LABEL, **{DATED: KNOWN})
    return Reports(found, file.filter(~named), listed.dated_by)


def schema_for_list(file: pl.DataFrame, schema: Schema) -> Schema:
    """If the list has no other way to name a transaction, a reference such as an RRN serves as its id."""
    references = [
        column.name
        for column in entity_columns(schema)
        if column.kind == EntityKind.REFERENCE and column.name not in schema.joined
    ]
    shared = list(match_columns(file.columns, references))
    if not shared or columns_understood(file, schema):
        return schema
    roles = {schema.name(Role.ID): Role.IGNORED, shared[0]: Role.ID}
    return replace(schema, columns=tuple(replace(c, role=roles.get(c.name, c.role)) for c in schema.columns))


def _refuse_whole_days(named: pl.DataFrame, history: Snapshot) -> None:
    """A day's export, given by mistake, would make every one of its payments a fraud."""
    count, day = named[KEY].n_unique(), pl.col(TIME) // DAY
    if count < MIN_MISTAKEN or not named[TIME].count():
        return
    everything = history.count(STANDING & day.is_in(named.select(day.unique()).to_series().implode()))
    if count > MAX_FRAUD_SHARE * everything:
        raise InputError(
            f"The file names {count:,} of the {everything:,} transactions of its days, so it looks like an "
            "export of all traffic. Give only the confirmed frauds, or add the column "
            f"'{history.schema[Role.LABEL]}' to say which rows are fraud."
        )
