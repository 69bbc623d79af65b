"""The sign-ins that have been ended, whose cookies no longer count."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "sign_outs",
        sa.Column("sign_in", sa.String(64), primary_key=True),
        sa.Column("signed_out_at", sa.DateTime, nullable=False),
    )
