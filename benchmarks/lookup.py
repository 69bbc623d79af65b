"""Search and profiles on a simulated bank of ten million transactions, a tenth of them to one biller.

`python -m benchmarks.lookup [--rows N] [--home FOLDER]`. A folder that holds a workspace is used as it is.
"""

import io
import json
from pathlib import Path

import polars as pl

import trustguard
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.data.writing import table_bytes
from trustguard.services.context import owner_context
from trustguard.services.history import fill_history
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.modelling.registry import import_model, promote_model
from trustguard.services.side_tables import read_with_tables, refresh_tables

PRODUCT, BILLER = "Bank", "PK36SIMB0000000000000001"
FILES, TRAINING_ROWS, SCORED_SHARE = 10, 50_000, 0.01
QUESTIONS = ".questions.json"


def prepare(home: Path, rows: int) -> None:
    """All but the latest rows fill the history. Those are scored, so that there are cases."""
    context, bank = owner_context(), simulate_bank(rows)
    to_biller = (pl.int_range(pl.len()) % 10 == 0) & (pl.col("Is Fraud") == 0)
    payee = pl.when(to_biller).then(pl.lit(BILLER)).otherwise("Beneficiary IBAN").alias("Beneficiary IBAN")
    payments, customers = bank.transactions.with_columns(payee), bank.customers
    del bank
    bundle = trustguard.train(
        payments.head(rows // 2).tail(TRAINING_ROWS),
        join={"customers": customers},
        hyperparameters={"trees": 30},
        refit=False,
    )
    model = import_model(context, f"{PRODUCT}.tgm", bundle.to_bytes()).model
    table = io.BytesIO(table_bytes(customers, "parquet"))
    refresh_tables(context, PRODUCT, bundle.schema, [("customers.parquet", table)])
    promote_model(context, model.id)
    latest = payments.tail(round(rows * SCORED_SHARE))
    for number, part in enumerate(payments.head(rows - latest.height).iter_slices(rows // FILES)):
        fill_history(context, PRODUCT, f"part {number}", part, bundle.schema)
    read = read_with_tables(context, PRODUCT, bundle, latest)
    ingest(context, Arrival(PRODUCT, bundle, read, "today.csv", latest))
    row = payments.drop_nulls("Device ID").join(customers, "Customer ID").sample(1, seed=0).row(0, named=True)
    (home / QUESTIONS).write_text(json.dumps(row, default=str))
