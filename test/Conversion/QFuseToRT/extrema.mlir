// RUN: qfuse-opt %s --convert-qfuse-to-rt --canonicalize | FileCheck %s
// RUN: qfuse-opt %s --convert-qfuse-to-rt=kernels=false | FileCheck %s --check-prefix=NONE

// NONE-NOT: extrema"

!x = tensor<?x8xf32>
!one = tensor<1x1xf32>

// CHECK-LABEL: @alone
// CHECK: !qfuse_rt.plan<"extrema">
// CHECK: %[[R:.*]]:2 = qfuse_rt.invoke {{.*}} ins(%arg0 :
// CHECK-NEXT: return %[[R]]#1, %[[R]]#0
func.func @alone(%x: !x) -> (!one, !one) {
  %0 = qfuse.reduce max %x axes [0, 1] : (!x) -> !one
  %1 = qfuse.reduce min %x axes [0, 1] : (!x) -> !one
  return %0, %1 : !one, !one
}

// CHECK-LABEL: @after_a_norm
// CHECK: !qfuse_rt.plan<"layer_norm_with_extrema">
// CHECK: %[[R:.*]]:3 = qfuse_rt.invoke
// CHECK-NEXT: return %[[R]]#0, %[[R]]#1, %[[R]]#2
func.func @after_a_norm(%x: !x) -> (!x, !one, !one) {
  %0 = qfuse.layer_norm %x epsilon 1.0e-5 : (!x) -> !x
  %1 = qfuse.reduce min %0 axes [0, 1] : (!x) -> !one
  %2 = qfuse.reduce max %0 axes [0, 1] : (!x) -> !one
  return %0, %1, %2 : !x, !one, !one
}

// CHECK-LABEL: @after_a_product
// CHECK: !qfuse_rt.plan<"quantized_matmul_with_extrema">
// CHECK: %[[R:.*]]:3 = qfuse_rt.invoke
// CHECK-NEXT: return %[[R]]#1, %[[R]]#2
func.func @after_a_product(%x: tensor<?x4xi8>, %w: tensor<4x8xi8>, %z: tensor<i8>, %s: tensor<f32>) -> (!one, !one) {
  %0 = qfuse.quantized_matmul %x zero %z, %w zero %z scales %s, %s
      : (tensor<?x4xi8>, tensor<i8>, tensor<4x8xi8>, tensor<i8>, tensor<f32>, tensor<f32>) -> !x
  %1 = qfuse.reduce min %0 axes [0, 1] : (!x) -> !one
  %2 = qfuse.reduce max %0 axes [0, 1] : (!x) -> !one
  return %1, %2 : !one, !one
}

// CHECK-LABEL: @after_another_kernel
// CHECK-DAG: !qfuse_rt.plan<"softmax">
// CHECK-DAG: !qfuse_rt.plan<"extrema">
func.func @after_another_kernel(%x: !x) -> (!one, !one) {
  %0 = qfuse.softmax %x axis 1 : (!x) -> !x
  %1 = qfuse.reduce min %0 axes [0, 1] : (!x) -> !one
  %2 = qfuse.reduce max %0 axes [0, 1] : (!x) -> !one
  return %1, %2 : !one, !one
}

// One is along an axis, one pair is not f32, and one is in two blocks.
// CHECK-LABEL: @near_misses
// CHECK-NOT: qfuse_rt.invoke
// CHECK: return
func.func @near_misses(%x: !x, %y: tensor<8xf64>, %z: !x, %c: i1)
    -> (!one, tensor<?x1xf32>, tensor<1xf64>, tensor<1xf64>, !one) {
  %0 = qfuse.reduce min %x axes [0, 1] : (!x) -> !one
  %1 = qfuse.reduce max %x axes [1] : (!x) -> tensor<?x1xf32>
  %2 = qfuse.reduce min %y axes [0] : (tensor<8xf64>) -> tensor<1xf64>
  %3 = qfuse.reduce max %y axes [0] : (tensor<8xf64>) -> tensor<1xf64>
  %4 = qfuse.reduce min %z axes [0, 1] : (!x) -> !one
  %5 = scf.if %c -> !one {
    %6 = qfuse.reduce max %z axes [0, 1] : (!x) -> !one
    scf.yield %6 : !one
  } else {
    scf.yield %4 : !one
  }
  return %0, %1, %2, %3, %5 : !one, tensor<?x1xf32>, tensor<1xf64>, tensor<1xf64>, !one
}
