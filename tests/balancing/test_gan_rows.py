"""Rows must be valid whatever the network says, so these generators have random weights."""

from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trustguard.balancing.gan.generator import Generator, encoder_and_space
from trustguard.balancing.gan.recipes import gan_recipe
from trustguard.balancing.gan.row_encoder import distinct_frauds
from trustguard.balancing.gan.synthetic_ids import in_source_columns
from trustguard.data.conform import conform
from trustguard.data.roles import infer_schema
from trustguard.data.simulation.mobile_money import simulate
from trustguard.errors import InputError

ROWS = 600
WALLET = simulate(6000, seed=1)


@pytest.fixture(params=["default", "ffd"])
def recipe(request):
    return request.param


def untrained(frame, recipe, seed=0):
    schema, chosen, random = infer_schema(frame), gan_recipe(recipe), np.random.default_rng(seed)
    encoder, space = encoder_and_space(
        distinct_frauds(conform(frame, schema).strict(), schema), schema, chosen
    )
    points = space.points(random)
    groups = np.full(len(points), -1 if chosen.published else 0)
    architecture, _ = chosen.architectures(points.shape[1], groups.max() + 1)
    weights, inputs = [], architecture.inputs
    for layer in architecture.layers:
        zeros, ones = np.zeros(layer.units), np.ones(layer.units)
        weights += [random.normal(0, (2 / inputs) ** 0.5, (inputs, layer.units)), zeros]
        weights += [ones, zeros, zeros, ones] * layer.normalised
        inputs = layer.units
    return Generator(encoder, space, groups, architecture, weights)


def generated(frame, recipe="default", seed=0):
    return in_source_columns(untrained(frame, recipe, seed).rows(500), frame.lazy(), infer_schema(frame))


def cards(**changes):
    random = np.random.default_rng(0)
    who = random.integers(60, size=ROWS)
    moments = [
        datetime(2024, 3, 1) + timedelta(days=int(day), hours=int(hour), minutes=int(minute))
        for day, hour, minute in zip(
            random.integers(60, size=ROWS),
            random.choice([1, 2, 23], ROWS),
            random.integers(60, size=ROWS),
            strict=True,
        )
    ]
    columns = {
        "timestamp": moments,
        "cc_num": 4_000_000_000_000_000 + 7919 * who,
        "merchant": [f"Shop {number:03}" for number in random.integers(200, size=ROWS)],
        "category": random.choice(["travel", "fuel", "Grocery POS"], ROWS),
        "amount": random.lognormal(4, 1, ROWS).round(2),
        "first_name": [f"Name {chr(65 + number % 26)}" for number in who],
        "street": [f"{number} Mall Road" for number in who],
        "zip": 54_000 + who,
        "lat": 31 + who / 100,
        "dob": [date(1960, 1, 1) + timedelta(days=int(200 * number)) for number in who],
        "mcc": random.choice([5411, 6011, 4511], ROWS),
        "online": random.random(ROWS) < 0.3,
        "is_fraud": np.where(np.arange(ROWS) % 2, "Yes", "No"),
    }
    return (
        pl.DataFrame(columns)
        .with_columns(unix_time=pl.col("timestamp").dt.epoch("s"))
        .with_columns(**changes)
    )


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), name=st.sampled_from(["default", "ffd"]))
def test_balances_add_up_and_stay_in_range(seed, name):
    made, real = generated(WALLET, name, seed), WALLET.filter(isFraud=1)
    assert made.schema == WALLET.schema
    assert (made["oldbalanceOrg"] - made["amount"] - made["newbalanceOrig"]).abs().max() < 0.011
    assert set(made["type"]) <= set(real["type"])
    for column in ("step", "amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"):
        assert made[column].is_between(real[column].min(), real[column].max()).all()
        assert np.allclose(made[column], made[column].round(2), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "fact",
    [
        pl.col("amount") == pl.col("oldbalanceOrg"),
        pl.col("newbalanceOrig") == 0,
        pl.col("oldbalanceDest") == 0,
        pl.col("step") % 24 < 6,
    ],
    ids=["drains", "emptied", "new recipient", "at night"],
)
def test_exact_facts_keep_their_share(fact):
    real, made = (rows.select(fact.mean()).item() for rows in (WALLET.filter(isFraud=1), generated(WALLET)))
    assert real > 0.05
    assert made == pytest.approx(real, abs=0.07)


def test_a_zero_amid_signed_values_is_kept(recipe):
    change = np.random.default_rng(1).choice([-1, 0, 1], ROWS) * np.linspace(5, 9, ROWS)
    assert (generated(cards(limit_change=pl.Series(change)), recipe)["limit_change"] == 0).mean() > 0.05


