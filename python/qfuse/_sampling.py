"""Choosing the next token from its logits."""

import math

import numpy as np

from ._arrays import Array
from ._native import Error


class Sampler:
    """Takes the likeliest token, unless a temperature above 0, `top_k` or `top_p` asks for a random one."""

    def __init__(self, temperature: float | None, top_k: int | None, top_p: float | None, seed: int | None) -> None:
        if temperature is not None and not (
            isinstance(temperature, int | float | np.number) and 0 <= temperature < math.inf
        ):
            raise Error(f"temperature must be a number of at least 0, not {temperature!r}")
        if top_k is not None and not (isinstance(top_k, int | np.integer) and top_k > 0):
            raise Error(f"top_k must be a positive integer, not {top_k!r}")
        if top_p is not None and not (isinstance(top_p, int | float | np.number) and 0 < top_p <= 1):
            raise Error(f"top_p must be above 0 and at most 1, not {top_p!r}")
        if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
            raise Error(f"seed must be an integer of at least 0, not {seed!r}")
        if temperature is None:
            temperature = 0 if top_k is None and top_p is None else 1
        self._temperature, self._top_k, self._top_p = temperature, int(top_k or 0), top_p or 1
        self._random = np.random.default_rng(seed) if temperature else None

    def __call__(self, logits: Array) -> int:
        # If there is a NaN, this finds it.
        best = int(logits.argmax())
        if not math.isfinite(logits[best]):
            raise Error(f"the model gave the logit {logits[best]} for token {best}")
        if not self._random:
            return best

        tokens = np.arange(len(logits))
        if self._top_k and self._top_k < len(logits):
            tokens = np.sort(np.argpartition(logits, -self._top_k)[-self._top_k :])
        with np.errstate(over="ignore"):
            weights = np.exp((logits[tokens].astype(np.float64) - float(logits[best])) / self._temperature)
        if self._top_p < 1:
            kept = _find_nucleus(weights / weights.sum(), self._top_p)
            tokens, weights = tokens[kept], weights[kept]
        totals = weights.cumsum()
        return int(tokens[totals.searchsorted(self._random.random() * totals[-1], side="right")])


def _find_nucleus(probabilities: Array, share: float) -> Array:
    """The positions of the fewest probabilities that add up to `share`."""
    # All those below this together hold less than the rest, so they need no sorting.
    likely = np.flatnonzero(probabilities >= (1 - share) / len(probabilities))
    order = likely[np.argsort(-probabilities[likely], kind="stable")]
    return order[: probabilities[order].cumsum().searchsorted(share) + 1]
