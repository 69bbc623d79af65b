"""Training on and scoring a CSV of 6.36M PaySim-shaped rows, each in a fresh process, imports included."""

import json
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import run_python, show

ROWS = 6_362_620
_WRITE = (
    "import sys, trustguard as t;"
    "t.write_table(t.simulate({rows}, seed=11, repeat_customers={repeat}), sys.argv[1])"
)
_FLAGS = {"without history": ["--no-history"], "with history": []}


def write_traffic(path: Path, rows: int = ROWS, *, repeat: bool = True) -> float:
    return run_python("-c", _WRITE.format(rows=rows, repeat=repeat), path)[1]


def training(table: Path) -> list[dict[str, object]]:
    ap, plain, memory = run_python(
        "-m", "benchmarks.plain_pipeline", "train", table, table.with_name("plain")
    )
    rows: list[dict[str, object]] = [
        {"Work": "Baseline", "Seconds": plain, "Peak GB": memory, "AP": float(ap)}
    ]
    for name, flags in _FLAGS.items():
        card, seconds, memory = run_python(
            "-m", "trustguard", "train", table, "--out", table.with_name(name), "--json", *flags
        )
        figures = {"AP": json.loads(card)["test"]["ap"], "Times faster": plain / seconds}
        rows.append({"Work": f"`train` {name}", "Seconds": seconds, "Peak GB": memory, **figures})
    return rows


def scoring(table: Path) -> list[dict[str, object]]:
    out, rows = table.with_name("scored.csv"), []
    for name in _FLAGS:
        _, seconds, memory = run_python(
            "-m", "trustguard", "score", table, "--model", table.with_name(name), "--out", out
        )
        alerts = pl.scan_csv(out).select(pl.sum("alert")).collect().item()
        baseline = ("-m", "benchmarks.plain_pipeline", "score", table, table.with_name("plain"), out, alerts)
        _, plain, plain_memory = run_python(*baseline)
        ours = {"Work": f"`score` {name}", "Alerts": alerts, "Seconds": seconds, "Peak GB": memory}
        rows.append(
            {**ours, "Baseline seconds": plain, "Its GB": plain_memory, "Times faster": plain / seconds}
        )
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "traffic.csv"
        print(f"Simulating and writing the {ROWS:,} rows takes {write_traffic(table):.0f} s.")
        show("Training, where accounts return", training(table))
        show("Scoring to a CSV file, with reasons for every alert", scoring(table))
        write_traffic(table, repeat=False)
        show("Training, where nearly every account appears once", training(table))


if __name__ == "__main__":
    main()
