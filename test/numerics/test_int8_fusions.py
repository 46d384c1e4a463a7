"""Quantized fusions against ONNX Runtime, which with its optimizations off runs these models in float."""

import itertools

import numpy as np
import pytest
from harness import Graph, assert_close, reference

I8, U8, F32 = np.int8, np.uint8, np.float32


def codes(rng, dtype, shape):
    return (rng.integers(0, 256, shape) - (128 if dtype == I8 else 0)).astype(dtype)


def weights(g, rng, shape, axis, zero_points=False):
    """Dequantized weights with one scale for each index of `axis`."""
    scales = rng.uniform(0.002, 0.004, shape[axis]).astype(F32)
    zeros = rng.integers(-9, 9, shape[axis]) * zero_points
    values = np.clip(rng.normal(0, 35, shape), -127, 127).astype(I8)
    return g.DequantizeLinear(values, scales, zeros.astype(I8), axis=axis)


def rounded(g, x, scale, zero):
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero), scale, zero)


def ran(result):
    return [kernel["op"] for kernel in result.report["kernels"] if kernel["arithmetic"] == "int8"]


def activations(g):
    return [
        lambda x: x,
        g.Relu,
        lambda x: g.Clip(x, -0.5, 2.0),
        g.Sigmoid,
        g.Tanh,
        g.HardSwish,
        lambda x: g.LeakyRelu(x, alpha=0.1),
        lambda x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5),
    ]


def matmul_epilogues(rng):
    g = Graph(21)
    x = g.DequantizeLinear(g.input("x", U8, ["batch", "rows", 40]), g.input("scale", F32, []), U8(120))
    floats = g.input("floats", F32, ["batch", "rows", 70])
    quantized = g.DequantizeLinear(g.input("codes", I8, ["batch", 1, 70]), 0.01, I8(-3))
    outputs = []
    for index, activate in enumerate(activations(g)):
        for residual in (None, floats, quantized):
            y = g.Add(g.MatMul(x, weights(g, rng, (40, 70), 1, index % 2)), rng.normal(size=70).astype(F32))
            y = activate(g.Add(residual, y) if residual else y)
            scale, zero = [(0.02, U8(100)), (None, None), (-0.03, I8(5))][(index + len(outputs)) % 3]
            outputs.append(g.QuantizeLinear(y, scale, zero) if scale else y)
    by_column = rng.uniform(0.01, 0.05, 70).astype(F32), codes(rng, I8, 70)
    outputs.append(g.QuantizeLinear(g.MatMul(x, weights(g, rng, (40, 70), 1)), *by_column, axis=2))
    inputs = [codes(rng, U8, (2, 67, 40)), F32(0.02), rng.normal(size=(2, 67, 70)).astype(F32)]
    return g.model(*outputs), [*inputs, codes(rng, I8, (2, 1, 70))]


def test_matmul_epilogues(check, rng):
    result = check(*matmul_epilogues(rng), steps=1)
    assert [kernel["op"] for kernel in result.report["kernels"]] == ["quantized_matmul"] * 25


def test_results_do_not_depend_on_threads_or_instructions(run, rng, monkeypatch):
    g = Graph(21)
    x = g.DequantizeLinear(g.input("x", U8, [300, 96]), 0.02, U8(120))
    y = g.Relu(g.Add(g.MatMul(x, weights(g, rng, (96, 200), 1)), rng.normal(size=200).astype(F32)))
    z = g.MatMul(rounded(g, y, 0.013, U8(0)), weights(g, rng, (200, 70), 1))
    model, inputs = g.model(g.Add(z, rng.normal(size=70).astype(F32))), [codes(rng, U8, (300, 96))]
    results = [run(model, inputs, "--threads", threads) for threads in (1, 3)]
    monkeypatch.setenv("QFUSE_MAX_ISA", "portable")
    for other in (results[1], run(model, inputs)):
        np.testing.assert_array_equal(other.outputs[0], results[0].outputs[0])


def test_residual_enlarges_the_product(check, rng):
    g = Graph(21)
    x = g.DequantizeLinear(g.input("x", I8, ["a", "b", 8]), 0.02, I8(3))
    y = g.Add(g.MatMul(x, weights(g, rng, (8, 5), 1)), g.input("r", F32, ["c", "d", 5]))
    check(g.model(y), [codes(rng, I8, (1, 1, 8)), rng.normal(size=(3, 4, 5)).astype(F32)])


