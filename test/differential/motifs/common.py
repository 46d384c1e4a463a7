"""Operands that several motifs start from."""

import math
from typing import Any

from ..builder import Builder, Extent, Tensor


def anything(b: Builder, least_rank: int = 0) -> Tensor:
    if x := b.earlier(lambda x: least_rank <= x.rank <= 5):
        return x
    rank = max(least_rank, b.one_of(0, 1, 2, 2, 3, 3, 4, 4, 5))
    shape = [b.extent(1, 2, 3, 4, 4, 5, 8) for _ in range(rank)]
    for _ in range(min(rank, b.one_of(1, 1, 2))):
        shape[b.between(0, rank - 1)] = b.extent(7, 9, 16, 17, 33, 64, 100, 257)
    return b.input(shape)


def _has_fixed(x: Tensor, axis: int) -> bool:
    return isinstance(x.shape[axis], int) and x.shape[axis] != 0


def rows(b: Builder) -> Tensor:
    """A tensor whose last extent is fixed."""
    if x := b.earlier(lambda x: x.rank >= 1 and _has_fixed(x, -1)):
        return x
    batch = [b.extent(1, 2, 3) for _ in range(b.one_of(0, 0, 1, 1, 2))]
    return b.input([*batch, b.extent(1, 2, 3, 5, 6, 7, 13, 32, 50), b.count(1, 3, 8, 16, 17, 32, 48, 64, 130)])


def image(b: Builder, is_large: bool = False) -> Tensor:
    """N×C×spatial, with a fixed C. A large one is what Winograd's kernels take."""
    if not is_large and (x := b.earlier(lambda x: 3 <= x.rank <= 5 and _has_fixed(x, 1))):
        return x
    rank = 2 if is_large else b.one_of(1, 2, 2, 2, 2, 3)
    extents = (
        [(2, 5, 17, 40), (2, 3, 4, 4, 7, 8, 9, 15), (2, 3, 5)][rank - 1] if not is_large else (6, 8, 12, 13, 16, 19)
    )
    spatial: list[Extent] = [b.extent(*extents, may_be_empty=False) for _ in range(rank)]
    channels = b.one_of(16, 32, 32, 48) if is_large else b.count(1, 2, 3, 4, 6, 8, 12, 16, 20, 32, 40)
    return b.input([b.extent(1, 1, 2), channels, *spatial])


def window(b: Builder, kernel: list[int]) -> dict[str, Any]:
    """The strides, dilations and pads of a convolution or a pool."""
    dilations = [b.one_of(1, 1, 1, 1, 1, 2) for _ in kernel]
    pads = [taps // 2 for taps in kernel] * 2 if b.chance(0.6) else [b.between(0, taps - 1) for taps in kernel * 2]
    strides = [b.one_of(1, 1, 2)] * len(kernel) if b.chance(0.7) else [b.between(1, 3) for _ in kernel]
    return {"strides": strides, "dilations": dilations, "pads": pads}


def convolution_shape(b: Builder) -> tuple[Tensor, list[int], dict[str, Any]]:
    """An input, the shape of weights and the attributes of a convolution, of a kind that has a kernel of its own."""
    kind = b.one_of("winograd", "depthwise", "grouped", "pointwise", "any", "any")
    x = image(b, kind == "winograd")
    channels, rank = x.fixed(1), x.rank - 2
    if kind == "winograd":
        pads = [b.one_of(1, 1, 0)] * 4 if b.chance(0.8) else [b.between(0, 2) for _ in range(4)]
        return x, [b.one_of(16, 32, 48), channels, 3, 3], {"strides": [1, 1], "dilations": [1, 1], "pads": pads}
    group = {"depthwise": channels, "grouped": math.gcd(channels, b.one_of(2, 2, 3, 4))}.get(kind, 1)
    filters = b.one_of(1, 1, 1, 2) if kind == "depthwise" else b.count(1, 2, 4, 5, 8, 16, 19, 32)
    kernel = (
        [b.one_of(3, 3, 5, 7) if rank < 3 else 3] * rank if b.chance(0.6) else [b.between(1, 4) for _ in range(rank)]
    )
    kernel = [1] * rank if kind == "pointwise" else kernel
    return x, [group * filters, channels // group, *kernel], {**window(b, kernel), "group": group}
