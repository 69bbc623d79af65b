"""Which stored transaction a row in a list of confirmed frauds means."""

import io
from dataclasses import replace

import polars as pl
import pytest

import trustguard
from tests.ledger.conftest import payment, table
from trustguard.errors import InputError
from trustguard.services.desk.monitoring import desk_figures
from trustguard.services.labels import import_labels, scorer_for_list
from trustguard.services.scoring.scorers import Scorer

DAY, CREDIT = 1440, {"Dr/Cr": "CR"}
# Ids start again each day. Minutes count from 09:00 on 5 January 2026.
STORED = [
    payment(1, 720.25, 11.0),
    payment(1, DAY + 300, 12.0, account="A202"),
    payment(2, 10, 21.0),
    payment(2, DAY + 10, 22.0, account="A202", **CREDIT),
    payment(3, 20, 31.0),
    payment(3, 3 * DAY, 5.0, **CREDIT),
]


def reported(bank, file):
    """The amounts of the transactions that it labels."""
    content = pl.DataFrame(file).write_csv().encode()
    import_labels(bank.context, bank.scorer, io.BytesIO(content), "frauds.csv")
    return bank.history().filter(Fraud=1)["Amount"].to_list()


@pytest.mark.parametrize(
    ("row", "amounts"),
    [
        ({"Txn ID": 1, "Time": "2026-01-06"}, [12.0]),
        ({"Txn ID": 1, "Time": "2026-01-07"}, []),
        ({"Txn ID": 1, "Disputed Amount": 12}, [12.0]),
        ({"Txn ID": 2}, []),
        ({"Txn ID": 2, "Amount": 22}, [22.0]),
        ({"Txn ID": 3}, [31.0]),
        ({"Txn ID": 3, "Time": "2026-01-06", "Amount": 9}, []),
        ({"Account": "A101", "Time": "2026-01-05", "Amount": 11}, [11.0]),
        ({"Account": "A101", "Time": "2026-01-05 21:00", "Amount": 11}, [11.0]),
        ({"Account": "A101", "Time": "2026-01-06", "Amount": 11}, []),
    ],
)
def test_a_row_labels_the_transaction_that_it_means_or_none(bank, row, amounts):
    bank.batch(STORED)
    assert reported(bank, [row]) == amounts


def test_a_list_may_name_transactions_by_a_reference_that_is_not_their_id(open_bank, training_rows):
    rows = training_rows.with_columns(("ARN-" + pl.col("Txn ID")).alias("Acquirer Ref"))
    bank = open_bank(trustguard.train(rows, complete=True, model="logistic"))
    bank.batch([row | {"Acquirer Ref": f"ARN-{n}"} for n, row in zip("414235", STORED, strict=True)])
    listed = pl.DataFrame({"Acquirer Ref": ["ARN-1", "ARN-4", "ARN-9"]})
    assert scorer_for_list([bank.scorer], listed) == bank.scorer
    assert reported(bank, listed) == [12.0]


def test_a_days_whole_export_is_not_taken_for_a_list_of_frauds(bank):
    day = [payment(number, number, 10.0 + number) for number in range(100)]
    bank.batch(day)
    with pytest.raises(InputError, match="100 of the 100 transactions of its days"):
        reported(bank, day)
    assert len(reported(bank, day[:60])) == 60
    assert len(reported(bank, [row | {"Fraud": 1} for row in day])) == 100


def test_a_declined_fraud_is_caught_but_adds_no_value(bank):
    bank.batch([payment(1, 0, 80e3, Status="Declined"), payment(2, 5, 60e3)])
    assert reported(bank, {"Txn ID": [1, 2]}) == [80e3, 60e3]
    figures = desk_figures(bank.context, bank.scorer)
    assert (figures.verdicts.frauds, list(figures.caught.values())) == (2, [60e3])


def as_statement(rows):
    amount, credit = pl.col("Amount"), pl.col("Dr/Cr") == "CR"
    sides = {"Debit": pl.when(~credit).then(amount), "Credit": pl.when(credit).then(amount)}
    return rows.with_columns(**sides).drop("Amount", "Dr/Cr")


def test_a_statements_rows_are_named_by_amount_or_by_credit(open_bank, training_rows):
    bank = open_bank(trustguard.train(as_statement(training_rows), complete=True, model="logistic"))
    bank.batch(as_statement(table(STORED)).to_dicts())
    for row in ({"Txn ID": 1, "Amount": 12}, {"Txn ID": 2, "Debit": 0, "Credit": 22}):
        import_labels(bank.context, bank.scorer, io.BytesIO(pl.DataFrame(row).write_csv().encode()), "f.csv")
    assert bank.history().filter(Fraud=1)["Debit"].to_list() == [22.0, 12.0]


def test_a_list_goes_to_the_one_product_whose_transactions_it_can_name(bundle, training_rows, tmp_path):
    other = training_rows.rename({"Txn ID": "Reference"})
    trustguard.train(other, complete=True, model="logistic").save(tmp_path / "wallet.tgm")
    bundle.save(tmp_path / "cards.tgm")
    cards, wallet = (Scorer(name, tmp_path / f"{name}.tgm", name) for name in ("cards", "wallet"))
    file = pl.DataFrame({"Reference": [1], "Amount": [5]})
    assert scorer_for_list([cards, wallet], file) == wallet
    with pytest.raises(InputError, match="'wallet' or 'savings'"):
        scorer_for_list([wallet, replace(wallet, product="savings")], file)
