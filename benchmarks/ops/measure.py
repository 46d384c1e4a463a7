"""Times one row in both engines, in turns."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from statistics import median
from typing import Any

import numpy as np
import onnxruntime
import qfuse
from numpy.typing import NDArray

from benchmarks.engines import Feed
from benchmarks.ops.case import Case, Given, case

# Below this, a call spends too much of its time in Python to tell a few percent.
LEAST_PROFILED_MS = 0.2


@dataclass
class Result:
    name: str
    qfuse_ms: float
    peer_ms: float
    # The share of qfuse's call that its profile accounts for.
    profiled: float | None

    @property
    def gain(self) -> float:
        return self.peer_ms / self.qfuse_ms


class WrongAnswer(Exception):
    pass


def open_peer(row: Case, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Its workers would go on spinning through qfuse's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    model = row.build(for_peer=True)[0].SerializeToString()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def compare(got: list[NDArray[Any]], wanted: list[NDArray[Any]], tolerance: float | None) -> None:
    for index, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            raise WrongAnswer(f"output {index} is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}")
        if tolerance is None:
            continue
        error = np.abs(ours.astype(np.float64) - theirs).max(initial=0)
        # Quantized results may round the other way.
        limit = tolerance * np.abs(theirs).max() if theirs.dtype.kind == "f" else int(theirs.dtype == np.uint8)
        if not error <= limit:
            raise WrongAnswer(f"output {index} is off by {error:.3g}")


def time_call(run: Callable[[], object], threads: int = 1) -> float:
    # A lone thread's own time leaves out what other processes take from it.
    clock = time.thread_time if threads == 1 else time.perf_counter
    start = clock()
    run()
    return (clock() - start) * 1e3


def least(sample: Callable[[], float], turn_ms: float) -> float:
    """The least of at least two samples, taken for about `turn_ms`."""
    end, best = time.perf_counter() + turn_ms / 1e3, sample()
    while True:
        best = min(best, sample())
        if time.perf_counter() >= end:
            return best


@cache
def time_empty_call() -> float:
    model, feed = case("Neg", Given(1.0)).build()
    return least(partial(time_call, partial(qfuse.compile(model, 1).run, feed)), 20)


def find_profiled_share(compiled: qfuse.Model, feed: Feed, threads: int) -> float:
    """Describing the events takes time too, so they are compared with a plain call just before."""
    whole = time_call(partial(compiled.run, feed), threads) - time_empty_call()
    return sum(event["ms"] for event in compiled.profile(feed)) / whole


def measure(row: Case, threads: int, rounds: int, turn_ms: float) -> Result:
    model, feed = row.build()
    compiled, peer = qfuse.compile(model, threads), open_peer(row, threads)
    compare(compiled.run(feed), peer.run(None, feed), row.tolerance)
    runs = partial(compiled.run, feed), partial(peer.run, None, feed)
    turns = [[least(partial(time_call, run, threads), turn_ms) for run in runs] for _ in range(rounds)]
    ours, theirs = map(min, zip(*turns, strict=True))
    if ours < LEAST_PROFILED_MS:
        return Result(row.name, ours, theirs, None)
    shares = [find_profiled_share(compiled, feed, threads) for _ in range(2 * rounds + 1)]
    return Result(row.name, ours, theirs, min(median(shares), 1))
