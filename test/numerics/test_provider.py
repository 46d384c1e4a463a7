"""qfuse inside ONNX Runtime gives the CPU provider's answers, whatever share of a model it takes."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import harness
import numpy as np
import onnx
import onnxruntime
import pytest
import qfuse.onnxruntime
from harness import BUILD, ROOT, Graph
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from small_models import VOCABULARY, tokens, transformer
from test_onnx_group_query import build as group_query

RANDOM = np.random.default_rng(0)
X, W = RANDOM.standard_normal((5, 16), np.float32), RANDOM.standard_normal((16, 16), np.float32)


def start(model, pool=1, **given):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = pool
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    ours, theirs = qfuse.onnxruntime.register()
    providers = [(ours, given), theirs]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=providers, enable_fallback=False)


def taken(session):
    """The ops of each group that qfuse runs."""
    groups = (
        group for group in session.get_provider_graph_assignment_info() if group.ep_name == qfuse.onnxruntime.NAME
    )
    return sorted(sorted(node.op_type for node in group.get_nodes()) for group in groups)


def left(session):
    groups = (
        group for group in session.get_provider_graph_assignment_info() if group.ep_name != qfuse.onnxruntime.NAME
    )
    return sorted(node.op_type for group in groups for node in group.get_nodes())


def check(model, *feeds, **given):
    session = start(model, **given)
    for feed in feeds:
        for got, want in zip(session.run(None, feed), harness.reference(model, feed), strict=True):
            harness.assert_close(got, want)
    return session


def unsupported(g, x):
    return g.Scaler(x, domain="ai.onnx.ml", offset=[1.0], scale=[0.5])


def begin(opset=17):
    g = Graph(opset)
    return g, g.input("x", np.float32, ["n", 16])


def test_a_whole_model_is_one_group():
    session = check(transformer(layers=2), tokens(), tokens(3, 70), tokens(1, 1), require="attention:2")
    assert len(taken(session)) == 1 and not left(session)


def test_unsupported_ops_cut_the_graph():
    g, x = begin()
    first = g.Relu(g.MatMul(x, W))
    second = g.Add(g.MatMul(unsupported(g, first), W), first)
    session = check(g.model(g.Neg(unsupported(g, second)), first), {"x": X}, {"x": X[:0]})
    assert taken(session) == [["Add", "MatMul"], ["MatMul", "Relu"]]
    assert left(session) == ["Neg", "Scaler", "Scaler"]


def test_a_node_that_the_importer_refuses_is_left():
    g, x = begin()
    text = g.Cast(g.Cast(g.MatMul(x, W), to=onnx.TensorProto.INT32), to=onnx.TensorProto.STRING)
    session = check(g.model(g.MatMul(g.Cast(text, to=onnx.TensorProto.FLOAT), W)), {"x": X})
    assert taken(session) == [["Cast", "MatMul"], ["MatMul"]] and left(session) == ["Cast", "Cast"]


def test_a_wrong_guess_of_a_rank_is_corrected():
    g, x = begin()
    hidden = g.MatMul(g.Squeeze(g.MatMul(x, W)), W)
    model = g.model(g.Reshape(g.MatMul(unsupported(g, hidden), W), g.Shape(hidden)))
    session = check(model, {"x": X[:1]}, {"x": X}, {"x": X[1:2]})
    assert taken(session) == [["MatMul"], ["MatMul"], ["MatMul", "Reshape", "Shape"]]


def test_a_declared_shape_may_be_stale():
    g, x = begin()
    model = g.model(g.MatMul(stale := unsupported(g, g.MatMul(x, W)), W))
    model.graph.value_info.append(helper.make_tensor_value_info(stale, onnx.TensorProto.FLOAT, [1, 16]))
    session = start(model)
    for rows in X[:1], X, X[:3]:
        harness.assert_close(session.run(None, {"x": rows})[0], (rows @ W - 1) * 0.5 @ W)
    assert taken(session) == [["MatMul"], ["MatMul"]]


def test_an_input_of_no_rank_is_left():
    g = Graph()
    session = check(g.model(g.MatMul(g.MatMul(g.input("x", np.float32, None), W), W)), {"x": X}, {"x": X[None]})
    assert not taken(session)


def test_an_output_may_shrink_as_it_is_computed():
    g = Graph()
    assert not left(check(g.model(g.Unique(g.input("x", np.float32, ["n"]))), {"x": np.float32([2, 1, 1, 3, 2])}))


def test_dropout_may_train():
    g, x = begin()
    session = start(g.model(g.Dropout(g.MatMul(x, W), 0.5, g.input("trains", np.bool_, []))))
    assert (session.run(None, {"x": X, "trains": np.array(True)})[0] == 0).any()


def test_a_cache_may_evict(rng):
    model, feed = group_query(rng, 1, 4, [9], sliding_window_cache=1, local_window_size=4)
    assert left(check(model, feed)) == ["GroupQueryAttention"]


def test_random_numbers_are_onnx_runtimes():
    g, x = begin()
    noisy = g.Add(g.MatMul(x, W), g.RandomNormalLike(x, seed=3.0))
    session = check(g.model(g.Dropout(noisy, 0.5, np.array(True), seed=4)), {"x": X})
    assert left(session) == ["Dropout", "RandomNormalLike"]


def test_packed_types_do_not_cross_a_cut():
    g, x = begin(21)
    packed = g.QuantizeLinear(g.MatMul(x, W), 1.5, output_dtype=onnx.TensorProto.INT4)
    assert taken(check(g.model(unsupported(g, g.DequantizeLinear(packed, 1.5))), {"x": X})) == [["MatMul"]]


def parse(text):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]>' + text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    return model


@pytest.mark.parametrize("squeeze", ["Squeeze(h, none)", "Squeeze(h)"])
def test_a_squeeze_without_axes_follows_the_call(squeeze):
    model = parse(f"""g (float[n, 16] x) => (float[] y) <float[5, 16] h, int64[0] none = {{}}> {{
        h = MatMul(x, w)
        y = {squeeze}
    }}""")
    session = start(model)
    for rows in X, X[:1]:
        harness.assert_close(session.run(None, {"x": rows})[0], np.squeeze(rows @ W))


def test_a_loop_may_outgrow_what_its_body_declares():
    model = parse("""g (float[n, 16] x, int64 trips) => (float[] y) {
        y = Loop(trips, "", x) <body = b (int64 i, bool c, float[1, 16] rows) => (bool d, float[] more) {
            d = Identity(c)
            new = MatMul(rows, w)
            more = Concat <axis = 0> (rows, new)
        }>
    }""")
    assert left(check(model, {"x": X[:1], "trips": np.array(3)})) == ["Loop"]


def test_the_body_of_a_sequence_map_is_left():
    model = parse("""g (float[n, 16] x) => (float[] y) {
        rows = SequenceConstruct(x, x)
        mapped = SequenceMap(rows) <body = b (float[n, 16] row) => (float[n, 16] new) { new = MatMul(row, w) }>
        y = ConcatFromSequence <axis = 0> (mapped)
    }""")
    check(model, {"x": X})


def test_axes_of_one_name_may_differ():
    g, x = begin()
    model = g.model(g.MatMul(g.Concat(x, g.input("y", np.float32, ["n", 16]), axis=0), W))
    assert not left(check(model, {"x": X, "y": X[:2]}))


def test_an_initializer_may_be_overridden():
    g, x = begin()
    model = g.model(g.MatMul(x, g.input(g.constant(W), np.float32, [16, 16])))
    assert not left(check(model, {"x": X}, {"x": X, "constant_0": W.T.copy()}))


def test_weights_are_dequantized_in_the_group_that_uses_them():
    g, x = begin()
    weights = g.DequantizeLinear((W * 30).astype(np.int8), 0.1, np.int8(0))
    model = g.model(g.Gemm(unsupported(g, g.MatMul(x, W)), weights))
    assert taken(check(model, {"x": X})) == [["DequantizeLinear", "Gemm"], ["MatMul"]]


def test_branches_are_compiled_by_themselves():
    g, x = begin()
    outer, hidden = g.constant(W), g.Relu(g.MatMul(x, W.T.copy()))

    def branch(last):
        nodes = [
            helper.make_node("MatMul", [hidden, outer], [last + "_in"]),
            helper.make_node(last, [last + "_in"], [last]),
        ]
        return helper.make_graph(nodes, last, [], [helper.make_tensor_value_info(last, onnx.TensorProto.FLOAT, None)])

    chosen = g.If(g.input("flag", np.bool_, []), then_branch=branch("Tanh"), else_branch=branch("Neg"))
    session = check(g.model(chosen), *({"x": X, "flag": np.array(flag)} for flag in (True, False)))
    assert taken(session) == [["MatMul", "Neg"], ["MatMul", "Relu"], ["MatMul", "Tanh"]]


def test_a_failed_run_is_a_status():
    session = start(transformer())
    with pytest.raises(InvalidArgument, match="embedding"):
        session.run(None, {"ids": np.array([[VOCABULARY]])})
    harness.assert_close(session.run(None, tokens())[0], harness.reference(transformer(), tokens())[0])


@pytest.mark.parametrize("offset", [0, 1, None])
def test_bound_outputs(offset):
    """The buffer is aligned, is not, or is the input's."""
    g = Graph()
    session = start(g.model(name := g.Transpose(g.input("x", np.float32, [16, 16]))))
    memory = np.zeros(1024, np.float32)
    memory = memory[-memory.ctypes.data % 64 // 4 :]
    source = memory[:256].reshape(16, 16)
    target = source if offset is None else memory[256 + offset : 512 + offset].reshape(16, 16)
    source[:] = W
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, source.shape, source.ctypes.data)
    binding.bind_output(name, "cpu", 0, np.float32, target.shape, target.ctypes.data)
    session.run_with_iobinding(binding)
    assert taken(session) == [["Transpose"]]
    np.testing.assert_array_equal(target, W.T)


