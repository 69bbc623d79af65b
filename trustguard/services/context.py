"""Who is acting, and in which workspace. Every service takes a Context."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import sqlalchemy as sa

from trustguard.errors import InputError
from trustguard.workspace import audit, roles, sign_outs
from trustguard.workspace.folder import Workspace, demo_workspace, open_workspace, own_workspace
from trustguard.workspace.settings import load_settings


class Clearance(IntEnum):
    """A person's role. Each may do all that those below it may."""

    NONE = 0
    ANALYST = 1
    SCIENTIST = 2
    ADMIN = 3


class NotAllowed(InputError):
    """The actor's role does not cover what was asked."""


@dataclass(frozen=True)
class Actor:
    name: str
    clearance: Clearance
    owns_machine: bool = False
    """Only such an actor may name a path on the server."""
    member: bool = False
    """Signed in to a team, whose admin may take the role away at any time."""
    sandbox: Path | None = None
    """The home of a visitor to the public demo, who has no other."""
    sign_in: str | None = None
    """The id of the sign-in through which a member acts."""

    def for_job(self) -> "Actor":
        """A job outlives the sign-in that started it, though not its member's role."""
        return replace(self, sign_in=None)

    def require(self, clearance: Clearance) -> None:
        """An open page or a running job keeps its Actor, so the sign-in and role are read again each time."""
        self.check_sandbox()
        if self.sign_in and sign_outs.contains(own_workspace(), self.sign_in):
            raise NotAllowed("You have signed out. Reload the page to sign in again.")
        if (clearance_of(self.name) if self.member else self.clearance) < clearance:
            raise NotAllowed(f"This needs the {clearance.name.lower()} role. Ask an admin for it.")

    def own_workspace(self) -> Workspace:
        self.check_sandbox()
        return open_workspace(self.sandbox) if self.sandbox else own_workspace()

    def check_sandbox(self) -> None:
        if self.sandbox and not self.sandbox.exists():
            raise NotAllowed("Your sandbox has expired. Reload the page for a new one.")

    def demo_workspace(self) -> Workspace:
        return demo_workspace(self.own_workspace())


OWNER = Actor("owner", Clearance.ADMIN, owns_machine=True)


@dataclass(frozen=True)
class Context:
    actor: Actor
    workspace: Workspace

    def require(self, clearance: Clearance) -> None:
        """The check that every service, action and download goes through."""
        self.actor.require(clearance)

    def record(self, connection: sa.Connection, action: str, subject: str, /, **details: object) -> None:
        """Write an audit entry, for a change whose subject is known only inside its transaction."""
        audit.append(connection, self.actor.name, action, subject, details)

    @contextmanager
    def changing(
        self, clearance: Clearance, action: str, subject: str, /, **details: object
    ) -> Iterator[sa.Connection]:
        """Check the role, then commit the block's change and its audit entry together or not at all."""
        self.require(clearance)
        with self.workspace.writing() as connection:
            yield connection
            self.record(connection, action, subject, **details)


def clearance_of(email: str) -> Clearance:
    if email == load_settings().admin:
        return Clearance.ADMIN
    return Clearance[(roles.role_of(own_workspace(), email) or "none").upper()]


def owner_context() -> Context:
    """For commands and notebooks: whoever can run them on this machine owns its workspace."""
    return Context(OWNER, own_workspace())
