"""Seeding the demo's desk once the first page is drawn, so that neither that page nor the next waits."""

import threading
from contextlib import suppress
from functools import lru_cache

from trustguard.errors import InputError
from trustguard.services.context import Clearance, Context

SECONDS_TO_DRAW = 1.5


@lru_cache(maxsize=256)
def warm_up_demo(context: Context) -> None:
    context.require(Clearance.ANALYST)
    if context.workspace.demo:
        timer = threading.Timer(SECONDS_TO_DRAW, _seed, (context,))
        timer.daemon = True
        timer.start()


def _seed(context: Context) -> None:
    from trustguard.services.demo.sandboxes import complete_template
    from trustguard.services.demo.seeding import seed_demo

    with suppress(InputError):  # The page that needs it will say so.
        seed_demo(context)
        if context.actor.sandbox:
            complete_template()
