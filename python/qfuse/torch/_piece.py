"""Runs a part of a graph with qfuse, with its weights compiled in for as long as they stay the same."""

import os
import tempfile
import threading
import warnings
import weakref
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import torch

from .._arrays import Array
from .._model import Model, compile
from .._native import Error
from ._weights import get_stamp

DTYPES = {getattr(torch, name) for name in "float16 bfloat16 float32 float64 bool int8 uint8 int16 int32 int64".split()}

# A weight that changes within this many calls of its second compile, or of a later one, becomes an input for good.
_FEWEST_CALLS = 32


@dataclass
class Graph:
    """What has become of one graph of `torch.compile`."""

    options: Mapping[str, Any]
    left: list[dict[str, str]] = field(default_factory=list)
    # A model is as large as its weights, so these do not keep it alive.
    pieces: list["weakref.ref[Piece]"] = field(default_factory=list)
    _warned: int = 0

    def leave(self, op: str, location: str, reason: str) -> None:
        if (entry := {"op": op, "location": location, "reason": reason}) not in self.left:
            self.left.append(entry)

    def warn(self) -> None:
        if new := self.left[self._warned :]:
            self._warned = len(self.left)
            more = f" (and {len(new) - 1} more; see qfuse.torch.report())" if new[1:] else ""
            place = f" at {new[0]['location']}" if new[0]["location"] else ""
            warnings.warn(f"qfuse leaves {new[0]['op']}{place} to PyTorch: {new[0]['reason']}{more}", stacklevel=2)

    def report(self) -> dict[str, Any]:
        pieces = [piece for reference in self.pieces if (piece := reference()) is not None]
        return {"models": [piece.latest.report() for piece in pieces if piece.latest], "left": list(self.left)}


@dataclass
class _Binding:
    """A model for one set of weights. `stamps` has None for those that are inputs."""

    model: Model
    stamps: list[Hashable | None]
    bound: set[int]
    is_first: bool
    calls: int = 0

    def report(self) -> dict[str, Any]:
        return {**self.model.report, "weights": {"constant": len(self.bound), "input": self.stamps.count(None)}}


def _to_array(x: torch.Tensor | int) -> Array:
    """`Tensor.numpy` would forbid resizing the tensor from then on."""
    if not isinstance(x, torch.Tensor):
        return np.array(x, np.int64)
    x = x.detach().resolve_neg().contiguous()
    return (
        np.from_dlpack(x.view(torch.int16)).view(ml_dtypes.bfloat16) if x.dtype == torch.bfloat16 else np.from_dlpack(x)
    )


def _to_tensor(array: Array, order: Sequence[int] | None) -> torch.Tensor | int:
    """`order` lists the axes as PyTorch lays them out, on which its views of the result rely. An integer has none."""
    if order is None:
        return array.item()
    is_bf16 = array.dtype == ml_dtypes.bfloat16
    x = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) if is_bf16 else torch.from_numpy(array)
    if list(order) == sorted(order):
        return x
    return torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x)


def _get_order(value: Any) -> list[int] | None:
    if not isinstance(value, torch.Tensor):
        return None
    # Comparing symbolic strides would add guards.
    strides = [stride.node.hint if isinstance(stride, torch.SymInt) else stride for stride in value.stride()]
    moved = [axis for axis, extent in enumerate(value.shape) if str(extent) != "1" and strides[axis]]
    by_stride = iter(sorted(moved, key=lambda axis: -strides[axis]))
    return [next(by_stride) if axis in moved else axis for axis in range(value.dim())]


def _is_near(ours: torch.Tensor | int, theirs: torch.Tensor | int) -> bool:
    """The bounds are far wider than any rounding's, since this looks for an op that was given another meaning."""
    ours, theirs = torch.as_tensor(ours), torch.as_tensor(theirs)
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return False
    if not theirs.is_floating_point() or not theirs.numel():
        return torch.equal(ours, theirs)
    largest = theirs.nan_to_num(0, 0, 0).abs().max().item()
    return torch.allclose(ours, theirs, rtol=0, atol=max(0.01 * largest, 1e-6), equal_nan=True)


