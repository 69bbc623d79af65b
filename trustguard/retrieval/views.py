"""The short texts by which a passage is found: its paragraphs in context, and the digest's summaries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trustguard.retrieval.catalogue import Edition
from trustguard.retrieval.lookup import Numbers
from trustguard.retrieval.passages import Passage, introduces, is_only_a_heading, passages_of, split
from trustguard.retrieval.provisions import Clause, Document
from trustguard.retrieval.vocabulary import terms

_LONGEST = 520  # characters: the embedder blurs longer texts, and the cross-encoder's time grows with them
_SHORTEST = 150


@dataclass(frozen=True)
class View:
    passage: int
    source: str  # see `source_of`
    text: str
    is_summary: bool


def source_of(document: Document) -> str:
    """A name that lasts when the document is replaced, so that its unchanged text is not embedded again."""
    return document.key or f"file {document.name}"


def views_of(documents: Sequence[Document], catalogue: Sequence[Edition]) -> tuple[list[Passage], list[View]]:
    passages: list[Passage] = []
    views: list[View] = []
    entries = {edition.key: edition.entries for edition in catalogue}
    for document in documents:
        own, source = passages_of(document), source_of(document)
        if document.official:
            found = [(at, text, False) for at, passage in enumerate(own) for text in _in_context(passage)]
            described = _described(document, own, entries.get(document.key, ()))
        else:
            found, described = [], enumerate(document.clauses)
        found += [(at, _summary(entry), True) for at, entry in described]
        views += [View(len(passages) + at, source, text, is_summary) for at, text, is_summary in found]
        passages += own
    return passages, views


def _summary(entry: Clause) -> str:
    return f"{entry.heading}. {entry.text}"


def _in_context(passage: Passage) -> Iterator[str]:
    clauses = [clause for clause in passage.clauses if not is_only_a_heading(clause)]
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


def _described(
    document: Document, passages: list[Passage], entries: Sequence[Clause]
) -> Iterator[tuple[int, Clause]]:
    """The passage that each entry summarises. Of a long provision's, the one most like the entry."""
    numbers = Numbers(document)
    holding: dict[str, list[int]] = {}
    for at, passage in enumerate(passages):
        for number in {number for clause in passage.clauses for number in clause.trail}:
            holding.setdefault(number, []).append(at)
    for entry in entries:
        found = numbers.find(entry.trail[0])
        if found and found[0] in holding:
            words = set(terms(_summary(entry)))
            shared = {
                at: len(words.intersection(terms(passages[at].provision.text))) for at in holding[found[0]]
            }
            yield max(shared, key=shared.__getitem__), entry
