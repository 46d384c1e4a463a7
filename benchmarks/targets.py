"""The project's targets for speed, judged by the rows that were measured, on the CPUs that they apply to."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from . import rows as catalog
from .cpu import Cpu
from .figures import Result, divide, gain, get, highest_gain, share_of_peak, slowdown, speedup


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


def _judge_together(
    work: str,
    rows: dict[str, Result],
    names: Sequence[str],
    figure: Callable[[Result | None], float | None] = speedup,
    over: str = "the peer",
    mean: float | None = None,
    worst: float | None = None,
) -> Iterator[Target]:
    """Bounds the geometric mean of a figure and its least value, if every one of the named rows has it."""
    ratios = {name: ratio for name in names if (ratio := figure(rows.get(name)))}
    if len(ratios) < len(names):
        return
    if mean:
        yield Target(f"{work}: geometric mean over {over}", statistics.geometric_mean(ratios.values()), mean)
    if worst:
        name = min(ratios, key=ratios.__getitem__)
        yield Target(f"{work}: the worst row ({name}) over {over}", ratios[name], worst)


_over_baseline = partial(gain, engine="qfuse", other="qfuse-baseline")


def _float(rows: dict[str, Result], cpu: Cpu) -> Iterator[Target]:
    for feature, bound in ("AVX-512", 1.5), ("AVX2", 1.35):
        if feature in cpu.features:
            yield from _judge_together(f"f32 with {feature}", rows, _section("f32"), mean=bound, worst=1.2)
            break
    yield from _judge_together("f32", rows, _section("f32"), _over_baseline, "the baseline", mean=0.98)
    yield from _judge_together("f32-more", rows, _section("f32-more"), worst=1.0)
    for name in _section("applications"):
        yield Target(f"{name}: speed over ONNX Runtime", gain(rows.get(name), "qfuse", "ort"), 1.0)
    if cpu.bf16:
        for name in _section("bf16"):
            yield Target(f"{name}: speed over OpenVINO's bf16", gain(rows.get(name), "qfuse", "openvino-bf16"), 1.15)
            errors = divide(get(rows.get(name), "qfuse", "error"), get(rows.get(name), "openvino-bf16", "error"))
            yield Target(f"{name}: error over that of OpenVINO's bf16", errors, 1.2, at_least=False)


def _int8(rows: dict[str, Result], cpu: Cpu) -> Iterator[Target]:
    five = catalog.INT8_HEADLINE
    saturates = "AVX2" in cpu.features and not cpu.vnni
    if cpu.vnni:
        yield from _judge_together("int8 with VNNI", rows, five, mean=1.25, worst=1.0)
    # Memory cannot feed AMX at its peak, which is seven times that of VNNI.
    if cpu.vnni and "AMX" not in cpu.features:
        for name in _section("products"):
            yield Target(f"{name}: share of the int8 instruction's peak", share_of_peak(rows.get(name)), 0.7)
    if saturates:
        saturating = partial(speedup, engine="qfuse-saturating")
        yield from _judge_together("saturating int8", rows, five, saturating, "the peers' defaults", mean=1.0)
        yield from _judge_together("exact int8", rows, five, _over_baseline, "the baseline", mean=1.0)
    for name in _section("int8"):
        row = rows.get(name)
        if saturates:
            yield Target(f"{name}: speed over ONNX Runtime's exact mode", gain(row, "qfuse", "ort-exact"), 1.2)
        if name.startswith(("bert-base", "resnet-50")):
            yield Target(f"{name}: speed over qfuse's f32", gain(row, "qfuse", "qfuse-f32"), 1.2)
        errors = divide(get(row, "qfuse", "error"), get(row, "ort-exact", "error"))
        yield Target(f"{name}: error over that of ONNX Runtime's exact mode", errors, 1.2, at_least=False)


def _busy(rows: dict[str, Result]) -> Iterator[Target]:
    for engine in "qfuse", "qfuse-onednn":
        if found := [(ratio, name) for name in _section("busy") if (ratio := slowdown(rows.get(name), engine))]:
            most, name = max(found)
            yield Target(f"{engine} beside a busy process: the worst slowdown ({name})", most, 3.0, at_least=False)


def _kernels(rows: dict[str, Result]) -> Iterator[Target]:
    for name in catalog.ATTENTION_HEADLINE:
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


def judge(rows: dict[str, Result], cpu: Cpu) -> list[Target]:
    targets = *_float(rows, cpu), *_int8(rows, cpu), *_busy(rows), *_kernels(rows), *_serving(rows)
    return [target for target in targets if target.measured is not None]
