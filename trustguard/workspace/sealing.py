"""Encrypting a short text for a page's address, which ends up in browsers' histories and proxies' logs.

A plain hash would not do: there are few enough CNICs and card numbers to try them all.
"""

import base64
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from filelock import FileLock

from trustguard.files import replacing
from trustguard.workspace.contents import has_content
from trustguard.workspace.folder import Workspace

KEY_FILE = ".address-key"
"""No backup holds it. Without it, only old links stop working."""


def sealed(workspace: Workspace, text: str) -> str:
    """The same text always gives the same token in one workspace."""
    return base64.urlsafe_b64encode(_cipher(workspace).encrypt(text.encode(), None)).decode().rstrip("=")


def unsealed(workspace: Workspace, token: str) -> str | None:
    """None if this workspace did not make the token."""
    try:
        return _cipher(workspace).decrypt(base64.urlsafe_b64decode(token + "=="), None).decode()
    except (InvalidTag, ValueError):
        return None


def _cipher(workspace: Workspace) -> AESSIV:
    path = workspace.folder / KEY_FILE
    if not has_content(path):
        with FileLock(workspace.folder / "address-key.lock"):
            if not has_content(path):
                with replacing(path) as scratch:
                    scratch.write_bytes(secrets.token_bytes(32))
    return AESSIV(path.read_bytes())
