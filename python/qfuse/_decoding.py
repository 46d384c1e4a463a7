"""Feeding a language model one sequence, piece by piece."""

import re
from collections.abc import Callable

import numpy as np

from ._arrays import Array, Value
from ._cache import Cache
from ._model import Model
from ._native import Error

Feed = dict[str, Array]


def _make_mask(tokens: Array, start: int, value: Value) -> Array:
    """A mask of a fixed length goes with a cache of that length."""
    end, length = start + len(tokens), value.shape[-1]
    return (np.arange(length) < end)[None] if isinstance(length, int) else np.ones((1, end), value.dtype)


# The inputs that exporters give a decoder beside its cache, from the new tokens and the position of the first.
_MAKERS: dict[str, Callable[[Array, int, Value], Array]] = {
    "input_ids": lambda tokens, start, value: tokens[None],
    "attention_mask": _make_mask,
    "position_ids": lambda tokens, start, value: np.arange(start, start + len(tokens))[None],
    "cache_position": lambda tokens, start, value: np.arange(start, start + len(tokens)),
    "use_cache_branch": lambda tokens, start, value: np.full([1] * len(value.shape), start > 0),
}


class _CopiedCache:
    """Serves a model whose cache cannot be appended to in place: each call's outputs are the next one's inputs."""

    def __init__(self, model: Model, pasts: list[Value]) -> None:
        self._model, self._arrays = model, {value.name: _make_empty(value) for value in pasts}

    def run(self, feed: Feed) -> list[Array]:
        logits, *presents = self._model.run(feed | self._arrays)
        self._arrays = dict(zip(self._arrays, presents, strict=True))
        return [logits]


def _make_empty(past: Value) -> Array:
    """The batch is the first of two dynamic axes, and the length the last."""
    dynamic = [axis for axis, extent in enumerate(past.shape) if isinstance(extent, str)]
    if len(dynamic) > 2:
        raise Error(f"cannot tell which axis of the cache '{past.name}' {list(past.shape)} is its length")
    shape = [extent if isinstance(extent, int) else int(axis != dynamic[-1]) for axis, extent in enumerate(past.shape)]
    return np.zeros(shape, past.dtype)


def _is_pair(past: Value, present: Value) -> bool:
    """Whether the names do not contradict each other, as those of two layers or of a key and a value would."""
    parts = [re.findall(r"\d+|key$|value$", value.name) for value in (past, present)]
    return past.dtype == present.dtype and (parts[0] == parts[1] or not present.name.startswith("present"))


class Decoder:
    """A model that takes tokens and a cache, and gives logits and the longer cache."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._made = [value for value in model.inputs if value.name in _MAKERS]
        self._pasts = [value for value in model.inputs if value.name not in _MAKERS]
        tied = {model.inputs[tie.input].name for tie in model.ties()}
        self._in_place = tied == {value.name for value in self._pasts}
        presents = model.outputs[1:]

        shapes = {value.name: value.shape for value in self._made}
        if len(shapes.get("input_ids", ())) != 2:
            raise Error("a language model needs an input 'input_ids' of shape [batch, length]")
        if not self._pasts:
            raise Error("the model has no key/value cache among its inputs; export it with its past")
        if not self._in_place and not (len(self._pasts) == len(presents) and all(map(_is_pair, self._pasts, presents))):
            unknown = next(value.name for value in self._pasts if value.name not in tied)
            raise Error(f"the input '{unknown}' is none of {', '.join(_MAKERS)}, and no output continues it as a cache")

        length = shapes["input_ids"][1]
        if isinstance(length, int) and length != 1:
            raise Error(f"'input_ids' has the fixed length {length}; export the model with a dynamic one")
        self.takes_one_token = length == 1
        # Each is the most tokens that some tensor of a fixed size can hold.
        limits = [model.inputs[tie.input].shape[tie.axis] for tie in model.ties()]
        limits += shapes.get("attention_mask", ())[-1:]
        self.longest = min((limit for limit in limits if isinstance(limit, int)), default=None)

    def start(self, capacity: int, expected: int = 0) -> Callable[[Array], Array]:
        """Begins a sequence of at most `capacity` tokens. The function appends tokens, and gives the last logits."""
        cache = (
            Cache(self.model, capacity, expected=expected) if self._in_place else _CopiedCache(self.model, self._pasts)
        )
        start = 0

        def append(tokens: Array) -> Array:
            nonlocal start
            feed = {
                value.name: _MAKERS[value.name](tokens, start, value).astype(value.dtype, copy=False)
                for value in self._made
            }
            try:
                logits: Array = cache.run(feed)[0][0]
            except Error:
                if not start or len(tokens) == 1:
                    raise
                # Some models' masks fit only a first prompt or a single token. A failed call has added nothing.
                return [append(token) for token in tokens[:, None]][-1]
            start += len(tokens)
            return logits

        return append
