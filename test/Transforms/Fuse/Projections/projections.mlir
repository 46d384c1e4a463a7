// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s

!x = tensor<?x2xf32>
!w = tensor<2x2xf32>
!v = tensor<2xf32>

// CHECK-LABEL: @projections
// CHECK-DAG: %[[WEIGHTS:.*]] = arith.constant {{.*}} : tensor<2x4xf32>
// CHECK-DAG: %[[BIAS:.*]] = arith.constant dense<[0.{{0*}}e+00, 0.{{0*}}e+00, 5.{{0*}}e+00, 6.{{0*}}e+00]>
// CHECK: %[[ALL:.*]] = qfuse.fused_matmul %arg0, %[[WEIGHTS]] bias %[[BIAS]]
// CHECK: tensor.extract_slice %[[ALL]][0, 0] [%{{.*}}, 2]
// CHECK: tensor.extract_slice %[[ALL]][0, 2] [%{{.*}}, 2]
// Weights that arrive at run time are not merged.
// CHECK: qfuse.matmul %arg0, %arg1
func.func @projections(%x: !x, %given: !w, %n: index) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
  %a = arith.constant dense<1.0> : !w
  %b = arith.constant dense<2.0> : !w
  %bias = arith.constant dense<[5.0, 6.0]> : !v
  %0 = qfuse.matmul %x, %a : (!x, !w) -> !x
  %1 = qfuse.reshape %0 to [%n] : (!x) -> tensor<?xf32>
  %2 = qfuse.fused_matmul %x, %b bias %bias : (!x, !w, !v) -> !x
  %3 = qfuse.reshape %2 to [%n] : (!x) -> tensor<?xf32>
  %4 = qfuse.matmul %x, %given : (!x, !w) -> !x
  %5 = qfuse.reshape %4 to [%n] : (!x) -> tensor<?xf32>
  return %1, %3, %5 : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
}
