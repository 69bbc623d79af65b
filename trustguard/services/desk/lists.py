"""Reading and changing the block, allow and watch lists."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

import sqlalchemy as sa

from trustguard.desk import cases, lists
from trustguard.desk.casework import CaseSession, note, written
from trustguard.desk.lists import ListEntry, ListName, ListSearch
from trustguard.errors import InputError
from trustguard.features.entity_names import EntityName, entity_columns
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import check_room
from trustguard.services.scoring.scorers import serving_scorers
from trustguard.workspace.database import now

PAGE, MAX_ENTRIES, MAX_VALUE_LENGTH, MAX_REASON_LENGTH = 25, 500_000, 200, 500
_NAMED_IN_LOG, _BYTES_AN_ENTRY = 20, 250


def add_entries(
    context: Context,
    name: ListName,
    entities: Sequence[EntityName],
    reason: str,
    *,
    until: date | None = None,
    case: int | None = None,
) -> int:
    """How many were new, or had another reason or last day. It holds from the next transaction."""
    context.require(Clearance.ANALYST)
    return save_entries(context, [ListEntry(name, entity, reason, until, case) for entity in entities])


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


def kinds_in_use(context: Context) -> list[str]:
    """The kinds of entity that the live models' data has, so that an entry of that kind can match."""
    context.require(Clearance.ANALYST)
    schemas = (scorer.bundle.schema for scorer in serving_scorers(context))
    return list(dict.fromkeys(str(column.kind) for schema in schemas for column in entity_columns(schema)))


def _check(context: Context, entries: Sequence[ListEntry]) -> None:
    if not entries:
        raise InputError("There is nothing to add. Give an account, a device or another entity.")
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"At most {MAX_ENTRIES:,} entries can be added at once. Split the file.")
    if any(entry.list_name is ListName.ALLOW for entry in entries):
        context.require(Clearance.SCIENTIST)
    today = date.today()
    for reason, until in {(entry.reason, entry.until) for entry in entries}:
        if written(reason, "reason") != reason or len(reason) > MAX_REASON_LENGTH:
            raise InputError(f"A reason is plain text of at most {MAX_REASON_LENGTH} characters. Shorten it.")
        if until and until < today:
            raise InputError(f"The last day, {until}, has passed. Choose a later one.")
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
