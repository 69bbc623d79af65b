"""Side tables as banks write them give the same columns as clean ones."""

import logging
import zipfile
from datetime import timedelta
from io import BytesIO

import numpy as np
import polars as pl
import pytest

import trustguard
from tests.side_tables.conftest import CUSTOMERS, QUICK, START, at, make_export
from trustguard.data.conform import conform
from trustguard.data.schema import Role
from trustguard.errors import InputError
from trustguard.features.side_tables.attaching import MAX_KINDS, with_tables
from trustguard.features.side_tables.hindsight import hindsight_columns

KEY, WHEN, KIND = pl.col("Customer ID"), pl.col("Event Time"), pl.col("Event Type")
SINCE, IN_A_DAY = "Time since the last SIM change", "SIM changes in the last 24 hours"


def attach(payments, tables, **corrections):
    frame, schema, _ = with_tables(payments, trustguard.infer_schema(payments), tables, corrections)
    return frame, schema


def roles(schema):
    return {column.name: column.role for column in schema.columns if column.name in schema.joined}


@pytest.fixture(scope="module")
def clean(export):
    return attach(export.payments, export.tables)[0]


@pytest.mark.parametrize("seed", [1, 2])
def test_events_count_as_a_plain_loop_counts_them(seed):
    export = make_export(seed, rows=300)
    # Events at the very moment of a payment, and exactly a day before one.
    ties = export.payments.head(60).select(
        KEY, pl.col("Time").alias("Event Time"), pl.lit("SIM Change").alias("Event Type")
    )
    events = pl.concat([export.events, ties, ties.with_columns(WHEN - timedelta(days=1))]).sample(
        fraction=1, shuffle=True, seed=0
    )
    changes = events.filter(KIND == "SIM Change").rows()
    for row in attach(export.payments, events)[0].to_dicts():
        gaps = [(row["Time"] - time).total_seconds() for who, time, _ in changes if who == row["Customer ID"]]
        earlier = [gap for gap in gaps if gap > 0]
        assert (row[SINCE], row[IN_A_DAY]) == (
            min(earlier, default=None),
            sum(gap <= 86_400 for gap in earlier),
        )


WRITTEN = {
    "leading zeros and another header": lambda t: t.with_columns(KEY.cast(pl.String).str.zfill(9)).rename(
        {"Customer ID": "CIF"}
    ),
    "spaces and capitals": lambda t: t.with_columns(pl.format(" {} ", KEY)).rename(str.upper),
    "floats": lambda t: t.with_columns(KEY.cast(pl.Float64)),
    "an id of its own": lambda t: t.with_row_index("id", offset=7000),
    "days first": lambda t: t.with_columns(WHEN.dt.strftime("%d/%m/%Y %H:%M")),
    "months first": lambda t: t.with_columns(WHEN.dt.strftime("%m/%d/%Y %I:%M %p")),
    "an offset": lambda t: t.with_columns((WHEN - timedelta(hours=5)).dt.strftime("%Y-%m-%dT%H:%M:%SZ")),
    "Unix time": lambda t: t.with_columns((WHEN - timedelta(hours=5)).dt.epoch("ms")).rename(
        {"Event Time": "timestamp"}
    ),
    "Excel's day numbers": lambda t: t.with_columns(WHEN.dt.epoch("s") / 86_400 + 25_569),
    "UTC in the header": lambda t: t.select(KEY, KIND, (WHEN - timedelta(hours=5)).alias("Time (UTC)")),
    "date and time apart": lambda t: t.select(
        KEY, KIND, Date=WHEN.dt.date(), Time=WHEN.dt.strftime("%H:%M:%S")
    ),
    "kinds in two spellings": lambda t: t.with_columns(
        KIND.replace("SIM Change", "sim_change").gather(pl.int_range(pl.len())).alias("other")
    ).select(
        KEY, WHEN, pl.when(pl.int_range(pl.len()) % 5 == 0).then("other").otherwise(KIND).alias("Event Type")
    ),
    "a kind without a telling header": lambda t: t.rename({"Event Type": "What", "Event Time": "When"}),
}


