"""`trustguard app`: the dashboard."""

from typing import Annotated

import typer


def app(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 8501, or the next free.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open it in the browser, where there is a screen.")] = True,
) -> None:
    """Open the dashboard, for a browser on this machine."""
    from trustguard.ui.server import serve

    serve(port=port, browser=browser)
