"""Challengers that run in shadow on live traffic."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "shadows",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("product", sa.Text, nullable=False),
        sa.Column("model_id", sa.String(32), nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("started_by", sa.Text, nullable=False),
        sa.Column("ended_at", sa.DateTime),
        sa.Column("result", sa.JSON),
    )
