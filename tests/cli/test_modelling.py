import json
import sys
from datetime import datetime

import polars as pl
import pytest

from trustguard import load_bundle, simulate, train
from trustguard.cli import main
from trustguard.data.schema import Role
from trustguard.scoring.scores import score


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["trustguard", *line.split()])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return command


def test_simulate_train_score_explain(run):
    assert run("simulate --rows 6000 --seed 2 --out rows.csv")[0] == 0
    card = json.loads(run("train rows.csv --out model.tgm --json")[1])
    assert card["test"]["ap"] > card["baseline"]["ap"]
    assert "One rule" in run("train rows.csv --out other.tgm --model logistic --no-history")[1]

    assert run("score rows.csv --model model.tgm --out scored.parquet")[:2] == (0, "")
    scored = pl.read_parquet("scored.parquet")
    row = scored["fraud_probability"].arg_max()
    explanation = json.loads(run(f"explain rows.csv --model model.tgm --row {row + 1} --json")[1])
    assert explanation["probability"] == scored["fraud_probability"][row]
    total = explanation["base"] + sum(part["shap"] for part in explanation["contributions"])
    assert total == pytest.approx(explanation["output"], abs=1e-4)
    assert scored["reasons"][row] in run(f"explain rows.csv --model model.tgm --row {row + 1}")[1]


TRAIN, SCORE = "train bad.csv --out new.tgm", "score bad.csv --model model.tgm --out new.csv"
WORD_IN_ROW_5 = pl.when(pl.row_index() == 4).then(pl.lit("lots")).otherwise(pl.col("amount").cast(str))


