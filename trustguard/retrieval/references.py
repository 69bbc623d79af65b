"""Queries that are references, not questions: "section 7D", "AML Act s.34(1)", "branchless 4.2(b)"."""

import re
from collections.abc import Iterable, Iterator

from trustguard.retrieval.provisions import Document
from trustguard.retrieval.vocabulary import terms

_WORD = r"(?:section|sec|s|regulation|reg|rule|para|paragraph|question|annexure|annex|schedule|part)"
_LABEL = r"(?:[a-z]{1,2}-\d+|\d+[a-z]?|[ivx]+|[a-z]|\(\w\))(?!\w)"
_REFERENCE = re.compile(rf"(?i)(?:\b{_WORD}(?:[ .-]+|(?=\d)){_LABEL}[, ]*|\b\d+(?:\.\d+)+ ?)+(?:\(\w+\))*")


def referred_to(query: str, documents: Iterable[Document]) -> Iterator[tuple[Document, str]]:
    """The number that the query gives, with each document whose title has all of the query's other words."""
    reference = _REFERENCE.search(query)
    if reference is None:
        return
    number = re.sub(r"(?i)\b(sec|s)\b|\bs(?=\d)", "section ", reference[0])
    number = re.sub(r"(?i)\bannex\b", "annexure", re.sub(r"(?i)\breg\b", "regulation", number))
    naming = set(terms(query.replace(reference[0], " "))) - {"say"}
    for document in documents:
        if naming <= set(terms(f"{document.title} {document.short_title} {document.issuer}")):
            yield document, number
