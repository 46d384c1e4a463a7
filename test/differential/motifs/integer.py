"""The motifs that only quantized graphs have."""

import math
from dataclasses import replace

import numpy as np
from onnx import TensorProto

from ..builder import Builder, Tensor
from . import qdq
from .activations import any_activation
from .common import anything, convolution_shape, image, rows
from .images import max_pool
from .layers import epilogue
from .movement import move, transpose


def moved_codes(b: Builder) -> Tensor:
    """Moves on either side of a quantize and of a dequantize, which the fusions take along or trade places with."""
    x = image(b) if b.chance(0.4) else anything(b, 1)

    def perhaps_move(x: Tensor) -> Tensor:
        step = b.one_of(None, None, transpose, transpose, move, max_pool if 3 <= x.rank <= 5 else move)
        return step(b, x) if step and x.rank else x

    codes = qdq.quantize(b, perhaps_move(x), per_axis=0.3)
    if codes.scale.rank:
        order = b.rng.permutation(codes.values.rank).tolist()
        codes = replace(codes, values=b.Transpose(codes.values, perm=order), axis=order.index(codes.axis % len(order)))
    else:
        codes = replace(codes, values=perhaps_move(codes.values))
    if b.chance(0.2):
        return codes.values
    y = perhaps_move(qdq.dequantize(b, codes))
    if not codes.scale.rank and b.chance(0.3):
        return qdq.dequantize(b, replace(codes, values=b.QuantizeLinear(y, codes.scale, codes.zero_point)))
    return y


def _result(
    b: Builder, op: str, *operands: Tensor, size: float, bias: Tensor | None = None, **attributes: object
) -> Tensor:
    """An op in operator form, whose result has its operand's type."""
    scale, _ = qdq.parameters(b, size)
    zero_point = b.constant(np.iinfo(operands[0].dtype).min + b.one_of(0, 128, 100), operands[0].dtype)
    codes = getattr(b, op)(*operands, scale, zero_point, bias, **attributes)
    return codes if b.chance(0.3) else qdq.dequantize(b, qdq.Codes(codes, scale, zero_point))


def arithmetic(b: Builder) -> Tensor:
    x, op = anything(b), b.one_of("Add", "Mul")
    other = b.like(x) if b.chance(0.6) else b.parameter(b.broadcastable(x.shape))
    left, right = qdq.quantize(b, x, per_axis=0.1), qdq.quantize(b, other, per_axis=0.1)
    if left.values.dtype == right.values.dtype and not left.scale.rank + right.scale.rank and b.chance(0.6):
        return _result(b, "QLinear" + op, *left.operands, *right.operands, size=qdq.size_of(x), domain="com.microsoft")
    y = b.commuted(op, qdq.dequantize(b, left), qdq.dequantize(b, right))
    return qdq.rounded(b, any_activation(b, y) if b.chance(0.4) else y)


def _matrix(b: Builder, x: Tensor) -> qdq.Codes:
    return qdq.weight_codes(b, [x.fixed(-1), b.count(1, 5, 16, 24, 33, 64)], 1)


def operator_matmul(b: Builder) -> Tensor:
    x = rows(b)
    left, right = qdq.quantize(b, x), _matrix(b, x)
    if b.chance(0.4):
        return b.MatMulInteger(left.values, right.values, left.zero_point, right.zero_point)
    return _result(b, "QLinearMatMul", *left.operands, *right.operands, size=qdq.size_of(x))


def operator_convolution(b: Builder) -> Tensor:
    x, shape, attributes = convolution_shape(b)
    pixels, weights = qdq.quantize(b, x), qdq.weight_codes(b, shape, 0)
    if b.chance(0.4):
        return b.ConvInteger(pixels.values, weights.values, pixels.zero_point, weights.zero_point, **attributes)
    bias = b.parameter(shape[:1], np.int32) if b.chance(0.7) else None
    return _result(b, "QLinearConv", *pixels.operands, *weights.operands, size=qdq.size_of(x), bias=bias, **attributes)


def _rescale(b: Builder, sums: Tensor, scale: Tensor, weight_scale: Tensor, axis: int) -> Tensor:
    y = b.Cast(sums, to=TensorProto.FLOAT)
    y = b.Mul(y, b.Mul(scale, weight_scale)) if b.chance(0.7) else b.Mul(b.Mul(y, scale), weight_scale)
    return epilogue(b, y, axis)


def dynamic_matmul(b: Builder) -> Tensor:
    x = rows(b)
    (codes, scale, zero_point), right = b.node("DynamicQuantizeLinear", x), _matrix(b, x)
    return _rescale(b, b.MatMulInteger(codes, right.values, zero_point, right.zero_point), scale, right.scale, -1)


def dynamic_convolution(b: Builder) -> Tensor:
    x, shape, attributes = convolution_shape(b)
    (codes, scale, zero_point), weights = b.node("DynamicQuantizeLinear", x), qdq.weight_codes(b, shape, 0)
    sums = b.ConvInteger(codes, weights.values, zero_point, weights.zero_point, **attributes)
    count = math.prod(weights.scale.bounds[0].shape)
    return _rescale(b, sums, scale, b.Reshape(weights.scale, [count] + [1] * (x.rank - 2)), 1)
