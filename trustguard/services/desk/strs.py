"""Recommending and approving an STR, and what only compliance officers see: its draft and the register."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from trustguard.data.masking import masked, masked_values
from trustguard.data.writing import table_bytes
from trustguard.desk import strs
from trustguard.desk.case_transactions import transactions_in
from trustguard.desk.cases import Alert, Case
from trustguard.desk.casework import written
from trustguard.desk.str_draft import MARKING, NOT_A_FILING, StrDraft, draft_of
from trustguard.desk.strs import MAX_NARRATIVE_LENGTH, Stage, StrRecord
from trustguard.reports.formats import document_bytes
from trustguard.reports.outline import SIMULATED, Document, Paragraph, Table
from trustguard.services.context import Clearance, Context, NotAllowed
from trustguard.services.desk.cases import case_session, report_on, take_step, works_alone
from trustguard.services.desk.details import details_of
from trustguard.services.desk.queue import desk_policy
from trustguard.workspace.database import now

MAX_LOOKED_UP = 10
"""Indicators and details come from so many of a case's largest transactions and counterparties."""
FOR_OFFICERS = (
    "Only compliance officers and admins may do this. An admin names officers in the desk's settings."
)


@dataclass(frozen=True)
class OpenedStr:
    record: StrRecord
    draft: StrDraft
    outdated: bool
    """The case's transactions, or the decisions on them, have changed since the draft was approved."""


def is_officer(context: Context) -> bool:
    if context.actor.name.lower() in desk_policy(context).officers:
        return True
    try:
        context.require(Clearance.ADMIN)
    except NotAllowed:
        return False
    return True


def require_officer(context: Context) -> None:
    if not is_officer(context):
        raise NotAllowed(FOR_OFFICERS)


def recommendation(context: Context, case: Case) -> StrRecord:
    """Anyone but an officer gets it without its filing, and with an edited narrative left blank."""
    officer = is_officer(context)
    with context.workspace.reading() as connection:
        record = strs.get(connection, case.number)
    hidden = replace(
        record, narrative=record.narrative and "", filed_on=None, fmu_reference=None, filed_by=None
    )
    return record if officer else hidden


def may_review(context: Context, record: StrRecord) -> bool:
    """Any analyst may, until officers are named or there is an edited narrative that they cannot read."""
    return is_officer(context) or not (desk_policy(context).officers or record.narrative is not None)


def recommend_str(context: Context, case: Case, grounds: str) -> Case:
    why = written(grounds, "reason")
    return take_step(
        context, case, "STR recommended", lambda session, _: strs.recommend(session, case, why), reason=why
    )


def review_str(context: Context, case: Case, reason: str, *, approve: bool) -> Case:
    record, why = recommendation(context, case), written(reason, "reason")
    if not may_review(context, record):
        raise NotAllowed(FOR_OFFICERS)
    if not approve:
        return take_step(
            context, case, "STR declined", lambda session, _: strs.decline(session, case, why), reason=why
        )
    draft, alone = _current_draft(context, record), works_alone(context)
    return take_step(
        context,
        case,
        "STR approved",
        lambda session, _: strs.approve(session, case, why, draft, alone=alone),
        reason=why,
        sha256=_digest(draft.narrative),
    )


def open_str(context: Context, number: int) -> OpenedStr:
    """The draft, unmasked. Each call is an entry in the audit log."""
    require_officer(context)
    opened = _opened(context, number)
    with context.changing(Clearance.ANALYST, "STR draft viewed", opened.record.case.title):
        return opened


def edit_narrative(context: Context, case: Case, text: str | None) -> Case:
    """With None, it is written from the case's facts again."""
    require_officer(context)
    narrative = text if text is None else written(text, "narrative", MAX_NARRATIVE_LENGTH)
    return take_step(
        context,
        case,
        "STR narrative edited",
        lambda session, _: strs.edit(session, case, narrative),
        sha256=narrative and _digest(narrative),
        approval_lapsed=case.str_approved_by,
    )


