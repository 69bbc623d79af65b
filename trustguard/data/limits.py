"""How large a table may be. A file past a limit is refused before it has filled the memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from trustguard.errors import InputError

MAX_COLUMNS = 1_000
MAX_ROWS = 100_000_000
MAX_CELLS = 1_500_000_000
MAX_LINE_BYTES = 1_000_000
MAX_TITLE_ROWS = 59
MAX_JSON_BYTES = 200_000_000
"""A JSON document is parsed whole, at about ten times its size. JSON Lines has no such limit."""
MAX_EXPANSION = 100
"""Transactions shrink to between a third and a twentieth when zipped."""
ALWAYS_UNPACKED_BYTES = 32_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 30_000_000

_ceiling: ContextVar[tuple[int, int, int] | None] = ContextVar("ceiling", default=None)


@contextmanager
def lowered(rows: int, cells: int, unpacked_bytes: int) -> Iterator[None]:
    """Tighter limits for whatever this thread reads inside the block."""
    before = _ceiling.set((rows, cells, unpacked_bytes))
    try:
        yield
    finally:
        _ceiling.reset(before)


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Remove some.")
    most_rows, most_cells, _ = _ceiling.get() or (MAX_ROWS, MAX_CELLS, 0)
    if rows > most_rows or rows * columns > most_cells:
        raise InputError(
            f"The table is past the limit of {most_rows:,} rows or {most_cells:,} cells. Split it by period."
        )


def check_unpacked(unpacked: int) -> None:
    if (ceiling := _ceiling.get()) and unpacked > ceiling[2]:
        raise InputError(f"The file unpacks to more than {ceiling[2] >> 20:,} MB, the limit here. Give less.")


def check_expansion(packed: int, unpacked: int) -> None:
    check_unpacked(unpacked)
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"The file unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it is a real table, give it as a plain CSV file."
        )
