"""Ctrl-C ends a long compile, calibration or call, and the model stays usable."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import qfuse
from harness import BUILD, Graph, save
from small_models import tokens, transformer

# In seconds of CPU time. Each piece of work here would take several times as long.
LIMIT = 2


@pytest.fixture(autouse=True)
def handled_as_at_a_terminal():
    """A process that a shell started in the background ignores SIGINT."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@contextlib.contextmanager
def signalled(number=signal.SIGINT):
    """Sends a signal once the process has worked for a while."""

    def send():
        while time.process_time() < start + 0.2:
            time.sleep(0.01)
        os.kill(os.getpid(), number)

    start, thread = time.process_time(), threading.Thread(target=send, daemon=True)
    thread.start()
    yield
    thread.join()


@contextlib.contextmanager
def interrupted():
    start = time.process_time()
    with signalled(), pytest.raises(KeyboardInterrupt):
        yield
    before = start
    while time.process_time() - before > 0.02:
        before = time.process_time()
        time.sleep(0.2)
    assert before - start < LIMIT


def products(count):
    g = Graph()
    y = x = g.input("x", np.float32, ["n", "n"])
    for _ in range(count):
        y = g.MatMul(y, x)
    return g.model(y)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_call_of_many_kernels(threads):
    model = qfuse.compile(products(200), threads)
    with interrupted():
        model.run([np.eye(1500, dtype=np.float32)])
    assert model.run([[[-1.0]]])[0] == -1


@pytest.mark.parametrize("threads", [1, 2])
def test_a_call_of_one_kernel(threads):
    g = Graph()
    x = g.input("x", np.float32, ["n", 16])
    model = qfuse.compile(g.model(g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x))), x)), threads)
    assert model.report["fused"] == {"attention": 1}
    with interrupted():
        model.run([np.ones((200_000, 16), np.float32)])
    assert (model.run([np.ones((2, 16), np.float32)])[0] == 1).all()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_call_of_one_loop(threads):
    g = Graph(18)
    x = g.input("x", np.float32, ["n"])
    model = qfuse.compile(g.model(g.ReduceMax(g.Sin(g.Add(g.Unsqueeze(x, [1]), x)), [1], keepdims=0)), threads)
    with interrupted():
        model.run([np.ones(200_000, np.float32)])
    assert model.run([[0.0]])[0] == 0


def test_a_handler_that_does_not_raise_lets_the_call_finish():
    model, x, seen = qfuse.compile(products(20), 1), np.eye(1200, dtype=np.float32), []
    earlier = signal.signal(signal.SIGUSR1, lambda *_: seen.append(model.run([[[2.0]]])[0].item()))
    try:
        with signalled(signal.SIGUSR1):
            np.testing.assert_array_equal(model.run([x])[0], x)
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert seen == [2**21]


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return save(transformer(600, width=8), tmp_path_factory.mktemp("deep"))


def test_a_compile(deep):
    with interrupted():
        qfuse.compile(deep, 1)
    assert qfuse.compile(products(1), 1).run([[[3.0]]])[0] == 9


def test_a_calibration(tmp_path):
    model = qfuse.compile(transformer(), 1)
    with interrupted():
        qfuse.quantize(model, [tokens(1, 3000)] * 500, threads=1, save_ranges=tmp_path / "ranges.json")
    assert not list(tmp_path.iterdir()) and model.run(tokens())[0].shape == (2, 5, 64)


def test_progress_may_end_a_calibration():
    start = time.process_time()
    with pytest.raises(ZeroDivisionError):
        qfuse.quantize(transformer(), [tokens(1, 3000)] * 500, threads=1, progress=lambda _, done, total: 1 / done)
    assert time.process_time() - start < LIMIT


EXIT = """
import qfuse, signal, sys
signal.signal(signal.SIGPROF, signal.default_int_handler)
signal.setitimer(signal.ITIMER_PROF, 0.2)
try:
    qfuse.compile(sys.argv[1])
except KeyboardInterrupt:
    sys.exit(7)
"""


def test_the_process_may_end_at_once(deep):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run([sys.executable, "-c", EXIT, deep], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (7, "")
