"""Separates headers, footers, page numbers, footnotes and the table of contents from the body text."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import accumulate

from trustguard.retrieval.parsing.lines import Line, body_size, join_lines
from trustguard.retrieval.parsing.markers import possible_markers
from trustguard.retrieval.provisions import letters_and_digits

_PAGE_NUMBER = re.compile(r"(page)?(\d{1,4}|[ivx]{1,4})(of\d+|page)?")
_CONTENTS = re.compile(r"(tableof|listof)?contents?(pageno|page)?|index|arrangementof\w{4,12}")
_LEADER = re.compile(r"(\. ?){5}|…{2}|_{6}")
_AMENDMENT_NOTE = re.compile(
    r"(?i)\b(subs?|susb|substituted|ins|inser|inserted|omit|omitted|added|amended|specified|renumbered|deleted)\b"
    r".{0,60}\b(by|vide|ibid)\b|https?:"
)


def without_headers_footers(lines: list[Line], pages: int) -> list[Line]:
    """Drop page numbers, and whatever is printed in the same place on page after page."""
    seen: dict[tuple[str, int], set[int]] = defaultdict(set)
    for line in lines:
        seen[_repeat_key(line)].add(line.page)

    def is_header_or_footer(line: Line) -> bool:
        repeats = len(seen[_repeat_key(line)])
        if repeats >= max(3, 0.9 * pages):
            return line.in_margin or not (line.cell or possible_markers(line))
        if (
            not line.in_margin
            or line.cell
            or possible_markers(line)
            or (line.text[0].islower() and len(line.text) > 12)
        ):
            return False
        if _PAGE_NUMBER.fullmatch(letters_and_digits(line.text)) and not line.text.endswith("."):
            return True
        may_be_prose = line.text[0].islower() or line.text[-1] in ".,;:"
        return repeats >= max(2, 0.5 * pages if may_be_prose else min(4, 0.5 * pages))

    numbered = _lines_with_page_numbers(lines, pages)
    return [line for line in lines if line not in numbered and not is_header_or_footer(line)]


def _lines_with_page_numbers(lines: list[Line], pages: int) -> set[Line]:
    """A footer such as "32 Chapter 5. Records" changes its words, but stays in place and counts pages."""
    counting: dict[tuple[int, int], set[Line]] = defaultdict(set)
    for line in lines:
        for number in re.findall(r"^\d{1,4}(?= )|(?<= )\d{1,4}$", line.text) if line.in_margin else ():
            counting[round(line.baseline), int(number) - line.page].add(line)
    return {
        line
        for found in counting.values()
        if len(found) >= max(6, 0.4 * pages)
        for line in found
        if not line.bold or line.baseline > 200
    }


def _repeat_key(line: Line) -> tuple[str, int]:
    """What a running header keeps from page to page: its words, and the edge that it is at."""
    text = line.text.replace(" ", "")
    if line.in_margin and not possible_markers(line):
        return re.sub(r"\d+", "#", text), -1 if line.baseline < 200 else -2
    return text, round(line.baseline)


def split_footnotes(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The body, and those footnotes that say something more than which law amended the text."""
    small = 0.93 * body_size(lines)
    body_ends: dict[int, float] = {}
    for line in lines:
        if line.size >= small:
            body_ends[line.page] = max(line.baseline, body_ends.get(line.page, 0))
    body: list[Line] = []
    notes: list[Line] = []
    in_note = False
    for line in lines:
        below = line.baseline > body_ends.get(line.page, math.inf)
        unraised = re.match(r"(\d{1,2}) ?(?=[A-Z][a-z])", line.text) if below else None
        if line.size >= small or line.cell:
            in_note = False
        elif line.footnote_mark or unraised:
            in_note = True
            notes.append(
                replace(line, footnote_mark=unraised[1], text=line.text[unraised.end() :])
                if unraised
                else line
            )
            continue
        if in_note and line.page == notes[-1].page:
            notes[-1] = replace(notes[-1], text=join_lines([notes[-1].text, line.text]))
        else:
            body.append(line)
    return body, [
        note for note in notes if len(note.text) > 40 and not _AMENDMENT_NOTE.search(note.text[:90])
    ]


def without_contents(lines: list[Line]) -> list[Line]:
    """Drop the table of contents, found by its heading and by entries that recur later in the text."""
    letters = [re.sub(r"[\W\d_]+", "", line.text.lower()) for line in lines]
    whole, ends = "".join(letters), list(accumulate(map(len, letters)))
    start = next((at for at, line in enumerate(lines[:400]) if _CONTENTS.fullmatch(letters[at])), None)
    listed = range(0)
    if start is not None:
        is_entry = [
            bool(re.search(r"(^|[ .…])\d{1,3}$", line.text)) or whole.find(letters[at][:24], ends[at]) >= 0
            for at, line in enumerate(lines[: start + 600])
        ]
        listed = range(start, _end_of_contents(lines, letters, is_entry, start))
    return [line for at, line in enumerate(lines) if at not in listed and not _has_dot_leader(line)]


def _has_dot_leader(line: Line) -> bool:
    return bool(_LEADER.search(line.text[-20:]) and re.search(r"[.…_ ]\d{1,3}$", line.text))


def _end_of_contents(lines: list[Line], letters: list[str], is_entry: list[bool], start: int) -> int:
    on_page = Counter(line.page for line in lines[: len(is_entry)])
    entries = Counter(line.page for line, entry in zip(lines, is_entry, strict=False) if entry)
    first = next((text for text in letters[start + 1 :] if len(text) > 4 and "page" not in text), None)
    end = start + 1
    for at in range(start + 1, len(is_entry)):
        page = lines[at].page
        if page != lines[start].page and entries[page] < 0.6 * on_page[page]:
            break
        if page == lines[end - 1].page and entries[page] < 0.6 * on_page[page] and at - end > 2:
            break
        if letters[at] == first and first in letters[start:at] and not lines[at].text[-1].isdigit():
            return at if lines[at].page == lines[end - 1].page else end
        if is_entry[at]:
            end = at + 1
    return end
