import json
import sys

import polars as pl
import pytest

from trustguard.cli import main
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
        (lambda rows: rows.with_columns(amount=WORD_IN_ROW_5), TRAIN, ["Row 5", "'amount'", "'lots'"]),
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
