"""Conversions of 16-bit floats link and round alike for every CPU, whatever the system's libgcc has."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
import qfuse
from harness import Graph, save, tool
from onnx import helper

F16, BF16 = np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)
CPUS = "portable", "x86-64-v2", "x86-64-v3", "x86-64-v4"


def models(model, folder):
    """Builds a library for each CPU, and gives those that run here after the JIT's model."""
    yield qfuse.compile(path := save(model, folder), 1)
    for cpu in CPUS:
        tool("qfuse-compile", path, "--cpu", cpu, "-o", folder / "model.so", check=True)
        needed = subprocess.check_output(["nm", "-Duj", folder / "model.so"], text=True)
        assert "hf" not in needed and "bf" not in needed
        try:
            yield qfuse.compile(folder / "model.so", 1)
        except qfuse.Error as error:
            assert "which this CPU lacks" in str(error)


def assert_same(got, want):
    """Bit for bit, but for a NaN's."""
    known, bits = ~np.isnan(want), f"u{want.itemsize}"
    np.testing.assert_array_equal(np.isnan(got), ~known)
    np.testing.assert_array_equal(got[known].view(bits), want[known].view(bits))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("narrow", [F16, BF16], ids=str)
def test_every_value_and_every_tie(tmp_path, narrow):
    g, every = Graph(), np.arange(1 << 16, dtype=np.uint16).view(narrow)
    to = helper.np_dtype_to_tensor_dtype
    x, wide = g.input("x", narrow, ["n"]), [np.dtype(np.float32), np.dtype(np.float64)]
    outputs = [g.Cast(x, to=to(dtype)) for dtype in wide]
    outputs += [g.Cast(g.input(dtype.name, dtype, [None]), to=to(narrow)) for dtype in wide]

    # The ties between neighbours up to infinity, and what lies just beside them.
    steps = every[: np.flatnonzero(np.isinf(every))[0] + 1]
    exact = steps.astype(np.float64)
    exact[-1] = 2 * exact[-2] - exact[-3]
    ties, even = (exact[:-1] + exact[1:]) / 2, steps[(np.arange(len(steps) - 1) + 1) // 2 * 2]
    rounded = np.concatenate([steps[:-1], even, steps[1:], np.array([np.inf, np.inf, np.nan], narrow)])
    inputs = [every]
    for dtype in wide:
        tie, extremes = ties.astype(dtype), np.array([np.finfo(dtype).max, np.inf, np.nan], dtype)
        values = np.concatenate([np.nextafter(tie, 0), tie, np.nextafter(tie, np.inf), extremes])
        inputs.append(np.concatenate([values, -values]))
    wanted = [every.astype(dtype) for dtype in wide] + 2 * [np.concatenate([rounded, -rounded])]

    for model in models(g.model(*outputs), tmp_path):
        for got, want in zip(model.run(inputs), wanted, strict=True):
            assert_same(got, want)


@pytest.mark.parametrize("narrow", [F16, BF16], ids=str)
def test_reductions_and_choices(tmp_path, narrow):
    g, x = Graph(18), np.arange(-9, 12).reshape(3, 7).astype(narrow)
    name = g.input("x", narrow, ["m", "n"])
    reductions = [getattr(g, op)(name, [1], keepdims=0) for op in ("ReduceSum", "ReduceMax")]
    model = g.model(*reductions, g.Where(g.Less(name, np.array(0, narrow)), g.Neg(name), name))
    wide = x.astype(np.float32)
    for compiled in models(model, tmp_path):
        for got, want in zip(compiled.run([x]), (wide.sum(1), wide.max(1), abs(wide)), strict=True):
            assert_same(got, want.astype(narrow))


WIDE = """
func.func @main(%x: f64, %n: i64) -> (NARROW, NARROW, NARROW) {
  %long = arith.extf %x : f64 to f80
  %quad = arith.extf %x : f64 to f128
  %square = arith.mulf %long, %long : f80
  %sum = arith.addf %quad, %quad : f128
  %wide = arith.extsi %n : i64 to i128
  %product = arith.muli %wide, %wide : i128
  %0 = arith.truncf %square : f80 to NARROW
  %1 = arith.truncf %sum : f128 to NARROW
  %2 = arith.sitofp %product : i128 to NARROW
  return %0, %1, %2 : NARROW, NARROW, NARROW
}
"""


@pytest.mark.parametrize("narrow", ["f16", "bf16"])
def test_types_that_only_mlir_has(tmp_path, narrow):
    for model in models(WIDE.replace("NARROW", narrow), tmp_path):
        assert [float(value) for value in model.run([1.5, 7])] == [2.25, 3, 49]
