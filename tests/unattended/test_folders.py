import json
import os
import time
from pathlib import Path

import polars as pl
import pytest

import trustguard
from tests.side_tables.conftest import QUICK, make_export
from trustguard.services.unattended import folders

INBOX = Path("inbox")


def drop(name, content, age=3600):
    INBOX.mkdir(exist_ok=True)
    text = content.write_csv() if isinstance(content, pl.DataFrame) else content
    (INBOX / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    os.utime(INBOX / name, (time.time() - age,) * 2)


def names(told):
    return [each["file"] for each in told["files"]]


def test_files_go_by_their_rows_times_and_only_once(desk, run, monkeypatch):
    alerts = int(desk.results()["alert"].sum())
    early, middle, late = desk.new.iter_slices(700)
    drop("01-04.csv", late, age=5000)
    drop("30-03.csv", early, age=4000)
    drop("31-03.csv", middle, age=4500)
    drop("00-fixes.csv", early.head(2).with_columns(pl.col("amount") + 1))
    drop("30-03 (1).csv", early, age=3000)
    told = run("ingest inbox --json")
    assert names(told) == ["30-03.csv", "00-fixes.csv", "31-03.csv", "01-04.csv"]
    assert (told["added"], told["corrected"], told["alerts"]) == (2000, 2, alerts)

    run("uploads withdraw 5")
    drop("copy.csv", early)
    drop("31-03.csv", middle)
    again = run("ingest inbox --json")
    assert (again["rows"], again["skipped"]) == (0, 6)
    monkeypatch.setattr(Path, "open", None)
    assert run("ingest inbox") == "0 files recorded, 6 with nothing new.\n"


def test_a_file_that_was_ingested_by_name_is_skipped(desk, run):
    drop("a.csv", desk.new.head(5))
    run("ingest inbox/a.csv")
    assert run("ingest inbox --json")["skipped"] == 1


def test_no_file_holds_up_the_others(desk, run, command):
    good, cut, locked, late = (part.write_csv() for part in desk.new.head(40).iter_slices(10))
    for name in (".hidden.csv", "~$book.xlsx", "a.csv.part", "README.txt", "_SUCCESS", "locked.csv.lock"):
        drop(name, late)
    (INBOX / "archive.csv").mkdir()
    (INBOX / "gone.csv").symlink_to("nowhere")
    drop("a-bad.csv", "name,town\nAli,Lahore\n")
    drop("b-cut.parquet", b"PAR1 and no more")
    drop("holiday.csv", good.splitlines()[0] + "\n")
    drop("cut.csv", cut[:-9], age=5)
    drop("empty.csv", "", age=5)
    drop("locked.csv", locked, age=5)
    drop("good.csv", good)
    code, said = command("ingest", "inbox", "--json")
    told = json.loads(said.splitlines()[0])
    assert (code, names(told), told["skipped"]) == (2, ["good.csv"], 1)
    assert sorted(told["waiting"]) == ["cut.csv", "empty.csv", "locked.csv"]
    assert sorted(why[:5] for why in told["refused"]) == ["a-bad", "b-cut"]

    drop("cut.csv", cut)
    (INBOX / "locked.csv.lock").unlink()
    told = run("ingest inbox --pattern '[cl]*' --json")
    assert (names(told), told["added"], told["corrected"]) == (["cut.csv", "locked.csv"], 20, 0)


def test_a_file_that_grows_while_it_is_watched_is_left(desk, run, monkeypatch):
    drop("today.csv", desk.new.head(5), age=0)
    with monkeypatch.context() as patch:
        patch.setattr(folders.time, "sleep", lambda _: drop("today.csv", desk.new.head(9), age=5))
        assert run("ingest inbox --json")["waiting"] == ["today.csv"]
    assert run("ingest inbox --json")["added"] == 9


@pytest.mark.slow
def test_side_tables_are_refreshed_before_the_payments(run):
    export = make_export(rows=1_200)
    trustguard.train(export.payments, join=export.tables, history=False, **QUICK).save("bank.tgm")
    run("models import bank.tgm")
    run("models promote 1")
    drop("a.csv", export.payments.tail(50), age=9000)
    for name, table in export.tables.items():
        drop(f"{name}-2026-03-01.csv", table)
    told = run("ingest inbox --json")
    assert (told["added"], {each["table"] for each in told["tables"]}) == (50, set(export.tables))
    assert run("ingest inbox --json")["skipped"] == len(export.tables) + 1
