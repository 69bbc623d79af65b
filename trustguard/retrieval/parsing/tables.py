"""Turns ruled tables into searchable text: one line a row, with each cell after its column's name."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from trustguard.retrieval.parsing.lines import Box, Line, join_lines

_TOLERANCE = 4.0  # points by which two drawings of one border may differ
_MAX_HEADER_LENGTH = 90


class Grid:
    """The ruled lines of a page, which say what table cell a point is in."""

    def __init__(self, rules: Iterable[Box]) -> None:
        self._rules = list(rules)
        self._upright = [rule for rule in self._rules if rule.bottom - rule.top > rule.right - rule.left]
        self._walls: dict[float, list[int]] = {}
        self._cells: dict[tuple[float, int], Box] = {}

    def cell_at(self, x: float, y: float) -> Box | None:
        """The cell at a point. A table needs two columns, so a frame around a page or a note is not one."""
        if y not in self._walls:
            crossing = sorted(
                round(rule.left) for rule in self._upright if rule.top - 1 <= y <= rule.bottom + 1
            )
            apart = zip(crossing, [-99, *crossing], strict=False)
            self._walls[y] = [wall for wall, before in apart if wall - before > 2 * _TOLERANCE]
        walls = self._walls[y]
        column = bisect(walls, x)
        if len(walls) < 3 or not 0 < column < len(walls):
            return None
        if (y, column) not in self._cells:
            self._cells[y, column] = self._between(walls[column - 1], walls[column], y)
        return self._cells[y, column]

    def _between(self, left: float, right: float, y: float) -> Box:
        # An underline stops short of the cell's wall; a border reaches it.
        floors = [
            round(rule.top) for rule in self._rules if rule.left - 3 <= left < rule.right - 2 * _TOLERANCE
        ]
        top = max((floor for floor in floors if floor < y), default=0)
        return Box(left, top, right, min((floor for floor in floors if floor >= y), default=10_000))


@dataclass(frozen=True)
class _Row:
    first: Line
    cells: dict[Box, str]
    bold: bool


def flatten_tables(lines: list[Line]) -> Iterator[Line]:
    """The same lines, with those of each table replaced by its rows."""
    for in_table, group in groupby(lines, key=lambda line: line.cell is not None):
        run = list(group)
        yield from _row_lines(run) if in_table else run


def _rows(lines: list[Line]) -> Iterator[_Row]:
    """The rows on one page. A cell that spans several rows keeps them together."""
    cells: dict[Box, list[Line]] = {}
    for line in lines:
        cells.setdefault(line.cell or Box(0, 0, 0, 0), []).append(line)
    rows: list[list[Box]] = []
    for box in sorted(cells, key=lambda box: (box.top // 2, box.left)):
        if not rows or box.top >= min(rows[-1]).bottom - _TOLERANCE:
            rows.append([])
        rows[-1].append(box)
    for boxes in rows:
        texts = {box: join_lines(line.text for line in cells[box]) for box in boxes}
        yield _Row(cells[boxes[0]][0], texts, all(line.bold for box in boxes for line in cells[box]))


def _same_column(one: Box, other: Box) -> bool:
    return abs(one.left - other.left) <= _TOLERANCE and abs(one.right - other.right) <= _TOLERANCE


def _is_header(row: _Row) -> bool:
    texts = row.cells.values()
    short = all(len(text) <= _MAX_HEADER_LENGTH for text in texts)
    return short and (row.bold or not any(re.match(r"(Rs|PKR)?\W*\d", text) for text in texts))


def _row_lines(lines: list[Line]) -> Iterator[Line]:
    rows = [row for _, on_page in groupby(lines, key=lambda line: line.page) for row in _rows(list(on_page))]
    header = rows[0].cells if len(rows) > 1 and _is_header(rows[0]) else {}
    rows = [row for row in rows if list(row.cells.values()) != list(header.values())]
    position, number, name = 0, "", ""
    for before, row in zip([None, *rows], rows, strict=False):
        cells = list(row.cells.items())
        texts = [_labelled_cell(box, text, header) for box, text in cells]
        if before is None or not _continues(row, before):
            position += 1
            printed = re.match(r"(\d{1,3})(?:[.)](?!\d)|$)\s*", cells[0][1])
            number = printed[1] if printed else str(position)
            name = cells[0][1][printed.end() if printed else 0 :]
            if len(name) > _MAX_HEADER_LENGTH:
                name = ""
            elif name or printed:
                texts[0] = cells[0][1]
                name = name or (cells[1][1][:_MAX_HEADER_LENGTH] if len(cells) > 2 else "")
        yield replace(row.first, text="\n".join(texts), cell=None, row=number, row_name=name, bold=False)


def _continues(row: _Row, before: _Row) -> bool:
    """Whether this is the rest of a row that the page's end cut in two."""
    unfinished = all(text.startswith("•") or text[0].islower() for text in row.cells.values())
    unnamed = min(row.cells).left > min(before.cells).left + _TOLERANCE
    return row.first.page != before.first.page and (unfinished or unnamed)


def _labelled_cell(box: Box, text: str, header: dict[Box, str]) -> str:
    names = (name.rstrip(":") for column, name in header.items() if _same_column(column, box))
    return f"{name}: {text}" if (name := next(names, "")) else text