def test_nobody_real_is_in_any_column(recipe):
    real = cards()
    made = generated(real, recipe)
    assert made.schema == real.schema
    assert made.null_count().sum_horizontal().item() == 0
    for column in ("cc_num", "merchant", "first_name", "street", "zip", "lat", "dob"):
        assert not set(made[column]) & set(real[column]), column
    for column in ("category", "mcc", "online"):
        assert set(made[column]) <= set(real[column])
    assert set(made["is_fraud"]) == {"Yes"}


def test_stand_ins_differ_from_earlier_stand_ins():
    mixed = pl.concat([WALLET, generated(WALLET)])
    assert not set(generated(mixed)["nameOrig"]) & set(mixed["nameOrig"])


def test_a_stand_in_tells_nothing_of_the_greatest_card_number():
    real = WALLET.with_columns(nameOrig=4532010004743782 - pl.int_range(pl.len()) % 900)
    assert generated(real)["nameOrig"].is_between(10**16, 10**16 + 10_000).all()


def test_times_keep_their_hours_and_clocks_agree(recipe):
    real = cards()
    made = generated(real, recipe)
    assert made["timestamp"].dt.hour().is_in([1, 2, 23]).mean() > 0.98
    assert made["timestamp"].is_between(real["timestamp"].min(), real["timestamp"].max()).all()
    assert (made["unix_time"] == made["timestamp"].dt.epoch("s")).all()
    assert (made["timestamp"].dt.year() - made["dob"].dt.year()).is_between(30, 65).all()


@pytest.mark.parametrize(
    "written",
    [
        pl.col("timestamp").dt.to_string("%Y-%m-%d %H:%M:%S"),
        pl.col("timestamp").dt.replace_time_zone("Asia/Karachi"),
        pl.col("timestamp").dt.epoch("ms"),
    ],
    ids=["text", "zoned", "epoch"],
)
def test_a_time_is_written_as_the_source_writes_it(written):
    real = cards(timestamp=written).drop("unix_time")
    made = generated(real)
    assert made.schema == real.schema
    hours = conform(made, infer_schema(real)).strict()["timestamp"].dt.hour()
    assert hours.is_in([1, 2, 23]).mean() > 0.98


def test_date_and_time_of_day_stay_two_columns():
    real = cards(date=pl.col("timestamp").dt.date(), time=pl.col("timestamp").dt.time())
    made = generated(real.drop("timestamp", "unix_time"))
    assert made["date"].dtype == pl.Date
    assert (made["time"] >= time(23)).mean() == pytest.approx(1 / 3, abs=0.1)


def test_a_files_own_derived_columns_follow_the_rest(recipe):
    fee = pl.Series(np.random.default_rng(2).integers(1, 40, WALLET.height) * 1.0)
    facts = {
        "newbalanceOrig": pl.col("oldbalanceOrg") - pl.col("amount") - pl.col("fee"),
        "gap": pl.col("newbalanceDest") - pl.col("oldbalanceDest") + pl.col("fee"),
        "hour": pl.col("step") % 24,
    }
    made = generated(WALLET.with_columns(fee=fee).with_columns(**facts), recipe)
    for name, fact in facts.items():
        assert made.select((pl.col(name) - fact).abs().max()).item() < 0.011, name


def test_blanks_keep_their_share():
    def blanked(name):
        return pl.when(pl.int_range(pl.len()) % 5 > 0).then(name)

    made = generated(cards(**{name: blanked(name) for name in ("amount", "category", "mcc", "dob")}))
    for name in ("amount", "category", "mcc", "dob"):
        assert made[name].is_null().mean() == pytest.approx(0.2, abs=0.07), name


def test_a_real_row_is_never_given_back(recipe):
    random = np.random.default_rng(3)
    real = pl.DataFrame({name: random.integers(10, size=ROWS) for name in "abc"}).with_columns(is_fraud=1)
    assert generated(real, recipe).join(real, real.columns).is_empty()


def test_a_table_of_a_few_categories_keeps_its_proportions():
    real = pl.DataFrame({"type": ["TRANSFER"] * 450 + ["CASH_OUT"] * 150, "is_fraud": [0, 1] * 300})
    assert (generated(real)["type"] == "TRANSFER").mean() == pytest.approx(0.75, abs=0.07)


def test_a_saved_generator_makes_the_same_rows(recipe, tmp_path):
    generator = untrained(cards(), recipe)
    generator.save(tmp_path)
    reopened = Generator.load(tmp_path, infer_schema(cards()), gan_recipe(recipe))
    assert reopened.rows(50, seed=4).equals(generator.rows(50, seed=4))
    assert not reopened.rows(50, seed=5).equals(generator.rows(50, seed=4))


@pytest.mark.parametrize(
    ("columns", "message"), [(["step", "amount"], "No label"), (["step", "nameOrig", "isFraud"], "No column")]
)
def test_a_table_with_nothing_to_learn_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        untrained(WALLET.select(columns), "default")
