"""Ops that make tensors, or move their elements by a fixed rule."""

from collections.abc import Sequence

import numpy as np

from ..arithmetic import Builder
from ..builder import Value
from ..emitter import Extent
from ..node import Kind, Node, converts
from ..reading import read_constant
from ..types import Unsupported


def _result_shape(b: Builder, n: Node, given: Value | None) -> list[Extent]:
    """The extents that the result's type states, and where it does not, those in the tensor `given`."""
    stated = [extent for extent in n.type.shape if extent is not None]
    if len(stated) == len(n.type.shape):
        return list(stated)
    if given is None:
        raise Unsupported("a result of dynamic shape")
    return [x if known is None else known for x, known in zip(b.to_extents(given), n.type.shape, strict=True)]


@converts("constant", Kind.TRANSPARENT, "value")
def _constant(b: Builder, n: Node) -> Value:
    return b.constant(read_constant(n.attribute("value"), n.type), n.type.dtype)


@converts("iota dynamic_iota", Kind.ARITHMETIC, "iota_dimension")
def _iota(b: Builder, n: Node) -> Value:
    shape, axis = _result_shape(b, n, n[0] if n.operands else None), n.integer("iota_dimension")
    return b.broadcast(b.place(b.cast(b.iota(shape[axis]), n.type.dtype), [axis], len(shape)), shape)


@converts("get_dimension_size", Kind.STORAGE, "dimension")
def _get_dimension_size(b: Builder, n: Node) -> Value:
    extent = n[0].shape[n.integer("dimension")]
    return b.from_index(extent, n.type.dtype).replace(elements=np.array(extent, object))


def _refuse_growth(n: Node) -> None:
    if n[0].is_scalar and n.type.shape:
        raise Unsupported("more than single elements, in the region of a reduction, a scatter or a sort")


@converts("reshape dynamic_reshape", Kind.TRANSPARENT)
def _reshape(b: Builder, n: Node) -> Value:
    _refuse_growth(n)
    return b.reshape(n[0], _result_shape(b, n, n[1] if n.operands[1:] else None))


@converts(
    "broadcast_in_dim dynamic_broadcast_in_dim",
    Kind.TRANSPARENT,
    "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions",
)
def _broadcast_in_dim(b: Builder, n: Node) -> Value:
    _refuse_growth(n)
    x, shape = n[0].small or n[0], _result_shape(b, n, n[1] if n.operands[1:] else None)
    return b.broadcast(b.place(x, n.integers("broadcast_dimensions"), len(shape)) if x.rank else x, shape)


@converts("broadcast", Kind.STORAGE, "broadcast_sizes")
def _broadcast(b: Builder, n: Node) -> Value:
    sizes = n.integers("broadcast_sizes")
    return b.broadcast(b.reshape(n[0], (*[1] * len(sizes), *n[0].shape)), (*sizes, *n[0].shape))


@converts("transpose", Kind.STORAGE, "permutation")
def _transpose(b: Builder, n: Node) -> Value:
    return b.transpose(n[0], n.integers("permutation"))


@converts("concatenate", Kind.STORAGE, "dimension")
def _concatenate(b: Builder, n: Node) -> Value:
    return b.concatenate(n.operands, n.integer("dimension"))


def reverse(b: Builder, x: Value, axes: Sequence[int]) -> Value:
    for axis in axes:
        x = b.gather(x, b.sub(-1, b.iota(x.shape[axis])), axis)
    return x


@converts("reverse", Kind.STORAGE, "dimensions")
def _reverse(b: Builder, n: Node) -> Value:
    return reverse(b, n[0], n.integers("dimensions"))


@converts("pad", Kind.STORAGE, "edge_padding_low edge_padding_high interior_padding")
def _pad(b: Builder, n: Node) -> Value:
    return b.pad(n[0], n[1], *map(n.integers, ("edge_padding_low", "edge_padding_high", "interior_padding")))


@converts("dynamic_pad", Kind.STORAGE)
def _dynamic_pad(b: Builder, n: Node) -> Value:
    return b.pad(n[0], n[1], *map(b.to_extents, n.operands[2:]))


@converts("slice real_dynamic_slice", Kind.STORAGE, "start_indices limit_indices strides")
def _slice(b: Builder, n: Node) -> Value:
    bounds: list[Sequence[Extent]] = [b.to_extents(x) for x in n.operands[1:]]
    starts, ends, steps = bounds or [n.integers(name) for name in ("start_indices", "limit_indices", "strides")]
    sizes = [b.quotient(end - start + step - 1, step) for start, end, step in zip(starts, ends, steps, strict=True)]
    return b.slice(n[0], starts, sizes, steps)
