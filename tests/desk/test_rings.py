"""Rings that are planted by hand among honest traffic, in another layout than the simulated bank's."""

import time
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.rings import measure
from trustguard.data.roles import infer_schema
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.desk.rings import cache
from trustguard.desk.rings.finding import Sign
from trustguard.desk.rings.network import Part, Payment, network_around
from trustguard.desk.rings.survey import survey_of
from trustguard.features.entity_names import EntityName
from trustguard.services.context import OWNER, Context
from trustguard.services.desk import cases, rings
from trustguard.services.desk.alerts import open_case
from trustguard.services.history import fill_history, history_of
from trustguard.ui.desk.network_chart import network_chart
from trustguard.workspace.folder import own_workspace

START = datetime(2025, 3, 1)
COLUMNS = ["timestamp", "sender_account", "receiver_account", "amount", "device_id", "is_fraud"]


def pays(hour, payer, payee, amount, device=None, fraud=0):
    return [START + timedelta(hours=hour), payer, payee, float(amount), device or f"phone-{payer}", fraud]


def honest():
    """Two hundred people pay a biller and a few friends. Three of them share a tablet."""
    random, rows = np.random.default_rng(0), []
    for person in random.integers(0, 200, 3_000):
        payee = "K-Electric" if random.random() < 0.4 else f"P{(person + random.integers(1, 4)) % 200}"
        amount, device = round(random.lognormal(8, 0.8)), "tablet" if person < 3 else None
        rows.append(pays(random.uniform(0, 1440), f"P{person}", payee, amount, device))
    return rows


def relay(keep=0.05, pieces=1):
    """Four mules each hand one victim's money to a boss, who draws it in cash."""
    rows = []
    for n in range(4):
        hour, amount = 500 + 30 * n, 90_000 + 7_000 * n
        rows.append(pays(hour, f"P{10 * n + 20}", f"MULE{n}", amount))
        rows += [
            pays(hour + 1 + p / 10, f"MULE{n}", "BOSS", amount * (1 - keep) / pieces) for p in range(pieces)
        ]
        rows.append(pays(hour + 3, "BOSS", None, amount * (1 - keep)))
    return rows


def surveyed(rows, change=lambda table: table):
    table = change(pl.DataFrame(honest() + rows, COLUMNS, orient="row").sort("timestamp"))
    context, schema = Context(OWNER, own_workspace()), infer_schema(table)
    fill_history(context, "Wallet", "past", table, schema)
    return survey_of(history_of(context, "Wallet", schema))


def found(survey):
    return [({m.name.value for m in survey.members_of([ring])}, ring.signs) for ring in survey.rings]


MULES = {"MULE0", "MULE1", "MULE2", "MULE3", "BOSS"}
PLANTED = {
    "nothing": ([], []),
    "passed on whole": (relay(), [(MULES, (Sign.PASS_THROUGH,))]),
    "passed on in pieces": (relay(pieces=3), [(MULES, (Sign.PASS_THROUGH,))]),
    "mostly kept": (relay(keep=0.6), []),
    "fan-in": (
        [pays(700 + n, f"P{n * 9 + 5}", "COLLECTOR", 40_000 + 3_000 * n) for n in range(6)],
        [({"COLLECTOR"}, (Sign.FAN_IN,))],
    ),
    "a dozen agents who are all paid so": (
        [pays(700 + n, f"P{n + 5}", f"AGENT{n // 6}", 40_000 + 3_000 * n) for n in range(72)],
        [],
    ),
    "a savings committee": ([pays(700 + n, f"P{n * 9 + 5}", "AUNT", 40_000) for n in range(6)], []),
    "new accounts on one phone": (
        [pays(300 + 50 * n, f"NEW{n}", "SINK", 900, "burner") for n in range(4)],
        [({"NEW0", "NEW1", "NEW2", "NEW3", "SINK", "BURNER"}, (Sign.SHARED_DEVICE,))],
    ),
    "accounts taken over from one phone are its victims": (
        [pays(300 + 50 * n, f"P{n + 50}", "SINK", 80_000, "burner") for n in range(3)],
        [({"SINK", "BURNER"}, (Sign.SHARED_DEVICE,))],
    ),
}


@pytest.mark.parametrize(("rows", "expected"), PLANTED.values(), ids=PLANTED)
def test_a_planted_pattern_is_found_and_its_innocent_twin_is_not(rows, expected):
    assert found(surveyed(rows)) == expected


