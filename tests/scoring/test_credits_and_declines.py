"""One bank's traffic, with credits, declines and reversals, written in each layout that exports use."""

from datetime import date, datetime, timedelta
from functools import cache
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from streamlit.testing.v1 import AppTest

import trustguard
from trustguard.balancing.drain import drained_copies
from trustguard.balancing.gan.row_encoder import RowEncoder, distinct_frauds
from trustguard.balancing.gan.synthetic_ids import in_source_columns
from trustguard.data.conform import conform
from trustguard.data.events import incoming
from trustguard.data.schema import Role
from trustguard.models.recipes import recipe_named
from trustguard.models.training import run_training
from trustguard.reports.building import build_report
from trustguard.reports.findings import ReportRequest
from trustguard.reports.limits import CashThreshold
from trustguard.retrieval.library import Library
from trustguard.scoring.balances import settle
from trustguard.services.scoring.what_if import Example
from trustguard.ui.components.current import Draft

CREDITS = ("Salary", "IBFT In", "Cash Deposit")
TYPES = (*CREDITS, "IBFT Out", "ATM Withdrawal", "POS Purchase")
SIZE, COMES_IN = pl.col("size"), pl.col("Type").is_in(CREDITS)
LAYOUTS = {
    "type": {"Amount (PKR)": SIZE},
    "debit and credit": {
        "Debit (PKR)": pl.when(~COMES_IN).then(SIZE),
        "Credit (PKR)": pl.when(COMES_IN).then(SIZE),
    },
    "dr/cr": {"Amount (PKR)": SIZE, "Dr/Cr": pl.when(COMES_IN).then(pl.lit("CR")).otherwise(pl.lit("DR"))},
    "sign": {"Amount (PKR)": pl.when(COMES_IN).then(SIZE).otherwise(-SIZE)},
}
QUICK = {"hyperparameters": {"trees": 20}}


def event(
    kind, size, status="Approved", *, before=500_000.0, when=datetime(2025, 4, 1), account="A1", fraud=0
):
    moved = (size if kind in CREDITS else -size) if status == "Approved" else 0
    return {
        "Date": when,
        "Account": account,
        "Beneficiary": f"B{int(size) % 40}",
        "Type": kind,
        "size": size,
        "Status": status,
        "Opening Balance": before,
        "Closing Balance": round(before + moved, 2),
        "is_fraud": fraud,
    }


@cache
def traffic():
    """The bank's own fraud system declines half of the frauds."""
    random, balances, rows = np.random.default_rng(0), dict.fromkeys(range(60), 300_000.0), []
    for number in range(4000):
        account, fraud = int(random.integers(60)), random.random() < 0.025
        kind = TYPES[random.integers(3, 5) if fraud else random.integers(6)]
        size = round(random.lognormal(10 if fraud else 8.5, 0.8), 2)
        chances = [0.5, 0.45, 0.05] if fraud else [0.95, 0.04, 0.01]
        status = str(random.choice(["Approved", "Declined", "Reversed"], p=chances))
        if kind not in CREDITS and size > balances[account]:
            status = "Declined"
        when = datetime(2025, 1, 1) + timedelta(minutes=30 * number)
        rows.append(
            event(
                kind,
                size,
                status,
                before=balances[account],
                when=when,
                account=f"A{account}",
                fraud=int(fraud),
            )
        )
        balances[account] = rows[-1]["Closing Balance"]
    return pl.DataFrame(rows)


def written(rows, layout):
    return pl.DataFrame(rows).with_columns(**LAYOUTS[layout]).drop("size")


@cache
def model_of(layout):
    return trustguard.train(written(traffic(), layout), **QUICK)


def explained(layout, *rows):
    return trustguard.explain(model_of(layout), written(list(rows), layout), row=len(rows))


def facts(explanation):
    return {part.feature: (part.value, part.sentence) for part in explanation.contributions}


def report(explanation, **request):
    threshold = CashThreshold(2_000_000, date(2025, 1, 1))
    return build_report(
        ReportRequest(explanation=explanation, **request), Library(), cash_threshold=threshold
    )


def findings(explanation, **request):
    return {finding.key: finding.evidence for finding in report(explanation, **request).findings}


each_layout = pytest.mark.parametrize("layout", LAYOUTS)


@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
def test_the_same_traffic_trains_and_scores_alike_in_every_layout(layout):
    results = ["fraud_probability", "alert", "reasons", "problem"]
    expected = trustguard.score(model_of("type"), written(traffic(), "type")).select(results)
    assert expected["alert"].any()
    assert expected["problem"].drop_nulls().len() < 40
    for trained, given in ((layout, layout), (layout, "type"), ("type", layout)):
        assert trustguard.score(model_of(trained), written(traffic(), given)).select(results).equals(expected)


