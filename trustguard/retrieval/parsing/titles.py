"""Finds a document's title and the date of its edition."""

import re
from contextlib import suppress
from datetime import date
from itertools import takewhile

from trustguard.retrieval.parsing.lines import Line
from trustguard.retrieval.parsing.markers import is_capitals, possible_markers

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?", r"(?P<year>(?:19|20)\d\d)\b"
_DATES = (
    rf"\b{_MONTH} {_DAY},? {_YEAR}",
    rf"\b{_DAY}[ -](?:of )?{_MONTH},?[ -]{_YEAR}",
    rf"\b{_DAY}[./-](?P<month>\d{{1,2}})[./-]{_YEAR}",
    rf"\b{_YEAR}-(?P<month>\d\d)-{_DAY}",
    rf"\b{_MONTH},? {_YEAR}",
)
_EDITION_WORDS = re.compile(r"(?i)\b(updated|revised|amended|effective|version|edition|as of|as on|issued)\b")
_SHORT_TITLE = re.compile(
    r"(?i)\b(?:this|these) \w+ (?:may|shall) be (?:called|cited as) (?:the )?(.{5,160}?\d{4})"
)
_CIRCULAR = re.compile(r"(?i)(\w+ ){0,3}circular (letter )?no\.? ?\d+ of \d{4}")
_LETTERHEAD = re.compile(
    r"(?i)(the )?(state bank of pakistan|government of \w+|.* department|confidential|page \d.*)"
)


def title_of(lines: list[Line]) -> str:
    """A statute's short title, a circular's number, or else the largest type on the first page."""
    if called := _SHORT_TITLE.search(" ".join(line.text for line in lines[:300])):
        return called[1]
    first = [
        line for line in lines[:30] if line.page == lines[0].page and re.search(r"[^\W\d]{3}", line.text)
    ]
    if circular := next(filter(None, (_CIRCULAR.match(line.text) for line in first[:10])), None):
        return circular[0]
    first = list(takewhile(lambda line: not possible_markers(line), first))
    first = [line for line in first if not _LETTERHEAD.fullmatch(line.text) and not _dates(line.text)]
    if not first:
        return ""
    top = max(first, key=lambda line: (round(line.size), line.bold))
    if not (top.bold or is_capitals(top.text) or top.size > min(line.size for line in lines[:60]) + 1):
        return top.text if len(top.text) < 70 and not top.text.endswith((".", ",")) else ""
    alike = takewhile(lambda line: _has_same_font(line, top), first[first.index(top) :])
    return " ".join(line.text for line in alike)[:250]


def _has_same_font(line: Line, other: Line) -> bool:
    same_type = abs(line.size - other.size) < 0.5 and line.bold == other.bold
    return same_type and (line.bold or line.size > 12 or is_capitals(line.text) or line is other)


def edition_of(lines: list[Line]) -> str:
    """A date that stands by itself on the first page. One inside a sentence is usually another document's."""
    short = [line.text for line in lines[:80] if line.page == lines[0].page and len(line.text) < 70]
    stated = [found for text in short if _EDITION_WORDS.search(text) for found in _dates(text)]
    alone = [found for text in short if len(text) < 32 and not text[0].islower() for found in _dates(text)]
    return max(stated, default=alone[0] if alone else "")


def _dates(text: str) -> list[str]:
    for pattern in _DATES:
        if found := re.search(pattern, text, re.IGNORECASE):
            month = (
                int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) + 1
            )
            day = found.groupdict().get("day")
            with suppress(ValueError):
                return [date(int(found["year"]), month, int(day or 1)).isoformat()[: 10 if day else 7]]
    return []
