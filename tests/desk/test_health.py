import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.desk.conftest import live_desk
from tests.unattended.receivers import receiving
from trustguard.data.conform import conform
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.desk.feed_checks import column_changes
from trustguard.desk.health import Level
from trustguard.desk.rhythm import longest_silence
from trustguard.models.training import train
from trustguard.services.admin.notifications import add_channel
from trustguard.services.context import owner_context
from trustguard.services.desk.monitoring import check_health
from trustguard.services.history import fill_history
from trustguard.services.ingestion import ingest
from trustguard.services.scoring.serving import Call, Serving
from trustguard.services.scoring.submissions import Submission
from trustguard.services.unattended import delivery, watchdog
from trustguard.services.uploads import withdraw_upload
from trustguard.workspace import idempotency
from trustguard.workspace.database import now

TIME, AMOUNT = "Transaction Date Time", "Amount (PKR)"
DAY = pl.col(TIME).dt.date()
MONDAY = datetime(2026, 3, 2, 2, tzinfo=UTC)


@pytest.fixture(scope="module")
def bank():
    """A model, its 26 days, and the days that follow. The fourth of those is a payday."""
    rows = simulate_bank(70_000, seed=5).transactions.filter(pl.date(2025, 11, 3) > DAY)
    past = rows.filter(pl.date(2025, 10, 29) > DAY)
    later = rows.tail(-past.height).drop("Is Fraud", "Fraud Reported Date").with_columns(day=DAY)
    bundle = train(past, history=False, hyperparameters={"trees": 20})
    return bundle, past, later.partition_by("day", include_key=False)


@pytest.fixture
def nightly(bank):
    """Three nightly files have come, and the fourth is `new`."""
    (bundle, past, days), context = bank, owner_context()
    fill_history(context, "bank", "past", past, bundle.schema)
    desk = live_desk(context, "bank", bundle, days[3])
    for nights_ago, day in zip((3, 2, 1), days, strict=False):
        ingest(context, desk.arrival(day), at=now() - timedelta(nights_ago))
    return desk


def levels(desk, **when):
    return {check.name: check.level for check in check_health(desk.context, desk.scorer, **when)}


def test_each_fault_of_a_file_leads_the_statement_and_a_payday_or_a_small_file_does_not(nightly, bank):
    day, tenth = bank[2][2], pl.int_range(pl.len()) % 10 == 0
    withdraw_upload(nightly.context, 4)
    faults = {
        r"Amount is (1\.[89]|2|2\.[12]) times": day.with_columns(pl.col(AMOUNT) * 2),
        r"Amount is \d{2,3} times": day.with_columns(pl.col(AMOUNT) * 100),
        "Device ID is blank in 100%": day.with_columns(pl.lit(None, pl.String).alias("Device ID")),
        "new value, such as 'QR', in 10%": day.with_columns(
            Channel=pl.when(tenth).then(pl.lit("QR")).otherwise("Channel")
        ),
        "of what a file usually covers": day.head(day.height // 2),
        "where these hours usually have": day.gather_every(2),
        "could not be read": day.with_columns(
            pl.when(tenth).then(pl.lit("twelve")).otherwise(pl.col(AMOUNT).cast(pl.String)).alias(AMOUNT)
        ),
    }
    for words, broken in faults.items():
        upload = nightly.score(broken).upload
        worst, *others = check_health(nightly.context, nightly.scorer)
        assert (worst.name, worst.level) == ("file", Level.PROBLEM), words
        assert pl.Series([worst.words]).str.contains(words).item() and "Check the export" in worst.words
        assert not any("No need to retrain" in check.headline for check in others)
        withdraw_upload(nightly.context, upload.number)
    for ordinary in (day, nightly.new):
        nightly.score(ordinary)
        assert levels(nightly)["file"] is levels(nightly)["day"] is Level.FINE
    nightly.score(bank[2][4].head(5))
    assert levels(nightly)["file"] is not Level.FINE and levels(nightly)["day"] is Level.FINE


def test_doubled_amounts_show_in_a_hundred_rows(bank):
    bundle, past, days = bank
    usual = conform(past.gather_every(10), bundle.schema).frame

    def flagged(day, factor):
        rows = conform(day.with_columns(pl.col(AMOUNT) * factor), bundle.schema, required=()).frame
        changes = column_changes(rows.sample(100, seed=0), usual, usual[TIME].dt.date(), bundle.schema)
        return "Amount" in [change.subject for change in changes]

    assert [sum(flagged(day, factor) for day in days) for factor in (1, 2, 0.5)] == [0, len(days), len(days)]


def test_the_command_exits_with_3_and_a_channel_hears_of_each_problem_once(nightly, command):
    with receiving() as hook:
        add_channel(nightly.context, "ops", hook.url)
        assert command("monitor")[0] == 0
        nightly.score(nightly.new.with_columns(pl.col(AMOUNT) * 100))
        code, said = command("monitor", "--json")
        assert code == 3 and json.loads(said)[0]["headline"] == "The latest file looks broken"
        assert "[problem] Latest file (Upload 5, new.csv)" in command("monitor")[1]
        assert len(hook.events("monitoring.problem")) == 1 and not hook.events("run.failed")
    assert command("monitor", "--product", "cards")[0] == 2


def test_a_feed_that_stops_is_noticed_though_the_last_file_keeps_being_sent(nightly, monkeypatch):
    for _ in range(2):
        nightly.score()
    assert levels(nightly, at=now() + timedelta(hours=26))["files"] is Level.FINE
    later = now() + timedelta(hours=33)
    ingest(nightly.context, nightly.arrival(nightly.new.head(100)), at=later)
    assert check_health(nightly.context, nightly.scorer, at=later)[0].headline == "Files have stopped coming"
    monkeypatch.setattr(watchdog, "now", lambda: later)
    with receiving() as hook:
        add_channel(nightly.context, "ops", hook.url)
        for _ in range(2):
            watchdog.look_around(nightly.context.workspace)
            delivery.deliver(nightly.context.workspace, 5)
        assert len(hook.events("feed.stopped")) == 1


@pytest.mark.slow
def test_api_calls_have_a_rhythm_of_their_own(desk):
    row = json.loads(desk.new.head(1).write_json())[0]
    Serving(desk.context.workspace).answer([Call("switch", [Submission("one", row)])])
    with desk.context.workspace.writing() as connection:
        (first,) = idempotency.find(connection, ["one"])["one"]
        earlier = [{"id": str(n), "at": first.at - timedelta(minutes=20 * n)} for n in range(1, 250)]
        connection.execute(idempotency.table.insert(), [vars(first) | each for each in earlier])
    assert [levels(desk, at=now() + timedelta(hours=h))["calls"] for h in (0, 1, 3)] == [
        "fine",
        "fine",
        "problem",
    ]


def test_a_weekday_feed_may_rest_at_the_weekend_and_not_on_a_tuesday():
    times = [MONDAY + timedelta(day, minutes=day % 7) for day in range(19) if day % 7 < 5]
    assert longest_silence(times) > timedelta(3)
    assert timedelta(1) < longest_silence(times[:-4]) < timedelta(1.5)
    assert longest_silence([MONDAY + timedelta(hours=n) for n in range(9)]) is None


def test_a_feed_without_a_schedule_is_seldom_called_stopped():
    pauses = np.random.default_rng(0).exponential(2, 400)
    times = [MONDAY + timedelta(day) for day in pauses.cumsum()]
    alarms = [times[n] - times[n - 1] > longest_silence(times[n - 17 : n]) for n in range(17, 400)]
    assert np.mean(alarms) < 0.02
