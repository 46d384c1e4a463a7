"""What follows from a row's measurements. A figure is None if what it needs was not measured."""

import statistics
from typing import Any

Result = dict[str, Any]

# An error may be this many times another, and the answer still be as accurate. Exact int8 engines differ by a tenth.
AS_ACCURATE = 1.2


def get(row: Result | None, engine: str, key: str = "median_ms") -> float | None:
    measured = row["engines"].get(engine, {}) if row else {}
    return None if "failure" in measured else measured.get(key)


def divide(dividend: float | None, divisor: float | None) -> float | None:
    return dividend / divisor if dividend is not None and divisor else None


def _ratios(row: Result | None, engine: str, other: str) -> list[float]:
    if not row or get(row, engine) is None or get(row, other) is None:
        return []
    pairs = zip(row["engines"][engine]["rounds_ms"], row["engines"][other]["rounds_ms"], strict=True)
    return sorted(theirs / ours for ours, theirs in pairs)


def gain(row: Result | None, engine: str, other: str) -> float | None:
    """How many times faster `engine` is than `other`. It is taken round by round, since the machine's speed drifts."""
    ratios = _ratios(row, engine, other)
    return statistics.median(ratios) if ratios else None


def highest_gain(row: Result | None, engine: str, other: str) -> float | None:
    """The top of the gain's 95% confidence interval, from the order of the rounds' ratios."""
    ratios = _ratios(row, engine, other)
    return ratios[min(round(len(ratios) / 2 + 0.98 * len(ratios) ** 0.5), len(ratios) - 1)] if ratios else None


def is_less_accurate(row: Result, other: str, engine: str = "qfuse") -> bool:
    """Whether `other` is neither accurate by the row's own standard nor about as accurate as `engine`."""
    bar = max(row["accurate_error"], AS_ACCURATE * (get(row, engine, "error") or 0))
    return (get(row, other, "error") or 0) > bar


def find_peer(row: Result | None, engine: str = "qfuse") -> str | None:
    """The fastest peer whose answer is as accurate as the engine's. For a saturating engine every peer counts."""
    if not row or get(row, engine) is None:
        return None
    gains = {
        name: ratio
        for name, measured in row["engines"].items()
        if measured["peer"] and (ratio := gain(row, engine, name))
        if row["engines"][engine]["saturates"] or not is_less_accurate(row, name, engine)
    }
    return min(gains, key=gains.__getitem__, default=None)


def speedup(row: Result | None, engine: str = "qfuse") -> float | None:
    """The engine's gain over its peer."""
    peer = find_peer(row, engine)
    return gain(row, engine, peer) if peer else None


def slowdown(row: Result | None, engine: str) -> float | None:
    """The engine's mean time beside a busy process, over its mean time alone."""
    return divide(get(row, engine, "beside_mean_ms"), get(row, engine, "mean_ms"))


def share_of_peak(row: Result | None, engine: str = "qfuse") -> float | None:
    """The engine's rate over the peak rate of the row's arithmetic, which was measured in the same rounds."""
    if not row or not row["operations"] or row["traffic"] or engine == "qfuse-f32":
        return None
    return divide(divide(row["operations"] / 1e6, get(row, engine)), row["peak_gops"])
