"""Sums, matrix products and softmax on bounds. They accumulate in f32, in any order."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .arithmetic import TINY, around, divide, number
from .bounds import F32, NAN, Array, Bounds, choose, roundoff

_LARGEST = float(np.finfo(F32).max)


def drift(terms: int) -> float:
    """The error of a sum as a share of its terms' magnitudes. A short sum may meet the worst case. Terms of like size
    can reach half of it, within the 1,024 that are added in one run, and roundings that all fall one way average a
    quarter."""
    return max(8 + terms / 4, min(terms, 1024) / 2, min(terms, 64)) * roundoff(F32)


def total(x: Bounds, axes: Sequence[int], is_running: bool = False) -> Bounds:
    """The sum in f32, whose axes stay with the extent 1, or the running sums along one axis."""
    error = drift(math.prod(x.shape[axis] for axis in axes))

    def add(terms: Array) -> Array:
        return np.asarray(terms.cumsum(axes[0]) if is_running else terms.sum(tuple(axes), keepdims=True))

    def some(mask: Array) -> Array:
        return add(mask) > 0

    def highest(ends: Array) -> tuple[Array, Array]:
        terms = np.where(np.isfinite(ends), ends + error * abs(ends), ends)
        may_overflow = add(np.maximum(terms, 0)) > _LARGEST
        return np.where(some(ends == -np.inf), -np.inf, np.where(may_overflow, np.inf, add(terms))), may_overflow

    (high, may_rise), (negated_low, may_fall) = highest(x.high), highest(-x.low)
    result = Bounds(-negated_low, high, some(x.nan) | (may_rise & may_fall), F32)
    return choose(some(np.isnan(x.low)) | (some(x.low == np.inf) & some(x.high == -np.inf)), NAN, result)


def mean(x: Bounds, axes: Sequence[int]) -> Bounds:
    count = math.prod(x.shape[axis] for axis in axes)
    return divide(total(x, axes), number(count)).unknown_where(count == 0)


def largest(x: Bounds, axes: Sequence[int], initial: float = -np.inf) -> Bounds:
    low, high = (np.asarray(end.max(tuple(axes), keepdims=True, initial=initial)) for end in (x.low, x.high))
    return Bounds(low, high, np.asarray(x.nan.any(tuple(axes), keepdims=True)), x.dtype)


def meet(left: Array, right: Array) -> Array:
    """Which sums of a matrix product have a term whose two factors are both marked."""
    return left.astype(np.float32) @ right.astype(np.float32) > 0


def _middle_and_radius(x: Bounds) -> tuple[Array, Array]:
    is_finite = x.is_finite
    return np.where(is_finite, (x.low + x.high) / 2, 0), np.where(is_finite, (x.high - x.low) / 2, 0)


def product(a: Bounds, b: Bounds, headroom: float = 1) -> Bounds:
    """NumPy's matmul. Integers give an exact i32, and floats an f32, whose sums may be `headroom` times as large."""
    (a_middle, a_radius), (b_middle, b_radius) = _middle_and_radius(a), _middle_and_radius(b)
    middle = np.asarray(a_middle @ b_middle)
    magnitude = (abs(a_middle) + a_radius) @ (abs(b_middle) + b_radius)
    radius = abs(a_middle) @ b_radius + a_radius @ (abs(b_middle) + b_radius)
    if a.dtype.kind != "f":
        return around(middle, radius, np.dtype(np.int32)).unknown_where(magnitude >= 2**31)
    error = drift(a.shape[-1]) * magnitude + TINY * (magnitude > 0)
    result = around(middle, radius + error, F32)
    may_overflow = magnitude + error > _LARGEST / headroom
    if a.is_finite.all() and b.is_finite.all():
        return result.unknown_where(may_overflow)
    return _with_non_finite_terms(a, b, result, may_overflow)


def _with_non_finite_terms(a: Bounds, b: Bounds, result: Bounds, is_unknown: Array) -> Bounds:
    def infinite(x: Bounds) -> Array:
        return x.is_exact & np.isinf(x.low)

    def either(left: Array, right: Array) -> Array:
        return meet(left, np.ones(b.shape)) | meet(np.ones(a.shape), right)

    def infinite_with(left: Array, right: Array) -> Array:
        return meet(left & infinite(a), right) | meet(left, right & infinite(b))

    def infinite_times(left: Array, right: Array) -> Array:
        return meet(infinite(a), right) | meet(left, infinite(b))

    rises = infinite_with(a.low > 0, b.low > 0) | infinite_with(a.high < 0, b.high < 0)
    falls = infinite_with(a.low > 0, b.high < 0) | infinite_with(a.high < 0, b.low > 0)
    result = choose(rises, number(np.inf), choose(falls, number(-np.inf), result))
    is_unknown = is_unknown | either(~a.is_finite & ~infinite(a), ~b.is_finite & ~infinite(b))
    is_unknown |= infinite_times((a.low <= 0) & (a.high >= 0), (b.low <= 0) & (b.high >= 0))
    is_nan = either(np.isnan(a.low), np.isnan(b.low)) | infinite_times(a.magnitude == 0, b.magnitude == 0)
    return choose(is_nan | (rises & falls), NAN, result.unknown_where(is_unknown))


def _log_sum_of_others(x: Array) -> Array:
    edge = np.full_like(x[..., :1], -np.inf)
    before = np.logaddexp.accumulate(np.concatenate([edge, x[..., :-1]], -1), -1)
    after = np.logaddexp.accumulate(np.concatenate([edge, x[..., :0:-1]], -1), -1)[..., ::-1]
    return np.logaddexp(before, after)


def log_softmax(x: Bounds, axis: int) -> Bounds:
    """In f32. An element is least when it is at its low end and all others are at their high ends."""
    if not x.low.size:
        return x.widen()
    x = x.move(lambda part: part.swapaxes(axis, -1))

    def end(own: Array, others: Array, fallback: float) -> Array:
        shift = np.where(np.isfinite(others), others, -1e300).max(-1, keepdims=True)
        value = -np.logaddexp(0, _log_sum_of_others(others - shift) - (own - shift))
        return np.where(np.isnan(value), fallback, value)

    low, high = end(x.low, x.high, -np.inf), np.where(x.high == -np.inf, -np.inf, end(x.high, x.low, 0))
    relative, absolute = 4 * roundoff(F32), 2e-6 + drift(x.shape[-1])

    def has_nan(nan: Array, top: Array, bottom: Array) -> Array:
        rows = (nan | (top == np.inf)).any(-1, keepdims=True) | (bottom == -np.inf).all(-1, keepdims=True)
        return np.broadcast_to(rows, x.shape)

    may_be_nan = has_nan(x.nan, x.high, x.low)
    result = Bounds(low * (1 + relative) - absolute, high * (1 - relative) + absolute, may_be_nan, F32)
    return choose(has_nan(np.isnan(x.low), x.low, x.high), NAN, result).move(lambda part: part.swapaxes(axis, -1))


def softmax(x: Bounds, axis: int) -> Bounds:
    logarithm = log_softmax(x, axis)
    high = np.exp(logarithm.high) + TINY * (logarithm.high > -np.inf)
    return replace(logarithm, low=np.maximum(np.exp(logarithm.low) - TINY, 0), high=high)
