"""Attention, in pieces and as ONNX's op."""

from collections.abc import Sequence

import numpy as np

from ..bounds import Array
from ..builder import Builder, Extent, Tensor
from . import qdq
from .layers import softmax_of


def _heads(b: Builder) -> tuple[Tensor, Tensor, Tensor]:
    """Q, K and V as batch×heads×length×size. K and V may have fewer heads."""
    batch, queries = b.extent(1, 1, 2), b.extent(1, 2, 3, 4, 7, 16, 19, 50)
    shared, size = b.one_of(1, 2, 3), b.count(1, 4, 8, 8, 13, 16, 32)
    heads = shared * b.one_of(1, 1, 1, 2)
    if b.chance(0.65):
        keys = queries if b.chance(0.4) else b.extent(1, 2, 5, 8, 16, 17, 33, 70)
        shapes = [(heads, queries, size), (shared, keys, size), (shared, keys, b.one_of(size, size, 5, 24))]
        q, k, v = (b.input([batch, *shape], hostility=0.3) for shape in shapes)
        return q, k, v
    x = b.earlier(lambda x: x.rank == 3) or b.input([batch, queries, b.one_of(4, 8, 24)])
    x = qdq.rounded(b, x)

    def project(count: int) -> Tensor:
        y = b.MatMul(x, qdq.weights(b, [x.fixed(2), count * size], 1))
        y = b.Add(y, qdq.bias(b, count * size)) if b.chance(0.7) else y
        return b.Transpose(b.Reshape(y, [0, 0, count, size]), perm=[0, 2, 1, 3])

    return project(heads), project(shared), project(shared)


def _mask(b: Builder, shape: Sequence[Extent], masked: float | None = None) -> Tensor:
    """Boolean, or additive with that value at the masked keys."""
    pattern = b.one_of("random", "causal", "padded")

    def make(extents: list[int]) -> Array:
        keeps = b.rng.random(extents) < 0.7
        if pattern == "causal" and len(extents) >= 2:
            keeps = np.broadcast_to(np.tri(extents[-2], extents[-1]) > 0, extents)
        elif pattern == "padded" and extents:
            keeps = np.arange(extents[-1]) < b.rng.integers(0, extents[-1] + 1, [*extents[:-1], 1])
        return np.asarray(keeps if masked is None else np.where(keeps, 0, masked))

    dtype = np.dtype(bool) if masked is None else b.dtype
    if all(isinstance(extent, int) for extent in shape) and b.chance(0.5):
        return b.constant(make([extent for extent in shape if isinstance(extent, int)]), dtype)
    return b.input(shape, dtype, make, hostility=0.25)


def _masked_value(b: Builder) -> float:
    return b.one_of(-np.inf, -np.inf, float(np.finfo(b.dtype).min), -1e4)


def _adjust(b: Builder, scores: Tensor) -> Tensor:
    shape = [*b.broadcastable(scores.shape[:-1]), scores.shape[-1]] if b.chance(0.9) else b.broadcastable(scores.shape)
    return b.one_of(
        lambda: b.commuted("Add", scores, _mask(b, shape, _masked_value(b))),
        lambda: b.commuted("Add", scores, b.Where(_mask(b, shape), 0.0, _masked_value(b))),
        lambda: b.Where(_mask(b, shape), scores, _masked_value(b)),
        lambda: b.Where(b.Not(_mask(b, shape)), _masked_value(b), scores),
        lambda: b.Add(scores, b.parameter(shape)),
        lambda: b.Mul(b.Tanh(b.Div(scores, 5.0)), 5.0),
        lambda: b.commuted("Mul", scores, b.parameter(b.one_of([], [1], [scores.shape[-3], 1, 1]))),
    )()


def _repeat_heads(b: Builder, x: Tensor, heads: int) -> Tensor:
    times = heads // x.fixed(1)
    if times == 1:
        return x
    shape = b.Concat(b.Shape(x, end=1), [heads], b.Shape(x, start=2), axis=0)
    return b.Reshape(b.Expand(b.Unsqueeze(x, [2]), [1, 1, times, 1, 1]), shape, allowzero=1)


def in_pieces(b: Builder) -> Tensor:
    q, k, v = _heads(b)
    k, v = (_repeat_heads(b, x, q.fixed(1)) for x in (k, v))
    k, scale = b.Transpose(k, perm=[0, 1, 3, 2]), q.fixed(3) ** -0.5
    place = b.one_of("scores", "divisor", "queries", "both", "none")
    if place == "queries":
        q = b.commuted("Mul", q, scale)
    elif place == "both":
        q, k = b.Mul(q, scale**0.5), b.Mul(k, scale**0.5)
    scores = qdq.rounded(b, b.MatMul(qdq.rounded(b, q), qdq.rounded(b, k)), 0.3)
    if place in ("scores", "divisor"):
        scores = b.commuted("Mul", scores, scale) if place == "scores" else b.Div(scores, 1 / scale)
    for _ in range(b.one_of(0, 1, 1, 1, 2)):
        scores = _adjust(b, scores)
    weights = softmax_of(b, scores, b.one_of(-1, 3) if b.chance(0.95) else 2)
    if b.chance(0.2):
        weights = b.Where(b.IsNaN(weights), 0.0, weights)
    y = b.MatMul(qdq.rounded(b, weights), qdq.rounded(b, v))
    if b.chance(0.5):
        y = b.Reshape(b.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, y.fixed(1) * y.fixed(3)])
    return qdq.rounded(b, y, 0.5)


def as_one_op(b: Builder) -> Tensor:
    q, k, v = _heads(b)
    shape = [*b.one_of([], [q.shape[0], 1], q.shape[:2]), q.shape[2], k.shape[2]]
    mask = _mask(b, shape, b.one_of(None, _masked_value(b))) if b.chance(0.6) else None
    options = {"is_causal": b.one_of(None, 1), "scale": b.one_of(None, 0.3), "softcap": b.one_of(None, None, 4.0)}
    return b.Attention(q, k, v, mask, **options)
