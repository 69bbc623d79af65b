"""A case's complaint: the steps in the title bar, the running clocks, and the Complaint tab."""

from dataclasses import replace
from datetime import date, datetime, time
from typing import Any

import streamlit as st

from trustguard.data.display import money
from trustguard.desk.cases import Case
from trustguard.desk.complaints import CHANNELS, KINDS, MAX_REFERENCE_LENGTH, Complaint, Liability
from trustguard.desk.deadlines import Deadline, clocks
from trustguard.desk.policy import BLOCK, RAISE, Policy
from trustguard.errors import InputError
from trustguard.services.context import Context
from trustguard.services.desk import disputes
from trustguard.services.desk.cases import CaseFile
from trustguard.services.desk.queue import desk_policy
from trustguard.ui.components.address import go
from trustguard.ui.components.fields import ANY_DATE
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.case_steps import Step, action_on, behind
from trustguard.ui.desk.common import day, due_words, is_urgent

TAB = "Complaint"
_FINDINGS = {"An error": True, "No error": False}
_REFERENCE: dict[str, Any] = {"max_chars": MAX_REFERENCE_LENGTH}


def offer_dispute_steps(context: Context, case: Case) -> None:
    if not (case.notice_on or case.closed):
        _offer_dispute(context, case)
    if case.due_on:
        _offer_finding(context, case)
        if case.closed or case.determined_on:
            action_on(context, [case]).button(
                "Customer answered",
                lambda: disputes.answer_customer(context, case),
                "The clock has stopped.",
                icon=":material/mark_email_read:",
            )


def show_deadlines(file: CaseFile) -> None:
    case = file.case
    if file.deadlines and case.notice_on:
        found = "An error was" if case.error_found else "No error was"
        finding = f" {found} found on {day(case.determined_on)}." if case.determined_on else ""
        owed = "".join(
            f"  \n{d.duty} by **{_when(d.due)}**, {due_words(d.at)} :gray[({d.basis})]"
            for d in file.deadlines
        )
        st.warning(
            f"Disputed on {day(case.notice_on)}.{finding}{owed}",
            icon=f":material/{'alarm' if is_urgent(file.deadlines[0].at) else 'timer'}:",
        )
    elif case.notice_on and case.by_cheque:
        st.info(
            f"Disputed on {day(case.notice_on)}. No clock runs, because the EFT Act does not cover cheques. "
            "If the payment was electronic, clear the cheque fact in the case's report.",
            icon=":material/timer_off:",
        )


def show_complaint(context: Context, case: Case) -> None:
    assert case.notice_on
    policy, held = desk_policy(context), case.complaint
    # What was typed over an older complaint must not undo a colleague's change to it.
    step = Step(action_on(context, [case]), ("complaint", case.number, case.notice_on, repr(held)))
    form, side = st.columns([2, 1], gap="medium")
    with form:
        with st.container(horizontal=True, gap="xsmall"):
            kind, number = _ask_kind_and_number(step, held)
            notice = _ask_notice(step, policy.placed(held.notice_at) if held.notice_at else case.notice_on)
        with st.container(horizontal=True, gap="xsmall"):
            channels = step.ask(
                st.multiselect, "Channels blocked", CHANNELS, default=list(held.channels), placeholder="None"
            )
            blocked = _ask_moment(step, "Blocked", held.blocked_at, policy)
        with st.container(horizontal=True, gap="xsmall"):
            label = "Dispute with the receiving bank: reference"
            raised_reference = step.ask(st.text_input, label, default=held.raised_reference, **_REFERENCE)
            raised = _ask_moment(step, "Raised", held.raised_at, policy)
        with st.container(horizontal=True, gap="xsmall"):
            liable = step.ask(
                st.selectbox,
                "Liable",
                ["", *map(str, Liability)],
                default=str(held.liability or ""),
                format_func=lambda name: name or "Not decided",
            )
            recovered, refunded = (
                step.ask(st.number_input, label, default=amount, min_value=0.0, step=100.0, width=155)
                for label, amount in (("Recovered", held.recovered), ("Refunded", held.refunded))
            )
            refunded_on = step.ask(
                st.date_input, "Refunded on", default=held.refunded_on, width=130, **ANY_DATE
            )
        skipped = {BLOCK: "No channel needs blocking", RAISE: "No money went to another bank"}
        with st.container(horizontal=True):
            not_needed = [
                key
                for key, label in skipped.items()
                if step.ask(st.checkbox, label, default=key in held.not_needed)
            ]

        def save() -> None:
            now = policy.now()
            details = replace(
                held,
                kind=kind,
                number=number,
                channels=tuple(channels),
                blocked_at=_moment(*blocked, "block", now if channels else None),
                raised_reference=raised_reference,
                raised_at=_moment(*raised, "dispute", now if raised_reference.strip() else None),
                not_needed=tuple(not_needed),
                liability=Liability(liable) if liable else None,
                refunded=refunded,
                refunded_on=refunded_on or (now.date() if refunded else None),
                recovered=recovered,
            )
            disputes.record_dispute(context, case, _notice(*notice), details)

        with st.container():
            if case.amount and max(refunded or 0, recovered or 0) > case.amount:
                st.warning(
                    f"The amount refunded or recovered is more than this case's "
                    f"{plain(money(case.amount, case.currency))}. Check it."
                )
        with st.container(horizontal=True, vertical_alignment="center"):
            step.button("Save the complaint", save, "Saved.")
            _offer_withdrawal(context, case)
            st.caption(f"Times are in {policy.zone_name}. A step with no date and time is saved as done now.")
    with side.container(gap="xsmall"):
        st.markdown("**Clocks**")
        for deadline in clocks(case, policy):
            st.markdown(
                f"{deadline.duty} {_standing(deadline, held)}  \n"
                f":gray[:small[By {_when(deadline.due)} · {deadline.basis}]]"
            )
        st.caption("A desk setting is your institution's own period, not one that TrustGuard can cite.")


