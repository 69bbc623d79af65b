"""Text tables, read a block at a time so that memory holds the table and never the whole file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

import polars as pl

from trustguard.data import layout, limits
from trustguard.errors import InputError

BLOCK_BYTES = 16_000_000
_HEAD_BYTES = 2 * limits.MAX_LINE_BYTES
_LINES_IN_A_CELL = 1_000
_SEPARATORS = "\t;|,"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


@dataclass(frozen=True)
class _Dialect:
    separator: str
    names: list[str]
    header_lines: int
    spaced_quotes: bool


def read_delimited(stream: IO[bytes], packed_bytes: int) -> pl.DataFrame:
    blocks = _blocks(stream, packed_bytes)
    first = next(blocks, b"")
    dialect = _dialect(first[:_HEAD_BYTES].decode(errors="ignore"))
    body = b"".join(first.split(b"\n", dialect.header_lines)[dialect.header_lines :])
    types = dict.fromkeys(dialect.names, pl.String())
    parts: list[pl.DataFrame] = []
    rows = 0
    for block in chain([body], blocks):
        part = _parsed(block, dialect, types, first_line=dialect.header_lines + rows + 1)
        rows += part.height
        limits.check_shape(rows, part.width)
        parts.append(_narrowed(layout.without_blank_rows(part)))
        types = {name: kind if kind == pl.Float64 else pl.String() for name, kind in parts[-1].schema.items()}
    parts[-1] = _narrowed(layout.without_footer(parts[-1]))
    return layout.without_empty_margins(layout.stacked(parts))


def _narrowed(part: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([layout.narrowed(cells) for cells in part])


def _blocks(stream: IO[bytes], packed_bytes: int) -> Iterator[bytes]:
    """UTF-8 text in pieces that end where a row does. The first is short, and shows the columns' types."""
    size, unpacked = _HEAD_BYTES, 0
    while block := stream.read(size):
        unpacked += len(block)
        limits.check_expansion(packed_bytes, unpacked)
        if size == _HEAD_BYTES and (b"\0" in block[:100] or b"\n" not in block):
            yield from _blocks(_whole_text(block, stream, packed_bytes), _UNLIMITED)
            return
        yield _utf8(block + _rest_of_row(block, stream))
        size = BLOCK_BYTES


_UNLIMITED = 2**60


def _whole_text(start: bytes, stream: IO[bytes], packed_bytes: int) -> IO[bytes]:
    """UTF-16, and lines that end in a bare carriage return, cannot be cut at a line feed as they are."""
    if not re.search(b"[\r\n]", start) and len(start) == _HEAD_BYTES:
        raise _long_line()
    whole = bytearray(start)
    while more := stream.read(BLOCK_BYTES):
        whole += more
        limits.check_expansion(packed_bytes, len(whole))
    text = _decoded(bytes(whole)).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in text[:100]:
        raise _not_text()
    return io.BytesIO(text + b"\n")


def _rest_of_row(block: bytes, stream: IO[bytes]) -> bytes:
    quotes = block.count(b'"') if b'"' in block else 0
    lines = []
    for _ in range(_LINES_IN_A_CELL):
        lines.append(stream.readline(limits.MAX_LINE_BYTES))
        if len(lines[-1]) == limits.MAX_LINE_BYTES:
            raise _long_line()
        quotes += lines[-1].count(b'"')
        if quotes % 2 == 0:
            break
    return b"".join(lines)


def _utf8(block: bytes) -> bytes:
    return block if block.isascii() else _decoded(block)


def _decoded(data: bytes) -> bytes:
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise _not_text()
    return str(match).encode()


def _not_text() -> InputError:
    return InputError("This is not a table that can be read. Save it as CSV (UTF-8), Parquet or Excel.")


def _long_line() -> InputError:
    return InputError(
        f"A line is longer than the limit of {limits.MAX_LINE_BYTES:,} bytes. Is this a CSV file?"
    )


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


def _parsed(block: bytes, dialect: _Dialect, types: dict[str, pl.DataType], first_line: int) -> pl.DataFrame:
    """Decimal columns are parsed in place unless a cell objects; ragged rows take the slow, patient way."""
    as_text = dict.fromkeys(types, pl.String())
    for schema in [] if dialect.spaced_quotes else [types, as_text]:
        try:
            return pl.read_csv(block, has_header=False, separator=dialect.separator, schema=schema)
        except pl.exceptions.PolarsError:
            continue
    return pl.DataFrame(list(_ragged_rows(block, dialect, first_line)), schema=as_text, orient="row")


def _ragged_rows(block: bytes, dialect: _Dialect, first_line: int) -> Iterator[list[str | None]]:
    text = io.StringIO(block.decode(), newline="")
    reader = csv.reader(text, delimiter=dialect.separator, skipinitialspace=True, strict=True)
    width, line = len(dialect.names), first_line
    try:
        for row in reader:
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"Line {line:,} has {len(row)} cells, but the header has {width}. "
                    f"Put quotes around any value that contains {dialect.separator!r}."
                )
            yield [cell or None for cell in row[:width]] + [None] * (width - len(row))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f'Line {line:,} has a quotation mark (") that does not close its cell. Remove it or double it.'
        ) from error
