"""Weights that are quantized in blocks, against ONNX Runtime and against their definition in NumPy."""

import ml_dtypes
import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference
from onnx import TensorProto

F16, F32 = np.float16, np.float32
INT4, UINT4 = ml_dtypes.int4, ml_dtypes.uint4
CONTRIB = "com.microsoft"


def pack(integers, bits):
    """Packs the last axis into bytes, low bits first."""
    count = 8 // bits
    padded = np.pad(integers, [(0, 0)] * (integers.ndim - 1) + [(0, -integers.shape[-1] % count)])
    fields = padded.reshape(*integers.shape[:-1], -1, count).astype(np.uint8)
    return (fields << np.arange(0, 8, bits, dtype=np.uint8)).sum(-1, dtype=np.uint8)


class Weights:
    """Random operands of MatMulNBits. `floats` is the matrix of `rows` by `depth` that they stand for."""

    def __init__(self, rng, rows, depth, bits=4, block=32, zeros=None, groups=None, dtype=F32):
        blocks = -(-depth // block)
        integers = rng.integers(0, 2**bits, (rows, blocks * block))
        self.data = pack(integers.reshape(rows, blocks, block), bits)
        self.scales = (rng.uniform(-1, 1, (rows, blocks)) / 2**bits).astype(dtype)
        points = rng.integers(0, 2**bits, (rows, blocks)) if zeros else np.full((rows, blocks), 2 ** (bits - 1))
        if zeros == "float":
            points = (points + 0.25).astype(dtype)
        self.zeros = {None: None, "packed": pack(points, bits), "float": points}[zeros]
        self.groups = groups
        block_of = np.arange(depth) // block if groups is None else groups
        self.floats = (integers[:, :depth] - points[:, block_of]) * self.scales[:, block_of].astype(np.float64)
        self.attributes = {"K": depth, "N": rows, "bits": bits, "block_size": block}

    def multiply(self, g, x, bias=None, **attributes):
        operands = [x, self.data, self.scales, self.zeros, self.groups, bias]
        return g.MatMulNBits(*operands, domain=CONTRIB, **self.attributes | attributes)


def layer(weights, shape=("b", "s"), dtype=F32, **keywords):
    g = Graph(21)
    return g.model(weights.multiply(g, g.input("x", dtype, [*shape, weights.floats.shape[1]]), **keywords))


def run_model(model, *arrays, **options):
    compiled = qfuse.compile(model, threads=1, **options)
    return compiled.run(dict(zip([info.name for info in model.graph.input], arrays, strict=True))), compiled.report


def kernels(report):
    return [(kernel["op"], kernel["arithmetic"]) for kernel in report["kernels"]]


@pytest.mark.parametrize(
    "bits, block, depth, zeros",
    [
        (4, 32, 96, None),
        (4, 16, 41, "packed"),
        (4, 128, 300, "float"),
        (8, 32, 70, None),
        (8, 64, 192, "packed"),
        (2, 32, 160, "packed"),
    ],
)
def test_matmul_nbits(rng, bits, block, depth, zeros):
    weights, bias = Weights(rng, 37, depth, bits, block, zeros), rng.standard_normal(37, F32)
    model, x = layer(weights, bias=bias), rng.standard_normal((2, 7, depth), F32)
    [got], report = run_model(model, x)
    assert_close(got, F32(x @ weights.floats.T + bias))
    assert_close(got, reference(model, [x])[0])
    assert kernels(report) == [("blocked_matmul", "f32")]
    [decomposed], report = run_model(model, x, disable="all")
    assert_close(decomposed, got)
    assert kernels(report)[-1] == ("matmul", "f32")


@pytest.mark.parametrize("bits", [4, 8])
def test_activations_are_rounded_only_at_level_4(rng, bits):
    weights, x = Weights(rng, 40, 128, bits), rng.standard_normal((1, 9, 128), F32)
    exact = F32(x @ weights.floats.T)
    [got], report = run_model(layer(weights, accuracy_level=3), x)
    assert_close(got, exact)
    [got], report = run_model(layer(weights, accuracy_level=4), x)
    assert kernels(report) == [("blocked_matmul", "int8")]
    assert_close(got, exact, 2e-2)
    blocks = x.reshape(1, 9, 4, 32).astype(np.float64)
    steps = np.abs(blocks).max(-1, keepdims=True) / 127
    assert_close(got, F32((np.rint(blocks / steps) * steps).reshape(x.shape) @ weights.floats.T), 1e-4)


def test_the_user_may_ask_for_rounding(rng, run):
    weights, x = Weights(rng, 40, 128), rng.standard_normal((1, 9, 128), F32)
    result = run(layer(weights), [x], "--precision", "int8", "--verify")
    assert kernels(result.report) == [("blocked_matmul", "int8")]
    assert_close(result.outputs[0], F32(x @ weights.floats.T), 2e-2)


def test_halves_a_vector_and_no_rows(rng):
    weights, x = Weights(rng, 10, 64, zeros="float", dtype=F16), rng.standard_normal(64).astype(F16)
    [got], report = run_model(layer(weights, (), F16), x)
    assert_close(got, F16(x @ weights.floats.T), 1e-3)
    assert kernels(report) == [("blocked_matmul", "f32")]
    assert run_model(layer(weights, dtype=F16), np.zeros((2, 0, 64), F16))[0][0].shape == (2, 0, 10)


@pytest.mark.parametrize("zeros", ["packed", "float"])
@pytest.mark.parametrize("kind", ["in order", "shuffled", "uneven"])
def test_group_indices(rng, kind, zeros):
    groups = np.arange(96, dtype=np.int32) // 32
    groups = {"in order": groups, "shuffled": rng.permutation(groups), "uneven": rng.choice(groups, 96)}[kind]
    weights, x = Weights(rng, 12, 96, zeros=zeros, groups=groups), rng.standard_normal((1, 3, 96), F32)
    [got], report = run_model(layer(weights), x)
    assert_close(got, F32(x @ weights.floats.T))
    # With packed zero points, even indices that change nothing change ONNX Runtime's answer.
    if zeros == "float":
        assert_close(got, reference(layer(weights), [x])[0])
    assert (("blocked_matmul", "f32") in kernels(report)) == (kind != "uneven")


def test_weights_that_are_inputs(rng):
    weights, g = Weights(rng, 12, 96, zeros="packed"), Graph(21)
    arrays = [rng.standard_normal((3, 96), F32), weights.data, weights.scales.ravel(), weights.zeros.ravel()]
    names = [g.input(f"x{index}", array.dtype, [f"n{index}", *array.shape[1:]]) for index, array in enumerate(arrays)]
    [got], _ = run_model(g.model(g.MatMulNBits(*names, domain=CONTRIB, **weights.attributes)), *arrays)
    assert_close(got, F32(arrays[0] @ weights.floats.T))


def test_empty_weights_leave_the_bias(rng):
    weights, bias = Weights(rng, 5, 32), rng.standard_normal(5, F32)
    weights.data = weights.data[:0]
    [got], _ = run_model(layer(weights, bias=bias), np.ones((1, 2, 32), F32))
    assert_close(got, np.broadcast_to(bias, (1, 2, 5)))


@pytest.mark.parametrize(
    "change, message",
    [
        ({"bits": 3}, "bits must be 2, 4 or 8"),
        ({"block_size": 24}, "block_size must be a power of two"),
        ({"N": 6}, "B must have 6 x 32 elements"),
        ({"K": 60}, "A must have K columns"),
        ({"accuracy_level": 5}, "accuracy_level must lie between"),
        ({"weight_prepacked": 1}, "packed for a GPU"),
    ],
)
def test_bad_attributes(rng, change, message):
    with pytest.raises(qfuse.Error, match=message):
        qfuse.compile(layer(Weights(rng, 5, 64), **change))


def test_a_decoder_layer_takes_one_kernel_for_each_step(rng):
    g = Graph(21)
    x = g.input("x", F32, ["b", "s", 64])
    q, k, v = (Weights(rng, rows, 64).multiply(g, x, rng.standard_normal(rows, F32)) for rows in (64, 24, 24))
    gate, up = Weights(rng, 96, 64).multiply(g, q), Weights(rng, 96, 64).multiply(g, q)
    hidden = g.Mul(g.Mul(gate, g.Sigmoid(gate)), g.Add(up, rng.standard_normal(96, F32)))
    model = g.model(g.Add(x, Weights(rng, 64, 96).multiply(g, hidden)), g.Sub(k, v))
    compiled = qfuse.compile(model, threads=1)
    for length in (1, 13):
        feed = {"x": rng.standard_normal((2, length, 64), F32)}
        for got, want in zip(compiled.run(feed), reference(model, feed), strict=True):
            assert_close(got, want)
    assert kernels(compiled.report) == [("blocked_matmul", "f32")] * 3
    assert [compiled.report["fused"][name] for name in ("merge_projections", "blocked_gate")] == [1, 1]


def random_integers(rng, dtype, shape):
    limits = ml_dtypes.iinfo(dtype)
    return rng.integers(int(limits.min), int(limits.max) + 1, shape).astype(dtype)


@pytest.mark.parametrize(
    "dtype, shape, axis, block, has_zeros, fuses",
    [
        (INT4, (70, 9), 0, 32, False, True),
        (UINT4, (64, 9), 0, 16, False, True),
        (INT4, (9, 65), 1, 32, True, True),
        (UINT4, (10, 64), 1, 32, True, True),
        (np.int8, (70, 9), 0, 32, True, True),
        (np.uint8, (9, 64), 1, 32, False, True),
        (INT4, (20, 9), 0, 5, True, False),
        (UINT4, (2, 20, 3), 1, 16, True, False),
    ],
)
def test_blocked_dequantize_linear(rng, dtype, shape, axis, block, has_zeros, fuses):
    blocks = [-(-extent // block) if index == axis else extent for index, extent in enumerate(shape)]
    zeros = random_integers(rng, dtype, blocks) if has_zeros else None
    g, x = Graph(21), rng.standard_normal((3, shape[axis]), F32)
    w = g.DequantizeLinear(
        random_integers(rng, dtype, shape), rng.standard_normal(blocks, F32), zeros, axis=axis, block_size=block
    )
    left = g.input("x", F32, ["n", shape[axis]])
    model = g.model(g.Gemm(left, w, transB=axis) if len(shape) == 2 else g.MatMul(left, w))
    [got], report = run_model(model, x)
    assert_close(got, reference(model, [x])[0])
    assert (kernels(report) == [("blocked_matmul", "f32")]) == fuses


@pytest.mark.parametrize("form", ["f16 layer", "left", "left of a batch", "row for each block", "rows"])
def test_other_products_keep_their_weights_packed(rng, form):
    dtype, shape = {"f16 layer": (F16, (3, 64)), "left": (F32, (64, 3)), "left of a batch": (F32, (2, 64, 3))}.get(
        form, (F32, (3, 64))
    )
    g, x = Graph(21), rng.standard_normal(shape).astype(dtype)
    given = g.input("x", dtype, [64 if extent == 64 else f"n{extent}" for extent in shape])
    integers, scales = rng.integers(-8, 8, (5, 64), np.int8), rng.standard_normal((5, 2)).astype(dtype)
    if form == "row for each block":
        steps = g.Sub(g.Cast(integers.reshape(10, 32), to=TensorProto.FLOAT), rng.standard_normal((10, 1), F32))
        w = g.Reshape(g.Mul(steps, scales.reshape(10, 1)), [5, 64])
    elif form == "rows":
        zeros = rng.integers(-128, 128, 10, np.int8)
        w = g.Reshape(g.DequantizeLinear(integers.reshape(10, 32), scales.ravel(), zeros, axis=0), [5, 64])
    else:
        w = g.DequantizeLinear(integers, scales, axis=1, block_size=32)
    bias = rng.standard_normal(5).astype(dtype)
    model = g.model(g.MatMul(w, given) if "left" in form else g.Gemm(given, w, bias, transB=1))
    [got], report = run_model(model, x)
    assert_close(got, reference(model, [x])[0], 4e-3 if dtype == F16 else 1e-5)
    assert [entry for entry in kernels(report) if "matmul" in entry[0]] == [("blocked_matmul", "f32")]


def test_four_bits_with_a_scale_for_each_column(rng):
    g, x = Graph(21), rng.standard_normal((3, 45), F32)
    w = g.DequantizeLinear(
        random_integers(rng, UINT4, (45, 7)), rng.standard_normal(7, F32), random_integers(rng, UINT4, 7)
    )
    model = g.model(g.MatMul(g.input("x", F32, ["n", 45]), w))
    [got], report = run_model(model, x)
    assert_close(got, reference(model, [x])[0])
    assert kernels(report) == [("blocked_matmul", "f32")]


@pytest.mark.parametrize("dtype", [INT4, UINT4])
def test_quantizing_to_four_bits_saturates(rng, dtype):
    g, x = Graph(21), rng.standard_normal((3, 64), F32) * 9
    parameters = rng.uniform(0.5, 1, (3, 2)).astype(F32), random_integers(rng, dtype, (3, 2))
    integers = g.QuantizeLinear(g.input("x", F32, [3, 64]), *parameters, axis=1, block_size=32)
    model = g.model(g.DequantizeLinear(integers, *parameters, axis=1, block_size=32))
    assert_close(run_model(model, x)[0][0], reference(model, [x])[0])


def test_casts_to_four_bits_saturate_floats_and_wrap_integers():
    g = Graph(21)
    floats, integers = g.input("f", F32, ["n"]), g.input("i", np.int32, ["n"])
    model = g.model(*(g.Cast(x, to=to) for x in (floats, integers) for to in (TensorProto.INT4, TensorProto.UINT4)))
    outputs, _ = run_model(model, F32([-99, -2.9, 9, np.nan]), np.int32([-9, -2, 9, 16]))
    assert [y.tolist() for y in outputs] == [[-8, -2, 7, 0], [0, 0, 9, 0], [7, -2, -7, 0], [7, 14, 9, 0]]


def test_other_ops_refuse_four_bits():
    g = Graph(21)
    with pytest.raises(qfuse.Error, match=r"\(Transpose\): it does not take int4"):
        qfuse.compile(g.model(g.Transpose(np.zeros((2, 2), INT4))))


@pytest.mark.parametrize(
    "dtype, bits, shape, axes, has_zeros, fuses",
    [
        (INT4, 4, (10, 70), (0, 1), False, True),
        (UINT4, 4, (10, 64), (0, 1), False, True),
        (UINT4, 4, (10, 33), (0, -1), True, True),
        (np.uint8, 4, (10, 96), (0, 1), True, True),
        (np.uint8, 8, (10, 40), (0, 1), False, True),
        (np.uint8, 2, (10, 64), (0, 1), False, True),
        (np.uint8, 4, (10, 2, 64), (0, 2), True, False),
        (INT4, 4, (3, 10, 40), (1, 2), True, False),
        (INT4, 4, (40, 4), (0, 0), True, False),
    ],
)
def test_gather_block_quantized(rng, dtype, bits, shape, axes, has_zeros, fuses):
    blocks = list(shape)
    blocks[axes[1]] = -(-shape[axes[1]] // 32)

    def integers(extents):
        return (
            pack(rng.integers(0, 2**bits, extents), bits) if dtype == np.uint8 else random_integers(rng, dtype, extents)
        )

    g, indices = Graph(21), np.array([[0, 9, -10], [3, 99, -99]])
    rows = g.GatherBlockQuantized(
        integers(shape),
        g.input("i", np.int64, ["b", "s"]),
        rng.standard_normal(blocks, F32),
        integers(blocks) if has_zeros else None,
        domain=CONTRIB,
        bits=bits,
        block_size=32,
        gather_axis=axes[0],
        quantize_axis=axes[1],
    )
    [got], report = run_model(g.model(rows), indices)
    assert_close(got, reference(g.model(rows), [indices])[0])
    assert (("blocked_gather", "f32") in kernels(report)) == fuses


def test_a_tied_table(rng):
    weights, g, indices = Weights(rng, 50, 64), Graph(21), np.array([[7, 49, 0]])
    weights.data, weights.scales = g.constant(weights.data), g.constant(weights.scales)
    table = g.Reshape(weights.data, [50, 32])
    rows = g.GatherBlockQuantized(
        table, g.input("i", np.int64, ["b", "s"]), weights.scales, domain=CONTRIB, block_size=32
    )
    model = g.model(weights.multiply(g, rows))
    assert_close(run_model(model, indices)[0][0], F32(weights.floats[indices] @ weights.floats.T))
    assert "tied=1" in qfuse.compile(model, threads=1).ir("runtime")


LINALG = """
#all = affine_map<(a, b, c) -> (a, b, c)>
#block = affine_map<(a, b, c) -> {block_axes}>
func.func @main(%x: tensor<3x64xf32>) -> tensor<3x5xf32> {{
  %q = arith.constant dense<{integers}> : tensor<{shape}x{element}>
  %s = arith.constant dense<{scales}> : tensor<{blocks}xf32>
  %z = arith.constant dense<{zeros}> : tensor<{blocks}xf32>
  %empty = tensor.empty() : tensor<{shape}xf32>
  %w = linalg.generic {{indexing_maps = [#all, #block, #block, #all],
                       iterator_types = ["parallel", "parallel", "parallel"]}}
      ins(%q, %s, %z : tensor<{shape}x{element}>, tensor<{blocks}xf32>, tensor<{blocks}xf32>)
      outs(%empty : tensor<{shape}xf32>) {{
  ^bb0(%integer: {element}, %scale: f32, %zero: f32, %out: f32):
    %0 = arith.{cast} %integer : {element} to f32
    %1 = arith.subf %0, %zero : f32
    %2 = arith.mulf %1, %scale : f32
    linalg.yield %2 : f32
  }} -> tensor<{shape}xf32>
  %matrix = tensor.collapse_shape %w {groups} : tensor<{shape}xf32> into tensor<{matrix}xf32>
  %y = arith.constant dense<0.0> : tensor<3x5xf32>
  %r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> {matrix_axes}>,
                                      affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %matrix : tensor<3x64xf32>, tensor<{matrix}xf32>) outs(%y : tensor<3x5xf32>) -> tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}}
"""


@pytest.mark.parametrize(
    "element, cast, low, high, rows_first",
    [
        ("i4", "uitofp", 0, 16, True),
        ("i4", "sitofp", -8, 8, False),
        ("i8", "uitofp", 0, 256, False),
        ("i8", "sitofp", -128, 128, True),
        ("i8", "sitofp", 0, 16, True),
    ],
)
def test_the_arithmetic_in_linalg(rng, run, element, cast, low, high, rows_first):
    integers, scales = rng.integers(low, high, (5, 2, 32)), rng.integers(1, 99, (5, 2)) / 64
    zeros, x = rng.integers(low, high, (5, 2)) + 0.5, rng.standard_normal((3, 64), F32)
    want = x @ ((integers - zeros[..., None]) * scales[..., None]).reshape(5, 64).T
    layout = {"block_axes": "(a, b)", "groups": [[0], [1, 2]], "matrix": "5x64", "matrix_axes": "(n, k)"}
    if not rows_first:
        integers, scales, zeros = integers.transpose(1, 2, 0), scales.T, zeros.T
        layout = {"block_axes": "(a, c)", "groups": [[0, 1], [2]], "matrix": "64x5", "matrix_axes": "(k, n)"}
    text = LINALG.format(
        integers=integers.tolist(),
        scales=scales.tolist(),
        zeros=zeros.tolist(),
        shape="x".join(map(str, integers.shape)),
        blocks="x".join(map(str, scales.shape)),
        element=element,
        cast=cast,
        **layout,
    )
    result = run(text, [x])
    assert_close(result.outputs[0], F32(want))
    assert kernels(result.report) == [("blocked_matmul", "f32")]
