"""Reading a table from a file, an upload or a Python object, without losing a cell."""

import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import polars as pl

from trustguard.data import limits
from trustguard.data.parsing.delimited import read_delimited
from trustguard.data.parsing.json_tables import flattened, is_json, read_json
from trustguard.data.parsing.layout import column_names
from trustguard.data.parsing.names import plain_columns
from trustguard.data.parsing.numbers import mixed_text
from trustguard.data.parsing.origin import excerpt, origin_of
from trustguard.data.parsing.workbooks import read_workbook
from trustguard.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = (
    "pl.DataFrame | pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]] | str | Path"
)

EXTENSIONS = ("csv", "tsv", "txt", "gz", "zip", "parquet", "xlsx", "xlsm", "xls", "json", "jsonl", "ndjson")
_PARQUET, _ZIP, _GZIP, _OLD_EXCEL = b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0"
_DAMAGE = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)
_log = logging.getLogger(__name__)


class NoRows(InputError):
    """A table has a header and nothing else."""


def read_table(source: str | Path | IO[bytes], *, name: str | None = None) -> pl.DataFrame:
    """Read CSV or JSON (also in gzip or zip), Parquet or Excel, going by content and not by extension.

    Columns of plain numbers are typed. Everything else stays text, for `conform` to read by its role.
    Titles, totals and notes are skipped, and a warning is logged that names their lines.
    `name` is what messages call the file.
    """
    name = name or Path(source if isinstance(source, str | Path) else str(getattr(source, "name", ""))).name
    try:
        if isinstance(source, str | Path):
            with Path(source).expanduser().open("rb") as stream:
                frame = _read(stream)
        else:
            frame = _read(source)
        if frame.is_empty():
            raise NoRows("The table has no rows. Export it again, with a row for each transaction.")
    except InputError as error:
        raise InputError(f"{name}: {error}" if name else str(error)) from error
    except _DAMAGE as error:
        raise InputError(f"{name or 'The file'} is damaged or cut short. Export or copy it again.") from error
    except OSError as error:
        where = source if isinstance(source, str | Path) else name
        raise InputError(f"Cannot read {where}: {error.strerror or error}. Check the path.") from error
    if skipped := origin_of(frame).skipped:
        _log.warning("%s: %s", name or "The file", skipped)
    return frame


def _read(stream: IO[bytes]) -> pl.DataFrame:
    if not stream.seekable():
        stream = io.BytesIO(stream.read())
    size = stream.seek(0, io.SEEK_END)
    start = _start(stream)
    if start.startswith(_GZIP):
        with gzip.open(stream) as unpacked:
            return _read_text(unpacked, size)  # type: ignore[arg-type]
    if start == _ZIP:
        with zipfile.ZipFile(stream) as archive:
            if not _is_workbook(archive):
                with archive.open(_only_table(archive, size)) as member:
                    return _read_unpacked(member, size)
    return _read_unpacked(stream, size)


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    return start


def _read_unpacked(stream: IO[bytes], packed_bytes: int) -> pl.DataFrame:
    start = _start(stream)
    if start == _PARQUET:
        zipped = isinstance(stream, zipfile.ZipExtFile)
        return _read_parquet(io.BytesIO(stream.read()) if zipped else stream, packed_bytes)
    if start in (_ZIP, _OLD_EXCEL):
        return read_workbook(stream.read())
    if start == b"%PDF":
        raise InputError("This is a PDF, not a table. Export the transactions as CSV, Parquet or Excel.")
    return _read_text(stream, packed_bytes)


def _read_text(stream: IO[bytes], packed_bytes: int) -> pl.DataFrame:
    return read_json(stream, packed_bytes) if is_json(stream) else read_delimited(stream, packed_bytes)


