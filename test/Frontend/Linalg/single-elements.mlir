// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s

// CHECK-NOT: qfuse.gather
// CHECK: tensor.extract %arg0
func.func @single_elements(%table: tensor<3x9xf32>, %ids: tensor<3x4xindex>) -> tensor<3x4xf32> {
  %empty = tensor.empty() : tensor<3x4xf32>
  %0 = linalg.map ins(%ids : tensor<3x4xindex>) outs(%empty : tensor<3x4xf32>) (%j: index, %old: f32) {
    %i = linalg.index 0 : index
    %1 = tensor.extract %table[%i, %j] : tensor<3x9xf32>
    linalg.yield %1 : f32
  }
  return %0 : tensor<3x4xf32>
}
