"""ONNX's backend API. Keywords go to `qfuse.compile`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ._model import Model, compile
from ._native import Error

# ONNX's test runner passes its tolerances along with a backend's own keywords.
_RUNNER_KEYWORDS = ("rtol", "atol")

_FOUR_BITS = (onnx.TensorProto.INT4, onnx.TensorProto.UINT4)


def _find_opset(node: onnx.NodeProto) -> int:
    """The opset that last changed the op, so that a newer onnx package matters only for the ops that it changes."""
    return onnx.defs.get_schema(node.op_type).since_version if onnx.defs.has(node.op_type) else 1


class BackendRep(base.BackendRep):
    def __init__(self, model: Model, output_types: Sequence[int] = ()) -> None:
        """`output_types` are ONNX's numbers. The model gives int4 and uint4 as bytes, which ONNX does not expect."""
        self.model = model
        self._narrowed = {index: kind for index, kind in enumerate(output_types) if kind in _FOUR_BITS}
        self._outputs = base.namedtupledict("Outputs", [value.name for value in model.outputs])

    def run(self, inputs: Any, **keywords: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name."""
        outputs = self.model.run(inputs)
        for index, kind in self._narrowed.items():
            outputs[index] = outputs[index].astype(onnx.helper.tensor_dtype_to_np_dtype(kind))
        return self._outputs(*outputs)


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **keywords: Any) -> bool:
        """Checks the device only, so that `prepare` can say what a model lacks."""
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **keywords: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise Error(f"qfuse runs on the CPU, not on {device}")
        compiled = compile(model, **{key: keywords[key] for key in keywords if key not in _RUNNER_KEYWORDS})
        outputs = model.graph.output if isinstance(model, onnx.ModelProto) else ()
        return BackendRep(compiled, [output.type.tensor_type.elem_type for output in outputs])

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **keywords: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on a list or a dict of arrays. They become constants, since they may be axes or shapes."""
        names = [name for name in node.input if name]
        arrays = dict(inputs) if isinstance(inputs, dict) else dict(zip(names, inputs, strict=False))
        constants = [onnx.numpy_helper.from_array(np.asarray(array), name) for name, array in arrays.items()]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {"": keywords.pop("opset_version", None) or _find_opset(node)}
        opsets.setdefault(node.domain, 1)
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, [], outputs, constants),
            opset_imports=[onnx.helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.prepare(model, device, **keywords).run([])


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