def _read_parquet(stream: IO[bytes], packed_bytes: int) -> pl.DataFrame:
    from pyarrow import ArrowException, parquet

    try:
        footer = parquet.read_metadata(stream)
    except (ArrowException, OSError, UnicodeError) as error:
        raise EOFError("no sound Parquet footer") from error
    limits.check_shape(footer.num_rows, footer.num_columns)
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(number) for group in groups for number in range(group.num_columns))
    # Parquet stores a run of equal cells in a few bytes, so each cell counts as one byte at least.
    limits.check_expansion(packed_bytes, sum(max(c.total_uncompressed_size, c.num_values) for c in chunks))
    stream.seek(0)
    frame = plain_columns(pl.scan_parquet(stream).collect())
    # A repeated text is stored and read once, but all later work pays for every copy.
    texts = (cells.str.len_bytes().cast(pl.UInt64) for cells in frame if cells.dtype == pl.String)
    limits.check_expansion(packed_bytes, sum(int(lengths.sum()) for lengths in texts))
    return frame


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return "[Content_Types].xml" in archive.namelist()


def _only_table(archive: zipfile.ZipFile, packed_bytes: int) -> zipfile.ZipInfo:
    if "content.xml" in archive.namelist():
        raise InputError("This is an OpenDocument file. Save it as Excel (.xlsx) or CSV.")
    files = [
        member for member in archive.infolist() if not PurePosixPath(member.filename).name.startswith(".")
    ]
    tables = [member for member in files if member.filename.lower().rpartition(".")[2] in EXTENSIONS]
    for companion in (r"(?i)(^|/)(readme|licen[cs]e)[^/]*$", r"(?i)\.(txt|json)$"):
        tables = [member for member in tables if not re.search(companion, member.filename)] or tables
    if len(tables) != 1:
        found = ", ".join(excerpt(member.filename) for member in tables[:5]) or "none"
        raise InputError(
            f"The zip file must hold exactly one table (found: {found}). Unzip it and choose one."
        )
    if tables[0].flag_bits & 1:
        raise InputError("The zip file has a password. Unzip it first.")
    limits.check_expansion(packed_bytes, tables[0].file_size)
    return tables[0]


def as_frame(table: Table) -> pl.DataFrame:
    """A Polars or pandas frame, a file's path, one row as a mapping, or a list of such rows."""
    if isinstance(table, pl.DataFrame):
        limits.check_shape(*table.shape)
        return plain_columns(table)
    if isinstance(table, str | Path):
        return read_table(table)
    if isinstance(table, Mapping):
        return as_frame([table])
    if isinstance(table, Sequence) and all(isinstance(row, Mapping) for row in table):
        return as_frame(_from_rows(table))
    if type(table).__module__.startswith("pandas"):
        return as_frame(_from_pandas(table))
    raise InputError(f"A {type(table).__name__} is not a table. Pass a data frame, a path or rows as dicts.")


def _from_rows(rows: Sequence[Any]) -> pl.DataFrame:
    rows = [flattened(row) for row in rows]
    names = dict.fromkeys(name for row in rows for name in row)
    limits.check_shape(len(rows), len(names))
    return pl.DataFrame([_series(name, [row.get(name) for row in rows]) for name in names])


def from_columns(columns: Mapping[str, Sequence[Any]]) -> pl.DataFrame:
    """As `as_frame`, for plain cells that are listed by column."""
    return as_frame(pl.DataFrame([_series(name, cells) for name, cells in columns.items()]))


def _series(name: str, cells: Sequence[Any]) -> pl.Series:
    """Cells of mixed types are all kept, as text."""
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    try:
        series = pl.Series(name, cells)
        if len({type(cell) for cell in cells} - {type(None)}) <= 1 and series.dtype != pl.Object:
            return series
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        pass
    return pl.Series(name, mixed_text(cells), pl.String)


def _from_pandas(table: Any) -> pl.DataFrame:
    if table.ndim == 1:
        return _from_pandas(table.to_frame().T)
    limits.check_shape(*table.shape)
    if any(name is not None and name not in table.columns for name in table.index.names):
        table = table.reset_index()
    names = column_names([str(name) for name in table.columns])
    return pl.DataFrame(
        [
            _series(name, cells.where(cells.notna(), None).tolist())
            if cells.dtype == object
            else pl.Series(name, pl.from_pandas(cells))
            for name, (_, cells) in zip(names, table.items(), strict=True)
        ]
    )
