"""The quantizer's mode `weights`, against rounding to nearest in NumPy."""

import numpy as np
import pytest
import qfuse
from harness import Graph, reference
from test_generator import continue_greedily, make_folder
from test_quantizer import F32, Quantizer, normal, relative_error


@pytest.fixture
def quantize(tmp_path):
    quantizer = Quantizer(tmp_path)
    quantizer.output = tmp_path / "quantized.mlirbc"
    return quantizer


def round_to_nearest(rows, bits, block):
    """Each block's largest magnitude becomes the lowest integer, as in ONNX Runtime's quantizer."""
    parts, half = [], 2 ** (bits - 1)
    for part in np.split(rows, range(block, rows.shape[1], block), axis=1):
        scale = np.take_along_axis(part, abs(part).argmax(1, keepdims=True), 1) / -half
        parts.append(np.clip(np.round(part / scale), -half, half - 1) * scale)
    return np.concatenate(parts, axis=1)


def linear(w, dtype=F32):
    g = Graph()
    return g.model(g.MatMul(g.input("x", dtype, ["rows", len(w)]), w.astype(dtype), name="layer"))


@pytest.mark.parametrize(("bits", "block", "depth"), [(4, 32, 96), (4, 16, 37), (8, 64, 100), (4, 128, 9)])
def test_error_is_below_that_of_rounding_to_nearest(quantize, run, rng, bits, block, depth):
    w = normal(rng, depth, 50)
    layer = quantize(linear(w), None, "--mode", "weights", "--bits", bits, "--block", block)["layer"]
    result = run(quantize.output, [np.eye(depth, dtype=F32)])
    assert [(kernel["op"], kernel["arithmetic"]) for kernel in result.report["kernels"]] == [("blocked_matmul", "f32")]
    error = relative_error(result.outputs[0], w)
    assert layer["weight_error"] == pytest.approx(error, rel=1e-3) and layer["error"] is None
    assert 0.1 / 2**bits < error < 0.97 * relative_error(round_to_nearest(w.T, bits, block).T, w)


@pytest.mark.parametrize("dtype", [F32, np.float16])
def test_epilogue_and_int8_activations(quantize, run, rng, dtype):
    g = Graph()
    x = g.input("x", dtype, ["batch", 64])
    w, bias = normal(rng, 64, 64, deviation=0.1).astype(dtype), normal(rng, 64).astype(dtype)
    model, x = g.model(g.Relu(g.Add(g.Gemm(x, w, bias, transB=1), x))), normal(rng, 5, 64).astype(dtype)
    quantize(model, None, "--mode", "weights", "--bits", 8, "--activations", "int8")
    result = run(quantize.output, [x])
    assert [(kernel["op"], kernel["arithmetic"]) for kernel in result.report["kernels"]] == [("blocked_matmul", "int8")]
    assert result.outputs[0].dtype == dtype
    assert relative_error(result.outputs[0].astype(F32), reference(model, [x])[0].astype(F32)) < 0.01


def test_extreme_weights(quantize, run):
    w = np.zeros((32, 5), F32)
    w[:, 1], w[:, 2], w[:, 3], w[:2, 4] = 1e-44, -3.0, 1e-30, (2e38, -2e38)
    quantize(linear(w), None, "--mode", "weights")
    got = run(quantize.output, [np.eye(32, dtype=F32) / 64]).outputs[0] * 64
    np.testing.assert_allclose(got, w, rtol=0.08, atol=1e-40)
    for bad in (np.nan, np.inf):
        w[7, 0] = bad
        assert quantize(linear(w), None, "--mode", "weights")["layer"]["reason"] == "a weight is not finite"


def language_model(rng, tying):
    """Two columns of the hidden state are far larger than the others."""
    g = Graph()
    table, gains = normal(rng, 400, 64), np.ones(64, F32)
    gains[[3, 40]] = 40
    ids, positions = (g.input(name, np.int64, ["batch", "length"]) for name in ("ids", "positions"))
    stored = g.constant(table)
    hidden = g.Add(g.Gather(stored, ids, name="tokens"), g.Gather(normal(rng, 8, 64), positions, name="positions"))
    hidden = g.Mul(hidden, g.Gather(1 + normal(rng, 400, 64, deviation=0.1), positions, name="cosines"))
    head = g.Transpose(stored) if tying == "transpose" else table.T.copy()
    feed = {"ids": rng.integers(0, 400, (2, 50)), "positions": rng.integers(0, 8, (2, 50))}
    return g.model(g.MatMul(g.Mul(hidden, gains), head, name="head")), feed


