"""Models in which a rank depends on the input get a variant for each rank that calls need."""

import pickle

import numpy as np
import onnx
import pytest
import qfuse
from harness import Graph, assert_close, reference, tool
from qfuse._origin import Origin


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')


def squeeze(result, source, axis):
    """As TorchScript writes `source.squeeze(axis)`, with the extent taken from x."""
    return f"""
        {result}_n = Shape <start = {axis}, end = {axis + 1}> (x)
        {result}_c = Equal ({result}_n, one)
        {result} = If ({result}_c) <
            then_branch = t () => (float[] {result}_t) {{
                {result}_a = Constant <value_ints = [{axis}]> ()
                {result}_t = Squeeze ({source}, {result}_a)
            }},
            else_branch = e () => (float[] {result}_e) {{ {result}_e = Identity ({source}) }}>"""


def model_of(*nodes, outputs="float[] y"):
    return parse(f"g (float[a, b, 3] x) => ({outputs}) <int64[1] one = {{1}}> {{ {' '.join(nodes)} }}")


@pytest.fixture
def floats(rng):
    return lambda *shape: rng.standard_normal(shape).astype(np.float32)


TWO_AXES = model_of(squeeze("s", "x", 1), squeeze("r", "s", 0), "y = Softmax <axis = 0> (r)")


def expected(x):
    powers = np.exp(x.squeeze())
    return powers / powers.sum(axis=0)


@pytest.fixture
def compiles(monkeypatch):
    calls, compile = [], Origin.compile
    monkeypatch.setattr(Origin, "compile", lambda *arguments: calls.append(1) or compile(*arguments))
    return calls


def test_each_variant_is_compiled_once(floats, compiles):
    compiled = qfuse.compile(TWO_AXES, threads=1)
    for a, b in 2 * [(2, 4), (1, 1), (1, 1), (2, 1), (1, 5)]:
        x = floats(a, b, 3)
        assert_close(compiled.run([x])[0], expected(x))
    assert len(compiles) == 4
    assert compiled.profile([floats(1, 1, 3)])


def test_nodes_that_one_extent_decides_share_a_compile(floats, compiles):
    model = model_of(*(squeeze(name, "x", 0) for name in "pqr"), "y = Sum (p, q, r)")
    x = floats(1, 2, 3)
    assert_close(qfuse.compile(model).run([x])[0], 3 * x[0])
    assert len(compiles) == 2


def test_some_outputs_and_a_cache(floats, tmp_path):
    model = model_of(squeeze("y", "x", 0), "z = Neg (y)", outputs="float[] y, float[] z")
    for _ in range(2):
        compiled = qfuse.compile(model, cache_dir=tmp_path)
        for x in floats(2, 2, 3), floats(1, 2, 3):
            assert_close(compiled.run([x], outputs=["z"])[0], -x.squeeze())


def test_a_pickle_has_variants(floats):
    copy, x = pickle.loads(pickle.dumps(qfuse.compile(TWO_AXES))), floats(2, 1, 3)
    assert_close(copy.run([x])[0], expected(x))


def test_only_onnx_has_variants(floats, tmp_path):
    qfuse.compile(TWO_AXES).save(tmp_path / "m.mlir")
    with pytest.raises(qfuse.Error, match="for 's', this call takes the then_branch.*not ONNX"):
        qfuse.compile(tmp_path / "m.mlir").run([floats(2, 1, 3)])


def test_a_quantized_model_has_the_ranks_of_its_batches(floats, tmp_path):
    model = model_of(squeeze("s", "x", 0), "y = MatMul (s, w)")
    x, w = floats(1, 8, 3), floats(3, 4)
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    assert_close(qfuse.quantize(model, [[x]], threads=1).run([x])[0], x[0] @ w, 3e-2)
    with pytest.raises(qfuse.Error, match="other ranks"):
        qfuse.quantize(model, [[x], [floats(2, 8, 3)]], threads=1)

    onnx.save(model, tmp_path / "m.onnx")
    np.savez(tmp_path / "first.npz", x=x)
    flags = tmp_path / "m.onnx", "-o", tmp_path / "q.mlir", "--mode", "static", "--calibration", tmp_path
    assert tool("qfuse-quantize", *flags).returncode == 0
    assert_close(qfuse.compile(tmp_path / "q.mlir").run([x])[0], x[0] @ w, 3e-2)
    np.savez(tmp_path / "second.npz", x=floats(2, 8, 3))
    assert "other ranks" in tool("qfuse-quantize", *flags).stderr


def test_a_node_that_needs_two_ranks_in_one_call(floats):
    model = parse("""g (int64 k, float[n] x) => (float[] y) {
        y = Loop (k, "") <body = b (int64 i, bool c) => (bool d, float[] z) {
            d = Identity (c)
            zero = Constant <value_ints = [0]> ()
            start = Unsqueeze (i, zero)
            end = Shape (x)
            rest = Slice (x, start, end)
            s = Squeeze (rest)
            z = ReduceSum <keepdims = 0> (s)
        }>
    }""")
    compiled = qfuse.compile(model)
    assert_close(compiled.run([np.int64(2), np.float32([1, 2, 4])])[0], np.float32([7, 6]))
    with pytest.raises(qfuse.Error, match="Squeeze.*other ranks"):
        compiled.run([np.int64(3), floats(3)])


@pytest.mark.parametrize("flags", [[], ["--verify"]])
def test_qfuse_run(floats, tmp_path, flags):
    x = floats(1, 1, 3)
    onnx.save(TWO_AXES, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    tool("qfuse-run", tmp_path / "m.onnx", "--input", f"x={tmp_path / 'x.npy'}", "--output-dir", tmp_path, *flags)
    assert_close(np.load(tmp_path / "0.npy"), expected(x))


@pytest.mark.parametrize("inferred", [False, True])
def test_a_computed_zero_copies_an_extent(rng, inferred):
    g = Graph()
    x, like = g.input("x", np.float32, ["a", "b", "c"]), g.input("like", np.float32, ["d", "e"])
    shape = g.Concat([-1] if inferred else g.Shape(x, end=1), g.Shape(like), axis=0)
    model = g.model(g.Reshape(g.Relu(g.Reshape(x, shape)), shape))
    compiled = qfuse.compile(model)
    for first, second in ((2, 3, 4), (4, 3)), ((2, 3, 4), (0, 4)), ((0, 3, 4), (2, 0)), ((2, 3, 4), (6, 2)):
        feed = [rng.standard_normal(extents, np.float32) for extents in (first, second)]
        np.testing.assert_array_equal(compiled.run(feed)[0], reference(model, feed)[0], strict=True)
