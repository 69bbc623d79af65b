"""What the desk's pages share: the demo's queue, moving to a case, and how times and steps are told."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal

import streamlit as st

from trustguard.data.display import moment, money
from trustguard.data.schema import Schema
from trustguard.desk.cases import Case
from trustguard.errors import InputError
from trustguard.services.context import Context
from trustguard.services.demo.seeding import needs_seeding, seed_demo
from trustguard.services.desk.cases import take_next
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go
from trustguard.ui.components.widgets import simulated_badge

NO_ACCOUNT = "no account"
ROW_PIXELS = 33
PRECEDENCE = (
    "A confirmed fraud outranks an analyst's decision, which outranks a report that the transaction was "
    "legitimate, which outranks the label that came with the data."
)


def enter_desk(context: Context) -> None:
    if needs_seeding(context.workspace):
        with st.spinner("Simulating a few days at the desk"):
            seed_demo(context)


def mark_demo(context: Context) -> None:
    if context.workspace.demo:
        simulated_badge()


def go_to_case(number: int) -> None:
    go("case", case=number, alert=None)


def offer_next(context: Context, *, primary: bool = True) -> None:
    def take() -> None:
        case = take_next(context)
        if case is None:
            raise InputError("Every open case has been taken.")
        go_to_case(case.number)

    kind = "primary" if primary else "secondary"
    Action(context).button("Take next", take, type=kind, icon=":material/skip_next:")


def local(at: datetime) -> str:
    return moment(at.astimezone(), Schema(()))


def day(on: date) -> str:
    return f"{on:%a} {on.day} {on:%b %Y}"


def age(since: datetime) -> str:
    hours = (datetime.now().astimezone() - since).total_seconds() / 3600
    return (
        f"{hours / 24:.0f} d" if hours >= 48 else f"{hours:.0f} h" if hours >= 1 else f"{hours * 60:.0f} min"
    )


def due_words(at: datetime) -> str:
    """In whole units, never more than are left."""
    minutes = (at - datetime.now(UTC)).total_seconds() / 60
    size = int(abs(minutes))
    span = f"{size // 1440} d" if size >= 2880 else f"{size // 60} h" if size >= 120 else f"{size} min"
    return f"due in {span}" if minutes >= 0 else f"{span} overdue"


def is_urgent(due: datetime) -> bool:
    return due - datetime.now(UTC) < timedelta(days=1)


def status(case: Case) -> str:
    if case.closed and not case.outcome:
        return "Alerts withdrawn"
    return (case.outcome or case.state).capitalize()


def rounded(amount: float, currency: str | None) -> str:
    return money(round(amount, 2 if amount < 100 else 0), currency)


def shortened(account: str) -> str:
    """Accounts of one bank start alike and differ at the end. A name is known by its start.

    >>> shortened("PK36SCBL0000001123456702"), shortened("C467632528"), shortened("Treutel-King and Sons")
    ('PK36…23456702', 'C467632528', 'Treutel-King…')
    """
    if len(account) <= 14:
        return account
    return f"{account[:4]}…{account[-8:]}" if any(map(str.isdigit, account[-8:])) else f"{account[:12]}…"


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1, "case"), counted(1200, "case")
    ('1 case', '1,200 cases')
    """
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def table_height(rows: int, most: int) -> int | Literal["content"]:
    """Half a row shows that there are more."""
    return "content" if rows <= most else round((most + 1.5) * ROW_PIXELS)


def choose_page(total: int, size: int, key: str) -> None:
    """Drawn below its list, which reads the page from `st.session_state` under `key`."""
    if total > size:
        st.pagination(-(-total // size), key=key)
