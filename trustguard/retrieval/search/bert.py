"""BERT's forward pass in NumPy, for the two small search models.

PyTorch would do the same, but on macOS it brings an OpenMP runtime that crashes beside XGBoost's, whichever
loads first, and on Linux pip installs it with gigabytes of CUDA.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Encoding, Tokenizer

Floats = NDArray[np.float32]

MAX_TOKENS = 256
_TEXTS_PER_BATCH = 8


class Bert:
    """A model in a folder of `config.json`, `model.safetensors` and `tokenizer.json`."""

    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_text())
        weights = load_file(folder / "model.safetensors")
        self._weights = {name.removeprefix("bert."): array for name, array in weights.items()}
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def mean_vectors(self, texts: Sequence[str]) -> Floats:
        """For each text, the mean of its tokens' vectors."""
        means = [tokens.mean(axis=0) for tokens in self._token_vectors(texts)]
        return np.array(means, np.float32).reshape(len(texts), self._config["hidden_size"])

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """A cross-encoder's score for each pair of texts, which it reads from the first token."""
        first = [tokens[0] for tokens in self._token_vectors(pairs, kept_tokens=1)]
        vectors = np.array(first, np.float32).reshape(len(pairs), self._config["hidden_size"])
        return self._linear("classifier", np.tanh(self._linear("pooler.dense", vectors)))[:, 0]

    def _token_vectors(
        self, texts: Sequence[str | tuple[str, str]], kept_tokens: int = MAX_TOKENS
    ) -> Iterator[Floats]:
        """The last layer works out only the first `kept_tokens` of each text."""
        *earlier, last = (f"encoder.layer.{number}" for number in range(self._config["num_hidden_layers"]))
        for start in range(0, len(texts), _TEXTS_PER_BATCH):
            batch = texts[start : start + _TEXTS_PER_BATCH]
            vectors = [self._embedded(each) for each in self._tokenizer.encode_batch_fast(list(batch))]
            for layer in earlier:
                vectors = self._layer(layer, vectors, vectors)
            yield from self._layer(last, [tokens[:kept_tokens] for tokens in vectors], vectors)

    def _embedded(self, tokens: Encoding) -> Floats:
        words, positions, segments = (
            self._weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        vectors = words[tokens.ids] + positions[: len(tokens)] + segments[tokens.type_ids]
        return self._normalised("embeddings", vectors)

    def _layer(self, name: str, attending: list[Floats], attended: list[Floats]) -> list[Floats]:
        """The texts lie end to end in one matrix, so no work is spent on padding."""
        inputs, context = np.concatenate(attending), np.concatenate(attended)
        queries = _by_text(self._linear(f"{name}.attention.self.query", inputs), attending)
        keys = _by_text(self._linear(f"{name}.attention.self.key", context), attended)
        values = _by_text(self._linear(f"{name}.attention.self.value", context), attended)
        heads = self._config["num_attention_heads"]
        mixed = np.concatenate([_attention(*text, heads) for text in zip(queries, keys, values, strict=True)])
        hidden = self._added(f"{name}.attention.output", mixed, inputs)
        wide = _gelu(self._linear(f"{name}.intermediate.dense", hidden))
        return _by_text(self._added(f"{name}.output", wide, hidden), attending)

    def _added(self, name: str, vectors: Floats, residual: Floats) -> Floats:
        total = self._linear(f"{name}.dense", vectors)
        total += residual
        return self._normalised(name, total)

    # The steps below work in place, since a new matrix for each would cost as much as the arithmetic.

    def _linear(self, name: str, vectors: Floats) -> Floats:
        result = vectors @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _normalised(self, name: str, vectors: Floats) -> Floats:
        vectors -= vectors.mean(axis=1, keepdims=True)
        variance = np.vecdot(vectors, vectors)[:, None] / vectors.shape[1]
        vectors /= np.sqrt(variance + self._config["layer_norm_eps"])
        vectors *= self._weights[f"{name}.LayerNorm.weight"]
        vectors += self._weights[f"{name}.LayerNorm.bias"]
        return vectors


def _by_text(rows: Floats, texts: list[Floats]) -> list[Floats]:
    return [rows[start:end] for start, end in pairwise([0, *np.cumsum([len(text) for text in texts])])]


def _attention(queries: Floats, keys: Floats, values: Floats, heads: int) -> Floats:
    query, key, value = (
        each.reshape(len(each), heads, -1).swapaxes(0, 1) for each in (queries, keys, values)
    )
    # Keys run down the middle axis, where NumPy's maximum and sum are fastest.
    weights = key @ (query * query.shape[-1] ** -0.5).mT
    weights -= weights.max(axis=1, keepdims=True)
    np.exp(weights, out=weights)
    mixed = weights.mT @ value
    mixed /= weights.sum(axis=1)[..., None]
    return mixed.swapaxes(0, 1).reshape(queries.shape)


def _gelu(x: Floats) -> Floats:
    """The usual tanh form, which is within 0.0005 of the exact one. NumPy has no fast error function."""
    result = x * x
    result *= 0.0356774
    result += 0.7978846
    result *= x
    np.tanh(result, out=result)
    result += 1
    result *= x
    result *= 0.5
    return result
