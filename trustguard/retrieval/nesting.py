"""Where a numbered line belongs among the open provisions, if its number fits the numbering at all."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trustguard.retrieval.cues import Cues
from trustguard.retrieval.lines import Line
from trustguard.retrieval.markers import Marker, Rank

_DEEPEST = 12
_REST_OF_A_REFERENCE = re.compile(r"(and|or|to) \(|[,.;]|of (section|th)")

# The cheapest reading of a list marker wins. Going on with a list costs only how unlike its last item looks.
_OPENING_A_LIST = 50
_NOTHING_FOLLOWS = 60
_MOST_FOR_LOOKS = 70
_SKIPPING_NUMBERS = 100
_STARTING_LATE = 200
_LOOKS_THE_SAME = 10
_OTHER_BRACKETS = 30


@dataclass(frozen=True)
class Level:
    marker: Marker
    line: Line
    titled: bool


class Placing(NamedTuple):
    marker: Marker
    depth: int  # how many of the open levels stay open above it


def placing(cues: Cues, levels: Sequence[Level], heading: Line | None) -> Placing | None:
    """`heading` is an unnumbered heading that has come since the innermost level opened."""
    if not cues.markers or cues.ends_a_reference:
        return None
    marker, firm = cues.markers[0], cues.set_apart or cues.after_full_stop
    if marker.rank == Rank.DECIMAL:
        return _decimal(marker, levels) if firm and not marker.rest[:1].islower() else None
    if marker.rank < Rank.LIST:
        line = cues.line
        stands_out = line.bold_start or line.text.isupper() or cues.starts_paragraph or cues.tops_a_page
        return Placing(marker, _depth_above(marker.rank, levels)) if stands_out else None
    if not marker.ordinal:
        return Placing(marker, depth_under(heading, levels) if heading else _innermost(levels))
    if _REST_OF_A_REFERENCE.match(marker.rest):
        return None
    options = [
        (cost + _NOTHING_FOLLOWS * (len(cues.markers) > 1 and not cues.leads_on_from(marker)), marker, depth)
        for marker in cues.markers
        for cost, depth in (
            *_going_on(marker, cues.line, levels, firm),
            *_opening(marker, cues, levels, heading, firm),
        )
    ]
    if not options:
        return None
    _, marker, depth = min(options, key=lambda option: option[0])
    return Placing(marker, min(depth, _DEEPEST))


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
    return len(levels) - bool(levels and not levels[-1].marker.ordinal)


def _decimal(marker: Marker, levels: Sequence[Level]) -> Placing | None:
    parents = [depth for depth, level in enumerate(levels) if _is_parent(level.marker, marker)]
    if parents:
        longest = max(parents, key=lambda depth: len(levels[depth].marker.label))
        return Placing(marker, longest + 1)
    # Its parent is not printed, so it must look like the start of one: 5.1 may be, 12.50 is an amount.
    earlier = [level.marker.ordinal for level in levels if level.marker.rank == Rank.DECIMAL]
    follows = any(old[0] == marker.ordinal[0] and old < marker.ordinal for old in earlier)
    return Placing(marker, _depth_above(Rank.DECIMAL, levels)) if follows or marker.ordinal[-1] <= 2 else None


def _is_parent(parent: Marker, decimal: Marker) -> bool:
    return decimal.label.startswith(f"{parent.label}.") and not parent.kind.startswith("(")


def _going_on(marker: Marker, line: Line, levels: Sequence[Level], firm: bool) -> Iterator[tuple[float, int]]:
    for depth, level in enumerate(levels):
        if level.marker.rank != Rank.LIST or level.marker.counting != marker.counting:
            continue
        steps, looks = marker.steps_after(level.marker), _unlikeness(level.line, line)
        if level.marker.kind != marker.kind:
            if steps == 1 and firm and looks < _LOOKS_THE_SAME / 2:
                yield looks + _OTHER_BRACKETS - depth, depth
        elif steps == 1 and (firm or looks < _LOOKS_THE_SAME):
            yield min(looks, _MOST_FOR_LOOKS) - depth, depth
        elif steps > 1 and firm and (steps <= 4 or looks < _LOOKS_THE_SAME):
            yield _SKIPPING_NUMBERS + looks + min(steps, 20), depth


def _opening(
    marker: Marker, cues: Cues, levels: Sequence[Level], heading: Line | None, firm: bool
) -> Iterator[tuple[float, int]]:
    if not firm:
        return
    number = marker.ordinal[0]
    if number == 1:
        yield _OPENING_A_LIST, _depth_of_new_list(marker, cues.line, levels, heading)
        return
    # A list goes on under a new chapter, an extract starts in the middle, a circular leaves out its "1.".
    is_open = any(level.marker.kind == marker.kind for level in levels)
    if is_open or not marker.rest or not (cues.set_apart or number == 2):
        return
    if marker.kind == "1." and number > 2:
        yield _STARTING_LATE, depth_under(heading, levels)
    elif marker.counting == "1" or cues.leads_on_from(marker):
        yield _STARTING_LATE, _depth_of_new_list(marker, cues.line, levels, heading)


def _depth_of_new_list(marker: Marker, line: Line, levels: Sequence[Level], heading: Line | None) -> int:
    """Inside the innermost provision, unless it looks like an open list starting again."""
    for depth, level in enumerate(levels):
        alike = heading or _unlikeness(level.line, line) < _LOOKS_THE_SAME / 2
        if level.marker.kind == marker.kind and not level.titled and alike:
            return depth
    return depth_under(heading, levels) if heading else _innermost(levels)


def _unlikeness(one: Line, other: Line) -> float:
    indent, size = abs(one.left - other.left), abs(one.size - other.size)
    return indent / 2 + 4 * size + 15 * (one.bold_start != other.bold_start)
