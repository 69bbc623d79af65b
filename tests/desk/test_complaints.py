import json
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trustguard.desk.cases import Outcome
from trustguard.desk.complaints import Complaint, Liability
from trustguard.desk.deadlines import clocks
from trustguard.desk.policy import Period, Policy, pakistan_holidays
from trustguard.desk.queue import View
from trustguard.errors import InputError
from trustguard.services.desk import cases, disputes, queue
from trustguard.workspace import audit

KARACHI = Policy(time_zone="Asia/Karachi")
SIM_SWAP = Complaint(kind="takeover", number="C-17")
MONDAY = datetime(2026, 3, 2, 9, 10)


def owed(desk, case):
    return [(d.key, KARACHI.shown(d.due)) for d in cases.open_file(desk.context, case.number).deadlines]


def test_a_complaint_from_its_first_minute_to_its_withdrawal(busy):
    context = busy.context
    policy = queue.set_policy(context, KARACHI)
    first, second, third = busy.cases()[:3]
    disputes.record_dispute(context, first, date(2026, 3, 2))
    disputes.record_dispute(context, second, MONDAY + timedelta(minutes=1), SIM_SWAP)
    case = disputes.record_dispute(context, third, MONDAY, SIM_SWAP)
    assert owed(busy, case) == [
        ("block", "2 Mar 2026, 09:25 PKT"),
        ("raise", "2 Mar 2026, 09:40 PKT"),
        ("section 36(2)", "16 Mar 2026"),
    ]
    assert [d.basis for d in clocks(case, policy)][::2] == [
        "desk setting of 15 minutes",
        "EFT Act, section 36(2)",
    ]
    assert [c.number for c in busy.cases(View.DUE)] == [third.number, second.number, first.number]
    due = disputes.falling_due(context, datetime(2026, 3, 2, 4, 25, tzinfo=UTC))
    assert [(c.number, d.key) for c, d in due] == [(third.number, "block")]
    assert "takeover" in {f.key for f in cases.report_on(context, case, busy.alerts(case)[0]).findings}

    blocked = replace(SIM_SWAP, channels=("Cards",), blocked_at=MONDAY + timedelta(minutes=16))
    case = disputes.record_dispute(context, case, MONDAY, blocked)
    assert busy.cases(View.DUE)[1] == case and clocks(case, policy)[0].met_late
    case = disputes.record_dispute(context, case, MONDAY + timedelta(minutes=1))
    assert not clocks(case, policy)[0].met_late
    entry = audit.latest(context.workspace)[0]
    assert entry.action == "dispute corrected" and "notice_at" in json.loads(entry.details)["before"]
    with pytest.raises(InputError, match="Nothing in the complaint has changed"):
        disputes.record_dispute(context, case, MONDAY + timedelta(minutes=1))

    queue.set_policy(context, replace(policy, clocks={"raise": Period(2, "hours"), "answer": Period(1)}))
    assert owed(busy, case)[:2] == [("raise", "2 Mar 2026, 11:11 PKT"), ("answer", "3 Mar 2026")]
    (case,) = cases.current(context, [case])
    assert case.due_at == datetime(2026, 3, 2, 6, 11, tzinfo=UTC)

    case = disputes.record_finding(context, case, date(2026, 3, 3), error_found=True)
    (case,) = cases.close(context, [case], Outcome.FRAUD, "SIM swapped")
    paid = replace(blocked, not_needed=("raise",), refunded=900.0, refunded_on=date(2026, 3, 4))
    case = disputes.record_dispute(context, case, MONDAY, paid)
    assert [key for key, _ in owed(busy, case)] == ["answer", "section 36(2)"]
    case = disputes.answer_customer(context, case)
    case = disputes.record_dispute(
        context, case, MONDAY, replace(paid, recovered=4.0, liability=Liability.SHARED)
    )
    assert (case.due_at, case.complaint.recovered, case.error_found) == (None, 4.0, True)

    case = disputes.withdraw_dispute(context, case, "Wrong case")
    file = cases.open_file(context, case.number)
    assert (file.case.notice_on, file.case.complaint, file.case.error_found) == (None, Complaint(), None)
    assert "C-17" in file.history[0].text and audit.latest(context.workspace)[0].action == "dispute withdrawn"


def test_a_complaint_that_cannot_be_true_is_refused(busy):
    context, case, soon = busy.context, busy.cases()[0], datetime.now(UTC) + timedelta(minutes=5)
    for details, cause in [
        (Complaint(channels=("Cards",), blocked_at=soon), "in the future"),
        (Complaint(channels=("Cards",), blocked_at=datetime.min), "Check its year"),
        (Complaint(channels=("Cards",)), "channels and its time"),
        (Complaint(raised_reference="F1"), "no time"),
        (Complaint(recovered=float("nan")), "0 or more"),
        (Complaint(refunded=5.0), "amount and its date"),
        (Complaint(refunded=5.0, refunded_on=date(2026, 3, 1)), "between the notice"),
        (Complaint(number="9" * 101), "Shorten"),
    ]:
        with pytest.raises(InputError, match=cause):
            disputes.record_dispute(context, case, MONDAY, details)
    for policy in (Policy(time_zone="../x"), Policy(clocks={"block": Period(-1, "hours")})):
        with pytest.raises(InputError):
            queue.set_policy(context, policy)
    assert cases.current(context, [case]) == [case]

    # Friday evening in London is Saturday in Karachi, and a fact that is ticked later starts its clock.
    queue.set_policy(context, KARACHI)
    case = disputes.record_dispute(context, case, datetime(2026, 3, 6, 20, 0, tzinfo=UTC))
    assert (case.notice_on, case.due_on) == (date(2026, 3, 7), date(2026, 3, 20))
    assert owed(busy, cases.state_facts(context, case, ["takeover"]))[0] == ("block", "7 Mar 2026, 01:15 PKT")


@given(st.datetimes(datetime(2026, 3, 27), datetime(2026, 3, 30), timezones=st.just(UTC)), st.integers(1, 72))
def test_hours_are_real_hours_when_the_clocks_change(start, hours):
    policy = Policy(time_zone="Europe/London")
    assert policy.after(policy.placed(start), Period(hours, "hours")) - start == timedelta(hours=hours)


def test_holidays_that_follow_the_moon_say_so():
    offered = pakistan_holidays(2031)
    assert offered[date(2031, 3, 23)] == "Pakistan Day"
    assert {name for name in offered.values() if "Fitr" in name} == {"Eid al-Fitr (estimated)"}
