from datetime import timedelta

import polars as pl
import pytest

from trustguard.desk.cases import Outcome
from trustguard.desk.retraining import Advice, statement
from trustguard.desk.workload import Verdicts, workload
from trustguard.services import cases
from trustguard.services.history import record_transactions
from trustguard.services.monitoring import desk_figures, recent_drift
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


def test_the_figures_follow_the_decisions(busy):
    fraud, honest, unsure, *waiting = every = busy.cases()
    for case, outcome in zip((fraud, honest, unsure), Outcome, strict=True):
        cases.close(busy.context, [case], outcome, "Decided")
    figures = desk_figures(busy.context, busy.scorer)
    assert figures.volume == [(now().date(), sum(case.alerts for case in every), 0)]
    assert figures.verdicts == figures.model_verdicts == Verdicts(fraud.alerts, honest.alerts, unsure.alerts)
    assert figures.caught == {"PKR": pytest.approx(fraud.amount)}
    with busy.context.workspace.reading() as connection:
        later = workload(connection, "another model", days=30, at=now() + timedelta(5))
    assert {age: count for age, count in later.backlog.items() if count} == {"3 to 7 days": len(waiting)}
    assert later.model_verdicts == Verdicts()


def test_a_score_that_moves_only_because_labels_stopped_coming_is_no_reason_to_retrain(desk, traffic):
    later = traffic.drop("isFraud").with_columns(pl.col("step") + timedelta(28), txn="L" + pl.col("txn"))
    record_transactions(desk.context, desk.scorer.product, later, desk.scorer.bundle.schema)
    drift = recent_drift(desk.context, desk.scorer, days=5)
    assert drift.scores.index > 0.25
    assert statement(drift, Verdicts(), 0.9).advice is Advice.WATCH