def test_scales_of_rows_and_transposed_operands(check, rng):
    g = Graph(21)
    by_row = rng.uniform(0.01, 0.05, 9).astype(F32), codes(rng, U8, 9)
    x = g.DequantizeLinear(g.input("x", U8, [9, 20]), *by_row, axis=0)
    gemm = g.Gemm(x, weights(g, rng, (7, 20), 0, True), rng.normal(size=7).astype(F32), transB=1)
    a = g.DequantizeLinear(g.input("a", I8, ["batch", 6, 11]), F32([0.1]), I8([4]))
    b = g.DequantizeLinear(g.input("b", U8, ["batch", 13, 11]), 0.03, U8(99))
    model = g.model(gemm, g.MatMul(a, g.Transpose(b, perm=[0, 2, 1])))
    result = check(model, [codes(rng, U8, (9, 20)), codes(rng, I8, (3, 6, 11)), codes(rng, U8, (3, 13, 11))])
    assert ran(result) == ["quantized_matmul"] * 2


def test_scales_within_the_sum_stay_in_float(check, rng):
    g = Graph(21)
    x = g.DequantizeLinear(g.input("x", U8, [5, 16]), 0.02, U8(7))
    result = check(g.model(g.MatMul(x, weights(g, rng, (16, 16), 0))), [codes(rng, U8, (5, 16))])
    assert not ran(result) and "lies along axis 0" in result.report["missed"][0]["reason"]


def test_depth_that_could_overflow(run, refuse):
    g = Graph(21)
    a, b = g.input("a", U8, [1, "depth"]), g.input("b", U8, ["depth", 1])
    model = g.model(g.MatMul(g.DequantizeLinear(a, 1.0, U8(0)), g.DequantizeLinear(b, 1.0, U8(0))))

    def extremes(depth):
        return [np.full((1, depth), 255, U8), np.full((depth, 1), 255, U8)]

    assert_close(run(model, extremes(33025)).outputs[0], F32([[33025 * 255 * 255]]))
    assert "could overflow" in refuse(model, extremes(33026))


def test_dynamic_quantization(check, rng):
    g = Graph(21)
    x, scale, zero = g.DynamicQuantizeLinear(g.input("x", F32, ["batch", "length", 48]), outputs=3)
    outputs = []
    for heads in (4, 2, 2):
        sums = g.MatMulInteger(x, rng.integers(-63, 64, (48, 8 * heads)).astype(I8), zero, I8(0))
        y = g.Mul(g.Cast(sums, to=1), g.Mul(scale, rng.uniform(0.002, 0.004, 8 * heads).astype(F32)))
        outputs.append(g.Reshape(g.Add(rng.normal(size=8 * heads).astype(F32), y), [0, 0, heads, 8]))
    for x in (rng.normal(size=(2, 9, 48)), rng.random((1, 3, 48)), np.zeros((1, 2, 48))):
        result = check(g.model(*outputs), [x.astype(F32)])
        assert ran(result) == ["quantized_matmul"] and result.fused["merge_projections"] == 1


def test_the_layer_before_a_dynamic_quantization_finds_its_range(check, rng):
    g = Graph(21)
    y = g.LayerNormalization(g.input("x", F32, ["batch", "length", 48]), np.ones(48, F32))
    for _ in range(2):
        codes, scale, zero = g.DynamicQuantizeLinear(y, outputs=3)
        sums = g.MatMulInteger(codes, rng.integers(-63, 64, (48, 48)).astype(I8), zero, I8(0))
        y = g.Mul(g.Cast(sums, to=1), g.Mul(scale, F32(0.003)))
    for x in (rng.normal(size=(2, 9, 48)), np.zeros((1, 2, 48))):
        result = check(g.model(y), [x.astype(F32)])
        ops = [kernel["op"] for kernel in result.report["kernels"]]
        assert ops.count("layer_norm") == 1 and ops.count("quantized_matmul") == 2 and "extrema" not in ops


