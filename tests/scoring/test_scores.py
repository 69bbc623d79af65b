import math
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trustguard
from trustguard.data.schema import Column, Kind, Role
from trustguard.demo import demo_transactions
from trustguard.features.entities import Entity, EntityPart
from trustguard.features.history import HistoryRules
from trustguard.features.history_features import history_features
from trustguard.scoring.balances import settle
from trustguard.scoring.batch import read_for, read_history
from trustguard.scoring.words import strongest
from trustguard.shipped import DEMO_MODEL

DRAIN = {
    "step": 699,
    "type": "TRANSFER",
    "amount": 48_000.0,
    "nameOrig": "C1",
    "oldbalanceOrg": 48_000.0,
    "newbalanceOrig": 0.0,
    "nameDest": "C2",
    "oldbalanceDest": 150.0,
    "newbalanceDest": 48_150.0,
}


@pytest.fixture(scope="module")
def demo():
    return trustguard.load_bundle(DEMO_MODEL)


def test_the_shipped_model_belongs_to_todays_simulator(demo):
    held = demo.card.parts["test"].rows
    rows = demo_transactions()
    scored = trustguard.score(demo, rows.tail(held), history=rows)
    assert scored.filter("alert", isFraud=1).height == demo.card.test.caught


def test_a_drain_is_explained_in_words(demo):
    explanation = trustguard.explain(demo, DRAIN)
    assert "the transfer takes 100% of the balance" in explanation.reasons
    assert 1 / (1 + math.exp(-explanation.output)) == pytest.approx(explanation.probability)
    assert [(part.label, part.shown) for part in explanation.contributions if part.feature == "type"] == [
        ("Type", "Transfer")
    ]


def test_every_row_comes_back_in_order_and_alerts_have_reasons(model, traffic):
    scored = trustguard.score(model, traffic)
    assert scored.select(traffic.columns).equals(traffic)
    assert scored["alert"].equals(scored["risk_tier"].is_in(["High", "Critical"]))
    assert scored["alert"].equals(scored["reasons"].str.len_chars().fill_null(0) > 0)
    assert trustguard.score(model, scored).equals(scored)


def test_scoring_in_chunks_changes_nothing(model, traffic, monkeypatch):
    whole = trustguard.score(model, traffic)
    monkeypatch.setattr("trustguard.features.transactions.CHUNK_ROWS", 1000)
    assert trustguard.score(model, traffic).equals(whole)


def test_pandas_scores_as_polars_does(model, traffic):
    rows = traffic.tail(200)
    assert trustguard.score(model, rows.to_pandas())["fraud_probability"].equals(
        trustguard.score(model, rows)["fraud_probability"]
    )


@given(st.floats(0.001, 1), st.floats(0.001, 1))
def test_a_higher_threshold_never_flags_more(model, traffic, one, other):
    low, high = (
        trustguard.score(model.with_threshold(t), traffic.tail(100))["alert"] for t in sorted((one, other))
    )
    assert (low | ~high).all()


@pytest.mark.parametrize(
    ("change", "problem", "scored"),
    [
        ({"amount": None}, "'amount' is blank", True),
        ({"type": "CRYPTO"}, "'type' is 'CRYPTO', which the model never saw", True),
        ({"amount": "-5"}, "'amount' is negative", True),
        ({"amount": "lots"}, "column 'amount' holds 'lots'", False),
    ],
)
def test_an_odd_row_is_pointed_out_and_spoils_no_other(demo, change, problem, scored):
    rows = pl.DataFrame([{**DRAIN, "amount": "48000"}, {**DRAIN, "amount": "48000", **change}])
    clean, odd = trustguard.score(demo, rows).rows(named=True)
    assert (clean["problem"], clean["fraud_probability"]) == (
        None,
        trustguard.explain(demo, DRAIN).probability,
    )
    assert problem in odd["problem"]
    assert (odd["fraud_probability"] is not None) is (odd["alert"] is not None) is scored


def test_a_categorys_spelling_does_not_matter(demo):
    one, other = (trustguard.explain(demo, {**DRAIN, "type": kind}) for kind in ("CASH_OUT", " cash out"))
    assert (other.probability, other.problems) == (one.probability, ())


