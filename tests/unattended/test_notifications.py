import json
import re
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook

from tests.unattended.receivers import eventually, receiving
from trustguard.desk import notices
from trustguard.desk.cases import Outcome
from trustguard.desk.rules import Condition, Effect, Rule
from trustguard.errors import InputError
from trustguard.services.admin import notifications
from trustguard.services.admin.notifications import add_channel, list_channels, list_deliveries
from trustguard.services.context import OWNER, Actor, Clearance, Context, NotAllowed, owner_context
from trustguard.services.desk import cases, disputes
from trustguard.services.desk.rules import save_rule
from trustguard.services.ingestion import ingest
from trustguard.services.jobs.runs import fail_job
from trustguard.services.unattended import delivery, senders
from trustguard.workspace import audit, jobs, outbox
from trustguard.workspace.database import now
from trustguard.workspace.outbox import Event, Topic, failed_run, safe_text


def deliver():
    delivery.deliver(owner_context().workspace, 30)


def tell(*texts, workspace=None):
    with (workspace or owner_context().workspace).writing() as connection:
        for text in texts:
            outbox.publish(connection, Topic.FAILURES, Event("run.failed", text, {}))


def states():
    return [each.state for each in reversed(list_deliveries(owner_context()))]


def test_critical_alerts_and_decisions_arrive_signed_masked_and_once(database, desk, receiver):
    secret = add_channel(desk.context, "switch", receiver.url)
    critical = desk.new.filter(desk.results()["risk_tier"] == "Critical")
    desk.score()
    desk.score()
    (case,) = cases.close(desk.context, desk.cases()[:1], Outcome.FRAUD, "STR to follow on Ayesha Khan")
    cases.reopen(desk.context, case, "STR declined")
    deliver()
    deliver()

    alerts, closed, reopened = (Webhook(secret).verify(body, headers) for _, headers, body in receiver.calls)
    assert alerts["data"]["count"] == critical.height > 1
    assert {each["transaction_id"] for each in alerts["data"]["alerts"]} == set(critical["txn"])
    assert (closed["type"], closed["text"]) == ("case.closed", f"{case.title} was closed as fraud.")
    assert {each["outcome"] for each in closed["data"]["alerts"]} == {"fraud"}
    assert {each["outcome"] for each in reopened["data"]["alerts"]} == {None}
    sent = b" ".join(body for _, _, body in receiver.calls).decode()
    assert not any(party[-6:] in sent for party in [*critical["nameOrig"], *critical["nameDest"]])
    assert "STR" not in sent and "Ayesha" not in sent


def test_nothing_is_sent_of_a_change_that_was_undone(desk, receiver):
    def fail(*_):
        raise InputError("The disk is full.")

    add_channel(desk.context, "switch", receiver.url)
    ingest(desk.context, desk.arrival(), rehearsal=True)
    with pytest.raises(InputError):
        ingest(desk.context, desk.arrival(), finish=fail)
    assert states() == []


