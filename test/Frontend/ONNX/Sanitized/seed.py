"""Writes the fuzzer's first inputs into a folder: ONNX's node tests, and the models of the importer's tests."""

import sys
import tempfile
from pathlib import Path

import onnx
import pytest
from harness import ROOT
from test_onnx_files import BAD

from test.models import node_tests


def slice_for(model, output):
    """What computes one output. Its constants are in typed fields, which the mutator can change."""
    graph, needed, nodes = model.graph, {output.name}, []
    for node in reversed(graph.node):
        if needed & set(node.output):
            needed |= set(node.input)
            nodes.insert(0, node)
    constants = [
        onnx.helper.make_tensor(tensor.name, tensor.data_type, tensor.dims, onnx.numpy_helper.to_array(tensor))
        for tensor in graph.initializer
        if tensor.name in needed
    ]
    part = onnx.helper.make_graph(nodes, "part", graph.input, [output], constants)
    return onnx.helper.make_model(part, opset_imports=model.opset_import, functions=model.functions)


def models_of_the_op_tests():
    """They have dynamic extents and ops that the node tests lack, and exist only once the tests have run."""
    with tempfile.TemporaryDirectory() as scratch:
        if pytest.main(["-q", f"--basetemp={scratch}", str(ROOT / "test/numerics/test_onnx_ops.py")]):
            sys.exit("error: the importer's tests fail")
        for model in map(onnx.load, sorted(Path(scratch).rglob("model.onnx"))):
            yield model
            yield from (slice_for(model, output) for output in model.graph.output)


folder = Path(sys.argv[1])
for name, case in node_tests.cases().items():
    (folder / name).write_bytes(case.model.SerializeToString())
for index, model in enumerate([*(model for model, _ in BAD.values()), *models_of_the_op_tests()]):
    (folder / f"own_{index}").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
