"""Excel workbooks: the sheet that holds the table, wherever it is."""

import io
import logging
import zipfile
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from trustguard.data.parsing import layout
from trustguard.data.parsing.blocks import Block, table_of
from trustguard.data.parsing.delimited import SEPARATORS, read_delimited
from trustguard.data.parsing.origin import RowOrigin
from trustguard.data.parsing.workbook_size import check_workbook_size
from trustguard.data.values import EXACT_IN_A_FLOAT
from trustguard.errors import InputError

if TYPE_CHECKING:
    from fastexcel import ExcelReader


def read_workbook(content: bytes) -> pl.DataFrame:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.
    if zipfile.is_zipfile(io.BytesIO(content)):
        check_workbook_size(content)
    try:
        book = fastexcel.read_excel(content)
        sheet, head = _largest_table(book)
        if _holds_csv_lines(head[-1]):
            lines = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            text = lines.to_series().fill_null("").str.join("\n").item().encode()
            return read_delimited(io.BytesIO(text), len(text))
        body = book.load_sheet(
            sheet, header_row=None, skip_rows=len(head), schema_sample_rows=None
        ).to_polars()
        body = _with_rounding_shown(body, book, sheet, len(head))
    except fastexcel.FastExcelError as error:
        raise InputError(
            "The workbook is damaged or has a password. Open it in Excel and save it again without one."
        ) from error
    body.columns = layout.column_names(head[-1])
    rows = Block(body, np.arange(body.height) + len(head) + 1).without_blank_rows().narrowed(_narrowed)
    return table_of([rows], list(enumerate(head, 1)), RowOrigin("Row", f"sheet '{sheet}'"), _narrowed)


def _largest_table(book: "ExcelReader") -> tuple[str, Sequence[layout.Row]]:
    """The sheet's name, and its rows down to the header."""
    tables = []
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=layout.HEAD_ROWS, dtypes="string")
        rows = sheet.to_polars().rows()
        index = layout.header_index(rows)
        if rows and sheet.visible == "visible":
            head = [] if index is None else rows[: index + 1]
            tables.append(((sheet.total_height - len(head)) * sheet.width**2, name, head))
    if not tables:
        raise InputError("No sheet of the workbook has a table. Add a row of column names above the data.")
    _, name, head = max(tables, key=lambda table: table[0])
    if not head:
        raise InputError(f"Sheet '{name}' has {layout.NO_HEADER}")
    twins = [f"'{other}'" for size, other, its_head in tables if size and its_head[-1:] == head[-1:]]
    if len(twins) > 1:
        raise InputError(f"Sheets {' and '.join(twins)} have the same columns. Keep the rows on one sheet.")
    return name, head


def _holds_csv_lines(header: layout.Row) -> bool:
    """Excel puts each line of a CSV file into one cell when it expects another separator."""
    return len(header) == 1 and any((header[0] or "").count(separator) > 1 for separator in SEPARATORS)


def _with_rounding_shown(body: pl.DataFrame, book: "ExcelReader", sheet: str, top: int) -> pl.DataFrame:
    """Among text, a number too long for a float is padded with zeros and would pass for a whole account."""
    long = [cells for cells in body if cells.dtype == pl.String and cells.str.contains(r"^\d{16,}$").any()]
    if not long:
        return body
    # Asked for as booleans, only the cells that hold numbers have a value.
    numeric = book.load_sheet(sheet, header_row=None, skip_rows=top, dtypes="boolean").to_polars()
    for cells in long:
        numbers = cells.cast(pl.Float64, strict=False)
        rounded = (numeric[cells.name].is_not_null() & (numbers >= EXACT_IN_A_FLOAT)).fill_null(False)
        body = body.with_columns(numbers.cast(pl.String).zip_with(rounded, cells))
    return body


def _narrowed(cells: pl.Series) -> pl.Series:
    """Excel has only floats, so whole numbers are given back their type."""
    if cells.dtype == pl.Float64 and ((cells == cells.round()) & (cells.abs() < EXACT_IN_A_FLOAT)).all():
        return cells.cast(pl.Int64)
    return layout.narrowed(cells.cast(pl.String) if cells.dtype == pl.Null else cells)
