"""Runs seeds, keeps count of what they reached, and saves what fails."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx

from .case import KERNELS, Case, Settings, rebuild, save
from .generate import generate
from .judge import Judge
from .reference import evaluate
from .shrink import shrink
from .worker import Failure, Outcome


def settings_of(seed: int, isas: Sequence[str]) -> list[Settings]:
    """A graph runs twice fused and twice unfused, while kernels, instruction sets and thread counts take turns."""
    rng = np.random.default_rng([seed, 1])
    kernels, isa = (np.resize(rng.permutation(names), 4).tolist() for names in (KERNELS, isas))
    threads = rng.permutation([1, 2, 3, 4]).tolist()
    return [Settings(turn < 2, kernels[turn], isa[turn], threads[turn]) for turn in range(4)]


def _exposed(case: Case) -> Case:
    """With every value as an output, so that each op is judged by itself."""
    values = dict(evaluate(case.model, case.feeds[0]))
    return rebuild(case, {name: values[name] for node in case.model.graph.node for name in node.output})


def describe(case: Case, settings: Settings, failure: Failure) -> str:
    ops = " ".join(node.op_type for node in case.model.graph.node)
    return f"{failure}\n  {ops}; QFUSE_MAX_ISA={settings.isa} {settings.flags}"


def _gist(failure: Failure) -> str:
    """What must stay while a case shrinks. A refusal keeps its last words, lest it turn into that of a bad model."""
    words = re.findall(r"\b[a-z]+\b", failure.detail.splitlines()[0]) if failure.kind == "refusal" else []
    return " ".join([failure.kind, *words[-3:]])


class Campaign:
    def __init__(self, run: Callable[[Case, Settings], Outcome], isas: Sequence[str], output: Path) -> None:
        self._run, self._isas, self._output = run, isas, output
        self.judge = Judge()
        self.graphs = self.compiles = self.calls = 0
        self.fusions: Counter[str] = Counter()
        self.kernels: Counter[str] = Counter()

    def fuzz(self, seed: int) -> str | None:
        """Runs one seed's graph. Its first failure is shrunk, saved and described."""
        self.graphs += 1
        whole = generate(seed)
        onnx.checker.check_model(whole.model, full_check=True)
        for case, settings in zip([whole, whole, whole, _exposed(whole)], settings_of(seed, self._isas), strict=True):
            outcome = self._run(case, settings)
            self._count(outcome)
            if failure := self.judge(case, outcome):
                case, failure = self._reduce(case, settings, failure)
                save(self._output / str(seed), case, settings)
                return f"{self._output / str(seed)}: {describe(case, settings, failure)}"
        return None

    def _count(self, outcome: Outcome) -> None:
        self.calls += len(outcome.outputs)
        self.compiles += 1
        self.fusions.update(name for name, count in outcome.report.get("fused", {}).items() if count)
        kernels = outcome.report.get("kernels", [])
        self.kernels.update({re.sub("^onednn:.*", "onednn:" + k["op"], k["implementation"]) for k in kernels})

    def _reduce(self, case: Case, settings: Settings, failure: Failure) -> tuple[Case, Failure]:
        failures = [failure]

        def still_fails(candidate: Case) -> bool:
            try:
                onnx.checker.check_model(candidate.model, full_check=True)
                for feed in candidate.feeds:
                    dict(evaluate(candidate.model, feed))
            except (ValueError, IndexError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
                return False
            found = Judge()(candidate, self._run(candidate, settings))
            if not found or _gist(found) != _gist(failure):
                return False
            failures.append(found)
            return True

        # Each attempt that hangs takes the whole time limit.
        return shrink(case, failure.output, still_fails, 8 if failure.kind == "hang" else 100), failures[-1]

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))

        elements, tight = self.judge.elements, self.judge.tight
        shares = ", ".join(f"{kind} {tight[kind] / count:.1%}" for kind, count in sorted(elements.items()) if count)
        return (
            f"{self.graphs} graphs, {self.compiles} compiles, {self.calls} calls, {elements.total()} elements\n"
            f"bounded as tightly as the contract's table: {shares}\n"
            f"fusions: {listed(self.fusions)}\nkernels: {listed(self.kernels)}"
        )
