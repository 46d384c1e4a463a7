"""Checks the engines of a row, then times them in alternating rounds."""

import statistics
import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import files, rows
from .engines import Feed
from .rows import Engine, Row
from .worker import Worker, WorkerError

Result = dict[str, Any]
Outputs = list[NDArray[Any]]

# Of the largest output. A peer may approximate more than qfuse's contract allows.
TOLERANCE, PEER_TOLERANCE = 1e-4, 2e-3
# Long enough for the last engine's threads to stop spinning.
PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Settings:
    threads: int
    rounds: int
    turn_ms: float
    engines: list[str]


def choose_engines(row: Row, settings: Settings) -> list[Engine]:
    return [engine for engine in row.engines if rows.matches(engine.name, settings.engines)]


def _load(worker: Worker, row: Row, engine: Engine, feed: Feed, threads: int) -> tuple[float, Outputs]:
    options = dict(engine.options)
    if engine.kind == "ort":
        options["extents"] = files.name_extents(row, feed)
    path = files.obtain(row, engine.file)
    first_ms, outputs = worker.call("load", engine.kind, str(path), feed, engine.threads or threads, options)
    return first_ms, outputs


def _remember_outputs(row: Row, engine: Engine, feed: Feed) -> Outputs:
    def compute() -> Outputs:
        with closing(Worker()) as worker:
            return _load(worker, row, engine, feed, 1)[1]

    model = files.obtain(row, engine.file)
    name = f"{model.stem}-{row.batch}x{row.length}+{row.past}.{engine.name}"
    outputs: Outputs = files.remember(name, [model], compute)
    return outputs


class Checker:
    """Compares with ONNX Runtime's outputs, with its optimizations off, for the float model."""

    def __init__(self, row: Row, feed: Feed) -> None:
        self._wanted = _remember_outputs(row, rows.REFERENCE, feed)
        self._quantized = bool(row.float_model)
        # Quantization has an error of its own, which an exact int8 engine shows.
        self._int8_error = self.measure(_remember_outputs(row, rows.ORT_EXACT, feed)) if self._quantized else 0.0

    def measure(self, outputs: Outputs) -> float:
        """For an int8 model the norm of the error, and otherwise its largest element, relative to the output's."""
        if [output.shape for output in outputs] != [output.shape for output in self._wanted]:
            return float("inf")
        order = 2 if self._quantized else np.inf
        errors = [
            np.linalg.norm(np.subtract(got, want, dtype=np.float32).ravel(), order)
            / np.linalg.norm(want.astype(np.float32, copy=False).ravel(), order)
            for got, want in zip(outputs, self._wanted, strict=True)
        ]
        return float(np.max(errors))

    def get_limit(self, engine: Engine) -> float:
        if engine.saturates:
            return float("inf")
        if self._quantized and engine.file != "float":
            return 2 * self._int8_error
        return TOLERANCE if engine.kind == "qfuse" else PEER_TOLERANCE


def prepare(row: Row, settings: Settings) -> None:
    """Makes every file that measuring the row needs."""
    feed = files.make_feed(row)
    files.name_extents(row, feed)
    Checker(row, feed)
    for engine in choose_engines(row, settings):
        files.obtain(rows.get_source(row, engine), engine.file)


def _summarize(turns: list[list[float]]) -> Result:
    """The spread is half the distance between the quartiles of all calls, relative to their median."""
    times = [milliseconds for turn in turns for milliseconds in turn]
    low, median, high = np.percentile(times, [25, 50, 75])
    rounds = [statistics.median(turn) for turn in turns]
    return {"median_ms": median, "spread": (high - low) / 2 / median, "calls": len(times), "rounds_ms": rounds}


def _time_new_lengths(worker: Worker, row: Row) -> list[Result]:
    calls = {length: worker.call("time_calls", files.make_feed(row, length), 4) for length in row.new_lengths}
    return [{"length": n, "first_ms": t[0], "warm_ms": statistics.median(t[1:])} for n, t in calls.items()]


def measure(row: Row, settings: Settings) -> Result:
    feed = files.make_feed(row)
    checker = Checker(row, feed)
    results: dict[str, Result] = {}
    workers: dict[str, Worker] = {}
    with ExitStack() as stack:

        def start(engine: Engine) -> None:
            result = results[engine.name] = {"peer": engine.peer}
            source = rows.get_source(row, engine)
            try:
                worker = stack.enter_context(closing(Worker()))
                result["first_result_ms"], outputs = _load(worker, source, engine, feed, settings.threads)
            except (WorkerError, ImportError, subprocess.CalledProcessError) as failure:
                result["failure"] = str(failure)
                return
            if engine.kind != "copy":
                judge = Checker(source, feed) if engine.row else checker
                result["error"], limit = judge.measure(outputs), judge.get_limit(engine)
                if not result["error"] <= limit:
                    result["failure"] = f"wrong answer: the error is {result['error']:.2g}, over {limit:.2g}"
                    return
            workers[engine.name] = worker

        for engine in choose_engines(row, settings):
            start(engine)
        if row.each_fusion and "qfuse" in workers:
            for fusion, count in workers["qfuse"].call("describe")["fused"].items():
                if count:
                    start(replace(rows.QFUSE, name=f"qfuse-no-{fusion}", options={"disable": fusion}))

        turns: dict[str, list[list[float]]] = {name: [] for name in workers}
        peaks: list[float] = []
        for number in range(settings.rounds):
            for name in reversed(workers) if number % 2 else workers:
                time.sleep(PAUSE_SECONDS)
                turns[name].append(workers[name].call("time_turn", settings.turn_ms))
                if name == "qfuse":
                    peaks.append(workers[name].call("measure_peak", settings.threads))
        for name, worker in workers.items():
            results[name] |= _summarize(turns[name]) | worker.call("describe")
            if row.new_lengths:
                results[name]["new_lengths"] = _time_new_lengths(worker, row)

    return {
        "section": row.section,
        "threads": settings.threads,
        "rounds": settings.rounds,
        "operations": row.operations or results.get("qfuse", {}).get("operations", 0),
        "traffic": row.traffic,
        "peak_gops": statistics.median(peaks) if peaks else None,
        "engines": results,
    }
