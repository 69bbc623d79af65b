import json
import shlex
import sys

import polars as pl
import pytest

from tests.desk.conftest import NEW_ROWS, PAST_ROWS, bundle, traffic  # noqa: F401
from trustguard import score
from trustguard.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(line, code=0):
        monkeypatch.setattr(sys, "argv", ["trustguard", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        return json.loads(out) if "--json" in line and not code else out + err

    return command


@pytest.fixture
def today(run, traffic, bundle, tmp_path):  # noqa: F811
    """A live model with its history, and the next rows in today.csv."""
    bundle.save(tmp_path / "wallets.tgm")
    traffic.head(PAST_ROWS).write_csv("past.csv")
    run("models import wallets.tgm --product 'My wallets'")
    assert "`trustguard history fill FILE --product 'My wallets'`" in run("models promote 1")
    assert run("history fill past.csv --json")["added"] == PAST_ROWS
    rows = traffic.tail(NEW_ROWS).drop("isFraud")
    rows.write_csv("today.csv")
    return rows


def counts(told):
    return [told[name] for name in ("rows", "added", "repeated", "corrected", "unreadable", "alerts")]


def test_a_night_can_be_run_twice_corrected_and_taken_back(run, today, traffic, bundle):  # noqa: F811
    alerted = today.filter(score(bundle, today, history=traffic.head(PAST_ROWS))["alert"])
    assert alerted.height > 2
    assert counts(run("ingest today.csv --json")) == [NEW_ROWS, NEW_ROWS, 0, 0, 0, alerted.height]
    again = run("ingest today.csv --json")
    assert (counts(again), again["upload"]) == ([NEW_ROWS, 0, NEW_ROWS, 0, 0, 0], 2)

    edited = alerted.head(2).with_columns(amount=pl.Series([str(alerted["amount"][0] + 1), "lots"]))
    edited.write_csv("fixed.csv")
    said = run("ingest fixed.csv")
    assert "2 rows: 0 added, 0 repeated, 1 corrected, 1 unreadable." in said
    assert f"Line 3 (txn {alerted['txn'][1]})" in said and "0 new, 1 updated by a correction" in said

    pl.DataFrame({"txn": [*alerted["txn"][:2], "unknown"]}).write_csv("frauds.csv")
    for added in (2, 0):
        told = run("labels frauds.csv --json")
        assert (told["added"], told["repeated"], told["unmatched"]) == (added, 2 - added, 1)

    today.tail(5).write_csv("part.csv")
    run("ingest part.csv")
    assert "another upload or the API sent them too: 5." in run("uploads withdraw 5")
    assert "Corrections undone: 1." in run("uploads withdraw 3")
    assert f"2,000 transactions, 0 labels and {alerted.height} alerts" in run("uploads withdraw 2")
    assert "already" in run("uploads withdraw 2")
    standing = [upload["name"] for upload in run("uploads list --json") if not upload["withdrawn_at"]]
    assert standing == ["frauds.csv", "past.csv"]
    assert run("products list --json") == [
        {"name": "My wallets", "live_version": bundle.version, "models": 1, "transactions": PAST_ROWS}
    ]


def test_a_model_is_named_by_its_number_or_version(run, today, bundle):  # noqa: F811
    assert "imported before" in run("models import wallets.tgm")
    for name in ("v1", "1", bundle.version, bundle.version[:6].upper()):
        assert run(f"models promote {name}") == "v1 · wallets is live for 'My wallets'.\n"
    assert "There is no model 'v2'" in run("models promote v2", code=2)
    assert [(model["version"], model["live"]) for model in run("models list --json")] == [
        (bundle.version, True)
    ]


def test_a_row_that_is_scored_despite_a_doubt_is_named(run, today):
    today.head(3).with_columns(amount=pl.Series([5.0, None, 7.0])).write_csv("blank.csv")
    told = run("ingest blank.csv --json")
    assert (told["added"], told["doubtful"]) == (3, 1) and told["first_doubtful"].startswith("Line 3")


def test_bad_input_records_nothing(run, today):
    today.head(3).with_columns(amount=pl.lit("lots")).write_csv("bad.csv")
    assert "No row of bad.csv can be read. Line 2" in run("ingest bad.csv --json", code=2)
    assert "No row of bad.csv" in run("history fill bad.csv", code=2)
    assert "Choose one of: 'My wallets'" in run("ingest today.csv --product Cards", code=2)
    assert "no upload 9" in run("uploads withdraw 9", code=2)
    assert len(run("uploads list --json")) == 1


def test_a_file_picked_for_its_fraud_is_recorded_with_a_warning(run, today, traffic):  # noqa: F811
    traffic.group_by("isFraud").tail(150).write_csv("picked.csv")
    assert "`trustguard uploads withdraw 2`" in run("ingest picked.csv")


def test_without_a_live_model_the_demo_is_not_used(run, home):
    for command in ("ingest", "labels", "history fill"):
        assert "`trustguard models promote VERSION`" in run(f"{command} today.csv", code=2)
    assert run("models list --json") == run("products list --json") == []
    assert not home.exists()
