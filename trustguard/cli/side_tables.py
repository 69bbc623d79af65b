"""Commands for the side tables that a product keeps."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trustguard.cli.audit import reader_context
from trustguard.cli.console import counted, print_json
from trustguard.cli.modelling import DayFirst, DecimalComma, Json
from trustguard.cli.notifications import unattended
from trustguard.errors import InputError

if TYPE_CHECKING:
    from trustguard.data.schema import Schema
    from trustguard.services.context import Context
    from trustguard.services.side_tables import Refreshed

tables = typer.Typer(no_args_is_help=True, help="Refresh, list or remove a product's side tables.")
JoinFiles = Annotated[
    list[Path] | None,
    typer.Option("--join", metavar="FILE", help="A side table to refresh first. Repeat it for several."),
]
Product = Annotated[
    str | None, typer.Option(metavar="NAME", help="Needed if several products have side tables.")
]


@tables.command()
@unattended("tables refresh")
def refresh(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Customers, events or the like.")],
    product: Product = None,
    day_first: DayFirst = None,
    decimal_comma: DecimalComma = None,
    as_json: Json = False,
) -> None:
    """Add new events, and replace changed rows. A second run changes nothing."""
    from trustguard.data.corrections import with_conventions
    from trustguard.services.side_tables import refresh_tables

    context = reader_context()
    name, schemas = _product(context, product)
    given, refusals = [(file.name, file) for file in files], []
    for schema in schemas:
        try:
            reading = with_conventions(schema, day_first=day_first, decimal_comma=decimal_comma)
            results = refresh_tables(context, name, reading, given)
            break
        except InputError as refusal:  # The files may be for a model that is not live yet.
            refusals.append(refusal)
    else:
        raise refusals[0]
    if as_json:
        print_json([{"product": name, **asdict(result)} for result in results])
    else:
        print(*map(refresh_words, results), sep="\n")


@tables.command(name="list")
def list_tables(as_json: Json = False) -> None:
    """Each product's side tables, with their sizes and last refresh."""
    from trustguard.services.products import product_names
    from trustguard.workspace import side_tables

    context = reader_context()
    found = [
        each for name in product_names(context) for each in side_tables.of_product(context.workspace, name)
    ]
    if as_json:
        print_json(
            [
                {
                    "product": t.product,
                    "table": t.layout.name,
                    "events": t.layout.events,
                    "rows": t.rows,
                    "refreshed_at": t.stored_at,
                }
                for t in found
            ]
        )
        return
    for each in found:
        size = counted(each.rows, "event" if each.layout.events else "row")
        print(each.product, each.layout.name, size, f"{each.stored_at:%Y-%m-%d %H:%M}", sep="\t")


@tables.command()
def remove(
    name: Annotated[str, typer.Argument(help="From `trustguard tables list`.")], product: Product = None
) -> None:
    """Delete a table, as after a wrong file. A model that reads it scores nothing until it is back."""
    from trustguard.services.side_tables import remove_table

    context = reader_context()
    remove_table(context, _product(context, product)[0], name)
    print(f"'{name}' is removed.")


def refresh_words(result: "Refreshed") -> str:
    changes = f"{result.added:,} added, {result.replaced:,} replaced"
    return f"Side table '{result.table}': {changes}. It has {counted(result.rows, 'row')}."


def refresh_first(context: "Context", product: str, schema: "Schema", files: list[Path] | None) -> None:
    """For `--join` on a command that records."""
    from trustguard.services.side_tables import refresh_tables

    for result in refresh_tables(context, product, schema, [(f.name, f) for f in files]) if files else ():
        print(refresh_words(result), file=sys.stderr)


def warn_of_missing_tables(context: "Context", product: str, schema: "Schema") -> None:
    from trustguard.features.side_tables.lookup import table_needed
    from trustguard.services.side_tables import missing_tables

    if missing := missing_tables(context, product, schema):
        command = f"trustguard tables refresh FILE --product {shlex.quote(product)}"
        print("Warning:", table_needed(missing, f"Add each with `{command}`."), file=sys.stderr)


def _product(context: "Context", typed: str | None) -> tuple[str, list["Schema"]]:
    """The product, and the schemas of its models that read side tables: the live one's first."""
    from trustguard.services.products import product_called
    from trustguard.services.scoring.scorers import list_scorers

    found: dict[str, list[Schema]] = {}
    for scorer in list_scorers(context):
        if scorer.bundle.schema.joins and (not typed or scorer.product == product_called(context, typed)):
            found.setdefault(scorer.product, []).append(scorer.bundle.schema)
    if len(found) > 1:
        raise InputError(f"Several products have side tables. Choose one with --product: {', '.join(found)}.")
    if not found:
        whose = f"of '{typed}'" if typed else "in the workspace"
        raise InputError(f"No model {whose} reads side tables. Train one with --join, and import it.")
    name, schemas = found.popitem()
    return name, list(dict.fromkeys(schemas))
