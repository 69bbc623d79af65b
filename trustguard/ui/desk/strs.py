"""STRs on the Case page, and the compliance officer's page: the register and each draft."""

from functools import partial

import polars as pl
import streamlit as st

from trustguard.data.display import money
from trustguard.data.masking import masked, masked_values
from trustguard.desk.cases import Case
from trustguard.desk.complaints import MAX_REFERENCE_LENGTH
from trustguard.desk.policy import Policy
from trustguard.desk.str_draft import ACCOUNT_COLUMNS, MARKING, NOT_A_FILING, TRANSACTION_COLUMNS, Rows
from trustguard.desk.strs import MAX_NARRATIVE_LENGTH, Stage, StrRecord
from trustguard.errors import InputError
from trustguard.services.context import Context
from trustguard.services.desk import strs
from trustguard.services.desk.cases import works_alone
from trustguard.services.desk.queue import desk_policy
from trustguard.services.desk.strs import OpenedStr
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import choose_subject, go, show_subject, subject_number
from trustguard.ui.components.fields import ANY_DATE
from trustguard.ui.components.rows import button_column
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain, title_bar
from trustguard.ui.desk.case_steps import Step, action_on, behind
from trustguard.ui.desk.common import NO_ACCOUNT, go_to_case, mark_demo, table_height
from trustguard.ui.regulations.report import STYLE, show_rows

REGISTER = "Register"
_NOTHING = {
    Stage.RECOMMENDED: "No STR is waiting for approval. An analyst recommends one on its Case page.",
    Stage.APPROVED: "No approved STR is waiting to be filed.",
    Stage.FILED: "No filing has been recorded yet.",
    None: "No STR has been recommended yet. An analyst recommends one on its Case page.",
}
_COLOURS = {Stage.RECOMMENDED: "orange", Stage.APPROVED: "blue", Stage.FILED: "green"}


def str_badge(context: Context, case: Case) -> str:
    return _badge(strs.recommendation(context, case).stage)


def offer_str(context: Context, case: Case) -> None:
    """For the Case page's title bar. An officer reviews an STR beside its draft."""
    if not case.str_recommended_by:
        with behind(context, "Recommend an STR", "flag", [case]) as step:
            grounds = step.ask_text("Grounds for suspicion")
            second = "" if works_alone(context) else "A second person must approve it. "
            st.caption(f"{second}TrustGuard files nothing. Never tell the customer.")
            step.button("Recommend", lambda: strs.recommend_str(context, case, grounds), "Recommended.")
    elif strs.is_officer(context):
        Action(context, on=case.number).button(
            "STR draft", lambda: go("strs", report=case.number), icon=":material/flag:"
        )
    elif case.awaits_approval and strs.may_review(context, record := strs.recommendation(context, case)):
        _offer_review(context, record)


def chosen_str(context: Context) -> int | None:
    """The case whose draft the address asks for, if its STR still stands."""
    standing = {each.case.number for each in strs.str_register(context)}
    number = asked if (asked := subject_number("report")) in standing else None
    show_subject("report", number or "all")  # Back stops only where a subject has changed its value.
    if number is None:
        session().results.pop("opened STR", None)
    return number


