"""When two rows are one transaction, and what a correction does."""

from datetime import timedelta

import polars as pl
import pytest

import trustguard
from tests.ledger.conftest import payment, table
from trustguard.data.conform import conform
from trustguard.data.facts import facts_of
from trustguard.data.identity import Matching
from trustguard.desk.cases import Outcome
from trustguard.features.history import PREFIX
from trustguard.scoring.batch import Batch
from trustguard.services.desk import cases
from trustguard.services.history import history_of
from trustguard.services.modelling.registry import import_model, promote_model, roll_back_model

DAY = 1440
FIRST = payment(1)
STEADY = [payment(None, minutes, 10.0 * minutes) for minutes in (-9, 8, 9)]


@pytest.mark.parametrize(
    ("stored", "sent", "same"),
    [
        (FIRST, payment(1, 31 * DAY, 250.0), False),
        (FIRST, payment(1, 31 * DAY), False),
        (FIRST, payment(1, DAY), False),
        (FIRST, payment(1, 2 / 60), True),
        (FIRST, payment(1, -5 * 60), True),
        (FIRST, payment(1, -9 * 60), True),
        (FIRST, payment(1, 90, 250.0), False),
        (FIRST, payment(1, 0, 250.0), True),
        (FIRST, payment(1, 0, 2.5, payee="FEES"), False),
        (FIRST, payment("0001", account="a 101"), True),
        (FIRST, payment(1, account="A202"), False),
        (FIRST, payment(2), False),
        (FIRST, payment(None), True),
        (FIRST, payment(None, 2 / 60), True),
        (FIRST, payment(1, Status="Reversed"), False),
        (FIRST, payment(1, **{"Dr/Cr": "CR"}), False),
        (payment(1, Status="Declined"), payment(1, 0.5), False),
        (payment(1, Status="Declined"), FIRST, True),
        (payment(1, account=None), FIRST, True),
        (payment(1, amount=None, payee=None), FIRST, True),
        (payment(1, amount=None), payment(1, **{"Dr/Cr": "CR"}), True),
        (payment(None, amount=None), payment(None, **{"Dr/Cr": "CR"}), True),
        (payment(1, amount=None), payment(1, Status="Reversed"), False),
        (payment(1, Time=None), FIRST, True),
        (payment(None), payment(None, 2 / 60), False),
        (payment(None), payment(None, amount=250.0), False),
        (payment(None, payee=None), payment(None), True),
    ],
)
def test_two_rows_are_one_transaction_or_two(bundle, stored, sent, same):
    assert matched(bundle, [sent], [stored]) == [0 if same else -1]


def matched(bundle, rows, stored):
    ours, theirs = (
        facts_of(conform(table(each), bundle.schema).frame, bundle.schema) for each in (rows, stored)
    )
    return Matching.of(ours, theirs).stored.tolist()


@pytest.mark.parametrize("change", [{"Amount": 7.0}, {"Payee": "B9"}, {"Account": "A9"}])
def test_without_ids_a_file_that_is_sent_again_corrects_the_row_that_it_lacks(bundle, change):
    assert matched(bundle, [*STEADY, payment(None) | change], [*STEADY, payment(None)]) == [0, 1, 2, 3]
    longer = [*STEADY, payment(None), payment(None) | change]
    assert matched(bundle, longer, [*STEADY, payment(None)]) == [0, 1, 2, 3, -1]


def test_a_credit_that_fills_a_blank_counts_once_and_stays_a_credit(bank):
    credit, blank = payment(1, **{"Dr/Cr": "CR"}), payment(1, amount=None, **{"Dr/Cr": None})
    told = [bank.ingest([row]) for row in (blank, credit, blank)]
    assert [(each["added"], each["corrected"]) for each in told] == [(1, 0), (0, 1), (0, 0)]
    assert bank.history().select("Amount", "Dr/Cr").rows() == [(100.0, "CR")]


