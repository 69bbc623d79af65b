import logging
import traceback
from contextlib import closing

import pytest
import sqlalchemy as sa

from trustguard.errors import Unavailable
from trustguard.sqlite import sqlite3
from trustguard.workspace import audit
from trustguard.workspace import database as databases
from trustguard.workspace.contents import DATABASE
from trustguard.workspace.database import now
from trustguard.workspace.folder import own_workspace

CARD = "4111111111111111"
ENTRY = {"number": 1, "actor": CARD, "action": "noted", "subject": "", "details": "{}", "hash": ""}


def add_entry(connection, **changes):
    connection.execute(audit.table.insert(), ENTRY | {"at": now()} | changes)


def repeat_a_key(connection):
    connection.exec_driver_sql("CREATE TABLE cards (number TEXT PRIMARY KEY)")
    connection.execute(sa.text("INSERT INTO cards VALUES (:card)"), [{"card": CARD}] * 2)


def leave_a_value_out(connection):
    add_entry(connection, subject=None)


def give_text_for_a_number(connection):
    connection.execute(sa.text("UPDATE audit SET number = :card"), {"card": f"card {CARD}"})


def give_what_python_cannot_convert(connection):
    connection.execute(sa.select(sa.bindparam("flag", CARD, sa.Boolean)))


@pytest.mark.parametrize(
    "mistake", [repeat_a_key, leave_a_value_out, give_text_for_a_number, give_what_python_cannot_convert]
)
def test_a_failed_statement_keeps_its_values_out_of_errors_and_logs(database, mistake, caplog):
    caplog.set_level(logging.INFO, "sqlalchemy.engine")
    with pytest.raises(sa.exc.StatementError) as failure, own_workspace().writing() as connection:
        add_entry(connection, number=7)
        mistake(connection)
    error = failure.value
    assert "INSERT INTO audit" in caplog.text
    assert CARD not in "".join(
        [*traceback.format_exception(error), repr(error), repr(error.orig), caplog.text]
    )


def test_a_locked_database_is_unavailable_until_it_is_free(home, monkeypatch):
    monkeypatch.setattr(databases, "BUSY_SECONDS", 0.05)
    workspace = own_workspace()
    with closing(sqlite3.connect(home / DATABASE)) as another:
        another.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unavailable, match="busy"), workspace.writing():
            pass
    with workspace.writing() as connection:
        add_entry(connection)
    assert len(audit.latest(workspace)) == 1


def test_overwritten_pages_make_the_database_unavailable(home):
    workspace = own_workspace()
    workspace.engine.dispose()
    whole = (home / DATABASE).read_bytes()
    (home / DATABASE).write_bytes(whole[:4096].ljust(len(whole), b"\xff"))
    with pytest.raises(Unavailable, match="damaged"):
        audit.latest(workspace)


def test_postgresql_is_unavailable_while_it_is_down_and_no_longer(new_postgresql, monkeypatch):
    import psycopg

    monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", new_postgresql())
    workspace = own_workspace()
    name = workspace.engine.url.database
    with psycopg.connect(new_postgresql(), autocommit=True) as server:
        with pytest.raises(Unavailable, match="PostgreSQL"), workspace.writing() as connection:
            add_entry(connection)
            server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            server.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
            )
        with pytest.raises(Unavailable, match="PostgreSQL"):
            audit.latest(workspace)
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert audit.latest(workspace) == []
