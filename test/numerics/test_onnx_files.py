"""Model files that are unusual but sound, and files that must be refused with their cause."""

import os

import numpy as np
import onnx
import pytest
from harness import Graph, tool
from onnx import TensorProto, helper

F32 = np.float32
WEIGHTS = np.arange(4, dtype=F32)


def adder(weights=WEIGHTS):
    g = Graph()
    return g.model(g.Add(g.input("x", F32, weights.shape), weights, name="sum"))


def parse(body, functions=""):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18, "local": 1]> main {body} {functions}')


def external(**entries):
    model = adder()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return model


def with_initializer(**fields):
    model = adder()
    model.graph.initializer[0].CopyFrom(TensorProto(**{"name": "constant_0", "data_type": TensorProto.FLOAT} | fields))
    return model


def nested_ifs(depth):
    graph = helper.make_graph([], "leaf", [], [helper.make_empty_tensor_value_info("flag")])
    leaf = graph
    for level in range(depth):
        node = helper.make_node("If", ["flag"], [f"y{level}"], then_branch=graph, else_branch=leaf)
        graph = helper.make_graph([node], "branch", [], [helper.make_empty_tensor_value_info(f"y{level}")])
    graph.input.append(helper.make_tensor_value_info("flag", TensorProto.BOOL, []))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def doubling_functions(depth):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    steps = [f"{header} F{i} (a) => (c) {{ b = local.F{i + 1} (a) c = local.F{i + 1} (b) }}" for i in range(depth)]
    last = f"{header} F{depth} (a) => (b) {{ b = Identity (a) }}"
    return parse("(float[2] x) => (float[2] y) { y = local.F0 (x) }", " ".join([*steps, last]))


def one_node(op, shape, *operands, opset=18, **attributes):
    g = Graph(opset)
    return g.model(getattr(g, op)(g.input("x", F32, shape), *operands, name="culprit", **attributes))


