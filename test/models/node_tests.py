"""Runs the node tests that come with the onnx package."""

import functools
import multiprocessing
import re
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

from .tools import import_package

# Tests whose expected outputs the specification does not support, and why.
DISPUTED = {
    "test_attention_4d_causal_fp16_expanded": "it expects a Softmax that rounds to f16 at each of its steps",
    **dict.fromkeys(
        ("test_dft_inverse", "test_dft_inverse_opset19"), "it expects the rounding error of NumPy's f32 transform"
    ),
    **{
        f"test_logsoftmax_small_log_probability_{dtype}_axis_{axis}_expanded{version}": (
            "it expects the sum under its Log not to be rounded to 1"
        )
        for dtype in ("float16", "float32", "float64")
        for axis in (-1, 0, 1)
        for version in ("", "_ver18")
    },
}

# These expect the numbers that NumPy happened to draw. Only their types, shapes and possible values are checked.
RANDOM = {f"test_bernoulli{kind}{form}" for kind in ("", "_double", "_seed") for form in ("", "_expanded")}

# These also cast floats that four bits cannot hold, for which the specification defines no result.
OUT_OF_RANGE = re.compile(r"test_cast(like)?_FLOAT(16)?_to_(?P<unsigned>U?)INT4")


@functools.cache
def cases() -> dict[str, TestCase]:
    """The package computes them when they are loaded, which takes some seconds."""
    with warnings.catch_warnings(action="ignore"):
        return {case.name: case for case in load_model_tests(kind="node")}


def names() -> list[str]:
    return sorted(cases())


def to_arrays(values: Any) -> list[NDArray[Any]]:
    """A model takes and gives int4 and uint4 with a byte for each element."""
    arrays = [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x) for x in values]
    return [x.astype({"int4": np.int8, "uint4": np.uint8}.get(x.dtype.name, x.dtype), copy=False) for x in arrays]


def find_difference(got: list[NDArray[Any]], want: list[NDArray[Any]], case: TestCase) -> str | None:
    """What sets the outputs apart, beyond the tolerances of ONNX's own runner."""
    for index, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"output {index} is {ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
        if theirs.dtype.kind in "iub":
            close = ours == theirs
        else:
            rtol = max(case.rtol, 2**-6) if theirs.dtype.name == "bfloat16" else case.rtol
            close = np.isclose(ours.astype(np.float64), theirs.astype(np.float64), rtol, case.atol, equal_nan=True)
        if not np.all(close):
            return f"output {index} has {ours[~close].flat[0]} for {theirs[~close].flat[0]}"
    return None


def run_test(case: TestCase) -> tuple[str, str]:
    """The verdict, which is passed, refused, disputed or wrong, and its cause."""
    qfuse = import_package()
    assert case.model and case.data_sets
    [(inputs, outputs)] = case.data_sets
    try:
        compiled = qfuse.compile(case.model, threads=1)
        got = compiled.run(to_arrays(inputs))
    except qfuse.Error as error:
        return "refused", str(error).strip()
    if case.name in RANDOM:
        [ours], [theirs] = got, to_arrays(outputs)
        if (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape) and np.isin(ours, [0, 1]).all():
            return "disputed", "it expects particular random numbers"
    want = to_arrays(outputs)
    if cast := OUT_OF_RANGE.match(case.name):
        defined = np.isin(to_arrays(inputs)[0], range(16) if cast["unsigned"] else range(-8, 8))
        got, want = [got[0][defined]], [want[0][defined]]
    difference = find_difference(got, want, case)
    if difference is None:
        return "passed", ""
    return ("disputed", DISPUTED[case.name]) if case.name in DISPUTED else ("wrong", difference)


def run_tests(chosen: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each test's name, verdict and cause. They run in one other process, which is replaced if a test ends it."""
    pending = chosen[::-1]
    while pending:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while pending:
                name = pending.pop()
                try:
                    yield name, *worker.submit(run_test, cases()[name]).result()
                except BrokenProcessPool:
                    yield name, "crashed", "the process ended"
                    break
