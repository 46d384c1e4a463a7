"""No environment variable makes a result wrong, or takes threads away unasked."""

import os
import subprocess
import sys

import harness
import numpy as np
import pytest
from harness import Graph

SETTINGS = ["OMP_THREAD_LIMIT=1", "OMP_DYNAMIC=true", "OMP_PROC_BIND=true", "ONEDNN_DEFAULT_FPMATH_MODE=BF16"]


@pytest.mark.parametrize("setting", SETTINGS)
def test_onednn_is_right_under(check, rng, monkeypatch, setting):
    monkeypatch.setenv(*setting.split("="))
    g = Graph()
    image = g.Conv(g.input("x", np.float32, [1, 16, 40, 40]), rng.standard_normal((32, 16, 3, 3), np.float32))
    model = g.model(g.MatMul(image, rng.standard_normal((38, 64), np.float32)))
    result = check(model, [rng.standard_normal((1, 16, 40, 40), np.float32)], "--kernels", "onednn", "--threads", 2)
    assert sum(kernel["implementation"].startswith("onednn:") for kernel in result.report["kernels"]) == 2


@pytest.mark.parametrize("channels", [6, 13])
def test_a_depthwise_residual_without_avx(check, rng, monkeypatch, channels):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "SSE41")
    g = Graph()
    x = g.input("x", np.float32, [1, channels, 5, 5])
    weights, bias = rng.standard_normal((channels, 1, 3, 3), np.float32), rng.standard_normal(channels, np.float32)
    model = g.model(g.Add(g.Conv(x, weights, bias, group=channels, pads=[1] * 4), x))
    result = check(model, [rng.standard_normal((1, channels, 5, 5), np.float32)], "--kernels", "onednn")
    assert result.report["fused"]["conv_epilogue"] == 1


def default_threads(*libraries, **environment):
    script = "import ctypes, sys; print([ctypes.CDLL(name) for name in sys.argv[1:]][-1].qfuse_default_threads())"
    command = [sys.executable, "-c", script, *libraries, harness.BUILD / "lib/libQFuseRuntime.so"]
    return int(subprocess.check_output(command, env=os.environ | environment))


@pytest.mark.parametrize("host", [[], ["libgomp.so.1"]], ids=["alone", "beside OpenMP"])
def test_default_thread_count(host):
    assert default_threads(*host, OMP_PROC_BIND="true") == default_threads()
    assert default_threads(*host, OMP_PLACES="cores", OMP_THREAD_LIMIT="1") == default_threads()
    assert default_threads(*host, OMP_NUM_THREADS="1") == 1
