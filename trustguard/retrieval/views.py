"""The short texts by which a passage is found: its paragraphs in context, summaries and situations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from trustguard.retrieval.catalogue import Edition
from trustguard.retrieval.lookup import Numbers
from trustguard.retrieval.passages import Passage, introduces, is_only_a_heading, passages_of, split
from trustguard.retrieval.provisions import Document
from trustguard.retrieval.vocabulary import terms

_LONGEST = 520  # characters: the embedder blurs longer texts, and the cross-encoder's time grows with them
_SHORTEST = 150


class Kind(IntEnum):
    TEXT = 0
    SUMMARY = 1
    SITUATION = 2


@dataclass(frozen=True)
class View:
    passage: int
    source: str  # see `source_of`
    kind: Kind
    text: str


def source_of(document: Document) -> str:
    """A name that lasts when the document is replaced, so that its unchanged text is not embedded again."""
    return document.key or f"file {document.name}"


def views_of(documents: Sequence[Document], catalogue: Sequence[Edition]) -> tuple[list[Passage], list[View]]:
    passages: list[Passage] = []
    views: list[View] = []
    editions = {edition.key: edition for edition in catalogue}
    for document in documents:
        own = passages_of(document)
        found = [
            (at, Kind.TEXT, text)
            for at, one in enumerate(own)
            if document.official
            for text in _in_context(one)
        ]
        if document.key in editions:
            found += _from_the_digest(editions[document.key], document, own)
        views += [View(len(passages) + at, source_of(document), kind, text) for at, kind, text in found]
        passages += own
    return passages, views


def _in_context(passage: Passage) -> Iterator[str]:
    clauses = [clause for clause in passage.clauses if not is_only_a_heading(clause)] or list(passage.clauses)
    heading = ". ".join(clauses[0].heading.split(" › ")[-2:])[-120:]
    opening = clauses[0].text[-150:] if len(clauses) > 1 and introduces(clauses[0]) else ""
    texts = [""]
    for part in (part.text for clause in clauses for part in split(clause, _LONGEST)):
        if len(texts[-1]) > _SHORTEST and len(texts[-1]) + len(part) > _LONGEST:
            texts.append("")
        texts[-1] += f" {part}"
    for position, text in enumerate(texts):
        lead_in = opening if position and opening else passage.lead_in
        yield " ".join(filter(None, (heading and f"{heading}:", lead_in, text.strip())))


def _from_the_digest(
    edition: Edition, document: Document, passages: list[Passage]
) -> Iterator[tuple[int, Kind, str]]:
    """Each aid leads to its provision's passage or, if there are several, to the one most like it."""
    numbers = Numbers(document)
    holding: dict[str, list[int]] = {}
    for at, passage in enumerate(passages):
        for number in {number for clause in passage.clauses for number in clause.trail}:
            holding.setdefault(number, []).append(at)
    aids = [(entry.trail[0], Kind.SUMMARY, f"{entry.heading}. {entry.text}") for entry in edition.entries]
    aids += [(number, Kind.SITUATION, text) for number, text in edition.situations]
    for number, kind, text in aids:
        found = numbers.find(number)
        if found and found[0] in holding:
            words = set(terms(text))
            shared = {
                at: len(words.intersection(terms(passages[at].provision.text))) for at in holding[found[0]]
            }
            yield max(shared, key=shared.__getitem__), kind, text
