"""Models of one kind of op each, spelled in plain ONNX ops so that every engine gets the same file."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

HEADS, HEAD_SIZE = 12, 64
# 98 MiB in f32, which is well beyond the caches.
IMAGES = (32, 64, 112, 112)
# Enough in a row that the cost of a call, and of quantizing its input, does not count.
PRODUCTS = 12


def _model(
    nodes: list[onnx.NodeProto],
    inputs: dict[str, tuple[int, tuple[int, ...]]],
    output: tuple[int, tuple[int, ...]],
    **constants: NDArray[Any],
) -> onnx.ModelProto:
    graph = helper.make_graph(
        nodes,
        "benchmark",
        [helper.make_tensor_value_info(name, *value) for name, value in inputs.items()],
        [helper.make_tensor_value_info("y", *output)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def attention(length: int, causal: bool = False) -> onnx.ModelProto:
    value = TensorProto.FLOAT, (1, HEADS, length, HEAD_SIZE)
    constants = {"scale": np.array(HEAD_SIZE**-0.5, np.float32)}
    nodes = [
        helper.make_node("Transpose", ["k"], ["keys"], perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["q", "keys"], ["product"]),
        helper.make_node("Mul", ["product", "scale"], ["scores"]),
    ]
    if causal:
        constants["mask"] = np.triu(np.full((length, length), -np.inf, np.float32), 1)
        nodes.append(helper.make_node("Add", ["scores", "mask"], ["masked"]))
    nodes.append(helper.make_node("Softmax", nodes[-1].output, ["probabilities"], axis=-1))
    nodes.append(helper.make_node("MatMul", ["probabilities", "v"], ["y"]))
    return _model(nodes, dict.fromkeys("qkv", value), value, **constants)


def products(height: int, width: int, inner: int) -> onnx.ModelProto:
    """A chain of matmuls, from `width` columns to `inner` and back, each with weights of its own."""
    random, nodes, weights = np.random.default_rng(0), [], {}
    names = ["x", *(f"x{index}" for index in range(1, PRODUCTS)), "y"]
    for index in range(PRODUCTS):
        depth, columns = (inner, width) if index % 2 else (width, inner)
        weights[f"w{index}"] = random.standard_normal((depth, columns), np.float32) / np.float32(depth**0.5)
        nodes.append(helper.make_node("MatMul", [names[index], f"w{index}"], [names[index + 1]]))
    value = TensorProto.FLOAT, (1, height, width)
    return _model(nodes, {"x": value}, value, **weights)


def bn_relu() -> onnx.ModelProto:
    random = np.random.default_rng(0)
    constants = {name: random.uniform(0.5, 1.5, IMAGES[1]).astype(np.float32) for name in ("g", "b", "mean", "var")}
    nodes = [
        helper.make_node("BatchNormalization", ["x", *constants], ["normalized"]),
        helper.make_node("Relu", ["normalized"], ["y"]),
    ]
    return _model(nodes, {"x": (TensorProto.FLOAT, IMAGES)}, (TensorProto.FLOAT, IMAGES), **constants)


def transpose(quantize: bool) -> onnx.ModelProto:
    """Channels-first f32 to channels-last int8, or back."""
    first = TensorProto.FLOAT, IMAGES
    last = TensorProto.INT8, (IMAGES[0], *IMAGES[2:], IMAGES[1])
    constants: dict[str, NDArray[Any]] = {"scale": np.array(0.03, np.float32), "zero": np.array(3, np.int8)}
    if quantize:
        nodes = [
            helper.make_node("QuantizeLinear", ["x", *constants], ["quantized"]),
            helper.make_node("Transpose", ["quantized"], ["y"], perm=[0, 2, 3, 1]),
        ]
        return _model(nodes, {"x": first}, last, **constants)
    nodes = [
        helper.make_node("Transpose", ["x"], ["transposed"], perm=[0, 3, 1, 2]),
        helper.make_node("DequantizeLinear", ["transposed", *constants], ["y"]),
    ]
    return _model(nodes, {"x": last}, first, **constants)
