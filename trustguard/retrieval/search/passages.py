"""Cutting a document along its own numbering into passages that are short enough to read as a hit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, groupby

from trustguard.retrieval.provisions import Clause, Document, Provision, letters_and_digits

MAX_CHARACTERS = 1_200
_SHORT_ITEM_LENGTH = 300  # a list item below this says little alone, and is shown with its neighbours
_MAX_ITEM_RUN_LENGTH = 900
_MAX_LEAD_IN_LENGTH = 200
_DIVISION = re.compile(r"(Chapter|Part) \w+")  # however short, it is cited by what is in it
_ITEM = re.compile(r"\([A-Za-z]+\)$|^(Annex|Schedule|Appendix).*\d\w?$")
_BREAKS = (r"\n", r"(?<=[a-z)\]]{2}[.;]) (?=[A-Z(\[])| (?=•|[ivx]+\. |[a-z]\) )", r"(?<=[,;:]) ", " ", "")


@dataclass(frozen=True)
class Passage:
    provision: Provision
    clauses: tuple[Clause, ...]
    lead_in: str  # the words that introduce its list: "A bank shall:"


@dataclass(frozen=True)
class _Part:
    clauses: list[Clause]
    first: str
    last: str
    lead_in: str
    is_short: bool = False

    @property
    def number(self) -> str:
        """A run of items is cited by its first and its last."""
        if self.first == self.last:
            return self.first
        return self.first + "–" + re.findall(r"\(?\w+\)?$", self.last)[0]


def passages_of(document: Document) -> list[Passage]:
    """Each is the largest provision that fits, a few short items of a list, or part of a long paragraph."""
    if not document.official:
        return [
            Passage(provision_of(document, [entry], entry.trail[0]), (entry,), "")
            for entry in document.clauses
        ]
    parts = _divide(document.clauses, 0, "")
    parts = list(dropwhile(_has_only_headings, parts)) or parts  # the cover
    return [
        Passage(provision_of(document, part.clauses, part.number), tuple(part.clauses), part.lead_in)
        for part, following in zip(parts, [*parts[1:], None], strict=True)
        if not _is_heading_of_next(part, following)
    ]


def _has_only_headings(part: _Part) -> bool:
    return all(map(is_only_a_heading, part.clauses))


def _is_heading_of_next(part: _Part, following: _Part | None) -> bool:
    """Whether the part is only the next part's heading. A bold notice with nothing under it is kept."""
    if following is None or not _has_only_headings(part):
        return False
    last = part.clauses[-1]
    return len(last.text.split()) <= 5 or following.clauses[0].heading.startswith(last.heading)


def provision_of(document: Document, clauses: Sequence[Clause], number: str) -> Provision:
    first = clauses[0]
    unnumbered = f"page {first.page}" if document.pages else first.heading or "text"
    return document.cite(number or unnumbered, clauses)


def is_only_a_heading(clause: Clause) -> bool:
    known = set(re.findall(r"\w+", " ".join((*clause.trail, clause.heading)).lower()))
    return len(clause.text) < 200 and known.issuperset(re.findall(r"[^\W_]+", clause.text.lower()))


def _length(clauses: Sequence[Clause]) -> int:
    return sum(len(clause.text) + 1 for clause in clauses) - 1


def _divide(clauses: Sequence[Clause], depth: int, lead_in: str) -> list[_Part]:
    """`clauses` are one provision, too long to show whole, whose trails agree up to `depth`."""
    number = clauses[0].trail[depth - 1] if depth else ""
    parts: list[_Part] = []
    for (inner, _), grouped in groupby(clauses, key=lambda clause: _branch(clause, depth)):
        run = list(grouped)
        if not inner:
            parts += [_Part(piece, number, number, lead_in) for piece in _own_text(run, by_page=not number)]
            lead_in = run[-1].text[-_MAX_LEAD_IN_LENGTH:] if depth and introduces(run[-1]) else lead_in
        elif _length(run) > MAX_CHARACTERS or _DIVISION.fullmatch(inner):
            parts += _divide(run, depth + 1, lead_in)
        else:
            _append(parts, _Part(run, inner, inner, lead_in, _is_short_item(run, inner)), number)
    return parts


def _branch(clause: Clause, depth: int) -> tuple[str, str]:
    """The sub-provision that a clause is in, or else the heading that it is under."""
    return (clause.trail[depth], "") if len(clause.trail) > depth else ("", clause.heading)


def _append(parts: list[_Part], part: _Part, parent: str) -> None:
    if parts and _are_neighbours(parts[-1], part):
        parts[-1] = replace(parts[-1], clauses=parts[-1].clauses + part.clauses, last=part.last)
    elif parts and parts[-1].last == parent and _is_lead_in_of(parts[-1], part):
        parts[-1] = replace(part, clauses=parts[-1].clauses + part.clauses)
    else:
        parts.append(part)


def _are_neighbours(one: _Part, other: _Part) -> bool:
    same_list = (one.clauses[0].heading, one.lead_in) == (other.clauses[0].heading, other.lead_in)
    fits = _length(one.clauses + other.clauses) <= _MAX_ITEM_RUN_LENGTH
    return one.is_short and other.is_short and same_list and fits


def _is_lead_in_of(opening: _Part, item: _Part) -> bool:
    fits = (
        _length(opening.clauses) < _SHORT_ITEM_LENGTH
        and _length(opening.clauses + item.clauses) <= MAX_CHARACTERS
    )
    return fits and introduces(opening.clauses[-1]) and opening.clauses[0].page == item.clauses[0].page


def introduces(clause: Clause) -> bool:
    """Whether the clause leads on to a list, or asks the question that the next one answers."""
    return re.search(r"[:—―–?,-][\]\s]*$", clause.text[-6:]) is not None


def _is_short_item(clauses: list[Clause], number: str) -> bool:
    is_definition = "“" in clauses[0].text[:12]
    return _length(clauses) < _SHORT_ITEM_LENGTH and _ITEM.search(number) is not None and not is_definition


def _own_text(paragraphs: list[Clause], *, by_page: bool) -> Iterator[list[Clause]]:
    piece: list[Clause] = []
    for clause in (part for paragraph in paragraphs for part in split_clause(paragraph, MAX_CHARACTERS)):
        if piece and (
            _length([*piece, clause]) > MAX_CHARACTERS or (by_page and clause.page != piece[0].page)
        ):
            yield piece
            piece = []
        piece.append(clause)
    if piece:
        yield piece


def split_clause(clause: Clause, limit: int) -> Iterator[Clause]:
    """Parts of a paragraph, cut at the most natural break that gives a part of a fair size."""
    start, text = 0, clause.text
    while start < len(text):
        end = len(text) if len(text) - start <= limit else start + _cut(text[start : start + limit])
        if letters_and_digits(text[start:end]):
            turns = tuple((at - start, page) for at, page in clause.turns if start + 1 < at < end)
            yield replace(clause, text=text[start:end].strip(), page=clause.page_at(start + 1), turns=turns)
        start = end


def _cut(text: str) -> int:
    ends = ([found.start() for found in re.finditer(pattern, text)] for pattern in _BREAKS)
    return next(found[-1] for found in ends if found and found[-1] > len(text) // 3)
