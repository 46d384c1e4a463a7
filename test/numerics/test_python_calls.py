"""Choosing outputs, DLPack, explain, compile_to and the status line."""

import ctypes
import os
import pty
import subprocess
import sys

import harness
import ml_dtypes
import numpy as np
import onnx
import pytest
import qfuse
from harness import Graph
from qfuse._status import Status
from small_models import bn_relu, tokens, transformer

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
GOOD, BAD = {"x": TABLE, "ids": [1]}, {"x": TABLE, "ids": [99]}


def three_heads():
    """Its last output fails for an id that is out of range, which shows whether it was computed."""
    g = Graph()
    x, ids = g.input("x", np.float32, ["n", 3]), g.input("ids", np.int64, ["m"])
    return g.model(g.Relu(x), g.MatMul(x, TABLE.T.copy()), g.Gather(x, ids))


def test_outputs_come_in_the_order_asked_and_no_others_are_computed():
    model = qfuse.compile(three_heads(), threads=1)
    relu, product, rows = (value.name for value in model.outputs)
    with pytest.raises(qfuse.Error, match="Gather"):
        model.run(BAD)
    for got, want in zip(
        model.run(BAD, outputs=[product, relu, 1]), (TABLE @ TABLE.T, TABLE, TABLE @ TABLE.T), strict=True
    ):
        harness.assert_close(got, want)
    harness.assert_close(model.run(GOOD, outputs=rows)[0], TABLE[[1]])
    harness.assert_close(model.run(BAD, outputs=0)[0], TABLE)
    assert [output.shape for output in model.run(GOOD, outputs=[2, 1, 0])] == [(1, 3), (4, 4), (4, 3)]
    for outputs, message in (["nope"], f"no output 'nope'; it gives '{relu}'"), ([3], "no output 3"), ([], "is empty"):
        with pytest.raises(qfuse.Error, match=message):
            model.run(GOOD, outputs=outputs)


def test_outputs_of_a_function_that_another_calls():
    model = qfuse.compile(b"""
        !t = tensor<2xf32>
        func.func @pair(%x: !t) -> (!t, !t) {
          %0 = arith.negf %x : !t
          %1 = arith.mulf %x, %x : !t
          return %0, %1 : !t, !t
        }
        func.func @other(%x: !t) -> (!t, !t) {
          %0:2 = call @pair(%x) : (!t) -> (!t, !t)
          return %0#1, %0#0 : !t, !t
        }""")
    assert model.run([[2, 3]], entry="pair", outputs=[1])[0].tolist() == [4, 9]
    assert model.run([[2, 3]], entry="other", outputs=[1])[0].tolist() == [-2, -3]
    assert all(model._variants._made.values())


def test_compile_to(tmp_path):
    onnx.save(three_heads(), path := tmp_path / "model.onnx")
    model = qfuse.compile(path, threads=1, kernels="onednn")
    model.compile_to(tmp_path / "heads.so")
    assert "heads_program" in (tmp_path / "heads.h").read_text()
    library = qfuse.compile(tmp_path / "heads.so", threads=1)
    harness.assert_close(library.run(GOOD, outputs=[1])[0], TABLE @ TABLE.T)
    assert library.report["kernels"][0]["implementation"].startswith("onednn")
    for target, cpu, message in (path, "portable", r"\.onnx"), (tmp_path / "x.so", "z80", "unknown CPU"):
        with pytest.raises(qfuse.Error, match=message):
            model.compile_to(target, cpu=cpu)
    path.write_bytes(b"")
    harness.assert_close(model.run(GOOD, outputs=[1])[0], TABLE @ TABLE.T)


class Foreign:
    """An array that has nothing but DLPack. `code` replaces DLPack's code for its kind of element."""

    def __init__(self, array, code=None):
        self.array, self.code = array, code

    def __dlpack__(self, **_):
        capsule = self.array.__dlpack__()
        if self.code is not None:
            pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            ctypes.c_uint8.from_address(tensor + 20).value = self.code
        return capsule

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8, np.bool_, ml_dtypes.bfloat16])
def test_dlpack(dtype):
    g = Graph()
    model = qfuse.compile(g.model(g.Cast(g.input("x", dtype, ["n", "m"]), to=onnx.TensorProto.FLOAT)), threads=1)
    for array in TABLE.astype(dtype), TABLE.astype(dtype).T, TABLE.astype(dtype)[::-1], TABLE.astype(dtype)[:0]:
        given = Foreign(array.view(np.uint16), code=4) if dtype == ml_dtypes.bfloat16 else Foreign(array)
        harness.assert_close(model.run(given)[0], array.astype(np.float32))
    with pytest.raises(qfuse.Error, match="has type i16"):
        model.run(Foreign(TABLE.astype(np.int16)))
    with pytest.raises(qfuse.Error, match="a type that qfuse does not support"):
        model.run(Foreign(TABLE.astype(np.complex64)))


def test_dlpack_is_read_in_place():
    assert np.shares_memory(qfuse._arrays.to_tensor(Foreign(TABLE), "x")[1], TABLE)


@pytest.mark.parametrize("work", ["model.run(inputs)", "qfuse.compile(path, threads=1)"])
def test_python_exits_while_a_daemon_thread_works(tmp_path, work):
    script = f"""if True:
        import sys, threading, numpy, qfuse
        path, begun = sys.argv[1], threading.Event()
        model, inputs = qfuse.compile(path, threads=2), [numpy.ones((4, 100), numpy.int64)]
        def serve():
            while True:
                {work}
                begun.set()
        threading.Thread(target=serve, daemon=True).start()
        sys.exit(0 if begun.wait(200) else 1)"""
    command = [sys.executable, "-c", script, harness.save(transformer(), tmp_path)]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(harness.BUILD / "python")}, check=True, timeout=300)


def test_explain():
    model = qfuse.compile(transformer(layers=2), threads=1)
    assert "2 attention" in model.explain() and "none has run yet" in model.explain()
    model.run(tokens())
    assert "\n  2 attention in f32, by qfuse:" in repr(model.explain())
    missed = qfuse.compile(bn_relu(name="a\x1b[2J", second_user=True)).explain()
    assert "\nmissed bn_relu at " in missed and "\x1b" not in missed


def test_status_shows_on_a_terminal_only(monkeypatch, capfd):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(qfuse._status, "_PATIENCE_SECONDS", 0)
    qfuse.compile(transformer())
    assert capfd.readouterr().err == ""
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        status = Status("quantizing")
        status.count("calibrating", 3, 8)
        with status:
            assert b"qfuse: quantizing: calibrating, 3 of 8 (" in os.read(screen, 1000)
        qfuse.compile(transformer())
        print("end", file=stream, flush=True)
        shown = b""
        while b"end" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    assert b"qfuse: compiling <ModelProto>.onnx" in shown and b"\r\x1b[Kend" in shown
