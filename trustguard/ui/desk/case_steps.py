"""The steps that an analyst takes on a case, each a small form behind a button."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from trustguard.desk.cases import Alert, Case, Outcome
from trustguard.desk.casework import MAX_TEXT_LENGTH
from trustguard.errors import InputError
from trustguard.services.context import Context
from trustguard.services.desk import cases
from trustguard.ui.components.actions import Action
from trustguard.ui.components.fields import Widget, draft_text, remembered
from trustguard.ui.components.session import session
from trustguard.ui.desk.common import counted

TICKS = "queue_ticks"
"""The round of the queue's ticks, which a step on the ticked cases ends."""


@dataclass(frozen=True)
class Step:
    """Its inputs are kept until it has worked."""

    action: Action
    name: Hashable

    def ask(self, widget: Widget, label: str, options: Sequence[str] | None = None, **settings: Any) -> Any:
        return remembered(widget, label, options, name=(self.name, label), **settings)

    def ask_text(self, label: str, *, height: int = 90, **settings: Any) -> str:
        return draft_text(
            label, name=(self.name, label), max_chars=MAX_TEXT_LENGTH, height=height, **settings
        )

    def button(self, label: str, work: Callable[[], object], done: str, *, primary: bool = True) -> None:
        def take() -> None:
            work()
            session().memory.forget(self.name)
            session().rounds[TICKS] += 1

        self.action.button(label, take, done, type="primary" if primary else "secondary")


def action_on(context: Context, chosen: Sequence[Case]) -> Action:
    versions = tuple((case.number, case.version) for case in chosen)
    return Action(context, on=versions, explain=partial(cases.require_unchanged, context, chosen))


@contextmanager
def behind(context: Context, label: str, icon: str, chosen: Sequence[Case], **look: Any) -> Iterator[Step]:
    # What is typed for several cases stays when one more is ticked.
    step = Step(action_on(context, chosen), (label, chosen[0].number if len(chosen) == 1 else None))
    with (
        step.action.popover(label, about=step.name, icon=f":material/{icon}:", **look),
        st.container(width=360),
    ):
        yield step


def offer_closing(context: Context, chosen: Sequence[Case]) -> None:
    def close() -> None:
        if outcome is None:
            raise InputError("The outcome is missing. Choose fraud, legitimate or inconclusive.")
        cases.close(context, chosen, Outcome(outcome), reason)

    with behind(context, "Close", "task_alt", chosen, type="primary") as step:
        outcome = step.ask(
            st.radio, "Outcome", list(map(str, Outcome)), format_func=str.capitalize, horizontal=True
        )
        reason = step.ask_text("Reason")
        st.caption("Each transaction without a decision of its own takes this outcome as its label.")
        if reported := cases.reported_frauds(context, chosen):
            numbers = ", ".join(map(str, reported))
            st.warning(
                f"**{counted(sum(reported.values()), 'confirmed fraud')}** in "
                f"{'case' if len(reported) == 1 else 'cases'} {numbers}. A confirmed fraud keeps its label "
                "whatever the outcome, and closing it as legitimate is listed as a conflict."
            )
        step.button(f"Close {_these(chosen)}", close, "Closed.")


def offer_escalation(context: Context, chosen: Sequence[Case]) -> None:
    with behind(context, "Escalate", "north_east", chosen) as step:
        reason = step.ask_text("Why it needs someone else")
        step.button(
            f"Escalate {_these(chosen)}", lambda: cases.escalate(context, chosen, reason), "Escalated."
        )


def offer_assignment(context: Context, chosen: Sequence[Case], people: list[str]) -> None:
    with behind(context, "Assign", "person", chosen) as step:
        name = step.ask(st.selectbox, "To", people, default=people[0])
        if not context.actor.member:
            name = step.ask(st.text_input, "or another name", default="").strip() or name
        with st.container(horizontal=True):
            step.button(f"Assign {_these(chosen)}", lambda: cases.assign(context, chosen, name), "Assigned.")
            step.button("Unassign", lambda: cases.assign(context, chosen, None), "Unassigned.", primary=False)


def offer_reopening(context: Context, case: Case) -> None:
    with behind(context, "Reopen", "undo", [case]) as step:
        reason = step.ask_text("Why it is reopened")
        st.caption("Its decisions stop counting as labels until it is decided again. Confirmed frauds stay.")
        step.button("Reopen the case", lambda: cases.reopen(context, case, reason), "Reopened.")


def offer_decision(context: Context, case: Case, alert: Alert) -> None:
    """For the one transaction that is shown."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Decide this transaction alone", width="content")
        Action(context, on=alert.number, explain=partial(cases.require_unchanged, context, [case])).choice(
            st.segmented_control,
            "This transaction",
            map(str, Outcome),
            alert.outcome,
            lambda outcome: cases.decide(context, case, alert, Outcome(outcome)),
            "Decided.",
            required=True,
            format_func=str.capitalize,
            label_visibility="collapsed",
        )


def offer_note(context: Context, case: Case) -> None:
    """A note changes nothing that a colleague is deciding on, so any version of the case takes it."""
    step = Step(Action(context, on=case.number), ("note", case.number))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = step.ask_text(
            "Note", height=68, label_visibility="collapsed", placeholder="What you found or did"
        )
        step.button("Add note", lambda: cases.add_note(context, case.number, text), "Noted.", primary=False)


def _these(chosen: Sequence[Case]) -> str:
    return "the case" if len(chosen) == 1 else counted(len(chosen), "case")
