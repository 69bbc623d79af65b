"""The top of the Case page: its heading, its steps and its transactions."""

import polars as pl
import streamlit as st

from trustguard.data.display import clipped, money
from trustguard.data.events import Status
from trustguard.data.masking import masked
from trustguard.data.score_kinds import ScoreKind
from trustguard.desk.case_transactions import events_of, time_of
from trustguard.desk.cases import Alert, Case, Outcome, State
from trustguard.desk.evidence import stored_inputs
from trustguard.desk.queue import Search, View
from trustguard.errors import InputError
from trustguard.scoring.verdicts import Recommendation
from trustguard.services.context import Context
from trustguard.services.desk import cases
from trustguard.services.desk.cases import CaseFile
from trustguard.services.desk.queue import colleagues, find_cases, score_kinds
from trustguard.services.products import has_several_products
from trustguard.ui.components.address import go, show_subject, subject, subject_number
from trustguard.ui.components.rows import pick_from
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk import case_steps
from trustguard.ui.desk.common import (
    NO_ACCOUNT,
    PRECEDENCE,
    counted,
    local,
    rounded,
    shortened,
    status,
    table_height,
)
from trustguard.ui.desk.complaint import offer_dispute_steps
from trustguard.ui.desk.strs import offer_str, str_badge
from trustguard.ui.scoring.verdict import ACTION_COLOURS

_COLOURS = {State.ESCALATED: "orange", Outcome.FRAUD: "red", Outcome.LEGITIMATE: "blue"}


def chosen_case(context: Context) -> CaseFile | None:
    """The one in the address, else the one last open, the analyst's own first, or the head of the queue."""
    asked = subject("case")
    if asked is not None and subject_number("case") is None:
        raise InputError(f"There is no case '{clipped(asked, 20)}'. Choose one from the queue.")
    number = subject_number("case")
    if number is None:
        views = (find_cases(context, Search(view=view), size=1) for view in (View.MINE, View.OPEN, View.ALL))
        number = next((page.cases[0].number for page in views if page.cases), None)
    file = None if number is None else cases.open_file(context, number)
    show_subject("case", number)
    return file


def show_badges(context: Context, file: CaseFile) -> None:
    case = file.case
    standing = f"Closed: {status(case)}" if case.closed else status(case)
    badges = [f":{_COLOURS.get(case.outcome or case.state, 'gray')}-badge[{standing}]"]
    if not case.closed:
        badges.append(f":{ACTION_COLOURS[Recommendation(case.action)]}-badge[{case.action.capitalize()}]")
    if case.pattern:
        badges.append(f":violet-badge[{case.pattern}]")
    if has_several_products(context):
        badges.append(f":gray-badge[{plain(case.product)} ]")
    if case.assignee:
        badges.append(f":gray-badge[:material/person: {plain(case.assignee)} ]")
    if file.reported:
        badges.append(f":red-badge[{counted(len(file.reported), 'confirmed fraud')}]")
    if file.conflicts:
        badges.append(f":orange-badge[{counted(len(file.conflicts), 'label conflict')}]")
    if case.str_recommended_by:
        badges.append(str_badge(context, case))
    facts = counted(case.alerts, "transaction")
    if case.amount:
        (kind,) = score_kinds(context, [case])
        facts += f", {money(case.amount, case.currency)}"
        if not case.rule_alerts:
            facts += f" · {kind.stake.lower()} {rounded(case.expected_loss, case.currency)}"
    if tried := sum(abs(a.amount or 0) for a in file.alerts if not (a.moved or a.withdrawn_at)):
        facts += f" · {money(tried, case.currency)} declined or reversed"
    st.markdown(
        f"**{plain(masked(case.account or NO_ACCOUNT))}** :gray[· {plain(facts)} ] {' '.join(badges)}"
    )


