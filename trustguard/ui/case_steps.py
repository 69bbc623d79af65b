"""The steps that an analyst takes on a case, each a small form behind a button."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any

import streamlit as st

from trustguard.desk.cases import Alert, Case, Outcome
from trustguard.desk.casework import LONGEST_TEXT
from trustguard.errors import InputError
from trustguard.services import cases
from trustguard.services.context import Context
from trustguard.ui.desk import counted, step, steps_taken
from trustguard.ui.widgets import plain


class _Form:
    """Its fields are read when its button is pressed, so nothing is read afresh between seeing and acting."""

    def __init__(self, key: str) -> None:
        self._key = key

    def key(self, field: str) -> str:
        return f"{self._key}_{field}"

    def __getitem__(self, field: str) -> Any:
        return st.session_state[self.key(field)]

    def ask_reason(self, label: str = "Reason") -> None:
        st.text_area(label, key=self.key("reason"), max_chars=LONGEST_TEXT, height=90)

    def button(self, label: str, work: Callable[[], object], done: str, *, primary: bool = True) -> None:
        st.form_submit_button(label, type="primary" if primary else "secondary", on_click=step(work, done))


@contextmanager
def _behind(label: str, icon: str, chosen: Sequence[Case], *, primary: bool = False) -> Iterator[_Form]:
    key = f"{label}_{chosen[0].number}_{steps_taken()}"
    popover = st.popover(
        label, icon=f":material/{icon}:", type="primary" if primary else "secondary", key=f"pop_{key}"
    )
    with popover, st.form(key, border=False, width=360):
        yield _Form(key)


def offer_closing(context: Context, chosen: Sequence[Case]) -> None:
    def close() -> None:
        if form["outcome"] is None:
            raise InputError("The outcome is missing. Choose fraud, legitimate or inconclusive.")
        cases.close(context, chosen, Outcome(form["outcome"]), form["reason"])

    with _behind("Close", "task_alt", chosen, primary=True) as form:
        st.radio(
            "Outcome", list(map(str, Outcome)), None, str.capitalize, key=form.key("outcome"), horizontal=True
        )
        form.ask_reason()
        st.caption("Each transaction without a decision of its own takes this outcome as its label.")
        form.button(f"Close {_these(chosen)}", close, "Closed.")


def offer_escalation(context: Context, chosen: Sequence[Case]) -> None:
    with _behind("Escalate", "north_east", chosen) as form:
        form.ask_reason("Why it needs someone else")
        form.button(
            f"Escalate {_these(chosen)}",
            lambda: cases.escalate(context, chosen, form["reason"]),
            "Escalated.",
        )


def offer_assignment(context: Context, chosen: Sequence[Case], people: list[str]) -> None:
    with _behind("Assign", "person", chosen) as form:
        st.selectbox("To", people, key=form.key("to"), accept_new_options=True)
        with st.container(horizontal=True):
            form.button(
                f"Assign {_these(chosen)}", lambda: cases.assign(context, chosen, form["to"]), "Assigned."
            )
            form.button("Unassign", lambda: cases.assign(context, chosen, None), "Unassigned.", primary=False)


def offer_reopening(context: Context, case: Case) -> None:
    with _behind("Reopen", "undo", [case]) as form:
        form.ask_reason("Why it is reopened")
        st.caption("Its labels are withdrawn until it is decided again.")
        form.button("Reopen the case", lambda: cases.reopen(context, case, form["reason"]), "Reopened.")


def offer_dispute(context: Context, case: Case) -> None:
    with _behind("Dispute", "timer", [case]) as form:
        st.date_input(
            "Date of the customer's notice",
            case.notice_on or "today",
            max_value=date.today(),
            key=form.key("on"),
        )
        st.caption("The result is due within ten business days of it.")
        form.button(
            "Start the clock", lambda: cases.record_dispute(context, case, form["on"]), "Dispute recorded."
        )


def offer_answer(context: Context, case: Case) -> None:
    answered = step(lambda: cases.answer_customer(context, case), "The clock has stopped.")
    st.button(
        "Customer answered", icon=":material/mark_email_read:", on_click=answered, key=f"answer_{case.number}"
    )


def offer_str(context: Context, case: Case) -> None:
    def review(approve: bool) -> Callable[[], object]:
        return lambda: cases.review_str(context, case, form["reason"], approve=approve)

    if case.awaits_approval:
        with _behind("Review the STR", "flag", [case]) as form:
            st.caption(f"Recommended by {plain(case.str_recommended_by)}. Someone else must approve it.")
            form.ask_reason("Your view")
            with st.container(horizontal=True):
                form.button("Approve", review(True), "Approved.")
                form.button("Decline", review(False), "Declined.", primary=False)
    elif not case.str_recommended_by:
        with _behind("Recommend an STR", "flag", [case]) as form:
            form.ask_reason("Grounds for suspicion")
            second = "A second person must approve it. " * (not cases.works_alone(context))
            st.caption(f"{second}TrustGuard files nothing. Never tell the customer.")
            form.button(
                "Recommend", lambda: cases.recommend_str(context, case, form["reason"]), "Recommended."
            )


def offer_decision(context: Context, case: Case, alert: Alert) -> None:
    """For the one transaction that is shown."""
    key = f"decision_{alert.number}_{case.version}"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Decide this transaction alone", width="content")
        st.segmented_control(
            "This transaction",
            list(map(str, Outcome)),
            default=alert.outcome,
            required=bool(alert.outcome),
            format_func=str.capitalize,
            key=key,
            label_visibility="collapsed",
            on_change=step(
                lambda: cases.decide(context, case, alert, Outcome(st.session_state[key])), "Decided."
            ),
        )


def offer_note(context: Context, case: Case) -> None:
    form = _Form(f"note_{case.number}_{st.session_state.get('notes_written', 0)}")

    def write() -> None:
        cases.add_note(context, case.number, form["text"])
        st.session_state["notes_written"] = st.session_state.get("notes_written", 0) + 1

    with st.form(form.key("form"), border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_area(
            "Note",
            key=form.key("text"),
            max_chars=LONGEST_TEXT,
            height=68,
            label_visibility="collapsed",
            placeholder="What you found or did",
        )
        form.button("Add note", write, "Noted.", primary=False)


def _these(chosen: Sequence[Case]) -> str:
    return "the case" if len(chosen) == 1 else counted(len(chosen), "case")
