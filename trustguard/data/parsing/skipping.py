"""Telling transactions from the totals, repeated headers and notes that a printed report has among them.

A word alone never decides: a payment to "Total Parco" has a date and an id, and is no sum of the rows above.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.currencies import mark_pattern
from trustguard.data.parsing.layout import Row, filled_cells
from trustguard.data.parsing.numbers import parse_numbers, uses_decimal_comma

TITLE, HEADER, TOTAL, NOTE = "above the header", "the header again", "a total", "a note"

_SAMPLED_ROWS = 100
_FOOT_ROWS = 10
_MIN_TERMS = 3
"""One or two numbers may add up to a third by chance."""
_NESTED_TOTALS = 100
"""How many earlier subtotals a total in the middle of a table may span."""
_MAX_MISSES = 200
"""After this many half-empty rows that were transactions, such rows are ordinary in the table."""

_TOTAL_WORD = r"(?:sub)?totals?|sum|summe|count|average|(?:carried|brought) forward|کل|میزان"
_MENTIONS_TOTAL = rf"(?i)\b(?:{_TOTAL_WORD})\b"
_ONLY_SAYS_TOTAL = re.compile(
    rf"(?i)\W*((grand|sub|net|page|running|day|daily|monthly|balance)\W*)?({_TOTAL_WORD})"
    r"( (for|of) .*| (amount|value|debits?|credits?|transactions))?\W*"
)
_FOOTNOTE = re.compile(
    r"(?i)#(?!\S+[!?]$|n/a$)|\*"  # a comment, but not a spreadsheet's error such as #REF!
    r"|\W*(end of|generated|printed|exported|downloaded|report|notes?|source|page \d+|this is a"
    r"|continued)\b|\(?[\d,]+ (rows?|records?|transactions?)\b|(opening|closing) balance"
)
_NUMBER = re.compile(
    rf"\W*({mark_pattern()})?\W*\d[\d.,' ]*([eE][-+]?\d+)?\W*({mark_pattern()}|[CD][Rr])?\W*"
)
_LONG_WORD = re.compile(r"(?i)\b(?!jan|feb|mar|apr|ju[nl]|aug|sep|oct|nov|dec|\w+day\b)[^\W\d]{4}")


class CellType(Enum):
    NUMBER = auto()
    KEY = auto()
    """A date, a time or a code such as T1099: what tells one transaction from another."""
    WORDS = auto()


def cell_type(cell: str) -> CellType:
    """
    >>> [cell_type(cell).name for cell in ("Rs. 1,250", "25 March 2024", "TXN-00A1", "Page 2 of 5")]
    ['NUMBER', 'KEY', 'KEY', 'WORDS']
    """
    cell = cell[:100].strip()
    if not re.search(r"\d", cell) or (" " in cell and _LONG_WORD.search(cell)):
        return CellType.WORDS
    dotted_date = re.match(r"\d\d?\.\d\d?\.\d\d", cell)
    return CellType.NUMBER if _NUMBER.fullmatch(cell) and not dotted_date else CellType.KEY


def usual_types(frame: pl.DataFrame) -> list[CellType | None]:
    """The commonest type in each column's first rows; None where they are blank."""
    columns = zip(*map(_texts, frame.head(_SAMPLED_ROWS).rows()), strict=True)
    counts = [Counter(map(cell_type, filled_cells(cells))) for cells in columns]
    return [count.most_common(1)[0][0] if count else None for count in counts]


def skipped_rows(blocks: list[pl.DataFrame], header: Row, titles: Sequence[Row]) -> dict[int, str]:
    """Why each row that is no transaction is skipped, by its index among the rows of all the blocks."""
    table = _Table(blocks, header, titles)
    remarks = []
    for index, row in table.suspects():
        if reason := table.reason_to_skip(index, row):
            table.skipped[index] = reason
        elif table.is_remark(row):
            remarks.append(index)
    # Any remark goes with a total or note above it, or with a new page's header below it.
    for index in remarks:
        if index - 1 in table.skipped:
            table.skipped[index] = NOTE
    for index in reversed(remarks):
        if table.skipped.get(index + 1) in (HEADER, TITLE):
            table.skipped[index] = TITLE
    return table.skipped


