"""Finding the table in a sheet or text file: its header, its last row and its columns' types."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from trustguard.data.currencies import mark_pattern
from trustguard.data.limits import check_shape
from trustguard.data.numbers import may_be_grouped_by_points, parse_numbers, uses_decimal_comma
from trustguard.data.values import EXACT_IN_A_FLOAT
from trustguard.errors import InputError

HEAD_ROWS = 60
"""The header is looked for in this many rows."""
_FOOT_ROWS = 10
_FEWEST_TERMS = 3
_VALUE = re.compile(r"[-+(]?\d[\d.,:/ T+)eE-]{3,}|\d\.\d")
_RULER = rf"^[\s`=_*+-]*$|^[(\[]?{mark_pattern()}\.?[)\]]?$"
_TOTAL = re.compile(r"(?i)((grand|sub|net)[ -]?)?(totals?|sum|summe|count|average)\b|کل|میزان")
_FOOTNOTE = re.compile(
    r"(?i)[#*]|(end of|generated|printed|exported|downloaded|report|notes?|source|page \d+|this is a)\b"
    r"|\(?[\d,]+ (rows?|records?|transactions?)\b|(opening|closing) balance"
)

Row = Sequence[str | None]


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def header_index(rows: Sequence[Row]) -> int | None:
    """The first row of names that spans the table, below any title, summary or row of group headings."""
    filled = [_filled(row) for row in rows]
    widest = max(map(len, filled), default=0)
    first, *later = [index for index in range(len(filled)) if _is_header(filled[index:], widest)] or [-1]
    # A statement may open with a narrower table about the account, set apart by a blank row.
    apart = (i for i in later if not filled[i - 1] and len(filled[i]) > len(filled[first]))
    return None if first < 0 else next((i for i in apart if not re.search(r"\d", "".join(filled[i]))), first)


def _is_header(rows: list[list[str]], widest: int) -> bool:
    cells, below = rows[0], next(filter(None, rows[1:]), [])
    values = sum(bool(_VALUE.fullmatch(cell)) for cell in cells)
    if not (2 * len(cells) > widest and 4 * values < len(cells) and re.search(r"\w", "".join(cells))):
        return False
    return len(set(below)) <= len(set(cells)) or any(re.match(r"[-+(]?\d", cell) for cell in below)


def column_names(header: Row) -> list[str]:
    check_shape(0, len(header))
    names = [" ".join((cell or "").split()) or _unnamed(index) for index, cell in enumerate(header)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named '{name}'. Give each its own name.")
    return names


def _unnamed(index: int) -> str:
    return f"Unnamed: {index}"


def without_empty_margins(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop the columns that have neither a name nor a value, as a separator at each line's end makes."""
    margins = [cells.name for index, cells in enumerate(frame) if cells.name == _unnamed(index)]
    return frame.drop(name for name in margins if frame[name].null_count() == frame.height)


def without_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop rows that are empty, or only rule a line or name the currency."""
    if any(cells.dtype != pl.String and not cells.has_nulls() for cells in frame):
        return frame
    blank = pl.repeat(True, frame.height, eager=True)
    for cells in frame:
        blank &= cells.str.contains(_RULER).fill_null(True) if cells.dtype == pl.String else cells.is_null()
        if not blank.any():
            return frame
    return frame.filter(~blank)


def without_footer(frame: pl.DataFrame, above: Sequence[pl.DataFrame] = ()) -> pl.DataFrame:
    """Drop totals and notes below the table, whose earlier rows are `above`."""
    rows = [
        _filled([None if cell is None else str(cell) for cell in row]) for row in frame.tail(HEAD_ROWS).rows()
    ]
    usual = sorted(map(len, rows))[len(rows) // 2] if rows else 0
    footer = 0
    for count, cells in enumerate(reversed(rows[1:][-_FOOT_ROWS:]), 1):
        remark = len(cells) <= min(2, usual - 2)
        if (
            _says_total(cells, usual)
            or (remark and _FOOTNOTE.match(cells[0]))
            or (2 * len(cells) <= usual and _adds_up(frame.row(-count, named=True), [*above, frame[:-count]]))
        ):
            footer = count
        elif not (remark and re.search(r"[^\W\d]{3}", cells[0])):  # Any remark below a total goes with it.
            break
    return frame.head(frame.height - footer)


def _says_total(cells: list[str], usual: int) -> bool:
    """A payment to "Total Parco" fills its row, and so is no total."""
    words = [cell for cell in cells[1:] if re.search(r"[^\W\d]{4}|[A-Za-z]\d\d|\d[-/]\d+[-/]\d", cell)]
    if not _TOTAL.match(cells[0]) or not all(map(_FOOTNOTE.match, words)):
        return False
    return len(cells) < usual or bool(_TOTAL.fullmatch(cells[0]))


def _adds_up(row: dict[str, object], above: list[pl.DataFrame]) -> bool:
    """Whether a cell is the sum of its column, which marks a total in any language or in none."""
    for name, cell in row.items():
        if not re.search(r"[1-9]", str(cell)):
            continue
        pieces = [*(block[name] for block in above), pl.Series([cell])]
        comma = any(map(uses_decimal_comma, pieces))
        numbers = pl.concat([parse_numbers(piece, decimal_comma=comma) for piece in pieces])
        terms, total = numbers[:-1], numbers[-1]
        if total and (terms != 0).sum() >= _FEWEST_TERMS and abs(terms.sum() - total) < 0.011:
            return True
    return False


def narrowed(text: pl.Series) -> pl.Series:
    """Numbers where every cell is a plain number, and otherwise the text: 007 and +92300 are not numbers."""
    if text.dtype != pl.String or text.null_count() == len(text):
        return text
    if text.head(20).cast(pl.Float64, strict=False).null_count() > text.head(20).null_count():
        return text
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        padded = (text.str.starts_with("0") & (text != "0")) | text.str.starts_with("+")
        return text if padded.any() else whole
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count() or text.str.contains(r"^(\+|0\d|\d{16}|\d+[eE]\d)").any():
        return text
    return text if may_be_grouped_by_points(text) else numbers


def stacked(blocks: list[pl.DataFrame]) -> pl.DataFrame:
    """Blocks that were typed one by one, under the narrowest type that holds them all."""
    types = {name: _common_type([block[name] for block in blocks]) for name in blocks[0].columns}
    return pl.concat([block.cast(pl.Schema(types)) for block in blocks], rechunk=False)


def _common_type(pieces: list[pl.Series]) -> pl.DataType:
    types = {piece.dtype for piece in pieces if piece.null_count() < len(piece)}
    if types == {pl.Int64(), pl.Float64()} and not any(
        (p.abs() >= EXACT_IN_A_FLOAT).any() for p in pieces if p.dtype == pl.Int64
    ):
        return pl.Float64()
    return types.pop() if len(types) == 1 else pl.String()
