"""The short texts that are indexed for each passage: its paragraphs, summaries and example questions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from trustguard.retrieval.catalogue import Edition
from trustguard.retrieval.provisions import Document, ProvisionIndex
from trustguard.retrieval.search.passages import (
    Passage,
    introduces,
    is_only_a_heading,
    passages_of,
    split_clause,
)
from trustguard.retrieval.search.vocabulary import terms

_MAX_LENGTH = 520  # characters: the embedder blurs longer texts, and the cross-encoder's time grows with them
_MIN_LENGTH = 150


class EntryKind(IntEnum):
    TEXT = 0
    SUMMARY = 1
    SITUATION = 2


@dataclass(frozen=True)
class IndexEntry:
    passage: int
    source: str  # see `source_of`
    kind: EntryKind
    text: str


def source_of(document: Document) -> str:
    """The document's name in the index. A new version keeps it, so unchanged text is not embedded again."""
    return document.key or f"file {document.name}"


def index_entries(
    documents: Sequence[Document], catalogue: Sequence[Edition]
) -> tuple[list[Passage], list[IndexEntry]]:
    passages: list[Passage] = []
    entries: list[IndexEntry] = []
    editions = {edition.key: edition for edition in catalogue}
    for document in documents:
        own = passages_of(document)
        found = [
            (at, EntryKind.TEXT, text)
            for at, one in enumerate(own)
            if document.official
            for text in _text_entries(one)
        ]
        if document.key in editions:
            found += _digest_entries(editions[document.key], document, own)
        entries += [
            IndexEntry(len(passages) + at, source_of(document), kind, text) for at, kind, text in found
        ]
        passages += own
    return passages, entries


def _text_entries(passage: Passage) -> Iterator[str]:
    clauses = [clause for clause in passage.clauses if not is_only_a_heading(clause)] or list(passage.clauses)
    heading = ". ".join(clauses[0].heading.split(" › ")[-2:])[-120:]
    opening = clauses[0].text[-150:] if len(clauses) > 1 and introduces(clauses[0]) else ""
    texts = [""]
    for part in (part.text for clause in clauses for part in split_clause(clause, _MAX_LENGTH)):
        if len(texts[-1]) > _MIN_LENGTH and len(texts[-1]) + len(part) > _MAX_LENGTH:
            texts.append("")
        texts[-1] += f" {part}"
    for position, text in enumerate(texts):
        lead_in = opening if position and opening else passage.lead_in
        yield " ".join(filter(None, (heading and f"{heading}:", lead_in, text.strip())))


def _digest_entries(
    edition: Edition, document: Document, passages: list[Passage]
) -> Iterator[tuple[int, EntryKind, str]]:
    """Summaries and example questions, each tied to the passage of its provision that is most like it."""
    numbers = ProvisionIndex(document)
    holding: dict[str, list[int]] = {}
    for at, passage in enumerate(passages):
        for number in {number for clause in passage.clauses for number in clause.trail}:
            holding.setdefault(number, []).append(at)
    texts = [
        (entry.trail[0], EntryKind.SUMMARY, f"{entry.heading}. {entry.text}") for entry in edition.entries
    ]
    texts += [(number, EntryKind.SITUATION, text) for number, text in edition.situations]
    for number, kind, text in texts:
        found = numbers.find(number)
        if found and found[0] in holding:
            words = set(terms(text))
            shared = {
                at: len(words.intersection(terms(passages[at].provision.text))) for at in holding[found[0]]
            }
            yield max(shared, key=shared.__getitem__), kind, text
