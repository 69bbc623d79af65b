"""The desk: cases, alerts, decisions, rules and its policy; and the labels that the ledger is given later."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "cases",
        _number(),
        *_required(sa.Integer, "version", "alerts", "rule_alerts"),
        *_required(sa.Text, "source", "state", "headline"),
        *_required(sa.Double, "amount", "expected_loss", "probability"),
        *_required(sa.DateTime, "opened_at"),
        *_required(sa.JSON, "facts"),
        *_optional(sa.Text, "account", "gathers", "assignee", "currency", "outcome"),
        *_optional(sa.Text, "str_recommended_by", "str_approved_by"),
        *_optional(sa.DateTime, "closed_at"),
        *_optional(sa.Date, "notice_on", "due_on"),
    )
    op.create_index("ix_cases_gathers", "cases", ["gathers", "source"], unique=True)
    filters = ["account", "probability", "rule_alerts"]
    op.create_index("ix_cases_queue", "cases", ["state", "expected_loss", "number", *filters])
    op.create_index("ix_cases_assignee", "cases", ["assignee", "state", "expected_loss", "number"])
    op.create_index("ix_cases_age", "cases", ["state", "opened_at"])
    op.create_index("ix_cases_str", "cases", ["str_recommended_by", "str_approved_by"])
    op.create_table(
        "alerts",
        _number(),
        sa.Column("case_number", sa.Integer, sa.ForeignKey("cases.number")),
        *_required(sa.String(32), "fingerprint", "model"),
        *_required(sa.Integer, "copy"),
        *_required(sa.Text, "source", "model_version"),
        *_required(sa.Double, "probability"),
        *_required(sa.Boolean, "by_model"),
        *_required(sa.DateTime, "filed_at"),
        *_optional(sa.Text, "transaction_id", "account", "counterparty", "currency"),
        *_optional(sa.Text, "raised_by", "quietened_by", "outcome"),
        *_optional(sa.Double, "time", "amount"),
    )
    op.create_index("ix_alerts_fingerprint", "alerts", ["fingerprint", "copy"], unique=True)
    op.create_table(
        "alert_evidence",
        sa.Column("alert_number", sa.Integer, sa.ForeignKey("alerts.number"), primary_key=True),
        *_required(sa.JSON, "inputs", "features"),
        *_optional(sa.Integer, "history_rows"),
    )
    op.create_table(
        "decisions",
        _number(),
        sa.Column("alert_number", sa.Integer, sa.ForeignKey("alerts.number"), nullable=False),
        *_required(sa.Text, "outcome", "actor"),
        *_required(sa.DateTime, "at"),
        *_required(sa.JSON, "explanation", "report"),
    )
    op.create_table(
        "case_events",
        _number(),
        sa.Column("case_number", sa.Integer, sa.ForeignKey("cases.number"), nullable=False),
        *_required(sa.DateTime, "at"),
        *_required(sa.Text, "actor", "action", "text"),
    )
    op.create_table(
        "rules",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        *_required(sa.Boolean, "latest"),
        *_required(sa.JSON, "definition"),
    )
    op.create_table(
        "desk_policy",
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        *_required(sa.JSON, "definition"),
    )
    op.create_table(
        "ledger_labels",
        _number(),
        *_required(sa.Text, "source", "clock", "origin"),
        *_required(sa.Integer, "copy"),
        *_required(sa.Double, "time", "dated"),
        *_optional(sa.Text, "id", "account", "counterparty"),
        *_optional(sa.Double, "amount"),
        *_optional(sa.Integer, "label", "alert_number"),
    )
    for table, columns in {
        "cases": ["due_on"],
        "alerts": ["case_number", "filed_at", "outcome"],
        "decisions": ["alert_number"],
        "case_events": ["case_number"],
        "ledger_labels": ["account", "counterparty", "alert_number"],
    }.items():
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column])


def _number() -> sa.Column:
    return sa.Column("number", sa.Integer, primary_key=True)


def _required(kind: sa.types.TypeEngine | type[sa.types.TypeEngine], *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: type[sa.types.TypeEngine], *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind) for name in names]
