"""The side tables that products and datasets keep."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "side_tables",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("product", sa.Text),
        sa.Column("dataset_id", sa.String(32)),
        sa.Column("layout", sa.JSON, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("latest", sa.Double),
        sa.Column("stored_at", sa.DateTime, nullable=False),
    )
