"""A device's history is the same through every door, follows a correction, and can be read by a rule."""

from dataclasses import replace

import polars as pl
import pytest

import trustguard
from tests.ledger.conftest import payment, table
from trustguard.desk.fields import fields_of
from trustguard.desk.rules import Condition, Rule
from trustguard.features.entity_candidates import named_entities
from trustguard.services.desk.rules import save_rule
from trustguard.services.scoring.what_if import try_transaction

ON_DEVICE = "account of column deviceid: others"


def with_devices(rows):
    """Frauds come from devices that serve many accounts."""
    own = pl.col("Account").str.replace("A", "DEV-")
    return rows.with_columns(
        pl.when(pl.col("Fraud") == 1).then(pl.lit("DEV-9")).otherwise(own).alias("Device ID")
    )


@pytest.fixture(scope="module")
def device_model(training_rows):
    rows = with_devices(training_rows).with_columns(pl.col("Amount").reverse())
    entities = named_entities(trustguard.infer_schema(rows))
    return trustguard.train(rows, entities=entities, hyperparameters={"trees": 20}, complete=True)


def traffic(count=18):
    return [
        payment(n, 30 * n, 500 + n, f"A{100 + n % 7}", **{"Device ID": ("dev-1", "DEV-1 ", "DEV-2")[n % 3]})
        for n in range(count)
    ]


def test_every_door_gives_the_scores_of_one_file(open_bank, device_model):
    bank, rows = open_bank(device_model), traffic()
    expected = trustguard.score(device_model, table(rows))["fraud_probability"].to_list()
    bank.ingest(rows[:4])
    found = [answer["fraud_probability"] for row in rows[4:9] for answer in bank.call([row])]
    batch = bank.batch(rows[9:14])
    found += [batch.explain(n + 1).probability for n in range(5)]
    found += [answer["fraud_probability"] for answer in bank.call(rows[14:17])]
    found.append(try_transaction(bank.context, bank.scorer, rows[17]).probability)
    assert found == pytest.approx(expected[4:]) and len(set(expected)) > 3


def test_a_corrected_device_leaves_the_old_ones_history(open_bank, device_model):
    bank, rows = open_bank(device_model), traffic(4)

    def accounts_on_the_first_device():
        asked = payment(99, 999, 500, "A150", **{"Device ID": "DEV-1"})
        parts = try_transaction(bank.context, bank.scorer, asked).contributions
        return next((part.value, part.sentence) for part in parts if part.feature == ON_DEVICE)

    bank.batch(rows)
    assert accounts_on_the_first_device() == (3, "this device has served 3 other accounts")
    counts = bank.batch([rows[0] | {"Device ID": "DEV-7"}, rows[1] | {"Device ID": "dev-1"}]).summary.recorded
    assert (counts.corrected, counts.repeated) == (1, 1)
    assert accounts_on_the_first_device()[0] == 2


def test_a_rule_reads_an_entity_that_the_model_did_not_keep(open_bank, training_rows):
    model = trustguard.train(
        with_devices(training_rows), entities=(), hyperparameters={"trees": 5}, complete=True
    )
    bank, rows = open_bank(model), traffic(6)
    assert "Device ID" not in [column.name for column in model.inputs] and ON_DEVICE in fields_of(model)
    bank.call(rows[:1])
    shared = Rule("Shared device", (Condition(ON_DEVICE, "≥", 2),), on=True)
    save_rule(bank.context, bank.scorer, shared)
    save_rule(
        bank.context,
        bank.scorer,
        replace(
            shared, id="other", name="Listed", conditions=(Condition("entity deviceid", "is", ("dev -2",)),)
        ),
    )
    raised = [answer["raised_by"] for row in rows[1:] for answer in bank.call([row])]
    assert raised == [None, "Listed (v1)", "Shared device (v1)", "Shared device (v1)", "Listed (v1)"]


def test_an_edit_on_the_score_page_does_not_find_its_original_in_its_past(open_bank, device_model):
    bank, rows = open_bank(device_model), traffic(6)
    bank.batch(rows)
    edited = rows[3] | {"Time": rows[5]["Time"], "Amount": 77.0}
    expected = trustguard.explain(device_model, edited, history=table([*rows[:3], *rows[4:]]))

    def tried(row, **original):
        return replace(try_transaction(bank.context, bank.scorer, row, **original), verdict=None)

    assert tried(edited, instead_of=rows[3]) == expected
    assert tried(edited) != expected
    assert tried(rows[4]) == trustguard.explain(device_model, table(rows), row=5)
