"""What reaches the desk from outside the queue: a case opened by hand, chargebacks, and its own settings."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import streamlit as st

from trustguard.data.dates import DayOrderNeeded
from trustguard.data.reading import EXTENSIONS
from trustguard.data.schema import Role
from trustguard.data.writing import table_bytes
from trustguard.desk.filing import Filed
from trustguard.desk.policy import LONGEST_PRESUMPTION, WEEKDAYS, read_holidays
from trustguard.ledger.labels import ORIGIN, Origin
from trustguard.models.bundle import Bundle
from trustguard.services.alerts import open_case
from trustguard.services.context import Clearance, Context
from trustguard.services.history import keeps_records
from trustguard.services.labels import Imported, has_history, history_dataset, import_labels
from trustguard.services.products import set_conventions
from trustguard.services.queue import desk_policy, set_policy, transactions_of
from trustguard.services.scorers import list_scorers
from trustguard.services.scoring import NUMBER
from trustguard.ui.actions import Action, close_dialog, dialog
from trustguard.ui.address import go
from trustguard.ui.current import choose_scorer
from trustguard.ui.desk import counted, go_to_case
from trustguard.ui.questions import ask_day_order
from trustguard.ui.rows import pick_in_dialog, row_table
from trustguard.ui.session import session
from trustguard.ui.widgets import plain
from trustguard.workspace.datasets import Dataset

_LISTED = (Role.TIME, Role.AMOUNT, Role.TYPE, Role.COUNTERPARTY)


def offer_intake(context: Context) -> None:
    """The Queue page's three dialogs."""
    analyst, admin = Action(context), Action(context, Clearance.ADMIN)
    analyst.opens("New case", partial(_ask_for_transaction, context), icon=":material/add:")
    analyst.opens("Chargebacks", partial(_ask_for_chargebacks, context), icon=":material/upload_file:")
    admin.opens("Settings", partial(_ask_for_policy, context), icon=":material/calendar_month:")


def offer_case(context: Context, source: str, bundle: Bundle, transaction: dict[str, Any]) -> None:
    if keeps_records(context, bundle.schema):
        Action(context, on=source).button(
            "Open a case",
            lambda: go_to_case(open_case(context, source, bundle, transaction)),
            icon=":material/work:",
        )


def show_filed(filed: Filed, rules_not_applied: tuple[str, ...]) -> None:
    """What a batch gave the queue."""
    notes = {"already there": filed.repeated, "suppressed by a rule": filed.suppressed}
    told = "".join(f", {count:,} {note}" for note, count in notes.items() if count)
    st.page_link(
        "pages/queue.py",
        label=f"{filed.new:,} filed in the queue{told}",
        icon=":material/inbox:",
        help="The model's alerts, and those that your rules raised.",
    )
    for reason in rules_not_applied:
        st.warning(plain(f"A rule was not applied. {reason}."), icon=":material/rule:")


@dialog("Open a case on a transaction", width="large")
def _ask_for_transaction(context: Context) -> None:
    scorer = choose_scorer(context)
    schema = scorer.bundle.schema
    account = st.text_input("Account", help="The whole account or card number, as it is in your files.")
    rows = transactions_of(context, scorer, account)
    if rows.is_empty():
        missing = "The ledger has no payment by that account. " * bool(account)
        st.caption(f"{missing}Any row of a scored file can also be given a case, on the Batch page.")
        return
    columns = [column for role in _LISTED if (column := schema.column(role))]
    table = row_table(rows.with_row_index(NUMBER, offset=1), schema, columns)
    number = pick_in_dialog(table, name=(scorer.key, account), height=300) or 1
    offer_case(context, scorer.product, scorer.bundle, rows.row(number - 1, named=True))


