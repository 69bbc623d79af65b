import io
from datetime import datetime, timedelta

import polars as pl
import pytest

from tests.desk.conftest import live_desk
from trustguard.data.simulation.mobile_money import simulate
from trustguard.desk.cases import Outcome
from trustguard.desk.policy import Policy
from trustguard.desk.workload import Verdicts
from trustguard.errors import InputError
from trustguard.ledger.labels import ORIGIN, LabelSource
from trustguard.models.training import train
from trustguard.scoring.explanations import explain
from trustguard.services import labels
from trustguard.services.context import owner_context
from trustguard.services.desk import cases, queue
from trustguard.services.desk.monitoring import desk_figures, recent_drift
from trustguard.services.history import earlier_than, fill_history
from trustguard.services.modelling.training import usual_product
from trustguard.services.scoring.scorers import Scorer


def ledger(desk):
    return labels.labelled_history(desk.context, desk.scorer).frame


def state(desk, alert):
    return ledger(desk).filter(txn=alert.transaction_id).select("isFraud", ORIGIN).row(0)


def charge_back(desk, rows):
    return labels.import_labels(desk.context, desk.scorer, io.BytesIO(rows.write_csv().encode()), "back.csv")


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (Outcome.FRAUD, (1, LabelSource.DECISION)),
        (Outcome.LEGITIMATE, (0, LabelSource.DECISION)),
        (Outcome.INCONCLUSIVE, (None, LabelSource.INCONCLUSIVE)),
    ],
)
def test_a_decision_is_a_label_until_the_case_is_reopened(busy, outcome, expected):
    queue.set_policy(busy.context, Policy(presume_after_days=1))
    (case,) = cases.close(busy.context, busy.cases()[:1], outcome, "Decided")
    alert = busy.alerts(case)[0]
    assert state(busy, alert) == expected
    cases.reopen(busy.context, case, "A mistake")
    assert state(busy, alert) == (None, LabelSource.WAITING)


def test_a_decision_is_dated_reaches_account_history_and_survives_a_later_upload(busy):
    start = datetime.now()
    (case,) = cases.close(busy.context, busy.cases()[:1], Outcome.FRAUD, "Confirmed")
    busy.score(busy.new.with_columns(isFraud=0))
    row = busy.new.filter(txn=busy.alerts(case)[0].transaction_id)
    history = earlier_than(busy.context, case.product, busy.scorer.bundle, busy.arrival(row).read.frame)
    assert history.filter(id=row["txn"][0])["label"].item() == 1
    assert start <= ledger(busy).filter(txn=row["txn"][0])["label date"].item() <= datetime.now()


def test_unreviewed_transactions_are_presumed_legitimate_only_after_the_period(busy):
    assert LabelSource.PRESUMED not in ledger(busy)[ORIGIN]
    queue.set_policy(busy.context, Policy(presume_after_days=12))
    table = labels.labelled_history(busy.context, busy.scorer)
    waiting = {alert.transaction_id for case in busy.cases() for alert in busy.alerts(case)}
    old = busy.new.filter(pl.col("step") <= datetime.now() - timedelta(12), ~pl.col("txn").is_in(waiting))
    assert set(table.frame.filter(pl.col(ORIGIN) == LabelSource.PRESUMED, isFraud=0)["txn"]) == set(
        old["txn"]
    )
    counts = {origin: rows for origin, rows, _ in table.counts()}
    assert (
        counts[LabelSource.WAITING] + counts[LabelSource.RECENT]
        == table.frame["isFraud"].null_count()
        > len(waiting)
    )
    assert counts[LabelSource.PRESUMED] == old.height > 0


@pytest.mark.parametrize("columns", [["txn"], ["step", "nameOrig", "amount"]], ids=["by id", "by content"])
def test_chargebacks_become_dated_labels_once(busy, columns):
    rows, day = busy.new[[5, 50, 500]], datetime.now().date() - timedelta(2)
    stranger = rows.head(1).with_columns(txn=pl.lit("unknown"), amount=0.07)
    file = pl.concat([rows, stranger]).select(*columns, pl.lit(day).alias("Chargeback Date"))
    first, again = charge_back(busy, file), charge_back(busy, file)
    assert [(r.added, r.repeated, r.unmatched.height) for r in (first, again)] == [(3, 0, 1), (0, 3, 1)]
    charged = ledger(busy).filter(pl.col(ORIGIN) == LabelSource.CHARGEBACK)
    assert set(charged.select("txn", "isFraud", pl.col("label date").dt.date()).rows()) == {
        (txn, 1, day) for txn in rows["txn"]
    }


