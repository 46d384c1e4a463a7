"""Norms and softmax. Each works in f32, and rounds to its operand's type once."""

import math
from collections.abc import Sequence

import numpy as np

from .. import arithmetic as ar
from .. import sums
from ..bounds import Bounds, Invalid, hull, roundoff
from .reductions import norm
from .registry import OPS, op

OPS.update(
    Softmax=lambda x, axis=-1: sums.softmax(x, axis).perhaps_rounded(x.dtype),
    LogSoftmax=lambda x, axis=-1: sums.log_softmax(x, axis).perhaps_rounded(x.dtype),
)


def _divide_by_rms(x: Bounds, axes: Sequence[int], epsilon: float) -> Bounds:
    return ar.divide(x, ar.square_root(ar.add(sums.mean(ar.square(x), axes), ar.number(epsilon))))


def _standardize(x: Bounds, axes: Sequence[int], epsilon: float) -> Bounds:
    return _divide_by_rms(ar.subtract(x.widen(), sums.mean(x, axes)), axes, epsilon)


def _affine(y: Bounds, scale: Bounds, bias: Bounds | None, dtype: np.dtype) -> Bounds:
    """ONNX defines the norms as going back to the operand's type before the scale and the bias."""
    if np.broadcast_shapes(y.shape, scale.shape, bias.shape if bias else ()) != y.shape:
        raise Invalid("a parameter is larger than the operand")
    y = ar.multiply(y.perhaps_rounded(dtype), scale)
    return ar.add(y, bias) if bias else y


def _require_channels(x: Bounds, *parameters: Bounds) -> None:
    if any(parameter.shape != x.shape[1:2] for parameter in parameters):
        raise Invalid("a parameter does not have one element for each channel")


@op("LayerNormalization")
def layer_norm(x: Bounds, scale: Bounds, bias: Bounds | None = None, axis: int = -1, epsilon: float = 1e-5) -> Bounds:
    return _affine(_standardize(x, range(axis % x.rank, x.rank), epsilon), scale, bias, x.dtype)


@op("RMSNormalization")
def rms_norm(x: Bounds, scale: Bounds, axis: int = -1, epsilon: float = 1e-5) -> Bounds:
    return _affine(_divide_by_rms(x.widen(), range(axis % x.rank, x.rank), epsilon), scale, None, x.dtype)


@op("GroupNormalization")
def group_norm(x: Bounds, scale: Bounds, bias: Bounds, num_groups: int, epsilon: float = 1e-5) -> Bounds:
    _require_channels(x, scale, bias)
    if x.shape[1] % num_groups:
        raise Invalid("the channels are not whole groups")
    groups = x.reshape([x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups])
    y = _standardize(groups, [2], epsilon).reshape(x.shape)
    return _affine(y, scale.along(1, x.rank), bias.along(1, x.rank), x.dtype)


@op("InstanceNormalization")
def instance_norm(x: Bounds, scale: Bounds, bias: Bounds, epsilon: float = 1e-5) -> Bounds:
    return group_norm(x, scale, bias, x.shape[1], epsilon)


@op("BatchNormalization")
def batch_norm(x: Bounds, scale: Bounds, bias: Bounds, mean: Bounds, variance: Bounds, epsilon: float = 1e-5) -> Bounds:
    _require_channels(x, scale, bias, mean, variance)
    scale, bias, mean, variance = (part.widen().along(1, x.rank) for part in (scale, bias, mean, variance))
    deviation = ar.square_root(ar.add(variance, ar.number(epsilon)))
    centered = ar.subtract(x.widen(), mean)
    as_written = ar.multiply(ar.divide(centered, deviation), scale)
    factor = ar.divide(scale, deviation)
    y = ar.add(hull(as_written, ar.multiply(centered, factor)), bias)
    # Folded into the product before it, the norm leaves a bias that is rounded to the model's type.
    error = roundoff(x.dtype) * ar.subtract(bias, ar.multiply(mean, factor)).magnitude
    error = np.where(x.is_exact | ~np.isfinite(error), 0, error)
    return Bounds(y.low - error, y.high + error, y.nan, y.dtype).perhaps_rounded(x.dtype)


@op("LpNormalization")
def lp_norm(x: Bounds, axis: int, p: int) -> Bounds:
    size = norm(x.widen(), [axis], p)
    is_zero = ar.compare(np.less_equal, size, ar.number(0))
    return ar.select(is_zero, ar.number(0), ar.divide(x.widen(), size)).perhaps_rounded(x.dtype)
