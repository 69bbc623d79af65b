"""Starting the dashboard's server."""

import gc
import signal
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module

from streamlit.web.cli import main as streamlit

from trustguard import shipped
from trustguard.errors import InputError
from trustguard.libraries import preload_xgboost

_warming = threading.Lock()


def serve(*, host: str, port: int | None, browser: bool) -> None:
    # Streamlit reads .streamlit/config.toml beside the script, wherever it is started from.
    arguments = ["run", str(shipped.APP), f"--server.address={host}"]
    if port:
        arguments.append(f"--server.port={port}")
    if not browser:
        arguments.append("--server.headless=true")
    # The server raises Ctrl+C again once it has shut down, which would be reported as a failure.
    signal.signal(signal.SIGINT, lambda *_: sys.exit())
    streamlit.main(arguments, prog_name="streamlit")


def wait_until_warm() -> None:
    """Plotly and Polars use whatever is in `sys.modules`, so no page may run during an import."""
    with _warming:
        _warm_up()


@cache
def _warm_up() -> None:
    """Load what a first score needs. The server does it while the browser is still loading the page."""
    preload_xgboost()
    import_module("pandas")
    from trustguard.services.scoring.scorers import cached_bundle

    with suppress(InputError):  # The page that needs it will say so.
        cached_bundle(shipped.DEMO_MODEL)
    # A page gives up the GIL at each query, and beside a busy thread would wait 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    gc.freeze()  # Otherwise every collection walks these libraries' objects, and an edit waits for it.
