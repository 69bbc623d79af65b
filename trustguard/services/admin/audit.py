"""Searching, exporting and verifying the audit log."""

import re
from dataclasses import dataclass

import polars as pl

from trustguard.errors import InputError
from trustguard.services.context import Clearance, Context
from trustguard.workspace import audit
from trustguard.workspace.audit import LogEntry, LogSearch

_COLUMNS = {"number": pl.Int64} | dict.fromkeys(
    ("at", "actor", "action", "subject", "details", "hash"), pl.String
)


@dataclass(frozen=True)
class Verification:
    head: str
    fault: str | None


def search_log(
    context: Context, search: LogSearch, *, page: int = 1, size: int = 50
) -> tuple[list[LogEntry], int]:
    """A page of entries, newest first, and how many match."""
    context.require(Clearance.ADMIN)
    return audit.found(context.workspace, search, (page - 1) * size, size), audit.count(
        context.workspace, search
    )


def log_table(context: Context, search: LogSearch | None = None) -> pl.DataFrame:
    """Oldest first, with every value as it was hashed."""
    context.require(Clearance.ADMIN)
    entries = reversed(audit.found(context.workspace, search or LogSearch()))
    rows = [(e.number, e.at.isoformat(), e.actor, e.action, e.subject, e.details, e.hash) for e in entries]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def head_of(table: pl.DataFrame) -> str:
    """The last entry's number and hash. Kept elsewhere, it shows whether the log's end was cut off."""
    if not {"number", "hash"} <= set(table.columns):
        raise InputError("That file is not an export of the audit log. Give one, or its head.")
    return f"{table['number'][-1]}:{table['hash'][-1]}" if table.height else ""


def verify_log(context: Context, head: str = "") -> Verification:
    context.require(Clearance.ADMIN)
    workspace, given = context.workspace, re.fullmatch(r"(\d{1,9}):([0-9a-f]{64})", head.strip().lower())
    if head.strip() and not given:
        raise InputError(
            "A head is an entry's number, a colon and its 64-digit hash. Copy it from an export."
        )
    last = next(iter(audit.latest(workspace, 1)), None)
    fault = None
    if broken := audit.first_break(workspace):
        fault = f"Entry {broken} was edited or removed."
    elif given and (known := audit.hash_of(workspace, int(given[1]))) != given[2]:
        fault = (
            f"Entry {given[1]} differs from the exported head: the log was rewritten, or its end replaced."
            if known
            else f"The log was cut off: it ends at entry {last.number if last else 0}, not {given[1]}."
        )
    return Verification(f"{last.number}:{last.hash}" if last else "", fault)
