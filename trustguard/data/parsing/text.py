"""A stream of bytes as blocks of UTF-8 text, each ending where a row does."""

import io
import math
import re
from collections.abc import Iterator
from typing import IO

from charset_normalizer import CharsetMatch, from_bytes

from trustguard.data import limits
from trustguard.errors import InputError

BLOCK_BYTES = 8_000_000
_LINES_IN_A_CELL = 1_000
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be"]
ENCODINGS = _NARROW + _WIDE
_OPENING_BYTES = 1_000
_OPENING = re.compile(rb"(?s)(?:..)*[\0-\x7f]{2}")
"""The start of a file, cut where no encoding is in the middle of a letter."""
_NOT_TEXT = "This is not a table that can be read. Save it as CSV (UTF-8), Parquet or Excel."


def text_blocks(stream: IO[bytes], packed_bytes: int) -> Iterator[bytes]:
    """`packed_bytes` is the size of the file, which a compressed stream may exceed only so far."""
    start = stream.read(limits.MAX_LINE_BYTES)
    stream.seek(0)
    if len(start) == limits.MAX_LINE_BYTES and not re.search(b"[\r\n]", start):
        raise _long_line(stream, 0)
    opening = _OPENING.match(start[:_OPENING_BYTES])
    encoding = _decoded(opening[0] if opening else b"", ENCODINGS, judged_bytes=_OPENING_BYTES).encoding
    if encoding in _WIDE or b"\n" not in start.rstrip():
        whole = b"".join(pieces(stream, packed_bytes))
        stream = _with_line_feeds(_decoded(whole, [encoding] if encoding in _WIDE else _NARROW).output())
        packed_bytes = max(packed_bytes, len(stream.getbuffer()))
    for block in pieces(stream, packed_bytes):
        whole_rows = block + _rest_of_row(block, stream)
        _check_lines(whole_rows, stream)
        yield whole_rows if whole_rows.isascii() else _decoded(whole_rows, _NARROW).output()


def pieces(stream: IO[bytes], packed_bytes: int) -> Iterator[bytes]:
    while piece := stream.read(BLOCK_BYTES):
        limits.check_expansion(packed_bytes, stream.tell())
        yield piece


def _with_line_feeds(text: bytes) -> io.BytesIO:
    """UTF-16, and lines that end in a bare carriage return, cannot be cut at a line feed as they are."""
    if b"\0" in text[:100]:
        raise InputError(_NOT_TEXT)
    return io.BytesIO(text if b"\n" in text.rstrip() else text.replace(b"\r", b"\n"))


def _rest_of_row(block: bytes, stream: IO[bytes]) -> bytes:
    quotes = block.count(b'"') if b'"' in block else 0
    lines = []
    for _ in range(_LINES_IN_A_CELL):
        lines.append(stream.readline(limits.MAX_LINE_BYTES + 1))
        quotes += lines[-1].count(b'"')
        if quotes % 2 == 0 or not lines[-1].endswith(b"\n"):
            break
    return b"".join(lines)


def _check_lines(block: bytes, stream: IO[bytes]) -> None:
    """Leaps from one line end to the farthest within the limit, and so looks at only a few bytes."""
    start = 0
    while len(block) - start > limits.MAX_LINE_BYTES:
        end = block.rfind(b"\n", start, start + limits.MAX_LINE_BYTES + 1)
        if end < 0:
            raise _long_line(stream, stream.tell() - len(block) + start)
        start = end + 1


def _long_line(stream: IO[bytes], offset: int) -> InputError:
    stream.seek(0)
    before = (stream.read(min(BLOCK_BYTES, offset - start)) for start in range(0, offset, BLOCK_BYTES))
    line = 1 + sum(piece.count(b"\n") for piece in before)
    return InputError(
        f"Line {line:,} is longer than the limit of {limits.MAX_LINE_BYTES:,} bytes. "
        "Shorten it, or check that this file is a table."
    )


def _decoded(data: bytes, encodings: list[str], *, judged_bytes: int = 1) -> CharsetMatch:
    """The library judges by how much a sample looks like prose, which a table never does.

    With next to no sample it takes the first encoding that fits: valid UTF-8 is UTF-8, however odd it looks.
    """
    match = from_bytes(
        data,
        cp_isolation=encodings,
        threshold=math.inf,
        steps=1,
        chunk_size=judged_bytes,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(_NOT_TEXT)
    return match
