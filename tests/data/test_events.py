import json
import random
from datetime import datetime, timedelta

import polars as pl
import pytest

from trustguard.data import events
from trustguard.data.conform import conform
from trustguard.data.corrections import corrected, with_roles
from trustguard.data.inference.assumptions import assumptions
from trustguard.data.reading import as_frame, read_table
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role
from trustguard.errors import InputError
from trustguard.workspace.datasets import STORED_SCHEMA

TYPES = {False: ["POS Purchase", "ATM Withdrawal", "IBFT Out"], True: ["Salary", "Cash Deposit", "IBFT In"]}
DIRECTIONS = {
    "two columns": lambda a, i: {"Debit": None if i else a, "Credit": a if i else None},
    "zero-filled": lambda a, i: {"Withdrawal Amt": 0.0 if i else a, "Deposit Amt": a if i else 0.0},
    "negative debits": lambda a, i: {"Paid Out": None if i else -a, "Paid In": a if i else None},
    "Dr/Cr": lambda a, i: {"Amount": a, "Dr/Cr": "CR" if i else "DR"},
    "letters": lambda a, i: {"Amount": a, "PART_TRAN_TYPE": "C" if i else "D"},
    "ISO 20022": lambda a, i: {"Amount": a, "CdtDbtInd": "CRDT" if i else "DBIT"},
    "flag": lambda a, i: {"Amount": a, "is_credit": int(i)},
    "sign": lambda a, i: {"Amount": a if i else -a},
    "brackets": lambda a, i: {"Amount": f"{a:,.2f}" if i else f"({a:,.2f})"},
    "marks": lambda a, i: {"Amount": f"{a:,.2f} {'Cr' if i else 'Dr'}"},
    "credit marks": lambda a, i: {"Amount": f"{a:,.2f} CR" if i else f"{a:,.2f}"},
    "type": lambda a, i: {"Amount": a},
}
OUTCOMES = {
    "Status": ["Approved", "Declined", "Reversed"],
    "TXN_STATUS": ["SUCCESS", "FAILED - insufficient funds", "REVERSAL"],
    "Response": ["00", "51", "Reversed"],
}


def traffic(seed, rows=120):
    """Tuples of account, amount, whether it comes in, status and type."""
    draw = random.Random(seed)
    ways = [draw.random() < 0.3 for _ in range(rows)]
    return [
        (
            f"A{draw.randrange(100, 112)}",
            draw.randrange(100, 10**7) / 100,
            way,
            status,
            draw.choice(TYPES[way]),
        )
        for way, status in zip(ways, draw.choices([0, 1, 2], [8, 2, 1], k=rows), strict=True)
    ]


def laid_out(payments, layout, status="Status"):
    return [
        {
            "Txn Date": f"{datetime(2026, 3, 1) + timedelta(minutes=50 * row)}",
            "Account": account,
            "Txn Type": kind if layout == "type" else "Transfer",
            **DIRECTIONS[layout](amount, way),
            status: OUTCOMES[status][outcome],
        }
        for row, (account, amount, way, outcome, kind) in enumerate(payments)
    ]


def understood(table, schema=None):
    frame = as_frame(table)
    schema = schema or infer_schema(frame)
    used = [column.name for column in schema.columns if column.role is not Role.IGNORED]
    rows = conform(frame, schema).strict().select(used)
    told = rows.with_columns(way=events.incoming(schema), outcome=events.status(schema))
    return told.select(schema[Role.AMOUNT], "way", "outcome").rows()


def truth(payments):
    return [payment[1:4] for payment in payments]


@pytest.mark.parametrize(("seed", "layout"), list(enumerate(DIRECTIONS)))
def test_the_same_traffic_reads_the_same_in_any_layout_by_a_schema_of_any_other(seed, layout):
    payments, draw = traffic(seed), random.Random(seed)
    frame = as_frame(laid_out(payments, layout, draw.choice(list(OUTCOMES))))
    schema = STORED_SCHEMA.validate_json(STORED_SCHEMA.dump_json(infer_schema(frame)))
    assert understood(frame, schema) == truth(payments)

    rows = conform(frame, schema).strict()
    assert conform(rows, schema).strict().equals(rows)
    assert conform(as_frame(json.loads(rows.write_json())), schema).strict().equals(rows)

    for other in DIRECTIONS.keys() - {"type"}:
        given = laid_out(payments, other, draw.choice(list(OUTCOMES)))
        if layout == "type":
            given = [row | {"Txn Type": payment[4]} for row, payment in zip(given, payments, strict=True)]
        assert understood(given, schema) == truth(payments), other


