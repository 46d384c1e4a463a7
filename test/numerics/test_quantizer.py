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
    layers = quantize(model, batches, "--max-error", "inf")
    measured = relative_error(run(quantize.output, batches[0]).outputs[0], want)
    assert layers["second"]["error"] == pytest.approx(measured, rel=0.2)
    assert layers["second"]["error"] > 10 * layers["first"]["error"]
    assert quantize.done.stdout.splitlines()[1].endswith("second")

    assert quantize(model, batches, "--exclude", "sec*")["second"]["reason"] == "excluded"
    result = run(quantize.output, batches[0])
    assert len(int8_ops(result)) == 1 and relative_error(result.outputs[0], want) < 0.025


def test_an_inaccurate_layer_stays_in_float(quantize, run, rng):
    model, batches = perceptron(rng, outlier=300), batches_of(rng, 64, 32)
    layers = quantize(model, batches, "--save-ranges", quantize.ranges)
    assert layers["first"]["quantized"] and not layers["second"]["quantized"]
    assert layers["second"]["error"] > 0.1 and "output error is above 10" in layers["second"]["reason"]
    assert relative_error(run(quantize.output, batches[0]).outputs[0], reference(model, batches[0])[0]) < 0.025
    assert quantize(model, None, "--load-ranges", quantize.ranges) == layers


def test_saved_ranges_know_the_layers_that_no_batch_reached(quantize, rng):
    g = Graph()
    model = g.model(*(g.MatMul(g.input(x, np.float32, [None, 8]), normal(rng, 8, 8), name=x + "_layer") for x in "ab"))
    layers = quantize(model, [{"a": normal(rng, 4, 8), "b": normal(rng, 0, 8)}], "--save-ranges", quantize.ranges)
    assert layers["a_layer"]["quantized"] and layers["b_layer"]["reason"] == "no calibration batch reached it"
    assert quantize(model, None, "--load-ranges", quantize.ranges) == layers


def test_ranges_that_were_saved_before_an_attention_fused(quantize, rng):
    g = Graph(23)
    x = g.MatMul(g.input("x", np.float32, [1, 2, "t", 8]), normal(rng, 8, 8), name="first")
    quantize.ranges.write_text('{"version": 1, "ranges": {"first:input": [-3, 3]}}')
    layers = quantize(g.model(g.Attention(x, x, x, name="heads")), None, "--load-ranges", quantize.ranges)
    assert layers["first"]["quantized"] and layers["heads"]["reason"] == "the loaded ranges have none for it"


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
    layers = quantize(model, batches_of(rng, 4, 3, 16, 16), "--mode", mode, "--tune-for", "vnni")
    assert [layer["kind"] for layer in layers.values()] == ["conv", "conv", "depthwise", "conv"]
    result = run(quantize.output, [x])
    assert int8_ops(result).count("quantized_conv") == 4
    assert relative_error(result.outputs[0], reference(model, [x])[0]) < 0.04
    if mode == "static":
        # The pieces of the concat have its scale, so only the input is ever quantized or copied as floats.
        ops = [kernel["op"] for kernel in result.report["kernels"]]
        assert ops.count("quantize") == 1 and "dequantize" not in ops and "loop" not in ops


