"""One engine on one row, in a process of its own that answers pickled calls."""

import ctypes
import importlib
import os
import pickle
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any, cast

from . import BUILD, ROOT, cpu
from .engines import LOADERS, Feed


class WorkerError(Exception):
    pass


class Worker:
    """The parent's handle. `call` runs a method of `_Server` in the child."""

    def __init__(self, build: Path | None = None) -> None:
        build = build or BUILD
        # An installed qfuse serves where there is no build.
        paths = ROOT, build / "python", os.environ.get("PYTHONPATH")
        # NumPy's own pool would only compete with the engine's.
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        environment["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
        # A copy of a build would otherwise follow its run path to the original's libraries.
        libraries = build / "lib", os.environ.get("LD_LIBRARY_PATH")
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(str(path) for path in libraries if path)
        command = [sys.executable, "-m", "benchmarks.worker"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    def call(self, method: str, *arguments: Any) -> Any:
        requests, answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        try:
            pickle.dump((method, arguments), requests)
            requests.flush()
            answer, failure = pickle.load(answers)
        except (EOFError, BrokenPipeError):
            raise WorkerError(f"the process ended with status {self._process.wait()}") from None
        if failure:
            raise WorkerError(failure)
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


class _Server:
    def confine(self, cpus: list[int]) -> None:
        """The threads that an engine starts later inherit this."""
        os.sched_setaffinity(0, cpus)

    def load(self, kind: str, path: str, feed: Feed, threads: int, options: dict[str, Any]) -> tuple[float, Any]:
        """Gives the milliseconds from the file to the first result, and that result."""
        module, loader = LOADERS[kind]
        importlib.import_module(module)
        start = time.perf_counter()
        self._loaded, self._feed = loader(path, feed, threads, **options), feed
        outputs = self._loaded.run(feed)
        return 1e3 * (time.perf_counter() - start), outputs

    def run(self, feed: Feed) -> Any:
        return self._loaded.run(feed)

    def _time_call(self, feed: Feed) -> float:
        start = time.perf_counter()
        self._loaded.run(feed)
        return 1e3 * (time.perf_counter() - start)

    def time_turn(self, milliseconds: float) -> list[float]:
        """Calls at least once. A short first call only wakes the threads and warms the caches."""
        first = self._time_call(self._feed)
        times = [first] if first > milliseconds / 2 else []
        while not times or sum(times) < milliseconds:
            times.append(self._time_call(self._feed))
        return times

    def time_every_call(self, milliseconds: float) -> list[float]:
        """Leaves no call out, since a mean must hold the stalls."""
        times = [self._time_call(self._feed)]
        while sum(times) < milliseconds:
            times.append(self._time_call(self._feed))
        return times

    def time_calls(self, feed: Feed, count: int) -> list[float]:
        return [self._time_call(feed) for _ in range(count)]

    def describe(self) -> dict[str, Any]:
        # Unlike getrusage's figure, this one leaves out what the parent held when it forked.
        kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        return {"peak_mib": int(kibibytes) / 1024, **self._loaded.describe()}

    def measure_peak(self, arithmetic: str, threads: int) -> float:
        """In Gop/s, or 0 if the CPU has no instruction for the arithmetic or the build cannot measure it."""
        native = importlib.import_module("qfuse._native")
        if arithmetic == "f32":
            return float(native.measure_peak(threads))
        if not (measure := getattr(ctypes.CDLL(native.__file__), "qfuse_measure_peak_of", None)):
            return 0
        measure.restype = ctypes.c_double
        return float(measure(arithmetic.encode(), threads))

    def find_tool(self, name: str) -> Path:
        return Path(importlib.import_module("qfuse._tools").locate(name))

    def find_libraries(self) -> list[Path]:
        """The libraries of qfuse that the process has loaded."""
        return [Path(path) for path in re.findall(r" (/.*/libQFuse.*)", Path("/proc/self/maps").read_text())]

    def get_version(self, module: str) -> str:
        return str(importlib.import_module(module).__version__)


def _serve() -> None:
    # Whatever an engine prints must not mix with the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if cpu.WITHOUT_AMX in os.environ:
        cpu.withhold_amx()
    server = _Server()
    requests = open(0, "rb")
    while requests.peek(1):
        method, arguments = pickle.load(requests)
        answer: tuple[Any, str | None]
        try:
            answer = getattr(server, method)(*arguments), None
        except Exception as failure:
            answer = None, f"{type(failure).__name__}: {failure}"
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    _serve()
