// RUN: qfuse-opt %s --split-input-file --qfuse-fuse=summary -o /dev/null 2>&1 | FileCheck %s

// CHECK: fused: nothing
// CHECK-NEXT: missed attention at {{.*}}attention-misses.mlir:[[@LINE+5]]:8: softmax is over axis 0, the keys are axis 1
!x = tensor<4x4xf32>
func.func @axis(%x: !x) -> !x {
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 0 : (!x) -> !x
  %2 = qfuse.matmul %1, %x : (!x, !x) -> !x
  return %2 : !x
}

// -----

// CHECK: fused: nothing
// CHECK-NEXT: the product of queries and keys is also used by Other; {{.*}}; also, the softmax's result is also an output
!x = tensor<4x4xf32>
func.func @users(%x: !x) -> (!x, !x, !x) {
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 1 : (!x) -> !x
  %2 = qfuse.matmul %1, %x : (!x, !x) -> !x
  %3 = qfuse.exp %0 : (!x) -> !x loc("Other")
  return %1, %2, %3 : !x, !x, !x
}

// -----

// CHECK: fused: nothing
// CHECK-NEXT: a step on the scores is also an output
!x = tensor<4x4xf32>
func.func @step_user(%x: !x) -> (!x, !x) {
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.mul %0, %x : (!x, !x) -> !x
  %2 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %3 = qfuse.matmul %2, %x : (!x, !x) -> !x
  return %1, %3 : !x, !x
}

// -----

// CHECK: fused: nothing
// CHECK-NEXT: masked scores are filled from tensor<f32>, which is not one constant
!x = tensor<4x4xf32>
func.func @fill(%x: !x, %keep: tensor<4x4xi1>, %fill: tensor<f32>) -> !x {
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.select %keep, %0, %fill : (tensor<4x4xi1>, !x, tensor<f32>) -> !x
  %2 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %3 = qfuse.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}

// -----

// CHECK: fused: nothing
// CHECK-NEXT: whose reciprocal f32 cannot hold
!x = tensor<4x4xf32>
func.func @divisor(%x: !x) -> !x {
  %tiny = arith.constant dense<1.0e-40> : tensor<f32>
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.div %0, %tiny : (!x, tensor<f32>) -> !x
  %2 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %3 = qfuse.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}

// -----

// CHECK: fused: nothing
// CHECK-NEXT: the probabilities pass through Guard before they weigh the values
!x = tensor<4x4xf32>
func.func @nan_to_one(%x: !x) -> !x {
  %one = arith.constant dense<1.0> : tensor<f32>
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 1 : (!x) -> !x
  %2 = qfuse.is_nan %1 : (!x) -> tensor<4x4xi1> loc("Guard")
  %3 = qfuse.select %2, %one, %1 : (tensor<4x4xi1>, tensor<f32>, !x) -> !x loc("Guard")
  %4 = qfuse.matmul %3, %x : (!x, !x) -> !x
  return %4 : !x
}

// -----

// CHECK: fused: nothing
// CHECK-NEXT: the scores pass through Between, which is not a scale or a mask
!x = tensor<4x4xf32>
func.func @between(%x: !x) -> !x {
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.exp %0 : (!x) -> !x loc("Between")
  %2 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %3 = qfuse.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}

// -----

// CHECK: fused: nothing
// CHECK-NEXT: no kernel computes in f64
!x = tensor<4x4xf64>
func.func @double(%x: !x) -> !x {
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 1 : (!x) -> !x
  %2 = qfuse.matmul %1, %x : (!x, !x) -> !x
  return %2 : !x
}

// -----

// CHECK: fused: 1 attention
// CHECK-NEXT: Tile copies its heads: only repeats in the order 0,0,1,1 are read in place
!x = tensor<4x8x8xf32>
func.func @tiled(%x: !x, %v: tensor<1x2x8x8xf32>) -> !x {
  %0 = qfuse.broadcast %v to [2, 2, 8, 8] : (tensor<1x2x8x8xf32>) -> tensor<2x2x8x8xf32> loc("Tile")
  %1 = qfuse.reshape %0 to [4, 8, 8] : (tensor<2x2x8x8xf32>) -> !x
  %2 = qfuse.attention %x, %x, %1 [] : (!x, !x, !x) -> !x
  return %2 : !x
}
