"""Checks a model's outputs against ONNX Runtime, and its fusions against the catalog."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import peer
from .applications.samples import make_samples
from .catalog import Model, obtain
from .compare import MEASURES, relative_error
from .inputs import Feed, Signature, make_feed, read_signature
from .tools import ToolError, float_products, import_package, lower

# Of the largest output.
TOLERANCE = 1e-4
# The same, for an f16 model against its f32 source. ONNX Runtime's own error on f16 is too large for a reference.
F16_TOLERANCE = 1e-2
# A quantized model's error against its float model, over that of ONNX Runtime's exact mode.
INT8_TOLERANCE = 1.2
# Batch, length and past.
_SHAPES = ((3, 11, 4), (1, 1, 9), (2, 70, 0))
_STEPS = 6
# One step of rounding can move a quantized transformer's output on one input by half its error, so many are needed.
_INT8_SHAPES = ((2, 24, 0),) * 20


@dataclass(frozen=True)
class Options:
    cache: Path
    threads: int
    # Whether to go through the three tools, and not the Python package.
    staged: bool
    peer_counts: bool


@dataclass
class Outcome:
    model: Model
    faults: list[str] = field(default_factory=list)
    fused: dict[str, int] = field(default_factory=dict)
    error: float = 0.0
    peer_counts: tuple[int, int | None] | None = None


def next_step(feed: Feed, outputs: list[NDArray[Any]]) -> Feed:
    """The inputs with which a model that has a cache goes on from `outputs`, greedily."""
    tokens = outputs[0][:, -1:].argmax(axis=-1)
    pasts = [name for name in feed if name.startswith("past")]
    step = feed | dict(zip(pasts, outputs[1:], strict=True))
    if "decoder_input_ids" in feed:
        return step | {"decoder_input_ids": tokens}
    mask = np.pad(feed["attention_mask"], ((0, 0), (0, 1)), constant_values=1)
    return step | {"input_ids": tokens, "attention_mask": mask, "position_ids": feed["position_ids"][:, -1:] + 1}


def _generation_error(compiled: Any, reference: Any, signature: Signature) -> float:
    """Each side goes on from its own tokens and its own cache."""
    ours = theirs = make_feed(signature, 2, 5, past=0)
    errors = []
    for _ in range(_STEPS):
        got, want = compiled.run(ours), reference.run(None, theirs)
        errors.append(relative_error(got, want))
        ours, theirs = next_step(ours, got), next_step(theirs, want)
    return max(errors)


def _float_error(model: Model, compiled: Any, path: Path, feeds: list[Feed], options: Options) -> float:
    exact = obtain(model.source, options.cache) if model.optimization == "f16" else path
    reference = peer.open_session(exact, options.threads)
    compare = MEASURES[model.task][0] if model.task in MEASURES else relative_error
    errors = [compare(compiled.run(feed), reference.run(None, feed)) for feed in feeds]
    if model.task.startswith("cached"):
        errors.append(_generation_error(compiled, reference, read_signature(path)))
    return max(errors)


def _int8_error(model: Model, compiled: Any, path: Path, feeds: list[Feed], options: Options) -> float:
    original = peer.open_session(obtain(model.source, options.cache), options.threads)
    exact = peer.open_session(path, options.threads, exact_int8=True)
    ours = theirs = 0.0
    for feed in feeds:
        want = original.run(None, feed)[0]
        ours += np.square(compiled.run(feed)[0] - want).sum()
        theirs += np.square(exact.run(None, feed)[0] - want).sum()
    return float(np.sqrt(ours / theirs))


def _fusion_faults(model: Model, report: dict[str, Any]) -> list[str]:
    fused = report["fused"]
    faults = []
    for name, want in (("attention", model.attention), ("bn_relu", model.bn_relu)):
        if (got := count(fused, name)) != want:
            reasons = {miss["reason"] for miss in report["missed"] if miss["fusion"] == name}
            faults.append("; ".join([f"{got} {name} fusions, not {want}", *sorted(reasons)[:3]]))
    if model.group == "blocked" and any(kernel["op"] == "matmul" for kernel in report["kernels"]):
        faults.append("a product has float weights")
    if model.rounds_activations and (floats := float_products(report)):
        faults.append(f"{len(floats)} products are not in int8, first {floats[0]}")
    return faults


def count(fused: dict[str, int], name: str) -> int:
    """The fusions of a kind, float or quantized."""
    return fused.get(name, 0) + fused.get(f"quantized_{name}", 0)


def _make_feeds(model: Model, path: Path) -> list[Feed]:
    if model.group == "applications":
        return list(make_samples(model.name, path))
    signature = read_signature(path)
    shapes = (
        _SHAPES[:2] if "pixel_values" in signature else _SHAPES + (_INT8_SHAPES if model.rounds_activations else ())
    )
    return [make_feed(signature, *shape, seed=seed) for seed, shape in enumerate(shapes)]


def check(model: Model, options: Options) -> Outcome:
    path = obtain(model.name, options.cache)
    feeds = _make_feeds(model, path)
    tolerance = F16_TOLERANCE if model.optimization == "f16" else TOLERANCE
    if model.task in MEASURES:
        tolerance = MEASURES[model.task][1]
    measure, limit = (_int8_error, INT8_TOLERANCE) if model.rounds_activations else (_float_error, tolerance)
    outcome = Outcome(model)
    qfuse = None if options.staged else import_package()
    failure = qfuse.Error if qfuse else ToolError
    with tempfile.TemporaryDirectory() as folder:
        try:
            compiled = (
                qfuse.compile(path, threads=options.threads) if qfuse else lower(path, Path(folder), options.threads)
            )
            outcome.error = measure(model, compiled, path, feeds, options)
        except failure as error:
            outcome.faults.append(str(error))
            return outcome
        if options.peer_counts and model.attention:
            outcome.peer_counts = peer.count_in_session(path, Path(folder)), peer.count_offline(path, model.task)
    outcome.fused = compiled.report["fused"]
    outcome.faults = _fusion_faults(model, compiled.report)
    if not outcome.error <= limit:
        outcome.faults.append(f"the error is {outcome.error:.3g}, above {limit}")
    return outcome
