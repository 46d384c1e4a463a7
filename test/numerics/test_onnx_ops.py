"""ONNX's ops against ONNX Runtime, on dynamic extents, which the node tests lack. One model holds many ops."""

import numpy as np
import onnx
import pytest
from harness import Graph

F32, I64 = np.float32, np.int64
END = np.iinfo(I64).max


def normal(rng, *shape, dtype=F32):
    return rng.standard_normal(shape).astype(dtype)


def extent(g, x, axis):
    return g.Gather(g.Shape(x), [axis])


def test_shape_arithmetic(check, rng):
    g = Graph(18)
    x, y = g.input("x", F32, ["b", "n", 12]), g.input("y", F32, ["b", "m"])
    b, n, m = extent(g, x, 0), extent(g, x, 1), extent(g, y, 1)
    target = g.Concat(b, [-1], m, axis=0)
    ones = g.ConstantOfShape(g.Shape(target), value=onnx.numpy_helper.from_array(np.ones(1, I64)))
    model = g.model(
        g.Reshape(x, g.Concat(b, n, [-1, 4], axis=0)),
        g.Reshape(x, [0, -1]),
        g.Reshape(x, g.Concat([-1], m, axis=0)),
        g.Expand(g.Unsqueeze(y, [1]), g.Where(g.Equal(target, -1), ones, target)),
        g.Expand(x, [2, 1, 1, 1]),
        g.Range(g.Squeeze(m), g.Squeeze(g.Add(n, m)), 2),
        g.Range(g.Squeeze(n), -1, -3),
        g.Tile(y, g.Concat([2], n, axis=0)),
        g.Concat(g.Div(g.Sub(m, n), [2]), g.Mod(g.Neg(n), m), g.Div(n, m), g.Max(n, m), axis=0),
        g.ReduceProd(g.Shape(x)),
        g.Flatten(x, axis=2),
    )
    check(model, [normal(rng, 2, 7, 12), normal(rng, 2, 3)])


@pytest.mark.parametrize("length", [1, 7])
def test_slices_and_pads(check, rng, length):
    g = Graph(19)
    x = g.input("x", F32, ["b", "n", 6])
    bounds = [(0, END, 1), (1, -1, 1), (-3, END, 2), (2, 100, 3), (-1, -END, -1), (4, 0, -2), (5, 2, 1), (-99, 3, 1)]
    model = g.model(
        *(g.Slice(x, [start], [end], [1], [step]) for start, end, step in bounds),
        g.Slice(normal(rng, 5, 2), g.Neg(extent(g, x, 1)), [END]),
        *g.Split(x, axis=2, num_outputs=2, outputs=2),
        g.Pad(x, [0, 2, -1, 1, 0, 3], 1.5),
        g.Pad(x, [0, 2, 1, 0, 3, 2], mode="edge"),
        g.Pad(x, [2, 3], None, [2], mode="reflect"),
        g.Pad(x, [1, 1], None, [1], mode="wrap"),
        g.Trilu(x, 1),
        g.Trilu(x, -1, upper=0),
    )
    check(model, [normal(rng, 2, length, 6)])


def test_an_empty_slice_starts_at_the_end_of_a_fixed_axis(check, rng):
    g = Graph(19)
    x = g.input("x", F32, ["b", 6])
    check(g.model(*(g.Slice(x, [start], extent(g, x, 0), [1]) for start in (6, 9))), [normal(rng, 8, 6)])


def test_gathers_and_scatters(check, rng):
    g = Graph(18)
    x, at = g.input("x", F32, ["b", "n", 3]), g.input("at", I64, ["b", "k", 2])
    updates = g.input("updates", F32, ["b", "k", 2])
    model = g.model(
        g.Gather(x, at, axis=1),
        g.GatherElements(x, at, axis=1),
        g.GatherND(x, at),
        g.GatherND(x, at, batch_dims=1),
        g.ScatterElements(x, at, updates, axis=1, reduction="add"),
        g.ScatterND(x, at, g.GatherND(g.Neg(x), at), reduction="max"),
        g.ScatterND(np.zeros((3, 5, 3), F32), at, g.GatherND(x, at), reduction="add"),
        g.OneHot(at, 4, np.array([2, 5], F32), axis=1),
        x,
    )
    check(model, [normal(rng, 3, 5, 3), rng.integers(-3, 3, (3, 4, 2)), normal(rng, 3, 4, 2)])


@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND", "ScatterND"])
def test_an_index_out_of_bounds_names_its_node(refuse, op):
    g = Graph()
    x, at = g.input("x", F32, ["rows", 4]), g.input("at", I64, [1, 2])
    updates = [np.ones(1, F32)] if op == "ScatterND" else []
    # [0, 5] lies within the flattened tensor, but not within a row or a column.
    model = g.model(getattr(g, op)(x, at, *updates, name="lookup"))
    assert "lookup" in refuse(model, [np.ones((3, 4), F32), np.array([[0, 5]])])


