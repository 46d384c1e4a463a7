"""ONNX Runtime, as the reference for outputs and the peer for fusion counts."""

import logging
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

_ATTENTION = {"Attention", "MultiHeadAttention", "GroupQueryAttention", "QAttention"}
# The offline optimizer's model type for a task; it is "bert" for the others.
_FAMILIES = {"decoder": "gpt2", "image": "vit", "translator": "t5", "transcriber": "bart"}


def open_session(path: Path, threads: int, exact_int8: bool = False, optimized: Path | None = None) -> Any:
    """A session with no optimizations, unless its exact int8 mode or the file of its optimized graph is wanted."""
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED if exact_int8 or optimized else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if exact_int8:
        options.add_session_config_entry("session.x64quantprecision", "1")
    if optimized:
        options.optimized_model_filepath = str(optimized)
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _count(model: onnx.ModelProto) -> int:
    return sum(node.op_type in _ATTENTION for node in model.graph.node)


def count_in_session(path: Path, folder: Path) -> int:
    """The attention blocks that a session fuses."""
    open_session(path, 1, optimized=folder / "optimized.onnx")
    return _count(onnx.load(folder / "optimized.onnx"))


def count_offline(path: Path, task: str) -> int | None:
    """The attention blocks that the offline transformer optimizer fuses; None if it raises an exception."""
    from onnxruntime.transformers.optimizer import optimize_by_fusion

    logging.disable(logging.CRITICAL)
    model = onnx.load(path)
    try:
        return _count(optimize_by_fusion(model, _FAMILIES.get(task.removeprefix("cached-"), "bert")).model)
    except Exception:
        return None
