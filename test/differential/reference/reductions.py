"""Reductions. Each rounds to its operand's type once, at its end."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .. import arithmetic as ar
from .. import sums
from ..bounds import Bounds, Invalid, choose
from .registry import OPS, op

Reducer = Callable[[Bounds, Sequence[int]], Bounds]


def smallest(x: Bounds, axes: Sequence[int]) -> Bounds:
    return ar.negate(sums.largest(ar.negate(x), axes))


def norm(x: Bounds, axes: Sequence[int], p: int) -> Bounds:
    """The powers are taken in f64."""
    sizes = ar.apply(np.abs, x, [0])
    low, high = (np.asarray((end**p).sum(tuple(axes), keepdims=True) ** (1 / p)) for end in (sizes.low, sizes.high))
    return ar.apply(np.positive, Bounds(low, high, sums.largest(x, axes).nan, x.dtype), relative=2e-7)


def _log_sum_exp(x: Bounds, axes: Sequence[int]) -> Bounds:
    """It rises with every term. Where the largest is infinite, subtracting that first gives NaN."""
    low, high = (np.logaddexp.reduce(end, tuple(axes), keepdims=True, initial=-np.inf) for end in (x.low, x.high))
    ends = Bounds(np.asarray(low), np.asarray(high), sums.largest(x, axes).nan, x.dtype)
    return ar.apply(np.positive, ends, (), 1e-6, 2e-5)


def _reduce(reducer: Reducer, x: Bounds, axes: Bounds | None = None, keepdims: int = 1) -> Bounds:
    over = axes.integers() if axes else list(range(x.rank))
    result = reducer(x.widen(), over).perhaps_rounded(x.dtype)
    return result if keepdims else result.move(lambda part: part.squeeze(tuple(over)))


REDUCERS: dict[str, Reducer] = {
    "ReduceSum": sums.total,
    "ReduceMean": sums.mean,
    "ReduceMax": sums.largest,
    "ReduceMin": smallest,
    "ReduceL1": lambda x, axes: sums.total(ar.apply(np.abs, x, [0]), axes),
    "ReduceL2": partial(norm, p=2),
    "ReduceSumSquare": lambda x, axes: sums.total(ar.square(x), axes),
    "ReduceLogSumExp": _log_sum_exp,
}
OPS.update({name: partial(_reduce, reducer) for name, reducer in REDUCERS.items()})


def _global_pool(reducer: Reducer, x: Bounds) -> Bounds:
    if 0 in x.shape[2:]:
        raise Invalid("the window is empty")
    return reducer(x.widen(), range(2, x.rank)).perhaps_rounded(x.dtype)


OPS.update(GlobalAveragePool=partial(_global_pool, sums.mean), GlobalMaxPool=partial(_global_pool, sums.largest))


@op("CumSum")
def running_sum(x: Bounds, axis: Bounds) -> Bounds:
    return sums.total(x, axis.integers(), is_running=True).perhaps_rounded(x.dtype)


@op("ArgMax")
def arg_max(x: Bounds, axis: int, keepdims: int = 1) -> Bounds:
    """Any place from the first to the last that could hold the largest. NaN ranks above all numbers."""
    low, high = (np.nan_to_num(end, nan=np.inf) for end in (x.low, x.high))
    x = Bounds(low, np.where(x.nan, np.inf, high), np.zeros(x.shape, bool), x.dtype)
    could = x.high >= x.low.max(axis, keepdims=True)
    first = could.argmax(axis, keepdims=True).astype(np.float64)
    last = x.shape[axis] - 1.0 - np.flip(could, axis).argmax(axis, keepdims=True)
    places = Bounds(first, last, np.zeros(first.shape, bool), np.dtype(np.int64))
    places = choose((x.is_exact | ~could).all(axis, keepdims=True), Bounds.exactly(first), places)
    return places if keepdims else places.move(lambda part: part.squeeze(axis))


@op("ArgMin")
def arg_min(x: Bounds, axis: int, keepdims: int = 1) -> Bounds:
    return arg_max(ar.negate(x), axis, keepdims)
