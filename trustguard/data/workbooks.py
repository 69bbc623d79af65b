"""Excel workbooks: the sheet that holds the table, wherever it is."""

import io
import logging
import re
import zipfile
from typing import TYPE_CHECKING

import polars as pl

from trustguard.data import layout, limits
from trustguard.data.values import EXACT_IN_A_FLOAT
from trustguard.errors import InputError

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_SCAN_BYTES = 4_000_000
_FILLED = rb"""["'][^>/]*>"""  # A cell that only has a style closes itself, and takes no memory.
_COLUMN_LETTERS = re.compile(rb""" r=["']([A-Z]{1,3})[0-9]+""" + _FILLED)
_FAR_ROWS = re.compile(rb""" r=["'][A-Z]+([0-9]{5,10})""" + _FILLED)


def read_workbook(content: bytes) -> pl.DataFrame:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.
    if zipfile.is_zipfile(io.BytesIO(content)):
        _check_size(content)
    try:
        book = fastexcel.read_excel(content)
        sheet, index, names = _largest_table(book)
        body = book.load_sheet(
            sheet, header_row=None, skip_rows=index + 1, schema_sample_rows=None
        ).to_polars()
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


def _narrowed(cells: pl.Series) -> pl.Series:
    """Excel has only floats, so whole numbers are given back their type."""
    if cells.dtype == pl.Float64 and ((cells == cells.round()) & (cells.abs() < EXACT_IN_A_FLOAT)).all():
        return cells.cast(pl.Int64)
    return layout.narrowed(cells.cast(pl.String) if cells.dtype == pl.Null else cells)


def _check_size(content: bytes) -> None:
    """A sheet is loaded as a full grid, so one stray cell in its far corner could ask for gigabytes."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_expansion(len(content), unpacked)
        if unpacked > limits.MAX_WORKBOOK_BYTES:
            raise InputError(
                f"The workbook unpacks to more than the limit of {limits.MAX_WORKBOOK_BYTES // 10**6:,} MB. "
                "Save the sheet as CSV."
            )
        for member in archive.namelist():
            if "worksheets/" in member:
                _check_grid(archive, member)


def _check_grid(archive: zipfile.ZipFile, member: str) -> None:
    rows = columns = 0
    with archive.open(member) as sheet:
        while xml := sheet.read(_SCAN_BYTES):
            xml += sheet.peek(200)[:200]  # type: ignore[attr-defined]
            columns = max([columns, *map(_column_number, set(_COLUMN_LETTERS.findall(xml)))])
            rows = max([rows, *map(int, set(_FAR_ROWS.findall(xml)))])
            limits.check_shape(rows, columns)
            if rows * columns > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet spans {rows:,} rows by {columns:,} columns, past the limit of "
                    f"{limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the sheet as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
