"""Reductions, over whole axes and over windows. One with a body that no primitive has becomes loops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jaxlib.mlir import ir

from ..arithmetic import Builder, State
from ..builder import Shape, Value, invert
from ..emitter import Extent
from ..node import Kind, Node, converts
from ..types import BOOL, F64, DType, Unsupported

_COMBINERS = {"add": "add", "multiply": "mul", "maximum": "max", "minimum": "min"}
_ON_BOOLEANS = {"add": "max", "or": "max", "maximum": "max", "multiply": "min", "and": "min", "minimum": "min"}
_KINDS = {"add": "sum", "mul": "product", "max": "max", "min": "min"}


class _Reduction:
    """The inputs, the initial values and the body that all reductions have."""

    def __init__(self, b: Builder, n: Node, body: ir.Block) -> None:
        self.b, self.n, self.body, count = b, n, body, len(n.types)
        self.dtypes = [type_.dtype for type_ in n.types]
        self.inputs, self.initial = (
            [b.cast(x, dtype) for x, dtype in zip(n.operands[first : first + count], self.dtypes, strict=True)]
            for first in (0, count)
        )
        self.combiner = self._find_combiner()
        if any(type_.quantization for type_ in n.types) and (
            self.combiner not in ("max", "min")
            or n.translator.type_of(n.op.operands[0]).quantization != n.type.quantization
        ):
            raise Unsupported("quantized operands and a body that is no maximum or minimum")

    def _find_combiner(self) -> str | None:
        """The primitive that the body is, if it is just one."""
        *ops, terminator = self.body.operations
        if len(ops) != 1 or len(self.dtypes) != 1 or list(terminator.operands) != list(ops[0].results):
            return None
        if set(ops[0].operands) != set(self.body.arguments):
            return None
        names = _ON_BOOLEANS if self.dtypes[0] == BOOL else _COMBINERS
        return names.get(ops[0].operation.name.removeprefix("stablehlo."))

    @property
    def starts_from_identity(self) -> bool:
        dtype = self.dtypes[0]
        identities = {"add": 0, "mul": 1, "max": dtype.lowest, "min": dtype.highest}
        return self.combiner is not None and self.initial[0].uniform == identities[self.combiner]

    def _widen(self) -> tuple[list[DType], list[Value], list[Value]]:
        """A sum in one chain would lose digits that XLA's tree keeps, so it is taken in f64."""
        b, dtypes = self.b, [F64] if self.combiner == "add" and self.dtypes[0].is_float else self.dtypes
        inputs = [b.signless(b.cast(x, dtype)) for x, dtype in zip(self.inputs, dtypes, strict=True)]
        return dtypes, inputs, [b.to_scalar(b.cast(x, dtype)) for x, dtype in zip(self.initial, dtypes, strict=True)]

    def _combine(self, lhs: State, rhs: State) -> State:
        return [self.b.binary(self.combiner, *lhs, *rhs)] if self.combiner else self.n.run(self.body, [*lhs, *rhs])

    def _finish(self, results: State) -> list[Value]:
        return [self.b.cast(x, dtype) for x, dtype in zip(results, self.dtypes, strict=True)]

    def fold(self, shape: Shape, window: Sequence[Extent], locate: Callable[[Shape, Shape], Shape]) -> list[Value]:
        """`locate` finds an input's element from the position of a result, and one in its window."""
        b, (dtypes, inputs, initial) = self.b, self._widen()

        def write(position: Shape, results: State) -> State:
            def step(offsets: Shape, totals: State) -> State:
                at = locate(position, offsets)
                return self._combine(totals, [b.load(x, at, dtype) for x, dtype in zip(inputs, dtypes, strict=True)])

            return [b.store(x, into, position) for x, into in zip(b.nest(window, initial, step), results, strict=True)]

        return self._finish(b.nest(shape, [b.empty(shape, dtype.signless) for dtype in dtypes], write))

    def scan(self, axis: int, is_reversed: bool) -> list[Value]:
        """Keeps each partial result along `axis`."""
        b, (dtypes, inputs, initial) = self.b, self._widen()
        shape, count = inputs[0].shape, len(dtypes)

        def write_line(others: Shape, results: State) -> State:
            def step(done: Extent, state: State) -> State:
                at = (*others[:axis], shape[axis] - 1 - done if is_reversed else done, *others[axis:])
                elements = [b.load(x, at, dtype) for x, dtype in zip(inputs, dtypes, strict=True)]
                totals = (
                    self._combine(elements, state[:count]) if is_reversed else self._combine(state[:count], elements)
                )
                return [*totals, *(b.store(x, into, at) for x, into in zip(totals, state[count:], strict=True))]

            return b.loop(0, shape[axis], [*initial, *results], step)[count:]

        blanks = [b.empty(shape, dtype.signless) for dtype in dtypes]
        return self._finish(b.nest(shape[:axis] + shape[axis + 1 :], blanks, write_line))


@converts("reduce", Kind.STORAGE, "dimensions")
def _reduce(b: Builder, n: Node) -> list[Value]:
    reduction, axes = _Reduction(b, n, n.block()), sorted(n.integers("dimensions"))
    x = reduction.inputs[0]
    kept = [axis for axis in range(x.rank) if axis not in axes]
    shape = tuple(x.shape[axis] for axis in kept)
    if not reduction.combiner:
        order = invert(kept + axes)
        window = [x.shape[axis] for axis in axes]
        return reduction.fold(shape, window, lambda position, offsets: tuple((position + offsets)[i] for i in order))
    if axes:
        ones = tuple(1 if axis in axes else extent for axis, extent in enumerate(x.shape))
        x = b.reshape(b.primitive(f"reduce {_KINDS[reduction.combiner]}", [x], ones, x.dtype, f"axes {axes}"), shape)
    return [x if reduction.starts_from_identity else b.binary(reduction.combiner, x, reduction.initial[0])]


