// RUN: qfuse-opt %s --transform-interpreter --split-input-file --verify-diagnostics | FileCheck %s

!x = tensor<?x4xf32>
!w = tensor<4x4xf32>
// CHECK-LABEL: @normalized
// CHECK: qfuse.clamp
func.func @normalized(%x: !x) -> !x {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = qfuse.max %zero, %x : (tensor<f32>, !x) -> !x
  return %0 : !x
}
// CHECK-LABEL: @fused
// CHECK: qfuse.fused_matmul %arg0, %arg1 activation <tanh>
func.func @fused(%x: !x, %w: !w) -> !x {
  %0 = qfuse.matmul %x, %w : (!x, !w) -> !x
  %1 = qfuse.tanh %0 : (!x) -> !x
  return %1 : !x
}
// CHECK-LABEL: @disabled
// CHECK: qfuse.tanh
func.func @disabled(%x: !x, %w: !w) -> !x {
  %0 = qfuse.matmul %x, %w : (!x, !w) -> !x
  %1 = qfuse.tanh %0 : (!x) -> !x
  return %1 : !x
}
// CHECK-LABEL: @decomposed
// CHECK: qfuse.sigmoid
func.func @decomposed(%x: !x) -> !x {
  %0 = qfuse.activation <silu> %x : (!x) -> !x
  return %0 : !x
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !op) {
    %all = transform.structured.match ops{["func.func"]} in %module : (!op) -> !op
    %f:4 = transform.split_handle %all : (!op) -> (!op, !op, !op, !op)
    transform.apply_patterns to %f#0 { transform.apply_patterns.qfuse.normalize } : !op
    transform.apply_patterns to %f#1 { transform.apply_patterns.qfuse.fuse "epilogues" } : !op
    transform.apply_patterns to %f#2 {
      transform.apply_patterns.qfuse.fuse "epilogues" disable ["matmul_epilogue"]
    } : !op
    transform.apply_patterns to %f#3 { transform.apply_patterns.qfuse.decompose } : !op
    transform.yield
  }
}

// -----

// expected-error @+1 {{names no phase; the phases are quantized_products, pieces}}
transform.apply_patterns.qfuse.fuse "everything"

// -----

// expected-error @+1 {{disables 'atention', which is no fusion}}
transform.apply_patterns.qfuse.fuse "scores" disable ["atention"]
