"""What hybrid search adds to the rulebook, above all from a bank's own policy or a newer circular.

Search proposes passages, and a circumstance's keywords propose more. The cross-encoder then reads them a
paragraph at a time, so that a report quotes the paragraph that applies and not the section around it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice, zip_longest

from trustguard.progress import Progress
from trustguard.reports.notes import NoteReading
from trustguard.reports.results import Finding
from trustguard.reports.rulebook import circumstances, duties_for, implied, ordinary, stems
from trustguard.retrieval.library import Library
from trustguard.retrieval.provisions import Document, Provision
from trustguard.retrieval.search.encoders import encoders
from trustguard.retrieval.search.passages import passages_of, provision_of
from trustguard.retrieval.search.vocabulary import terms

MAX_PASSAGES = 4
MAX_PER_TOPIC = 2
MAX_READ = 8
MIN_PARAGRAPH_LENGTH = 60
# In the cross-encoder's logits. A report asks more of a passage than a search does: nobody asked for it.
ENOUGH = 2.0
FOR_ITS_WORDS = 8.0
NEAR_THE_BEST = 5.0
NOTE = "The note"
_OBLIGES = re.compile(r"\b(shall|must|should|required?|prohibited|liable|may not|never)\b", re.IGNORECASE)


def uncatalogued(library: Library) -> list[Document]:
    return [document for document in library.documents if not document.key]


def further_passages(
    library: Library, findings: Sequence[Finding], reading: NoteReading, progress: Progress
) -> list[tuple[str, Provision]]:
    """Each with the topic that it was found for. Every topic gets its best passage before any gets two."""
    keys, has_duties = implied(findings), bool(duties_for(findings))
    unread = " ".join(reading.unread)
    found: list[list[tuple[str, Provision]]] = []
    if uncatalogued(library) and (has_duties or unread):
        library.prepare(progress)
        topics = [entry for key, entry in circumstances().items() if key in keys and entry.question]
        found = [[(topic.label, passage) for passage in _on_topic(library, topic.key)] for topic in topics]
        found.append([(NOTE, passage) for passage in _on_the_note(library, unread)] if unread else [])
    # Search finds rules on any payment at all, so the known documents are searched only for a question.
    if unread.endswith("?") and not has_duties:
        found.append([(NOTE, hit) for hit in library.search(unread, MAX_PER_TOPIC, progress=progress)])
    distinct: dict[tuple[str, str], tuple[str, Provision]] = {}
    for topic, passage in filter(None, (pair for rank in zip_longest(*found) for pair in rank)):
        distinct.setdefault((passage.document, passage.provision), (topic, passage))
    return list(distinct.values())[:MAX_PASSAGES]


@lru_cache(maxsize=128)
def _on_topic(library: Library, key: str) -> list[Provision]:
    """A library never changes, and most reports ask it the same few questions."""
    topic = circumstances()[key]
    return _best(library, topic.question, topic.named_in)


def _on_the_note(library: Library, note: str) -> list[Provision]:
    telling = set(terms(note)) - _everyday_words()
    found = _best(library, note, lambda text: not telling.isdisjoint(stems(text)))
    return [paragraph for paragraph in found if _OBLIGES.search(paragraph.text)]


def _best(library: Library, query: str, has_its_words: Callable[[str], bool]) -> list[Provision]:
    hits = library.search(query, MAX_PER_TOPIC + 1, within=uncatalogued(library))
    paragraphs = _paragraphs(library)
    searched = [p for hit in hits for p in paragraphs if p.document == hit.document and p.text in hit.text]
    worded = islice((paragraph for paragraph in paragraphs if has_its_words(paragraph.text)), MAX_READ // 2)
    candidates = list(dict.fromkeys([*searched[:MAX_READ], *worded]))
    models = encoders()
    if not models or not candidates:
        return [paragraph for paragraph in searched if has_its_words(paragraph.text)][:1]
    logits = models.relevance(query, [paragraph.text for paragraph in candidates])
    merit = {
        p: logit + FOR_ITS_WORDS * has_its_words(p.text) for p, logit in zip(candidates, logits, strict=True)
    }
    enough = max(ENOUGH, max(merit.values()) - NEAR_THE_BEST)
    return sorted((p for p in merit if merit[p] >= enough), key=lambda p: -merit[p])[:MAX_PER_TOPIC]


@lru_cache(maxsize=2)
def _paragraphs(library: Library) -> list[Provision]:
    return [paragraph for document in uncatalogued(library) for paragraph in _paragraphs_of(document)]


def _paragraphs_of(document: Document) -> Iterator[Provision]:
    for passage in passages_of(document):
        clauses = passage.clauses
        # The items of a list say little without the words that they hang from.
        if any(clause.text.rstrip().endswith((":", "-", "—")) for clause in clauses) or len(clauses) == 1:
            yield passage.provision
            continue
        for clause in (clause for clause in clauses if len(clause.text) >= MIN_PARAGRAPH_LENGTH):
            yield provision_of(document, [clause], clause.trail[-1] if clause.trail else "")


@cache
def _everyday_words() -> frozenset[str]:
    return stems(" ".join(ordinary().examples))