def test_scans_and_selections(check, rng):
    g = Graph(18)
    x = g.input("x", F32, ["b", "n", 4])
    ties = g.Cast(g.Mul(x, 2.0), to=onnx.TensorProto.INT32)
    model = g.model(
        g.CumSum(x, 1),
        g.CumSum(ties, -1, exclusive=1, reverse=1),
        *g.TopK(x, [3], axis=1, outputs=2),
        *g.TopK(ties, [4], axis=1, largest=0, outputs=2),
        g.ArgMax(ties, axis=1, select_last_index=1),
        g.ArgMin(x, axis=0, keepdims=0),
        g.NonZero(ties),
        g.Compress(x, np.array([True, False, True]), axis=1),
        g.ReduceLogSumExp(g.Mul(x, 50.0), [1]),
        g.LogSoftmax(x, axis=1),
    )
    check(model, [normal(rng, 2, 6, 4)])


@pytest.mark.parametrize("size", [(9, 8), (10, 13)])
def test_windows_on_dynamic_images(check, rng, size):
    g = Graph(19)
    x = g.input("x", F32, ["b", 4, "h", "w"])
    window = {"kernel_shape": [3, 2], "strides": [2, 3]}
    padded = window | {"pads": [1, 1, 1, 1], "ceil_mode": 1}
    transposed = normal(rng, 4, 3, 3, 2)
    model = g.model(
        g.Conv(x, normal(rng, 6, 2, 3, 2), normal(rng, 6), group=2, auto_pad="SAME_LOWER", **window),
        g.Conv(x, normal(rng, 3, 4, 2, 2), auto_pad="SAME_UPPER"),
        g.ConvTranspose(x, transposed, normal(rng, 6), group=2, pads=[1, 0, 3, 1], output_padding=[1, 0], **window),
        g.ConvTranspose(x, transposed, dilations=[2, 1]),
        g.MaxPool(x, ceil_mode=1, **window),
        g.MaxPool(x, **padded),
        g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
        g.AveragePool(x, **padded),
        g.AveragePool(x, count_include_pad=1, **padded),
        g.GlobalAveragePool(x),
    )
    check(model, [normal(rng, 2, 4, *size)])


