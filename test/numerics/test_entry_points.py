"""The tools, the C API and the Python package agree on which models they take, and on why they refuse one."""

import ctypes
import json
import os

import numpy as np
import pytest
import qfuse
from harness import BUILD, Graph, save, tool
from small_models import bn_relu
from test_onnx_files import BAD, WEIGHTS, external, parse, with_initializer

COMMANDS = {
    "qfuse-run": ["--threads", 1, "--report"],
    "qfuse-compile": ["-o"],
    "qfuse-quantize": ["--mode", "dynamic", "-o"],
    "qfuse-translate": ["--import-onnx", "-o"],
}
BRANCHES = (
    "<then_branch = t () => (float[2] a) {{ a = Neg ({}) }}, else_branch = e () => (float[2] b) {{ b = Abs (x) }}>"
)


def branch_on(name):
    return parse(f"(float[2] x, bool c) => (float[2] y) {{ y = If (c) {BRANCHES.format(name)} }}")


def constant_node(model):
    g = Graph()
    return g.model(g.Constant(value=model.graph.initializer[0]))


KINDS = {
    **{name: BAD[name] for name in ("empty", "cut", "lfs", "tensor size", "missing data", "nesting", "input rank")},
    "cycle through a branch": (branch_on("y"), "cycle"),
    "dangling in a branch": (branch_on("z"), "defines the value 'z'"),
    "long bytes": (with_initializer(dims=[4], raw_data=bytes(20)), "holds 20 bytes"),
    "short constant": (constant_node(with_initializer(dims=[4], raw_data=b"12")), "holds 2 bytes"),
    "constant outside": (constant_node(external(location="../outside.bin")), "outside the model's folder"),
    "linked folder": (external(location="up/outside.bin"), "outside the model's folder"),
    "data in a folder": (external(location="."), "not a regular file"),
}


def error_in_c(path):
    api, executable = ctypes.CDLL(str(BUILD / "lib" / "libQFuseCAPI.so")), ctypes.c_void_p()
    api.qfuse_last_error.restype = ctypes.c_char_p
    assert api.qfuse_compile(os.fsencode(path), None, ctypes.byref(executable)) != 0
    return api.qfuse_last_error().decode()


@pytest.mark.parametrize("kind", KINDS)
def test_all_name_the_cause_and_keep_the_old_output(tmp_path, kind):
    (model, cause), folder = KINDS[kind], tmp_path / "mon modèle"
    folder.mkdir()
    (folder / "up").symlink_to(tmp_path)
    (tmp_path / "outside.bin").write_bytes(WEIGHTS.tobytes())
    path, output = folder / "bad.onnx", folder / "output"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    output.write_text("old")

    with pytest.raises(qfuse.Error) as raised:
        qfuse.compile(path)
    messages = [str(raised.value), error_in_c(path)]
    for name, flags in COMMANDS.items():
        done = tool(name, path, *flags, output)
        assert done.returncode == 1 and done.stderr.startswith("error: ")
        messages.append(done.stderr)
    assert all(cause in message and str(path) in message for message in messages), messages
    assert output.read_text() == "old" and sorted(os.listdir(folder)) == ["bad.onnx", "output", "up"]


@pytest.mark.parametrize("name", ["qfuse-compile", "qfuse-quantize", "qfuse-translate"])
def test_all_read_the_standard_input(run, tmp_path, name):
    path, x = save(bn_relu(), tmp_path), np.ones((1, 3, 4), np.float32)
    with path.open("rb") as file:
        tool(name, "-", *COMMANDS[name], tmp_path / "é 1", stdin=file, check=True)
    np.testing.assert_allclose(run(tmp_path / "é 1", [x]).outputs[0], run(path, [x]).outputs[0], rtol=1e-6)


@pytest.mark.parametrize("name", ['a"b\\', "<b>&amp;\\N{|}", "a\r\nb", "../../x */", "%s%n{0}{"])
def test_names_stay_text_in_every_file(tmp_path, name):
    g = Graph()
    model = g.model(g.MatMul(g.input(name, np.float32, [name, 4]), np.eye(4, dtype=np.float32), name=name))
    path, folder = save(model, tmp_path), tmp_path / "out"
    folder.mkdir()
    (tmp_path / "batches").mkdir()
    np.savez(tmp_path / "batches" / "0.npz", np.ones((2, 4), np.float32))
    static = "qfuse-quantize", path, "--mode", "static", "-o", "int8.mlir"
    for command in (
        (
            "qfuse-run",
            path,
            "--output-dir=.",
            "--random-inputs",
            "--profile",
            "--trace",
            "trace.json",
            "--graph",
            "graph.dot",
        ),
        (*static, "--calibration", tmp_path / "batches", "--save-ranges", "ranges.json", "--report", "layers.json"),
        (*static, "--load-ranges", "ranges.json"),
        ("qfuse-run", "int8.mlir", "--report", "report.json"),
    ):
        tool(*command, cwd=folder, check=True)

    written = {file.stem: json.loads(file.read_text()) for file in folder.glob("*.json")}
    assert {file.name for file in folder.iterdir()} == {"0.npy", "graph.dot", "int8.mlir"} | {
        f"{stem}.json" for stem in ("trace", "ranges", "layers", "report")
    }
    assert list(written["ranges"]["ranges"]) == [f"{name}:input"]
    assert name in [kernel["location"] for kernel in written["report"]["kernels"]]
    label = name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\r\n", "  ")
    assert f'[label="{label}\\n", shape=ellipse]' in (folder / "graph.dot").read_text()
