"""Training and scoring at 6.36M and at 64M rows of Parquet, with history, on this machine and on Spark.

The large table is ten copies of the small one, each with accounts of its own, over the same month.
"""

import shutil
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.full_size import ROWS, write_traffic
from benchmarks.harness import run_python, show

COPIES = 10


def timed_commands(source: Path, rows: int, *flags: str) -> list[dict[str, object]]:
    model, out = source.with_name("model.tgm"), source.with_name("scores.parquet")
    commands = {"train": ("--out", model), "score": ("--model", model, "--out", out)}
    measured: list[dict[str, object]] = []
    for command, options in commands.items():
        _, seconds, memory = run_python("-m", "trustguard", command, source, *options, *flags)
        work = {"Work": f"`{' '.join([command, *flags])}`", "Rows": f"{rows:,}"}
        # The peak of a process says nothing about Spark's executors.
        measured.append({**work, "Seconds": seconds, "Peak GB": "" if flags else memory})
    out.unlink()
    return measured


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch) / "small.parquet", Path(scratch) / "large"
        write_traffic(small)
        large.mkdir()
        for copy in range(COPIES):
            renamed = pl.scan_parquet(small).with_columns(pl.col("nameOrig", "nameDest") + str(copy))
            renamed.sink_parquet(large / f"{copy}.parquet", compression_level=1)
        first, tenfold = timed_commands(small, ROWS), timed_commands(large, COPIES * ROWS)
        # A short run's time varies by more than a long one's, so the small table gets the median of three.
        runs = zip(first, timed_commands(small, ROWS), timed_commands(small, ROWS), strict=True)
        once = [sorted(alike, key=lambda run: run["Seconds"])[1] for alike in runs]
        for before, after in zip(once, tenfold, strict=True):
            after["Times as long"] = after["Seconds"] / before["Seconds"]
        on_spark = (
            timed_commands(small, ROWS, "--spark", "local-cluster[2,1,1024]") if shutil.which("java") else []
        )
    show("Parquet, with history", [*once, *tenfold, *on_spark])


if __name__ == "__main__":
    main()
