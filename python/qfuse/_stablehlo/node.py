"""What a converter sees of an op, and the table of converters."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxlib.mlir import ir

from .arithmetic import Builder
from .builder import Value
from .types import TensorType

if TYPE_CHECKING:
    from .translator import Translator


@dataclass
class Node:
    translator: "Translator"
    op: ir.OpView
    operands: list[Any]
    # The values of the function that holds the op.
    scope: dict[ir.Value, Any]
    types: list[TensorType]

    def __getitem__(self, position: int) -> Value:
        return self.operands[position]

    @property
    def type(self) -> TensorType:
        return self.types[0]

    def attribute(self, name: str) -> Any:
        attributes = self.op.attributes
        return attributes[name] if name in attributes else None

    def integer(self, name: str) -> int:
        return self.attribute(name).value

    def integers(self, name: str, default: Sequence[int] = ()) -> list[int]:
        attribute = self.attribute(name)
        if attribute is None:
            return list(default)
        return (
            np.asarray(attribute).ravel().tolist() if isinstance(attribute, ir.DenseElementsAttr) else list(attribute)
        )

    def block(self, region: int = 0) -> ir.Block:
        return self.op.regions[region].blocks[0]

    def function(self, symbol: ir.Attribute) -> ir.Block:
        return self.translator.functions[symbol.value].regions[0].blocks[0]

    def run(self, block: ir.Block, arguments: Sequence[Value]) -> list[Value]:
        """Builds the ops of a region. With scalars as arguments, it builds scalar code."""
        return self.translator.run(block, arguments, self.scope)


Convert = Callable[[Builder, Node], Any]


class Kind(enum.Enum):
    # It computes on real numbers, so quantized operands are dequantized, and the results are quantized.
    ARITHMETIC = enum.auto()
    # The same, and it may also stand in the region of a reduction, a scatter or a sort.
    ELEMENTWISE = enum.auto()
    # It works on the integers that store a quantized type.
    STORAGE = enum.auto()
    # The same, and it may stand in such a region.
    TRANSPARENT = enum.auto()


@dataclass(frozen=True)
class Converter:
    convert: Convert
    kind: Kind
    attributes: frozenset[str]


CONVERTERS: dict[str, Converter] = {}


def converts(ops: str, kind: Kind, attributes: str = "") -> Callable[[Convert], Convert]:
    """Registers a converter. `attributes` are all that it heeds or may ignore: an op with any other is refused.

    An op without a dialect is StableHLO's, and `@name` is a custom call.
    """

    def register(convert: Convert) -> Convert:
        for op in ops.split():
            name = op if "." in op or op.startswith("@") else f"stablehlo.{op}"
            CONVERTERS[name] = Converter(convert, kind, frozenset(attributes.split()))
        return convert

    return register
