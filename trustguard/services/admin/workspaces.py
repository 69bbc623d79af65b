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
    return Context(actor, furnished_demo(actor) if demo else actor.own_workspace())


def furnished_demo(actor: Actor) -> Workspace:
    """The demo workspace, given its simulated dataset, history and live model on first use."""
    demo = actor.demo_workspace()
    if not registry.live(demo):
        with FileLock(demo.folder / "furnishing.lock"):
            if not registry.live(demo):
                _furnish(furnishing(actor, demo))
    return demo


def furnishing(actor: Actor, demo: Workspace) -> Context:
    """The furnisher stays inside the sandbox of the visitor for whom it works."""
    return Context(replace(FURNISHER, sandbox=actor.sandbox), demo)


def demo_was_last_open(actor: Actor) -> bool:
    """At first, a member of a team starts in the team's data, and anyone else in the demo."""
    return _marker(actor).exists() == actor.member


def remember_workspace(actor: Actor, *, demo: bool) -> None:
    if demo == actor.member:
        _marker(actor).touch()
    else:
        _marker(actor).unlink(missing_ok=True)


def _marker(actor: Actor) -> Path:
    """Present while the actor is away from the workspace that they first started in."""
    mark = hashlib.sha256(actor.name.encode()).hexdigest()[:16]
    return actor.own_workspace().folder / (f"in-demo-{mark}" if actor.member else "open-at-start")


def _furnish(context: Context) -> None:
    from trustguard.data.simulation.mobile_money import simulated_schema
    from trustguard.demo import demo_transactions

    workspace, frame, schema = context.workspace, demo_transactions(), simulated_schema()
    fill_history(context, DEMO_DATASET, DEMO_DATASET, frame, schema)
    dataset = datasets.write(workspace, DEMO_DATASET, frame, schema)
    bundle = shipped.DEMO_MODEL.read_bytes()
    model = registry.write(workspace, DEMO_MODEL, bundle, product=DEMO_DATASET, dataset_id=dataset.id)
    with context.changing(Clearance.ADMIN, "demo furnished", DEMO_DATASET) as connection:
        datasets.add(connection, dataset)
        registry.add(connection, model)
        registry.promote(connection, model.id, actor=context.actor.name)
