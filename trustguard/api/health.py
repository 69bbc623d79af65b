"""Whether the server can score. Anyone may ask, so callers share one rehearsal and none waits long."""

import asyncio

from trustguard.errors import InputError, Unavailable
from trustguard.services.scoring.serving import Serving
from trustguard.workspace import tokens
from trustguard.workspace.folder import Workspace

PATIENCE_SECONDS = 5


class HealthCheck:
    def __init__(self, serving: Serving, keeper: Workspace) -> None:
        self._serving, self._keeper = serving, keeper
        self._rehearsal: asyncio.Task[str | None] | None = None

    async def check(self) -> None:
        """Raises `Unavailable` if scoring would fail."""
        if self._rehearsal is None or self._rehearsal.done():
            self._rehearsal = asyncio.create_task(asyncio.to_thread(self._fault))
        rehearsal = self._rehearsal
        await asyncio.wait([rehearsal], timeout=PATIENCE_SECONDS)
        if not rehearsal.done():
            raise Unavailable(f"Scoring takes over {PATIENCE_SECONDS} s. The database may be locked.")
        if fault := rehearsal.result():
            raise Unavailable(fault)

    def _fault(self) -> str | None:
        try:
            tokens.name_of(self._keeper, "")  # Every call begins with this look-up.
            self._serving.rehearse()
        except InputError as error:
            return str(error)
        return None
