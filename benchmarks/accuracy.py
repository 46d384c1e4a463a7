"""Measures the error of an engine's answers."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from test.models import catalog, check
from test.models.compare import MEASURES

from . import files, rows
from .engines import Feed
from .figures import AS_ACCURATE
from .rows import Engine, Row
from .worker import Worker

Outputs = list[NDArray[Any]]

# Of the largest output. A peer may approximate more than qfuse's contract allows.
TOLERANCE, PEER_TOLERANCE = 1e-4, 2e-3
# Of the outputs' norm. The contract bounds each op, and a model adds their errors up; this catches a wrong answer.
BF16_TOLERANCE = 0.1
# One step of rounding moves a quantized model's error on a single input too far to tell two engines apart by it.
INT8_INPUTS = 4


def load(worker: Worker, row: Row, engine: Engine, feed: Feed, threads: int) -> tuple[float, Outputs]:
    """Gives the milliseconds to the first result, and the outputs to check, stacked over the inputs of an int8 row."""
    options = dict(engine.options)
    if engine.kind == "ort":
        options["extents"] = files.name_extents(row, feed)
    path = files.obtain(row, engine.file)
    first_ms, outputs = worker.call("load", engine.kind, str(path), feed, engine.threads or threads, options)
    if row.float_model:
        others = (worker.call("run", files.make_feed(row, seed=seed)) for seed in range(1, INT8_INPUTS))
        outputs = [np.stack(each) for each in zip(outputs, *others, strict=True)]
    return first_ms, outputs


def _remember_outputs(row: Row, engine: Engine, feed: Feed) -> Outputs:
    def compute() -> Outputs:
        with closing(Worker()) as worker:
            return load(worker, row, engine, feed, 1)[1]

    model = files.obtain(row, engine.file)
    inputs = f"{INT8_INPUTS}x" if row.float_model else ""
    name = f"{model.stem}-{inputs}{row.batch}x{row.length}+{row.past}.{engine.name}"
    outputs: Outputs = files.remember(name, [model], compute)
    return outputs


class Checker:
    """Compares with ONNX Runtime's outputs, with its optimizations off, for the float model."""

    def __init__(self, row: Row, feed: Feed) -> None:
        model = catalog.MODELS.get(row.model)
        exact_row = replace(row, model=model.source) if model and model.optimization == "f16" else row
        self._wanted = _remember_outputs(exact_row, rows.REFERENCE, feed)
        self._order = np.inf if row.arithmetic == "f32" else 2
        # A peer within this error is accurate, however small qfuse's is.
        self.accurate_error = PEER_TOLERANCE
        self._limit = BF16_TOLERANCE if row.bf16 else TOLERANCE
        self._compare: Callable[[Outputs, Outputs], float] | None = None
        if exact_row is not row:
            self._limit = self.accurate_error = check.F16_TOLERANCE
        if model and model.task in MEASURES:
            self._compare, self._limit = MEASURES[model.task]
            self.accurate_error = max(self._limit, PEER_TOLERANCE)
        if row.float_model:
            # Quantization has an error of its own, which an exact int8 engine shows.
            exact = self.measure(_remember_outputs(row, rows.ORT_EXACT, feed))
            self.accurate_error = AS_ACCURATE * exact
            # An answer of zeros has an error of 1, and must fail even where quantization does much harm.
            self._limit = min(2 * exact, (exact + 1) / 2)

    def measure(self, outputs: Outputs) -> float:
        """For an f32 row the largest element of the error, and otherwise its norm, relative to the output's."""
        if [output.shape for output in outputs] != [output.shape for output in self._wanted]:
            return math.inf
        if self._compare:
            return self._compare(outputs, self._wanted)
        errors = [
            np.linalg.norm(np.subtract(got, want, dtype=np.float32).ravel(), self._order)
            / np.linalg.norm(want.astype(np.float32, copy=False).ravel(), self._order)
            for got, want in zip(outputs, self._wanted, strict=True)
        ]
        return float(np.max(errors))

    def find_fault(self, engine: Engine, error: float) -> str | None:
        """Why the engine is not worth timing. A peer that is only less accurate is timed, and does not count."""
        if not math.isfinite(error):
            return "wrong answer: an output has another shape, or is not finite"
        limit = TOLERANCE if engine.file == "float" else self._limit
        if engine.kind == "qfuse" and not engine.saturates and error > limit:
            return f"wrong answer: the error is {error:.2g}, over {limit:.2g}"
        return None
