"""Builds a random graph together with its feeds. The reference runs on each new node, to give shapes and ranges."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from . import values
from .bounds import Array, Bounds, Invalid
from .case import Case, Feed, assemble, declare
from .reference import PIECE, evaluate_node

# A graph has three sets of extents, and two feeds for each, since a call costs far less than a compile. The first feed
# is mild and not empty, so that it can calibrate. The others may be hostile.
SHAPES, FEEDS = 3, 6
_MOST_ELEMENTS = 200_000

_T = TypeVar("_T")
# A number, or one number for each set of extents.
Extent = int | tuple[int, ...]


def _in_feed(shape: Sequence[Extent], feed: int) -> list[int]:
    extents = [extent if isinstance(extent, int) else extent[feed % SHAPES] for extent in shape]
    if math.prod(extents) > _MOST_ELEMENTS:
        raise Invalid("the tensor is too large")
    return extents


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    bounds: Sequence[Bounds]

    @property
    def dtype(self) -> np.dtype:
        return self.bounds[0].dtype

    @property
    def rank(self) -> int:
        return self.bounds[0].rank

    @property
    def shape(self) -> list[Extent]:
        axes = zip(*(bounds.shape for bounds in self.bounds), strict=True)
        return [axis[0] if len(set(axis)) == 1 else axis for axis in axes]

    def fixed(self, axis: int) -> int:
        """An extent that is the same in all feeds."""
        extent = self.shape[axis]
        if not isinstance(extent, int) or not extent:
            raise Invalid("the extent varies or is 0")
        return extent


class Builder:
    """Its capitalized methods add nodes: `b.Softmax(x, axis=-1)`. They raise ValueError if the operands do not fit."""

    def __init__(self, rng: np.random.Generator, dtype: np.dtype, is_quantized: bool) -> None:
        self.rng, self.dtype, self.is_quantized = rng, dtype, is_quantized
        self.results: list[Tensor] = []
        self.tensors: list[Tensor] = []
        self.nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._feeds: list[Feed] = [{} for _ in range(FEEDS)]
        self._is_static, self._names_axes = self.chance(0.2), self.chance(0.8)
        self._is_large = self.chance(0.12)
        self._hostile_constants = 0.25 * self.chance(0.25)

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def one_of(self, *choices: _T) -> _T:
        return choices[self.rng.integers(len(choices))]

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def axis(self, x: Tensor) -> int:
        return self.between(-x.rank, x.rank - 1)

    def count(self, *choices: int) -> int:
        """One of the choices. Some graphs stretch all but the smallest, to reach threads and the kernels' blocks."""
        count = self.one_of(*choices)
        return (
            self.one_of(count * self.between(1, 6), self.between(count, 6 * count))
            if self._is_large and count > 6
            else count
        )

    def extent(self, *choices: int, may_be_empty: bool = True) -> Extent:
        if self._is_static or self.chance(0.35):
            return 0 if may_be_empty and self.chance(0.01) else self.count(*choices)

        def later() -> int:
            return 0 if may_be_empty and self.chance(0.04) else 1 if self.chance(0.12) else self.count(*choices)

        return (self.count(*choices), *(later() for _ in range(SHAPES - 1)))

    def broadcastable(self, shape: Sequence[Extent]) -> list[Extent]:
        """A shape that broadcasts to the given one, perhaps by a dynamic extent that turns out to be 1."""

        def vary(extent: Extent) -> Extent:
            if self.chance(0.07) and not self._is_static:
                return tuple(self.one_of(1, _in_feed([extent], feed)[0]) for feed in range(SHAPES))
            return 1 if self.chance(0.35) else extent

        return [vary(extent) for extent in shape[self.one_of(0, self.between(0, len(shape))) :]]

    def input(
        self,
        shape: Sequence[Extent],
        dtype: DTypeLike | None = None,
        make: Callable[[list[int]], ArrayLike] | None = None,
        hostility: float = 0.6,
    ) -> Tensor:
        name, element = f"x{len(self._inputs)}", self.dtype if dtype is None else np.dtype(dtype)
        arrays = []
        for feed in range(FEEDS):
            extents = _in_feed(shape, feed)
            array = np.asarray(make(extents), element) if make else values.mild(self.rng, extents, element)
            arrays.append(values.hostile(self.rng, array) if feed and self.chance(hostility) else array)
        for contents, array in zip(self._feeds, arrays, strict=True):
            contents[name] = array
        self._inputs.append(declare(name, element, [self._declare(extent) for extent in shape]))
        return Tensor(name, [Bounds.exactly(array) for array in arrays[:SHAPES]])

    def _declare(self, extent: Extent) -> int | str | None:
        if isinstance(extent, int):
            return extent
        return "d" + "_".join(map(str, extent)) if self._names_axes else None

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        """A Python float takes the graph's type."""
        with np.errstate(over="ignore"):
            array = np.asarray(value, self.dtype if dtype is None and isinstance(value, float) else dtype)
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return Tensor(self._constants[-1].name, [Bounds.exactly(array)] * SHAPES)

    def parameter(
        self, shape: Sequence[Extent], dtype: DTypeLike | None = None, size: float = 1, positive: bool = False
    ) -> Tensor:
        """Weights of about that size. They are mostly constant, if the shape lets them be."""
        element = self.dtype if dtype is None else np.dtype(dtype)

        def make(extents: list[int]) -> Array:
            array = values.mild(self.rng, extents, element)
            return np.asarray((abs(array) + 0.1 if positive else array) * size if element.kind == "f" else array)

        if not all(isinstance(extent, int) for extent in shape) or self.chance(0.1):
            return self.input(shape, element, make, hostility=0.25)
        array = make(_in_feed(shape, 0))
        return self.constant(values.hostile(self.rng, array) if self.chance(self._hostile_constants) else array)

    def earlier(self, fits: Callable[[Tensor], bool]) -> Tensor | None:
        """Mostly the last motif's result, if it fits. At times any other value, which then has two users."""
        candidates = self.results[-1:] if self.chance(0.85) else self.tensors
        candidates = [x for x in candidates if x.dtype == self.dtype and fits(x)]
        return self.one_of(*candidates) if candidates else None

    def like(self, x: Tensor) -> Tensor:
        """Another tensor of that shape and type, as a residual is."""
        twins = [other for other in self.tensors if other is not x and (other.shape, other.dtype) == (x.shape, x.dtype)]
        return self.one_of(*twins) if twins and self.chance(0.4) else self.input(x.shape, x.dtype, hostility=0.3)

    def node(self, op: str, *operands: Tensor | ArrayLike | None, domain: str = "", **attributes: Any) -> list[Tensor]:
        tensors = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in operands]
        while tensors[-1] is None:
            tensors.pop()
        name = f"{op}_{len(self.nodes)}"
        node = helper.make_node(op, [x.name if x else "" for x in tensors], [], name, domain=domain, **attributes)
        by_feed = [evaluate_node(node, [x.bounds[feed] if x else None for x in tensors]) for feed in range(SHAPES)]
        results = [Tensor(f"v{len(self.nodes)}_{i}", bounds) for i, bounds in enumerate(zip(*by_feed, strict=True))]
        for feed in range(SHAPES):
            _in_feed(results[0].shape, feed)
        node.output.extend(result.name for result in results)
        self.nodes.append(node)
        self.tensors += results
        return results

    def __getattr__(self, op: str) -> Callable[..., Tensor]:
        return lambda *operands, **attributes: self.node(op, *operands, **attributes)[0]

    def commuted(self, op: str, a: Tensor | float, b: Tensor | float) -> Tensor:
        return self.node(op, *self.one_of((a, b), (b, a)))[0]

    def whole(self, since: int, result: Tensor) -> Tensor:
        """Marks the nodes from that one on as pieces of `result`."""
        for node in self.nodes[since:-1]:
            node.doc_string = PIECE
        return result

    def finish(self, outputs: Sequence[Tensor]) -> Case:
        model = assemble(self.nodes, self._inputs, self._constants, {x.name: x.bounds[0] for x in outputs})
        return Case(model, [{value.name: feed[value.name] for value in model.graph.input} for feed in self._feeds])
