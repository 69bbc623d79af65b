"""The verdict in the queue, on each page's service and in the API, and what becomes of a held payment."""

import io
from datetime import date, timedelta

import polars as pl
import pytest

import trustguard
from tests.ledger.conftest import payment
from trustguard.data.score_kinds import ScoreKind
from trustguard.desk.cases import Outcome
from trustguard.desk.queue import Search, Sort
from trustguard.desk.rules import Condition, Effect, Rule
from trustguard.desk.tables import rules as rule_table
from trustguard.errors import InputError
from trustguard.scoring.verdicts import model_action
from trustguard.services.admin.audit import search_log
from trustguard.services.desk import cases, queue
from trustguard.services.desk.alerts import release_payment
from trustguard.services.desk.rules import list_rules, save_rule
from trustguard.services.scoring.what_if import try_transaction
from trustguard.services.uploads import withdraw_upload
from trustguard.workspace.audit import LogSearch

LARGE = 70e3


def rule(bank, name, effect, *when, priority=0):
    until = date.today() + timedelta(1)
    return save_rule(bank.context, bank.scorer, Rule(name, when, effect, True, until, priority=priority))


def to(*payees):
    return Condition("counterparty", "is", payees)


def state(bank, name):
    return bank.client.get(f"/v1/transactions/{name}").json()["state"]


def alert_of(bank, account):
    (case,) = queue.find_cases(bank.context, Search(account=account)).cases
    return case, cases.open_file(bank.context, case.number).alerts[0]


def test_the_queue_and_take_next_follow_the_worst_of_model_and_rules(database, bank):
    rule(bank, "Look", Effect.REVIEW, to("LOOK"))
    rule(bank, "First", Effect.REVIEW, to("FIRST"), priority=10)
    rule(bank, "Stop", Effect.HOLD, to("HOLD"))
    rule(bank, "No", Effect.DECLINE, to("NO"))
    rows = [
        payment(n, n, 20.0, account=payee, payee=payee) for n, payee in enumerate(["NO", "FIRST", "HOLD"])
    ]
    rows += [payment(f"L{n}", n, 8e3, "MANY", "LOOK") for n in range(12)]
    bank.batch([*rows, payment(8, 0, LARGE, "MODEL"), payment(9, 0, 9.0, "SMALL", "LOOK")])
    order = ["NO", "HOLD", "FIRST", "MANY", "MODEL", "SMALL"]
    assert [case.account for case in bank.cases()] == order
    many = bank.cases()[3]
    assert (many.stake, many.action, many.why) == (96e3, "review", "Look (v1)") and many.expected_loss < 10e3

    def page(number, **sorting):
        found = queue.find_cases(bank.context, Search(sort=Sort.STAKE, **sorting), number, size=2)
        return [case.account for case in found.cases]

    assert (page(1), page(3)[-1], page(1, ascending=True)[0]) == (["MANY", "MODEL"], "SMALL", "SMALL")
    for sort in Sort:
        rising, falling = (
            queue.find_cases(bank.context, Search(sort=sort, ascending=up)) for up in (True, False)
        )
        assert rising.cases == falling.cases[::-1]
    assert [cases.take_next(bank.context).account for _ in order] == order


def test_why_follows_the_worst_alert_and_declined_attempts_are_no_loss(bank):
    rule(bank, "Look", Effect.REVIEW, to("LOOK"))
    rule(bank, "Stop", Effect.HOLD, to("HOLD"))
    bank.batch([payment(1, 0, 500.0, payee="LOOK")])
    worse = bank.batch([payment(2, 5, 40.0, payee="HOLD", Status="Declined")])
    assert [(c.why, c.action, c.amount, c.stake) for c in bank.cases()] == [("Stop (v1)", "hold", 500, 540)]
    withdraw_upload(bank.context, worse.summary.upload, "Wrong file")
    assert [(c.why, c.action, c.amount, c.stake) for c in bank.cases()] == [("Look (v1)", "review", 500, 500)]


def test_the_queue_names_the_pattern_that_the_report_finds(open_bank, training_rows):
    typed = training_rows.with_columns(Type=pl.lit("Transfer"))
    bank = open_bank(
        trustguard.train(typed, complete=True, include=["Amount", "Type"], model="logistic", refit=False)
    )
    rule(bank, "Near the limit", Effect.REVIEW, Condition("amount", ">", 9e3))
    bank.batch([payment(n, 10 * n, 9_900.0 - n, Type="Transfer") for n in range(4)])
    (case,) = bank.cases()
    assert case.why.startswith("Structuring: Near the limit (v1)")
    last = max(cases.open_file(bank.context, case.number).alerts, key=lambda alert: alert.number)
    assert "structuring" in [found.key for found in cases.report_on(bank.context, case, last).findings]


