"""Runs the two small BERT search models on ONNX Runtime, with 8-bit weights.

The graph is built from the publisher's own weights as they load. PyTorch would need no graph, but on macOS
it brings an OpenMP runtime that crashes beside XGBoost's, and on Linux pip installs it with CUDA.
"""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from tokenizers import Tokenizer

MAX_TOKENS = 256
_FUSED = "com.microsoft"  # ONNX Runtime's own operators
_MAX_WEIGHT = 63  # with 127, sums overflow on x86 processors that lack VNNI
_THREADS = min(os.cpu_count() or 1, 4)

onnxruntime.disable_telemetry_events()


class Bert:
    """A model in a folder of `config.json`, `model.safetensors` and `tokenizer.json`."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        with safe_open(folder / "model.safetensors", "numpy") as weights:
            graph = _Graph(json.loads((folder / "config.json").read_text()), weights)
            self._tables = [
                graph.weight(f"embeddings.{kind}_embeddings.weight")
                for kind in ("word", "position", "token_type")
            ]
            model = graph.model()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, texts: Sequence[str | tuple[str, str]]) -> NDArray[np.float32]:
        """A row for each text: the mean of its tokens' vectors or, from a cross-encoder, its logit.

        Each text runs alone, so no work is spent on padding and no text changes another's rounding.
        """
        with ThreadPoolExecutor(_THREADS) as threads:
            rows = list(threads.map(self._run, texts))
        return np.array(rows, np.float32).reshape(len(texts), self._session.get_outputs()[0].shape[-1])

    def _run(self, text: str | tuple[str, str]) -> Any:
        tokens = self._tokenizer.encode(*([text] if isinstance(text, str) else text))
        words, positions, segments = self._tables
        embedded = words[tokens.ids] + positions[: len(tokens)] + segments[tokens.type_ids]
        return self._session.run(None, {"embedded": embedded[None]})[0]


class _Graph:
    """BERT's forward pass. Each method adds operators, and returns the name of their result."""

    def __init__(self, config: dict[str, Any], weights: Any) -> None:
        self._config, self._weights = config, weights
        self._names = {name.removeprefix("bert."): name for name in weights.keys()}  # noqa: SIM118  not a dict
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def weight(self, name: str) -> Any:
        return self._weights.get_tensor(self._names[name])

    def model(self) -> bytes:
        size = width = self._config["hidden_size"]
        tokens = self._normalised("embeddings", "embedded")
        for number in range(self._config["num_hidden_layers"]):
            tokens = self._layer(f"encoder.layer.{number}", tokens)
        if "classifier.weight" in self._names:
            first = self._node("Gather", tokens, np.array(0), axis=1)
            pooled = self._node("Tanh", self._linear("pooler.dense", first))
            result, width = self._linear("classifier", pooled), 1
        else:
            result = self._node("ReduceMean", tokens, axes=[1], keepdims=0)
        given = helper.make_tensor_value_info("embedded", TensorProto.FLOAT, [1, "tokens", size])
        returned = helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, width])
        graph = helper.make_graph(self._nodes, "bert", [given], [returned], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, ir_version=8, opset_imports=versions).SerializeToString()

    def _layer(self, name: str, tokens: str) -> str:
        parts = [self._rounded(f"{name}.attention.self.{part}", tokens) for part in ("query", "key", "value")]
        mixed = self._node(
            "MultiHeadAttention", *parts, num_heads=self._config["num_attention_heads"], domain=_FUSED
        )
        attended = self._added(f"{name}.attention.output", mixed, tokens)
        wide = self._node("Gelu", self._rounded(f"{name}.intermediate.dense", attended), domain=_FUSED)
        return self._added(f"{name}.output", wide, attended)

    def _added(self, name: str, vectors: str, residual: str) -> str:
        return self._normalised(name, self._node("Add", self._rounded(f"{name}.dense", vectors), residual))

    def _normalised(self, name: str, vectors: str) -> str:
        return self._node(
            "LayerNormalization",
            vectors,
            *self._pair(f"{name}.LayerNorm"),
            epsilon=self._config["layer_norm_eps"],
        )

    def _linear(self, name: str, vectors: str) -> str:
        return self._node("Gemm", vectors, *self._pair(name), transB=1)

    def _rounded(self, name: str, vectors: str) -> str:
        """A linear layer in whole numbers, with a scale for each output."""
        weight, bias = self._pair(name)
        scales = np.abs(weight).max(axis=1) / _MAX_WEIGHT
        whole = np.round(weight.T / scales).astype(np.int8)
        return self._node("DynamicQuantizeMatMul", vectors, whole, scales, "", bias, domain=_FUSED)

    def _pair(self, name: str) -> tuple[Any, Any]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"result {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant {len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
