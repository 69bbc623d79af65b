"""The workspace's database: connecting, migrating, and the column types that its tables share."""

import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from pydantic_core import to_json

from trustguard.errors import InputError
from trustguard.sqlite import sqlite3
from trustguard.workspace.failures import explain_failure

MIGRATIONS = Path(__file__).with_name("migrations")
BUSY_SECONDS = 60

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


def new_engine(url: sa.URL, **options: Any) -> sa.Engine:
    """An engine that raises `Unavailable` in an outage, and whose errors never hold a statement's values."""
    engine = sa.create_engine(
        url, json_serializer=json_text, max_overflow=-1, hide_parameters=True, **options
    )
    sa.event.listen(engine, "handle_error", explain_failure)
    return engine


def open_database(path: Path) -> sa.Engine:
    """An engine on the SQLite file at `path`, created or migrated as needed."""
    engine = new_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
    )
    sa.event.listen(engine, "connect", _configure)
    sa.event.listen(engine, "begin", _begin)
    with FileLock(path.with_suffix(".lock")):
        migrate(engine)
    return engine


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: sa.Connection) -> None:
    # SQLite makes a writer wait its turn only if it asks for the lock before it reads.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def migrate(engine: sa.Engine) -> None:
    # A migration's file name starts with its revision, so an up-to-date workspace never imports Alembic.
    known = sorted(script.name.partition("_")[0] for script in MIGRATIONS.glob("versions/[0-9]*.py"))
    with engine.execution_options(writes=True).begin() as connection:
        current = _revision(connection)
        if current == known[-1]:
            return
        if current and current not in known:
            raise InputError("This workspace was written by a newer TrustGuard. Upgrade to open it.")

        from alembic import command, config

        setup = config.Config(attributes={"connection": connection})
        setup.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(setup, "head")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
