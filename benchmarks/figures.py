"""What follows from a row's measurements. A figure is None if what it needs was not measured."""

from typing import Any

Result = dict[str, Any]


def get(row: Result | None, engine: str, key: str = "median_ms") -> float | None:
    measured = row["engines"].get(engine, {}) if row else {}
    return None if "failure" in measured else measured.get(key)


def divide(dividend: float | None, divisor: float | None) -> float | None:
    return dividend / divisor if dividend is not None and divisor else None


def speedup(row: Result | None, engine: str = "qfuse") -> float | None:
    """How many times faster the engine is than the fastest peer."""
    times = [get(row, name) for name, measured in row["engines"].items() if measured["peer"]] if row else []
    return divide(min(filter(None, times), default=None), get(row, engine))


def share_of_peak(row: Result | None, engine: str = "qfuse") -> float | None:
    """The engine's rate over the f32 multiply-add rate that was measured with the row."""
    if not row or not row["operations"] or row["traffic"]:
        return None
    return divide(divide(row["operations"] / 1e6, get(row, engine)), row["peak_gops"])
