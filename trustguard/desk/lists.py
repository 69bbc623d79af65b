"""The block, allow and watch lists: their entries, and finding a transaction's entities on them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Any, Self

import numpy as np
import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import CELL
from trustguard.data.identity import Mask
from trustguard.data.masking import masked_values
from trustguard.data.personal_numbers import ascii_digits
from trustguard.data.schema import Schema
from trustguard.desk.tables import list_entries as table
from trustguard.features.entity_names import EntityKind, EntityName, entity_columns
from trustguard.ledger.records import record_types
from trustguard.workspace.database import rows_where_in

REVISION = sa.select(sa.func.coalesce(sa.func.max(table.c.revision), 0))
_CHANGED = sa.select(*table.c["kind", "list_name", "key", "until", "removed", "revision"]).where(
    table.c.revision > sa.bindparam("since")
)
_NUMBERED = (EntityKind.ACCOUNT, EntityKind.CARD, EntityKind.CNIC)
_LONG_NUMBER, _PHONE_DIGITS = 10, 10


class ListName(StrEnum):
    BLOCK = "block"
    WATCH = "watch"
    ALLOW = "allow"


Listed = dict[tuple[ListName, str], Mask]
"""For a list and a column, the rows whose cell is on that list. A pair with no such row is left out."""


@dataclass(frozen=True)
class ListEntry:
    list_name: ListName
    entity: EntityName
    reason: str
    until: date | None = None
    """Its last day."""
    case_number: int | None = None
    added_by: str = ""
    added_at: datetime | None = None
    number: int = 0

    @classmethod
    def of(cls, row: Any) -> Self:
        entity = EntityName(row.kind, row.value, row.written)
        told = row.reason, row.until, row.case_number, row.added_by, row.added_at, row.number
        return cls(ListName(row.list_name), entity, *told)

    @property
    def identity(self) -> tuple[str, str, str]:
        return match_key(self.entity.kind, self.entity.value), self.entity.kind, self.list_name

    def in_force(self, today: date) -> bool:
        return self.until is None or today <= self.until

    def as_row(self) -> dict[str, Any]:
        """For an export, with card numbers and CNICs masked."""
        entity = {"list": self.list_name.value, "kind": str(self.entity.kind), "value": self.entity.label}
        told = {
            name: getattr(self, name) for name in ("reason", "until", "case_number", "added_by", "added_at")
        }
        return entity | masked_values(told)


@dataclass(frozen=True, kw_only=True)
class ListSearch:
    list_name: ListName | None = None
    text: str = ""
    """Any part of the value or of the reason."""


def kinds_matching(kind: str) -> tuple[str, ...]:
    """The kinds of entry that can match a cell of this kind. An account is often a card or a phone."""
    return (kind, EntityKind.CARD, EntityKind.PHONE) if kind == EntityKind.ACCOUNT else (kind,)


def match_key(kind: str, text: str) -> str:
    """One key for all the spellings of a value. It forgives more than history does, so that a block holds.

    >>> {match_key("account", iban) for iban in ("pk36-scbl-0000-0011", "PK36 SCBL 0000 0011")}
    {'PK36SCBL00000011'}
    >>> {match_key("account", wallet) for wallet in ("+92 300 1234567", "0300-1234567")}
    {'3001234567'}
    """
    if not text.isascii():
        text = ascii_digits(unicodedata.normalize("NFKC", text))
        text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    key = "".join(text.upper().split())
    if "." in key:
        key = re.sub(r"^(\d+)\.0+$", r"\1", key)
    if kind == EntityKind.PHONE and re.fullmatch(r"[\d+().-]+", key):
        return re.sub(r"\D", "", key).lstrip("0")[-_PHONE_DIGITS:]
    if not key.isalnum() and "@" not in key:
        bare = re.sub(r"[-+./()]", "", key)
        if len(bare) >= _LONG_NUMBER and (kind in _NUMBERED or re.fullmatch(r"[\d+-]+", key)):
            key = bare
    if key.isdecimal():
        key = key.lstrip("0") or "0"
        return key[2:] if kind == EntityKind.ACCOUNT and len(key) == 12 and key.startswith("923") else key
    return key


class ListIndex:
    """Every entry in memory. It follows the table by reading only the rows that have changed."""

    def __init__(self) -> None:
        self.revision = 0
        self._last_days: dict[str, dict[ListName, dict[str, date]]] = {}

    def catch_up(self, connection: sa.Connection) -> None:
        revision = self.revision
        for kind, name, key, until, removed, its in connection.execute(_CHANGED, {"since": revision}).all():
            if kind not in self._last_days:
                self._last_days[kind] = {each: {} for each in ListName}
            if removed:
                self._last_days[kind][name].pop(key, None)
            else:
                self._last_days[kind][name][key] = until or date.max
            revision = max(revision, its)
        self.revision = revision

    def has(self, kind: str) -> bool:
        return any(any(self._last_days.get(each, {}).values()) for each in kinds_matching(kind))

    def find(self, records: pl.DataFrame, schema: Schema, today: date) -> Listed:
        """`records` are in the ledger's form, so columns that the model leaves out are checked too."""
        if not self._last_days:
            return {}
        headers, described, found = records.columns, record_types(schema), Listed()
        extra = tuple(
            name.removeprefix(CELL) for name in headers if name.startswith(CELL) and name not in described
        )
        for column in entity_columns(schema, extra):
            kinds = kinds_matching(column.kind)
            lists = [(n, days) for kind in kinds for n, days in self._last_days.get(kind, {}).items() if days]
            if not lists or column.source not in headers:
                continue
            cells = records.get_column(column.source).to_list()
            keys = {cell: match_key(column.kind, str(cell)) for cell in set(cells) if cell is not None}
            for name, days in lists:
                if on := {cell for cell, key in keys.items() if days.get(key, date.min) >= today}:
                    rows = np.fromiter((cell in on for cell in cells), bool, len(cells))
                    found[name, column.name] = rows | found.get((name, column.name), False)
        return found


