"""What a large call or a burst of calls took goes back to the system."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import qfuse
from harness import Graph

MIB = 1 << 20


@pytest.fixture
def model():
    """A call on n has a temporary and an output of n KiB each."""
    g = Graph()
    weights = np.ones((2, 256, 256), np.float32)
    return qfuse.compile(g.model(g.MatMul(g.MatMul(g.input("x", np.float32, ["n", 1]), weights[0, :1]), weights[1])), 1)


def call(model, rows, times=1):
    for _ in range(times):
        assert model.run([np.ones((rows, 1), np.float32)])[0][-1, -1] == 256


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_after_one_large_call(model):
    call(model, 4)
    before = resident()
    call(model, 100_000)
    assert resident() > before + 150 * MIB
    call(model, 4, times=5)
    assert resident() < before + 20 * MIB


def test_after_a_burst_of_calls(model):
    gate = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (gate.wait(), call(model, 40_000, times=2)), range(4)))
    burst = model.report["counters"]["temporary_bytes"]
    call(model, 4, times=50)
    assert model.report["counters"]["temporary_bytes"] <= 32 * MIB < burst / 2


@pytest.mark.parametrize("gap", [1, 3, 10, 100])
def test_sizes_that_alternate_settle(model, gap):
    counts = []
    for _ in range(5):
        call(model, 20_000)
        counts.append(model.report["counters"]["allocations"])
        call(model, 4, times=gap)
    assert counts[1] == counts[-1] <= 3