@pytest.mark.parametrize("column", ["amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "type"])
def test_a_blank_does_not_turn_honest_payments_into_alerts(demo, column):
    rows = demo_transactions()
    honest = rows.tail(2000).filter(isFraud=0).with_columns(pl.lit(None, rows[column].dtype).alias(column))
    assert trustguard.score(demo, honest, history=rows.head(-2000))["alert"].mean() < 0.02


@pytest.mark.parametrize(
    ("change", "after", "problems"),
    [
        ({"amount": 8000.0}, (40_000, 8150), ()),
        ({"amount": 100.0, "type": "CASH_IN"}, (48_100, 50), ()),
        ({"amount": 50_000.0}, (0, 50_150), ("the amount is more than the account held",)),
    ],
)
def test_balances_follow_the_amount(demo, change, after, problems):
    settled = settle({**DRAIN, **change}, demo)
    assert (settled["newbalanceOrig"], settled["newbalanceDest"]) == after
    assert trustguard.explain(demo, settled).problems == problems
    assert trustguard.explain(demo, {**settled, "newbalanceOrig": 49_000.0}).problems


def test_a_files_own_column_is_kept_when_a_result_has_its_name(model, traffic):
    scored = trustguard.score(model, traffic.tail(5).with_columns(problem=pl.lit("card retained")))
    assert set(scored["problem (input)"]) == {"card retained"}
    assert trustguard.score(model, scored).equals(scored)


def test_only_unusual_blanks_are_pointed_out():
    def sometimes(cells, every):
        return pl.when(pl.row_index() % every != 0).then(cells)

    rows = trustguard.simulate(3000, seed=2).with_columns(
        sometimes(pl.col("nameDest"), 3),
        device=sometimes(pl.lit("web"), 2),
        distance=sometimes(pl.row_index() % 17, 5),
    )
    model = trustguard.train(rows, hyperparameters={"trees": 10})
    assert {"nameDest", "device", "distance"} <= {column.name for column in model.inputs}
    assert trustguard.score(model, rows)["problem"].count() == 0
    blank_amount = rows.head(1).with_columns(amount=None)
    assert (
        trustguard.score(model, blank_amount)["problem"][0]
        == "'amount' is blank, so it was scored as unknown"
    )

    released = replace(model, reference=replace(model.reference, blanks={}))
    assert trustguard.score(released, rows.drop_nulls("nameDest"))["problem"].count() == 0


def test_an_unknown_category_is_quoted_short_and_masked(demo):
    (problem,) = trustguard.explain(demo, {**DRAIN, "type": "4111111111111111; " + "x" * 900}).problems
    assert len(problem) < 100
    assert "•••• 1111" in problem


def test_a_spreadsheets_error_is_told_once_and_not_as_a_blank(demo):
    row = {**DRAIN, "amount": "#REF!"}
    told = "column 'amount' holds '#REF!', which is a spreadsheet's error"
    assert trustguard.score(demo, row)["problem"].to_list() == [told]
    assert trustguard.explain(demo, row).problems == (told,)


@pytest.mark.parametrize("codes", [{0: 1, 1: 2}, {0: 1, 1: -1}])
def test_a_1_among_other_codes_is_not_taken_for_fraud(model, traffic, codes):
    rows = pl.concat([traffic.filter(isFraud=label).head(5) for label in (0, 1)])
    rows = rows.with_columns(pl.col("isFraud").replace_strict(codes, return_dtype=pl.Int64))
    assert read_for(model, rows).frame["isFraud"].count() == 0
    assert read_history(model, rows)["label"].count() == 0
    assert trustguard.score(model, rows)["problem"].str.ends_with("counts as unlabelled").sum() == 10


@pytest.mark.parametrize("dated", [False, True])
def test_a_reason_that_rests_on_the_label_delay_says_so(demo, dated):
    reported = [Column("reported", Role.LABEL_DATE, Kind.TEXT)] if dated else []
    schema = replace(demo.schema, columns=(*demo.schema.columns, *reported))
    device = Entity((EntityPart("cell:type"),))
    features = {f.name: f for f in history_features(schema, HistoryRules(3, entities=(device,)))}
    caveat = "(if undated labels take 3 days)" if dated else "(if labels take 3 days)"
    from_labels = {name for name in features if "fraud" in name or "good" in name}
    assert {name for name, feature in features.items() if feature.phrase.endswith(caveat)} == from_labels
    period = "labelled in the last week" if dated else "of 3 to 10 days earlier"
    assert period in features["counterparty_fraud_rate_week"].phrase


def test_a_model_that_reads_one_partys_history_scores_a_large_table_as_it_does_one_row(traffic):
    strangers = traffic.with_columns(nameOrig=pl.format("C{}", pl.int_range(pl.len())))
    model = trustguard.train(strangers, entities=(), refit=False, hyperparameters={"trees": 20})
    assert not any("account_" in name for name in model.features.columns_read)
    assert any("counterparty_" in name for name in model.features.columns_read)
    scored = trustguard.score(model, traffic)
    for row in (traffic.height // 2, traffic.height - 1):
        alone = trustguard.explain(model, traffic, row=row + 1)
        assert scored["fraud_probability"][row] == pytest.approx(alone.probability)
        assert scored["history_rows"][row] == alone.history_rows


def test_a_partys_known_frauds_give_one_reason_and_leave_room_for_others(demo):
    features = list(history_features(demo.schema, demo.features.history))
    weights = {"counterparty_fraud_streak": 3, "counterparty_fraud_rate_week": 2, "account_count_hour": 1}
    effects = [(weights.get(feature.name, 0), feature) for feature in features]
    assert strongest(effects, dict.fromkeys((feature.name for feature in features), 2), demo.schema) == (
        "the counterparty has had 2 known frauds since its last known good payment (if labels take 7 days)",
        "the account had 2 payments in the last hour",
    )
