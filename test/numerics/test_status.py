"""Programs that cannot go on end with a message that says where, and never crash."""

import numpy as np
import pytest
from harness import tool

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def function(body, result):
    return f"""
    func.func @main(%x: tensor<?x?xf32>, %n: index) -> {result} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body} loc("culprit")
      return %r : {result}
    }}"""


EXTRACT = "%r = tensor.extract %x[%n, %c0] : tensor<?x?xf32>", "f32"
SLICE = "%r = tensor.extract_slice %x[0, 1] [1, 3] [1, %n] : tensor<?x?xf32> to tensor<1x3xf32>", "tensor<1x3xf32>"
RESHAPE = "%r = qfuse.reshape %x to [%n, 4] : (tensor<?x?xf32>) -> tensor<?x4xf32>", "tensor<?x4xf32>"
SPLAT = "%v = arith.constant 1.0 : f32\n%r = tensor.splat %v[%n, %n] : tensor<?x?xf32>", "tensor<?x?xf32>"
DIVIDE = "%r = arith.divui %c1, %n : index", "index"
MATMUL = "%r = qfuse.matmul %x, %x : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>", "tensor<?x?xf32>"
CAST = "%r = tensor.cast %x : tensor<?x?xf32> to tensor<9x?xf32>", "tensor<9x?xf32>"


@pytest.mark.parametrize(
    "program, n, message",
    [
        (EXTRACT, 3, "an index is out of bounds (3 is not in [0, 3))"),
        (EXTRACT, -1, "an index is out of bounds"),
        (SLICE, 2, "a slice is out of bounds"),
        (SLICE, -(2**63) + 1, "a slice is out of bounds"),
        (RESHAPE, 4, "a reshape changes the number of elements (12 is not 16)"),
        (RESHAPE, 2**62 + 3, "negative or too large"),
        (SPLAT, -1, "negative"),
        (SPLAT, 2**32, ""),
        (SPLAT, 2**28, ""),
        (DIVIDE, 0, "division by zero"),
        (MATMUL, 0, ""),
        (CAST, 0, "(3 is not 9)"),
    ],
)
def test_failures_name_their_op(refuse, program, n, message):
    text = refuse(function(*program), [X, np.int64(n)])
    assert "culprit" in text and message in text


DOUBLING = """
#id = affine_map<(i) -> (i)>
func.func private @double(%limit: i32, %x: tensor<?xi32>) -> tensor<?xi32> {
  %0 = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : tensor<?xi32>) outs(%x : tensor<?xi32>) {
  ^bb0(%value: i32, %out: i32):
    %small = arith.cmpi slt, %value, %limit : i32
    cf.assert %small, "too large to double" loc("culprit")
    %1 = arith.addi %value, %value : i32
    linalg.yield %1 : i32
  } -> tensor<?xi32>
  return %0 : tensor<?xi32>
}
func.func @main(%limit: i32, %x: tensor<?xi32>, %times: index) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c0 to %times step %c1 iter_args(%current = %x) -> tensor<?xi32> {
    %next = func.call @double(%limit, %current) : (i32, tensor<?xi32>) -> tensor<?xi32>
    scf.yield %next : tensor<?xi32>
  }
  return %0 : tensor<?xi32>
}"""


@pytest.mark.parametrize("where", [5, 300_002])
def test_failure_in_a_parallel_body_of_a_callee_in_a_loop(run, refuse, where):
    # Raising would move the assertion out of the body.
    model = tool("qfuse-opt", "--qfuse-to-runtime", "--mlir-print-debuginfo", input=DOUBLING).stdout
    limit, x = np.int32(8), np.zeros(300_003, np.int32)
    x[where] = 1
    np.testing.assert_array_equal(run(model, [limit, x, np.int64(3)], "--threads", 2).outputs[0], 8 * x)
    assert "culprit: too large to double" in refuse(model, [limit, x, np.int64(4)], "--threads", 2)
