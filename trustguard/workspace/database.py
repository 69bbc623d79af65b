"""The workspace's database: connecting, migrating, and the column types that its tables share."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from pydantic_core import to_json

from trustguard.errors import InputError
from trustguard.sqlite import sqlite3
from trustguard.workspace.contents import has_content, no_database
from trustguard.workspace.failures import explain_failure

MIGRATIONS = Path(__file__).with_name("migrations")
BUSY_SECONDS = 60
_MAX_PARAMETERS, _MAX_LOOKED_UP = 1_000, 20_000

metadata = sa.MetaData()


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so none is stored on any database."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return uuid.uuid4().hex


def json_text(value: object) -> str:
    """JSON that every database accepts: dataclasses and dates are spelt out, and NaN is null."""
    return to_json(value, inf_nan_mode="null").decode()


def insertion(table: sa.Table, record: object) -> sa.Insert:
    """The statement that stores a record whose attributes are named as the table's columns."""
    return table.insert().values({column.name: getattr(record, column.name) for column in table.columns})


def rows_where_in(
    connection: sa.Connection, query: sa.Select, column: sa.Column, values: Collection[Any]
) -> list[sa.Row]:
    """The rows of `query` whose `column`, which it selects first, is among any number of values."""
    if len(values) > _MAX_LOOKED_UP:
        rows = connection.execute(query).all()
        wanted = set(values)
        return [row for row in rows if row[0] in wanted]
    chosen, listed = query.where(column.in_(sa.bindparam("values"))), list(values)
    parts = (listed[start : start + _MAX_PARAMETERS] for start in range(0, len(listed), _MAX_PARAMETERS))
    return [row for part in parts for row in connection.execute(chosen, {"values": part})]


def new_engine(url: sa.URL, **options: Any) -> sa.Engine:
    """An engine that raises `Unavailable` in an outage, and whose errors never hold a statement's values."""
    engine = sa.create_engine(
        url, json_serializer=json_text, max_overflow=-1, hide_parameters=True, **options
    )
    sa.event.listen(engine, "handle_error", explain_failure)
    return engine


def open_database(path: Path, *, create: bool = True) -> sa.Engine:
    """An engine on the SQLite file at `path`, migrated as needed. Only `create` starts an empty one."""

    def require_file(*_event: object) -> None:
        # SQLite would start an empty file in its place, or go on writing to the deleted one.
        if not has_content(path):
            raise no_database(path.parent)

    engine = new_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
    )
    sa.event.listen(engine, "do_connect", require_file)
    sa.event.listen(engine, "connect", _configure)
    sa.event.listen(engine, "begin", require_file)
    sa.event.listen(engine, "begin", _begin)
    if not create:
        require_file()
    with ExitStack() as on_failure, FileLock(path.with_suffix(".lock")):
        on_failure.callback(engine.dispose)
        if create and not has_content(path):
            with closing(sqlite3.connect(path)) as first:
                _configure(first, None)
        with engine.connect() as connection:
            revision = _revision(connection)
        if revision is None and not create:
            raise no_database(path.parent)
        if revision != latest_revision():
            with engine.execution_options(writes=True).begin() as connection:
                migrate(connection, path.parent)
        on_failure.pop_all()
    return engine


@contextmanager
def disposing(engine: sa.Engine) -> Iterator[sa.Engine]:
    """Close every connection when the block ends. Only then is a SQLite file complete without its log."""
    try:
        yield engine
    finally:
        engine.dispose()


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: sa.Connection) -> None:
    # SQLite makes a writer wait its turn only if it asks for the lock before it reads.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


_salvage = ContextVar("salvage", default=False)


@contextmanager
def salvaging() -> Iterator[None]:
    """A migration that lacks a file stops, so that the file can be put back. In this block it goes on."""
    token = _salvage.set(True)
    try:
        yield
    finally:
        _salvage.reset(token)


def migrate(connection: sa.Connection, folder: Path) -> None:
    """Inside the caller's transaction, so a migration that is interrupted leaves nothing behind."""
    current = _revision(connection)
    if current == latest_revision():
        return
    if current and current not in _revisions():
        raise InputError("This workspace was written by a newer TrustGuard. Upgrade to open it.")

    from alembic import command, config

    setup = config.Config(attributes={"connection": connection, "folder": folder, "salvage": _salvage.get()})
    setup.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(setup, "head")


def latest_revision() -> str:
    return max(_revisions())


def _revisions() -> list[str]:
    # A migration's file name starts with its revision, so an up-to-date workspace never imports Alembic.
    return [script.name.partition("_")[0] for script in MIGRATIONS.glob("versions/[0-9]*.py")]


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
