"""qfuse-quantize, from a float model to the results of the quantized one."""

import json
import re

import numpy as np
import pytest
from harness import Graph, reference, save, tool

F32 = np.float32


def normal(rng, *shape, deviation=1.0):
    return rng.normal(0, deviation, shape).astype(F32)


def relative_error(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def int8_ops(result):
    return [kernel["op"] for kernel in result.report["kernels"] if kernel["arithmetic"] == "int8"]


class Quantizer:
    def __init__(self, folder):
        self.folder, self.output, self.ranges = folder, folder / "quantized.mlir", folder / "ranges.json"

    def invoke(self, model, batches, *flags):
        self.output.unlink(missing_ok=True)
        if batches is not None:
            calibration = self.folder / f"calibration{len(list(self.folder.iterdir()))}"
            calibration.mkdir()
            for index, batch in enumerate(batches):
                np.savez(calibration / f"batch{index}.npz", **batch)
            flags = ("--calibration", calibration, *flags)
        mode = () if "--mode" in flags else ("--mode", "static")
        common = ("-o", self.output, "--report", self.folder / "layers.json", "--threads", 1)
        return tool("qfuse-quantize", save(model, self.folder), *common, *mode, *flags)

    def __call__(self, model, batches, *flags):
        """Gives the layers of the report, by name."""
        self.done = self.invoke(model, batches, *flags)
        assert self.done.returncode == 0, self.done.stderr
        return {layer["name"]: layer for layer in json.loads((self.folder / "layers.json").read_text())["layers"]}

    def refuse(self, model, batches, *flags):
        done = self.invoke(model, batches, *flags)
        assert done.returncode == 1 and "error:" in done.stderr and not self.output.exists()
        return done.stderr


@pytest.fixture
def quantize(tmp_path):
    return Quantizer(tmp_path)


def perceptron(rng, outlier=1.0):
    """`outlier` scales a hidden unit that the last layer all but ignores."""
    g = Graph()
    first, second = normal(rng, 32, 48, deviation=0.2), normal(rng, 10, 48, deviation=0.2)
    first[:, 0] *= outlier
    second[:, 0] /= outlier
    hidden = g.Relu(g.Add(g.MatMul(g.input("x", F32, ["batch", 32]), first, name="first"), normal(rng, 48)))
    return g.model(g.Gemm(hidden, second, normal(rng, 10), transB=1, name="second"))


def batches_of(rng, *shape, count=4):
    return [{"x": normal(rng, *shape)} for _ in range(count)]


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_perceptron(quantize, run, rng, mode):
    model, x = perceptron(rng), normal(rng, 50, 32)
    layers = quantize(model, batches_of(rng, 64, 32) if mode == "static" else None, "--mode", mode)
    result = run(quantize.output, [x])
    assert int8_ops(result) == ["quantized_matmul"] * 2
    assert 1e-4 < relative_error(result.outputs[0], reference(model, [x])[0]) < 0.025
    assert all(0.001 < layer["weight_error"] < 0.01 for layer in layers.values())
    if mode == "static":
        assert "calibrating: 4/4" in quantize.done.stderr
        types = re.findall(r"qfuse\.quantize .* -> tensor<\?x\d+x(u?i8)>", quantize.output.read_text())
        assert types == ["i8", "ui8"]


def test_report_shows_the_layer_to_exclude(quantize, run, rng):
    model, batches = perceptron(rng, outlier=300), batches_of(rng, 64, 32)
    want = reference(model, batches[0])[0]
    layers = quantize(model, batches)
    measured = relative_error(run(quantize.output, batches[0]).outputs[0], want)
    assert layers["second"]["error"] == pytest.approx(measured, rel=0.2)
    assert layers["second"]["error"] > 10 * layers["first"]["error"]
    assert quantize.done.stdout.splitlines()[1].endswith("second")

    assert quantize(model, batches, "--exclude", "sec*")["second"]["reason"] == "excluded"
    result = run(quantize.output, batches[0])
    assert len(int8_ops(result)) == 1 and relative_error(result.outputs[0], want) < 0.025


def test_methods_and_saved_ranges(quantize, rng):
    model, batches = perceptron(rng), batches_of(rng, 2000, 32)
    batches[2]["x"][0, :2] = 100, -60
    found = {}
    for method in ("minmax", "percentile", "entropy"):
        quantize(model, batches, "--method", method, "--percentile", 99.9, "--save-ranges", quantize.ranges)
        found[method] = json.loads(quantize.ranges.read_text())["ranges"]["first:input"]
    assert found["minmax"] == [-60, 100]
    values = np.concatenate([batch["x"] for batch in batches])
    assert found["percentile"] == pytest.approx(np.percentile(values, [0.1, 99.9]), abs=0.04)
    assert 3 < -found["entropy"][0] == found["entropy"][1] < 10

    calibrated = quantize.output.read_text()
    quantize(model, None, "--load-ranges", quantize.ranges)
    assert quantize.output.read_text() == calibrated


@pytest.mark.parametrize("flags", [("--method", "minmax"), ("--method", "entropy"), ("--mode", "dynamic")])
def test_zeros_get_a_usable_scale(quantize, run, flags):
    g = Graph()
    w = F32([[0, 1], [0, 2]])
    model = g.model(g.Add(g.MatMul(g.input("x", F32, [1, 2]), w), F32([5, 6])))
    quantize(model, [{"x": np.zeros((1, 2), F32)}], *flags)
    for x in (F32([[0, 0]]), F32([[0, 3]])):
        np.testing.assert_allclose(run(quantize.output, [x]).outputs[0], x @ w + [5, 6], rtol=1e-5)


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_convolutions(quantize, run, rng, mode):
    g = Graph()

    def conv(x, outputs, inputs, **window):
        y = g.Conv(x, normal(rng, outputs, inputs, 3, 3, deviation=(9 * inputs) ** -0.5), pads=[1] * 4, **window)
        mean, bias = normal(rng, 2, outputs, deviation=0.1)
        return g.BatchNormalization(y, 1 + bias, bias, mean, 1 + mean**2)

    stem = g.MaxPool(g.Relu(conv(g.input("x", F32, ["batch", 3, 16, 16]), 16, 3)), kernel_shape=[2, 2])
    block = g.Relu(g.Add(conv(stem, 16, 16), stem))
    joined = g.Concat(block, g.Relu(conv(block, 16, 1, group=16)), axis=1)
    model, x = g.model(conv(joined, 8, 32)), normal(rng, 2, 3, 16, 16)
    layers = quantize(model, batches_of(rng, 4, 3, 16, 16), "--mode", mode)
    assert [layer["kind"] for layer in layers.values()] == ["conv", "conv", "depthwise", "conv"]
    result = run(quantize.output, [x])
    assert int8_ops(result).count("quantized_conv") == 4
    assert relative_error(result.outputs[0], reference(model, [x])[0]) < 0.04
    if mode == "static":
        # The pieces of the concat have its scale, so only the input is ever quantized or copied as floats.
        ops = [kernel["op"] for kernel in result.report["kernels"]]
        assert ops.count("quantize") == 1 and "dequantize" not in ops and "loop" not in ops


@pytest.mark.parametrize("doubles_key", [False, True])
def test_attention(quantize, run, rng, doubles_key):
    g = Graph(18)
    projection = g.MatMul(g.input("x", F32, ["batch", "length", 64]), normal(rng, 64, 192, deviation=0.125))
    query, key, value = g.Split(g.Add(projection, normal(rng, 192)), axis=2, num_outputs=3, outputs=3)

    def heads(x, order):
        return g.Transpose(g.Reshape(x, [0, 0, 4, 16]), perm=order)

    scores = g.MatMul(heads(query, [0, 2, 1, 3]), heads(g.Mul(key, 2.0) if doubles_key else key, [0, 2, 3, 1]))
    y = g.MatMul(g.Softmax(g.Div(scores, 8.0), axis=-1), heads(value, [0, 2, 1, 3]))
    model, x = g.model(g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, 64])), normal(rng, 2, 37, 64)
    quantize(model, batches_of(rng, 4, 31, 64))
    result, (want,) = run(quantize.output, [x]), reference(model, [x])
    assert [kernel["op"] for kernel in result.report["kernels"]] == [
        "quantize",
        "quantized_matmul",
        "quantized_attention",
    ]
    np.testing.assert_allclose(result.outputs[0], want, rtol=0.1, atol=0.1 * np.abs(want).max())
    unfused = run(quantize.output, [x], "--disable", "attention")
    assert relative_error(result.outputs[0], unfused.outputs[0]) < 1e-3

    quantize(model, batches_of(rng, 4, 31, 64), "--exclude", "attention")
    result = run(quantize.output, [x])
    assert int8_ops(result) == ["quantized_matmul"] and result.fused["attention"] == 1


