"""Text tables, read a block at a time so that memory holds the table and never the whole file."""

import csv
import io
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data import limits
from trustguard.data.parsing import layout
from trustguard.data.parsing.blocks import Block, table_of
from trustguard.data.parsing.origin import RowOrigin
from trustguard.data.parsing.skipping import CellType, cell_type, usual_types
from trustguard.data.parsing.text import BLOCK_BYTES, text_blocks
from trustguard.errors import InputError

SEPARATORS = "\t;|,"
_BLOCKS_AT_ONCE = 3
_SPARE_CELLS = 4_000_000
_STRIDE = 101
"""Counting the line ends in a sample of bytes is far quicker than in all."""

# The csv module stops at a cell of 128 KB, which is well within the limit for a line.
csv.field_size_limit(max(csv.field_size_limit(), 2 * BLOCK_BYTES))

_Rows = list[tuple[int, list[str]]]
"""Rows, each with the number of the line on which it ends."""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    names: list[str]
    head: _Rows
    """The rows down to the header."""
    spaced_quotes: bool
    padded: bool
    """Whether the header has spaces around its separators, so that blank cells hold spaces too."""
    decimals: tuple[str, ...] = ()
    """Columns that held only decimal numbers in the first block, and so need not be read as text first."""


class _BadLinesError(Exception):
    """A message with a `{}` for each line that it names, and those lines' indexes within their block."""


def read_delimited(stream: IO[bytes], packed_bytes: int) -> pl.DataFrame:
    texts = text_blocks(stream, packed_bytes)
    first = next(texts, b"")
    dialect = _dialect(first[: 2 * limits.MAX_LINE_BYTES].decode(errors="ignore"))
    lines, rows, blocks = dialect.head[-1][0], 0, []
    body = b"".join(first.split(b"\n", lines)[lines:])
    try:
        for block, its_lines in _typed_blocks(body, texts, dialect):
            blocks.append(replace(block, lines=block.lines + (lines + 1)))
            lines, rows = lines + its_lines, rows + block.cells.height
            limits.check_shape(rows, block.cells.width)
    except _BadLinesError as error:
        message, *indexes = error.args
        raise InputError(message.format(*(f"{lines + 1 + index:,}" for index in indexes))) from error
    return table_of(blocks, dialect.head, RowOrigin("Line"))


def _typed_blocks(first: bytes, rest: Iterable[bytes], dialect: _Dialect) -> Iterator[tuple[Block, int]]:
    block, lines = _typed(first, dialect)
    yield block, lines
    decimals = tuple(cells.name for cells in block.cells if cells.dtype == pl.Float64)
    dialect = replace(dialect, decimals=decimals)
    with ThreadPoolExecutor(_BLOCKS_AT_ONCE) as pool:
        waiting: deque[Future[tuple[Block, int]]] = deque()
        for text in rest:
            waiting.append(pool.submit(_typed, text, dialect))
            if len(waiting) > _BLOCKS_AT_ONCE:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _typed(text: bytes, dialect: _Dialect) -> tuple[Block, int]:
    """The rows, with their lines counted from 0, and how many lines the text has."""
    block, lines = _parsed_quickly(text, dialect) or _parsed_patiently(text, dialect)
    if lines > block.cells.height:
        _check_quotes(text, block, lines, dialect.separator)
    if dialect.padded:
        texts = pl.col(pl.String)
        block = replace(block, cells=block.cells.with_columns(pl.when(texts.str.contains(r"\S")).then(texts)))
    block = block.without_blank_rows().narrowed()
    return replace(block, cells=block.cells.rechunk()), lines


def _dialect(head: str) -> _Dialect:
    if not head.strip():
        raise InputError(
            "The file is empty. Export it again, with a header row and a row for each transaction."
        )
    lines = head.split("\n")
    # The last lines show the table's width, however many titles there are.
    del lines[layout.HEAD_ROWS : -limits.MAX_TITLE_ROWS]
    lines = [line + "\n" for line in lines]
    samples = {separator: _head_rows(lines, separator) for separator in SEPARATORS}
    separator = max(samples, key=lambda separator: _regularity([row for _, row in samples[separator]]))
    rows = samples[separator]
    index = layout.header_index([row for _, row in rows])
    if index is None:
        raise InputError(f"The file has {layout.NO_HEADER}")
    line, header = rows[index]
    padded = f"{separator} " in lines[line - 1] or f" {separator}" in lines[line - 1]
    return _Dialect(
        separator, layout.column_names(header), rows[: index + 1], f'{separator} "' in head, padded
    )


def _head_rows(lines: list[str], separator: str) -> _Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # The row is named when the body is read.
        for row in reader:
            rows.append((reader.line_num, row))
    if not any(any(row[1:]) for _, row in rows):
        unwrapped = [(line, _unwrapped(row, separator)) for line, row in rows]
        index = layout.header_index([row for _, row in unwrapped])
        # In a lone column of amounts, "1,250" is no header of two names.
        if index is not None and any(map(str.isalpha, "".join(unwrapped[index][1]))):
            return unwrapped
    return rows


