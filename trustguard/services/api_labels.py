"""Labels sent to the API for transactions that it scored."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from trustguard.data.schema import Schema
from trustguard.desk.feedback import present
from trustguard.services.context import Clearance, Context
from trustguard.services.submissions import Refusal
from trustguard.workspace import answers, labels, ledger
from trustguard.workspace.answers import Kept
from trustguard.workspace.database import now
from trustguard.workspace.labels import Origin
from trustguard.workspace.overlap import ACCOUNT, IDENTITY, TIME


class Unknown(Refusal):
    """The ledger has no transaction under this id."""


def take_labels(context: Context, schema: Schema, told: Sequence[tuple[str, bool]]) -> int:
    """How many say something new. A label counts from now, and sending it again does not move its date."""
    context.require(Clearance.ANALYST)
    workspace, clock = context.workspace, ledger.clock_of(schema)
    with workspace.reading() as connection:
        kept = answers.find(connection, [name for name, _ in told])
    by_source: dict[str, dict[str, dict[str, Any]]] = {}
    for position, (name, fraud) in enumerate(told):
        identity = _identity(kept.get(name), clock, position)
        by_source.setdefault(kept[name].source, {})[name] = identity | {"label": int(fraud)}
    new = [
        row for source, rows in by_source.items() for row in _news(context, source, schema, [*rows.values()])
    ]
    if new:
        subject = ", ".join(by_source)
        with context.changing(Clearance.ANALYST, "labels sent", subject, labels=len(new)) as connection:
            labels.add(connection, new)
    return len(new)


def _identity(kept: Kept | None, clock: str, position: int) -> dict[str, Any]:
    if kept is None:
        raise Unknown("The API has scored no transaction with this id. Score it first.", position, "id")
    if not kept.identity or kept.identity["clock"] != clock:
        raise Unknown(
            "This transaction is not in the live model's ledger, so it cannot take a label: "
            "it had no time, or a model of other data scored it.",
            position,
            "id",
        )
    return kept.identity


def _news(context: Context, source: str, schema: Schema, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    accounts = pl.Series([row[ACCOUNT] for row in rows], dtype=pl.String)
    parties = None if accounts.has_nulls() else accounts
    earlier = labels.given(context.workspace, source, ledger.clock_of(schema), parties, origin=Origin.API)
    said = set(earlier.select(*IDENTITY, "label").rows())
    today = present(context.workspace, source, schema, now())
    return [
        row | {"source": source, "copy": 0, "dated": max(today, row[TIME]), "origin": Origin.API.value}
        for row in rows
        if tuple(row[name] for name in (*IDENTITY, "label")) not in said
    ]
