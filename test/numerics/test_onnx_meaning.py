"""The corners of ONNX's ops, against values that are worked out from the specification."""

import itertools
import math
from fractions import Fraction

import numpy as np
import onnx
import pytest
import qfuse
import qfuse.backend
from harness import Graph, assert_close, reference
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

F32, NAN, INF = np.float32, np.nan, np.inf
MICROSOFT = {"domain": "com.microsoft"}


def run_node(op, *inputs, outputs=1, **attributes):
    names = [f"x{i}" for i in range(len(inputs))]
    node = onnx.helper.make_node(op, names, [f"y{i}" for i in range(outputs)], **attributes)
    return qfuse.backend.run_node(node, inputs, threads=1)


@pytest.mark.parametrize("cache", ["none", "past", "padded"])
def test_attention_windows(rng, cache):
    g = Graph(25)
    q, k = g.input("q", F32, ["b", 4, "n", 8]), g.input("k", F32, ["b", 2, "m", 8])
    past = rng.standard_normal((2, 2, 3, 8), F32)
    rest = {"none": [], "past": [None, past, past], "padded": [None, None, None, [2, 6]]}[cache]
    windows = [
        {"is_causal": 1},
        {"is_causal": 1, "left_window_size": 2, "right_window_size": 1},
        {"left_window_size": 0},
        {"left_window_size": 1, "right_window_size": 2},
        {"left_window_size": 2**62, "right_window_size": 0},
    ]
    model = g.model(*(g.Attention(g.Add(q, float(i)), k, k, *rest, **window) for i, window in enumerate(windows)))
    compiled = qfuse.compile(model, threads=1, require={"attention": len(windows)})
    for queries in (1, 9):
        feed = {"q": rng.standard_normal((2, 4, queries, 8), F32), "k": rng.standard_normal((2, 2, 7, 8), F32)}
        for got, want in zip(compiled.run(feed), ReferenceEvaluator(model).run(None, feed), strict=True):
            assert_close(got, want)


def test_attention_stages(rng):
    x, mask = rng.standard_normal((1, 1, 4, 8), F32), rng.standard_normal((4, 4), F32)
    scores = x @ x.swapaxes(2, 3)
    masked = 2 * np.tanh(scores / 2) + mask
    stages = [scores, masked - mask, masked, np.exp(masked) / np.exp(masked).sum(3, keepdims=True)]
    for mode, want in enumerate(stages):
        got = run_node("Attention", x, x, x, mask, outputs=4, scale=1.0, softcap=2.0, qk_matmul_output_mode=mode)
        assert_close(got[3], want)


@pytest.mark.parametrize("precision, gap", [(TensorProto.FLOAT16, 0), (TensorProto.DOUBLE, 0.75)])
def test_softmax_precision(precision, gap):
    q, k, v = F32([[[[1]]]]), F32([[[[2048], [2048.75]]]]), F32([[[[0], [1]]]])
    [got] = run_node("Attention", q, k, v, softmax_precision=precision)
    np.testing.assert_allclose(got.item(), 1 / (1 + math.exp(-gap)), rtol=1e-6)


@pytest.mark.parametrize(
    "a_shape, b_shape", [((4,), ()), ((4,), (4,)), ((4, 1), (4,)), ((), (4, 1)), ((2, 4, 1), (2, 1, 4))]
)
def test_microsoft_scales_broadcast_with_the_result(rng, a_shape, b_shape):
    a, b = rng.integers(0, 256, (2, 4, 4), np.uint8), rng.integers(-60, 60, (2, 4, 4), np.int8)
    scales = [np.asarray(rng.uniform(0.5, 2, shape), F32) for shape in (a_shape, b_shape)]
    [got] = run_node("MatMulIntegerToFloat", a, b, *scales, np.uint8(7), **MICROSOFT)
    assert_close(got, ((a - 7.0) @ b * scales[0] * scales[1]).astype(F32))

    g = Graph()
    model = g.model(g.DynamicQuantizeMatMul(g.input("a", F32, a.shape), b, scales[1], **MICROSOFT))
    assert_close(qfuse.compile(model, threads=1).run([F32(a)])[0], reference(model, [F32(a)])[0])


def test_a_vector_where_a_scalar_belongs_is_refused():
    x, one, many, zero = np.ones((2, 2), np.uint8), F32(1), F32([1, 2]), np.uint8(0)
    for op, inputs, attributes in [
        ("QLinearMatMul", [x, one, zero, x, one, zero, many, zero], {}),
        ("QLinearAdd", [x, many, zero, x, one, zero, one, zero], MICROSOFT),
        ("QGemm", [x, many, zero, x, one, zero], MICROSOFT),
        ("MatMulIntegerToFloat", [x, x, one, one, x[0]], MICROSOFT),
    ]:
        with pytest.raises(qfuse.Error, match="must have one element"):
            run_node(op, *inputs, **attributes)


