"""The access check for the requests that run no page: uploads, downloads, and signing in and out."""

import json
import re
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.auth_util import get_cookie_with_chunks
from streamlit.web.server.server_util import get_cookie_secret
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from trustguard.errors import InputError
from trustguard.services.admin.sign_ins import Claims, is_signed_in, sign_out, signed_in
from trustguard.services.context import Clearance, NotAllowed
from trustguard.ui.auth.local import connection_refusal
from trustguard.ui.auth.modes import Mode, server_mode
from trustguard.ui.auth.sign_in import CALLBACK, RETURN_COOKIE, site_path
from trustguard.ui.auth.uploads import actor_of, receiving

# A browser reads a second slash or a backslash as the start of another site's name, and skips white space.
_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]*")


class Gate:
    """ASGI middleware in front of Streamlit's routes. It decides before any of a request's body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        try:
            match scope["path"].removeprefix(site_path("/")).split("/"):
                case ["_stcore", "upload_file", session_id, _] if request.method == "PUT":
                    await self._upload(request, send, session_id)
                case ["media", *_]:
                    await self._download(request, send)
                case ["auth", "login"]:
                    await self._sign_in(request, send)
                case ["auth", "logout"]:
                    await run_in_threadpool(_end_sign_in, request)
                    await self.app(scope, receive, send)
                case [name] if name == CALLBACK:
                    await self._return_from_provider(request, send)
                case _:
                    await self.app(scope, receive, send)
        except InputError as error:
            await PlainTextResponse(str(error), 403)(scope, receive, send)

    async def _upload(self, request: Request, send: Send, session_id: str) -> None:
        await run_in_threadpool(actor_of(session_id).require, Clearance.ANALYST)
        size = request.headers.get("content-length", "")
        if not size.isdecimal() or "transfer-encoding" in request.headers:
            raise NotAllowed("An upload must state its size.")
        with receiving(session_id, int(size)):
            await self.app(request.scope, request.receive, send)

    async def _download(self, request: Request, send: Send) -> None:
        async def uncached(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["cache-control"] = "no-store"
            await send(message)

        await run_in_threadpool(_check_download, request)
        await self.app(request.scope, request.receive, uncached)

    async def _sign_in(self, request: Request, send: Send) -> None:
        """A browser that another tab has signed in meanwhile keeps that sign-in, so one Sign out ends all."""
        known = await run_in_threadpool(is_signed_in, _claims(request))
        respond = RedirectResponse(site_path(CALLBACK), 302) if known else self.app
        await respond(request.scope, request.receive, send)

    async def _return_from_provider(self, request: Request, send: Send) -> None:
        """Streamlit would lead to the home page. Lead to the address at which Sign in was pressed."""

        async def redirected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if any(cookie.startswith(f"{USER_COOKIE_NAME}=") for cookie in headers.getlist("set-cookie")):
                    # Once its cookie is replaced, nobody could sign out of the earlier sign-in.
                    await run_in_threadpool(_end_sign_in, request)
                headers["location"] = return_address(request.cookies.get(RETURN_COOKIE, ""))
                headers.append("set-cookie", f"{RETURN_COOKIE}=; path={site_path(CALLBACK)}; max-age=0")
            await send(message)

        await self.app(request.scope, request.receive, redirected)


def return_address(cookie: str) -> str:
    """The address in the cookie if it is on this site, and otherwise the home page."""
    address = unquote(cookie)
    return address if _ON_THIS_SITE.fullmatch(address) else site_path("/")


def _check_download(request: Request) -> None:
    """A demo's visitor has no cookie to check, and a file's address is told only to the page that made it."""
    mode = server_mode()
    if mode is Mode.TEAM:
        claims = _claims(request)
        if not claims:
            raise NotAllowed("Sign in to download this.")
        signed_in(claims).require(Clearance.ANALYST)
    elif mode is Mode.LOCAL:
        peer = request.client.host if request.client else ""
        if reason := connection_refusal(peer, request.headers):
            raise NotAllowed(reason)


def _end_sign_in(request: Request) -> None:
    if claims := _claims(request):
        sign_out(claims)


def _claims(request: Request) -> Claims:
    """What Streamlit's signed cookie says of its holder, as `st.user` does in a page. Empty without one."""

    def verified(name: str) -> bytes | None:
        return decode_signed_value(get_cookie_secret(), name, request.cookies.get(name, ""))

    claims: Claims = json.loads(get_cookie_with_chunks(verified, USER_COOKIE_NAME) or "{}")
    return claims
