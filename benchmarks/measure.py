"""Checks the engines of a row, then times them in alternating rounds."""

import statistics
import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from . import accuracy, files, neighbor, rows
from .accuracy import Checker
from .cpu import Cpu
from .figures import Result
from .rows import Engine, Row
from .worker import Worker, WorkerError

# Long enough for the last engine's threads to stop spinning.
PAUSE_SECONDS = 0.05
# A turn of a row with a neighbor must span many of the scheduler's time slices.
NEIGHBOR_TURN_MS = 250


@dataclass(frozen=True)
class Settings:
    cpu: Cpu
    threads: int
    rounds: int
    turn_ms: float
    engines: list[str]
    # The build folder of `rows.BASELINE`.
    baseline: Path | None = None


def choose_engines(row: Row, settings: Settings) -> list[Engine]:
    return [
        engine
        for engine in row.engines
        if rows.matches(engine.name, settings.engines)
        and (engine.suits(settings.cpu) or engine.name in settings.engines)
        and (settings.baseline or engine.name != rows.BASELINE.name)
    ]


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
    return {
        "median_ms": median,
        "mean_ms": statistics.fmean(times),
        "spread": (high - low) / 2 / median,
        "calls": len(times),
        "rounds_ms": [statistics.median(turn) for turn in turns],
    }


def _time_rounds(row: Row, workers: dict[str, Worker], settings: Settings) -> tuple[dict[str, Result], float | None]:
    """Gives each engine's times, and the peak rate of the row's arithmetic between them."""
    turns: dict[str, list[list[float]]] = {name: [] for name in workers}
    beside: dict[str, list[float]] = {name: [] for name in workers}
    peaks: list[float] = []
    for number in range(settings.rounds):
        for name in reversed(workers) if number % 2 else workers:
            time.sleep(PAUSE_SECONDS)
            call = workers[name].call
            if row.neighbor:
                turn_ms = max(settings.turn_ms, NEIGHBOR_TURN_MS)
                # Calls that are slow from waking threads and cold caches would flatter the ratio.
                call("time_every_call", settings.turn_ms)
                turns[name].append(call("time_every_call", turn_ms))
                with neighbor.running():
                    beside[name] += call("time_every_call", turn_ms)
            else:
                turns[name].append(call("time_turn", settings.turn_ms))
                if name == "qfuse":
                    peaks.append(call("measure_peak", row.arithmetic, settings.threads))
    times = {name: _summarize(turns[name]) for name in workers}
    if row.neighbor:
        for name, calls in beside.items():
            times[name] |= {"beside_mean_ms": statistics.fmean(calls), "beside_worst_ms": max(calls)}
    return times, statistics.median(peaks) if peaks else None


def _time_new_lengths(worker: Worker, row: Row) -> list[Result]:
    calls = {length: worker.call("time_calls", files.make_feed(row, length), 4) for length in row.new_lengths}
    return [{"length": n, "first_ms": t[0], "warm_ms": statistics.median(t[1:])} for n, t in calls.items()]


def _check_origin(worker: Worker, build: Path) -> None:
    """A folder without libraries of its own loads another's, which would compare a build with itself."""
    for library in worker.call("find_libraries"):
        if not library.is_relative_to(build.resolve()):
            raise WorkerError(f"it loaded {library}, which is outside {build}")


def measure(row: Row, settings: Settings) -> Result:
    if row.neighbor:
        settings = replace(settings, threads=2)
    feed = files.make_feed(row)
    checker = Checker(row, feed)
    results: dict[str, Result] = {}
    workers: dict[str, Worker] = {}
    with ExitStack() as stack:

        def start(engine: Engine) -> None:
            result = results[engine.name] = {"peer": engine.peer, "saturates": engine.saturates}
            source = rows.get_source(row, engine)
            build = settings.baseline if engine.name == rows.BASELINE.name else None
            try:
                worker = stack.enter_context(closing(Worker(build)))
                if row.neighbor:
                    worker.call("confine", neighbor.choose_cpus())
                result["first_result_ms"], outputs = accuracy.load(worker, source, engine, feed, settings.threads)
                if build:
                    _check_origin(worker, build)
            except (WorkerError, ImportError, subprocess.CalledProcessError) as failure:
                result["failure"] = str(failure)
                return
            if engine.kind != "copy":
                judge = Checker(source, feed) if engine.row else checker
                result["error"] = judge.measure(outputs)
                if fault := judge.find_fault(engine, result["error"]):
                    result["failure"] = fault
                    return
            workers[engine.name] = worker

        for engine in choose_engines(row, settings):
            start(engine)
        if row.each_fusion and "qfuse" in workers:
            for fusion, count in workers["qfuse"].call("describe")["fused"].items():
                if count:
                    start(replace(rows.QFUSE, name=f"qfuse-no-{fusion}", options={"disable": fusion}))

        times, peak = _time_rounds(row, workers, settings)
        for name, worker in workers.items():
            results[name] |= times[name] | worker.call("describe")
            if row.new_lengths:
                results[name]["new_lengths"] = _time_new_lengths(worker, row)

    return {
        "section": row.section,
        "threads": settings.threads,
        "rounds": settings.rounds,
        "operations": row.operations or results.get("qfuse", {}).get("operations", 0),
        "traffic": row.traffic,
        "arithmetic": row.arithmetic,
        "peak_gops": peak,
        "accurate_error": checker.accurate_error,
        "engines": results,
    }
