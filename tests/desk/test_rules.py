from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest

from tests.desk.conftest import live_desk
from trustguard.desk import rules as stored
from trustguard.desk.backtest import Past, try_rule
from trustguard.desk.fields import fields_of
from trustguard.desk.rules import Condition, Effect, Rule
from trustguard.errors import InputError
from trustguard.models.training import train
from trustguard.scoring.scores import score
from trustguard.services.context import NotAllowed
from trustguard.services.desk import queue, rules
from trustguard.services.desk.alerts import open_suppressed
from trustguard.services.ingestion import assess
from trustguard.workspace import datasets
from trustguard.workspace.database import now

LARGE_TO_NEW = Rule(
    "Large", (Condition("amount", ">", 25_000.0), Condition("new_payee", "is", True)), on=True
)
IS_SENT = pl.col("type") != "CASH_IN"
FIRST_SENT = pl.col("step").filter(IS_SENT).min().over("nameOrig", "nameDest")
IS_LARGE_TO_NEW = IS_SENT & (pl.col("amount") > 25_000) & (pl.col("step") == FIRST_SENT)
QUIET = Rule("Quiet", (Condition("type", "is", ("transfer",)),), Effect.SUPPRESS, True, date.today())


def save(desk, rule):
    return rules.save_rule(desk.context, desk.scorer, rule)


def test_a_rule_raises_exactly_its_rows_and_each_alert_names_the_version_that_fired(desk, traffic):
    first = save(desk, replace(LARGE_TO_NEW, on=False))
    second = save(desk, replace(first, on=True))
    raised = desk.score().assessment.verdicts.drop_nulls("raised_by")
    expected = traffic.filter(IS_LARGE_TO_NEW).join(desk.new, "txn", "semi")
    assert set(desk.new["txn"][raised["row"]]) == set(expected["txn"]) and not raised["by_model"].all()
    save(desk, replace(second, name="Renamed"))
    assert {a.raised_by for case in desk.cases(by_rule=True) for a in desk.alerts(case)} - {None} == {
        "Large (v2)"
    }
    assert [rule.version for rule in rules.rule_versions(desk.context, first.id)] == [3, 2, 1]
    assert second.words(fields_of(desk.scorer.bundle)) == "amount > 25,000 and new payee"
    with pytest.raises(InputError, match="changed this rule"):
        save(desk, second)


@pytest.mark.parametrize("weight", [1.0, 30.0], ids=["history off", "trained on a sample"])
def test_a_rule_sees_history_that_its_model_does_not_use(desk, traffic, bundle, weight):
    save(desk, LARGE_TO_NEW)
    blind = train(traffic.head(6000), schema=replace(bundle.schema, legit_weight=weight), history=False)
    found = assess(desk.context, desk.arrival(bundle=blind))
    assert not blind.uses_history
    assert (
        found.verdicts["raised_by"].count()
        == traffic.filter(IS_LARGE_TO_NEW).join(desk.new, "txn", "semi").height
    )


def test_a_rule_can_test_a_models_formula(desk, traffic, bundle):
    formulas = {"Large to new": "amount > 25_000 and new_payee"}
    written = train(traffic.head(6000), schema=bundle.schema, model="logistic", formulas=formulas)
    rule = Rule("By formula", (Condition("formula large_to_new", "is", True),), on=True)
    assert rule.words(fields_of(written)) == "large to new"
    assert rule.obstacle(fields_of(bundle), None) == "this data has no 'Formula large to new'"
    with desk.context.workspace.writing() as connection:
        stored.save(connection, rule, actor="test", at=now())
    raised = assess(desk.context, desk.arrival(bundle=written)).verdicts.drop_nulls("raised_by")
    expected = traffic.filter(IS_LARGE_TO_NEW).join(desk.new, "txn", "semi")
    assert expected.height and set(desk.new["txn"][raised["row"]]) == set(expected["txn"])


