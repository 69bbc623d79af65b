"""Real processes, which overlap and are killed."""

import json
import signal

import pytest

from tests.desk.conftest import NEW_ROWS
from tests.unattended.receivers import eventually
from tests.unattended.test_folders import drop
from tests.unattended.test_notifications import states, tell
from tests.unattended.test_queries import ALL, Source
from trustguard.services.admin.audit import verify_log
from trustguard.services.admin.notifications import add_channel
from trustguard.services.context import owner_context
from trustguard.services.modelling.registry import list_models
from trustguard.services.uploads import list_uploads
from trustguard.workspace import datasets

pytestmark = pytest.mark.slow


def kill(process):
    process.kill()
    assert process.wait() == -signal.SIGKILL


def results(*processes):
    told = [json.loads(process.communicate()[0]) for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes)
    return told


def test_a_folder_is_finished_by_the_runs_after_a_killed_one(desk, receiver, start):
    add_channel(desk.context, "switch", receiver.url)
    scores = desk.results()
    for number, part in enumerate(desk.new.iter_slices(NEW_ROWS // 8)):
        drop(f"{number}.csv", part)
    first = start("ingest", "inbox")
    eventually(lambda: len(list_uploads(desk.context)) > 2)
    kill(first)
    done = len(list_uploads(desk.context)) - 1
    rest = results(start("ingest", "inbox", "--json"), start("ingest", "inbox", "--json"))

    assert sorted(len(told["files"]) for told in rest) == [0, 8 - done]
    assert sum(case.alerts for case in desk.cases()) == scores["alert"].sum()
    told = sum(event["data"]["count"] for event in receiver.events("alert.critical"))
    assert told == (scores["risk_tier"] == "Critical").sum()
    (killed,) = receiver.events("run.failed")
    assert killed["text"].startswith("trustguard ingest failed. It was killed")
    assert not verify_log(desk.context, "").fault


def test_a_killed_query_moves_no_bookmark(desk, start, home, run):
    source = Source("sqlite:///core.db")
    source.add(desk.new)
    line = "ingest", "--database", source.url, "--query", ALL, "--new-by", "step", "--json"
    before = set(home.rglob("*.parquet"))
    with desk.context.workspace.writing():  # It writes its rows' file, and then waits here to commit.
        first = start(*line)
        eventually(lambda: set(home.rglob("*.parquet")) - before)
        kill(first)
    assert sorted(told["added"] for told in results(start(*line), start(*line))) == [0, NEW_ROWS]


def test_a_killed_retraining_leaves_nothing_and_two_at_once_make_one_model(desk, traffic, start, home, run):
    traffic.tail(NEW_ROWS).write_csv("week.csv")
    run("ingest week.csv")
    with desk.context.workspace.writing():
        first = start("retrain")
        eventually(lambda: len(list(home.glob("models/*.tgm"))) > 1, seconds=300)
        kill(first)
    assert (len(list_models(desk.context)), datasets.listed(desk.context.workspace)) == (1, [])
    both = results(start("retrain", "--json"), start("retrain", "--json"))
    assert sorted((told["number"], told["trained"]) for told in both) == [(2, False), (2, True)]
    run("backup whole.zip")


def test_a_sender_that_is_killed_loses_no_message(receiver, start, run):
    add_channel(owner_context(), "switch", receiver.url)
    tell("One")
    receiver.answer = "hang"
    sender = start("notifications", "send")
    eventually(lambda: receiver.calls)
    kill(sender)
    receiver.answer = 200
    run("notifications send")
    first, second = (headers["webhook-id"] for _, headers, _ in receiver.calls)
    assert first == second and states() == ["sent"]
