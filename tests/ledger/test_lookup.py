"""Search, profiles and a case's details."""

import io
import threading
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import trustguard
from tests.ledger.conftest import START, payment
from tests.unattended.receivers import eventually
from trustguard.data.roles import infer_schema
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.data.writing import table_bytes
from trustguard.desk.lists import ListName
from trustguard.errors import InputError
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.ledger import store
from trustguard.services.context import OWNER, Context, owner_context
from trustguard.services.desk import cases
from trustguard.services.desk.details import details_of
from trustguard.services.desk.lists import add_entries
from trustguard.services.desk.profiles import export_statement, open_profile, search_for
from trustguard.services.history import fill_history, forget_history
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.side_tables import read_with_tables, refresh_tables
from trustguard.ui.desk.profile_links import profile_url, subject_of, token_of
from trustguard.workspace import audit
from trustguard.workspace.contents import SEARCH_INDEX, stored_files
from trustguard.workspace.folder import close_workspaces, open_workspace

BANK = simulate_bank(2_500, seed=3, days=30)
NEWCOMER = {"Customer ID": "CIF00000001", "Customer Name": "Zoë Nobody", "CNIC": "11111-2222222-3"}
ROW = (
    BANK.transactions.drop_nulls(["Device ID", "Beneficiary IBAN"])
    .join(BANK.customers, "Customer ID")
    .row(40, named=True)
)


def account(value):
    return EntityName.of(EntityKind.ACCOUNT, value)


def found(context, text):
    return [(hit.name.kind, hit.name.written) for hit in search_for(context, text).hits]


def statement(context, name):
    return open_profile(context, name).activity.statement(0, 10_000)


