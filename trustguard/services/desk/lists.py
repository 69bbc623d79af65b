"""Reading and changing the block, allow and watch lists."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl
import sqlalchemy as sa

from trustguard.data.display import clipped
from trustguard.data.writing import table_bytes
from trustguard.desk import cases, lists
from trustguard.desk.casework import CaseSession, note, written
from trustguard.desk.list_files import kind_named, read_entries
from trustguard.desk.lists import ListEntry, ListName, ListSearch
from trustguard.errors import InputError
from trustguard.features.entity_names import EntityKind, EntityName, entity_columns
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import admitted, check_room
from trustguard.services.scoring.scorers import serving_scorers
from trustguard.workspace.database import now

PAGE, MAX_ENTRIES, MAX_VALUE_LENGTH, MAX_REASON_LENGTH = 25, 500_000, 200, 500
_NAMED_IN_LOG, _BYTES_AN_ENTRY = 20, 250


@dataclass(frozen=True)
class Added:
    changed: int
    repeated: int
    expired: int
    """Rows of a file whose last day has passed. They are left out."""
    warning: str | None

    @property
    def words(self) -> str:
        others = ((self.repeated, "there already"), (self.expired, "left out as expired"))
        return ", ".join([f"{self.changed:,} added", *(f"{n:,} {what}" for n, what in others if n)]) + "."


def add_entries(
    context: Context,
    name: ListName,
    entities: Sequence[EntityName],
    reason: str,
    *,
    until: date | None = None,
    case: int | None = None,
) -> int:
    """How many were new, or now last longer. It holds from the next transaction."""
    context.require(Clearance.ANALYST)
    return save_entries(context, [ListEntry(name, entity, reason, until, case) for entity in entities])


def add_typed(
    context: Context,
    name: ListName,
    kind: str,
    values: Sequence[str],
    reason: str,
    *,
    until: date | None = None,
) -> Added:
    context.require(Clearance.ANALYST)
    return _added(
        context, [ListEntry(name, entity, reason, until) for entity in named(context, kind, values)]
    )


def import_entries(
    context: Context,
    name: ListName,
    file: str,
    content: bytes,
    *,
    kind: str = "",
    reason: str = "",
    until: date | None = None,
    day_first: bool | None = None,
) -> Added:
    """With no `kind`, the file's headers or its Kind column say it."""
    context.require(Clearance.ANALYST)
    in_use, today = kinds_in_use(context), date.today()
    _check_last_day(until)
    with admitted(context.actor, len(content)):
        chosen = _kind(kind, in_use) if kind else None
        entries = read_entries(
            content, file, name, kind=chosen, in_use=in_use, reason=reason, until=until, day_first=day_first
        )
    current = [entry for entry in entries if entry.in_force(today)]
    if not current:
        raise InputError(f"The last day of every entry in {file} has passed, so nothing was added.")
    return _added(context, current, file, expired=len(entries) - len(current))


def named(context: Context, kind: str, values: Sequence[str]) -> list[EntityName]:
    """The entities that someone has typed. Blanks are passed over."""
    context.require(Clearance.ANALYST)
    chosen = _kind(kind, kinds_in_use(context))
    return [entity for value in values if (entity := EntityName.of(chosen, value))]


def save_entries(context: Context, entries: Sequence[ListEntry], *, file: str | None = None) -> int:
    """All or none. An analyst may block or watch, but allowing switches the model off, as a rule can."""
    context.require(Clearance.ANALYST)
    _check(context, entries)
    with context.workspace.writing() as connection:
        session = CaseSession(connection, context.actor.name, now())
        changed = lists.add(connection, entries, actor=session.actor, at=session.at)
        for name, case in dict.fromkeys((entry.list_name, entry.case_number) for entry in changed):
            own = [entry for entry in changed if (entry.list_name, entry.case_number) == (name, case)]
            shared: dict[str, set[object]] = {
                "reason": {entry.reason for entry in own},
                "until": {entry.until for entry in own},
            }
            told = {fact: values.pop() for fact, values in shared.items() if len(values) == 1}
            _log(context, connection, f"added to the {name} list", own, case=case, file=file, **told)
            if case:
                cases.get(connection, case)
                note(session, case, f"added to the {name} list", f"{_named(own)}: {own[0].reason}")
    return len(changed)


