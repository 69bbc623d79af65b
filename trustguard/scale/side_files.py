"""Side tables as files in a run's scratch folder, so that each task reads them once and none is sent them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import polars as pl

from trustguard.data.schema import Schema
from trustguard.features.side_tables.lookup import SideTables


@dataclass(frozen=True)
class SideFiles:
    schema: Schema
    paths: tuple[tuple[str, Path], ...]

    @classmethod
    def written(cls, sides: SideTables, folder: Path) -> Self:
        paths = tuple((name, folder / f"side-{number}.parquet") for number, name in enumerate(sides.tables))
        for name, path in paths:
            sides.tables[name].write_parquet(path, compression="lz4")
        return cls(sides.schema, paths)

    @property
    def tables(self) -> SideTables:
        return _read(self)


@lru_cache(maxsize=1)
def _read(files: SideFiles) -> SideTables:
    return SideTables(files.schema, {name: pl.read_parquet(path, glob=False) for name, path in files.paths})