@pytest.mark.parametrize("written", WRITTEN)
def test_an_event_table_however_it_is_written(export, clean, written, tmp_path):
    WRITTEN[written](export.events).write_csv(path := tmp_path / "export.csv")
    frame, _ = attach(export.payments, path, time_zone="Asia/Karachi")
    assert frame[[SINCE, IN_A_DAY]].equals(clean[[SINCE, IN_A_DAY]])


def test_an_event_with_only_a_day_counts_from_the_next(export):
    frame, _ = attach(
        export.payments.head(1),
        {
            "sim changes": export.payments.head(1)
            .select(KEY, Date=pl.col("Time").dt.date() - timedelta(days=1))
            .vstack(export.payments.head(1).select(KEY, Date=pl.col("Time").dt.date()))
        },
    )
    assert frame["SIM changes in the last 30 days"].to_list() == [1]


def test_tables_without_kinds_are_named_after_their_files(export, clean, tmp_path):
    files = [
        tmp_path / "SIM_changes_2026-01.csv",
        tmp_path / "SIM_changes_2026-02.csv",
        tmp_path / "logins.csv",
    ]
    changes = export.events.filter(KIND == "SIM Change").drop(KIND)
    for table, path in zip(
        (changes.head(40), changes.slice(30), export.events.filter(KIND == "Login").drop(KIND)),
        files,
        strict=True,
    ):
        table.write_csv(path)
    frame, schema = attach(export.payments, files)
    names = [SINCE, IN_A_DAY, "Time since the last login"]
    assert [join.name for join in schema.joins] == ["sim changes", "logins"]
    assert frame[names].equals(clean[names])


def test_of_hundreds_of_kinds_the_rare_one_that_matters_is_kept(export):
    random, rows = np.random.default_rng(0), 30_000
    noise = pl.DataFrame(
        {
            "Customer ID": 7000 + 3 * random.integers(0, CUSTOMERS, rows),
            "Event Time": at(random.integers(0, 57_000, rows)),
            "Event Type": [f"E{number}" for number in random.integers(0, 300, rows)],
        }
    )
    events = pl.concat([noise, export.events.with_columns(KIND.replace("SIM Change", "E999"))])
    kinds = {column.event for column in attach(export.payments, events)[1].joins[0].columns}
    assert {"E999", None} <= kinds and len(kinds) == MAX_KINDS


def test_a_customer_table_keeps_to_its_own_roles(export):
    customers = export.customers.with_columns(
        Amount=KEY % 17 * 100.5, Account=pl.format("PK{}", KEY), Lat=24 + KEY / 7e3, Lon=67 + KEY / 9e3
    ).with_columns(Closed=pl.lit(START + timedelta(days=30)) + pl.duration(days=KEY % 9))
    frame, schema = attach(export.payments, customers)
    assert roles(schema) == {
        "Customer City": Role.INPUT,
        "Date of Birth": Role.BIRTH_DATE,
        "Account Opened": Role.INPUT,
        "Customer Amount": Role.INPUT,
        "Account": Role.IGNORED,
        "Lat": Role.HOME_LATITUDE,
        "Lon": Role.HOME_LONGITUDE,
        "Closed": Role.IGNORED,
    }
    assert frame[export.payments.columns].equals(export.payments)
    expected = export.payments.join(customers, "Customer ID", "left", maintain_order="left")
    assert frame["Customer City"].to_list() == expected["City_right"].to_list()
    with pytest.raises(InputError, match="comes from the side table 'customers'"):
        attach(export.payments, customers, roles={"Account": "account"})


def test_the_later_of_two_rows_counts(export, caplog):
    moved = export.customers.head(30).with_columns(City=pl.lit("Quetta"))
    with caplog.at_level(logging.WARNING):
        frame, schema = attach(export.payments, pl.concat([export.customers, moved]))
    assert schema.joins[0].time is None and "replaced: 30" in caplog.text
    assert (frame["Customer City"] == "Quetta").equals(
        frame["Customer ID"].is_in(moved["Customer ID"].implode()), check_names=False
    )


