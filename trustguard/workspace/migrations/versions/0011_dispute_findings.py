"""Whether a dispute's investigation found an error, and when."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("cases", sa.Column("error_found", sa.Boolean))
    op.add_column("cases", sa.Column("determined_on", sa.Date))
