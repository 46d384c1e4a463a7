"""Builds primitives that make and move tensors."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .emitter import Emitter, Extent, Index
from .types import BOOL, I64, DType

Shape = tuple[Extent, ...]

# The `source` of a value that is computed from constants alone.
CONSTANT = -1
# An integer tensor up to this size may be a shape, so its elements are followed one by one.
MOST_FOLLOWED = 64
_LONGEST_CONSTANT_IOTA = 1 << 16


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor, or one element in the body of a loop, with what is known of it."""

    name: str
    dtype: DType
    shape: Shape = ()
    is_scalar: bool = False
    # The one value of all its elements.
    uniform: float | None = None
    # What it is a broadcast of.
    small: "Value | None" = None
    # Its elements, as extents.
    elements: Array | None = None
    # The position of an argument that it comes from with no product on the way, or CONSTANT.
    source: int | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def type(self) -> str:
        return str(self.dtype.signless) if self.is_scalar else tensor_type(self.shape, self.dtype)

    def replace(self, **changes: Any) -> "Value":
        return dataclasses.replace(self, **changes)


def tensor_type(shape: Sequence[Extent | None], dtype: DType) -> str:
    return f"tensor<{''.join(f'{extent}x' if isinstance(extent, int) else '?x' for extent in shape)}{dtype}>"


