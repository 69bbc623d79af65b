"""The desk's tables. Those that lists read stay narrow; what is bulky has a table of its own."""

import sqlalchemy as sa

from trustguard.workspace.database import Moment, metadata

_DUE = sa.text("due_at IS NOT NULL")

cases = sa.Table(
    "cases",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("product", sa.Text, nullable=False),
    sa.Column("account", sa.Text),
    # The account's key, for as long as its new alerts join this case. Nulls never clash.
    sa.Column("gathers", sa.Text),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("assignee", sa.Text),
    sa.Column("alerts", sa.Integer, nullable=False),
    sa.Column("rule_alerts", sa.Integer, nullable=False),
    sa.Column("amount", sa.Double, nullable=False),
    sa.Column("currency", sa.Text),
    sa.Column("expected_loss", sa.Double, nullable=False),
    sa.Column("probability", sa.Double, nullable=False),
    sa.Column("headline", sa.Text, nullable=False),
    sa.Column("opened_at", Moment, nullable=False),
    sa.Column("closed_at", Moment),
    sa.Column("outcome", sa.Text),
    sa.Column("notice_on", sa.Date),
    sa.Column("due_on", sa.Date),
    sa.Column("facts", sa.JSON, nullable=False),
    sa.Column("str_recommended_by", sa.Text),
    sa.Column("str_approved_by", sa.Text),
    sa.Column("error_found", sa.Boolean),
    sa.Column("determined_on", sa.Date),
    sa.Column("complaint", sa.JSON),
    sa.Column("due_at", Moment),
    sa.Index("ix_cases_gathers", "gathers", "product", unique=True),
    # The filters' columns ride along, so that a search reads the index alone.
    sa.Index("ix_cases_queue", "state", "expected_loss", "number", "account", "probability", "rule_alerts"),
    sa.Index("ix_cases_assignee", "assignee", "state", "expected_loss", "number"),
    sa.Index("ix_cases_age", "state", "opened_at"),
    sa.Index("ix_cases_due_on", "due_on"),
    sa.Index("ix_cases_due_at", "due_at", sqlite_where=_DUE, postgresql_where=_DUE),
    sa.Index("ix_cases_str", "str_recommended_by", "str_approved_by"),
)
alerts = sa.Table(
    "alerts",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("key", sa.BigInteger, nullable=False),
    sa.Column("upload", sa.BigInteger, nullable=False),
    sa.Column("case_number", sa.Integer, sa.ForeignKey("cases.number")),
    sa.Column("product", sa.Text, nullable=False),
    sa.Column("transaction_id", sa.Text),
    sa.Column("account", sa.Text),
    sa.Column("counterparty", sa.Text),
    sa.Column("time", sa.Double),
    sa.Column("amount", sa.Double),
    sa.Column("currency", sa.Text),
    sa.Column("probability", sa.Double, nullable=False),
    sa.Column("by_model", sa.Boolean, nullable=False),
    sa.Column("raised_by", sa.Text),
    sa.Column("suppressed_by", sa.Text),
    sa.Column("model", sa.String(32), nullable=False),
    sa.Column("model_version", sa.Text, nullable=False),
    sa.Column("filed_at", Moment, nullable=False),
    sa.Column("outcome", sa.Text),
    sa.Column("headline", sa.Text),
    sa.Column("withdrawn_at", Moment),
    sa.Index("ix_alerts_key", "key"),
    sa.Index("ix_alerts_upload", "upload"),
    sa.Index("ix_alerts_case_number", "case_number"),
    sa.Index("ix_alerts_filed_at", "filed_at"),
    sa.Index("ix_alerts_outcome", "outcome"),
)
evidence = sa.Table(
    "alert_evidence",
    metadata,
    sa.Column("alert_number", sa.Integer, sa.ForeignKey("alerts.number"), primary_key=True),
    sa.Column("inputs", sa.JSON, nullable=False),
    sa.Column("features", sa.JSON, nullable=False),
    sa.Column("history_rows", sa.Integer),
)
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("alert_number", sa.Integer, sa.ForeignKey("alerts.number"), nullable=False, index=True),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("explanation", sa.JSON, nullable=False),
    sa.Column("report", sa.JSON, nullable=False),
)
events = sa.Table(
    "case_events",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("case_number", sa.Integer, sa.ForeignKey("cases.number"), nullable=False, index=True),
    sa.Column("at", Moment, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
)
attachments = sa.Table(
    "attachments",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("case_number", sa.Integer, sa.ForeignKey("cases.number"), nullable=False, index=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.Column("added_by", sa.Text, nullable=False),
    sa.Column("added_at", Moment, nullable=False),
    sa.Column("removed_by", sa.Text),
    sa.Column("removed_at", Moment),
)
strs = sa.Table(
    "strs",
    metadata,
    sa.Column(
        "case_number", sa.Integer, sa.ForeignKey("cases.number"), primary_key=True, autoincrement=False
    ),
    sa.Column("grounds", sa.Text, nullable=False),
    sa.Column("recommended_at", Moment, nullable=False),
    sa.Column("approved_at", Moment),
    sa.Column("narrative", sa.Text),
    sa.Column("approved_draft", sa.JSON),
    sa.Column("filed_on", sa.Date),
    sa.Column("fmu_reference", sa.Text),
    sa.Column("filed_by", sa.Text),
)
rules = sa.Table(
    "rules",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("latest", sa.Boolean, nullable=False),
    sa.Column("definition", sa.JSON, nullable=False),
)
policy = sa.Table(
    "desk_policy",
    metadata,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("definition", sa.JSON, nullable=False),
)
