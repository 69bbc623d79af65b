from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest
import sqlalchemy as sa

from tests.desk.conftest import PAST_ROWS
from trustguard.desk.cases import Outcome, State
from trustguard.desk.casework import Stale
from trustguard.desk.policy import Policy
from trustguard.desk.queue import View
from trustguard.errors import InputError
from trustguard.reports.formats import report_bytes
from trustguard.scoring.explanations import explain
from trustguard.scoring.verdicts import Recommendation, Verdict
from trustguard.services.desk import cases, disputes, queue
from trustguard.services.desk.alerts import open_case
from trustguard.services.history import forget_history
from trustguard.workspace import audit


def test_take_next_hands_out_the_largest_free_loss_and_skips_escalated_cases(busy):
    first, second, third, *rest = busy.cases()
    cases.escalate(busy.context, [second], "Staff may be involved")
    taken = [cases.take_next(busy.person(name)) for name in ("a", "b")]
    assert [(case.number, case.assignee) for case in taken] == [(first.number, "a"), (third.number, "b")]
    cases.assign(busy.context, rest, "c")
    assert cases.take_next(busy.context) is None
    assert queue.overview(busy.context).people == ["owner", "a", "b", "c"]


def test_a_stale_edit_is_refused_with_who_got_there_first(busy):
    untouched, seen = busy.cases()[:2]
    cases.close(busy.person("Sana"), [seen], Outcome.FRAUD, "Customer denies it")
    with pytest.raises(
        Stale, match=r"changed while you had it open: Sana closed it as fraud\. Nothing was saved"
    ):
        cases.close(busy.person("Omar"), [untouched, seen], Outcome.LEGITIMATE, "Looks fine")
    assert [(case.number, case.outcome) for case in busy.cases(View.CLOSED)] == [(seen.number, Outcome.FRAUD)]
    assert "Omar" not in {entry.actor for entry in audit.latest(busy.context.workspace)}


def test_a_case_cannot_be_closed_over_an_alert_that_its_analyst_never_saw(busy):
    seen = busy.cases()[0]
    busy.score(busy.new.with_columns(txn=pl.col("txn") + "b").filter(nameOrig=seen.account))
    with pytest.raises(Stale, match="a new alert joined it"):
        cases.close(busy.context, [seen], Outcome.LEGITIMATE, "Looks fine")


def test_a_decision_and_its_audit_entry_commit_together(busy, monkeypatch):
    monkeypatch.setattr(
        audit, "append", lambda connection, *_: connection.execute(sa.text("no such statement"))
    )
    with pytest.raises(sa.exc.DBAPIError):
        cases.close(busy.context, busy.cases()[:1], Outcome.FRAUD, "Confirmed")
    assert busy.cases(View.CLOSED) == [] and busy.alerts(busy.cases()[0])[0].outcome is None


def test_the_case_agrees_with_the_decisions_on_its_transactions(busy):
    case = next(case for case in busy.cases() if case.alerts > 1)
    case = cases.decide(busy.context, case, busy.alerts(case)[0], Outcome.FRAUD)
    with pytest.raises(InputError, match="exactly if one of its transactions"):
        cases.close(busy.context, [case], Outcome.LEGITIMATE, "Fine")
    with pytest.raises(InputError, match="reason is empty"):
        cases.close(busy.context, [case], Outcome.FRAUD, " ")
    case = cases.decide(busy.context, case, busy.alerts(case)[0], Outcome.LEGITIMATE)
    cases.close(busy.context, [case], Outcome.FRAUD, "The later ones were not hers")
    assert [alert.outcome for alert in busy.alerts(case)] == ["legitimate"] + ["fraud"] * (case.alerts - 1)


