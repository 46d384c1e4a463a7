"""Builds small models, runs them with qfuse-run, and compares the results.

The tools come from build/bin, or from $QFUSE_BUILD_DIR/bin.
"""

import dataclasses
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

# By default ONNX Runtime reports its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("QFUSE_BUILD_DIR", ROOT / "build")).resolve()


class Graph:
    """An ONNX graph under construction. Its capitalized methods add nodes, and arrays become initializers:

    g = Graph()
    x = g.input("x", np.float32, ["batch", 4])
    model = g.model(g.Softmax(g.MatMul(x, weights), axis=-1))

    A Python float stands for a float32, and an int or a list of them for int64. None leaves an input out.
    `name=` and `domain=` go to the node, and `outputs=N` gives a list of N results.
    """

    def __init__(self, opset=17):
        self.opsets = {"": opset}
        self.nodes, self.inputs, self.initializers = [], [], []

    def input(self, name, dtype, shape):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, value):
        array = np.asarray(value, np.float32 if type(value) is float else None)
        self.initializers.append(numpy_helper.from_array(array, f"constant_{len(self.initializers)}"))
        return self.initializers[-1].name

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)

        def add(*operands, name=None, domain="", outputs=None, **attributes):
            name = name or f"{op_type}_{len(self.nodes)}"
            inputs = ["" if x is None else x if isinstance(x, str) else self.constant(x) for x in operands]
            results = [f"value_{len(self.nodes)}_{i}" for i in range(outputs or 1)]
            self.opsets.setdefault(domain, 1)
            self.nodes.append(helper.make_node(op_type, inputs, results, name, domain=domain, **attributes))
            return results if outputs else results[0]

        return add

    def model(self, *outputs):
        """The model. The types of its outputs are left for the reader to infer."""
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.initializers)
        opsets = [helper.make_opsetid(*entry) for entry in self.opsets.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


@dataclasses.dataclass
class Result:
    outputs: list
    report: dict
    stdout: str
    stderr: str

    @property
    def fused(self):
        """The fusions that happened, with their counts."""
        return {name: count for name, count in self.report["fused"].items() if count}


def tool(name, *arguments, **options):
    """Runs one of the built tools and gives the finished process."""
    command = [BUILD / "bin" / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300, **options)


def save(model, folder):
    """The path of a model that is a ModelProto, MLIR text, or a path already."""
    if isinstance(model, Path):
        return model
    if isinstance(model, str):
        (folder / "model.mlir").write_text(model)
        return folder / "model.mlir"
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def _invoke(folder, model, inputs, flags):
    work = Path(tempfile.mkdtemp(dir=folder))
    arguments = [save(model, work), "--output-dir", work / "out", "--report", work / "report.json", *flags]
    if not any(str(flag).startswith("--threads") for flag in flags):
        arguments += ["--threads", 1]
    if not len(inputs) and not any(str(flag).startswith("--input") for flag in flags):
        arguments += ["--random-inputs"]
    for index, (name, value) in enumerate(inputs.items() if isinstance(inputs, dict) else enumerate(inputs)):
        np.save(work / f"input{index}.npy", value)
        arguments += ["--input", f"{name}={work}/input{index}.npy"]
    return work, tool("qfuse-run", *arguments, cwd=work)


def run(folder, model, inputs=(), *flags):
    """Runs a model on inputs given by name (a dict) or by position, on one thread unless `flags` say otherwise."""
    work, done = _invoke(folder, model, inputs, flags)
    assert done.returncode == 0, f"qfuse-run exited with {done.returncode} in {work}:\n{done.stderr}"
    paths = sorted((work / "out").iterdir(), key=lambda path: int(path.stem))
    report = json.loads((work / "report.json").read_text())
    return Result([np.load(path) for path in paths], report, done.stdout, done.stderr)


def refuse(folder, model, inputs=(), *flags):
    """Requires that the run fails with an error and writes no output. Gives the standard error."""
    work, done = _invoke(folder, model, inputs, flags)
    assert done.returncode == 1 and "error:" in done.stderr, f"exit {done.returncode}:\n{done.stderr}"
    assert not list(work.glob("out/*"))
    return done.stderr


def reference(model, inputs):
    """ONNX Runtime's outputs, with its optimizations off."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    if not isinstance(inputs, dict):
        inputs = {info.name: value for info, value in zip(session.get_inputs(), inputs, strict=True)}
    return session.run(None, {name: np.asarray(value) for name, value in inputs.items()})


def assert_close(got, want, tolerance=1e-5, steps=0):
    """Requires equal types and shapes, NaN and infinities in the same places, floats within `tolerance` of the
    largest finite value wanted, and integers within `steps`."""
    want = np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind == "f":
        largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest, equal_nan=True)
    elif steps:
        np.testing.assert_allclose(got.astype(np.int64), want.astype(np.int64), rtol=0, atol=steps)
    else:
        np.testing.assert_array_equal(got, want)