def show_register(context: Context) -> None:
    records, policy = strs.str_register(context), desk_policy(context)
    with title_bar("STRs"):
        mark_demo(context)
    counts = {stage.value: sum(each.stage is stage for each in records) for stage in Stage}
    titles = {name: f"{name} :gray[{count:,}]" if count else name for name, count in counts.items()}
    with st.container(horizontal=True, vertical_alignment="center"):
        view = choose_subject(
            "stage",
            "Stage",
            titles | {REGISTER: REGISTER},
            widget=st.segmented_control,
            default=next((name for name, count in counts.items() if count), Stage.RECOMMENDED.value),
            required=True,
            label_visibility="collapsed",
        )
        stage = None if view == REGISTER else Stage(view)
        Action(context, on=view).download(
            "Export", "str-register.csv", partial(strs.export_register, context, "csv", stage)
        )
    shown = [each for each in records if stage in (None, each.stage)]
    if not shown:
        st.info(_NOTHING[stage])
        return
    if stage in (None, Stage.FILED):
        shown.reverse()
    table = pl.DataFrame([_register_row(each, policy) for each in shown])
    opening = button_column("str_opened", lambda row: go(report=shown[row].case.number), pinned=True)
    st.dataframe(
        table.select(name for name in table.columns if any(table[name]) and not (stage and name == "Stage")),
        hide_index=True,
        height=table_height(len(shown), 14),
        column_config={"Case": opening, "Amount": st.column_config.TextColumn(alignment="right")},
    )
    st.caption(f"{MARKING} Opening a draft is recorded in the audit log.")


def show_draft(context: Context, number: int) -> None:
    opened, policy = _opened(context, number), desk_policy(context)
    record, draft, case = opened.record, opened.draft, opened.record.case
    with title_bar(f"STR on case {number}"):
        st.markdown(_badge(record.stage), width="content")
        mark_demo(context)
        steps = st.container(horizontal=True, horizontal_alignment="right", gap="xsmall")
    st.caption(f"{MARKING} {NOT_A_FILING}")
    if opened.outdated:
        remedy = "" if record.filed_on else " Edit the narrative, or write it afresh, to take that in."
        st.warning(f"The case's transactions have changed since this draft was approved.{remedy}")
    st.html(STYLE)
    left, right = st.columns([7, 5], gap="large")
    with left.container(gap="xsmall"):
        unsaved = _show_narrative(context, opened)
    with right.container(gap="xsmall"):
        _show_pairs("Account holder", draft.subject)
        stages = list(record.described(policy).items())[1:]
        st.caption("  \n".join(f"**{label}** {plain(text)}" for label, text in stages))
    _show_pairs("Indicators", draft.indicators)
    _show_rows("Accounts", draft.accounts, ACCOUNT_COLUMNS)
    _show_rows("Transactions", draft.transactions, TRANSACTION_COLUMNS)
    with steps:
        saved_first = {"disabled": True, "help": "Save the narrative first."} if unsaved else {}
        if record.stage is Stage.RECOMMENDED:
            _offer_review(context, record, type="primary", **saved_first)
        else:
            _offer_filing(context, record, policy, **saved_first)

        def content() -> bytes:
            if unsaved:
                raise InputError("The narrative has changes that are not saved. Save them first.")
            return strs.export_str(context, number)

        action = Action(context, on=number)
        action.download("PDF", f"str-draft-case-{number}.pdf", content)
        action.button("Case", partial(go_to_case, case.number), icon=":material/work:")
        action.button("All STRs", partial(go, report=None, stage=record.stage.value), icon=":material/list:")


def _opened(context: Context, number: int) -> OpenedStr:
    """Read, and so audited, once for each visit and each change, not for each click."""
    record = next((each for each in strs.str_register(context) if each.case.number == number), None)
    held = session().results.get("opened STR")
    if not (held and held.record == record):
        held = session().results["opened STR"] = strs.open_str(context, number)
    return held