def offer_steps(context: Context, case: Case) -> None:
    if case.closed:
        if case.outcome:
            case_steps.offer_reopening(context, case)
    else:
        case_steps.offer_closing(context, [case])
        case_steps.offer_escalation(context, [case])
        case_steps.offer_assignment(context, [case], colleagues(context))
    offer_dispute_steps(context, case)
    offer_str(context, case)


def choose_alert(context: Context, file: CaseFile) -> Alert:
    rows = _alert_rows(context, file)
    table = pl.DataFrame(rows)
    numbers, asked = [alert.number for alert in file.alerts], subject_number("alert")
    chosen = asked if asked in numbers else numbers[0]
    show_subject("alert", chosen if len(numbers) > 1 else None)
    pick_from(
        table.select(name for name in table.columns if any(table[name])),
        numbers,
        name="alerts",
        chosen=chosen,
        on_pick=lambda number: go(alert=number),
        height=table_height(len(rows), 4),
    )
    if file.case.alerts > len(rows):
        st.caption(f"The {len(rows)} with the most at stake, of {file.case.alerts:,}.")
    return file.alerts[numbers.index(chosen)]


def show_origin(context: Context, file: CaseFile, alert: Alert) -> None:
    causes = ["the model"] if alert.by_model else []
    if alert.raised_by:
        causes += alert.raised_by.split("; ")
    suppressed = f" It had been suppressed by {alert.suppressed_by}." if alert.suppressed_by else ""
    cause = " and ".join(causes) or "an analyst"
    model = cases.model_name(context, alert)
    st.caption(plain(f"Alert {alert.number}, raised by {cause}. Scored by {model}.{suppressed}"))
    if alert.withdrawn_at:
        st.info(
            f"This alert was withdrawn on {local(alert.withdrawn_at)}, because its upload was withdrawn or "
            "its transaction corrected. It no longer counts.",
            icon=":material/undo:",
        )
    elif alert.number in file.conflicts:
        decided = f"Decided as {alert.outcome}, but" if alert.outcome else "Not decided, and"
        if alert.number in file.reported:
            clash = f"{decided} reported as a confirmed fraud. Its label is fraud."
        else:
            clash = f"{decided} a report or the data's own label disagrees."
        st.warning(f"{clash}  \n:gray[{PRECEDENCE}]", icon=":material/label:")


def _alert_rows(context: Context, file: CaseFile) -> list[dict[str, str]]:
    inputs, rows = stored_inputs(context.workspace, [alert.number for alert in file.alerts]), {}
    for model in {alert.model for alert in file.alerts}:
        alerts = [alert for alert in file.alerts if alert.model == model]
        bundle = cases.model_of(context, alerts[0])
        schema, scores = bundle.schema, {kind.heading: "" for kind in ScoreKind}
        events = events_of([inputs[alert.number] for alert in alerts], schema)
        for alert, (incoming, outcome) in zip(alerts, events, strict=True):
            party = shortened(masked(alert.counterparty or ""))
            event = [] if outcome is Status.SETTLED else [outcome.name]
            rows[alert.number] = {
                "Time": time_of(alert, schema),
                "Amount": "" if alert.amount is None else money(alert.amount, None),
                "Event": " ".join([*event, "credit"] if incoming else event).capitalize(),
                **scores | {bundle.score_kind.heading: bundle.score_kind.shown(alert.probability)},
                "Status": _status_of(alert, reported=alert.number in file.reported),
                "To": "" if incoming else party,
                "From": party if incoming else "",
            }
    return [rows[alert.number] for alert in file.alerts]


def _status_of(alert: Alert, *, reported: bool) -> str:
    """The last word on it. Every alert is one to review, so only more than that is said."""
    if alert.withdrawn_at:
        return "Withdrawn"
    if alert.outcome:
        return alert.outcome.capitalize()
    if reported:
        return "Confirmed fraud"
    if alert.released_at:
        return "Released"
    return "" if alert.action == Recommendation.REVIEW else alert.action.capitalize()
