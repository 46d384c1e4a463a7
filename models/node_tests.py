"""Runs the node tests that come with the onnx package."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from .tools import import_package

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"

# Tests whose expected outputs the specification does not support, and why.
DISPUTED = {
    f"test_qlinearmatmul_{rank}_int8_{scale}": "It expects wrap-around, where quantization saturates."
    for rank in ("2D", "3D")
    for scale in ("float16", "float32")
} | {
    f"test_resize_downsample_scales_{mode}_align_corners": "Its resized length is fractional."
    for mode in ("linear", "cubic")
}
DISPUTED |= {
    f"test_attention_{form}_qk_matmul_softcap": "It caps after the mask, which the specification has since corrected."
    for form in ("3d_with_past_and_present", "4d_with")
}


def names() -> list[str]:
    return sorted(path.name for path in FOLDER.iterdir() if path.is_dir())


def read_arrays(name: str, kind: str) -> list[NDArray[Any]]:
    """A test's "input" or "output" tensors."""
    paths = (FOLDER / name / "test_data_set_0").glob(f"{kind}_*.pb")
    ordered = sorted(paths, key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in ordered]


def find_difference(got: list[NDArray[Any]], want: list[NDArray[Any]]) -> str | None:
    """What sets the outputs apart, beyond the tolerances of ONNX's own runner."""
    for index, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"output {index} is {ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
        if theirs.dtype.kind in "iub":
            close = ours == theirs
        else:
            rtol = 2**-6 if theirs.dtype.name == "bfloat16" else 1e-3
            close = np.isclose(ours.astype(np.float64), theirs.astype(np.float64), rtol, 1e-7, equal_nan=True)
        if not np.all(close):
            return f"output {index} has {ours[~close].flat[0]} for {theirs[~close].flat[0]}"
    return None


def run_test(name: str) -> tuple[str, str]:
    """The verdict, which is passed, refused, disputed or wrong, and its cause."""
    qfuse = import_package()
    path = FOLDER / name / "model.onnx"
    try:
        compiled = qfuse.compile(path, threads=1)
        inputs = [value.name for value in onnx.load(path).graph.input]
        got = compiled.run(dict(zip(inputs, read_arrays(name, "input"), strict=True)))
    except qfuse.Error as error:
        return "refused", str(error).replace(f"{path}: ", "").strip()
    difference = find_difference(got, read_arrays(name, "output"))
    if difference is None:
        return "passed", ""
    return ("disputed", DISPUTED[name]) if name in DISPUTED else ("wrong", difference)


def run_tests(chosen: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each test's name, verdict and cause. They run in one other process, which is replaced if a test ends it."""
    pending = chosen[::-1]
    while pending:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while pending:
                name = pending.pop()
                try:
                    yield name, *worker.submit(run_test, name).result()
                except BrokenProcessPool:
                    yield name, "crashed", "the process ended"
                    break