def filled(context, product, frame):
    fill_history(context, product, "past.csv", frame, replace(infer_schema(frame), legit_weight=1))


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The simulated bank, scored, with its customer table."""
    home = tmp_path_factory.mktemp("lookup") / "home"
    context = Context(OWNER, open_workspace(home))
    settings = {"hyperparameters": {"trees": 10}, "refit": False, "complete": True}
    bundle = trustguard.train(BANK.transactions, join={"customers": BANK.customers}, **settings)
    customers = pl.concat([BANK.customers, pl.DataFrame([NEWCOMER])], how="diagonal")
    refresh_tables(
        context, "Bank", bundle.schema, [("customers.csv", io.BytesIO(table_bytes(customers, "csv")))]
    )
    given = BANK.transactions.with_columns(Narration=pl.format("Invoice {}", pl.int_range(pl.len()) + 70_000))
    ingest(
        context, Arrival("Bank", bundle, read_with_tables(context, "Bank", bundle, given), "all.csv", given)
    )
    yield context
    close_workspaces(home)


@pytest.mark.parametrize(
    ("column", "kind", "typed"),
    [
        (
            "Account IBAN",
            "account",
            lambda iban: " ".join(iban[at : at + 4] for at in range(0, 24, 4)).lower(),
        ),
        ("Account IBAN", "account", lambda iban: iban[-16:]),
        ("Beneficiary IBAN", "account", lambda iban: f"{iban[:4]}-{iban[4:8]}-{iban[8:]}"),
        ("Beneficiary IBAN", "account", lambda iban: f"•••• {iban[-4:]}"),
        ("CNIC", "CNIC", lambda cnic: cnic.replace("-", "")),
        ("CNIC", "CNIC", lambda cnic: cnic.translate(str.maketrans("0123456789", "۰۱۲۳۴۵۶۷۸۹"))),
        ("Mobile No", "phone number", lambda phone: f"+92 {phone[1:]}"),
        ("Email", "e-mail address", str.upper),
        ("Customer Name", "name", lambda name: " ".join(word[:4] for word in reversed(name.lower().split()))),
        ("Customer ID", "customer", str.lower),
        ("Device ID", "device", lambda device: device.replace("-", " ")),
        ("IP Address", "IP address", lambda address: f" {address} "),
        ("Transaction ID", "reference", lambda reference: reference[2:]),
    ],
)
def test_search_finds_a_value_as_people_type_it(desk, column, kind, typed):
    assert found(desk, typed(ROW[column]))[0] == (kind, ROW[column])


def test_search_finds_a_case_a_column_that_no_model_knows_and_a_customer_who_never_paid(desk):
    assert [case.number for case in search_for(desk, "Case #2").cases] == [2]
    assert found(desk, "invoice 70123") == [("reference", "Invoice 70123")]
    (hit,) = search_for(desk, "zoë").hits
    details = open_profile(desk, hit.name).details
    assert {each.column: each.value for each in details.customer} == NEWCOMER


@pytest.mark.parametrize(
    "text", ["", "   ", "%", "(((", "\\", "0000-0000", "nobody.*", "'; --", "\0", "٪٪٪", "+"]
)
def test_odd_text_finds_nothing(desk, text):
    assert found(desk, text) in ([], [("name", "Zoë Nobody")] if "nobody" in text else [])


def test_a_statement_is_the_accounts_own_rows_and_has_each_transfer_once(desk):
    rows = BANK.transactions
    for iban in rows["Account IBAN"].unique().sort().sample(8, seed=0):
        own = rows.filter(pl.col("Account IBAN") == iban)
        # The payee's row is booked only for a payment that went through.
        refused = rows.filter(pl.col("Beneficiary IBAN") == iban, pl.col("Response Code") != "00")
        activity = open_profile(desk, account(iban)).activity
        listed = activity.statement(0, 10_000)
        assert sorted(listed["id"]) == sorted([*own["Transaction ID"], *refused["Transaction ID"]])
        assert listed["time"].is_sorted(descending=True)
        assert pl.concat(activity.statement(start, 20) for start in range(0, listed.height, 20)).equals(
            listed
        )
        settled = own.filter(
            pl.col("Response Code") == "00", ~pl.col("Transaction Type").str.contains("Reversal")
        )
        totals, parties = activity.totals(), activity.counterparties(1_000).listed
        for side, total in (("Cr", totals.received), ("Dr", totals.paid)):
            assert total == {
                "PKR": pytest.approx(settled.filter(pl.col("Dr/Cr") == side)["Amount (PKR)"].sum())
            }
        paid = (
            settled.filter(pl.col("Dr/Cr") == "Dr")
            .drop_nulls("Beneficiary IBAN")
            .group_by("Beneficiary IBAN")
        )
        expected = dict(paid.agg(pl.sum("Amount (PKR)")).rows())
        assert {each.name.written: each.paid for each in parties if each.paid} == pytest.approx(expected)
        devices = activity.linked(account(iban), 100).get("device")
        assert {each.name.written for each in devices.listed} == set(own["Device ID"].drop_nulls())


def test_a_payee_and_its_holder_have_the_cases_that_pay_it(desk):
    ours = dict(BANK.transactions.join(BANK.customers, "Customer ID").select("Account IBAN", "CNIC").rows())
    filed = (alert for number in range(1, 15) for alert in cases.open_file(desk, number).alerts)
    alert = next(alert for alert in filed if alert.counterparty in ours)
    (hit,) = search_for(desk, alert.counterparty).hits
    assert hit.open_cases and hit.products == ("Bank",)
    for name in (hit.name, EntityName.of(EntityKind.CNIC, ours[alert.counterparty])):
        profile = open_profile(desk, name)
        assert any(each.case.number == alert.case_number and each.received for each in profile.cases[0])
        assert profile.details.of_customer(EntityKind.CNIC) == [ours[alert.counterparty]]


def test_a_shared_name_shows_nobodys_details(desk):
    name, count = BANK.customers["Customer Name"].value_counts(sort=True).row(0)
    profile = open_profile(desk, EntityName.of(EntityKind.NAME, name.upper()))
    assert (profile.name.written, profile.holders, profile.details.customer) == (name, count, ())


def test_a_case_has_every_source_column_and_its_customers_details(desk):
    alert = cases.open_file(desk, 1).alerts[0]
    details = details_of(desk, alert)
    row = BANK.transactions.filter(pl.col("Transaction ID") == alert.transaction_id)
    cells = {each.column: each.value for each in details.columns}
    assert list(cells) == [*row.columns, "Narration"]
    assert all(cells[name] == row[name][0] for name in row.columns if name != "Fraud Reported Date")
    customer = BANK.customers.join(row, "Customer ID", "semi").row(0, named=True)
    shown = {each.column: each.value for each in details.customer}
    assert shown.keys() >= customer.keys() and details.of_customer(EntityKind.NAME) == [
        customer["Customer Name"]
    ]


def test_no_address_or_audit_entry_shows_a_cnic(desk):
    name, digits = EntityName.of(EntityKind.CNIC, ROW["CNIC"]), ROW["CNIC"].replace("-", "")
    search_for(desk, digits)
    profile = open_profile(desk, name)
    open_profile(desk, name, again=True)
    export_statement(desk, profile, "csv")
    masked = f"•••• {digits[-4:]}"
    assert [(entry.action, entry.subject) for entry in audit.latest(desk.workspace, 3)] == [
        ("statement exported", f"CNIC {masked}"),
        ("profile viewed", f"CNIC {masked}"),
        ("searched", masked),
    ]
    token = token_of(desk, name)
    assert digits[-6:] not in profile_url(desk, name) and subject_of(desk, token) == name
    assert subject_of(owner_context(), token) is subject_of(desk, token[:-2]) is subject_of(desk, "é") is None


@pytest.mark.parametrize(
    ("kind", "written", "label"),
    [
        ("reference", "604512345679", "604512345679"),
        ("reference", "4111111111111111", "•••• 1111"),
        ("reference", "3520212345671", "•••• 5671"),
        ("phone number", "923001234567", "923001234567"),
        ("card", "604512345679", "•••• 5679"),
    ],
)
def test_a_reference_and_a_phone_are_readable_unless_they_are_a_card_or_a_cnic(kind, written, label):
    assert EntityName.of(kind, written).label == label


def test_rows_of_the_api_corrections_and_withdrawals(bank, command):
    context, mule = bank.context, account("B777")
    bank.ingest([payment("T1", 0, 100, payee="B666"), payment("T2", 5, 200, payee="B777")])
    bank.call([payment("T3", 9, 300, "A102", "b777", Status="Declined")])
    assert statement(context, mule)["id", "amount", "incoming", "status"].rows() == [
        ("T3", 300, True, 1),
        ("T2", 200, True, 0),
    ]
    bank.ingest([payment("T2", 5, 250, payee="B777"), payment("T4", 20, 400, payee="B888")])
    bank.call([payment("T3", 9, 300, "A102", "b777", Status="Declined")])
    assert statement(context, mule)["amount"].to_list() == [300, 250] and found(context, "b888")
    assert command("uploads", "withdraw", "2")[0] == 0
    assert statement(context, mule)["amount"].to_list() == [300, 200] and not found(context, "b888")
    assert found(context, "t3") == [("reference", "T3")]
    with pytest.raises(InputError, match="up to 200 characters"):
        search_for(context, "x" * 201)


@pytest.mark.parametrize("limit", ["MIN_INDEXED_ROWS", "MIN_ROWS_INDEXED_LATER"])
def test_an_index_is_a_cache_and_goes_with_its_history(bank, monkeypatch, limit):
    monkeypatch.setattr(store, limit, 1)
    context, folder = bank.context, bank.context.workspace.folder
    bank.ingest([payment("T1", payee="B666")])
    eventually(lambda: not any(thread.name == "search index" for thread in threading.enumerate()))
    (index,) = (folder / SEARCH_INDEX).iterdir()
    whole = index.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2]):
        index.write_bytes(damaged)
        assert found(context, "b666") == [("account", "B666")] and index.read_bytes() == whole
    assert not any(SEARCH_INDEX in path.parts for path in stored_files(folder))
    forget_history(context, bank.scorer.product)
    assert not index.exists() and not found(context, "b666")


def test_one_card_across_products_with_other_columns_and_currencies(database):
    context, random, card = owner_context(), np.random.default_rng(0), "4111111111111111"
    times = [START + timedelta(hours=hour) for hour in range(60)]
    cards = {
        "trans_time": times,
        "cc_num": [int(card), 5500000000081111] * 30,
        "first": ["Ashley", "Omar"] * 30,
        "last": ["Lopez", "Khan"] * 30,
        "merchant": [f"fraud_{name} Inc" for name in random.choice([f"Shop{n}00" for n in range(20)], 60)],
        "Amount USD": 1.0 + np.arange(60),
        "is_fraud": [0] * 59 + [1],
    }
    wallets = {
        "Time": times,
        "Sender Account": [f"0300{number % 12 + 1_234_560}" for number in range(60)],
        "Receiver Account": ["4111 1111 1111 1111", "=1+2345"] * 30,
        "Amount PKR": 100.0 + np.arange(60),
        "Fraud": [0] * 59 + [1],
    }
    filled(context, "Cards", pl.DataFrame(cards))
    filled(context, "Wallet", pl.DataFrame(wallets))
    (hit,) = search_for(context, "4111-1111-1111-1111").hits
    profile = open_profile(context, hit.name)
    totals = profile.activity.totals()
    assert sorted(hit.products) == ["Cards", "Wallet"] and profile.name.label == "•••• 1111"
    assert (totals.paid["USD"], totals.received["PKR"]) == (900, 3_870)
    assert found(context, "\0") == []
    assert len(found(context, "1111")) == 2 and found(context, "+92 300 1234561") == [
        ("account", "03001234561")
    ]
    assert found(context, "lopez ashley") == [("name", "Ashley Lopez")]
    assert found(context, "shop700") == [("merchant", "fraud_Shop700 Inc")]
    exported = export_statement(context, open_profile(context, account("03001234560")), "csv").decode()
    assert "•••• 1111" in exported and "4111" not in exported
    assert (
        ",=1+" not in export_statement(context, open_profile(context, account("03001234561")), "csv").decode()
    )

    add_entries(
        context, ListName.BLOCK, [EntityName.of(EntityKind.PHONE, "0345-7654321"), hit.name], "Reported"
    )
    (listed,) = search_for(context, "+923457654321").hits
    assert (
        open_profile(context, EntityName(listed.name.kind, listed.name.value)).name.written == "0345-7654321"
    )
    assert [len(each.entries) for each in (listed, *search_for(context, card).hits)] == [1, 1]
