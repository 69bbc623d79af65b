"""From lines to a tree of provisions. A number counts only where the numbering so far leads one to expect it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import median

from trustguard.retrieval.lines import Line, body_size
from trustguard.retrieval.markers import Marker, Rank, is_capitals, is_title_case, readings

_DEEPEST = 12
_ENDS_A_CLAUSE = re.compile(r"([.;:?!—―–_\-]|[;,] ?(and|or|and/ ?or))[\]”\"’) ]*$")
_BEGINS_A_REFERENCE = re.compile(
    r"(?i)(\b(sections?|clauses?|paras?|paragraphs?|regulations?|rules?|under|in|of|to|than|at|per)|\b(Rs|No)\.)$"
)
_FIRST_SUBSECTION = re.compile(r"(?:(?<=[—―–_.:-])|(?<=[—―–_.:-] ))(?=\[?\([1l]\)(?: |$|[A-Z]))")
_QUALIFIES_THE_LIST = re.compile(r"\[?(Provided\b|Explanation\b)")


@dataclass(eq=False)
class Node:
    """A provision: its paragraphs (lists of lines) and its sub-provisions, in the order they come."""

    marker: Marker | None = None
    line: Line | None = None
    topic: str = ""  # the unnumbered heading that it stands under
    title: str = ""
    parts: list["Node | list[Line]"] = field(default_factory=list)

    @property
    def children(self) -> list["Node"]:
        return [part for part in self.parts if isinstance(part, Node)]


def outline(lines: list[Line]) -> Node:
    builder = _Builder([part for line in lines for part in _one_marker_a_line(line)])
    for at in range(len(builder.lines)):
        builder.take(at)
    builder.place_heading()
    return builder.open[0]


def _one_marker_a_line(line: Line) -> Iterator[Line]:
    """Split "7. Reports.—(1) Every…" and "9) (i) For…", where a sub-provision starts in mid-line."""
    markers = readings(line)
    if markers and re.match(r"\((1|a|i)\) ", markers[0].rest):
        cut = len(line.text) - len(markers[0].rest)
    else:
        cut = found.start() if not line.row and (found := _FIRST_SUBSECTION.search(line.text)) else 0
    if cut:
        yield replace(line, text=line.text[:cut].strip(), right=line.left)
        line = replace(line, text=line.text[cut:].strip(), bold=False, bold_start=False)
    yield line


class _Builder:
    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        self.markers = [readings(line) for line in lines]
        self.open = [Node()]
        self.heading: list[Line] = []  # waiting to learn what it is the heading of
        self.paragraph: list[Line] = []
        self.size = body_size(lines)
        steps = [
            b.baseline - a.baseline for a, b in zip(lines, lines[1:], strict=False) if b.text[0].islower()
        ]
        self.leading = median([step for step in steps if step > 0] or [1.2 * self.size])
        self.right_edge: dict[int, float] = defaultdict(float)
        for line in lines:
            self.right_edge[line.page] = max(self.right_edge[line.page], line.right)

    def take(self, at: int) -> None:
        line = self.lines[at]
        if line.row:
            self._take_row(line)
        elif placed := self._place(at):
            self._begin(line, *placed)
        elif self._is_heading(at):
            self._take_heading(at)
        elif self.paragraph and not self.heading and not self._starts_paragraph(at):
            self.paragraph.append(line)
            if self.paragraph[0] is self.open[-1].line and not self.paragraph[0].bold:
                self.open[-1].title = ""  # it was the first line of a sentence
        else:
            self._begin_paragraph(at)

    def _spaced(self, at: int) -> bool:
        before, line = self.lines[at - 1], self.lines[at]
        usual = self.leading * max(1, min(line.size, before.size) / self.size)
        return at == 0 or bool(before.row) or line.baseline - before.baseline > 1.25 * usual

    def _after_short_line(self, at: int) -> bool:
        """The line's first word would have fitted on the line before."""
        before, line = self.lines[at - 1], self.lines[at]
        needed = (len(line.text.split()[0]) + 4) * 0.6 * line.size
        return before.right + needed < self.right_edge[before.page]

    def _after_full_stop(self, at: int) -> bool:
        return _ENDS_A_CLAUSE.search(self.lines[at - 1].text[-16:]) is not None

    def _starts_paragraph(self, at: int) -> bool:
        before, line = self.lines[at - 1], self.lines[at]
        if line.text[0].islower() and not self._after_full_stop(at):
            return bool(before.row)
        after_title = (
            before.bold or (before is self.open[-1].line and bool(self.open[-1].title))
        ) and not line.bold
        return self._spaced(at) or (self._after_short_line(at) and (after_title or self._after_full_stop(at)))

    def _place(self, at: int) -> tuple[Marker, int] | None:
        """The marker that the line begins with, if any, and how many open levels stay open above it."""
        markers, before = self.markers[at], self.lines[at - 1]
        if not markers:
            return None
        set_apart = self._spaced(at) or self._after_short_line(at) or before.bold
        if not set_apart and _BEGINS_A_REFERENCE.search(before.text[-16:]):
            return None
        firm = set_apart or self._after_full_stop(at)
        marker = markers[0]
        if marker.rank == Rank.DECIMAL:
            return self._place_decimal(marker) if firm and not marker.rest[:1].islower() else None
        if marker.rank < Rank.LIST:
            stands_out = (
                self.lines[at].bold_start or self._starts_paragraph(at) or self.lines[at].text.isupper()
            )
            return (
                (marker, self._depth_above(marker.rank))
                if stands_out or before.page != self.lines[at].page
                else None
            )
        if not marker.ordinal:
            innermost = self.open[-1].marker
            return marker, len(self.open) - bool(innermost and not innermost.ordinal)
        return self._place_item(at, firm=firm)

    def _depth_above(self, rank: Rank) -> int:
        closed = (depth for depth, node in enumerate(self.open) if node.marker and node.marker.rank >= rank)
        return next(closed, len(self.open))

    def _place_decimal(self, marker: Marker) -> tuple[Marker, int] | None:
        for depth, node in reversed(list(enumerate(self.open))):
            if node.marker and marker.label.startswith(f"{node.marker.label}."):
                return marker, depth + 1
        # Its parent is not printed, so it must look like the start of one: 5.1 may be, 12.50 is an amount.
        numbered = [node.marker for node in self.open if node.marker and node.marker.rank == Rank.DECIMAL]
        follows = any(
            old.ordinal[0] == marker.ordinal[0] and old.ordinal < marker.ordinal for old in numbered
        )
        return (marker, self._depth_above(Rank.DECIMAL)) if follows or marker.ordinal[-1] <= 2 else None

    def _place_item(self, at: int, *, firm: bool) -> tuple[Marker, int] | None:
        line, markers = self.lines[at], self.markers[at]
        options: list[tuple[float, Marker, int]] = []
        for marker in markers:
            doubt = 0 if len(markers) == 1 or self._is_followed(at, marker) else 60
            for depth, node in enumerate(self.open):
                if node.marker and node.line and _counts_alike(node.marker, marker):
                    steps = marker.steps_after(node.marker)
                    unlike = _unlikeness(node.line, line) + 30 * (node.marker.kind != marker.kind)
                    if steps == 1 and (
                        unlike < 10 or (firm and (node.marker.kind == marker.kind or unlike < 35))
                    ):
                        options.append((doubt + min(unlike, 70) - depth, marker, depth))
                    elif (
                        steps > 1 and firm and node.marker.kind == marker.kind and (steps <= 4 or unlike < 10)
                    ):
                        options.append((doubt + 100 + unlike + min(steps, 20), marker, depth))
            if firm and marker.ordinal[0] == 1:
                options.append((doubt + 50, marker, self._depth_of_new_list(marker, line)))
            elif firm and self._may_start_late(marker, at):
                options.append((doubt + 200, marker, self._depth_of_new_list(marker, line)))
        if not options or re.match(r"(and|or|to) \(|[,.;]|of (section|th)", markers[0].rest):
            return None
        _, marker, depth = min(options, key=lambda option: option[0])
        return marker, min(depth, _DEEPEST)

    def _is_followed(self, at: int, marker: Marker) -> bool:
        """Whether the next numbered line goes on from this reading: "(ii)" after "(i)", or else "(j)"."""
        following = next(
            (found for found in self.markers[at + 1 : at + 40] if found and found[0].ordinal), []
        )
        return any(other.kind == marker.kind and other.steps_after(marker) == 1 for other in following)

    def _may_start_late(self, marker: Marker, at: int) -> bool:
        """A list goes on under a new chapter, an extract starts in the middle, a circular leaves out "1."."""
        in_list = any(node.marker and node.marker.kind == marker.kind for node in self.open)
        if not marker.rest or in_list or not (self._spaced(at) or self._after_short_line(at)):
            return False
        return marker.kind.strip("(.)") == "1" or self._is_followed(at, marker)

    def _depth_of_new_list(self, marker: Marker, line: Line) -> int:
        """Inside the innermost provision, unless it looks like an open list starting again."""
        for depth, node in enumerate(self.open):
            if node.marker and node.line and node.marker.kind == marker.kind and not node.title:
                if self.heading or _unlikeness(node.line, line) < 5:
                    return depth
        if self.heading or (marker.kind == "1." and marker.ordinal[0] > 2):
            return self._depth_under_titles()
        innermost = self.open[-1].marker
        return len(self.open) - bool(innermost and not innermost.ordinal)

    def _depth_under_titles(self) -> int:
        """An unnumbered heading ends the open lists, but not the titled provisions that are larger than it."""
        size = self.heading[0].size if self.heading else 0
        for depth, node in enumerate(self.open):
            if node.marker and node.line and node.marker.rank >= Rank.DECIMAL:
                if not node.title or node.line.size < size - 0.5:
                    return depth
        return len(self.open)

    def _begin(self, line: Line, marker: Marker, depth: int) -> None:
        parent = self.open[depth - 1]
        announced = bool(self.heading) and marker.rank >= Rank.NAMED
        self.place_heading(parent if announced else None)
        earlier = next((part for part in reversed(parent.parts) if isinstance(part, Node)), Node())
        is_preamble = depth == 1 and earlier.marker is None and (line.bold_start or len(parent.parts) == 1)
        under_topic = marker.rank == Rank.NAMED or (marker.rank > Rank.NAMED and (announced or not line.bold))
        node = Node(marker, line, topic=earlier.topic if under_topic and not is_preamble else "")
        is_title = line.bold or is_capitals(marker.rest) or (bool(marker.rest) and is_title_case(marker.rest))
        if is_title and marker.ordinal and (line.bold or marker.rank < Rank.LIST or marker.kind == "1."):
            node.title = marker.rest
        self.paragraph = [line]
        node.parts.append(self.paragraph)
        parent.parts.append(node)
        self.open[depth:] = [node]

    def _is_heading(self, at: int) -> bool:
        line = self.lines[at]
        if len(line.text) > 120 or not re.search(r"[^\W\d_]{3}", line.text):
            return False
        if line.bold or line.size > 1.15 * self.size:
            goes_on = bool(self.heading) or (self.lines[at - 1].bold and self._awaits_title())
            starts = (
                self._starts_paragraph(at) or self._after_full_stop(at) or self.lines[at - 1].page < line.page
            )
            return goes_on or (starts and not line.text[0].islower() and not line.text.endswith((".", ";")))
        ends_there = at + 1 < len(self.lines) and (self._spaced(at + 1) or self._after_short_line(at + 1))
        plain_title = is_title_case(line.text) and not re.search(r"[.;,]$|\d{3}|: |[%_]", line.text)
        return (
            plain_title
            and ends_there
            and (self._spaced(at) or (self._awaits_title() and line.text.isupper()))
        )

    def _awaits_title(self) -> bool:
        """Nothing but a number and perhaps the start of a title has been read of the innermost provision."""
        node = self.open[-1]
        if node.marker is None or len(node.parts) > 1:
            return False
        titled_so_far = bool(node.title) and len(self.paragraph) <= 3 and self.paragraph[-1].bold
        return titled_so_far or (not node.marker.rest and len(self.paragraph) == 1)

    def _take_heading(self, at: int) -> None:
        line, node = self.lines[at], self.open[-1]
        wraps = not self._spaced(at) and abs(line.size - self.lines[at - 1].size) < 0.5
        if not self.heading and self._awaits_title() and (wraps or not node.title):
            node.title = f"{node.title} {line.text}".strip()
            self.paragraph.append(line)
        else:
            if self.heading and not wraps and len(self.heading) > 2:
                self.place_heading()
            self.heading.append(line)

    def _heading_text(self) -> str:
        return " ".join(line.text for line in self.heading).rstrip(":")

    def place_heading(self, parent: Node | None = None) -> None:
        """A heading opens an unnumbered passage, and is the topic of the provisions that follow."""
        if self.heading:
            # Open lists stay open, since their numbering may go on after the passage.
            passage = Node(topic=self._heading_text(), parts=[self.heading])
            (parent or self.open[self._depth_under_titles() - 1]).parts.append(passage)
            self.paragraph, self.heading = [], []

    def _holder(self) -> Node:
        """Where plain text goes: the passage that was opened last, or else the innermost provision."""
        for node, inner in zip(self.open, [*self.open[1:], None], strict=True):
            last = node.parts[-1] if node.parts else None
            if isinstance(last, Node) and last is not inner and last.marker is None:
                return last
        return self.open[-1]

    def _begin_paragraph(self, at: int) -> None:
        line = self.lines[at]
        self.place_heading()
        while len(self.open) > 2 and self._holder() is self.open[-1] and self._leaves_item(at):
            self.open.pop()
            if _QUALIFIES_THE_LIST.match(line.text):
                break
        self.paragraph = [line]
        self._holder().parts.append(self.paragraph)

    def _leaves_item(self, at: int) -> bool:
        """Text after a list's last item belongs to the whole list if it is a proviso or is set further left."""
        line, node = self.lines[at], self.open[-1]
        if not node.marker or not node.line or node.marker.rank < Rank.LIST or node.title:
            return False
        if not node.marker.ordinal:
            return line.left <= node.line.left + 2
        if node.marker.kind.strip("(.)") == "1" or self._is_followed(at, node.marker):
            return False
        return line.left < node.line.left - 4 or _QUALIFIES_THE_LIST.match(line.text) is not None

    def _take_row(self, line: Line) -> None:
        self.place_heading()
        self._holder().parts.append([line])
        self.paragraph = []


def _counts_alike(one: Marker, other: Marker) -> bool:
    return one.rank == Rank.LIST and one.kind.strip("(.)") == other.kind.strip("(.)")


def _unlikeness(one: Line, other: Line) -> float:
    return (
        abs(one.left - other.left) / 2
        + 15 * (one.bold_start != other.bold_start)
        + 4 * abs(one.size - other.size)
    )