@pytest.mark.parametrize(
    "given", [{"pool": 1}, {"pool": 2}, {"pool": 1, "threads": 4}, {"pool": 3, "kernels": "onednn"}]
)
def test_only_the_sessions_threads_work(given):
    model, feed = transformer(), tokens(4, 100)
    want = harness.reference(model, feed)[0]
    session = start(model, **given)
    before = set(os.listdir("/proc/self/task"))
    harness.assert_close(session.run(None, feed)[0], want)
    assert set(os.listdir("/proc/self/task")) <= before
    with ThreadPoolExecutor(3) as callers:
        for outputs in callers.map(lambda _: session.run(None, feed), range(6)):
            harness.assert_close(outputs[0], want)


def test_options(tmp_path, capfd):
    with pytest.raises(Exception, match="required 1 attention fusions, but got 0"):
        start(transformer(), disable="attention", require="attention:1").run(None, tokens())
    refused = {"speed": "no option 'speed'", "kernels": "one of auto", "threads": "a count", "disable": "'bogus'"}
    for key, message in refused.items():
        with pytest.raises(Exception, match=message):
            start(transformer(), **{key: "bogus"})
    capfd.readouterr()
    g, x = begin()
    model = g.model(unsupported(g, g.MatMul(x, W)))
    for is_cached in False, True:
        check(model, {"x": X}, cache_dir=tmp_path / "cache", explain=True)
        log = capfd.readouterr().err
        assert "unsupported ops: ai.onnx.ml.Scaler" in log and ("from the cache" in log) == is_cached


def test_the_fastembed_example():
    """It downloads the tutorial's model."""
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    command = [sys.executable, ROOT / "examples/fastembed/search.py"]
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "best match: The train to Lyon leaves at noon." in printed
    assert float(printed.split("differ by at most ")[1]) < 1e-5
