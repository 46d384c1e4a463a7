// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s

// StableHLO's lowering to linalg writes every reduction so.
// CHECK-LABEL: @sum
// CHECK: qfuse.reduce sum %arg0 axes [1]
func.func @sum(%x: tensor<2x4xf32>) -> tensor<2xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %0 = linalg.reduce ins(%x : tensor<2x4xf32>) outs(%zeros : tensor<2xf32>) dimensions = [1]
    (%term: f32, %sum: f32) {
      %1 = tensor.from_elements %sum : tensor<f32>
      %2 = tensor.extract %1[] : tensor<f32>
      %3 = arith.addf %2, %term : f32
      %4 = tensor.from_elements %3 : tensor<f32>
      %5 = tensor.extract %4[] : tensor<f32>
      linalg.yield %5 : f32
    }
  return %0 : tensor<2xf32>
}
