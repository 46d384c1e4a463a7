"""From some nodes of an ATen graph to an ONNX model, through PyTorch's exporter."""

import copy
import functools
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import onnxscript
import torch
from torch.export import graph_signature as signatures
from torch.onnx._internal.exporter import _core, _registration
from torch.utils import _pytree as pytree

from .._model import ir

_OPSET = 23
ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default


def _translate_attention(
    query: Any,
    key: Any,
    value: Any,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Any = None,
    scale: float | None = None,
) -> tuple[Any, Any]:
    """The exporter's own translation lacks grouped heads, and gives NaN for a fully masked row, which should be 0."""
    op = onnxscript.opset23
    # ONNX would pad a mask for one key, where PyTorch repeats it.
    mask = None if attn_mask is None else op.Expand(attn_mask, op.Shape(key, start=2, end=3))
    result = op.Attention(query, key, value, mask, is_causal=int(is_causal), scale=scale)[0]
    # The second result serves only gradients. An op of which it is read stays with PyTorch.
    return result, op.Constant(value_float=0.0)


@functools.cache
def _get_registry() -> _registration.ONNXRegistry:
    """`torch.onnx.export` spends a second on this in every call."""
    registry = _registration.ONNXRegistry.from_torchlib(opset_version=_OPSET)
    registry.register_op(ATTENTION, _translate_attention)
    return registry


def _describe(node: torch.fx.Node) -> Any:
    is_tensor = isinstance(node.meta["val"], torch.Tensor)
    return (signatures.TensorArgument if is_tensor else signatures.SymIntArgument)(node.name)


def _make_program(module: torch.fx.GraphModule) -> torch.export.ExportedProgram:
    """`torch.export` would trace anew, with symbols of its own. With the graph's own symbols, whatever the exporter
    assumes about an extent becomes a guard of `torch.compile`."""
    graph = copy.deepcopy(module.graph)
    inputs, outputs = graph.find_nodes(op="placeholder"), graph.output_node().args[0]
    signature = signatures.ExportGraphSignature(
        [signatures.InputSpec(signatures.InputKind.USER_INPUT, _describe(node), None) for node in inputs],
        [signatures.OutputSpec(signatures.OutputKind.USER_OUTPUT, _describe(node), None) for node in outputs],
    )
    trees = pytree.tree_structure(((0,) * len(inputs), {})), pytree.tree_structure((0,) * len(outputs))
    call = torch.export.ModuleCallEntry("", torch.export.ModuleCallSignature([], [], *trees))
    return torch.export.ExportedProgram(module, graph, signature, {}, {}, [call])


def export(module: torch.fx.GraphModule) -> onnx.ModelProto:
    """A model that qfuse can import, whose inputs include the weights. Otherwise it raises what stood in the way."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnx_ir"))}
    # The exporter's remarks are about calls that the user did not make.
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # qfuse normalizes the model itself.
            model = _core.export(
                _make_program(module), registry=_get_registry(), verbose=False, optimize=False, opset_version=_OPSET
            ).model_proto
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
    ir(model, "imported")
    return model


def extract(nodes: Sequence[torch.fx.Node]) -> tuple[torch.fx.GraphModule, list[torch.fx.Node], list[torch.fx.Node]]:
    """A module of `nodes`, the nodes that it reads, and those of its own that are read from outside."""
    inside, graph = set(nodes), torch.fx.Graph()
    read = list(dict.fromkeys(x for node in nodes for x in node.all_input_nodes if x not in inside))
    outputs = [node for node in nodes if not inside.issuperset(node.users)]
    tensors = [node for node in read if isinstance(node.meta["val"], torch.Tensor)]
    # An integer that is an extent of a tensor is read from that, so that qfuse knows them to be equal.
    axes = {str(extent): (x, axis) for x in tensors for axis, extent in enumerate(x.meta["val"].shape)}
    derived = [node for node in read if node not in tensors and str(node.meta["val"]) in axes]
    inputs = [node for node in read if node not in derived]

    copies = {}
    for node in inputs:
        copies[node] = graph.placeholder(node.name)
    for node in derived:
        tensor, axis = axes[str(node.meta["val"])]
        copies[node] = graph.call_function(torch.ops.aten.sym_size.int, (copies[tensor], axis))
    for node, duplicate in copies.items():
        duplicate.meta["val"] = node.meta["val"]
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(tuple(copies[node] for node in outputs))
    return torch.fx.GraphModule(torch.nn.Module(), graph), inputs, outputs