def test_resize(check, rng):
    g = Graph(19)
    x = g.input("x", F32, ["b", 2, "h", "w"])
    sizes = g.Concat(g.Slice(g.Shape(x), [0], [2]), [5, 11], axis=0)
    twice, uneven = np.array([1, 1, 2, 2], F32), np.array([1, 1, 0.6, 1.7], F32)
    model = g.model(
        g.Resize(x, None, twice, coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
        g.Resize(x, None, uneven),
        g.Resize(x, None, uneven, mode="linear", coordinate_transformation_mode="align_corners"),
        g.Resize(x, None, None, sizes, mode="linear", coordinate_transformation_mode="pytorch_half_pixel"),
        g.Resize(x, None, None, sizes, mode="cubic"),
    )
    check(model, [normal(rng, 2, 2, 7, 6)])


def test_norms(check, rng):
    g = Graph(23)
    x = g.input("x", F32, ["b", 6, "n", 4])
    model = g.model(
        g.LayerNormalization(x, normal(rng, 4), normal(rng, 4)),
        *g.LayerNormalization(x, normal(rng, 3, 4), axis=2, outputs=3),
        g.RMSNormalization(x, normal(rng, 4)),
        g.GroupNormalization(x, normal(rng, 6), normal(rng, 6), num_groups=2),
        g.InstanceNormalization(x, normal(rng, 6), normal(rng, 6)),
        g.LRN(x, size=3, alpha=0.5),
        g.LpNormalization(x, axis=1),
    )
    check(model, [normal(rng, 2, 6, 3, 4)])


def test_global_lp_pool(run, rng):
    g, x = Graph(), normal(rng, 2, 3, 4, 5)
    [got] = run(g.model(g.GlobalLpPool(g.input("x", F32, ["b", 3, "h", 5]), p=3)), [x]).outputs
    np.testing.assert_allclose(got, np.cbrt((np.abs(x) ** 3).sum((2, 3), keepdims=True)), rtol=1e-5)


def test_softmax_flattens_before_opset_13(check, rng):
    g = Graph(11)
    x = g.input("x", F32, ["b", 3, "n"])
    check(g.model(g.Softmax(x), g.Softmax(x, axis=2), g.Unsqueeze(x, axes=[0, -1])), [normal(rng, 2, 3, 4)])


def test_products(check, rng):
    g = Graph()
    x, y = g.input("x", F32, ["b", "n", 3, 3]), g.input("y", F32, ["b", "m", 3, 3])
    model = g.model(
        g.Einsum(x, y, equation="bqhd,bkhd->bhqk"),
        g.Einsum(x, equation="...ii->...i"),
        g.Einsum(x, y, normal(rng, 3, 2), equation="bnij,bmjk,kl->lb"),
        g.Einsum(x, normal(rng, 5), equation="bnji,a"),
        g.Einsum(x, normal(rng, 1, 1, 3, 2), equation="...ij,...jk"),
        g.MatMul(normal(rng, 3), x),
        g.MatMul(x, normal(rng, 3)),
        g.MatMul(normal(rng, 2, 3), x),
    )
    check(model, [normal(rng, 2, 4, 3, 3), normal(rng, 2, 5, 3, 3)])


def test_the_attention_op_fuses(check, rng):
    g = Graph(23)
    q, k = g.input("q", F32, ["b", "n", 32]), g.input("k", F32, ["b", "n", 16])
    past, mask = g.input("past", F32, ["b", 2, "p", 8]), g.input("mask", bool, ["b", 1, "n", "n"])
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    rotated = g.RotaryEmbedding(q, normal(rng, 2, 5, 3), normal(rng, 2, 5, 3), num_heads=4, rotary_embedding_dim=6)
    model = g.model(
        *g.Attention(rotated, k, g.Neg(k), None, past, past, is_causal=1, outputs=3, **heads),
        g.Attention(q, k, k, mask, scale=0.2, **heads),
        g.Attention(q, g.Abs(k), k, is_causal=1, softcap=1.5, **heads),
    )
    keep = rng.random((2, 1, 5, 5)) < 0.7
    keep[0, 0, 2] = False
    result = check(model, [normal(rng, 2, 5, 32), normal(rng, 2, 5, 16), normal(rng, 2, 2, 3, 8), keep])
    assert result.fused["attention"] == 3
    assert not result.outputs[3][0, 2].any()


def test_a_soft_cap_does_not_bring_masked_keys_back(run, rng):
    g = Graph(23)
    x = g.input("x", F32, [1, 2, 4, 8])
    mask = normal(rng, 4, 4) + np.triu(np.full((4, 4), -np.inf, F32), 1)
    model = g.model(g.Attention(x, x, x, mask, scale=0.5, softcap=2.0))
    data = normal(rng, 1, 2, 4, 8)
    weights = np.exp(2 * np.tanh(data @ data.swapaxes(2, 3) * 0.5 / 2) + mask)
    result = run(model, [data], "--require", "attention:1")
    np.testing.assert_allclose(result.outputs[0], weights / weights.sum(3, keepdims=True) @ data, atol=1e-5)


def test_half_precision(check, rng):
    g = Graph(20)
    x = g.input("x", np.float16, ["b", 8])
    weights, scale = normal(rng, 8, 8, dtype=np.float16), normal(rng, 8, dtype=np.float16)
    y = g.Softmax(g.Gelu(g.LayerNormalization(g.Gemm(x, weights, scale), scale)))
    check(g.model(y, g.Sin(x), g.CumSum(x, 1)), [normal(rng, 3, 8, dtype=np.float16)], tolerance=5e-3)


def test_integer_powers_are_exact(run):
    g = Graph()
    base, exponent = g.input("base", I64, ["n"]), g.input("exponent", I64, ["n"])
    result = run(
        g.model(g.Pow(base, exponent)), [np.array([3, -1, -1, 0, 2, -1, 0]), np.array([39, 65, 64, 64, -1, -3, 0])]
    )
    assert result.outputs[0].tolist() == [3**39, -1, 1, 0, 0, -1, 1]


def test_microsoft_quantized_ops(check, rng):
    g = Graph()
    x = g.input("x", np.uint8, ["b", 4, 6, 6])
    given, wanted = (0.05, np.uint8(120)), (0.04, np.uint8(100))
    microsoft = {"domain": "com.microsoft"}
    # ONNX Runtime saturates pairs of products in 16 bits, which these weights cannot reach.
    weights = rng.integers(-60, 60, (5, 144)).astype(np.int8), np.linspace(0.001, 0.002, 5, dtype=F32)
    gemm = [g.Flatten(x), *given, *weights, np.zeros(5, np.int8), rng.integers(-9000, 9000, 5).astype(np.int32)]
    model = g.model(
        g.QLinearAdd(x, *given, rng.integers(0, 255, (4, 1, 1)).astype(np.uint8), *wanted, *given, **microsoft),
        g.QLinearMul(x, *given, x, *wanted, 0.3, np.uint8(10), **microsoft),
        g.QLinearConcat(*wanted, x, *given, x, *wanted, axis=1, **microsoft),
        g.QLinearAveragePool(x, *given, *wanted, kernel_shape=[2, 2], **microsoft),
        g.QLinearGlobalAveragePool(x, *given, *wanted, channels_last=1, **microsoft),
        g.QLinearSigmoid(x, *given, 0.004, np.uint8(0), **microsoft),
        g.QLinearLeakyRelu(x, *given, *wanted, alpha=0.2, **microsoft),
        g.QLinearSoftmax(x, *given, 1 / 256, np.uint8(0), axis=-1, opset=13, **microsoft),
        g.QLinearWhere(rng.random(6) < 0.5, x, *given, x, *wanted, *given, **microsoft),
        g.QGemm(*gemm, *wanted, transB=1, alpha=0.5, **microsoft),
        g.QGemm(*gemm, transB=1, **microsoft),
    )
    check(model, [rng.integers(0, 256, (2, 4, 6, 6)).astype(np.uint8)], steps=1)


def test_microsoft_products_with_float_results(check, rng):
    g = Graph()
    x, codes = g.input("x", F32, ["b", 8]), g.input("codes", np.uint8, ["b", 8])
    weights, scales = rng.integers(-60, 60, (8, 3)).astype(np.int8), np.array([0.01, 0.02, 0.03], F32)
    zeros, bias, microsoft = np.zeros(3, np.int8), normal(rng, 3), {"domain": "com.microsoft"}
    model = g.model(
        g.DynamicQuantizeMatMul(x, weights, scales, zeros, bias, **microsoft),
        g.MatMulIntegerToFloat(codes, weights, 0.05, scales, np.uint8(120), zeros, bias, **microsoft),
    )
    check(model, [normal(rng, 2, 8), rng.integers(0, 256, (2, 8)).astype(np.uint8)])


FUNCTIONS = """
<ir_version: 10, opset_import: ["": 18, "local": 1]>
main (float[n] x, bool flag) => (float[n] y, float[n] z, float[k] w) {
    y = local.Twice <slope = 0.5> (x)
    z = local.Twice (x)
    w = If (flag) <
        then_branch = a () => (float[k] joined) { joined = Concat <axis = 0> (y, x) },
        else_branch = b () => (float[2] pair) { pair = Constant <value = float[2] {1, 2}> () }>
}
<domain: "local", opset_import: ["": 18, "local": 1]>
Twice <slope: float = 0.25> (a) => (c) {
    b = local.Leak <alpha: float = @slope> (a)
    c = local.Leak (b)
}
<domain: "local", opset_import: ["": 18]>
Leak <alpha> (a) => (b) { b = LeakyRelu <alpha: float = @alpha> (a) }
"""


@pytest.mark.parametrize("flag", [True, False])
def test_functions_and_if(run, flag):
    y, z, w = run(onnx.parser.parse_model(FUNCTIONS), [np.array([-8, 3], F32), np.array(flag)]).outputs
    np.testing.assert_allclose([y, z], [[-0.04, 3], [-0.02, 3]], rtol=1e-6)
    np.testing.assert_allclose(w, [-0.04, 3, -8, 3] if flag else [1, 2], rtol=1e-6)


def test_sequences_of_fixed_length(check, rng):
    g = Graph(18)
    x = g.input("x", F32, ["b", 7])
    parts, columns = g.SplitToSequence(x, 3, axis=1), g.SplitToSequence(x, axis=1, keepdims=0)
    grown = g.SequenceInsert(g.SequenceInsert(g.SequenceEmpty(), x), g.Neg(x), 0)
    model = g.model(
        g.SequenceAt(parts, -1),
        g.SequenceAt(columns, 2),
        g.SequenceLength(parts),
        g.ConcatFromSequence(grown, axis=-1, new_axis=1),
        g.ConcatFromSequence(g.SequenceConstruct(x, x), axis=0),
    )
    check(model, [normal(rng, 2, 7)])


def test_positions_of_maxima_and_sampling(check, rng):
    g = Graph(20)
    x, grid = g.input("x", F32, ["b", 3, "h", "w"]), g.input("grid", F32, ["b", "y", "x", 2])
    halves = {"kernel_shape": [2, 2], "strides": [2, 2]}
    model = g.model(
        *g.MaxPool(x, kernel_shape=[3, 2], strides=[2, 1], dilations=[1, 2], pads=[1, 1, 1, 0], outputs=2),
        g.MaxUnpool(*g.MaxPool(x, outputs=2, **halves), **halves),
        g.GridSample(x, grid),
        g.GridSample(x, grid, padding_mode="reflection", align_corners=1),
        g.GridSample(x, grid, mode="nearest", padding_mode="border"),
    )
    check(model, [normal(rng, 2, 3, 6, 8), normal(rng, 2, 4, 5, 2)])
