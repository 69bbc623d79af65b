"""The anomaly model, from a table with no labels to scores, reasons and reports."""

import json
import re

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard import InputError
from trustguard.models.card_text import card_text
from trustguard.models.evaluation.metrics import average_precision
from trustguard.reports.formats import report_bytes

LABELS = ["Is Fraud", "Fraud Reported Date"]
CALLED_A_PROBABILITY = re.compile(r"probabilit|chance", re.IGNORECASE)


@pytest.fixture(scope="module")
def bank():
    return trustguard.simulate_bank(12_000, seed=3).transactions


@pytest.fixture(scope="module")
def export(bank):
    return bank.drop(LABELS)


@pytest.fixture(scope="module")
def anomaly(export):
    return trustguard.train(export[:9_600], model="anomaly")


@pytest.fixture(scope="module")
def scored(anomaly, export):
    return trustguard.score(anomaly, export)


def test_it_finds_later_frauds_that_it_was_never_told_about(bank, scored):
    labels = bank["Is Fraud"][9_600:]
    assert average_precision(labels, scored["anomaly_score"][9_600:]) > 10 * labels.mean()
    assert scored.filter("alert")["reasons"].str.len_chars().min() > 0


def test_without_labels_the_card_has_no_figures(anomaly):
    card = trustguard.load_bundle(anomaly.to_bytes()).card
    assert (card.test, card.baseline, card.validation_ap, card.warnings) == (None, None, None, ())
    assert "AP" not in card_text(anomaly)


def test_labels_measure_it_and_teach_it_nothing(anomaly, bank, export, scored):
    told = trustguard.train(bank[:9_600], model="anomaly")
    assert trustguard.score(told, bank)["anomaly_score"].equals(scored["anomaly_score"])
    assert told.threshold == anomaly.threshold
    tested = slice(9_600 - told.card.test.rows, 9_600)
    held_out = trustguard.score(told.as_measured, export)["anomaly_score"][tested]
    assert told.card.test.ap == pytest.approx(average_precision(bank["Is Fraud"][tested], held_out))


def test_the_threshold_gives_the_alerts_a_day_that_were_asked_for(export):
    model = trustguard.train(export[:9_600], model="anomaly", alerts_a_day=6)
    later = trustguard.score(model, export)[9_600:]
    times = later["Transaction Date Time"]
    assert later["alert"].sum() / (times.max() - times.min()).days == pytest.approx(6, rel=0.35)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (2000, {}, r"--frauds.*--model anomaly"),
        (2000, {"model": "anomaly", "alerts_a_day": 5000}, "Ask for at most"),
        (2000, {"model": "anomaly", "alerts_a_day": float("nan")}, "above 0"),
        (2000, {"model": "anomaly", "recipe": "sparkov-ann"}, "learns from labels"),
        (50, {"model": "anomaly"}, "at least 200 rows"),
    ],
)
def test_what_cannot_work_says_how_to_go_on(export, rows, settings, message):
    with pytest.raises(InputError, match=message):
        trustguard.train(export[:rows], **settings)


def test_columns_of_unknown_meaning_are_judged_together():
    random = np.random.default_rng(0)
    a = random.normal(size=3000)
    table = pl.DataFrame({"V1": a, "V2": a + random.normal(0, 0.2, 3000), "V3": random.normal(size=3000)})
    model = trustguard.train(table, model="anomaly")
    agreeing, clashing = (trustguard.explain(model, {"V1": 1.0, "V2": v, "V3": 0.0}) for v in (1.0, -1.0))
    assert (agreeing.alert, clashing.alert) == (False, True)
    assert {part.feature for part in clashing.contributions[:2]} == {"V1", "V2"}
    assert clashing.base + sum(part.shap for part in clashing.contributions) == pytest.approx(clashing.output)


def test_scoring_again_replaces_the_other_kind_of_score(anomaly, scored):
    earlier = scored.tail(20).rename({"anomaly_score": "fraud_probability"})
    assert trustguard.score(anomaly, earlier).columns == scored.columns
    assert "anomaly_score" not in trustguard.train(scored, model="anomaly").features.columns


def test_no_command_calls_its_score_a_probability(export, scored, tmp_path, command):
    file, model, out = (tmp_path / name for name in ("bank.csv", "model.tgm", "scored.csv"))
    export.write_csv(file)
    row = scored["anomaly_score"].arg_max() + 1
    printed = [
        command("train", file, "--model", "anomaly", "--out", model)[1],
        command("score", file, "--model", model, "--out", out)[1] + out.read_text()[:1000],
        command("explain", file, "--model", model, "--row", row)[1],
        command("explain", file, "--model", model, "--row", row, "--json")[1],
    ]
    assert all(re.search("anomaly.score", text, re.IGNORECASE) for text in printed)
    assert not CALLED_A_PROBABILITY.search(" ".join(printed))


def test_no_report_calls_its_score_a_probability(anomaly, export, scored):
    report = trustguard.report(trustguard.explain(anomaly, export, row=scored["anomaly_score"].arg_max() + 1))
    text, fields = report_bytes(report, ".md").decode(), json.loads(report_bytes(report, ".json"))
    assert "The anomaly score is" in text
    assert fields["score"]["anomaly_score"] == scored["anomaly_score"].max()
    assert not CALLED_A_PROBABILITY.search(text + json.dumps(fields))


def test_a_folder_of_parts_gives_the_same_scores(anomaly, export, scored, tmp_path):
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(export[:9_600].iter_slices(4_800)):
        part.write_parquet(tmp_path / "parts" / f"{number}.parquet")
    trustguard.score_file(anomaly, tmp_path / "parts", tmp_path / "out.parquet")
    by_parts = trustguard.read_table(tmp_path / "out.parquet")["anomaly_score"]
    np.testing.assert_allclose(by_parts, scored["anomaly_score"][:9_600])
    assert trustguard.train_file(tmp_path / "parts", model="anomaly").card.features == anomaly.card.features
