"""Entering the user's own workspace or the demo, and remembering which was open."""

import hashlib
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from trustguard import shipped
from trustguard.services.context import Actor, Clearance, Context
from trustguard.services.history import fill_history
from trustguard.workspace import datasets, registry
from trustguard.workspace.folder import Workspace

DEMO_DATASET = "Simulated mobile money"
DEMO_MODEL = "Demo model"
FURNISHER = Actor("TrustGuard", Clearance.ADMIN)


def enter_workspace(actor: Actor, *, demo: bool) -> Context:
    return Context(actor, seeded_demo(actor) if demo else actor.own_workspace())


def seeded_demo(actor: Actor) -> Workspace:
    """The demo workspace, given its simulated dataset, history and live model on first use."""
    demo = actor.demo_workspace()
    if not registry.live(demo):
        with FileLock(demo.folder / "seeding.lock"):
            if not registry.live(demo):
                _seed(seeding(actor, demo))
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


def _seed(context: Context) -> None:
    from trustguard.data.simulation.mobile_money import simulated_schema
    from trustguard.demo import demo_transactions

    workspace, frame, schema = context.workspace, demo_transactions(), simulated_schema()
    fill_history(context, DEMO_DATASET, DEMO_DATASET, frame, schema)
    dataset = datasets.write(workspace, DEMO_DATASET, frame, schema)
    bundle = shipped.DEMO_MODEL.read_bytes()
    model = registry.write(workspace, DEMO_MODEL, bundle, product=DEMO_DATASET, dataset_id=dataset.id)
    with context.changing(Clearance.ADMIN, "demo seeded", DEMO_DATASET) as connection:
        datasets.add(connection, dataset)
        registry.add(connection, model)
        registry.promote(connection, model.id, actor=context.actor.name)
