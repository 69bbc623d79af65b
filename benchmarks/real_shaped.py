"""Training on and scoring 6.36M rows drawn from PaySim, which our simulator had no hand in.

An argument gives another number of rows.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.expert_script import NUMBERS
from benchmarks.full_size import ROWS, scoring, training
from benchmarks.harness import run_python, shared, show

_WRITE = (
    "import sys, polars; from benchmarks.real_shaped import redrawn;"
    "redrawn(polars.read_parquet(sys.argv[1]), int(sys.argv[2])).write_csv(sys.argv[3])"
)


def redrawn(sample: pl.DataFrame, rows: int) -> pl.DataFrame:
    """The sample's frauds, and its legitimate rows drawn again, each with a new sender.

    A row's money is scaled by up to a tenth, all by one factor so that its balances still add up.
    """
    frauds, random = sample.filter(isFraud=1), np.random.default_rng(0)
    count = rows - frauds.height
    legitimate = sample.filter(isFraud=0).sample(count, with_replacement=True, seed=0)
    legitimate = legitimate.with_columns(
        (pl.col(NUMBERS) * pl.Series(random.uniform(0.9, 1.1, count))).round(2),
        nameOrig="C" + pl.Series(3 * 10**9 + random.permutation(count)).cast(pl.String),
    )
    return (
        pl.concat([frauds, legitimate])
        .sample(fraction=1, shuffle=True, seed=0)
        .sort("step", maintain_order=True)
    )


def main(rows: int = ROWS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "traffic.csv"
        # In a process of its own, because a child's peak memory starts from that of its parent.
        run_python("-c", _WRITE, shared("data/paysim.parquet"), rows, table)
        show(f"From a CSV of {rows:,} real-shaped rows to a tested model", training(table))
        show("Scoring those rows to a CSV file, with reasons for every alert", scoring(table))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
