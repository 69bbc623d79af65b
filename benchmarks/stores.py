"""The history's own store beside DuckDB and a plain SQLite table, on the work that a history must do.

The other two get the easier task: five columns, no sameness check, and one query for a few of the features.
Ours is timed through its services, which also check the rows, and score a call and commit its answer.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from benchmarks.harness import show, timed
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.models.training import train
from trustguard.services.context import owner_context
from trustguard.services.history import fill_history
from trustguard.services.modelling.registry import import_model, promote_model
from trustguard.services.scoring.serving import Call, Serving
from trustguard.services.scoring.submissions import Submission

ROWS, BUSY_ROWS, CALLS = 3_000_000, 1_000_000, 20
BUSY = "M-BUSY"
COLUMNS = {"step": "time", "nameOrig": "account", "nameDest": "payee", "amount": "amount", "isFraud": "label"}
HISTORY = (
    "SELECT count(*), sum(amount), max(time), avg(label), count(*) FILTER (WHERE time >= ? - 24), "
    "count(DISTINCT account) FILTER (WHERE time >= ? - 168) FROM payments WHERE payee = ?"
)


def figures(name: str, load: float, call: partial[object], folder: Path, shared: bool) -> dict[str, object]:
    def milliseconds(payee: str) -> float:
        return 1e3 * float(np.median([timed(partial(call, payee, number))[1] for number in range(CALLS)]))

    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    calls = {"call, new payee, ms": milliseconds("M-NEW"), "call, busy payee, ms": milliseconds(BUSY)}
    return {"store": name, "load, s": load, "MB": size / 1e6} | calls | {"opens in a second process": shared}


def sql_call(
    database: sqlite3.Connection | duckdb.DuckDBPyConnection, now: int, payee: str, number: int
) -> None:
    database.execute(HISTORY, [now, now, payee]).fetchall()
    database.execute("INSERT INTO payments VALUES (?, ?, ?, 100, NULL)", [now, f"C{number}", payee])
    database.commit()


def opens_elsewhere(module: str, path: Path) -> bool:
    code = f"import {module}, sys; {module}.connect(sys.argv[1]).execute('SELECT 1 FROM payments LIMIT 1')"
    return not subprocess.run([sys.executable, "-c", code, path], capture_output=True).returncode


def in_sqlite(rows: pl.DataFrame, folder: Path) -> dict[str, object]:
    database = sqlite3.connect(path := folder / "payments.db")
    database.execute("PRAGMA journal_mode = WAL")

    def load() -> None:
        database.execute(f"CREATE TABLE payments ({', '.join(rows.columns)})")
        database.executemany("INSERT INTO payments VALUES (?, ?, ?, ?, ?)", rows.iter_rows())
        for party in ("account", "payee"):
            database.execute(f"CREATE INDEX by_{party} ON payments ({party}, time)")
        database.commit()
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    seconds, call = timed(load)[1], partial(sql_call, database, rows["time"][-1])
    return figures("SQLite table", seconds, call, folder, opens_elsewhere("sqlite3", path))


def in_duckdb(rows: pl.DataFrame, folder: Path) -> dict[str, object]:
    database = duckdb.connect(path := folder / "payments.duckdb")
    database.register("given", rows)
    seconds = timed(lambda: database.execute("CREATE TABLE payments AS FROM given; CHECKPOINT"))[1]
    call = partial(sql_call, database, rows["time"][-1])
    return figures("DuckDB", seconds, call, folder, opens_elsewhere("duckdb", path))


def in_ours(traffic: pl.DataFrame, folder: Path) -> dict[str, object]:
    os.environ["TRUSTGUARD_HOME"] = str(folder)
    context, schema = owner_context(), replace(simulated_schema(), simulated=False)
    model = train(simulate(50_000, seed=2), schema=schema).to_bytes()
    promote_model(context, import_model(context, "Wallets.tgm", model).model.id)
    seconds = timed(lambda: fill_history(context, "Wallets", "past", traffic, schema))[1]
    (server := Serving(context.workspace)).keep_up()
    last = traffic.drop("isFraud").row(-1, named=True)

    def call(payee: str, number: int) -> None:
        sent = last | {"nameOrig": f"C{number}", "nameDest": payee}
        server.answer([Call("benchmark", [Submission(f"{payee}-{number}", sent)])])

    second = subprocess.run([sys.executable, "-m", "trustguard", "products", "list"], capture_output=True)
    return figures("TrustGuard, all columns", seconds, partial(call), folder, not second.returncode)


def main() -> None:
    busy = pl.int_range(pl.len()) % (ROWS // BUSY_ROWS) == 0
    traffic = simulate(ROWS, seed=1).with_columns(
        nameDest=pl.when(busy).then(pl.lit(BUSY)).otherwise("nameDest")
    )
    narrow, lines = traffic.select(*COLUMNS).rename(COLUMNS), []
    for store, rows in ((in_sqlite, narrow), (in_duckdb, narrow), (in_ours, traffic)):
        with tempfile.TemporaryDirectory() as folder:
            lines.append(store(rows, Path(folder)))
    show(f"{ROWS:,} labelled payments, of which one payee has {BUSY_ROWS:,}", lines)


if __name__ == "__main__":
    main()
