"""A suspicious transaction report's stages. TrustGuard records a filing, and never makes one."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Any, Self

import sqlalchemy as sa

from trustguard.desk import policy as policies
from trustguard.desk.cases import Case
from trustguard.desk.casework import CaseSession, change, hold
from trustguard.desk.complaints import reference
from trustguard.desk.policy import Policy
from trustguard.desk.str_draft import StrDraft
from trustguard.desk.tables import cases, strs
from trustguard.errors import InputError

MAX_NARRATIVE_LENGTH = 20_000
RECOMMENDED, APPROVED, DECLINED = "recommended an STR", "approved the STR", "declined the STR"
EDITED = "edited the STR's narrative"
EVENTS = (RECOMMENDED, APPROVED, DECLINED, EDITED)
"""What a case's history says of an STR. A filing is not among them: only compliance officers learn of it."""


class Stage(StrEnum):
    RECOMMENDED = "Recommended"
    APPROVED = "Approved"
    FILED = "Filed"


@dataclass(frozen=True)
class StrRecord:
    case: Case
    grounds: str
    recommended_at: datetime
    approved_at: datetime | None
    narrative: str | None
    """None until an officer edits it."""
    filed_on: date | None
    fmu_reference: str | None
    filed_by: str | None

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls(Case.of({name: row[name] for name in cases.c.keys()}), *(row[c.name] for c in _RECORD))  # noqa: SIM118

    @property
    def stage(self) -> Stage:
        return Stage.FILED if self.filed_on else Stage.APPROVED if self.approved_at else Stage.RECOMMENDED

    def described(self, policy: Policy) -> dict[str, str]:
        lines = {
            "Stage": self.stage,
            "Recommended": f"{policy.shown(self.recommended_at)}, by {self.case.str_recommended_by}",
            "Approved": self.approved_at
            and f"{policy.shown(self.approved_at)}, by {self.case.str_approved_by}",
            "Filed": self.filed_on and f"{policy.shown(self.filed_on)}, as recorded by {self.filed_by}",
            "FMU reference": self.fmu_reference,
        }
        return {label: str(text) for label, text in lines.items() if text}


_RECORD = strs.c[
    "grounds", "recommended_at", "approved_at", "narrative", "filed_on", "fmu_reference", "filed_by"
]
# A declined one keeps its row, so that an edited narrative is there if it is recommended again.
_STANDING = sa.select(cases, *_RECORD).join_from(strs, cases).where(cases.c.str_recommended_by.is_not(None))


def register(connection: sa.Connection) -> list[StrRecord]:
    """The oldest first."""
    rows = connection.execute(_STANDING.order_by(strs.c.recommended_at, cases.c.number))
    return [StrRecord.of(row) for row in rows.mappings()]


def get(connection: sa.Connection, number: int) -> StrRecord:
    row = connection.execute(_STANDING.where(cases.c.number == number)).mappings().first()
    if row is None:
        raise InputError(f"No STR is recommended on case {number}. Recommend one on its Case page.")
    return StrRecord.of(row)


def approved_draft(connection: sa.Connection, number: int) -> StrDraft | None:
    kept = connection.scalar(sa.select(strs.c.approved_draft).where(strs.c.case_number == number))
    return StrDraft(**kept) if kept else None


def recommend(session: CaseSession, case: Case, grounds: str) -> Case:
    if case.str_recommended_by:
        raise InputError(f"{case.str_recommended_by} has already recommended an STR on {case.title}.")
    changed = change(session, case, RECOMMENDED, grounds, str_recommended_by=session.actor)
    values = {"grounds": grounds, "recommended_at": session.at}
    if not _update(session, case, **values):
        session.connection.execute(strs.insert(), {"case_number": case.number, **values})
    return changed


def approve(session: CaseSession, case: Case, reason: str, draft: StrDraft, *, alone: bool) -> Case:
    """The draft is kept as it is now. Someone who works `alone` has nobody to ask."""
    _while_waiting(case)
    if session.actor == case.str_recommended_by and not alone:
        raise InputError("You recommended this STR, so a second person must approve it. Ask a colleague.")
    changed = change(session, case, APPROVED, reason, str_approved_by=session.actor)
    _update(session, case, approved_at=session.at, approved_draft=draft)
    return changed


def decline(session: CaseSession, case: Case, reason: str) -> Case:
    _while_waiting(case)
    return change(session, case, DECLINED, reason, str_recommended_by=None)


def edit(session: CaseSession, case: Case, narrative: str | None) -> Case:
    """An approval does not outlast an edit. With None, the narrative follows the case's facts again."""
    lapse = f"The approval by {case.str_approved_by} no longer stands." if case.str_approved_by else ""
    changed = change(session, case, EDITED, lapse, str_approved_by=None)
    if get(session.connection, case.number).filed_on:
        raise InputError(f"The STR on {case.title} has been filed, so its text stays as it is.")
    _update(session, case, narrative=narrative, approved_at=None, approved_draft=None)
    return changed


def note_filing(session: CaseSession, seen: StrRecord, on: date, number: str, draft: StrDraft) -> None:
    """Records, or corrects, the day of the filing and the FMU's reference."""
    hold(session, seen.case.number)
    held, policy = get(session.connection, seen.case.number), policies.current(session.connection)
    if not held.approved_at:
        raise InputError(f"The STR on {held.case.title} is not approved. Have it approved first.")
    if (held.approved_at, held.filed_on, held.fmu_reference) != (
        seen.approved_at,
        seen.filed_on,
        seen.fmu_reference,
    ):
        raise InputError("This STR changed while you had it open. Look at it again, then repeat your step.")
    if not (number := reference(number, "FMU's reference")):
        raise InputError("The FMU's reference is missing. Copy it from the FMU's acknowledgement.")
    approved_on = policy.day_of(held.approved_at)
    if not approved_on <= on <= policy.day_of(session.at):
        raise InputError(f"The date of filing, {on}, must be between the approval, {approved_on}, and today.")
    _update(
        session, held.case, filed_on=on, fmu_reference=number, filed_by=session.actor, approved_draft=draft
    )


def _while_waiting(case: Case) -> None:
    if not case.awaits_approval:
        raise InputError(f"No recommendation on {case.title} is waiting for approval.")


def _update(session: CaseSession, case: Case, **values: Any) -> int:
    return session.connection.execute(strs.update().where(strs.c.case_number == case.number), values).rowcount
