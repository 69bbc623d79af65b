"""Who is acting, and in which workspace. Every service takes a Context."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum

import sqlalchemy as sa

from trustguard.errors import InputError
from trustguard.workspace import audit
from trustguard.workspace.folder import Workspace, own_workspace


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


OWNER = Actor("owner", Clearance.ADMIN, owns_machine=True)


@dataclass(frozen=True)
class Context:
    actor: Actor
    workspace: Workspace

    def require(self, clearance: Clearance) -> None:
        if self.actor.clearance < clearance:
            raise NotAllowed(f"This needs the {clearance.name.lower()} role. Ask an admin for it.")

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


def owner_context() -> Context:
    """For commands and notebooks: whoever can run them on this machine owns its workspace."""
    return Context(OWNER, own_workspace())
