"""Ops that move elements and leave their values alone."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from onnx import numpy_helper

from ..bounds import Bounds, Invalid, choose, concatenate
from .registry import OPS, op

OPS.update(
    Identity=lambda x: x,
    Shape=lambda x, start=0, end=None: Bounds.exactly(np.array(x.shape[start:end], np.int64)),
    Concat=lambda *parts, axis: concatenate(parts, axis),
    Transpose=lambda x, perm: x.transpose(perm),
    Squeeze=lambda x, axes: x.move(lambda part: part.squeeze(tuple(axes.integers()))),
    Unsqueeze=lambda x, axes: x.move(lambda part: np.expand_dims(part, axes.integers())),
    Tile=lambda x, repeats: x.move(lambda part: np.tile(part, repeats.integers())),
    Flatten=lambda x, axis: x.reshape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:])]),
    Range=lambda *ends: Bounds.exactly(np.arange(*(end.integers()[0] for end in ends))),
    ConstantOfShape=lambda shape, value: Bounds.exactly(np.full(shape.integers(), numpy_helper.to_array(value)[0])),
)


@op("Reshape")
def reshape(x: Bounds, shape: Bounds, allowzero: int = 0) -> Bounds:
    if not allowzero and 0 in shape.integers()[x.rank :]:
        raise Invalid("a 0 has no extent to copy")
    return x.reshape([extent if extent or allowzero else x.shape[i] for i, extent in enumerate(shape.integers())])


@op("Expand")
def expand(x: Bounds, shape: Bounds) -> Bounds:
    return x.move(lambda part: np.broadcast_to(part, np.broadcast_shapes(x.shape, shape.integers())))


@op("Slice")
def slice_of(x: Bounds, starts: Bounds, ends: Bounds, axes: Bounds, steps: Bounds) -> Bounds:
    cuts = [slice(None)] * x.rank
    for start, end, axis, step in zip(*(part.integers() for part in (starts, ends, axes, steps)), strict=True):
        # Going backward, ONNX clamps a start that lies before the tensor to its first element.
        cuts[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x.move(lambda part: part[tuple(cuts)])


def _take(x: Bounds, indices: Sequence[int], axis: int) -> Bounds:
    if any(not -x.shape[axis] <= index < x.shape[axis] for index in indices):
        raise Invalid("an index is out of bounds")
    return x.move(lambda part: part.take(np.array(indices, np.int64), axis))


@op("Split")
def split(x: Bounds, sizes: Bounds, axis: int) -> list[Bounds]:
    ends = np.cumsum([0, *sizes.integers()])
    if ends[-1] != x.shape[axis]:
        raise Invalid("the parts do not add up")
    return [_take(x, range(start, end), axis) for start, end in zip(ends, ends[1:], strict=False)]


@op("Gather")
def gather(x: Bounds, indices: Bounds, axis: int = 0) -> Bounds:
    axis %= x.rank
    return _take(x, indices.integers(), axis).reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


@op("GatherElements")
def gather_elements(x: Bounds, indices: Bounds, axis: int) -> Bounds:
    if np.delete(x.shape, axis).tolist() != np.delete(indices.shape, axis).tolist():
        raise Invalid("the other extents differ")
    places = np.array(indices.integers(), np.int64).reshape(indices.shape)
    return x.move(lambda part: np.take_along_axis(part, places, axis))


@op("Pad")
def pad(x: Bounds, pads: Bounds, value: Bounds | None = None, mode: str = "constant") -> Bounds:
    amounts = pads.integers()
    widths = list(zip(amounts[: x.rank], amounts[x.rank :], strict=True))
    if mode == "constant":
        is_inside = np.pad(np.ones(x.shape, bool), widths)
        return choose(~is_inside, value or Bounds.exactly(0), x.move(lambda part: np.pad(part, widths)))
    if any(max(width) >= extent for width, extent in zip(widths, x.shape, strict=True)):
        raise Invalid("the padding is wider than what it repeats")
    return x.move(lambda part: np.pad(part, widths, mode))  # type: ignore[call-overload]


@op("Trilu")
def trilu(x: Bounds, k: Bounds, upper: int = 1) -> Bounds:
    is_kept = (np.triu if upper else np.tril)(np.ones(x.shape[-2:], bool), k.integers()[0])
    return choose(~is_kept, Bounds.exactly(0), x)


@op("DepthToSpace")
def depth_to_space(x: Bounds, blocksize: int, mode: str) -> Bounds:
    n, c, h, w = x.shape
    depth = c // blocksize**2
    if depth * blocksize**2 != c:
        raise Invalid("the channels are not whole blocks")
    if mode == "DCR":
        blocks = x.reshape([n, blocksize, blocksize, depth, h, w]).transpose([0, 3, 4, 1, 5, 2])
    else:
        blocks = x.reshape([n, depth, blocksize, blocksize, h, w]).transpose([0, 1, 4, 2, 5, 3])
    return blocks.reshape([n, depth, h * blocksize, w * blocksize])


@op("Resize")
def resize(
    x: Bounds, roi: None, scales: None, sizes: Bounds, coordinate_transformation_mode: str, nearest_mode: str
) -> Bounds:
    """To the nearest element, whose place is worked out in fractions."""
    half = Fraction(1, 2)

    def source(index: int, old: int, new: int) -> int:
        place = {
            "asymmetric": Fraction(index * old, new),
            "half_pixel": (index + half) * old / new - half,
            "align_corners": Fraction(index * (old - 1), max(new - 1, 1)),
        }[coordinate_transformation_mode]
        rounded = {
            "floor": math.floor(place),
            "ceil": math.ceil(place),
            "round_prefer_floor": math.ceil(place - half),
            "round_prefer_ceil": math.floor(place + half),
        }[nearest_mode]
        return min(max(rounded, 0), old - 1)

    for axis, (old, new) in enumerate(zip(x.shape, sizes.integers(), strict=True)):
        x = _take(x, [source(index, old, new) for index in range(new)], axis)
    return x
