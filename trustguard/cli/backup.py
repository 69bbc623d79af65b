"""`trustguard backup` and `restore`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from trustguard.cli.audit import print_head, reader_context

Salvage = Annotated[
    bool, typer.Option("--salvage", help="Take what is left if something is damaged, and exit with 1.")
]


def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to write.")], salvage: Salvage = False
) -> None:
    """Check the whole workspace and copy it into one file. The app may keep running."""
    from trustguard.services.admin.backups import back_up
    from trustguard.workspace.database import salvaging

    with salvaging() if salvage else nullcontext():
        context = reader_context()
    faults = back_up(context, file, salvage=salvage)
    print(f"Wrote the workspace to {file}. It holds customers' data, unencrypted.")
    _exit_if_damaged(faults)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `trustguard backup` wrote.")],
    salvage: Salvage = False,
) -> None:
    """Check a backup and unpack it into TRUSTGUARD_HOME, which must be new or empty."""
    from trustguard.services.admin import backups
    from trustguard.workspace.settings import load_settings

    restored = backups.restore(file, salvage=salvage)
    if not restored.faults:
        print_head(restored.head)
    print(f"Restored the workspace to {load_settings().home}.")
    _exit_if_damaged(restored.faults)


def _exit_if_damaged(faults: list[str]) -> None:
    from trustguard.workspace.integrity import listing

    if faults:
        print(f"It is not whole:\n{listing(faults)}")
        raise typer.Exit(1)
