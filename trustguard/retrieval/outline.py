"""From lines to a tree of provisions, each with its title, its paragraphs and its sub-provisions."""

import re
from dataclasses import dataclass, field

from trustguard.retrieval.cues import Cues, cues_of
from trustguard.retrieval.lines import Line
from trustguard.retrieval.markers import Marker, Rank, is_capitals, is_title_case
from trustguard.retrieval.nesting import Level, Placing, depth_under, placing

_LONGEST_TOPIC = 200
_QUALIFIES_THE_LIST = re.compile(r"\[?(Provided\b|Explanation\b)")
_NO_PLAIN_HEADING_HAS = re.compile(r"[.;,]$|\d{3}|: |[%_]")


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
    builder = _Builder()
    for cues in cues_of(lines):
        builder.take(cues)
    builder.open_passage()
    return builder.open[0]


class _Builder:
    def __init__(self) -> None:
        self.open = [Node()]  # the document, then each open provision
        self.heading: list[Line] = []  # waiting to learn what it is the heading of
        self.passage: Node | None = None  # it takes the text, while the lists stay open in case they go on
        self.paragraph: list[Line] = []

    def take(self, cues: Cues) -> None:
        heading = self.heading[0] if self.heading else self.passage.line if self.passage else None
        if cues.line.row:
            self._add_paragraph(cues.line)
        elif placed := placing(cues, self._levels(), heading):
            self._open_provision(cues.line, placed)
        elif self._is_heading(cues):
            self._take_heading(cues)
        elif self.heading or not self.paragraph or cues.starts_paragraph or self._follows_title(cues):
            self._leave_ended_items(cues)
            self._add_paragraph(cues.line)
        else:
            self.paragraph.append(cues.line)
            if self.paragraph[0] is self.open[-1].line and not self.paragraph[0].bold:
                self.open[-1].title = ""  # it was the first line of a sentence

    def open_passage(self, parent: Node | None = None) -> None:
        if self.heading:
            topic = " ".join(line.text for line in self.heading)[:_LONGEST_TOPIC].rstrip(":")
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

    def _open_provision(self, line: Line, placed: Placing) -> None:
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

    def _is_heading(self, cues: Cues) -> bool:
        text = cues.line.text
        if len(text) > 120 or not re.search(r"[^\W\d_]{3}", text):
            return False
        if cues.line.bold or cues.large:
            goes_on = bool(self.heading) or (cues.before.bold and self._awaits_title())
            starts = cues.starts_paragraph or cues.after_full_stop or cues.tops_a_page
            return goes_on or (starts and not text[0].islower() and not text.endswith((".", ";")))
        starts = cues.spaced or (self._awaits_title() and text.isupper())
        return starts and cues.ends_early and is_title_case(text) and not _NO_PLAIN_HEADING_HAS.search(text)

    def _awaits_title(self) -> bool:
        """Nothing but a number and perhaps the start of a title has been read of the innermost provision."""
        node = self.open[-1]
        if node.marker is None or len(node.parts) > 1 or self.passage:
            return False
        titled_so_far = bool(node.title) and len(self.paragraph) <= 3 and self.paragraph[-1].bold
        return titled_so_far or (not node.marker.rest and len(self.paragraph) == 1)

    def _follows_title(self, cues: Cues) -> bool:
        titled = cues.before is self.open[-1].line and bool(self.open[-1].title)
        return titled and cues.after_short_line and not cues.line.text[0].islower()

    def _take_heading(self, cues: Cues) -> None:
        node = self.open[-1]
        same_size = abs(cues.line.size - cues.before.size) < 0.5
        wraps = same_size and not cues.spaced
        if not self.heading and self._awaits_title() and (wraps or not node.title):
            node.title = f"{node.title} {cues.line.text}".strip()
            self.paragraph.append(cues.line)
            return
        if not same_size or (not wraps and len(self.heading) > 2):
            self.open_passage()
        self.heading.append(cues.line)

    def _leave_ended_items(self, cues: Cues) -> None:
        """Text after a list's last item belongs to the whole list if it is a proviso or is outdented."""
        is_proviso = _QUALIFIES_THE_LIST.match(cues.line.text) is not None
        while len(self.open) > 2 and not (self.passage or self.heading):
            marker, line = self.open[-1].marker, self.open[-1].line
            if not marker or not line or marker.rank < Rank.LIST or self.open[-1].title:
                return
            if marker.ordinal and (marker.counting == "1" or cues.leads_on_from(marker)):
                return
            if not is_proviso and cues.line.left > line.left + (-4 if marker.ordinal else 2):
                return
            self.open.pop()
            if is_proviso:
                return


def _title(marker: Marker, line: Line) -> str:
    may_be_plain = marker.rank < Rank.LIST or marker.kind == "1."
    is_plain_title = (
        may_be_plain and bool(marker.rest) and (is_capitals(marker.rest) or is_title_case(marker.rest))
    )
    return marker.rest if marker.ordinal and (line.bold or is_plain_title) else ""
