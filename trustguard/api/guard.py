"""What every request passes before its body is read: the token, then the size."""

import asyncio
import logging
import time
from collections.abc import Collection

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trustguard.api.metrics import Metrics
from trustguard.data.masking import masked_values
from trustguard.errors import Unavailable
from trustguard.workspace import tokens
from trustguard.workspace.folder import Workspace

MAX_BYTES = 2_000_000
DOCS_FILES = "/docs-files"
OPEN_PATHS = ("/health", "/docs", "/openapi.json")
SCORING_PATHS = ("/v1/score", "/v1/score/batch")
_UNCHECKED = "unchecked token"
_TOO_LARGE = f"The body is over {MAX_BYTES // 10**6} MB. Send fewer transactions at a time."
_NO_TOKEN = "Send 'Authorization: Bearer TOKEN'. An admin makes a token with `trustguard tokens create NAME`."

log = logging.getLogger("uvicorn.error")


class Revoked(Exception):
    """The call's token was revoked since the guard last looked it up."""


def fault(status: int, message: str, field: str | None = None, **headers: str) -> JSONResponse:
    return JSONResponse(masked_values({"field": field, "message": message}), status, headers)


class Guard:
    """A path needs a token unless it is listed as open, so a new route cannot be left unguarded."""

    def __init__(self, app: ASGIApp, *, keeper: Workspace, metrics: Metrics, routes: Collection[str]) -> None:
        self._app, self._keeper, self._metrics, self._routes = app, keeper, metrics, routes
        self._known: dict[str, str] = {}
        """The name of each token that was in use when it was last looked up, under its hash."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            # A request that is refused may have reached no round, so its token is still unchecked.
            if (
                400 <= status < 500
                and (secret := scope.pop(_UNCHECKED, None))
                and not await self._looked_up(secret)
            ):
                raise Revoked
            await send(message)

        try:
            respond = await self._refusal(scope) or self._app
            await respond(scope, _limited(receive), noting)
        except Revoked:
            self._known.pop(tokens.hash_of(scope.pop(_UNCHECKED, "")), None)
            await _unauthorised()(scope, receive, noting)
        except Unavailable as error:
            log.error("%s", error)
            await fault(503, "The workspace is unavailable. Retry with the same ids.")(scope, receive, noting)
        finally:
            path = str(getattr(scope.get("route"), "path_format", scope["path"]))
            route = path if path in self._routes else "other"
            self._metrics.requested(route, status, time.perf_counter() - start)

    async def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if scope["path"] not in OPEN_PATHS and not scope["path"].startswith(f"{DOCS_FILES}/"):
            scheme, _, secret = headers.get("authorization", "").partition(" ")
            given = scheme.lower() == "bearer" and secret.strip()
            scope["caller"] = given and await self._caller(given, scope)
            if not scope["caller"]:
                return _unauthorised()
        if int(headers.get("content-length", 0)) > MAX_BYTES:
            return fault(413, _TOO_LARGE, "body")
        return None

    async def _caller(self, secret: str, scope: Scope) -> str | None:
        """A scoring round checks all its calls' tokens in one query, so a known token goes on to it."""
        if scope["path"] in SCORING_PATHS and (name := self._known.get(tokens.hash_of(secret))):
            scope[_UNCHECKED] = secret
            return name
        return await self._looked_up(secret)

    async def _looked_up(self, secret: str) -> str | None:
        if name := await asyncio.to_thread(tokens.name_of, self._keeper, secret):
            self._known[tokens.hash_of(secret)] = name
        else:
            self._known.pop(tokens.hash_of(secret), None)
        return name


def _unauthorised() -> JSONResponse:
    return fault(401, _NO_TOKEN, "Authorization", **{"WWW-Authenticate": "Bearer"})


def _limited(receive: Receive) -> Receive:
    """For a body that does not state its length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting
