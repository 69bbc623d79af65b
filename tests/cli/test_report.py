import json
import sys

import pytest

from trustguard.cli import main
from trustguard.data.simulation.mobile_money import simulate
from trustguard.models.bundle import load_bundle
from trustguard.scoring.scores import score
from trustguard.shipped import DEMO_MODEL


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    def command(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["trustguard", "report", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().err

    return command


def provisions(path):
    return [citation["provision"] for citation in json.loads(path.read_text())["citations"]]


def test_a_report_on_a_row_follows_its_score_and_the_facts(run, tmp_path):
    traffic = simulate(2_000, seed=3)
    traffic.write_csv(tmp_path / "day.csv")
    probability = score(load_bundle(DEMO_MODEL), traffic)["fraud_probability"]
    on_row = ("day.csv", "--model", DEMO_MODEL, "--out", "r.json", "--row")
    assert run(*on_row, probability.arg_max() + 1, "--fact", "disputed")[0] == 0
    assert {"section 7(1)", "section 36(2)"} <= set(provisions(tmp_path / "r.json"))
    assert run(*on_row, probability.arg_min() + 1)[0] == 0
    assert provisions(tmp_path / "r.json") == []


def test_a_report_on_a_note_needs_no_model(run, tmp_path):
    assert run("--note", "The account is dormant; he is not a PEP.", "--out", "r.json")[0] == 0
    assert provisions(tmp_path / "r.json") == ["Regulation 2, para 24(c)", "Regulation 2, para 24(d)"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "r.md"], "nothing to report on"),
        (["--fact", "pep", "--out", "r.docx"], ".md, .pdf or .json"),
        (["day.csv", "--out", "r.md"], "--model"),
        (["--fact", "pep", "--row", "2", "--out", "r.md"], "need a FILE"),
    ],
)
def test_bad_input_exits_with_one_message_and_writes_nothing(run, tmp_path, arguments, message):
    code, error = run(*arguments)
    assert (code, message in error, error.count("\n")) == (2, True, 1)
    assert list(tmp_path.glob("r.*")) == []


def test_the_cash_threshold_must_be_dated(run, monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_CTR_THRESHOLD", "2000000")
    code, error = run("--fact", "pep", "--out", "r.md")
    assert (code, "TRUSTGUARD_CTR_THRESHOLD_DATE" in error) == (2, True)
