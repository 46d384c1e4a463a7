"""The float fusions other than attention happen, and equal ONNX Runtime's unfused answer."""

import math

import numpy as np
import pytest
from harness import Graph


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def statistics(rng, channels):
    """Scale, bias, mean and variance."""
    return [*normal(rng, 3, channels), rng.uniform(0.5, 2, channels).astype(np.float32)]


def batch_norm(g, rng, x, channels):
    return g.BatchNormalization(x, *statistics(rng, channels), epsilon=0.1)


RELUS = {
    "relu": lambda g, x: g.Relu(x),
    "clip": lambda g, x: g.Clip(x, 0.0),
    "max": lambda g, x: g.Max(0.0, x),
    "select": lambda g, x: g.Where(g.Greater(0.0, x), 0.0, x),
}


@pytest.mark.parametrize("relu", RELUS)
def test_bn_relu(check, rng, relu):
    g = Graph()
    x = g.input("x", np.float32, ["batch", 3, "length"])
    data = normal(rng, 2, 3, 19)
    data[0, 1, 2] = np.nan
    assert check(g.model(RELUS[relu](g, batch_norm(g, rng, x, 3))), [data]).fused == {"bn_relu": 1}


@pytest.mark.parametrize("axis", range(4))
def test_bn_relu_in_pieces_on_any_axis(check, rng, axis):
    shape = (32, 3, 224, 224)
    along = [extent if index == axis else 1 for index, extent in enumerate(shape)]
    scale, bias, mean, variance = (vector.reshape(along) for vector in statistics(rng, shape[axis]))
    g = Graph()
    x = g.input("x", np.float32, shape)
    y = g.Add(g.Mul(g.Div(g.Sub(x, mean), g.Sqrt(g.Add(variance, 1e-3))), scale), bias)
    result = check(g.model(g.Relu(y)), [rng.random(shape, np.float32) * 4 - 2])
    assert result.fused == {"bn_relu": 1} and len(result.report["kernels"]) == 1


def test_select_that_drops_nan_is_not_a_relu(check, rng):
    g = Graph()
    y = batch_norm(g, rng, g.input("x", np.float32, [1, 3]), 3)
    result = check(g.model(g.Where(g.Greater(y, 0.0), y, 0.0)), [np.float32([[np.nan, 1, -1]])])
    assert not result.fused and "turns NaN into 0" in result.report["missed"][0]["reason"]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("per_axis", [False, True])
@pytest.mark.parametrize("transpose_first", [False, True])
def test_quantizing_transposes(check, rng, dtype, per_axis, transpose_first):
    """The parameters arrive at run time, and every extent is 4 so that a wrong axis still runs."""
    shape = (4,) if per_axis else ()
    feed = {
        "x": rng.integers(-300, 300, (4, 4, 4)).astype(np.float32) / 4,
        "q": rng.integers(0, 256, (4, 4, 4)).astype(dtype),
        "scale": rng.choice(np.float32([0.5, 0.3, 1.7]), shape),
        "zero": rng.integers(1, 100, shape).astype(dtype),
    }
    g = Graph()
    for name, value in feed.items():
        g.input(name, value.dtype, ["n", 4, 4] if value.ndim == 3 else shape)

    def pair(step, x):
        if transpose_first:
            return step(g.Transpose(x, perm=[1, 2, 0]), "scale", "zero", axis=1)
        return g.Transpose(step(x, "scale", "zero", axis=1), perm=[1, 2, 0])

    result = check(g.model(pair(g.QuantizeLinear, "x"), pair(g.DequantizeLinear, "q")), feed, tolerance=0)
    assert result.fused == {"quantize_transpose": 1, "transpose_dequantize": 1}


