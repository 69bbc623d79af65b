"""The files that transaction history came from: what each did, and withdrawing one."""

from collections.abc import Mapping

import polars as pl
import streamlit as st

from trustguard.data.masking import masked_values
from trustguard.desk.casework import MAX_TEXT_LENGTH
from trustguard.ledger.uploads import HISTORY, LABELS, SCORED, Upload
from trustguard.services.context import Context
from trustguard.services.products import has_several_products
from trustguard.services.uploads import Withdrawn, clearance_to_withdraw, list_uploads, withdraw_upload
from trustguard.ui.components.actions import Action, dialog
from trustguard.ui.components.fields import remembered
from trustguard.ui.components.rows import pick_in_dialog
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import counted, local, table_height

_KINDS = {SCORED: "Scored file", HISTORY: "History fill", LABELS: "Confirmed frauds"}
_COUNTS = {
    "added": "new",
    "repeated": "repeated",
    "corrected": "corrected",
    "unreadable": "left out",
    "unmatched": "left out",
    "relabelled": "with a changed label",
    "reused_ids": "with the id of another payment",
}


def counts_words(counts: Mapping[str, int], words: Mapping[str, str] = _COUNTS) -> str:
    """
    >>> counts_words({"added": 1200, "repeated": 0, "corrected": 2})
    '1,200 new, 2 corrected'
    """
    return ", ".join(f"{counts[name]:,} {word}" for name, word in words.items() if counts.get(name))


def offer_withdrawal(context: Context, upload: Upload, *, place: str = "page") -> None:
    """`place` tells apart two offers for one upload, on the page and in the dialog above it."""
    action = Action(context, clearance_to_withdraw(context, upload), on=(upload.id, place))
    draft = ("why", upload.id, place)

    def withdraw() -> None:
        session().results[upload.title] = withdraw_upload(context, upload.number, reason)
        session().memory.forget(*draft)

    loses = "Its labels go."
    if upload.kind != LABELS:
        loses = "Its transactions, corrections, labels and undecided alerts go. Decided alerts stay."
    with action.popover("Withdraw", icon=":material/undo:"), st.container(width=360):
        st.markdown(f"Withdraw **{plain(upload.title)}**? {loses}")
        label = "Reason, for the audit log"
        reason = remembered(st.text_input, label, name=draft, default="", max_chars=MAX_TEXT_LENGTH)
        action.button("Withdraw the upload", withdraw, "Withdrawn.", type="primary")


def show_withdrawal(upload: Upload) -> None:
    """Just after a withdrawal, it also says what went and what stayed."""
    if upload.withdrawn_at:
        done = session().results.get(upload.title)
        effects = _effects(done) if done else "The audit log says what was removed."
        st.warning(
            f"**{plain(upload.title)}, was withdrawn** on {local(upload.withdrawn_at)}. {effects}",
            icon=":material/undo:",
        )


@dialog("Uploads", width="large")
def show_uploads(context: Context) -> None:
    uploads = {upload.number: upload for upload in list_uploads(context)}
    if not uploads:
        st.info("None yet. Scored files, history fills and imports of confirmed frauds are listed here.")
        return
    table = pl.DataFrame(masked_values([_row(upload) for upload in uploads.values()]))
    if not has_several_products(context):
        table = table.drop("Product")
    number = pick_in_dialog(table, name="uploads", height=table_height(len(uploads), 8))
    upload = uploads.get(number or 0) or uploads[max(uploads)]
    with st.container(horizontal=True, vertical_alignment="center"):
        alerts = f". {counted(upload.counts['alerts'], 'alert')} filed" if "alerts" in upload.counts else ""
        effects = counts_words(upload.counts) or counted(upload.rows, "row")
        st.markdown(f"**{plain(upload.title)}**\\: {effects}{alerts}.", width="stretch")
        if not upload.withdrawn_at:
            offer_withdrawal(context, upload, place="dialog")
    show_withdrawal(upload)


def _row(upload: Upload) -> dict[str, object]:
    return {
        "Upload": upload.number,
        "File": upload.name,
        "Product": upload.product,
        "Kind": _KINDS[upload.kind],
        "Rows": upload.rows,
        "When": local(upload.at),
        "By": upload.actor,
        "Status": "Withdrawn" if upload.withdrawn_at else "In use",
    }


def _effects(done: Withdrawn) -> str:
    gone = {"transaction": done.removed, "correction": done.restored, "label": done.labels}
    removed = [counted(count, noun) for noun, count in (gone | {"alert": done.alerts}).items() if count]
    kept = [f"{counted(done.decided, 'decided alert')} with the evidence"] if done.decided else []
    if done.kept:
        kept.append(f"{counted(done.kept, 'transaction')} that another upload or the API sent too")
    told = f"Removed: {', '.join(removed) or 'nothing'}."
    return f"{told} Kept: {', and '.join(kept)}." if kept else told
