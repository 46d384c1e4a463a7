// RUN: qfuse-opt %s --transform-interpreter --split-input-file --verify-diagnostics --canonicalize | FileCheck %s

// The attention joins the loop of the product that reads it.
// CHECK-LABEL: @block
// CHECK: scf.for %[[ROW:.*]] = %c0 to %c8 step %c4
// CHECK: %[[Q:.*]] = tensor.extract_slice %arg0[%[[ROW]], 0] [4, 4]
// CHECK: %[[SHIFT:.*]] = qfuse.add %arg3,
// CHECK: %[[A:.*]] = qfuse.attention %[[Q]], %arg1, %arg1 [causal %[[SHIFT]] else
// CHECK: qfuse.fused_matmul %[[A]], %arg2 activation <relu> {{.*}} -> tensor<4x4xf32>
// CHECK: tensor.insert_slice
!x = tensor<8x4xf32>
func.func @block(%q: !x, %k: !x, %w: tensor<4x4xf32>, %past: tensor<i64>) -> !x {
  %0 = qfuse.attention %q, %k, %k [causal %past else -1.0e4] : (!x, !x, !x, tensor<i64>) -> !x
  %1 = qfuse.fused_matmul %0, %w activation <relu> : (!x, tensor<4x4xf32>) -> !x
  return %1 : !x
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !op) {
    %0 = transform.structured.match ops{["qfuse.fused_matmul"]} in %module : (!op) -> !op
    %tile, %loop = transform.structured.fuse %0 tile_sizes [4] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

!x = tensor<1x5x4xf32>
func.func @groups(%x: !x, %w: tensor<4x2x1xf32>) -> !x {
  // expected-error @+2 {{to tile operation}}
  // expected-error @+1 {{failed to generate tiling loops}}
  %0 = qfuse.conv %x, %w strides [1] dilations [1] padding [0, 0] groups 2 : (!x, tensor<4x2x1xf32>) -> !x
  return %0 : !x
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !op) {
    %0 = transform.structured.match ops{["qfuse.conv"]} in %module : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %0 tile_sizes [0, 0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}
