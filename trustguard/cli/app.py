"""`trustguard app`: the dashboard."""

import runpy
import sys
from typing import Annotated

import typer

from trustguard import shipped


def app(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 8501, or the next free.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open it in the browser, where there is a screen.")] = True,
) -> None:
    """Open the dashboard, for a browser on this machine."""
    # Streamlit reads .streamlit/config.toml beside the script, wherever it is started from.
    arguments = ["run", str(shipped.APP), "--server.address=127.0.0.1"]
    if port:
        arguments.append(f"--server.port={port}")
    if not browser:
        arguments.append("--server.headless=true")
    sys.argv = ["streamlit", *arguments]
    runpy.run_module("streamlit", run_name="__main__")
