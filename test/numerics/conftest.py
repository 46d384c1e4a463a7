"""Fixtures of the numeric tests. The functions behind them are in harness.py."""

import functools
import os
import sys

import harness
import numpy as np
import pytest

sys.path[:0] = str(harness.BUILD / "python"), str(harness.ROOT)
os.environ["QFUSE_REQUIRE_CONVERGENCE"] = "1"


@pytest.fixture
def run(tmp_path):
    """`run(model, inputs, *flags)` runs qfuse-run and gives a `harness.Result`."""
    return functools.partial(harness.run, tmp_path)


@pytest.fixture
def refuse(tmp_path):
    """`refuse(model, inputs, *flags)` requires a clean failure and gives its message."""
    return functools.partial(harness.refuse, tmp_path)


@pytest.fixture
def check(run):
    """`check(model, inputs, *flags)` is `run`, with the outputs compared to ONNX Runtime's."""

    def check(model, inputs, *flags, **tolerances):
        result = run(model, inputs, *flags)
        for got, want in zip(result.outputs, harness.reference(model, inputs), strict=True):
            harness.assert_close(got, want, **tolerances)
        return result

    return check


@pytest.fixture
def rng():
    return np.random.default_rng(0)
