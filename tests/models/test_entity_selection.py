"""Entities are found by header, by shape and by evidence, and are kept only where they help."""

import json
import zipfile
from datetime import datetime, timedelta
from io import BytesIO

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.models.evaluation.metrics import average_precision

ROWS = 12_000
QUICK = {"hyperparameters": {"trees": 40}}


def moments(days=90):
    return [datetime(2025, 1, 1) + timedelta(days * n / ROWS) for n in range(ROWS)]


def deployed(table, **settings):
    """The model, and its AP on the last fifth."""
    cut = table.height * 4 // 5
    model = trustguard.train(table[:cut], complete=True, **QUICK, **settings)
    scored = trustguard.score(model, table[cut:], history=table[:cut])
    return model, scored, average_precision(scored["Fraud"], scored["fraud_probability"])


@pytest.fixture(scope="module")
def sign_ups():
    """No account and no amount. Frauds come in bursts from one network, each from an address of its own."""
    random = np.random.default_rng(0)
    network, fraud = random.integers(40_000, size=ROWS), np.zeros(ROWS, int)
    for start in range(50, ROWS - 50, 300):
        burst = start + np.arange(0, 24, 2)
        network[burst], fraud[burst] = network[start], 1
    return pl.DataFrame(
        {
            "created_at": moments(),
            "peer": [f"10.{n // 250}.{n % 250}.{row % 250}" for row, n in enumerate(network)],
            "contact": [f"person{row}@mail{row % 7}.example" for row in range(ROWS)],
            "Fraud": fraud,
        }
    )


def test_a_sign_up_log_is_learnt_from_the_shape_of_its_values(sign_ups):
    model, scored, ap = deployed(sign_ups)
    assert "Peer's network" in model.card.entities and ap > 0.8
    assert scored.filter("alert")["reasons"].str.contains("this IP network was (last )?seen").mean() > 0.8
    with zipfile.ZipFile(BytesIO(model.to_bytes())) as archive:
        manifest = json.dumps(json.loads(archive.read("manifest.json")))
    assert "person" not in manifest and ".example" not in manifest
    assert not any(address in manifest for address in sign_ups["peer"])


def test_two_anonymous_numbers_are_found_to_be_one_card():
    random = np.random.default_rng(1)
    card = random.integers(900, size=ROWS)
    first, second = random.permutation(9000)[:40] + 1000, random.permutation(500)[:40] + 100
    table = pl.DataFrame(
        {
            "Date": moments(),
            "Amount": random.uniform(1, 500, ROWS).round(2),
            "a1": first[card % 40],
            "a2": second[(card // 40 + card) % 40],
            "a3": random.integers(100, 400, ROWS),
            "Fraud": (random.uniform(0, 900, 900)[card] < np.linspace(25, 70, ROWS)).astype(int),
        }
    )
    model, _, ap = deployed(table)
    assert {"a1", "a2"} in [set(entity.columns) for entity in model.features.history.entities]
    assert ap > deployed(table, entities=())[2] + 0.15


def test_the_test_rows_have_no_say_in_the_entities(sign_ups):
    late = pl.row_index() >= ROWS * 0.81
    other = sign_ups.with_columns(
        Fraud=pl.when(late).then(pl.col("contact").str.contains("mail3")).otherwise("Fraud")
    )
    first, second = (trustguard.train(t, complete=True, refit=False, **QUICK) for t in (sign_ups, other))
    assert first.version == second.version


def test_two_parties_alone_are_given_no_trial(traffic):
    stages = []
    trustguard.train(traffic, progress=lambda stage, *_, **__: stages.append(stage), refit=False, **QUICK)
    assert "Reading account history" in stages and "Choosing entities" not in stages


def test_a_model_of_one_week_uses_the_frauds_that_become_known_later():
    random = np.random.default_rng(2)
    terminal = random.integers(100, 400, 4 * ROWS)
    times = [datetime(2025, 1, 1) + timedelta(28 * n / len(terminal)) for n in range(len(terminal))]
    amounts, fraud = random.uniform(1, 500, len(terminal)).round(2), pl.col("Terminal ID")
    table = pl.DataFrame({"Date": times, "Terminal ID": terminal, "Amount": amounts})
    week, rest = table[:ROWS].with_columns(Fraud=fraud < 110), table[ROWS:].with_columns(Fraud=fraud > 390)
    model = trustguard.train(week, complete=True, **QUICK)
    last = trustguard.score(model, rest).tail(ROWS)
    assert average_precision(last["Fraud"].cast(pl.Int8), last["fraud_probability"]) > 0.9
    assert model.features.history.label_delay_days == 7 and model.card.test.ap < 0.5


def test_a_distance_stays_only_where_frauds_differ_in_it():
    random = np.random.default_rng(3)
    fraud, away = random.random(ROWS) < 0.03, random.normal(0, 0.1, ROWS)
    table = pl.DataFrame(
        {
            "Amount": random.uniform(1, 500, ROWS) + 300 * fraud,
            "home_lat": 24.86 + away[::-1] / 1e3,
            "Fraud": fraud,
        }
    ).with_columns(home_lon=pl.col("home_lat") + 42, lon=pl.col("home_lat") + 42)
    for shift, kept in ((0, False), (3 * fraud * (random.random(ROWS) < 0.2), True)):
        model = trustguard.train(
            table.with_columns(lat=24.86 + away + shift), refit=False, complete=True, **QUICK
        )
        assert ("Distance from home" in model.card.features) == kept
