"""Quantizes and runs a model with the built tools."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Feed
from ..tools import BUILD


def _call(tool: str, *arguments: object) -> None:
    done = subprocess.run([BUILD / "bin" / tool, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{tool}: {done.stderr}")


class Quantized:
    """What qfuse-quantize makes of a model, in a new folder."""

    def __init__(self, model: Path, folder: Path, batches: list[Feed], threads: int, *flags: str) -> None:
        """It is static if there are `batches`, and else dynamic."""
        self.folder, self.threads = folder, threads
        (folder / "batches").mkdir(parents=True)
        for index, batch in enumerate(batches):
            np.savez(folder / "batches" / f"{index}.npz", allow_pickle=False, **batch)
        mode = ["static", "--calibration", folder / "batches"] if batches else ["dynamic"]
        _call("qfuse-quantize", model, "-o", folder / "model.mlirbc", "--threads", threads, "--mode", *mode, *flags)

    def run(self, feed: Feed) -> tuple[NDArray[Any], dict[str, Any]]:
        """The first output, and the report."""
        folder = self.folder
        np.savez(folder / "feed.npz", allow_pickle=False, **feed)
        files = ("--input", folder / "feed.npz", "--output-dir", folder, "--report", folder / "report.json")
        _call("qfuse-run", folder / "model.mlirbc", "--threads", self.threads, *files)
        return np.load(folder / "0.npy"), json.loads((folder / "report.json").read_text())


def float_products(report: dict[str, Any]) -> int:
    """How many of the matmuls and convolutions that ran were not in int8."""
    return sum(k["op"].endswith(("matmul", "conv")) and k["arithmetic"] != "int8" for k in report["kernels"])
