"""Search and profiles on a simulated bank of ten million transactions, a tenth of them to one biller.

`python -m benchmarks.lookup [--rows N] [--home FOLDER]`. A folder that holds a workspace is used as it is.
"""

import argparse
import io
import json
import os
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

import trustguard
from benchmarks.harness import Result, run_python, show, timed
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.data.writing import table_bytes
from trustguard.desk.profiles import Profile
from trustguard.features.entity_names import EntityName
from trustguard.ledger.store import all_segments
from trustguard.services.context import Context, owner_context
from trustguard.services.demo.quotas import bytes_in
from trustguard.services.desk.profiles import open_profile, search_for
from trustguard.services.history import fill_history
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.modelling.registry import import_model, promote_model
from trustguard.services.side_tables import read_with_tables, refresh_tables
from trustguard.workspace.contents import SEARCH_INDEX

PRODUCT, BILLER = "Bank", "PK36SIMB0000000000000001"
FILES, TRAINING_ROWS, ALERTED_SHARE = 10, 50_000, 0.005
QUESTIONS = ".questions.json"


def prepare(home: Path, rows: int) -> None:
    """All but the latest rows fill the history. Each of those gets an alert, so that there are cases."""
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
    latest = payments.tail(round(rows * ALERTED_SHARE))
    for number, part in enumerate(payments.head(rows - latest.height).iter_slices(rows // FILES)):
        fill_history(context, PRODUCT, f"part {number}", part, bundle.schema)
    read = read_with_tables(context, PRODUCT, bundle, latest)
    ingest(context, Arrival(PRODUCT, bundle, read, "today.csv", latest, by_hand=True))
    row = payments.drop_nulls("Device ID").join(customers, "Customer ID").sample(1, seed=0).row(0, named=True)
    (home / QUESTIONS).write_text(json.dumps(row, default=str))


def plain_scan(home: Path, row: dict[str, str]) -> float:
    """Without an index: one value, spelt as it is stored, in each of the entity columns."""
    files = pl.concat([pl.scan_parquet(path) for path in (home / "ledger").glob("*.parquet")], how="diagonal")
    columns = ["id", "account", "counterparty", "cell:Customer ID", "cell:Device ID", "cell:IP Address"]
    return timed(files.filter(pl.any_horizontal(pl.col(columns) == row["Account IBAN"])).collect)[1]


def questions(row: dict[str, str]) -> dict[str, str]:
    return {
        "IBAN, with spaces": " ".join(textwrap.wrap(row["Account IBAN"], 4)),
        "CNIC": row["CNIC"],
        "phone, as +92": "+92" + row["Mobile No"][1:],
        "device": row["Device ID"],
        "reference": row["Transaction ID"],
        "last four digits": row["Account IBAN"][-4:],
        "a common name": row["Customer Name"],
        "the biller": BILLER,
    }


def open_page(context: Context, name: EntityName) -> Profile:
    """What the Profile page reads before it draws its first tab."""
    profile = open_profile(context, name)
    _ = profile.details, profile.cases, profile.activity.totals(), profile.activity.statement(0, 25)
    return profile


def ask(home: Path, text: str) -> dict[str, float]:
    """In a process of its own. Before each cold figure, the system forgets what it has read of the files."""
    context, seconds = owner_context(), {}

    def measure(what: str, work: Callable[[], Result]) -> Result:
        for path in home.glob("*/*") if hasattr(os, "posix_fadvise") else ():
            if path.is_file():
                with path.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        seconds[f"{what}, cold"] = timed(work)[1]
        start = time.process_time()
        result, seconds[f"{what}, warm"] = timed(work)
        seconds[f"{what}, CPU"] = time.process_time() - start
        return result

    name = measure("search", lambda: search_for(context, text).hits[0].name)
    count = measure("profile", lambda: open_page(context, name).activity.rows.height)
    return seconds | {"transactions": count}


def measure_all(home: Path, rows: int) -> None:
    if not (home / QUESTIONS).exists():
        prepare(home, rows)
    row, lines = json.loads((home / QUESTIONS).read_text()), []
    run_python(
        "-m", "benchmarks.lookup", "--home", home, "--ask", BILLER
    )  # It builds any index that is missing.
    for title, text in questions(row).items():
        output, _, gigabytes = run_python("-m", "benchmarks.lookup", "--home", home, "--ask", text)
        figures = {name: round(figure, 2) for name, figure in json.loads(output).items()}
        lines.append({"typed": title} | figures | {"peak GB": round(gigabytes, 1)})
    total = sum(segment.rows for segment in all_segments(owner_context().workspace))
    show(f"Search, and the first result's profile, in {total:,} transactions: seconds", lines)
    sizes = {f"{name}, GB": bytes_in(home / name) / 1e9 for name in ("ledger", SEARCH_INDEX)}
    scan = min(plain_scan(home, row) for _ in range(2))
    show("What the index costs and saves", [sizes | {"one value by a plain scan, warm, s": scan}])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--ask", help=argparse.SUPPRESS)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.home or Path(scratch) / "home").resolve()
        os.environ["TRUSTGUARD_HOME"] = str(folder)
        if given.ask:
            print(json.dumps(ask(folder, given.ask)))
        else:
            measure_all(folder, given.rows)