@each_layout
def test_a_salary_adds_to_the_balance(layout):
    said = facts(explained(layout, event("Salary", 95_000.0)))
    assert said["amount_ratio"][1] == "the salary adds 19% to the balance"
    assert said["incoming"] == (1, "it is money coming in")
    assert said["amount_vs_norm"] == said["new_payee"] == (None, "it is money coming in")


def test_the_books_of_credits_and_declines_agree_and_a_real_gap_is_told():
    stray = (pl.row_index() % 50 == 0) * 7
    rows = written(traffic(), "dr/cr").with_columns(pl.col("Closing Balance") + stray)
    model = trustguard.train(rows, history=False, **QUICK)

    def gap(row):
        return facts(trustguard.explain(model, written([row], "dr/cr")))["balance_gap"]

    assert gap(event("Salary", 900.0)) == (0, "the account's balance rises by exactly the amount")
    assert gap(event("IBFT Out", 900.0)) == (0, "the sender's balance falls by exactly the amount")
    assert gap(event("IBFT Out", 900.0, "Declined")) == (0, "the declined transfer moved no money in the end")
    short = event("Salary", 900.0) | {"Closing Balance": 500_400.0}
    assert gap(short) == (-500, "the account's balance rises by PKR 400")


@pytest.mark.parametrize("status", ["Declined", "Reversed"])
def test_a_rows_own_status_does_not_change_its_score(status):
    settled, stopped = (
        explained("sign", event("IBFT Out", 400_000.0, each)) for each in ("Approved", status)
    )
    assert {name: fact[0] for name, fact in facts(stopped).items()} == {
        name: fact[0] for name, fact in facts(settled).items()
    }
    assert facts(stopped)["amount_ratio"][1] == f"the {status.lower()} transfer would take 80% of the balance"
    assert "once the payment has been decided" in model_of("sign").card.left_out["Status"]


def test_columns_that_restate_the_status_are_left_out():
    declined, number = pl.col("Status") == "Declined", pl.row_index()
    rows = written(traffic(), "type").with_columns(
        hold=pl.when(declined).then(pl.format("H{}", number % 3)).otherwise(pl.lit("none set")),
        latency=pl.when(~declined).then(number % 997 / 7),
        channel=pl.format("C{}", number % 3),
    )
    left_out = trustguard.train(rows, history=False, **QUICK).card.left_out
    assert {name for name, why in left_out.items() if "went through" in why} == {"hold", "latency"}


@pytest.mark.parametrize(
    ("blank", "dropped"), [(["Closing"], []), (["Opening", "Closing"], ["Opening", "Closing"])]
)
def test_balances_that_declines_lack_are_worked_out_or_left_out(blank, dropped):
    columns = pl.col([f"{side} Balance" for side in blank])
    rows = written(traffic(), "type").with_columns(pl.when(pl.col("Status") != "Declined").then(columns))
    left_out = trustguard.train(rows, history=False, **QUICK).card.left_out
    assert [name.split()[0] for name, why in left_out.items() if "went through" in why] == dropped


def test_leaving_out_the_status_or_the_credits_does_not_make_them_money_sent():
    rows = written(traffic(), "debit and credit")
    model = trustguard.train(rows, exclude=["Status", "Credit (PKR)"], **QUICK)
    assert model.version == model_of("debit and credit").version


def test_only_settled_frauds_count_in_the_value_caught():
    rows = written(traffic(), "sign")
    test = run_training(rows, trustguard.infer_schema(rows), recipe_named(history=False, **QUICK)).test
    expected = traffic()[test.rows].select(SIZE * (pl.col("Status") == "Approved")).to_series()
    assert test.amounts.tolist() == expected.to_list()


@each_layout
def test_no_salary_or_stopped_payment_breaks_the_daily_limit(layout):
    def breach(*rows):
        return "limit-breach" in findings(explained(layout, *rows), wallet_level=1)

    large = [event("Salary", 150_000.0), *(event("IBFT Out", 400_000.0, s) for s in ("Declined", "Reversed"))]
    small = event("IBFT Out", 900.0, when=datetime(2025, 4, 1, 1))
    assert [breach(row) for row in large] == [False] * 3
    assert not breach(*large, small)
    assert breach(event("IBFT Out", 400_000.0), small)


@each_layout
def test_a_cash_deposit_is_cash_for_the_threshold_unless_it_was_declined(layout):
    deposit = report(explained(layout, event("Cash Deposit", 5e6)))
    evidence = {finding.key: finding.evidence for finding in deposit.findings}
    assert evidence["large-cash"].startswith("The cash paid in is above PKR 2,000,000")
    assert deposit.summary.startswith("This incoming transaction of PKR 5,000,000")
    shown = {fact.label: fact.value for fact in deposit.facts}
    assert (shown["Amount"], shown["Direction"], shown["Status"]) == (
        "PKR 5,000,000",
        "Money in",
        "Settled (Approved)",
    )
    assert "large-cash" not in findings(explained(layout, event("Cash Deposit", 5e6, "Declined")))