@pytest.mark.parametrize("tying", ["transpose", "copy"])
def test_tied_tables_are_stored_once(quantize, run, rng, tying):
    model, feed = language_model(rng, tying)
    layers = quantize(model, None, "--mode", "weights")
    assert layers["tokens"]["shared"] and layers["tokens"]["quantized"] and not layers["head"]["shared"]
    assert "small beside" in layers["positions"]["reason"] and "factors" in layers["cosines"]["reason"]
    floats, blocked = (400 + 8) * 64 * 4, 400 * (32 + 2 * 5)
    assert floats + blocked < quantize.output.stat().st_size < floats + 1.5 * blocked
    result = run(quantize.output, feed)
    assert result.fused["blocked_gather"] == result.fused["blocked_matmul"] == 1
    assert relative_error(result.outputs[0], reference(model, feed)[0]) < 0.1

    layers = quantize(model, None, "--mode", "weights", "--exclude", "embedding")
    assert [name for name, layer in layers.items() if layer["quantized"]] == ["head"]


def test_large_inputs_get_the_smaller_errors(quantize, run, rng):
    w, gains = normal(rng, 64, 200), np.ones(64, F32)
    gains[[3, 40]] = 40
    x = normal(rng, 100, 64) * gains
    errors = []
    for batches in (None, [{"x": normal(rng, 100, 64) * gains}]):
        layer = quantize(linear(w), batches, "--mode", "weights")["layer"]
        errors.append(relative_error(run(quantize.output, [x]).outputs[0], x @ w))
    assert errors[1] < 0.7 * errors[0] and layer["error"] == pytest.approx(errors[1], rel=0.25)


def test_random_tokens_stand_in_for_batches(quantize, run, rng):
    model, feed = language_model(rng, "copy")
    head = quantize(model, None, "--mode", "weights")["head"]
    assert "weighted by random tokens" in quantize.done.stdout and head["error"] < 0.7 * head["weight_error"]

    g = Graph()
    rows = g.Reshape(g.Gather(normal(rng, 20, 32), g.input("ids", np.int64, ["length"])), [7, 32])
    assert quantize(g.model(g.MatMul(rows, normal(rng, 32, 8), name="head")), None, "--mode", "weights")["head"][
        "quantized"
    ]
    assert "weighted by nothing, as the batch of random tokens" in quantize.done.stdout


def test_random_tokens_have_room_in_a_cache_that_does_not_grow(quantize, rng):
    g = Graph(24)
    x = g.MatMul(g.Gather(normal(rng, 20, 32), g.input("ids", np.int64, ["batch", "length"])), normal(rng, 32, 8))
    quantize(g.model(g.TensorScatter(g.input("past", F32, ["batch", "room", 8]), x)), None, "--mode", "weights")
    assert "weighted by random tokens" in quantize.done.stdout


def test_a_decoder_keeps_its_names_and_its_cache(quantize, tmp_path):
    prompt, folder = [5, 6, 7], tmp_path / "decoder"
    folder.mkdir()
    layers = quantize(make_folder(folder) / "model.onnx", None, "--mode", "weights", "--bits", 8)
    assert len(layers) == 6 and all(layer["quantized"] for layer in layers.values())
    assert "weighted by random tokens" in quantize.done.stdout
    exact = qfuse.Generator(folder, threads=1)
    (folder / "model.onnx").unlink()
    quantize.output.rename(folder / "model.mlirbc")
    rounded = qfuse.Generator(folder, threads=1)
    assert rounded.model.inputs == exact.model.inputs and rounded.model.outputs == exact.model.outputs
    assert rounded.model.ties() == exact.model.ties() and len(rounded.model.ties()) == 2
    assert list(rounded.generate(prompt, max_new_tokens=4)) == continue_greedily(prompt, 4)


def test_bad_options(quantize, rng):
    model = linear(normal(rng, 32, 4))
    for flags, message in [
        (("--mode", "weights", "--bits", 3), "4 or 8 bits"),
        (("--mode", "weights", "--block", 0), "multiple of 16"),
        (("--mode", "weights", "--block", 24), "multiple of 16"),
        (("--mode", "weights", "--save-ranges", quantize.ranges), "no ranges to save"),
        (("--mode", "dynamic", "--bits", 8), "for the mode 'weights'"),
    ]:
        assert message in quantize.refuse(model, None, *flags)


def test_python(rng):
    w, x = normal(rng, 64, 16), normal(rng, 3, 64)
    errors = {}
    for bits in (4, 8):
        model = qfuse.quantize(linear(w), mode="weights", bits=bits, block=16, activations="int8", threads=1)
        errors[bits] = relative_error(model.run({"x": x})[0], x @ w)
        assert model.report["kernels"][0]["arithmetic"] == "int8"
        assert model.report["quantization"]["layers"][0]["weight_error"] < 1.5 / 2**bits
    assert errors[8] < 0.01 < errors[4] < 0.1
    for keywords, message in [({"bits": 0}, "4 or 8 bits"), ({"block": 0}, "multiple of 16")]:
        with pytest.raises(qfuse.Error, match=message):
            qfuse.quantize(linear(w), mode="weights", **keywords)
    layers = qfuse.quantize(linear(w), [x], max_error=1e-4, tune_for="vnni", threads=1).report["quantization"]["layers"]
    assert "output error" in layers[0]["reason"]
