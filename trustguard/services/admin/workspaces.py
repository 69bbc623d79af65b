"""Entering the user's own workspace or the demo, and remembering which was open."""

import hashlib
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from trustguard.services.context import Actor, Clearance, Context
from trustguard.workspace import registry
from trustguard.workspace.folder import Workspace

DEMO_BANK, DEMO_DATASET = "Simulated bank", "Simulated mobile money"
DEMO_MODEL = "Demo model"
FURNISHER = Actor("TrustGuard", Clearance.ADMIN)


def enter_workspace(actor: Actor, *, demo: bool) -> Context:
    return Context(actor, seeded_demo(actor) if demo else actor.own_workspace())


def seeded_demo(actor: Actor) -> Workspace:
    """The demo workspace, given its simulated products on first use."""
    demo = actor.demo_workspace()
    if not registry.live(demo):
        from trustguard.services.demo.products import seed_products

        with FileLock(demo.folder / "seeding.lock"):
            if not registry.live(demo):
                seed_products(seeding(actor, demo))
    return demo


def seeding(actor: Actor, demo: Workspace) -> Context:
    """The seeder stays inside the sandbox of the visitor for whom it works."""
    return Context(replace(FURNISHER, sandbox=actor.sandbox), demo)


def demo_was_last_open(actor: Actor) -> bool:
    """At first, a member of a team starts in the team's data, and anyone else in the demo."""
    has_switched = _marker(actor).exists()
    return has_switched if actor.member else not has_switched


def remember_workspace(actor: Actor, *, demo: bool) -> None:
    starts_in_demo = not actor.member
    if demo != starts_in_demo:
        _marker(actor).touch()
    else:
        _marker(actor).unlink(missing_ok=True)


def _marker(actor: Actor) -> Path:
    """Present while the actor is away from the workspace that they first started in."""
    mark = hashlib.sha256(actor.name.encode()).hexdigest()[:16]
    return actor.own_workspace().folder / (f"in-demo-{mark}" if actor.member else "open-at-start")
