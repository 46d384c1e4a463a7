"""The Python package, from the build folder."""

import doctest
import gc
import multiprocessing
import os
import pickle
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
import qfuse
from harness import ROOT, Graph, assert_close, reference, save, tool
from small_models import tokens, transformer, wide_matmul


@pytest.fixture(scope="module")
def model():
    return qfuse.compile(transformer(), threads=1)


@pytest.fixture(scope="module")
def negate():
    g = Graph()
    return qfuse.compile(g.model(g.Neg(g.input("x", np.float32, ["m", "n"]))), threads=1)


def test_runs_and_reports(model):
    [output] = model.run(tokens())
    assert_close(output, reference(transformer(), tokens())[0])
    assert model.inputs == [("ids", np.int64, ("batch", "length"))]
    assert model.report["fused"]["attention"] == 1
    assert "attention" in [kernel["op"] for kernel in model.report["kernels"]]
    assert "attention" in [event["op"] for event in model.profile(tokens())]


def test_takes_inputs_in_any_form(negate):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    frozen, unaligned = x.copy(), np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(3, 4)
    frozen.flags.writeable = False
    arrays = np.asfortranarray(x), x.astype(">f4"), np.repeat(x, 2, 1)[:, ::2], frozen, unaligned, x.tolist()
    for inputs in [x], (x,), x, {0: x}, *({"x": array} for array in arrays):
        np.testing.assert_array_equal(negate.run(inputs)[0], -x, strict=True)
    assert negate.run([x[:0]])[0].shape == (0, 4)


def test_takes_scalars_and_half_types():
    types = "tensor<f16>, tensor<2xbf16>, tensor<i1>"
    arguments = "%a: tensor<f16>, %b: tensor<2xbf16>, %c: tensor<i1>"
    text = f"func.func @f({arguments}) -> ({types}) {{ return %a, %b, %c : {types} }}"
    inputs = [np.float16(1.5), np.array([1, -2], ml_dtypes.bfloat16), np.True_]
    for got, want in zip(qfuse.compile(text.encode()).run(inputs), inputs, strict=True):
        assert (got.dtype, got.shape, got.tolist()) == (want.dtype, want.shape, want.tolist())


def test_copies_no_array(negate):
    x = np.ones((1000, 1000), np.float32)
    tracemalloc.start()
    [y] = negate.run([x])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10 and not y.flags.owndata and y.flags.writeable


def test_releases_the_gil(model):
    inputs, finished = tokens(4, 1000), []
    thread = threading.Thread(target=lambda: finished.append(model.run(inputs)))
    interval = sys.getswitchinterval()
    # With no forced switches, this thread gets back in before the end only if `run` lets go.
    sys.setswitchinterval(100)
    try:
        thread.start()
        time.sleep(0.001)
        overlapped = not finished
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert overlapped and finished


def test_outputs_outlive_the_model():
    proto, weights = wide_matmul()
    [output] = qfuse.compile(proto, 1).run([np.eye(600, dtype=np.float32)])
    gc.collect()
    np.testing.assert_array_equal(output, weights)


@pytest.mark.parametrize(
    "inputs, cause",
    [
        ({}, "input 'ids' is missing"),
        ({"idz": [[1]]}, "no input 'idz'; it takes 'ids'"),
        ({"ids": np.ones((1, 2), np.int32)}, "input 'ids' has type i32, but the model takes i64"),
        ({"ids": [[1.5]]}, "has type f64"),
        ({"ids": [1, 2]}, "has rank 1"),
        ({"ids": [[1], [2, 3]]}, "is not an array"),
        ({"ids": [["a"]]}, "does not support"),
        (None, "does not support"),
        ([[[1]], [[2]]], "takes 1 inputs, but got 2"),
        ({"ids": [[50]]}, "embedding"),
    ],
)
def test_a_bad_input_leaves_the_model_usable(model, inputs, cause):
    [before] = model.run(tokens())
    with pytest.raises(qfuse.Error, match=cause):
        model.run(inputs)
    np.testing.assert_array_equal(model.run(tokens())[0], before)


@pytest.mark.parametrize(
    "dtype, value", [(np.uint8, 300), (np.uint8, np.int64(300)), (np.uint64, -1), (bool, 2), (np.float16, 1e9)]
)
def test_a_list_takes_the_input_s_type_only_if_it_fits(dtype, value):
    g = Graph()
    model = qfuse.compile(g.model(g.Identity(g.input("x", dtype, ["n"]))), 1)
    with pytest.raises(qfuse.Error, match=f"input 'x' holds {value}, which does not fit"):
        model.run([[1, value]])
    np.testing.assert_array_equal(model.run([[1, 0]])[0], np.array([1, 0], dtype), strict=True)


