"""Imports each graph of a lit test, written in ONNX's text syntax, and prints the IR under the graph's name."""

import re
import subprocess
import sys
from pathlib import Path

import onnx.parser

HEADER = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'

for part in Path(sys.argv[1]).read_text().split("// -----"):
    model = onnx.parser.parse_model(HEADER + re.sub(r"//.*", "", part))
    print("graph", model.graph.name, flush=True)
    subprocess.run(["qfuse-translate", "--import-onnx", *sys.argv[2:]], input=model.SerializeToString(), check=True)
