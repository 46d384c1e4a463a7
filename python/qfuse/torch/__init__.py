"""The backend of `torch.compile(module, backend="qfuse")`. Importing this module registers it.

PyTorch turns each graph into pure ATen ops, and its ONNX exporter translates those. What qfuse cannot take stays with
PyTorch, and `report` says why.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

from .._model import compile
from ._decompose import DECOMPOSITIONS
from ._partition import partition
from ._piece import Graph

__all__ = ["backend", "report", "reset"]

_graphs: list[Graph] = []
_lock = threading.Lock()


def report() -> list[dict[str, Any]]:
    """An entry for each graph that PyTorch has handed over since `reset`.

    Under "models" are the reports of the parts that qfuse has run. Under "left" are the op, the location and the reason
    of what stays with PyTorch.
    """
    with _lock:
        return [graph.report() for graph in _graphs]


def reset() -> None:
    """Empties the report."""
    with _lock:
        _graphs.clear()


def backend(
    module: torch.fx.GraphModule,
    inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are keywords of `qfuse.compile`. The threads are as many as PyTorch's, unless they say otherwise.

    `mode` chooses among Inductor's settings, and has no effect here.
    """
    options = {"threads": torch.get_num_threads(), **(options or {})}
    # A bad option is an error, and no reason to leave the graph to PyTorch.
    compile(b"func.func @main() { return }", **{**options, "require": ()})
    graph = Graph(options)

    def for_inference(aten: torch.fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        return make_boxed_func(partition(aten, graph))

    def for_training(aten: torch.fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        graph.leave("the whole graph", "", "it computes gradients")
        return make_boxed_func(aten.forward)

    if torch.is_grad_enabled() and any(isinstance(x, torch.Tensor) and x.requires_grad for x in inputs):
        compiled = module.forward
        graph.leave("the whole graph", "", "it needs gradients; for inference, call it under torch.no_grad()")
    else:
        trace = aot_autograd(fw_compiler=for_training, inference_compiler=for_inference, decompositions=DECOMPOSITIONS)
        compiled = trace(module, inputs)
    with _lock:
        _graphs.append(graph)
    graph.warn()
    return compiled


# An installed package has an entry point, under which PyTorch registers the backend once this module is imported.
if "qfuse" not in torch.compiler.list_backends(exclude_tags=()):
    torch._dynamo.register_backend(backend, name="qfuse")