def add(
    connection: sa.Connection, entries: Iterable[ListEntry], *, actor: str, at: datetime
) -> list[ListEntry]:
    """Those that were new, or last longer than the stored entry. So adding never cuts a block short."""
    wanted = {entry.identity: entry for entry in sorted(entries, key=lambda entry: entry.until or date.max)}
    query = sa.select(*table.c["key", "kind", "list_name", "number", "until", "removed"])
    found = rows_where_in(connection, query, table.c.key, {key for key, _, _ in wanted})
    stored = {tuple(row[:3]): row for row in found}
    common = {"added_by": actor, "added_at": at, "removed": False, "revision": _next_revision(connection)}
    changed, inserts, updates = [], [], []
    for identity, entry in wanted.items():
        old = stored.get(identity)
        if old and not old.removed and (old.until or date.max) >= (entry.until or date.max):
            continue
        changed.append(entry)
        row = common | {"reason": entry.reason, "until": entry.until, "case_number": entry.case_number}
        if old:
            updates.append(row | {"chosen": old.number})
        else:
            row |= {"value": entry.entity.value, "written": entry.entity.written}
            inserts.append(row | dict(zip(("key", "kind", "list_name"), identity, strict=True)))
    if inserts:
        connection.execute(table.insert(), inserts)
    if updates:
        connection.execute(table.update().where(table.c.number == sa.bindparam("chosen")), updates)
    return changed


def remove(connection: sa.Connection, numbers: Sequence[int]) -> list[ListEntry]:
    """Those that were still there. Each leaves its row behind, from which a server learns of the removal."""
    present = rows_where_in(connection, table.select().where(~table.c.removed), table.c.number, numbers)
    if present:
        marking = table.update().where(table.c.number == sa.bindparam("chosen"))
        connection.execute(
            marking.values(removed=True, revision=_next_revision(connection)),
            [{"chosen": row.number} for row in present],
        )
    return list(map(ListEntry.of, present))


def entries_of(connection: sa.Connection, names: Iterable[EntityName]) -> list[ListEntry]:
    """Expired ones too."""
    wanted = {
        (match_key(name.kind, name.value), kind) for name in names for kind in kinds_matching(name.kind)
    }
    query = sa.select(table.c.key, *(c for c in table.c if c is not table.c.key)).where(~table.c.removed)
    found = rows_where_in(connection, query, table.c.key, {key for key, _ in wanted})
    entries = [ListEntry.of(row) for row in found if (row.key, row.kind) in wanted]
    return sorted(entries, key=lambda entry: (list(ListName).index(entry.list_name), entry.number))


def page(
    connection: sa.Connection, search: ListSearch, number: int = 1, size: int | None = None
) -> tuple[list[ListEntry], int]:
    """The latest to be added first, and how many match."""
    conditions = [~table.c.removed]
    if search.list_name:
        conditions.append(table.c.list_name == search.list_name)
    if text := search.text.replace("\0", "").strip(" •"):
        keys = {match_key(kind, text) for kind in (EntityKind.ACCOUNT, EntityKind.DEVICE)}
        parts = (table.c.key.contains(key, autoescape=True) for key in keys)
        conditions.append(sa.or_(*parts, table.c.reason.icontains(text, autoescape=True)))
    query = table.select().where(*conditions).order_by(table.c.revision.desc(), table.c.number)
    rows = connection.execute(query.limit(size).offset((number - 1) * (size or 0))).all()
    total = connection.execute(sa.select(sa.func.count()).where(*conditions)).scalar_one()
    return list(map(ListEntry.of, rows)), total


def _next_revision(connection: sa.Connection) -> int:
    """Writers take turns, so no two get the same."""
    return connection.execute(REVISION).scalar_one() + 1
