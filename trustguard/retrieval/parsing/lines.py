"""A line of text with its position and font, and the reading of Markdown and plain text as such lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

_POINTS_PER_CHARACTER = 6.0
_LINE_HEIGHT = 12.0
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\ufeff]")  # Word leaves them in cross-references
_MARGIN = 0.12  # of the page's height


class Box(NamedTuple):
    """In points from the page's top left corner."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, kw_only=True)
class Line:
    page: int
    text: str
    left: float
    right: float
    baseline: float
    size: float = 10.0
    bold: bool = False  # all of it
    bold_start: bool = False
    in_margin: bool = False  # near the top or bottom edge, where running headers are
    footnote_mark: str = ""  # the raised number that it began with
    cell: Box | None = None
    row: str = ""  # if this is a whole table row, already put into words: its number
    row_name: str = ""


def is_in_margin(baseline: float, page_height: float) -> bool:
    return not _MARGIN < baseline / page_height < 1 - _MARGIN


def body_size(lines: Iterable[Line]) -> float:
    """The type size that most of the text is set in."""
    characters: Counter[float] = Counter()
    for line in lines:
        characters[round(line.size, 1)] += len(line.text)
    return max(characters, key=characters.__getitem__, default=10.0)


def text_lines(text: str, *, markdown: bool) -> list[Line]:
    """Lay text out as if it were typed on a page, so that one parser serves every format."""
    if markdown:
        text = re.sub(r"\A---\n.*?\n---\n|<!--[^<]*?-->", "", text.replace("\r\n", "\n"), flags=re.DOTALL)
    typed = _INVISIBLE.sub("", text).expandtabs(4).splitlines()
    lines: list[Line] = []
    row = 0
    for raw, following in zip(typed, [*typed[1:], ""], strict=False):
        if raw.strip() and re.fullmatch(r"[\s|:=*_`-]+", raw):
            continue
        row += 1
        if markdown and raw.lstrip().startswith("|"):
            lines += _table_cells(raw, row)
        elif raw.strip():
            underlined = re.fullmatch(r"\s*(={3,}|-{3,})\s*", following) is not None
            line = _typed_line(raw, row, underlined=underlined)
            lines.append(_with_markdown_applied(line) if markdown else line)
    lines = [line for line in lines if line.text]
    return list(_renumber_list_items(lines)) if markdown else lines


def _renumber_list_items(lines: list[Line]) -> Iterator[Line]:
    """Markdown lets every item of a list be typed as "1.", and shows them counted."""
    reached: dict[float, int] = {}
    for line in lines:
        is_item = line.text.startswith("1. ") and not line.bold
        reached = {
            left: n for left, n in reached.items() if left < line.left or (is_item and left == line.left)
        }
        if is_item:
            reached[line.left] = reached.get(line.left, 0) + 1
        yield replace(line, text=f"{reached[line.left]}{line.text[1:]}") if is_item else line


def _typed_line(raw: str, row: int, *, underlined: bool = False) -> Line:
    return Line(
        page=1,
        text=" ".join(raw.split()),
        left=(len(raw) - len(raw.lstrip())) * _POINTS_PER_CHARACTER,
        right=len(raw.rstrip()) * _POINTS_PER_CHARACTER,
        baseline=row * _LINE_HEIGHT,
        bold=underlined,
        bold_start=underlined,
    )


def _with_markdown_applied(line: Line) -> Line:
    if heading := re.match(r"(#{1,6})\s+(.*)", line.text):
        text = _without_markup(heading[2].rstrip("# "))
        return replace(
            line, text=text, size=line.size + 2 * (7 - len(heading[1])), bold=True, bold_start=True
        )
    bold = line.bold or re.fullmatch(r"\*\*[^*]+\*\*:?", line.text) is not None
    text = _without_markup(re.sub(r"^[-*+] (?=\(?\w{1,4}\) )", "", line.text))
    return replace(line, text=text, bold=bold, bold_start=bold or line.text.startswith("**"))


def _without_markup(text: str) -> str:
    text = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", text)
    text = re.sub(r"(?<!\w)([*_])(?=\w)([^*_]+)\1(?!\w)", r"\2", text.replace("**", ""))
    return re.sub(r"^(> ?)+|`|\[\^\w+\]|\\(?=[^\w\s])", "", text).strip()


def _table_cells(raw: str, row: int) -> Iterator[Line]:
    for column, text in enumerate(raw.strip().strip("|").split("|")):
        cell = Box(column * 100, (row - 1) * _LINE_HEIGHT, (column + 1) * 100, row * _LINE_HEIGHT)
        yield replace(_typed_line(_without_markup(text), row), cell=cell)


def join_lines(texts: Iterable[str]) -> str:
    return "".join(with_space(text) for text in texts).rstrip()


def with_space(text: str) -> str:
    """Add the space that joins a wrapped line to the next, unless it ends in a hyphenated word."""
    return text if re.fullmatch(r"\w-", text[-2:]) else f"{text} "