def test_a_declined_drain_is_reported_as_an_attempt():
    attempt = report(explained("dr/cr", event("IBFT Out", 500_000.0, "Declined")), facts=["suspicion"])
    assert attempt.summary.startswith("This declined transaction of PKR 500,000")
    assert attempt.findings[0].evidence == "The declined payment would have taken the whole balance."
    steps = " ".join(step.text for step in attempt.steps)
    assert "try again" in steps
    assert "recover the funds" not in steps
    assert not attempt.dropped


def test_a_credit_passed_on_is_a_mule_unless_the_credit_was_reversed():
    onward = event("IBFT Out", 90_000.0, when=datetime(2025, 4, 1, 1))
    settled, undone = (
        findings(explained("sign", event("IBFT In", 100_000.0, status), onward), facts=["suspicion"])
        for status in ("Approved", "Reversed")
    )
    assert settled["mule"] == "The transfer passes on 90% of what the account received in the last day."
    assert "mule" not in undone


@pytest.mark.parametrize(("earlier", "found"), [("Cash Deposit", True), ("ATM Withdrawal", False)])
def test_deposits_just_under_a_round_figure_are_compared_with_deposits(earlier, found):
    kinds = (earlier, earlier, "Cash Deposit")
    rows = [event(kind, 49_000.0, when=datetime(2025, 4, 1, hour)) for hour, kind in enumerate(kinds)]
    assert ("structuring" in findings(explained("debit and credit", *rows), facts=["suspicion"])) == found


def test_a_credit_of_the_whole_balance_is_no_drain():
    found = findings(explained("sign", event("IBFT In", 500_000.0)), facts=["suspicion"])
    assert found.keys() <= {"suspicion", "unusual"}


@each_layout
def test_drains_are_made_from_settled_money_going_out(layout):
    schema = model_of(layout).schema
    drains = drained_copies(conform(written(traffic(), layout), schema).strict(), schema, seed=0)
    assert set(drains["Type"]) == {"IBFT Out", "ATM Withdrawal"}
    assert set(drains["Status"]) == {"Approved"}


@each_layout
def test_generated_frauds_are_written_in_the_sources_layout_with_books_that_agree(layout):
    source = written(traffic().with_columns(is_fraud=(pl.row_index() % 10 == 0).cast(int)), layout)
    schema, random = trustguard.infer_schema(source), np.random.default_rng(0)
    encoder = RowEncoder(distinct_frauds(conform(source, schema).strict(), schema), schema, time_of_day=True)
    numbers = np.column_stack([random.choice(marginal.values, 300) for marginal in encoder.marginals])
    made = encoder.rows(numbers, random.choice(encoder.patterns, 300), random)
    table = in_source_columns(made, source.lazy(), schema)

    assert table.columns == source.columns
    sized = table.with_columns(size=made[schema[Role.AMOUNT]])
    assert written(sized, layout).equals(table)
    moved = pl.when(COMES_IN).then(SIZE).otherwise(-SIZE) * (pl.col("Status") == "Approved")
    assert (
        sized.select((pl.col("Closing Balance") - pl.col("Opening Balance") - moved).abs().max()).item()
        < 0.02
    )
    assert conform(table, schema).strict().select((incoming(schema) == COMES_IN).all()).item()
    assert set(table["Status"]) >= {"Approved", "Declined"}


@each_layout
@pytest.mark.parametrize(
    ("kind", "status", "after"),
    [("Salary", "Approved", 501_000), ("IBFT Out", "Approved", 499_000), ("IBFT Out", "Declined", 500_000)],
)
def test_editing_the_amount_keeps_the_balance_in_step(layout, kind, status, after):
    model = model_of(layout)
    row = explained(layout, event(kind, 70.0, status)).transaction
    edited = settle(row | {model.schema[Role.AMOUNT]: 1000.0}, model)
    assert edited["Closing Balance"] == after
    again = trustguard.explain(model, edited)
    assert (again.problems, facts(again)["incoming"][0]) == ((), kind == "Salary")


@each_layout
def test_the_form_follows_a_change_of_type_and_of_status(layout):
    def page(draft):
        from trustguard.ui.scoring.form import show_form

        show_form(draft)

    model, row = model_of(layout), explained(layout, event("IBFT Out", 1000.0)).transaction
    draft = Draft(SimpleNamespace(key="m", bundle=model), Example("Row", row, "A row", "row"))
    form = AppTest.from_function(page, args=(draft,), default_timeout=30).run()
    form.selectbox("field_m_Type").set_value("Salary").run()
    assert draft.row["Closing Balance"] == 501_000
    assert facts(trustguard.explain(model, draft.row))["incoming"][0] == 1
    form.selectbox("field_m_Status").set_value("Declined").run()
    assert draft.row["Closing Balance"] == 500_000
