"""Finding the table in a sheet or text file: its header, its columns' names and their types."""

import re
from collections.abc import Sequence
from itertools import count
from statistics import median_low

import polars as pl

from trustguard.data import limits
from trustguard.data.inference import headers
from trustguard.data.parsing.names import as_json, check_distinct, literal_name
from trustguard.data.parsing.numbers import may_be_grouped_by_points
from trustguard.data.schema import Role
from trustguard.data.values import EXACT_IN_A_FLOAT, nulls

HEAD_ROWS = 1_000
"""This many rows are looked at to find the header and the table's width."""
NO_HEADER = (
    f"no header row among its first {limits.MAX_TITLE_ROWS + 1} rows. Add a row that names each column, "
    f"with no more than the limit of {limits.MAX_TITLE_ROWS} rows above it."
)
_VALUE = re.compile(r"[-+(]?\d[\d.,:/ T+)eE-]{3,}|\d\.\d")

Row = Sequence[str | None]


def filled_cells(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def header_index(rows: Sequence[Row]) -> int | None:
    """The first row of names that spans the table, below any title, summary or row of group headings."""
    searched = limits.MAX_TITLE_ROWS + 1
    filled = [filled_cells(row) for row in rows[: searched + 1]]
    further_down = [len(filled_cells(row)) for row in rows[searched:][-searched:]]
    widest = max(median_low(further_down or [0]), *map(len, filled), 0)
    found = [index for index in range(len(filled[:searched])) if _is_header(filled[index:], widest)]
    if not found:
        return None
    first, *later = found
    # A statement may open with a narrower table about the account, set apart by a blank row.
    apart = (i for i in later if not filled[i - 1] and len(filled[i]) > len(filled[first]))
    return next((i for i in apart if not re.search(r"\d", "".join(filled[i]))), first)


def _is_header(rows: list[list[str]], widest: int) -> bool:
    cells, below = rows[0], next(filter(None, rows[1:]), [])
    values = sum(bool(_VALUE.fullmatch(cell)) for cell in cells)
    if not (2 * len(cells) > widest and 4 * values < len(cells) and re.search(r"\w", "".join(cells))):
        return False
    return len(set(below)) <= len(set(cells)) or any(re.match(r"[-+(]?\d", cell) for cell in below)


def column_names(header: Row) -> list[str]:
    limits.check_shape(0, len(header))
    given = [" ".join((cell or "").split()) for cell in header]
    names = [literal_name(name) or _unnamed(index, given) for index, name in enumerate(given)]
    for index, name in enumerate(names):
        # Some exports call both the payer's and the payee's column `Account`. pandas renames the second so.
        if names[:index].count(name) == 1 and headers.NAMINGS[Role.ACCOUNT].rank(name) is not None:
            names[index] = name if f"{name}.1" in names else f"{name}.1"
    check_distinct(names)
    return names


def _unnamed(index: int, taken: Sequence[str] = ()) -> str:
    """As pandas names it. A table that pandas has saved twice already has an "Unnamed: 0"."""
    names = (f"Unnamed: {index}.{copy}" if copy else f"Unnamed: {index}" for copy in count())
    return next(name for name in names if name not in taken)


def without_empty_margins(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop the columns that have neither a name nor a value, as a separator at each line's end makes."""
    margins = [cells.name for index, cells in enumerate(frame) if cells.name == _unnamed(index)]
    return frame.drop(name for name in margins if frame[name].null_count() == frame.height)


def narrowed(text: pl.Series) -> pl.Series:
    """Numbers where every cell is a plain number, and otherwise the text: 007 and +92300 are not numbers."""
    if text.dtype != pl.String or text.null_count() == len(text):
        return text
    if text.head(20).cast(pl.Float64, strict=False).null_count() > text.head(20).null_count():
        return text
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        padded = (text.str.starts_with("0") & (text != "0")) | text.str.starts_with("+")
        return text if padded.any() else whole
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count() or text.str.contains(r"^(\+|0\d|\d{16}|\d+[eE]\d)").any():
        return text
    return text if may_be_grouped_by_points(text) else numbers


def stacked(blocks: list[pl.DataFrame]) -> pl.DataFrame:
    """Blocks that were typed one by one, under the narrowest type that holds them all."""
    types = {name: _common_type([block[name] for block in blocks]) for name in blocks[0].columns}
    alike = [pl.DataFrame([_cast(cells, types[cells.name]) for cells in block]) for block in blocks]
    return pl.concat(alike, rechunk=False)


def _cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if cells.dtype == dtype:
        return cells
    if cells.null_count() == len(cells):
        return nulls(dtype, len(cells)).alias(cells.name)
    return as_json(cells) if cells.dtype.is_nested() else cells.cast(dtype)


def _common_type(pieces: list[pl.Series]) -> pl.DataType:
    types = {piece.dtype for piece in pieces if piece.null_count() < len(piece)}
    if types == {pl.Int64(), pl.Float64()} and not any(
        (p.abs() >= EXACT_IN_A_FLOAT).any() for p in pieces if p.dtype == pl.Int64
    ):
        return pl.Float64()
    return types.pop() if len(types) == 1 else pl.String()
