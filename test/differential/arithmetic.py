"""Elementwise arithmetic on bounds.

Each function here is monotonic between a few known points, so its range over an interval is the hull of its values at
the ends and at those points. Evaluating it there in f64 also finds every way to an infinity or to NaN.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .bounds import BOOL, F32, Array, Bounds, choose, hull, nearest, roundoff

# Exponentials are 0 where they would be subnormal, and a moved factor changes where a sum of products underflows.
TINY = 2 * float(np.finfo(F32).smallest_normal)


def around(value: Array, error: ArrayLike, dtype: np.dtype) -> Bounds:
    error = np.where(np.isfinite(value), error, 0)
    return Bounds(value - error, value + error, np.isnan(value), dtype)


def _points(x: Bounds, turns: Sequence[float] = ()) -> list[Array]:
    if x.low is x.high:
        return [x.low]
    inside = [turn for turn in turns if ((x.low < turn) & (turn < x.high)).any()]
    return [x.low, x.high, *(np.clip(turn, x.low, x.high) for turn in inside)]


def _enclose(candidates: Iterable[Bounds], *operands: Bounds) -> Bounds:
    result = hull(*candidates)
    for operand in operands:
        result = replace(result, nan=result.nan | operand.nan)
    return result.perhaps_rounded(result.dtype) if result.dtype.kind == "f" else result


def apply(
    function: Callable[[Array], Array],
    x: Bounds,
    turns: Sequence[float] = (),
    relative: Array | float = 0,
    absolute: Array | float = 0,
) -> Bounds:
    """A function of one operand, computed to that error and then rounded."""
    values = map(function, _points(x, turns))
    return _enclose((around(value, abs(value) * relative + absolute, x.dtype) for value in values), x)


def negate(x: Bounds) -> Bounds:
    return Bounds(-x.high, -x.low, x.nan, x.dtype)


def add(a: Bounds, b: Bounds) -> Bounds:
    """An epilogue adds in any order, so the error follows the terms and not their sum."""
    is_plain = a.is_exact & b.is_exact & (a.dtype == F32)

    def corner(x: Array, y: Array) -> Bounds:
        total = x + y
        # A term that vanishes even in f64, as a score does beside the lowest float, vanishes in any order.
        is_certain = is_plain | (total == x) | (total == y)
        error = np.where(is_certain, 0, 2 * roundoff(a.dtype) * (abs(x) + abs(y)))
        return around(np.where(is_plain & np.isfinite(nearest(total, F32)), nearest(total, F32), total), error, a.dtype)

    return _enclose((corner(x, y) for x in _points(a) for y in _points(b)), a, b)


def subtract(a: Bounds, b: Bounds) -> Bounds:
    return add(a, negate(b))


def _scaled(values: Iterable[Array], a: Bounds, b: Bounds) -> Bounds:
    """Factors may be multiplied first and a divisor may be inverted, which each cost a rounding."""
    return _enclose((around(value, 3 * roundoff(a.dtype) * abs(value), a.dtype) for value in values), a, b)


def multiply(a: Bounds, b: Bounds) -> Bounds:
    return _scaled((x * y for x in _points(a, [0]) for y in _points(b, [0])), a, b)


def divide(a: Bounds, b: Bounds) -> Bounds:
    divisors = _points(b, [0])
    if any((y == 0).any() for y in divisors):
        # The sign of a zero is not kept.
        divisors += [np.where(y == 0, -y, y) for y in divisors]
    return _scaled((x / y for x in _points(a, [0]) for y in divisors), a, b)


def number(value: float) -> Bounds:
    return Bounds.exactly(value, F32)


def square(x: Bounds) -> Bounds:
    return apply(np.square, x, [0], 3 * roundoff(x.dtype))


def square_root(x: Bounds) -> Bounds:
    return apply(np.sqrt, x, [0], 2 * roundoff(x.dtype))


def maximum(a: Bounds, b: Bounds) -> Bounds:
    return Bounds(np.maximum(a.low, b.low), np.maximum(a.high, b.high), a.nan | b.nan, a.dtype)


def minimum(a: Bounds, b: Bounds) -> Bounds:
    return negate(maximum(negate(a), negate(b)))


def truth(surely: ArrayLike, perhaps: ArrayLike) -> Bounds:
    low, high = np.asarray(surely, np.float64), np.asarray(perhaps, np.float64)
    return Bounds(low, high, np.zeros(low.shape, bool), BOOL)


def compare(holds: Callable[[Array, Array], Array], a: Bounds, b: Bounds) -> Bounds:
    """`holds` is < or <=."""
    return truth(holds(a.high, b.low) & ~a.nan & ~b.nan, holds(a.low, b.high))


def select(condition: Bounds, a: Bounds, b: Bounds) -> Bounds:
    return choose(condition.low == 1, a, choose(condition.high == 0, b, hull(a, b)))
