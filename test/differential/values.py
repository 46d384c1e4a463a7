"""Random tensors, mild and hostile."""

from collections.abc import Sequence

import numpy as np

from .bounds import F16, Array


def mild(rng: np.random.Generator, shape: Sequence[int], dtype: np.dtype) -> Array:
    if dtype.kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.7)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize == 1 else (-1000, 1000)
    return rng.integers(low, high, shape, dtype, endpoint=True)


def _extremes(dtype: np.dtype) -> list[float]:
    if dtype.kind == "b":
        return [False, False, True]
    if dtype.kind != "f":
        return [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max]
    info = np.finfo(dtype)
    huge = [100, 300, 2e4] if dtype == F16 else [100, 1e5, 1e9, 1e20, 1e30]
    sizes = [0, np.inf, np.inf, *huge, *map(float, (info.max, info.smallest_normal, info.smallest_subnormal))]
    return [np.nan] * 8 + sizes + [-size for size in sizes]


def _some(rng: np.random.Generator, shape: Sequence[int]) -> tuple[int | slice, ...]:
    """One element, or a line or a plane of them. The ends of an axis are where a kernel's remainders lie."""
    whole = rng.choice([0, 0, 0.4])
    return tuple(
        slice(None) if rng.random() < whole else int(rng.choice([0, extent - 1, *rng.integers(extent, size=2)]))
        for extent in shape
    )


@np.errstate(over="ignore")
def hostile(rng: np.random.Generator, values: Array) -> Array:
    """A copy that is spoiled in one of several ways. Most spoil a few elements and leave their neighbours checkable."""
    values, extremes = values.copy(), _extremes(values.dtype)
    kind = rng.choice(["spots", "spots", "spots", "spots", "whole", "scaled", "offset", "ties", "sparse"])
    if not values.size:
        return values
    if kind == "whole":
        values[...] = extremes[rng.integers(len(extremes))]
    elif kind == "spots" or values.dtype.kind != "f":
        for _ in range(rng.integers(1, 4)):
            values[_some(rng, values.shape)] = extremes[rng.integers(len(extremes))]
    elif kind == "scaled":
        factors = [1e-6, 1e-3, 30, 300, 1e4] if values.dtype == F16 else [1e-40, 1e-25, 1e-8, 30, 1e8, 1e17, 1e32]
        values[...] = values.astype(np.float64) * rng.choice(factors)
    elif kind == "offset":
        values += rng.choice([-1, 1]) * rng.choice([10, 100, 1000])
    elif kind == "ties":
        values[...] = np.rint(values * 2) / 2
    else:
        values[...] = np.where(rng.random(values.shape) < 0.1, values, 0)
    return values
