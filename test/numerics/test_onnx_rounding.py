"""One ONNX op rounds once, at its end, and does not overflow on the way."""

import ml_dtypes
import numpy as np
import onnx
import pytest
import qfuse
from harness import Graph
from onnx.reference import ReferenceEvaluator

F16, BF16, F32 = np.float16, ml_dtypes.bfloat16, np.float32
RANDOM = np.random.default_rng(0)


def between(low, high, *shape):
    return RANDOM.uniform(low, high, shape)


def model_of(op, inputs, attributes):
    g = Graph(24)
    names = [g.input(f"x{i}", x.dtype, x.shape) for i, x in enumerate(inputs)]
    return g.model(getattr(g, op)(*names, **attributes)), dict(zip(names, inputs, strict=True))


def assert_rounded_once(got, want):
    """Half a step from the exact value, and a little for the arithmetic in f32."""
    info = ml_dtypes.finfo(got.dtype)
    step = 2.0 ** np.floor(np.log2(np.maximum(np.abs(want), float(info.smallest_normal)))) * float(info.eps)
    assert got.shape == want.shape and np.isfinite(want).all()
    np.testing.assert_array_less(np.abs(got.astype(np.float64) - want), step / 2 + 2e-6 * np.abs(want).max())


def check(op, inputs, attributes, dtype, **options):
    inputs = [x.astype(dtype) if x.dtype == np.float64 else x for x in inputs]
    model, feed = model_of(op, inputs, attributes)
    [got] = qfuse.compile(model, threads=1, **options).run(feed)
    model, feed = model_of(op, [x if x.dtype.kind == "i" else x.astype(np.float64) for x in inputs], attributes)
    assert got.dtype == dtype
    assert_rounded_once(got, np.asarray(ReferenceEvaluator(model).run(None, feed)[0]))


MILD, LARGE, HUGE = between(-4, 4, 2, 4, 16), between(200, 900, 2, 4, 16), between(4e4, 6e4, 3, 32)
CHANNELS, LABELS = between(0.5, 2, 4), RANDOM.integers(0, 4, (2, 16))
CASES = [
    ("BatchNormalization", [LARGE, CHANNELS, CHANNELS, F32([500.1] * 4), F32([9e4, 2e5, 1e-9, 3])], {"epsilon": 1.0}),
    ("Celu", [MILD], {"alpha": 0.7}),
    ("Conv", [np.full((1, 2, 8), 256.0), between(140, 150, 1, 2, 1), np.array([-3e4])], {}),
    ("Einsum", [LARGE[0], LARGE[1], between(1e-4, 2e-4, 4, 5)], {"equation": "ij,kj,kl->il"}),
    ("Elu", [MILD], {"alpha": 0.3}),
    ("Gemm", [LARGE[0], LARGE[1]], {"transB": 1, "alpha": 1e-3}),
    ("Gemm", [LARGE[0], LARGE[1], CHANNELS], {"transB": 1, "alpha": 1e-9, "beta": 0.3}),
    ("Gemm", [np.full((3, 2), 256.0), between(140, 150, 2, 32), -HUGE[0]], {}),
    ("Gemm", [np.full((3, 2), 256.0), between(140, 150, 2, 32), -HUGE[:, :1]], {}),
    ("InstanceNormalization", [LARGE, CHANNELS, CHANNELS], {}),
    ("LayerNormalization", [LARGE, MILD[0], MILD[1]], {"axis": 1}),
    ("LogSoftmax", [MILD], {}),
    ("LpNormalization", [LARGE], {}),
    ("LpNormalization", [HUGE], {"p": 1}),
    ("LpPool", [LARGE], {"kernel_shape": [3]}),
    ("LpPool", [LARGE], {"kernel_shape": [3], "p": 16}),
    ("LRN", [LARGE.reshape(4, 4, 4, 2)], {"size": 3}),
    ("Mean", list(HUGE), {}),
    ("Mish", [MILD], {}),
    ("NegativeLogLikelihoodLoss", [-50 * LARGE, LABELS, CHANNELS], {}),
    ("Pow", [-np.ones(2), np.int64([2049, 2**24 + 1])], {}),
    ("Pow", [LARGE, np.full(1, 1.3, F32)], {}),
    ("ReduceL2", [LARGE], {}),
    ("ReduceLogSum", [HUGE], {}),
    ("ReduceLogSumExp", [np.zeros(70_000)], {}),
    ("ReduceSumSquare", [MILD / 1e4], {}),
    ("RotaryEmbedding", [MILD, MILD[..., :4], MILD[..., 4:8]], {"num_heads": 2}),
    ("Selu", [MILD], {}),
    ("Shrink", [MILD], {"bias": 0.3, "lambd": 0.1}),
    ("SoftmaxCrossEntropyLoss", [20 * LARGE, LABELS], {}),
    ("Softplus", [MILD], {}),
    ("Softsign", [MILD], {}),
    ("Sum", [HUGE[0], HUGE[1], -HUGE[1]], {}),
    ("Swish", [MILD], {"alpha": 1.702}),
    ("ThresholdedRelu", [np.array([0.3, 0.7])], {"alpha": 0.29999}),
]


