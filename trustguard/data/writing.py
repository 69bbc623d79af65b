"""Writing a table so that a spreadsheet shows each cell as it is, and never runs one as a formula."""

import gzip
import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

import polars as pl

from trustguard.data.values import as_text
from trustguard.errors import InputError
from trustguard.files import replacing

EXCEL_ROWS = 1_048_575
_EXCEL_DIGITS = 15
_FORMULA = r"(?s)^(\s*[=@]|[\t\r]|\s*[-+].*[^\d\s.,/eE+-]|\s*[-+][^-+]*\d[\s.,]*[-+/][\s.,]*\d)"
"""A sign starts a formula unless only a number follows it."""


def write_table(frame: pl.DataFrame, path: str | Path) -> None:
    """The extension chooses the format. The file appears whole or not at all."""
    path = Path(path).expanduser()
    write = _writer(path.suffix)
    try:
        with replacing(path) as scratch, scratch.open("wb") as stream:
            write(frame, stream)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


def table_bytes(frame: pl.DataFrame, suffix: str) -> bytes:
    stream = io.BytesIO()
    _writer(suffix)(frame, stream)
    return stream.getvalue()


def check_writable(path: str | Path) -> None:
    """Refuse an unknown extension before the work whose result would be written there."""
    _writer(Path(path).suffix)


def protect_inputs(out: str | Path, *inputs: str | Path | None) -> None:
    """Refuse an output that is one of the inputs under any name, or lies in a folder that is one."""
    target = Path(out).expanduser().resolve()
    existing = [path for path in (target, *target.parents) if path.exists()]
    for given in filter(None, inputs):
        source = Path(given).expanduser()
        files = source.rglob("*") if target.exists() and source.is_dir() else [source]
        if target.is_file() and any(file.exists() and file.samefile(target) for file in files):
            raise InputError(f"Writing to '{out}' would overwrite an input. Give the output another name.")
        if source.is_dir() and any(map(source.samefile, existing)):
            raise InputError(
                f"'{out}' is inside the input folder '{given}'. Write the output somewhere else."
            )


def _writer(suffix: str) -> Callable[[pl.DataFrame, IO[bytes]], object]:
    writers: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
        "csv": _write_csv,
        "tsv": lambda frame, stream: _write_csv(frame, stream, "\t"),
        "gz": _write_gzip,
        "zip": _write_zip,
        "parquet": lambda frame, stream: frame.write_parquet(stream, compression_level=1),
        "xlsx": _write_workbook,
    }
    extension = suffix.lower().rpartition(".")[2]
    if extension not in writers:
        raise InputError(
            f"Cannot write a table as '{suffix}'. End the file's name in .csv, .parquet or .xlsx."
        )
    return writers[extension]


def _flat(cells: pl.Series) -> pl.Series:
    plain = cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Datetime, pl.Date, pl.Time)
    zoned = isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone
    return cells if plain and not zoned else as_text(cells)


def _defused(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    formulas = cells.str.contains(_FORMULA)
    return ("'" + cells).zip_with(formulas.fill_null(False), cells) if formulas.any() else cells


def _write_csv(frame: pl.DataFrame, stream: IO[bytes], separator: str = ",") -> None:
    names = _defused(pl.Series(frame.columns, dtype=pl.String))
    safe = pl.DataFrame(
        [_defused(_flat(cells)).alias(name) for name, cells in zip(names, frame, strict=True)]
    )
    safe.write_csv(
        stream, separator=separator, datetime_format="%Y-%m-%d %H:%M:%S%.f", time_format="%H:%M:%S%.f"
    )


def _write_gzip(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    with gzip.GzipFile(filename="", fileobj=stream, mode="wb", compresslevel=1) as packed:
        packed.write(table_bytes(frame, "csv"))


def _write_zip(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("transactions.csv", table_bytes(frame, "csv"))


def _write_workbook(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    from xlsxwriter import Workbook

    if frame.height > EXCEL_ROWS:
        raise InputError(
            f"Excel holds {EXCEL_ROWS:,} rows and this table has {frame.height:,}. Use CSV or Parquet."
        )
    with Workbook(stream, {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet = book.add_worksheet("Transactions")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, frame.width - 1, 19)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for number, row in enumerate(pl.DataFrame([_for_excel(cells) for cells in frame]).iter_rows(), 1):
            sheet.write_row(number, 0, row)


def _for_excel(cells: pl.Series) -> pl.Series:
    """Excel would round a card number, and has no infinity."""
    too_long = cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 10**_EXCEL_DIGITS).any()
    if too_long or cells.dtype == pl.Time or (cells.dtype.is_float() and cells.is_infinite().any()):
        return as_text(cells)
    return cells.fill_nan(None) if cells.dtype.is_float() else _flat(cells)