class Piece(torch.nn.Module):
    def __init__(
        self, eager: torch.fx.GraphModule, model: onnx.ModelProto, weights: list[int], graph: Graph, location: str
    ) -> None:
        super().__init__()
        self._eager, self._model, self._weights, self._graph, self._location = eager, model, weights, graph, location
        self._orders = [_get_order(node.meta["val"]) for node in eager.graph.output_node().args[0]]
        self._lock = threading.Lock()
        # PyTorch uses one graph for all instances of a module, so each set of weights has its own model.
        self._bindings: dict[tuple[int, ...], _Binding] = {}
        self._restless: set[int] = set()
        self._short_lives = 0
        self._general: _Binding | None = None
        self._has_failed = False
        # With 16-bit floats, the roundings of a deep model can add up to as much as a fault does.
        values = [node.meta.get("val") for node in eager.graph.nodes]
        is_rough = any(isinstance(x, torch.Tensor) and x.dtype in (torch.float16, torch.bfloat16) for x in values)
        self._needs_check = not is_rough and graph.options.get("precision", "f32") == "f32"
        self.latest: _Binding | None = None
        graph.pieces.append(weakref.ref(self))

    def _compile(self, constants: Mapping[int, torch.Tensor]) -> Model:
        """An ONNX input that has an initializer is a constant. External data has no limit on its size."""
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        with tempfile.TemporaryDirectory() as folder:
            with open(os.path.join(folder, "weights"), "wb") as file:
                for position, tensor in constants.items():
                    # Reading a clone leaves the weight's own storage marked.
                    value, array = model.graph.input[position], _to_array(tensor.clone())
                    entry = model.graph.initializer.add(
                        name=value.name,
                        data_type=value.type.tensor_type.elem_type,
                        dims=array.shape,
                        data_location=onnx.TensorProto.EXTERNAL,
                    )
                    offset = file.seek(-file.tell() % 64, os.SEEK_CUR)
                    for key, setting in ("location", "weights"), ("offset", offset), ("length", array.nbytes):
                        entry.external_data.add(key=key, value=str(setting))
                    file.write(array.reshape(-1).view(np.uint8).data)
            onnx.save(model, path := os.path.join(folder, "graph.onnx"))
            return compile(path, **self._graph.options)

    def _forget(self, key: tuple[int, ...]) -> None:
        if (binding := self._bindings.pop(key, None)) and binding.calls < _FEWEST_CALLS:
            self._short_lives += 1

    def _bind(self, inputs: Sequence[Any]) -> _Binding:
        weights = [inputs[position] for position in self._weights]
        key = tuple(map(id, weights))
        old = self._bindings.get(key)
        if self._short_lives > 2 and not old:
            # The weights are new tensors all the time.
            self._restless.update(range(len(weights)))
        stamps = [None if i in self._restless or not x.numel() else get_stamp(x) for i, x in enumerate(weights)]
        if old and old.stamps == stamps:
            return old
        if old and not old.is_first and old.calls < _FEWEST_CALLS:
            self._restless.update(i for i, stamp in enumerate(stamps) if stamp != old.stamps[i])
            stamps = [None if i in self._restless else stamp for i, stamp in enumerate(stamps)]

        constants = {position: x for position, x, stamp in zip(self._weights, weights, stamps, strict=True) if stamp}
        if not constants:
            self._bindings.pop(key, None)
            self._general = self._general or _Binding(self._compile({}), stamps, set(), is_first=True)
            return self._general
        self._bindings[key] = _Binding(self._compile(constants), stamps, set(constants), is_first=not old)
        if not old:
            forget = weakref.WeakMethod(self._forget)
            for weight in weights:
                weakref.finalize(weight, lambda: (method := forget()) and method(key)).atexit = False
        return self._bindings[key]

    def forward(self, *inputs: Any) -> Sequence[Any]:
        if self._has_failed:
            return self._eager(*inputs)
        binding = None
        try:
            with self._lock:
                self.latest = binding = self._bind(inputs)
                binding.calls += 1
            arrays = binding.model.run([_to_array(x) for i, x in enumerate(inputs) if i not in binding.bound])
        except Error as error:
            if binding is None and self._graph.options.get("require"):
                raise
            # If the input is at fault, as with an index out of range, this raises PyTorch's own error.
            return self._fall_back(self._eager(*inputs), str(error), for_good=binding is None)
        results = [_to_tensor(array, order) for array, order in zip(arrays, self._orders, strict=True)]
        if self._needs_check:
            wanted = self._eager(*inputs)
            if not all(map(_is_near, results, wanted)):
                return self._fall_back(wanted, "the exported model's first answer was not PyTorch's", for_good=True)
            self._needs_check = False
        return results

    def _fall_back(self, results: Sequence[Any], reason: str, for_good: bool) -> Sequence[Any]:
        if for_good:
            self._has_failed, self.latest = True, None
        self._graph.leave("a part" if for_good else "a call", self._location, reason)
        self._graph.warn()
        return results
