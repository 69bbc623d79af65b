"""Where a channel leads, and one attempt to send there: a signed webhook, or e-mail and chat by Apprise."""

import base64
import json
import logging
import re
import secrets
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.workspace.database import json_text, now
from trustguard.workspace.folder import Workspace
from trustguard.workspace.outbox import WEBHOOK, Delivery
from trustguard.workspace.settings import load_settings

TIMEOUT_SECONDS = 10.0
MAX_ADDRESS_LENGTH = 2_000
MAX_LINES = 20
_SUBJECTS = {
    "alert.critical": "critical alerts",
    "alert": "decisions",
    "case": "decisions",
    "payment": "decisions",
    "deadline": "deadlines",
    "test": "a test",
}
# These Apprise services act on the server itself, and so are for its owner.
_LOCAL_SERVICES = re.compile(
    r"(dbus|gio|glib|gnome|kde|qt|macosx|swiftdialog|windows|syslog|blink1|cupss?|ipps?):"
)


class NotSent(Exception):
    """The message says why, and never holds a part of the address."""


@dataclass(frozen=True)
class Destination:
    """It is kept in a hidden file, which backups leave out. So a restored copy cannot send."""

    address: str = field(repr=False)
    secret: str | None = field(default=None, repr=False)
    """What a webhook is signed with."""
    local_files: bool = False
    """Whether the address may name a file on the server, such as a template or a key."""

    def save(self, workspace: Workspace, channel_id: str) -> None:
        path = path_of(workspace, channel_id)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with replacing(path) as scratch:
            scratch.touch(0o600)
            scratch.write_text(json.dumps(asdict(self)))


def path_of(workspace: Workspace, channel_id: str) -> Path:
    return workspace.folder / ".channels" / f"{channel_id}.json"


def stored_destination(workspace: Workspace, channel_id: str) -> Destination | None:
    try:
        return Destination(**json.loads(path_of(workspace, channel_id).read_text()))
    except (OSError, ValueError):
        return None


def checked(address: str, *, owner: bool) -> tuple[Destination, str]:
    """The destination that a typed address means, and the name of its service. Nothing is contacted."""
    address = address.strip()
    if not address or len(address) > MAX_ADDRESS_LENGTH or not address.isprintable():
        raise InputError(f"Give the address as one line of at most {MAX_ADDRESS_LENGTH:,} characters.")
    # Slack and others hand out https addresses too, which expect their own format.
    if service := _apprise_service(Destination(address, local_files=owner)):
        if not owner and _LOCAL_SERVICES.match(address.lower()):
            raise InputError("That service acts on the server itself, so only its owner can add it.")
        return Destination(address, local_files=owner), str(service.service_name)
    if _is_web_address(address):
        return Destination(address, "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()), WEBHOOK
    raise InputError(
        "That address cannot be used. Give a webhook's https://… address, or an Apprise address such as "
        "mailtos://user:password@mail.bank.example?to=fraud@bank.example."
    )


def send(destination: Destination, batch: Sequence[Delivery]) -> None:
    """A webhook takes one event. A person gets all of them in one message."""
    if destination.secret:
        _within_time(lambda: _post(destination, batch[0]))
    else:
        _within_time(lambda: _notify(destination, batch))


def _is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and " " not in address
        )
    except ValueError:
        return False


def _within_time(attempt: Callable[[], None]) -> None:
    """A socket's timeout does not stop a server that answers a byte at a time."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            attempt()
            outcome.set_result(None)
        except NotSent as error:
            outcome.set_exception(error)
        except Exception as error:  # Its text may quote the address.
            outcome.set_exception(NotSent(f"Sending failed ({type(error).__name__})."))

    threading.Thread(target=run, daemon=True).start()
    try:
        outcome.result(2 * TIMEOUT_SECONDS)
    except TimeoutError:
        raise NotSent("The server did not answer in time.") from None


def _post(destination: Destination, delivery: Delivery) -> None:
    """By the Standard Webhooks scheme. A retry has the same id, and a new timestamp and signature."""
    import requests
    from standardwebhooks import Webhook

    event = {"type": delivery.type, "timestamp": delivery.created_at, "text": delivery.text}
    body, at = json_text(event | {"data": delivery.data}), now()
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.event_id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(destination.secret or "").sign(delivery.event_id, at, body),
    }
    try:
        with requests.Session() as session:
            # Even a redirect that is not followed would have its body read and its target parsed.
            session.get_redirect_target = lambda resp: None  # type: ignore[method-assign]
            with session.post(
                destination.address, body.encode(), headers=headers, timeout=TIMEOUT_SECONDS, stream=True
            ) as answer:
                status = answer.status_code
    except requests.Timeout:
        raise NotSent("The server did not answer in time.") from None
    except requests.exceptions.SSLError:
        raise NotSent("No secure connection could be made. Check the server's certificate.") from None
    except requests.ConnectionError:
        raise NotSent("The server could not be reached.") from None
    if 300 <= status < 400:
        raise NotSent(
            f"The server redirected the call ({status}), which is not followed. Give the new address."
        )
    if not 200 <= status < 300:
        raise NotSent(f"The server answered {status}.")


def _apprise_service(destination: Destination) -> Any:
    import apprise

    # Its log lines may quote an address.
    logging.getLogger("apprise").disabled = True
    asset = apprise.AppriseAsset(
        app_id="TrustGuard",
        app_desc="TrustGuard",
        http_redirects=False,
        image_url_mask="",
        image_url_logo="",
        allow_path=None if destination.local_files else "",
    )
    return apprise.Apprise.instantiate(destination.address, asset=asset)


def _notify(destination: Destination, batch: Sequence[Delivery]) -> None:
    import apprise

    kinds = (_SUBJECTS.get(each.type) or _SUBJECTS.get(each.type.split(".")[0], "failures") for each in batch)
    lines = [_line(each) for each in batch[:MAX_LINES]]
    if len(batch) > MAX_LINES:
        lines.append(f"And {len(batch) - MAX_LINES:,} more.")
    title = f"TrustGuard: {', '.join(dict.fromkeys(kinds))}"
    with apprise.Apprise(_apprise_service(destination)).notify(
        "\n".join(lines), title, body_format="text"
    ) as sent:
        if not sent:
            raise NotSent("The service could not be reached, or refused the message. Check the address.")


def _line(delivery: Delivery) -> str:
    """Chat services take @name and <!name> for a call to everyone, even in plain text."""
    text = re.sub(r"(@|<)(?=\S)", "\\1\N{WORD JOINER}", delivery.text)
    site, case = load_settings().app_url, delivery.data.get("case")
    return f"{text} {site.rstrip('/')}/case?workspace=own&case={case}" if site and case else text
