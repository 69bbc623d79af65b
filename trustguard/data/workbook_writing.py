"""Writing a table as an Excel workbook, within what a cell of one can hold."""

import logging
from collections.abc import Iterator, Mapping
from datetime import date
from typing import IO, Any

import polars as pl

from trustguard.data.parsing.names import given_name
from trustguard.data.parsing.origin import excerpt
from trustguard.data.values import as_text
from trustguard.errors import InputError

EXCEL_ROWS = 1_048_575
EXCEL_CELL_LENGTH = 32_767
_EXCEL_DIGITS = 15
_FIRST_YEAR = 1900
_log = logging.getLogger(__name__)


def write_workbook(frame: pl.DataFrame, stream: IO[bytes], typed: Mapping[str, pl.Series]) -> None:
    """Where `typed` has a value for a cell of text, that value is written in its place."""
    from xlsxwriter import Workbook

    if frame.height > EXCEL_ROWS:
        raise InputError(
            f"Excel holds {EXCEL_ROWS:,} rows and this table has {frame.height:,}. Use CSV or Parquet."
        )
    columns = [_values(_for_excel(cells), typed.get(cells.name)) for cells in frame]
    with Workbook(stream, {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet, day = book.add_worksheet("Transactions"), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.add_write_handler(str, _write_text)
        sheet.add_write_handler(
            date, lambda sheet, row, column, cell, *_: sheet.write_datetime(row, column, cell, day)
        )
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, frame.width - 1, 19)
        names = [_cut(given_name(name)) for name in frame.columns]
        sheet.write_row(0, 0, names, book.add_format({"bold": True}))
        for number, row in enumerate(zip(*columns, strict=True), 1):
            sheet.write_row(number, 0, row)


def _values(cells: pl.Series, typed: pl.Series | None) -> Iterator[Any]:
    if typed is None:
        return iter(cells)
    if typed.dtype.is_temporal():
        typed = typed.set((typed.dt.year() < _FIRST_YEAR).fill_null(False), None)
    return (text if value is None else value for text, value in zip(cells, typed, strict=True))


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """XlsxWriter takes text between these two tags for its own XML, unless it comes in pieces."""
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, *style)


def _for_excel(cells: pl.Series) -> pl.Series:
    """Excel would round a card number, and has no infinity and no date before 1900."""
    if cells.dtype == pl.String:
        return _within_length(cells)
    exact = cells.dtype.is_integer() or cells.dtype.is_decimal()
    if (
        cells.dtype == pl.Time
        or (exact and (cells.cast(pl.Float64).abs() >= 10**_EXCEL_DIGITS).any())
        or (cells.dtype.is_float() and cells.is_infinite().any())
        or (cells.dtype.is_temporal() and (cells.dt.year() < _FIRST_YEAR).any())
    ):
        return as_text(cells)
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def _within_length(cells: pl.Series) -> pl.Series:
    rows = (cells.str.len_bytes() > EXCEL_CELL_LENGTH).arg_true()
    cut = {row: short for row in rows if (short := _cut(cells[row])) != cells[row]}
    if not cut:
        return cells
    _log.warning(
        "Cut %s of column '%s' to the %s characters that a cell of Excel holds, the first in row %s. "
        "CSV and Parquet keep the whole text.",
        f"{len(cut):,} cells" if len(cut) > 1 else "1 cell",
        excerpt(cells.name),
        f"{EXCEL_CELL_LENGTH:,}",
        f"{min(cut) + 2:,}",
    )
    return cells.clone().scatter(list(cut), list(cut.values()))


def _cut(text: str) -> str:
    """Excel counts in UTF-16, where an emoji is two characters."""
    units = text.encode("utf-16-le")
    if len(units) <= 2 * EXCEL_CELL_LENGTH:
        return text
    notice = f"… [cut for Excel from {len(text):,} characters; CSV and Parquet keep them all]"
    return units[: 2 * (EXCEL_CELL_LENGTH - len(notice))].decode("utf-16-le", errors="ignore") + notice
