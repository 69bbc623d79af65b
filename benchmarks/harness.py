"""What the benchmarks share: where the public data lies, a stopwatch and a table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


def shared(relative: str) -> Path:
    folder = os.environ.get("TRUSTGUARD_SHARED")
    if not folder or not (Path(folder) / relative).exists():
        print(f"Skipped: set TRUSTGUARD_SHARED to a folder with {relative}, as docs/benchmarks.md describes.")
        sys.exit(0)
    return Path(folder) / relative


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def run_python(*arguments: object) -> tuple[str, float, float]:
    """Run a fresh interpreter, and return its output, its seconds from start to exit, and its peak GB."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return output, time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def show(title: str, rows: list[dict[str, object]]) -> None:
    """Print a Markdown table."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([_cell(row.get(name, "")) for name in names] for row in rows)]
    print(f"\n### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def _cell(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
