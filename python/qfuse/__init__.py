"""A compiler for inference on CPUs.

model = qfuse.compile("model.onnx")
outputs = model.run({"input_ids": ids})
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import Tie, Value
from ._cache import Cache
from ._generator import Generator
from ._model import Model, compile, ir
from ._native import Error
from ._quantize import quantize

if TYPE_CHECKING:
    from . import backend as backend

__all__ = ["Cache", "Error", "Generator", "Model", "Tie", "Value", "compile", "ir", "quantize"]
__version__ = _native.version


def __getattr__(name: str) -> Any:
    # Only the backend needs the onnx package.
    if name == "backend":
        return importlib.import_module(".backend", __name__)
    raise AttributeError(f"module 'qfuse' has no attribute '{name}'")
