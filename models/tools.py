"""Reaches the qfuse that is built in build/, or in $QFUSE_BUILD_DIR."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs import Feed

BUILD = Path(os.environ.get("QFUSE_BUILD_DIR", Path(__file__).parent.parent / "build"))


def import_package() -> Any:
    """The Python package of the build, or else an installed one."""
    sys.path.insert(0, str(BUILD / "python"))
    return importlib.import_module("qfuse")


class ToolError(Exception):
    pass


def _run(tool: str, *arguments: object) -> None:
    done = subprocess.run([str(BUILD / "bin" / tool), *map(str, arguments)], capture_output=True, errors="replace")
    if done.returncode:
        raise ToolError(f"{tool} exited with {done.returncode}: {done.stderr.strip()[:500]}")


class Staged:
    """A model that went through qfuse-translate and qfuse-opt, and runs with qfuse-run. It lives in `folder`."""

    def __init__(self, path: Path, folder: Path, threads: int) -> None:
        self._folder, self._threads = folder, threads
        imported, self._lowered = folder / "imported.mlirbc", folder / "lowered.mlirbc"
        _run("qfuse-translate", "--import-onnx", path, "--emit-bytecode", "-o", imported)
        _run("qfuse-opt", imported, "--qfuse-pipeline", "--emit-bytecode", "-o", self._lowered)
        self.report: dict[str, Any] = {}

    def run(self, feed: Feed) -> list[NDArray[Any]]:
        outputs, report = self._folder / "outputs", self._folder / "report.json"
        arguments: list[object] = ["--output-dir", outputs, "--report", report, "--threads", self._threads]
        for index, (name, value) in enumerate(feed.items()):
            np.save(self._folder / f"{index}.npy", value)
            arguments += ["--input", f"{name}={self._folder / f'{index}.npy'}"]
        _run("qfuse-run", self._lowered, *arguments)
        self.report = json.loads(report.read_text())
        return [np.load(path) for path in sorted(outputs.iterdir(), key=lambda path: int(path.stem))]
