"""The short texts by which a passage is found: each of its paragraphs in context, and the digest's summaries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trustguard.retrieval.catalogue import Edition
from trustguard.retrieval.lookup import Numbers
from trustguard.retrieval.passages import Passage, is_only_a_heading, passages_of, split
from trustguard.retrieval.provisions import Clause, Document
from trustguard.retrieval.vocabulary import terms

_LONGEST = 520  # characters: the embedder blurs longer texts, and the cross-encoder's time grows with them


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
            found += [
                (at, _summary(entry), True)
                for at, entry in _described(document, own, entries.get(document.key, ()))
            ]
        else:
            found = [(at, _summary(passage.clauses[0]), True) for at, passage in enumerate(own)]
        views += [View(len(passages) + at, source, text, is_summary) for at, text, is_summary in found]
        passages += own
    return passages, views


def _summary(entry: Clause) -> str:
    return f"{entry.heading}. {entry.text}"


def _in_context(passage: Passage) -> Iterator[str]:
    clauses = [clause for clause in passage.clauses if not is_only_a_heading(clause)]
    heading = ". ".join(clauses[0].heading.split(" › ")[-2:])[-120:]
    opening = clauses[0].text[-150:] if len(clauses) > 1 and clauses[0].text.rstrip()[-1] in ":—―?-" else ""
    lead_in, text = passage.lead_in, ""
    for part in (part for clause in clauses for part in split(clause, _LONGEST)):
        if len(text) > 150 and len(text) + len(part.text) > _LONGEST:
            yield " ".join(filter(None, (heading and f"{heading}:", lead_in, text.strip())))
            lead_in, text = opening or lead_in, ""
        text += f" {part.text}"
    yield " ".join(filter(None, (heading and f"{heading}:", lead_in, text.strip())))


def _described(
    document: Document, passages: list[Passage], entries: Sequence[Clause]
) -> Iterator[tuple[int, Clause]]:
    """The passage that each entry summarises. Of a long provision's passages, the one that is most like it."""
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
