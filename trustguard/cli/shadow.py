"""`trustguard models shadow`."""

from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from trustguard.cli.console import counted, print_json, progress_bars
from trustguard.cli.modelling import Json
from trustguard.errors import InputError

if TYPE_CHECKING:
    from trustguard.services.modelling.shadow import ShadowRun

OnlyProduct = Annotated[str | None, typer.Option(metavar="NAME", help="Needed if there are several.")]


def shadow(
    version: Annotated[str | None, typer.Argument(help="Put this model in shadow, such as v3.")] = None,
    product: OnlyProduct = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the shadow run.")] = False,
    promote: Annotated[bool, typer.Option("--promote", help="Make the challenger live.")] = False,
    as_json: Json = False,
) -> None:
    """Try a challenger on live traffic, where it decides nothing. Without a version, show how it is doing."""
    from trustguard.cli.models import _context_for_listing, _model_called
    from trustguard.services.modelling import registry
    from trustguard.services.modelling import shadow as service
    from trustguard.services.products import existing_product

    if sum((version is not None, stop, promote)) > 1:
        raise InputError("Give only one of a version, --stop and --promote.")
    context = _context_for_listing()
    if version is not None:
        entry = _model_called(registry.list_models(context), version)
        if product and existing_product(context, product) != entry.model.product:
            raise InputError(f"{entry.title} is a model of '{entry.model.product}'.")
        product = service.start_shadow(context, entry.model.id).product
    product = existing_product(context, product)
    if stop and (running := service.running_shadow(context, product)):
        service.stop_shadow(context, running.model_id)
    with progress_bars() as progress:
        run = service.compare_shadow(context, product, progress)
    if promote and not run:
        raise InputError(f"No model is in shadow for '{product}'. Start one with `models shadow VERSION`.")
    if promote and run:
        registry.promote_model(context, run.challenger.model.id)
    if as_json:
        state = "promoted" if promote else "running" if run else "none"
        versions = {name: run and getattr(run, name).facts.version for name in ("challenger", "live")}
        print_json({"product": product, "state": state, **versions, "result": run and run.result})
    elif run:
        _print_run(run, promoted=promote)
    else:
        print(f"No model is in shadow for '{product}'.")


def _print_run(run: "ShadowRun", *, promoted: bool) -> None:
    result, product = run.result, run.shadow.product
    print(f"{run.challenger.title} {'was' if promoted else 'is'} in shadow for '{product}'.")
    print(result.verdict)
    if result.traffic.transactions:
        sides = f"Challenger, v{run.challenger.model.number}", f"Live, v{run.live.model.number}"
        table = Table(f"On {counted(result.traffic.transactions, 'transaction')}", *sides, box=None)
        for row in result.table():
            table.add_row(*row)
        Console(width=140, highlight=False).print(table)
    for caveat in result.caveats:
        print(caveat)
    if promoted:
        print(f"{run.challenger.title} is live for '{product}'.")