def convolve(g, rng, x, inputs, outputs, side=1, gains=1.0, **options):
    """`gains` multiplies the weights, and broadcasts with them."""
    w = normal(rng, outputs, inputs, side, side, deviation=(side * side * inputs) ** -0.5) * F32(gains)
    return g.Conv(x, w, pads=[side // 2] * 4, **options)


def silu(g, x):
    return g.Mul(x, g.Sigmoid(x))


@pytest.mark.parametrize("side", [8, "side"])
def test_integers_pass_through_a_detector(quantize, run, rng, side):
    g = Graph(18)

    def layer(x, inputs, outputs, side=1):
        return silu(g, convolve(g, rng, x, inputs, outputs, side, gains=1.6))

    left, right = g.Split(layer(g.input("x", F32, ["batch", 4, side, side]), 4, 16), axis=1, num_outputs=2, outputs=2)
    fine = layer(g.Concat(left, right, g.Add(right, layer(right, 8, 8, 3)), axis=1), 24, 8)
    coarse = layer(g.MaxPool(fine, kernel_shape=[2, 2], strides=[2, 2]), 8, 8)
    y = layer(g.Concat(fine, g.Resize(coarse, None, F32([1, 1, 2, 2])), axis=1), 16, 8)
    gate = g.Sigmoid(convolve(g, rng, g.GlobalAveragePool(y), 8, 8))
    model, x = g.model(convolve(g, rng, g.Mul(y, gate), 8, 4)), normal(rng, 2, 4, 8, 8)
    quantize(model, batches_of(rng, 4, 4, 8, 8), "--tune-for", "vnni")
    assert relative_error(run(quantize.output, [x]).outputs[0], reference(model, [x])[0]) < 0.08

    fused = tool("qfuse-opt", quantize.output, "--qfuse-fuse").stdout
    moved = re.findall(
        r"(?:concat|extract_slice %|qfuse\.pool|qfuse\.gather).* tensor<(?:[\d?]+x){4}(\w+)>$", fused, re.M
    )
    assert len(moved) >= 5 and set(moved) == {"i8"}
    # Only what a sum reads, the gate, and the model's result are written as floats.
    written = re.findall(r"quantized_conv .*x(\w+)>$", fused, re.M)
    assert written == ["i8", "f32", "i8", "i8", "i8", "f32", "f32"]


@pytest.mark.parametrize("groups", [1, 4, 16])
def test_channels_of_unequal_range(quantize, run, rng, groups):
    """The second layer undoes the first one's gains, so the narrow channels matter as much as the wide ones."""
    g = Graph()
    gains = np.geomspace(1, 60, 16)
    hidden = g.Relu(convolve(g, rng, g.input("x", F32, [1, 8, 12, 12]), 8, 16, gains=gains.reshape(-1, 1, 1, 1)))
    undone = np.repeat(1 / gains.reshape(groups, -1), 16 // groups, axis=0)[..., None, None]
    model = g.model(convolve(g, rng, hidden, 16 // groups, 16, 3, undone, group=groups, name="second"))
    batches, x = batches_of(rng, 1, 8, 12, 12), normal(rng, 1, 8, 12, 12)
    flags = ("--tune-for", "vnni", "--max-error", "inf")

    def error():
        return relative_error(run(quantize.output, [x]).outputs[0], reference(model, [x])[0])

    quantize(model, batches, "--save-ranges", quantize.ranges, *flags)
    equalized, text = error(), quantize.output.read_text()
    quantize(model, None, "--load-ranges", quantize.ranges, *flags)
    assert quantize.output.read_text() == text

    saved = json.loads(quantize.ranges.read_text())
    quantize.ranges.write_text(json.dumps({"version": 1, "ranges": saved["ranges"]}))
    quantize(model, None, "--load-ranges", quantize.ranges, *flags)
    assert equalized < 0.05 and equalized < error() / 3

    saved["channels"]["second:input"] = {"low": [0], "high": [1], "mean": [0]}
    quantize.ranges.write_text(json.dumps(saved))
    assert "other channels for 'second:input'" in quantize.refuse(model, None, "--load-ranges", quantize.ranges)


def test_the_bias_makes_up_for_rounded_weights(quantize, run, rng):
    g = Graph()
    # Every weight but the first rounds down, by 0.4 steps.
    w = np.full((2, 32, 1, 1), 0.4, F32)
    w[:, 0] = 127
    model = g.model(g.Conv(g.input("x", F32, [1, 32, 32, 32]), w))
    batches = [{"x": rng.uniform(0, 2, (1, 32, 32, 32)).astype(F32)}]
    quantize(model, batches)
    difference = run(quantize.output, batches[0]).outputs[0] - reference(model, batches[0])[0]
    assert abs(difference.mean()) < 0.01 * 31 * 0.4


def test_slow_layers_stay_in_float(quantize, run, rng, monkeypatch):
    g = Graph()
    y = convolve(g, rng, g.input("x", F32, [1, 3, 32, 32]), 3, 64, 3, name="short")
    y = convolve(g, rng, y, 1, 64, 3, group=64, name="depthwise")
    y = convolve(g, rng, convolve(g, rng, y, 64, 64, name="wide"), 64, 16, name="narrow")
    y = convolve(g, rng, y, 16, 32, 3, name="winograd")
    model = g.model(convolve(g, rng, g.GlobalAveragePool(y), 32, 4, name="tiny"))
    batches = batches_of(rng, 1, 3, 32, 32, count=2)
    layers = quantize(model, batches, "--tune-for", "avx2")
    assert [name for name, layer in layers.items() if layer["quantized"]] == ["wide", "tiny"]
    reasons = {"short": "27 terms", "depthwise": "depthwise", "narrow": "16 outputs", "winograd": "Winograd"}
    assert all(reason in layers[name]["reason"] for name, reason in reasons.items())
    assert "short (float: slower in int8" in quantize.done.stdout
    assert int8_ops(run(quantize.output, batches[0])) == ["quantized_conv"] * 2
    assert all(layer["quantized"] for layer in quantize(model, batches, "--tune-for", "vnni").values())
    monkeypatch.setenv("QFUSE_MAX_ISA", "avx2")
    assert quantize(model, batches) == layers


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
        (good, ["--max-error", 0], "largest error must be above 0"),
        (None, ["--mode", "dynamic", "--save-ranges", quantize.ranges], "no ranges to save"),
    ]
    for batches, flags, message in cases:
        assert re.search(message, quantize.refuse(model, batches, *flags))
    for text, message in [
        ("[" * 100_000, "holds no saved ranges"),
        ("{", "is not JSON"),
        ('{"version": 2, "ranges": {}}', "version"),
        ('{"version": 1, "ranges": {"first:input": [2, 1]}}', "is not [low, high]"),
        ('{"version": 1, "ranges": {}, "channels": {"a": {"low": [0], "high": [], "mean": []}}}', "for each channel"),
        ('{"version": 1, "ranges": {"first:input": [0, 1]}}', "none for 'second:input'"),
    ]:
        quantize.ranges.write_text(text)
        assert message in quantize.refuse(model, None, "--load-ranges", quantize.ranges)
