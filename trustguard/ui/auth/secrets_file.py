"""Reading Streamlit's secrets strictly. They switch sign-in on, so a slip in them must not go unnoticed.

Any visitor may be shown these messages. They name keys and lines, and never a value.
"""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import date
from difflib import get_close_matches
from functools import cache
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError

from trustguard.errors import InputError
from trustguard.workspace.settings import Settings

Secrets = Mapping[str, Any]

PREFIX = "TRUSTGUARD_"
SETTINGS = [PREFIX + name.upper() for name in Settings.model_fields]
SITE_KEYS = ("redirect_uri", "cookie_secret")
PROVIDER_KEYS = ("client_id", "client_secret", "server_metadata_url")
EXAMPLE_COOKIE_SECRET = "a long random text"
# Other services' secrets have a client_id and a client_secret too.
_SIGN_IN_KEYS = (*SITE_KEYS, "server_metadata_url")
# The environment is shared: Kubernetes, for one, sets TRUSTGUARD_PORT. Only a near miss counts there.
_LIKENESS_IN_SECRETS, _LIKENESS_IN_ENVIRONMENT = 0.8, 0.9


class UnreadableSecrets(InputError):
    """Streamlit cannot serve even a page of refusal while its secrets cannot be opened."""


def read_secrets() -> Secrets:
    """The checked secrets, with their settings put into the environment, where workers find them too."""
    secrets = _parsed()
    check_secrets(secrets)
    for name in os.environ:
        if meant := _setting_meant_by(name, _LIKENESS_IN_ENVIRONMENT):
            raise InputError(f"{name} is no setting. Write {meant}, or unset it.")
    for name, value in secrets.items():
        # Streamlit has already put text and numbers there.
        if name.upper() in SETTINGS and isinstance(value, bool | date):
            os.environ[name] = str(value)
    return secrets


def check_secrets(secrets: Secrets) -> None:
    for section, name, value in _entries(secrets):
        place = f"under [{'.'.join(section)}]" if section else "at the top"
        if name.upper() in SETTINGS:
            if section:
                raise InputError(f"{name} is {place} in secrets.toml. Move it above the first section.")
            if isinstance(value, list | Mapping):
                raise InputError(f"{name} in secrets.toml takes one value. Write {name} = and the value.")
        elif meant := _setting_meant_by(name, _LIKENESS_IN_SECRETS):
            raise InputError(f"{name} in secrets.toml is no setting. Write {meant}, or remove it.")
        elif name.upper().startswith(PREFIX.rstrip("_")) and not section:
            raise InputError(f"{name} in secrets.toml is no setting. Correct it, or remove it.")
        elif name in _SIGN_IN_KEYS and "auth" not in secrets:
            raise InputError(f"{name} is {place} in secrets.toml. Sign-in needs it under [auth].")
    if "auth" in secrets:
        _check_sign_in(secrets["auth"])


def providers(auth: Secrets) -> dict[str | None, Secrets]:
    """Each provider's keys by its name. The one whose keys lie directly under [auth] has no name."""
    sections = {None: auth} | {name: keys for name, keys in auth.items() if isinstance(keys, Mapping)}
    return {name: keys for name, keys in sections.items() if any(key in keys for key in PROVIDER_KEYS)}


def _parsed() -> Secrets:
    try:
        return st.secrets.to_dict()
    except StreamlitSecretNotFoundError as error:
        if error.error_id == "no-secrets-found":
            return {}
        # The parser's own message may quote the file.
        if "(at line 1, column 1)" in str(error):
            raise InputError(
                "secrets.toml is not valid TOML from its first character. "
                "Correct that, or save it as UTF-8 with no byte order mark, and restart."
            ) from None
        line = re.search(r"\(at (line \d+)", str(error))
        where = f" (at {line[1]})" if line else ""
        raise InputError(f"secrets.toml is not valid TOML{where}. Correct it, and restart.") from None
    except UnicodeDecodeError:
        raise UnreadableSecrets("secrets.toml is not in UTF-8. Save it as UTF-8, and restart.") from None
    except OSError as error:
        raise UnreadableSecrets(
            f"secrets.toml cannot be read ({error.strerror}). Let the server's user read it, and restart."
        ) from None


def _entries(table: Secrets, section: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    for name, value in table.items():
        yield section, name, value
        if isinstance(value, Mapping):
            yield from _entries(value, (*section, name))


@cache
def _setting_meant_by(name: str, likeness: float) -> str | None:
    """The setting of which `name` is a misspelling, if it is one."""
    if name.upper() in SETTINGS:
        return None
    return next(iter(get_close_matches(name.upper(), SETTINGS, n=1, cutoff=likeness)), None)


def _check_sign_in(auth: object) -> None:
    if not isinstance(auth, Mapping):
        raise InputError("auth in secrets.toml must be a section. Write [auth] on a line of its own.")
    _require_keys(auth, SITE_KEYS, "auth")
    for name, keys in (providers(auth) or {None: auth}).items():
        _require_keys(keys, PROVIDER_KEYS, f"auth.{name}" if name else "auth")
    if auth["cookie_secret"] == EXAMPLE_COOKIE_SECRET:
        raise InputError(
            "cookie_secret in secrets.toml is the manual's example, with which anyone could forge a sign-in. "
            "Put a random text of your own there."
        )


def _require_keys(table: Secrets, keys: tuple[str, ...], section: str) -> None:
    for key in keys:
        # A public client has an empty secret.
        if not isinstance(table.get(key), str) or not (table[key] or key == "client_secret"):
            raise InputError(
                f"[{section}] in secrets.toml needs {key}, as text in quotes. Check its spelling."
            )