BAD = {
    "empty": (b"", "the file is empty"),
    "cut": (adder().SerializeToString()[:-30], "cut short"),
    "text": (b"<html>Not found</html>", "not an ONNX model"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
    "cycle": (parse("(float[2] x) => (float[2] y) { y = Add (x, z) z = Neg (y) }"), "cycle: node 'Add_0'"),
    "dangling input": (parse("(float[2] x) => (float[2] y) { y = Add (x, z) }"), "defines the value 'z'"),
    "dangling output": (parse("(float[2] x) => (float[2] z) { y = Neg (x) }"), "output 'z': no input"),
    "two definitions": (parse("(float[2] x) => (float[2] y) { y = Neg (x) y = Abs (x) }"), "'y' is defined twice"),
    "output type": (parse("(float[2] x) => (int64[2] y) { y = Neg (x) }"), "output 'y': it is declared to hold i64"),
    "string": (parse("(string[2] x) => (string[2] y) { y = Identity (x) }"), "input 'x': the element type string"),
    "no rank": (one_node("Neg", None), "input 'x': its rank is unknown"),
    "input rank": (one_node("Neg", [1] * 13), "rank is above the limit of 12"),
    "result rank": (one_node("Reshape", [1], [1] * 13), "rank is above the limit of 12"),
    "input size": (one_node("Neg", [2**32, 2**32]), "more than 2^40 elements"),
    "result size": (one_node("Expand", [1], [2**32, 2**32]), "more than 2^40 elements"),
    "short bytes": (
        with_initializer(dims=[4], raw_data=b"1234567"),
        "'constant_0': it holds 7 bytes, but its shape needs 16",
    ),
    "short values": (with_initializer(dims=[4], float_data=[1]), "holds 1 values, but its shape needs 4"),
    "tensor size": (with_initializer(dims=[2**62, 4], raw_data=b""), "more than 2^40 elements"),
    "negative extent": (with_initializer(dims=[-2, -2], raw_data=bytes(16)), "an extent is negative"),
    "missing data": (external(location="absent.bin"), "'absent.bin' cannot be read"),
    "short data": (external(location="data.bin", offset=4), "'data.bin' is too short"),
    "wrapping offset": (external(location="data.bin", offset=2**64 - 8, length=16), "is too short"),
    "negative offset": (external(location="data.bin", offset=-1), "not a number of bytes"),
    "other length": (external(location="data.bin", length=8), "holds 8 bytes"),
    "data above": (external(location="a/../../outside.bin"), "outside the model's folder"),
    "data linked": (external(location="link.bin"), "links to a file outside the model's folder"),
    "data pointer": (external(location="pointer.bin"), "'pointer.bin' is a Git LFS pointer"),
    "data in a pipe": (external(location="pipe"), "not a regular file"),
    "nesting": (nested_ifs(26), "nested more than 24 deep"),
    "recursion": (
        parse("(float[2] x) => (float[2] y) { y = local.F (x) }", '<domain: "local"> F (a) => (b) { b = local.F (a) }'),
        "recursive",
    ),
    "node count": (doubling_functions(20), "more than 1000000 nodes"),
    "new opset": (one_node("Neg", [2], opset=99), "supported in opsets 1 to 29, but the model has opset 99"),
    "old opset": (one_node("Add", [2], 1.0, opset=6), "supported in opsets 7 to 29"),
    "missing operand": (one_node("Add", [2]), "node 'culprit' (Add): input 1 is missing"),
    "operand type": (one_node("Add", [2], 1), "input 1 is a tensor<i64>, but must hold f32"),
    "operand rank": (one_node("Gemm", [2], WEIGHTS), "must have rank 2"),
    "operand extents": (one_node("Add", [3], WEIGHTS), "node 'culprit' (Add): "),
    "attribute type": (one_node("Softmax", [2], axis=1.0), "'axis' must be of type INT"),
    "unread attribute": (one_node("Relu", [2], alpha=0.1), "(Relu): the attribute 'alpha' is not supported"),
    "attribute beside its input": (one_node("ReduceSum", [2, 2], [0], axes=[1]), "'axes' is not supported"),
    "attribute twice": (
        parse("(float[2] x) => (float[2] y) { y = Elu <alpha = 1.0, alpha = 2.0> (x) }"),
        "'alpha' is given twice",
    ),
    "stray reference": (parse("(float[2] x) => (float[2] y) { y = Elu <alpha: float = @a> (x) }"), "outside any"),
    "kernel shape": (one_node("Conv", [1, 1, 4], np.ones((1, 1, 2), F32), kernel_shape=[3]), "kernel_shape is not"),
    "pads and auto_pad": (
        one_node("MaxPool", [1, 1, 4], kernel_shape=[2], auto_pad="VALID", pads=[1, 1]),
        "the pads contradict auto_pad",
    ),
    "scales and sizes": (one_node("Resize", [2], None, F32([2]), [5]), "both scales and sizes"),
    "output_dtype": (one_node("QuantizeLinear", [2], 1.0, np.int8(0), opset=21, output_dtype=2), "zero point's type"),
    "block count": (
        one_node("QuantizeLinear", [4], F32([1, 2, 3]), opset=21, axis=0, block_size=2),
        "one scale and zero point for each block",
    ),
    "axis": (one_node("Softmax", [2], axis=-2), "axis -2 is out of range for rank 1"),
    "permutation": (one_node("Transpose", [2, 2], perm=[0, 0]), "not a permutation"),
    "element count": (one_node("Reshape", [6], [4, -1]), "node 'culprit' (Reshape): "),
    "stride": (one_node("MaxPool", [1, 1, 4], kernel_shape=[2], strides=[0]), "the strides must be"),
    "equation": (one_node("Einsum", [2, 2], equation="ij->k"), "'ij->k' does not fit"),
}


def translate(path, *flags):
    done = tool("qfuse-translate", "--import-onnx", path, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, case):
    model, cause = BAD[case]
    folder = tmp_path / "model"
    folder.mkdir()
    for path in (folder / "data.bin", tmp_path / "outside.bin"):
        path.write_bytes(WEIGHTS.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    (folder / "pointer.bin").write_bytes(BAD["lfs"][0])
    os.mkfifo(folder / "pipe")
    (folder / "bad.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    done = tool("qfuse-translate", "--import-onnx", folder / "bad.onnx", "-o", tmp_path / "result.mlir")
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: {folder / 'bad.onnx'}: ") and cause in done.stderr
    assert not list(tmp_path.glob("result*"))


def test_an_absolute_path_to_data_is_refused(refuse, tmp_path):
    (tmp_path / "data.bin").write_bytes(WEIGHTS.tobytes())
    onnx.save(external(location=tmp_path / "data.bin"), tmp_path / "model.onnx")
    assert "outside the model's folder" in refuse(tmp_path / "model.onnx", [WEIGHTS])


def test_one_error_lists_all_unsupported_ops(refuse):
    g = Graph()
    x = g.Det(g.Det(g.input("x", F32, [2, 2]), name="first"))
    error = refuse(g.model(g.Mystery(g.Neg(x), domain="acme", name="last")))
    assert error.count("error:") == 1
    assert "unsupported ops: Det (node 'first' and 1 more), acme.Mystery (node 'last')" in error


def test_nodes_may_be_unsorted_and_unnamed_or_share_a_name(run):
    model = parse("(float[4] x) => (float[4] y) { y = Add (b, a) b = Neg (c) a = Mul (x, x) c = Abs (x) }")
    model.graph.node[0].name = model.graph.node[1].name = 'twin "é"\n'
    assert run(model, [WEIGHTS]).outputs[0].tolist() == [0, 0, 2, 6]


def test_an_initializer_is_its_input_s_default(run):
    model = adder()
    model.graph.input.append(helper.make_tensor_value_info("constant_0", TensorProto.FLOAT, [4]))
    assert run(model, {"x": WEIGHTS}).outputs[0].tolist() == [0, 2, 4, 6]
    assert run(model, {"x": WEIGHTS, "constant_0": -WEIGHTS}).outputs[0].tolist() == [0, 0, 0, 0]


def test_tensors_in_typed_fields(run):
    types = [np.float16, F32, np.float64, np.int8, np.uint16, np.uint32, np.int64, np.uint64, bool]
    arrays = [np.array([1, 0, -3]).astype(dtype) for dtype in types]
    g = Graph()
    model = g.model(*(g.Identity(array) for array in arrays))
    for tensor, array in zip(model.graph.initializer, arrays, strict=True):
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, [3], array))
    for got, want in zip(run(model).outputs, arrays, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("shift", [0, 1, 2, 3])
def test_mapped_weights_at_any_offset(check, rng, shift):
    g = Graph()
    x, weights = g.input("x", F32, ["n", 256]), g.constant(rng.standard_normal((256, 256)).astype(F32))
    model = g.model(g.MatMul(x, weights), g.Add(g.Gather(weights, [5, 255]), x), g.Neg(weights))
    model.producer_name = "p" * shift
    check(model, [rng.standard_normal((2, 256)).astype(F32)])


def test_external_data_under_a_path_with_spaces_and_accents(run, tmp_path):
    folder = tmp_path / "mon modèle"
    (folder / "poids à part").mkdir(parents=True)
    (folder / "poids à part" / "é.bin").write_bytes(b"abc" + WEIGHTS.tobytes())
    (folder / "é.onnx").write_bytes(external(location="poids à part/é.bin", offset=3).SerializeToString())
    assert run(folder / "é.onnx", [WEIGHTS]).outputs[0].tolist() == [0, 2, 4, 6]


def test_a_model_and_its_data_may_link_into_one_store(tmp_path):
    store, folder = tmp_path / "blobs", tmp_path / "snapshot"
    store.mkdir()
    folder.mkdir()
    for name, data in (("m.onnx", external(location="w").SerializeToString()), ("w", WEIGHTS.tobytes())):
        (store / f"blob-{name}").write_bytes(data)
        (folder / name).symlink_to(store / f"blob-{name}")
    assert "3.000000e+00]>" in translate(folder / "m.onnx")


def test_a_tensor_over_2_gib(run, tmp_path):
    rows = 2**19 + 2**10
    with open(tmp_path / "table.bin", "wb") as sparse:
        sparse.seek((rows - 1) * 4096)
        sparse.write(np.arange(1024, dtype=F32).tobytes())
    g = Graph()
    model = g.model(g.Gather(np.zeros(0, F32), g.input("row", np.int64, [1])))
    table = TensorProto(name="constant_0", data_type=TensorProto.FLOAT, dims=[rows, 1024], data_location="EXTERNAL")
    table.external_data.add(key="location", value="table.bin")
    model.graph.initializer[0].CopyFrom(table)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert run(tmp_path / "model.onnx", [np.array([rows - 1])]).outputs[0].tolist() == [list(range(1024))]


def test_standard_input(tmp_path):
    (tmp_path / "data.bin").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "m.onnx").write_bytes(external(location="data.bin").SerializeToString())
    with open(tmp_path / "m.onnx", "rb") as stream:
        assert "has no folder" in tool("qfuse-translate", "--import-onnx", stdin=stream).stderr
    with open(tmp_path / "m.onnx", "rb") as stream:
        done = tool("qfuse-translate", "--import-onnx", "-", "--external-data", tmp_path, stdin=stream)
    assert "qfuse.add" in done.stdout


@pytest.mark.parametrize("flags", [[], ["--emit-bytecode"]])
def test_the_result_keeps_its_weights(run, tmp_path, flags):
    weights = np.arange(70_000, dtype=F32)
    onnx.save(adder(weights), tmp_path / "model.onnx")
    translate(tmp_path / "model.onnx", "-o", tmp_path / "model.mlir", *flags)
    np.testing.assert_array_equal(run(tmp_path / "model.mlir", {"x": weights}).outputs[0], 2 * weights)


def test_a_failed_write_is_an_error(tmp_path):
    onnx.save(adder(), tmp_path / "model.onnx")
    for target in (tmp_path / "absent" / "model.mlir", "/dev/full"):
        done = tool("qfuse-translate", "--import-onnx", tmp_path / "model.onnx", "-o", target)
        assert done.returncode == 1 and done.stderr.startswith("error: ") and str(target) in done.stderr


def test_a_long_chain_in_reverse_order(tmp_path):
    count = 20_000
    nodes = [helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(count))]
    value = [helper.make_tensor_value_info(f"v{i}", TensorProto.FLOAT, ["n"]) for i in (0, count)]
    model = helper.make_model(helper.make_graph(nodes, "chain", value[:1], value[1:]))
    onnx.save(model, tmp_path / "model.onnx")
    assert translate(tmp_path / "model.onnx", "--no-locations").count("qfuse.neg") == count


def test_a_default_stays_an_input_only_by_its_own_name(tmp_path):
    onnx.save(parse("(float[1] x, float[1] w = {2}) => (float[1] y) { y = Add(x, w) }"), tmp_path / "model.onnx")

    def translate(name):
        return tool("qfuse-translate", "--import-onnx", tmp_path / "model.onnx", "--override-default", name)

    assert 'qfuse.name = "w"' in translate("w").stdout
    wrong = translate("W")
    assert wrong.returncode == 1 and "has no input 'W'" in wrong.stderr and not wrong.stdout
