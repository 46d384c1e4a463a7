"""Runs qfuse in child processes, since it reads its instruction set once and may crash or hang."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from .bounds import Array
from .case import Case, Feed, Settings

BUILD = Path(os.environ.get("QFUSE_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
# Each of qfuse's instruction sets, with the CPU's flag for it and the limit that goes with it for oneDNN.
_ISAS = {
    "portable": ("sse2", "SSE41"),
    "avx2": ("avx2", "AVX2"),
    "avx2_vnni": ("avx_vnni", "AVX2_VNNI"),
    "avx512": ("avx512vl", "AVX512_CORE"),
    "avx512_vnni": ("avx512_vnni", "AVX512_CORE_VNNI"),
    "avx512_bf16": ("avx512_bf16", "AVX512_CORE_BF16"),
    "amx": ("amx_tile", "ALL"),
}
# Processor time catches a loop however busy the machine is. Only a deadlock has to wait for the clock.
_CPU_SECONDS, _WALL_SECONDS = 20, 600


@dataclass(frozen=True)
class Failure:
    kind: str
    detail: str
    output: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.output} {self.detail}" if self.output else f"{self.kind}: {self.detail}"


@dataclass
class Outcome:
    """The outputs of each feed, up to the one that failed."""

    outputs: list[list[Array]] = field(default_factory=list)
    failure: Failure | None = None
    report: dict[str, Any] = field(default_factory=dict)


def available_isas() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    return [isa for isa, (flag, _) in _ISAS.items() if flag in flags]


def _execute(model: bytes, feeds: Sequence[Feed], settings: Settings) -> Outcome:
    import qfuse

    outcome = Outcome()
    try:
        compiled = qfuse.compile(
            model, settings.threads, kernels=settings.kernels, disable="" if settings.fused else "all"
        )
        for feed in feeds:
            before = [array.tobytes() for array in feed.values()]
            outcome.outputs.append(compiled.run(feed))
            if before != [array.tobytes() for array in feed.values()]:
                outcome.failure = Failure("overwrite", "the call changed one of its inputs")
        outcome.report = compiled.report
    except qfuse.Error as error:
        outcome.failure = Failure("refusal", str(error))
    return outcome


def _serve(connection: Connection, isa: str) -> None:
    os.environ.update(QFUSE_MAX_ISA=isa, ONEDNN_MAX_CPU_ISA=_ISAS[isa][1], QFUSE_REQUIRE_CONVERGENCE="1")
    sys.path.insert(0, str(BUILD / "python"))
    while request := connection.recv():
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        outcome = _execute(*request)
        signal.setitimer(signal.ITIMER_PROF, 0)
        connection.send(outcome)


class Workers:
    """One process for each instruction set, started when it is first needed and again after it has died."""

    def __init__(self) -> None:
        self._running: dict[str, tuple[BaseProcess, Connection]] = {}

    def run(self, case: Case, settings: Settings) -> Outcome:
        if settings.isa not in self._running:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            child = context.Process(target=_serve, args=(theirs, settings.isa), daemon=True)
            child.start()
            theirs.close()
            self._running[settings.isa] = child, ours
        process, connection = self._running[settings.isa]
        try:
            connection.send((case.model.SerializeToString(), case.feeds, settings))
            if connection.poll(_WALL_SECONDS):
                outcome: Outcome = connection.recv()
                return outcome
        except (EOFError, ConnectionError):
            process.join()
        status = process.exitcode
        self._stop(settings.isa)
        if status in (None, -signal.SIGPROF):
            return Outcome(failure=Failure("hang", "there was no answer in time"))
        return Outcome(failure=Failure("crash", f"the process ended with status {status}"))

    def _stop(self, isa: str) -> None:
        if isa in self._running:
            process, connection = self._running.pop(isa)
            process.kill()
            process.join()
            connection.close()

    def close(self) -> None:
        for isa in list(self._running):
            self._stop(isa)