def _unwrapped(row: list[str], separator: str) -> list[str]:
    """Excel loads a whole line into one cell when it expects another separator, and saves it in quotes."""
    if not row or separator not in row[0] or any(row[1:]):
        return row
    try:
        return next(csv.reader(row[:1], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return row


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """The true separator cuts the header and the rows alike; decimal commas cut only the rows."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max((count * min(width, 3) for width, count in widths.items()), default=0), len(rows)


def _max_rows(text: bytes, dialect: _Dialect) -> int:
    """Every line takes a full row of memory, however short it is."""
    return (len(text) + _SPARE_CELLS) // len(dialect.names)


def _parsed_quickly(text: bytes, dialect: _Dialect) -> tuple[Block, int] | None:
    """Decimal columns are parsed in place unless a cell objects. None where the rows are not regular."""
    if dialect.spaced_quotes or text[::_STRIDE].count(b"\n") * _STRIDE > _max_rows(text, dialect):
        return None
    quoted = b'"' in text
    for decimals in (dialect.decimals, ()):
        schema = pl.Schema({name: pl.Float64 if name in decimals else pl.String for name in dialect.names})
        try:
            cells = pl.read_csv(
                text,
                has_header=False,
                separator=dialect.separator,
                schema=schema,
                null_values="" if quoted else None,
            )
        except pl.exceptions.PolarsError:
            continue
        if not quoted:
            return Block(cells, np.arange(cells.height)), cells.height
        return None if _has_wrapped_rows(cells, dialect.separator) else _with_lines(cells, text)
    return None


def _has_wrapped_rows(cells: pl.DataFrame, separator: str) -> bool:
    first, *others = cells.get_columns()
    if not others or first.dtype != pl.String or not all(column.has_nulls() for column in others):
        return False
    return bool((first.str.contains(separator, literal=True) & others[-1].is_null()).any())


def _with_lines(cells: pl.DataFrame, text: bytes) -> tuple[Block, int] | None:
    """A cell in quotes may run over several lines."""
    lines = int(np.count_nonzero(np.frombuffer(text, np.uint8)[:-1] == ord("\n"))) + 1
    spans = np.ones(cells.height, np.int64)
    if lines > cells.height:
        for column in cells.select(pl.col(pl.String)):
            spans += column.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
    return (Block(cells, spans.cumsum() - spans), lines) if spans.sum() == lines else None


def _parsed_patiently(text: bytes, dialect: _Dialect) -> tuple[Block, int]:
    stream = io.StringIO(text.decode(), newline="")
    reader = csv.reader(stream, delimiter=dialect.separator, skipinitialspace=True, strict=True)
    width, max_rows = len(dialect.names), _max_rows(text, dialect)
    rows: list[list[str | None]] = []
    starts, start = [], 0
    try:
        for row in reader:
            if len(inner := _unwrapped(row, dialect.separator)) == width:
                row = inner
            if any(cell.strip() for cell in row[width:]):
                raise _too_many_cells(len(row), start, reader.line_num - 1, dialect)
            if any(row):
                rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
                starts.append(start)
            if len(rows) > max_rows:
                message = f"Line {{}} and those after it have far fewer cells than the header's {width}."
                raise _BadLinesError(message, 0)
            start = reader.line_num
    except csv.Error as error:
        message = 'Line {} has a quotation mark (") that does not close its cell. Remove it or double it.'
        raise _BadLinesError(message, start) from error
    cells = pl.DataFrame(rows, schema=dict.fromkeys(dialect.names, pl.String), orient="row")
    return Block(cells, np.array(starts, np.int64)), reader.line_num


def _too_many_cells(cells: int, first: int, last: int, dialect: _Dialect) -> _BadLinesError:
    counts = f"{cells} cells, but the header has {len(dialect.names)}"
    if first == last:
        remedy = f"Put quotes around any value that contains {dialect.separator!r}."
        return _BadLinesError(f"Line {{}} has {counts}. {remedy}", first)
    message = (
        f'Lines {{}} to {{}} make one row of {counts}. Check the quotation marks (") on those two lines.'
    )
    return _BadLinesError(message, first, last)


def _check_quotes(text: bytes, block: Block, line_count: int, separator: str) -> None:
    """Two stray quotation marks make one cell of all the rows between them, and that is still valid CSV."""
    ends: NDArray[np.int64] = np.append(block.lines[1:], line_count)
    long_rows = np.flatnonzero(ends - block.lines > 1)
    if not len(long_rows) or b'"' not in text:
        return
    lines, types = text.decode().split("\n"), usual_types(block.cells)
    for row in long_rows.tolist():
        start = int(block.lines[row])
        own = {number: line for number, line in enumerate(lines[start : ends[row]], start) if line.strip()}
        if sum(line.count(separator) >= len(types) - 1 for line in own.values()) < 2:
            continue
        column = next((n for n, cell in enumerate(block.cells.row(row)) if "\n" in str(cell)), 0)
        first, *later = (_likeness(line.split(separator), column, types) for line in own.values())
        if first and 2 * np.count_nonzero(later) > len(later) and sum(later) >= 2:
            message = (
                'A quotation mark (") on line {} opens a cell that only one on line {} closes, '
                "but these lines look like separate rows. Remove both marks."
            )
            raise _BadLinesError(message, start, max(own))


def _likeness(cells: list[str], quoted: int, types: list[CellType | None]) -> int:
    """How many numbers, dates and codes a line has where the table has them; 0 if it is unlike a row."""
    surplus = len(cells) - len(types)
    if surplus < 0:
        return 0
    pairs = zip(
        cells[:quoted] + cells[quoted + surplus + 1 :], types[:quoted] + types[quoted + 1 :], strict=True
    )
    fits = [
        cell_type(cell.strip('"')) is usual
        for cell, usual in pairs
        if cell.strip() and usual in (CellType.NUMBER, CellType.KEY)
    ]
    return sum(fits) if 4 * sum(fits) >= 3 * len(fits) else 0
