"""Keeping a workspace's database in PostgreSQL. Its files stay in the folder.

A folder and a database are paired once and then open only together: with any other database, the folder's
files would look like leftovers that no row points to.
"""

from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.workspace.database import BUSY_SECONDS, metadata, migrate, new_engine, new_id, open_database

PAIRING = "database-in-postgresql"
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


def open_postgresql(address: str, file: Path) -> sa.Engine:
    """An engine on the database at `address`. An empty one takes over the records of the SQLite `file`."""
    engine = _engine(address)
    try:
        with FileLock(file.with_name("pairing.lock")):
            migrate(engine)
            _pair(engine, file)
    except sa.exc.DatabaseError as error:
        raise InputError(
            f"PostgreSQL cannot be used ({error.orig}). Set {SETTING} to an empty database."
        ) from None
    return engine


def require_unpaired(file: Path) -> None:
    if file.with_name(PAIRING).exists() and not file.exists():
        raise InputError(f"The workspace in {file.parent} keeps its database in PostgreSQL. Set {SETTING}.")


def copy_records(source: sa.Connection, target: sa.Connection) -> None:
    """Every row of one migrated database into an empty one, of either kind."""
    tables = sa.MetaData()
    tables.reflect(target, only=lambda name, _: name not in ("alembic_version", table.name))
    for kept in tables.sorted_tables:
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


def _pair(engine: sa.Engine, file: Path) -> None:
    """Each step can be repeated, so a move that is interrupted is finished by the next start."""
    marker = file.with_name(PAIRING)
    ours = marker.read_text() if marker.exists() else None
    with engine.execution_options(writes=True).begin() as connection:
        theirs = connection.scalar(table.select())
        if theirs is None and (ours is None or file.exists()):
            ours = theirs = new_id()
            _take_over(file, connection)
            connection.execute(table.insert().values(id=ours))
            with replacing(marker) as scratch:
                scratch.write_text(ours)
    if ours != theirs:
        remedy = "its own database" if ours else "an empty database, or TRUSTGUARD_HOME to this one's folder"
        raise InputError(
            f"That database does not belong to the workspace in {file.parent}. Set {SETTING} to {remedy}."
        )
    if file.exists():
        file.replace(file.with_name(f"{file.name}.moved"))


def _take_over(file: Path, target: sa.Connection) -> None:
    if not file.exists():
        return
    engine = open_database(file)
    with engine.connect() as source:
        copy_records(source, target)
    engine.dispose()
    # SQLite deletes its log when the last connection closes.
    if file.with_name(f"{file.name}-wal").exists():
        raise InputError("The database cannot move while it is in use. Stop TrustGuard and its jobs first.")
