"""What a reader takes in about a line at a glance: how it is set off from the lines around it."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from trustguard.retrieval.lines import Line, body_size
from trustguard.retrieval.markers import Marker, readings

_ENDS_A_CLAUSE = re.compile(r"([.;:?!—―–_\-]|[;,] ?(and|or|and/ ?or))[\]”\"’) ]*$")
_BEGINS_A_REFERENCE = re.compile(
    r"(?i)\b(sections?|clauses?|paras?|paragraphs?|regulations?|rules?|under|in|of|to|than|at|per|Rs\.|No\.)$"
)
_FIRST_SUBSECTION = re.compile(r"(?:(?<=[—―–_.:-])|(?<=[—―–_.:-] ))(?=\[?\([1l]\)(?: |$|[A-Z]))")
_LOOK_AHEAD = 40  # lines


@dataclass(frozen=True, kw_only=True)
class Cues:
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

    def leads_on_from(self, marker: Marker) -> bool:
        """Whether the next numbered line follows that marker: "(ii)" after "(i)", or else "(j)"."""
        return any(one.kind == marker.kind and one.steps_after(marker) == 1 for one in self.next_markers)


def cues_of(printed: list[Line]) -> list[Cues]:
    lines = [part for line in printed for part in _one_marker_each(line)]
    if sum(len(line.text) for line in lines if line.bold) > 0.8 * sum(len(line.text) for line in lines):
        lines = [replace(line, bold=False, bold_start=False) for line in lines]  # it sets nothing apart
    size, markers = body_size(lines), [readings(line) for line in lines]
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
        Cues(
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


def _one_marker_each(line: Line) -> list[Line]:
    """Split "7. Reports.—(1) Every…" and "9) (i) For…", where a sub-provision starts in mid-line."""
    markers = readings(line)
    if markers and re.match(r"\((1|a|i)\) ", markers[0].rest):
        cut = len(line.text) - len(markers[0].rest)
    else:
        cut = found.start() if not line.row and (found := _FIRST_SUBSECTION.search(line.text)) else 0
    if not cut:
        return [line]
    rest = replace(line, text=line.text[cut:].strip(), bold=False, bold_start=False)
    return [replace(line, text=line.text[:cut].strip(), right=line.left), rest]