def test_errors(quantize, rng):
    model, good = perceptron(rng), batches_of(rng, 2, 32, count=1)
    cases = [
        ([], [], "the calibration set is empty"),
        (None, [], "the calibration set is empty"),
        (batches_of(rng, 0, 32), [], "the calibration set is empty"),
        (None, ["--calibration", quantize.folder / "absent"], "cannot read the calibration set"),
        ([*good, {"x": np.full((1, 32), np.nan, F32)}], [], r"batch1\.npz: input 'x' holds NaN"),
        ([{"x": np.full((1, 32), np.inf, F32)}], [], r"batch0\.npz: .*'first:input' holds NaN or infinity"),
        ([*good, *batches_of(rng, 2, 31)], [], r"batch1\.npz: .*'x'"),
        ([{"y": good[0]["x"]}], [], r"no array for input 'x', only \[y\]"),
        (good, ["--exclude", "frist"], "cannot exclude 'frist'.*nearest is 'first'"),
        (good, ["--percentile", 101], "percentile"),
        (None, ["--mode", "dynamic", "--save-ranges", quantize.ranges], "no ranges to save"),
    ]
    for batches, flags, message in cases:
        assert re.search(message, quantize.refuse(model, batches, *flags))
    for text, message in [
        ("[" * 100_000, "holds no saved ranges"),
        ("{", "is not JSON"),
        ('{"version": 2, "ranges": {}}', "version"),
        ('{"version": 1, "ranges": {"first:input": [2, 1]}}', "is not [low, high]"),
        ('{"version": 1, "ranges": {"first:input": [0, 1]}}', "none for 'second:input'"),
    ]:
        quantize.ranges.write_text(text)
        assert message in quantize.refuse(model, None, "--load-ranges", quantize.ranges)