def test_a_view_too_large_to_copy_is_an_error(negate):
    with pytest.raises(qfuse.Error, match="input 'x': cannot allocate"):
        negate.run([np.broadcast_to(np.float32(1), (2**29, 2**29))])


def test_an_allocation_that_fails_leaves_the_model_usable():
    g = Graph()
    model = qfuse.compile(g.model(g.Expand(np.float32([[1]]), g.input("shape", np.int64, [2]))), 1)
    for extent in 2**28, 2**40:
        with pytest.raises(qfuse.Error, match="cannot allocate|overflow"):
            model.run([[extent, extent]])
    assert model.run([[1, 2]])[0].tolist() == [[1, 1]]


@pytest.mark.parametrize(
    "source, options, cause",
    [
        ("absent.onnx", {}, "cannot read absent.onnx"),
        (b"", {}, "empty"),
        (onnx.ModelProto(), {}, "empty"),
        (b"func.func @f() {", {}, "<bytes>:1:"),
        (b"module {}", {}, "no public function"),
        (42, {}, "not int"),
        ("module {\n}", {}, "give MLIR text as bytes"),
        (transformer(), {"override": "idz"}, "has no input 'idz' to override"),
        (transformer(), {"threads": -1}, "threads must be"),
        (transformer(), {"kernels": "mine"}, "kernels must be one of 'auto', 'onednn'"),
        (transformer(), {"require": {"attention": 2}}, "attention"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses_a_bad_model_or_option(source, options, cause):
    with pytest.raises(qfuse.Error, match=cause):
        qfuse.compile(source, **options)


def test_keywords_reach_the_compiler_and_the_runtime(model):
    other = qfuse.compile(model, 1, disable=["attention"], kernels="onednn")
    assert_close(other.run(tokens())[0], model.run(tokens())[0])
    assert not other.report["fused"].get("attention")
    assert all("onednn" in k["implementation"] for k in other.report["kernels"] if k["op"] == "matmul")


def test_shows_the_ir_after_each_stage(model):
    marks = {"imported": "qfuse.softmax", "fused": "qfuse.attention", "runtime": "call @qfuse_", "llvm": "llvm.func"}
    for stage, mark in marks.items():
        assert mark in model.ir(stage)
    assert "qfuse.attention" not in model.ir("imported") + qfuse.ir(transformer(), disable="attention")
    again = qfuse.compile(model.ir("llvm", weights=True).encode(), 1)
    assert_close(again.run(tokens())[0], model.run(tokens())[0])


def test_a_model_does_not_depend_on_its_file(tmp_path):
    (proto, weights), x = wide_matmul(), np.eye(600, dtype=np.float32)
    model = qfuse.compile(save(proto, tmp_path), 1)
    save(wide_matmul(seed=1)[0], tmp_path)
    np.testing.assert_array_equal(model.run([x])[0], weights)
    with pytest.raises(qfuse.Error, match="has been overwritten"):
        pickle.dumps(model)


@pytest.mark.parametrize("form", ["proto", "file", "external data", "library"])
def test_a_pickle_stands_alone(tmp_path, form):
    (source, weights), x = wide_matmul(), np.eye(600, dtype=np.float32)
    if form != "proto":
        onnx.save(source, tmp_path / "model.onnx", save_as_external_data=form == "external data")
        source = tmp_path / "model.onnx"
    if form == "library":
        tool("qfuse-compile", source, "-o", source := tmp_path / "model.so", check=True)
    model = qfuse.compile(source, 1)
    (tmp_path / "model.onnx").unlink(missing_ok=True)
    pickled = pickle.dumps(model)
    for path in tmp_path.iterdir():
        path.unlink()
    again = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    np.testing.assert_array_equal(again.run([x])[0], weights)
    assert again.report["threads"] == 1


def test_a_model_that_links_into_a_store_can_be_pickled(tmp_path, monkeypatch):
    (proto, weights), store = wide_matmul(), tmp_path / "store"
    store.mkdir()
    onnx.save(proto, store / "model.onnx", save_as_external_data=True, location="data")
    (tmp_path / "snapshot").mkdir()
    monkeypatch.chdir(tmp_path / "snapshot")
    for name in "model.onnx", "data":
        os.symlink(store / name, name)
    model = qfuse.compile("model.onnx", 1)
    monkeypatch.chdir(ROOT)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).run([np.eye(600, dtype=np.float32)])[0], weights)


def test_a_model_is_not_mistaken_for_the_file_that_replaced_it(tmp_path, negate):
    path = save(negate.ir("imported"), tmp_path)
    model = qfuse.compile(path, 1)
    save(transformer(), tmp_path).replace(path)
    assert "qfuse.neg" in model.ir("imported")


def test_override_keeps_an_input_that_has_an_initializer():
    g = Graph()
    default = g.input(g.constant(np.float32([1, 2])), np.float32, [2])
    proto = g.model(g.Neg(default))
    assert qfuse.compile(proto, 1).run()[0].tolist() == [-1, -2]
    assert qfuse.compile(proto, 1, override=[default]).run({default: [3, 4]})[0].tolist() == [-3, -4]


def test_saves_through_a_link_and_into_a_pipe(negate, tmp_path):
    (tmp_path / "link").symlink_to("é 1.mlir")
    negate.save(tmp_path / "link")
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "r+b", buffering=0) as pipe:
        negate.save(tmp_path / "pipe")
        assert (tmp_path / "pipe").is_fifo() and pipe.read(4096) == (tmp_path / "é 1.mlir").read_bytes()
    for path in tmp_path, tmp_path / "absent" / "model.mlir", "", "a\0b":
        with pytest.raises(qfuse.Error, match="cannot write"):
            negate.save(path)
    assert sorted(os.listdir(tmp_path)) == ["link", "pipe", "é 1.mlir"]


