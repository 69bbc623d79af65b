"""The Chroma index. It is only a cache: whatever it lacks is embedded, and a damaged one is built anew."""

import hashlib
import shutil
import tempfile
import threading
import uuid
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

import trustguard.sqlite  # noqa: F401  Chroma checks the version of SQLite as it loads.
from trustguard.progress import Progress
from trustguard.retrieval.search.encoders import EMBEDDING, Encoders

_BATCH_SIZE = 128


class VectorIndex:
    """Nearest-neighbour search over a fixed list of texts, each of which belongs to a document."""

    def __init__(self, folder: Path | None, texts: Sequence[str], documents: Sequence[str]) -> None:
        if folder is None:
            folder = Path(tempfile.mkdtemp(prefix="trustguard-index-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self._store = _Store(folder)
        else:
            self._store = _stores.setdefault(folder, _Store(folder))
        self._texts, self._documents = texts, documents
        self._rows: dict[str, list[int]] = {}
        for row, entry in enumerate(zip(documents, texts, strict=True)):
            self._rows.setdefault(
                hashlib.sha256(repr((EMBEDDING, entry)).encode()).hexdigest()[:32], []
            ).append(row)

    def update(self, models: Encoders, progress: Progress) -> None:
        with self._store.locked():
            self._ready(models, progress)

    def nearest(
        self,
        vector: NDArray[np.float32],
        count: int,
        only: Collection[str] | None,
        models: Encoders,
        progress: Progress,
    ) -> dict[int, float]:
        """Cosine similarity by position in the list of texts."""
        where = None if only is None else {"document": {"$in": list(only)}}
        with self._store.locked():
            collection = self._ready(models, progress)
            found = collection.query(
                query_embeddings=[vector], n_results=count, where=where, include=["distances"]
            )
        pairs = zip(found["ids"][0], found["distances"][0], strict=True)
        return {row: 1 - distance for key, distance in pairs for row in self._rows[key]}

    def _ready(self, models: Encoders, progress: Progress) -> Any:
        from chromadb.errors import ChromaError

        store = self._store
        if store.serves is not self or store.stamp != store.read_stamp():
            try:
                self._bring_up_to_date(models, progress)
            except (ChromaError, ValueError):
                store.discard()
                self._bring_up_to_date(models, progress)
        return store.collection

    def _bring_up_to_date(self, models: Encoders, progress: Progress) -> None:
        store = self._store
        store.reopen()
        held = set(store.collection.get(include=[])["ids"])
        stale = list(held - self._rows.keys())
        missing = sorted(self._rows.keys() - held, key=lambda key: len(self._texts[self._rows[key][0]]))
        if stale or missing:
            store.write_stamp()
        for start in range(0, len(stale), _BATCH_SIZE):
            store.collection.delete(ids=stale[start : start + _BATCH_SIZE])
        for start in range(0, len(missing), _BATCH_SIZE):
            progress("Indexing provisions", (start / len(missing)) ** 2)  # the longest come last
            keys = missing[start : start + _BATCH_SIZE]
            rows = [self._rows[key][0] for key in keys]
            store.collection.add(
                ids=keys,
                embeddings=models.embed([self._texts[row] for row in rows]),
                metadatas=[{"document": self._documents[row]} for row in rows],
            )
        if self._rows:  # a damaged graph shows only when it is searched
            store.collection.query(query_embeddings=models.embed(["probe"]), n_results=1, include=[])
        store.serves = self


@dataclass
class _Store:
    """Chroma allows one process at a time. Each locks the store, and reopens it if another has written."""

    folder: Path
    threads: threading.Lock = field(default_factory=threading.Lock)
    client: Any = None
    collection: Any = None
    stamp: str = ""
    serves: VectorIndex | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.threads, FileLock(self.folder / "lock"):
            yield

    def read_stamp(self) -> str:
        path = self.folder / "chroma" / "stamp"
        return path.read_text(errors="replace") if path.exists() else ""

    def write_stamp(self) -> None:
        self.stamp = uuid.uuid4().hex
        (self.folder / "chroma" / "stamp").write_text(self.stamp)

    def reopen(self) -> None:
        import chromadb

        self._close()
        # Chroma remembers a path that it failed to open, so each index gets a folder with a new name.
        path = next(self.folder.glob("chroma/*/"), self.folder / "chroma" / uuid.uuid4().hex)
        settings = chromadb.Settings(anonymized_telemetry=False)
        self.client = chromadb.PersistentClient(path, settings=settings)
        graph: Any = {"hnsw": {"space": "cosine", "ef_search": 300}}
        self.collection = self.client.get_or_create_collection(
            "provisions", configuration=graph, embedding_function=None
        )
        self.stamp = self.read_stamp()

    def discard(self) -> None:
        self._close()
        shutil.rmtree(self.folder / "chroma", ignore_errors=True)

    def _close(self) -> None:
        if self.client:
            self.client.close()
        self.client = self.collection = self.serves = None


_stores: dict[Path, _Store] = {}


def close_stores(inside: Path) -> None:
    """Free the indexes in a folder that is being deleted."""
    for folder in [folder for folder in list(_stores) if folder.is_relative_to(inside)]:
        store = _stores.pop(folder)
        with store.threads:
            store.discard()
