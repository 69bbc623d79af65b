import polars as pl

from trustguard.desk.rules import Condition, Rule
from trustguard.services.desk.rules import save_rule
from trustguard.services.scoring.scorers import list_scorers


def test_identical_payments_of_one_second_count_towards_a_limit_and_a_stored_one_counts_once(api, bundle):
    daily = Rule("Daily", (Condition("total_day", ">", 25_000.0),), on=True)
    save_rule(api.context, list_scorers(api.context)[0], daily)
    payments = api.new[[0] * 4].with_columns(
        nameOrig=pl.lit("C1"), type=pl.lit("PAYMENT"), amount=pl.Series([13e3, 5e3, 5e3, 5e3])
    )
    api.upload(bundle, payments.head(1))
    assert [api.score(body)["raised_by"] for body in api.bodies(payments)] == [None, None, None, "Daily (v1)"]
