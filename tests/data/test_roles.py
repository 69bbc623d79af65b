import io
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from trustguard.data.conform import conform
from trustguard.data.corrections import corrected, with_roles, with_settings
from trustguard.data.reading import read_table
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Kind, Role
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.data.writing import table_bytes
from trustguard.errors import InputError

ROWS = 400
RANDOM = np.random.default_rng(0)
MOMENTS = [datetime(2024, 3, 1) + timedelta(minutes=97 * row) for row in range(ROWS)]
CELLS = {
    "moment": [f"{moment:%Y-%m-%d %H:%M:%S}" for moment in MOMENTS],
    "day": [f"{moment:%d/%m/%Y}" for moment in MOMENTS],
    "clock": [f"{moment:%H:%M}" for moment in MOMENTS],
    "epoch": [1_709_233_200_000 + 5_820_000 * row for row in range(ROWS)],
    "packed day": [int(f"{moment:%Y%m%d}") for moment in MOMENTS],
    "packed clock": [int(f"{moment:%H%M%S}") for moment in MOMENTS],
    "money": RANDOM.lognormal(8, 1, ROWS).round(2),
    "rupees": [f"Rs. {amount:,}" for amount in RANDOM.integers(100, 90_000, ROWS)],
    "whole": RANDOM.integers(1, 9_000, ROWS),
    "account": [f"00{number}" for number in RANDOM.integers(10**8, 10**8 + 60, ROWS)],
    "number": RANDOM.integers(10**9, 10**9 + 90, ROWS),
    "key": [f"T{row * 7919}" for row in range(ROWS)],
    "count": range(ROWS),
    "person": [f"Person {chr(65 + row % 26)}{chr(97 + row % 7)}" for row in range(ROWS)],
    "kind": RANDOM.choice(["ATM", "IBFT", "POS"], ROWS),
    "code": RANDOM.choice([5411, 5812, 6011], ROWS),
    "flag": (np.arange(ROWS) % 20 == 0).astype(int),
    "yes": np.where(np.arange(ROWS) % 20 == 0, "Yes", "No"),
    "verdict": np.where(np.arange(ROWS) % 20 == 0, "Fraud", "Genuine"),
    "same": ["PKR"] * ROWS,
    "blank": [None] * ROWS,
}
EXPORTS = {
    "branch report": """
        Sr. No: count, ignored; Txn Date: day, time; Txn Time: clock, time of day;
        Value Date: day, ignored; Debit Account No: account, account;
        Credit Account No: account, counterparty; Account Title: person, ignored;
        Amount (PKR): money, amount; Opening Balance: money, balance before;
        Closing Balance: money, balance after; Channel: kind, type; Narration: key, ignored;
        Is Fraud?: yes, label""",
    "core banking": """
        TRAN_ID: key, id; TRAN_DT: packed day, time; TRAN_TIME: packed clock, time of day;
        CIF: number, entity; DR_ACCT: account, account; CR_ACCT: account, counterparty;
        FEE_AMT: money, input; TXN_AMT: money, amount; CCY: same, currency; TRAN_CODE: code, type;
        CHANNEL: kind, input; BAL_BEFORE: money, balance before; FRAUD_IND: flag, label;
        FRAUD_REPORTED_DATE: day, label date""",
    "wallet": """
        id: key, id; createdAt: epoch, time; senderMsisdn: account, account;
        receiverMsisdn: account, counterparty; senderAge: whole, input; value: rupees, amount;
        senderOldBalance: money, balance before; receiverNewBalance: money, counterparty balance after;
        source: kind, input; transactionType: kind, type; deviceId: number, entity;
        status: verdict, label""",
    "cards": """
        Reference: key, id; Account Opened: day, ignored; Timestamp: moment, time;
        Card Number: number, account; Card Type: kind, input; Merchant Name: person, entity;
        Merchant ID: number, counterparty; MCC: code, type; Avg Amount 30d: money, input;
        Billing Amount PKR: money, amount; Date of Birth: day, birth date; Postcode: whole, ignored;
        Rule Flagged: flag, input; Notes: blank, ignored; Chargeback: flag, label""",
    "statement": """
        Posting Date: moment, time; A/C #: account, account; Beneficiary: person, counterparty;
        Beneficiary Bank: kind, input; Debit: whole, input; Transaction Amount (Rs): money, amount;
        Account Holder Balance: money, input; Mode: kind, type; Email: person, entity;
        Fraudulent: yes, label""",
    "run together": """
        transactionid: key, id; transactiondate: moment, time; fromaccount: account, account;
        toaccount: account, counterparty; amountpkr: money, amount; txntype: kind, type;
        isfraud: flag, label""",
}


