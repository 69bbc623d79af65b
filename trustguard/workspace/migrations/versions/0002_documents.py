"""The regulations and policies that users add."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "documents",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("id", sa.String(32), nullable=False, unique=True),
        sa.Column("parsed", sa.JSON, nullable=False),
        sa.Column("added_at", sa.DateTime, nullable=False),
    )
