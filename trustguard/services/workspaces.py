"""Entering the user's own workspace or the demo, and remembering which was open."""

from pathlib import Path

from filelock import FileLock

from trustguard import shipped
from trustguard.services.context import Actor, Clearance, Context
from trustguard.services.history import seed_source
from trustguard.workspace import datasets, registry
from trustguard.workspace.folder import Workspace, demo_workspace, own_workspace

DEMO_DATASET = "Simulated mobile money"
DEMO_MODEL = "Demo model"
FURNISHER = Actor("TrustGuard", Clearance.ADMIN)


def enter_workspace(actor: Actor, *, demo: bool) -> Context:
    return Context(actor, furnished_demo() if demo else own_workspace())


def furnished_demo() -> Workspace:
    """The demo workspace, given its simulated dataset, history and live model on first use."""
    demo = demo_workspace()
    if not registry.live(demo):
        with FileLock(demo.folder / "furnishing.lock"):
            if not registry.live(demo):
                _furnish(Context(FURNISHER, demo))
    return demo


def demo_was_last_open() -> bool:
    """True on the first start too."""
    return not _own_marker().exists()


def remember_workspace(*, demo: bool) -> None:
    if demo:
        _own_marker().unlink(missing_ok=True)
    else:
        _own_marker().touch()


def _own_marker() -> Path:
    return own_workspace().folder / "open-at-start"


def _furnish(context: Context) -> None:
    from trustguard.data.simulator import simulated_schema
    from trustguard.demo import demo_transactions

    workspace, frame, schema = context.workspace, demo_transactions(), simulated_schema()
    seed_source(context, DEMO_DATASET, frame, schema)
    dataset = datasets.write(workspace, DEMO_DATASET, frame, schema)
    bundle = shipped.DEMO_MODEL.read_bytes()
    model = registry.write(workspace, DEMO_MODEL, bundle, source=DEMO_DATASET, dataset_id=dataset.id)
    with context.changing(Clearance.ADMIN, "demo furnished", DEMO_DATASET) as connection:
        datasets.add(connection, dataset)
        registry.add(connection, model)
        registry.promote(connection, model.id, actor=context.actor.name)
