"""The Case page's Papers tab: attachments, and the case file for an auditor."""

from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trustguard.data.masking import masked_text
from trustguard.desk.attachments import MAX_MEGABYTES, MAX_PER_CASE, TYPES, Attachment
from trustguard.desk.cases import Case
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.attachments import attach, attachments_of, read_attachment, remove_attachment
from trustguard.services.desk.case_file import export_case
from trustguard.services.desk.strs import is_officer
from trustguard.ui.components.actions import Action
from trustguard.ui.components.fields import remembered
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.case_steps import Step
from trustguard.ui.desk.common import counted, local


def show_papers(context: Context, case: Case) -> None:
    left, right = st.columns([8, 4], gap="large")
    with left.container(gap="xsmall"):
        st.markdown("**Attachments**")
        _offer_attaching(context, case)
        for attachment in attachments_of(context, case.number):
            _show_attachment(context, attachment)
    with right.container(gap="xsmall"):
        st.markdown("**Case file**")
        st.caption(
            "One PDF for an auditor: every transaction with its reasons, the complaint, decisions, notes, "
            "attachments' hashes and citations. Card numbers and CNICs are masked."
        )
        with_str = is_officer(context) and remembered(
            st.checkbox,
            "Include the STR's stages and grounds",
            name=("case file", case.number),
            default=False,
            help="Only for someone who may be told. Disclosing a report is an offence (AML Act, section 34).",
        )
        Action(context, on=case.number).download(
            "Case file",
            f"case-{case.number}.pdf",
            partial(export_case, context, case.number, with_str=with_str),
        )


def _offer_attaching(context: Context, case: Case) -> None:
    results, slot = session().results, f"attached to {case.number}"

    def take(files: list[UploadedFile]) -> None:
        results[slot] = len(files) - len(attach(context, case.number, [(file.name, file) for file in files]))

    Action(context, on=case.number).upload(
        "Attach files",
        TYPES,
        take,
        accept_multiple_files=True,
        max_upload_size=MAX_MEGABYTES,
        label_visibility="collapsed",
    )
    if repeated := results.get(slot):
        st.info(f"Already attached, so not added again: {counted(repeated, 'file')}.")
    st.caption(f"Up to {MAX_PER_CASE} files of {MAX_MEGABYTES} MB each. Their contents are not masked.")


def _show_attachment(context: Context, attachment: Attachment) -> None:
    with st.container(horizontal=True, vertical_alignment="center", border=True, gap="xsmall"):
        st.markdown(
            f"{plain(attachment.name)}  \n:gray[:small[{attachment.shown_size} · "
            f"{plain(attachment.added_by)} · {local(attachment.added_at)}]]  \n"
            f":gray[:small[SHA-256 {attachment.sha256[:12]}…]]",
            help=f"SHA-256 `{attachment.sha256}`",
            width="stretch",
        )
        Action(context, on=attachment.id).download(
            "Download", masked_text(attachment.name), partial(read_attachment, context, attachment)
        )
        needs = Clearance.ANALYST if attachment.added_by == context.actor.name else Clearance.ADMIN
        step = Step(Action(context, needs, on=attachment.id), ("remove", attachment.id))
        with step.action.popover("Remove"), st.container(width=360):
            reason = step.ask_text("Why it is removed")
            st.caption("The file is deleted. Its name and hash stay in the case file.")
            step.button(
                "Remove the file", partial(remove_attachment, context, attachment, reason), "Removed."
            )