def export(name):
    """The table as it comes back from a CSV file, and the role that each column should get."""
    fields = [field.strip().split(": ") for field in EXPORTS[name].split(";")]
    frame = pl.DataFrame({header: CELLS[told.split(", ")[0]] for header, told in fields})
    return as_csv(frame), {header: told.split(", ")[1] for header, told in fields}


def as_csv(frame):
    return read_table(io.BytesIO(table_bytes(frame, "csv")))


def roles(schema):
    return {column.name: column.role.value for column in schema.columns}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_banks_own_export_needs_no_configuration(name):
    frame, expected = export(name)
    schema = infer_schema(frame)
    assert roles(schema) == expected
    assert schema.currency == "PKR"
    assert all(column.reason for column in schema.columns if column.role is Role.IGNORED)
    table = conform(frame, schema).strict()
    assert table[schema[Role.TIME]].to_list() == MOMENTS
    assert table[schema[Role.LABEL]].sum() == ROWS / 20


@pytest.mark.parametrize("respell", [str, str.upper, str.lower])
def test_paysims_columns_in_any_case(respell):
    frame = simulate(2_000).with_columns(isFlaggedFraud=pl.int_range(pl.len()) == 1_234).rename(respell)
    schema = infer_schema(frame)
    assert list(roles(schema).values()) == list(roles(simulated_schema()).values())
    assert (schema.seconds_per_tick, schema.currency) == (3600, None)


