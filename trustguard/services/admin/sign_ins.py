"""A member's sign-in: telling it from their others, and ending it on the server."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

from trustguard.services.admin.team import member
from trustguard.services.context import OWNER, Actor
from trustguard.workspace import roles, sign_outs
from trustguard.workspace.folder import own_workspace

Claims = Mapping[str, object]


def signed_in(claims: Claims) -> Actor:
    """The member whom the provider vouches for. Their power ends when this sign-in does."""
    return replace(member(claims), sign_in=_sign_in_id(claims))


def sign_out(claims: Claims) -> None:
    sign_outs.add(own_workspace(), _sign_in_id(claims))


def is_signed_in(claims: Claims) -> bool:
    return bool(claims.get("is_logged_in")) and not sign_outs.contains(own_workspace(), _sign_in_id(claims))


def workspace_has_team() -> bool:
    """Roles that the owner granted in local mode only prepare for a team, and do not count."""
    return any(grant.granted_by != OWNER.name for grant in roles.listed(own_workspace()))


def _sign_in_id(claims: Claims) -> str:
    """The nonce is drawn anew for each sign-in, so two in the same second differ."""
    identity = [claims.get(name) for name in ("iss", "sub", "iat", "nonce")]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()
