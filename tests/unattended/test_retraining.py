import polars as pl
import pytest

from tests.desk.conftest import NEW_ROWS, PAST_ROWS
from trustguard.services.modelling import evaluation
from trustguard.services.modelling.registry import list_models


@pytest.mark.slow
def test_new_labels_give_one_challenger_that_is_compared_on_unseen_rows(desk, traffic, run):
    traffic.tail(NEW_ROWS).write_csv("week.csv")
    run("ingest week.csv")
    first = run("retrain --json")
    assert (first["number"], first["trained"], first["live"]) == (2, True, False)
    assert 0 < first["comparison"]["rows"] <= NEW_ROWS
    assert first["comparison"]["frauds"] <= traffic.tail(NEW_ROWS)["isFraud"].sum()
    assert "v2's held-out fit was trained on this dataset" in first["comparison"]["basis"]
    challenger, champion = list_models(desk.context)
    assert challenger.review and champion.live
    assert evaluation.latest_job(
        desk.context, evaluation.comparison_job, challenger_id=challenger.model.id
    ).result

    traffic.tail(5).drop("isFraud").with_columns(txn="X" + pl.col("txn"), amount=7.0).write_csv(
        "unlabelled.csv"
    )
    assert run("ingest unlabelled.csv --json")["added"] == 5
    assert run("retrain --shadow --json") == first | {"trained": False, "in_shadow": 2}

    traffic.tail(NEW_ROWS).filter(isFraud=0).head(3).select("txn").write_csv("chargebacks.csv")
    run("labels chargebacks.csv")
    second = run("retrain --shadow --json")
    assert (second["number"], second["trained"], second["in_shadow"]) == (3, True, 2)
    assert run("retrain --promote-if-better --json")["promoted"] == second["better"]
    run("models promote 3")
    assert "Nothing is new" in run("retrain --shadow")
    assert len(list_models(desk.context)) == 3


@pytest.mark.slow
def test_without_enough_labels_nothing_is_kept(bundle, traffic, run):
    assert "no live model" in run("retrain", code=2)
    bundle.save("wallets.tgm")
    traffic.head(PAST_ROWS // 10).drop("isFraud").write_csv("past.csv")
    run("models import wallets.tgm")
    run("models promote 1")
    assert "No transactions are stored" in run("retrain", code=2)
    run("history fill past.csv")
    assert "cannot be trained on yet" in run("retrain --json", code=2)
    assert len(run("models list --json")) == 1
