"""Entities and places against a plain reference, and the same through every way of asking."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trustguard
from trustguard.data.conform import conform
from trustguard.data.corrections import corrected
from trustguard.data.facts import facts_of
from trustguard.data.schema import Role
from trustguard.features import entity_history, event_index, timeline
from trustguard.features.entities import (
    PART_OF_DAY,
    THE_ACCOUNT,
    Entity,
    EntityPart,
    Within,
    with_hashes,
)
from trustguard.features.entity_history import column_of
from trustguard.features.history import DAY, HistoryRules
from trustguard.features.history_index import History
from trustguard.features.places import home_features, travel_features
from trustguard.features.transactions import Transactions, lone_row
from trustguard.scale.keyed_history import KeyedHistory
from trustguard.scale.parts import FilePart

DEVICE, NETWORK = EntityPart("cell:Device"), EntityPart("cell:IP", Within.NETWORK)
ENTITIES = {
    Entity((DEVICE,)): ("Device",),
    Entity((NETWORK,)): ("network",),
    Entity((DEVICE, NETWORK)): ("Device", "network"),
    Entity((DEVICE,), (THE_ACCOUNT,)): ("Account", "Device"),
    Entity((THE_ACCOUNT,), (DEVICE,)): ("Device", "Account"),
    Entity((PART_OF_DAY,), (THE_ACCOUNT,)): ("Account", "band"),
}
RULES = HistoryRules(2, entities=tuple(ENTITIES), places=("Latitude", "Longitude"))
START = datetime(2025, 1, 1)


def stream(seed, rows=120):
    """With ties, blanks, declines and unlabelled rows."""
    random = np.random.default_rng(seed)

    def drawn(*values):
        return [values[place] for place in random.integers(len(values), size=rows)]

    table = pl.DataFrame(
        {
            "Date": [START + timedelta(minutes=90 * int(n)) for n in random.integers(200, size=rows)],
            "Account": drawn("A100", "A200", "A300", "A400", None),
            "Amount": random.integers(1, 9000, rows) / 4,
            "Device": drawn("D1", "D2", "D3", "D4", "D5", None),
            "IP": drawn("10.0.0.1", "10.0.0.2", "10.0.1.1", "10.9.0.1", None),
            "Latitude": drawn(24.86, 31.52, -33.68, None),
            "Longitude": drawn(67.01, -74.35, 73.05),
            "Status": drawn("Approved", "Approved", "Approved", "Declined"),
            "Fraud": drawn(0, 0, 1, None),
        }
    )
    schema = corrected(trustguard.infer_schema(table), table, roles={"Device": "entity", "IP": "entity"})
    return conform(table, schema).frame, schema


def everything(rows, schema):
    return Transactions.of(rows, schema, RULES).rows(np.arange(rows.height)).drop(rows.columns)


@pytest.mark.parametrize("seed", range(3))
def test_entities_and_places_match_a_plain_reference(seed):
    rows, schema = stream(seed)
    plain = rows.with_columns(
        network=pl.col("IP").str.head(-2), band=pl.col("Date").dt.hour() // 4, t=pl.col("Date").dt.epoch("s")
    ).to_dicts()
    for row, found in zip(plain, everything(rows, schema).to_dicts(), strict=True):
        earlier = [other for other in plain if other["t"] < row["t"]]
        settled = [other for other in earlier if other["Status"] == "Approved"]
        for entity, names in ENTITIES.items():
            if any(row[name] is None for name in (names if entity.owner else names[:1])):
                assert found[column_of(entity, "count")] is None
                continue
            paid, every = (
                [other for other in some if all(other[name] == row[name] for name in names)]
                for some in (settled, earlier)
            )
            known = [o for o in every if o["Fraud"] is not None and o["t"] + 2 * DAY < row["t"]]
            expected = {
                "count": len(paid),
                "age": row["t"] - min(o["t"] for o in paid) if paid else None,
                "idle": row["t"] - max(o["t"] for o in paid) if paid else None,
                "amount_day": sum(o["Amount"] for o in paid if o["t"] >= row["t"] - DAY),
                "usual_amount": sum(o["Amount"] for o in paid) / len(paid) if paid else None,
                "frauds": sum(o["Fraud"] for o in known),
                "fraud_rate": sum(o["Fraud"] for o in known) / len(known) if known else None,
            }
            if entity.owner:
                used = {other[names[1]] for other in settled if other[names[0]] == row[names[0]]}
                del expected["amount_day"], expected["frauds"]  # No feature of a pair reads them.
                expected["others"] = len(used - {None, row[names[1]]})
            assert {name: found[column_of(entity, name)] for name in expected} == pytest.approx(expected)
        placed = [o for o in settled if o["Account"] == (row["Account"] or "") and o["Latitude"]]
        last = [o["Longitude"] for o in placed if o["t"] == max(each["t"] for each in placed)]
        assert found["history:last_longitude"] == (pytest.approx(np.mean(last), abs=1e-4) if last else None)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_later_changes_a_row(seed):
    rows, schema = stream(seed)
    early = rows["Date"] <= rows["Date"].median()
    assert_frame_equal(everything(rows, schema).filter(early), everything(rows.filter(early), schema))


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_row_a_changing_index_and_buckets_give_the_same(seed, tmp_path):
    rows, schema = stream(seed)
    expected, facts = everything(rows, schema), facts_of(rows, schema, RULES.columns)
    for row in range(0, rows.height, 17):
        assert_frame_equal(lone_row(rows, row, schema, RULES, None).drop(rows.columns), expected[row])

    wrong = facts_of(stream(seed + 50, 40)[0], schema, RULES.columns)
    index = History.empty(schema, RULES, 1000).changed(wrong)
    for start in range(0, 100, 20):
        index = index.changed(facts.slice(start, 20), wrong.slice(start // 20 * 8, 8))
    assert_frame_equal(index.changed(facts.slice(100)).columns(np.arange(20)), expected.slice(100))

    keyed = KeyedHistory(tmp_path, schema, RULES, (FilePart(tmp_path, 0, 40, None),) * 3, 3)
    for part in range(3):
        keyed.route(part, facts.slice(40 * part, 40), np.ones(40, bool))
    for bucket in range(keyed.buckets):
        keyed.compute(bucket)
    found = pl.concat(keyed.columns(part, 40) for part in range(3))
    assert_frame_equal(found, expected, check_column_order=False)


def test_many_rows_take_a_quicker_path_to_the_same_columns(monkeypatch):
    rows, schema = stream(7)
    expected = everything(rows, schema)
    for module in (timeline, event_index, entity_history):
        monkeypatch.setattr(module, "MANY_ROWS", 2)
    assert_frame_equal(everything(rows, schema), expected, check_column_order=False)


@pytest.mark.parametrize(
    ("part", "placeholder", "real"),
    [
        (DEVICE, "Unknown", "D1"),
        (EntityPart("cell:IP"), "0.0.0.0", "10.0.0.0"),
        (NETWORK, "0.0.0.0", "10.0.0.0"),
    ],
)
def test_a_placeholder_is_not_one_device_that_everybody_shares(part, placeholder, real):
    hashes = with_hashes(pl.DataFrame({part.source: [placeholder, real]}), [part])[part.hashed]
    assert hashes.is_null().to_list() == [True, False]


@pytest.mark.parametrize("rows", [1, 3000])
@pytest.mark.parametrize(
    ("header", "within", "same", "other"),
    [
        ("Device", None, ("ab 12", "AB12"), "AB13"),
        ("Mobile", None, ("+92 300 1234567", "0300-1234567"), "0301-1234567"),
        ("Phone", None, ("+1 (415) 555-0100", "415.555.0100"), "(215) 555-0100"),
        ("Phone Model", None, ("X 13 Pro Max 256GB", "x 13 pro max 256gb"), "X 14 Pro Max 256GB"),
        ("Mobile Wallet", None, ("JC-0012345678", "jc-0012345678"), "EP-0012345678"),
        ("IP", Within.NETWORK, ("10.1.2.3", "10.1.2.200"), "10.1.20.3"),
        ("IP", Within.NETWORK, ("2001:db8:1::5", "2001:DB8:1:2::9"), "2001:db8:2::5"),
        ("Email", Within.DOMAIN, ("a@Bank.example", "b@bank.example"), "a@shop.example"),
        ("Card", Within.BIN, ("4111 1111 1111 1111", "411111******9999"), "4111 1211 1111 1111"),
        (
            "IBAN",
            Within.BANK,
            ("PK36 SCBL 0000 0011 2345 6702", "pk11scbl0000009"),
            "PK36HABB0000001123456702",
        ),
    ],
)
def test_an_entity_has_one_value_however_it_is_written(rows, header, within, same, other):
    part = EntityPart(f"cell:{header}", within)
    table = pl.DataFrame({part.source: [*same, other, None] * rows})
    first, second, third, blank = with_hashes(table, [part])[part.hashed].head(4)
    assert first == second != third and None not in (first, third) and blank is None


def test_distances_and_speed_are_those_on_the_globe():
    karachi, lahore = (24.8607, 67.0011), (31.5204, 74.3587)
    table = pl.DataFrame(
        [("2025-01-01 10:00", "A100", *karachi, *karachi), ("2025-01-01 10:30", "A100", *lahore, *karachi)],
        ["Date", "Account", "merch_lat", "merch_long", "lat", "long"],
        orient="row",
    )
    schema = trustguard.infer_schema(table)
    assert (schema[Role.LATITUDE], schema[Role.HOME_LONGITUDE]) == ("merch_lat", "long")
    rules = replace(RULES, entities=(), places=("merch_lat", "merch_long"))
    rows = Transactions.of(conform(table, schema).frame, schema, rules).rows(np.arange(2))
    found = rows.select(f.formula.alias(f.name) for f in (*home_features(schema), *travel_features(schema)))
    assert found.row(0) == (0, None, None, None)
    assert all(map(lambda a, b: math.isclose(a, b, rel_tol=0.005), found.row(1), (1033, 1033, 2066, 1033)))
