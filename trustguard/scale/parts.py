"""A Parquet file or folder as runs of rows that can each be read alone."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trustguard.data import limits
from trustguard.errors import InputError

PART_ROWS = 500_000
MOST_ROWS_IN_MEMORY = 8_000_000


@dataclass(frozen=True)
class Part:
    path: Path
    start: int
    rows: int

    def read(self, most: int | None = None) -> pl.DataFrame:
        try:
            return _scan(self.path).slice(self.start, min(self.rows, most or self.rows)).collect()
        except pl.exceptions.PolarsError as error:
            raise _damaged(self.path) from error

    def __str__(self) -> str:
        return f"{self.path.name}, counting from its row {self.start + 1:,}" if self.start else self.path.name


def needs_parts(path: Path) -> bool:
    return path.is_dir() or (
        path.suffix.lower() == ".parquet" and path.is_file() and _rows(path) > MOST_ROWS_IN_MEMORY
    )


def parts_of(path: Path) -> list[Part]:
    """In the order of the files' names. Hidden files and markers such as `_SUCCESS` are passed over."""
    if not path.exists():
        raise InputError(f"There is nothing at '{path}'. Check the path.")
    files = [file for file in sorted(path.rglob("*.parquet")) if file.is_file() and file.name[0] not in "._"]
    sizes = {file.resolve(): _rows(file) for file in (files if path.is_dir() else [path])}
    parts = [
        Part(file, start, min(PART_ROWS, rows - start))
        for file, rows in sizes.items()
        for start in range(0, rows, PART_ROWS)
    ]
    if not parts:
        raise InputError(f"'{path}' holds no rows of Parquet. Give a Parquet file, or a folder of them.")
    columns = _scan(parts[0].path).collect_schema()
    limits.check_shape(1, len(columns))
    for file in sizes:
        if _scan(file).collect_schema() != columns:
            raise InputError(
                f"{file.name} has other columns or types than {parts[0].path.name}. Export them alike."
            )
    return parts


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False)


def _rows(path: Path) -> int:
    try:
        return _scan(path).select(pl.len()).collect().item()
    except pl.exceptions.PolarsError as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> InputError:
    return InputError(f"{path.name} is damaged or is not Parquet. Export or copy it again as Parquet.")
