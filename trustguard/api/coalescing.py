"""One scoring round at a time. Calls that arrive during a round share the next, so each costs less."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from trustguard.api.guard import Revoked
from trustguard.api.messages import MAX_ITEMS
from trustguard.errors import Unavailable
from trustguard.services.scoring.serving import Call, Reply, Serving
from trustguard.workspace import tokens
from trustguard.workspace.folder import Workspace


class Coalescer:
    def __init__(self, serving: Serving, keeper: Workspace) -> None:
        """`keeper` holds the tokens."""
        self._serving, self._keeper = serving, keeper
        self._waiting: deque[tuple[Call, asyncio.Future[Reply]]] = deque()
        self._thread = ThreadPoolExecutor(1, "scoring")

    async def answer(self, call: Call) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting.append((call, reply))
        self._thread.submit(self._round)
        return await reply

    def close(self) -> None:
        self._thread.shutdown()

    def _round(self) -> None:
        taken, size = [], 0
        while self._waiting and size < MAX_ITEMS:
            taken.append(self._waiting.popleft())
            size += len(taken[-1][0].submissions)
        if taken:
            calls, replies = zip(*taken, strict=True)
            outcomes = self._outcomes(calls)
            replies[0].get_loop().call_soon_threadsafe(_settle, replies, outcomes)

    def _outcomes(self, calls: tuple[Call, ...]) -> list[Reply | Exception]:
        try:
            in_use = tokens.in_use(self._keeper)
            allowed = [call for call in calls if call.caller in in_use]
            replies = iter(self._serving.answer(allowed) if allowed else ())
            return [next(replies) if call.caller in in_use else Revoked() for call in calls]
        except Exception as fault:
            if len(calls) == 1 or isinstance(fault, Unavailable):
                return [fault] * len(calls)
        # Nothing was committed. Alone, a call that causes a fault fails no other.
        return [outcome for call in calls for outcome in self._outcomes((call,))]


def _settle(replies: tuple[asyncio.Future[Reply], ...], outcomes: list[Reply | Exception]) -> None:
    for reply, outcome in zip(replies, outcomes, strict=True):
        if reply.cancelled():
            continue
        if isinstance(outcome, Exception):
            reply.set_exception(outcome)
        else:
            reply.set_result(outcome)
