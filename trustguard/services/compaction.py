"""Turning the ledger's recent rows into segments, in a process of its own so that no request waits."""

import sys
from pathlib import Path

import psutil

from trustguard.errors import Unavailable
from trustguard.workspace import ledger, recent
from trustguard.workspace.folder import Workspace, open_workspace

MOST_WAITING = 10_000


def compact_if_due(workspace: Workspace, *, most_waiting: int = MOST_WAITING) -> None:
    with workspace.reading() as connection:
        waiting = recent.waiting(connection)
    for (source, clock), rows in waiting.items():
        if rows >= most_waiting:
            order = [str(workspace.folder), "demo" if workspace.demo else "own", source, clock]
            with psutil.Popen([sys.executable, "-P", "-m", __name__, *order]) as process:
                process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 15))
            if process.returncode:
                raise ChildProcessError(f"Compacting '{source}' ended with code {process.returncode}")


def main(folder: str, kind: str, source: str, clock: str) -> None:
    try:
        ledger.compact(open_workspace(Path(folder), demo=kind == "demo", create=False), source, clock)
    except Unavailable as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