def test_a_ring_is_the_same_however_accounts_are_spelt_and_with_both_sides_of_each_transfer():
    def as_statement(table):
        credits = table.drop_nulls("receiver_account").filter(pl.col("receiver_account") != "K-Electric")
        credits = credits.with_columns(
            sender_account=pl.col("receiver_account").str.to_lowercase(),
            receiver_account="sender_account",
            device_id=None,
        )
        sides = table.with_columns(dr_cr=pl.lit("DR")), credits.with_columns(dr_cr=pl.lit("CR"))
        return pl.concat(sides, how="vertical_relaxed").sort("timestamp")

    survey = surveyed(relay(), as_statement)
    assert found(survey) == [(MULES, (Sign.PASS_THROUGH,))]
    assert survey.rings[0].amount == 90_000 + 97_000 + 104_000 + 111_000


def test_a_column_of_handset_models_ties_nobody():
    model = "model-" + (pl.col("sender_account").str.slice(1).cast(pl.Int64) % 20).cast(pl.String)
    survey = surveyed([], lambda table: table.with_columns(device_id=model))
    assert (survey.rings, survey.shares.height) == ([], 0)


def test_the_graph_shows_a_ring_without_the_biller_and_money_runs_left_to_right():
    survey = surveyed(relay())
    network = network_around(
        survey, EntityName.of("account", "p20"), [Payment(EntityName.of("account", "mule0"), False, 9e4)]
    )
    parts = {node.name.value: node.part for node in network.nodes}
    assert {name for name, part in parts.items() if part is Part.MEMBER} == MULES
    assert (parts["P20"], parts["P30"], "K-ELECTRIC" in parts, network.hubs) == (
        Part.SUBJECT,
        Part.PAYER,
        False,
        1,
    )
    drawn = [trace for trace in network_chart(network, "PKR").data if trace.customdata]
    x = {
        network.nodes[n].name.value: at
        for trace in drawn
        for n, at in zip(trace.customdata, trace.x, strict=True)
    }
    assert x["P20"] < x["MULE0"] < x["BOSS"]


def test_the_graph_links_those_who_share_a_device_though_they_are_no_ring():
    network = network_around(surveyed([]), EntityName.of("account", "P0"))
    names = {node.number: node.name.value for node in network.nodes}
    assert {(names[user], names[tie]) for user, tie in network.uses} == {
        (f"P{n}", "TABLET") for n in range(3)
    }


def test_most_unlabelled_members_of_the_simulated_bank_are_found():
    bank = simulate_bank(60_000, seed=21)
    figures = measure(bank, bank.transactions)
    assert figures["found"] >= 0.8 * figures["hidden"] > 0
    assert figures["wrong"] <= 0.2 * (figures["found"] + figures["wrong"])


def case_of(desk, number, payer, payee):
    row = desk.new.row(number, named=True) | {"type": "TRANSFER", "nameOrig": payer, "nameDest": payee}
    return cases.open_file(
        desk.context, open_case(desk.context, desk.scorer.product, desk.scorer.bundle, row)
    )


def test_cases_are_linked_by_a_payee_however_it_is_spelt_but_not_by_a_hub(desk):
    crowd = desk.new.head(90).unique("nameOrig").with_columns(nameDest=pl.lit("BILLER"), amount=500.0)
    desk.score(crowd)
    first, second = case_of(desk, 100, "A", "PK36 MULE"), case_of(desk, 101, "B", "pk36mule")
    mule, _ = case_of(desk, 102, "PK36MULE", "EXIT"), case_of(desk, 103, "C", "BILLER")
    linked = rings.links_of_case(desk.context, first).cases
    assert [(each.case.number, each.link) for each in linked] == [
        (second.case.number, "Also deals with PK36 MULE"),
        (mule.case.number, "Its account is this case's counterparty"),
    ]
    assert rings.links_of_case(desk.context, case_of(desk, 104, "D", "BILLER")).cases == []
    cases.close(desk.context, [second.case], cases.Outcome.FRAUD, "Same mule")
    assert [each.case.number for each in rings.links_of_case(desk.context, first).cases] == [mule.case.number]


def test_a_large_history_is_surveyed_in_the_background_and_again_after_it_changes(desk, monkeypatch):
    def survey(wait):
        history = history_of(desk.context, desk.scorer.product, desk.scorer.bundle.schema)
        return cache.cached_survey(history, None, wait=wait)

    monkeypatch.setattr(cache, "SMALL_ROWS", 100)
    monkeypatch.setattr(cache, "_REST", 0)
    with pytest.raises(cache.StillSurveying):
        survey(wait=False)
    first = survey(wait=True)
    assert survey(wait=False) is first
    desk.score()
    assert survey(wait=True) is first
    deadline = time.monotonic() + 30
    while (later := survey(wait=False)) is first and time.monotonic() < deadline:
        time.sleep(0.02)
    assert later.pairs.height > first.pairs.height