def test_thousands_of_alerts_and_events_are_one_email(desk, mailbox, monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_APP_URL", "https://fraud.bank.example/")
    add_channel(desk.context, "desk", mailbox.url)
    anything = Rule("STR watch", (Condition("amount", ">", 0.0),), Effect.HOLD, on=True)
    save_rule(desk.context, desk.scorer, anything)
    desk.score()
    tell("<b>@everyone</b>\nBcc: x@bank.example", *["Again"] * 100)
    deliver()
    (text,), (message,) = mailbox.texts(), mailbox.messages
    assert re.match(r"[\d,]{5} critical alerts in wallets", text) and "And 82 more." in text
    assert "STR" not in text
    assert "https://fraud.bank.example/case?workspace=own&case=" in text
    assert (message["Subject"], message["Bcc"]) == ("TrustGuard: critical alerts, failures", None)
    assert "<b>" not in message.as_string() and "@everyone" not in text and "everyone" in text


def test_a_server_pauses_between_emails_but_not_for_a_test(mailbox, monkeypatch):
    monkeypatch.setattr(delivery, "POLL_SECONDS", 0.02)
    add_channel(owner_context(), "desk", mailbox.url)
    with delivery.delivering():
        tell("First")
        eventually(lambda: states() == ["sent"])
        tell("Second")
        time.sleep(0.3)
        assert states() == ["sent", "waiting"]
        notifications.send_test(owner_context(), "desk")
        eventually(lambda: states() == ["sent"] * 3)
    assert len(mailbox.messages) == 2


def test_a_refused_email_is_sent_later(mailbox, run):
    add_channel(owner_context(), "desk", mailbox.url)
    mailbox.refusing = True
    tell("Late")
    assert "refused the message" in run("notifications send", code=3)
    mailbox.refusing = False
    run("notifications send --again")
    assert [text.strip() for text in mailbox.texts()] == ["Late"]


@pytest.mark.parametrize(
    ("answer", "problem"),
    [(503, "answered 503"), (307, "redirected"), ("hang", "in time"), ("drip", "in time")],
)
def test_a_failed_call_is_retried_later_with_the_same_id(receiver, monkeypatch, answer, problem):
    if isinstance(answer, str):
        monkeypatch.setattr(senders, "TIMEOUT_SECONDS", 0.5)
    add_channel(owner_context(), "switch", receiver.url)
    receiver.answer = answer
    tell("One")
    deliver()
    deliver()
    (failed,) = list_deliveries(owner_context())
    assert problem in failed.problem and failed.due_at > now()
    receiver.answer = 204
    monkeypatch.setattr(senders, "TIMEOUT_SECONDS", 10)
    notifications.send_again(owner_context(), "switch")
    deliver()
    assert states() == ["sent"]
    assert [(path, headers["webhook-id"]) for path, headers, _ in receiver.calls] == [
        ("/hook", failed.event_id)
    ] * 2


def test_waits_grow_until_a_message_is_given_up(monkeypatch):
    with receiving() as gone:
        add_channel(owner_context(), "switch", gone.url)
    tell("One")
    clock, waits = [now()], []
    monkeypatch.setattr(delivery, "now", lambda: clock[0])
    while states() != ["failed"]:
        deliver()
        (row,) = list_deliveries(owner_context())
        if row.due_at:
            waits.append((row.due_at - clock[0]).total_seconds())
            clock[0] = row.due_at + timedelta(hours=8)
    assert waits == [5, 15, 45, 135, 405, 1215, 3600, 3600, 3600] and "could not be reached" in row.problem


def test_a_message_that_is_refused_holds_up_no_later_one(receiver):
    add_channel(owner_context(), "switch", receiver.url)
    tell("Refused", "Next")
    receiver.answer = 400
    deliver()
    receiver.answer = 200
    deliver()
    assert states() == ["retrying", "sent"]


def test_a_channel_that_hangs_holds_up_no_writer_and_no_other_channel(receiver, monkeypatch):
    monkeypatch.setattr(delivery, "POLL_SECONDS", 0.02)
    with receiving() as stuck, delivery.delivering():
        stuck.answer = "hang"
        add_channel(owner_context(), "a stuck one", stuck.url)
        add_channel(owner_context(), "switch", receiver.url)
        tell("One")
        eventually(lambda: stuck.calls)
        tell("Two")
        eventually(lambda: len(receiver.calls) == 2, seconds=senders.TIMEOUT_SECONDS / 2)
        assert len(stuck.calls) == 1


def test_senders_that_overlap_send_each_message_once(database, receiver):
    add_channel(owner_context(), "switch", receiver.url)
    tell(*map(str, range(20)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: deliver(), range(4)))
    assert [event["text"] for event in receiver.events()] == list(map(str, range(20)))


def test_a_deadline_is_told_when_it_is_near_and_when_it_is_missed(desk, receiver):
    add_channel(desk.context, "switch", receiver.url, ["deadlines"])
    desk.score()
    late, fresh = desk.cases()[:2]
    late = disputes.record_dispute(desk.context, late, date.today() - timedelta(40))
    fresh = disputes.record_dispute(desk.context, fresh, date.today())
    deliver()
    deliver()
    told = [(event["type"], event["data"]["case"], event["data"]["duty"]) for event in receiver.events()]
    assert told and len(set(told)) == len(told)
    assert {(kind, case) for kind, case, _ in told} == {("deadline.missed", late.number)}
    with desk.context.workspace.reading() as connection:
        then = notices.deadlines_near(connection, fresh.due_at - timedelta(minutes=30))
    assert {event.type for event in then if event.data["case"] == fresh.number} == {"deadline.near"}


def test_a_failed_command_or_job_is_told_once_without_its_cells(desk, receiver, run):
    run(f"notifications add switch {receiver.url} --on failures")
    desk.new.head(3).with_columns(amount=pl.lit("Ayesha Khan"), txn=pl.lit("48213977")).write_csv("bad.csv")
    for _ in range(2):
        assert "Ayesha" in run("ingest bad.csv", code=2)
    with desk.context.workspace.writing() as connection:
        jobs.add(connection, id="j", kind="k", title="Training", actor="a", arguments={}, pid=0)
    for _ in range(2):
        fail_job(desk.context.workspace, "j", "Out of memory.")
    run("notifications send")
    command, job = receiver.events("run.failed")
    assert command["text"].startswith("trustguard ingest failed. No row of bad.csv can be read")
    assert not re.search("Ayesha|4821", json.dumps(command))
    assert job["text"] == "Training failed. Out of memory."


@given(st.text(max_size=20), st.from_regex(r"\A[0-9]{5,24}\Z"), st.text(max_size=20))
def test_no_long_number_survives_in_a_text(before, number, after):
    event = failed_run(before + number, number + after)
    assert not re.search(r"\d{5}", safe_text(event.text) + " ".join(event.data.values()))


@pytest.mark.parametrize(
    "number", ["PK36 SCBL 0000 0011 2345 6702", "+92 300 123 4567", "35202-1234567-1", "4111 1111 1111 1234"]
)
def test_a_number_in_groups_keeps_its_last_four_digits(number):
    assert sum(map(str.isdigit, safe_text(f"Paid {number} today").replace("PK36", ""))) == 4


def test_an_id_that_holds_a_party_is_masked():
    alert = {"account": "0300-1234567", "counterparty": None}
    assert notices._reference(alert | {"transaction_id": "W923001234567-88"}) == "•••• 6788"
    assert notices._reference(alert | {"transaction_id": "FT26060123456"}) == "FT26060123456"


def test_secrets_stay_out_of_records_and_a_restored_copy_sends_nothing(
    receiver, run, home, monkeypatch, caplog
):
    secret = run(f"notifications add switch {receiver.url}?key=hunter2").split()[0]
    chat = f"json://bot:hunter2@127.0.0.1:{receiver.server_port}/chat"
    run(f"notifications add chat {chat}")
    receiver.answer = 307
    tell("Queued before the backup")
    said = run("notifications test switch", code=3) + run("backup copy.zip") + run("notifications list")
    assert not any("elsewhere" in path for path, _, _ in receiver.calls)
    with zipfile.ZipFile("copy.zip") as backup:
        stored = b"".join(map(backup.read, backup.namelist()))
    for text in (said, caplog.text, str(audit.latest(owner_context().workspace)), stored.decode("latin-1")):
        assert "hunter2" not in text and secret not in text
    assert {path.stat().st_mode & 0o777 for path in (home / ".channels").iterdir()} == {0o600}

    monkeypatch.setenv("TRUSTGUARD_HOME", str(home.with_name("copy")))
    run("restore copy.zip")
    receiver.answer, receiver.calls = 200, []
    assert "Add the channel again" in run("notifications send --again", code=3)
    run("notifications remove chat")
    run(f"notifications add Switch {receiver.url}")
    run("notifications send")
    assert receiver.calls == []


def test_the_demo_and_its_visitors_send_nothing(receiver, tmp_path):
    demo = Context(OWNER, OWNER.demo_workspace())
    add_channel(demo, "switch", receiver.url)
    tell("Simulated", workspace=demo.workspace)
    assert states() == [] and len(list_channels(owner_context())) == 1
    (tmp_path / "sandbox").mkdir()
    guest = Actor("visitor", Clearance.ADMIN, sandbox=tmp_path / "sandbox")
    with pytest.raises(NotAllowed):
        add_channel(Context(guest, guest.own_workspace()), "mine", receiver.url)


def test_bad_input_adds_no_channel(receiver):
    context = owner_context()
    add_channel(context, "switch", receiver.url)
    for name, address, topics in (
        ("SWITCH", receiver.url, ["alerts"]),
        ("", receiver.url, ["alerts"]),
        ("a", receiver.url, []),
        ("a", receiver.url, ["gossip"]),
        *(("a", address, ["alerts"]) for address in ("", "hunter2", "https://", "nosuch://hunter2", "a\nb")),
    ):
        with pytest.raises(InputError) as refusal:
            add_channel(context, name, address, topics)
        assert "hunter2" not in str(refusal.value)
    assert len(list_channels(context)) == 1
    member = Context(replace(OWNER, owns_machine=False), context.workspace)
    with pytest.raises(InputError, match="only its owner"):
        add_channel(member, "a", "syslog://")
