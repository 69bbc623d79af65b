"""The command that writes a risk report."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trustguard.cli.console import progress_bars
from trustguard.cli.modelling import DayFirst, DecimalComma, History, JoinFiles, TimeZone
from trustguard.errors import InputError

FACT_HELP = (
    "What the data cannot show; repeat it for several. For example disputed, card-stolen, pep, "
    "sanctions-match, dormant, missing-originator, wallet."
)


def report(
    out: Annotated[Path, typer.Option(help="Where to write: .md, .pdf or .json.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Transactions. Leave it out to report on a note.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="BUNDLE", help="A bundle from `trustguard train`.")
    ] = None,
    row: Annotated[int | None, typer.Option(help="Which row, counted from 1; the first by default.")] = None,
    history: History = None,
    join: JoinFiles = None,
    day_first: DayFirst = None,
    time_zone: TimeZone = None,
    decimal_comma: DecimalComma = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="The situation, in your own words.")] = "",
    fact: Annotated[list[str] | None, typer.Option(metavar="NAME", help=FACT_HELP)] = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="What the note is not to be taken to say; repeatable."),
    ] = None,
    wallet_level: Annotated[
        int | None, typer.Option(help="0 or 1: compare with that wallet's limits.")
    ] = None,
    llm: Annotated[
        bool | None,
        typer.Option("--llm/--no-llm", help="Send the case, without identifiers, to the LLM writer."),
    ] = None,
) -> None:
    """Write a report that cites regulation, on a transaction or on a situation told in words."""
    from trustguard.data.writing import protect_inputs
    from trustguard.reports.findings import ReportRequest
    from trustguard.reports.formats import format_of, save_report
    from trustguard.services.context import OWNER, Context
    from trustguard.services.regulations.reports import write_report
    from trustguard.workspace.folder import own_or_blank_workspace

    format_of(out)
    protect_inputs(out, file, model, history, *(join or ()))
    if file and not model:
        raise InputError("A report on a transaction needs a model. Give --model BUNDLE.")
    if not file and (model or history or join or row is not None):
        raise InputError(
            "--model, --row, --history and --join need a FILE of transactions. Give one, or only --note."
        )
    with progress_bars() as progress:
        explanation = None
        if file and model:
            from trustguard.models.bundle import load_bundle
            from trustguard.scoring.explanations import explain

            progress("Explaining")
            bundle = load_bundle(model).reading(
                day_first=day_first, time_zone=time_zone, decimal_comma=decimal_comma
            )
            explanation = explain(bundle, file, row=1 if row is None else row, history=history, join=join)
        case = ReportRequest(
            explanation=explanation,
            note=note,
            facts=tuple(fact or ()),
            cleared=tuple(clear or ()),
            wallet_level=wallet_level,
        )
        written = write_report(Context(OWNER, own_or_blank_workspace()), case, llm=llm, progress=progress)
    save_report(written, out)
    print(
        f"Wrote {out}. Provisions cited: {len(written.citations)}.",
        *written.notices,
        *(
            f"The note suggests: {each.label}. To confirm it, add --fact {each.key}."
            for each in written.suggested
        ),
        sep="\n",
        file=sys.stderr,
    )