def test_every_page_gives_the_same_verdict(bank):
    rule(bank, "Second today, over 50", Effect.HOLD, Condition("account_count_day", "≥", 1.0))
    rows = [payment(1, action="mine"), payment(2, 5, action="mine")]
    batch = bank.batch(rows)
    exported = pl.read_csv(io.BytesIO(batch.export("csv")))
    assert exported.select("action (input)", "action", "alert").rows() == [
        ("mine", "allow", False),
        ("mine", "hold", False),
    ]
    assert batch.listed()["row:number"].to_list() == [2, 1]
    case, alert = alert_of(bank, "A101")
    tried = [try_transaction(bank.context, bank.scorer, row) for row in rows]
    shown = [tried[1], batch.explain(2), cases.explanation_of(bank.context, alert)]
    assert {(each.action, each.verdict.raised_by) for each in shown} == {
        ("hold", "Second today, over 50 (v1)")
    }
    assert tried[0].action == batch.explain(1).action == "allow"
    report = cases.report_on(bank.context, case, alert)
    assert (
        "is one to hold" in report.summary and "raises no alert" not in report.summary and not report.dropped
    )


def test_an_anomaly_score_alone_holds_nothing():
    assert [model_action("Critical", kind) for kind in ScoreKind] == ["hold", "review"]


def test_a_rule_of_the_first_release_still_raises_an_alert_to_review(bank):
    stored = {"name": "Old", "conditions": [{"field": "amount", "test": ">", "value": 5.0}], "on": True}
    with bank.context.workspace.writing() as connection:
        definition = stored | {"effect": "raise", "id": "old", "version": 1}
        connection.execute(
            rule_table.insert().values(id="old", version=1, latest=True, definition=definition)
        )
    assert list_rules(bank.context)[0].effect is Effect.REVIEW
    assert bank.call([payment(1)])[0]["action"] == "review"


def test_a_suppressed_alert_is_not_said_to_be_in_the_queue_until_a_rule_puts_it_there(bank):
    rule(bank, "Hush", Effect.SUPPRESS, to("B501"))
    rows = [payment(1, amount=LARGE)]
    filed = [bank.batch(rows).summary.queue for _ in range(2)]
    assert [(each.new, each.suppressed, each.repeated) for each in filed] == [(0, 1, 0)] * 2
    rule(bank, "No", Effect.DECLINE, to("B501"))
    assert bank.batch(rows).summary.queue.updated == 1
    assert [case.action for case in bank.cases()] == ["decline"]


@pytest.mark.parametrize("door", ["call", "file"])
def test_the_payment_system_reads_each_state(database, bank, door):
    rule(bank, "Look", Effect.REVIEW, to("LOOK"))
    rule(bank, "Stop", Effect.HOLD, to("HOLD"))
    rule(bank, "No", Effect.DECLINE, to("NO"))
    payees = {"A/1": "OK", "R1": "LOOK", "H1": "HOLD", "H2": "HOLD", "H3": "HOLD", "D1": "NO"}
    rows = [payment(name, account=name, payee=payee) for name, payee in payees.items()]
    bank.call(rows, list(payees)) if door == "call" else bank.batch(rows)
    assert [state(bank, name) for name in payees] == ["allowed", "in_review", *["held"] * 3, "declined"]

    _, held = alert_of(bank, "H1")
    release_payment(bank.context, held, "The customer confirmed it.")
    for alert in (held, alert_of(bank, "D1")[1]):
        with pytest.raises(InputError, match="not held"):
            release_payment(bank.context, alert, "Again")
    assert alert_of(bank, "H1")[0].action == "review"
    for name in ("R1", "H2", "D1"):
        cases.close(bank.context, [alert_of(bank, name)[0]], Outcome.LEGITIMATE, "Fine")
    cases.close(bank.context, [alert_of(bank, "H3")[0]], Outcome.FRAUD, "Stolen")
    bank.batch(rows, "the night's export.csv")
    after = ["allowed", "allowed", "released", "released", "confirmed_fraud", "declined"]
    assert [state(bank, name) for name in payees] == after
    assert search_log(bank.context, LogSearch(words="payment released"))[1] == 2

    assert bank.client.get("/v1/transactions/none").status_code == 404
    assert bank.client.get("/v1/transactions/H1?product=other").status_code == 404
    assert bank.client.get("/v1/transactions/H1", headers={"Authorization": ""}).status_code == 401
    assert 'route="/v1/transactions/{id}",status="200"' in bank.client.get("/metrics").text


def test_a_payment_that_was_let_through_is_not_declined_afterwards(bank):
    bank.call([payment("T1")], ["T1"])
    rule(bank, "No", Effect.DECLINE, to("B501"))
    bank.batch([payment("T1")])
    assert state(bank, "T1") == "in_review"


def test_the_audit_search_isolates_one_case(database, bank):
    for number in (1, 12, 21):
        with bank.context.workspace.writing() as connection:
            bank.context.record(connection, "case closed", f"Case {number}", reason="1 case")
            bank.context.record(connection, "added to the block list", "Account B1", case=number)
    found, _ = search_log(bank.context, LogSearch(words="case 1"))
    assert [(entry.subject, entry.details) for entry in found] == [
        ("Account B1", '{"case":1}'),
        ("Case 1", '{"reason":"1 case"}'),
    ]
    assert search_log(bank.context, LogSearch(words="closed Case 12"))[1] == 1
