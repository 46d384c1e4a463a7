"""What follows from a row's measurements. A figure is None if what it needs was not measured."""

import statistics
from typing import Any

Result = dict[str, Any]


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


def speedup(row: Result | None, engine: str = "qfuse") -> float | None:
    """The engine's gain over the fastest peer."""
    peers = [name for name, measured in row["engines"].items() if measured["peer"]] if row else []
    return min(filter(None, (gain(row, engine, peer) for peer in peers)), default=None)


def share_of_peak(row: Result | None, engine: str = "qfuse") -> float | None:
    """The engine's rate over the f32 multiply-add rate that was measured with the row."""
    if not row or not row["operations"] or row["traffic"]:
        return None
    return divide(divide(row["operations"] / 1e6, get(row, engine)), row["peak_gops"])
