"""A backup is whole or is not written, and a restore is whole or leaves nothing."""

import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from datetime import datetime
from io import BytesIO

import polars as pl
import pytest
import sqlalchemy as sa

import trustguard
from tests.workspace.states import contents
from trustguard.errors import InputError, Unavailable
from trustguard.models.recipes import Recipe
from trustguard.services.admin import backups
from trustguard.services.context import owner_context
from trustguard.services.history import forget_history
from trustguard.services.jobs.runs import find_job
from trustguard.services.modelling.datasets import delete_dataset, import_upload
from trustguard.services.modelling.registry import list_models, promote_model
from trustguard.services.modelling.training import start_training
from trustguard.services.products import list_products
from trustguard.services.regulations.library import add_document
from trustguard.services.scoring.batches import start_batch
from trustguard.services.scoring.scorers import list_scorers
from trustguard.sqlite import sqlite3
from trustguard.workspace import audit, datasets, restore
from trustguard.workspace.backup import write_backup
from trustguard.workspace.contents import DATABASE
from trustguard.workspace.folder import close_workspaces, own_workspace

KILLED_WHILE_RESTORING = """
import os, pathlib, sys
from trustguard.workspace import restore

def die_if_it_exists(path, **_):
    if path.exists():
        os._exit(9)

if sys.argv[2] == "moving":
    restore.flush = die_if_it_exists  # After the first file is moved in.
else:
    restore.shutil.rmtree = die_if_it_exists  # Just before the last step.
home, address = pathlib.Path(os.environ["TRUSTGUARD_HOME"]), os.environ.get("TRUSTGUARD_DATABASE_URL")
restore.restore_backup(pathlib.Path(sys.argv[1]), home, lambda _: [], address=address, salvage=False)
"""


