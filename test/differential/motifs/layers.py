"""Dense layers, norms, softmax and reductions."""

from onnx import TensorProto

from ..bounds import F16, F32
from ..builder import Builder, Tensor
from ..reference.reductions import REDUCERS
from . import qdq
from .activations import any_activation, relu
from .common import anything, image, rows


def batch_norm(b: Builder, x: Tensor, axis: int) -> Tensor:
    """As one op, or in pieces along any axis."""
    axis %= x.rank
    if axis == 1 and b.chance(0.7):
        shape, statistics = [x.fixed(1)], b.one_of(b.dtype, F32)
        moments = b.parameter(shape, statistics), b.parameter(shape, statistics, positive=True)
        return b.BatchNormalization(x, b.parameter(shape), b.parameter(shape), *moments, epsilon=b.one_of(1e-5, 1e-3))
    shape = [x.fixed(axis)] + [1] * (x.rank - 1 - axis)
    if b.chance(0.5):
        x = b.Div(b.Sub(x, b.parameter(shape)), b.Sqrt(b.Add(b.parameter(shape, positive=True), 1e-3)))
    return b.commuted("Add", b.commuted("Mul", x, b.parameter(shape)), b.parameter(shape))


def epilogue(b: Builder, y: Tensor, axis: int) -> Tensor:
    """What follows a product whose channels lie along that axis."""
    y = qdq.rounded(b, y, 0.15)
    if b.chance(0.1 if b.is_quantized else 0.4):
        y = batch_norm(b, y, axis)
    elif b.chance(0.15):
        y = b.node(b.one_of("Mul", "Div"), y, b.one_of(0.125, 3.0, -0.7, 1e-3, 500.0))[0]
    if b.chance(0.4):
        residual = b.like(y) if b.chance(0.8) else b.parameter(b.broadcastable(y.shape))
        y = b.commuted("Add", y, qdq.rounded(b, residual, 0.6))
    return qdq.rounded(b, any_activation(b, y) if b.chance(0.7) else y, 0.6)


def dense(b: Builder) -> Tensor:
    width = b.count(1, 2, 7, 8, 16, 17, 32, 40, 70)
    if b.chance(0.25):
        x = anything(b, 1)
        batch = b.broadcastable(x.shape[:-2])
        right = b.input([x.shape[-1]] if b.chance(0.1) else [*batch, x.shape[-1], b.extent(1, 5, width)])
        y = b.MatMul(qdq.rounded(b, x), qdq.rounded(b, right))
        return epilogue(b, y, -1) if y.rank else y
    x = qdq.rounded(b, rows(b))
    depth = x.fixed(-1)
    if x.rank == 2 and b.chance(0.6):
        flips_a, flips_b = b.chance(0.2), b.chance(0.5)
        y = b.Gemm(
            b.Transpose(x, perm=[1, 0]) if flips_a else x,
            qdq.weights(b, [width, depth], 0) if flips_b else qdq.weights(b, [depth, width], 1),
            b.one_of(None, qdq.bias(b, width), b.parameter(b.broadcastable([x.shape[0], width]))),
            alpha=b.one_of(1.0, 1.0, 0.5, -3.0, 1e-3),
            beta=b.one_of(1.0, 1.0, 0.3),
            transA=int(flips_a),
            transB=int(flips_b),
        )
        return epilogue(b, y, 1)
    y = b.MatMul(x, qdq.weights(b, [depth, width], 1))
    return epilogue(b, b.commuted("Add", y, qdq.bias(b, width)) if b.chance(0.6) else y, -1)


def batch_norm_relu(b: Builder) -> Tensor:
    x = image(b)
    return relu(b, batch_norm(b, x, b.one_of(1, 1, b.axis(x))))


def layer_norm(b: Builder) -> Tensor:
    x = rows(b) if b.chance(0.7) else anything(b, 1)
    x = b.Add(x, b.like(x)) if b.chance(0.3) else x
    is_rms, epsilon = b.chance(0.35), b.one_of(1e-5, 1e-6, 1e-12, 1e-2)
    axis = b.axis(x) if b.chance(0.15) else -1
    scale, bias = b.parameter(x.shape[axis:]), b.parameter(x.shape[axis:]) if not is_rms and b.chance(0.8) else None
    if b.chance(0.5):
        return b.node(
            "RMSNormalization" if is_rms else "LayerNormalization", x, scale, bias, axis=axis, epsilon=epsilon
        )[0]
    since, widens = len(b.nodes), b.dtype == F16 and b.chance(0.5)
    y = b.Cast(x, to=TensorProto.FLOAT) if widens else x
    y = y if is_rms else b.Sub(y, b.ReduceMean(y, [axis]))
    variance = b.ReduceMean(b.Mul(y, y) if b.chance(0.5) else b.Pow(y, b.constant(2, y.dtype)), [axis])
    deviation = b.Sqrt(b.Add(variance, b.constant(epsilon, y.dtype)))
    y = b.Div(y, deviation) if b.chance(0.6) else b.commuted("Mul", y, b.Reciprocal(deviation))
    y = b.commuted("Mul", b.Cast(y, to=TensorProto.FLOAT16) if widens else y, scale)
    return b.whole(since, b.Add(y, bias) if bias else y)


def softmax_of(b: Builder, x: Tensor, axis: int) -> Tensor:
    if b.chance(0.8):
        return b.Softmax(x, axis=axis)
    since, powers = len(b.nodes), b.Exp(b.Sub(x, b.ReduceMax(x, [axis])))
    return b.whole(since, b.Div(powers, b.ReduceSum(powers, [axis])))


def softmax(b: Builder) -> Tensor:
    x = anything(b, 1)
    axis = b.one_of(-1, b.axis(x))
    return b.LogSoftmax(x, axis=axis) if b.chance(0.3) else softmax_of(b, x, axis)


def reduction(b: Builder) -> Tensor:
    x, keepdims = anything(b, 1), b.between(0, 1)
    axes = b.rng.permutation(x.rank)[: b.one_of(1, 1, 2, x.rank)] - b.one_of(0, x.rank)
    return b.one_of(
        *[lambda: b.node(b.one_of(*REDUCERS), x, axes if b.chance(0.9) else None, keepdims=keepdims)[0]] * 8,
        lambda: b.node(b.one_of("ArgMax", "ArgMin"), x, axis=b.axis(x), keepdims=keepdims)[0],
        lambda: b.CumSum(x, b.axis(x)),
        lambda: b.LpNormalization(x, axis=b.axis(x), p=b.between(1, 2)),
    )()
