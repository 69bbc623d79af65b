"""`trustguard serve` and `trustguard tokens`."""

import gc
import os
import sys
from typing import Annotated

import typer

tokens = typer.Typer(no_args_is_help=True, help="Make, list and revoke the scoring API's tokens.")
MAX_CONNECTIONS = 1_000


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Put TLS in front of any other.")
    ] = "127.0.0.1",
    demo: Annotated[bool, typer.Option(help="Score into the demo workspace, not your own.")] = False,
) -> None:
    """Run the scoring API."""
    # For a few rows, handing work to other threads costs more than the work.
    for pool in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    import uvicorn

    from trustguard.api.app import create_app
    from trustguard.services.admin.tokens import list_tokens
    from trustguard.services.admin.workspaces import enter_workspace
    from trustguard.services.context import OWNER, owner_context

    app = create_app(enter_workspace(OWNER, demo=demo).workspace)
    names = ", ".join(scorer.name for scorer in app.state.serving.scorers())
    print(f"Scoring with {names}. Docs: http://{host}:{port}/docs", file=sys.stderr)
    if all(token.revoked_at for token in list_tokens(owner_context())):
        print("Calls need a token. Make one with `trustguard tokens create NAME`.", file=sys.stderr)
    gc.freeze()  # Otherwise a full collection walks every imported module while requests wait.
    uvicorn.run(app, host=host, port=port, access_log=False, limit_concurrency=MAX_CONNECTIONS, ws="none")


@tokens.command()
def create(name: Annotated[str, typer.Argument(help="Who will use it, such as 'payment switch'.")]) -> None:
    """Print a new token. It is not stored, so it cannot be shown again."""
    from trustguard.services.admin.tokens import create_token
    from trustguard.services.context import owner_context

    print(create_token(owner_context(), name))


@tokens.command(name="list")
def show() -> None:
    """Each token's name, maker and state."""
    from trustguard.workspace.folder import own_or_blank_workspace
    from trustguard.workspace.tokens import listed

    for token in listed(own_or_blank_workspace()):
        state = f"revoked {token.revoked_at:%Y-%m-%d}" if token.revoked_at else "in use"
        print(f"{token.name}\tmade {token.created_at:%Y-%m-%d} by {token.created_by}\t{state}")


@tokens.command()
def revoke(name: str) -> None:
    """Refuse a token from its next call on."""
    from trustguard.services.admin.tokens import revoke_token
    from trustguard.services.context import owner_context

    revoke_token(owner_context(), name)
    print(f"Revoked '{name}'.")
