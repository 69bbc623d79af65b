"""From a CSV of 6.36M PaySim-shaped rows to a tested model, each in a fresh process, imports included."""

import json
import tempfile
from pathlib import Path

from benchmarks.harness import run_python, show

ROWS = 6_362_620
_WRITE = (
    "import sys; from trustguard.data.simulator import simulate;"
    "simulate({rows}, seed=11, {option}).write_csv(sys.argv[1])"
)
_ACCOUNTS = {"Accounts return": "", "Accounts appear once": "repeat_customers=False"}


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        table, bundle = Path(folder) / "traffic.csv", Path(folder) / "model.tgm"
        for accounts, option in _ACCOUNTS.items():
            _, seconds, memory = run_python("-c", _WRITE.format(rows=ROWS, option=option), table)
            rows.append(
                {"Data": accounts, "Work": "Simulate and write", "Seconds": seconds, "Peak GB": memory}
            )
            ap, plain_seconds, memory = run_python("-m", "benchmarks.plain_pipeline", table)
            rows.append({"Work": "Baseline", "Seconds": plain_seconds, "Peak GB": memory, "AP": float(ap)})
            for work, flags in (("train --no-history", ["--no-history"]), ("train", [])):
                card, seconds, memory = run_python(
                    "-m", "trustguard", "train", table, "--out", bundle, "--json", *flags
                )
                figures = {"AP": json.loads(card)["test"]["ap"], "Times faster": plain_seconds / seconds}
                rows.append({"Work": work, "Seconds": seconds, "Peak GB": memory, **figures})
    show(f"Training on {ROWS:,} simulated rows", rows)


if __name__ == "__main__":
    main()
