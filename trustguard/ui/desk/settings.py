"""The desk's settings: its calendar and time zone, its own clocks, and its compliance officers."""

import re
from dataclasses import replace
from zoneinfo import available_timezones

import streamlit as st

from trustguard.desk.policy import (
    MAX_PERIOD,
    MAX_PRESUMPTION_DAYS,
    OWN_CLOCKS,
    UNITS,
    WEEKDAYS,
    Period,
    Policy,
    pakistan_holidays,
    read_holidays,
)
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.queue import desk_policy, set_policy
from trustguard.ui.components.actions import Action, close_dialog, dialog
from trustguard.ui.desk.common import day


@dialog("Desk settings", width="large")
def ask_for_policy(context: Context) -> None:
    policy = desk_policy(context)
    year = policy.now().year
    with st.form("policy", border=False):
        left, right = st.columns(2, gap="large")
        with left:
            days = st.pills("Business days", WEEKDAYS, selection_mode="multi", default=policy.business_days)
            zones = [None, *sorted(available_timezones())]
            zone = st.selectbox(
                "Time zone of complaints and their clocks",
                zones,
                zones.index(policy.time_zone) if policy.time_zone in zones else 0,
                format_func=lambda name: name or f"The server's ({Policy().zone_name})",
            )
            holidays = st.text_area(
                "Holidays, one a line",
                "\n".join(map(str, policy.holidays)),
                placeholder=f"{year}-03-23",
                help="A change moves every running dispute's date.",
                height=110,
            )
            offered = {
                on: name
                for on, name in pakistan_holidays(year, year + 1).items()
                if on not in policy.holidays
            }
            confirmed = st.multiselect(
                "Add Pakistan's public holidays",
                offered,
                format_func=lambda on: f"{day(on)} · {offered[on]}",
                placeholder="Choose those that you have checked",
            )
            st.caption("Lunar dates are estimates, and bank holidays are not listed. Check SBP's circulars.")
        with right:
            clocks = {key: _ask_period(duty, policy.clocks.get(key)) for key, duty in OWN_CLOCKS.items()}
            st.caption(
                "Your institution's own periods, from the customer's notice. 0 switches one off. "
                "The first values are only examples. The EFT Act's clocks run beside them."
            )
            officers = st.text_input(
                "Compliance officers' e-mail addresses",
                ", ".join(policy.officers),
                help="They and the admins see STR drafts. Once one is named, only they approve an STR.",
            )
            period = st.number_input(
                "Days until an unreviewed transaction is presumed legitimate",
                1,
                MAX_PRESUMPTION_DAYS,
                policy.presume_after_days,
            )

        def save() -> None:
            wanted = replace(
                policy,
                business_days=tuple(days),
                holidays=(*read_holidays(holidays), *confirmed),
                time_zone=zone,
                clocks={key: period for key, period in clocks.items() if period.count},
                officers=tuple(re.findall(r"[^\s,;]+", officers)),
                presume_after_days=period,
            )
            set_policy(context, wanted)
            close_dialog()

        Action(context, Clearance.ADMIN, on=policy.version).button(
            "Save", save, "Saved.", submits=True, type="primary"
        )


def _ask_period(duty: str, held: Period | None) -> Period:
    held = held or Period(0)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input(f"{duty} within", 0, MAX_PERIOD, held.count)
        unit = st.selectbox(
            f"{duty}: unit", UNITS, UNITS.index(held.unit), label_visibility="collapsed", width=150
        )
    return Period(count, unit)
