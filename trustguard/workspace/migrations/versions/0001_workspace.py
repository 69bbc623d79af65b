"""The audit log, datasets, the model registry, jobs and the ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("at", sa.DateTime, nullable=False),
        *_texts("actor", "action", "subject", "details"),
        sa.Column("hash", sa.String(64), nullable=False),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.String(32), primary_key=True),
        *_texts("name"),
        sa.Column("schema", sa.JSON, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String(32), nullable=False, unique=True),
        *_texts("name", "source"),
        sa.Column("dataset_id", sa.String(32)),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "promotions",
        sa.Column("number", sa.Integer, primary_key=True),
        _belongs_to("models", "model_id"),
        sa.Column("promoted_at", sa.DateTime, nullable=False),
        *_texts("promoted_by"),
        sa.Column("rolled_back_at", sa.DateTime),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String(32), primary_key=True),
        *_texts("kind", "title", "actor", "state"),
        sa.Column("arguments", sa.JSON, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("stages", sa.JSON, nullable=False),
        sa.Column("fraction", sa.Float),
        sa.Column("result", sa.JSON),
        sa.Column("cause", sa.Text),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("ended_at", sa.DateTime),
    )
    op.create_table(
        "job_points",
        sa.Column("number", sa.Integer, primary_key=True),
        _belongs_to("jobs", "job_id"),
        sa.Column("figures", sa.JSON, nullable=False),
    )
    op.create_index("ix_job_points_job_id", "job_points", ["job_id"])
    op.create_table(
        "ledger_segments",
        sa.Column("id", sa.String(32), primary_key=True),
        *_texts("source", "clock"),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("transactions", sa.BigInteger, nullable=False),
        sa.Column("written_at", sa.DateTime, nullable=False),
    )


def _texts(*names: str) -> list[sa.Column]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _belongs_to(table: str, name: str) -> sa.Column:
    return sa.Column(name, sa.String(32), sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)
