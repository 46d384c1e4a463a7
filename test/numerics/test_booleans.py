"""Any byte but 0 is true, as in NumPy."""

import numpy as np
import qfuse
from harness import Graph
from onnx import TensorProto

BYTES = np.tile(np.uint8([0, 1, 2, 255, 128, 0, 4]), 30)
FLAGS, TRUTH = BYTES.view(bool), BYTES != 0


def uses(g, flags):
    ones, numbers = g.input("ones", bool, ["n"]), np.float32([[1], [0]])
    return g.model(g.Where(flags, *numbers), g.Cast(flags, to=TensorProto.INT32), g.Xor(flags, ones), g.Identity(flags))


def check(outputs):
    for got, want in zip(outputs, (TRUTH, TRUTH, ~TRUTH, TRUTH), strict=True):
        np.testing.assert_array_equal(got.view(np.uint8) if got.dtype == bool else got, want)


def test_an_input(run, tmp_path):
    g, inputs = Graph(), {"flags": FLAGS.copy(), "ones": np.full(len(FLAGS), 6, np.uint8).view(bool)}
    model = uses(g, g.input("flags", bool, ["n"]))
    check(qfuse.compile(model, 1).run(inputs))
    np.testing.assert_array_equal(inputs["flags"].view(np.uint8), BYTES)
    check(run(model, inputs).outputs)
    np.savez(tmp_path / "inputs.npz", **inputs)
    check(run(model, (), "--input", tmp_path / "inputs.npz").outputs)


def test_an_initializer():
    g = Graph()
    model = uses(g, g.constant(FLAGS))
    model.graph.initializer[0].raw_data = BYTES.tobytes()
    check(qfuse.compile(model, 1).run([np.ones(len(FLAGS), bool)]))


def test_a_resource():
    text = """
    func.func @main(%x: !bits) -> !bits {
      %flags = arith.constant dense_resource<flags> : !bits
      %0 = arith.xori %flags, %x : !bits
      return %0 : !bits
    }
    {-# dialect_resources: {builtin: {flags: "0x01000000DATA"}} #-}
    """.replace("!bits", f"tensor<{len(BYTES)}xi1>").replace("DATA", BYTES.tobytes().hex())
    np.testing.assert_array_equal(qfuse.compile(text.encode(), 1).run([np.ones(len(BYTES), bool)])[0], ~TRUTH)
