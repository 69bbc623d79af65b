"""A set of regulations, in which to look up a provision by number or search for an answer."""

import threading
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trustguard.progress import Progress, silent
from trustguard.retrieval import naming
from trustguard.retrieval.catalogue import Edition, MissingDocument, load_catalogue, load_missing
from trustguard.retrieval.provisions import Document, Hit, Provision, ProvisionIndex
from trustguard.retrieval.search.passages import provision_of

if TYPE_CHECKING:
    from trustguard.retrieval.search.hybrid import Searcher


class Library:
    """The given documents, and the digest of each catalogued edition that is not among them.

    It never changes: make a new one for other documents. Give it an `index` folder, and the new one
    embeds only what is new. With `catalogue=()` it knows no digest.
    """

    def __init__(
        self,
        documents: Iterable[Document] = (),
        *,
        catalogue: Sequence[Edition] | None = None,
        index: Path | None = None,
    ) -> None:
        self.catalogue = tuple(load_catalogue() if catalogue is None else catalogue)
        given = list(documents)
        present = {document.key: document for document in given if document.key}
        catalogued = [
            present.pop(each.key) if each.key in present else each.digest for each in self.catalogue
        ]
        self.documents = (
            *catalogued,
            *present.values(),
            *(document for document in given if not document.key),
        )
        listed = load_missing() if self.catalogue else ()
        self.missing = tuple(each for each in listed if not naming.is_held(each, self.documents))
        self._index = index
        self._provisions: dict[str, ProvisionIndex] = {}
        self._searcher: Searcher | None = None
        self._building = threading.Lock()

    def document(self, key: str) -> Document | None:
        """By the catalogue's key, or by the file's name."""
        return next((found for found in reversed(self.documents) if key in (found.key, found.name)), None)

    def provision(self, key: str, number: str) -> Provision | None:
        """The whole of a provision: the official text if that is at hand, else the digest's entry."""
        document = self.document(key)
        if document is None:
            return None
        if document.sha256 not in self._provisions:
            self._provisions[document.sha256] = ProvisionIndex(document)
        found = self._provisions[document.sha256].find(number)
        return provision_of(document, found[1], found[0]) if found else None

    def search(
        self,
        query: str,
        limit: int = 5,
        *,
        within: Iterable[Document] | None = None,
        progress: Progress = silent,
    ) -> list[Hit]:
        """The passages that best answer the query, or none if nothing does.

        A query that names a document which is not here gets only passages that name it too.
        """
        among = [document for document in (self.documents if within is None else within) if document.clauses]
        among = naming.circulars_named(query, among) or among
        hits = self._search().search(query, limit, among, progress) if among else []
        absent = naming.named_but_missing(query, self.documents, self.missing)
        if not absent:
            return hits
        return [hit for hit in hits if any(naming.is_named(document, hit.text) for document in absent)]

    def lacking(
        self, text: str, circumstances: Collection[str] = (), *, by_topic: bool = True
    ) -> list[MissingDocument]:
        """The documents that are not here, and that a query, a note or a report's circumstances touch."""
        keys, named = set(circumstances), naming.named_but_missing(text, self.documents, self.missing)
        return named + [
            document
            for document in self.missing
            if document not in named
            and keys.isdisjoint(document.unless)
            and (
                keys.intersection(document.circumstances) or (by_topic and naming.is_touched(document, text))
            )
        ]

    def prepare(self, progress: Progress = silent) -> bool:
        """Load the models and bring the index up to date. False if search has only keywords to go on."""
        return not any(document.clauses for document in self.documents) or self._search().prepare(progress)

    def _search(self) -> "Searcher":
        from trustguard.retrieval.search.hybrid import Searcher

        with self._building:
            if self._searcher is None:
                self._searcher = Searcher(self.documents, self.catalogue, self._index)
            return self._searcher
