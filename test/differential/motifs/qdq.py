"""Quantizes the operands of a motif, as a quantizer would and in some ways that none would."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..builder import Builder, Tensor

_I8: np.dtype = np.dtype(np.int8)
_U8: np.dtype = np.dtype(np.uint8)


@dataclass(frozen=True)
class Codes:
    values: Tensor
    scale: Tensor
    zero_point: Tensor
    axis: int = 0

    @property
    def operands(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.values, self.scale, self.zero_point


def _zero_point(b: Builder, dtype: np.dtype, shape: Sequence[int], is_plain: bool) -> Tensor:
    info = np.iinfo(dtype)
    if is_plain:
        return b.constant(np.full(shape, info.min + 128, dtype))
    return b.constant(b.rng.choice([info.min, info.max, *range(info.min + 100, info.min + 160, 7)], shape), dtype)


def parameters(b: Builder, size: float, shape: Sequence[int] = ()) -> tuple[Tensor, Tensor]:
    """A scale and a zero point for values up to about that size. A power of two makes ties."""
    scales = min(max(size, 1e-20), 1e20) / 127 * b.rng.uniform(0.5, 1.5, shape) * (-1 if b.chance(0.03) else 1)
    if b.chance(0.2):
        scales = np.exp2(np.rint(np.log2(abs(scales))))
    scale = b.input(shape, make=lambda _: scales, hostility=0) if b.chance(0.08) else b.constant(scales, b.dtype)
    return scale, _zero_point(b, b.one_of(_I8, _U8), shape, b.chance(0.4))


def size_of(x: Tensor) -> float:
    first = x.bounds[0]
    return float(first.magnitude[first.is_finite].max(initial=0)) or 1


def quantize(b: Builder, x: Tensor, per_axis: float = 0) -> Codes:
    axis = b.axis(x) if x.rank and b.chance(per_axis) else None
    scale, zero_point = parameters(b, size_of(x), [] if axis is None else [x.fixed(axis)])
    return Codes(b.QuantizeLinear(x, scale, zero_point, axis=axis or 0), scale, zero_point, axis or 0)


def dequantize(b: Builder, codes: Codes) -> Tensor:
    return b.DequantizeLinear(*codes.operands, axis=codes.axis)


def rounded(b: Builder, x: Tensor, probability: float = 0.95) -> Tensor:
    """`x` after a quantize and a dequantize, if the graph is a quantized one."""
    return dequantize(b, quantize(b, x, per_axis=0.04)) if b.is_quantized and b.chance(probability) else x


def weight_codes(b: Builder, shape: Sequence[int], axis: int) -> Codes:
    """`axis` is that of the output channels. The weights' spread decides which integer kernel runs."""
    dtype = b.one_of(_I8, _I8, _I8, _U8)
    spread = b.one_of(8, 30, 30, 80, 1000)
    codes = np.clip(np.rint(b.rng.normal(0, spread, shape)), -128, 127) + np.iinfo(dtype).min + 128
    values = b.input(shape, dtype) if b.chance(0.1) else b.constant(codes, dtype)
    each = [shape[axis]] if b.chance(0.6) else []
    depth = math.prod(shape) / shape[axis]
    scale = b.constant(b.rng.uniform(0.5, 1.5, each) / min(spread, 127) / math.sqrt(depth), b.dtype)
    return Codes(values, scale, _zero_point(b, dtype, each, b.chance(0.8)), axis)


def weights(b: Builder, shape: Sequence[int], axis: int) -> Tensor:
    if b.is_quantized:
        return dequantize(b, weight_codes(b, shape, b.between(0, len(shape) - 1) if b.chance(0.05) else axis))
    return b.parameter(shape, size=math.sqrt(shape[axis] / math.prod(shape)))


def bias(b: Builder, count: int) -> Tensor:
    if b.is_quantized and b.chance(0.5):
        return b.DequantizeLinear(b.parameter([count], np.int32), 0.001)
    return b.parameter([count])
