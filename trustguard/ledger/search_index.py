"""A file's search index: its rows' few facts, and each entity column as numbers into a sorted dictionary.

It is a cache: a stored file never changes, and an index that is missing or cannot be opened is built again.
"""

import hashlib
import re
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from trustguard.data.facts import ACCOUNT, AMOUNT, CELL, COUNTERPARTY, ID, INCOMING, LABEL, STATUS, TIME, TYPE
from trustguard.data.inference.headers import spoken
from trustguard.data.schema import Role, Schema
from trustguard.data.values import as_text
from trustguard.features.entity_names import EntityColumn, EntityKind, EntityName, entity_columns, spelt
from trustguard.ledger.mapped_files import MappedBatch
from trustguard.ledger.records import KEY, STATE, VERSION
from trustguard.workspace.contents import SEARCH_INDEX

FORMAT = 1
"""Raise it when an index's content changes, as it does with a new spelling."""
ENDING_DIGITS, NO_ENDING, BLANK = 4, -1, 0
Positions = NDArray[np.integer]
_KEPT_FACTS = (KEY, VERSION, STATE, TIME, AMOUNT, INCOMING, STATUS, LABEL)
_PART_OF_A_NAME = re.compile(r"^(?:first|middle|last)$|\b(?:first|given|middle|last|family|sur) ?name$")
_PAGES_SEARCHED = 10
_AND = "\t"
"""Parts the sources of a column that is made of several."""


@dataclass(frozen=True, eq=False)
class IndexedColumn:
    """Each distinct cell is an entry. An entry's hash names its entity in every file, and is BLANK for none.

    Entries are in the order of their hashes.
    """

    column: EntityColumn
    cells: pa.DictionaryArray
    mapped: MappedBatch

    def entries_of(self, hashes: NDArray[np.uint64]) -> Positions:
        """One entity has an entry for each way in which it is written."""
        self.mapped.expect(len(hashes) * _PAGES_SEARCHED)
        hashes = np.sort(hashes)  # Neighbours share the pages that a binary search reads.
        starts, stops = self._hashes.searchsorted(hashes), self._hashes.searchsorted(hashes, "right")
        counts = stops - starts
        return np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum())

    def entries_ending_in(self, ending: int) -> Positions:
        self.mapped.expect(None)
        return np.flatnonzero(_numbers(self.cells.dictionary.field("ending")) == ending)

    def entries_in(self, rows: Positions) -> Positions:
        self.mapped.expect(len(rows))
        return self._codes.take(rows)

    def rows_with(self, entries: Positions) -> Positions:
        self.mapped.expect(None)
        if len(entries) <= 1:
            return np.flatnonzero(self._codes == int(entries[0])) if len(entries) else entries
        wanted = np.zeros(len(self._hashes), bool)
        wanted[entries] = True
        return np.flatnonzero(wanted.take(self._codes))

    def hashes(self, entries: Positions) -> NDArray[np.uint64]:
        self.mapped.expect(len(entries))
        return self._hashes.take(entries)

    def hashes_in(self, rows: Positions) -> NDArray[np.uint64]:
        return self.hashes(self.entries_in(rows))

    def written(self, entries: Positions) -> pl.Series:
        self.mapped.expect(len(entries))
        return pl.Series(self.cells.dictionary.field("written").take(_array(entries)), dtype=pl.String)

    @cached_property
    def _codes(self) -> NDArray[np.int32]:
        return _numbers(self.cells.indices)

    @cached_property
    def _hashes(self) -> NDArray[np.uint64]:
        return _numbers(self.cells.dictionary.field("hash"))


@dataclass(frozen=True, eq=False)
class SearchIndex:
    mapped: MappedBatch
    columns: Sequence[IndexedColumn]

    @classmethod
    def of(
        cls,
        folder: Path,
        file: Path | None,
        columns: Sequence[EntityColumn],
        read: Callable[[], pl.LazyFrame],
        facts: Sequence[str] = (),
    ) -> Self:
        """The index of a stored `file`, or of rows that are in none. `read` is called only to build it."""
        columns = _with_full_names(columns)
        path = _path(folder, file, columns) if file else None
        mapped = MappedBatch.read(path) if path else None
        if mapped is None:
            mapped = MappedBatch(_built(read(), columns, facts))
            mapped = (_stored(mapped, path) if path else None) or mapped
        cells = (mapped.batch[str(place)] for place in range(len(columns)))
        return cls(mapped, [IndexedColumn(*each, mapped) for each in zip(columns, cells, strict=True)])

    def facts(self, rows: Positions, names: Sequence[str]) -> pl.DataFrame:
        self.mapped.expect(len(rows))
        return pl.DataFrame(self.mapped.batch.select(names).take(_array(rows)))


def hashes_of(names: Collection[EntityName], kind: str) -> NDArray[np.uint64]:
    """Those of the names that are of this kind."""
    return hashes_of_values(
        kind, pl.Series([name.value for name in names if name.kind == kind], dtype=pl.String)
    )


