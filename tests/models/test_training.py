import json
import zipfile
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trustguard
from trustguard.errors import InputError
from trustguard.models.bundle import FORMAT
from trustguard.models.recipes import recipe_named
from trustguard.models.splits import Splitter
from trustguard.models.training import run_training

QUICK = {"hyperparameters": {"trees": 10}}


@given(st.integers(0, 999), st.booleans())
def test_parts_never_share_a_row_and_time_only_runs_forward(seed, by_time):
    random = np.random.default_rng(seed)
    labels, seconds = (random.random(3000) < 0.2).astype(np.int8), random.integers(0, 200, 3000).astype(float)
    splitter = Splitter(labels, seconds if by_time else None, seed)
    whole = splitter.split(np.arange(3000))
    assert sorted(np.concatenate([whole.train, whole.validation, whole.test])) == list(range(3000))
    for split in (whole, *splitter.folds(whole.train, 5)):
        rows = np.concatenate([split.train, split.validation, split.test])
        assert len(set(rows)) == len(rows)
        if by_time:
            assert seconds[split.train].max() < seconds[split.validation].min()
            assert seconds[split.validation].max() < seconds[split.test].min()
        else:
            assert labels[split.test].mean() == pytest.approx(labels.mean(), abs=0.01)


def test_test_rows_have_no_say_in_the_held_out_fit(traffic, model):
    held = pl.row_index() >= traffic.height - model.card.parts["test"].rows
    tampered = traffic.with_columns(
        amount=pl.when(held).then(pl.col("amount") * 7).otherwise("amount"),
        isFraud=pl.when(held).then(1 - pl.col("isFraud")).otherwise("isFraud"),
    )
    other = trustguard.train(tampered, hyperparameters={"trees": 60})
    assert (other.as_measured.version, other.threshold) == (model.as_measured.version, model.threshold)
    assert other.version != model.version
    assert other.card.data_fingerprint != model.card.data_fingerprint


def test_the_order_and_case_of_columns_have_no_say_in_the_model(traffic):
    rows = traffic.with_columns(branch=pl.row_index() % 7, depth=pl.col("amount") % 13)
    shuffled = rows.select(reversed(rows.columns)).rename(str.upper)
    first, second = (
        trustguard.score(trustguard.train(table, **QUICK), rows)["fraud_probability"]
        for table in (rows, shuffled)
    )
    assert first.equals(second)


def test_a_sample_is_weighted_and_gets_no_history(traffic):
    whole, sample = (trustguard.train(traffic, legit_weight=w, history=w > 1, **QUICK) for w in (1, 20))
    assert not sample.uses_history
    assert sample.card.test.fraud_rate == pytest.approx(whole.card.test.fraud_rate / 20, rel=0.05)
    assert sample.card.test.ap < whole.card.test.ap


def test_a_model_for_the_moment_before_needs_no_new_balances(traffic):
    bundle = trustguard.train(traffic, moment="before", **QUICK)
    assert bundle.card.moment == "before"
    assert (
        trustguard.score(bundle, traffic.drop("newbalanceOrig", "newbalanceDest"))["problem"].is_null().all()
    )


def test_unlabelled_rows_are_not_taken_as_legitimate(traffic):
    partly = traffic.with_columns(isFraud=pl.when(pl.row_index() % 4 > 0).then("isFraud"))
    card = trustguard.train(partly, **QUICK).card
    assert (card.unlabelled_rows, sum(part.rows for part in card.parts.values())) == (3000, 9000)


def test_early_verdicts_are_learnt_from_and_never_flatter_the_figures(traffic):
    decided = (pl.col("step") <= 540) | (pl.col("isFraud") == 1)
    card = trustguard.train(traffic.with_columns(isFraud=pl.when(decided).then("isFraud")), **QUICK).card
    settled = trustguard.train(traffic.filter(pl.col("step") <= 540), **QUICK).card
    assert card.parts["test"] == settled.parts["test"]
    early = traffic.filter(pl.col("step") > 540)["isFraud"].sum()
    assert card.parts["train"].frauds == settled.parts["train"].frauds + early


def test_a_separate_test_set_is_what_is_tested(traffic):
    earlier, later = traffic.head(9000), traffic.tail(3000)
    run = run_training(earlier, trustguard.infer_schema(earlier), recipe_named(**QUICK), test=later)
    scored = trustguard.score(run.bundle.as_measured, later, history=earlier)
    assert run.test.probability.tolist() == scored["fraud_probability"].to_list()


