"""A case's complaint and the minute at which it is due, its attachments, and its STR."""

from datetime import UTC, datetime, time

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

cases = sa.table(
    "cases",
    *map(sa.column, ("number", "notice_on", "str_recommended_by", "str_approved_by")),
    *(sa.column(name, sa.DateTime) for name in ("opened_at", "due_at")),
    *(sa.column(name, sa.JSON) for name in ("facts", "complaint")),
    sa.column("due_on", sa.Date),
)
events = sa.table(
    "case_events", *map(sa.column, ("number", "case_number", "action", "text")), sa.column("at", sa.DateTime)
)


def upgrade() -> None:
    op.add_column("cases", sa.Column("complaint", sa.JSON))
    op.add_column("cases", sa.Column("due_at", sa.DateTime))
    filled = sa.text("due_at IS NOT NULL")
    op.create_index("ix_cases_due_at", "cases", ["due_at"], sqlite_where=filled, postgresql_where=filled)
    op.create_table(
        "attachments",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("case_number", sa.Integer, sa.ForeignKey("cases.number"), nullable=False, index=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.Column("added_by", sa.Text, nullable=False),
        sa.Column("added_at", sa.DateTime, nullable=False),
        sa.Column("removed_by", sa.Text),
        sa.Column("removed_at", sa.DateTime),
    )
    strs = op.create_table(
        "strs",
        sa.Column(
            "case_number", sa.Integer, sa.ForeignKey("cases.number"), primary_key=True, autoincrement=False
        ),
        sa.Column("grounds", sa.Text, nullable=False),
        sa.Column("recommended_at", sa.DateTime, nullable=False),
        sa.Column("approved_at", sa.DateTime),
        sa.Column("narrative", sa.Text),
        sa.Column("approved_draft", sa.JSON),
        sa.Column("filed_on", sa.Date),
        sa.Column("fmu_reference", sa.Text),
        sa.Column("filed_by", sa.Text),
    )
    connection = op.get_bind()

    def latest(case: sa.Row, action: str) -> sa.Row | None:
        own = events.select().where(events.c.case_number == case.number, events.c.action == action)
        return connection.execute(own.order_by(events.c.number.desc()).limit(1)).first()

    for case in connection.execute(cases.select().where(cases.c.notice_on.is_not(None))).all():
        changed = cases.update().where(cases.c.number == case.number)
        answer = latest(case, "answered the customer")
        if case.due_on:
            end = datetime.combine(case.due_on, time(23, 59, 59)).astimezone(UTC)
            connection.execute(changed.values(due_at=end.replace(tzinfo=None)))
        elif answer or "cheque" not in case.facts:
            at = answer.at if answer else case.opened_at
            connection.execute(changed.values(complaint={"answered_at": at.replace(tzinfo=UTC).isoformat()}))
    for case in connection.execute(cases.select().where(cases.c.str_recommended_by.is_not(None))).all():
        recommendation, approval = latest(case, "recommended an STR"), latest(case, "approved the STR")
        at = recommendation.at if recommendation else case.opened_at
        row = {
            "case_number": case.number,
            "grounds": recommendation.text if recommendation else "",
            "recommended_at": at,
            "approved_at": (approval.at if approval else at) if case.str_approved_by else None,
        }
        connection.execute(strs.insert(), row)