ACTIVATIONS = {
    "relu": lambda g, x: g.Relu(x),
    "relu6": lambda g, x: g.Min(g.Max(x, 0.0), 6.0),
    "sigmoid": lambda g, x: g.Div(1.0, g.Add(1.0, g.Exp(g.Neg(x)))),
    "tanh": lambda g, x: g.Tanh(x),
    "leaky": lambda g, x: g.LeakyRelu(x, alpha=0.2),
    "silu": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "hard swish": lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=0.25, beta=0.4)),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_convolution_block(check, rng, activation):
    """Two convolutions share weights and have norms of their own; the second adds the first's result."""
    g = Graph()
    x = g.input("x", np.float32, ["batch", 8, "height", "width"])
    weights = g.constant(normal(rng, 8, 4, 3, 3) / 4)
    first = g.Relu(batch_norm(g, rng, g.Conv(x, weights, normal(rng, 8), group=2, pads=[1] * 4), 8))
    second = batch_norm(g, rng, g.Conv(first, weights, group=2, pads=[1] * 4), 8)
    result = check(g.model(ACTIVATIONS[activation](g, g.Add(first, second))), [normal(rng, 2, 8, 5, 6)])
    assert result.fused == {"conv_epilogue": 2, "fold_norm": 2}


def test_norm_in_pieces_folds_into_a_matmul(check, rng):
    g = Graph()
    y = g.Gemm(g.input("x", np.float32, ["rows", 6]), normal(rng, 5, 6), normal(rng, 5), alpha=0.7, beta=2.0, transB=1)
    scale, bias, mean, deviation = statistics(rng, 5)
    result = check(g.model(g.Add(g.Mul(g.Div(g.Sub(y, mean), deviation), scale), bias)), [normal(rng, 3, 6)])
    assert result.fused == {"matmul_epilogue": 1, "fold_norm": 4}


def test_residual_that_enlarges_the_product(check, rng):
    g = Graph()
    x, other = g.input("x", np.float32, ["a", "b", 6]), g.input("other", np.float32, ["c", "d", 5])
    model = g.model(g.Add(other, g.MatMul(x, normal(rng, 6, 5))))
    assert check(model, [normal(rng, 1, 1, 6), normal(rng, 2, 3, 5)]).fused == {"matmul_epilogue": 1}


def test_bias_after_a_residual_that_widens_the_product(check, rng):
    g = Graph()
    x, other = g.input("x", np.float32, [3, 6]), g.input("other", np.float32, [3, 5])
    model = g.model(g.Add(g.Add(g.MatMul(x, normal(rng, 6, 1)), other), normal(rng, 5)))
    assert check(model, [normal(rng, 3, 6), normal(rng, 3, 5)]).fused == {"matmul_epilogue": 1}


def test_merged_projections(check, rng):
    g = Graph()
    x = g.input("x", np.float32, ["batch", "length", 8])
    products = [g.MatMul(x, normal(rng, 8, width)) for width in (8, 4, 4)]
    products[1] = g.Add(products[1], normal(rng, 4))
    result = check(g.model(*(g.Reshape(y, [0, 0, -1, 2]) for y in products)), [normal(rng, 2, 3, 8)])
    assert result.fused["merge_projections"] == 1
    assert [kernel["op"] for kernel in result.report["kernels"]].count("matmul") == 1


GATES = {
    "erf": lambda g, x: g.Erf(g.Div(x, math.sqrt(2))),
    "tanh": lambda g, x: g.Tanh(g.Mul(math.sqrt(2 / math.pi), g.Add(x, g.Mul(0.044715, g.Pow(x, 3.0))))),
    "fast": lambda g, x: g.Tanh(g.Mul(g.Mul(x, 0.7978845608), g.Add(1.0, g.Mul(g.Mul(0.044715, x), x)))),
}


