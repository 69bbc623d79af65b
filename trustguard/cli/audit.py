"""`trustguard audit`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

audit = typer.Typer(no_args_is_help=True, help="Verify or export the audit log.")


@audit.command()
def verify(
    head: Annotated[str, typer.Option(help="An earlier export's file or head, to find a cut-off end.")] = "",
) -> None:
    """Find an edited or removed entry. Exits with 1 if there is one."""
    from trustguard.data.reading import read_table
    from trustguard.services.audit import head_of, verify_log
    from trustguard.services.context import owner_context

    found = verify_log(owner_context(), head_of(read_table(head)) if Path(head).suffix else head)
    if found.fault:
        print(found.fault)
        raise typer.Exit(1)
    print(f"The log is whole. Its head is {found.head}" if found.head else "The log is empty.")


@audit.command()
def export(out: Annotated[Path, typer.Option(help="A .csv, .parquet or .xlsx file.")]) -> None:
    """Write the whole log, and print its head. Keep either where the workspace's users cannot change it."""
    from trustguard.data.writing import write_table
    from trustguard.services.audit import head_of, log_table
    from trustguard.services.context import owner_context

    table = log_table(owner_context())
    write_table(table, out)
    print(head_of(table))


def backup(file: Annotated[Path, typer.Argument(help="The zip file to write.")]) -> None:
    """Copy the whole workspace into one file. The app may keep running."""
    from trustguard.services.audit import back_up
    from trustguard.services.context import owner_context

    print(f"Wrote {back_up(owner_context(), file):,} files to {file}. It holds customers' data, unencrypted.")


def restore(file: Annotated[Path, typer.Argument(help="A file that `trustguard backup` wrote.")]) -> None:
    """Unpack a backup into TRUSTGUARD_HOME, which must be new or empty, and verify its audit log."""
    from trustguard.workspace import backup as backups
    from trustguard.workspace.settings import load_settings

    home = load_settings().home
    backups.restore(file, home)
    print(f"Restored the workspace to {home}.")
    verify()
