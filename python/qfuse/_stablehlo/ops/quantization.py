"""Uniform quantization. A quantized tensor is held as the integers that store it."""

import numpy as np

from ..arithmetic import Builder
from ..builder import Value
from ..node import Kind, Node, converts
from ..types import DType, Quantization, TensorType, Unsupported


def _parameter(b: Builder, numbers: tuple[float, ...], dtype: DType, quantization: Quantization) -> Value:
    return b.constant(np.array(numbers[0] if quantization.axis is None else numbers, dtype.numpy), dtype)


def _refuse_scalar(x: Value) -> None:
    if x.is_scalar:
        raise Unsupported("quantized operands, in the region of a reduction, a scatter or a sort")


def dequantize(b: Builder, x: Value, type_: TensorType) -> Value:
    if not (q := type_.quantization):
        return x
    _refuse_scalar(x)
    operands = [x, _parameter(b, q.scales, q.expressed, q), _parameter(b, q.zero_points, x.dtype, q)]
    return b.primitive("dequantize", operands, x.shape, q.expressed, f"axis {q.axis or 0}").replace(source=x.source)


def quantize(b: Builder, x: Value, type_: TensorType) -> Value:
    if not (q := type_.quantization):
        return x
    _refuse_scalar(x)
    scale = _parameter(b, q.scales, x.dtype, q)
    if any(q.zero_points):
        # StableHLO adds the zero point before it rounds, and the primitive does so afterwards. Ties would differ.
        zero = _parameter(b, q.zero_points, x.dtype, q)
        if q.axis is not None:
            scale, zero = b.place(scale, [q.axis], x.rank), b.place(zero, [q.axis], x.rank)
        x, scale = b.add(b.binary("div", x, scale), zero), b.number(1, x.dtype)
    axis = f"axis {q.axis}" if scale.rank else ""
    stored = b.primitive("quantize", [x, scale, b.number(0, type_.dtype)], x.shape, type_.dtype, axis)
    is_whole = (q.lowest, q.highest) == (type_.dtype.lowest, type_.dtype.highest)
    return stored if is_whole else b.clamp(stored, q.lowest, q.highest)


@converts("uniform_quantize uniform_dequantize", Kind.ARITHMETIC)
def _requantize(b: Builder, n: Node) -> Value:
    """The translator does the work, as it does around any arithmetic."""
    return b.cast(n[0], n.type.dtype)