def invert(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


def _literal(number: Array, dtype: DType) -> str:
    if dtype.is_float:
        return f"0x{int(number.view(f'u{number.itemsize}')):X}"
    return str(number.item()).lower()


class TensorBuilder(Emitter):
    def __init__(self) -> None:
        super().__init__()
        # The data of the resources w0, w1, and so on.
        self.weights: dict[str, Array] = {}

    def primitive(self, op: str, operands: Sequence[Value], shape: Shape, dtype: DType, suffix: str = "") -> Value:
        """An op of qfuse. `op` holds what comes before the operands, and `suffix` what follows them."""
        names, types = ", ".join(x.name for x in operands), ", ".join(x.type for x in operands)
        return Value(self.emit(f"qfuse.{op} {names} {suffix} : ({types}) -> {tensor_type(shape, dtype)}"), dtype, shape)

    def number(self, value: float | Array, dtype: DType, is_scalar: bool = False) -> Value:
        """A constant of rank 0."""
        with np.errstate(over="ignore"):
            number = np.asarray(value, dtype.numpy)
        literal = _literal(number, dtype)
        if is_scalar:
            text = f"arith.constant {literal}" + (f" : {dtype.signless}" if dtype != BOOL else "")
        else:
            text = f"{_constant_op(dtype)} dense<{literal}> : tensor<{dtype}>"
        if dtype.is_float:
            return Value(self.share(text), dtype, (), is_scalar, float(number), source=CONSTANT)
        elements = np.array(int(number), object)
        return Value(self.share(text), dtype, (), is_scalar, int(number), elements=elements, source=CONSTANT)

    def constant(self, array: Array, dtype: DType) -> Value:
        if array.size == 0:
            return self.empty(array.shape, dtype)
        if array.size == 1 or not any(array.strides):
            value = self.broadcast(self.number(np.asarray(array.flat[0]), dtype), array.shape)
        else:
            key = f"w{len(self.weights)}"
            self.weights[key] = np.ascontiguousarray(array, dtype.numpy)
            name = self.emit(f"{_constant_op(dtype)} dense_resource<{key}> : {tensor_type(array.shape, dtype)}")
            value = Value(name, dtype, array.shape, source=CONSTANT)
        if dtype.is_float or array.size > MOST_FOLLOWED:
            return value
        return value.replace(elements=np.array([int(x) for x in array.flat], object).reshape(array.shape))

    def empty(self, shape: Shape, dtype: DType) -> Value:
        dynamic = ", ".join(self.index(extent) for extent in shape if isinstance(extent, Index))
        return Value(self.emit(f"tensor.empty({dynamic}) : {tensor_type(shape, dtype)}"), dtype, shape)

    def iota(self, count: Extent) -> Value:
        if isinstance(count, int) and count <= _LONGEST_CONSTANT_IOTA:
            return self.constant(np.arange(count), I64)
        blank, position, element = self.empty((count,), I64), self.fresh(), self.fresh()
        name = self.emit(
            f'linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}} '
            f"outs({blank.name} : {blank.type}) {{ ^bb0({self.fresh()}: i64): {position} = linalg.index 0 : index "
            f"{element} = arith.index_cast {position} : index to i64 linalg.yield {element} : i64 }} -> {blank.type}"
        )
        return blank.replace(name=name)

    def adopt(self, name: str, shape: Sequence[Extent | None], dtype: DType) -> Value:
        """A tensor whose extents are read from it where `shape` has None."""
        type_ = tensor_type(shape, dtype)
        extents = [
            Index.of(self.share(f"tensor.dim {name}, {self.index(axis)} : {type_}")) if extent is None else extent
            for axis, extent in enumerate(shape)
        ]
        return Value(name, dtype, tuple(extents))

    def retype(self, x: Value, type_: str) -> str:
        """The name of `x` under a type that is more or less static."""
        return x.name if x.type == type_ else self.emit(f"tensor.cast {x.name} : {x.type} to {type_}")

    def reshape(self, x: Value, shape: Sequence[Extent]) -> Value:
        shape = tuple(shape)
        if shape == x.shape:
            return x
        if x.small and x.small.rank == 0:
            return self.broadcast(x.small, shape)
        result = self.primitive("reshape", [x], shape, x.dtype, f"to {self.mixed(shape)}")
        return result.replace(source=x.source, uniform=x.uniform)

    def place(self, x: Value, axes: Sequence[int], rank: int) -> Value:
        """Makes each axis `i` of `x` the axis `axes[i]` of a tensor whose other extents are 1."""
        extents = dict(zip(axes, x.shape, strict=True))
        return self.reshape(self.transpose(x, invert(axes)), [extents.get(axis, 1) for axis in range(rank)])

    def broadcast(self, x: Value, shape: Sequence[Extent]) -> Value:
        shape = tuple(shape)
        if shape == x.shape:
            return x
        small = x.small or x
        result = self.primitive("broadcast", [small], shape, x.dtype, f"to {self.mixed(shape)}")
        # An elementwise op may take `small` instead only if no dynamic extent may turn out to be a 1 that is repeated.
        is_plain = all(old in (1, new) for old, new in zip(small.shape, shape, strict=False))
        return result.replace(small=small if is_plain else None, uniform=x.uniform, source=x.source)

    def transpose(self, x: Value, permutation: Sequence[int]) -> Value:
        if list(permutation) == list(range(x.rank)):
            return x
        shape = tuple(x.shape[axis] for axis in permutation)
        if x.small:
            return self.broadcast(self.transpose(x.small, permutation) if x.small.rank else x.small, shape)
        return self.primitive("transpose", [x], shape, x.dtype, str(list(permutation))).replace(source=x.source)

    def slice(self, x: Value, starts: Sequence[Extent], sizes: Sequence[Extent], steps: Sequence[Extent] = ()) -> Value:
        sizes, steps = tuple(sizes), steps or [1] * x.rank
        if sizes == x.shape and not any(starts) and all(step == 1 for step in steps):
            return x
        window = " ".join(map(self.mixed, (starts, sizes, steps)))
        name = self.emit(f"tensor.extract_slice {x.name}{window} : {x.type} to {tensor_type(sizes, x.dtype)}")
        return Value(name, x.dtype, sizes, source=x.source)

    def slice_axis(self, x: Value, axis: int, start: Extent, size: Extent) -> Value:
        starts = [start if other == axis else 0 for other in range(x.rank)]
        return self.slice(x, starts, (*x.shape[:axis], size, *x.shape[axis + 1 :]))

    def insert(self, part: Value, whole: Value, starts: Sequence[Extent], steps: Sequence[Extent] = ()) -> Value:
        window = " ".join(map(self.mixed, (starts, part.shape, steps or [1] * whole.rank)))
        name = self.emit(f"tensor.insert_slice {part.name} into {whole.name}{window} : {part.type} into {whole.type}")
        return Value(name, whole.dtype, whole.shape)

    def concatenate(self, pieces: Sequence[Value], axis: int) -> Value:
        pieces = [piece for piece in pieces if piece.shape[axis] != 0] or pieces[:1]
        if len(pieces) == 1:
            return pieces[0]
        columns = zip(*(piece.shape for piece in pieces), strict=True)
        shape = tuple(sum(extents) if i == axis else common_extent(extents) for i, extents in enumerate(columns))
        names, types = ", ".join(x.name for x in pieces), ", ".join(x.type for x in pieces)
        name = self.emit(f"tensor.concat dim({axis}) {names} : ({types}) -> {tensor_type(shape, pieces[0].dtype)}")
        return Value(name, pieces[0].dtype, shape, source=common_source(pieces))

    def gather(self, x: Value, positions: Value, axis: int) -> Value:
        shape = (*x.shape[:axis], *positions.shape, *x.shape[axis + 1 :])
        return self.primitive("gather", [x, positions], shape, x.dtype, f"axis {axis}")

    def pad(
        self, x: Value, fill: Value, low: Sequence[Extent], high: Sequence[Extent], interior: Sequence[Extent] = ()
    ) -> Value:
        """A negative pad cuts off."""
        if any(interior):
            spread = [n + self.product(self.greatest(n - 1, 0), gap) for n, gap in zip(x.shape, interior, strict=True)]
            x = self.insert(x, self.broadcast(fill, spread), [0] * x.rank, [gap + 1 for gap in interior])
        sizes = [extent + before + after for extent, before, after in zip(x.shape, low, high, strict=True)]
        added = [[self.greatest(pad, 0) for pad in side] for side in (low, high)]
        if any(added[0] + added[1]):
            shape = tuple(extent + before + after for extent, before, after in zip(x.shape, *added, strict=True))
            element = self.emit(f"tensor.extract {fill.name}[] : {fill.type}")
            arguments = ", ".join(f"{self.fresh()}: index" for _ in shape)
            name = self.emit(
                f"tensor.pad {x.name} low{self.mixed(added[0])} high{self.mixed(added[1])} "
                f"{{ ^bb0({arguments}): tensor.yield {element} : {x.dtype} }} "
                f": {x.type} to {tensor_type(shape, x.dtype)}"
            )
            x = Value(name, x.dtype, shape)
        return self.slice(x, [kept - pad for kept, pad in zip(added[0], low, strict=True)], sizes)

    def count_windows(self, extent: Extent, window: Extent, stride: Extent, dilation: Extent) -> Extent:
        span = self.product(window - 1, dilation) + 1
        return self.greatest(self.quotient(extent - span + stride, stride), 0)


def common_extent(extents: Sequence[Extent]) -> Extent:
    """The best known of several extents that must be equal."""
    return next((extent for extent in extents if isinstance(extent, int)), extents[0])


def common_source(values: Sequence[Value]) -> int | None:
    sources = [x.source for x in values if x.source != CONSTANT]
    return None if None in sources else sources[0] if sources else CONSTANT


def _constant_op(dtype: DType) -> str:
    return "arith.constant" if dtype == dtype.signless else "qfuse.constant"