def test_suppressed_alerts_stay_listed_and_can_be_given_a_case(desk):
    save(desk, QUIET)
    done = desk.score()
    listed, total = queue.suppressed_alerts(desk.context)
    assert (
        total
        == done.filed.suppressed
        == (desk.new["type"][done.assessment.verdicts["row"]] == "TRANSFER").sum()
        > 0
    )
    assert (
        sum(case.alerts for case in desk.cases()) == done.filed.new == done.assessment.verdicts.height - total
    )
    open_suppressed(desk.context, listed[0].number)
    assert listed[0].suppressed_by == "Quiet (v1)" and queue.suppressed_alerts(desk.context)[1] == total - 1
    assert sum(case.alerts for case in desk.cases()) == done.filed.new + 1


def test_suppressing_ends_on_its_date_and_never_overrules_a_raising_rule(desk):
    with desk.context.workspace.writing() as connection:
        stored.save(connection, replace(QUIET, until=date.today() - timedelta(1)), actor="test", at=now())
    assert desk.score(desk.new.head(1000)).filed.suppressed == 0
    save(desk, replace(QUIET, name="Again", id="again"))
    save(desk, Rule("Transfers", QUIET.conditions, on=True))
    assert desk.score(desk.new.tail(1000)).filed.suppressed == 0


def test_a_rule_in_another_currency_is_reported_and_not_applied(desk):
    with desk.context.workspace.writing() as connection:
        stored.save(connection, replace(LARGE_TO_NEW, currency="USD"), actor="test", at=now())
    done = desk.score()
    assert (
        done.assessment.verdicts["raised_by"].count() == 0
        and "amounts are in USD" in done.assessment.rules_not_applied[0]
    )


def test_a_trial_counts_what_the_rule_adds_to_the_model(desk, traffic, bundle):
    dataset = datasets.write(desk.context.workspace, "past", traffic, bundle.schema)
    trial = rules.try_on_past(desk.context, desk.scorer, LARGE_TO_NEW, dataset)
    hits = score(bundle, traffic).filter(IS_LARGE_TO_NEW)
    days = (traffic["step"].max() - traffic["step"].min()) / timedelta(1)
    assert (trial.a_day, trial.precision) == pytest.approx((hits.height / days, hits["isFraud"].mean()))
    assert trial.frauds_beyond_model == hits.filter(isFraud=1, alert=False).height
    assert desk.cases() == []


