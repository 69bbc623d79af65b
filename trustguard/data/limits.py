"""How large a table may be. A file past a limit is refused before it has filled the memory."""

from trustguard.errors import InputError

MAX_COLUMNS = 1_000
MAX_ROWS = 100_000_000
MAX_CELLS = 1_500_000_000
MAX_LINE_BYTES = 1_000_000
MAX_EXPANSION = 100
"""Transactions shrink to between a third and a twentieth when zipped."""
ALWAYS_UNPACKED_BYTES = 32_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 30_000_000


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Remove some.")
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(
            f"The table is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split it by period."
        )


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"The file unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it is a real table, give it as a plain CSV file."
        )
