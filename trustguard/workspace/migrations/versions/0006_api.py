"""The scoring API: its tokens, the answers that it gave, and the ledger's newest transactions."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "api_tokens",
        sa.Column("hash", sa.String(64), primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("revoked_at", sa.DateTime),
    )
    op.create_table(
        "api_answers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.String(32), nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("answer", sa.JSON, nullable=False),
        sa.Column("identity", sa.JSON),
    )
    op.create_table(
        "ledger_recent",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("source", "clock")),
        sa.Column("id", sa.Text),
        *(sa.Column(name, sa.Text, index=True) for name in ("account", "counterparty")),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("amount", sa.Double),
        sa.Column("label", sa.Integer),
        sa.Column("label date", sa.Double),
        sa.Column("others", sa.JSON, nullable=False),
        sa.Column("written_at", sa.DateTime, nullable=False),
    )
    op.create_table("workspace_folder", sa.Column("id", sa.String(32), primary_key=True))
