"""The desk on exports that split the time in two columns, or lack a column that most have."""

import polars as pl
import pytest

from tests.desk.conftest import live_desk
from trustguard.desk.cases import Outcome
from trustguard.desk.rules import Condition, Rule
from trustguard.models.training import train
from trustguard.scoring.scores import score
from trustguard.services.context import OWNER, Context
from trustguard.services.desk import cases, rules
from trustguard.services.desk.monitoring import recent_drift

SHAPES = {
    "date and time apart": lambda rows: rows.with_columns(
        date=pl.col("time").dt.strftime("%d/%m/%Y"), time=pl.col("time").dt.strftime("%H:%M:%S")
    ),
    "no amount": lambda rows: rows.drop("amount"),
    "no account": lambda rows: rows.drop("nameOrig", "nameDest"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_cases_rules_and_drift_work_on_any_export(shape, workspace, traffic):
    rows = SHAPES[shape](traffic.head(4_000).rename({"step": "time"}))
    bundle, context = train(rows), Context(OWNER, workspace)
    desk = live_desk(context, "bank", bundle, rows)
    scorer = desk.scorer
    desk.score()

    alerting = Rule("Alerts", (Condition("score", ">", bundle.threshold / 2),))
    expected = (score(bundle, rows)["fraud_probability"] > bundle.threshold / 2).sum()
    assert rules.try_on_past(context, scorer, alerting).matches == expected > 0
    assert recent_drift(context, scorer, days=30).rows == rows.height
    (closed,) = cases.close(context, [cases.take_next(context)], Outcome.FRAUD, "Denied")
    assert closed.outcome is Outcome.FRAUD
