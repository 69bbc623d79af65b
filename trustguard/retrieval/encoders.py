"""The two neural models. They load when first needed, from the local cache if they are in it."""

import sys
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trustguard.progress import Progress, silent

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
KEYWORDS_ONLY = (
    "The search models could not be downloaded from huggingface.co, so search uses keywords (BM25) only. "
    "Use the words that the regulation would use."
)
_FILES = ["config.json", "modules.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
_EMBEDDER_FILES = ["1_Pooling/config.json", "sentence_bert_config.json"]
_LOADING = threading.Lock()


class Encoders:
    def __init__(self, embedder: str, reranker: str) -> None:
        import torch
        from sentence_transformers import CrossEncoder, SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        # Half precision is twice as fast where the processor has it, and far slower where it has not.
        precision = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
        options: dict[str, Any] = {
            "device": "cpu",
            "local_files_only": True,
            "model_kwargs": {"dtype": precision},
        }
        self._embedder = SentenceTransformer(embedder, **options)
        self._reranker = CrossEncoder(reranker, max_length=256, **options)
        self._turn = threading.Lock()  # a tokenizer serves one thread at a time

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each text."""
        with self._turn:
            raw = self._embedder.encode(list(texts), batch_size=16, show_progress_bar=False)
        vectors = np.asarray(raw, dtype=np.float32)
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True) if len(texts) else vectors

    def relevance(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """The cross-encoder's logit that each text answers the query."""
        pairs = [(query, text) for text in texts]
        with self._turn:  # small batches of like length waste the least on padding
            return np.asarray(
                self._reranker.predict(pairs, batch_size=6, show_progress_bar=False), dtype=np.float32
            )


def encoders(progress: Progress = silent) -> Encoders | None:
    """None if the models are neither cached nor downloadable. That is remembered until `try_again`."""
    if "sentence_transformers" not in sys.modules:
        progress("Loading the search models")
    with _LOADING:
        return _load()


def try_again() -> None:
    _load.cache_clear()


@cache
def _load() -> Encoders | None:
    embedder = _folder(EMBEDDER, [*_FILES, *_EMBEDDER_FILES])
    reranker = embedder and _folder(RERANKER, [name for name in _FILES if name != "modules.json"])
    return Encoders(embedder, reranker) if embedder and reranker else None


def _folder(model: str, files: list[str]) -> str | None:
    import huggingface_hub as hub

    paths = [hub.try_to_load_from_cache(model, name) for name in files]
    if not all(isinstance(path, str) for path in paths):
        try:
            # This fails at once with no network, where a download would keep retrying for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(model, files[0]), timeout=15)
            paths = [hub.hf_hub_download(model, name) for name in files]
        except Exception:  # the hub's client raises its own, httpx's and the system's errors
            return None
    return str(Path(str(paths[0])).parent)
