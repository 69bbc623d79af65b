"""The two neural models. They load when first needed, from the local cache if they are in it."""

import sys
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trustguard.progress import Progress, silent

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
EMBEDDING = f"{EMBEDDER}, 8-bit"  # stored vectors are made again when this changes
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
KEYWORDS_ONLY = (
    "The search models could not be downloaded from huggingface.co, so search uses keywords (BM25) only. "
    "Use the words that the regulation would use."
)
_FILES = ["config.json", "model.safetensors", "tokenizer.json"]
_LOAD_LOCK = threading.Lock()


class Encoders:
    def __init__(self, embedder: Path, reranker: Path) -> None:
        from trustguard.retrieval.search.bert import Bert

        self._embedder, self._reranker = Bert(embedder), Bert(reranker)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each text."""
        vectors = self._embedder(texts)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def relevance(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """The cross-encoder's logit that each text answers the query."""
        return self._reranker([(query, text) for text in texts])[:, 0]


def encoders(progress: Progress = silent) -> Encoders | None:
    """None if the models are neither cached nor downloadable. That is remembered until `retry_download`."""
    if "trustguard.retrieval.search.bert" not in sys.modules:
        progress("Loading the search models")
    with _LOAD_LOCK:
        return _load()


def retry_download() -> None:
    _load.cache_clear()


@cache
def _load() -> Encoders | None:
    embedder = model_folder(EMBEDDER)
    reranker = embedder and model_folder(RERANKER)
    return Encoders(embedder, reranker) if embedder and reranker else None


def model_folder(model: str) -> Path | None:
    import huggingface_hub as hub

    paths = [hub.try_to_load_from_cache(model, name) for name in _FILES]
    if not all(isinstance(path, str) for path in paths):
        try:
            # This fails at once with no network, where a download would keep retrying for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(model, _FILES[0]), timeout=15)
            paths = [hub.hf_hub_download(model, name) for name in _FILES]
        except Exception:  # the hub's client raises its own, httpx's and the system's errors
            return None
    return Path(str(paths[0])).parent
