"""Training on and scoring a CSV of 6.36M simulated rows, each in a fresh process, imports included.

An argument gives another number of rows.
"""

import json
import sys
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
_BASELINES = {"Published pipeline": "benchmarks.plain_pipeline", "Expert script": "benchmarks.expert_script"}


def write_traffic(path: Path, rows: int = ROWS, *, repeat: bool = True) -> float:
    return run_python("-c", _WRITE.format(rows=rows, repeat=repeat), path)[1]


def training(table: Path) -> list[dict[str, object]]:
    """Each model is saved beside the table, for `scoring`."""
    rows: list[dict[str, object]] = []
    for name, module in _BASELINES.items():
        ap, seconds, memory = run_python("-m", module, "train", table, table.with_name(name))
        rows.append({"Work": name, "Seconds": seconds, "Peak GB": memory, "AP": float(ap)})
    for name, flags in _FLAGS.items():
        card, seconds, memory = run_python(
            "-m", "trustguard", "train", table, "--out", table.with_name(name), "--json", *flags
        )
        ap = json.loads(card)["test"]["ap"]
        rows.append({"Work": f"`train` {name}", "Seconds": seconds, "Peak GB": memory, "AP": ap})
    return rows


def scoring(table: Path) -> list[dict[str, object]]:
    """The baselines have no history, so they explain as many rows as our model without it alerts on."""
    out, ours, baselines = table.with_name("scored.csv"), [], []
    for name in _FLAGS:
        _, seconds, memory = run_python(
            "-m", "trustguard", "score", table, "--model", table.with_name(name), "--out", out
        )
        alerts = pl.scan_csv(out).select(pl.sum("alert")).collect().item()
        ours.append({"Work": f"`score` {name}", "Seconds": seconds, "Peak GB": memory, "Alerts": alerts})
    alerts = ours[0]["Alerts"]
    for name, module in _BASELINES.items():
        _, seconds, memory = run_python("-m", module, "score", table, table.with_name(name), out, alerts)
        baselines.append({"Work": name, "Seconds": seconds, "Peak GB": memory, "Alerts": alerts})
    return baselines + ours


def main(rows: int = ROWS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "traffic.csv"
        print(f"Simulating and writing the {rows:,} rows takes {write_traffic(table, rows):.0f} s.")
        show("Training, where accounts return", training(table))
        show("Scoring to a CSV file, with reasons for every alert", scoring(table))
        write_traffic(table, rows, repeat=False)
        show("Training, where nearly every account appears once", training(table))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
