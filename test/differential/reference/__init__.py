"""ONNX's ops on bounds, written from the specification. An op's attributes are its function's keywords."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..arithmetic import around
from ..bounds import Array, Bounds, roundoff
from . import elementwise, movement, normalization, products, quantization, reductions, windows
from .registry import OPS

__all__ = ["elementwise", "movement", "normalization", "products", "quantization", "reductions", "windows"]

# Marks a piece of a softmax or an activation, which the whole computes anew even where the piece is an output too.
PIECE = "piece"


def evaluate_node(node: onnx.NodeProto, operands: Sequence[Bounds | None], **extra: float) -> Sequence[Bounds]:
    """Raises ValueError if the operands do not fit the op."""
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    attributes = {name: value.decode() if isinstance(value, bytes) else value for name, value in attributes.items()}
    with np.errstate(all="ignore"):
        results = OPS[node.op_type](*operands, **attributes, **extra)
    return [results] if isinstance(results, Bounds) else results


def _perhaps_folded(parameter: Bounds) -> Bounds:
    """Constant weights and biases are rounded once more when a factor is folded into them."""
    return around(parameter.low, roundoff(parameter.dtype) * abs(parameter.low), parameter.dtype)


def evaluate(
    model: onnx.ModelProto, feed: Mapping[str, Array], known: Mapping[str, Array] | None = None
) -> Iterator[tuple[str, Bounds]]:
    """Every value's name and bounds, in order. The users of a `known` value take that instead of its bounds."""
    known = known or {}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values = {name: Bounds.exactly(array) for name, array in {**constants, **feed}.items()}
    scaled = {node.output[0] for node in model.graph.node if node.op_type in ("Mul", "Div")}
    yield from values.items()
    for node in model.graph.node:
        operands = [values[name] if name else None for name in node.input]
        if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
            operands[1:] = [_perhaps_folded(values[x]) if x in constants else values[x] for x in node.input[1:]]
        # Attention takes the product of queries and keys before their factors.
        extra = {"headroom": 2.0**12} if node.op_type == "MatMul" and scaled.intersection(node.input) else {}
        for name, bounds in zip(node.output, evaluate_node(node, operands, **extra), strict=True):
            yield name, bounds
            is_known = name in known and node.doc_string != PIECE
            values[name] = Bounds.exactly(known[name]) if is_known else bounds