def records_index(folder: Path, file: Path | None, records: pl.LazyFrame, schema: Schema) -> SearchIndex:
    """Its last column is the type, which is no entity, for statements."""
    stored, described = records.collect_schema(), {CELL + column.name for column in schema.columns}
    extra = tuple(
        name.removeprefix(CELL) for name in stored if name.startswith(CELL) and name not in described
    )
    columns = [each for each in entity_columns(schema, extra) if each.source in stored]
    if not schema.has(Role.ID):  # The API's own ids are in no cell.
        columns.append(EntityColumn("Call ID", EntityKind.REFERENCE, ID, False))
    columns.append(EntityColumn("", TYPE, TYPE, False))
    written = {
        each.source: pl.coalesce(CELL + each.name, each.source)
        for each in columns
        if each.source in (ID, ACCOUNT, COUNTERPARTY) and CELL + each.name in stored
    }
    return SearchIndex.of(folder, file, columns, lambda: records.with_columns(**written), _KEPT_FACTS)


def _with_full_names(columns: Sequence[EntityColumn]) -> list[EntityColumn]:
    """People search for "Ashley Lopez", and a file may have `first` and `last`."""
    parts = [c for c in columns if c.kind == EntityKind.NAME and _PART_OF_A_NAME.search(spoken(c.name))]
    sides = {side: [c.source for c in parts if c.of_counterparty == side] for side in (False, True)}
    full = (
        EntityColumn("Name", EntityKind.NAME, _AND.join(s), side) for side, s in sides.items() if len(s) > 1
    )
    return [*columns, *full]


def _path(folder: Path, file: Path, columns: Sequence[EntityColumn]) -> Path:
    """Polars' hash may change between its versions, so the name depends on one."""
    recipe = FORMAT, pl.Series(["sample"]).hash(1)[0], [(c.name, str(c.kind), c.source) for c in columns]
    digest = hashlib.blake2b(repr(recipe).encode(), digest_size=6).hexdigest()
    return folder / SEARCH_INDEX / f"{file.parent.name}.{file.stem}.{digest}.arrow"


def _stored(built: MappedBatch, path: Path) -> MappedBatch | None:
    """On a full disk a search is slow, and still right."""
    with suppress(OSError):
        for outdated in path.parent.glob(f"{path.stem.rpartition('.')[0]}.*"):
            outdated.unlink()
        built.write(path)
    return MappedBatch.read(path)


def _built(rows: pl.LazyFrame, columns: Sequence[EntityColumn], facts: Sequence[str]) -> pa.RecordBatch:
    sources = [column.source.split(_AND) for column in columns]
    table = rows.select(*dict.fromkeys(chain(facts, *sources))).collect().rechunk()
    arrays = {name: table[name].to_arrow() for name in facts}
    for place, (column, names) in enumerate(zip(columns, sources, strict=True)):
        cells = (
            table.select(pl.concat_str(names, separator=" ", ignore_nulls=True))
            if names[1:]
            else table[names]
        )
        arrays[str(place)] = _encoded(cells.to_series(), column.kind)
    return pa.RecordBatch.from_arrays(list(arrays.values()), list(arrays))


def _encoded(cells: pl.Series, kind: str) -> pa.DictionaryArray:
    encoded = as_text(cells).fill_null("").to_arrow().dictionary_encode()
    written = pl.Series(encoded.dictionary, dtype=pl.String)
    values = spelt(kind, written)
    hashes = hashes_of_values(kind, values)
    order = hashes.argsort()
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    fields = {"hash": _array(hashes), "ending": _endings(values).to_arrow(), "written": encoded.dictionary}
    entries = pa.StructArray.from_arrays(list(fields.values()), list(fields)).take(_array(order))
    return pa.DictionaryArray.from_arrays(_array(places.take(_numbers(encoded.indices))), entries, safe=False)


def _array(numbers: NDArray[np.integer]) -> pa.Array:
    """Through Polars, since PyArrow's own conversions import pandas, which takes most of a second."""
    return pl.Series(numbers).to_arrow()


def _numbers(array: pa.Array) -> NDArray[Any]:
    return np.from_dlpack(array)


def hashes_of_values(kind: str, values: pl.Series) -> NDArray[np.uint64]:
    hashes = values.hash(zlib.crc32(kind.encode())).to_numpy()
    return np.where(values.is_null().to_numpy(), np.uint64(BLANK), hashes)


def _endings(values: pl.Series) -> pl.Series:
    """The last four digits as a number, whatever punctuation parts them."""
    last = values.str.tail(2 * ENDING_DIGITS).str.replace_all(r"[-./:]", "").str.tail(ENDING_DIGITS)
    whole = last.str.len_bytes() == ENDING_DIGITS
    return (last.cast(pl.UInt16, strict=False).cast(pl.Int16).set(~whole.fill_null(False), None)).fill_null(
        NO_ENDING
    )
