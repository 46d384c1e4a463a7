"""qfuse as an execution provider of ONNX Runtime.

qfuse.onnxruntime.register()
onnxruntime.InferenceSession(path, providers=["QFuseExecutionProvider", "CPUExecutionProvider"])
"""

import threading
from pathlib import Path

import onnxruntime

from ._native import Error

__all__ = ["NAME", "library_path", "register"]

NAME = "QFuseExecutionProvider"
_registering = threading.Lock()


def library_path() -> Path:
    """The plugin, which ONNX Runtime's other languages can register too."""
    return Path(__file__).parent / "lib" / "libQFuseProvider.so"


def register() -> list[str]:
    """Makes the provider known to ONNX Runtime, unless it is already. Gives the list for `providers=`."""
    if not library_path().exists():
        raise Error("qfuse was built without ONNX Runtime's headers, and so without its execution provider")
    if not hasattr(onnxruntime, "register_execution_provider_library"):
        raise Error(f"ONNX Runtime {onnxruntime.__version__} cannot load plugins; upgrade it")
    with _registering:
        if all(device.ep_name != NAME for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(NAME, str(library_path()))
    return [NAME, "CPUExecutionProvider"]
