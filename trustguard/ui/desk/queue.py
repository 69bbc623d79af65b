"""The Queue page's list: its views and filters, the cases, and what can be done to several at once."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trustguard.data.display import money
from trustguard.data.masking import masked, masked_values
from trustguard.data.score_kinds import ScoreKind
from trustguard.desk.cases import Case
from trustguard.desk.queue import PAGE, Page, Search, Sort, View
from trustguard.errors import InputError
from trustguard.scoring.verdicts import Recommendation
from trustguard.services.context import Context
from trustguard.services.desk.alerts import open_suppressed
from trustguard.services.desk.cases import current, model_of
from trustguard.services.desk.queue import (
    MAX_EXPORTED,
    QueueOverview,
    export_cases,
    find_cases,
    score_kinds,
    suppressed_alerts,
)
from trustguard.services.products import has_several_products
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import choose_subject
from trustguard.ui.components.fields import Widget, remembered
from trustguard.ui.components.rows import button_column
from trustguard.ui.components.session import session, widget_value
from trustguard.ui.desk.case_steps import TICKS, offer_assignment, offer_closing, offer_escalation
from trustguard.ui.desk.common import (
    NO_ACCOUNT,
    age,
    choose_page,
    counted,
    due_words,
    go_to_case,
    is_urgent,
    local,
    rounded,
    shortened,
    status,
    table_height,
)

SUPPRESSED, RINGS, SHOWN = "Suppressed", "Rings", "queue_shown"
ANYONE, NOBODY = "Anyone", "Nobody"
VISIBLE_ROWS, CASE_ROWS, WRAPPED_ROW = 14, 8, 64
TABLE_WIDTH, MIN_WHY_WIDTH, LETTER_WIDTH = 950, 230, 7.8
"""In pixels. The first is what a 1280 px window leaves beside the sidebar and the ticks."""
WIDTHS = {
    Sort.CASE.value: 84,
    Sort.VERDICT.value: 68,
    "Dispute": 66,
    Sort.ACCOUNT.value: 124,
    Sort.STAKE.value: 110,
    Sort.SCORE.value: 72,
    "Product": 80,
    "Status": 84,
    "Assignee": 84,
    Sort.ALERTS.value: 56,
    Sort.AGE.value: 58,
}
"""Why takes the rest."""
_ORDER, _WORST_FIRST, _ARROWS = ("queue", "Order"), (None, False), {False: "↓", True: "↑"}
_STAKE_HELP = "The score times the amount. An alert that a rule or list raised counts in full."
NOTHING = {
    View.OPEN: "No case is open. Scoring a file on the Batch page files its alerts here.",
    View.MINE: "You have no case in hand. Take the next one.",
    View.DUE: "No customer is waiting for an answer. Record a dispute on its case to start the clock.",
    View.APPROVAL: "No recommendation to file an STR is waiting for a second person.",
}


def choose_view(overview: QueueOverview) -> str:
    """A `View`, or SUPPRESSED or RINGS."""
    counts = {view.value: f" :gray[{count:,}]" for view, count in overview.counts.items() if count}
    titles = {
        name: name + counts.get(name, "") for name in (*(view.value for view in View), SUPPRESSED, RINGS)
    }
    return choose_subject(
        "view",
        "View",
        titles,
        widget=st.segmented_control,
        default=View.OPEN.value,
        required=True,
        label_visibility="collapsed",
    )


def show_due(overview: QueueOverview) -> None:
    if (case := overview.first_due) and case.due_at:
        words = f"{counted(overview.counts[View.DUE], 'dispute')}, the first {due_words(case.due_at)}"
        st.badge(words, icon=":material/timer:", color="red" if is_urgent(case.due_at) else "orange")


def choose_search(view: View, overview: QueueOverview, products: list[str]) -> Search:
    def ask(widget: Widget, label: str, options: list[Any] | None = None, **settings: Any) -> Any:
        return remembered(widget, label, options, name=("queue", label), **settings)

    account = ask(
        st.text_input,
        "Account",
        default="",
        placeholder="Search by account",
        icon=":material/search:",
        label_visibility="collapsed",
        width=220,
    )
    product = ""
    if len(products) > 1:
        product = ask(
            st.selectbox,
            "Product",
            ["", *products],
            default="",
            format_func=lambda name: name or "All products",
            label_visibility="collapsed",
            width=160,
        )
    with st.popover("Filter", icon=":material/filter_list:"):
        who = ask(st.selectbox, "Assignee", [ANYONE, NOBODY, *overview.people], default=ANYONE)
        kind = overview.score_kind
        loss = ask(st.number_input, "At stake, at least", default=0.0, min_value=0.0, step=1000.0)
        scale = "%d%%" if kind is ScoreKind.PROBABILITY else "0.%02d"
        label = f"{kind.caption.capitalize()} of at least"
        percent = ask(st.slider, label, default=0, min_value=0, max_value=99, format=scale)
        action = ask(st.segmented_control, "Verdict", list(Recommendation)[1:], format_func=str.capitalize)
        by_rule = ask(st.checkbox, "Raised by a rule or list", default=False)
    sort, ascending = _choose_order()
    assignee = {ANYONE: None, NOBODY: ""}.get(who, who)
    return Search(
        view=view,
        product=product or None,
        account=account,
        assignee=assignee,
        least_loss=loss,
        least_probability=percent / 100,
        by_rule=by_rule,
        action=action,
        sort=sort,
        ascending=ascending,
    )


def _choose_order() -> tuple[Sort | None, bool]:
    """A click on a column's heading makes the same choice."""
    orders = [_WORST_FIRST, *((sort, rising) for sort in Sort for rising in (False, True))]
    return remembered(
        st.selectbox,
        "Order",
        orders,
        name=_ORDER,
        default=_WORST_FIRST,
        format_func=lambda order: f"{order[0]} {_ARROWS[order[1]]}" if order[0] else "Worst first",
        label_visibility="collapsed",
        width=140,
    )