def test_qlinear_softmax_defaults_to_the_last_axis(check):
    g, zero = Graph(), np.uint8(0)
    y = g.QLinearSoftmax(g.input("x", np.uint8, [2, 2, 2]), 0.5, zero, 1 / 256, zero, opset=11, **MICROSOFT)
    check(g.model(y), [np.arange(8, dtype=np.uint8).reshape(2, 2, 2)], steps=1)


@pytest.mark.parametrize("dilation, want", [(1, [1, 1, 1, 1]), (2, [1, 1, 2 / 3])])
def test_the_overhang_of_an_average(dilation, want):
    window = {"kernel_shape": [3], "strides": [2], "dilations": [dilation]}
    [got] = run_node("AveragePool", np.ones((1, 1, 8), F32), ceil_mode=1, count_include_pad=1, **window)
    assert_close(got, F32([[want]]))


HALF = Fraction(1, 2)
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
}
MAPPINGS = {
    "half_pixel": lambda x, old, new, scale: (x + HALF) / scale - HALF,
    "half_pixel_symmetric": lambda x, old, new, scale: (old - new / scale) / 2 + (x + HALF) / scale - HALF,
    "asymmetric": lambda x, old, new, scale: x / scale,
    "align_corners": lambda x, old, new, scale: Fraction(x * (old - 1), max(new - 1, 1)),
}


@pytest.mark.parametrize("by_size", [True, False])
def test_nearest_resize_breaks_ties_exactly(by_size):
    g, modes = Graph(19), list(itertools.product(MAPPINGS, ROUNDINGS))
    x, goal = g.input("x", F32, ["n"]), g.input("goal", np.int64 if by_size else F32, [1])
    operands = [x, None, None, goal] if by_size else [x, None, goal]
    model = g.model(*(g.Resize(*operands, coordinate_transformation_mode=m, nearest_mode=r) for m, r in modes))
    compiled = qfuse.compile(model, threads=1)
    for old, count in itertools.product(range(10, 29, 2), range(1, 30, 2)):
        scale = Fraction(count, old if by_size else 10)
        outputs = compiled.run([np.arange(old, dtype=F32), np.int64([count]) if by_size else F32([scale])])
        for (mapping, rounding), got in zip(modes, outputs, strict=True):
            want = [ROUNDINGS[rounding](MAPPINGS[mapping](i, old, len(got), scale)) for i in range(len(got))]
            assert got.tolist() == np.clip(want, 0, old - 1).tolist(), (mapping, rounding, old, count)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int16, np.int8])