def finish(context, job):
    while (job := find_job(context, job.id)).running:
        time.sleep(0.05)
    assert job.state == "done", job.cause


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The backup of a workspace with a file of every kind, each made as a user would make it."""
    folder = tmp_path_factory.mktemp("whole")
    rows = trustguard.simulate(4000, seed=2).select(
        time=datetime(2026, 3, 1) + pl.duration(hours="step"),
        account="nameOrig",
        type="type",
        amount="amount",
        balance_before="oldbalanceOrg",
        is_fraud="isFraud",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRUSTGUARD_HOME", str(folder / "home"))
        context = owner_context()
        dataset = import_upload(context, BytesIO(rows.head(3000).write_csv().encode()), "March.csv")
        finish(context, start_training(context, dataset.id, [Recipe(hyperparameters={"trees": 20})]))
        promote_model(context, list_models(context)[0].model.id)
        upload = rows.tail(1000).drop("is_fraud").write_csv().encode()
        finish(context, start_batch(context, list_scorers(context)[0], "April.csv", upload))
        add_document(
            context, "policy.md", b"# Card policy\n\nA stolen card is blocked within one hour of the call."
        )
        backups.back_up(context, folder / "whole.zip")
    return folder / "whole.zip"


@pytest.fixture
def used(whole, home):
    backups.restore(whole)
    return home


@pytest.fixture
def good(whole, tmp_path):
    return shutil.copy(whole, tmp_path / "good.zip")


def members(backup):
    with zipfile.ZipFile(backup) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def overwritten(content):
    """Of the same length, and sound at the start and the end, where most formats keep their headers."""
    part = len(content) // 4
    return content[: part // 8] + b"\xff" * (2 * part) + content[part // 8 + 2 * part :]


def changed_database(files, statement, folder):
    (folder / "changed.db").write_bytes(files[DATABASE])
    with closing(sqlite3.connect(folder / "changed.db")) as connection:
        connection.executescript(statement)
    return files | {DATABASE: (folder / "changed.db").read_bytes()}


def test_every_missing_or_damaged_file_is_named_and_the_good_backup_stays(used, whole, good, command):
    names = [name for name in members(whole) if not name.endswith((".log", ".db"))]
    kinds = {"alert-models", "datasets", "jobs", "ledger", "models", "regulations", "reviews"}
    assert {name.partition("/")[0] for name in names} == kinds
    sound = {name: (used / name).read_bytes() for name in names}
    for fault, change in [("missing", None), ("damaged", overwritten), ("damaged", lambda content: b"")]:
        for name in names:
            (used / name).write_bytes(change(sound[name])) if change else (used / name).unlink()
        code, said = command("backup", good)
        told = {line.split(",")[0].strip() for line in said.splitlines() if line.endswith(f"is {fault}.")}
        assert (code, told) == (2, set(names))
    assert good.read_bytes() == whole.read_bytes()
    assert sorted(path.name for path in good.parent.iterdir()) == ["good.zip", "home"]


def test_an_overwritten_page_of_the_database_is_found(used, good, whole, command):
    sound = members(whole)[DATABASE]
    for start in range(0, len(sound), 4096 * 21):
        close_workspaces(used)
        (used / DATABASE).write_bytes(sound[:start] + b"\xff" * 4096 + sound[start + 4096 :])
        code, said = command("backup", good)
        assert code == 2 and "damaged" in said, start
    assert good.read_bytes() == whole.read_bytes()


def test_a_backup_replaces_only_one_that_it_continues(used, good, whole, command, monkeypatch, tmp_path):
    monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "another"))
    own_workspace()
    code, said = command("backup", good)
    assert code == 2 and "Check TRUSTGUARD_HOME" in said and good.read_bytes() == whole.read_bytes()
    monkeypatch.setenv("TRUSTGUARD_HOME", str(used))
    assert command("backup", good)[0] == 0
    assert good.read_bytes() != whole.read_bytes() and members(good).keys() == members(whole).keys()


def test_a_backup_never_replaces_a_table_or_a_model(used, command, tmp_path):
    for kind in ("datasets", "models"):
        original = next((used / kind).iterdir())
        named = tmp_path / original.name
        shutil.copy(original, named)
        code, said = command("backup", named)
        assert code == 2 and "is not a backup" in said and named.read_bytes() == original.read_bytes()


def test_what_is_deleted_during_a_backup_leaves_it_whole(database, used, tmp_path):
    context = owner_context()

    def list_while_someone_deletes(copy):
        for dataset in datasets.listed(context.workspace):
            delete_dataset(context, dataset.id)
            forget_history(context, "March")
        return backups.needed_files(copy)

    write_backup(context.workspace, tmp_path / "busy.zip", list_while_someone_deletes, salvage=False)
    there = restore.restore_backup(
        tmp_path / "busy.zip", tmp_path / "there", backups.needed_files, address=None, salvage=False
    )
    assert there.faults == [] and there.head.endswith(audit.latest(context.workspace)[0].hash)


def test_what_is_left_can_be_saved_but_never_over_a_file(used, good, command, monkeypatch, tmp_path):
    next(used.glob("datasets/*")).unlink()
    left = tmp_path / "left.zip"
    assert command("backup", "--salvage", good)[0] == 2
    code, said = command("backup", "--salvage", left)
    assert code == 1 and "the dataset 'March', is missing" in said
    monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "elsewhere"))
    assert command("restore", left)[0] == 2
    assert command("restore", "--salvage", left)[0] == 1
    context = owner_context()
    assert [product.transactions for product in list_products(context)] == [4000]
    delete_dataset(context, datasets.listed(context.workspace)[0].id)
    assert command("backup", good)[0] == 0


def test_a_backup_that_is_not_whole_restores_nothing(whole, home, command, tmp_path):
    files = members(whole)
    segment = next(name for name in files if name.startswith("ledger/"))
    sql = lambda statement: changed_database(files, statement, tmp_path)  # noqa: E731
    faults = [
        ("is missing", {name: content for name, content in files.items() if name != segment}),
        ("is damaged", files | {segment: overwritten(files[segment])}),
        ("damaged", files | {DATABASE: overwritten(files[DATABASE])}),
        ("damaged", files | {DATABASE: b""}),
        ("database is damaged", sql("UPDATE alert_evidence SET inputs = '{'")),
        ("database is damaged", sql("DELETE FROM cases")),
        ("Entry 2 of the audit log", sql("UPDATE audit SET actor = 'other' WHERE number = 2")),
        ("newer TrustGuard", sql("UPDATE alembic_version SET version_num = '9999'")),
    ]
    for told, damaged in faults:
        code, said = command("restore", zipped(tmp_path / "bad.zip", damaged))
        assert code == 2 and told in said and "Restored" not in said and not home.exists(), told


def test_a_restore_that_postgresql_fails_leaves_nothing_and_can_be_repeated(
    whole, home, command, new_postgresql, monkeypatch, tmp_path
):
    (home / "lost+found").mkdir(parents=True)
    address, taken = new_postgresql(), new_postgresql()
    restore.restore_backup(whole, tmp_path / "another", backups.needed_files, address=taken, salvage=False)
    too_long = changed_database(members(whole), "UPDATE jobs SET pid = 4111111111111111", tmp_path)
    attempts = [
        (f"postgresql:///stopped?host={tmp_path}", whole, "PostgreSQL cannot be used"),
        (taken, whole, "holds a workspace already"),
        (address, zipped(tmp_path / "refused.zip", too_long), "PostgreSQL refused"),
    ]
    for url, backup, told in attempts:
        monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", url)
        code, said = command("restore", backup)
        assert code == 2 and told in said and "Restored" not in said and "4111" not in said
        assert contents(home) == {}
    engine = sa.create_engine(address.replace("postgresql", "postgresql+psycopg", 1), poolclass=sa.NullPool)
    assert sa.inspect(engine).get_table_names() == []
    code, said = command("restore", whole)
    assert code == 0 and said.splitlines()[-1].startswith("Restored")
    assert contents(home).keys() == members(whole).keys() - {DATABASE} | {"database-in-postgresql"}


def test_a_restore_that_fails_while_moving_in_takes_its_files_back(database, whole, home, monkeypatch):
    def fail_late(path):
        if path.parent.name == "models":
            raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(restore, "flush", fail_late)
        backups.restore(whole)
    assert not home.exists()
    assert backups.restore(whole).faults == []


@pytest.mark.parametrize(
    ("database", "step"), [("sqlite", "moving"), ("postgresql", "ending")], indirect=["database"]
)
def test_a_killed_restore_opens_nowhere_and_can_be_repeated(database, step, whole, home):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_RESTORING, whole, step]).returncode == 9
    with pytest.raises(Unavailable, match="has not finished"):
        own_workspace()
    head = backups.restore(whole).head
    assert head.endswith(audit.latest(own_workspace())[0].hash) and list_models(owner_context())[0].live
    with pytest.raises(InputError, match="not empty"):
        backups.restore(whole)
