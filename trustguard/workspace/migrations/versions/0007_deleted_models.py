"""A deleted model keeps its row, so that its promotions stay on record."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("models", sa.Column("deleted_at", sa.DateTime))
