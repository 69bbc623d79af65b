from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from tests.desk.conftest import PRODUCT, live_desk
from trustguard.data.conform import conform
from trustguard.data.simulation.mobile_money import simulate
from trustguard.desk.cases import Outcome
from trustguard.desk.drift import WATCH, drift_of
from trustguard.desk.retraining import Advice, statement
from trustguard.desk.rules import Condition, Rule
from trustguard.desk.workload import Verdicts, workload
from trustguard.models.training import train
from trustguard.services.desk import cases, rules
from trustguard.services.desk.monitoring import check_health, desk_figures, recent_drift
from trustguard.services.history import fill_history, history_of
from trustguard.services.labels import import_labels
from trustguard.services.products import scorer_for
from trustguard.services.scoring.scorers import serving_scorers
from trustguard.workspace.database import now


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (pl.col("amount"), None),
        (pl.col("amount") * 4, "Amount"),
        (pl.col("type").replace("PAYMENT", "QR"), "Type"),
        (pl.lit(None, pl.Float64).alias("oldbalanceOrg"), "Balance before"),
    ],
    ids=["none", "larger amounts", "a new type", "a column goes blank"],
)
def test_drift_fires_on_changed_traffic_and_only_then(desk, change, named):
    desk.score(desk.new.with_columns(change))
    drift = recent_drift(desk.context, desk.scorer, days=5)
    assert (statement(drift, Verdicts(), 0.9).advice is Advice.RETRAIN) == bool(named)
    assert named is None or named in [shift.label for shift in drift.beyond(0.25)]


@pytest.mark.parametrize(
    ("verdicts", "advice"),
    [
        (Verdicts(1, 9), Advice.UNKNOWN),
        (Verdicts(20, 10), Advice.UNKNOWN),
        (Verdicts(40, 60), Advice.RETRAIN),
    ],
    ids=["too few", "within chance", "clearly worse"],
)
def test_low_precision_calls_for_retraining_once_it_is_beyond_chance(verdicts, advice):
    assert statement(None, verdicts, 0.9).advice is advice


def test_frauds_that_raised_no_alert_call_for_retraining_unless_the_model_learnt_from_them(busy):
    def week(scorer):
        return next(check for check in check_health(busy.context, scorer) if check.name == "week")

    assert "known frauds" not in week(busy.scorer).words
    quiet = busy.new.filter(~busy.results()["alert"]).tail(120)
    import_labels(busy.context, busy.scorer, quiet.select("txn").gather_every(2), "missed.csv")
    assert week(busy.scorer).headline == Advice.RETRAIN
    assert week(busy.scorer).words.startswith("Of 60 recent known frauds, 0% raised an alert")
    card = busy.scorer.bundle.card
    refit = replace(card.refit, seen_until=card.refit.seen_until + 30 * 86_400)
    newer = replace(busy.scorer.bundle, card=replace(card, refit=refit))
    assert "known frauds" not in week(live_desk(busy.context, PRODUCT, newer, None).scorer).words


def test_the_figures_follow_the_decisions(busy):
    fraud, honest, unsure, *waiting = every = busy.cases()
    for case, outcome in zip((fraud, honest, unsure), Outcome, strict=True):
        cases.close(busy.context, [case], outcome, "Decided")
    figures = desk_figures(busy.context, busy.scorer)
    assert figures.volume == [(now().date(), sum(case.alerts for case in every), 0)]
    assert figures.verdicts == figures.model_verdicts == Verdicts(fraud.alerts, honest.alerts, unsure.alerts)
    assert figures.caught == {"PKR": pytest.approx(fraud.amount)}
    history = history_of(busy.context, busy.scorer.product, busy.scorer.bundle.schema)
    with busy.context.workspace.reading() as connection:
        later = workload(connection, history, "another model", days=30, at=now() + timedelta(5))
    assert {age: count for age, count in later.backlog.items() if count} == {"3 to 7 days": len(waiting)}
    assert later.model_verdicts == Verdicts()


def test_a_score_that_moves_only_because_labels_stopped_coming_is_no_reason_to_retrain(desk, traffic):
    later = traffic.drop("isFraud").with_columns(pl.col("step") + timedelta(28), txn="L" + pl.col("txn"))
    fill_history(desk.context, desk.scorer.product, "later", later, desk.scorer.bundle.schema)
    drift = recent_drift(desk.context, desk.scorer, days=5)
    assert drift.scores.index > 0.25
    assert statement(drift, Verdicts(), 0.9).advice is Advice.WATCH


def test_the_refit_is_not_taken_for_drift():
    rows = simulate(20_000, seed=6).drop("step")
    bundle = train(rows.head(12_000))
    drift = drift_of(bundle, conform(rows.tail(8000), bundle.schema).frame)
    assert bundle.held_out and drift.scores.counts and drift.scores.index < WATCH


def test_two_products_each_keep_their_live_model_rules_and_figures(desk, traffic):
    rows = traffic.head(4000).select("step", "isFraud", card="nameOrig", price=pl.col("amount") * 9)
    cards = live_desk(desk.context, "cards", train(rows, hyperparameters={"trees": 10}), rows.tail(1500))
    serving = serving_scorers(desk.context)
    assert [scorer_for(serving, None, each.new.columns) for each in (desk, cards)] == [
        desk.scorer,
        cards.scorer,
    ]

    rules.save_rule(desk.context, cards.scorer, Rule("Large", (Condition("amount", ">", 9e4),), on=True))
    receipts = desk.score(), cards.score()
    raised = [receipt.assessment.verdicts["raised_by"].count() for receipt in receipts]
    assert raised == [0, (cards.new["price"] > 9e4).sum()] and (desk.new["amount"] > 9e4).any()
    for each, receipt in zip((desk, cards), receipts, strict=True):
        assert desk_figures(desk.context, each.scorer).volume == [(now().date(), receipt.filed.new, 0)]
        assert sum(case.alerts for case in desk.cases(product=each.scorer.product)) == receipt.filed.new
    assert recent_drift(desk.context, cards.scorer, days=30).rows == cards.new.height
