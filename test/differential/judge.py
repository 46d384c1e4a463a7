"""Compares a run with the reference."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from .bounds import Array, Bounds
from .case import Case
from .reference import evaluate
from .worker import Failure, Outcome


def checks(case: Case, outcome: Outcome) -> Iterator[tuple[str, Array, Bounds]]:
    """Each output of each feed with its bounds, in the graph's order.

    The contract bounds an op on its real operands. So where an output is used again, the reference goes on from what
    qfuse gave for it, and a caller must stop at the first wrong one.
    """
    for feed, outputs in zip(case.feeds, outcome.outputs, strict=True):
        seen = {value.name: array for value, array in zip(case.model.graph.output, outputs, strict=True)}
        yield from ((name, seen[name], bounds) for name, bounds in evaluate(case.model, feed, seen) if name in seen)


def compare(name: str, got: Array, bounds: Bounds) -> Failure | None:
    if (got.dtype, got.shape) != (bounds.dtype, bounds.shape):
        return Failure("shape", f"is {got.dtype}{list(got.shape)}, not {bounds.dtype}{list(bounds.shape)}", name)
    is_wrong = ~bounds.admits(got)
    if not is_wrong.any():
        return None
    at = tuple(np.argwhere(is_wrong)[0].tolist())
    low, high = bounds.low[at], bounds.high[at]
    allowed = "NaN" if np.isnan(low) else f"[{low:.9g}, {high:.9g}]" + " or NaN" * bool(bounds.nan[at])
    kind = "lost-nan" if np.isnan(low) else "wrong" if np.isfinite(got[at]) else "not-finite"
    return Failure(
        kind, f"is {got[at]:.9g} at {list(at)}, not {allowed}; {is_wrong.sum()} of {got.size} are wrong", name
    )


class Judge:
    """Counts the elements of each type that it has passed, and those bounded as tightly as the contract's table."""

    def __init__(self) -> None:
        self.elements: Counter[str] = Counter()
        self.tight: Counter[str] = Counter()

    @np.errstate(all="ignore")
    def __call__(self, case: Case, outcome: Outcome) -> Failure | None:
        if outcome.failure:
            return outcome.failure
        for name, got, bounds in checks(case, outcome):
            if failure := compare(name, got, bounds):
                return failure
            kind = str(got.dtype) if got.dtype.kind == "f" else "integer"
            self.elements[kind] += got.size
            self.tight[kind] += int(bounds.is_tight().sum())
        return None