def record_filing(context: Context, seen: StrRecord, on: date, fmu_reference: str) -> None:
    require_officer(context)
    draft = _opened(context, seen.case.number).draft
    with case_session(context) as session:
        strs.note_filing(session, seen, on, fmu_reference, draft)
        action = "STR filing corrected" if seen.filed_on else "STR filing recorded"
        before = {"before": [seen.filed_on, seen.fmu_reference]} if seen.filed_on else {}
        context.record(session.connection, action, seen.case.title, on=on, reference=fmu_reference, **before)


def export_str(context: Context, number: int, suffix: str = ".pdf") -> bytes:
    require_officer(context)
    opened = _opened(context, number)
    case, stages = opened.record.case, opened.record.described(desk_policy(context))
    notice = f"{NOT_A_FILING} {SIMULATED}" if context.workspace.demo else NOT_A_FILING
    blocks = [Paragraph(notice, small=True), Table(list(stages.items())), *opened.draft.blocks()]
    content = document_bytes(Document(f"STR draft: {case.title}", blocks, now(), MARKING), suffix)
    with context.changing(Clearance.ANALYST, "STR draft downloaded", case.title):
        return content


def str_register(context: Context) -> list[StrRecord]:
    require_officer(context)
    with context.workspace.reading() as connection:
        return strs.register(connection)


def export_register(context: Context, suffix: str, stage: Stage | None = None) -> bytes:
    """Card numbers and CNICs are masked in it."""
    records, policy = str_register(context), desk_policy(context)
    rows = [
        (
            each.case.number,
            each.stage.value.lower(),
            each.case.product,
            each.case.account and masked(each.case.account),
            each.case.amount,
            each.case.currency,
            each.case.str_recommended_by,
            policy.day_of(each.recommended_at),
            each.case.str_approved_by,
            each.approved_at and policy.day_of(each.approved_at),
            each.filed_on,
            each.fmu_reference,
            each.filed_by,
            masked_values(each.grounds),
        )
        for each in records
        if stage in (None, each.stage)
    ]
    content = table_bytes(pl.DataFrame(rows, _REGISTER_COLUMNS, orient="row"), suffix)
    with context.changing(Clearance.ANALYST, "STR register exported", stage or "All", reports=len(rows)):
        return content


_REGISTER_COLUMNS = {
    "case": pl.Int64,
    **dict.fromkeys(("stage", "product", "account"), pl.String),
    "amount": pl.Float64,
    **dict.fromkeys(("currency", "recommended_by"), pl.String),
    "recommended_on": pl.Date,
    "approved_by": pl.String,
    **dict.fromkeys(("approved_on", "filed_on"), pl.Date),
    **dict.fromkeys(("fmu_reference", "filing_recorded_by", "grounds"), pl.String),
}


def _opened(context: Context, number: int) -> OpenedStr:
    with context.workspace.reading() as connection:
        record, kept = strs.get(connection, number), strs.approved_draft(connection, number)
    draft = _current_draft(context, record)
    return OpenedStr(record, kept or draft, outdated=bool(kept and kept.transactions != draft.transactions))


def _current_draft(context: Context, record: StrRecord) -> StrDraft:
    case = record.case
    standing = [
        each for each in transactions_in(context.workspace, case.number) if not each.alert.withdrawn_at
    ]
    largest = sorted(standing, key=lambda each: -each.size)
    parties: dict[str | None, Alert] = {}
    for each in largest:
        parties.setdefault(each.alert.counterparty, each.alert)
    details = {party: details_of(context, alert) for party, alert in list(parties.items())[:MAX_LOOKED_UP]}
    reports = [(each, report_on(context, case, each.alert)) for each in largest[:MAX_LOOKED_UP]]
    draft = draft_of(case, record.grounds, standing, details, reports, desk_policy(context))
    return replace(draft, narrative=record.narrative) if record.narrative else draft


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
