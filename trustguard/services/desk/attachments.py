"""Attaching files to a case, handing them out and removing them."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO

from trustguard.desk import attachments, cases, casework
from trustguard.desk.attachments import MAX_PER_CASE, Attachment, checked_name
from trustguard.desk.casework import written
from trustguard.desk.tables import attachments as table
from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import check_room, size_of
from trustguard.services.desk.cases import case_session
from trustguard.workspace.database import insertion, new_id, now


def attachments_of(context: Context, number: int) -> list[Attachment]:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return attachments.kept(connection, table.c.case_number == number)


def attach(context: Context, number: int, files: Sequence[tuple[str, IO[bytes]]]) -> list[Attachment]:
    """All or none. Returns the new ones: a file that the case has already, under any name, is not added."""
    context.require(Clearance.ANALYST)
    too_many = InputError(f"A case holds up to {MAX_PER_CASE} attachments. Put some in one zip file.")
    if len(files) > MAX_PER_CASE:
        raise too_many
    names = [checked_name(name, size_of(stream)) for name, stream in files]
    workspace, given = context.workspace, list[Attachment]()
    with ExitStack() as unless_added:
        for name, (_, stream) in zip(names, files, strict=True):
            check_room(context.actor, size_of(stream))
            content = stream.read()
            digest = hashlib.sha256(content).hexdigest()
            given.append(Attachment(new_id(), number, name, len(content), digest, context.actor.name, now()))
            with replacing(given[-1].path(workspace)) as scratch:
                scratch.write_bytes(content)
            unless_added.callback(given[-1].path(workspace).unlink, missing_ok=True)
        with case_session(context) as session:
            connection, title = session.connection, cases.get(session.connection, number).title
            casework.hold(session, number)
            held = {each.sha256: each for each in attachments.kept(connection, table.c.case_number == number)}
            new = [each for each in given if held.setdefault(each.sha256, each) is each]
            if len(held) > MAX_PER_CASE:
                raise too_many
            for each in new:
                connection.execute(insertion(table, each))
                casework.note(session, number, "attached a file", each.name)
                context.record(connection, "file attached", title, name=each.name, sha256=each.sha256)
        unless_added.pop_all()
    for repeated in set(given) - set(new):
        repeated.path(workspace).unlink()
    return new


def read_attachment(context: Context, attachment: Attachment) -> bytes:
    """Checked against its hash, and recorded in the audit log."""
    context.require(Clearance.ANALYST)
    held = _still_there(context, attachment)
    content = held.read(context.workspace)
    with context.changing(
        Clearance.ANALYST, "attachment downloaded", f"Case {held.case_number}", name=held.name
    ):
        return content


def remove_attachment(context: Context, attachment: Attachment, reason: str) -> None:
    """The file is deleted. Its name and hash stay on record. Only an admin removes someone else's."""
    context.require(Clearance.ANALYST)
    held, why = _still_there(context, attachment), written(reason, "reason")
    if held.added_by != context.actor.name:
        context.require(Clearance.ADMIN)
    with case_session(context) as session:
        present = table.update().where(table.c.id == held.id, table.c.removed_at.is_(None))
        if session.connection.execute(
            present.values(removed_by=session.actor, removed_at=session.at)
        ).rowcount:
            casework.note(session, held.case_number, "removed a file", f"{held.name}: {why}")
            details = {"name": held.name, "sha256": held.sha256, "reason": why}
            context.record(session.connection, "attachment removed", f"Case {held.case_number}", **details)
    held.path(context.workspace).unlink(missing_ok=True)


def _still_there(context: Context, attachment: Attachment) -> Attachment:
    with context.workspace.reading() as connection:
        found = attachments.kept(connection, table.c.id == attachment.id)
    if not found:
        raise InputError(f"'{attachment.name}' has been removed from the case.")
    return found[0]
