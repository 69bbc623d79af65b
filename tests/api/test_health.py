"""/health fails when scoring would, and changes nothing."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from trustguard.api import health
from trustguard.errors import Unavailable
from trustguard.ledger import index
from trustguard.services.scoring.serving import Serving
from trustguard.sqlite import sqlite3
from trustguard.workspace.contents import DATABASE
from trustguard.workspace.database import metadata


def statuses(api, body=None):
    """Health is asked first, so that it cannot learn from the call."""
    asked = api.client.get("/health").status_code
    return asked, api.client.post("/v1/score", json=body or api.bodies()[0]).status_code


def test_health_keeps_nothing_of_its_payment(database, api):
    def records():
        return {table.name: api.context.workspace.rows(table.select()) for table in metadata.sorted_tables}

    before = records()
    assert api.client.get("/health").json() == {"status": "ok"}
    assert records() == before


@pytest.mark.parametrize("left", [None, b"PAR1 and nothing more"])
def test_health_fails_while_history_cannot_be_read(api, home, monkeypatch, left):
    monkeypatch.setattr(index, "MAX_ROWS", 0)  # As for a history too large to hold in memory.
    api.client.app.state.serving._indexes.clear()
    sound = {path: path.read_bytes() for path in home.glob("ledger/*")}
    for path in sound:
        path.write_bytes(left) if left else path.unlink()
    assert statuses(api) == (503, 503)
    for path, content in sound.items():
        path.write_bytes(content)
    assert statuses(api) == (200, 200)


def test_a_server_does_not_start_without_its_history(api, home):
    for path in home.glob("ledger/*"):
        path.unlink()
    with pytest.raises(Unavailable, match="transaction history"):
        Serving(api.context.workspace).keep_up()


@pytest.mark.parametrize("table", ["api_tokens", "api_answers", "ledger_buffer", "rules"])
def test_health_fails_when_a_table_that_scoring_uses_is_overwritten(api, home, table):
    roots = api.context.workspace.rows(
        sa.text(f"SELECT rootpage FROM sqlite_master WHERE tbl_name = '{table}'")
    )
    api.context.workspace.engine.dispose()
    with (home / DATABASE).open("rb+") as file:
        for row in roots:
            file.seek((row["rootpage"] - 1) * 4096)
            file.write(b"\xff" * 4096)
    assert statuses(api) == (503, 503)


def test_health_fails_for_as_long_as_the_calls_that_failed_would(api):
    """Only a payment that raises an alert needs this table."""
    workspace, bodies = api.context.workspace, api.bodies()
    with workspace.writing() as connection:
        connection.exec_driver_sql("ALTER TABLE alert_evidence RENAME TO elsewhere")
    assert api.client.post("/v1/score/batch", json={"transactions": bodies}).status_code == 503
    assert [api.client.get("/health").status_code for _ in range(2)] == [503, 503]
    with workspace.writing() as connection:
        connection.exec_driver_sql("ALTER TABLE elsewhere RENAME TO alert_evidence")
    assert api.client.get("/health").status_code == 200
    assert api.added() == 0


def test_health_does_not_wait_for_a_locked_database(api, home, monkeypatch):
    with closing(sqlite3.connect(home / DATABASE)) as another, monkeypatch.context() as patch:
        patch.setattr(health, "PATIENCE_SECONDS", 0.2)
        another.execute("BEGIN IMMEDIATE")
        assert api.client.get("/health").status_code == 503
    assert statuses(api) == (200, 200)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_an_outage_of_postgresql_is_answered_with_503_until_it_ends(database, api, new_postgresql):
    import psycopg

    name = api.context.workspace.engine.url.database
    with psycopg.connect(new_postgresql(), autocommit=True) as server:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        assert statuses(api) == (503, 503)
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert statuses(api) == (200, 200)