def _show_narrative(context: Context, opened: OpenedStr) -> bool:
    """Returns whether the box holds changes that are not saved."""
    record, stored = opened.record, opened.draft.narrative
    st.markdown("**Narrative**")
    if record.filed_on:
        st.container(border=True).text(stored)
        return False
    step = Step(action_on(context, [record.case]), ("narrative", record.case.number))
    text = step.ask(
        st.text_area,
        "Narrative",
        default=stored,
        height="content",
        max_chars=MAX_NARRATIVE_LENGTH,
        label_visibility="collapsed",
    )

    def save() -> None:
        if text == stored:
            raise InputError("The narrative has not changed, so nothing was saved.")
        strs.edit_narrative(context, record.case, text)

    lapse = " The approval then no longer stands." if record.approved_at else ""
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        step.button("Save the narrative", save, "Saved.", primary=text != stored)
        with step.action.popover("Write afresh"), st.container(width=360):
            st.markdown(f"Replace the narrative with one from the case's facts as they are now?{lapse}")
            step.button("Replace it", partial(strs.edit_narrative, context, record.case, None), "Replaced.")
        origin = "Edited by an officer" if record.narrative else "Written from the case's facts"
        st.caption(f"{origin}.{' A change needs a new approval.' if record.approved_at else ''}")
    if text != stored:
        with st.expander("Not saved yet. Compare with the saved narrative"):
            st.text(stored)
            step.button("Discard my changes", lambda: None, "Discarded.", primary=False)
    return text != stored


def _offer_review(context: Context, record: StrRecord, **look: object) -> None:
    with behind(context, "Review the STR", "flag", [record.case], **look) as step:
        own = record.case.str_recommended_by == context.actor.name and not works_alone(context)
        second = " That is you, so someone else must approve it." if own else ""
        st.caption(f"Recommended by {plain(record.case.str_recommended_by)}.{second} The grounds:")
        st.container(border=True, height=160 if len(record.grounds) > 400 else "content").text(
            masked_values(record.grounds)
        )
        review = partial(strs.review_str, context, record.case, step.ask_text("Your view"))

        def decline() -> None:
            review(approve=False)
            go(report=None)

        with st.container(horizontal=True):
            if not own:
                step.button("Approve", partial(review, approve=True), "Approved.")
            step.button("Decline", decline, "Declined.", primary=False)


def _offer_filing(context: Context, record: StrRecord, policy: Policy, **look: object) -> None:
    label, kind = ("Correct the filing", "secondary") if record.filed_on else ("Record the filing", "primary")
    with behind(context, label, "outbox", [record.case], type=kind, **look) as step:
        st.caption("Once you have filed it with the FMU yourself. Its text is then fixed.")
        number = step.ask(
            st.text_input, "FMU reference", default=record.fmu_reference or "", max_chars=MAX_REFERENCE_LENGTH
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            on = step.ask(
                st.date_input, "Filed on", default=record.filed_on or policy.now().date(), **ANY_DATE
            )
            step.button(
                "Record", partial(strs.record_filing, context, record, on, number), "Filing recorded."
            )


def _register_row(record: StrRecord, policy: Policy) -> dict[str, str]:
    case = record.case
    return {
        "Case": f"Open {case.number}",
        "Stage": record.stage.value,
        "Account": masked(case.account or NO_ACCOUNT),
        "Amount": money(case.amount, case.currency) if case.amount else "",
        "Recommended": f"{policy.shown(policy.day_of(record.recommended_at))} · {case.str_recommended_by}",
        "Approved": f"{policy.shown(policy.day_of(record.approved_at))} · {case.str_approved_by}"
        if record.approved_at
        else "",
        "Filed": policy.shown(record.filed_on) if record.filed_on else "",
        "FMU reference": record.fmu_reference or "",
        "Grounds": masked_values(record.grounds),
    }


def _show_pairs(title: str, rows: Rows) -> None:
    st.markdown(f"**{title}**")
    show_rows(rows or [["The data has none."]])


def _show_rows(title: str, rows: Rows, columns: tuple[str, ...]) -> None:
    st.markdown(f"**{title}**")
    if rows:
        table = pl.DataFrame(rows, list(columns), orient="row")
        table = table.select(name for name in columns if any(table[name]))
        st.dataframe(table, hide_index=True, height=table_height(len(rows), 10))
    else:
        st.caption("The data has none.")


def _badge(stage: Stage) -> str:
    return f":{_COLOURS[stage]}-badge[:material/flag: STR {stage.lower()}]"
