// mlir-opt lacks the dialect, so it stores whatever attributes it is given. That stands in for
// an earlier release whose op had fewer operands, and for a later one with more attributes.

// DEFINE: %{store} = mlir-opt --allow-unregistered-dialect --emit-bytecode
// RUN: %{store} %s | qfuse-opt | FileCheck %s
// RUN: sed 's/<{oper/<{added = 1, oper/' %s | %{store} | not qfuse-opt 2>&1 | FileCheck %s --check-prefix=ADDED
// RUN: sed 's/<{oper/<{activation = 1, oper/' %s | %{store} | not qfuse-opt 2>&1 | FileCheck %s --check-prefix=TYPE

// CHECK: qfuse.fused_matmul %arg0, %arg0 bias %arg1 :
// ADDED: error: 'qfuse.fused_matmul' op: this release does not know its attribute "added"
// TYPE: error: 'qfuse.fused_matmul' op: Invalid attribute `activation`
func.func @main(%x: tensor<2x2xf32>, %bias: tensor<2xf32>) -> tensor<2x2xf32> {
  %0 = "qfuse.fused_matmul"(%x, %x, %bias) <{operandSegmentSizes = array<i32: 1, 1, 1>}>
      : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
