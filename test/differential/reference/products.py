"""Matrix products and attention."""

import numpy as np

from .. import arithmetic as ar
from .. import sums
from ..bounds import BOOL, Bounds, Invalid, choose, hull
from .registry import op


@op("MatMul")
def matmul(a: Bounds, b: Bounds, headroom: float = 1) -> Bounds:
    return sums.product(a, b, headroom).perhaps_rounded(a.dtype)


@op("Gemm")
def gemm(
    a: Bounds,
    b: Bounds,
    c: Bounds | None = None,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
    headroom: float = 1,
) -> Bounds:
    y = sums.product(a.transpose([1, 0]) if transA else a, b.transpose([1, 0]) if transB else b, headroom)
    y = ar.multiply(y, ar.number(alpha))
    if c:
        # The scaled bias may be stored as a constant of the model's type.
        y = ar.add(y, ar.multiply(c, ar.number(beta)).move(lambda part: np.broadcast_to(part, y.shape)))
    return y.perhaps_rounded(a.dtype)


@op("Attention")
def attention(
    q: Bounds,
    k: Bounds,
    v: Bounds,
    mask: Bounds | None = None,
    is_causal: int = 0,
    scale: float | None = None,
    softcap: float = 0,
) -> Bounds:
    if q.shape[1] % k.shape[1] or k.shape[:3] != v.shape[:3] or q.shape[0] != k.shape[0]:
        raise Invalid("the operands' heads or batches differ")
    k, v = (x.move(lambda part: part.repeat(q.shape[1] // v.shape[1], 1)) for x in (k, v))
    scores = sums.product(q, k.transpose([0, 1, 3, 2]))
    scores = ar.multiply(scores, ar.number(q.shape[3] ** -0.5 if scale is None else scale)).perhaps_rounded(q.dtype)
    if softcap:
        scores = ar.multiply(
            ar.apply(np.tanh, ar.divide(scores, ar.number(softcap)), (), 1e-6, 1e-6), ar.number(softcap)
        )

    keeps = np.tri(q.shape[2], k.shape[2], dtype=bool) if is_causal else np.array(True)
    is_barred = np.array(False)
    if mask:
        if mask.shape[-1] != k.shape[2]:
            raise Invalid("the reference does not pad masks")
        mask = mask.move(lambda part: np.broadcast_to(part, scores.shape))
        if mask.dtype == BOOL:
            keeps = keeps & (mask.low == 1)
        else:
            scores, is_barred = ar.add(scores, mask), mask.high == -np.inf
    # A masked score may be replaced by -inf or have it added, which differ for NaN and +inf.
    scores = choose(~keeps, hull(ar.add(scores, ar.number(-np.inf)), ar.number(-np.inf)), scores)

    weights = sums.softmax(scores, -1).perhaps_rounded(q.dtype)
    # A row that the mask empties is 0. Where the data makes it -inf, ONNX's function body and its reference differ.
    weights = choose((scores.low == -np.inf).all(-1, keepdims=True), hull(weights, ar.number(0)), weights)
    weights = choose(((is_barred | ~keeps) & ~scores.nan).all(-1, keepdims=True), ar.number(0), weights)
    return matmul(weights, v)
