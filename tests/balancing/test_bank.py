"""Made-up frauds on a table with entities and places."""

import zipfile
from io import BytesIO

import polars as pl
import pytest

import trustguard
from tests.balancing.test_gan_rows import generated
from trustguard.balancing.gan.recipes import gan_recipe
from trustguard.data.simulation.bank.export import simulate_bank

ROWS = simulate_bank(6000, seed=2).transactions
IDENTIFIERS = ("Device ID", "IP Address", "Customer ID", "Account IBAN", "Beneficiary IBAN")


def test_generated_rows_hold_no_real_identifier_or_place():
    made = generated(ROWS)
    assert made.columns == ROWS.columns
    for name in (*IDENTIFIERS, "Latitude"):
        assert made[name].count()
        assert not made[name].is_in(ROWS[name].drop_nulls().implode()).any(), name


@pytest.mark.parametrize(
    ("balance", "stage"), [("drain", "Drain simulation"), pytest.param("gan", "GAN", marks=pytest.mark.slow)]
)
def test_a_model_learns_from_made_up_frauds_with_entities_and_keeps_no_identifier(
    balance, stage, monkeypatch
):
    monkeypatch.setattr(
        "trustguard.balancing.gan.recipes.gan_recipe", lambda name: gan_recipe(name, epochs=2)
    )
    bundle = trustguard.train(ROWS, balance=balance, hyperparameters={"trees": 20})
    real, balanced = bundle.card.stages
    assert (balanced.name, balanced.frauds > real.frauds) == (stage, True)
    assert "Device ID" in bundle.features.history.columns
    assert bundle.card.test.ap > 5 * bundle.card.test.fraud_rate
    archive = zipfile.ZipFile(BytesIO(bundle.to_bytes()))
    stored = pl.Series([archive.read(name).decode("latin-1") for name in archive.namelist()])
    for name in IDENTIFIERS:
        assert not stored.str.contains_any(ROWS[name].drop_nulls().unique().to_list()).any(), name
