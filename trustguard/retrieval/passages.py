"""Cutting a document along its own numbering into passages that are short enough to read as a hit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from trustguard.retrieval.provisions import Clause, Document, Provision, letters_and_digits

MAX_CHARACTERS = 1_200
_SHORT = 300  # a list item below this says little alone, and is shown with its neighbours
_LEAD_IN = 200
_BREAKS = (r"\n", r"(?<=[a-z)\]]{2}[.;]) (?=[A-Z(\[])| (?=•|[ivx]+\. |[a-z]\) )", r"(?<=[,;:]) ", " ", "")


@dataclass(frozen=True)
class Passage:
    provision: Provision
    clauses: tuple[Clause, ...]
    lead_in: str  # the words that its list hangs from: "A bank shall:"


def passages_of(document: Document) -> list[Passage]:
    """Each is the largest provision that fits, a few short items of one list, or a part of a long paragraph."""
    if not document.official:
        return [
            Passage(provision_of(document, [entry], entry.trail[0]), (entry,), "")
            for entry in document.clauses
        ]
    return [
        Passage(provision_of(document, clauses, number), tuple(clauses), lead_in)
        for clauses, number, lead_in in _divide(document.clauses, 0, "")
        if not all(map(is_only_a_heading, clauses))
    ]


def provision_of(document: Document, clauses: Sequence[Clause], number: str) -> Provision:
    first = clauses[0]
    unnumbered = f"page {first.page}" if document.pages else first.heading or "text"
    return document.cite(number or unnumbered, first.heading, first.page, "\n".join(c.text for c in clauses))


def is_only_a_heading(clause: Clause) -> bool:
    known = set(re.findall(r"\w+", " ".join((*clause.trail, clause.heading)).lower()))
    return len(clause.text) < 200 and known.issuperset(re.findall(r"[^\W_]+", clause.text.lower()))


def _length(clauses: Sequence[Clause]) -> int:
    return sum(len(clause.text) + 1 for clause in clauses) - 1


def _divide(clauses: Sequence[Clause], depth: int, lead_in: str) -> Iterator[tuple[list[Clause], str, str]]:
    """`clauses` are one provision, too long to show whole, whose trails agree up to `depth`."""
    number = clauses[0].trail[depth - 1] if depth else ""
    short: list[list[Clause]] = []
    for (inner, _), grouped in groupby(
        clauses, key=lambda c: (c.trail[depth:][:1], len(c.trail) == depth and c.heading)
    ):
        part = list(grouped)
        fits = _length(part) <= MAX_CHARACTERS and not _is_division(part, depth)
        is_short = bool(inner) and fits and _length(part) < _SHORT and _is_item(part, depth)
        if short and not (
            is_short
            and _length([*sum(short, []), *part]) <= MAX_CHARACTERS // 2 + 100
            and part[0].heading == short[0][0].heading
        ):
            yield sum(short, []), _span(short, depth), lead_in
            short = []
        if is_short:
            short.append(part)
        elif inner and fits:
            yield part, inner[0], lead_in
        elif inner:
            yield from _divide(part, depth + 1, lead_in)
        else:
            yield from ((piece, number, lead_in) for piece in _own_text(part, by_page=not number))
            if depth and not is_only_a_heading(part[-1]):
                lead_in = part[-1].text[-_LEAD_IN:] if re.search(r"[:—―?,-]\W*$", part[-1].text) else lead_in
    if short:
        yield sum(short, []), _span(short, depth), lead_in


def _is_division(clauses: list[Clause], depth: int) -> bool:
    """A short chapter is still cited by its sections."""
    return (
        len(clauses[0].trail) > depth
        and clauses[0].trail[depth].startswith(("Chapter", "Part"))
        and len(clauses) > 1
    )


def _is_item(clauses: list[Clause], depth: int) -> bool:
    number = clauses[0].trail[depth]
    return (
        re.search(r"\([A-Za-z]+\)$|^(Annex|Schedule|Appendix).*\d\w?$", number) is not None
        and "“" not in clauses[0].text[:12]
    )


def _span(items: list[list[Clause]], depth: int) -> str:
    """Such as "4.2(b)(v)–(viii)"."""
    first, last = items[0][0].trail[depth], items[-1][0].trail[depth]
    return first if first == last else first + "–" + re.findall(r"\(?\w+\)?$", last)[0]


def _own_text(paragraphs: list[Clause], *, by_page: bool) -> Iterator[list[Clause]]:
    piece: list[Clause] = []
    for clause in (part for paragraph in paragraphs for part in split(paragraph, MAX_CHARACTERS)):
        if piece and (
            _length([*piece, clause]) > MAX_CHARACTERS or (by_page and clause.page != piece[0].page)
        ):
            yield piece
            piece = []
        piece.append(clause)
    yield piece


def split(clause: Clause, limit: int) -> Iterator[Clause]:
    """Parts of a paragraph, cut at the most natural break that gives a part of a fair size."""
    start, text = 0, clause.text
    while start < len(text):
        end = len(text) if len(text) - start <= limit else start + _cut(text[start : start + limit])
        if letters_and_digits(text[start:end]):
            yield replace(clause, text=text[start:end].strip(), page=clause.page_at(start + 1), turns=())
        start = end


def _cut(text: str) -> int:
    ends = ([found.start() for found in re.finditer(pattern, text)] for pattern in _BREAKS)
    return next(found[-1] for found in ends if found and found[-1] > len(text) // 3)
