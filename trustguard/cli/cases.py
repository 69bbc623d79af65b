"""`trustguard cases`: a case's file, and the register of STRs."""

from pathlib import Path
from typing import Annotated

import typer

from trustguard.cli.audit import reader_context
from trustguard.errors import InputError
from trustguard.files import replacing

cases = typer.Typer(no_args_is_help=True, help="Write a case's file, or the register of STRs.")


@cases.command()
def file(
    number: Annotated[int, typer.Argument(help="The case's number.", min=1, max=2**31 - 1)],
    out: Annotated[Path, typer.Option(help="A .pdf or .md file.")],
    with_str: Annotated[
        bool, typer.Option("--with-str", help="Include the STR's stages and grounds.")
    ] = False,
) -> None:
    """Write the whole of a case as one document, for an auditor."""
    from trustguard.services.desk.case_file import export_case

    if out.suffix.lower() not in (".pdf", ".md"):
        raise InputError(f"A case file cannot be written to '{out.name}'. End the name in .pdf or .md.")
    _write(out, export_case(reader_context(), number, with_str=with_str, suffix=out.suffix.lower()))


@cases.command()
def strs(out: Annotated[Path, typer.Option(help="A .csv, .parquet or .xlsx file.")]) -> None:
    """Write the register of STRs that are recommended, approved or filed."""
    from trustguard.services.desk.strs import export_register

    _write(out, export_register(reader_context(), out.suffix))


def _write(out: Path, content: bytes) -> None:
    with replacing(out.expanduser()) as scratch:
        scratch.write_bytes(content)
    print(f"Wrote {out}.")
