import ipaddress
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score
from typer.testing import CliRunner
from xgboost import XGBClassifier

from trustguard import InputError, infer_schema, read_table, simulate, simulate_bank
from trustguard.cli import commands
from trustguard.data.schema import Role
from trustguard.data.simulation.bank.identifiers import are_bank_accounts

TIME, ACCOUNT, PAYEE, CUSTOMER = "Transaction Date Time", "Account IBAN", "Beneficiary IBAN", "Customer ID"
AMOUNT, LABELLED = pl.col("Amount (PKR)"), pl.col("Is Fraud") == 1
APPROVED, DEBIT = pl.col("Response Code") == "00", pl.col("Dr/Cr") == "Dr"


@pytest.fixture(scope="module")
def bank():
    return simulate_bank(100_000, seed=7)


@pytest.fixture(scope="module")
def rows(bank):
    return bank.transactions.hstack(bank.truth)


@settings(max_examples=15)
@given(size=st.integers(1_000, 4_000), seed=st.integers(0, 2**32), days=st.integers(14, 365))
def test_any_bank_is_exact_in_time_order_and_its_balances_add_up(size, seed, days):
    last_day = date(2024, 3, 10)
    bank = simulate_bank(size, seed=seed, days=days, last_day=last_day)
    frame = bank.transactions
    assert frame.height == bank.truth.height == frame["Transaction ID"].n_unique() == size
    assert frame[TIME].is_sorted()
    assert frame[TIME].dt.date().is_between(last_day - timedelta(days - 1), last_day).all()
    change = pl.when(DEBIT).then(-AMOUNT).otherwise(AMOUNT) * APPROVED
    drift = (pl.col("Balance Before") - (pl.col("Balance Before") + change).shift().over(ACCOUNT)).abs()
    assert frame.select(drift.max()).item() < 0.005
    assert frame.select((AMOUNT > 0).all() & (pl.col("Balance Before") + change > -0.005).all()).item()
    assert {*frame[CUSTOMER], *bank.events[CUSTOMER]} <= set(bank.customers[CUSTOMER])


def test_the_seed_decides_every_table():
    one, same, other = (vars(simulate_bank(3_000, seed=seed)) for seed in (4, 4, 5))
    assert all(one[name].equals(same[name]) and not one[name].equals(other[name]) for name in one)


@pytest.mark.parametrize("bad", [{"rows": 999}, {"rows": 10**9}, {"seed": -1}, {"days": 1}])
def test_what_cannot_be_simulated_is_refused(bad):
    with pytest.raises(InputError):
        simulate_bank(**bad)


def test_numbers_have_real_formats_and_belong_to_nobody(bank):
    for iban in {*bank.transactions[ACCOUNT], *bank.transactions[PAYEE].drop_nulls()}:
        assert len(iban) == 24 and iban[4:7] == "SIM"
        assert int("".join(str(int(sign, 36)) for sign in iban[4:] + iban[:4])) % 97 == 1
    assert not any(
        ipaddress.ip_address(ip).is_global for ip in bank.transactions["IP Address"].drop_nulls().unique()
    )
    for name, pattern in {
        "CNIC": r"^99999-\d{7}-\d$",
        "Mobile No": r"^0399-\d{7}$",
        "Email": "@example",
    }.items():
        assert bank.customers[name].str.contains(pattern).all() and bank.customers[name].is_unique().all()


def test_an_internal_transfer_has_both_sides_and_a_reversal_its_payment(rows):
    key = [ACCOUNT, PAYEE, "Amount (PKR)"]
    internal = rows.filter(APPROVED, pl.col(PAYEE).str.contains("SIMU"))
    sent = internal.filter(DEBIT).select(TIME, *key)
    received = internal.filter(~DEBIT).rename({ACCOUNT: PAYEE, PAYEE: ACCOUNT}).select(TIME, *key)
    assert sent.height > 1_000 and sent.sort(pl.all()).equals(received.sort(pl.all()))
    reversals = rows.filter(pl.col("Transaction Type").str.ends_with("Reversal"))
    assert reversals.height > 100
    assert reversals.join(rows.filter(DEBIT, APPROVED), on=key, how="anti", nulls_equal=True).is_empty()


def test_fraud_is_rare_spread_over_the_period_and_reported_late_or_never(rows):
    assert 0.002 < rows["Is Fraud"].mean() < 0.005
    frauds = rows.filter(LABELLED)
    assert frauds["fraud"].all() and (frauds["Fraud Reported Date"] > frauds[TIME].dt.date()).all()
    assert rows["Fraud Reported Date"].count() == frauds.height
    assert all(part["Is Fraud"].sum() > 15 for part in rows.iter_slices(10_000))
    reported = rows.filter("fraud", DEBIT).group_by("scenario").agg(LABELLED.mean())
    assert set(reported["scenario"]) == {"sim swap", "scam", "mule"}
    assert reported["Is Fraud"].is_between(0, 1, closed="none").all()


