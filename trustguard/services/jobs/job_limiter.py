"""The worker of a demo visitor's job: it waits its turn, and ends the job if that passes a cap.

Little is imported until the turn comes, so that a line of waiting workers takes little memory.
"""

import faulthandler
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

if TYPE_CHECKING:
    from trustguard.services.jobs.runs import Order

SECONDS_BETWEEN_LOOKS = 0.2
GRACE_SECONDS = 15


def main(job_id: str, folder: str, at_once: str) -> None:
    with _turn(Path(folder), int(at_once)):
        from trustguard.services.demo import quotas
        from trustguard.services.jobs import worker

        order = worker.read_order()
        threading.Thread(target=_watch, args=(job_id, order), daemon=True).start()
        with quotas.lowered_limits():
            worker.work(job_id, order)


def _turn(folder: Path, at_once: int) -> BaseFileLock:
    """The system frees a lock however its holder ends. Only the head of the line tries for one."""
    slots = [FileLock(folder / f"turn-{number}.lock") for number in range(at_once)]
    with FileLock(folder / "line.lock"):
        while True:
            for slot in slots:
                with suppress(Timeout):
                    slot.acquire(timeout=0)
                    return slot
            time.sleep(SECONDS_BETWEEN_LOOKS)


def _watch(job_id: str, order: "Order") -> None:
    import psutil

    from trustguard.services.demo.quotas import ELSEWHERE, MEGABYTE, bytes_in
    from trustguard.services.jobs.runs import fail_job
    from trustguard.workspace.settings import load_settings

    settings, start, sandbox = load_settings(), time.monotonic(), order.actor.sandbox
    assert sandbox
    # This ends the process even if a library never lets this thread run again.
    faulthandler.dump_traceback_later(settings.demo_job_seconds + GRACE_SECONDS, exit=True)
    try:
        while sandbox.exists():
            used = {
                "seconds": (time.monotonic() - start, settings.demo_job_seconds),
                "MB of memory": (psutil.Process().memory_info().rss / MEGABYTE, settings.demo_job_mb),
                "MB of disk": (bytes_in(sandbox) / MEGABYTE, settings.demo_disk_mb),
            }
            if passed := [f"{cap:,g} {unit}" for unit, (amount, cap) in used.items() if amount > cap]:
                fail_job(order.workspace, job_id, f"It passed the demo's cap of {passed[0]}. {ELSEWHERE}")
                return
            time.sleep(SECONDS_BETWEEN_LOOKS)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
