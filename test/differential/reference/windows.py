"""Convolutions and pools."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import arithmetic as ar
from .. import sums
from ..bounds import Array, Bounds, Invalid, choose, limits
from .reductions import norm
from .registry import op


def _every(steps: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(None, None, step) for step in steps)


@dataclass(frozen=True)
class Window:
    kernel_shape: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[int]
    ceil_mode: int = 0

    def gather(self, x: Array, padding: float = 0) -> Array:
        """From N×C×spatial to N×C×positions×taps. What `ceil_mode` adds beyond the padding is 0."""
        rank = len(self.kernel_shape)
        x = np.pad(x, [(0, 0), (0, 0), *zip(self.pads[:rank], self.pads[rank:], strict=True)], constant_values=padding)
        spans = [(taps - 1) * dilation + 1 for taps, dilation in zip(self.kernel_shape, self.dilations, strict=True)]
        overhangs = []
        for extent, span, stride, end in zip(x.shape[2:], spans, self.strides, self.pads[rank:], strict=True):
            if extent < span:
                raise Invalid("the window is larger than the input")
            overhang = -(extent - span) % stride
            overhangs.append(overhang if self.ceil_mode and extent + overhang - span < extent - end else 0)
        x = np.pad(x, [(0, 0), (0, 0), *((0, overhang) for overhang in overhangs)])
        views = sliding_window_view(x, spans, tuple(range(2, 2 + rank)))  # type: ignore[call-overload]
        views = views[_every([1, 1, *self.strides, *self.dilations])]
        return views.reshape(*views.shape[: 2 + rank], math.prod(self.kernel_shape))

    def is_inside(self, x: Bounds, padding: bool = False) -> Array:
        if 0 in x.shape[2:]:
            raise Invalid("the image is empty")
        return self.gather(np.ones((1, 1, *x.shape[2:]), bool), padding)


def _winograd_error(x: Bounds, w: Bounds, pads: Sequence[int]) -> Array:
    """Winograd's error follows the largest input of a tile. That is allowed up to a multiple of the image's usual
    size, so that an outlier may not spoil the outputs whose windows do not hold it."""
    sizes = np.where(x.is_finite, x.magnitude, 0)
    pixels = sizes.max(1, keepdims=True)
    usual = np.array([np.median(image[image > 0]) if image.any() else 0 for image in pixels]).reshape(-1, 1, 1, 1)
    tiles = Window([9, 9], [1, 1], [1, 1], [pad + 3 for pad in pads])
    nearby = np.minimum(tiles.gather(pixels).max(-1), 256 * usual)
    nearby = np.maximum(nearby, Window([3, 3], [1, 1], [1, 1], pads).gather(pixels).max(-1))
    weights = np.where(w.is_finite, w.magnitude, 0).max((2, 3))
    return 1e-5 * nearby * np.sqrt(np.square(weights).sum(1)).reshape(-1, 1, 1)


def convolve(
    x: Bounds, w: Bounds, is_real: Array | None = None, group: int = 1, headroom: float = 1, **attributes: Any
) -> Bounds:
    """The sums, in f32 or i32. `is_real` marks the pixels that are not stand-ins for absent ones."""
    window = Window(w.shape[2:], **attributes)
    if x.shape[1] != w.shape[1] * group or w.shape[0] % group:
        raise Invalid("the channels do not fit the weights")
    is_inside = window.is_inside(x, padding=True) if is_real is None else window.gather(is_real)
    batch, positions, taps = x.shape[0], is_inside.shape[2:-1], is_inside.shape[-1]

    def rows(part: Array) -> Array:
        patches = window.gather(part).reshape(batch, group, w.shape[1], math.prod(positions), taps)
        return patches.swapaxes(2, 3).reshape(batch, group, math.prod(positions), w.shape[1] * taps)

    y = sums.product(x.move(rows), w.reshape([group, w.shape[0] // group, -1]).transpose([0, 2, 1]), headroom)
    y = y.transpose([0, 1, 3, 2]).reshape([batch, w.shape[0], *positions])
    if x.dtype.kind != "f":
        return y
    if (list(w.shape[2:]), window.strides, window.dilations, group) == ([3, 3], [1, 1], [1, 1], 1) and w.shape[1] >= 16:
        # A sum that may overflow may also be the largest finite one.
        most = np.inf if (y.high - y.low == np.inf).any() else y.tolerance
        error = np.minimum(_winograd_error(x, w, window.pads), most)
        y = Bounds(y.low - error, y.high + error, y.nan, y.dtype)
    # An absent pixel may be skipped or count as 0, which differ for a weight that is not finite.
    is_bad = (~w.is_finite).any(1).reshape(-1, taps)
    return y.unknown_where(sums.meet(is_bad, ~is_inside.reshape(-1, taps).T).reshape(y.shape[1:]))


def add_bias(y: Bounds, bias: Bounds | None) -> Bounds:
    if bias and bias.shape != y.shape[1:2]:
        raise Invalid("the bias does not have one element for each channel")
    return ar.add(y, bias.along(1, y.rank)) if bias else y


@op("Conv")
def conv(x: Bounds, w: Bounds, bias: Bounds | None = None, **attributes: Any) -> Bounds:
    return add_bias(convolve(x, w, **attributes), bias).perhaps_rounded(x.dtype)


@op("ConvTranspose")
def conv_transpose(
    x: Bounds,
    w: Bounds,
    bias: Bounds | None = None,
    *,
    strides: list[int],
    dilations: list[int],
    pads: list[int],
    **extra: Any,
) -> Bounds:
    """A convolution, by the mirrored weights, of the input with zeros between its pixels."""
    rank = x.rank - 2
    if 0 in x.shape[2:]:
        raise Invalid("the image is empty")

    def spread(part: Array) -> Array:
        extents = [(extent - 1) * stride + 1 for extent, stride in zip(part.shape[2:], strides, strict=True)]
        result = np.zeros((*part.shape[:2], *extents), part.dtype)
        result[_every([1, 1, *strides])] = part
        return result

    mirrored = w.move(lambda part: np.flip(part.swapaxes(0, 1), tuple(range(2, x.rank))))
    borders = [(w.shape[2 + i % rank] - 1) * dilations[i % rank] - pad for i, pad in enumerate(pads)]
    is_real = spread(np.ones((1, 1, *x.shape[2:]), bool))
    y = convolve(x.move(spread), mirrored, is_real, strides=[1] * rank, dilations=dilations, pads=borders, **extra)
    return add_bias(y, bias).perhaps_rounded(x.dtype)


def _taps(x: Bounds, window: Window, neutral: float = 0) -> Bounds:
    is_inside = window.is_inside(x)
    if not is_inside.any(-1).all():
        raise Invalid("a window holds only padding")
    return choose(~is_inside, Bounds.exactly(neutral), x.move(window.gather))


@op("MaxPool")
def max_pool(x: Bounds, **attributes: Any) -> Bounds:
    taps = _taps(x, Window(**attributes), limits(x.dtype)[0])
    return sums.largest(taps, [-1]).reshape(taps.shape[:-1])


@op("AveragePool")
def average_pool(x: Bounds, count_include_pad: int = 0, **attributes: Any) -> Bounds:
    window = Window(**attributes)
    is_counted = window.is_inside(x, bool(count_include_pad))
    # The specification leaves open whether an overhang is padding. docs/onnx-import.md settles it.
    counts = (is_counted | bool(count_include_pad and max(window.dilations) > 1)).sum(-1, keepdims=True)
    y = ar.divide(sums.total(_taps(x, window), [-1]), Bounds.exactly(counts))
    return y.reshape(y.shape[:-1]).perhaps_rounded(x.dtype)


@op("LpPool")
def lp_pool(x: Bounds, p: int, **attributes: Any) -> Bounds:
    y = norm(_taps(x.widen(), Window(**attributes)), [-1], p)
    return y.reshape(y.shape[:-1]).perhaps_rounded(x.dtype)


@op("LRN")
def lrn(x: Bounds, size: int, alpha: float, beta: float, bias: float) -> Bounds:
    window = Window([size], [1], [1], [(size - 1) // 2, size // 2])
    rows = ar.square(x.widen()).reshape([*x.shape[:2], math.prod(x.shape[2:])]).transpose([0, 2, 1])
    means = sums.mean(rows.move(window.gather), [-1]).transpose([0, 2, 1, 3]).reshape(x.shape)
    base = ar.add(ar.multiply(means, ar.number(alpha)), ar.number(bias))
    return ar.divide(x.widen(), ar.apply(lambda v: v**beta, base, [0], 1e-6)).perhaps_rounded(x.dtype)