def test_an_alert_reads_as_it_was_decided_after_its_model_and_history_are_gone(busy, traffic, monkeypatch):
    context, bundle, case = busy.context, busy.scorer.bundle, busy.cases()[0]
    alert = busy.alerts(case)[0]
    row = busy.new.filter(txn=alert.transaction_id).select("txn", *(column.name for column in bundle.inputs))
    scored = explain(bundle, row, history=pl.concat([traffic.head(PAST_ROWS), busy.new], how="diagonal"))
    scored = replace(scored, verdict=Verdict(Recommendation(alert.action)))
    assert cases.explanation_of(context, alert) == scored
    read = cases.report_on(context, case, alert)
    (case,) = cases.close(context, [case], Outcome.FRAUD, "Confirmed")
    forget_history(context, alert.product)
    busy.scorer.path.unlink()
    monkeypatch.setenv("TRUSTGUARD_CTR_THRESHOLD", "1")
    alert = busy.alerts(case)[0]
    assert cases.explanation_of(context, alert) == scored and alert.model_version == bundle.version
    assert replace(cases.report_on(context, case, alert), created_at=read.created_at) == read
    assert read.citations and case.account.encode() not in report_bytes(read, ".json")


def test_a_note_is_kept_exactly_as_written(busy):
    case = busy.cases()[0]
    note = "  She lost 4111 1111 1111 1111 on Monday.\nRing 923001234567, IBAN PK36SCBL0000001123456702\n"
    cases.add_note(busy.context, case.number, note)
    assert cases.open_file(busy.context, case.number).history[0].text == note


@pytest.mark.parametrize(
    ("policy", "notice", "due"),
    [
        (Policy(), date(2026, 3, 2), date(2026, 3, 16)),
        (Policy(), date(2026, 3, 7), date(2026, 3, 20)),
        (Policy(holidays=(date(2026, 3, 23), date(2026, 3, 21))), date(2026, 3, 13), date(2026, 3, 30)),
        (
            Policy(business_days=("Mon", "Tue", "Wed", "Thu", "Fri", "Sat")),
            date(2026, 3, 2),
            date(2026, 3, 13),
        ),
    ],
    ids=["Monday", "Saturday", "holidays", "six-day week"],
)
def test_a_dispute_is_due_ten_business_days_after_notice_even_if_the_calendar_changes(
    busy, policy, notice, due
):
    disputes.record_dispute(busy.context, busy.cases()[-1], notice)
    queue.set_policy(busy.context, policy)
    assert [case.due_on for case in busy.cases(View.DUE)] == [due]


@pytest.mark.parametrize(("outcome", "days"), [(Outcome.FRAUD, 1), (Outcome.LEGITIMATE, 3)])
def test_closing_a_dispute_keeps_it_due_until_the_customer_is_answered(busy, outcome, days):
    context, today = busy.context, date.today()
    with pytest.raises(InputError, match="future"):
        disputes.record_dispute(context, busy.cases()[0], today + timedelta(1))
    with pytest.raises(InputError, match="Check its year"):
        disputes.record_dispute(context, busy.cases()[0], date(206, 12, 30))
    case = disputes.record_dispute(context, busy.cases()[0], today)
    report = cases.report_on(context, case, busy.alerts(case)[0])
    assert "section 36(2)" in {citation.provision for citation in report.citations}
    (case,) = cases.close(context, [case], outcome, "Investigated")
    assert busy.cases(View.DUE) == [case] and case.due_on == Policy().business_days_after(today, days)
    case = disputes.answer_customer(context, case)
    assert busy.cases(View.DUE) == []
    case = cases.reopen(context, case, "New evidence")
    assert (case.state, case.due_on) == (State.OPEN, Policy().business_days_after(today, 10))


@pytest.mark.parametrize(
    ("error_found", "provision", "due"),
    [(True, "section 37", date(2026, 3, 5)), (False, "section 38", date(2026, 3, 9))],
)
def test_the_short_clocks_run_from_the_finding_whenever_and_however_the_case_closes(
    busy, error_found, provision, due
):
    context = busy.context
    case = disputes.record_dispute(context, busy.cases()[0], date(2026, 3, 2))
    with pytest.raises(InputError, match="between the notice"):
        disputes.record_finding(context, case, date(2026, 3, 1), error_found=error_found)
    case = disputes.record_finding(context, case, date(2026, 3, 4), error_found=error_found)
    assert case.due_on == due
    (case,) = cases.close(context, [case], Outcome.LEGITIMATE, "No fraud")
    owed = [(d.provision, d.on) for d in cases.open_file(context, case.number).deadlines]
    assert owed == [(provision, due), ("section 36(2)", date(2026, 3, 16))]
    assert cases.reopen(context, case, "New evidence").due_on == due


