"""Follows the elements of small integer tensors, in which StableHLO computes its dynamic shapes.

The ops that take a shape read these extents, and not the tensor, so that qfuse can tell which axes are equal.
"""

from collections.abc import Callable

import numpy as np
from jaxlib.mlir.dialects import stablehlo

from .._arrays import Array
from .arithmetic import Builder
from .builder import MOST_FOLLOWED, Value
from .emitter import Extent
from .node import Node
from .types import BOOL

_ELEMENTWISE: dict[str, Callable[..., Extent]] = {
    "abs": lambda b, x: b.greatest(x, 0 - x),
    "add": lambda b, x, y: x + y,
    "clamp": lambda b, low, x, high: b.least(b.greatest(x, low), high),
    "convert": lambda b, x: x,
    "divide": lambda b, x, y: _divide(b, x, y),
    "maximum": Builder.greatest,
    "minimum": Builder.least,
    "multiply": Builder.product,
    "negate": lambda b, x: 0 - x,
    "remainder": lambda b, x, y: x - b.product(_divide(b, x, y), y),
    "select": Builder.choose,
    "sign": lambda b, x: b.least(b.greatest(x, -1), 1),
    "subtract": lambda b, x, y: x - y,
}
_LOGICAL: dict[str, Callable[..., Extent]] = {
    "and": Builder.least,
    "not": lambda b, x: 1 - x,
    "or": Builder.greatest,
    "select": Builder.choose,
}
_COMPARISONS: dict[str, Callable[..., Extent]] = {
    "EQ": lambda b, x, y: 1 - b.less(x, y) - b.less(y, x),
    "GE": lambda b, x, y: 1 - b.less(x, y),
    "GT": lambda b, x, y: b.less(y, x),
    "LE": lambda b, x, y: 1 - b.less(y, x),
    "LT": Builder.less,
    "NE": lambda b, x, y: b.less(x, y) + b.less(y, x),
}


def _divide(b: Builder, x: Extent, y: Extent) -> Extent:
    return b.choose(y, b.quotient(x, b.choose(y, y, 1)), -1)


def follow(b: Builder, n: Node, result: Value) -> Value:
    """Gives `result` its elements, if those of the operands are known. If all are numbers, it becomes a constant."""
    dtype = result.dtype
    if result.elements is not None or not (dtype == BOOL or (dtype.is_signed and dtype.bits >= 32)):
        return result
    if not n.operands or not all(isinstance(x, Value) and x.elements is not None for x in n.operands):
        return result
    shape = [extent for extent in result.shape if isinstance(extent, int)]
    if len(shape) < result.rank or not 0 < np.prod(shape, dtype=object) <= MOST_FOLLOWED:
        return result
    elements = _compute(b, n, shape)
    if elements is None:
        return result
    if all(isinstance(x, int) for x in elements.flat):
        return b.constant(np.array([dtype.wrap(x) for x in elements.flat], dtype.numpy).reshape(shape), dtype)
    return result.replace(elements=elements)


def _compute(b: Builder, n: Node, shape: list[int]) -> Array | None:
    name, operands = n.op.operation.name.removeprefix("stablehlo."), [x.elements for x in n.operands]
    if name == "reshape":
        return operands[0].reshape(shape)
    if name == "concatenate":
        return np.concatenate(operands, n.integer("dimension"))
    if name == "slice":
        bounds = map(slice, n.integers("start_indices"), n.integers("limit_indices"), n.integers("strides"))
        return operands[0][(*bounds, ...)]
    if name == "broadcast_in_dim":
        return np.broadcast_to(operands[0].reshape(()), shape) if operands[0].size == 1 else None
    if name == "compare":
        if n[0].dtype.bits == 64 and not n[0].dtype.is_signed:
            return None
        function = _COMPARISONS.get(stablehlo.ComparisonDirectionAttr(n.attribute("comparison_direction")).value)
    else:
        function = (_LOGICAL if n.type.dtype == BOOL else _ELEMENTWISE).get(name)
    if function is None:
        return None
    return np.array([function(b, *items) for items in np.broadcast(*operands)], object).reshape(shape)
