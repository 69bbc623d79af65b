"""Writing a table so that a spreadsheet shows each cell as it is, and never runs one as a formula."""

import gzip
import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

import polars as pl

from trustguard.data.parsing.names import as_json, given_name, plain_columns, with_given_names
from trustguard.data.schema import Schema
from trustguard.data.typed_cells import typed_cells
from trustguard.data.values import as_text, filled_text
from trustguard.data.workbook_writing import EXCEL_ROWS as EXCEL_ROWS
from trustguard.data.workbook_writing import write_workbook
from trustguard.errors import InputError
from trustguard.files import replacing

_FORMULA = r"(?s)^(\s*[=@]|[\t\r]|\s*[-+].*[^\d\s.,/eE+-]|\s*[-+][^-+]*\d[\s.,]*[-+/][\s.,]*\d)"
"""A sign starts a formula unless only a number follows it."""


def write_table(frame: pl.DataFrame, path: str | Path, *, schema: Schema | None = None) -> None:
    """The extension chooses the format. The file appears whole or not at all.

    With `schema`, Excel and Parquet get numbers and dates where the table has them as text.
    """
    path = Path(path).expanduser()
    write = _writer(path.suffix, schema)
    try:
        with replacing(path) as scratch, scratch.open("wb") as stream:
            write(frame, stream)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


def table_bytes(frame: pl.DataFrame, suffix: str, *, schema: Schema | None = None) -> bytes:
    stream = io.BytesIO()
    _writer(suffix, schema)(frame, stream)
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


def _writer(suffix: str, schema: Schema | None = None) -> Callable[[pl.DataFrame, IO[bytes]], object]:
    writers: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
        "csv": _write_csv,
        "tsv": lambda frame, stream: _write_csv(frame, stream, "\t"),
        "gz": _write_gzip,
        "zip": _write_zip,
        "parquet": lambda frame, stream: _write_parquet(frame, stream, schema),
        "xlsx": lambda frame, stream: _write_excel(frame, stream, schema),
    }
    extension = suffix.lower().rpartition(".")[2]
    if extension not in writers:
        raise InputError(
            f"Cannot write a table as '{suffix}'. End the file's name in .csv, .parquet or .xlsx."
        )
    return writers[extension]


def _flat(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested():
        return as_json(cells)
    plain = cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Datetime, pl.Date, pl.Time)
    zoned = isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone
    return cells if plain and not zoned else as_text(cells)


def _defused(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    formulas = cells.str.contains(_FORMULA)
    return ("'" + cells).zip_with(formulas.fill_null(False), cells) if formulas.any() else cells


def _write_csv(frame: pl.DataFrame, stream: IO[bytes], separator: str = ",") -> None:
    frame = plain_columns(frame)
    names = _defused(pl.Series([given_name(name) for name in frame.columns], dtype=pl.String))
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


def _write_parquet(frame: pl.DataFrame, stream: IO[bytes], schema: Schema | None) -> None:
    """A column has one type, so one with a cell that cannot be read stays text."""
    if schema:
        frame = plain_columns(frame)
        typed = typed_cells(frame, schema).values()
        frame = frame.with_columns(
            cells for cells in typed if cells.count() >= filled_text(frame[cells.name]).count()
        )
    with_given_names(frame).write_parquet(stream, compression_level=1)


def _write_excel(frame: pl.DataFrame, stream: IO[bytes], schema: Schema | None) -> None:
    frame = plain_columns(frame)
    typed = typed_cells(frame, schema) if schema else {}
    write_workbook(pl.DataFrame([_flat(cells) for cells in frame]), stream, typed)
