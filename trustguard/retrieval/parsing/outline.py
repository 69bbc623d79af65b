"""From lines to a tree of provisions, each with its title, its paragraphs and its sub-provisions."""

import re
from dataclasses import dataclass, field

from trustguard.retrieval.parsing.lines import Line
from trustguard.retrieval.parsing.markers import Marker, Rank, is_capitals, is_title_case
from trustguard.retrieval.parsing.nesting import (
    Level,
    LineLayout,
    Placement,
    depth_under,
    line_layouts,
    place_line,
)

_MAX_TOPIC_LENGTH = 200
_PROVISO = re.compile(r"\[?(Provided\b|Explanation\b)")
_PHRASE = re.compile(r"(?!.*\b(?:must|shall|may|should|is|are)\b)[A-Z][^.:;]{2,100}[\w)]")  # not a sentence
_NOT_A_HEADING = re.compile(r"[.;,]$|\d{3}|: |[%_]")


@dataclass(eq=False)
class Node:
    """A provision or, with no marker, the passage under an unnumbered heading. A paragraph is its lines."""

    marker: Marker | None = None
    line: Line | None = None
    topic: str = ""  # the unnumbered heading that it stands under
    title: str = ""
    parts: list["Node | list[Line]"] = field(default_factory=list)

    @property
    def children(self) -> list["Node"]:
        return [part for part in self.parts if isinstance(part, Node)]


def outline(lines: list[Line]) -> Node:
    """The root of the document's tree of provisions."""
    builder = _OutlineBuilder()
    for layout in line_layouts(lines):
        builder.add_line(layout)
    builder.open_passage()
    return builder.open[0]


class _OutlineBuilder:
    def __init__(self) -> None:
        self.open = [Node()]  # the document, then each open provision
        self.heading: list[Line] = []  # read, but not yet attached to a passage or a provision
        self.passage: Node | None = None  # it takes the text, while the lists stay open in case they go on
        self.paragraph: list[Line] = []

    def add_line(self, layout: LineLayout) -> None:
        heading = self.heading[0] if self.heading else self.passage.line if self.passage else None
        if layout.line.row:
            self._add_paragraph(layout.line)
        elif placed := place_line(layout, self._levels(), heading):
            self._open_provision(layout.line, placed)
        elif self._is_heading(layout):
            self._add_heading(layout)
        elif self.heading or not self.paragraph or layout.starts_paragraph or self._follows_title(layout):
            self._leave_ended_items(layout)
            self._add_paragraph(layout.line)
        else:
            self.paragraph.append(layout.line)
            if self.paragraph[0] is self.open[-1].line and not self.paragraph[0].bold:
                self.open[-1].title = ""  # it was the first line of a sentence

    def open_passage(self, parent: Node | None = None) -> None:
        if self.heading:
            topic = " ".join(line.text for line in self.heading)[:_MAX_TOPIC_LENGTH].rstrip(":")
            self.passage = Node(line=self.heading[0], topic=topic, parts=[self.heading])
            (parent or self.open[depth_under(self.heading[0], self._levels())]).parts.append(self.passage)
            self.paragraph, self.heading = [], []

    def _levels(self) -> list[Level]:
        return [
            Level(node.marker, node.line, bool(node.title)) for node in self.open if node.marker and node.line
        ]

    def _add_paragraph(self, line: Line) -> None:
        self.open_passage()
        self.paragraph = [line]
        (self.passage or self.open[-1]).parts.append(self.paragraph)

    def _open_provision(self, line: Line, placed: Placement) -> None:
        marker, parent = placed.marker, self.open[placed.depth]
        announced = bool(self.heading) and marker.rank >= Rank.NAMED
        self.open_passage(parent if announced else None)
        earlier = next((part for part in reversed(parent.parts) if isinstance(part, Node)), Node())
        after_preamble = not placed.depth and not earlier.marker and line.bold_start
        has_topic = marker.rank == Rank.NAMED or (marker.rank > Rank.NAMED and (announced or not line.bold))
        topic = earlier.topic if has_topic and not after_preamble else ""
        self.paragraph, self.passage = [line], None
        node = Node(marker, line, topic, _title(marker, line), [self.paragraph])
        parent.parts.append(node)
        self.open[placed.depth + 1 :] = [node]

    def _is_heading(self, layout: LineLayout) -> bool:
        text = layout.line.text
        if len(text) > 120 or not re.search(r"[^\W\d_]{3}", text):
            return False
        if layout.line.bold or layout.large:
            goes_on = bool(self.heading) or (layout.before.bold and self._awaits_title())
            starts = layout.starts_paragraph or layout.after_full_stop or layout.tops_a_page
            return goes_on or (starts and not text[0].islower() and not text.endswith((".", ";")))
        starts = layout.spaced or (self._awaits_title() and text.isupper())
        return starts and layout.ends_early and is_title_case(text) and not _NOT_A_HEADING.search(text)

    def _awaits_title(self) -> bool:
        """Nothing but a number and perhaps the start of a title has been read of the innermost provision."""
        node = self.open[-1]
        if node.marker is None or len(node.parts) > 1 or self.passage:
            return False
        titled_so_far = bool(node.title) and len(self.paragraph) <= 3 and self.paragraph[-1].bold
        return titled_so_far or (not node.marker.rest and len(self.paragraph) == 1)

    def _follows_title(self, layout: LineLayout) -> bool:
        titled = layout.before is self.open[-1].line and bool(self.open[-1].title)
        return titled and layout.after_short_line and not layout.line.text[0].islower()

    def _add_heading(self, layout: LineLayout) -> None:
        node = self.open[-1]
        same_size = abs(layout.line.size - layout.before.size) < 0.5
        wraps = same_size and not layout.spaced
        if not self.heading and self._awaits_title() and (wraps or not node.title):
            node.title = f"{node.title} {layout.line.text}".strip()
            self.paragraph.append(layout.line)
            return
        if not same_size or (not wraps and len(self.heading) > 2):
            self.open_passage()
        self.heading.append(layout.line)

    def _leave_ended_items(self, layout: LineLayout) -> None:
        """Text after a list's last item belongs to the whole list if it is a proviso or is outdented."""
        is_proviso = _PROVISO.match(layout.line.text) is not None
        while len(self.open) > 2 and not (self.passage or self.heading):
            marker, line = self.open[-1].marker, self.open[-1].line
            if not marker or not line or marker.rank < Rank.LIST or self.open[-1].title:
                return
            if marker.ordinal and (marker.counting == "1" or layout.next_continues(marker)):
                return
            if not is_proviso and layout.line.left > line.left + (-4 if marker.ordinal else 2):
                return
            self.open.pop()
            if is_proviso:
                return


def _title(marker: Marker, line: Line) -> str:
    may_be_plain = marker.rank < Rank.LIST or marker.kind == "1."
    is_plain_title = (
        may_be_plain and bool(marker.rest) and (is_capitals(marker.rest) or is_title_case(marker.rest))
    )
    is_phrase = marker.rank == Rank.DECIMAL and _PHRASE.fullmatch(marker.rest) is not None
    return marker.rest if marker.ordinal and (line.bold or is_plain_title or is_phrase) else ""
