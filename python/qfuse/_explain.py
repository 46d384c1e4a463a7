"""A model's report, for people."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any


class _Text(str):
    """Shows as it is at Python's prompt, without a call of `print`."""

    def __repr__(self) -> str:
        return str(self)


def _describe(report: dict[str, Any]) -> Iterator[str]:
    yield "fused: " + (", ".join(f"{count} {name}" for name, count in sorted(report["fused"].items())) or "nothing")
    places = defaultdict(list)
    for miss in report["missed"]:
        places[miss["fusion"], miss["reason"]].append(miss["location"])
    for (fusion, reason), (first, *others) in places.items():
        yield f"missed {fusion} at {first}{f' and {len(others)} more' if others else ''}: {reason}"

    kernels = Counter((kernel["op"], kernel["arithmetic"], kernel["implementation"]) for kernel in report["kernels"])
    yield "kernels:" if kernels else "kernels: none has run yet"
    for (op, arithmetic, implementation), count in kernels.most_common():
        yield f"  {count} {op}{'' if arithmetic == 'none' else f' in {arithmetic}'}, by {implementation}"
    if cache := report.get("cache"):
        yield "cache: " + cache.get("error", "loaded" if cache["hit"] else "compiled and stored")


def explain(report: dict[str, Any]) -> str:
    # A model's names may hold characters that would control a terminal.
    lines = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in _describe(report))
    return _Text("\n".join(lines))
