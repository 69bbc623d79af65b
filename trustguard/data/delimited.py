"""Text tables, read a block at a time so that memory holds the table and never the whole file."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO

import polars as pl

from trustguard.data import layout, limits
from trustguard.data.text import text_blocks
from trustguard.errors import InputError

_SEPARATORS = "\t;|,"
_BLOCKS_AT_ONCE = 3
_SPARE_CELLS = 4_000_000
_STRIDE = 101
"""Counting the line ends in a sample of bytes is far quicker than in all."""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    names: list[str]
    header_lines: int
    spaced_quotes: bool
    decimals: tuple[str, ...] = ()
    """Columns that held only decimal numbers in the first block, and so need not be read as text first."""


class _BadLineError(Exception):
    """The line's number within its block, and what is wrong with it."""


def read_delimited(stream: IO[bytes], packed_bytes: int) -> pl.DataFrame:
    blocks = text_blocks(stream, packed_bytes)
    first = next(blocks, b"")
    dialect = _dialect(first[: 2 * limits.MAX_LINE_BYTES].decode(errors="ignore"))
    body = b"".join(first.split(b"\n", dialect.header_lines)[dialect.header_lines :])
    parts, lines = [], dialect.header_lines
    try:
        for part, rows in _typed_blocks(body, blocks, dialect):
            parts.append(part)
            lines += rows
            limits.check_shape(lines - dialect.header_lines, part.width)
    except _BadLineError as error:
        line, complaint = error.args
        raise InputError(f"Line {lines + line:,} {complaint}") from error
    parts[-2:] = [_narrowed(layout.without_footer(layout.stacked(parts[-2:]), parts[:-2]))]
    return layout.without_empty_margins(layout.stacked(parts))


def _typed_blocks(
    first: bytes, rest: Iterable[bytes], dialect: _Dialect
) -> Iterator[tuple[pl.DataFrame, int]]:
    part, rows = _typed(first, dialect)
    yield part, rows
    dialect = replace(dialect, decimals=tuple(cells.name for cells in part if cells.dtype == pl.Float64))
    with ThreadPoolExecutor(_BLOCKS_AT_ONCE) as pool:
        waiting: deque[Future[tuple[pl.DataFrame, int]]] = deque()
        for block in rest:
            waiting.append(pool.submit(_typed, block, dialect))
            if len(waiting) > _BLOCKS_AT_ONCE:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _typed(block: bytes, dialect: _Dialect) -> tuple[pl.DataFrame, int]:
    """The block's rows, and how many there were with the blank ones."""
    part = _parsed(_compact(block, len(dialect.names)), dialect)
    return _narrowed(layout.without_blank_rows(part)).rechunk(), part.height


def _compact(block: bytes, width: int) -> bytes:
    """Every line takes a full row of memory, however short it is."""
    most_lines = (len(block) + _SPARE_CELLS) // width
    if block[::_STRIDE].count(b"\n") * _STRIDE > most_lines:
        block = re.sub(rb"\n\s*\n", b"\n", block)
        if block.count(b"\n") > most_lines:
            raise _BadLineError(1, f"and those after it have far fewer cells than the header's {width}.")
    return block


def _narrowed(part: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([layout.narrowed(cells) for cells in part])


def _dialect(head: str) -> _Dialect:
    if not head.strip():
        raise InputError(
            "The file is empty. Export it again, with a header row and a row for each transaction."
        )
    lines = [line + "\n" for line in head.split("\n", 10 * layout.HEAD_ROWS)[: 10 * layout.HEAD_ROWS]]
    samples = {separator: _head_rows(lines, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda separator: _regularity([row for _, row in samples[separator]]))
    rows = [row for _, row in samples[separator]]
    index = layout.header_index(rows)
    if index is None:
        raise InputError("The file has no header row. Add a first row that names each column.")
    line, header = samples[separator][index]
    return _Dialect(separator, layout.column_names(header), line, f'{separator} "' in head)


def _head_rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """The first rows, each with the number of the line on which it ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, row) for row in islice(reader, layout.HEAD_ROWS)]
    except csv.Error:
        limits.check_shape(0, lines[0].count(separator))
        return []


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """The true separator cuts the header and the rows alike; decimal commas cut only the rows."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max((count * min(width, 3) for width, count in widths.items()), default=0), len(rows)


def _parsed(block: bytes, dialect: _Dialect) -> pl.DataFrame:
    """Decimal columns are parsed in place unless a cell objects; ragged rows take the slow, patient way."""
    as_text = dict.fromkeys(dialect.names, pl.String)
    typed = {name: pl.Float64 if name in dialect.decimals else pl.String for name in dialect.names}
    for schema in [] if dialect.spaced_quotes else [pl.Schema(typed), pl.Schema(as_text)]:
        try:
            return pl.read_csv(block, has_header=False, separator=dialect.separator, schema=schema)
        except pl.exceptions.PolarsError:
            continue
    return pl.DataFrame(list(_ragged_rows(block, dialect)), schema=as_text, orient="row")


def _ragged_rows(block: bytes, dialect: _Dialect) -> Iterator[list[str | None]]:
    text = io.StringIO(block.decode(), newline="")
    reader = csv.reader(text, delimiter=dialect.separator, skipinitialspace=True, strict=True)
    width, line = len(dialect.names), 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row[width:]):
                raise _BadLineError(
                    line,
                    f"has {len(row)} cells, but the header has {width}. "
                    f"Put quotes around any value that contains {dialect.separator!r}.",
                )
            yield [cell or None for cell in row[:width]] + [None] * (width - len(row))
            line = reader.line_num + 1
    except csv.Error as error:
        complaint = 'has a quotation mark (") that does not close its cell. Remove it or double it.'
        raise _BadLineError(line, complaint) from error