@pytest.mark.parametrize("dtype", [F16, BF16])
@pytest.mark.parametrize("op, inputs, attributes", CASES, ids=[case[0] for case in CASES])
def test_halves(op, inputs, attributes, dtype):
    check(op, inputs, attributes, dtype)


@pytest.mark.parametrize("dtype", [F16, BF16])
def test_products_and_their_biases_unfused(dtype):
    for case in CASES:
        if case[0] in ("Conv", "Gemm"):
            check(*case, dtype, disable="all")


@pytest.mark.parametrize("factor", [1e30, 1e-30])
@pytest.mark.parametrize("dtype", [F32, BF16])
@pytest.mark.parametrize(
    "op, attributes", [("ReduceL2", {}), ("LpNormalization", {}), ("LpPool", {"kernel_shape": [3]})]
)
def test_squares_beyond_f32(op, attributes, dtype, factor):
    check(op, [MILD * factor], attributes, dtype)


def test_sums_beyond_bf16():
    check("Mean", list(HUGE * 5e33), {}, BF16)


def test_running_sums_do_not_drift():
    g, tenths = Graph(18), np.full(2_000_000, 0.1, F32)
    x = g.input("x", F32, ["n"])
    scattered = g.ScatterElements(F32([0]), g.Expand([0], g.Shape(x)), x, reduction="add")
    for sums in qfuse.compile(g.model(g.CumSum(x, 0), scattered), threads=1).run([tenths]):
        np.testing.assert_allclose(sums[-1], 200_000, rtol=1e-6)


def test_dequantizing_rounds_only_the_product():
    g = Graph(23)
    x = g.input("x", np.int32, [1, 2])
    blocked = g.DequantizeLinear(x, F16([[2**-10, 2**-9]]), block_size=1)
    narrowed = g.DequantizeLinear(x, 2.0**-30, output_dtype=onnx.TensorProto.FLOAT16)
    outputs = qfuse.compile(g.model(blocked, narrowed), threads=1).run([np.int32([[2**20, 2**21]])])
    assert [y.tolist() for y in outputs] == [[[1024, 4096]], [[2**-10, 2**-9]]]


def test_a_range_of_halves_counts_in_f32():
    g = Graph(27)
    model = g.model(g.Range(F16(-6e4), g.input("limit", F16, []), F16(1)))
    [got] = qfuse.compile(model, threads=1).run([np.array(6e4, F16)])
    np.testing.assert_array_equal(got, np.arange(-6e4, 6e4).astype(F16))


@pytest.mark.parametrize("dtype", [F16, BF16])
def test_halves_still_fuse(dtype):
    def weights(*shape):
        return between(0.5, 1, *shape).astype(dtype)

    g = Graph(23)
    x, rows = g.input("x", dtype, ["n", 4, 8, 8]), g.input("rows", dtype, ["n", 8])
    model = g.model(
        g.Relu(g.Conv(x, weights(4, 4, 3, 3), weights(4))),
        g.Relu(g.Gemm(rows, weights(4, 8), weights(4), transB=1)),
        g.Relu(g.Gemm(rows, weights(8, 6), weights(6), alpha=0.3)),
        g.Relu(g.BatchNormalization(x, *weights(4, 4))),
        g.Relu(g.BatchNormalization(x, *weights(2, 4), *weights(2, 4).astype(F32))),
        g.LayerNormalization(x, weights(8), weights(8)),
        g.InstanceNormalization(x, weights(4), weights(4)),
        g.Attention(x, x, x, is_causal=1),
    )
    compiled = qfuse.compile(model, threads=1)
    wanted = {"conv_epilogue": 1, "matmul_epilogue": 2, "bn_relu": 2, "layer_norm": 1, "group_norm": 1, "attention": 1}
    assert {name: compiled.report["fused"][name] for name in wanted} == wanted
    assert "qfuse.clamp" not in compiled.ir()


def test_large_weights_keep_every_f16():
    weights = np.arange(1 << 16, dtype=np.uint16).view(F16)[None]
    g = Graph()
    model = g.model(g.MatMul(g.input("x", F16, ["n", 1]), weights), g.Cast(weights, to=onnx.TensorProto.FLOAT))
    for got in qfuse.compile(model).run([np.ones((1, 1), F16)]):
        np.testing.assert_array_equal(got, weights)
