// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s

// CHECK-NOT: qfuse.missed
!x = tensor<?x4xf32>
!v = tensor<1x4xf32>

// CHECK-LABEL: @after_matmul
// CHECK: %[[BIAS:.*]] = arith.constant dense<5.000000e-01> : tensor<4xf32>
// CHECK: qfuse.fused_matmul %arg0, %arg1 bias %[[BIAS]] activation <relu>
func.func @after_matmul(%x: !x, %w: tensor<4x4xf32>) -> !x {
  %bias = arith.constant dense<0.5> : !v
  %0 = qfuse.matmul %x, %w : (!x, tensor<4x4xf32>) -> !x
  %1 = qfuse.add %0, %bias : (!x, !v) -> !x
  %2 = qfuse.clamp %1 : (!x) -> !x
  return %2 : !x
}

// A constant in one branch of an activation is no bias.
// CHECK-LABEL: @in_a_branch
// CHECK: qfuse.matmul
func.func @in_a_branch(%x: !x, %w: tensor<4x4xf32>) -> !x {
  %three = arith.constant dense<3.0> : !v
  %0 = qfuse.matmul %x, %w : (!x, tensor<4x4xf32>) -> !x
  %1 = qfuse.add %0, %three : (!x, !v) -> !x
  %2 = qfuse.div %0, %1 : (!x, !x) -> !x
  return %2 : !x
}

// CHECK-LABEL: @after_scale
// CHECK: qfuse.bn_relu %arg0,
// CHECK-NEXT: return
func.func @after_scale(%x: !x, %scale: !v) -> !x {
  %bias = arith.constant dense<0.5> : !v
  %0 = qfuse.mul %x, %scale : (!x, !v) -> !x
  %1 = qfuse.add %0, %bias : (!x, !v) -> !x
  %2 = qfuse.clamp %1 : (!x) -> !x
  return %2 : !x
}
