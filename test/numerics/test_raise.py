"""Raising keeps the answer. The functions are those of the lit tests, and the reference is upstream's lowering."""

import numpy as np
import pytest
from harness import ROOT, assert_close
from stock import TOSA_TO_LINALG, Library, mlir_opt, qfuse_opt

FILES = [
    "Frontend/Linalg/elementwise",
    "Frontend/Linalg/reductions",
    "Frontend/Quant/casts",
    "Frontend/Tosa/float",
    "Frontend/Tosa/int8",
    "Pipelines/Raise/fusions",
    "Pipelines/Raise/pieces",
]
DYNAMIC_EXTENT = 5


def random_inputs(rng, signature):
    """Bytes take their whole range, and wider integers stay small enough to be indices."""
    inputs = []
    for extents, dtype in signature:
        shape, dtype = [DYNAMIC_EXTENT if extent is None else extent for extent in extents], np.dtype(dtype)
        if dtype.kind == "f":
            inputs.append(rng.standard_normal(shape).astype(dtype))
        else:
            inputs.append(rng.integers(0, 256 if dtype.itemsize == 1 else 5, shape).astype(dtype))
    return inputs


@pytest.mark.parametrize(
    ("name", "lowered_first"), [(name, False) for name in FILES] + [(name, True) for name in FILES if "Tosa" in name]
)
def test_round_trip(tmp_path, rng, name, lowered_first):
    text = (ROOT / f"test/{name}.mlir").read_text()
    original = Library(text, tmp_path / "original.so")
    if lowered_first:
        text = mlir_opt(text, TOSA_TO_LINALG)
    raised = Library(qfuse_opt(text, "--qfuse-raise", "--qfuse-to-linalg"), tmp_path / "raised.so")
    assert len(original.signatures) == text.count("func.func")
    for function, (signature, _) in original.signatures.items():
        print(function)
        inputs = random_inputs(rng, signature)
        for got, want in zip(raised.call(function, *inputs), original.call(function, *inputs), strict=True):
            assert_close(got, want)


@pytest.mark.parametrize(
    ("name", "passes", "products"),
    [
        ("int8-cnn-linalg", [], 2),
        ("int8-cnn-linalg", ["linalg-generalize-named-ops"], 2),
        ("int8-cnn-tosa", [], 3),
        ("int8-cnn-tosa", [TOSA_TO_LINALG], 3),
        ("int8-quant-dialect", [], 1),
    ],
)
def test_int8_reaches_int8_kernels(tmp_path, run, rng, name, passes, products):
    text = (ROOT / f"test/Pipelines/Raise/{name}.mlir").read_text()
    upstream = Library(text, tmp_path / "upstream.so")
    inputs = random_inputs(rng, upstream.signatures["main"][0])
    result = run(mlir_opt(text, *passes), inputs)
    assert_close(result.outputs[0], upstream.call("main", *inputs)[0], tolerance=0)
    assert result.fused["quantize_transpose"] == 1
    kernels = [kernel for kernel in result.report["kernels"] if "conv" in kernel["op"] or "matmul" in kernel["op"]]
    assert [kernel["arithmetic"] for kernel in kernels] == ["int8"] * products