@dataclass(frozen=True)
class _Window:
    """What a window does along one axis. The defaults do nothing."""

    size: Extent = 1
    stride: Extent = 1
    # The dilation of the input, and that of the window.
    spread: Extent = 1
    dilation: Extent = 1
    low: Extent = 0
    high: Extent = 0


def _pool(b: Builder, x: Value, combiner: str, windows: Sequence[_Window]) -> Value | None:
    """A maximum or a sum as a `qfuse.pool`, where that can be."""
    moving = [axis for axis, window in enumerate(windows) if window != _Window()]
    if not (combiner == "max" and x.dtype != BOOL or combiner == "add" and x.dtype.is_float) or not moving:
        return None
    if 3 <= x.rank <= 5 and moving[0] >= 1 and moving[-1] < x.rank - 1:
        order = list(range(x.rank))
    elif 3 <= x.rank <= 5 and moving[0] >= 2:
        order = [0, *range(2, x.rank), 1]
    elif moving[-1] - moving[0] < 3:
        first, end = moving[0], moving[-1] + 1
        merged = b.reshape(x, (b.product(*x.shape[:first]), *x.shape[first:end], b.product(*x.shape[end:])))
        result = _pool(b, merged, combiner, [_Window(), *windows[first:end], _Window()])
        return result and b.reshape(result, (*x.shape[:first], *result.shape[1:-1], *x.shape[end:]))
    else:
        return None

    x, spatial = b.transpose(x, order), [windows[axis] for axis in order[1:-1]]
    sizes, strides, dilations, low, high = (
        [getattr(window, name) for window in spatial] for name in ("size", "stride", "dilation", "low", "high")
    )
    if not all(isinstance(number, int) for number in sizes + strides + dilations):
        return None
    # The primitive's own padding must leave each window an element.
    if any(w.spread != 1 or w.dilation != 1 for w in spatial) or not all(
        isinstance(pad, int) and 0 <= pad < size for pad, size in zip(low + high, sizes * 2, strict=True)
    ):
        fill = b.number(x.dtype.lowest if combiner == "max" else 0, x.dtype)
        x = b.pad(x, fill, [0, *low, 0], [0, *high, 0], [0, *(window.spread - 1 for window in spatial), 0])
        low = high = [0] * len(spatial)
    counts = [
        b.count_windows(x.shape[1 + i] + low[i] + high[i], sizes[i], strides[i], dilations[i])
        for i in range(len(spatial))
    ]
    kind = "max" if combiner == "max" else "average_with_padding"
    suffix = f"window {sizes} strides {strides} dilations {dilations} padding {low + high}"
    result = b.primitive(f"pool {kind}", [x], (x.shape[0], *counts, x.shape[-1]), x.dtype, suffix)
    return b.transpose(result if combiner == "max" else b.mul(result, math.prod(sizes)), invert(order))


def _slide(b: Builder, reduction: _Reduction, numbers: Sequence[Sequence[Extent]]) -> list[Value]:
    """`numbers` are the window's sizes, strides, two kinds of dilation, and pairs of pads."""
    windows = [_Window(*fields) for fields in zip(*numbers[:4], numbers[4][::2], numbers[4][1::2], strict=True)]
    x = reduction.inputs[0]
    moving = [axis for axis, window in enumerate(windows) if window != _Window()]
    # This is how JAX writes a cumulative sum.
    if len(moving) == 1 and reduction.starts_from_identity:
        length = x.shape[moving[0]]
        if windows[moving[0]] in (_Window(length, low=length - 1), _Window(length, high=length - 1)):
            return reduction.scan(moving[0], is_reversed=windows[moving[0]].low == 0)
    if reduction.combiner and reduction.starts_from_identity and (pooled := _pool(b, x, reduction.combiner, windows)):
        return [pooled]

    pads = [w.low for w in windows], [w.high for w in windows], [w.spread - 1 for w in windows]
    reduction.inputs = [b.pad(x, fill, *pads) for x, fill in zip(reduction.inputs, reduction.initial, strict=True)]
    padded = reduction.inputs[0].shape
    shape = tuple(b.count_windows(n, w.size, w.stride, w.dilation) for n, w in zip(padded, windows, strict=True))

    def locate(position: Shape, offsets: Shape) -> Shape:
        steps = zip(position, offsets, windows, strict=True)
        return tuple(b.product(at, w.stride) + b.product(offset, w.dilation) for at, offset, w in steps)

    return reduction.fold(shape, [window.size for window in windows], locate)


_WINDOW_ATTRIBUTES = "window_dimensions window_strides base_dilations window_dilations padding"


@converts("reduce_window", Kind.STORAGE, _WINDOW_ATTRIBUTES)
def _reduce_window(b: Builder, n: Node) -> list[Value]:
    numbers = [n.integers(name, [1] * n[0].rank) for name in _WINDOW_ATTRIBUTES.split()[:4]]
    return _slide(b, _Reduction(b, n, n.block()), [*numbers, n.integers("padding", [0, 0] * n[0].rank)])


@converts("@stablehlo.dynamic_reduce_window", Kind.STORAGE)
def _dynamic_reduce_window(b: Builder, n: Node) -> list[Value]:
    reduction = _Reduction(b, n, n.function(n.attribute("called_computations")[0]))
    return _slide(b, reduction, [b.to_extents(x) for x in n.operands[2 * len(n.types) :][:5]])