def _offer_dispute(context: Context, case: Case) -> None:
    def record() -> None:
        given = _notice(*notice)
        disputes.record_dispute(context, case, given, Complaint(kind=kind, number=number))
        go(case_tab=TAB)

    policy = desk_policy(context)
    with behind(context, "Dispute", "timer", [case]) as step:
        kind, number = _ask_kind_and_number(step, case.complaint)
        # Side by side, since the calendar opens over whatever is below the date.
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            notice = _ask_notice(step, policy.now().date())
            step.button("Start the clock", record, "Dispute recorded.")
        st.caption(
            f"It is now {policy.shown(policy.now())}. Leave the time empty if you do not know it. "
            "The result is due within ten business days, unless the payment was by cheque."
        )


def _offer_finding(context: Context, case: Case) -> None:
    def record() -> None:
        if finding is None:
            raise InputError("The finding is missing. Say whether there was an error.")
        disputes.record_finding(context, case, on, error_found=_FINDINGS[finding])

    with behind(context, "Finding", "fact_check", [case]) as step:
        finding = step.ask(st.radio, "What the investigation found", list(_FINDINGS), horizontal=True)
        st.caption("An unauthorised transfer is an error. So is a wrong transfer or a short payout.")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            usual = case.determined_on or desk_policy(context).now().date()
            on = step.ask(st.date_input, "Date of the determination", default=usual, **ANY_DATE)
            step.button("Record", record, "Finding recorded.")


def _offer_withdrawal(context: Context, case: Case) -> None:
    with behind(context, "Withdraw", "timer_off", [case]) as step:
        reason = step.ask_text("Why the dispute is withdrawn")
        st.caption("Its clocks stop. The case's history keeps what it said.")
        step.button(
            "Withdraw the dispute", lambda: disputes.withdraw_dispute(context, case, reason), "Withdrawn."
        )


def _ask_kind_and_number(step: Step, held: Complaint) -> tuple[str, str]:
    return (
        step.ask(st.selectbox, "Complaint of", list(KINDS), default=held.kind, format_func=KINDS.__getitem__),
        step.ask(st.text_input, "Complaint number", default=held.number, width=130, **_REFERENCE),
    )


def _ask_notice(step: Step, usual: date) -> tuple[date | None, time | None]:
    on, at = (usual.date(), usual.time()) if isinstance(usual, datetime) else (usual, None)
    return _ask_date_and_time(step, "Notice", on, at)


def _ask_moment(
    step: Step, what: str, held: datetime | None, policy: Policy
) -> tuple[date | None, time | None]:
    local = held and policy.placed(held)
    return _ask_date_and_time(step, what, local.date() if local else None, local.time() if local else None)


def _ask_date_and_time(
    step: Step, what: str, on: date | None, at: time | None
) -> tuple[date | None, time | None]:
    return (
        step.ask(st.date_input, f"{what} on", default=on, width=130, **ANY_DATE),
        step.ask(st.time_input, f"{what} at", default=at, step=60, width=90),
    )


def _notice(on: date | None, at: time | None) -> date:
    if on is None:
        raise InputError("The date of the notice is missing. Give the day the customer told you.")
    return on if at is None else datetime.combine(on, at)


def _moment(on: date | None, at: time | None, what: str, otherwise: datetime | None) -> datetime | None:
    if on is None and at is None:
        return otherwise
    if on is None or at is None:
        raise InputError(f"The {what} needs its date and its time. Give both, or leave both empty for now.")
    return datetime.combine(on, at)


def _when(due: date) -> str:
    return f"{day(due)}, {due:%H:%M %Z}" if isinstance(due, datetime) else day(due)


def _standing(deadline: Deadline, complaint: Complaint) -> str:
    if deadline.met_at:
        return ":orange-badge[Done late]" if deadline.met_late else ":green-badge[Done in time]"
    if complaint.answered_at:
        return ":gray-badge[Not recorded]"
    return f":{'red' if is_urgent(deadline.at) else 'gray'}-badge[{plain(due_words(deadline.at))}]"