@pytest.mark.parametrize("gate", GATES)
def test_gelu_however_it_is_bracketed(check, rng, gate):
    g = Graph()
    forms = [
        lambda x: g.Mul(g.Mul(x, g.Add(GATES[gate](g, x), 1.0)), 0.5),
        lambda x: g.Mul(g.Mul(0.5, x), g.Add(1.0, GATES[gate](g, x))),
        lambda x: g.Mul(g.Add(1.0, GATES[gate](g, x)), g.Mul(0.5, x)),
        lambda x: g.Mul(x, g.Mul(0.5, g.Add(1.0, GATES[gate](g, x)))),
        lambda x: g.Mul(x, g.Add(0.5, g.Mul(0.5, GATES[gate](g, x)))),
    ]
    outputs = [form(g.input(f"x{index}", np.float32, ["n"])) for index, form in enumerate(forms)]
    assert check(g.model(*outputs), list(normal(rng, 5, 100) * 3)).fused == {"gelu": 5}


def test_almost_gelu(check, rng):
    g = Graph()
    x = g.input("x", np.float32, [100])
    result = check(g.model(g.Mul(g.Mul(x, g.Add(g.Erf(g.Mul(x, 0.7)), 1.0)), 0.5)), [normal(rng, 100)])
    assert not result.fused and "0.700000" in result.report["missed"][0]["reason"]


DIVISIONS = {
    "division": lambda g, x, variance: g.Div(x, g.Sqrt(variance)),
    "reciprocal": lambda g, x, variance: g.Mul(g.Reciprocal(g.Sqrt(variance)), x),
    "power": lambda g, x, variance: g.Mul(x, g.Pow(variance, -0.5)),
}


@pytest.mark.parametrize("division", DIVISIONS)
@pytest.mark.parametrize("centered", [False, True])
def test_layer_norm_in_pieces(check, rng, division, centered):
    g = Graph()
    x = g.input("x", np.float32, ["batch", 3, 20])
    if centered:
        x = g.Sub(x, g.Div(g.ReduceSum(x, [2]), 20.0))
    y = DIVISIONS[division](g, x, g.Add(0.25, g.ReduceMean(g.Pow(x, 2.0), axes=[-1])))
    result = check(g.model(g.Add(g.Mul(normal(rng, 20), y), normal(rng, 20))), [normal(rng, 2, 3, 20) + 2])
    assert result.fused == {"layer_norm": 1}


def test_layout_goes_through_concat_pad_slice_and_reductions(check, rng):
    g = Graph()
    x = g.input("x", np.float32, ["batch", 3, 6, 7])
    y = g.Concat(g.Conv(x, normal(rng, 4, 3, 1, 1)), x, axis=1)
    y = g.Slice(g.Pad(g.Relu(batch_norm(g, rng, y, 7)), [0, 0, 1, 0, 0, 0, 0, 2], 0.5), [1], [6], [1])
    y = g.Softmax(g.Mul(y, g.ReduceMean(y, axes=[2])), axis=1)
    y = g.Conv(g.Pad(y, [0, 0, 1, 2, 0, 0, 0, 1]), normal(rng, 2, 5, 3, 3))
    assert check(g.model(y), [normal(rng, 2, 3, 6, 7)]).fused == {"bn_relu": 1}


def test_disable_gives_the_same_answer(check, rng):
    g = Graph(20)
    x = g.input("x", np.float32, ["rows", 6])
    y = g.LayerNormalization(g.Gelu(g.MatMul(x, normal(rng, 6, 5))), normal(rng, 5))
    assert not check(g.model(g.Relu(batch_norm(g, rng, y, 5))), [normal(rng, 3, 6)], "--disable", "all").fused


@pytest.mark.parametrize("is_quantized", [False, True])
def test_projections_of_an_empty_tensor(run, rng, is_quantized):
    def project():
        weights = g.DequantizeLinear(rng.integers(-9, 9, (4, 6), np.int8), 0.5) if is_quantized else normal(rng, 4, 6)
        return g.Reshape(g.MatMul(rows, weights), [0, 0, 2, 3])

    g, x = Graph(), np.zeros((1, 0, 4), np.int8 if is_quantized else np.float32)
    rows = g.input("x", x.dtype, x.shape)
    rows = g.DequantizeLinear(rows, 0.5) if is_quantized else rows
    assert [y.shape for y in run(g.model(project(), project()), [x]).outputs] == [(1, 0, 2, 3)] * 2
