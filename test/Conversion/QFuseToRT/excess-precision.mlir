// RUN: qfuse-opt %s --qfuse-to-bf16 --convert-qfuse-to-rt --canonicalize | FileCheck %s

!x = tensor<?x4xf32>
!w = tensor<4x4xf32>

// A stream of residuals that norms read is never rounded.
// CHECK-LABEL: @residuals
// CHECK: %[[Y:.*]] = qfuse_rt.invoke {{.*}}, %arg2, %arg0 : tensor<?x4xbf16>, tensor<4x4xbf16>, tensor<4xf32>, tensor<?x4xf32>) {{.*}} -> tensor<?x4xf32>
// CHECK: qfuse_rt.invoke {{.*}} ins(%[[Y]] :
// CHECK: qfuse_rt.invoke {{.*}}, %[[Y]] : tensor<?x4xbf16>, tensor<4x4xbf16>, tensor<?x4xf32>) {{.*}} -> tensor<?x4xf32>
func.func @residuals(%x: !x, %w: !w, %b: tensor<4xf32>) -> !x {
  %0 = qfuse.fused_matmul %x, %w bias %b residual %x : (!x, !w, tensor<4xf32>, !x) -> !x
  %1 = qfuse.layer_norm %0 epsilon 1.0e-5 : (!x) -> !x
  %2 = qfuse.fused_matmul %1, %w residual %0 : (!x, !w, !x) -> !x
  return %2 : !x
}

// What only products read stays in bf16.
// CHECK-LABEL: @between_products
// CHECK: %[[Y:.*]] = qfuse_rt.invoke {{.*}} -> tensor<?x4xbf16>
// CHECK: qfuse_rt.invoke {{.*}} ins(%[[Y]], %{{.*}}, %[[Y]] :
func.func @between_products(%x: !x, %w: !w) -> !x {
  %0 = qfuse.matmul %x, %w : (!x, !w) -> !x
  %1 = qfuse.fused_matmul %0, %w residual %0 : (!x, !w, !x) -> !x
  return %1 : !x
}

// A model's own roundings stay.
// CHECK-LABEL: @written_in_bf16
// CHECK: %[[R:.*]] = qfuse.cast %arg1
// CHECK: %[[Y:.*]] = qfuse_rt.invoke {{.*}}, %[[R]] : {{.*}} -> tensor<4x4xbf16>
// CHECK: qfuse.cast %[[Y]]
func.func @written_in_bf16(%x: tensor<4x4xbf16>, %r: !w) -> !w {
  %0 = qfuse.cast %r : (!w) -> tensor<4x4xbf16>
  %1 = qfuse.fused_matmul %x, %x residual %0 : (tensor<4x4xbf16>, tensor<4x4xbf16>, tensor<4x4xbf16>) -> tensor<4x4xbf16>
  %2 = qfuse.cast %1 : (tensor<4x4xbf16>) -> !w
  return %2 : !w
}