def test_many_ring_members_have_no_label(bank, rows):
    named = {*rows.filter(LABELLED)[ACCOUNT], *rows.filter(LABELLED)[PAYEE]}
    assert bank.rings["labelled"].to_list() == [account in named for account in bank.rings["account"]]
    assert 0.3 < bank.rings["labelled"].mean() < 0.7
    mules = rows.filter(scenario="mule").select("ring", account=ACCOUNT)
    assert set(mules.rows()) == set(bank.rings.select("ring", "account").rows())


def test_no_value_or_blank_belongs_to_fraud(rows):
    marks = rows.select(
        "Channel", "Transaction Type", "Response Code", "City",
        network=pl.col("IP Address").str.extract(r"(.*)\."),
        bank=pl.col(PAYEE).str.slice(4, 4),
        payee_digits=pl.col(PAYEE).str.slice(10, 2),
        device_digits=pl.col("Device ID").str.head(6),
        hour=pl.col(TIME).dt.hour(),
        blanks=pl.concat_list(pl.col(PAYEE, "Device ID", "IP Address").is_null()),
    )  # fmt: skip
    for mark in marks:
        assert rows.group_by(mark).agg(LABELLED.mean())["Is Fraud"].max() < 0.5, mark.name


def test_history_and_events_find_much_more_fraud_than_raw_columns_but_not_all(bank, rows):
    seconds = pl.col(TIME).dt.epoch("s")
    raw = [
        AMOUNT,
        "Balance Before",
        pl.col(TIME).dt.hour(),
        pl.col("Channel", "Transaction Type", "City").rank("dense"),
    ]
    pairs = ("Device ID", "IP Address", PAYEE)
    known = [(seconds - seconds.min().over(CUSTOMER, name)).alias(name) for name in pairs]
    for kind in ("SIM Change", "Password Reset"):
        events = bank.events.filter(pl.col("Event Type") == kind).select(
            CUSTOMER, pl.col("Event Time").alias(kind)
        )
        rows = rows.join_asof(events, left_on=TIME, right_on=kind, by=CUSTOMER, check_sortedness=False)
        known.append((seconds - pl.col(kind).dt.epoch("s")).alias(kind))

    def precision(features):
        x, y = rows.select(features).to_numpy(), rows["Is Fraud"].to_numpy()
        model = XGBClassifier(n_estimators=40, max_depth=4, learning_rate=0.2).fit(x[:70_000], y[:70_000])
        return average_precision_score(y[70_000:], model.predict_proba(x[70_000:])[:, 1])

    assert 2 * precision(raw) < precision(raw + known) < 0.85


def test_its_accounts_are_recognised_and_its_schema_is_marked(bank):
    assert bank.schema.simulated and are_bank_accounts(bank.transactions[ACCOUNT])
    for others in (simulate(100)["nameOrig"], pl.Series(["PK36SCBL0000001123456702"]), pl.Series([None])):
        assert not are_bank_accounts(others)


def write_bank(out):
    return CliRunner().invoke(commands, ["simulate", "--kind", "bank", "--rows", "3000", "--out", str(out)])


@pytest.mark.parametrize("ending", [".csv", ".csv.gz", ".parquet"])
def test_the_command_writes_three_tables_and_the_export_needs_no_configuration(tmp_path, ending):
    assert write_bank(tmp_path / f"bank{ending}").exit_code == 0
    assert {path.name for path in tmp_path.glob("bank*")} == {
        f"bank{part}{ending}" for part in ("", "-customers", "-events")
    }
    schema = infer_schema(read_table(tmp_path / f"bank{ending}"))
    expected = {
        Role.ID: "Transaction ID",
        Role.TIME: TIME,
        Role.ACCOUNT: ACCOUNT,
        Role.COUNTERPARTY: PAYEE,
        Role.TYPE: "Transaction Type",
        Role.AMOUNT: "Amount (PKR)",
        Role.DIRECTION: "Dr/Cr",
        Role.STATUS: "Response Code",
        Role.BALANCE_BEFORE: "Balance Before",
        Role.LABEL: "Is Fraud",
        Role.LABEL_DATE: "Fraud Reported Date",
    }
    assert {role: schema.name(role) for role in expected} == expected and schema.currency == "PKR"


def test_a_side_table_is_replaced_only_along_with_its_export(tmp_path):
    mine = tmp_path / "bank-customers.csv"
    mine.write_text("mine")
    assert "would overwrite" in str(write_bank(tmp_path / "bank.csv").exception)
    assert mine.read_text() == "mine" and not (tmp_path / "bank.csv").exists()
    assert [write_bank(tmp_path / "other.csv").exit_code for _ in range(2)] == [0, 0]
