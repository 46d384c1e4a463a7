"""A Python caller of release 0.1. It is frozen: every later release must run it as it is."""

import pickle
import sys
from pathlib import Path

import numpy as np
import qfuse

path = Path(sys.argv[1])
x, y = np.float32([[-3, 4], [5, -6]]), [[0, 5], [8, 0]]

model = qfuse.compile(path, 1, disable=[], require={"bn_relu": 1}, precision="f32", int8="exact", kernels="auto")
assert model.run({"x": x})[0].tolist() == model.run([x], entry="main")[0].tolist() == y
assert (model.inputs[0].name, model.inputs[0].dtype, model.inputs[0].shape) == ("x", np.float32, ("", 2))
assert model.report["fused"]["bn_relu"] == 1 and model.report["missed"] == []
assert {"op", "location", "arithmetic", "implementation"} <= set(model.report["kernels"][0])
assert "qfuse.bn_relu" in model.ir("fused")
try:
    model.run({"y": x})
except qfuse.Error:
    print("refused")

pickled = path.with_name("model-0.1.pickle").read_bytes()
assert pickle.loads(pickled).run([x])[0].tolist() == y
print("done")
