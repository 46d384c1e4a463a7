"""A decoder's keys and values, appended to in place."""

import operator
from typing import Any

from . import _arrays
from ._arrays import Array, Inputs, Value
from ._model import Model
from ._native import Error


def _to_count(name: str, number: int) -> int:
    if not -(1 << 63) <= operator.index(number) < 1 << 63:
        raise Error(f"the {name} {number} is out of range")
    return operator.index(number)


class Cache:
    """Holds the tensors of `model.ties()` between calls, so that a call writes only their new positions.

    It has room for `capacity` positions of `batch` sequences, and takes memory only for those in use. It serves one
    thread at a time; any number of caches may share a model. If the length that is `expected` for certain is over
    half the capacity, it takes all its memory in huge pages, which are faster.
    """

    def __init__(
        self, model: Model, capacity: int, batch: int = 1, *, expected: int = 0, entry: str | None = None
    ) -> None:
        self._capacity = _to_count("capacity", capacity)
        self._cache = model._executable.cache(entry, self._capacity, _to_count("batch", batch))
        self._cache.expect(_to_count("expected length", expected))
        ties, (inputs, outputs) = model.ties(entry), model.signature(entry)
        tied_inputs, tied_outputs = {tie.input for tie in ties}, {tie.output for tie in ties}
        self._inputs = [value for index, value in enumerate(inputs) if index not in tied_inputs]
        self._outputs = [value for index, value in enumerate(outputs) if index not in tied_outputs]

    @property
    def inputs(self) -> list[Value]:
        """The model's inputs that are not tied."""
        return list(self._inputs)

    @property
    def outputs(self) -> list[Value]:
        """The model's outputs that are not tied."""
        return list(self._outputs)

    @property
    def capacity(self) -> int:
        return self._capacity

    @property
    def length(self) -> int:
        """The positions that it holds. Setting this lower forgets the later ones."""
        return self._cache.length()

    @length.setter
    def length(self, length: int) -> None:
        self._cache.truncate(_to_count("length", length))

    def run(self, inputs: Inputs = ()) -> list[Array]:
        """As `Model.run`, without the tied inputs and outputs. After an error the length is as it was."""
        return [_arrays.to_array(output) for output in self._cache.run(_arrays.to_tensors(inputs, self._inputs))]

    def profile(self, inputs: Inputs = ()) -> list[dict[str, Any]]:
        """As `Model.profile`. It appends, as `run` does."""
        return self._cache.profile(_arrays.to_tensors(inputs, self._inputs))

    def arrays(self) -> list[Array]:
        """A copy of what each tied tensor holds, in the order of the ties."""
        return [_arrays.to_array(tensor).copy() for tensor in self._cache.tensors()]


Cache.__module__ = "qfuse"