class _Table:
    def __init__(self, blocks: list[pl.DataFrame], header: Row, titles: Sequence[Row]) -> None:
        self.blocks, self.header = blocks, _tidy(header)
        self.titles = {tuple(filled_cells(row)) for row in titles}
        self.height = sum(block.height for block in blocks)
        blanks = np.sum([[cells.null_count() for cells in block] for block in blocks], axis=0)
        self.usual: list[int] = np.flatnonzero(2 * blanks <= self.height).tolist()
        """The columns that most rows fill."""
        self.skipped: dict[int, str] = {}
        self._sums: dict[int, tuple[NDArray[np.float64], NDArray[np.int64]]] = {}

    @cached_property
    def types(self) -> list[CellType | None]:
        return usual_types(next(block for block in self.blocks if block.height))

    def suspects(self) -> Iterator[tuple[int, Row]]:
        """The rows that are worth a closer look, in order. In a plain table they are only the last few."""
        start = misses = 0
        for block in self.blocks:
            foot = range(max(0, self.height - _FOOT_ROWS - start), block.height)
            worded, half_empty = self._with_blanks(block)
            likely = {*worded, *self._like_header(block), *foot}
            for row in sorted(likely.union(half_empty) if misses < _MAX_MISSES else likely):
                if row in likely or misses < _MAX_MISSES:
                    yield start + row, _texts(block.row(row))
                    if row not in likely and start + row not in self.skipped:
                        misses += 1
            start += block.height

    def _like_header(self, block: pl.DataFrame) -> list[int]:
        """A repeated header has made text of every column that has a name."""
        named = [column for column, name in enumerate(self.header) if name]
        types = block.dtypes
        if any(types[column] != pl.String for column in named):
            return []
        words = block.to_series(named[-1]).str.contains(
            f"(?i){pl.escape_regex(self.header[named[-1]].split()[0])}"
        )
        return words.arg_true().to_list()

    def _with_blanks(self, block: pl.DataFrame) -> tuple[list[int], list[int]]:
        """The rows that lack a third of the usual cells and mention a total, and those that lack half."""
        gappy = [cells for column in self.usual if (cells := block.to_series(column)).has_nulls()]
        if not gappy or 3 * len(gappy) < len(self.usual):
            return [], []
        blanks = pl.DataFrame(gappy).select(pl.sum_horizontal(pl.all().is_null())).to_series()
        rows = (3 * blanks >= len(self.usual)).arg_true()
        worded = pl.repeat(False, len(rows), eager=True)
        for cells in block:
            if cells.dtype == pl.String:
                worded |= cells.gather(rows).str.contains(_MENTIONS_TOTAL).fill_null(False)
        return rows.filter(worded).to_list(), (2 * blanks >= len(self.usual)).arg_true().to_list()

    def reason_to_skip(self, index: int, row: Row) -> str | None:
        if _tidy(row) == self.header:
            return HEADER
        if tuple(filled_cells(row)) in self.titles and not self._has_key(row):
            return TITLE
        if self._is_total(index, row):
            return TOTAL
        return NOTE if self._is_note(row) else None

    def _is_total(self, index: int, row: Row) -> bool:
        filled = {column: cell for column, cell in enumerate(row) if cell}
        labels = [column for column, cell in filled.items() if re.search(_MENTIONS_TOTAL, cell)]
        if not labels:
            bare = 2 * len(filled) <= len(self.usual) and not self._has_key(row)
            return bare and self._adds_up(index, row, _MIN_TERMS)
        label = labels[0]
        plain = bool(_ONLY_SAYS_TOTAL.fullmatch(filled[label]))
        misplaced = self.types[label] is not CellType.WORDS and cell_type(filled[label]) is CellType.WORDS
        has_blanks = any(column not in filled for column in self.usual)
        if self._has_key(row):  # A day's subtotal may have the day's date.
            return has_blanks and (plain or misplaced) and self._adds_up(index, row, 1 if plain else 2)
        lacks_keys = any(column != label and self.types[column] is CellType.KEY for column in self.usual)
        # Two of these three signs make a total. With fewer, a number must be the sum of its column.
        if plain + misplaced + lacks_keys >= 2:
            return True
        return (plain or misplaced or has_blanks) and self._adds_up(index, row, 1 if plain else _MIN_TERMS)

    def _is_note(self, row: Row) -> bool:
        if not self._is_short_text(row):
            return False
        cells, column = filled_cells(row), next(column for column, cell in enumerate(row) if cell)
        misplaced = self.types[column] is not CellType.WORDS
        if _FOOTNOTE.match(cells[0]):
            return misplaced or not self._has_key(row)
        # Such as "Branch: Lahore" or "Prepared by". With many digits, it may be a transaction in one cell.
        only_words = all(cell_type(cell) is CellType.WORDS for cell in cells)
        return misplaced and column == 0 and only_words and len(re.findall(r"\d", "".join(cells))) <= 4

    def is_remark(self, row: Row) -> bool:
        return self._is_short_text(row) and not self._has_key(row)

    def _is_short_text(self, row: Row) -> bool:
        cells = filled_cells(row)
        return 0 < len(cells) <= min(2, len(self.usual) - 2) and cell_type(cells[0]) is CellType.WORDS

    def _has_key(self, row: Row) -> bool:
        return any(
            cell and usual is CellType.KEY and cell_type(cell) is not CellType.WORDS
            for cell, usual in zip(row, self.types, strict=True)
        )

    def _adds_up(self, index: int, row: Row, min_terms: int) -> bool:
        """Whether a cell is the sum of its column, from the top or from an earlier skipped row."""
        at_foot = index >= self.height - _FOOT_ROWS
        earlier = list(islice(reversed(self.skipped), None if at_foot else _NESTED_TOTALS))
        ends = np.array([index, *earlier])
        starts = np.array([*earlier, -1]) + 1
        if len(earlier) < len(self.skipped):
            ends, starts = ends[:-1], starts[:-1]
        for column, cell in enumerate(row):
            if not (cell and self.types[column] is CellType.NUMBER and cell_type(cell) is CellType.NUMBER):
                continue
            sums, counts = self._running(column)
            total = sums[index + 1] - sums[index]
            matches = np.isclose((sums[ends] - sums[starts]).cumsum(), total, rtol=1e-12, atol=0.011)
            enough = (counts[ends] - counts[starts]).cumsum() >= min_terms
            if total not in (0, 1) and (matches & enough).any():  # A label of 0 or 1 proves nothing.
                return True
        return False

    def _running(self, column: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The sum of a column's numbers before each row, and how many of them are not zero."""
        if column not in self._sums:
            pieces = [block.to_series(column) for block in self.blocks]
            comma = any(map(uses_decimal_comma, pieces))
            parsed = [parse_numbers(piece, decimal_comma=comma).fill_null(0).to_numpy() for piece in pieces]
            numbers = np.concatenate([[0.0], *parsed])
            self._sums[column] = numbers.cumsum(), (numbers != 0).cumsum()
        return self._sums[column]


def _texts(row: Sequence[object]) -> Row:
    return [None if cell is None else str(cell).strip() for cell in row]


def _tidy(row: Row) -> list[str]:
    """Files that were joined end to end each bring their own byte order mark."""
    return [" ".join((cell or "").strip('\ufeff"').lower().split()) for cell in row]
