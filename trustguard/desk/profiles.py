"""An entity's profile: whose transactions it stands for, its holder's details and its cases."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from trustguard.data.facts import INCOMING, TIME
from trustguard.desk import lists, tables
from trustguard.desk.cases import Case
from trustguard.desk.details import Details, details_in, table_details
from trustguard.desk.search import cases_with
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.ledger.activity import OPPOSITE, PART, ROW, EntityActivity
from trustguard.ledger.lookup import Lookup
from trustguard.ledger.records import KEY
from trustguard.workspace import side_tables
from trustguard.workspace.folder import Workspace

MAX_CASES, MAX_ACCOUNTS = 50, 20
_ONE_HOLDER = (EntityKind.ACCOUNT, EntityKind.CARD, EntityKind.CUSTOMER, EntityKind.CNIC)
_CONTACTS = (EntityKind.NAME, EntityKind.PHONE, EntityKind.EMAIL, EntityKind.ADDRESS)
"""Several customers may have one of these."""
_HOLDERS = (EntityKind.CUSTOMER, EntityKind.CNIC, EntityKind.ACCOUNT)


@dataclass(frozen=True)
class PastCase:
    case: Case
    paid: bool
    received: bool
    """Whether the entity did so in one of the case's transactions."""


@dataclass(frozen=True, eq=False)
class Profile:
    name: EntityName
    activity: EntityActivity
    holders: int = 1
    """How many customers have it, if it is a name, a phone or the like."""

    @cached_property
    def details(self) -> Details:
        """Those of its latest transaction that describe it. A phone that customers share describes none."""
        lookup, kind, rows = self.activity.lookup, self.name.kind, self.activity.rows
        if rows.is_empty():
            owners = lookup.owners(self.name)
            return table_details(*owners[0]) if len(owners) == 1 else Details()
        if rows[OPPOSITE].any() and not rows[OPPOSITE].all():
            rows = rows.filter(~pl.col(OPPOSITE))
        latest = rows.row(rows[TIME].arg_max() or 0, named=True)
        part = lookup.parts[latest[PART]]
        stored = side_tables.of_product(lookup.workspace, part.product)
        found = details_in(part.history.labelled(part.record(latest[ROW])), part.part.schema, stored)
        if kind == EntityKind.REFERENCE:
            return found
        if kind in (*_ONE_HOLDER, *_CONTACTS) and self.holders == 1:
            return Details(customer=found.counterparty if latest[OPPOSITE] else found.customer)
        own = [each for each in (*found.counterparty, *found.others) if each.about == self.name]
        return Details(others=own)

    @cached_property
    def cases(self) -> tuple[list[PastCase], int]:
        """The open ones first, then the newest, and how many there are in all."""
        workspace, stored = self.activity.lookup.workspace, self.activity.stored
        filed = cases_with(workspace, self.activity.keys()).join(stored.select(KEY, INCOMING), KEY)
        sides = {"paid": (~pl.col(INCOMING)).any(), "received": pl.col(INCOMING).any()}
        each = filed.group_by("case", "open").agg(**sides)
        listed = each.sort("open", "case", descending=True).head(MAX_CASES)
        query = tables.cases.select().where(tables.cases.c.number.in_(listed["case"].to_list()))
        read = {row["number"]: Case.of(row) for row in workspace.rows(query)}
        return [PastCase(read[number], *sides) for number, _, *sides in listed.rows()], each.height


def profile_of(workspace: Workspace, name: EntityName) -> Profile:
    """A CNIC, customer number or phone stands for its customer, and so for payments to their accounts too."""
    lookup = Lookup.of(workspace)
    owners = {owner for _, owner in lookup.owners(name)} - {name}
    activity, name = EntityActivity.of(lookup, {name, *owners}), _as_written(lookup, name)
    if name.kind not in (EntityKind.CUSTOMER, EntityKind.CNIC, *_CONTACTS):
        return Profile(name, activity)
    if name.kind in _CONTACTS and len(owners) > 1:
        return Profile(name, activity, len(owners))
    linked = activity.linked(name, MAX_ACCOUNTS, _HOLDERS)
    holders = next((linked[kind].total for kind in _HOLDERS if kind in linked), 1)
    if name.kind in _CONTACTS and holders > 1:
        return Profile(name, activity, holders)
    if accounts := linked.get(EntityKind.ACCOUNT):
        activity = EntityActivity.of(lookup, {*activity.names, *(each.name for each in accounts.listed)})
    return Profile(name, activity)


def _as_written(lookup: Lookup, name: EntityName) -> EntityName:
    """An address holds only the one spelling, which for a phone or a name is not what a reader expects."""
    written = lookup.written(name)
    if not written:
        with lookup.workspace.reading() as connection:
            written = next((entry.entity.written for entry in lists.entries_of(connection, [name])), "")
    return replace(name, written=written)
