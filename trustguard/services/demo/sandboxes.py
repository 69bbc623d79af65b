"""The public demo's sandboxes: a private home for each visitor, made from a template, deleted when idle."""

import hashlib
import os
import shutil
import threading
import time
from concurrent.futures import wait
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path

from filelock import FileLock

from trustguard import shipped
from trustguard.errors import InputError
from trustguard.retrieval.search.vectors import close_stores
from trustguard.services.admin.workspaces import enter_workspace, seeded_demo
from trustguard.services.context import Actor, Clearance, Context, NotAllowed
from trustguard.services.demo.quotas import MEGABYTE, bytes_in
from trustguard.workspace.database import new_id
from trustguard.workspace.folder import close_workspaces
from trustguard.workspace.settings import load_settings

SECONDS_BETWEEN_SWEEPS = 60
YIELDS_AFTER_SECONDS = 15 * 60
"""When every place is taken, a sandbox that has been idle for this long makes way."""
_SEEN, _REPLACED = "seen", "replaces-an-expired-one"
_lock = threading.RLock()


def visitor(token: str, *, returning: bool = False) -> Actor:
    """The holder of a browser's secret token, in their sandbox. It is made if they have none.

    A `returning` visitor has been here before, so theirs must then have expired.
    """
    mark = hashlib.sha256(token.encode()).hexdigest()[:32]
    with _lock:
        try:
            folder = next(_root().glob(f"visitor-{mark}-*"), None)
            if folder is None:
                folder = _new_sandbox(mark)
                if returning:
                    (folder / _REPLACED).touch()
            (folder / _SEEN).touch()
        except OSError as error:
            raise InputError(
                f"The demo cannot make a sandbox ({error.strerror}). "
                "Its host must set TRUSTGUARD_SANDBOXES to a folder with room that it can write to."
            ) from error
    return _visitor_in(folder)


def has_lost_sandbox(actor: Actor) -> bool:
    """Whether this sandbox replaces one that expired, and its visitor has yet to acknowledge that."""
    return bool(actor.sandbox and (actor.sandbox / _REPLACED).exists())


def acknowledge_loss(actor: Actor) -> None:
    if actor.sandbox:
        (actor.sandbox / _REPLACED).unlink(missing_ok=True)


def start_again(context: Context) -> None:
    """The new sandbox is made at once, so that the old one is not taken to have expired."""
    sandbox = context.actor.sandbox
    if not sandbox:
        raise NotAllowed("Only a sandbox of the public demo can be emptied.")
    with _lock:
        context.actor.check_sandbox()
        _delete(sandbox)
        _new_sandbox(sandbox.name.split("-")[1])


def sweep() -> None:
    """Delete what has expired, and any sandbox that small changes have grown far past its cap."""
    settings = load_settings()
    with _lock:
        for folder in _sandboxes():
            swollen = bytes_in(folder) > 2 * settings.demo_disk_mb * MEGABYTE
            if swollen or _idle_seconds(folder) > settings.demo_minutes * 60:
                _delete(folder)
        for folder in [*_root().glob("template-*"), *_root().glob("scratch-*")]:
            if not folder.name.startswith(_template().name) and _idle_seconds(folder) > YIELDS_AFTER_SECONDS:
                _delete(folder)


@cache
def keep_sweeping() -> None:
    """From now on, whether or not anyone visits."""

    def forever() -> None:
        while True:
            with suppress(OSError):
                sweep()
            time.sleep(min(SECONDS_BETWEEN_SWEEPS, load_settings().demo_minutes * 60))

    threading.Thread(target=forever, daemon=True).start()


def complete_template() -> None:
    """Seed the desk and check its health once for all later visitors. The first does not wait for it."""
    from trustguard.services.demo.seeding import seed_demo
    from trustguard.services.home import health_of
    from trustguard.services.scoring.scorers import list_scorers

    complete = _complete_template()
    with FileLock(_root() / "template.lock"):
        if not complete.exists():
            scratch = _copy(ready_template())
            context = enter_workspace(_visitor_in(scratch), demo=True)
            seed_demo(context)
            wait([health_of(context, scorer) for scorer in list_scorers(context) if scorer.live])
            _publish(scratch, complete)


def ready_template() -> Path:
    """The fullest there is. A template never changes once it has its name."""
    with _lock:
        if _complete_template().exists():
            return _complete_template()
        if not _template().exists():
            scratch = _root() / f"scratch-{new_id()}"
            scratch.mkdir()
            seeded_demo(_visitor_in(scratch))
            _publish(scratch, _template())
        return _template()


def _new_sandbox(mark: str) -> Path:
    present = sorted(_sandboxes(), key=_idle_seconds)
    if len(present) >= load_settings().demo_visitors:
        if _idle_seconds(present[-1]) < YIELDS_AFTER_SECONDS:
            raise InputError("The demo has as many visitors as it can hold. Come back in a few minutes.")
        _delete(present[-1])
    # No name is used twice, so nothing that was cached for a deleted sandbox can be found again.
    return _copy(ready_template()).rename(_root() / f"visitor-{mark}-{new_id()}")


def _copy(template: Path) -> Path:
    scratch = _root() / f"scratch-{new_id()}"
    shutil.copytree(template, scratch, copy_function=_share_or_copy)
    (scratch / _SEEN).touch()
    return scratch


def _share_or_copy(source: str, target: str) -> None:
    """Tables and search indexes never change, so sandboxes link to them where the disk allows it."""
    if source.endswith((".parquet", ".arrow")):
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target)


def _publish(scratch: Path, template: Path) -> None:
    close_workspaces(scratch)
    scratch.rename(template)


def _delete(folder: Path) -> None:
    """A running job sees its sandbox go, and ends."""
    with _lock, suppress(FileNotFoundError):
        gone = folder.rename(folder.with_name(f"scratch-{new_id()}"))
        close_workspaces(folder)
        close_stores(folder)
        shutil.rmtree(gone, ignore_errors=True)


def _visitor_in(folder: Path) -> Actor:
    return Actor("visitor", Clearance.ADMIN, sandbox=folder)


def _root() -> Path:
    root = load_settings().sandboxes
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root


def _template() -> Path:
    """A new one each day, since the demo's cases are dated, and for each build of what ships for it."""
    built = max(path.stat().st_mtime_ns for path in (shipped.DEMO_MODEL, shipped.DEMO_RUNS))
    return _root() / f"template-{date.today()}-{built}-{load_settings().demo_bank:d}"


def _complete_template() -> Path:
    return Path(f"{_template()}-complete")


def _sandboxes() -> list[Path]:
    return list(_root().glob("visitor-*"))


def _idle_seconds(folder: Path) -> float:
    seen = folder / _SEEN
    return time.time() - (seen if seen.exists() else folder).stat().st_mtime
