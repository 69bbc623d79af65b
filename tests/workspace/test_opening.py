"""Which folders become a workspace, and what a command that only reads leaves behind."""

import os
import subprocess
import sys

import pytest
import sqlalchemy as sa

from tests.workspace.states import contents
from trustguard.errors import Unavailable
from trustguard.ledger import store
from trustguard.services.admin.tokens import create_token
from trustguard.services.context import OWNER, Clearance, Context, owner_context
from trustguard.services.history import fill_history
from trustguard.workspace import audit
from trustguard.workspace.contents import DATABASE
from trustguard.workspace.folder import (
    close_workspaces,
    demo_workspace,
    own_or_blank_workspace,
    own_workspace,
)

READERS = ["backup out.zip", "audit verify", "audit export --out out.csv", "tokens list", "regulations list"]
OTHERS = ["regulations search limits", "tokens create switch", "serve", "regulations remove policy.md"]
KILLED_WHILE_CREATING = """
import os
from trustguard.workspace import database, folder, postgresql

def die_after(step):
    return lambda *arguments: (step(*arguments), os._exit(9))

database.migrate, postgresql._mark = die_after(database.migrate), die_after(postgresql._mark)
folder.own_workspace()
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def leave_old_files(home):
    """Old enough to be swept, were they taken for leftovers."""
    for name in ("ledger/history.account.parquet", "datasets/.upload.partial"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("the only copy")
        os.utime(home / name, (0, 0))


def all_refuse(command, home, reason):
    close_workspaces(home)
    before = contents(home)
    for line in READERS + OTHERS:
        code, said = command(*line.split())
        assert code == 2 and reason in said, line
    assert contents(home) == before and not list(home.parent.glob("out.*"))


@pytest.mark.parametrize("left", [None, b""])
def test_a_folder_that_lost_its_database_is_refused_and_left_alone(home, command, left):
    create_token(owner_context(), "first")
    leave_old_files(home)
    close_workspaces(home)
    (home / DATABASE).unlink()
    if left is not None:
        (home / DATABASE).write_bytes(left)
    all_refuse(command, home, "database is missing or empty")


def test_an_empty_postgresql_does_not_stand_in_for_a_lost_database(
    home, command, new_postgresql, monkeypatch
):
    leave_old_files(home)
    monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", new_postgresql())
    all_refuse(command, home, "database is missing or empty")


def test_an_emptied_postgresql_is_refused_and_stays_empty(home, command, new_postgresql, monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", new_postgresql())
    workspace = own_workspace()
    leave_old_files(home)
    with workspace.writing() as connection:
        connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with pytest.raises(Unavailable, match="lost its tables"):
        audit.latest(workspace)
    all_refuse(command, home, "If that was emptied")
    assert sa.inspect(workspace.engine).get_table_names() == []


def test_sqlites_log_is_kept_when_it_is_all_that_is_left(home, command):
    home.mkdir()
    (home / DATABASE).touch()
    (home / f"{DATABASE}-wal").write_text("the latest changes")
    all_refuse(command, home, "database is missing or empty")


def test_a_running_process_notices_that_its_database_is_gone(home):
    context = owner_context()
    leave_old_files(home)
    (home / DATABASE).unlink()
    for _ in ("a pooled connection", "a new one"):
        with pytest.raises(Unavailable, match="missing or empty"):
            store.compact(context.workspace, "cards")
        context.workspace.engine.dispose()
    assert not (home / DATABASE).exists() and list(home.glob("ledger/*"))


def test_an_older_database_does_not_sweep_the_files_that_it_never_knew(home, traffic, model):
    demo = demo_workspace()
    fill_history(Context(OWNER, demo), "cards", "past", traffic.head(50), model.schema)
    for path in demo.folder.glob("ledger/*"):
        os.utime(path.rename(path.with_name(f"merged{path.name}")), (0, 0))
    store.compact(demo, "cards")
    assert len(list(demo.folder.glob("ledger/*"))) == 1


@pytest.mark.parametrize("line", READERS)
def test_reading_creates_no_workspace(database, home, command, line):
    code, said = command(*line.split())
    if line.endswith("list"):
        assert code == 0 and ("digest" in said) == line.startswith("regulations")
    else:
        assert code == 2 and "There is no workspace" in said
    assert not home.exists() and not list(home.parent.glob("out.*"))


def test_a_report_on_a_first_run_creates_no_workspace(home, command, tmp_path):
    assert command("report", "--note", "The customer is politically exposed.", "--out", "out.md")[0] == 0
    assert "Regulation" in (tmp_path / "out.md").read_text() and not home.exists()


def test_reading_deletes_nothing_and_moves_nothing(home, command, new_postgresql, monkeypatch):
    create_token(owner_context(), "first")
    leave_old_files(home)
    close_workspaces(home)
    before = contents(home).keys()
    monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", new_postgresql())
    assert [command(*line.split())[0] for line in READERS] == [0] * len(READERS)
    assert "first" in command("tokens", "list")[1]
    close_workspaces(home)
    assert contents(home).keys() == before


def test_a_change_on_a_first_run_goes_into_the_real_workspace():
    with Context(OWNER, own_or_blank_workspace()).changing(Clearance.ADMIN, "noted", "first"):
        pass
    assert [entry.subject for entry in audit.latest(own_workspace(create=False))] == ["first"]


def test_a_new_folder_may_hold_what_systems_and_the_demo_leave(database, home):
    for name in (".DS_Store", "lost+found/#12", "trustguard.lock", "demo/ledger/a.parquet", DATABASE):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    (home / "ledger").mkdir()
    assert create_token(owner_context(), "first")


def test_a_creation_that_was_killed_is_finished_by_the_next_start(database, home):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_CREATING]).returncode == 9
    assert any(home.iterdir())
    assert create_token(owner_context(), "first")
