import importlib
import pkgutil
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.dialects import postgresql

import trustguard.desk.tables
import trustguard.workspace
from trustguard.errors import InputError
from trustguard.services.context import Actor, Clearance, Context, NotAllowed, owner_context
from trustguard.workspace import audit
from trustguard.workspace.contents import DATABASE
from trustguard.workspace.database import metadata, open_database
from trustguard.workspace.folder import demo_workspace, own_workspace

for module in pkgutil.iter_modules(trustguard.workspace.__path__, "trustguard.workspace."):
    importlib.import_module(module.name)

NOTE_TEN_CHANGES = """
from trustguard.services.context import Clearance, owner_context
for number in range(10):
    with owner_context().changing(Clearance.ADMIN, "noted", str(number)):
        pass
"""


def note(context, *subjects):
    for subject in subjects:
        with context.changing(Clearance.SCIENTIST, "noted", subject, size=1.5):
            pass


def test_migrations_build_exactly_the_declared_tables():
    with own_workspace().reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_every_table_can_be_written_for_postgresql():
    for table in metadata.sorted_tables:
        assert "PRIMARY KEY" in str(sa.schema.CreateTable(table).compile(dialect=postgresql.dialect()))


def test_processes_that_create_and_change_one_workspace_at_once_lose_nothing(database):
    writers = [subprocess.Popen([sys.executable, "-c", NOTE_TEN_CHANGES]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(audit.latest(own_workspace(), 100)) == 30
    assert audit.first_break(own_workspace()) is None


def test_the_demo_shares_no_record_with_the_own_workspace():
    note(owner_context(), "real")
    assert audit.latest(demo_workspace()) == []


def test_a_workspace_from_a_newer_version_is_refused(home):
    with own_workspace().writing() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer TrustGuard"):
        open_database(home / DATABASE)


def test_a_damaged_database_is_named_and_left_alone(home):
    home.mkdir()
    (home / DATABASE).write_text("not a database " * 100)
    with pytest.raises(InputError, match="damaged"):
        own_workspace()
    assert (home / DATABASE).read_text().startswith("not a database")


@pytest.mark.parametrize(
    ("tampering", "broken"),
    [
        ("UPDATE audit SET actor = 'someone' WHERE number = 2", 2),
        ("UPDATE audit SET details = '{}' WHERE number = 3", 3),
        ("UPDATE audit SET at = '2020-01-01 00:00:00.000000' WHERE number = 1", 1),
        ("DELETE FROM audit WHERE number = 2", 2),
        ("DELETE FROM audit WHERE number = 1", 1),
    ],
)
def test_the_chain_shows_tampering(tampering, broken):
    context = owner_context()
    note(context, "a", "b", "c")
    assert audit.first_break(context.workspace) is None
    with context.workspace.writing() as connection:
        connection.execute(sa.text(tampering))
    assert audit.first_break(context.workspace) == broken


def test_a_change_that_fails_leaves_neither_itself_nor_an_entry():
    context = owner_context()
    with pytest.raises(ZeroDivisionError), context.changing(Clearance.ADMIN, "noted", "a") as connection:
        context.record(connection, "half", "done")
        raise ZeroDivisionError
    assert audit.latest(context.workspace) == []


def test_a_change_needs_its_role():
    with pytest.raises(NotAllowed, match="scientist"):
        note(Context(Actor("a", Clearance.ANALYST), own_workspace()), "refused")
    note(Context(Actor("s", Clearance.SCIENTIST), own_workspace()), "allowed")
    assert [(entry.actor, entry.subject) for entry in audit.latest(own_workspace())] == [("s", "allowed")]