@dialog("Import chargebacks")
def _ask_for_chargebacks(context: Context) -> None:
    scorer = choose_scorer(context)
    schema = scorer.bundle.schema
    roles = (Role.TIME, Role.TIME_OF_DAY, Role.ACCOUNT, Role.AMOUNT)
    names = ", ".join(f"**{plain(schema[role])}**" for role in roles if schema.has(role))
    by_id = f"**{plain(schema[Role.ID])}**, or by " if schema.has(Role.ID) else ""
    st.markdown(
        f"Each row names a transaction by {by_id}{names or 'its time'}, and labels it as fraud. "
        "A column **chargeback date** dates the label."
    )
    upload = st.file_uploader("Chargeback file", EXTENSIONS)
    if upload is None:
        return
    results = session().results

    def take() -> None:
        upload.seek(0)
        try:
            results[upload.file_id] = import_labels(context, scorer, upload, upload.name)
        except DayOrderNeeded as doubt:
            results[upload.file_id] = str(doubt)

    def answer(day_first: bool) -> None:
        set_conventions(context, scorer, day_first=day_first)
        take()

    found = results.get(upload.file_id)
    if isinstance(found, str):
        ask_day_order(Action(context, on=upload.file_id), found, answer)
    elif found:
        _show_matching(context, found)
    else:
        Action(context, on=upload.file_id).button("Import", take, type="primary")


@dialog("Desk settings")
def _ask_for_policy(context: Context) -> None:
    policy = desk_policy(context)
    with st.form("policy", border=False):
        days = st.pills("Business days", WEEKDAYS, selection_mode="multi", default=policy.business_days)
        holidays = st.text_area(
            "Holidays, one a line",
            "\n".join(map(str, policy.holidays)),
            placeholder=f"{date.today().year}-03-23",
            help="A change moves every running dispute's date.",
            height=160,
        )
        period = st.number_input(
            "Days until an unreviewed transaction is presumed legitimate",
            1,
            LONGEST_PRESUMPTION,
            policy.presume_after_days,
        )

        def save() -> None:
            closed = read_holidays(holidays)
            set_policy(
                context,
                replace(policy, business_days=tuple(days), holidays=closed, presume_after_days=period),
            )
            close_dialog()

        Action(context, Clearance.ADMIN, on=policy).button(
            "Save", save, "Saved.", submits=True, type="primary"
        )


def offer_ledger(context: Context) -> None:
    """For the Train page."""
    scorer = list_scorers(context)[0]
    if has_history(context, scorer):
        meaning = (
            f"Makes a dataset of all that {scorer.name} has seen, with decisions and chargebacks as labels."
        )
        Action(context, Clearance.SCIENTIST, on=scorer.key).button(
            "Use the ledger",
            lambda: go(dataset=history_dataset(context, scorer).id),
            icon=":material/history_edu:",
            help=plain(meaning),
        )


def show_label_origins(dataset: Dataset) -> None:
    if dataset.product:
        counts = dataset.scan().group_by(ORIGIN).len().sort("len", ORIGIN, descending=True).collect()
        st.caption("Labels: " + " · ".join(f"{origin} **{rows:,}**" for origin, rows in counts.rows()))
        if Origin.RECENT.value in counts[ORIGIN]:
            st.caption(
                "Of the latest transactions, only reviewed and charged-back ones have a label yet. "
                "The model learns from them, and is tested on the period before."
            )


def _show_matching(context: Context, found: Imported) -> None:
    dated = f"dated by '{found.dated_by}'" if found.dated_by else "dated today"
    repeated = f" The ledger already had {found.repeated:,}." * bool(found.repeated)
    st.success(plain(f"{counted(found.added, 'label')} added, {dated}.{repeated}"))
    if legitimate := found.legitimate:
        st.warning(
            f"The file's label column calls {legitimate:,} of them legitimate. "
            "If they are frauds, remove that column and import the file again."
        )
    if found.unmatched.height:
        st.warning(
            f"Left out: {counted(found.unmatched.height, 'row')} with no single transaction in the ledger. "
            "Score those transactions, or add their counterparty or id, and import the file again."
        )
        rows = partial(table_bytes, found.unmatched, "csv")
        Action(context).download("Rows left out", "unmatched.csv", rows)
