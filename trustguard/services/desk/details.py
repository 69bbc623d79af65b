"""A stored transaction's source columns and its parties' details."""

import polars as pl

from trustguard.desk.cases import Alert
from trustguard.desk.details import Details, details_in
from trustguard.desk.evidence import kept_model, stored_inputs, typed
from trustguard.ledger.records import KEY, records_of
from trustguard.ledger.snapshot import Snapshot
from trustguard.services.context import Clearance, Context
from trustguard.workspace import side_tables


def details_of(context: Context, alert: Alert) -> Details:
    """Once its product's history has been forgotten, only the inputs that the alert kept are left."""
    context.require(Clearance.ANALYST)
    workspace = context.workspace
    schema = kept_model(workspace, alert.model).schema
    record = Snapshot.of(workspace, alert.product, schema).records(pl.col(KEY) == alert.key)
    if record.is_empty():
        record = records_of(
            typed([stored_inputs(workspace, [alert.number])[alert.number]], schema), schema, 0
        )
    return details_in(record, schema, side_tables.of_product(workspace, alert.product))