@pytest.mark.parametrize("layout", ["two columns", "Dr/Cr", "sign", "marks"])
@pytest.mark.parametrize(
    ("fields", "way"),
    [
        ({"Debit": 500}, False),
        ({"credit": "500"}, True),
        ({"Debit": None, "Credit": 500}, True),
        ({"Amount": 500, "D/C": "C"}, True),
        ({"Amount": 500, "direction": "out"}, False),
        ({"Amount": -500}, False),
        ({"Amount": "500.00 Cr"}, True),
    ],
)
def test_one_call_is_understood_in_any_layout(layout, fields, way):
    schema = infer_schema(as_frame(laid_out(traffic(0, 40), layout)))
    assert understood(
        {"Txn Date": "2026-03-09 10:00", "Account": "A1", "Txn Type": "Transfer", **fields}, schema
    ) == [(500, way, 0)]


def test_a_call_that_does_not_show_its_direction_is_refused():
    schema = infer_schema(as_frame(laid_out(traffic(0), "Dr/Cr")))
    call = {"Txn Date": "2026-03-09 10:00", "Account": "A1", "Txn Type": "Transfer", "Amount": 500}
    with pytest.raises(InputError, match="Missing column 'Dr/Cr'"):
        understood(call, schema)
    with pytest.raises(InputError, match="'Dr/Cr' holds 'X', which is not a direction"):
        understood(call | {"Dr/Cr": "X"}, schema)


def test_a_row_that_is_a_debit_and_a_credit_cannot_be_read():
    rows = laid_out(traffic(0), "two columns")
    rows[5] |= {"Debit": 70.0, "Credit": 30.0}
    with pytest.raises(InputError, match=r"Row 6: column 'Credit' holds '30'.*a debit too"):
        understood(rows)


def test_the_shared_statement(shared):
    frame = read_table(shared / "faults" / "statement.csv")
    assert infer_schema(frame)[Role.ACCOUNT] == "Account"
    assert understood(frame) == [
        *[(150_000, True, 0), (400_000, False, 1), (2000, False, 0)],
        *[(2000, True, 2), (500, False, 0), (6000, False, 0)],
    ]


def test_rare_negative_amounts_are_refunds_unless_the_user_or_the_balances_say_otherwise():
    frame = pl.DataFrame({"Amount": [-40.5, *[25.5] * 59]})
    assert understood(frame)[:2] == [(40.5, True, 0), (25.5, False, 0)]
    as_statement = [(40.5, False, 0), (25.5, True, 0)]
    assert understood(frame, corrected(infer_schema(frame), frame, negative="out"))[:2] == as_statement
    balances = frame.with_columns(
        opening_balance=pl.int_range(60) * 7.5, closing_balance=pl.int_range(60) * 7.5 + pl.col("Amount")
    )
    assert understood(balances)[:2] == as_statement


@pytest.mark.parametrize(
    ("header", "values", "of_the_account"),
    [
        ("Card type", ["Debit", "Credit"], False),
        ("card6", ["debit", "credit"], False),
        ("Payment Type", ["Debit", "Credit"], False),
        ("Payment Method", ["Debit Card", "Credit Card", "Cash"], False),
        ("Type", ["Debit", "Credit"], True),
        ("Status", ["Married", "Single"], False),
        ("Status", ["Active", "Blocked", "Dormant"], False),
        ("Status", ["Approved", "Rejected"], True),
        ("Status", [0, 1], False),
        ("KYC Status", ["Approved", "Rejected"], False),
        ("State", ["OK", "TX", "NY"], False),
        ("Credit", [610, 720], False),
        ("Response Time", [10, 51], False),
    ],
)
def test_a_lookalike_is_no_direction_or_outcome(header, values, of_the_account):
    draw = random.Random(1)
    accounts = [draw.randrange(20) for _ in range(200)]
    cells = [values[account % len(values)] if of_the_account else draw.choice(values) for account in accounts]
    frame = pl.DataFrame(
        {"Account": [f"A{100 + a}" for a in accounts], "Debit": range(5, 1005, 5), header: cells}
    )
    schema = infer_schema(frame)
    assert not events.has_direction(schema)
    assert not events.has_status(schema)


