"""What the dashboard's server does as it starts, whichever command started it."""

import logging
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import streamlit as st
from streamlit.web.server.server_util import get_display_address, get_url

from trustguard.errors import InputError
from trustguard.services.unattended.delivery import delivering
from trustguard.ui.auth.modes import server_mode
from trustguard.ui.auth.secrets_file import UnreadableSecrets
from trustguard.ui.server import wait_until_warm


def start_up() -> Callable[[st.App], AbstractAsyncContextManager[None]]:
    """Check the settings, before Streamlit reads the secrets itself, and give the lifespan for `st.App`."""
    try:
        server_mode()
    except UnreadableSecrets:
        raise
    except InputError as error:
        logging.getLogger(__name__).error("Nobody is let in. %s", error)
    return _lifespan


@asynccontextmanager
async def _lifespan(app: st.App) -> AsyncIterator[None]:
    threading.Thread(target=_warm_up, daemon=True).start()
    if not st.get_option("server.headless"):
        address = get_url(get_display_address(st.get_option("server.address")))
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    with delivering():
        yield


def _warm_up() -> None:
    with suppress(InputError):  # Every page will say so.
        wait_until_warm()
