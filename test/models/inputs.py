"""Seeded inputs for a model of the suite, from the names and types of its inputs."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]
Signature = dict[str, list[int | str]]


def read_signature(path: Path) -> Signature:
    """The extents of each input. A dynamic one is its name."""
    graph = onnx.load(path, load_external_data=False).graph
    return {
        value.name: [dim.dim_value or dim.dim_param for dim in value.type.tensor_type.shape.dim]
        for value in graph.input
    }


def make_feed(signature: Signature, batch: int, length: int, past: int = 3, seed: int = 0) -> Feed:
    """Inputs in which every sequence but the first is padded. `past` counts only where the model has a cache."""
    random = np.random.default_rng(seed)
    if not any(name.startswith("past") for name in signature):
        past = 0
    # With a decoder beside it, the encoder's sequence is the one that is masked, and has another length.
    source = length + 2 if "decoder_input_ids" in signature else length
    masked = source if "decoder_input_ids" in signature else past + length
    feed: Feed = {}
    for name, extents in signature.items():
        if name.endswith("input_ids"):
            feed[name] = random.integers(3, 128, (batch, source if name == "input_ids" else length))
        elif name == "attention_mask":
            kept = random.integers((masked + 1) // 2, max(masked, 2), (batch, 1))
            kept[0] = masked
            feed[name] = (np.arange(masked) < kept).astype(np.int64)
        elif name == "token_type_ids":
            feed[name] = random.integers(0, 2, (batch, length))
        elif name == "position_ids":
            feed[name] = np.tile(np.arange(past, past + length), (batch, 1))
        else:
            shape = [batch, *(past if isinstance(extent, str) else extent for extent in extents[1:])]
            feed[name] = random.standard_normal(shape, dtype=np.float32)
    return feed
