"""Making, listing and revoking the scoring API's tokens."""

import re

from trustguard.errors import InputError
from trustguard.services.context import Clearance, Context, NotAllowed
from trustguard.workspace import tokens
from trustguard.workspace.tokens import Token


def create_token(context: Context, name: str) -> str:
    """The secret, which is never shown again."""
    name = " ".join(name.split())
    with _keeper(context).changing(Clearance.ADMIN, "token made", name) as connection:
        if not re.fullmatch(r"\w[\w .-]{0,59}", name):
            raise InputError("A token's name is up to 60 letters, digits, spaces, dots and dashes. Type one.")
        return tokens.add(connection, name, actor=context.actor.name)


def revoke_token(context: Context, name: str) -> None:
    with _keeper(context).changing(Clearance.ADMIN, "token revoked", name) as connection:
        tokens.revoke(connection, name)


def list_tokens(context: Context) -> list[Token]:
    return tokens.listed(_keeper(context).workspace)


def _keeper(context: Context) -> Context:
    """Tokens live in the real workspace, whichever one is open or served."""
    context.require(Clearance.ADMIN)
    if context.actor.sandbox:
        raise NotAllowed("The public demo has no scoring API. Run TrustGuard yourself to use it.")
    return Context(context.actor, context.actor.own_workspace())
