"""What commands print: progress on standard error, results on standard output."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic_core import to_json, to_jsonable_python
from rich.console import Console
from rich.progress import BarColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from trustguard.data.masking import masked_values
from trustguard.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage of the work, on a terminal only."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Bars(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        tasks: dict[str, TaskID] = {}

        def advance(stage: str, fraction: float | None = None, /, **figures: float) -> None:
            if stage not in tasks:
                for finished in tasks.values():
                    bars.update(finished, total=1, completed=1)
                tasks[stage] = bars.add_task(stage, total=None)
            if fraction is not None:
                bars.update(tasks[stage], total=1, completed=fraction)

        yield advance


def print_json(value: object) -> None:
    """One line of JSON, with null where a number is missing.

    Its texts are masked here and it is written as bytes, since masking the line would spoil long figures.
    """
    sys.stdout.flush()
    sys.stdout.buffer.write(to_json(masked_values(to_jsonable_python(value)), inf_nan_mode="null") + b"\n")
    sys.stdout.flush()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
