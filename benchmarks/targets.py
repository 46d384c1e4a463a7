"""The project's targets for speed, judged by the rows that were measured."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from . import rows as catalog
from .figures import Result, divide, gain, get, highest_gain, share_of_peak, speedup


class Target(NamedTuple):
    work: str
    measured: float | None
    bound: float
    at_least: bool = True

    @property
    def met(self) -> bool:
        return self.measured is not None and (
            self.measured >= self.bound if self.at_least else self.measured <= self.bound
        )


def _section(name: str) -> list[str]:
    return [row.name for row in catalog.ROWS if row.section == name]


def _networks(rows: dict[str, Result]) -> Iterator[Target]:
    for section in "f32", "f32-more":
        ratios = {name: ratio for name in _section(section) if (ratio := speedup(rows.get(name)))}
        if len(ratios) < len(_section(section)):
            continue
        if section == "f32":
            yield Target("f32: geometric mean over the faster peer", statistics.geometric_mean(ratios.values()), 1.25)
        worst = min(ratios, key=ratios.__getitem__)
        yield Target(f"{section}: the worst row ({worst}) over the faster peer", ratios[worst], 1.0)
    for name in _section("int8"):
        row = rows.get(name)
        yield Target(f"{name}: speed over ONNX Runtime's exact mode", speedup(row), 1.2)
        if not name.startswith("minilm"):
            yield Target(f"{name}: speed over qfuse's f32", gain(row, "qfuse", "qfuse-f32"), 1.2)
        errors = divide(get(row, "qfuse", "error"), get(row, "ort-exact", "error"))
        yield Target(f"{name}: error over that of ONNX Runtime's exact mode", errors, 1.2, at_least=False)


def _kernels(rows: dict[str, Result]) -> Iterator[Target]:
    for name in "attention-384", "attention-2048":
        yield Target(f"{name}: share of peak", share_of_peak(rows.get(name)), 0.7)
    causal = gain(rows.get("attention-2048-causal"), "qfuse", "qfuse-full")
    yield Target("attention-2048: causal over full", causal, 1.6)
    for name in _section("memory"):
        yield Target(f"{name}: share of a plain copy's rate", speedup(rows.get(name)), 0.8)
    pairs = [
        (name, engine)
        for name, row in rows.items()
        for engine in row["engines"]
        if engine.startswith("qfuse-no-") or engine == "qfuse-unfused"
    ]
    # A fusion of one small layer gains nothing measurable, and reads below 1 every other time.
    for what, figure in ("gain", gain), ("top of a gain's 95% interval", highest_gain):
        if found := [(ratio, name, e) for name, e in pairs if (ratio := figure(rows[name], "qfuse", e))]:
            least, name, engine = min(found)
            yield Target(f"fusions: the least {what} ({engine} on {name})", least, 1.0)


def _serving(rows: dict[str, Result]) -> Iterator[Target]:
    bert, long = rows.get("bert-base-1x128"), rows.get("bert-base-1x384")
    if bert and bert["threads"] == 2:
        yield Target("bert-base: two threads over one", gain(bert, "qfuse", "qfuse-1-thread"), 1.8)
    for engine, how, bound in ("qfuse", "with the JIT", 3.0), ("qfuse-ahead", "compiled ahead", 1.0):
        ratio = divide(get(bert, engine, "first_result_ms"), get(bert, "ort", "first_result_ms"))
        yield Target(f"bert-base: time to first result {how}, over ONNX Runtime's", ratio, bound, at_least=False)
    memory = divide(get(long, "qfuse", "peak_mib"), get(long, "ort", "peak_mib"))
    yield Target("bert-base-1x384: peak memory over ONNX Runtime's", memory, 1.0, at_least=False)
    calls = [call for row in rows.values() for call in row["engines"].get("qfuse", {}).get("new_lengths", [])]
    slowest = max((call["first_ms"] / (2 * call["warm_ms"] + 20) for call in calls), default=None)
    yield Target("a new length: first call over twice a warm one plus 20 ms", slowest, 1.0, at_least=False)


def judge(rows: dict[str, Result]) -> list[Target]:
    targets = *_networks(rows), *_kernels(rows), *_serving(rows)
    return [target for target in targets if target.measured is not None]
