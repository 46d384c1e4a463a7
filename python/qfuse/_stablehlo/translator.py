"""Goes through the ops of a function, with every call inlined, and hands each to its converter."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxlib.mlir import ir

from .._native import Error
from . import ops, shapes
from .arithmetic import Builder
from .builder import Value, tensor_type
from .emitter import quote
from .node import CONVERTERS, Kind, Node
from .reading import find_file, find_name
from .survey import get_key
from .types import TensorType, Unsupported, read_type


class Place(NamedTuple):
    """Where an op came from: its scopes and name, such as `encoder/add`, and a place in a file."""

    path: str = ""
    file: str = ""
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        file = self.file and f"{os.path.basename(self.file)}:{self.line}:{self.column}"
        return f"{self.path} ({file})" if self.path and file else self.path or file


class Translator:
    def __init__(self, functions: dict[str, ir.OpView], name: str, is_for_xla: bool) -> None:
        self.builder, self.functions, self.name, self.is_for_xla = Builder(), functions, name, is_for_xla
        # The alias of each location in the text.
        self.places: dict[Place, str] = {}
        # The arguments that are the weights of a product.
        self.weights: set[int] = set()
        # What jaxlib makes of CHLO's ops, by the text of each.
        self.expansions: dict[str, ir.Module] = {}
        self.is_scalar = False
        self.is_unrolling = False
        self._place = self._caller = Place()
        self._types: dict[ir.Type, TensorType] = {}
        self._keeps_place = False

    def type_of(self, value: ir.Value) -> TensorType:
        type_ = value.type
        if type_ not in self._types:
            self._types[type_] = read_type(type_)
        return self._types[type_]

    def call(self, block: ir.Block, arguments: Sequence[Any], keeps_place: bool = False) -> list[Any]:
        """Inlines a function. With `keeps_place`, its ops all have the place of the call."""
        outer = self._caller, self._keeps_place
        self._caller, self._keeps_place = self._place, self._keeps_place or keeps_place
        results = self.run(block, arguments, {})
        self._caller, self._keeps_place = outer
        return results

    def run(self, block: ir.Block, arguments: Sequence[Any], scope: dict[ir.Value, Any]) -> list[Any]:
        outer = self.is_scalar, self._place, self.builder.location
        self.is_scalar |= any(isinstance(x, Value) and x.is_scalar for x in arguments)
        scope.update(zip(block.arguments, arguments, strict=True))
        *body, terminator = block.operations
        for op in body:
            self.locate(op)
            try:
                scope.update(zip(op.results, self._convert(op, scope), strict=True))
            except Unsupported as fault:
                place = self._place if self._place.file else f"{self.name}: {self._place}"
                raise Error(f"{place}: qfuse does not support {op.operation.name} with {fault}") from None
        results = self._read(terminator, scope)
        self.is_scalar, self._place, self.builder.location = outer
        return results

    def locate(self, op: ir.OpView) -> None:
        if self._keeps_place:
            return
        location, caller = op.location, self._caller
        # JAX names an op `jit(function)/scope/primitive`, and an op in a callee relative to the call.
        own = re.sub(r"^jit\([^/]*\)/", "", find_name(location)).rstrip(":")
        path = (
            "/".join(filter(None, [caller.path.removesuffix("jit").rstrip("/"), own]))
            or op.operation.name.partition(".")[2]
        )
        file = find_file(location)
        if file and file.start_line:
            place = Place(path, self.name if file.filename == "-" else file.filename, file.start_line, file.start_col)
        else:
            place = caller._replace(path=path)
        self._place = place
        self.builder.location = self.places.setdefault(place, f"#place{len(self.places)}")

    def define_places(self) -> str:
        lines = []
        for place, alias in self.places.items():
            file = f"({quote(place.file)}:{place.line}:{place.column})" if place.file else ""
            lines.append(f"{alias} = loc({quote(str(place))}{file})\n")
        return "".join(lines)

    def _read(self, op: ir.OpView, scope: dict[ir.Value, Any]) -> list[Any]:
        operands = [scope[operand] for operand in op.operands]
        if not self.is_scalar:
            return operands
        if not all(isinstance(x, Value) and x.rank == 0 for x in operands):
            raise Unsupported("more than single elements, in the region of a reduction, a scatter or a sort")
        return [self.builder.to_scalar(x) for x in operands]

    def _convert(self, op: ir.OpView, scope: dict[ir.Value, Any]) -> Sequence[Any]:
        b, key = self.builder, get_key(op)
        if key not in CONVERTERS:
            raise Unsupported("these operands")
        converter, operands = CONVERTERS[key], self._read(op, scope)
        if self.is_scalar and converter.kind in (Kind.ARITHMETIC, Kind.STORAGE):
            raise Unsupported("a place in the region of a reduction, a scatter or a sort")
        if any(isinstance(result.type, ir.TupleType) for result in op.results):
            return converter.convert(b, Node(self, op, operands, scope, []))
        types = [self.type_of(result) for result in op.results]
        if types and all(0 in type_.shape and None not in type_.shape for type_ in types):
            return [b.empty(tuple(extent or 0 for extent in type_.shape), type_.dtype) for type_ in types]

        computed = types
        if converter.kind in (Kind.ARITHMETIC, Kind.ELEMENTWISE):
            operands = [ops.dequantize(b, x, self.type_of(old)) for x, old in zip(operands, op.operands, strict=True)]
            computed = [TensorType(t.shape, t.quantization.expressed) if t.quantization else t for t in types]
        node = Node(self, op, operands, scope, computed)
        try:
            made = converter.convert(b, node)
            results = [made] if isinstance(made, Value) else made
            if [x.dtype for x in results] != [type_.dtype for type_ in computed]:
                raise Unsupported("results of these types")
        except (AttributeError, LookupError, TypeError, ValueError):
            # jaxlib's verifier has seen to every op but a custom call.
            if not key.startswith("@"):
                raise
            raise Unsupported(f"these operands and attributes of {key}") from None
        if computed != types:
            results = [ops.quantize(b, x, type_) for x, type_ in zip(results, types, strict=True)]
        elif len(results) == 1 and not self.is_scalar:
            results = [shapes.follow(b, node, results[0])]
        return [self._refine(x, type_) for x, type_ in zip(results, types, strict=True)]

    def _refine(self, x: Value, type_: TensorType) -> Value:
        """Takes on the static extents that the module states."""
        if x.rank != len(type_.shape):
            return x
        shape = tuple(made if stated is None else stated for made, stated in zip(x.shape, type_.shape, strict=True))
        return x if shape == x.shape else Value(self.builder.retype(x, tensor_type(shape, x.dtype)), x.dtype, shape)
