"""Downloading a catalogued PDF from its issuer. Nothing calls this unless the user asks."""

import time
import urllib.error
import urllib.request
from http.client import HTTPException

from trustguard.errors import InputError
from trustguard.retrieval.catalogue import Edition
from trustguard.retrieval.documents import MAX_BYTES

_SILENCE_SECONDS = 20
_TOTAL_SECONDS = 180
_BY_HAND = "Download it in a browser and add the file."


def download(edition: Edition) -> bytes:
    if not edition.address.startswith(("https://", "http://")):
        raise InputError(
            f"No address is known for {edition.short_title}. Get it from the issuer and add the file."
        )
    request = urllib.request.Request(edition.address, headers={"User-Agent": "TrustGuard"})
    content, deadline = bytearray(), time.monotonic() + _TOTAL_SECONDS
    try:
        with urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as response:
            while chunk := response.read1(1 << 16):
                content += chunk
                if len(content) > MAX_BYTES or time.monotonic() > deadline:
                    raise OSError("it is too large or too slow")
            if response.length:
                raise OSError("the download was cut short")
    except (OSError, HTTPException) as error:
        cause = error if isinstance(error, urllib.error.HTTPError) else getattr(error, "reason", error)
        raise InputError(
            f"{edition.short_title} could not be fetched from {edition.address} ({cause}). {_BY_HAND}"
        ) from error
    if b"%PDF-" not in content[:1024]:
        raise InputError(f"{edition.address} answered with something other than a PDF. {_BY_HAND}")
    return bytes(content)
