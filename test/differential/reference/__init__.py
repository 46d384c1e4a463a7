"""ONNX's ops on bounds, written from the specification. An op's attributes are its function's keywords."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..arithmetic import around
from ..bounds import Array, Bounds, hull, roundoff
from ..sums import drift
from . import elementwise, movement, normalization, products, quantization, reductions, windows
from .registry import OPS

__all__ = ["elementwise", "movement", "normalization", "products", "quantization", "reductions", "windows"]

# Marks a piece of a softmax, a norm or an activation, which the whole computes anew even if the piece is an output.
PIECE = "piece"
_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# The ops that a convolution and its epilogue are made of, with the places of the operands that they add.
_ADDENDS = dict(Conv=[2], ConvTranspose=[2], BatchNormalization=[2, 3], Add=[0, 1], Sub=[0, 1], Mul=[], Div=[])


def evaluate_node(node: onnx.NodeProto, operands: Sequence[Bounds | None], **extra: float) -> Sequence[Bounds]:
    """Raises ValueError if the operands do not fit the op."""
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    attributes = {name: value.decode() if isinstance(value, bytes) else value for name, value in attributes.items()}
    with np.errstate(all="ignore"):
        results = OPS[node.op_type](*operands, **attributes, **extra)
    return [results] if isinstance(results, Bounds) else results


def _blurred(x: Bounds, error: float) -> Bounds:
    return hull(*(around(end, error * abs(end), x.dtype) for end in (x.low, x.high)), x)


def _rescaled_products(model: onnx.ModelProto) -> set[str]:
    """The products that a factor may move into or out of, so that a sum near the largest float may overflow.

    Attention multiplies queries and keys before their factors, and `fold_norm` puts a later factor into the weights.
    """
    nodes, constants = model.graph.node, {tensor.name for tensor in model.graph.initializer}
    scaled = {node.output[0] for node in nodes if node.op_type in ("Mul", "Div")}
    to_be_scaled = {node.output[0] for node in nodes if node.op_type == "Gemm"}
    for node in reversed(nodes):
        is_shift = node.op_type in ("Add", "Sub") and node.output[0] in to_be_scaled
        if is_shift or node.op_type in ("Mul", "Div", "BatchNormalization"):
            to_be_scaled.update(node.input)
    folded = {node.output[0] for node in nodes if node.op_type in _PRODUCTS and node.input[1] in constants}
    scores = {node.output[0] for node in nodes if node.op_type == "MatMul" and scaled.intersection(node.input)}
    return scores | (folded & to_be_scaled)


def evaluate(
    model: onnx.ModelProto, feed: Mapping[str, Array], known: Mapping[str, Array] | None = None
) -> Iterator[tuple[str, Bounds]]:
    """Every value's name and bounds, in order. The users of a `known` value take that instead of its bounds.

    The reorderings that the contract allows across nodes are accounted for here.
    """
    known = known or {}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values = {name: Bounds.exactly(array) for name, array in {**constants, **feed}.items()}
    rescaled = _rescaled_products(model)
    # The number of terms of each convolution's sum that may still take in an addend.
    open_sums: dict[str, int] = {}
    yield from values.items()
    for node in model.graph.node:
        op, operands = node.op_type, {place: values[name] for place, name in enumerate(node.input) if name}
        terms = max(open_sums.get(name, 0) for name in node.input) if op in _ADDENDS else 0
        if op in ("Conv", "ConvTranspose"):
            terms = math.prod(operands[1].shape) // operands[1].shape[op == "ConvTranspose"]
        for place, x in operands.items():
            # Constant weights and biases are rounded once more when a factor is folded into them.
            if op in _PRODUCTS and place and node.input[place] in constants:
                operands[place] = x = _blurred(x, roundoff(x.dtype))
            # A sum may start from its addend, and round that with each term.
            if terms and place in _ADDENDS[op]:
                operands[place] = _blurred(x, drift(terms))
        extra = {"headroom": 2.0**12} if node.output[0] in rescaled else {}
        results = evaluate_node(node, [operands.get(place) for place in range(len(node.input))], **extra)
        for name, bounds in zip(node.output, results, strict=True):
            yield name, bounds
            is_known = name in known and node.doc_string != PIECE
            values[name] = Bounds.exactly(known[name]) if is_known else bounds
            open_sums[name] = 0 if is_known else terms
