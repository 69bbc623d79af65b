import io
from datetime import datetime, timedelta

import polars as pl
import pytest
from trustguard.workspace.labels import ORIGIN, Origin

from trustguard.desk.cases import Outcome
from trustguard.desk.policy import Policy
from trustguard.errors import InputError
from trustguard.models.training import train
from trustguard.scoring.explanations import explain
from trustguard.services import cases, feedback, queue
from trustguard.services.context import owner_context
from trustguard.services.history import history_for, seed_source
from trustguard.services.scorers import Scorer
from trustguard.services.training import usual_source


def ledger(desk):
    return feedback.labelled_ledger(desk.context, desk.scorer).frame


def state(desk, alert):
    return ledger(desk).filter(txn=alert.transaction_id).select("isFraud", ORIGIN).row(0)


def charge_back(desk, rows):
    return feedback.import_chargebacks(
        desk.context, desk.scorer, io.BytesIO(rows.write_csv().encode()), "back.csv"
    )


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (Outcome.FRAUD, (1, Origin.DECISION)),
        (Outcome.LEGITIMATE, (0, Origin.DECISION)),
        (Outcome.INCONCLUSIVE, (None, Origin.INCONCLUSIVE)),
    ],
)
def test_a_decision_is_a_label_until_the_case_is_reopened(busy, outcome, expected):
    queue.set_policy(busy.context, Policy(presume_after_days=1))
    (case,) = cases.close(busy.context, busy.cases()[:1], outcome, "Decided")
    alert = busy.alerts(case)[0]
    assert state(busy, alert) == expected
    cases.reopen(busy.context, case, "A mistake")
    assert state(busy, alert) == (None, Origin.WAITING)


def test_a_decision_is_dated_reaches_account_history_and_survives_a_later_upload(busy):
    start = datetime.now()
    (case,) = cases.close(busy.context, busy.cases()[:1], Outcome.FRAUD, "Confirmed")
    busy.score(busy.new.with_columns(isFraud=0))
    row = busy.new.filter(txn=busy.alerts(case)[0].transaction_id)
    history = history_for(busy.context, case.product, row, busy.scorer.bundle.schema)
    assert history.filter(txn=row["txn"][0])["isFraud"].item() == 1
    assert start <= ledger(busy).filter(txn=row["txn"][0])["label date"].item() <= datetime.now()


def test_unreviewed_transactions_are_presumed_legitimate_only_after_the_period(busy):
    assert Origin.PRESUMED not in ledger(busy)[ORIGIN]
    queue.set_policy(busy.context, Policy(presume_after_days=12))
    table = feedback.labelled_ledger(busy.context, busy.scorer)
    waiting = {alert.transaction_id for case in busy.cases() for alert in busy.alerts(case)}
    old = busy.new.filter(pl.col("step") <= datetime.now() - timedelta(12), ~pl.col("txn").is_in(waiting))
    assert set(table.frame.filter(pl.col(ORIGIN) == Origin.PRESUMED, isFraud=0)["txn"]) == set(old["txn"])
    counts = {origin: rows for origin, rows, _ in table.counts()}
    assert (
        counts[Origin.WAITING] + counts[Origin.RECENT] == table.frame["isFraud"].null_count() > len(waiting)
    )
    assert counts[Origin.PRESUMED] == old.height > 0


@pytest.mark.parametrize("columns", [["txn"], ["step", "nameOrig", "amount"]], ids=["by id", "by content"])
def test_chargebacks_become_dated_labels_once(busy, columns):
    rows, day = busy.new[[5, 50, 500]], datetime.now().date() - timedelta(2)
    stranger = rows.head(1).with_columns(txn=pl.lit("unknown"), amount=0.07)
    file = pl.concat([rows, stranger]).select(*columns, pl.lit(day).alias("Chargeback Date"))
    first, again = charge_back(busy, file), charge_back(busy, file)
    assert [(len(r.labels), r.repeated, r.unmatched.height) for r in (first, again)] == [(3, 0, 1), (0, 3, 1)]
    charged = ledger(busy).filter(pl.col(ORIGIN) == Origin.CHARGEBACK)
    assert set(charged.select("txn", "isFraud", pl.col("label date").dt.date()).rows()) == {
        (txn, 1, day) for txn in rows["txn"]
    }


def test_a_case_shows_its_chargeback_and_importing_again_does_not_undo_a_later_decision(busy):
    case = busy.cases()[0]
    alert = busy.alerts(case)[0]
    file = pl.DataFrame({"txn": [alert.transaction_id]})
    charge_back(busy, file)
    assert cases.open_file(busy.context, case.number).charged_back == {alert.number}
    cases.close(busy.context, [case], Outcome.LEGITIMATE, "The customer had forgotten it")
    assert charge_back(busy, file).repeated == 1
    assert state(busy, alert) == (0, Origin.DECISION)


def test_one_chargeback_labels_one_of_two_identical_payments(desk):
    twins = desk.new[[7, 7]].drop("txn")
    desk.score(twins)
    for count in (1, 2):
        charge_back(desk, twins.head(count))
        assert (ledger(desk)[ORIGIN] == Origin.CHARGEBACK).sum() == count


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({"amount": [1.0], "note": ["x"]}, "which transactions"),
        ({"txn": ["T1"], "label date": ["soon"]}, "soon"),
    ],
)
def test_a_chargeback_file_that_cannot_be_used_changes_nothing(desk, file, message):
    with pytest.raises(InputError, match=message):
        charge_back(desk, pl.DataFrame(file))
    assert set(ledger(desk)[ORIGIN]) == {Origin.FILE}


def test_a_model_trains_on_the_ledger_and_keeps_its_source(busy):
    cases.close(busy.context, busy.cases()[:3], Outcome.FRAUD, "Confirmed")
    dataset = feedback.ledger_dataset(busy.context, busy.scorer)
    retrained = train(dataset.read(), schema=dataset.schema)
    assert usual_source(busy.context, dataset) == busy.scorer.product
    assert {ORIGIN, "label date"}.isdisjoint(column.name for column in retrained.inputs)
    assert retrained.version != busy.scorer.bundle.version


def test_a_model_retrained_on_the_ledger_still_reads_the_time_of_day_column(traffic, tmp_path):
    context, moment = owner_context(), pl.col("step").dt
    rows = traffic.with_columns(Date=moment.date(), Time=moment.strftime("%H%M%S").cast(int)).drop("step")
    train(rows, hyperparameters={"trees": 10}).save(tmp_path / "first.tgm")
    first = Scorer("First", tmp_path / "first.tgm", "bank")
    seed_source(context, first.source, rows, first.bundle.schema)
    dataset = feedback.ledger_dataset(context, first)
    retrained = train(dataset.read(), schema=dataset.schema, hyperparameters={"trees": 10})
    assert explain(retrained, rows.tail(5), row=5).transaction["Date"] == traffic["step"][-1]
