"""The published retrieval recipe and its two halves, written as their users would write them."""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path

import chromadb
import numpy as np
import pypdfium2 as pdfium
from rank_bm25 import BM25Okapi

from trustguard.retrieval.search.encoders import EMBEDDER, RERANKER

OVERLAP = 75


@dataclass(frozen=True)
class Window:
    document: str
    text: str


class PublishedRecipe:
    """Windows of 500 characters; the top ten of each retriever; five kept by the cross-encoder."""

    def __init__(self, pdfs: list[Path], size: int = 500) -> None:
        from sentence_transformers import CrossEncoder, SentenceTransformer

        self.windows = []
        for path in pdfs:
            for page in pdfium.PdfDocument(path):
                text = " ".join(page.get_textpage().get_text_range().split())
                starts = range(0, len(text), size - OVERLAP)
                self.windows += [Window(path.name, text[start : start + size]) for start in starts]
        texts = [window.text for window in self.windows]
        self.embedder = SentenceTransformer(EMBEDDER, device="cpu")
        self.reranker = CrossEncoder(RERANKER, device="cpu")
        self.keywords = BM25Okapi([_words(text) for text in texts])
        client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
        self.vectors = client.create_collection(
            uuid.uuid4().hex, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )
        self.vectors.add(ids=[str(at) for at in range(len(texts))], embeddings=self.embedder.encode(texts))

    def bm25(self, query: str, limit: int = 5) -> list[Window]:
        return [self.windows[at] for at in np.argsort(-self.keywords.get_scores(_words(query)))[:limit]]

    def dense(self, query: str, limit: int = 5) -> list[Window]:
        found = self.vectors.query(query_embeddings=self.embedder.encode([query]), n_results=limit)
        return [self.windows[int(at)] for at in found["ids"][0]]

    def search(self, query: str, limit: int = 5) -> list[Window]:
        candidates = list(dict.fromkeys(self.dense(query, 10) + self.bm25(query, 10)))
        scores = self.reranker.predict([(query, window.text) for window in candidates])
        return [candidates[at] for at in np.argsort(-scores)[:limit]]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