def test_a_placeholder_is_no_id(bank):
    rows = [payment(0, number / 60, 100.0 + number) for number in range(40)]
    assert [bank.batch(rows).summary.recorded.added for _ in range(2)] == [40, 0]


def test_ids_that_start_again_lose_no_payment_and_take_no_label(bank):
    bank.batch([payment(n, n, 100.0 * n, Fraud=0) for n in (1, 2, 3)])
    february = bank.batch([payment(n, 31 * DAY + n, 700.0 * n, Fraud=1) for n in (1, 2, 3)]).summary.recorded
    assert (february.added, february.reused_ids) == (3, 3)
    assert bank.history()["Fraud"].to_list() == [0, 0, 0, 1, 1, 1]


def test_a_call_and_its_export_two_seconds_later_are_one_payment(bank, database):
    rows = [payment(f"T{n}", 10 * n, 60e3 + n) for n in range(19)]
    called = [answer["fraud_probability"] for answer in bank.call(rows)]
    export = bank.batch([row | {"Time": row["Time"] + timedelta(seconds=2)} for row in rows])
    assert (export.summary.recorded.repeated, export.summary.queue.new, len(bank.alerts())) == (19, 0, 19)
    assert export.listed().sort("row:number")["fraud_probability"].to_list() == pytest.approx(called)


@pytest.mark.parametrize("together", [True, False])
def test_two_identical_calls_are_two_payments_in_one_round_or_in_two(open_bank, training_rows, together):
    bank = open_bank(
        trustguard.train(training_rows.drop("Txn ID"), complete=True, hyperparameters={"trees": 5})
    )
    row = {name: cell for name, cell in FIRST.items() if name != "Txn ID"}
    bank.batch([row])
    for rows in [[row] * 3] if together else [[row]] * 3:
        bank.call(rows)
    assert bank.amounts() == [100.0] * 3


def test_a_reversal_may_be_sent_under_its_payments_id(bank):
    reversal = payment(1, 3, Status="Reversed")
    first = bank.call([FIRST, reversal], ids=["1", "1"])
    assert bank.call([reversal, FIRST], ids=["1", "1"]) == first[::-1]
    assert bank.history()["Status"].to_list() == ["Approved", "Reversed"]


def test_a_correction_replaces_its_row_and_its_alert_follows(bank, database):
    rows = [
        payment(1, 0, 60e3),
        payment(2, 1, 70e3, "A102"),
        payment(3, 2, 80e3, "A103"),
        payment(4, 3, payee=None),
    ]
    bank.batch(rows)
    (decided,) = (case for case in bank.cases() if case.account == "A103")
    cases.close(bank.context, [decided], Outcome.FRAUD, "Confirmed")
    changes = [{"Amount": 65e3}, {"Amount": 70.0}, {"Amount": 85e3}, {"Payee": "B502"}]
    fixed = [row | change for row, change in zip(rows, changes, strict=True)]

    summary = bank.batch(fixed).summary
    assert (summary.recorded.added, summary.recorded.corrected) == (0, 4)
    assert (summary.queue.new, summary.queue.updated, summary.queue.withdrawn, summary.queue.decided) == (
        0,
        1,
        1,
        1,
    )
    assert bank.history().select("Amount", "Payee").rows() == [(row["Amount"], row["Payee"]) for row in fixed]
    assert [(case.account, case.amount) for case in bank.cases()] == [("A101", 65e3)]
    evidence = [
        cases.explanation_of(bank.context, cases.open_file(bank.context, case.number).alerts[0]).transaction[
            "Amount"
        ]
        for case in (*bank.cases(), decided)
    ]
    assert evidence == [65e3, 80e3]
    again = bank.batch(fixed).summary
    assert (again.recorded.repeated, again.queue.new, again.queue.updated) == (4, 0, 0)


