"""`trustguard monitor`, and the two documents for those who govern the models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trustguard.cli.console import print_json
from trustguard.cli.modelling import Json
from trustguard.cli.notifications import unattended
from trustguard.cli.shadow import OnlyProduct
from trustguard.errors import InputError
from trustguard.files import replacing

if TYPE_CHECKING:
    from trustguard.reports.outline import Document
    from trustguard.services.context import Context
    from trustguard.services.scoring.scorers import Scorer

Out = Annotated[Path, typer.Option(metavar="FILE", help="Where to write: .pdf or .md.")]


def monitor(
    product: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, every live product.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Judge the feeds, the latest file, the latest day and the week. Exits with 3 if any has a problem."""
    from trustguard.cli.ingestion import live_context
    from trustguard.desk.health import Level
    from trustguard.services.desk.monitoring import check_health, notify_of_problems

    with unattended("monitor"):
        context = live_context()
        found = {scorer: check_health(context, scorer) for scorer in _live(context, product)}
        for scorer, checks in found.items():
            notify_of_problems(context, scorer, checks)
    if as_json:
        print_json(
            [
                {
                    "product": scorer.product,
                    "level": checks[0].level,
                    "headline": checks[0].headline,
                    "checks": checks,
                }
                for scorer, checks in found.items()
            ]
        )
    for scorer, checks in () if as_json else found.items():
        print(f"{scorer.product}: {checks[0].headline}.")
        for check in checks:
            print(f"  [{check.level}] {check.title}: {check.headline}. {check.words}")
    if any(checks[0].level is Level.PROBLEM for checks in found.values()):
        raise typer.Exit(3)


def validation(
    version: Annotated[str, typer.Argument(help="The bundle's version or its start, or a number: v3 or 3.")],
    out: Out,
) -> None:
    """Write a model's validation document."""
    from trustguard.cli.models import _context_for_listing, _model_called
    from trustguard.services.modelling.registry import list_models
    from trustguard.services.modelling.validation import validation_document

    _check_suffix(out)
    context = _context_for_listing()
    _write(validation_document(context, _model_called(list_models(context), version).model.id), out)


def management_report(
    out: Out,
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="By default, the latest month that is over.")
    ] = None,
    product: OnlyProduct = None,
) -> None:
    """Write a month's report for management."""
    from trustguard.cli.ingestion import live_context
    from trustguard.services.desk.management import management_document
    from trustguard.services.products import existing_product

    _check_suffix(out)
    context = live_context()
    (scorer,) = _live(context, existing_product(context, product))
    _write(management_document(context, scorer, month), out)


def _live(context: "Context", product: str | None) -> list["Scorer"]:
    from trustguard.services.products import scorer_for
    from trustguard.services.scoring.scorers import serving_scorers

    scorers = serving_scorers(context)
    return scorers if product is None else [scorer_for(scorers, product, ())]


def _check_suffix(out: Path) -> None:
    if out.suffix.lower() not in (".pdf", ".md"):
        raise InputError(f"'{out.name}' must end in .pdf or .md.")


def _write(document: "Document", out: Path) -> None:
    from trustguard.reports.formats import document_bytes

    with replacing(out) as scratch:
        scratch.write_bytes(document_bytes(document, out.suffix.lower()))
    print(f"Wrote {out}.")
