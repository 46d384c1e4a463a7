"""Cuts an ATen graph into the runs of ops that qfuse takes, and leaves the others to PyTorch."""

import operator
import os
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree as pytree

from ._export import ATTENTION, export, extract
from ._piece import DTYPES, Graph, Piece

_READ_STORAGE = "aten::as_strided", "aten::sym_storage_offset", "aten::sym_stride", "aten::set.", "aten::resize"
# The exporter's formulas for these overflow, cancel or take the wrong branch.
_INEXACT = {
    f"aten::{op}" for op in "atan2 expm1 log1p logaddexp logaddexp2 logcumsumexp special_erfcx special_log_ndtr".split()
}


def _locate(node: Node) -> str:
    frames = re.findall(r'File "([^"]*)", line (\d+)', node.meta.get("stack_trace") or "")
    return f"{os.path.basename(frames[-1][0])}:{frames[-1][1]}" if frames else node.name


def _get_values(node: Node) -> list[object]:
    return pytree.tree_leaves([x.meta.get("val") for x in (node, *node.all_input_nodes)])


def _is_mistranslated(node: Node, op: str, given: Mapping[str, Any]) -> bool:
    """True where the exporter is wrong for some finite numbers, which the first call need not have."""
    if op == "aten::div" and given.get("rounding_mode") == "trunc":
        # It would divide integers as floats.
        return isinstance(value := node.meta["val"], torch.Tensor) and not value.is_floating_point()
    if op == "aten::scatter_reduce":
        return given["reduce"] == "mean"
    return op in _INEXACT or given.get("divisor_override") is not None


def _find_obstacle(node: Node) -> str | None:
    """Why an op must stay with PyTorch, where that can be told without exporting it."""
    target = node.target
    if isinstance(target, torch._ops.HigherOrderOperator):
        return "it holds a graph of its own"
    if isinstance(target, torch._ops.OpOverload):
        if target.namespace not in ("aten", "prims"):
            return "it is a custom op"
        if target.name().startswith(_READ_STORAGE):
            return "it depends on the layout in memory"
        given = dict(zip((argument.name for argument in target._schema.arguments), node.args, strict=False))
        given.update(node.kwargs)
        # The exporter would translate it as in inference.
        if given.get("training") or given.get("use_input_stats"):
            return "it is in training mode; for inference, call eval() on the module"
        if _is_mistranslated(node, target._schema.name, given):
            return "the exporter's translation of it is not exact"
        if target is ATTENTION:
            if given.get("dropout_p") or any(user.args[1] and user.users for user in node.users):
                return "it has dropout, or gives its logsumexp"
        elif torch.Tag.nondeterministic_seeded in target.tags:
            return "it draws from PyTorch's random numbers"
        elif node.is_impure() or "assert" in target.name():
            return "it has a side effect"
    for value in _get_values(node):
        if isinstance(value, torch.Tensor):
            if value.device.type != "cpu" or value.layout != torch.strided or value.dtype not in DTYPES:
                return f"it has a tensor of {value.dtype} and {value.layout} on {value.device}"
        elif isinstance(value, torch.SymFloat | torch.SymBool):
            return "it computes with a Python number"
        if isinstance(value, torch.Tensor | torch.SymInt) and free_unbacked_symbols(value):
            return "it has an extent that depends on the data"
    return None


def _with_results(node: Node) -> list[Node]:
    """An op that gives a tuple goes together with the nodes that unpack it."""
    return [node, *(user for user in node.users if user.target is operator.getitem)]


def _get_kind(node: Node) -> Hashable:
    """Ops of one kind are taken to be all exportable, or none."""

    def describe(x: Node) -> Hashable:
        value = x.meta.get("val")
        return (value.dtype, value.dim()) if isinstance(value, torch.Tensor) else None

    return node.target, str(torch.fx.map_arg((node.args, node.kwargs), describe))


def _summarize(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split())[:300]


