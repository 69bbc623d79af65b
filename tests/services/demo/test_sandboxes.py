import gzip
import io
import os
import time

import psutil
import pytest
from fpdf import FPDF

from trustguard.errors import InputError
from trustguard.reports.findings import ReportRequest
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import NotAllowed, owner_context
from trustguard.services.demo import quotas, sandboxes
from trustguard.services.jobs.runs import UNTOLD, WAITING, find_job, start_job, stop_job
from trustguard.services.modelling.datasets import import_path, import_upload
from trustguard.services.products import list_products
from trustguard.services.regulations.library import add_document, library
from trustguard.services.regulations.reports import may_use_llm, write_report
from trustguard.services.scoring.batches import start_batch
from trustguard.services.scoring.scorers import list_scorers
from trustguard.workspace import datasets
from trustguard.workspace.jobs import JobState

POLICY = b"# Policy\n\n1. Staff shall call the customer before releasing a held payment.\n"
WORK = """
import time

def sleep(run):
    run.progress("Sleeping")
    time.sleep(60)

def fill_memory(run):
    held = b"x" * 400_000_000
    time.sleep(60)

def fill_disk(run):
    (run.folder / "large").write_bytes(bytes(40_000_000))
    time.sleep(60)

def fail(run):
    (run.folder / "absent").read_text()
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("sandboxes")


@pytest.fixture(autouse=True)
def demo(root, monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_SANDBOXES", str(root))
    yield
    monkeypatch.setenv("TRUSTGUARD_DEMO_MINUTES", "1e-9")
    sandboxes.sweep()


@pytest.fixture
def work(tmp_path, monkeypatch):
    (tmp_path / "visitors_work.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    return __import__("visitors_work")


def enter(token, *, demo=False):
    return enter_workspace(sandboxes.visitor(token), demo=demo)


def table(rows):
    return b"amount,fraud\n" + b"12345,0\n" * (rows - 1) + b"2,1\n"


def until(context, job, reached):
    deadline = time.monotonic() + 40
    while not reached(job := find_job(context, job.id)):
        assert time.monotonic() < deadline, job
        time.sleep(0.05)
    return job


def idle(context, minutes):
    os.utime(context.actor.sandbox / "seen", (0, time.time() - 60 * minutes))


def test_a_visitor_reaches_neither_another_nor_the_real_workspace():
    add_document(owner_context(), "owners.md", POLICY.replace(b"held", b"blocked"))
    import_upload(enter("first"), io.BytesIO(table(5)), "mine.csv")
    add_document(enter("first", demo=True), "mine.md", POLICY)

    def held(token):
        added = [document.name for document in library(enter(token, demo=True)).documents if not document.key]
        return [dataset.name for dataset in datasets.listed(enter(token).workspace)] + added

    assert (held("first"), held("second")) == (["mine", "mine.md"], [])
    second = enter("second")
    assert list_scorers(second)[0].dataset.path.is_relative_to(second.actor.sandbox)
    assert not (owner_context().workspace.folder / "demo").exists()
    with pytest.raises(NotAllowed):
        import_path(second, __file__)


def test_the_hosts_language_model_needs_a_setting_of_its_own(monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_LLM_WRITER", "true")
    context = enter("first")
    with pytest.raises(NotAllowed, match="TRUSTGUARD_DEMO_LLM"):
        write_report(context, ReportRequest(facts=("disputed",)), llm=True)
    monkeypatch.setenv("TRUSTGUARD_DEMO_LLM", "true")
    assert may_use_llm(context)


@pytest.mark.parametrize(
    ("setting", "value", "content", "message"),
    [
        ("UPLOAD_MB", 1, table(150_000), "files of up to 1 MB"),
        ("UPLOAD_MB", 1, gzip.compress(table(800_000)), "more than 5 MB"),
        ("ROWS", 100, table(101), "limit of 100 rows"),
        ("DISK_MB", 1, table(5), "reached its 1 MB"),
    ],
    ids=["size", "unpacked", "rows", "disk"],
)
def test_a_file_past_a_cap_is_refused_to_visitors_alone(monkeypatch, setting, value, content, message):
    monkeypatch.setenv("TRUSTGUARD_DEMO_ROWS", "1000000")
    monkeypatch.setenv(f"TRUSTGUARD_DEMO_{setting}", str(value))
    with pytest.raises(InputError, match=message):
        import_upload(enter("first"), io.BytesIO(content), "file.csv")
    assert import_upload(owner_context(), io.BytesIO(content), "file.csv").rows


@pytest.mark.parametrize(("cap", "message"), [("CHARACTERS", "characters"), ("READING_SECONDS", "seconds")])
def test_a_long_document_is_refused_to_visitors_alone(monkeypatch, cap, message):
    monkeypatch.setattr(quotas, cap, 0)
    pdf = FPDF()
    pdf.add_page()
    pdf.set_font("helvetica")
    pdf.text(20, 40, "1. Staff shall call the customer before releasing a held payment.")
    with pytest.raises(InputError, match=message):
        add_document(enter("first"), "policy.pdf", bytes(pdf.output()))
    assert "Added" in add_document(owner_context(), "policy.pdf", bytes(pdf.output())).message


def test_a_batch_is_held_to_the_cap_on_rows(monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_DEMO_ROWS", "100")
    context = enter("first", demo=True)
    job = start_batch(context, list_scorers(context)[0], "file.csv", table(101))
    assert "limit of 100 rows" in until(context, job, lambda job: not job.running).cause


@pytest.mark.parametrize(
    ("kind", "setting", "value", "cause"),
    [
        ("sleep", "JOB_SECONDS", 0.5, "cap of 0.5 seconds"),
        ("fill_memory", "JOB_MB", 300, "cap of 300 MB of memory"),
        ("fill_disk", "DISK_MB", 30, "cap of 30 MB of disk"),
        ("fail", "JOBS", 1, UNTOLD),
    ],
)
def test_a_run_past_a_cap_ends_and_names_no_path(monkeypatch, work, kind, setting, value, cause):
    monkeypatch.setenv(f"TRUSTGUARD_DEMO_{setting}", str(value))
    context = enter("first")
    job = until(context, start_job(context, getattr(work, kind), "Run"), lambda job: not job.running)
    assert cause in job.cause
    until(context, job, lambda job: not psutil.pid_exists(job.pid) and not job.folder.exists())


def test_runs_take_turns_and_end_with_their_sandbox(work):
    first, second = enter("first"), enter("second")
    ahead = until(first, start_job(first, work.sleep, "Run"), lambda job: "Sleeping" in job.stages)
    behind, last = (start_job(second, work.sleep, "Run") for _ in range(2))
    with pytest.raises(InputError, match="You have 2 runs going"):
        start_job(second, work.sleep, "Run")
    time.sleep(2)
    assert find_job(second, behind.id).stages == find_job(second, last.id).stages == [WAITING]
    stop_job(second, last.id)
    sandboxes.start_again(first)
    assert until(second, behind, lambda job: "Sleeping" in job.stages).state is JobState.RUNNING
    until(second, behind, lambda _: not psutil.pid_exists(ahead.pid))
    assert not first.actor.sandbox.exists()


def test_an_idle_sandbox_is_deleted_and_its_visitor_starts_anew():
    first, second = enter("first"), enter("second")
    import_upload(first, io.BytesIO(table(5)), "mine.csv")
    idle(first, 121), idle(second, 119)
    sandboxes.sweep()
    with pytest.raises(NotAllowed, match="expired"):
        list_scorers(first)
    assert not [file for file in psutil.Process().open_files() if first.actor.sandbox.name in file.path]
    assert (first.actor.sandbox.exists(), second.actor.sandbox.exists()) == (False, True)
    assert datasets.listed(enter("first").workspace) == []
    assert list_products(enter("first", demo=True))[0].transactions


def test_a_full_demo_turns_newcomers_away_unless_someone_has_left(monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_DEMO_VISITORS", "1")
    first = enter("first")
    with pytest.raises(InputError, match="as many visitors"):
        enter("second")
    idle(first, 16)
    assert enter("second").actor.sandbox.exists()
    assert not first.actor.sandbox.exists()
