"""Formulas that normalization rewrites keep the model's own answer where that is not the textbook's."""

import math

import numpy as np
import pytest
from harness import Graph, assert_close

F32 = np.float32


def logsumexp_attention(g, mask):
    q, k, v = (g.input(name, F32, ["batch", "queries" if name == "q" else 5, 4]) for name in "qkv")
    scores = mask(g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), 0.5))
    return g.model(g.MatMul(g.Exp(g.Sub(scores, g.ReduceLogSumExp(scores, [2]))), v))


def by_logsumexp(scores, values):
    """In f32, step by step."""
    with np.errstate(all="ignore"):
        largest = scores.max(-1, keepdims=True)
        shift = np.where(np.isfinite(largest), largest, F32(0))
        total = np.log(np.exp(scores - shift).sum(-1, keepdims=True)) + shift
        return np.exp(scores - total) @ values


@pytest.mark.parametrize("fill", [-1e4, -1e7, -1e30, -math.inf])
@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("queries", [2, 5])
def test_logsumexp_on_a_fully_masked_row(run, rng, fill, adds, queries):
    """Beside -1e30 the logarithm vanishes, so the row is the sum of the values and not their mean."""
    q, k, v = rng.standard_normal((3, 2, 5, 4), F32)
    q, allowed = q[:, :queries], np.tri(queries, 5, -1, bool)
    q[1, -1, 0] = np.nan
    # The only key that this query sees has the score -inf.
    q[0, :, 0], k[0, 0, 0] = 1, -np.inf
    g = Graph(18)

    def mask(scores):
        condition = g.input("allowed", bool, ["queries", 5])
        return g.Add(scores, g.Where(condition, 0.0, fill)) if adds else g.Where(condition, scores, fill)

    # Small integers keep the sum with a large fill from depending on the product's last bit.
    q, k = np.round(q), np.round(k)
    result = run(logsumexp_attention(g, mask), [q, k, v, allowed])
    scores = q @ k.swapaxes(1, 2) * F32(0.5)
    masked = scores + np.where(allowed, F32(0), F32(fill)) if adds else np.where(allowed, scores, F32(fill))
    assert_close(result.outputs[0], by_logsumexp(masked, v))
    assert result.fused == {"attention": 1}


def norm_by_moments(length, clamped):
    g = Graph(18)
    x = g.input("x", F32, ["rows", length])
    mean = g.ReduceMean(x, [1])
    variance = g.Sub(g.ReduceMean(g.Mul(x, x), [1]), g.Mul(mean, mean))
    factor = g.Reciprocal(g.Sqrt(g.Add(g.Relu(variance) if clamped else variance, 1e-6)))
    scale, bias = np.linspace([1, 0], [2, 1], length, dtype=F32).T
    return g.model(g.Add(g.Mul(g.Sub(x, mean), g.Mul(factor, scale)), bias))


@pytest.mark.parametrize("clamped", [False, True])
@pytest.mark.parametrize("row", [[2**13 - 1, 2**13 + 1], [3e19, 4e19], [1, np.nan], [1, np.inf], [0, 0], [-1, 3]])
def test_moments_cancel_and_overflow_as_written(check, row, clamped):
    """The first row has the variance 1, and 0 in f32."""
    assert check(norm_by_moments(2, clamped), [np.array([row], F32)], "--verify").fused == {"layer_norm": 1}


@pytest.mark.parametrize("length", [7, 1024, 2500])
def test_moments_of_long_rows(check, rng, length):
    result = check(norm_by_moments(length, True), [rng.standard_normal((40, length), F32) + 1], "--threads", 2)
    assert result.fused == {"layer_norm": 1}


@pytest.mark.parametrize(
    ("storage", "low", "high", "fuses"),
    [(np.uint8, 0, 255, True), (np.int8, -128, 127, True), (np.int8, -127, 127, True), (np.uint8, 1, 255, False)],
)
def test_rounded_cast_turns_nan_into_zero(run, storage, low, high, fuses):
    x = np.array([[np.nan, np.inf, -np.inf, 0.25], [0.75, -0.25, 1e9, -3]], F32)
    g = Graph(18)
    steps = g.Clip(g.Add(g.Round(g.Div(g.input("x", F32, [2, 4]), 0.5)), 5.0), float(low), float(high))
    result = run(g.model(g.Transpose(g.Cast(steps, to=2 if storage is np.uint8 else 3))), [x])
    want = np.nan_to_num(np.clip(np.round(x * 2) + 5, low, high)).astype(storage).T
    assert_close(result.outputs[0], want)
    assert ("quantize_transpose" in result.fused) == fuses


@pytest.mark.parametrize("factor", [-0.70710678, -0.8])
def test_gelu_by_erfc(run, factor):
    model = f"""
    !x = tensor<?xf32>
    func.func @main(%x: !x) -> !x {{
      %half = arith.constant dense<0.5> : tensor<f32>
      %factor = arith.constant dense<{factor}> : tensor<f32>
      %0 = qfuse.mul %x, %half : (!x, tensor<f32>) -> !x
      %1 = qfuse.mul %x, %factor : (!x, tensor<f32>) -> !x
      %2 = math.erfc %1 : !x
      %3 = arith.mulf %0, %2 : !x
      return %3 : !x
    }}"""
    x = np.array([*np.linspace(-9, 9, 37), 3e38, -3e38, np.nan, np.inf], F32)
    result = run(model, [x])
    want = [value / 2 * math.erfc(value * factor) for value in x.tolist()]
    np.testing.assert_allclose(result.outputs[0], want, rtol=1e-6, atol=3e-7)
    assert result.fused == ({"gelu": 1} if factor > -0.8 else {})


def test_heads_are_split_between_a_quantize_and_its_transpose(check, rng):
    g = Graph()
    steps = g.QuantizeLinear(g.input("x", F32, ["batch", "length", 8]), 0.02, np.int8(3))
    model = g.model(g.Transpose(g.Reshape(steps, [0, 0, 2, 4]), perm=[0, 2, 1, 3]))
    assert check(model, [rng.standard_normal((2, 37, 8), F32)]).fused == {"quantize_transpose": 1}
