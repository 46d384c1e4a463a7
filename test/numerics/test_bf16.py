"""bf16, as a tensor type and as `--precision bf16`."""

from pathlib import Path

import numpy as np
import pytest
from harness import Graph, assert_close, reference
from onnx import TensorProto

F32 = np.float32


def network(rng, convert):
    """A convolution, BN-ReLU, a transpose, a matmul and attention, on what `convert` makes of each f32 tensor."""
    g = Graph(22)

    def weights(*shape, deviation):
        return convert(g, rng.normal(0, deviation, shape).astype(F32))

    x = g.Conv(convert(g, g.input("x", F32, [2, 3, 6, 6])), weights(8, 3, 3, 3, deviation=0.2), pads=[1] * 4)
    spread = convert(g, rng.uniform(0.5, 1.5, 8).astype(F32))
    x = g.BatchNormalization(g.Abs(x), spread, weights(8, deviation=0.3), weights(8, deviation=0.3), spread)
    x = g.MatMul(g.Transpose(g.Relu(x), perm=[0, 2, 1, 3]), weights(6, 16, deviation=0.2))
    scores = g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2]))
    y = g.MatMul(g.Softmax(g.Mul(scores, convert(g, F32(0.125))), axis=-1), x)
    return g.model(g.Cast(y, to=TensorProto.FLOAT))


@pytest.mark.parametrize("as_type", [True, False])
@pytest.mark.parametrize("isa", ["avx2", "avx512_bf16", "amx"])
def test_says_what_it_computes_in(run, monkeypatch, as_type, isa):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    monkeypatch.setenv("QFUSE_MAX_ISA", isa)

    def build(narrows):
        return network(np.random.default_rng(1), lambda g, x: g.Cast(x, to=TensorProto.BFLOAT16) if narrows else x)

    x = np.random.default_rng(2).normal(size=(2, 3, 6, 6)).astype(F32)
    result = run(build(as_type), [x], *([] if as_type else ["--precision", "bf16"]))
    (want,) = reference(build(False), [x])
    assert_close(result.outputs[0], want, tolerance=2e-2)
    assert not (result.outputs[0].view(np.uint32) & 0xFFFF).any()
    assert result.fused["attention"] == result.fused["bn_relu"] == 1
    kernels = {kernel["op"]: kernel for kernel in result.report["kernels"]}
    has_instructions = isa != "avx2" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    for op in ("conv", "batch_norm", "matmul", "attention"):
        if has_instructions and op != "batch_norm":
            assert kernels[op]["arithmetic"] == "bf16"
        else:
            assert kernels[op]["arithmetic"] == "f32" and "bf16" in kernels[op]["reason"]


def test_a_stream_of_residuals_keeps_its_digits(run, rng):
    """Each layer adds far less than bf16's step at the stream's size."""
    g = Graph(17)
    y = g.input("x", F32, ["rows", 16])
    for _ in range(4):
        normalized = g.LayerNormalization(y, np.ones(16, F32))
        y = g.Add(g.MatMul(normalized, rng.normal(0, 0.05, (16, 16)).astype(F32)), y)
    model, x = g.model(y), rng.normal(1000, 1, (5, 16)).astype(F32)
    (want,) = reference(model, [x])
    assert_close(run(model, [x], "--precision", "bf16").outputs[0] - x, want - x, tolerance=2e-2)


def test_masked_rows_keep_their_meaning(run, rng):
    g = Graph()
    x, mask = g.input("x", F32, [2, 4, 8]), g.input("mask", F32, [2, 1, 4])
    scores = g.Add(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])), mask)
    model = g.model(g.MatMul(g.Softmax(scores, axis=-1), x))
    masks = np.stack([np.full((1, 4), np.finfo(F32).min), np.full((1, 4), -np.inf)]).astype(F32)
    inputs = [rng.normal(size=(2, 4, 8)).astype(F32), masks]
    got = run(model, inputs, "--precision", "bf16").outputs[0]
    assert_close(got[0], np.broadcast_to(inputs[0][0].mean(0), (4, 8)), tolerance=2e-2)
    assert np.isnan(got[1]).all()


def test_quantizing_transposes(run, rng):
    g = Graph(21)
    scale = g.Cast(F32(0.25), to=TensorProto.BFLOAT16)
    x = g.Cast(g.input("x", F32, [5, 37]), to=TensorProto.BFLOAT16)
    codes = g.Transpose(g.QuantizeLinear(x, scale, np.int8(3)))
    reals = g.Transpose(g.DequantizeLinear(g.input("y", np.int8, [37, 5]), scale, np.int8(3)))
    # Eighths are exact in bf16, and every other one is a tie.
    x, y = rng.integers(-200, 200, (5, 37)).astype(F32) / 8, rng.integers(-99, 99, (37, 5)).astype(np.int8)
    result = run(g.model(codes, g.Cast(reals, to=TensorProto.FLOAT)), [x, y])
    assert result.fused == {"quantize_transpose": 1, "transpose_dequantize": 1}
    assert_close(result.outputs[0], (np.rint(x * 4) + 3).astype(np.int8).T)
    assert_close(result.outputs[1], (y.astype(F32) - 3).T / 4, tolerance=0)