def test_the_published_mobile_money_recipe_keeps_its_features_split_and_threshold(traffic):
    bundle = trustguard.train(traffic, recipe="trustguard-ai", **QUICK)
    card = bundle.card
    assert len(bundle.features.owners) == 12
    assert (card.split, len(card.cross_validation.ap)) == ("random", 5)
    assert [stage.name for stage in card.stages][1:] == ["Drain simulation", "SMOTE"]
    assert bundle.threshold == pytest.approx(bundle.calibration.probability(np.zeros(1))[0])


def test_the_published_card_recipe_learns_from_balanced_numbers(traffic):
    bundle = trustguard.train(traffic, recipe="sparkov-ann", model="logistic")
    assert not bundle.categories
    assert bundle.card.stages[-1].fraud_rate == bundle.card.by_protocol.fraud_rate == pytest.approx(0.5)
    assert bundle.card.test.fraud_rate < 0.05


def test_a_search_is_no_worse_on_validation_and_its_card_reproduces_it(traffic):
    plain, searched = (trustguard.train(traffic, search_seconds=seconds, **QUICK) for seconds in (0, 0.3))
    assert searched.card.search_trials > 0
    assert searched.card.validation_ap >= plain.card.validation_ap
    assert (
        run_training(traffic, trustguard.infer_schema(traffic), searched.card.recipe).bundle.version
        == searched.version
    )


def test_a_file_may_have_its_own_hour_column_and_no_time_amount_or_account(traffic):
    own_hour = trustguard.train(traffic.with_columns(hour=pl.col("amount") % 7), **QUICK)
    assert {"hour", "hour (computed)"} < {feature.name for feature in own_hour.features.features}
    bare = traffic.select(a="amount", b="oldbalanceDest", fraud="isFraud")
    assert trustguard.train(bare, **QUICK).card.split == "random"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "svm"}, "Choose from: xgboost"),
        ({"recipe": "ffd"}, "Choose from: default"),
        ({"balance": "magic"}, "'magic' is no balancing method"),
        ({"hyperparameters": {"depth": 99}}, "between 1 and 16"),
        ({"exclude": ["nothing"]}, "no input column 'nothing'"),
        ({"colour": 1}, "no training setting 'colour'"),
    ],
)
def test_a_bad_setting_is_named(traffic, settings, message):
    with pytest.raises(InputError, match=message):
        trustguard.train(traffic, **settings)


def repacked(bundle, change):
    archive, buffer = zipfile.ZipFile(BytesIO(bundle.to_bytes())), BytesIO()
    manifest = json.loads(archive.read("manifest.json"))
    change(manifest)
    with zipfile.ZipFile(buffer, "w") as copy:
        copy.writestr("manifest.json", json.dumps(manifest))
        for name in {*archive.namelist()} - {"manifest.json"}:
            copy.writestr(name, archive.read(name))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format=FORMAT + 1), "newer TrustGuard"),
        (lambda manifest: manifest.pop("calibration"), "damaged"),
        (lambda manifest: manifest["features"]["computed"].pop(), "damaged"),
        (lambda manifest: manifest["held_out"]["features"]["computed"].pop(), "damaged"),
        (lambda manifest: manifest["card"]["recipe"].update(model="ann", hyperparameters={}), "damaged"),
    ],
)
def test_a_bundle_that_does_not_hold_together_is_refused(model, change, message):
    with pytest.raises(InputError, match=message):
        trustguard.load_bundle(repacked(model, change))


@given(st.floats(0, 0.999))
def test_a_cut_off_bundle_is_refused(model, share):
    content = model.to_bytes()
    with pytest.raises(InputError, match="damaged"):
        trustguard.load_bundle(content[: int(share * len(content))])


@pytest.mark.parametrize(
    ("name", "weight", "least_ap"), [("paysim", 59.95, 0.99), ("sparkov_train", 92, 0.75), ("ulb", 1, 0.75)]
)
def test_public_data_trains_with_no_configuration(shared, name, weight, least_ap):
    assert trustguard.train(shared / f"data/{name}.parquet", legit_weight=weight).card.test.ap > least_ap
