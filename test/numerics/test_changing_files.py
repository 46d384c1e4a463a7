"""A loaded model does not depend on its files, and reading them again gives the same model or an error."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import qfuse
from harness import BUILD, ROOT, Graph, tool

ROWS, WIDTH = 600, 512
FORMS = "onnx", "external", "mlirbc", "so"
# The first has the memory of a read-only container.
SCRATCH = "/no/such/folder", ""


def table(seed):
    return np.random.default_rng(seed).standard_normal((ROWS, WIDTH), np.float32)


def export(folder, form, seed):
    """A lookup, whose weights are read in place by every call. Gives the model, and the file with the weights."""
    folder.mkdir(exist_ok=True)
    g, path = Graph(), folder / "model.onnx"
    model = g.model(g.Gather(table(seed), g.input("ids", np.int64, ["n"])))
    onnx.save(model, path, save_as_external_data=form == "external", location="data")
    if form == "mlirbc":
        tool("qfuse-translate", "--import-onnx", path, "-o", path := folder / "model.mlirbc", check=True)
    if form == "so":
        tool("qfuse-compile", path, "-o", path := folder / "model.so", check=True)
    return path, folder / "data" if form == "external" else path


def overwrite(file, other):
    """In place, and with the same time, as `cp --preserve` does from a store that has one time for all."""
    status = file.stat()
    file.write_bytes(other.read_bytes())
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = {
    "overwritten": overwrite,
    "truncated": lambda file, other: file.write_bytes(b""),
    "replaced": lambda file, other: os.replace(shutil.copy(other, file.with_name("new")), file),
    "deleted": lambda file, other: file.unlink(),
}


@pytest.fixture(scope="module", params=FORMS)
def exports(request, tmp_path_factory):
    return request.param, [export(tmp_path_factory.mktemp("export"), request.param, seed) for seed in (0, 1)]


@pytest.fixture
def files(exports, tmp_path):
    """The form, a model that may be changed, its file of weights, and other weights."""
    form, ((model, weights), (_, other)) = exports
    shutil.copytree(model.parent, tmp_path / "model")
    return form, tmp_path / "model" / model.name, tmp_path / "model" / weights.name, other


def look_up(model):
    return model.run([np.arange(ROWS)])[0]


@pytest.mark.parametrize("scratch", SCRATCH)
@pytest.mark.parametrize("change", CHANGES)
def test_a_model_outlives_its_file(files, tmp_path, monkeypatch, change, scratch):
    form, path, weights, other = files
    monkeypatch.setenv("TMPDIR", scratch)
    model = qfuse.compile(path, 1, map_weights=change == "overwritten")
    CHANGES[change](weights, other)
    np.testing.assert_array_equal(look_up(model), table(0))

    again = [lambda: pickle.loads(pickle.dumps(model)), lambda: qfuse.compile(model, 1)]
    if form != "so":
        again += [
            lambda: model.save(tmp_path / "saved.mlirbc") or qfuse.compile(tmp_path / "saved.mlirbc", 1),
            lambda: qfuse.compile(model.ir("imported", weights=True).encode(), 1),
            lambda: qfuse.quantize(model, mode="dynamic", threads=1),
        ]
    for read in again:
        if form == "so" or (form != "external" and change in ("replaced", "deleted")):
            np.testing.assert_array_equal(look_up(read()), table(0))
        else:
            with pytest.raises(qfuse.Error, match="has been overwritten|external data 'data'"):
                read()


@pytest.mark.parametrize("change", ["overwritten", "replaced"])
def test_a_new_model_loads_beside_the_old(files, change):
    _, path, weights, other = files
    old = qfuse.compile(path, 1)
    CHANGES[change](weights, other)
    np.testing.assert_array_equal(look_up(qfuse.compile(path, 1)), table(1))
    np.testing.assert_array_equal(look_up(old), table(0))


def test_the_same_external_data_may_be_written_again(tmp_path):
    path, weights = export(tmp_path, "external", 0)
    model = qfuse.compile(path, 1)
    weights.write_bytes(weights.read_bytes())
    np.testing.assert_array_equal(look_up(pickle.loads(pickle.dumps(model))), table(0))


def test_a_tool_outlives_its_file(files, tmp_path):
    """The tool opens its input once it has loaded the model, and waits there."""
    _, path, weights, _ = files
    os.mkfifo(pipe := tmp_path / "pipe")
    np.save(tmp_path / "ids.npy", np.arange(ROWS))
    command = [BUILD / "bin" / "qfuse-run", path, "--threads=1", "--input", f"ids={pipe}", "--output-dir", tmp_path]
    with subprocess.Popen(command) as process, open(pipe, "wb") as stream:
        weights.write_bytes(b"")
        stream.write((tmp_path / "ids.npy").read_bytes())
    assert process.returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "0.npy"), table(0))


def test_a_source_outlives_its_file(tmp_path):
    """Between the steps of the C API."""
    path, _ = export(tmp_path, "onnx", 0)
    options = qfuse._options.Options(threads=1).to_native()
    source = qfuse._native.Source.open(bytes(path), options)
    path.write_bytes(b"")
    np.testing.assert_array_equal(look_up(qfuse.compile(source.write(qfuse._options.BYTECODE), 1)), table(0))


def test_changed_patterns_are_not_applied(tmp_path):
    patterns = shutil.copy(next((ROOT / "examples").rglob("*.pdll")), tmp_path / "patterns.pdll")
    model = qfuse.compile(export(tmp_path, "onnx", 0)[0], 1, patterns=patterns)
    pickle.dumps(model)
    patterns.write_text("// None.")
    for read in pickle.dumps, qfuse.Model.ir:
        with pytest.raises(qfuse.Error, match="patterns.pdll has changed"):
            read(model)


def test_external_tensors_may_overlap(tmp_path, monkeypatch):
    """In memory, a weight is wiped once it is packed, unless another shares its bytes."""
    monkeypatch.setenv("TMPDIR", SCRATCH[0])
    data, g = table(0), Graph()
    data.tofile(tmp_path / "data")
    x = g.input("x", np.float32, [400, 400])
    model = g.model(g.MatMul(x, data[:400]), g.MatMul(g.Neg(x), data[200:]))
    for tensor, offset in zip(model.graph.initializer, (0, data[:200].nbytes), strict=True):
        onnx.external_data_helper.set_external_data(tensor, "data", offset, len(tensor.raw_data))
        tensor.ClearField("raw_data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    first, second = qfuse.compile(tmp_path / "model.onnx", 1).run([np.eye(400, dtype=np.float32)])
    np.testing.assert_array_equal(first, data[:400])
    np.testing.assert_array_equal(second, -data[200:])


GROWTH = """
import numpy as np, qfuse, resource, sys
def resident(): return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
x = [np.ones((2, 2048), np.float32)]
(first := qfuse.compile(sys.argv[1], 1)).run(x)
before = resident()
(second := qfuse.compile(sys.argv[1], 1)).run(x)
print(resident() - before)
"""


@pytest.mark.parametrize("scratch", SCRATCH)
def test_weights_are_held_once(tmp_path, scratch):
    """One is packed as it is, and the other after a norm is folded into it."""
    g, weights = Graph(), np.random.default_rng(0).standard_normal((2, 2048, 2048), np.float32)
    product = g.MatMul(g.MatMul(g.input("x", np.float32, ["n", 2048]), weights[0]), weights[1])
    onnx.save(g.model(g.BatchNormalization(product, *np.full((4, 2048), 2, np.float32))), tmp_path / "model.onnx")
    environment = os.environ | {"TMPDIR": scratch, "PYTHONPATH": str(BUILD / "python")}
    growth = int(subprocess.check_output([sys.executable, "-c", GROWTH, tmp_path / "model.onnx"], env=environment))
    assert growth < 1.3 * weights.nbytes