def test_arithmetic_on_extents_wraps(dtype):
    g = Graph()
    x = g.input("x", F32, ["n", 0])
    n = g.Cast(g.Gather(g.Shape(x), [0]), to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    square, spread = g.Mul(n, n), g.Mul(n, dtype([np.iinfo(dtype).max // 2]))
    results = [n, square, spread, g.Div(square, dtype([3])), g.Max(spread, dtype([5])), g.Less(square, dtype([0]))]
    compiled = qfuse.compile(g.model(*(g.Cast(y, to=TensorProto.INT64) for y in results)), threads=1)
    for extent in (3, 50_000, 70_001, 2**31 + 7):
        n = np.array([extent]).astype(dtype)
        square, spread = n * n, n * dtype(np.iinfo(dtype).max // 2)
        want = [n, square, spread, np.trunc(square / 3), np.maximum(spread, 5), square < 0]
        assert [y.item() for y in compiled.run([np.zeros((extent, 0), F32)])] == [y.item() for y in want]


def test_a_hash_of_an_extent_wraps_in_i64():
    g = Graph()
    n = g.Gather(g.Shape(g.input("x", F32, ["n", 0])), [0])
    square = g.Mul(n, n)
    hashes = [g.Mul(n, [2**62]), g.Mul(g.Mul(square, square), n), g.Add(n, [2**63 - 2])]
    results = [y for h in hashes for y in (g.Max(h, [0]), g.Div(h, [4]), g.Less(h, [0]))]
    compiled = qfuse.compile(g.model(*results), threads=1)
    for extent in (1, 3, 10_000):
        wrapped = [(h + 2**63) % 2**64 - 2**63 for h in (extent * 2**62, extent**5, extent + 2**63 - 2)]
        want = [y for h in wrapped for y in (max(h, 0), math.trunc(Fraction(h, 4)), h < 0)]
        assert [y.item() for y in compiled.run([np.zeros((extent, 0), F32)])] == want


def test_extents_from_i32():
    g = Graph()
    n = g.Cast(g.Shape(g.input("x", F32, ["n"])), to=TensorProto.INT32)
    wrapped = g.Add(g.Mul(n, np.int32([2**30])), np.int32([3]))
    sizes = [g.Cast(size, to=TensorProto.INT64) for size in (wrapped, g.Mul(n, n))]
    compiled = qfuse.compile(g.model(*(g.Expand(1.0, size) for size in sizes)), threads=1)
    assert [len(y) for y in compiled.run([np.zeros(4, F32)])] == [3, 16]
    with pytest.raises(qfuse.Error, match="overflows i32"):
        compiled.run([np.zeros(2**16, F32)])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("padding, far", [("zeros", 0), ("border", 4), ("reflection", NAN)])
def test_grid_sample_of_non_finite_values(mode, padding, far):
    image = F32([[[[NAN, 2, 2], [3, 4, 4], [3, 4, 4]]]])
    grid = F32([[[[NAN, 1], [9, NAN], [-1, -1], [INF, 1], [1, 1]]]])
    [got] = run_node("GridSample", image, grid, mode=mode, padding_mode=padding, align_corners=1)
    np.testing.assert_array_equal(got.ravel(), [NAN, NAN, NAN, far, 4])


def test_grid_sample_pads_with_zeros_beside_an_infinite_border():
    [got] = run_node("GridSample", np.full((1, 1, 2, 2), INF, F32), F32([[[[-5, -5], [0, 0]]]]))
    assert got.ravel().tolist() == [0, INF]


def test_the_position_of_a_maximum():
    x = F32([[[[1, 7, 0, NAN], [7, 2, 9, NAN]]]])
    for order, want in enumerate([[1, 3], [2, 6]]):
        _, at = run_node("MaxPool", x, outputs=2, kernel_shape=[2, 2], strides=[2, 2], storage_order=order)
        assert at.ravel().tolist() == want


def test_nan_passes():
    unary = """Abs Celu Elu Gelu GlobalLpPool GlobalMaxPool HardSigmoid HardSwish LeakyRelu LogSoftmax LpNormalization
        Mish ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMin Relu Selu Sign Softplus Softsign Swish""".split()
    g = Graph(24)
    x = g.input("x", F32, [1, 1, "n"])
    model = g.model(
        *(getattr(g, op)(x) for op in unary),
        g.Clip(x, -1.0, 1.0),
        g.Clip(F32([0]), NAN, g.ReduceMax(x)),
        g.Max(5.0, x),
        g.Min(x, -5.0),
        g.PRelu(x, 0.0),
        g.TopK(x, [1], outputs=2)[0],
        g.DynamicQuantizeLinear(x, outputs=3)[1],
        g.ScatterElements(F32([[[9]]]), [[[0, 0, 0]]], x, axis=2, reduction="max"),
    )
    outputs = qfuse.compile(model, threads=1).run([F32([[[1, NAN, -2]]])])
    assert [name.name for name, y in zip(model.graph.output, outputs, strict=True) if not np.isnan(y).any()] == []
    assert run_node("ArgMax", F32([1, NAN, 3]))[0] == run_node("ArgMin", F32([1, NAN, 3]))[0] == 1


def test_a_cut_reaches_into_the_pad():
    g = Graph()
    x = g.input("x", F32, ["n"])
    compiled = qfuse.compile(g.model(g.Pad(x, [-4, 3], 9.0), g.Pad(x, [3, -4], 9.0)), threads=1)
    assert [y.tolist() for y in compiled.run([F32([1, 2])])] == [[9], [9]]
    assert [y.tolist() for y in compiled.run([F32([1, 2, 3, 4, 5])])] == [[5, 9, 9, 9], [9, 9, 9, 1]]


def test_the_tail_of_gelu():
    x = np.linspace(-16, 0, 1601, dtype=F32)
    [got] = run_node("Gelu", x)
    np.testing.assert_allclose(got, [v / 2 * math.erfc(-v / 2**0.5) for v in x.tolist()], rtol=4e-4, atol=5e-8)


def test_old_defaults(run):
    g = Graph(7)
    x = g.input("x", np.float64, [2])
    clipped, _, mask = run(g.model(g.Clip(x, min=0.0), *g.Dropout(x, outputs=2)), [np.array([-1, 1e300])]).outputs
    assert clipped.tolist() == [0, np.finfo(F32).max] and mask.dtype == np.float64


def test_integer_corners():
    ones = np.int32([[1]])
    assert run_node("Gemm", ones, ones, ones, alpha=0.5, beta=0.5)[0] == 1
    assert run_node("Pow", np.int32([3, -1]), np.int32([-64, -64]))[0].tolist() == [0, 1]
    top = np.iinfo(np.int64).max
    [means] = run_node("ScatterElements", np.int64([top, -1]), [0, 1], np.int64([top - 2, -2]), reduction="mean")
    assert means.tolist() == [top - 1, -2]
