"""Real models that qfuse quantized, against float and against ONNX Runtime's static quantizer."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .. import peer, tools
from ..catalog import MODELS, obtain
from ..inputs import Feed, read_signature
from ..quantize import quantize
from . import samples

NAMES = ("minilm", "distilbert-sst-2", "resnet-50")
_CALIBRATED = 32
_BATCH = 8
# What dynamic quantization must keep of MiniLM's embeddings, and of a classifier's predictions.
_LEAST_COSINE = 0.99
_LEAST_AGREEMENT = 0.98


def _run_peer(path: Path, feed: Feed, threads: int, exact_int8: bool = False) -> NDArray[Any]:
    session = peer.open_session(path, threads, exact_int8=exact_int8)
    return np.concatenate([session.run(None, batch)[0] for batch in samples.split(feed, _BATCH)])


def _with_axis_scales(path: Path, folder: Path) -> Path:
    """The model at an opset whose DequantizeLinear takes a scale for each channel."""
    model = onnx.load(path)
    if all(entry.version >= 13 for entry in model.opset_import if not entry.domain):
        return path
    onnx.save(onnx.version_converter.convert_version(model, 13), folder / "upgraded.onnx")
    return folder / "upgraded.onnx"


def _compare(got: NDArray[Any], want: NDArray[Any], feed: Feed) -> tuple[float, float]:
    """The relative RMS error; and the mean cosine of pooled embeddings, or the share of equal predictions."""
    if want.ndim == 3:
        got, want = ((array * feed["attention_mask"][..., None]).sum(1) for array in (got, want))
        got, want = (array / np.linalg.norm(array, axis=1, keepdims=True) for array in (got, want))
        likeness = (got * want).sum(1).mean()
    else:
        likeness = np.mean(got.argmax(1) == want.argmax(1))
    return float(np.linalg.norm(got - want) / np.linalg.norm(want)), float(likeness)


def check(name: str, cache: Path, folder: Path, count: int, threads: int, flags: list[str]) -> bool:
    """Prints a row for each quantizer. The first inputs calibrate, and the `count` after them measure."""
    path = obtain(name, cache)
    signature = read_signature(path)
    is_text = "input_ids" in signature
    total = _CALIBRATED + count
    inputs = (
        samples.tokenize(samples.sentences(total), MODELS[name].source, signature) if is_text else samples.crops(total)
    )
    batches = samples.split({key: array[:_CALIBRATED] for key, array in inputs.items()}, _BATCH)
    feed = {key: array[_CALIBRATED:] for key, array in inputs.items()}
    want = _run_peer(path, feed, threads)

    def show(quantizer: str, got: NDArray[Any], floats: object = "") -> tuple[float, float]:
        error, likeness = _compare(got, want, feed)
        print(f"| {name} | {quantizer} | {error:.4f} | {likeness:.4f} | {floats} |", flush=True)
        return error, likeness

    def show_ours(mode: str, calibration: list[Feed]) -> tuple[float, float, int]:
        """The last result counts the products that ran in float though the quantizer gave no reason."""
        report = folder / "layers.json"
        quantized = tools.quantize(
            path, folder / f"{name}-{mode}", calibration, threads, "--report", str(report), *flags
        )
        got = quantized.run(feed)[0]
        floats = len(tools.float_products(quantized.report))
        layers = json.loads(report.read_text())["layers"]
        chosen = sum(not layer["quantized"] and layer["kind"] != "attention" for layer in layers)
        return *show(f"qfuse {mode}", got, floats), max(floats - chosen, 0)

    quantize(_with_axis_scales(path, folder), folder / "peer.onnx", "qdq", batches)
    their_error, _ = show("ONNX Runtime static", _run_peer(folder / "peer.onnx", feed, threads, exact_int8=True))
    error, _, floats = show_ours("static", batches)
    passed = error <= their_error and not floats
    if is_text:
        _, likeness, floats = show_ours("dynamic", [])
        passed &= likeness >= (_LEAST_COSINE if want.ndim == 3 else _LEAST_AGREEMENT) and not floats
    return passed
