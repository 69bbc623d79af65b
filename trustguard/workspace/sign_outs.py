"""The sign-ins that have been ended. A signed cookie cannot be taken back, so the server remembers them."""

import sqlalchemy as sa

from trustguard.workspace.database import Moment, metadata, now
from trustguard.workspace.folder import Workspace

table = sa.Table(
    "sign_outs",
    metadata,
    sa.Column("sign_in", sa.String(64), primary_key=True),
    sa.Column("signed_out_at", Moment, nullable=False),
)


def add(workspace: Workspace, sign_in: str) -> None:
    with workspace.writing() as connection:
        if not connection.scalar(_listed(sign_in)):
            connection.execute(table.insert().values(sign_in=sign_in, signed_out_at=now()))


def contains(workspace: Workspace, sign_in: str) -> bool:
    with workspace.reading() as connection:
        return bool(connection.scalar(_listed(sign_in)))


def _listed(sign_in: str) -> sa.Executable:
    return sa.select(sa.exists().where(table.c.sign_in == sign_in))
