"""A signed-in team: who its members are, and granting and removing their roles."""

import re
import unicodedata
from collections.abc import Collection, Mapping

import sqlalchemy as sa

from trustguard.desk.cases import Case, State
from trustguard.desk.casework import CaseSession, assign
from trustguard.desk.tables import cases
from trustguard.errors import InputError
from trustguard.services.context import Actor, Clearance, Context, NotAllowed, clearance_of
from trustguard.workspace import roles
from trustguard.workspace.database import now
from trustguard.workspace.roles import Grant
from trustguard.workspace.settings import load_settings

ROLES = (Clearance.ANALYST, Clearance.SCIENTIST, Clearance.ADMIN)
# ASCII alone, because lower case makes a "k" of the Kelvin sign, and so one address of two.
_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[\w.-]{1,255}", re.ASCII)


def member(claims: Mapping[str, object]) -> Actor:
    """The person whom the identity provider vouches for, with the role that they hold now, if any."""
    email = claims.get("email")
    if not (isinstance(email, str) and _ADDRESS.fullmatch(email)):
        raise NotAllowed(
            "The sign-in gave no usable e-mail address, and roles go by it. "
            "Ask an admin to have the provider send the email claim."
        )
    if str(claims.get("email_verified", True)).lower() != "true":
        raise NotAllowed(f"The provider has not verified {email}. Verify it there, and sign in again.")
    return Actor(email.lower(), clearance_of(email.lower()), member=True)


def list_members(context: Context) -> list[Grant]:
    """All but the admin who is named in the settings."""
    context.require(Clearance.ADMIN)
    first = load_settings().admin
    return [grant for grant in roles.listed(context.actor.own_workspace()) if grant.email != first]


def teammates(context: Context) -> list[str]:
    """Everyone who has a role, if the actor is one of a team."""
    context.require(Clearance.ANALYST)
    if not context.actor.member:
        return []
    granted = (grant.email for grant in roles.listed(context.actor.own_workspace()))
    return sorted({load_settings().admin, *granted})


def grant_role(context: Context, email: str, role: Clearance, *, held: Clearance = Clearance.NONE) -> None:
    """`held` is the role that the admin believes the person to have now."""
    email, name = _changeable(context, email), role.name.lower()
    if role not in ROLES:
        raise InputError("Choose analyst, scientist or admin.")
    team = Context(context.actor, context.actor.own_workspace())
    before = None if held is Clearance.NONE else held.name.lower()
    with team.changing(Clearance.ADMIN, "role granted", email, role=name, before=before) as connection:
        actual = roles.role_of(team.workspace, email)
        if actual and actual != before:
            raise InputError(f"{email} has the {actual} role already. To change it, use the list of members.")
        if before and not actual:
            raise InputError(f"{email} has been removed meanwhile. Grant a role to bring them back.")
        roles.put(connection, Grant(email, name, context.actor.name, now()))


def remove_role(context: Context, email: str) -> None:
    email, team = _changeable(context, email), Context(context.actor, context.actor.own_workspace())
    before = roles.role_of(team.workspace, email)
    with team.changing(Clearance.ADMIN, "role removed", email, before=before) as connection:
        if not roles.remove(connection, email):
            raise InputError(f"{email} has no role. Look at the list again.")
        release_cases(team, connection, {email})


def release_cases(context: Context, connection: sa.Connection, assignees: Collection[str]) -> None:
    """Inside the caller's transaction, put these people's unfinished cases back into the queue."""
    context.require(Clearance.ANALYST)
    session = CaseSession(connection, context.actor.name, now())
    held = cases.select().where(cases.c.assignee.in_(assignees), cases.c.state != State.CLOSED)
    for case in map(Case.of, connection.execute(held).mappings().all()):
        assign(session, case, None)
        context.record(connection, "case released", case.title, held_by=case.assignee)


def _changeable(context: Context, email: str) -> str:
    context.require(Clearance.ADMIN)
    # An address that is copied from a page or a mail often brings invisible characters with it.
    email = "".join(character for character in email if unicodedata.category(character) != "Cf")
    if not _ADDRESS.fullmatch(email.strip()):
        raise InputError("That is not an e-mail address. Give the one that the person signs in with.")
    email = email.strip().lower()
    if email == load_settings().admin:
        raise InputError(f"{email} is an admin for as long as TRUSTGUARD_ADMIN names them. Change that.")
    if email == context.actor.name:
        raise InputError("You cannot change your own role. Ask another admin.")
    return email
