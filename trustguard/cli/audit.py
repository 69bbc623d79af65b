"""`trustguard audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from trustguard.services.context import Context

audit = typer.Typer(no_args_is_help=True, help="Verify or export the audit log.")


@audit.command()
def verify(
    head: Annotated[str, typer.Option(help="An earlier export's file or head, to find a cut-off end.")] = "",
) -> None:
    """Find an edited or removed entry. Exits with 1 if there is one."""
    from trustguard.data.reading import read_table
    from trustguard.services.admin.audit import head_of, verify_log

    found = verify_log(reader_context(), head_of(read_table(head)) if Path(head).suffix else head)
    if found.fault:
        print(found.fault)
        raise typer.Exit(1)
    print_head(found.head)


@audit.command()
def export(out: Annotated[Path, typer.Option(help="A .csv, .parquet or .xlsx file.")]) -> None:
    """Write the whole log, and print its head. Keep either where the workspace's users cannot change it."""
    from trustguard.data.writing import write_table
    from trustguard.services.admin.audit import head_of, log_table

    table = log_table(reader_context())
    write_table(table, out)
    print(head_of(table))


def print_head(head: str) -> None:
    print(f"The log is whole. Its head is {head}" if head else "The log is empty.")


def reader_context() -> "Context":
    """The owner in a workspace that exists. A mistyped TRUSTGUARD_HOME must not pass for an empty one."""
    from trustguard.services.context import OWNER, Context
    from trustguard.workspace.folder import own_workspace

    return Context(OWNER, own_workspace(create=False))