def test_templates_are_off_until_confirmed_and_can_be_edited(desk):
    offered = rules.unused_templates(desk.context, desk.scorer.product)
    assert len(offered) == 6 and not any(rule.on for rule in offered)
    cash = replace(offered[0], on=True, conditions=(offered[0].conditions[0], Condition("amount", ">", 3e4)))
    with pytest.raises(InputError, match="until its figure is confirmed"):
        save(desk, cash)
    save(desk, replace(cash, confirmed_on=date.today()))
    expected = desk.new.filter(pl.col("type").is_in(["CASH_IN", "CASH_OUT"]), pl.col("amount") > 3e4)
    assert desk.score().assessment.verdicts["raised_by"].count() == expected.height > 0
    assert all(rules.try_on_past(desk.context, desk.scorer, rule).transactions for rule in offered)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": " "}, "needs a name"),
        ({"conditions": ()}, "conditions"),
        ({"effect": Effect.SUPPRESS}, "until a date"),
        ({"conditions": (Condition("shoe size", ">", 1.0),)}, "has no 'Shoe size'"),
        ({"conditions": (Condition("amount", "is", ("large",)),)}, "of its own kind"),
        ({"conditions": (Condition("amount", ">", float("nan")),)}, "of its own kind"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(desk, change, message):
    with pytest.raises(InputError, match=message):
        save(desk, replace(LARGE_TO_NEW, **change))


def test_an_analyst_cannot_change_rules(desk):
    with pytest.raises(NotAllowed):
        rules.save_rule(desk.person("Sana"), desk.scorer, LARGE_TO_NEW)


def one_day(desk, amounts, day=0):
    """Payments by a new account, from a file that gives dates and no time of day."""
    return desk.new.head(len(amounts)).with_columns(
        step=date.today() + timedelta(day),
        nameOrig=pl.lit("4000009999999999"),
        type=pl.lit("PAYMENT"),
        amount=pl.Series(amounts, dtype=pl.Float64),
        txn=pl.format("{}-{}", pl.lit(f"{day}{amounts}"), pl.int_range(pl.len())),
    )


@pytest.mark.parametrize("limit", [("total_day", ">", 25_000.0), ("account_count_day", "≥", 2.0)])
def test_a_limit_counts_the_payments_of_one_moment_once_each(desk, bundle, limit):
    def raised(frame):
        return desk.score(frame).assessment.verdicts.drop_nulls("raised_by")["row"].to_list()

    rule = save(desk, Rule("Daily", (Condition(*limit),), on=True))
    first = one_day(desk, [10_000] * 2, day=-1)
    assert raised(first) == raised(first) == []
    assert raised(one_day(desk, [9_000], day=-1)) == [0]
    five = one_day(desk, [10_000] * 5)
    assert raised(five) == [2, 3, 4]
    dataset = datasets.write(desk.context.workspace, "past", five, bundle.schema)
    assert rules.try_on_past(desk.context, desk.scorer, rule, dataset).matches == 3


@pytest.mark.parametrize("weight", [1.0, 30.0])
def test_only_a_rule_without_history_can_be_tried_on_a_sample(traffic, bundle, weight):
    blind = train(traffic.head(6000), schema=bundle.schema, history=False, hyperparameters={"trees": 3})
    sample = traffic.filter((pl.col("isFraud") == 1) | (pl.int_range(pl.len()) % 30 == 0))
    past = Past.of(blind, sample, replace(bundle.schema, legit_weight=weight))
    assert try_rule(replace(LARGE_TO_NEW, conditions=LARGE_TO_NEW.conditions[:1]), past).matches
    with pytest.raises(InputError, match="this rule reads them"):
        try_rule(LARGE_TO_NEW, past)


@pytest.mark.parametrize(
    ("typed", "sent"),
    [("4111 1111 1111 1111", "4111111111111111"), ("596", "000596"), ("000596", 596)],
)
def test_a_rule_finds_an_account_however_it_is_spelt(desk, typed, sent):
    save(desk, Rule("Watched", (Condition("account", "is", (typed,)),), on=True))
    rows = desk.new.head(2).with_columns(nameOrig=pl.Series([type(sent)(5960), sent]))
    assert desk.score(rows).assessment.verdicts.drop_nulls("raised_by")["row"].to_list() == [1]


def test_cash_paid_in_fires_the_cash_rule_and_only_money_sent_breaks_a_limit(desk, traffic):
    incoming = pl.col("type") == "CASH_IN"
    past = traffic.head(4000).select(
        Date="step",
        Account="nameOrig",
        Type=pl.col("type").replace({"CASH_IN": "Cash Deposit", "TRANSFER": "Transfer"}),
        **{
            "Debit (PKR)": pl.when(~incoming).then("amount"),
            "Credit (PKR)": pl.when(incoming).then("amount"),
        },
        Status=pl.when(pl.row_index() % 20 == 0).then(pl.lit("Declined")).otherwise(pl.lit("Success")),
        Fraud="isFraud",
    )
    events = [
        ("Cash Deposit", None, 5e6, "Success"),
        ("Transfer", 4e5, None, "Declined"),
        ("Transfer", None, 3e5, "Success"),
        ("Transfer", 2e4, None, "Success"),
        ("Transfer", 2e4, None, "Success"),
    ]
    rows = [(past["Date"][-1] + timedelta(minutes=n), "A1", *event) for n, event in enumerate(events)]
    statement = pl.DataFrame(rows, past.columns[:-1], orient="row")
    bank = live_desk(desk.context, "bank", train(past, hyperparameters={"trees": 10}), statement)
    save(bank, replace(rules.unused_templates(desk.context, "bank")[0], on=True, confirmed_on=date.today()))
    save(bank, Rule("Daily", (Condition("total_day", ">", 25_000.0),), on=True))
    raised = bank.score().assessment.verdicts.drop_nulls("raised_by").select("row", "raised_by").rows()
    assert raised == [(0, "Cash above the reporting threshold (v1)"), (4, "Daily (v1)")]