@pytest.mark.parametrize(
    ("spoil", "line", "words"),
    [
        (lambda rows: rows.drop("isFraud", "isFlaggedFraud"), TRAIN, ["label", "--label"]),
        (lambda rows: rows.filter(isFraud=0), TRAIN, ["'isFraud'", "one class"]),
        (lambda rows: rows.head(150), TRAIN, ["'isFraud'"]),
        (lambda rows: rows.with_columns(amount=WORD_IN_ROW_5), TRAIN, ["Line 6", "'amount'", "'lots'"]),
        (lambda rows: rows.head(0), TRAIN, ["bad.csv"]),
        (lambda rows: rows, f"{TRAIN} --label nothing", ["'nothing'"]),
        (lambda rows: rows.drop("amount"), SCORE, ["Missing column 'amount'"]),
        (lambda rows: rows, "score bad.csv --model bad.csv --out new.csv", ["damaged"]),
        (lambda rows: rows, "score bad.csv --model model.tgm --out model.tgm", ["overwrite"]),
        (lambda rows: rows, "explain bad.csv --model model.tgm --row 0", ["no row 0"]),
        (lambda rows: rows, "train absent.csv --out new.tgm", ["absent.csv"]),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(run, traffic, model, tmp_path, spoil, line, words):
    spoil(traffic).write_csv("bad.csv")
    model.save("model.tgm")
    code, out, error = run(line)
    assert (code, out, len(error.splitlines())) == (2, "", 1)
    assert [word for word in words if word not in error] == []
    assert not list(tmp_path.glob("new.*"))


def test_a_file_as_a_spreadsheet_saves_it_scores_as_the_clean_one(run, traffic, model, tmp_path):
    clean = traffic.tail(400)
    saved = clean.with_columns(
        pl.col("type").str.to_lowercase().str.replace("_", " "),
        amount="Rs. " + pl.col("amount").cast(str).str.replace(".", ",", literal=True),
        isFraud=pl.col("isFraud").replace_strict({0: "legit", 1: "FRAUD"}),
    ).select(pl.col(name).alias(f" {name.upper()}") for name in reversed(clean.columns))
    table = saved.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    (tmp_path / "saved.csv").write_bytes(f"Wallet payments\r\n\r\n{table}\r\nTotal\r\n".encode("utf-16"))
    model.save("model.tgm")

    assert run("score saved.csv --model model.tgm --out scored.parquet")[0] == 0
    results = ["fraud_probability", "alert", "history_rows", "problem"]
    expected = score(model, clean)[results]
    assert pl.read_parquet("scored.parquet")[results].equals(expected)
    assert score(model, "saved.csv")[results].equals(expected)


def as_a_bank_exports(rows):
    return rows.select(
        (datetime(2026, 3, 13) + pl.duration(hours="step")).alias("Txn Date"),
        Account="nameOrig",
        Beneficiary="nameDest",
        Amount="amount",
        Fraud="isFraud",
    )


@pytest.fixture(scope="module")
def export():
    return as_a_bank_exports(simulate(3000, seed=2))


@pytest.fixture(scope="module")
def export_model(export):
    return train(export)


@pytest.mark.parametrize(("fraud", "honest"), [("Confirmed", "Cleared"), (-1, 1)])
def test_a_label_in_other_words_gives_the_same_model_and_scores(run, export, export_model, fraud, honest):
    export.with_columns(pl.col("Fraud").replace_strict({1: fraud, 0: honest})).write_csv("words.csv")
    code, _, question = run("train words.csv --out model.tgm")
    assert code == 2
    assert [word for word in (f"'{fraud}'", f"'{honest}'", "--fraud-value") if word not in question] == []

    assert f"{fraud} is fraud" in run(f"train words.csv --out model.tgm --fraud-value {fraud}")[1]
    model, results = load_bundle("model.tgm"), ["fraud_probability", "problem"]
    assert model.version == export_model.version
    assert score(model, "words.csv")[results].equals(score(export_model, export)[results])


def test_one_days_dates_are_scored_once_their_order_is_given(run, export, export_model):
    export_model.save("model.tgm")
    export.write_csv("history.csv")
    today = export.tail(20).with_columns(pl.lit(datetime(2026, 4, 3, 9)).alias("Txn Date"))
    expected = score(export_model, today, history=export)["fraud_probability"]
    line = "today.csv --model model.tgm --history history.csv"
    for option, layout in (("--day-first", "%d/%m/%Y %H:%M"), ("--month-first", "%m/%d/%Y %H:%M")):
        today.write_csv("today.csv", datetime_format=layout)
        code, _, question = run(f"score {line} --out out.parquet")
        assert (code, option in question) == (2, True)
        assert run(f"score {line} --out out.parquet {option}")[0] == 0
        assert pl.read_parquet("out.parquet")["fraud_probability"].equals(expected)
        assert json.loads(run(f"explain {line} --json {option}")[1])["probability"] == expected[0]


def test_destroyed_accounts_train_and_score_as_unknown_ones(run, export):
    spoilt = pl.row_index() % 100 < 2
    damage = pl.when(pl.row_index() % 2 == 0).then(pl.lit("4.42786E+18")).otherwise(pl.lit("#REF!"))
    export.with_columns(Account=pl.when(spoilt).then(damage).otherwise("Account")).write_csv("rows.csv")
    blank = export.with_columns(Account=pl.when(~spoilt).then("Account"))
    assert "60 rows have an unknown account" in run("train rows.csv --out model.tgm")[1]
    model = load_bundle("model.tgm")
    scored = score(model, "rows.csv")
    assert scored["fraud_probability"].equals(score(model, blank)["fraud_probability"])
    assert scored["problem"].str.contains("spreadsheet").sum() == 60


def test_roles_and_the_clocks_unit_are_corrected_and_shown(run):
    simulate(3000, seed=2).rename({"nameOrig": "x=y"}).write_csv("rows.csv")
    card = run("train rows.csv --out model.tgm --role x=y=account --role type=ignored --time-unit day")[1]
    schema = load_bundle("model.tgm").schema
    assert (schema[Role.ACCOUNT], schema.has(Role.TYPE), schema.seconds_per_tick) == ("x=y", False, 86_400)
    assert "'step' is taken for 1 day" in card
    assert run("train rows.csv --out model.tgm --role account")[0] == 2
