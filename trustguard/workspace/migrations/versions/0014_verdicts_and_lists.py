"""Block, allow and watch lists, and each alert's and case's verdict and place in the queue."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "list_entries",
        sa.Column("number", sa.Integer, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("list_name", "kind", "key", "value", "written", "reason", "added_by")
        ),
        sa.Column("until", sa.Date),
        sa.Column("case_number", sa.Integer),
        sa.Column("added_at", sa.DateTime, nullable=False),
        sa.Column("removed", sa.Boolean, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
    )
    op.create_index("ix_list_entries_key", "list_entries", ["key", "kind", "list_name"], unique=True)
    op.create_index("ix_list_entries_revision", "list_entries", ["revision"])
    for table in ("alerts", "cases"):
        op.add_column(table, sa.Column("action", sa.Text, nullable=False, server_default="review"))
        op.add_column(table, sa.Column("urgency", sa.Integer, nullable=False, server_default="0"))
        op.add_column(table, sa.Column("pattern", sa.Text))
    op.add_column("alerts", sa.Column("moved", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("alerts", sa.Column("released_at", sa.DateTime))
    for name in ("stake", "largest_stake"):
        op.add_column("cases", sa.Column(name, sa.Double, nullable=False, server_default="0"))
    _mark_holds()
    stakes = """
        SELECT {}(CASE WHEN raised_by IS NULL THEN probability ELSE 1 END * ABS(COALESCE(amount, 1)))
        FROM alerts WHERE case_number = cases.number AND withdrawn_at IS NULL"""
    op.execute(
        f"UPDATE cases SET stake = COALESCE(({stakes.format('SUM')}), 0), "
        f"largest_stake = COALESCE(({stakes.format('MAX')}), 0)"
    )
    op.drop_index("ix_cases_queue", "cases")
    op.drop_index("ix_cases_assignee", "cases")
    order, filters = (
        ["state", "urgency", "stake", "number"],
        ["account", "probability", "rule_alerts", "action"],
    )
    op.create_index("ix_cases_queue", "cases", [*order, *filters])
    op.create_index("ix_cases_assignee", "cases", ["assignee", *order])


def _mark_holds() -> None:
    """Payments that the API has told its caller to hold can be released like new ones."""
    answers = sa.table("api_answers", sa.column("key"), sa.column("answer", sa.JSON))
    alerts = sa.table("alerts", sa.column("key"), sa.column("action"))
    held = sa.select(answers.c.key).where(answers.c.answer["action"].as_string() == "hold")
    op.execute(alerts.update().where(alerts.c.key.in_(held)).values(action="hold"))
    op.execute(
        "UPDATE alerts SET released_at = (SELECT MAX(at) FROM decisions WHERE alert_number = alerts.number) "
        "WHERE action = 'hold' AND outcome = 'legitimate'"
    )
    op.execute(
        "UPDATE cases SET action = 'hold' WHERE number IN (SELECT case_number FROM alerts "
        "WHERE action = 'hold' AND released_at IS NULL AND withdrawn_at IS NULL)"
    )