def test_inconclusive_is_no_finding_and_a_fraud_decision_is_one(busy):
    context, today = busy.context, date.today()
    first, second = (disputes.record_dispute(context, case, today) for case in busy.cases()[:2])
    (first,) = cases.close(context, [first], Outcome.INCONCLUSIVE, "The logs are gone")
    assert [d.provision for d in cases.open_file(context, first.number).deadlines] == ["section 36(2)"]
    with pytest.raises(InputError, match="Record the finding first"):
        disputes.answer_customer(context, first)
    second = cases.decide(context, second, busy.alerts(second)[0], Outcome.FRAUD)
    assert (second.closed, second.due_on) == (False, Policy().business_days_after(today, 1))
    assert disputes.answer_customer(context, second).due_on is None


def test_a_disputed_cheque_has_no_clock(desk):
    desk.score(desk.new.with_columns(type=pl.lit("CHEQUE")))
    case = disputes.record_dispute(desk.context, desk.cases()[0], date(2026, 3, 2))
    assert (case.notice_on, case.due_on, case.facts) == (date(2026, 3, 2), None, ["cheque"])
    assert cases.state_facts(desk.context, case, []).due_on == date(2026, 3, 16)


def test_the_timeline_has_the_accounts_own_payments_and_their_norm(desk, traffic):
    def payment(number, payer, payee, amount, fraud=None):
        row = desk.new.row(number, named=True) | {"type": "PAYMENT", "nameOrig": payer, "nameDest": payee}
        return row | {"amount": amount, "isFraud": fraud}

    usual = [payment(number, "A", "shop", amount, 0) for number, amount in enumerate((100.0, 200.0, 900.0))]
    others = [payment(10, "victim", "mule", 5.0, 1), payment(11, "victim", "third hop", 5.0)]
    desk.score(pl.DataFrame([*usual, *others]))
    number = open_case(desk.context, desk.scorer.product, desk.scorer.bundle, payment(900, "A", "mule", 9e4))
    timeline = cases.timeline_of(desk.context, cases.open_file(desk.context, number))
    assert timeline.rows.select("party", "in_case").rows() == [("shop", False)] * 3 + [("mule", True)]
    assert (timeline.norm.median, timeline.norm.payments) == (200, 3)


def test_a_cases_notes_are_read_and_what_is_cleared_stays_cleared(busy):
    context, case = busy.context, busy.cases()[0]
    alert = cases.open_file(context, case.number).alerts[0]

    def read(case):
        report = cases.report_on(context, case, alert)
        groups = (report.findings, report.suggested, report.cleared)
        return [{each.key for each in group} & {"card-stolen", "sanctions-match"} for group in groups]

    cases.add_note(context, case.number, "Her card was stolen.")
    cases.add_note(context, case.number, "The payee is on the UN sanctions list.")
    assert read(case) == [{"card-stolen"}, {"sanctions-match"}, set()]
    answered = cases.answer_suggestion(context, case, "card-stolen", holds=False)
    with pytest.raises(Stale):
        cases.answer_suggestion(context, case, "sanctions-match", holds=True)
    with pytest.raises(InputError, match="not a known fact"):
        cases.answer_suggestion(context, answered, "pepp", holds=True)
    case = cases.answer_suggestion(context, answered, "sanctions-match", holds=True)
    cases.add_note(context, case.number, "Her card was stolen.")
    assert read(case) == [{"sanctions-match"}, set(), {"card-stolen"}]
    case = cases.answer_suggestion(context, case, "card-stolen", holds=True)
    assert read(case) == [{"card-stolen", "sanctions-match"}, set(), set()]
