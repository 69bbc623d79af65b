"""Naming each provision of an outline as a lawyer would cite it: "Regulation 2, para 21(e)"."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from trustguard.retrieval.parsing.lines import Line, join_lines, with_space
from trustguard.retrieval.parsing.markers import Marker, Rank
from trustguard.retrieval.parsing.outline import Node
from trustguard.retrieval.provisions import Clause

_SHORT_TITLE_CLAUSE = re.compile(
    r"(?i)\b(?:this|these) (act|ordinance|rule|regulation)s? (?:may|shall) be (?:called|cited)"
)
_RUN_IN_TITLE = re.compile(r"\[?\w+\. ?(.{3,160}?) ?(?:[.:] ?[—―–_-]|[—―]|__| [–-] )")


@dataclass(frozen=True)
class _Place:
    trail: tuple[str, ...] = ()
    headings: tuple[str, ...] = ()
    stem: str = ""  # what the numbers of the provisions inside begin with
    rank: Rank | None = None
    in_annex: bool = False


def clauses_of(root: Node, opening: str) -> list[Clause]:
    """The outline's paragraphs with their citations. `opening` is the text of the first pages."""
    called = _SHORT_TITLE_CLAUSE.search(opening)
    unit = (
        {"act": "section", "ordinance": "section"}.get(called[1].lower(), called[1].lower()) if called else ""
    )
    return list(_clauses(root, _Place(), unit))


def _clauses(node: Node, place: _Place, unit: str) -> Iterator[Clause]:
    places = dict(zip(node.children, _places(node, place, unit), strict=True))
    for part in node.parts:
        if isinstance(part, Node):
            yield from _clauses(part, places[part], unit)
        elif part[0].row:
            yield _clause(part, _row_place(part[0], place))
        else:
            yield _clause(part, place)


def _clause(lines: list[Line], place: _Place) -> Clause:
    ends = accumulate(len(with_space(line.text)) for line in lines)
    turns = [
        (end, line.page)
        for end, (before, line) in zip(ends, pairwise(lines), strict=False)
        if line.page != before.page
    ]
    text = join_lines(line.text for line in lines)
    heading = " › ".join(dict.fromkeys(filter(None, place.headings)))
    return Clause(trail=place.trail, heading=heading, page=lines[0].page, text=text, turns=tuple(turns))


def _row_place(row: Line, table: _Place) -> _Place:
    trail = (*table.trail, _join_citation(table.stem, f"row {row.row}")) if table.trail else ()
    return replace(table, trail=trail, headings=(*table.headings, row.row_name))


def _places(parent: Node, place: _Place, unit: str) -> Iterator[_Place]:
    children = parent.children
    labels = Counter((child.marker.kind, child.marker.label) for child in children if child.marker)
    word = _unit_name(children, place, unit)
    has_decimals = _has_decimals(children)
    restarting = {kind for (kind, _), count in labels.items() if count > 1}
    lists, last = 0, None
    for child in children:
        marker, headings = child.marker, (*place.headings, child.topic, _title(child, word))
        if marker is None or not marker.ordinal:
            yield replace(place, headings=headings)
            continue
        stem = place.stem
        if marker.rank == Rank.LIST:
            lists += last is None or marker.steps_after(last) <= 0
            last = marker
            if marker.kind in restarting and (child.topic or not child.title):
                # Several lists here count from the start, so the number alone would be ambiguous.
                stem = _join_citation(stem, _short(child.topic) if child.topic else f"list {lists}")
        number = _number(marker, stem, place, word, has_decimals=has_decimals)
        is_skipped = marker.rank in (Rank.PART, Rank.CHAPTER) and bool(unit) and not place.in_annex
        yield _Place(
            trail=(*place.trail, number),
            headings=headings,
            stem=place.stem if is_skipped else number,
            rank=marker.rank,
            in_annex=place.in_annex or marker.rank == Rank.ANNEX,
        )


def _number(marker: Marker, stem: str, parent: _Place, word: str, *, has_decimals: bool) -> str:
    # Named and decimal numbers run through the whole document, so only an annex needs naming before them.
    annex = parent.trail[0] if parent.in_annex else ""
    if marker.rank == Rank.LETTERED:
        return _join_citation(stem, f"part ({marker.label})")
    if marker.rank == Rank.DECIMAL:
        return _join_citation(annex, marker.label)
    if marker.rank < Rank.LETTERED:
        return _join_citation(annex, f"{marker.kind} {marker.label}".strip())
    if parent.rank in (Rank.LIST, Rank.DECIMAL) and stem == parent.stem:
        return f"{stem}({marker.label})"
    if has_decimals and marker.label.isdigit():
        return _join_citation(annex, marker.label)
    if parent.rank == Rank.NAMED and marker.kind.startswith("(") and stem == parent.stem:
        return f"{stem}({marker.label})"
    return _join_citation(
        stem, f"{word} {marker.label}" if marker.label[0].isdigit() else f"item ({marker.label})"
    )


def _unit_name(children: list[Node], place: _Place, unit: str) -> str:
    numbered = [child for child in children if child.marker and child.marker.rank == Rank.LIST]
    if unit and not place.stem:
        return unit
    if sum("?" in _first_paragraph(child) for child in numbered) > len(numbered) / 2:
        return "question"
    titled = sum(bool(child.title) for child in numbered) > len(numbered) / 2
    return "section" if titled and not place.stem else "para"


def _has_decimals(siblings: list[Node]) -> bool:
    return any(
        inner.marker and inner.marker.rank == Rank.DECIMAL for node in siblings for inner in node.children
    )


def _first_paragraph(node: Node) -> str:
    first = node.parts[0]
    return " ".join(line.text for line in first) if isinstance(first, list) else ""


def _title(node: Node, word: str) -> str:
    if node.marker is None or node.line is None or word == "question":
        return ""
    run_in = _RUN_IN_TITLE.match(_first_paragraph(node)) if node.marker.kind == "1." else None
    if run_in and (node.line.bold_start or word == "section"):
        title = run_in[1]
    else:
        title = node.title if len(node.parts) > 1 and not node.title.startswith(("[see", "(see")) else ""
    return re.sub(r"\[[*\s]*\] ?|[\[\]]", "", title).strip(" .:-—")


def _short(topic: str) -> str:
    return textwrap.shorten(topic.capitalize() if topic.isupper() else topic, 60, placeholder="…")


def _join_citation(stem: str, part: str) -> str:
    return f"{stem}, {part}" if stem else part
