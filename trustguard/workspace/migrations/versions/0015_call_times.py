"""An index on the times of API calls, by which monitoring finds their rhythm."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_index("ix_api_answers_at", "api_answers", ["product", "at"])
