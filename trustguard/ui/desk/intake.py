"""What reaches the desk from outside the queue: a case opened by hand, and confirmed frauds."""

from dataclasses import asdict
from functools import partial
from typing import Any

import streamlit as st

from trustguard.data.parsing.dates import DayOrderNeeded, ZoneNeeded
from trustguard.data.reading import EXTENSIONS
from trustguard.data.schema import Role
from trustguard.data.writing import table_bytes
from trustguard.desk.filing import Filed
from trustguard.ledger.labels import ORIGIN, LabelSource
from trustguard.models.bundle import Bundle
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.alerts import open_case
from trustguard.services.desk.queue import transactions_of
from trustguard.services.history import keeps_records
from trustguard.services.labels import Imported, has_history, history_dataset, import_labels
from trustguard.services.products import has_several_products, set_conventions
from trustguard.services.scoring.scorers import Scorer, list_scorers
from trustguard.services.scoring.what_if import NUMBER
from trustguard.ui.components.actions import Action, dialog
from trustguard.ui.components.address import go
from trustguard.ui.components.current import choose_scorer
from trustguard.ui.components.products import ask_for_convention
from trustguard.ui.components.rows import pick_in_dialog, row_table
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import PRECEDENCE, counted, go_to_case
from trustguard.ui.desk.settings import ask_for_policy
from trustguard.ui.scoring.upload_list import counts_words
from trustguard.workspace.datasets import Dataset

_LISTED = (Role.TIME, Role.AMOUNT, Role.TYPE, Role.COUNTERPARTY)
_FILED = {
    "repeated": "already there",
    "updated": "updated",
    "withdrawn": "withdrawn",
    "decided": "already decided",
    "suppressed": "suppressed by a rule",
}


def offer_intake(context: Context) -> None:
    """The Queue page's three dialogs."""
    analyst, admin = Action(context), Action(context, Clearance.ADMIN)
    analyst.opens("New case", partial(_ask_for_transaction, context), icon=":material/add:")
    analyst.opens("Confirmed frauds", partial(_ask_for_frauds, context), icon=":material/upload_file:")
    admin.opens("Settings", partial(ask_for_policy, context), icon=":material/calendar_month:")


def offer_case(context: Context, product: str, bundle: Bundle, transaction: dict[str, Any]) -> None:
    if keeps_records(context, bundle.schema):
        Action(context, on=product).button(
            "Open a case",
            lambda: go_to_case(open_case(context, product, bundle, transaction)),
            icon=":material/work:",
        )


def show_filed(filed: Filed, rules_not_applied: tuple[str, ...]) -> None:
    """What a batch gave the queue."""
    others = counts_words(asdict(filed), _FILED)
    told = f", {others}" if others else ""
    st.page_link(
        "pages/queue.py",
        label=f"{filed.new:,} filed in the queue{told}",
        icon=":material/inbox:",
        help="The model's alerts, and those that your rules raised. A correction updates or withdraws "
        "its transaction's alert, unless that is already decided.",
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
        missing = "Transaction history has no payment by that account. " if account else ""
        st.caption(f"{missing}Any row of a scored file can also be given a case, on the Batch page.")
        return
    columns = [column for role in _LISTED if (column := schema.column(role))]
    table = row_table(rows.with_row_index(NUMBER, offset=1), schema, columns)
    number = pick_in_dialog(table, name=(scorer.key, account), height=300) or 1
    offer_case(context, scorer.product, scorer.bundle, rows.row(number - 1, named=True))


@dialog("Import confirmed frauds")
def _ask_for_frauds(context: Context) -> None:
    scorer = choose_scorer(context)
    schema = scorer.bundle.schema
    roles = (Role.TIME, Role.TIME_OF_DAY, Role.ACCOUNT, Role.AMOUNT)
    names = ", ".join(f"**{plain(schema[role])}**" for role in roles if schema.has(role))
    by_id = f"**{plain(schema[Role.ID])}**, or by " if schema.has(Role.ID) else ""
    st.markdown(
        f"Each row names a transaction by {by_id}{names or 'its time'}, and labels it as fraud. "
        "If ids start again, give the day or the amount beside the id. "
        "A column such as **chargeback date** or **fraud reported date** dates the label."
    )
    st.caption(PRECEDENCE)
    upload = st.file_uploader("File of confirmed frauds", EXTENSIONS)
    if upload is None:
        return
    results, attempt = session().results, f"{upload.file_id} {scorer.product}"

    def take(reader: Scorer = scorer) -> None:
        upload.seek(0)
        try:
            results[attempt] = import_labels(context, reader, upload, upload.name)
        except (DayOrderNeeded, ZoneNeeded) as doubt:
            results[attempt] = str(doubt)

    found, action = results.get(attempt), Action(context, on=attempt)
    if isinstance(found, str):
        ask_for_convention(action, found, lambda **answer: take(set_conventions(context, scorer, **answer)))
    elif found:
        _show_matching(context, found)
    else:
        action.button("Import", take, type="primary")


def offer_history_dataset(context: Context) -> None:
    """For the Train page. Each product's history is read as its first model reads it."""
    scorers = list_scorers(context)
    label, icon = "Use transaction history", ":material/history_edu:"
    meaning = "Makes a dataset of the stored transactions, with decisions and confirmed frauds as labels."

    def offer(scorer: Scorer, label: str, **look: Any) -> None:
        if has_history(context, scorer):
            Action(context, Clearance.SCIENTIST, on=scorer.key).button(
                label, lambda: go(dataset=history_dataset(context, scorer).id), **look
            )

    if not has_several_products(context):
        offer(scorers[0], label, icon=icon, help=meaning)
        return
    with Action(context, Clearance.SCIENTIST).popover(label, icon=icon), st.container(width=300):
        st.caption(meaning)
        for product in dict.fromkeys(scorer.product for scorer in scorers):
            offer(next(each for each in scorers if each.product == product), f"Of {plain(product)}")


def show_label_origins(dataset: Dataset) -> None:
    if dataset.product:
        counts = dataset.scan().group_by(ORIGIN).len().sort("len", ORIGIN, descending=True).collect()
        st.caption("Labels: " + " · ".join(f"{origin} **{rows:,}**" for origin, rows in counts.rows()))
        if LabelSource.RECENT.value in counts[ORIGIN]:
            st.caption(
                "Of the latest transactions, only reviewed ones and confirmed frauds have a label yet. "
                "The model learns from them, and is tested on the period before."
            )


def _show_matching(context: Context, found: Imported) -> None:
    dated = (
        f"dated by the column '{found.dated_by}'"
        if found.dated_by
        else "dated today, as no column dates them"
    )
    repeated = f" Already known: {found.repeated:,}." if found.repeated else ""
    st.success(plain(f"{counted(found.added, 'label')} added, {dated}.{repeated}"))
    if found.conflicts:
        st.warning(
            f"Another source disagrees on {counted(found.conflicts, 'transaction')}. "
            "Monitoring lists them under Label conflicts."
        )
    if legitimate := found.legitimate:
        st.warning(
            f"The file's label column calls {legitimate:,} of them legitimate. "
            "If they are frauds, remove that column and import the file again."
        )
    if found.unmatched.height:
        st.warning(
            f"Left out: {counted(found.unmatched.height, 'row')} with no single stored transaction. "
            "Score those transactions, or add their counterparty or id, and import the file again."
        )
        rows = partial(table_bytes, found.unmatched, "csv")
        Action(context).download("Rows left out", "unmatched.csv", rows)
