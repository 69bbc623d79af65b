"""Decides how deep a numbered line is nested, from its number and its layout on the page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from trustguard.retrieval.parsing.lines import Line, body_size
from trustguard.retrieval.parsing.markers import ADDRESS, Marker, Rank, possible_markers

_ENDS_A_CLAUSE = re.compile(r"([.;:?!—―–_\-]|[;,] ?(and|or|and/ ?or))[\]”\"’) ]*$")
_BEGINS_A_REFERENCE = re.compile(
    r"(?i)\b(sections?|clauses?|paras?|paragraphs?|regulations?|rules?|under|in|of|to|than|at|per|Rs\.|No\.)$"
)
_FIRST_SUBSECTION = re.compile(r"(?:(?<=[—―–_.:-])|(?<=[—―–_.:-] ))(?=\[?\([1l]\)(?: |$|[A-Z]))")
_LOOK_AHEAD = 40  # lines

_MAX_DEPTH = 12
_REST_OF_A_REFERENCE = re.compile(r"(and|or|to) \(|[,.;]|of (section|th)")

# Each possible place for a list item has a cost, and the cheapest wins. Continuing an open list costs
# only the difference in style from its last item.
_NEW_LIST_COST = 50
_NO_SUCCESSOR_COST = 60
_MAX_STYLE_COST = 70
_SKIPPED_NUMBER_COST = 100
_LATE_START_COST = 200
_SAME_STYLE = 10
_OTHER_BRACKETS_COST = 30


@dataclass(frozen=True, kw_only=True)
class LineLayout:
    """How a line is set off from the lines around it, and the markers that it may begin with."""

    line: Line
    before: Line
    markers: list[Marker]
    next_markers: list[Marker]  # of the next numbered line
    large: bool
    spaced: bool  # more room than usual above it
    after_short_line: bool  # its first word would have fitted on the line before
    ends_early: bool  # the next line is `spaced` or `after_short_line`

    @property
    def after_full_stop(self) -> bool:
        return _ENDS_A_CLAUSE.search(self.before.text[-16:]) is not None

    @property
    def set_apart(self) -> bool:
        return self.spaced or self.after_short_line or self.before.bold

    @property
    def ends_a_reference(self) -> bool:
        """As when "under sub-section" ends one line and "(2)" begins the next."""
        return not self.set_apart and _BEGINS_A_REFERENCE.search(self.before.text[-16:]) is not None

    @property
    def tops_a_page(self) -> bool:
        return self.before.page != self.line.page

    @property
    def starts_paragraph(self) -> bool:
        if self.line.text[0].islower() and not self.after_full_stop:
            return bool(self.before.row)
        after_heading = self.before.bold and not self.line.bold
        return self.spaced or (self.after_short_line and (after_heading or self.after_full_stop))

    def next_continues(self, marker: Marker) -> bool:
        """Whether the next numbered line follows that marker: "(ii)" after "(i)", or else "(j)"."""
        return any(one.kind == marker.kind and one.steps_after(marker) == 1 for one in self.next_markers)


def line_layouts(printed: list[Line]) -> list[LineLayout]:
    lines = [part for line in printed for part in _split_at_inner_marker(line)]
    if sum(len(line.text) for line in lines if line.bold) > 0.8 * sum(len(line.text) for line in lines):
        lines = [replace(line, bold=False, bold_start=False) for line in lines]  # all bold marks nothing
    size, markers = body_size(lines), [possible_markers(line) for line in lines]
    wraps = [
        below.baseline - above.baseline
        for (above, below), numbered in zip(pairwise(lines), markers[1:], strict=True)
        if below.text[0].islower() and not numbered
    ]
    leading = median([step for step in wraps if step > 0] or [1.2 * size])
    margins: dict[int, float] = defaultdict(float)
    for line in lines:
        margins[line.page] = max(margins[line.page], line.right)

    def is_spaced(before: Line, line: Line) -> bool:
        usual = leading * max(1, min(line.size, before.size) / size)
        return before is line or bool(before.row) or line.baseline - before.baseline > 1.25 * usual

    def would_fit(before: Line, line: Line) -> bool:
        return before.right + (len(line.text.split()[0]) + 4) * 0.6 * line.size < margins[before.page]

    return [
        LineLayout(
            line=line,
            before=before,
            markers=markers[at],
            next_markers=next(
                (one for one in markers[at + 1 : at + _LOOK_AHEAD] if one and one[0].ordinal), []
            ),
            large=line.size > 1.15 * size,
            spaced=is_spaced(before, line),
            after_short_line=would_fit(before, line),
            ends_early=after is not line and (is_spaced(line, after) or would_fit(line, after)),
        )
        for at, (before, line, after) in enumerate(
            zip(lines[:1] + lines, lines, lines[1:] + lines[-1:], strict=False)
        )
    ]


def _split_at_inner_marker(line: Line) -> list[Line]:
    """Split "7. Reports.—(1) Every…" and "9) (i) For…", where a sub-provision starts in mid-line."""
    markers = possible_markers(line)
    if markers and re.match(r"\((1|a|i)\) ", markers[0].rest):
        cut = len(line.text) - len(markers[0].rest)
    else:
        cut = found.start() if not line.row and (found := _FIRST_SUBSECTION.search(line.text)) else 0
    if not cut:
        return [line]
    rest = replace(line, text=line.text[cut:].strip(), bold=False, bold_start=False)
    return [replace(line, text=line.text[:cut].strip(), right=line.left), rest]


@dataclass(frozen=True)
class Level:
    marker: Marker
    line: Line
    titled: bool


class Placement(NamedTuple):
    marker: Marker
    depth: int  # how many of the open levels stay open above it


def place_line(layout: LineLayout, levels: Sequence[Level], heading: Line | None) -> Placement | None:
    """Where the line goes among the open provisions, or None if it starts no provision.

    `heading` is an unnumbered heading that has come since the innermost level opened.
    """
    if not layout.markers or layout.ends_a_reference:
        return None
    marker, is_break = layout.markers[0], layout.set_apart or layout.after_full_stop
    if marker.rank == Rank.DECIMAL:
        return (
            _decimal(marker, levels)
            if is_break and (layout.line.bold_start or not marker.rest[:1].islower())
            else None
        )
    if marker.rank < Rank.LIST:
        line = layout.line
        stands_out = line.bold_start or line.text.isupper() or layout.starts_paragraph or layout.tops_a_page
        return Placement(marker, _depth_above(marker.rank, levels)) if stands_out else None
    if not marker.ordinal:
        return Placement(marker, depth_under(heading, levels) if heading else _innermost(levels))
    if _REST_OF_A_REFERENCE.match(marker.rest):
        return None
    options = []
    for marker in layout.markers:
        is_doubtful = len(layout.markers) > 1 and not layout.next_continues(marker)
        penalty = _NO_SUCCESSOR_COST if is_doubtful else 0
        for cost, depth in (
            *_continuation_costs(marker, layout.line, levels, is_break),
            *_new_list_costs(marker, layout, levels, heading, is_break),
        ):
            options.append((cost + penalty, marker, depth))
    if not options:
        return None
    _, marker, depth = min(options, key=lambda option: option[0])
    return Placement(marker, min(depth, _MAX_DEPTH))


def depth_under(heading: Line | None, levels: Sequence[Level]) -> int:
    """An unnumbered heading ends the open lists, but not a titled provision that is set as large as it is."""
    size = heading.size if heading else 0
    ended = (
        depth
        for depth, level in enumerate(levels)
        if level.marker.rank >= Rank.DECIMAL and (not level.titled or level.line.size < size - 0.5)
    )
    return next(ended, len(levels))


def _depth_above(rank: Rank, levels: Sequence[Level]) -> int:
    return next((depth for depth, level in enumerate(levels) if level.marker.rank >= rank), len(levels))


def _innermost(levels: Sequence[Level]) -> int:
    """Nothing nests inside a bullet."""
    in_bullet = levels and not levels[-1].marker.ordinal
    return len(levels) - 1 if in_bullet else len(levels)


def _decimal(marker: Marker, levels: Sequence[Level]) -> Placement | None:
    parents = [depth for depth, level in enumerate(levels) if _is_parent(level.marker, marker)]
    if parents:
        longest = max(parents, key=lambda depth: len(levels[depth].marker.label))
        return Placement(marker, longest + 1)
    # Its parent is not printed, so it must look like the start of one: 5.1 may be, 12.50 is an amount.
    earlier = [level.marker.ordinal for level in levels if level.marker.rank == Rank.DECIMAL]
    follows = any(old[0] == marker.ordinal[0] and old < marker.ordinal for old in earlier)
    is_no_amount = marker.kind == ADDRESS or (len(marker.ordinal) > 2 and bool(marker.rest))
    return (
        Placement(marker, _depth_above(Rank.DECIMAL, levels))
        if follows or is_no_amount or marker.ordinal[-1] <= 2
        else None
    )


def _is_parent(parent: Marker, decimal: Marker) -> bool:
    return decimal.label.startswith((f"{parent.label}.", f"{parent.label}(")) and not parent.kind.startswith(
        "("
    )


def _continuation_costs(
    marker: Marker, line: Line, levels: Sequence[Level], is_break: bool
) -> Iterator[tuple[float, int]]:
    for depth, level in enumerate(levels):
        if level.marker.rank != Rank.LIST or level.marker.counting != marker.counting:
            continue
        steps, looks = marker.steps_after(level.marker), _style_distance(level.line, line)
        if level.marker.kind != marker.kind:
            if steps == 1 and is_break and looks < _SAME_STYLE / 2:
                yield looks + _OTHER_BRACKETS_COST - depth, depth
        elif steps == 1 and (is_break or looks < _SAME_STYLE):
            yield min(looks, _MAX_STYLE_COST) - depth, depth
        elif steps > 1 and is_break and (steps <= 4 or looks < _SAME_STYLE):
            yield _SKIPPED_NUMBER_COST + looks + min(steps, 20), depth


def _new_list_costs(
    marker: Marker, layout: LineLayout, levels: Sequence[Level], heading: Line | None, is_break: bool
) -> Iterator[tuple[float, int]]:
    if not is_break:
        return
    number = marker.ordinal[0]
    if number == 1:
        yield _NEW_LIST_COST, _depth_of_new_list(marker, layout.line, levels, heading)
        return
    # A list goes on under a new chapter, an extract starts in the middle, a circular leaves out its "1.".
    is_open = any(level.marker.kind == marker.kind for level in levels)
    if is_open or not marker.rest or not (layout.set_apart or number == 2):
        return
    if marker.kind == "1." and number > 2:
        yield _LATE_START_COST, depth_under(heading, levels)
    elif marker.counting == "1" or layout.next_continues(marker):
        yield _LATE_START_COST, _depth_of_new_list(marker, layout.line, levels, heading)


def _depth_of_new_list(marker: Marker, line: Line, levels: Sequence[Level], heading: Line | None) -> int:
    """Inside the innermost provision, unless it looks like an open list starting again."""
    for depth, level in enumerate(levels):
        alike = heading or _style_distance(level.line, line) < _SAME_STYLE / 2
        if level.marker.kind == marker.kind and not level.titled and alike:
            return depth
    return depth_under(heading, levels) if heading else _innermost(levels)


def _style_distance(one: Line, other: Line) -> float:
    indent, size = abs(one.left - other.left), abs(one.size - other.size)
    return indent / 2 + 4 * size + 15 * (one.bold_start != other.bold_start)