def test_convolutional_block(check, rng):
    """Every tensor between the input and the output has 8 bits."""
    g = Graph(21)

    def conv(x, outputs, inputs, **window):
        bias = g.DequantizeLinear(rng.integers(-99, 99, outputs).astype(np.int32), 0.003)
        return g.Conv(x, weights(g, rng, (outputs, inputs, 3, 3), 0), bias, pads=[1] * 4, **window)

    def grid(x):
        return rounded(g, x, 2**-5, U8(0))

    x = g.DequantizeLinear(g.input("x", I8, ["batch", 5, 12, 12]), 2**-6, I8(-7))
    stem = grid(g.MaxPool(grid(g.Relu(conv(x, 16, 5))), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
    block = grid(g.Relu(g.Add(conv(stem, 16, 16), stem)))
    joined = grid(g.Concat(block, grid(conv(stem, 16, 1, group=16)), axis=1))
    model = g.model(g.QuantizeLinear(g.Flatten(joined), 2**-5, U8(0)))
    result = check(model, [codes(rng, I8, (2, 5, 12, 12))], steps=1)
    assert ran(result).count("quantized_conv") == 3
    assert not {"quantize", "dequantize"} & {kernel["op"] for kernel in result.report["kernels"]}


@pytest.mark.parametrize("scale", [0.1, -0.1])
def test_max_pool_needs_a_positive_scale(check, rng, scale):
    g = Graph(21)
    pooled = g.MaxPool(g.DequantizeLinear(g.input("x", I8, [1, 3, 6, 6]), scale, I8(2)), kernel_shape=[2, 2])
    result = check(g.model(g.QuantizeLinear(pooled, scale, I8(2))), [codes(rng, I8, (1, 3, 6, 6))])
    assert ("keep_int8" in result.fused) == (scale > 0)


def test_add_and_multiply_are_bit_exact(check, rng):
    g = Graph(21)
    inputs, outputs = {"scale": F32(0.037), "zero": U8(77)}, []
    scale, zero = g.input("scale", F32, []), g.input("zero", U8, [])
    shapes = [((2, 3, 2051), (2, 3, 2051)), ((2, 3, 17), (3, 1)), ((5, 1), (1, 19)), ((4, 9), ()), ((), ())]
    for (left, right), combine in itertools.product(shapes, (g.Add, g.Mul)):
        a, b = f"a{len(outputs)}", f"b{len(outputs)}"
        inputs |= {a: codes(rng, U8, left), b: codes(rng, I8, right)}
        g.input(a, U8, [None] * len(left)), g.input(b, I8, right)
        y = combine(g.DequantizeLinear(a, scale, zero), g.DequantizeLinear(b, 0.02, I8(-9)))
        outputs.append(g.QuantizeLinear(g.Relu(y) if len(left) == 2 else y, 0.05, (I8 if right else U8)(11)))
    per_axis = g.DequantizeLinear("b2", F32([0.01, 0.02, 0.03]), I8([1, 2, 3]), axis=0)
    outputs.append(g.QuantizeLinear(g.Add(g.DequantizeLinear("a2", scale, zero), per_axis), 0.05, U8(9)))
    result = check(g.model(*outputs), inputs)
    assert (result.fused["quantized_add"], result.fused["quantized_mul"]) == (6, 5)


@pytest.mark.parametrize("rounds_scores", [False, True])
@pytest.mark.parametrize("quantizes_result", [False, True])
def test_attention_on_a_packed_projection(run, rng, rounds_scores, quantizes_result):
    g = Graph(21)
    x = g.DequantizeLinear(g.input("x", U8, ["batch", "length", 24]), 0.02, U8(128))
    mask = g.input("mask", F32, ["batch", 1, 1, "length"])
    pieces = g.Split(g.MatMul(x, weights(g, rng, (24, 3 * 42), 1)), axis=2, num_outputs=3, outputs=3)
    query, key, value = (
        rounded(g, g.Transpose(g.Reshape(piece, [0, 0, 2, 21]), perm=order), scale, I8(zero))
        for piece, order, scale, zero in zip(
            pieces, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), (0.02, 0.025, 0.03), (3, -4, 9), strict=True
        )
    )

    def score(y):
        return rounded(g, y, 0.11, I8(-5)) if rounds_scores else y

    p = g.Softmax(score(g.Add(score(g.Mul(score(g.MatMul(query, key)), 0.4)), mask)), axis=-1)
    if rounds_scores:
        p = rounded(g, p, 1 / 255, I8(-128))
        p = g.Where(g.IsNaN(p), 0.0, p)
    y = g.Reshape(g.Transpose(g.MatMul(rounded(g, p, 0.003, U8(0)), value), perm=[0, 2, 1, 3]), [0, 0, 42])
    model = g.model(g.QuantizeLinear(y, 0.02, U8(120)) if quantizes_result else y)
    hidden = np.zeros((2, 1, 1, 45))
    hidden[1, ..., 29:] = -1e4
    inputs = [codes(rng, U8, (2, 45, 24)), hidden.astype(F32)]

    result, (want,) = run(model, inputs, "--threads", 2), reference(model, inputs)
    assert [kernel["op"] for kernel in result.report["kernels"]] == ["quantized_matmul", "quantized_attention"]
    assert result.fused["attention"] == 1
    # A value that lies between two steps may round either way, and what follows then differs by a step or so.
    errors = np.abs(result.outputs[0].astype(np.float64) - want) * (0.02 if quantizes_result else 1)
    assert errors.max() < 0.07 and np.mean(errors > 1e-4) < 0.03


@pytest.mark.parametrize("dtype", [I8, U8])
def test_functions_of_one_byte(check, rng, dtype):
    g = Graph(21)
    x = g.DequantizeLinear(g.input("x", dtype, ["rows", 64]), 0.031, dtype(17))
    gate = rounded(g, g.HardSigmoid(x), 1 / 255, U8(0))
    results = [activate(x) for activate in activations(g)] + [g.Exp(x), g.Erf(x), g.Mul(x, gate), g.Add(gate, x)]
    outputs = [g.QuantizeLinear(y, 0.023, [U8(90), I8(-7)][index % 2]) for index, y in enumerate(results)]
    every = rng.permutation(256).astype(dtype).reshape(4, 64)
    result = check(g.model(*outputs), [every], steps=1)
    assert [kernel["op"] for kernel in result.report["kernels"]] == ["quantized_lookup"] * len(outputs)


def test_no_floats_between_the_layers_of_a_detector(check, rng):
    """SiLU, upsampling, concatenation and squeeze-and-excitation, as ONNX Runtime's quantizer writes them."""
    g = Graph(21)

    def layer(x, inputs, scale):
        y = rounded(g, g.Conv(x, weights(g, rng, (16, inputs, 1, 1), 0)), 0.03, U8(128))
        return rounded(g, g.Mul(y, rounded(g, g.Sigmoid(y), 1 / 255, U8(0))), scale, U8(14))

    fine = layer(g.DequantizeLinear(g.input("x", U8, ["batch", 8, 6, 6]), 0.02, U8(120)), 8, 0.02)
    coarse = layer(rounded(g, g.MaxPool(fine, kernel_shape=[2, 2], strides=[2, 2]), 0.02, U8(14)), 16, 0.01)
    larger = rounded(g, g.Resize(coarse, None, F32([1, 1, 2, 2])), 0.01, U8(14))
    y = layer(rounded(g, g.Concat(fine, larger, axis=1), 0.025, U8(12)), 32, 0.02)
    gate = layer(rounded(g, g.GlobalAveragePool(y), 0.004, U8(60)), 16, 0.005)
    result = check(g.model(g.QuantizeLinear(g.Mul(y, gate), 0.01, U8(50))), [codes(rng, U8, (2, 8, 6, 6))], steps=1)
    ops = [kernel["op"] for kernel in result.report["kernels"]]
    assert ops.count("quantized_conv") == 4 and ops.count("quantized_binary") == 1
    assert "dequantize" not in ops and "quantize" not in ops


def test_transposed_convolution(check, rng):
    g = Graph(21)
    x = g.DequantizeLinear(g.input("x", U8, ["batch", 8, 5, 5]), 0.02, U8(120))
    y = g.ConvTranspose(x, weights(g, rng, (8, 6, 2, 2), 1, zero_points=True), strides=[2, 2])
    result = check(g.model(g.QuantizeLinear(y, 0.02, U8(128))), [codes(rng, U8, (2, 8, 5, 5))], steps=1)
    assert "quantized_matmul" in ran(result)