@pytest.mark.parametrize("chargeback_first", [True, False])
def test_closing_in_bulk_never_overwrites_a_chargeback_here_or_in_monitoring(busy, chargeback_first):
    chosen = busy.cases()[:3]
    alert, other = busy.alerts(chosen[0])[0], busy.alerts(chosen[1])[0]
    file = pl.DataFrame({"txn": [alert.transaction_id]})
    if chargeback_first:
        charge_back(busy, file)
        assert cases.reported_frauds(busy.context, chosen) == {chosen[0].number: 1}
    cases.close(busy.context, chosen, Outcome.LEGITIMATE, "Cleared together")
    assert charge_back(busy, file).conflicts == 1
    assert (state(busy, alert), state(busy, other)) == (
        (1, LabelSource.CHARGEBACK),
        (0, LabelSource.DECISION),
    )
    opened = cases.open_file(busy.context, chosen[0].number)
    assert opened.reported == opened.conflicts == {alert.number}
    assert labels.label_conflicts(busy.context, busy.scorer)["txn"].to_list() == [alert.transaction_id]
    figures = desk_figures(busy.context, busy.scorer)
    assert figures.verdicts == Verdicts(1, sum(case.alerts for case in chosen) - 1, conflicts=1)
    assert figures.caught == {"PKR": alert.amount}


def test_the_latest_report_stands_in_whatever_order_the_files_come(desk):
    today = datetime.now().date()
    reports = [(1, today - timedelta(5)), (0, today - timedelta(2))]
    for txn, order in (("T1", reports), ("T2", reports[::-1])):
        for label, day in order:
            told = charge_back(desk, pl.DataFrame({"txn": txn, "isFraud": label, "Fraud Reported Date": day}))
            assert (told.added, told.dated_by) == (1, "Fraud Reported Date")
    found = ledger(desk).filter(pl.col(ORIGIN) == LabelSource.CHARGEBACK)
    assert found.select("isFraud", pl.col("label date").dt.date()).rows() == [reports[1]] * 2


def test_a_chargeback_for_a_reused_id_labels_only_the_payment_that_it_names(desk):
    january = desk.new.head(1).with_columns(txn=pl.lit("1"))
    february = january.with_columns(pl.col("step") + timedelta(9), amount=777.0)
    assert [desk.score(month).counts.added for month in (january, february)] == [1, 1]
    assert charge_back(desk, february.select("txn")).unmatched.height == 1
    assert charge_back(desk, february.select("txn", "amount")).added == 1
    assert ledger(desk).filter(txn="1")["isFraud"].to_list() == [None, 1]


@pytest.mark.parametrize("clock", ["dates", "steps"])
def test_one_mistyped_time_moves_neither_drift_nor_what_is_presumed(desk, traffic, clock):
    mistyped = pl.lit(datetime(2062, 1, 5))
    if clock == "steps":
        rows, mistyped = simulate(6000, seed=3), pl.lit(71_900, pl.Int64)
        desk = live_desk(desk.context, "steps", train(rows.head(4000), hyperparameters={"trees": 10}), rows)
    queue.set_policy(desk.context, Policy(presume_after_days=12))
    desk.score(desk.new.drop("isFraud", strict=False))

    def figures():
        drift = recent_drift(desk.context, desk.scorer, days=5)
        return (ledger(desk)[ORIGIN] == LabelSource.PRESUMED).sum(), drift.rows, drift.scores.index

    before = figures()
    desk.score(desk.new.tail(1).with_columns(step=mistyped, txn=pl.lit("stray"), amount=3.0))
    assert figures() == before and 0 < before[0] < desk.new.height


def test_one_chargeback_labels_one_of_two_identical_payments(desk):
    twins = desk.new[[7, 7]].drop("txn")
    desk.score(twins)
    for count in (1, 2):
        charge_back(desk, twins.head(count))
        assert (ledger(desk)[ORIGIN] == LabelSource.CHARGEBACK).sum() == count


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({"amount": [1.0], "note": ["x"]}, "which transactions"),
        ({"txn": ["T1"], "label date": ["soon"]}, "soon"),
        ({"txn": ["T1"], "Fraud Reported Date": ["2062-01-05"]}, "2062"),
    ],
)
def test_a_chargeback_file_that_cannot_be_used_changes_nothing(desk, file, message):
    with pytest.raises(InputError, match=message):
        charge_back(desk, pl.DataFrame(file))
    assert set(ledger(desk)[ORIGIN]) == {LabelSource.FILE}


def test_a_model_trains_on_the_ledger_and_keeps_its_product(busy):
    cases.close(busy.context, busy.cases()[:3], Outcome.FRAUD, "Confirmed")
    dataset = labels.history_dataset(busy.context, busy.scorer)
    retrained = train(dataset.read(), schema=dataset.schema)
    assert usual_product(busy.context, dataset) == busy.scorer.product
    assert {ORIGIN, "label date"}.isdisjoint(column.name for column in retrained.inputs)
    assert retrained.version != busy.scorer.bundle.version


def test_a_model_retrained_on_the_ledger_still_reads_the_time_of_day_column(traffic, tmp_path):
    context, moment = owner_context(), pl.col("step").dt
    rows = traffic.with_columns(Date=moment.date(), Time=moment.strftime("%H%M%S").cast(int)).drop("step")
    train(rows, hyperparameters={"trees": 10}).save(tmp_path / "first.tgm")
    first = Scorer("First", tmp_path / "first.tgm", "bank")
    fill_history(context, first.product, "past", rows, first.bundle.schema)
    dataset = labels.history_dataset(context, first)
    retrained = train(dataset.read(), schema=dataset.schema, hyperparameters={"trees": 10})
    assert explain(retrained, rows.tail(5), row=5).transaction["Date"] == traffic["step"][-1]