def remove_entries(context: Context, entries: Sequence[ListEntry], reason: str) -> int:
    """How many were still there."""
    context.require(Clearance.ANALYST)
    why = written(reason, "reason")
    with context.workspace.writing() as connection:
        removed = lists.remove(connection, [entry.number for entry in entries])
        for name, case in dict.fromkeys((entry.list_name, entry.case_number) for entry in removed):
            own = [entry for entry in removed if (entry.list_name, entry.case_number) == (name, case)]
            _log(context, connection, f"removed from the {name} list", own, case=case, reason=why)
    return len(removed)


def entries_of(context: Context, entities: Sequence[EntityName]) -> list[ListEntry]:
    """Blocks first. Expired entries are among them."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return lists.entries_of(connection, entities)


def find_entries(
    context: Context, search: ListSearch, page: int = 1, size: int | None = PAGE
) -> tuple[list[ListEntry], int]:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return lists.page(connection, search, page, size)


def export_entries(context: Context, search: ListSearch) -> bytes:
    entries, _ = find_entries(context, search, size=None)
    rows = [entry.as_row() | {"added_at": f"{entry.added_at:%Y-%m-%d %H:%M:%S} UTC"} for entry in entries]
    if not rows:
        raise InputError("There is no entry to export.")
    with context.changing(Clearance.ANALYST, "lists exported", search.list_name or "All", entries=len(rows)):
        return table_bytes(pl.DataFrame(rows, infer_schema_length=None), "csv")


def kinds_in_use(context: Context) -> list[str]:
    """The kinds of entity that the live models' data has, so that an entry of that kind can match."""
    context.require(Clearance.ANALYST)
    schemas = (scorer.bundle.schema for scorer in serving_scorers(context))
    return list(dict.fromkeys(str(column.kind) for schema in schemas for column in entity_columns(schema)))


def _kind(typed: str, in_use: list[str]) -> str:
    if not (kind := kind_named(typed, in_use)):
        known = ", ".join(dict.fromkeys([*in_use, *EntityKind]))
        raise InputError(f"'{clipped(typed, 40)}' is no kind of entity. Choose from: {known}.")
    return kind


def _added(context: Context, entries: list[ListEntry], file: str | None = None, expired: int = 0) -> Added:
    changed, in_use = save_entries(context, entries, file=file), kinds_in_use(context)
    unused = {entry.entity.kind for entry in entries} - {
        each for kind in in_use for each in lists.kinds_matching(kind)
    }
    warning = (
        f"No live model's data has a column for: {', '.join(sorted(unused))}. "
        "Such an entry matches only in a file that brings one."
    )
    return Added(changed, len(entries) - changed, expired, warning if unused else None)


def _check_last_day(until: date | None) -> None:
    if until and until < date.today():
        raise InputError(f"The last day, {until}, has passed. Choose a later one.")


def _check(context: Context, entries: Sequence[ListEntry]) -> None:
    if not entries:
        raise InputError("There is nothing to add. Give an account, a device or another entity.")
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"At most {MAX_ENTRIES:,} entries can be added at once. Split the file.")
    if any(entry.list_name is ListName.ALLOW for entry in entries):
        context.require(Clearance.SCIENTIST)
    for reason, until in {(entry.reason, entry.until) for entry in entries}:
        if written(reason, "reason") != reason or len(reason) > MAX_REASON_LENGTH:
            raise InputError(f"A reason is plain text of at most {MAX_REASON_LENGTH} characters. Shorten it.")
        _check_last_day(until)
    for entity in (entry.entity for entry in entries):
        text = entity.written or entity.value
        if len(text) > MAX_VALUE_LENGTH or len(entity.kind) > MAX_VALUE_LENGTH or "\0" in text + entity.kind:
            raise InputError(
                f"A value is plain text of at most {MAX_VALUE_LENGTH} characters. Check each one."
            )
        if "••" in text or "**" in text:
            raise InputError(f"'{text}' is masked, so it would match nothing. Give the whole value.")
    if context.actor.sandbox:
        check_room(context.actor, sum(_BYTES_AN_ENTRY + len(entry.reason) for entry in entries))


def _log(
    context: Context, connection: sa.Connection, action: str, entries: list[ListEntry], **details: object
) -> None:
    kinds = Counter(entry.entity.kind for entry in entries)
    subject = entries[0].entity.title if len(entries) == 1 else f"{len(entries):,} entries"
    several = {"kinds": dict(kinds), "entries": _named(entries)} if len(entries) > 1 else {}
    context.record(connection, action, subject, **several, **details)


def _named(entries: Sequence[ListEntry]) -> str:
    more = f" and {len(entries) - _NAMED_IN_LOG:,} more" if len(entries) > _NAMED_IN_LOG else ""
    return ", ".join(entry.entity.title for entry in entries[:_NAMED_IN_LOG]) + more
