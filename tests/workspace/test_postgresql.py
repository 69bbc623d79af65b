from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import trustguard.services.scoring.serving  # noqa: F401  Declares the desk's and the API's tables.
from trustguard.errors import InputError
from trustguard.services.context import Clearance, owner_context
from trustguard.sqlite import sqlite3
from trustguard.workspace import audit, registry
from trustguard.workspace.contents import DATABASE
from trustguard.workspace.database import metadata
from trustguard.workspace.folder import (
    close_workspaces,
    demo_workspace,
    open_workspace,
    own_workspace,
)


@pytest.fixture
def restart(monkeypatch, home):
    def start(address):
        monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", address)
        close_workspaces(home)
        return owner_context()

    return start


def keep_model(context, name):
    model = registry.write(context.workspace, name, b"bundle", product="bank", details={"ap": 0.5})
    with context.changing(Clearance.ADMIN, "model kept", name) as connection:
        return registry.add(connection, model)


def test_a_workspace_moves_in_with_its_records_once_nothing_else_uses_it(restart, new_postgresql, home):
    before, address = owner_context(), new_postgresql()
    first = keep_model(before, "first")
    with closing(sqlite3.connect(home / DATABASE)) as another, pytest.raises(InputError, match="in use"):
        another.execute("SELECT * FROM models")
        restart(address)

    after = restart(address)
    second = keep_model(after, "second")
    assert after.workspace.engine.dialect.name == "postgresql" and not (home / DATABASE).exists()
    assert (registry.listed(after.workspace), second.number) == ([second, first], 2)
    assert len(audit.latest(after.workspace)) == 2 and audit.first_break(after.workspace) is None
    with after.workspace.reading() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), metadata)
    # Tables whose modules this test never imported are not declared.
    assert [change for change in differences if not change[0].startswith("remove_")] == []


def test_a_folder_and_its_database_open_only_together(restart, new_postgresql, tmp_path, monkeypatch):
    address = new_postgresql()
    model = keep_model(restart(address), "kept")
    for other, message in [("", "keeps its database in PostgreSQL"), (new_postgresql(), "its own database")]:
        with pytest.raises(InputError, match=message):
            restart(other)
    assert registry.listed(restart(address).workspace) == [model]
    monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "another"))
    with pytest.raises(InputError, match="an empty database"):
        restart(address)


def test_the_demo_and_sandboxes_stay_out_of_it(restart, new_postgresql, home):
    restart(new_postgresql())
    workspaces = own_workspace(), demo_workspace(), open_workspace(home / "sandboxes" / "one", demo=False)
    assert [workspace.engine.dialect.name for workspace in workspaces] == ["postgresql", "sqlite", "sqlite"]


def test_a_password_with_a_bare_at_sign_is_refused_before_it_is_used(restart, tmp_path):
    with pytest.raises(InputError, match="%40") as refusal:
        restart(f"postgresql://u:p@secret@/db?host={tmp_path}")
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "address", ["secret", "mysql://u:secret@/db", "postgresql://u:secret@/db?host={empty}"]
)
def test_an_unusable_address_is_named_without_its_password(restart, tmp_path, address):
    with pytest.raises(InputError, match="TRUSTGUARD_DATABASE_URL") as refusal:
        restart(address.format(empty=tmp_path))
    assert "secret" not in str(refusal.value)
