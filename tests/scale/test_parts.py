"""Working by parts, here or on Spark, gives what working in memory gives."""

import os
import shutil

import polars as pl
import pytest

import trustguard
from trustguard.errors import InputError
from trustguard.scale import parts, training

TWO_EXECUTOR_PROCESSES = "local-cluster[2,1,1024]"
SAME = ["fraud_probability", "alert", "reasons", "history_rows", "problem"]
QUICK = {"hyperparameters": {"trees": 20}}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 4000)


@pytest.fixture(scope="module")
def busy(traffic):
    """One merchant takes most payments, and some parties and times are blank."""
    row = pl.row_index()
    return traffic.with_columns(
        nameDest=pl.when(row % 97 == 0).then(None).when(row % 5 > 1).then(pl.lit("M1")).otherwise("nameDest"),
        nameOrig=pl.when(row % 89 > 0).then("nameOrig"),
        step=pl.when(row % 83 > 0).then("step"),
    )


def folder_of(frame, folder):
    folder.mkdir()
    for number, rows in enumerate(frame.iter_slices(8000)):
        rows.write_parquet(folder / f"{number}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize("out", ["scores.parquet", "scores.csv", "scores"])
def test_scores_equal_those_in_memory(model, busy, tmp_path, out):
    tally = trustguard.score_file(model, folder_of(busy, tmp_path / "in"), tmp_path / out)
    written = (pl.read_csv if out.endswith("csv") else pl.read_parquet)(tmp_path / out)
    expected = trustguard.score(model, busy)
    assert written.select("nameOrig", *SAME).rows() == expected.select("nameOrig", *SAME).rows()
    assert (tally.rows, tally.alerts) == (busy.height, expected["alert"].sum())
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(["in", out])


def test_a_csv_is_scored_against_a_folder_of_history_that_overlaps_it(model, busy, tmp_path):
    today = busy.tail(3000).drop("isFraud")
    today.write_csv(tmp_path / "today.csv")
    history = folder_of(busy.head(10_000), tmp_path / "past")
    trustguard.score_file(model, tmp_path / "today.csv", tmp_path / "out.parquet", history=history)
    expected = trustguard.score(model, today, history=busy.head(10_000))
    assert pl.read_parquet(tmp_path / "out.parquet").select(SAME).equals(expected.select(SAME))


def test_a_folder_that_needs_no_sampling_trains_the_same_model(busy, tmp_path):
    by_parts = trustguard.train_file(folder_of(busy, tmp_path / "in"), **QUICK)
    assert by_parts.version == trustguard.train(busy, **QUICK).version


def test_a_sample_keeps_its_history_and_the_real_fraud_rate(traffic, model, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SAMPLED_ROWS", 4000)
    bundle = trustguard.train_file(folder_of(traffic, tmp_path / "in"), **QUICK)
    assert (bundle.uses_history, bundle.schema.legit_weight, bundle.card.legit_weight) == (True, 1, 3)
    assert bundle.card.test.fraud_rate == pytest.approx(model.card.test.fraud_rate, rel=0.15)
    assert bundle.card.test.ap > 2 * bundle.card.baseline.ap


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path, rows: path.write_bytes(b"PAR1 cut short"), "9.parquet is damaged"),
        (lambda path, rows: rows.drop("amount").write_parquet(path), "9.parquet has other columns"),
    ],
)
def test_a_bad_file_in_a_folder_is_named(model, traffic, tmp_path, spoil, message):
    spoil(folder_of(traffic, tmp_path / "in") / "9.parquet", traffic)
    with pytest.raises(InputError, match=message):
        trustguard.score_file(model, tmp_path / "in", tmp_path / "out.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java") and not os.environ.get("CI"), reason="Spark needs Java")
def test_spark_executors_give_one_machines_model_and_scores(busy, tmp_path):
    source = folder_of(busy, tmp_path / "in")
    bundle = trustguard.train_file(source, spark=TWO_EXECUTOR_PROCESSES, scratch=tmp_path, **QUICK)
    assert bundle.version == trustguard.train(busy, **QUICK).version
    trustguard.score_file(bundle, source, tmp_path / "scores", spark=TWO_EXECUTOR_PROCESSES)
    assert (
        pl.read_parquet(tmp_path / "scores").select(SAME).equals(trustguard.score(bundle, busy).select(SAME))
    )


def test_what_spark_hides_is_not_read(model, traffic, tmp_path):
    folder = tmp_path / "_exports"
    for name in ("_day=1/a", "b", "_temporary/0/b", ".staging/b", "_day=1/.a", "_delta_log/1.checkpoint"):
        trustguard.write_table(traffic.head(50), folder / f"{name}.parquet")
    assert trustguard.score_file(model, folder, tmp_path / "out.csv").rows == 100


def test_a_bad_row_is_named_by_its_place_in_its_own_file(model, traffic, tmp_path):
    amount = pl.when(pl.row_index() == 4500).then(pl.lit("lots")).otherwise(pl.col("amount").cast(pl.String))
    rows = traffic.with_columns(amount=amount)
    trustguard.write_table(rows.tail(500), tmp_path / "in" / "a.parquet")
    trustguard.write_table(rows.head(5000), tmp_path / "in" / "may" / "b.parquet")
    tally = trustguard.score_file(model, tmp_path / "in", tmp_path / "out.csv")
    assert tally.first_problem.startswith("Row 4,501 of may/b.parquet: column 'amount'")
    with pytest.raises(InputError, match=r"^Row 4,501 of may/b\.parquet: column 'amount'"):
        trustguard.train_file(tmp_path / "in")

    (tmp_path / "day.csv").write_text("Daily report\n\n" + rows.head(5000).write_csv())
    for history in (None, folder_of(traffic.tail(50), tmp_path / "past")):
        tally = trustguard.score_file(model, tmp_path / "day.csv", tmp_path / "out.csv", history=history)
        assert tally.first_problem.startswith("Line 4,504: column 'amount'")


@pytest.mark.parametrize(
    ("source", "out"),
    [("a.xlsx", "a.xlsx"), ("in", "in/scores.parquet"), ("in", "in/new/scores"), ("a.xlsx", "past.csv")],
)
def test_scores_never_land_on_an_input(model, traffic, tmp_path, source, out):
    for name in ("a.xlsx", "in/a.parquet", "past.csv"):
        trustguard.write_table(traffic.head(20), tmp_path / name)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(InputError, match="input"):
        trustguard.score_file(model, tmp_path / source, tmp_path / out, history=tmp_path / "past.csv")
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
