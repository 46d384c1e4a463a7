"""Calibrated int8 attention against float, over a grid of shapes."""

import itertools
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from .. import peer, tools

_TEXT = """<ir_version: 10, opset_import: ["" : 18]>
attention (float[batch, length, {width}] x) => (float[batch, length, {width}] y)
<int64[4] heads = {{0, 0, {heads}, -1}}, int64[3] merged = {{0, 0, -1}}, float two = {{2}}, float root = {{{root}}}> {{
  product = MatMul(x, weights)
  packed = Add(product, bias)
  q, k, v = Split<axis = 2, num_outputs = 3>(packed)
  key = {key}
  q4 = Reshape(q, heads)
  k4 = Reshape(key, heads)
  v4 = Reshape(v, heads)
  qt = Transpose<perm = [0, 2, 1, 3]>(q4)
  kt = Transpose<perm = [0, 2, 3, 1]>(k4)
  vt = Transpose<perm = [0, 2, 1, 3]>(v4)
  raw = MatMul(qt, kt)
  scores = Div(raw, root)
  probabilities = Softmax<axis = -1>(scores)
  context = MatMul(probabilities, vt)
  turned = Transpose<perm = [0, 2, 1, 3]>(context)
  y = Reshape(turned, merged)
}}"""


def _make_model(path: Path, width: int, heads: int, doubles_key: bool) -> None:
    key = "Mul(k, two)" if doubles_key else "Identity(k)"
    model = onnx.parser.parse_model(_TEXT.format(width=width, heads=heads, root=(width / heads) ** 0.5, key=key))
    random = np.random.default_rng(width)
    for name, shape in (("weights", (width, 3 * width)), ("bias", (3 * width,))):
        values = random.normal(0, width**-0.5, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, path)


def check(folder: Path, threads: int) -> bool:
    """Each shape is calibrated on four other sequences of its length."""
    print("| width | heads | key * 2 | length | share of the tolerance used, batch 1 | batch 32 |")
    print("|---" * 6 + "|")
    random, passed = np.random.default_rng(0), True
    for index, case in enumerate(itertools.product((256, 768), (4, 8), (False, True), (124, 384))):
        width, heads, doubles_key, length = case
        _make_model(folder / "attention.onnx", width, heads, doubles_key)
        reference = peer.open_session(folder / "attention.onnx", threads)
        calibration, *feeds = (
            {"x": random.standard_normal((batch, length, width), np.float32)} for batch in (4, 1, 32)
        )
        quantized = tools.quantize(folder / "attention.onnx", folder / f"attention{index}", [calibration], threads)
        shares = []
        for feed in feeds:
            got, want = quantized.run(feed)[0], reference.run(None, feed)[0]
            shares.append((np.abs(got - want) / (0.1 * np.abs(want) + 0.1 * np.abs(want).max())).max())
            passed &= shares[-1] <= 1 and any(k["op"] == "quantized_attention" for k in quantized.report["kernels"])
        print("|", " | ".join([*map(str, case), *(f"{share:.2f}" for share in shares)]), "|", flush=True)
    return passed
