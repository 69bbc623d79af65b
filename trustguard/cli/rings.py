"""`trustguard rings`."""

from typing import Annotated

import typer

from trustguard.cli.audit import reader_context
from trustguard.cli.console import counted, print_json


def rings(
    product: Annotated[str | None, typer.Option(help="Needed if there are several.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the suspected rings in a product's transaction history, the largest first."""
    from trustguard.data.display import money
    from trustguard.services.desk.rings import survey_of_product
    from trustguard.services.products import existing_product

    context = reader_context()
    survey = survey_of_product(context, existing_product(context, product))
    found = [(ring, survey.members_of([ring])) for ring in survey.rings] if survey else []
    if as_json:
        print_json(
            [
                {
                    "signs": ring.signs,
                    "taken_in": round(ring.amount, 2),
                    "known_frauds": ring.frauds,
                    "payers": len(ring.payers),
                    "members": [{"name": each.name.written, "kind": each.what} for each in members],
                }
                for ring, members in found
            ]
        )
        return
    print(f"{counted(len(found), 'suspected ring')}.")
    for ring, members in found:
        taken = money(round(ring.amount), survey.schema.currency if survey else None)
        print(f"\n{taken} from {counted(len(ring.payers), 'payer')}: {', '.join(ring.signs)}")
        print("\n".join(f"  {member.name.label}  ({member.what})" for member in members))
