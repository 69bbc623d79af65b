"""Passages that apply from documents which the rulebook has never seen: a bank's policy, a newer circular."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from trustguard.progress import Progress
from trustguard.reports.results import Finding
from trustguard.reports.rulebook import circumstances, implied
from trustguard.retrieval.library import Library
from trustguard.retrieval.provisions import Document, Hit

MOST_PASSAGES = 4
MOST_PER_QUESTION = 2
# The cross-encoder's logits. A report asks more of a passage than a search does, since nobody asked for it.
ANSWERS_QUESTION = 0.5
ANSWERS_NOTE = -1.0
NEAR_THE_BEST = 3.0


def uncatalogued(library: Library) -> list[Document]:
    return [document for document in library.documents if not document.key]


def further_passages(
    library: Library, findings: Sequence[Finding], note: str, progress: Progress
) -> list[tuple[str, Hit]]:
    """Each with the topic that it was found for. Every topic gets its best passage before any gets two."""
    keys = implied(findings)
    topics = [entry for key, entry in circumstances().items() if key in keys and entry.question]
    if not uncatalogued(library) or not (topics or note):
        return []
    library.prepare(progress)
    ranked = [
        (rank, entry.label, hit)
        for entry in topics
        for rank, hit in enumerate(_answers(library, entry.question))
    ]
    if note:
        hits = library.search(note, MOST_PER_QUESTION, within=uncatalogued(library))
        ranked += [(rank, "The note", hit) for rank, hit in enumerate(_convincing(hits, ANSWERS_NOTE))]
    distinct: dict[tuple[str, str], tuple[str, Hit]] = {}
    for _, topic, hit in sorted(ranked, key=lambda found: found[0]):
        distinct.setdefault((hit.document, hit.text), (topic, hit))
    return list(distinct.values())[:MOST_PASSAGES]


@lru_cache(maxsize=128)
def _answers(library: Library, question: str) -> tuple[Hit, ...]:
    """A library never changes, and most reports ask it the same few questions."""
    hits = library.search(question, MOST_PER_QUESTION, within=uncatalogued(library))
    return tuple(_convincing(hits, ANSWERS_QUESTION))


def _convincing(hits: list[Hit], floor: float) -> Iterator[Hit]:
    return (hit for hit in hits if hit.score >= max(floor, hits[0].score - NEAR_THE_BEST))
