import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.errors import InputError

FRAUD = pl.col("isFraud") == 1
SENT = pl.when(pl.col("type") == "CASH_IN").then(-pl.col("amount")).otherwise("amount")


@pytest.fixture(scope="module")
def traffic():
    return simulate(60_000, seed=1)


@given(rows=st.integers(1, 1_500), seed=st.integers(0, 2**32))
def test_any_size_is_exact_in_time_order_and_never_overdrawn(rows, seed):
    frame = simulate(rows, seed=seed)
    assert frame.shape == (rows, 11)
    assert frame["step"].is_sorted() and frame["step"].is_between(1, 743).all()
    assert (frame["amount"] > 0).all()
    assert (frame.select(pl.selectors.float()).min_horizontal() >= 0).all()
    assert (frame["nameOrig"] != frame["nameDest"]).all()


def test_the_seed_decides_the_table():
    assert simulate(3_000, seed=4).equals(simulate(3_000, seed=4))
    assert not simulate(3_000, seed=4).equals(simulate(3_000, seed=5))
    assert simulate(10).columns == [column.name for column in simulated_schema().columns]


def test_each_balance_follows_from_the_accounts_last_one(traffic):
    sides = [
        ("nameOrig", "oldbalanceOrg", "newbalanceOrig", -1),
        ("nameDest", "oldbalanceDest", "newbalanceDest", 1),
    ]
    legs = pl.concat(
        traffic.with_row_index().select("index", name=name, old=old, new=new, change=sign * SENT)
        for name, old, new, sign in sides
    ).sort("index")
    assert legs.select((pl.col("old") + pl.col("change") - pl.col("new")).abs().max()).item() < 0.005
    assert legs.select((pl.col("old") == pl.col("new").shift().over("name")).all()).item()


@pytest.mark.parametrize("seed", range(3))
def test_a_small_table_has_frauds_all_through_the_month(seed):
    frame = simulate(5_000, seed=seed)
    fifths = frame.group_by(pl.col("step") * 5 // 744).agg(FRAUD.sum())
    assert fifths.height == 5 and fifths["isFraud"].min() >= 20
    assert frame["isFraud"].mean() < 0.05


@pytest.mark.parametrize(
    "rule",
    [
        pl.col("amount") == pl.col("oldbalanceOrg"),
        (pl.col("amount") / pl.col("oldbalanceOrg")).is_between(0.45, 0.99) & (SENT > 0),
        (pl.col("type") == "TRANSFER") & pl.col("amount").is_between(45_000, 49_999),
        (pl.col("type") == "TRANSFER") & (pl.col("oldbalanceDest") == 0),
        (pl.col("type") == "TRANSFER")
        & (pl.col("nameOrig").n_unique().over("nameDest", pl.col("step") // 24) > 2),
        pl.col("step") % 24 < 6,
    ],
    ids=["whole drain", "partial drain", "structuring", "empty payee", "fan-in", "night"],
)
def test_each_pattern_marks_fraud_and_has_honest_look_alikes(traffic, rule):
    precision = traffic.filter(rule)["isFraud"].mean()
    assert 3 * traffic["isFraud"].mean() < precision < 0.7


def test_senders_can_appear_once_as_in_paysim(traffic):
    once = simulate(60_000, seed=1, repeat_customers=False)
    assert once["nameOrig"].n_unique() > 0.99 * once.height > 10 * traffic["nameOrig"].n_unique()
    assert once.drop("nameOrig", "nameDest").equals(traffic.drop("nameOrig", "nameDest"))


@pytest.mark.parametrize("settings", [{"rows": 0}, {"rows": 10**9}, {"rows": 5, "seed": -1}])
def test_an_impossible_request_is_refused(settings):
    with pytest.raises(InputError):
        simulate(**settings)
