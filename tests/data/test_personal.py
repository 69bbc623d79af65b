"""No name or identifier reaches a bundle, and real categories stay inputs."""

import io
import zipfile

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role

ROWS = 600
PERSONAL = {
    "Sender CNIC": ["35202-1234567-1", "42101-7654321-3"],
    "CNIC": [3520298765431, 4210187654323],
    "ssn": ["531-02-1125", "218-44-9071", "604-19-3358"],
    "Contact": ["0300 1234567", "+92 321 7654321"],
    "Cell": [3009876543, 3218765432],
    "email": ["ali@example.pk", "sana@example.com"],
    "Ref 2": ["PK36SCBL0000001123456702", "GB29 NWBK 6016 1331 9268 19"],
    "col1": [4111111111111111, 378282246310005],
    "col2": ["4111 11** **** 1111", "5500********0004"],
    "col3": ["Bilal Qureshi", "KHAN, Ayesha", "Zoltan Kis"],
    "col4": ["39.45.112.7", "182.180.9.21"],
    "Customer Name": ["Zoltan Kiss", "Xiu Mei"],
    "Approved By": ["Oyelaran", "Thandeka"],
    "Nominee": ["Ngaio Marsh", "Tove Jansson"],
    "گاہک کا نام": ["زاہد بٹ", "نادیہ"],
    "Address": ["Rose Cottage, Ambridge", "Mall Road"],
    "Salary Account": [1234509876, 5566778899],
    "Failed Card Number": [4111111111111111, 5500000000000004],
    "uid": ["u_8812", "u_9921"],
    "Unique ID": [123450987, 556677889],
    "Device Name": ["Bilal's iPhone", "Ayesha Khan"],
    "Device ID": ["dev-a1", "dev-b2"],
    "Category": ["03335550101", "03455550102"],
}
CATEGORIES = {
    "Merchant Category": ["Grocery Stores", "Service Stations"],
    "City": ["Rahim Yar Khan", "Dera Ghazi Khan", "Tando Muhammad Khan"],
    "MCC": [5411, 5812, 6011],
    "Channel ID": ["CH_1", "CH_2"],
    "Beneficiary Bank": ["Habib Bank", "Bank AL Habib"],
    "Merchant": ["Gul Ahmed", "Daraz"],
    "Customer": ["Retail", "Small Business"],
    "Card": ["debit", "credit"],
    "ID Type": ["CNIC", "Passport"],
    "Email Provider": ["gmail.com", "yahoo.com", "proton.me"],
    "email": ["Y", "N"],
    "Income": ["0-25000", "25001-50000", "50001-100000", "1000000+"],
    "Screen": ["1920x1080", "2208x1242"],
    "Browser": ["Chrome 120.0.6099.109", "Safari 17.2"],
    "Gateway Name": ["Stripe", "Adyen"],
    "BIN": [411111, 522222, 627873],
    "credit_limit_idr": [100_000_000, 250_000_000],
    "name_email_similarity": [0.372, 0.6, 0.687],
    "phone_number_length": [10, 11, 12],
    "address_distance_m": [3, 840, 61_250],
    "email_reputation": [310, 655, 902],
    "balance_idr": [104_350_120, 870_004_311],
    "seconds_since_signup": [100_441_003, 290_112_847],
    "accounts_on_device_id": [1, 2, 7],
    "uniq_ip": [1, 2, 3],
    "Shipping Address": ["same as billing", "different"],
    "avs_address_result": ["match", "no match", "unavailable"],
    "Verified By": ["OTP", "PIN", "Fingerprint"],
    "client": ["android", "ios"],
    "Transaction Name": ["Bill Pay", "Funds Transfer"],
    "device_name": ["Samsung Galaxy", "Oppo Reno"],
}


def payments(columns):
    """Fraud follows each given column's first value, so that a model would want it."""
    random = np.random.default_rng(0)
    fraud = random.random(ROWS) < 0.1
    return pl.DataFrame(
        {
            "Debit Account": [f"A{number}" for number in random.integers(100, 140, ROWS)],
            "Credit Account": [f"B{number}" for number in random.integers(100, 140, ROWS)],
            "Amount": random.lognormal(7, 1, ROWS).round(2),
            "Fraud": fraud,
        }
        | {
            header: np.where(fraud & (random.random(ROWS) < 0.8), values[0], random.choice(values, ROWS))
            for header, values in columns.items()
        }
    )


def found_in(bundle, values):
    with zipfile.ZipFile(io.BytesIO(bundle.to_bytes())) as archive:
        content = b"".join(map(archive.read, archive.namelist())).lower()
    return [value for value in values if str(value).lower().encode() in content]


@pytest.mark.parametrize("header", PERSONAL)
def test_a_column_that_says_who_is_no_input_however_few_values_it_has(header):
    column = infer_schema(payments({header: PERSONAL[header]})).columns[-1]
    assert column.role is Role.IGNORED
    assert column.reason


@pytest.mark.parametrize("header", CATEGORIES)
def test_a_real_category_or_a_measure_stays_an_input(header):
    assert infer_schema(payments({header: CATEGORIES[header]})).columns[-1].role in (Role.INPUT, Role.TYPE)


@pytest.mark.parametrize(("header", "role"), [("ssn", Role.ACCOUNT), ("Customer Name", Role.ACCOUNT)])
def test_it_is_the_account_where_there_is_no_other(header, role):
    frame = payments({header: PERSONAL[header]}).drop("Debit Account")
    assert infer_schema(frame)[role] == header


def test_a_bundle_holds_its_categories_and_nothing_personal():
    strays = ["to 03111234567", "Usman Tariq"]
    memos = [*strays, *["rent", "fees", "salary"] * 3]
    columns = PERSONAL | {"Memo": memos, "City": CATEGORIES["City"]}
    bundle = trustguard.train(payments(columns), hyperparameters={"trees": 10})
    assert found_in(bundle, [value for values in PERSONAL.values() for value in values] + strays) == []
    assert found_in(bundle, ["rent", *CATEGORIES["City"]]) == ["rent", *CATEGORIES["City"]]


def test_a_column_that_the_user_includes_is_learnt():
    frame = payments({"Contact": PERSONAL["Contact"]})
    bundle = trustguard.train(frame, include=["Contact"], hyperparameters={"trees": 10})
    assert set(bundle.categories["Contact"]) == set(PERSONAL["Contact"])
