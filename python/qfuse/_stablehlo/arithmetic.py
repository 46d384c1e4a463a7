"""Builds elementwise arithmetic, and loops over elements.

The same call makes a primitive for tensors and upstream's arithmetic for scalars. So one converter serves an op of
StableHLO both in the graph and in the region of a reduction, a scatter or a sort.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .builder import Shape, TensorBuilder, Value, common_extent, common_source, tensor_type
from .emitter import Extent, Index
from .types import BOOL, F32, I64, DType, Unsupported

Operand = Value | float
# What a loop carries: values and extents.
State = Sequence[Any]

# The op on floats, on signed integers and on unsigned ones.
_ARITH = {
    "add": ("addf", "addi", "addi"),
    "sub": ("subf", "subi", "subi"),
    "mul": ("mulf", "muli", "muli"),
    "div": ("divf", "divsi", "divui"),
    "max": ("maximumf", "maxsi", "maxui"),
    "min": ("minimumf", "minsi", "minui"),
    "and": ("", "andi", "andi"),
    "or": ("", "ori", "ori"),
}
_ON_BOOLEANS = {"add": "or", "max": "or", "mul": "and", "min": "and"}


def _broadcast_shapes(values: Sequence[Value]) -> Shape:
    columns = zip(*(x.shape for x in values if x.rank), strict=True)
    return tuple(common_extent([extent for extent in extents if extent != 1] or [1]) for extents in columns)


class Builder(TensorBuilder):
    def values(self, *operands: Operand) -> list[Value]:
        """Gives numbers the type of the operand beside them."""
        like = next(x for x in operands if isinstance(x, Value))
        return [x if isinstance(x, Value) else self.number(x, like.dtype, like.is_scalar) for x in operands]

    def _pointwise(self, operands: Sequence[Value], build: Callable[[list[Value], Shape], Value]) -> Value:
        """StableHLO's broadcasts are explicit, and those of primitives are not, so the op takes their inputs.

        Normalization could do that only where it can prove the extents equal, which StableHLO promises.
        """
        small = [x.small or x for x in operands]
        result, shape = build(small, _broadcast_shapes(small)), _broadcast_shapes(operands)
        if result.rank:
            shape = tuple(wanted if made == 1 else made for made, wanted in zip(result.shape, shape, strict=True))
        return self.broadcast(result.replace(source=common_source(operands)), shape)

    def elementwise(self, op: str, operands: Sequence[Value], dtype: DType) -> Value:
        return self._pointwise(operands, lambda small, shape: self.primitive(op, small, shape, dtype))

    def map(self, body: Callable[..., Value], *operands: Value) -> Value:
        """Applies `body`, which builds scalar code, to each element."""
        if operands[0].is_scalar:
            return body(*operands)

        def build(small: list[Value], shape: Shape) -> Value:
            elements = [Value(self.fresh(), x.dtype, is_scalar=True) for x in small]
            with self.block() as block:
                result = body(*elements)
                self.terminate("qfuse.yield", [result.name], [result.type])
            name = self.emit(
                f"qfuse.map {', '.join(x.name for x in small)} : ({', '.join(x.type for x in small)}) -> "
                f"{tensor_type(shape, result.dtype)} "
                f"{{ ^bb0({', '.join(f'{x.name}: {x.type}' for x in elements)}): {block} }}"
            )
            return Value(name, result.dtype, shape)

        return self._pointwise(operands, build)

    def _scalar(self, op: str, operands: Sequence[Value], dtype: DType, suffix: str = "") -> Value:
        name = self.emit(f"{op} {', '.join(x.name for x in operands)} : {operands[-1].type} {suffix}")
        return Value(name, dtype, is_scalar=True)

    def upstream(self, op: str, *operands: Operand, dtype: DType | None = None) -> Value:
        """An op of the arith or math dialect. Its result has the type of its operands, unless `dtype` is given."""
        values = self.values(*operands)
        return self.map(lambda *elements: self._scalar(op, elements, dtype or values[0].dtype), *values)

    def unary(self, op: str, x: Value) -> Value:
        """A primitive that has a namesake in the math dialect."""
        return self.upstream(f"math.{op}", x) if x.is_scalar else self.elementwise(op, [x], x.dtype)

    def binary(self, op: str, lhs: Operand, rhs: Operand) -> Value:
        x, y = self.values(lhs, rhs)
        op = _ON_BOOLEANS.get(op, op) if x.dtype == BOOL else op
        if x.is_scalar or (op in ("and", "or") and x.dtype != BOOL):
            return self.upstream(f"arith.{_ARITH[op][0 if x.dtype.is_float else 1 if x.dtype.is_signed else 2]}", x, y)
        return self.elementwise(op, [x, y], x.dtype)

    def add(self, lhs: Operand, rhs: Operand) -> Value:
        return self.binary("add", lhs, rhs)

    def sub(self, lhs: Operand, rhs: Operand) -> Value:
        return self.binary("sub", lhs, rhs)

    def mul(self, lhs: Operand, rhs: Operand) -> Value:
        return self.binary("mul", lhs, rhs)

    def negate(self, x: Value) -> Value:
        if not x.is_scalar:
            return self.elementwise("neg", [x], x.dtype)
        return self.upstream("arith.negf", x) if x.dtype.is_float else self.sub(0, x)

    def clamp(self, x: Value, low: Operand, high: Operand) -> Value:
        return self.binary("min", self.binary("max", x, low), high)

    def compare(self, predicate: str, lhs: Operand, rhs: Operand) -> Value:
        x, y = self.values(lhs, rhs)
        if not x.is_scalar:
            return self.elementwise(f"compare {predicate}", [x, y], BOOL)
        if x.dtype.is_float:
            return self._scalar(f"arith.cmpf {'u' if predicate == 'ne' else 'o'}{predicate},", [x, y], BOOL)
        sign = "" if predicate in ("eq", "ne") else "s" if x.dtype.is_signed else "u"
        return self._scalar(f"arith.cmpi {sign}{predicate},", [x, y], BOOL)

    def select(self, condition: Value, chosen: Operand, otherwise: Operand) -> Value:
        x, y = self.values(chosen, otherwise)
        if condition.is_scalar:
            return self._scalar("arith.select", [condition, x, y], x.dtype)
        return self.elementwise("select", [condition, x, y], x.dtype)

    def cast(self, x: Value, dtype: DType) -> Value:
        if x.dtype == dtype:
            return x
        if x.uniform is not None and dtype.is_float and abs(x.uniform) < 2**24 and x.dtype.bits <= 32:
            return self.broadcast(self.number(np.asarray(x.uniform, np.float32), dtype, x.is_scalar), x.shape)
        if x.is_scalar:
            return self._cast_scalar(x, dtype)
        return self.elementwise("cast", [x], dtype)

    def _cast_scalar(self, x: Value, dtype: DType) -> Value:
        old = x.dtype
        if dtype == BOOL:
            return self.compare("ne", x, 0)
        if old.is_float and not dtype.is_float:
            x = self.cast(x, F32) if old.bits < 32 else x
            op = "arith.fptosi" if dtype.is_signed else "arith.fptoui"
            result = self._scalar(op, [x], dtype, f"to {dtype.signless}")
            result = self.select(self.compare("ge", x, float(dtype.highest + 1)), dtype.highest, result)
            result = self.select(self.compare("le", x, float(dtype.lowest)), dtype.lowest, result)
            return self.select(self.compare("ne", x, x), 0, result)
        if old.is_float:
            if old.bits == dtype.bits:
                return self.cast(self.cast(x, F32), dtype)
            op = "extf" if old.bits < dtype.bits else "truncf"
        elif dtype.is_float:
            op = "sitofp" if old.is_signed else "uitofp"
        elif old.bits == dtype.bits:
            return Value(x.name, dtype, is_scalar=True)
        else:
            op = "trunci" if old.bits > dtype.bits else "extsi" if old.is_signed else "extui"
        return self._scalar(f"arith.{op}", [x], dtype, f"to {dtype.signless}")

    def bitcast(self, x: Value, dtype: DType) -> Value:
        """Between types of one width."""
        if x.dtype == dtype or not (x.dtype.is_float or dtype.is_float):
            return self.cast(x, dtype)
        return self.map(lambda element: self._scalar("arith.bitcast", [element], dtype, f"to {dtype.signless}"), x)

    def signless(self, x: Value) -> Value:
        """A tensor as scalar code can read and write it."""
        return self.cast(x, x.dtype.signless)

    def load(self, x: Value, position: Sequence[Extent], dtype: DType) -> Value:
        """An element of a signless tensor, taken as one of `dtype`."""
        name = self.emit(f"tensor.extract {x.name}[{', '.join(map(self.index, position))}] : {x.type}")
        return Value(name, dtype, is_scalar=True)

    def store(self, element: Value, x: Value, position: Sequence[Extent]) -> Value:
        subscripts = ", ".join(map(self.index, position))
        return Value(
            self.emit(f"tensor.insert {element.name} into {x.name}[{subscripts}] : {x.type}"), x.dtype, x.shape
        )

    def to_scalar(self, x: Value) -> Value:
        """The element of a tensor of rank 0."""
        if x.is_scalar:
            return x
        if x.uniform is not None:
            return self.number(x.uniform, x.dtype, is_scalar=True)
        return self.load(self.signless(x), [], x.dtype)

    def from_index(self, extent: Extent, dtype: DType, is_scalar: bool = False) -> Value:
        if isinstance(extent, int):
            return self.number(extent, dtype, is_scalar)
        name = self.emit(f"arith.index_cast {self.index(extent)} : index to {dtype}")
        if is_scalar:
            return Value(name, dtype, is_scalar=True)
        return Value(self.emit(f"tensor.from_elements {name} : tensor<{dtype}>"), dtype)

    def to_i64(self, x: Value) -> Value:
        """Widens indices. One that is too large for that is out of range either way."""
        return self.cast(self.binary("min", x, I64.highest) if x.dtype.highest > I64.highest else x, I64)

    def to_index(self, scalar: Value) -> Index:
        return Index.of(self.emit(f"arith.index_cast {self.to_i64(scalar).name} : i64 to index"))

    def to_extents(self, x: Value) -> list[Extent]:
        """The elements of a small integer tensor, in row-major order."""
        if x.elements is not None:
            return [min(e, int(I64.highest)) if isinstance(e, int) else e for e in x.elements.flat]
        signless = self.signless(x)
        return [self.to_index(self.load(signless, at, x.dtype)) for at in np.ndindex(*self.static_shape(x))]

    def static_shape(self, x: Value) -> list[int]:
        if not all(isinstance(extent, int) for extent in x.shape):
            raise Unsupported(f"an operand of type {x.type}, whose extents must be static")
        return [extent for extent in x.shape if isinstance(extent, int)]

    def loop(
        self, start: Extent, end: Extent, state: State, body: Callable[[Extent, State], State], step: Extent = 1
    ) -> State:
        """Counts from `start` up to `end`. What the loop carries keeps its type and its extents."""
        if end - start == 1:
            return body(start, state)

        def names(items: State) -> list[str]:
            return [x.name if isinstance(x, Value) else self.index(x) for x in items]

        def rename(new: Sequence[str]) -> State:
            return [
                Value(name, x.dtype, x.shape, x.is_scalar) if isinstance(x, Value) else Index.of(name)
                for x, name in zip(state, new, strict=True)
            ]

        types = [x.type if isinstance(x, Value) else "index" for x in state]
        counter, carried = self.fresh(), [self.fresh() for _ in state]
        first = ", ".join(f"{inner} = {outer}" for inner, outer in zip(carried, names(state), strict=True))
        header = f"{counter} = {self.index(start)} to {self.index(end)} step {self.index(step)} iter_args({first})"
        with self.block() as block:
            self.terminate("scf.yield", names(body(Index.of(counter), rename(carried))), types)
        return rename(self.emit_many(f"scf.for {header} -> ({', '.join(types)}) {{\n{block}\n}}", len(state), [block]))

    def nest(
        self, ends: Sequence[Extent], state: State, body: Callable[[Shape, State], State], starts: Sequence[Extent] = ()
    ) -> State:
        """Loops over a box of positions, in row-major order."""

        def enter(position: Shape, state: State) -> State:
            axis = len(position)
            if axis == len(ends):
                return body(position, state)
            start = starts[axis] if starts else 0
            return self.loop(start, ends[axis], state, lambda at, inner: enter((*position, at), inner))

        return enter((), state)
