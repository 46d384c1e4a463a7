"""Reaches the qfuse that is built in build/, or in $QFUSE_BUILD_DIR."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs import Feed

BUILD = Path(os.environ.get("QFUSE_BUILD_DIR", Path(__file__).parents[2] / "build"))


def import_package() -> Any:
    """The Python package of the build, or else an installed one."""
    sys.path.insert(0, str(BUILD / "python"))
    return importlib.import_module("qfuse")


class ToolError(Exception):
    pass


def call(tool: str, *arguments: object) -> None:
    done = subprocess.run([str(BUILD / "bin" / tool), *map(str, arguments)], capture_output=True, errors="replace")
    if done.returncode:
        raise ToolError(f"{tool} exited with {done.returncode}: {done.stderr.strip()[-500:]}")


class ModelFile:
    """A file that qfuse-run runs, with the `run` and the `report` of a `qfuse.Model`."""

    def __init__(self, path: Path, threads: int) -> None:
        self.path, self._threads = path, threads
        self.report: dict[str, Any] = {}

    def run(self, feed: Feed) -> list[NDArray[Any]]:
        with tempfile.TemporaryDirectory() as name:
            inputs, outputs, report = Path(name, "inputs.npz"), Path(name, "outputs"), Path(name, "report.json")
            np.savez(inputs, allow_pickle=False, **feed)
            files = "--input", inputs, "--output-dir", outputs, "--report", report
            call("qfuse-run", self.path, "--threads", self._threads, *files)
            self.report = json.loads(report.read_text())
            return [np.load(path) for path in sorted(outputs.iterdir(), key=lambda path: int(path.stem))]


def lower(model: Path, folder: Path, threads: int) -> ModelFile:
    """What qfuse-translate and qfuse-opt make of an ONNX model. It lives in `folder`."""
    imported, lowered = folder / "imported.mlirbc", folder / "lowered.mlirbc"
    call("qfuse-translate", "--import-onnx", model, "--emit-bytecode", "-o", imported)
    call("qfuse-opt", imported, "--qfuse-pipeline", "--emit-bytecode", "-o", lowered)
    return ModelFile(lowered, threads)


def quantize(model: Path, folder: Path, batches: list[Feed], threads: int, *flags: str) -> ModelFile:
    """What qfuse-quantize makes of a model, in a new folder. It is static if there are `batches`, and else dynamic."""
    (folder / "batches").mkdir(parents=True)
    for index, batch in enumerate(batches):
        np.savez(folder / "batches" / f"{index}.npz", allow_pickle=False, **batch)
    mode = ["static", "--calibration", folder / "batches"] if batches else ["dynamic"]
    call("qfuse-quantize", model, "-o", folder / "model.mlirbc", "--threads", threads, "--mode", *mode, *flags)
    return ModelFile(folder / "model.mlirbc", threads)


def float_products(report: dict[str, Any]) -> list[str]:
    """The places of the matmuls and convolutions that ran, and not in int8."""
    products = (kernel for kernel in report["kernels"] if kernel["op"].endswith(("conv", "matmul")))
    return [kernel["location"] for kernel in products if kernel["arithmetic"] != "int8"]
