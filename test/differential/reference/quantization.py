"""The QDQ, operator and dynamic forms of quantized models."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import arithmetic as ar
from .. import sums
from ..bounds import F32, Array, Bounds, Invalid, choose, hull, limits, nearest
from .reductions import smallest
from .registry import OPS, op
from .windows import add_bias, convolve


def _corners(function: Callable[[Array, Array], Array], a: Bounds, b: Bounds) -> Bounds:
    """One operation with no freedom but its rounding."""
    result = hull(*(Bounds.exactly(function(x, y)) for x in (a.low, a.high) for y in (b.low, b.high)))
    return replace(result, nan=result.nan | a.nan | b.nan)


def _lay_out(parameter: Bounds, x: Bounds, axis: int) -> Bounds:
    if parameter.low.size == 1:
        return parameter.reshape([])
    if parameter.shape != (x.shape[axis],):
        raise Invalid("a scale or a zero point does not fit its axis")
    return parameter.along(axis, x.rank)


def _center(x: Bounds, zero_point: Bounds | None, axis: int) -> Bounds:
    centered = _corners(np.subtract, x, _lay_out(zero_point, x, axis)) if zero_point else x
    return replace(centered, dtype=np.dtype(np.int32))


@op("DequantizeLinear")
def dequantize(x: Bounds, scale: Bounds, zero_point: Bounds | None = None, axis: int = 1) -> Bounds:
    y = _corners(np.multiply, _center(x, zero_point, axis).rounded(F32), _lay_out(scale, x, axis))
    y = y.rounded(F32).unknown_where(~y.is_finite)
    return y if scale.dtype == F32 else y.perhaps_rounded(scale.dtype)


@op("QuantizeLinear")
def quantize(x: Bounds, scale: Bounds, zero_point: Bounds, axis: int = 1) -> Bounds:
    low, high = limits(zero_point.dtype)
    scale, zero_point = _lay_out(scale, x, axis), _lay_out(zero_point, x, axis)
    quotient = _corners(np.divide, x, scale).rounded(F32).perhaps_rounded(x.dtype)
    ends = (np.rint(quotient.low) + zero_point.low, np.rint(quotient.high) + zero_point.high)
    first, last = (np.clip(np.nan_to_num(end, nan=low), low, high) for end in ends)
    codes = Bounds(np.where(quotient.nan, low, first), last, np.zeros(x.shape, bool), zero_point.dtype)
    return codes.unknown_where(~scale.is_finite | ((scale.low <= 0) & (scale.high >= 0)))


@op("DynamicQuantizeLinear")
def dynamic_quantize(x: Bounds) -> list[Bounds]:
    axes, zero = range(x.rank), ar.number(0)
    low, high = ar.minimum(smallest(x, axes), zero).reshape([]), sums.largest(x, axes, 0).reshape([])
    span = _corners(np.subtract, high, low).rounded(F32)
    scale = replace(span, low=nearest(span.low / 255, F32), high=nearest(span.high / 255, F32))
    scale = choose(span.low == 0, choose(span.high == 0, ar.number(1), hull(scale, ar.number(1))), scale)
    zero_point = quantize(ar.negate(low), scale, Bounds.exactly(np.uint8(0)))
    return [quantize(x, scale, zero_point), scale, zero_point]


@op("MatMulInteger")
def matmul_integer(a: Bounds, b: Bounds, a_zero: Bounds | None = None, b_zero: Bounds | None = None) -> Bounds:
    return sums.product(_center(a, a_zero, -2), _center(b, b_zero, -1))


@op("ConvInteger")
def conv_integer(
    x: Bounds, w: Bounds, x_zero: Bounds | None = None, w_zero: Bounds | None = None, **attributes: Any
) -> Bounds:
    return convolve(_center(x, x_zero, 1), _center(w, w_zero, 0), **attributes)


@op("QLinearMatMul")
def qlinear_matmul(*operands: Bounds) -> Bounds:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero_point = operands
    y = sums.product(dequantize(a, a_scale, a_zero, -2), dequantize(b, b_scale, b_zero, -1))
    return quantize(y, scale, zero_point)


@op("QLinearConv")
def qlinear_conv(*operands: Bounds, **attributes: Any) -> Bounds:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero_point, *bias = operands
    y = convolve(dequantize(x, x_scale, x_zero), dequantize(w, w_scale, w_zero, 0), **attributes)
    if bias:
        y = add_bias(y, dequantize(bias[0], ar.multiply(x_scale, w_scale), axis=0))
    return quantize(y, scale, zero_point)


def _qlinear_binary(function: Callable[[Bounds, Bounds], Bounds], *operands: Bounds) -> Bounds:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero_point = operands
    return quantize(function(dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero)), scale, zero_point)


OPS.update(QLinearAdd=partial(_qlinear_binary, ar.add), QLinearMul=partial(_qlinear_binary, ar.multiply))