@pytest.mark.parametrize(
    ("header", "cells", "outcomes"),
    [
        ("Response Code", ["00", "05", "51", "10", "00"], [0, 1, 1, 0, 0]),
        ("RESP_CODE", [0, 5, 51, 0, 91], [0, 1, 1, 0, 1]),
        ("Action Code", ["000", "116", "000", "100", "911"], [0, 1, 0, 1, 1]),
        ("Status", ["Successful", "Unsuccessful", "Not Approved", "Voided", "Pending"], [0, 1, 1, 2, 0]),
        ("Errors?", [None, "Bad PIN", None, "Insufficient Balance", None], [0, 1, 0, 1, 0]),
        ("is_declined", [False, True, False, False, None], [0, 1, 0, 0, 0]),
        ("Approved", ["Y", "N", "Y", "Y", "Y"], [0, 1, 0, 0, 0]),
        ("Status", ["Posted", "Posted", "Posted", "Rejected", "Q7"], [0, 0, 0, 1, 0]),
    ],
)
def test_outcomes_as_banks_write_them(header, cells, outcomes):
    frame = pl.DataFrame({"Amount": [9.5] * 25, header: cells * 5})
    assert [row[2] for row in understood(frame)[:5]] == outcomes


def test_corrected_meanings_apply_to_rows_that_were_read_before():
    frame = pl.DataFrame({"Amount": [5.5, 6.5], "Type": ["TT", "CASH_IN"], "Flag 7": ["S", "R"]})
    schema = with_roles(infer_schema(frame), frame, {"Flag 7": "status"})
    stored = conform(frame, schema).strict()
    assert understood(stored, schema) == [(5.5, False, 0), (6.5, True, 0)]
    schema = corrected(schema, frame, meanings={"r": "declined", "TT": "in", "cash in": "out"})
    assert understood(stored, schema) == [(5.5, True, 0), (6.5, False, 1)]
    with pytest.raises(InputError, match=r"'Flag 7' has no value 'Z'. Choose one of: R, S"):
        corrected(schema, frame, meanings={"Z": "declined"})


def test_roles_give_and_take_a_direction():
    frame = pl.DataFrame({"Soll": [5.5, None], "Haben": [None, 6.5]})
    schema = with_roles(infer_schema(frame), frame, {"Soll": "amount", "Haben": "credit"})
    assert understood(frame, schema) == [(5.5, False, 0), (6.5, True, 0)]
    assert not events.has_direction(with_roles(schema, frame, {"Haben": "input"}))


def test_a_schema_from_the_first_release_reads_every_row_as_it_did():
    columns = [("Debit", "amount", "number"), ("Credit", "input", "number"), ("Type", "type", "category")]
    stored = {"columns": [dict(zip(("name", "role", "kind"), column, strict=True)) for column in columns]}
    schema = STORED_SCHEMA.validate_python(stored)
    frame = pl.DataFrame({"Debit": [-5.5, None], "Credit": [None, 6.5], "Type": ["FEE", "CASH_IN"]})
    assert understood(frame, schema) == [(-5.5, False, 0), (None, False, 0)]


def test_a_type_shows_a_reversal_and_the_money_goes_back():
    types = ["IBFT", "IBFT Reversal", "Cash Deposit", "Cash Deposit Reversal"]
    frame = pl.DataFrame({"Amount": [5.5] * 4, "Type": types})
    assert [row[1:] for row in understood(frame)] == [(False, 0), (True, 2), (True, 0), (False, 2)]
    stated = frame.with_columns(Status=pl.Series(["Approved", "Approved", "Approved", "Declined"]))
    assert [row[2] for row in understood(stated)] == [0, 2, 0, 1]


def test_the_card_says_what_was_understood_and_the_schema_keeps_no_identifier():
    rows = laid_out(traffic(0), "Dr/Cr")
    rows[0]["Status"], rows[1]["Status"] = "Q7", "call 03001234567"
    schema = infer_schema(as_frame(rows))
    said = " ".join(assumptions(schema))
    assert "The direction is 'Dr/Cr', where DR is out; CR is in." in said
    assert "Declined is declined; Reversed is reversed; Q7 is not understood, and taken as settled" in said
    assert b"0300" not in STORED_SCHEMA.dump_json(schema)


def test_a_status_that_never_varied_in_training_still_shows_a_later_decline():
    schema = infer_schema(pl.DataFrame({"Amount": [5.5] * 30, "Status": ["Approved"] * 30}))
    assert understood({"Amount": 7, "Status": "DECLINED"}, schema) == [(7, False, 1)]