@pytest.mark.parametrize("header", ["Valid From", "Updated At", "Date"])
def test_a_payment_sees_the_version_that_held(export, header):
    move = START + timedelta(days=20, hours=3)
    old = export.customers.with_columns(pl.lit(START - timedelta(days=99, hours=1)).alias(header))
    new = old.head(60).with_columns(pl.lit(move).alias(header), City=pl.lit("Quetta"))
    versions = pl.concat([new, old]).with_columns(Current=pl.col(header) == pl.col(header).max().over(KEY))
    frame, schema = attach(export.payments, versions)
    moved = frame["Customer ID"].is_in(new["Customer ID"].implode()) & (frame["Time"] > move)
    assert (frame["Customer City"] == "Quetta").to_list() == moved.to_list()
    assert roles(schema)["Current"] is Role.IGNORED


def test_the_key_may_be_a_payee_a_device_or_two_columns(export):
    payments = export.payments.with_columns(
        Device=pl.format("D-{}", KEY * 7 + pl.int_range(pl.len()) % 2),
        Branch=pl.format("BR{}", pl.int_range(pl.len()) % 6),
    )
    devices = payments.select(Handset="Device", Owner=KEY).unique().with_columns(Rooted=pl.col("Owner") % 2)
    merchants = payments.select(pl.col("Payee").unique().alias("Merchant No")).with_columns(
        City=pl.lit("Lahore"), Size=pl.int_range(pl.len()) % 4
    )
    limits = (
        payments.select(KEY, "Branch")
        .unique()
        .with_columns(Limit=KEY % 7 + pl.col("Branch").str.tail(1).cast(int))
    )
    frame, schema = attach(payments, [devices, merchants, limits])
    assert [join.keys for join in schema.joins] == [
        (("Device", "Handset"),),
        (("Payee", "Merchant No"),),
        (("Customer ID", "Customer ID"), ("Branch", "Branch")),
    ]
    assert (frame["Limit"] == frame["Customer ID"] % 7 + frame["Branch"].str.tail(1).cast(int)).all()


def test_a_table_of_accounts_is_not_joined_by_their_customers(export):
    payments = export.payments.with_columns(
        IBAN=pl.format("PK36X{}{}", KEY, (KEY < 7010) & (pl.col("Amount") > 4000))
    )
    accounts = payments.select("IBAN", KEY).unique().with_columns(Kind=pl.col("IBAN").str.tail(4))
    assert attach(payments, accounts)[1].joins[0].keys == (("IBAN", "IBAN"),)


def test_todays_table_with_a_duplicate_is_not_taken_for_versions(export):
    touched = pl.lit(START + timedelta(days=40)) - pl.duration(hours=pl.int_range(pl.len()))
    customers = pl.concat([export.customers, export.customers.head(3)]).with_columns(
        touched.alias("Last Updated")
    )
    frame, schema = attach(export.payments, customers)
    assert not frame["Customer City"].has_nulls() and roles(schema)["Last Updated"] is Role.IGNORED


def test_a_watch_list_marks_those_on_it(export):
    frame, schema = attach(export.payments, pl.DataFrame({"Payee": ["B501", "B502"], "Listed": "Y"}))
    assert roles(schema) == {"Listed": Role.INPUT}
    assert frame["Listed"].is_not_null().to_list() == frame["Payee"].is_in(["B501", "B502"]).to_list()


