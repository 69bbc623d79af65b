"""`trustguard models` and `trustguard products`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trustguard.cli.console import counted, print_json
from trustguard.cli.ingestion import warn_of_missing_history
from trustguard.cli.modelling import Json
from trustguard.cli.side_tables import warn_of_missing_tables
from trustguard.errors import InputError

if TYPE_CHECKING:
    from trustguard.services.context import Context
    from trustguard.services.modelling.registry import Entry

models = typer.Typer(no_args_is_help=True, help="List, import and promote the workspace's models.")
products = typer.Typer(no_args_is_help=True, help="List the streams of traffic, such as Cards and Wallet.")


@models.command(name="list")
def list_models(as_json: Json = False) -> None:
    """Each kept model, the newest first."""
    from trustguard.services.modelling import registry

    entries = registry.list_models(_context_for_listing())
    if as_json:
        print_json([model_fields(entry) for entry in entries])
        return
    for entry in entries:
        model, state = entry.model, "live" if entry.live else "not live"
        print(f"v{model.number}", entry.facts.version, model.name, model.product, state, sep="\t")


@models.command(name="import")
def import_model(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A bundle from `trustguard train`.")],
    product: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, the product with the same columns.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Keep a bundle in the workspace. It scores nothing until it is promoted."""
    from trustguard.models.bundle import load_bundle
    from trustguard.services.context import owner_context
    from trustguard.services.modelling import registry
    from trustguard.services.products import product_called

    bundle, context = load_bundle(file), owner_context()
    same = bundle.version, bundle.threshold
    kept = next(
        (e for e in registry.list_models(context) if (e.facts.version, e.facts.threshold) == same), None
    )
    if kept and product and product_called(context, product) != kept.model.product:
        raise InputError(
            f"This model is in the workspace already, as {kept.title} of '{kept.model.product}'."
        )
    entry = kept or registry.import_model(context, file.name, file.read_bytes(), product)
    if as_json:
        print_json(model_fields(entry))
        return
    done = "was imported before" if kept else "is imported"
    print(f"{entry.title}, version {entry.facts.version}, {done} for '{entry.model.product}'.")
    if not entry.live:
        print(f"Make it live with `trustguard models promote v{entry.model.number}`.")


@models.command()
def promote(
    version: Annotated[str, typer.Argument(help="The bundle's version or its start, or a number: v3 or 3.")],
    as_json: Json = False,
) -> None:
    """Make a model the live one of its product. Other products keep theirs."""
    from trustguard.services.history import missing_history
    from trustguard.services.modelling import registry

    context = _context_for_listing()
    entry = _model_called(registry.list_models(context), version)
    if not entry.live:
        registry.promote_model(context, entry.model.id)
    product = entry.model.product
    if as_json:
        print_json(model_fields(entry) | {"live": True})
    else:
        print(f"{entry.title} is live for '{product}'.")
    warn_of_missing_history(missing_history(context, product, entry.bundle), product)
    warn_of_missing_tables(context, product, entry.bundle.schema)


@products.command(name="list")
def list_products(as_json: Json = False) -> None:
    """Each product's live model and the size of its history."""
    from trustguard.services import products as service
    from trustguard.services.modelling import registry

    context = _context_for_listing()
    live = {entry.model.product: entry for entry in registry.list_models(context) if entry.live}
    found = [(each, live.get(each.product.name)) for each in service.list_products(context)]
    if as_json:
        print_json(
            [
                {
                    "name": each.product.name,
                    "live_version": entry and entry.facts.version,
                    "models": each.models,
                    "transactions": each.transactions,
                }
                for each, entry in found
            ]
        )
        return
    for each, entry in found:
        model = entry.title if entry else "no live model"
        print(each.product.name, model, counted(each.transactions, "transaction"), sep="\t")


def _context_for_listing() -> "Context":
    """Where there is no workspace yet, the lists are empty and none is made."""
    from trustguard.services.context import OWNER, Context
    from trustguard.workspace.folder import own_or_blank_workspace

    return Context(OWNER, own_or_blank_workspace())


def _model_called(entries: list["Entry"], typed: str) -> "Entry":
    """A number goes before the start of a version. A short number is never taken for one."""
    name = typed.strip().lower()
    found = [entry for entry in entries if name.removeprefix("v") == str(entry.model.number)]
    if not found and name and not (name.isdecimal() and len(name) < 4):
        found = [entry for entry in entries if entry.facts.version.startswith(name)]
    if not found:
        raise InputError(f"There is no model '{typed}'. `trustguard models list` shows those there are.")
    if len(found) > 1:
        numbers = ", ".join(f"v{entry.model.number}" for entry in found)
        raise InputError(f"'{typed}' fits several models. Name one by its number: {numbers}.")
    return found[0]


def model_fields(entry: "Entry") -> dict[str, Any]:
    model, facts = entry.model, entry.facts
    named = {"number": model.number, "version": facts.version, "name": model.name, "product": model.product}
    return named | {"live": entry.live, "threshold": facts.threshold}
