"""How much memory a workbook would take, judged from its XML before any of it is loaded."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import chain, pairwise

from trustguard.data import limits
from trustguard.errors import InputError

_SCAN_BYTES = 4_000_000
_FILLED = rb"""["'][^>/]*>"""  # A cell that only has a style closes itself, and takes no memory.
_COLUMN_LETTERS = re.compile(rb""" r=["']([A-Z]{1,3})[0-9]+""" + _FILLED)
_FAR_ROWS = re.compile(rb""" r=["'][A-Z]+([0-9]{5,10})""" + _FILLED)
_UNADDRESSED_CELL = re.compile(rb"<(?:\w+:)?c(?![^>]*\sr=)[\s>]")
_ROW = re.compile(rb"<(?:\w+:)?row\b")
_ROW_NUMBER = re.compile(rb"""row\b[^>]*\sr=["']([0-9]{1,10})""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b")
_SHARED_TEXT_USE = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>([0-9]{1,10})""")
_LONG_TEXT_BYTES = 200


def check_workbook_size(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        _check_bytes(len(content), unpacked)
        long_texts = _long_texts(archive)
        for member in archive.namelist():
            if "worksheets/" in member:
                _check_grid(_pieces(archive, member))
                # A text is stored once, and then takes its whole length in every cell that shows it.
                for xml in _pieces(archive, member) if long_texts else ():
                    unpacked += sum(long_texts.get(int(use), 0) for use in _SHARED_TEXT_USE.findall(xml))
                    _check_bytes(len(content), unpacked)


def _check_bytes(packed: int, unpacked: int) -> None:
    limits.check_expansion(packed, unpacked)
    if unpacked > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"The workbook unpacks to more than the limit of {limits.MAX_WORKBOOK_BYTES // 10**6:,} MB. "
            "Save the sheet as CSV."
        )


def _pieces(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Each runs a little into the next, so that no tag is missed."""
    with archive.open(member) as stream:
        while xml := stream.read(_SCAN_BYTES):
            yield xml + stream.peek(200)[:200]  # type: ignore[attr-defined]


def _long_texts(archive: zipfile.ZipFile) -> dict[int, int]:
    """The length of each long shared text, by its number."""
    xml = b"".join(archive.read(name) for name in archive.namelist() if "sharedstrings" in name.lower())
    starts = chain((match.start() for match in _SHARED_TEXT.finditer(xml)), [len(xml)])
    lengths = (end - start for start, end in pairwise(starts))
    return {number: length for number, length in enumerate(lengths) if length > _LONG_TEXT_BYTES}


def _check_grid(sheet: Iterator[bytes]) -> None:
    """A sheet is loaded as a full grid, so one stray cell in its far corner could ask for gigabytes."""
    rows = columns = counted_rows = 0
    for xml in sheet:
        columns = max([columns, *map(_column_number, set(_COLUMN_LETTERS.findall(xml)))])
        rows = max([rows, *map(int, set(_FAR_ROWS.findall(xml)))])
        if _UNADDRESSED_CELL.search(xml):  # Some programs let each cell simply follow the one before.
            widths = [len(_UNADDRESSED_CELL.findall(row)) for row in _ROW.split(xml)]
            counted_rows += len(widths) - 1
            rows = max(rows, counted_rows, *map(int, _ROW_NUMBER.findall(xml)))
            columns = max(columns, *widths)
        limits.check_shape(rows, columns)
        if rows * columns > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet spans {rows:,} rows by {columns:,} columns, past the limit of "
                f"{limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the sheet as CSV."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