def offer_export(context: Context, search: Search) -> None:
    Action(context).download(
        "Export",
        "simulated-cases.csv" if context.workspace.demo else "cases.csv",
        partial(export_cases, context, search, "csv"),
        help=f"The cases of this view and filter, up to {MAX_EXPORTED:,}.",
    )


def show_cases(context: Context, search: Search, overview: QueueOverview, *, actions: DeltaGenerator) -> None:
    page_key = f"queue_page_{hash(search)}"
    table_key = f"{page_key}_{st.session_state.get(page_key, 1)}_{session().rounds[TICKS]}"
    ticked = st.session_state.get(table_key, {}).get("selection", {}).get("rows", [])
    # Ticks are positions, so the list keeps its order under them while colleagues work on.
    if ticked and (held := st.session_state.get(SHOWN)):
        page = replace(held, cases=current(context, held.cases))
    else:
        page = _found(context, search, page_key)
    st.session_state[SHOWN] = page
    if not page.cases:
        filtered = _is_filtered(search)
        st.info(
            "No case matches the search or filter."
            if filtered
            else NOTHING.get(search.view, "No case is here yet.")
        )
        return
    kinds = score_kinds(context, page.cases)
    _show_table(page, search, kinds, table_key, with_product=has_several_products(context))
    with st.container(horizontal=True, vertical_alignment="center"):
        order = "the earliest due first" if search.view is View.DUE else "the worst first"
        order = f"sorted by “{search.sort}”" if search.sort else order
        narrowed = " that match" if _is_filtered(search) else ""
        st.caption(f"{counted(page.total, 'case')}{narrowed}, {order}. Tick some to act on them together.")
        choose_page(page.total, PAGE, page_key)
    if chosen := [page.cases[row] for row in ticked if not page.cases[row].closed]:
        with actions:
            st.markdown(f"**{len(chosen)} ticked**", width="content")
            offer_assignment(context, chosen, overview.people)
            offer_escalation(context, chosen)
            offer_closing(context, chosen)


def show_suppressed(context: Context) -> None:
    def open_case(row: int) -> None:
        try:
            go_to_case(open_suppressed(context, alerts[row].number))
        except InputError as error:
            session().refusal = str(error)

    alerts, total = suppressed_alerts(context, st.session_state.get("suppressed_page", 1))
    if not alerts:
        st.info("No alert has been suppressed. Those that a rule or list suppresses are listed here.")
        return
    rows = [
        {
            "Filed": local(alert.filed_at),
            "Product": alert.product,
            "Account": masked(alert.account or NO_ACCOUNT),
            "Amount": money(alert.amount, alert.currency),
            (kind := model_of(context, alert).score_kind).heading: kind.shown(alert.probability),
            "Suppressed by": alert.suppressed_by,
            "Case": "Open a case",
        }
        for alert in alerts
    ]
    button = button_column("suppressed_opened", open_case, label="")
    st.dataframe(
        pl.DataFrame(masked_values(rows)).drop([] if has_several_products(context) else ["Product"]),
        hide_index=True,
        column_config={"Case": button},
        height=table_height(len(rows), VISIBLE_ROWS),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"{counted(total, 'alert')} that a rule or list kept out of the queue, newest first.")
        choose_page(total, PAGE, "suppressed_page")


