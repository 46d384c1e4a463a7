"""Ops that move data, on tensors of any type."""

import numpy as np
from onnx import helper, numpy_helper

from ..builder import Builder, Tensor
from .common import anything

_END = np.iinfo(np.int64).max


def transpose(b: Builder, x: Tensor) -> Tensor:
    return b.Transpose(x, perm=b.rng.permutation(x.rank).tolist())


def _reshape(b: Builder, x: Tensor) -> Tensor:
    axis = b.between(0, x.rank - 1)
    before, after = b.Shape(x, end=axis), b.Shape(x, start=axis + 1)
    return b.one_of(
        lambda: b.Flatten(x, axis=b.between(0, x.rank)),
        lambda: b.Reshape(x, [0] * axis + [-1]),
        lambda: b.Reshape(x, [-1, x.fixed(-1)]),
        lambda: b.Reshape(x, b.Concat(before, b.one_of([2, -1], [-1, 4], [1, -1]), after, axis=0)),
        lambda: b.Reshape(x, b.Concat(after, b.Shape(x, start=axis, end=axis + 1), before, axis=0), allowzero=1),
        lambda: b.Unsqueeze(x, [b.between(0, x.rank)]),
        lambda: b.Squeeze(x, [axis]),
    )()


def _slice(b: Builder, x: Tensor) -> Tensor:
    step = b.one_of(1, 1, 1, 2, 3, -1, -2)
    start, end = b.one_of(0, 0, 1, 2, -3), b.one_of(_END, _END, -1, 3, 9)
    start, end = (start, end) if step > 0 else (b.one_of(-1, -2, 5), b.one_of(-_END, 0))
    return b.Slice(x, [start], [end], [b.axis(x)], [step])


def _concat(b: Builder, x: Tensor) -> Tensor:
    axis, shape = b.axis(x), x.shape
    shape[axis] = b.extent(1, 2, 3, 8)
    parts = [x, b.one_of(lambda: b.like(x), lambda: b.parameter(shape, x.dtype))(), *[x] * b.chance(0.2)]
    return b.Concat(*parts[:: b.one_of(1, -1)], axis=axis)


def _split(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    first = b.between(1, x.fixed(axis) - 1)
    parts = b.node("Split", x, [first, x.fixed(axis) - first], axis=axis)
    return b.Concat(*parts[::-1], axis=axis) if b.chance(0.5) else b.one_of(*parts)


def _pad(b: Builder, x: Tensor) -> Tensor:
    pads = [b.one_of(0, 0, 1, 2) if axis >= x.rank - 2 else 0 for axis in [*range(x.rank)] * 2]
    value = b.parameter([], x.dtype) if b.chance(0.3) else None
    return b.Pad(x, pads, value, mode=b.one_of("constant", "constant", "constant", "reflect", "edge", "wrap"))


def _gather(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    reach = min(bounds.shape[axis] for bounds in x.bounds)
    if b.chance(0.5):
        return b.Gather(x, b.rng.integers(-reach, reach, b.one_of((), (1,), (3,), (2, 2))), axis=axis)
    op, shape = b.one_of("Gather", "GatherElements"), x.shape
    shape[axis] = b.extent(1, 2, 5)
    shape = [shape[axis]] if op == "Gather" else shape
    indices = b.input(shape, np.int64, lambda extents: b.rng.integers(-reach, reach, extents), hostility=0)
    return b.node(op, x, indices, axis=axis)[0]


def _repeat(b: Builder, x: Tensor) -> Tensor:
    if b.chance(0.5):
        return b.Tile(x, [b.one_of(1, 1, 2, 3) for _ in range(x.rank)])
    axis = b.between(0, x.rank)
    return b.Expand(b.Unsqueeze(x, [axis]), [b.between(1, 3)] + [1] * (x.rank - axis))


def _triangle(b: Builder, x: Tensor) -> Tensor:
    return b.Trilu(x if x.rank > 1 else b.Unsqueeze(x, [0]), b.between(-2, 2), upper=b.between(0, 1))


def move(b: Builder, x: Tensor) -> Tensor:
    kinds = [transpose] * 4 + [_reshape] * 3 + [_slice, _concat] * 2 + [_split, _pad, _gather, _repeat, _triangle]
    return b.one_of(*kinds)(b, x) if x.rank else b.Unsqueeze(x, [0])


def by_extents(b: Builder) -> Tensor:
    """Ops whose bounds are arithmetic on extents, which the compiler does on polynomials."""
    x = anything(b, 1)
    axis = b.between(0, x.rank - 1)
    n = extent = b.Shape(x, start=axis, end=axis + 1)
    for _ in range(b.between(1, 3)):
        other = b.Gather(b.Shape(x), [b.axis(x)]) if b.chance(0.25) else b.constant([b.one_of(1, 2, 3, -2)])
        n = b.node(b.one_of("Add", "Sub", "Sub", "Mul", "Div", "Min", "Max"), n, other)[0]
    if b.chance(0.5):
        return b.Slice(x, *b.one_of(([0], n), (n, [_END]), (n, extent), ([1], n)), [axis], [b.one_of(1, 1, 2)])
    if b.chance(0.5):
        shape = b.Concat(b.Shape(x, end=axis), b.Min(b.Max(n, [0]), [9]), b.Shape(x, start=axis + 1), axis=0)
        return b.Concat(x, b.ConstantOfShape(shape, value=numpy_helper.from_array(np.full(1, 2, x.dtype))), axis=axis)
    places = b.Range(b.Squeeze(n, [0]), b.Squeeze(b.Add(n, extent), [0]), 1)
    places = b.Cast(places, to=helper.np_dtype_to_tensor_dtype(x.dtype))
    return b.Add(x, b.Unsqueeze(places, list(range(1, x.rank - axis))) if axis < x.rank - 1 else places)


def any_move(b: Builder) -> Tensor:
    start = x = anything(b, 1)
    for _ in range(b.between(1, 3)):
        x = move(b, x)
    # Two layouts of one tensor that meet again make the passes choose between them.
    return b.commuted(b.one_of("Add", "Mul"), x, start) if x.shape == start.shape else x
