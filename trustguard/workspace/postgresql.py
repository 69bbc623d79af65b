"""Keeping a workspace's database in PostgreSQL. Its files stay in the folder.

A folder and a database are paired once and then open only together: with any other database, the folder's
files would look like leftovers that no row points to.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from trustguard.errors import InputError, Unavailable
from trustguard.files import replacing
from trustguard.workspace.contents import DATABASE, has_content, no_database
from trustguard.workspace.database import (
    BUSY_SECONDS,
    disposing,
    metadata,
    migrate,
    new_engine,
    new_id,
    open_database,
)

PAIRING = "database-in-postgresql"
"""The file that holds the id which a folder shares with its database."""
_PENDING = f".{PAIRING}"
"""The same, until the database is known to have committed it."""
SETTING = "TRUSTGUARD_DATABASE_URL"
CONNECT_SECONDS = 5
ROWS_AT_ONCE = 5_000
# Writers take turns, as on SQLite, and each must see what the one before it committed.
_WAIT_FOR_TURN = (
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
    f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'; "
    "SELECT pg_advisory_xact_lock(hashtext('trustguard'), hashtext(current_schema()))"
)

table = sa.Table("workspace_folder", metadata, sa.Column("id", sa.String(32), primary_key=True))


def open_postgresql(address: str, folder: Path, *, new: bool) -> sa.Engine:
    """An engine on the folder's database. An empty one takes over the records of the folder's SQLite file.

    It stays empty only if the folder is `new`. Each step can be repeated, so the next start finishes a move
    that was interrupted.
    """
    engine, file, pending = _engine(address), folder / DATABASE, folder / _PENDING
    with FileLock(folder / "pairing.lock"):
        with _changing(engine) as connection:
            theirs = _paired_id(connection) or _pair(connection, folder, new=new)
            if theirs not in (_text(folder / PAIRING), _text(pending)):
                raise _mismatch(folder)
            migrate(connection, folder)
        if _text(pending) == theirs:
            pending.replace(folder / PAIRING)
        if has_content(file):
            file.replace(folder / f"{DATABASE}.moved")
    return engine


def is_paired(folder: Path) -> bool:
    return (folder / _PENDING).exists() or (folder / PAIRING).exists()


def require_unpaired(folder: Path) -> None:
    if (folder / PAIRING).exists() and not has_content(folder / DATABASE):
        raise Unavailable(f"The workspace in {folder} keeps its database in PostgreSQL. Set {SETTING}.")


@contextmanager
def restoring(address: str, source: sa.Engine, folder: Path) -> Iterator[None]:
    """Copy `source` into an empty database and pair it with `folder`. It commits as the block ends.

    A database that is already paired with the folder holds a restore that was killed, and is replaced.
    """
    with disposing(_engine(address)) as engine, _changing(engine) as connection, source.connect() as records:
        theirs = _paired_id(connection)
        if theirs not in (None, _text(folder / PAIRING)):
            raise InputError(f"That database holds a workspace already. Set {SETTING} to an empty one.")
        migrate(connection, folder)
        if theirs:
            for filled in reversed(record_tables(records)):
                connection.execute(filled.delete())
        else:
            _mark(connection, folder / PAIRING)
        copy_records(records, connection)
        yield


def record_tables(connection: sa.Connection) -> list[sa.Table]:
    """The tables that hold a workspace's records, each after those that it refers to."""
    tables = sa.MetaData()
    tables.reflect(connection, only=lambda name, _: name not in ("alembic_version", table.name))
    return tables.sorted_tables


def copy_records(source: sa.Connection, target: sa.Connection) -> None:
    """Every row of one migrated database into an empty one, of either kind."""
    sqlite = source if source.dialect.name == "sqlite" else target
    ours = {kept.name for kept in record_tables(sqlite)}  # PostgreSQL may hold other programs' tables too.
    for kept in (kept for kept in record_tables(target) if kept.name in ours):
        for rows in source.execute(kept.select().execution_options(yield_per=ROWS_AT_ONCE)).partitions():
            target.execute(kept.insert(), [row._asdict() for row in rows])
        if target.dialect.name == "postgresql" and (counter := kept.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(kept.name, counter.name)
            target.execute(sa.select(sa.func.setval(sequence, sa.func.max(counter))))


def _engine(address: str) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(f"{SETTING} is no PostgreSQL address. Write postgresql://user:password@host/name.")
    # The rest of such a password would be taken for the host's name, looked up, and shown.
    if address.partition("://")[2].partition(":")[2].count("@") > 1:
        raise InputError(f"{SETTING} has more than one @. Write one in a password as %40.")
    engine = new_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": url.query.get("connect_timeout", CONNECT_SECONDS)},
        isolation_level="REPEATABLE READ",
        pool_pre_ping=True,
    )
    sa.event.listen(engine, "begin", _begin)
    return engine


def _begin(connection: sa.Connection) -> None:
    if connection.get_execution_options().get("writes"):
        connection.exec_driver_sql(_WAIT_FOR_TURN)


@contextmanager
def _changing(engine: sa.Engine) -> Iterator[sa.Connection]:
    try:
        with engine.execution_options(writes=True).begin() as connection:
            yield connection
    except sa.exc.DatabaseError as error:
        raise InputError(
            f"PostgreSQL refused the workspace's records ({error.orig}), and is as it was. "
            f"Set {SETTING} to an empty UTF-8 database, or unset it to use SQLite."
        ) from error


def _paired_id(connection: sa.Connection) -> str | None:
    return connection.scalar(table.select()) if sa.inspect(connection).has_table(table.name) else None


def _pair(connection: sa.Connection, folder: Path, *, new: bool) -> str:
    moving = has_content(folder / DATABASE)
    if not (moving or new):
        raise _mismatch(folder) if (folder / PAIRING).exists() else no_database(folder)
    migrate(connection, folder)
    if moving:
        with disposing(open_database(folder / DATABASE, create=new)) as engine, engine.connect() as source:
            copy_records(source, connection)
        # SQLite deletes its log when the last connection closes.
        if (folder / f"{DATABASE}-wal").exists():
            raise InputError(
                "The database cannot move while it is in use. Stop TrustGuard and its jobs first."
            )
    return _mark(connection, folder / _PENDING)


def _mark(connection: sa.Connection, marker: Path) -> str:
    shared = new_id()
    connection.execute(table.insert().values(id=shared))
    with replacing(marker) as scratch:
        scratch.write_text(shared)
    return shared


def _text(marker: Path) -> str | None:
    return marker.read_text() if marker.exists() else None


def _mismatch(folder: Path) -> Unavailable:
    remedy = "an empty database, or TRUSTGUARD_HOME to this one's folder"
    if (folder / PAIRING).exists():
        remedy = "its own database. If that was emptied, restore a backup into a new folder"
    return Unavailable(
        f"That database does not belong to the workspace in {folder}. Set {SETTING} to {remedy}."
    )
