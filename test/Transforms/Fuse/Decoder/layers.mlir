// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!x = tensor<?x2xf32>
!w = tensor<2x2xf32>
!v = tensor<2xf32>

// CHECK-LABEL: @two_products
// CHECK: %[[BOTH:.*]] = qfuse.matmul %arg0, {{.*}} -> tensor<?x4xf32>
// CHECK-NOT: qfuse.matmul
// CHECK-COUNT-2: tensor.extract_slice %[[BOTH]]
// CHECK-NEXT: qfuse.gated {{.*}} activation <silu>
// CHECK-NEXT: return
func.func @two_products(%x: !x) -> (!x) {
  %v = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %w = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : !w
  %0 = qfuse.matmul %x, %v : (!x, !w) -> !x
  %gate = qfuse.activation <silu> %0 : (!x) -> !x
  %up = qfuse.matmul %x, %w : (!x, !w) -> !x
  %y = qfuse.mul %gate, %up : (!x, !x) -> !x
  return %y : !x
}

// MISS-DAG: are not one constant matrix
func.func @given_weights(%x: !x, %given: !w) -> (!x) {
  %v = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %w = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : !w
  %0 = qfuse.matmul %x, %v : (!x, !w) -> !x
  %gate = qfuse.activation <silu> %0 : (!x) -> !x
  %up = qfuse.matmul %x, %given : (!x, !w) -> !x
  %y = qfuse.mul %gate, %up : (!x, !x) -> !x
  return %y : !x
}

// MISS-DAG: are not known to have one shape
func.func @one_column(%x: !x) -> (!x) {
  %v = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %w = arith.constant dense<[[5.0], [7.0]]> : tensor<2x1xf32>
  %0 = qfuse.matmul %x, %v : (!x, !w) -> !x
  %gate = qfuse.activation <silu> %0 : (!x) -> !x
  %up = qfuse.matmul %x, %w : (!x, tensor<2x1xf32>) -> tensor<?x1xf32>
  %y = qfuse.mul %gate, %up : (!x, tensor<?x1xf32>) -> !x
  return %y : !x
}

// MISS-DAG: the gate is also an output
func.func @gate_is_used(%x: !x) -> (!x, !x) {
  %v = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %w = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : !w
  %0 = qfuse.matmul %x, %v : (!x, !w) -> !x
  %gate = qfuse.activation <silu> %0 : (!x) -> !x
  %up = qfuse.matmul %x, %w : (!x, !w) -> !x
  %y = qfuse.mul %gate, %up : (!x, !x) -> !x
  return %y, %gate : !x, !x
}

// MISS-DAG: the product that is gated is also an output
func.func @up_is_used(%x: !x) -> (!x, !x) {
  %v = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %w = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : !w
  %0 = qfuse.matmul %x, %v : (!x, !w) -> !x
  %gate = qfuse.activation <silu> %0 : (!x) -> !x
  %up = qfuse.matmul %x, %w : (!x, !w) -> !x
  %y = qfuse.mul %gate, %up : (!x, !x) -> !x
  return %y, %up : !x, !x
}

// CHECK-NOT: qfuse.gated
// CHECK-LABEL: @one_product
// CHECK: qfuse.gated {{.*}} activation <gelu>
func.func @one_product(%x: tensor<2x4xf32>) -> !w {
  %0 = tensor.extract_slice %x[0, 0] [2, 2] [1, 1] : tensor<2x4xf32> to !w
  %up = tensor.extract_slice %x[0, 2] [2, 2] [1, 1] : tensor<2x4xf32> to !w
  %gate = qfuse.activation <gelu> %0 : (!w) -> !w
  %y = qfuse.mul %up, %gate : (!w, !w) -> !w
  return %y : !w
}

// CHECK-LABEL: @residual
// CHECK: %[[BOTH:.*]] = qfuse.residual_norm %arg{{.}}, %arg{{.}} scale %arg2
// CHECK-DAG: tensor.extract_slice %[[BOTH]][0, 0, 0]
// CHECK-DAG: tensor.extract_slice %[[BOTH]][1, 0, 0]
// CHECK-NOT: qfuse.{{add|layer_norm}}
func.func @residual(%x: !x {qfuse.dims = ["n", ""]}, %r: !x {qfuse.dims = ["n", ""]}, %scale: !v) -> (!x, !x) {
  %0 = qfuse.add %x, %r : (!x, !x) -> !x
  %1 = qfuse.layer_norm rms %0 scale %scale epsilon 0.25 : (!x, !v) -> !x
  return %0, %1 : !x, !x
}

// CHECK-LABEL: @after_a_product
// CHECK-NEXT: qfuse.fused_matmul %arg0, %arg0 residual %arg1
// CHECK-NEXT: qfuse.layer_norm rms
func.func @after_a_product(%x: !w, %r: !w) -> !w {
  %0 = qfuse.matmul %x, %x : (!w, !w) -> !w
  %1 = qfuse.add %0, %r : (!w, !w) -> !w
  %2 = qfuse.layer_norm rms %1 epsilon 0.25 : (!w) -> !w
  return %2 : !w
}

// CHECK-NOT: qfuse.residual_norm
func.func @may_broadcast(%x: !x, %r: !x) -> !x {
  %0 = qfuse.add %x, %r : (!x, !x) -> !x
  %1 = qfuse.layer_norm rms %0 epsilon 0.25 : (!x) -> !x
  return %1 : !x
}

// MISS-DAG: the norm's scale is computed after the sum
func.func @late_scale(%x: !w, %r: !w, %v: !v) -> !w {
  %0 = qfuse.add %x, %r : (!w, !w) -> !w
  %scale = qfuse.exp %v : (!v) -> !v
  %1 = qfuse.layer_norm rms %0 scale %scale epsilon 0.25 : (!w, !v) -> !w
  return %1 : !w
}

// MISS-DAG: the sum is computed outside the norm's block
func.func @in_a_branch(%x: !w, %r: !w, %if: i1) -> !w {
  %0 = qfuse.add %x, %r : (!w, !w) -> !w
  %1 = scf.if %if -> !w {
    %2 = qfuse.layer_norm rms %0 epsilon 0.25 : (!w) -> !w
    scf.yield %2 : !w
  } else {
    scf.yield %0 : !w
  }
  return %1 : !w
}
