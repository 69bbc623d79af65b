"""Replay ordinary days as nightly files, some of them with a fault, and count what Monitoring flags."""

import os
import tempfile
from collections.abc import Iterator
from datetime import date, timedelta

import polars as pl

import trustguard
from benchmarks.harness import shared, show
from trustguard.data.schema import Role, Schema
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.desk.health import Level
from trustguard.scoring.batch import read_for
from trustguard.services.context import owner_context
from trustguard.services.desk.monitoring import check_health
from trustguard.services.history import fill_history
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.modelling.registry import import_model, promote_model
from trustguard.services.scoring.scorers import serving_scorers
from trustguard.services.uploads import withdraw_upload

DAYS, FAULTY_EVERY = 32, 4


def sources() -> Iterator[tuple[str, pl.DataFrame, pl.Expr]]:
    """Each with an expression for a row's date."""
    sparkov = pl.read_parquet(shared("data/sparkov_whole.parquet")).drop("unix_time")
    day = pl.col("trans_date").str.to_date()
    sparkov = sparkov.filter(day.is_between(date(2023, 10, 1), date(2025, 5, 31)))
    yield "Sparkov, 43 customers", sparkov.sort("trans_date", "trans_time"), day
    handbook, day = pl.read_parquet(shared("data/handbook.parquet")), pl.col("TX_DATETIME").dt.date()
    handbook = handbook.filter(pl.col("CUSTOMER_ID").cast(pl.Int64) % 10 == 0, day < date(2018, 6, 15))
    yield "Handbook, a tenth of its customers", handbook, day
    bank = simulate_bank(60_000, seed=77, days=70).transactions.drop("Fraud Reported Date")
    yield "Simulated bank, with paydays", bank, pl.col("Transaction Date Time").dt.date()


def faults(day: pl.DataFrame, schema: Schema) -> dict[str, pl.DataFrame]:
    amount = pl.col(schema[Role.AMOUNT])
    found = {
        "Amounts doubled": day.with_columns(amount * 2),
        "Amounts times 100": day.with_columns(amount * 100),
        "Payee blank": day.with_columns(pl.lit(None, pl.String).alias(schema[Role.COUNTERPARTY])),
        "File cut in half": day.head(day.height // 2),
        "Every other row missing": day.gather_every(2),
    }
    if kind := schema.name(Role.TYPE):
        new = pl.when(pl.row_index() % 10 == 0).then(pl.lit("QR")).otherwise(pl.col(kind).cast(pl.String))
        found["New category in 10%"] = day.with_columns(new.alias(kind))
    return found


def replay(product: str, rows: pl.DataFrame, day: pl.Expr) -> dict[str, object]:
    context, is_past = owner_context(), day <= day.max() - timedelta(DAYS)
    past = rows.filter(is_past)
    bundle = trustguard.train(past, history=False, hyperparameters={"trees": 20})
    promote_model(context, import_model(context, "model.tgm", bundle.to_bytes(), product).model.id)
    fill_history(context, product, "past", past, bundle.schema)
    scorer = next(each for each in serving_scorers(context) if each.product == product)
    flagged: dict[str, list[bool]] = {"Ordinary days": []}

    def send(name: str, file: pl.DataFrame) -> int:
        upload = ingest(context, Arrival(product, bundle, read_for(bundle, file), name, file)).upload
        check = next(check for check in check_health(context, scorer) if check.name == "file")
        flagged.setdefault(name, []).append(check.level is Level.PROBLEM)
        assert upload
        return upload.number

    later = rows.filter(~is_past).drop(bundle.schema[Role.LABEL]).with_columns(day.alias("night"))
    for number, file in enumerate(later.partition_by("night", include_key=False), start=1):
        if number % FAULTY_EVERY == 0:
            for name, broken in faults(file, bundle.schema).items():
                withdraw_upload(context, send(name, broken))
        send("Ordinary days", file)
    counts = {name: f"{sum(each)} of {len(each)}" for name, each in flagged.items()}
    return {"Data": product, "Rows a day": later.height // DAYS} | counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRUSTGUARD_HOME"] = f"{scratch}/home"
        show("Files that were flagged", [replay(*source) for source in sources()])
