"""Convolutions, pools, and the other ops on images."""

import math

from ..builder import Builder, Tensor
from . import qdq
from .activations import relu
from .common import convolution_shape, image, window
from .layers import epilogue


def convolution_block(b: Builder) -> Tensor:
    x, shape, attributes = convolution_shape(b)
    x = relu(b, x) if b.chance(0.15) else x
    if b.chance(0.1):
        x = b.Pad(x, [0, 0, *[1] * (x.rank - 2)] * 2, b.one_of(None, None, 1.0))
    bias = qdq.bias(b, shape[0]) if b.chance(0.6) else None
    return epilogue(b, b.Conv(qdq.rounded(b, x), qdq.weights(b, shape, 0), bias, **attributes), 1)


def transposed_convolution(b: Builder) -> Tensor:
    x, filters = image(b), b.one_of(1, 3, 8, 16)
    kernel = [b.between(1, 3) for _ in range(x.rank - 2)]
    weights, bias = qdq.weights(b, [x.fixed(1), filters, *kernel], 1), b.one_of(None, qdq.bias(b, filters))
    return epilogue(b, b.ConvTranspose(qdq.rounded(b, x), weights, bias, **window(b, kernel)), 1)


def max_pool(b: Builder, x: Tensor) -> Tensor:
    kernel = [b.between(1, 3) for _ in range(x.rank - 2)]
    return b.MaxPool(x, kernel_shape=kernel, ceil_mode=b.one_of(0, 0, 1), **window(b, kernel))


def pool(b: Builder) -> Tensor:
    x = qdq.rounded(b, image(b))
    kernel = [b.between(1, 3) for _ in range(x.rank - 2)]
    attributes = {"kernel_shape": kernel, "ceil_mode": b.one_of(0, 0, 1), **window(b, kernel)}
    y = b.one_of(
        *[lambda: max_pool(b, x)] * 3,
        *[lambda: b.AveragePool(x, count_include_pad=b.between(0, 1), **attributes)] * 3,
        lambda: b.LpPool(x, p=b.between(1, 2), **attributes),
        lambda: b.GlobalAveragePool(x),
        lambda: b.GlobalMaxPool(x),
    )()
    return qdq.rounded(b, y, 0.6)


def norm(b: Builder) -> Tensor:
    x = image(b)
    scale, bias = b.parameter([x.fixed(1)]), b.parameter([x.fixed(1)])
    return b.one_of(
        lambda: b.InstanceNormalization(x, scale, bias),
        lambda: b.GroupNormalization(x, scale, bias, num_groups=math.gcd(x.fixed(1), b.one_of(1, 2, 4))),
        lambda: b.LRN(x, size=b.between(1, 5), alpha=b.one_of(1e-4, 0.5), beta=0.75, bias=b.one_of(1.0, 2.0)),
    )()


def resample(b: Builder) -> Tensor:
    x = image(b)
    if x.rank == 4 and b.chance(0.3):
        return b.DepthToSpace(x, blocksize=2, mode=b.one_of("DCR", "CRD"))
    if b.chance(0.4):
        spatial = b.Mul(b.Shape(x, start=2), b.between(2, 3))
    else:
        spatial = b.constant([b.between(1, 14) for _ in range(x.rank - 2)])
    return b.Resize(
        x,
        None,
        None,
        b.Concat(b.Shape(x, end=2), spatial, axis=0),
        coordinate_transformation_mode=b.one_of("asymmetric", "half_pixel", "align_corners"),
        nearest_mode=b.one_of("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    )
