"""A year of daily files through `ingest`: what a day costs as the history grows, and the disk that it takes.

The same 3,000 accounts pay the same 800 payees all year, so each file touches most of the history.
"""

import os
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import trustguard
from benchmarks.harness import run_python, show, timed
from trustguard.scoring.batch import read_for
from trustguard.services.context import owner_context
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.modelling.registry import import_model, promote_model

DAYS, ROWS, TRAINING_DAYS = 365, 1_000, 40
MEASURED, REPEATS = (30, 365), 5


def day_of(day: int) -> pl.DataFrame:
    random = np.random.default_rng(day + TRAINING_DAYS)
    fraud, start = random.random(ROWS) < 0.005, datetime(2025, 6, 1) + timedelta(day)
    return pl.DataFrame(
        {
            "Txn ID": [f"T{day}-{number}" for number in range(ROWS)],
            "Txn Date": [
                start + timedelta(seconds=int(s)) for s in np.sort(random.integers(0, 86_400, ROWS))
            ],
            "Card Number": [f"4000{number:012}" for number in random.integers(0, 3_000, ROWS)],
            "Merchant ID": [f"M{number}" for number in random.integers(0, 800, ROWS)],
            "Amount": (random.lognormal(7, 1, ROWS) * np.where(fraud, 30, 1)).round(2),
            "Is Fraud": fraud.astype(int),
        }
    )


def measure(folder: Path) -> None:
    context, sent = owner_context(), 0
    bundle = trustguard.train(pl.concat(day_of(day) for day in range(-TRAINING_DAYS, 0)))
    entry = import_model(context, "Cards.tgm", bundle.to_bytes())
    promote_model(context, entry.model.id)
    seconds: dict[int, float] = {}
    lines = []

    def in_process(path: Path) -> None:
        frame = trustguard.read_table(path)
        ingest(context, Arrival("Cards", bundle, read_for(bundle, frame), path.name, frame))

    for day in range(1, DAYS + 1):
        day_of(day).write_csv(path := folder / f"{day}.csv")
        sent += path.stat().st_size
        # The last days before a measured one go through the command, and those before them through Python.
        if any(0 <= end - day < REPEATS for end in MEASURED):
            seconds[day] = run_python("-m", "trustguard", "ingest", path, "--json")[1]
        else:
            seconds[day] = timed(lambda path=path: in_process(path))[1]
        if day in MEASURED:
            command, python = ([seconds[day - skip - n] for n in range(REPEATS)] for skip in (0, REPEATS))
            stored = sum(
                file.stat().st_size for file in context.workspace.folder.rglob("*") if file.is_file()
            )
            lines.append(
                {
                    "day": day,
                    "command, s": float(np.median(command)),
                    "in process, s": float(np.median(python)),
                }
                | {"files sent, MB": sent / 1e6, "workspace, MB": stored / 1e6}
            )
    show(f"One file of {ROWS:,} rows a day, the median of {REPEATS} days", lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRUSTGUARD_HOME"] = str(Path(scratch) / "home")
        measure(Path(scratch))
