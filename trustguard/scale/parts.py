"""A Parquet file or folder as runs of rows that can each be read alone."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trustguard.data import limits
from trustguard.data.parsing.names import plain_columns
from trustguard.data.parsing.origin import RowOrigin, with_origin
from trustguard.errors import InputError

PART_ROWS = 500_000
MAX_ROWS_IN_MEMORY = 8_000_000


@dataclass(frozen=True)
class FilePart:
    path: Path
    start: int
    rows: int
    origin: RowOrigin
    """That of the whole file."""

    def read(self, most: int | None = None) -> pl.DataFrame:
        try:
            frame = _scan(self.path).slice(self.start, min(self.rows, most or self.rows)).collect()
        except pl.exceptions.PolarsError as error:
            raise _damaged(self.path) from error
        return with_origin(plain_columns(frame), self.origin.after(self.start))


def needs_parts(path: Path) -> bool:
    return path.is_dir() or (
        path.suffix.lower() == ".parquet" and path.is_file() and _rows(path) > MAX_ROWS_IN_MEMORY
    )


def parts_of(path: Path) -> list[FilePart]:
    """In the order of the files' paths."""
    if not path.exists():
        raise InputError(f"There is nothing at '{path}'. Check the path.")
    names = {file.resolve(): name for file, name in _files(path)}
    parts = []
    for file, name in names.items():
        rows, origin = _rows(file), RowOrigin(within=name)
        parts += [
            FilePart(file, start, min(PART_ROWS, rows - start), origin) for start in range(0, rows, PART_ROWS)
        ]
    if not parts:
        raise InputError(f"'{path}' holds no rows of Parquet. Give a Parquet file, or a folder of them.")
    columns = _scan(parts[0].path).collect_schema()
    limits.check_shape(1, len(columns))
    for file, name in names.items():
        if _scan(file).collect_schema() != columns:
            raise InputError(
                f"{name} has other columns or types than {parts[0].origin.within}. Export them alike."
            )
    return parts


def _files(path: Path) -> list[tuple[Path, str]]:
    """Each file with its path inside the folder. One file alone needs no name."""
    if not path.is_dir():
        return [(path, "")]
    inside = {file: file.relative_to(path) for file in sorted(path.rglob("*"))}
    return [
        (file, name.as_posix())
        for file, name in inside.items()
        if file.suffix.lower() == ".parquet" and file.is_file() and not any(map(_is_hidden, name.parts))
    ]


def _is_hidden(name: str) -> bool:
    """As for Spark: `_temporary` holds a job's unfinished files, but `_day=1` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False)


def _rows(path: Path) -> int:
    try:
        return _scan(path).select(pl.len()).collect().item()
    except pl.exceptions.PolarsError as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> InputError:
    return InputError(f"{path.name} is damaged or is not Parquet. Export or copy it again as Parquet.")
