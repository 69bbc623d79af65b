"""`trustguard app`: the dashboard."""

from typing import Annotated

import typer


def app(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 8501, or the next free.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open it in the browser, where there is a screen.")] = True,
    host: Annotated[str, typer.Option(help="The address to listen on, for a team or a demo.")] = "127.0.0.1",
) -> None:
    """Open the dashboard. Without sign-in or the demo setting, it serves this machine alone."""
    from trustguard.ui.server import serve

    serve(host=host, port=port, browser=browser)