def test_a_library_that_was_replaced_loads_anew(tmp_path):
    models = []
    for factor in 2.0, 3.0:
        g = Graph()
        path = save(g.model(g.Mul(g.input("x", np.float32, []), factor)), tmp_path)
        tool("qfuse-compile", path, "-o", tmp_path / "model.so", check=True)
        models.append(qfuse.compile(tmp_path / "model.so"))
    assert [model.run([1])[0] for model in models] == [2, 3]


def test_threads_share_a_model(model):
    feeds = [tokens(1 + i % 3, 1 + i, seed=i) for i in range(32)]
    wanted = [model.run(feed)[0] for feed in feeds]
    with ThreadPoolExecutor(8) as pool:
        fresh = pool.submit(qfuse.compile, model, 2).result()
        for [got], want in zip(pool.map(fresh.run, feeds), wanted, strict=True):
            np.testing.assert_array_equal(got, want)


def test_works_after_fork():
    model, inputs = qfuse.compile(transformer(), threads=2), tokens(2, 200)
    [wanted] = model.run(inputs)

    def child():
        for each in model, qfuse.compile(model, 2):
            assert_close(each.run(inputs)[0], wanted)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


def test_onnx_backend():
    prepared = qfuse.backend.prepare(proto := transformer(), threads=1)
    outputs = prepared.run([tokens()["ids"]])
    assert_close(outputs[0], reference(proto, tokens())[0])
    assert outputs[proto.graph.output[0].name] is outputs[0]
    node = onnx.helper.make_node("Reshape", ["x", "shape"], ["y"])
    assert qfuse.backend.run_node(node, [np.float32([1, 2]), np.array([2, 1])])[0].tolist() == [[1], [2]]
    assert qfuse.backend.supports_device("CPU") and not qfuse.backend.supports_device("CUDA")


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_quantizes(run, tmp_path, mode):
    stages, batches = [], (tokens(16, 5, seed) for seed in (1, 2, 3))
    model = qfuse.quantize(transformer(), batches, mode=mode, threads=1, progress=lambda *step: stages.append(step))
    [output] = model.run(tokens())
    assert_close(output, reference(transformer(), tokens())[0], tolerance=0.05)
    assert {kernel["arithmetic"] for kernel in model.report["kernels"] if "matmul" in kernel["op"]} == {"int8"}
    assert all(0 < layer["error"] < 0.1 for layer in model.report["quantization"]["layers"] if layer["weights"])
    assert stages[-1][1:] == (3, 3)
    model.save(tmp_path / "int8.mlir")
    for again in run(tmp_path / "int8.mlir", tokens()).outputs, pickle.loads(pickle.dumps(model)).run(tokens()):
        np.testing.assert_array_equal(again[0], output)


def test_quantizes_again_from_saved_ranges(tmp_path):
    first = qfuse.quantize(transformer(), [tokens()], method="percentile", save_ranges=tmp_path / "ranges", threads=1)
    second = qfuse.quantize(transformer(), load_ranges=tmp_path / "ranges", threads=1)
    np.testing.assert_array_equal(first.run(tokens())[0], second.run(tokens())[0])


@pytest.mark.parametrize(
    "batches, options, cause",
    [
        ([], {}, "calibration"),
        (tokens(), {}, "must be a list of batches"),
        ([tokens(), {"ids": np.array([1])}], {}, "batch 1"),
        ([tokens()], {"method": "percentile", "percentile": 0}, "percentile must be above 50"),
        ([tokens()], {"exclude": ["nowhere"]}, "nowhere"),
    ],
)
def test_quantize_refuses(batches, options, cause):
    with pytest.raises(qfuse.Error, match=cause):
        qfuse.quantize(transformer(), batches, threads=1, **options)


def test_the_manual(monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, tried = doctest.testfile("docs/python.md", module_relative=False)
    assert tried and not failed
