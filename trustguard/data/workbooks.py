"""Excel workbooks: the sheet that holds the table, wherever it is."""

import io
import logging
import zipfile
from typing import TYPE_CHECKING

import polars as pl

from trustguard.data import layout
from trustguard.data.values import EXACT_IN_A_FLOAT
from trustguard.data.workbook_size import check_workbook_size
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
        sheet, index, names = _largest_table(book)
        body = book.load_sheet(
            sheet, header_row=None, skip_rows=index + 1, schema_sample_rows=None
        ).to_polars()
        body = _with_rounding_shown(body, book, sheet, index + 1)
    except fastexcel.FastExcelError as error:
        raise InputError(
            "The workbook is damaged or has a password. Open it in Excel and save it again without one."
        ) from error
    body = layout.without_footer(
        layout.without_blank_rows(body.rename(dict(zip(body.columns, names, strict=True))))
    )
    return layout.without_empty_margins(pl.DataFrame([_narrowed(cells) for cells in body]))


def _largest_table(book: "ExcelReader") -> tuple[str, int, list[str]]:
    """The sheet's name, the index of its header row and its columns' names."""
    tables = []
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=layout.HEAD_ROWS, dtypes="string")
        rows = sheet.to_polars().rows()
        index = layout.header_index(rows)
        if index is not None and sheet.visible == "visible":
            tables.append(((sheet.total_height - index - 1) * sheet.width**2, name, index, rows[index]))
    if not tables:
        raise InputError("No sheet of the workbook has a table. Add a row of column names above the data.")
    _, name, index, header = max(tables, key=lambda table: table[0])
    twins = [f"'{table[1]}'" for table in tables if table[0] and table[3] == header]
    if len(twins) > 1:
        raise InputError(f"Sheets {' and '.join(twins)} have the same columns. Keep the rows on one sheet.")
    return name, index, layout.column_names(header)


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
