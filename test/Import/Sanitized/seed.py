"""Writes the fuzzer's first inputs into a folder: ONNX's node tests, and the models of the importer's tests."""

import shutil
import sys
from pathlib import Path

import onnx.parser
from test_onnx_files import BAD
from test_onnx_ops import FUNCTIONS

from models import node_tests

folder = Path(sys.argv[1])
for name in node_tests.names():
    shutil.copyfile(node_tests.FOLDER / name / "model.onnx", folder / name)
models = [onnx.parser.parse_model(FUNCTIONS), *(model for model, _ in BAD.values())]
for index, model in enumerate(models):
    (folder / f"own_{index}").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
