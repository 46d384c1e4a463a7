"""The set of values that the numerics contract allows for each element of a tensor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
F16, F32, BOOL = np.dtype(np.float16), np.dtype(np.float32), np.dtype(bool)
# The table of docs/numerics.md, as shares of a result's largest finite value.
CONTRACT = {F32: 1e-4, F16: 4e-3}


class Invalid(ValueError):
    """ONNX does not define the op on these operands."""


def limits(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind == "f":
        return -np.inf, np.inf
    return (0, 1) if dtype == BOOL else (float(np.iinfo(dtype).min), float(np.iinfo(dtype).max))


def roundoff(dtype: np.dtype) -> float:
    """The largest relative error of one rounding."""
    return float(np.finfo(dtype).eps) / 2


def nearest(values: ArrayLike, dtype: np.dtype) -> Array:
    return np.asarray(values).astype(dtype).astype(np.float64)


@dataclass(frozen=True)
class Bounds:
    """An element may be any number from `low` to `high`, infinities included, and may be NaN where `nan` is set.

    Where it must be NaN, both ends are NaN. The ends are f64 whatever the tensor's type.
    """

    low: Array
    high: Array
    nan: Array
    dtype: np.dtype

    @staticmethod
    def exactly(values: ArrayLike, dtype: DTypeLike | None = None) -> "Bounds":
        wide = np.asarray(values, np.float64)
        return Bounds(wide, wide, np.isnan(wide), np.asarray(values).dtype if dtype is None else np.dtype(dtype))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def rank(self) -> int:
        return self.low.ndim

    @property
    def is_exact(self) -> Array:
        return (self.low == self.high) & ~self.nan

    @property
    def is_finite(self) -> Array:
        return np.isfinite(self.low) & np.isfinite(self.high) & ~self.nan

    @property
    def magnitude(self) -> Array:
        return np.maximum(abs(self.low), abs(self.high))

    def integers(self) -> list[int]:
        """The elements of an operand that holds axes, extents or indices."""
        if not self.is_exact.all():
            raise Invalid("an index is uncertain")
        return [int(value) for value in self.low.flat]

    def sample(self) -> Array:
        """A tensor within the bounds."""
        middle = np.where(self.low == -self.high, 0, self.low / 2 + self.high / 2)
        return middle.astype(self.dtype)

    def move(self, function: Callable[[Array], ArrayLike]) -> "Bounds":
        """Applies a function that only rearranges elements."""
        low, high, nan = (np.asarray(function(part)) for part in (self.low, self.high, self.nan))
        return Bounds(low, high, nan, self.dtype)

    def reshape(self, shape: Sequence[int]) -> "Bounds":
        return self.move(lambda part: part.reshape(shape))

    def transpose(self, order: Sequence[int]) -> "Bounds":
        return self.move(lambda part: part.transpose(order))

    def along(self, axis: int, rank: int) -> "Bounds":
        """Lays a vector along one axis of a tensor of that rank. Other ranks broadcast as they are."""
        return self.reshape([-1] + [1] * (rank - 1 - axis % rank)) if self.rank == 1 and rank else self

    def widen(self) -> "Bounds":
        """The same values as f32, in which one op on f16 does its work."""
        return replace(self, dtype=F32)

    def rounded(self, dtype: np.dtype) -> "Bounds":
        return Bounds(nearest(self.low, dtype), nearest(self.high, dtype), self.nan, dtype)

    def perhaps_rounded(self, dtype: np.dtype) -> "Bounds":
        """A result that a fused op may keep in a wider type, where it neither rounds nor overflows."""
        return hull(self.rounded(dtype), self)

    def unknown_where(self, mask: ArrayLike) -> "Bounds":
        low, high = limits(self.dtype)
        return choose(mask, Bounds(np.array(low), np.array(high), np.array(self.dtype.kind == "f"), self.dtype), self)

    def admits(self, values: Array) -> Array:
        stored = self.rounded(self.dtype) if self.dtype.kind == "f" else self
        wide = values.astype(np.float64)
        return np.where(np.isnan(wide), self.nan, (stored.low <= wide) & (wide <= stored.high))

    @property
    def tolerance(self) -> float:
        """The error that the contract's table allows a float result."""
        return CONTRACT[self.dtype] * float(self.magnitude[self.is_finite].max(initial=0))

    def is_tight(self) -> Array:
        """Where the bounds are no wider than the contract's table, however many ops lie behind them."""
        if self.dtype.kind != "f":
            return self.high - self.low <= (self.dtype != BOOL)
        stored = self.rounded(self.dtype)
        is_narrow = stored.is_finite & (stored.high - stored.low <= 2 * stored.tolerance)
        return np.isnan(self.low) | stored.is_exact | is_narrow


NAN = Bounds.exactly(np.nan)


def hull(*parts: Bounds) -> Bounds:
    """Allows whatever any of the parts allows."""
    low, high = reduce(np.fmin, (p.low for p in parts)), reduce(np.fmax, (p.high for p in parts))
    nan = reduce(np.logical_or, (p.nan for p in parts))
    return Bounds(np.asarray(low), np.asarray(high), np.broadcast_to(nan, np.shape(low)), parts[0].dtype)


def choose(mask: ArrayLike, a: Bounds, b: Bounds) -> Bounds:
    """`a` where the mask is set and `b` elsewhere, in the type of `b`."""
    return Bounds(np.where(mask, a.low, b.low), np.where(mask, a.high, b.high), np.where(mask, a.nan, b.nan), b.dtype)


def concatenate(parts: Sequence[Bounds], axis: int) -> Bounds:
    low, high, nan = (np.concatenate(same, axis) for same in zip(*((p.low, p.high, p.nan) for p in parts), strict=True))
    return Bounds(low, high, nan, parts[0].dtype)
