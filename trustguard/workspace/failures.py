"""What a failed statement may say, on either database.

An outage becomes `Unavailable`, with a remedy. No error keeps the values of its statement, since they are
customers' data and an error's text ends up in logs.
"""

import sqlalchemy as sa

from trustguard.errors import Unavailable

_RESTORE = "Stop TrustGuard, and restore a backup into a new folder."
_DAMAGED = f"The workspace's database is damaged ({{}}). {_RESTORE}"
_EMPTIED = f"The workspace's database has lost its tables ({{}}). {_RESTORE}"
_BUSY = "The workspace's database is busy ({}). Try again, or close the program that holds it."
_UNWRITABLE = "The workspace's database cannot be used ({}). Check its free space and permissions."
_DOWN = "PostgreSQL cannot be used ({}). Try again once it runs, or correct TRUSTGUARD_DATABASE_URL."

# By the start of SQLite's error name, or of PostgreSQL's SQLSTATE.
_OUTAGES = {
    ("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX001", "XX002"): _DAMAGED,
    ("no such table", "42P01"): _EMPTIED,
    ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL", "40", "55P03"): _BUSY,
    ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM"): _UNWRITABLE,
    ("25006", "42501", "53", "58"): _UNWRITABLE,
    ("08", "28", "3D", "57"): _DOWN,
}


def explain_failure(context: sa.engine.ExceptionContext) -> None:
    """An engine's `handle_error` listener. `hide_parameters` alone leaves the values that a driver quotes."""
    wrapper, error = context.sqlalchemy_exception, context.original_exception
    if wrapper is None or context.is_pre_ping:  # After a failed ping, the pool connects again.
        return
    code, cause = _on_sqlite(wrapper) if context.dialect.name == "sqlite" else _on_postgresql(wrapper)
    # A traceback prints both the driver's error and SQLAlchemy's.
    error.args, wrapper.args = (cause,), (f"({type(error).__name__}) {cause}",)
    if outage := _outage(code):
        raise Unavailable(outage.format(cause))


def _outage(code: str) -> str | None:
    return next((message for codes, message in _OUTAGES.items() if code.startswith(codes)), None)


def _on_sqlite(wrapper: sa.exc.StatementError) -> tuple[str, str]:
    """SQLite's own messages name only tables and columns. Python's driver may quote a value."""
    code, cause = getattr(wrapper.orig, "sqlite_errorname", None), str(wrapper.orig)
    if code:
        return cause if code == "SQLITE_ERROR" else code, cause
    if cause.startswith("Could not decode"):
        return "SQLITE_CORRUPT", "a stored text is not UTF-8"
    return "", "a value was refused"


def _on_postgresql(wrapper: sa.exc.StatementError) -> tuple[str, str]:
    """Even the first line of a message may quote a value, unless it is about an outage."""
    state = getattr(wrapper.orig, "sqlstate", None)
    if not state and isinstance(wrapper, sa.exc.OperationalError):
        state = "08"  # No server answered.
    if not state:
        return "", "a value was refused"
    if _outage(state):
        return state, str(wrapper.orig).partition("\n")[0]
    found = getattr(wrapper.orig, "diag")  # noqa: B009  Psycopg is imported only where it is used.
    names = (found.table_name, found.column_name, found.constraint_name)
    return state, " ".join([f"SQLSTATE {state}", *filter(None, names)])
