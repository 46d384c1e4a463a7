"""Saves a model as ONNX Runtime's optimizers leave it."""

from pathlib import Path

from .catalog import Model
from .peer import open_session


def optimize(source: Path, target: Path, model: Model) -> None:
    """The optimization is session, transformer or f16, which is the transformer optimizer and then its converter."""
    if model.optimization == "session":
        open_session(source, 1, optimized=target)
        return
    from onnxruntime.transformers.optimizer import optimize_model

    optimized = optimize_model(str(source), "bert", *model.sizes)
    if (count := len(optimized.get_nodes_by_op_type("Attention"))) != model.attention:
        raise SystemExit(f"error: {model.name} has {count} of ONNX Runtime's Attention ops, not {model.attention}")
    if model.optimization == "f16":
        optimized.convert_float_to_float16(keep_io_types=True)
    optimized.save_model_to_file(str(target))