def _found(context: Context, search: Search, page_key: str) -> Page:
    page = find_cases(context, search, st.session_state.get(page_key, 1))
    if page.total and not page.cases:
        st.session_state[page_key] = 1
        return find_cases(context, search)
    return page


def _is_filtered(search: Search) -> bool:
    return search != Search(view=search.view, sort=search.sort, ascending=search.ascending)


def _show_table(page: Page, search: Search, kinds: list[ScoreKind], key: str, *, with_product: bool) -> None:
    """The browser would sort only this page, and as text. Letting it select a column stops that."""
    rows = [_row(case, kind) for case, kind in zip(page.cases, kinds, strict=True)]
    table = pl.DataFrame(masked_values(rows))
    unused = {name for name in table.columns if not any(table[name].to_list())} | (
        set() if with_product else {"Product"}
    )
    unused |= {name for name, usual in (("Status", "Open"), ("Alerts", 1)) if set(table[name]) == {usual}}
    why_width = max(MIN_WHY_WIDTH, TABLE_WIDTH - sum(WIDTHS[name] for name in WIDTHS.keys() - unused))
    table = table.with_columns(pl.Series("Why", [_first_reasons(why, why_width) for why in table["Why"]]))
    titles = {Sort.SCORE: kinds[0].heading if len(set(kinds)) == 1 else Sort.SCORE.value}
    if search.sort:
        titles[search.sort] = f"{titles.get(search.sort, search.sort)} {_ARROWS[search.ascending]}"

    def selected() -> None:
        for name in widget_value(key)["selection"]["columns"]:
            again = name == search.sort and not search.ascending
            session().memory.put(_ORDER, (Sort(name), again) if name in tuple(Sort) else _WORST_FIRST)
            session().rounds[TICKS] += 1

    def column(sort: Sort, **look: Any) -> Any:
        return st.column_config.Column(titles.get(sort), width=WIDTHS[sort], **look)

    st.dataframe(
        table.drop(unused),
        key=key,
        on_select=selected,
        selection_mode=["multi-row", "single-column"],
        hide_index=True,
        row_height=WRAPPED_ROW,
        height="content" if len(rows) <= CASE_ROWS else (CASE_ROWS + 1) * WRAPPED_ROW,
        column_config={
            Sort.CASE.value: button_column(
                "queue_opened",
                lambda row: go_to_case(page.cases[row].number),
                label=titles.get(Sort.CASE),
                width=WIDTHS[Sort.CASE],
                pinned=True,
            ),
            **{sort.value: column(sort) for sort in (Sort.VERDICT, Sort.ACCOUNT)},
            Sort.STAKE.value: column(Sort.STAKE, alignment="right", help=_STAKE_HELP),
            **{sort.value: column(sort, alignment="right") for sort in (Sort.SCORE, Sort.ALERTS, Sort.AGE)},
            **{name: st.column_config.TextColumn(width=WIDTHS[name]) for name in WIDTHS.keys() - set(Sort)},
            "Why": st.column_config.TextColumn(width=why_width),
        },
    )


def _row(case: Case, kind: ScoreKind) -> dict[str, Any]:
    return {
        Sort.CASE.value: case.title,
        Sort.VERDICT.value: case.action.capitalize(),
        "Dispute": due_words(case.due_at) if case.due_at else "",
        Sort.ACCOUNT.value: shortened(masked(case.account or NO_ACCOUNT)),
        Sort.STAKE.value: rounded(case.stake, case.currency),
        Sort.SCORE.value: kind.shown(case.probability),
        "Why": case.why,
        "Product": case.product,
        "Status": status(case),
        "Assignee": case.assignee or "",
        Sort.ALERTS.value: case.alerts,
        Sort.AGE.value: age(case.opened_at),
    }


def _first_reasons(why: str, width: int) -> str:
    """As many whole reasons as fit three lines of so many pixels.

    >>> _first_reasons("It was made 743 km from home; the amount is 37 times the usual", 120)
    'It was made 743 km from home …'
    """
    room = int(3 * width / LETTER_WIDTH)
    return why if len(why) <= room else why[:room].rsplit("; " if "; " in why[:room] else " ", 1)[0] + " …"