def test_a_clock_that_only_counts(traffic):
    payments = traffic.head(500)
    logins = payments.select(pl.col("nameOrig").alias("customer"), pl.col("step") - 2).head(100)
    frame, _ = attach(payments, {"logins": logins})
    assert frame["Time since the last login"].head(100).max() == 2 * 3600


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.DataFrame({"Product": ["tea", "rice"], "Stock": [7000, 7003]}), "shares no column"),
        (pl.DataFrame({"Customer ID": [1, 2], "Segment": ["a", "b"]}), "shares no column"),
        (pl.DataFrame({"Customer ID": [7000] * 9, "Event": range(9)}), "no date that orders them"),
        (pl.DataFrame({"Customer ID": [7000, 7003]}), "no column besides its key"),
        (
            pl.DataFrame({"Customer ID": [7000] * 2, "Login Time": at([10**6, 10**6 + 5])}),
            "dated before a payment",
        ),
    ],
)
def test_a_table_that_gives_nothing_is_refused(export, table, message):
    with pytest.raises(InputError, match=message):
        attach(export.payments, table)


def test_events_need_the_time(export):
    with pytest.raises(InputError, match="joined as of the time"):
        trustguard.train(export.payments, join=export.events, exclude=["Time"])


def test_cells_that_were_filled_in_after_the_fraud_are_left_out():
    export, random = make_export(3, rows=1_200), np.random.default_rng(0)
    victim = KEY.is_in(export.payments.filter(Fraud=1)["Customer ID"].implode())
    luck = pl.lit(pl.Series(random.random(CUSTOMERS)))
    customers = export.customers.with_columns(
        Standing=pl.when(victim & (luck < 0.8) | (luck > 0.98))
        .then(pl.lit("Blocked"))
        .otherwise(pl.lit("Active")),
        Rating=luck * 60 + victim * 50,
        Remark=pl.when(victim).then(pl.lit("called")),
        Disputes=(luck > 0.5).cast(int),
        Tier=(luck * 4).cast(int),
    )
    frame, schema = attach(export.payments, customers)
    assert set(hindsight_columns(conform(frame, schema).frame, schema)) == {
        "Standing",
        "Rating",
        "Remark",
        "Disputes",
    }
    model = trustguard.train(export.payments, join=customers, history=False, **QUICK)
    assert "after the fact" in model.card.left_out["Standing"]


def test_the_model_learns_from_events_and_says_so(export, joined_model):
    assert joined_model.card.test.ap > 0.9
    row = (export.payments["Fraud"] == 1).arg_true()[-1]
    told = {
        part.label: part.sentence
        for part in trustguard.explain(
            joined_model, export.payments, row=row + 1, join=export.tables
        ).contributions
    }
    assert told[SINCE].startswith("the SIM was changed ") and told[SINCE].endswith(" minutes earlier")
    first = trustguard.explain(joined_model, export.payments, join=export.tables)
    assert "no SIM change is on record" in [part.sentence for part in first.contributions]


def test_the_bundle_holds_no_key(export):
    named = {name: table.with_columns(pl.format("CIF{}X", KEY)) for name, table in export.tables.items()}
    model = trustguard.train(
        export.payments.with_columns(pl.format("CIF{}X", KEY)), join=named, history=False, **QUICK
    )
    with zipfile.ZipFile(BytesIO(model.to_bytes())) as archive:
        assert not any(b"CIF7" in archive.read(name) for name in archive.namelist())
    assert trustguard.load_bundle(model.to_bytes()).schema == model.schema


def test_scoring_says_what_is_lacking(export, joined_model, model, traffic):
    with pytest.raises(InputError, match="needs the event table 'events', joined on 'Customer ID'"):
        trustguard.score(joined_model, export.payments, join=export.customers)
    with pytest.raises(InputError, match="it needs the column 'Event Type'"):
        trustguard.score(joined_model, export.payments, join={"events": export.events.drop(KIND)})
    with pytest.raises(InputError, match="trained without side tables"):
        trustguard.score(model, traffic.head(5), join=export.customers)
    scored = trustguard.score(
        joined_model, export.payments, join=[export.customers.slice(1), export.events.head(700)]
    )
    assert scored.columns[:-6] == export.payments.columns
    unknown = scored["problem"].str.contains("'customers' has nothing for its 'Customer ID'").fill_null(False)
    assert unknown.to_list() == (scored["Customer ID"] == 7000).to_list()
    assert "'events' ends well before this payment" in scored["problem"][-1] and "ends" not in (
        scored["problem"][500] or ""
    )
