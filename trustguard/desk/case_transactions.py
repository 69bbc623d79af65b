"""A case's transactions as its papers list them: all of them, in the order in which they happened."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from trustguard.data import events
from trustguard.data.display import moment, readable
from trustguard.data.events import Status
from trustguard.data.schema import Role, Schema
from trustguard.desk.cases import Alert, alerts_where
from trustguard.desk.evidence import kept_model, stored_inputs
from trustguard.desk.tables import alerts
from trustguard.workspace.folder import Workspace


@dataclass(frozen=True)
class CaseTransaction:
    alert: Alert
    schema: Schema
    type: str
    incoming: bool
    status: Status

    @property
    def time(self) -> str:
        return time_of(self.alert, self.schema)

    @property
    def size(self) -> float:
        return abs(self.alert.amount or 0)

    @property
    def settled(self) -> bool:
        return self.status is Status.SETTLED

    @property
    def event(self) -> str:
        """Such as "Transfer, out, declined"."""
        direction = "in" if self.incoming else "out"
        parts = [
            self.type,
            "" if self.type.endswith(f" {direction}") else direction,
            "" if self.settled else self.status.name.lower(),
        ]
        return ", ".join(filter(None, parts))

    @property
    def name(self) -> str:
        if self.alert.transaction_id:
            return f"transaction {self.alert.transaction_id}"
        return f"the transaction of {self.time}" if self.time else f"alert {self.alert.number}"


def transactions_in(workspace: Workspace, case_number: int) -> list[CaseTransaction]:
    with workspace.reading() as connection:
        filed = alerts_where(connection, alerts.c.case_number == case_number)
    inputs, found = stored_inputs(workspace, [alert.number for alert in filed]), []
    for model in {alert.model for alert in filed}:
        own, schema = [alert for alert in filed if alert.model == model], kept_model(workspace, model).schema
        rows = [inputs[alert.number] for alert in own]
        for alert, row, event in zip(own, rows, events_of(rows, schema), strict=True):
            found.append(
                CaseTransaction(alert, schema, readable(row.get(schema.name(Role.TYPE) or "") or ""), *event)
            )
    return sorted(found, key=lambda each: (each.alert.time or 0, each.alert.number))


def time_of(alert: Alert, schema: Schema) -> str:
    if alert.time is None:
        return ""
    return moment(
        datetime(1970, 1, 1) + timedelta(microseconds=alert.time) if schema.dated else alert.time, schema
    )


def events_of(rows: list[dict[str, Any]], schema: Schema) -> list[tuple[bool, Status]]:
    """For each conformed row, whether money came in, and whether it settled."""
    names = [schema[role] for role in (Role.TYPE, Role.DIRECTION, Role.STATUS) if schema.has(role)]
    if not names:
        return [(False, Status.SETTLED)] * len(rows)
    cells = pl.DataFrame(
        [[row.get(name) for name in names] for row in rows], dict.fromkeys(names, pl.String), orient="row"
    )
    # The first column gives a constant formula the table's length.
    read = cells.select(
        pl.first().alias("any"), incoming=events.incoming(schema), status=events.status(schema)
    )
    return [(incoming, Status(code)) for _, incoming, code in read.rows()]
