"""`trustguard retrain`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from trustguard.cli.console import print_json, progress_bars
from trustguard.cli.ingestion import live_context
from trustguard.cli.modelling import Json
from trustguard.cli.models import model_fields
from trustguard.errors import InputError

if TYPE_CHECKING:
    from trustguard.services.unattended.retraining import Retrained


def retrain(
    product: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if several are live.")] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Run it in shadow, unless another model is there already.")
    ] = False,
    promote: Annotated[
        bool, typer.Option("--promote-if-better", help="Make it live if it wins by more than the noise.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Train the live model's recipe on the history and its labels, and compare the two."""
    from trustguard.services.modelling.registry import find_model, promote_model
    from trustguard.services.modelling.shadow import running_shadow, start_shadow
    from trustguard.services.products import scorer_for
    from trustguard.services.scoring.scorers import serving_scorers
    from trustguard.services.unattended import retraining

    context = live_context()
    scorers = serving_scorers(context)
    if product is None and len(scorers) > 1:
        names = ", ".join(f"'{scorer.product}'" for scorer in scorers)
        raise InputError(f"Several products are live. Choose one with --product: {names}.")
    with progress_bars() as progress:
        done = retraining.retrain(context, scorer_for(scorers, product, ()), progress=progress)
    told = _fields(done)
    # Someone may have promoted another model while this one trained.
    if promote and done.is_better and find_model(context, done.champion.model.id).live:
        promote_model(context, done.challenger.model.id)
        told |= {"live": True, "promoted": True}
    # A new shadow would throw away the evidence that the running one has gathered.
    running = running_shadow(context, told["product"])
    if shadow and not (running or told["live"]):
        running = start_shadow(context, done.challenger.model.id)
    told["in_shadow"] = running and find_model(context, running.model_id).model.number
    if as_json:
        print_json(told)
    else:
        print(*_sentences(done, told), sep="\n")


def _fields(done: "Retrained") -> dict[str, Any]:
    told = model_fields(done.challenger) | {
        "trained": done.trained,
        "promoted": False,
        "better": done.is_better,
    }
    told |= {
        "live_version": done.champion.facts.version,
        "comparison": None,
        "not_compared": done.not_compared,
    }
    if done.compared:
        both = done.compared.comparison
        told["comparison"] = {
            "verdict": both.verdict,
            "basis": done.compared.basis,
            "rows": both.challenger.rows,
            "frauds": both.challenger.frauds,
            "challenger_ap": both.challenger.ap,
            "live_ap": both.champion.ap,
            "gain_interval": both.gain.interval,
        }
    return told | {"warnings": done.challenger.card.warnings}


def _sentences(done: "Retrained", told: dict[str, Any]) -> list[str]:
    challenger, champion = done.challenger, done.champion
    if challenger is champion:
        return [f"Nothing is new: the live model, {champion.title}, has learnt from these labels."]
    lines = [
        f"{challenger.title} is trained." if done.trained else f"Nothing is new since {challenger.title}."
    ]
    if found := told["comparison"]:
        rows = "On {rows:,} rows with {frauds:,} frauds, its AP is {challenger_ap:.3f} against {live_ap:.3f}."
        lines += [f"{rows.format(**found)} {found['verdict']}", found["basis"]]
    else:
        lines.append(f"It cannot be compared fairly with the live model. {done.not_compared}")
    lines += [f"Warning: {warning}" for warning in told["warnings"]]
    if told["promoted"]:
        return [*lines, f"It is live for '{challenger.model.product}'."]
    if number := told["in_shadow"]:
        own = number == challenger.model.number
        lines.append("It is in shadow." if own else f"v{number} stays in shadow.")
    command = f"trustguard models promote v{challenger.model.number}"
    return [*lines, f"v{champion.model.number} stays live. To change that, run `{command}`."]