def _find_culprits(nodes: Sequence[Node]) -> dict[Hashable, str]:
    """The kinds of op that fail, found by halving."""
    try:
        export(extract([x for node in nodes for x in _with_results(node)])[0])
    except Exception as error:  # The exporter and its decompositions raise errors of many types.
        if len(nodes) == 1:
            return {_get_kind(nodes[0]): _summarize(error)}
        return _find_culprits(nodes[: len(nodes) // 2]) | _find_culprits(nodes[len(nodes) // 2 :])
    return {}


def _is_view(node: Node) -> bool:
    return _is_view(node.args[0]) if node.target is operator.getitem else getattr(node.target, "is_view", False)


def _is_free(node: Node) -> bool:
    """True for an op that costs PyTorch nothing."""
    return _is_view(node) or isinstance(node.meta.get("val"), torch.SymInt | int)


def _keep_views(node: Node) -> None:
    """Lets PyTorch take the views that `node` reads, right before it.

    A view from qfuse would be a copy, with other strides and no alias. PyTorch's callers and its own ops rely on both.
    """
    copies: dict[Node, Node] = {}

    def copy(source: Node) -> Node:
        if _is_view(source) and source not in copies:
            copies[source] = node.graph.node_copy(source, copy)
        return copies.get(source, source)

    with node.graph.inserting_before(node):
        for source in node.all_input_nodes:
            node.replace_input_with(source, copy(source))
    for source in reversed(copies):
        if not source.users:
            node.graph.erase_node(source)


def _offload(module: torch.fx.GraphModule, run: list[Node], graph: Graph, may_split: bool = True) -> None:
    """Replaces `run`, ops that follow one another, by a call of qfuse."""
    if all(map(_is_free, run)):
        return
    nodes = [x for node in run for x in _with_results(node)]
    part, inputs, outputs = extract(nodes)
    try:
        model = export(part)
    except Exception as error:
        culprits = _find_culprits(list({_get_kind(node): node for node in run}.values())) if may_split else {}
        if culprits:
            return _split(module, run, {node: culprits.get(_get_kind(node)) for node in run}, graph, may_split=False)
        return graph.leave(f"{len(run)} ops from {run[0].target}", _locate(run[0]), _summarize(error))

    name, weights = f"qfuse_{run[0].name}", [i for i, node in enumerate(inputs) if node.meta.get("is_weight")]
    module.add_submodule(name, Piece(part, model, weights, graph, _locate(run[0])))
    with module.graph.inserting_before(run[-1]):
        call = module.graph.call_module(name, tuple(inputs))
        for position, output in enumerate(outputs):
            result = module.graph.call_function(operator.getitem, (call, position))
            output.replace_all_uses_with(result, propagate_meta=True)
    for node in reversed(nodes):
        module.graph.erase_node(node)


def _split(
    module: torch.fx.GraphModule, ops: Sequence[Node], obstacles: dict[Node, str | None], graph: Graph, may_split: bool
) -> None:
    for node in reversed(ops):
        if obstacles[node] and (node.users or not _is_view(node)):
            _keep_views(node)
    run: list[Node] = []
    for node in ops:
        if _is_view(node) and not node.users:
            continue
        if reason := obstacles[node]:
            graph.leave(str(node.target), _locate(node), reason)
            _offload(module, run, graph, may_split)
            run = []
        else:
            run.append(node)
    _offload(module, run, graph, may_split)


def partition(module: torch.fx.GraphModule, graph: Graph) -> torch.fx.GraphModule:
    placeholders = module.graph.find_nodes(op="placeholder")
    # PyTorch lists the parameters and buffers as the inputs whose addresses stay the same.
    for position in torch._guards.TracingContext.get().fw_metadata.static_input_indices:
        placeholders[position].meta["is_weight"] = True
    for node in module.graph.find_nodes(op="get_attr"):
        node.meta["is_weight"] = True
    ops = [node for node in module.graph.nodes if node.op == "call_function" and node.target is not operator.getitem]
    obstacles = {node: _find_obstacle(node) for node in ops}
    _keep_views(module.graph.output_node())
    _split(module, ops, obstacles, graph, may_split=True)
    module.recompile()
    return module