PUBLIC = {
    "ulb": {"time": "Time", "amount": "Amount", "label": "Class"},
    "handbook": {
        "id": "TRANSACTION_ID",
        "time": "TX_DATETIME",
        "account": "CUSTOMER_ID",
        "counterparty": "TERMINAL_ID",
        "amount": "TX_AMOUNT",
        "label": "TX_FRAUD",
    },
    "sparkov_train": {
        "time": "trans_date_trans_time",
        "account": "cc_num",
        "counterparty": "merchant",
        "amount": "amt",
        "type": "category",
        "birth date": "dob",
        "id": "trans_num",
        "latitude": "merch_lat",
        "longitude": "merch_long",
        "home latitude": "lat",
        "home longitude": "long",
        "label": "is_fraud",
    },
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_public_data_sets_as_their_publishers_write_them(name, shared):
    frame = read_table(shared / "data" / f"{name}.parquet").head(12_000).with_row_index("")
    schema = infer_schema(read_table(io.BytesIO(frame.write_csv(quote_style="always").encode())))
    found = {role: name for name, role in roles(schema).items() if role not in ("input", "ignored", "entity")}
    assert found == PUBLIC[name]
    assert ("entity" in roles(schema).values()) == (name == "sparkov_train")
    assert schema.columns[0].reason == "It only numbers the rows."
    assert schema.seconds_per_tick == 1


def test_a_label_with_an_unusual_name_must_be_named():
    frame = pl.DataFrame({"amount": CELLS["money"], "Outcome X": CELLS["flag"]})
    assert not infer_schema(frame).has(Role.LABEL)
    assert infer_schema(frame, label="outcome x")[Role.LABEL] == "Outcome X"
    with pytest.raises(InputError, match=r"no column 'nope'.*amount, Outcome X"):
        infer_schema(frame, label="nope")


def test_a_few_words_among_numbers_do_not_make_a_category():
    frame = pl.DataFrame({"velocity": ["fast", "n/a", *map(str, range(30))]})
    with pytest.raises(InputError, match="Row 1: column 'velocity' holds 'fast'"):
        conform(frame, infer_schema(frame)).strict()


def test_a_flag_set_in_one_row_of_many_is_not_constant():
    frame = pl.select(rare=(pl.int_range(200_000) == 77).cast(pl.Int8), never=0)
    assert roles(infer_schema(frame)) == {"rare": "input", "never": "ignored"}


def test_mixed_currencies_name_none():
    assert infer_schema(pl.DataFrame({"amount": [1.5, 2.5], "currency": ["USD", "PKR"]})).currency is None


def test_the_schema_remembers_how_times_are_written():
    schema = infer_schema(pl.DataFrame({"date": ["25/03/2024 10:00 +05:00", "26/03/2024 11:00 +05:00"]}))
    later = pl.DataFrame({"date": ["03/04/2024 05:00 UTC"]})
    assert conform(later, schema).strict().item() == datetime(2024, 4, 3, 10)


def test_a_corrected_role_displaces_the_column_that_had_it():
    frame, _ = export("core banking")
    schema = with_roles(infer_schema(frame), frame, {"CIF": "account", "TRAN_CODE": Role.INPUT})
    by_name = {column.name: column for column in schema.columns}
    assert (schema[Role.ACCOUNT], by_name["CIF"].kind) == ("CIF", Kind.TEXT)
    assert (by_name["DR_ACCT"].role, by_name["DR_ACCT"].reason) == (
        Role.IGNORED,
        "CIF is the account instead.",
    )
    assert by_name["TRAN_CODE"].kind is Kind.CATEGORY


@pytest.mark.parametrize(
    ("correction", "message"),
    [
        ({"Nope": "amount"}, "no column 'Nope'"),
        ({"Channel": "boss"}, "'boss' is not a role"),
        ({"Channel": "amount"}, "'Channel' cannot be the amount"),
        ({"Opening Balance": "label"}, "cannot be the label"),
        ({"Channel": "time"}, "cannot be the time"),
        ({"Txn Time": "input"}, "holds dates or times"),
        ({"Txn Date": "ignored"}, "needs a column of dates"),
        ({"Opening Balance": "amount", "Closing Balance": "amount"}, "Both"),
    ],
)
def test_a_correction_that_cannot_work_is_refused(correction, message):
    frame, _ = export("branch report")
    with pytest.raises(InputError, match=message):
        with_roles(infer_schema(frame), frame, correction)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"currency": "rupee"}, "three letters"),
        ({"legit_weight": 0.5}, "1 or more"),
        ({"time_zone": "Mars"}, "zone"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(setting, message):
    with pytest.raises(InputError, match=message):
        with_settings(simulated_schema(), **setting)


@pytest.mark.parametrize(
    ("header", "role"),
    [
        ("chargeback_date", "label date"),
        ("Date Reported", "label date"),
        ("email_confirmed_at", "ignored"),
        ("Order Confirmation Date", "ignored"),
        ("last_chargeback_date", "ignored"),
        ("fraud_checked_at", "ignored"),
    ],
)
def test_a_label_date_is_one_that_dates_this_payments_label(header, role):
    frame = pl.DataFrame({"created_at": CELLS["moment"], header: CELLS["moment"]})
    assert roles(infer_schema(frame)) == {"created_at": "time", header: role}


def test_a_tables_only_date_is_its_time_unless_it_is_plainly_the_labels():
    assert roles(infer_schema(pl.DataFrame({"confirmed_at": CELLS["moment"]}))) == {"confirmed_at": "time"}
    assert not infer_schema(pl.DataFrame({"fraud_date": CELLS["moment"]})).has(Role.TIME)


@pytest.mark.parametrize(("unit", "seconds"), [("day", 86_400), ("15 Minutes", 900), ("milliseconds", 0.001)])
def test_a_counting_clock_takes_the_users_unit(unit, seconds):
    frame = pl.DataFrame({"step": CELLS["whole"]})
    assert corrected(infer_schema(frame), frame, time_unit=unit).seconds_per_tick == seconds


@pytest.mark.parametrize(
    ("cells", "unit", "message"),
    [
        ("whole", "moon", "not a time unit"),
        ("whole", "0 days", "longer than 0"),
        ("moment", "day", "only counts"),
    ],
)
def test_a_unit_that_cannot_work_is_refused(cells, unit, message):
    frame = pl.DataFrame({"time": CELLS[cells]})
    with pytest.raises(InputError, match=message):
        corrected(infer_schema(frame), frame, time_unit=unit)


def test_an_event_is_the_time_only_where_its_numbers_are_dates():
    schema = infer_schema(pl.DataFrame({"Settled": [0, 1] * (ROWS // 2), "Posted": CELLS["epoch"]}))
    assert [column.role for column in schema.columns] == [Role.INPUT, Role.TIME]


def joined(payments, key, **customer):
    """Payments of 40 customers, followed by the columns of a table that has one row for each."""
    draw = np.random.default_rng(1)
    who = draw.integers(0, 40, ROWS)
    own = {header: CELLS[cells] for header, cells in payments.items()}
    looked_up = {header: [cell(int(n)) for n in who] for header, cell in customer.items()}
    return as_csv(pl.DataFrame({key: [f"PK36SCBL{7_000_000 + n}" for n in who], **own, **looked_up}))


CUSTOMER_COLUMNS = {
    "Mobile": lambda n: f"0300{1_000_000 + n}",
    "Sender Mobile": lambda n: f"0300{1_000_000 + n}",
    "Debit Card No": lambda n: f"4111{100_000 + n}",
    "Customer ID": lambda n: f"C{1000 + n // 2}",
    "Created At": lambda n: f"2020-01-{1 + n % 28:02} 10:00:00",
    "Loan Amount": lambda n: 1000.5 * n,
    "Type": lambda n: ("Debit", "Credit")[n % 2],
    "Status": lambda n: ("Approved", "Rejected")[n % 3 == 0],
}


@pytest.mark.parametrize("key", ["Account IBAN", "Account No", "IBAN"])
def test_the_columns_of_a_joined_customer_table_take_no_role_of_the_payments(key):
    payments = {"Posting Date": "moment", "Value": "money", "Txn Mode": "kind"}
    found = roles(infer_schema(joined(payments, key, **CUSTOMER_COLUMNS)))
    assert [found[name] for name in (key, *payments)] == ["account", "time", "amount", "type"]
    assert {found[name] for name in CUSTOMER_COLUMNS} <= {"input", "entity", "ignored"}


def test_a_wallets_number_stays_the_account_beside_a_bank_account_that_few_have():
    frame = joined({"Amount": "money"}, "Mobile", IBAN=lambda n: f"PK11HABB{n:07}" if n % 3 == 0 else None)
    assert infer_schema(frame)[Role.ACCOUNT] == "Mobile"


@pytest.mark.parametrize(
    ("header", "parties"),
    [
        ("From Bank,Account,To Bank,Account", ("Account", "Account.1")),
        ("From Bank,Account,To Bank,Account.1", ("Account", "Account.1")),
        ("To Bank,Account,From Bank,Account", ("Account.1", "Account")),
    ],
)
def test_two_columns_of_one_name_are_the_account_and_the_counterparty(header, parties):
    lines = [f"10,A{100 + row % 7},20,B{500 + row % 11}" for row in range(80)]
    schema = infer_schema(read_table(io.BytesIO("\n".join([header, *lines]).encode())))
    assert (schema[Role.ACCOUNT], schema[Role.COUNTERPARTY]) == parties


def test_a_joins_second_copy_of_the_account_is_no_counterparty():
    lines = [f"A{100 + row % 7},{row}.5,A{100 + row % 7}" for row in range(80)]
    frame = read_table(io.BytesIO("\n".join(["Account,Amount,Account", *lines]).encode()))
    assert not infer_schema(frame).has(Role.COUNTERPARTY)


@pytest.mark.parametrize(
    ("header", "values", "role"),
    [("Txn ID", 50, "id"), ("STAN", 200, "id"), ("Txn Code", 50, "type"), ("Reference", 4, "input")],
)
def test_an_id_may_repeat_but_not_as_a_category_does(header, values, role):
    frame = pl.DataFrame({header: [f"N{row % values}" for row in range(ROWS)], "Amount": CELLS["money"]})
    assert roles(infer_schema(frame))[header] == role


@pytest.mark.parametrize(
    ("values", "role"),
    [
        (["Genuine", "Genuine", "Confirmed Fraud"], "label"),
        (["P2P Send", "Agent Cash Out", "Utility Bill", "Other"], "type"),
        (["ATM", "POS", "Mobile App", "Internet", "Branch"], "input"),
    ],
)
def test_values_give_a_role_where_the_header_does_not(values, role):
    frame = pl.DataFrame(
        {"COL_7": [values[row % len(values)] for row in range(ROWS)], "Amount": CELLS["money"]}
    )
    assert roles(infer_schema(frame))["COL_7"] == role
