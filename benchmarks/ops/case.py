"""One row of the benchmark of ops: a model of one op, and the tensors that it runs on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from benchmarks.engines import Feed

CONTRIB = "com.microsoft"


@dataclass(frozen=True)
class Random:
    """Uniform values. It is an input whose first axis is dynamic, or an initializer if `constant` is set."""

    shape: tuple[int, ...]
    low: float = -3
    high: float = 3
    dtype: DTypeLike = np.float32
    constant: bool = False

    def draw(self, random: np.random.Generator) -> NDArray[Any]:
        values = random.uniform(self.low, self.high, self.shape)
        return values > 0 if self.dtype is bool else values.astype(self.dtype)


@dataclass(frozen=True)
class Given:
    """An input with these values, so that neither engine can fold the op."""

    values: Any


@dataclass
class Case:
    """`name` is the op, and after a slash what tells several rows of it apart.

    An operand is None, `Random`, `Given`, or a constant: a Python float stands for f32, and an int for i64.
    """

    name: str
    operands: tuple[Any, ...]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    opset: int = 21
    # Nodes in ONNX's text format, from x0, x1, ... to y0, y1, ..., for an op that cannot stand alone.
    nodes: str = ""
    # The same, for what ONNX Runtime runs instead of an op that its CPU provider lacks.
    like: str = ""
    # The largest difference from ONNX Runtime, over the largest result. Random ops have none.
    tolerance: float | None = 1e-3

    @property
    def op(self) -> str:
        return self.name.split("/")[0]

    def build(self, for_peer: bool = False) -> tuple[onnx.ModelProto, Feed]:
        random, feed, constants = np.random.default_rng(0), {}, []
        names = ["" if operand is None else f"x{index}" for index, operand in enumerate(self.operands)]
        for name, operand in zip(names, self.operands, strict=True):
            if isinstance(operand, Given):
                feed[name] = _to_array(operand.values)
            elif isinstance(operand, Random) and not operand.constant:
                feed[name] = operand.draw(random)
            elif name:
                values = operand.draw(random) if isinstance(operand, Random) else _to_array(operand)
                constants.append(numpy_helper.from_array(values, name))

        results = [f"y{index}" for index in range(self.outputs)]
        if text := (for_peer and self.like) or self.nodes:
            nodes = list(onnx.parser.parse_graph(f"case () => () {{ {text} }}").node)
        else:
            domain, _, op = self.op.rpartition(".")
            nodes = [helper.make_node(op, names, results, op, domain=domain, **self.attributes)]
        inputs = [_describe(name, values) for name, values in feed.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph(nodes, "case", inputs, outputs, constants)
        opsets = [helper.make_opsetid("", min(self.opset, 21) if for_peer and self.like else self.opset)]
        return helper.make_model(graph, opset_imports=[*opsets, helper.make_opsetid(CONTRIB, 1)], ir_version=10), feed


def case(name: str, *operands: Any, **keywords: Any) -> Case:
    """Keywords that are no fields of `Case` are the op's attributes."""
    own = {key: keywords.pop(key) for key in ("outputs", "opset", "nodes", "like", "tolerance") if key in keywords}
    return Case(name, operands, keywords, **own)


def _to_array(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def _describe(name: str, values: NDArray[Any]) -> onnx.ValueInfoProto:
    # Equal extents share a name, as an exporter's batch axes do. A vector may be a shape, whose length is a rank.
    shape: list[int | str] = list(values.shape)
    if values.ndim > 1 or values.size > 8:
        shape[0] = f"n{shape[0]}"
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), shape)