def test_an_alert_follows_its_corrected_account_to_another_case(bank):
    bank.batch([payment(1, 0, 60e3, account=None), payment(2, 1, 60e3, "A102")])
    queue = bank.batch([payment(1, 0, 60e3, "a102")]).summary.queue
    assert (queue.new, queue.updated) == (0, 1)
    assert [(case.account, case.alerts) for case in bank.cases()] == [("A102", 2)]


def test_an_exports_own_columns_correct_nothing_and_travel_along(bank):
    rows = [payment(n, n, Memo="rent", Exported="Monday") for n in range(4)]
    bank.batch(rows)
    later = [row | {"Exported": "Tuesday"} for row in rows]
    later[0]["Memo"] = "fees"
    counts = bank.batch(later).summary.recorded
    assert (counts.repeated, counts.corrected) == (3, 1)


def test_a_row_that_cannot_be_read_is_left_out_until_it_is_corrected(bank):
    table([FIRST, payment(2, 5)]).with_columns(Amount=pl.Series(["1OO", "100"])).write_csv(
        bank.folder / "bad.csv"
    )
    assert '"unreadable":1' in bank.command("ingest", bank.folder / "bad.csv", "--json")[1]
    assert bank.ingest([FIRST, payment(2, 5)])["added"] == 1


def test_only_settled_money_moves(bundle):
    credit = {"Dr/Cr": "CR"}
    rows = [
        payment(1, 0, 150e3, payee="EMPLOYER", **credit),
        payment(2, 60, 400e3, payee="B9", Status="Declined"),
        payment(3, 90, 2e3, payee="B2"),
        payment(4, 93, 2e3, payee="B2", Status="Reversed", **credit),
        payment(5, 105, 500.0, payee="B3"),
        payment(6, 120, 6e3, payee="B9"),
    ]
    seen = Batch.of(bundle, table(rows)).transactions.rows(pl.Series([3, 5]).to_numpy())
    names = ("account_amount_day", "account_received_day", "account_declines_day", "new_payee")
    assert seen.select(PREFIX + name for name in names).rows() == [(2e3, 150e3, 1, 0), (500, 150e3, 1, 1)]


def test_a_model_that_cannot_read_the_history_does_not_spoil_it(bank, training_rows):
    bank.batch([FIRST | {"Memo": "rent"}])
    before, product = bank.history(), bank.scorer.product
    numbered = training_rows.rename({"Account": "Other"}).with_columns(
        Memo=pl.col("Amount").reverse(), Account=pl.lit(None, pl.String)
    )
    other = trustguard.train(
        numbered, roles={"Other": "account"}, complete=True, hyperparameters={"trees": 5}
    )
    promote_model(bank.context, import_model(bank.context, "other.tgm", other.to_bytes(), product).model.id)
    roll_back_model(bank.context, product)
    assert bank.history().equals(before)
    assert history_of(bank.context, product, bank.scorer.bundle.schema).records()["cell:Memo"].to_list() == [
        "rent"
    ]


def test_the_api_answers_after_an_export_that_only_repeats_it(bank):
    rows = [payment(1), payment(2, 5)]
    bank.call(rows)
    assert bank.ingest(rows)["repeated"] == 2
    assert bank.call([payment(3, 9)])[0]["history_rows"] == 2


def test_the_same_rows_in_another_layout_are_repeats(bank):
    rows = [payment(1), payment(2, 5, **{"Dr/Cr": "CR"})]
    bank.batch(rows)
    sides = [{"Debit": rows[0]["Amount"], "Credit": None}, {"Debit": None, "Credit": rows[1]["Amount"]}]
    split = [
        {name: cell for name, cell in row.items() if name not in ("Amount", "Dr/Cr")}
        | side
        | {"Status": "00"}
        for row, side in zip(rows, sides, strict=True)
    ]
    counts = bank.batch(split).summary.recorded
    assert (counts.repeated, counts.corrected) == (2, 0)
