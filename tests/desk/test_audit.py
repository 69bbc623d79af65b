import zipfile
from datetime import timedelta

import pytest

from trustguard.desk.cases import Outcome
from trustguard.desk.queue import Search, View
from trustguard.services.admin.audit import search_log
from trustguard.services.context import OWNER, Clearance, Context, NotAllowed, owner_context
from trustguard.services.desk import cases, queue
from trustguard.services.labels import labelled_history
from trustguard.services.scoring.scorers import list_scorers
from trustguard.workspace import audit
from trustguard.workspace.audit import LogSearch
from trustguard.workspace.database import now

LOG = audit.table


@pytest.fixture
def logged(workspace):
    context = Context(OWNER, workspace)
    for number in range(1, 6):
        with context.changing(Clearance.ADMIN, "noted", f"Case {number}", share=f"{number}0%"):
            pass
    return context


@pytest.mark.parametrize(
    ("damage", "fault", "needs_head"),
    [
        (LOG.update().where(LOG.c.number == 2).values(actor="other"), "Entry 2 was edited", False),
        (LOG.delete().where(LOG.c.number == 3), "Entry 3 was edited or removed", False),
        (LOG.delete().where(LOG.c.number > 3), "ends at entry 3", True),
    ],
)
def test_verify_finds_what_was_done_to_the_log(logged, command, tmp_path, damage, fault, needs_head):
    _, head = command("audit", "export", "--out", tmp_path / "log.csv")
    assert command("audit", "verify", "--head", head)[0] == 0
    with logged.workspace.writing() as connection:
        connection.execute(damage)
    assert command("audit", "verify")[0] == (0 if needs_head else 1)
    for given in (head, tmp_path / "log.csv"):
        code, said = command("audit", "verify", "--head", given)
        assert code == 1 and fault in said


def test_a_cut_off_end_shows_even_after_new_entries(logged, command, tmp_path):
    _, head = command("audit", "export", "--out", tmp_path / "log.csv")
    with logged.changing(Clearance.ADMIN, "noted", "in its place") as connection:
        connection.execute(LOG.delete().where(LOG.c.number == 5))
    assert command("audit", "verify", "--head", head)[0] == 1
    assert command("audit", "verify", "--head", "5:nonsense")[0] == 2


def test_admins_search_the_log_by_words_and_time(logged, desk):
    assert [entry.subject for entry in search_log(logged, LogSearch(words="NOTED 30%"))[0]] == ["Case 3"]
    assert search_log(logged, LogSearch(since=now() + timedelta(1))) == ([], 0)
    with pytest.raises(NotAllowed):
        search_log(desk.person("Sana"), LogSearch())


def test_a_backup_moves_the_whole_workspace(busy, command, database, tmp_path, monkeypatch, request):
    def contents(context):
        (case,) = queue.find_cases(context, Search(view=View.CLOSED)).cases
        report = cases.report_on(context, case, cases.open_file(context, case.number).alerts[0])
        waiting = cases.open_file(context, queue.find_cases(context, Search()).cases[0].number).alerts[0]
        counts = labelled_history(context, list_scorers(context)[0]).counts()
        return case, report, cases.explanation_of(context, waiting), counts

    cases.close(busy.context, busy.cases()[:1], Outcome.FRAUD, "Confirmed")
    before = contents(busy.context)
    assert command("backup", tmp_path / "backup.zip")[0] == 0
    assert "not empty" in command("restore", tmp_path / "backup.zip")[1]
    busy.context.workspace.folder.rename(tmp_path / "gone")
    monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "elsewhere"))
    if database == "postgresql":
        monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", request.getfixturevalue("new_postgresql")())
    code, said = command("restore", tmp_path / "backup.zip")
    assert code == 0 and "The log is whole" in said
    assert contents(owner_context()) == before


def test_a_damaged_backup_restores_nothing(logged, command, tmp_path, monkeypatch):
    command("backup", tmp_path / "whole.zip")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "whole.zip").read_bytes()[:-200])
    zipfile.ZipFile(tmp_path / "other.zip", "w").close()
    monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "elsewhere"))
    for name in ("cut.zip", "other.zip"):
        code, said = command("restore", tmp_path / name)
        assert code == 2 and "damaged" in said and not (tmp_path / "elsewhere").exists()
