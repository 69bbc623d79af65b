"""Entering the user's own workspace or the demo, and remembering which was open."""

from pathlib import Path

from trustguard.services.context import Actor, Context
from trustguard.workspace.folder import demo_workspace, own_workspace


def enter_workspace(actor: Actor, *, demo: bool) -> Context:
    return Context(actor, demo_workspace() if demo else own_workspace())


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
