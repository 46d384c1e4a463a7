"""Measures how compile time grows with a graph's size: `python -m benchmarks.compile_scaling [SHAPE...]`.

Ten times the ops should cost at most 15 times as much. The exit status is 1 if a shape misses that.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import onnx
import qfuse
from onnx import helper, numpy_helper

SIZES = (300, 3000)
MOST_GROWTH = 15
RUNS = 3


class Builder:
    """An ONNX graph on one input of shape [batch, 16, 16]."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.values = ["x", "x"]
        self.weights = self.constant(16, 16)

    def constant(self, *shape: int) -> str:
        name = f"c{len(self.constants)}"
        values = np.random.default_rng(len(self.constants)).uniform(0.5, 1, shape)
        self.constants.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def add(self, op: str, *inputs: str) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"]))
        return f"v{len(self.nodes) - 1}"


# Each shape makes the next value from the last one.
SHAPES: dict[str, Callable[[Builder, str], str]] = {
    "chain": lambda b, y: b.add("Mul", b.add("Add", b.add("Tanh", y), "x"), b.constant()),
    "residual": lambda b, y: b.add("Add", y, b.add("Tanh", y)),
    "ladder": lambda b, y: b.add("Sub", y, b.values[-2]),
    "fan": lambda b, y: b.add("Add", y, b.add("Mul", "x", b.constant())),
    "dense": lambda b, y: b.add("Relu", b.add("MatMul", y, b.constant(16, 16))),
    "recurrent": lambda b, y: b.add("Tanh", b.add("MatMul", y, b.weights)),
    "convolutions": lambda b, y: b.add("Add", y, b.add("Relu", b.add("Conv", y, b.constant(16, 16, 1)))),
}


def time_compile(shape: str, ops: int) -> float:
    """The CPU seconds of one whole compile."""
    builder = Builder()
    while len(builder.nodes) < ops:
        builder.values.append(SHAPES[shape](builder, builder.values[-1]))
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", 16, 16])
    y = helper.make_empty_tensor_value_info(builder.values[-1])
    graph = helper.make_graph(builder.nodes, shape, [x], [y], builder.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    start = time.process_time()
    qfuse.compile(model, threads=1)
    return time.process_time() - start


def main(shapes: list[str]) -> int:
    # The first compile of a process also sets up MLIR and LLVM.
    time_compile("chain", 3)
    worst = 0.0
    for shape in shapes or SHAPES:
        small, large = np.min([[time_compile(shape, ops) for ops in SIZES] for _ in range(RUNS)], axis=0)
        worst = max(worst, large / small)
        print(f"{shape:12} {small:6.2f} s {large:6.2f} s {large / small:5.1f} times", flush=True)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
