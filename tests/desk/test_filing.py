import io
from dataclasses import replace

import polars as pl
import pytest

from tests.desk.conftest import live_desk
from trustguard.data.reading import read_table
from trustguard.data.writing import table_bytes
from trustguard.desk.cases import Outcome
from trustguard.desk.queue import Search, View
from trustguard.errors import InputError
from trustguard.models.bundle import load_bundle
from trustguard.models.training import train
from trustguard.services.context import Clearance, NotAllowed
from trustguard.services.desk import cases, queue
from trustguard.services.desk.alerts import open_case
from trustguard.services.ingestion import ingest
from trustguard.shipped import DEMO_MODEL


def likeliest_fraud(desk):
    return desk.new[desk.results()["fraud_probability"].arg_max()]


def test_alerts_are_grouped_by_account_and_ordered_by_expected_loss(desk):
    rows = desk.new.hstack(desk.results()).filter("alert")
    loss = (pl.col("fraud_probability") * pl.col("amount")).sum()
    expected = rows.group_by("nameOrig").agg(pl.len(), loss=loss).sort("loss", descending=True)
    assert desk.score().filed.new == rows.height > expected.height > 5
    assert [(case.account, case.alerts) for case in desk.cases()] == expected.drop("loss").rows()
    assert [case.expected_loss for case in desk.cases()] == pytest.approx(expected["loss"].to_list())


@pytest.mark.parametrize(
    "again",
    [
        lambda frame: frame,
        lambda frame: frame.reverse(),
        lambda frame: frame.drop("txn"),
        lambda frame: read_table(io.BytesIO(table_bytes(frame, "csv")), name="again.csv"),
    ],
    ids=["same", "reversed", "without ids", "through CSV"],
)
def test_scoring_the_same_transactions_again_files_nothing(desk, again):
    first = desk.score()
    before, second = desk.cases(), desk.score(again(desk.new))
    assert (second.filed.new, second.filed.repeated) == (0, first.filed.new)
    assert desk.cases() == before


@pytest.mark.parametrize(
    ("first", "second", "filed"),
    [
        ([None, None], [None, None], (2, 0)),
        ([None], [None, None], (1, 1)),
        (["a", "b"], ["b", "c"], (2, 1)),
        (["a", "a"], ["a"], (1, 0)),
        ([None, None], ["a", "b", "c"], (2, 1)),
        (["a"], [None, "a"], (1, 1)),
    ],
)
def test_identical_payments_are_as_many_as_the_file_and_their_ids_say(desk, first, second, filed):
    row = likeliest_fraud(desk)
    files = [
        pl.concat([row.with_columns(txn=pl.lit(id, pl.String)) for id in ids]) for ids in (first, second)
    ]
    assert tuple(desk.score(frame).filed.new for frame in files) == filed


def test_a_new_alert_joins_the_open_case_but_never_a_closed_one(desk):
    row = likeliest_fraud(desk)
    (first,), (second,) = (desk.score(row.with_columns(txn=pl.lit(id))).alerts for id in "ab")
    cases.close(desk.context, desk.cases(), Outcome.FRAUD, "Confirmed")
    (third,) = desk.score(row.with_columns(txn=pl.lit("c"))).alerts
    assert first.case == second.case != third.case


def test_data_with_no_account_or_time_gets_a_case_for_each_alert(desk, traffic):
    bare = traffic.select("type", "amount", "oldbalanceOrg", "newbalanceOrig", "isFraud")
    desk = live_desk(desk.context, "bare", train(bare.head(6000)), bare.tail(2000))
    assert desk.score().filed.new == len(desk.cases()) == desk.results()["alert"].sum() > 0
    assert desk.score().filed.new == 0
    assert cases.close(desk.context, desk.cases()[:1], Outcome.FRAUD, "Confirmed")[0].closed


def test_a_simulated_model_files_nothing_in_a_real_queue(desk, traffic):
    rows = traffic.tail(2000).with_columns(step=pl.col("step").dt.hour())
    found = ingest(desk.context, desk.arrival(rows, load_bundle(DEMO_MODEL)))
    assert found.assessment.verdicts.height and not found.counts and not desk.cases()


def test_a_case_opens_once_on_a_transaction_that_raised_no_alert(desk):
    ordinary = desk.new.row(desk.results()["fraud_probability"].arg_min(), named=True)
    numbers = {open_case(desk.context, desk.scorer.product, desk.scorer.bundle, ordinary) for _ in range(2)}
    (case,) = desk.cases()
    assert numbers == {case.number} and (case.alerts, case.amount) == (1, ordinary["amount"])
    with pytest.raises(InputError, match="amount"):
        open_case(desk.context, desk.scorer.product, desk.scorer.bundle, ordinary | {"amount": "lots"})


def test_the_queue_is_searched_paged_and_exported_with_cards_masked(busy):
    every = busy.cases()
    pages = [queue.find_cases(busy.context, Search(), page, size=4) for page in (1, 2)]
    assert pages[0].cases + pages[1].cases == every[:8] and pages[1].total == len(every)
    assert every[3] in busy.cases(account=f"•••• {every[3].account[-4:]}")
    assert busy.cases(account="%") == []
    assert busy.cases(least_loss=every[2].expected_loss) == every[:3]
    cases.assign(busy.context, every[:2], "=Sana")
    assert len(busy.cases(assignee="=Sana")) == len(every) - len(busy.cases(assignee="")) == 2
    exported = queue.export_cases(busy.context, Search(view=View.ALL), "csv").decode()
    assert exported.count("••••") == len(every) and every[0].account not in exported


def test_someone_with_no_role_sees_and_files_nothing(busy):
    stranger = replace(busy, context=busy.person("stranger", Clearance.NONE))
    for step in (stranger.cases, stranger.score, lambda: cases.take_next(stranger.context)):
        with pytest.raises(NotAllowed):
            step()
