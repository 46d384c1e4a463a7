"""Rotary embedding, the gated feed-forward and the residual norm, as exporters spell them, against ONNX Runtime."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference

F32 = np.float32


def check(g, outputs, feed, fused):
    model = g.model(*outputs)
    want = reference(model, feed)
    for disable in (), ["all"]:
        compiled = qfuse.compile(model, threads=1, disable=disable)
        for got, wanted in zip(compiled.run(feed), want, strict=True):
            assert_close(got, wanted, 2e-3 if got.dtype == np.float16 else 1e-5)
        if not disable:
            assert {name: compiled.report["fused"].get(name, 0) for name in fused} == fused
            kernels = [kernel["op"] for kernel in compiled.report["kernels"]]
    return kernels


def cut(g, x, first, end, step=1):
    return g.Slice(x, [first], [end], [-1], [step])


def interleave(g, a, b):
    return g.Reshape(g.Concat(g.Unsqueeze(a, [-1]), g.Unsqueeze(b, [-1]), axis=-1), [0, 0, 0, -1])


def by_pairs(g, a, b, cos, sin):
    return g.Sub(g.Mul(a, cos), g.Mul(sin, b)), g.Add(g.Mul(b, cos), g.Mul(a, sin))


def llama(g, x, cos, sin, size=20):
    turned = g.Concat(g.Neg(cut(g, x, size // 2, size)), cut(g, x, 0, size // 2), axis=-1)
    return g.Add(g.Mul(x, cos), g.Mul(turned, sin))


def neox(g, x, cos, sin):
    return g.Concat(llama(g, cut(g, x, 0, 12), cos, sin, 12), cut(g, x, 12, 20), axis=-1)


def gptj(g, x, cos, sin):
    turned = interleave(g, g.Neg(cut(g, x, 1, 20, 2)), cut(g, x, 0, 20, 2))
    return g.Add(g.Mul(sin, turned), g.Mul(cos, x))


def halves(g, x, cos, sin):
    return g.Concat(*by_pairs(g, *g.Split(x, axis=-1, num_outputs=2, outputs=2), cos, sin), axis=-1)


def some_halves(g, x, cos, sin):
    return g.Concat(*by_pairs(g, cut(g, x, 0, 6), cut(g, x, 6, 12), cos, sin), cut(g, x, 12, 20), axis=-1)


def complex_numbers(g, x, cos, sin):
    pairs = g.Reshape(x, [0, 0, 0, 10, 2])
    return interleave(g, *by_pairs(g, *(g.Gather(pairs, index, axis=-1) for index in (0, 1)), cos, sin))


def unbound(g, x, cos, sin):
    parts = g.Split(g.Reshape(x, [0, 0, 0, 10, 2]), axis=-1, num_outputs=2, outputs=2)
    return interleave(g, *by_pairs(g, *(g.Squeeze(part, [-1]) for part in parts), cos, sin))


def backwards(g, x, cos, sin):
    turned = g.Concat(g.Neg(cut(g, x, 0, 10)), cut(g, x, 10, 20), axis=-1)
    return g.Add(g.Mul(x, cos), g.Mul(turned, sin))


@pytest.mark.parametrize(
    "spelling, columns, count",
    [
        (llama, 20, 1),
        (neox, 12, 1),
        (gptj, 20, 1),
        (halves, 10, 1),
        (some_halves, 6, 1),
        (complex_numbers, 10, 1),
        (unbound, 10, 1),
        (backwards, 20, 0),
        (llama, 1, 0),
    ],
)
def test_rotary(rng, spelling, columns, count):
    g = Graph(21)
    x = g.input("x", F32, ["batch", 3, "length", 20])
    tables = [g.input(name, F32, [1, 1, "length", columns]) for name in ("cos", "sin")]
    feed = {name: rng.standard_normal((1, 1, 5, columns), F32) for name in tables}
    feed[x] = rng.standard_normal((2, 3, 5, 20), F32)
    kernels = check(g, [spelling(g, x, *tables)], feed, {"rotary": count})
    assert (kernels == ["rotary"]) == bool(count)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [8, 16])
def test_onnxs_rotary_embedding(rng, interleaved, rotated):
    g = Graph(23)
    feed = {g.input("x", F32, ["batch", "length", 48]): rng.standard_normal((2, 5, 48), F32)}
    feed[g.input("positions", np.int64, ["batch", "length"])] = rng.integers(0, 9, (2, 5))
    tables = rng.standard_normal((2, 9, rotated // 2), F32)
    y = g.RotaryEmbedding("x", *tables, "positions", interleaved=interleaved, rotary_embedding_dim=rotated, num_heads=3)
    check(g, [y], feed, {"rotary": 1})


@pytest.mark.parametrize("dtype", [F32, np.float16])
@pytest.mark.parametrize("form", ["silu", "gelu with biases", "one product"])
def test_gated_feed_forward(rng, form, dtype):
    g = Graph(21)
    feed = {g.input("x", dtype, ["batch", "length", 8]): rng.standard_normal((2, 5, 8)).astype(dtype)}
    weights, biases = rng.standard_normal((2, 8, 21)).astype(dtype), rng.standard_normal((2, 21)).astype(dtype)
    if form == "one product":
        gate, up = g.Split(g.MatMul("x", np.hstack(weights)), axis=-1, num_outputs=2, outputs=2)
    else:
        gate, up = (g.MatMul("x", matrix) for matrix in weights)
    if form == "gelu with biases":
        y = g.Mul(g.Add(up, biases[1]), g.Gelu(g.Add(gate, biases[0]), approximate="tanh"))
    else:
        y = g.Mul(g.Mul(gate, g.Sigmoid(gate)), up)
    assert check(g, [y], feed, {"gated_feed_forward": 1}) == ["matmul", "gated"]


@pytest.mark.parametrize("after_product", [False, True])
def test_residual_and_rms_norm(rng, after_product):
    g = Graph(23)
    feed = {g.input(name, F32, ["batch", "length", 20]): rng.standard_normal((2, 5, 20), F32) for name in "xr"}
    total = g.Add("r", g.MatMul("x", rng.standard_normal((20, 20), F32)) if after_product else "x")
    norm = g.RMSNormalization(total, rng.standard_normal(20, F32), epsilon=0.1)
    kernels = check(g, [g.Mul(norm, total)], feed, {"residual_norm": int(not after_product)})
    assert kernels == (["matmul", "layer_norm"] if after_product else ["residual_norm"])
