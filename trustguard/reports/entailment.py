"""The entailment model, which judges whether a text says a statement: DeBERTa's forward pass in NumPy."""

import json
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from scipy.special import softmax
from tokenizers import Tokenizer

from trustguard.retrieval.search.encoders import model_folder

Floats = NDArray[np.float32]

MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MAX_TOKENS = 256
_TOKENS_PER_BATCH = 1_500
_LOAD_LOCK = threading.Lock()


class Deberta:
    """A version 3 model with 16-bit weights, in a folder as the hub gives it.

    The weights stay in their file, and each is read when its turn comes, so they take no lasting memory.
    """

    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_text())
        self._file = safe_open(folder / "model.safetensors", "numpy")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # So "[SEP]" in a note is only text.
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """For each text and statement, the probability that the text says so."""
        if not pairs:
            return np.zeros(0, np.float32)
        texts = [each.ids for each in self._tokenizer.encode_batch_fast(list(pairs))]
        batches = np.cumsum([len(text) for text in texts]) // _TOKENS_PER_BATCH
        logits = [
            self._logits([texts[at] for at in np.flatnonzero(batches == n)]) for n in np.unique(batches)
        ]
        return softmax(np.concatenate(logits), axis=1)[:, self._config["label2id"]["entailment"]]

    def knows(self, word: str) -> bool:
        return self._tokenizer.token_to_id(f"▁{word}") is not None

    def _logits(self, texts: list[list[int]]) -> Floats:
        """The texts lie end to end in one matrix, so no work is spent on padding."""
        words = self._file.get_slice("deberta.embeddings.word_embeddings.weight")
        vectors = np.concatenate(
            [words[token : token + 1] for text in texts for token in text], dtype=np.float32
        )
        vectors = self._normalised("deberta.embeddings", vectors)
        ends = np.cumsum([len(text) for text in texts])
        spans = [slice(end - len(text), end) for text, end in zip(texts, ends, strict=True)]
        distances = self._distances(max(map(len, texts)))
        positions = self._weight("deberta.encoder.rel_embeddings.weight")[
            distances.min() : distances.max() + 1
        ]
        positions = self._normalised("deberta.encoder", positions)
        distances -= distances.min()
        for number in range(self._config["num_hidden_layers"]):
            layer = f"deberta.encoder.layer.{number}"
            mixed = self._attention(f"{layer}.attention.self", vectors, spans, positions, distances)
            vectors = self._added(f"{layer}.attention.output", mixed, vectors)
            wide = _gelu(self._linear(f"{layer}.intermediate.dense", vectors))
            vectors = self._added(f"{layer}.output", wide, vectors)
        first = vectors[[span.start for span in spans]]
        return self._linear("classifier", _gelu(self._linear("pooler.dense", first)))

    def _distances(self, length: int) -> NDArray[np.int64]:
        """For each two tokens, the row that stands for their distance. Far distances share rows."""
        buckets = self._config["position_buckets"]
        near, farthest = buckets // 2, self._config["max_position_embeddings"] - 1
        apart = np.subtract.outer(np.arange(length), np.arange(length))
        far = np.log(np.maximum(abs(apart), near) / near) / np.log(farthest / near)
        return buckets + np.sign(apart) * (
            np.minimum(abs(apart), near) + np.ceil(far * (near - 1)).astype(int)
        )

    def _attention(
        self, name: str, vectors: Floats, spans: list[slice], positions: Floats, distances: NDArray[np.int64]
    ) -> Floats:
        """A token attends by its word to words and to distances, and by its distance to words."""
        heads, both = self._config["num_attention_heads"], np.concatenate([vectors, positions])
        queries, keys, values = (
            self._linear(f"{name}.{part}_proj", both).reshape(len(both), heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        queries *= (3 * queries.shape[-1]) ** -0.5
        mixed = []
        for span in spans:
            query, key, tokens = queries[:, span], keys[:, span], np.arange(span.stop - span.start)
            apart = distances[: len(tokens), : len(tokens)]
            weights = query @ key.mT
            weights += (query @ keys[:, len(vectors) :].mT)[:, tokens[:, None], apart]
            weights += (key @ queries[:, len(vectors) :].mT)[:, tokens, apart]
            mixed.append((softmax(weights, axis=2) @ values[:, span]).swapaxes(0, 1).reshape(len(tokens), -1))
        return np.concatenate(mixed)

    def _added(self, name: str, vectors: Floats, residual: Floats) -> Floats:
        return self._normalised(name, self._linear(f"{name}.dense", vectors) + residual)

    def _linear(self, name: str, vectors: Floats) -> Floats:
        result = vectors @ self._weight(f"{name}.weight").T
        result += self._weight(f"{name}.bias")
        return result

    def _normalised(self, name: str, vectors: Floats) -> Floats:
        vectors -= vectors.mean(axis=1, keepdims=True)
        vectors /= np.sqrt(vectors.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        return vectors * self._weight(f"{name}.LayerNorm.weight") + self._weight(f"{name}.LayerNorm.bias")

    def _weight(self, name: str) -> Floats:
        return _widened(self._file.get_tensor(name))


def entailment_model() -> Deberta | None:
    """None if the model is neither cached nor downloadable."""
    with _LOAD_LOCK:
        return _load()


@cache
def _load() -> Deberta | None:
    folder = model_folder(MODEL)
    return Deberta(folder) if folder else None


def _widened(halves: NDArray[np.float16]) -> Floats:
    """What `astype` gives, but several times as fast: move the bits into place, then correct the exponent.

    >>> halves = np.array([-2.5, 0, 1e-7, 65504], np.float16)
    >>> np.array_equal(_widened(halves), halves.astype(np.float32))
    True
    """
    bits = halves.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000
    floats = bits.view(np.float32)
    floats *= 2.0**112
    return floats


def _gelu(x: Floats) -> Floats:
    """The usual tanh form, worked out in place."""
    gate = x * x
    gate *= 0.0356774
    gate += 0.7978846
    gate *= x
    x *= np.tanh(gate, out=gate) + 1
    x /= 2
    return x
